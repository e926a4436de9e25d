"""Locate, validate, create and open a results database."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from verulaw.errors import BadInput
from verulaw.limits import LIMITS

FORMAT = 3  # the newest Alembic revision, kept in the file as SQLite's user_version
APPLICATION_ID = int.from_bytes(b"VLAW")  # identifies a verulaw database
MIGRATIONS_DIRECTORY = Path(__file__).with_name("migrations")


def get_default_path() -> Path:
    if configured := os.environ.get("VERULAW_DB"):
        return Path(configured).expanduser()
    import platformdirs

    return platformdirs.user_data_path("verulaw", appauthor=False) / "results.db"


def open_database(path: Path, *, create: bool = False) -> sqlite3.Connection:
    """Open the database, in the current format and in autocommit mode.

    Raises BadInput for a missing or newer file or another program's, and sqlite3.Error or OSError if it cannot be used.
    """
    if is_missing_or_empty(path):
        if not create:
            raise BadInput(
                f"there is no results database at {path}; `verulaw prove` creates one, or name one with --db"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
    else:
        _check_application_id(path)
    # SQLite reads a database through its -wal and -shm files, unless it is declared immutable.
    is_immutable = not create and not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    connection = _open_connection(path, "immutable=1" if is_immutable else "mode=rwc" if create else "mode=rw")
    try:
        _migrate_database(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def is_missing_or_empty(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def is_lock_error(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


@contextmanager
def write_transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def read_schema(version: int) -> list[str]:
    """Return the statements that create an empty database in format `version`."""
    return (MIGRATIONS_DIRECTORY / f"format{version}.sql").read_text(encoding="utf-8").split(";\n")[:-1]


def _open_connection(path: Path, options: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{options}"
    return sqlite3.connect(
        uri, uri=True, timeout=LIMITS.database_lock_seconds, isolation_level=None, check_same_thread=False
    )


def _check_application_id(path: Path) -> None:
    """Refuse another program's file without locking, recovering or otherwise touching it."""
    wrong_file_error = BadInput(f"{path} is not a verulaw results database; name another file with --db")
    if not path.is_file():
        raise wrong_file_error
    # Read through SQLite, because closing any other descriptor of the file would release this process's locks on it.
    with closing(_open_connection(path, "immutable=1")) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # accept a header that is ahead during a checkpoint
        try:
            if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise wrong_file_error
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_NOTADB":
                raise wrong_file_error from None
            raise


def _get_format(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrate_database(connection: sqlite3.Connection, path: Path) -> None:
    if _get_format(connection) == 0:
        _create_schema(connection)
    file_format = _get_format(connection)
    if file_format > FORMAT:
        raise BadInput(
            f"{path} is in format {file_format}, from a newer verulaw; this one reads up to format {FORMAT}. "
            "Upgrade verulaw, or name another file with --db"
        )
    if file_format < FORMAT:
        from verulaw.store.migrations.upgrade import upgrade_database

        upgrade_database(path, FORMAT)
    connection.execute("PRAGMA synchronous = NORMAL")  # a commit survives a process crash, and needs no fsync
    connection.execute("PRAGMA foreign_keys = ON")


def _create_schema(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA synchronous = OFF")  # there is nothing to lose yet
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")  # before WAL mode, so it is in the main file
    _enable_wal(connection)
    with write_transaction(connection):
        if _get_format(connection) == 0:  # another process may have created it
            for statement in read_schema(FORMAT):
                connection.execute(statement)
            connection.execute("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
            connection.execute("INSERT INTO alembic_version VALUES (?)", (str(FORMAT),))
            connection.execute(f"PRAGMA user_version = {FORMAT}")


def _enable_wal(connection: sqlite3.Connection) -> None:
    """Switch to the write-ahead log, with retries because this pragma ignores the busy timeout."""
    deadline = time.monotonic() + LIMITS.database_lock_seconds
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not is_lock_error(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
