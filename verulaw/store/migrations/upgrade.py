"""Run the Alembic migrations."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, NullPool, create_engine


def upgrade_database(path: Path, newest_format: int) -> None:
    """Migrate the database at `path` to the newest revision, which is `newest_format`, in one transaction."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # sqlite3 would leave changes of schema outside the transaction
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        connection.exec_driver_sql(f"PRAGMA user_version = {newest_format}")
