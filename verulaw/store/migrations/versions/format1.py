"""The first format."""

from alembic import op

from verulaw.store.database import read_schema

revision = "1"
down_revision = None


def upgrade() -> None:
    for statement in read_schema(1):
        op.get_bind().exec_driver_sql(statement)
