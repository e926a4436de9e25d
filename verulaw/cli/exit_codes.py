"""Exit codes, and how errors and findings map to them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from verulaw.errors import BadInput

if TYPE_CHECKING:
    from verulaw.report.findings import Findings

EXIT_OPEN, EXIT_BAD_INPUT, EXIT_UNAVAILABLE, EXIT_INTERNAL_ERROR, EXIT_INTERRUPTED = 1, 2, 3, 70, 130


def classify_error(error: BaseException) -> tuple[int, str] | None:
    """Return the exit code and message for `error`, which may be a group, or None if it is a defect in verulaw."""
    from verus_runner.model import CargoError, Unavailable

    match error:
        case BaseExceptionGroup():
            return max(filter(None, map(classify_error, error.exceptions)), default=None)
        case KeyboardInterrupt():
            return EXIT_INTERRUPTED, "interrupted"
        case BadInput() | CargoError():
            return EXIT_BAD_INPUT, f"error: {error}"
        case Unavailable() | OSError() if not isinstance(error, BrokenPipeError):  # click exits quietly on that one
            return EXIT_UNAVAILABLE, f"error: {error}"
    return None


def report_internal_error(error: BaseException) -> tuple[int, str]:
    """Print the traceback of `error`, and return the exit code and message."""
    import traceback

    traceback.print_exception(error)
    return EXIT_INTERNAL_ERROR, "error: this is a bug in verulaw; see the traceback above"


@contextmanager
def record_termination(findings: "Findings") -> Iterator[None]:
    """Store the exception that ends a run early in `findings`, so that the results until then can be shown."""
    try:
        yield
    except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
        findings.termination = classify_error(error) or report_internal_error(error)


def get_exit_code(findings: "Findings", is_verified: bool) -> int:
    from verulaw.events import Status

    if findings.termination:
        return findings.termination[0]
    outcomes = [outcome for _, outcome in findings.iterate_outcomes()]
    if any(outcome.is_internal_error for outcome in outcomes):
        return EXIT_INTERNAL_ERROR
    if findings.list_crate_errors() or any(outcome.status is Status.ERROR for outcome in outcomes):
        return EXIT_BAD_INPUT
    return 0 if is_verified else EXIT_OPEN
