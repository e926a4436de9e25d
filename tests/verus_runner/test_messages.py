"""Message texts from the sources of the supported releases, with their format arguments filled in."""

import json
import random
import re

import pytest

from verus_runner import Failure, Job, Verdict
from verus_runner.backend import Backend
from verus_runner.diagnostics import find_unrecognised_errors, parse_result
from verus_runner.installation import Installation
from verus_runner.messages import classify_message
from verus_runner.runner import VerusRunner

ALL_RELEASES = {
    "postcondition not satisfied": Failure.POSTCONDITION,
    "unable to prove post-condition of closure": Failure.POSTCONDITION,
    "precondition not satisfied": Failure.PRECONDITION,
    "precondition not met: index in bounds for this access": Failure.PRECONDITION,
    "requires not satisfied": Failure.PRECONDITION,
    "Call to non-static function fails to satisfy `callee.requires(args)`": Failure.PRECONDITION,
    "assertion failed": Failure.ASSERTION,
    "assertion failure": Failure.ASSERTION,
    "invariant not satisfied before loop": Failure.LOOP_ENTRY,
    "invariant not satisfied at end of loop body": Failure.LOOP_STEP,
    "loop invariant not satisfied": Failure.LOOP_EXIT,
    "decreases not satisfied at end of loop": Failure.TERMINATION,
    "decreases not satisfied at continue": Failure.TERMINATION,
    "could not prove termination": Failure.TERMINATION,
    "unable to show termination via `decreases_by` lemma": Failure.TERMINATION,
    "possible arithmetic underflow/overflow": Failure.ARITHMETIC,
    "possible division by zero": Failure.ARITHMETIC,
    "possible bit shift underflow/overflow": Failure.ARITHMETIC,
    "possible invariant collision": Failure.OTHER_OBLIGATION,
    "callee may open invariants that caller cannot": Failure.OTHER_OBLIGATION,
    "constructed value may fail to meet its declared type invariant": Failure.OTHER_OBLIGATION,
    "cannot show atomic precondition holds before update function": Failure.OTHER_OBLIGATION,
    "unable to prove assertion safety condition": Failure.OTHER_OBLIGATION,
    "requirement not met: to access this field, the union must be in the correct variant": Failure.OTHER_OBLIGATION,
    "Failed to prove that the iterator always returns a decreases metric.": Failure.OTHER_OBLIGATION,
}
BEFORE_10_26 = {
    "loop must have a decreases clause": Failure.NO_DECREASES,
    "recursive function must have a decreases clause": Failure.NO_DECREASES,
    "while loop: Resource limit (rlimit) exceeded": Failure.RESOURCES,
    "bitvector assertion not satisfied (with arch-size set to 32 bits)": Failure.ASSERTION,
    "postcondition not satisfied, Singular cannot prove one of the the ensures": Failure.POSTCONDITION,
    "Cannot show invariant holds at end of block": Failure.OTHER_OBLIGATION,
    "Automatically generated loop invariant failed to track the iterator's initial value.": Failure.OTHER_OBLIGATION,
    "unable to prove this pattern will successfully match": Failure.OTHER_OBLIGATION,
    "possible overflow case for signed division: cannot prove that (lhs, rhs) != (i8::MIN, -1)": Failure.ARITHMETIC,
}
FROM_10_26 = {
    "loop must have a `decreases` clause": Failure.NO_DECREASES,
    "recursive function must have a `decreases` clause": Failure.NO_DECREASES,
    "function body check: resource limit (rlimit) exceeded; consider rerunning with `--profile`": Failure.RESOURCES,
    "`bit_vector` assertion not satisfied": Failure.ASSERTION,
    "postcondition not satisfied, Singular cannot prove one of the `ensures`": Failure.POSTCONDITION,
    "cannot show invariant holds at end of block": Failure.OTHER_OBLIGATION,
    "integer_ring: Singular did not finish within the time limit (10s)": Failure.RESOURCES,
    "integer_ring: Singular exited unexpectedly": Failure.OTHER_OBLIGATION,
}
MESSAGES = ALL_RELEASES | BEFORE_10_26 | FROM_10_26
COMPILE_ERRORS = [
    "this type does not have any type invariant",
    "invalid atomic function call",
    "unsupported type for decreases bool",
    "`assert ... by` block cannot end with an expression",
    "`requires` not in equational form in `integer_ring`",
]


def parse_error(message, error_count):
    """Parse a run with one error. `error_count` is None if Verus stopped before the solver."""
    span = {"file_name": "lib.rs", "byte_start": 0, "byte_end": 1, "line_start": 1, "column_start": 1}
    record = {
        "$message_type": "diagnostic",
        "message": message,
        "level": "error",
        "spans": [span | {"is_primary": True}],
    }
    functions = [{"function": "lib::f", "success": True, "rlimit": 1}]
    report = {
        "verification-results": {"encountered-error": True} | ({"errors": error_count} if error_count else {}),
        "times-ms": {"smt": {"smt-run-module-times": [{"function-breakdown": functions}]}},
    }
    return parse_result(1, json.dumps(report, indent=2), json.dumps(record, separators=(",", ":")), 0)


@pytest.mark.parametrize(("message", "expected"), MESSAGES.items())
def test_messages_of_every_release_are_classified(message, expected):
    is_obligation = expected is not Failure.NO_DECREASES
    result = parse_error(message, 1 if is_obligation else None)
    assert [error.failure for error in result.errors] == [expected]
    assert result.verdict is (Verdict.FAILED if is_obligation else Verdict.REJECTED)
    assert not find_unrecognised_errors(result)


def test_case_and_quoting_do_not_change_the_class():
    generator = random.Random(1)
    for message, expected in list(MESSAGES.items()) * 5:
        reworded = re.sub(
            r"\w+", lambda match: generator.choice(["{}", "`{}`", "'{}'"]).format(match[0].swapcase()), message
        )
        assert classify_message(reworded) is expected, reworded


@pytest.mark.parametrize("message", COMPILE_ERRORS)
def test_compile_errors_with_similar_terms_are_no_obligations(message):
    assert parse_error(message, None).errors[0].failure is Failure.COMPILE


@pytest.mark.parametrize("message", [text for text in MESSAGES if re.search("bit_?vector|Singular", text)])
def test_no_function_passes_after_a_failure_without_a_model(message):
    assert parse_error(message, 1).functions == {}


@pytest.mark.anyio
async def test_an_unrecognised_obligation_fails_and_is_reported_once(tmp_path, caplog):
    result = parse_error("a new kind of check", 1)
    assert (result.verdict, result.errors[0].failure) == (Verdict.FAILED, Failure.OTHER_OBLIGATION)
    runner = VerusRunner(Installation(tmp_path, tmp_path, tmp_path, "0.2027.01.03", None), Backend("local"), 1)
    for _ in range(2):
        runner._report_unrecognised_errors(Job({"lib.rs": b""}, "lib.rs"), result)
    [warning] = caplog.messages
    assert "0.2027.01.03" in warning
    assert "a new kind of check" in warning
