"""The exceptions that end an evaluation. Any other exception from the interpreter is a defect."""

from dataclasses import dataclass
from enum import StrEnum

from verulaw.errors import BudgetExhausted, UnsupportedInput
from verulaw.syntax import Function, Node


class Undefined(Exception):
    """The value is unspecified: an index out of range, a division by zero, an uninterpreted function."""


class StepLimitExceeded(Undefined, BudgetExhausted):
    """The evaluation exceeded its limit of steps or of value size."""


class Unsupported(UnsupportedInput):
    """The interpreter does not model the construct, or found that the expression is ill-typed."""


class AssumptionViolated(Exception):
    """An `assume` is false, which excludes the run."""


EVALUATION_ERRORS = (Undefined, Unsupported, RecursionError)


class FailureKind(StrEnum):
    OVERFLOW = "overflow"
    INDEX = "index"
    DIVISION = "division"
    PRECONDITION = "precondition"
    ASSERTION = "assertion"
    POSTCONDITION = "postcondition"
    STEP_LIMIT = "step limit"
    UNSUPPORTED = "unsupported"


@dataclass(eq=False)
class RunFailure(Exception):
    """Why a run failed or was aborted. `node` is in `function`, which may be a callee."""

    kind: FailureKind
    node: Node
    function: Function
