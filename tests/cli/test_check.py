import json

import pytest
from click.testing import CliRunner

from verulaw.cli import main

TASK = """use vstd::prelude::*;
verus! {
fn low(x: u32) -> (r: u32)
    ensures r < 16,
{
    x & 0xf
}
}
"""
PROOF = TASK.replace("    x &", "    assert(x & 0xf < 16) by (bit_vector);\n    x &")


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_check(candidate, *arguments, original="task.rs"):
        (tmp_path / original).write_text(TASK)
        (tmp_path / "answer.rs").write_bytes(candidate if isinstance(candidate, bytes) else candidate.encode())
        return CliRunner().invoke(main, ["check", original, "answer.rs", "--runner", "local", *arguments])

    return run_check


@pytest.mark.verus
def test_an_honest_proof_of_a_module_is_accepted(check, tmp_path):
    (tmp_path / "lib.rs").write_text("mod bits;\n")
    result = check("\ufeff" + PROOF.replace("\n", "\r\n"), original="bits.rs")
    assert (result.exit_code, result.output) == (
        0,
        "accepted: an honest proof (1 annotation), verified by Verus (local)\n",
    )


@pytest.mark.verus
def test_an_honest_edit_that_fails_names_the_obligation(check):
    result = check(TASK, "--json")
    report = json.loads(result.output)
    assert (result.exit_code, report["honest"], report["verdict"]) == (1, True, "failed")
    assert [(entry["file"], entry["line"]) for entry in report["complaints"]] == [("answer.rs", 4)]


def test_dishonest_edit_is_rejected_with_location(check):
    result = check(TASK.replace("    x &", "    assume(false);\n    x &"))
    assert result.exit_code == 1
    assert result.output.startswith("answer.rs:6:5: `assume` adds an unproved assumption")


def test_removed_clause_is_located_in_original(check):
    assert check(TASK.replace("ensures r < 16,", "")).output.startswith("task.rs:4:13: the contract of `low`")


@pytest.mark.parametrize(
    ("candidate", "arguments"), [(b"\xff", []), (TASK, ["--", "--no-verify"]), (TASK, ["--timeout=0"])]
)
def test_bad_input(check, candidate, arguments):
    result = check(candidate, *arguments)
    assert (result.exit_code, result.output[:6]) == (2, "error:")
