"""stats, diff, export and prune, and the comparison behind diff."""

import csv
import json
import random
import sqlite3
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from tests.store.history import PROOF, RUN, make_model_search, make_refuted_search, make_rule_search, record_events
from verulaw.cli.diff import diff
from verulaw.cli.export import export
from verulaw.cli.prune import prune
from verulaw.cli.stats import stats
from verulaw.errors import BadInput
from verulaw.events import ReviewLine
from verulaw.proof.compare import compare_review_forms
from verulaw.store import get_cached_proof


@pytest.fixture
def run(db):
    record_events(db, RUN, *make_rule_search("a"))
    record_events(db, RUN, *make_model_search("b"))

    def invoke_command(command, *arguments):
        result = CliRunner().invoke(command, [*map(str, arguments), "--db", str(db)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke_command


def export_rows(run, *arguments):
    return [json.loads(line) for line in run(export, *arguments).splitlines()]


def test_stats(run):
    rows = [line.split() for line in run(stats).splitlines()]
    for row in (
        "k = 1 33.3% 33.3% 1",
        "majority 0.0% 1",
        "best-of-N 100.0% 1",
        "F1 1.000",
        "counter bounds 1 4 0 0.00 s",
    ):
        assert row.split() in rows
    assert "Pass@k" not in run(stats, "--run", 1)
    assert json.loads(run(stats, "--json"))["spend"] == {"calls": 1, "prompt_tokens": 900, "reply_tokens": 60}
    with pytest.raises(BadInput, match="no run 3"):
        run(stats, "--run", 3)


def test_diff(run):
    assert run(diff, "b-w", "b-r") == (
        "--- b-wrong model:invariants: verus (failed)\n+++ b-right model:invariants: passed (verified)\n\n"
        "loop preservation: fails -> holds\n  - i < n\n  + i <= n\n\n1 of 2 obligations differ\n"
    )
    with pytest.raises(BadInput, match=r"several .* b-again, b-merged"):
        run(diff, "b-", "a")
    with pytest.raises(BadInput, match="no attempt's id starts with '%'"):
        run(diff, "a", "%")


def test_diff_prints_no_control_characters(run, db):
    record_events(db, RUN, *make_refuted_search("c", text="x\x1b]0;title\x07"))
    assert "x\ufffd]0;title\ufffd" in run(diff, "a", "c")


def test_a_comparison_accounts_for_every_clause_and_is_symmetric():
    rng = random.Random(0)
    for _ in range(200):
        first, second = (
            [
                ReviewLine(rng.choice("abc"), tuple(rng.sample("pqrs", rng.randrange(4))))
                for _ in range(rng.randrange(5))
            ]
            for _ in "12"
        )
        differences = compare_review_forms(first, second)
        assert [difference.first for difference in differences if difference.first] == first
        assert sum(difference.second is not None for difference in differences) == len(second)
        for difference in differences:
            for line, own in ((difference.first, difference.only_first), (difference.second, difference.only_second)):
                assert sorted(difference.shared + own) == sorted(line.clauses if line else ())
            assert not set(difference.only_first) & set(difference.only_second)
        assert sorted(difference.only_first for difference in differences) == sorted(
            difference.only_second for difference in compare_review_forms(second, first)
        )
        assert all(difference.same for difference in compare_review_forms(first, first))


def test_export_jsonl(run):
    assert [len(export_rows(run, table)) for table in ("runs", "targets", "attempts", "calls")] == [2, 2, 5, 1]
    assert [len(export_rows(run, table, "--run", 1)) for table in ("runs", "targets", "attempts", "calls")] == [
        1,
        1,
        1,
        0,
    ]
    first = export_rows(run)[0]
    assert (first["target"], first["run_id"], first["review"][0]["clauses"]) == ("lib.rs::count", 1, ["i <= n"])


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "\n =1"])
def test_formulas_stay_text_in_csv_and_exact_in_jsonl(run, db, tmp_path, text):
    record_events(db, RUN, *make_refuted_search("c", text=text))
    run(export, "calls", "--run", 3, "-o", tmp_path / "calls.csv")
    with (tmp_path / "calls.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["reply"] == row["target"] == "'" + text
    assert export_rows(run, "calls", "--run", 3)[0]["reply"] == text


def test_export_writes_neither_over_the_database_nor_after_an_error(run, db, tmp_path):
    with pytest.raises(BadInput, match="is the results database itself"):
        run(export, "-o", db)
    with pytest.raises(BadInput, match="cannot write"):
        run(export, "-o", tmp_path / "absent" / "out.csv")
    with pytest.raises(BadInput, match="no run"):
        run(export, "--run", 2**70, "-o", tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == [db]


def test_prune_keeps_proofs_metrics_and_recent_runs(run, db):
    before = run(stats, "--json")
    assert run(prune, "--older-than", 1) == "Deleted attempts: 0, model calls: 0, runs: 0\n"
    assert run(prune, "--older-than", 0, "--runs", "--dry-run") == "Would delete attempts: 5, model calls: 1, runs: 2\n"
    assert run(prune, "--older-than", 0) == "Deleted attempts: 5, model calls: 1, runs: 0\n"
    assert (export_rows(run), run(stats, "--json"), get_cached_proof(db, "key of a")) == ([], before, PROOF)


def test_pruning_whole_runs_keeps_a_running_one_and_shrinks_the_file(run, db):
    record_events(db, RUN, *make_refuted_search("c", text="x" * 100_000))
    size = db.stat().st_size
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        connection.execute("UPDATE run SET ending = NULL, seen = ? WHERE id = 1", (time.time(),))
        assert run(prune, "--older-than", 0, "--runs") == "Deleted attempts: 5, model calls: 2, runs: 2\n"
        assert json.loads(run(stats, "--json"))["samples"] == 0
        assert [row["id"] for row in export_rows(run)] == ["a-rules"]
        connection.execute("UPDATE run SET ending = 'finished'")
    run(prune, "--older-than", 0)
    assert db.stat().st_size < size / 4
