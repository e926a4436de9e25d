import json
import random

import pytest

from verus_runner import Verdict
from verus_runner.diagnostics import find_reported_status, parse_result

SUCCESS_REPORT = json.dumps(
    {"verification-results": {"encountered-error": False, "errors": 0, "verified": 1}}, indent=2
)
ERROR_RECORD = json.dumps(
    {"$message_type": "diagnostic", "message": "never seen", "level": "error", "spans": []}, separators=(",", ":")
)


@pytest.mark.parametrize(
    ("status", "stdout", "stderr", "verdict"),
    [
        (0, SUCCESS_REPORT, "", Verdict.VERIFIED),
        (0, "other output\n" + SUCCESS_REPORT, "more", Verdict.VERIFIED),
        (0, "", "", Verdict.CRASHED),
        (0, SUCCESS_REPORT, ERROR_RECORD, Verdict.CRASHED),
        (0, SUCCESS_REPORT.replace('"errors": 0', '"errors": 1'), "", Verdict.CRASHED),
        (0, SUCCESS_REPORT, "thread 'x' (7) panicked at a.rs:1:1:", Verdict.CRASHED),
        (1, SUCCESS_REPORT, "", Verdict.CRASHED),
        (1, SUCCESS_REPORT, ERROR_RECORD, Verdict.REJECTED),
        (2, "", "error: invalid value for --rlimit", Verdict.REJECTED),
        (137, SUCCESS_REPORT, "", Verdict.CRASHED),
        (None, SUCCESS_REPORT, "", Verdict.TIMEOUT),
    ],
)
def test_only_an_error_free_run_is_verified(status, stdout, stderr, verdict):
    assert parse_result(status, stdout, stderr, 0).verdict is verdict


def test_only_a_complete_report_with_a_verdict_ends_a_run_early():
    stdout = "other output\n" + SUCCESS_REPORT + "\n"
    rejected_stdout = stdout.replace("false", "true")
    assert find_reported_status(stdout) == 0
    assert find_reported_status(rejected_stdout) is None
    assert find_reported_status(rejected_stdout.replace('"errors": 0', '"errors": 2')) == 1
    assert {find_reported_status(stdout[:length]) for length in range(len(stdout))} == {None}


def test_truncated_output_is_never_verified():
    generator = random.Random(1)
    for _ in range(300):
        stdout = SUCCESS_REPORT[: generator.randrange(len(SUCCESS_REPORT))]
        stderr = ERROR_RECORD[: generator.randrange(len(ERROR_RECORD))]
        assert parse_result(0, stdout, stderr, 0).verdict is Verdict.CRASHED
