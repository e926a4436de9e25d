import subprocess
import sys

import pytest

COUNT = """use vstd::prelude::*;
verus! {
pub fn count(n: u32) -> (total: u32)
    ensures
        total == n,
{
    let mut i = 0;
    while i < n {
        i += 1;
    }
    i
}
}
"""
FALSE = "verus! {\nproof fn false_claim(n: int)\n    ensures n > 0,\n{\n}\n}\n"


class Project:
    """A directory with one easily proved function, in which the real command is run."""

    count = COUNT
    false_claim = FALSE

    def __init__(self, directory):
        self.directory = directory
        self.file = directory / "src/lib.rs"
        self.file.parent.mkdir(parents=True)
        self.file.write_text(COUNT)

    def start(self, command, *arguments, model_flags=("--no-model",), **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command_line = [sys.executable, "-m", "verulaw", command, "--runner=local", *model_flags, *arguments]
        return subprocess.Popen(command_line, cwd=self.directory, **streams | options)

    def run(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            output, errors = process.communicate(timeout=120)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)
    return Project(tmp_path / "project")
