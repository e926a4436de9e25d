import json
import os
import pty
import signal
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from verus_runner.installation import inspect_installation, locate_verus

pytestmark = pytest.mark.verus


def query_database(query):
    with closing(sqlite3.connect(f"file:{os.environ['VERULAW_DB']}?mode=ro", uri=True)) as connection:
        return connection.execute(query).fetchall()


def wait_until(condition, process=None):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline and not (process and process.poll() is not None):
        with suppress(sqlite3.OperationalError):
            if condition():
                return
        time.sleep(0.02)
    raise AssertionError("the condition did not become true before the timeout or the process exit")


def test_a_proof_is_shown_then_replayed_and_written(project):
    original = b"\xef\xbb\xbf" + project.count.replace("\n", "\r\n").encode()
    project.file.write_bytes(original)
    controller, terminal = pty.openpty()
    result = project.run("prove", "src/lib.rs::count", stderr=terminal, env=os.environ | {"TERM": "xterm"})
    assert (result.returncode, project.file.read_bytes()) == (0, original)
    assert "+++ b/src/lib.rs" in result.stdout
    assert "proved   src/lib.rs::count" in result.stdout
    assert b"src/lib.rs::count" in os.read(controller, 1 << 16)
    os.close(controller)
    os.close(terminal)

    data = json.loads(project.run("prove", "src/lib.rs::count", "--write", "--json").stdout)
    assert (data["ok"], data["written"], data["targets"][0]["runner"]) == (True, ["src/lib.rs"], "local")
    assert query_database("SELECT origin FROM attempt WHERE stage = 'accepted'")[-1] == ("replay",)
    text = project.file.read_bytes()
    assert text.startswith(original[:20])
    assert b"decreases" in text
    assert text.count(b"\n") == text.count(b"\r\n")


def test_concurrently_edited_file_is_kept_and_proof_is_shown(project):
    with project.start("prove", "src", "--write") as process:
        wait_until(lambda: query_database("SELECT 1 FROM run"), process)
        project.file.write_text("// edited\n")
        output, errors = process.communicate()
    assert (process.returncode, project.file.read_text()) == (2, "// edited\n")
    assert "decreases" in output
    assert "edited meanwhile" in errors


def test_a_crate_that_does_not_compile_blocks_no_other(project):
    (project.directory / "broken.rs").write_text(project.count.replace("i += 1", "j += 1"))
    (project.directory / "fine.rs").write_text("use vstd::prelude::*;\nverus! { fn fine() {} }")
    result = project.run("prove", "broken.rs", "fine.rs::fine")
    assert result.returncode == 2
    assert "cannot find value `j`" in result.stderr
    assert "verified fine.rs::fine" in result.stdout


@pytest.fixture
def hanging_z3(tmp_path, monkeypatch):
    """A Z3 that answers until the file `hang` exists, and a scratch directory for all child processes."""
    script, scratch = tmp_path / "z3", tmp_path / "scratch"
    real = inspect_installation(locate_verus()).z3
    script.write_text(f'#!/bin/sh\n[ -e {tmp_path}/hang ] && : >{tmp_path}/hung && exec sleep 600\nexec {real} "$@"\n')
    script.chmod(0o755)
    scratch.mkdir()
    monkeypatch.setenv("VERUS_Z3_PATH", str(script))
    monkeypatch.setenv("TMPDIR", str(scratch))
    return tmp_path


def list_processes_in(directory):
    matches = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TMPDIR={directory}".encode() in (process / "environ").read_bytes():
                matches.append(process)
    return matches


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_run_keeps_results_and_cleans_up(project, hanging_z3, stop):
    project.file.write_text(source := project.count + project.count.replace("count", "again").partition("\n")[2])
    with project.start("prove", "src", "--write", "--jobs=1") as process:
        wait_until(lambda: query_database("SELECT 1 FROM target WHERE status = 'proved'"), process)
        (hanging_z3 / "hang").touch()
        wait_until((hanging_z3 / "hung").exists, process)
        process.send_signal(stop)
        output, errors = process.communicate(timeout=20)
    assert query_database("SELECT 1 FROM attempt WHERE stage = 'accepted'")
    if stop == signal.SIGINT:
        assert (process.returncode, errors) == (130, "interrupted\n")
        assert "stopped  src/lib.rs::again" in output
        assert project.file.read_text().count("decreases") == 1
    else:
        assert project.file.read_text() == source
    scratch = hanging_z3 / "scratch"
    wait_until(lambda: not list_processes_in(scratch) and not list(scratch.iterdir()))
