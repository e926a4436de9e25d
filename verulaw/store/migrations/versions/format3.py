"""Add each sample's own reply, since one model call can return several."""

from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.get_bind().exec_driver_sql("ALTER TABLE attempt ADD COLUMN reply VARCHAR")
