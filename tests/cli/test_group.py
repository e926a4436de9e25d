import subprocess
import sys

import pytest
from click.testing import CliRunner

from verulaw.cli.exit_codes import classify_error
from verulaw.cli.group import COMMANDS, main
from verulaw.errors import BadInput
from verus_runner import Unavailable


def test_help_imports_no_large_library():
    code = "import sys, verulaw.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"anyio", "pydantic", "rich", "sqlmodel", "tree_sitter"} & set(loaded)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert CliRunner().invoke(main, [name, "--help"]).output.startswith("Usage:")


def test_errors_are_found_inside_groups():
    assert classify_error(ExceptionGroup("", [ExceptionGroup("", [BadInput("no")])])) == (2, "error: no")
    assert classify_error(BaseExceptionGroup("", [Unavailable("gone"), KeyboardInterrupt()]))[0] == 130
    assert classify_error(ExceptionGroup("", [ValueError()])) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prove", "src/lib.rs::cuont"], "src/lib.rs::count"),
        (["prove", "src/lib.rs", "--", "--no-verify"], "would not check everything"),
        (["prove", "src/lib.rs", "--timeout=0"], "timeout"),
        (["ci", "--patch", "src/lib.rs"], "would overwrite"),
        (["ci", "--since", "HEAD"], "needs a git repository"),
        (["bench", "src/lib.rs"], "src/lib.rs:1: Invalid JSON"),
    ],
)
def test_bad_input_exits_with_2(project, monkeypatch, arguments, message):
    monkeypatch.chdir(project.directory)
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, project.file.read_text()) == (2, project.count)
    assert message in result.stderr
