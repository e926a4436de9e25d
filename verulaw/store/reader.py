"""Open the database for reading, and look up single runs and attempts."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sqlalchemy import Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session, col, select

from verulaw.errors import BadInput
from verulaw.events import ReviewLine
from verulaw.store.database import open_database
from verulaw.store.tables import Attempt, RunSummary

MAX_SQLITE_INTEGER = 2**63 - 1


class NotFound(BadInput):
    """The database holds no such run, target or attempt."""


@contextmanager
def open_read_session(path: Path) -> Iterator[Session]:
    """Yield a read-only session on one consistent snapshot of the database."""
    try:
        with Session(_get_engine(path)) as session:
            session.connection()  # a database that cannot be used is reported before the caller does anything
            yield session
    except DBAPIError as error:
        raise BadInput(f"cannot read the results database {path}: {error.orig}") from error


@cache
def _get_engine(path: Path) -> Engine:
    def connect_read_only() -> sqlite3.Connection:
        try:
            connection = open_database(path)
        except OSError as error:
            raise sqlite3.OperationalError(error.strerror) from error
        connection.execute("PRAGMA query_only = ON")
        connection.execute("BEGIN")
        return connection

    return create_engine("sqlite://", creator=connect_read_only, poolclass=NullPool)


def find_run(session: Session, run_id: int) -> RunSummary:
    if 0 < run_id <= MAX_SQLITE_INTEGER and (run := session.get(RunSummary, run_id)):
        return run
    raise NotFound(f"there is no run {run_id} in this database")


def get_latest_run(session: Session) -> RunSummary:
    if run := session.exec(select(RunSummary).order_by(col(RunSummary.id).desc()).limit(1)).first():
        return run
    raise NotFound("this database holds no runs")


def find_attempt(session: Session, prefix: str) -> Attempt:
    query = select(Attempt).where(col(Attempt.id).between(prefix, prefix + "\U0010ffff")).order_by(Attempt.id)
    attempts = session.exec(query.limit(5)).all()
    if not attempts:
        raise NotFound(f"no attempt's id starts with {prefix!r}; `verulaw browse` and `verulaw export` show the ids")
    if len(attempts) > 1 and attempts[0].id != prefix:
        raise BadInput(
            f"several attempts' ids start with {prefix!r}, such as {', '.join(attempt.id for attempt in attempts)}"
        )
    return attempts[0]


def get_review_form(attempt: Attempt) -> list[ReviewLine]:
    return [ReviewLine(line["obligation"], tuple(line["clauses"]), line["holds"]) for line in attempt.review]
