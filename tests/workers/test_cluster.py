"""A real Ray cluster of this machine, on loopback."""

import json
import os
import socket
import subprocess
import sys
from importlib.util import find_spec

import pytest

from benchmarks.cluster import LOOPBACK, run_bench, start_cluster
from benchmarks.drills import generate_tasks
from tests.cli.conftest import Project
from verus_runner.installation import inspect_installation, locate_verus

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="the `ray` extra is not installed")


@pytest.fixture(scope="module")
def ray():
    with start_cluster() as opened:
        yield opened


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "suite.jsonl").write_text("".join(json.dumps(row) + "\n" for row in generate_tasks(1, seed=1)))
    return [str(tmp_path / "suite.jsonl"), "--runner=local"]


@pytest.mark.verus
def test_a_killed_node_changes_no_proof_and_nothing_is_recorded_twice(ray, suite, tmp_path):
    address, add_node = ray
    kill = add_node()
    _, _, local = run_bench(suite, tmp_path / "alone.db")
    summary, _, distributed = run_bench([*suite, f"--ray={address}"], tmp_path / "ray.db", lambda n: n == 2 and kill())
    assert distributed == local
    assert [(row[2], row[4]) for row in distributed] == [("proved", 1)] * 5
    assert "is not used" in summary["stderr"]


@pytest.mark.verus
@pytest.mark.parametrize("command", ["prove", "ci"])
def test_targets_are_searched_by_workers_and_accepted_together(ray, tmp_path, command):
    project = Project(tmp_path)
    body = project.count.partition("verus! {\n")[2].removesuffix("}\n")
    project.file.write_text(project.count.replace("verus! {\n", f"verus! {{\n{body.replace('count', 'again')}"))
    result = project.run(command, "src/lib.rs", "--write", f"--ray={ray[0]}", env=os.environ | LOOPBACK)
    assert result.returncode == 0, result.stderr
    assert project.file.read_text().count("decreases") == 2
    assert "on this machine" not in result.stdout


@pytest.mark.verus
def test_a_node_with_another_verus_is_refused(ray, suite, tmp_path):
    (other := tmp_path / "verus").mkdir()
    real = inspect_installation(locate_verus())
    (other / "z3").symlink_to(real.z3)
    (other / "rust_verify").touch()
    (other / "verus").write_text(f'#!/bin/sh\n"{real.root}/verus" "$@" | sed s/{real.version}/0.2026.01.01/\n')
    (other / "verus").chmod(0o755)
    address, add_node = ray
    kill = add_node(VERULAW_VERUS=str(other))
    summary, _, _ = run_bench([*suite, f"--ray={address}", "--only=up|down"], tmp_path / "ray.db")
    kill()
    assert "VERULAW_VERUS names Verus 0.2026.01.01" in summary["stderr"]
    assert summary["proved"] == 2


@pytest.mark.verus
def test_invalid_or_unreachable_address_is_reported(tmp_path):
    project = Project(tmp_path)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        dead = project.run("prove", "src/lib.rs", f"--ray=127.0.0.1:{silent.getsockname()[1]}")
    assert (dead.returncode, "cannot join a Ray cluster" in dead.stderr) == (3, True)
    assert project.run("prove", "src/lib.rs", "--ray=local").returncode == 2


def test_a_settings_file_cannot_name_a_cluster(tmp_path):
    project = Project(tmp_path)
    (tmp_path / "verulaw.toml").write_text('ray = "127.0.0.1:1"')
    result = project.run("prove", "src/lib.rs")
    assert (result.returncode, "only --ray" in result.stderr) == (2, True)


def test_ray_and_torch_are_not_imported_otherwise():
    modules = "verulaw.api, verulaw.cli.bench, verulaw.cli.train, verulaw.search.pipeline, verulaw.training.environment"
    script = f"import sys, {modules}; print(*sorted({{'ray', 'torch'}} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"
