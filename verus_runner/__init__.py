"""Run Verus and its Z3, in a container or locally, and get typed results."""

from verus_runner.entry import open_runner
from verus_runner.model import (
    CargoError,
    CargoRequest,
    CargoTarget,
    Choice,
    Diagnostic,
    Execution,
    Failure,
    Job,
    Progress,
    Result,
    Runner,
    Solver,
    SolverStopped,
    Span,
    Unavailable,
    Verdict,
)

__all__ = [
    "CargoError",
    "CargoRequest",
    "CargoTarget",
    "Choice",
    "Diagnostic",
    "Execution",
    "Failure",
    "Job",
    "Progress",
    "Result",
    "Runner",
    "Solver",
    "SolverStopped",
    "Span",
    "Unavailable",
    "Verdict",
    "open_runner",
]
