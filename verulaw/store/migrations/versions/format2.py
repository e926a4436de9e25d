"""Add each run's verdict, errors and counts of unproved targets, and each target's first line and missing facts."""

from alembic import op

from verulaw.store.database import read_schema

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for statement in (
        "ALTER TABLE run ADD COLUMN verdict VARCHAR",
        "ALTER TABLE run ADD COLUMN errors JSON NOT NULL DEFAULT '[]'",
        "ALTER TABLE target ADD COLUMN line INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE target ADD COLUMN missing JSON NOT NULL DEFAULT '[]'",
        "DROP VIEW run_summary",
        *(statement for statement in read_schema(2) if statement.startswith("CREATE VIEW run_summary")),
    ):
        op.get_bind().exec_driver_sql(statement)
