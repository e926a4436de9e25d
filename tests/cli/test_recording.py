"""What the database and the HTML report say about a real command."""

import os
import sqlite3
import subprocess
from contextlib import closing
from itertools import cycle, islice
from math import log
from pathlib import Path

import pytest
from click.testing import CliRunner
from sqlmodel import select

from benchmarks.loopback import build_completion, serve_completions, wrap_in_code_block
from verulaw.cli.report import report
from verulaw.store.metrics import compute_metrics
from verulaw.store.reader import open_read_session
from verulaw.store.tables import Attempt


def render_latest_report(project):
    file = project.directory / "report.html"
    assert CliRunner().invoke(report, ["--html", str(file)]).exit_code == 0
    return file.read_text()


def test_a_crate_that_does_not_parse_is_reported(project):
    project.file.write_text("verus! { fn broken( }")
    assert project.run("ci").returncode == 2
    page = render_latest_report(project)
    assert "The run could not check everything." in page
    assert "src/lib.rs:1" in page


@pytest.mark.verus
def test_verdicts_names_and_patches_follow_the_command(project):
    for name in ("a", "b"):
        (project.directory / name / "src").mkdir(parents=True)
        (project.directory / name / "src/lib.rs").write_text(project.count)
    project.file.unlink()
    assert project.run("ci").returncode == 1
    assert "Everything verifies with the patch." in render_latest_report(project)

    with closing(sqlite3.connect(os.environ["VERULAW_DB"])) as connection:
        patches = dict(connection.execute("SELECT name, diff FROM target"))
    assert sorted(patches) == ["a/src/lib.rs::count", "b/src/lib.rs::count"]
    subprocess.run(["git", "apply"], input="".join(patches.values()), text=True, cwd=project.directory, check=True)
    assert project.run("ci").returncode == 0
    assert "Everything verifies as it is." in render_latest_report(project)

    (project.directory / "b/src/lib.rs").write_text("use vstd::prelude::*;\nverus! { fn f() -> u8 { missing } }")
    assert project.run("ci").returncode == 2
    assert "in b/src/lib.rs: " in render_latest_report(project)


@pytest.mark.verus
def test_judged_metrics_and_replies_follow_the_server(project):
    loop = "while i < n {"
    correct, weak = (
        project.count.replace(loop, f"while i < n invariant {clause} decreases n - i {{")
        for clause in ("i <= n", "0 < n + 7")
    )
    replies = cycle(map(wrap_in_code_block, (weak, weak, correct)))

    def answer_request(body):
        if not body.get("logprobs"):
            return build_completion(*islice(replies, body.get("n", 1)))
        belief = 0.2 if "n + 7" in body["messages"][1]["content"] else 0.9
        options = [{"token": "Yes", "logprob": log(belief)}, {"token": "No", "logprob": log(1 - belief)}]
        logprobs = {"content": [{**options[0], "top_logprobs": options}]}
        return build_completion({"message": {"content": "Yes"}, "logprobs": logprobs})

    (project.directory / "verulaw.toml").write_text("[model]\nsamples = 3\n")
    with serve_completions(answer_request) as server:
        flags = ("--model=judge", f"--base-url={server.url}", "--no-rules", "--exhaustive")
        result = project.run("prove", "src/lib.rs::count", model_flags=flags)
    assert result.returncode == 0, result.stderr

    database = Path(os.environ["VERULAW_DB"])
    with open_read_session(database) as session:
        metrics = compute_metrics(session)
        samples = [attempt for attempt in session.exec(select(Attempt)) if attempt.call_id]
    assert (metrics.judge.answers, metrics.judge.accuracy) == (2, 1)
    assert metrics.judge.brier == pytest.approx((0.2**2 + 0.1**2) / 2)
    assert (metrics.selection["best-of-N"].value, metrics.selection["majority"].value) == (1, 0)
    [verified] = [sample for sample in samples if sample.verdict == "verified"]
    assert verified.reply == wrap_in_code_block(correct)
