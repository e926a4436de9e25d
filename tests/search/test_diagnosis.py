"""The pairing of the incremental solver's failing labels with the errors of a Verus run."""

from types import SimpleNamespace

from verulaw.search.diagnosis import match_obligations
from verulaw.smt.query_log import ObligationKey, ReportedLabel
from verus_runner.model import Failure

FAILURES = (Failure.LOOP_STEP, Failure.LOOP_STEP, Failure.POSTCONDITION)
KEYS = [ObligationKey(0, index, FAILURES) for index in range(len(FAILURES))]
REPORTED = [ReportedLabel(0, key.index, key.failure, key.rank) for key in KEYS]


def make_obligations(*failures):
    return [SimpleNamespace(failure=failure) for failure in failures]


def test_errors_that_are_printed_once_do_not_hide_those_of_another_kind():
    obligations = make_obligations(Failure.LOOP_STEP, Failure.POSTCONDITION)
    assert match_obligations(KEYS, REPORTED, obligations) == {KEYS[-1]: obligations[-1]}


def test_nothing_is_located_if_an_error_has_no_label():
    assert match_obligations(KEYS, REPORTED, make_obligations(*FAILURES, Failure.ASSERTION)) == {}
