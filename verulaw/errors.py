"""Exception types, one for each cause of failure.

Built-in exceptions such as `TypeError` and `KeyError` indicate a defect and are never handled as unsupported input.
"""

STRICT_RULES_VARIABLE = "VERULAW_STRICT_RULES"
"""The environment variable that makes an exception in a rule fatal. The tests and `verulaw bench` set it."""


class BadInput(Exception):
    """The arguments or the source are invalid. The message names the cause and the location."""


class UnsupportedInput(Exception):
    """Valid source uses a construct that the raising component does not model. The caller continues without it."""


class BudgetExhausted(Exception):
    """A computation reached one of the step or size limits in `verulaw.limits`."""


class InternalError(Exception):
    """A defect in verulaw, such as generated text that does not compile. It is reported, and never as `BadInput`."""


class WorkerLost(Exception):
    """A worker process exited, or was terminated at its timeout, before it returned a result."""


def get_first_error(error: BaseException) -> BaseException:
    """Return the first leaf of `error`, which task groups may have wrapped in nested exception groups."""
    return get_first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
