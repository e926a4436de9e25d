import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.store.history import (
    PROOF,
    RUN,
    make_attempt,
    make_model_search,
    make_proved_outcome,
    make_refuted_search,
    make_rule_search,
    make_started_event,
    record_events,
)
from verulaw.events import Outcome, Progress, Stage, Status
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.store import Recorder, database, get_cached_proof, get_finished_tasks

PRELUDE = "import os, sys, time, pathlib; from tests.store.history import *; db = pathlib.Path(sys.argv[1])\n"


def execute_sql(path, query):
    with closing(database.open_database(path)) as connection:
        return connection.execute(query).fetchall()


def start_process(script, db):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + script, db], cwd=Path(__file__).parents[2], text=True, **pipes
    )


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_latest_proof_under_a_key_is_replayed(db):
    record_events(db, RUN, *make_rule_search("a", "task"))
    assert [annotation.origin for annotation in get_cached_proof(db, "key of task")] == [
        annotation.origin for annotation in PROOF
    ]
    record_events(
        db,
        RUN,
        make_started_event("b", "task"),
        make_proved_outcome("b", PROOF[:1]),
        make_started_event("c", "task"),
        Outcome("c", "f", Status.OPEN),
    )
    assert get_cached_proof(db, "key of task") == PROOF[:1]
    assert get_cached_proof(db, "another key") is None


@settings(derandomize=True, max_examples=20, deadline=None)
@given(
    st.lists(
        st.builds(
            Annotation,
            st.sampled_from(AnnotationKind),
            st.text(),
            st.integers(0),
            st.integers(0),
            st.text(),
            st.none() | st.sampled_from(PROOF),
        )
    )
)
def test_any_proof_round_trips(tmp_path_factory, annotations):
    db = tmp_path_factory.mktemp("any") / "results.db"
    record_events(db, RUN, make_started_event("a"), make_proved_outcome("a", tuple(annotations)))
    assert get_cached_proof(db, "key of a") == tuple(annotations)


def test_a_benchmark_resumes_from_the_tasks_that_ended(db):
    refuted, model_search = make_refuted_search("c", "refuted"), make_model_search("b", "two targets")
    record_events(
        db,
        RUN,
        *make_rule_search("a", "two targets"),
        *model_search,
        *refuted,
        *make_rule_search("d", "cut"),
        make_started_event("e", "cut"),
    )
    record_events(db, RUN, make_started_event("f", "refuted"))
    assert get_finished_tasks(db, RUN.label, RUN.verus_version, RUN.model) == {
        "two targets": [make_proved_outcome("a"), model_search[-1]],
        "refuted": [refuted[-1]],
    }
    for other in (
        ("other", RUN.verus_version, RUN.model),
        (RUN.label, "other", RUN.model),
        (RUN.label, RUN.verus_version),
    ):
        assert get_finished_tasks(db, *other) == {}


def test_unusual_valid_events_are_stored(db):
    attempt = make_attempt("a", "half a pair \ud83d", True)
    again = replace(attempt, stage=Stage.ACCEPTED)
    record_events(
        db,
        RUN,
        Outcome("never started", "f", Status.ERROR),
        make_started_event("a"),
        attempt,
        again,
        Progress("a", "minimising"),
    )
    assert execute_sql(db, "SELECT id, status, progress FROM target ORDER BY id") == [
        ("a", None, "minimising"),
        ("never started", "error", ""),
    ]
    assert execute_sql(db, "SELECT stage, json_extract(annotations, '$[0].text') FROM attempt") == [
        ("accepted", "half a pair ?")
    ]


def test_ctrl_c_marks_the_run_interrupted(db):
    with pytest.raises(KeyboardInterrupt), Recorder(db) as recorder:
        recorder(RUN)
        recorder(make_started_event("a"))
        raise KeyboardInterrupt
    assert execute_sql(db, "SELECT state, status FROM run_summary, target_summary") == [("interrupted", "interrupted")]


def test_after_kill_9_attempts_survive_and_the_run_goes_stale(db):
    record_events(db)
    with start_process(
        "with Recorder(db) as r:\n for e in [RUN, *make_model_search('a')[:-1]]: r(e)\n input()", db
    ) as process:
        wait_until(lambda: execute_sql(db, "SELECT count(*) FROM attempt") == [(4,)])
        assert execute_sql(db, "SELECT state, status FROM run_summary, target_summary") == [("running", "running")]
        process.kill()
    execute_sql(db, "UPDATE run SET seen = seen - 17")  # as if that many seconds had passed
    assert execute_sql(db, "SELECT state, status FROM run_summary, target_summary") == [("interrupted", "interrupted")]
    record_events(db, RUN, *make_rule_search("b"))
    assert execute_sql(db, "SELECT count(*) FROM attempt") == [(5,)]
    assert execute_sql(db, "PRAGMA integrity_check") == [("ok",)]


def test_runs_that_start_together_share_a_new_database(db):
    script = (
        "print(flush=True); input()\n"
        "for n in range(10): record_events(db, RUN, *make_model_search(f'{os.getpid()}.{n}'))"
    )
    processes = [start_process(script, db) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [process.communicate()[1] for process in processes] == [""] * 4
    assert execute_sql(db, "SELECT state, count(*), sum(proved) FROM run_summary GROUP BY state") == [
        ("finished", 40, 40)
    ]
    assert execute_sql(db, "SELECT count(*) FROM attempt") == [(160,)]


def test_a_lock_delays_the_record_but_not_the_search(db, monkeypatch):
    monkeypatch.setattr(LIMITS, "database_lock_seconds", 0.01)
    with Recorder(db) as recorder, closing(sqlite3.connect(db)) as other:
        other.execute("BEGIN IMMEDIATE")
        for event in [RUN, *make_rule_search("a")]:
            recorder(event)
            time.sleep(0.03)
        assert get_cached_proof(db, "key of a") is None
    assert get_cached_proof(db, "key of a") == PROOF


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files with setrlimit")
def test_a_full_disk_is_reported_once_and_the_search_goes_on(db):
    record_events(db, RUN, *make_rule_search("a"))
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))\n"
        "with Recorder(db) as r:\n"
        " for e in [RUN, make_started_event('b', source='x' * 500_000), make_proved_outcome('b')]: r(e)\n"
        "print('the proof')"
    )
    out, errors = start_process(script, db).communicate()
    assert out == "the proof\n"
    assert errors.count("warning: cannot record this run") == 1
    assert get_cached_proof(db, "key of a") == PROOF


def test_a_database_that_cannot_be_made_is_reported(db):
    db.write_text("a file, not a directory")
    warnings = []
    with Recorder(db / "results.db", warnings.append) as recorder:
        recorder(RUN)
    assert len(warnings) == 1
    assert str(db) in warnings[0]
    assert get_cached_proof(db / "results.db", "key") is None


def test_a_search_imports_no_heavy_library(db):
    script = (
        "from verulaw.store import *; record_events(db, RUN, *make_model_search('a'))\n"
        "assert get_cached_proof(db, 'key of a')\n"
        "print(*{'alembic', 'pydantic', 'sqlalchemy'} & sys.modules.keys())"
    )
    assert start_process(script, db).communicate() == ("\n", "")
