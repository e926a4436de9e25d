import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import NullPool, create_engine
from sqlmodel import select

from tests.store.history import PROOF, RUN, make_model_search, make_refuted_search, make_rule_search, record_events
from verulaw.errors import BadInput
from verulaw.events import Snapshot
from verulaw.store import Recorder, database, get_cached_proof, get_default_path, get_finished_tasks, tables
from verulaw.store.metrics import compute_metrics
from verulaw.store.migrations.upgrade import upgrade_database
from verulaw.store.proof_cache import list_searched_targets
from verulaw.store.prune import prune_before
from verulaw.store.reader import find_attempt, get_review_form, open_read_session


def execute_sql(path, query):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(query).fetchall()


def read_metrics(path):
    with open_read_session(path) as session:
        return compute_metrics(session)


DATABASE_OPERATIONS = [
    lambda path: Recorder(path).__enter__(),
    lambda path: get_cached_proof(path, "k"),
    read_metrics,
    lambda path: prune_before(path, 0),
]


def test_migrations_a_new_database_and_the_models_agree(db, tmp_path):
    migrated = tmp_path / "migrated %s?.db"
    upgrade_database(migrated, database.FORMAT)
    record_events(db)
    shape = "SELECT name, sql FROM sqlite_master WHERE tbl_name != 'alembic_version' ORDER BY name"
    migrated_shape, new_shape = (
        {name: re.findall(r"\w+|\S", sql or "") for name, sql in execute_sql(path, shape)} for path in (migrated, db)
    )
    assert migrated_shape == new_shape  # by token, since ALTER TABLE changes the layout of a table's text
    for query in ("PRAGMA user_version", "SELECT * FROM alembic_version"):
        assert execute_sql(migrated, query) == execute_sql(db, query)
    assert ScriptDirectory(database.MIGRATIONS_DIRECTORY).get_current_head() == str(database.FORMAT)
    with create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(migrated), poolclass=NullPool
    ).connect() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, tables.Table.metadata) == []
    for name, view in tables.View.metadata.tables.items():
        assert [row[1] for row in execute_sql(db, f"PRAGMA table_info({name})")] == view.columns.keys()


def load_dump(path, name):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def test_new_rows_have_the_json_keys_and_values_of_format_1(db, tmp_path):
    load_dump(frozen := tmp_path / "frozen.db", "frozen_format1.sql")
    searches = make_rule_search("a", "one"), make_model_search("b", "two"), make_refuted_search("c", "three")
    record_events(db, RUN, *(event for search in searches for event in search))
    for query in (
        "SELECT stage, verdict, annotations, review, diagnostics FROM attempt ORDER BY id",
        "SELECT status, annotations, open, established, notes, counterexample FROM target ORDER BY id",
    ):
        assert execute_sql(db, query) == execute_sql(frozen, query)


def test_a_format_1_crate_snapshot_is_restored(db):
    load_dump(db, "frozen_format1.sql")
    load_dump(db, "frozen_format1_snapshot.sql")
    files = {"lib.rs": b"mod a;\r\n", "a.rs": "// é\n".encode()}
    assert list_searched_targets(db) == [("lib.rs::count", Snapshot("lib.rs", files, ("--crate-type=lib",)))]
    assert [annotation.is_low_priority for annotation in get_cached_proof(db, "key of d")] == [True]


def test_a_format_1_database_opens_whole(db):
    load_dump(db, "frozen_format1.sql")
    assert get_cached_proof(db, "key of one") == PROOF
    assert (
        get_finished_tasks(db, "suite.jsonl", "0.2026.07.18", "small-model")["three"][0].counterexample.test == "r == n"
    )
    with open_read_session(db) as session:
        models = (tables.Run, tables.Target, tables.Attempt, tables.ModelCall)
        assert [len(session.exec(select(model)).all()) for model in models] == [1, 3, 6, 2]
        wrong = find_attempt(session, "b-wrong")
        assert get_review_form(wrong)[0].holds is False
        assert wrong.diagnostics[0]["failure"] == "loop preservation"
        metrics = compute_metrics(session)
    assert metrics.selection["best-of-N"].value == 1
    assert (metrics.rules[0].rule, metrics.rules[0].targets) == ("counter bounds", 2)


def test_a_format_2_database_opens_whole(db):
    load_dump(db, "frozen_format2.sql")
    tables_before = {
        name: execute_sql(db, f"SELECT * FROM {name}") for name in ("run", "target", "attempt", "model_call", "tally")
    }
    assert all(tables_before.values())
    assert read_metrics(db).selection["best-of-N"].value == 1
    assert execute_sql(db, "PRAGMA user_version") == [(database.FORMAT,)]
    for name, rows in tables_before.items():
        assert [row[: len(rows[0])] for row in execute_sql(db, f"SELECT * FROM {name}")] == rows


def create_text_file(path):
    path.write_text("fn main() {}\n" * 100)


def create_other_database(path):
    execute_sql(path, "CREATE TABLE run (x)")


def create_other_database_with_wal(path):
    script = "import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, path, "PRAGMA journal_mode = WAL; CREATE TABLE t (x)"], check=True)


@pytest.mark.parametrize(
    "create_file",
    [
        create_text_file,
        create_other_database,
        create_other_database_with_wal,
        lambda path: path.write_text("x"),
        Path.mkdir,
    ],
)
def test_another_programs_file_is_refused_and_unmodified(db, create_file):
    def read_all_files():
        return {path: path.is_file() and path.read_bytes() for path in db.parent.rglob("*")}

    create_file(db)
    before = read_all_files()
    for operation in DATABASE_OPERATIONS:
        with pytest.raises(BadInput, match="is not a verulaw results database"):
            operation(db)
    assert read_all_files() == before


def test_a_newer_database_is_refused_and_untouched(db):
    record_events(db, RUN)
    execute_sql(db, f"PRAGMA user_version = {database.FORMAT + 1}")
    before = db.read_bytes()
    for operation in DATABASE_OPERATIONS:
        with pytest.raises(BadInput, match="from a newer verulaw"):
            operation(db)
    assert db.read_bytes() == before


def test_a_missing_database_is_named_and_not_made(db):
    with pytest.raises(BadInput, match="there is no results database at"):
        read_metrics(db)
    assert get_cached_proof(db, "key") is None
    assert get_finished_tasks(db, "suite", "1") == {}
    assert not db.exists()


def test_a_damaged_database_is_reported_to_readers_and_does_not_stop_a_search(db):
    record_events(db, RUN, *make_rule_search("a"))
    db.write_bytes(db.read_bytes()[:9000])
    with pytest.raises(BadInput, match="cannot read the results database"):
        read_metrics(db)
    assert get_cached_proof(db, "key of a") is None


def test_readers_cannot_write(db):
    record_events(db, RUN)
    with pytest.raises(BadInput, match="readonly"), open_read_session(db) as session:
        session.connection().exec_driver_sql("DELETE FROM run")


def test_the_default_path(monkeypatch, db):
    monkeypatch.setenv("VERULAW_DB", str(db))
    assert get_default_path() == db
    monkeypatch.delenv("VERULAW_DB")
    assert get_default_path().parts[-2:] == ("verulaw", "results.db")
