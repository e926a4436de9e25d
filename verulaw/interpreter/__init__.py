"""An interpreter of Verus code and specifications, which falsifies candidates and finds failing inputs."""

from verulaw.interpreter.errors import FailureKind, RunFailure, StepLimitExceeded, Undefined, Unsupported
from verulaw.interpreter.evaluator import Interpreter, Run
from verulaw.interpreter.trace import LoopVisit
from verulaw.interpreter.values import State, Value

__all__ = [
    "FailureKind",
    "Interpreter",
    "LoopVisit",
    "Run",
    "RunFailure",
    "State",
    "StepLimitExceeded",
    "Undefined",
    "Unsupported",
    "Value",
]  # fmt: skip
