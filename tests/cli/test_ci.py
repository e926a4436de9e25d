import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml


def run_git(project, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=project.directory, check=True, capture_output=True)


@pytest.mark.verus
def test_changed_functions_are_repaired_and_others_reported(project, tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    project.file.write_text("use vstd::prelude::*;\n" + project.false_claim)
    run_git(project, "add", ".")
    run_git(project, "commit", "-m.")
    project.file.write_text(project.count + project.false_claim)
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    result = project.run("ci", "--since=HEAD", "--patch=fix.patch", "--sarif=out.sarif", env=os.environ | github)
    assert result.returncode == 1
    assert "does not close everything: it proves 1 of 2" in result.stdout
    assert "::error file=project/src/lib.rs,line=16," in result.stdout
    assert "not tried" in (tmp_path / "summary.md").read_text()
    results = json.loads((project.directory / "out.sarif").read_text())["runs"][0]["results"]
    assert {"fixes" in result for result in results} == {True, False}

    run_git(project, "apply", "fix.patch")
    project.file.write_text(project.file.read_text().removesuffix(project.false_claim))
    result = project.run("ci", "--patch=fix.patch")
    assert (result.returncode, result.stdout) == (0, "Everything verifies.\n")
    assert (project.directory / "fix.patch").read_text() == ""


@pytest.mark.verus
def test_only_a_tree_that_verifies_on_disk_passes(project):
    result = project.run("ci", "--budget=0")
    assert result.returncode == 1
    assert "the budget ran out" in result.stdout
    result = project.run("ci", "--write")
    assert result.returncode == 0
    assert "The tree now verifies" in result.stdout


def test_the_action_puts_no_input_into_a_script():
    steps = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())["runs"]["steps"]
    scripts = [step["run"] for step in steps if "run" in step]
    assert scripts
    assert not any("${{" in script for script in scripts)
