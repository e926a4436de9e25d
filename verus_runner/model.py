"""The requests and results of Verus runs, and the Runner protocol."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal, Protocol

Choice = Literal["auto", "container", "local"]


class Unavailable(Exception):
    """The machine lacks something that a run needs. The message names the remedy."""


class SolverStopped(Exception):
    """A live solver exited or timed out; it accepts no more commands."""


class CargoError(Exception):
    """Cargo cannot prepare the package. The message is cargo's own."""


Progress = Callable[[str, int, int | None], None]
"""Called with the name of a download, the bytes received, and the total size if it is known."""


class Verdict(StrEnum):
    VERIFIED = "verified"
    FAILED = "failed"  # the program reached the solver, and some obligation is open
    REJECTED = "rejected"  # a syntax, name, type, mode or trigger error, or a missing `decreases`
    TIMEOUT = "timeout"
    CRASHED = "crashed"


class Failure(StrEnum):
    """What an error diagnostic is about."""

    POSTCONDITION = "postcondition"
    PRECONDITION = "precondition"
    ASSERTION = "assertion"
    LOOP_ENTRY = "loop entry"
    LOOP_STEP = "loop preservation"
    LOOP_EXIT = "loop exit"  # an invariant or loop `ensures` at a `break` or `continue`
    TERMINATION = "termination"
    ARITHMETIC = "arithmetic"  # overflow, division by zero, shift range
    RESOURCES = "resource limit"
    OTHER_OBLIGATION = "obligation"
    NO_DECREASES = "missing decreases"
    COMPILE = "compile"


@dataclass(frozen=True)
class Span:
    file: str  # relative to the crate's directory, with `/`; as Verus gave it for files outside, such as vstd's
    start: int  # byte offsets into the file as it was checked
    end: int
    line: int
    column: int
    primary: bool
    label: str | None = None


@dataclass(frozen=True)
class Diagnostic:
    level: str  # error, warning or note
    message: str
    spans: tuple[Span, ...]  # the primary span first; a span inside a macro is given at its outermost call
    rendered: str
    failure: Failure | None = None  # set on errors only
    code: str | None = None


@dataclass(frozen=True)
class CargoRequest:
    """One crate of a cargo package."""

    manifest: Path
    root: Path | None = None  # by default, the package's first crate
    features: tuple[str, ...] = ()
    default_features: bool = True


@dataclass(frozen=True)
class CargoTarget:
    """How `cargo verus` runs Verus on one crate. It is valid while the runner that made it is open."""

    flags: tuple[str, ...]
    environment: tuple[tuple[str, str], ...]
    directories: tuple[Path, ...]  # those that the flags and the environment refer to
    request: CargoRequest
    libraries: tuple[tuple[str, Path], ...] = ()  # the name and root of each Verus crate that it uses, except vstd
    digest: str | None = None  # of the flags, environment and libraries; None if a foreign procedural macro can run


@dataclass(frozen=True)
class Job:
    """One Verus run. Verus sees `files`, never the user's own directory."""

    files: Mapping[str, bytes]  # every file of the crate, by relative path
    root: str  # the crate root among them
    flags: tuple[str, ...] = ()
    timeout: float = 600
    log_smt: bool = False
    cargo: CargoTarget | None = None
    query_timeout: float | None = None  # if set, the run also times out when one solver query takes this long


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    diagnostics: tuple[Diagnostic, ...]
    seconds: float
    output: str = ""  # all output that is not a diagnostic, such as a panic
    # Whether each function that the solver saw passed. One that is absent is not known to pass: after a failed
    # `bit_vector` or `integer_ring` proof, for which Verus names no function, only the errors' spans can tell.
    functions: Mapping[str, bool] = field(default_factory=dict)
    smt_logs: Mapping[str, str] = field(default_factory=dict)
    runner: str = ""  # the name of the back end that ran it
    checked: frozenset[str] = frozenset()  # every function that the solver saw, whether or not it passed
    slow_queries: tuple[Diagnostic, ...] = ()  # after a timeout with `query_timeout`: notes that locate the cause

    @property
    def errors(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.failure]


@dataclass(frozen=True)
class Execution:
    """One run of a compiled program."""

    build: Result  # the program ran only if this is VERIFIED
    status: int | None = None  # 101 for a panic, 128 + N for signal N; None if it was not built or timed out
    stdout: str = ""
    stderr: str = ""


class Solver(Protocol):
    """A live Z3."""

    async def ask(self, commands: str, timeout: float) -> str:
        """Send SMT-LIB commands and return all that they print. Raises SolverStopped."""


class Runner(Protocol):
    @property
    def name(self) -> str:
        """`local`, `podman` or `docker`."""

    @property
    def version(self) -> str:
        """The Verus release."""

    @property
    def vstd(self) -> Path:
        """The directory of this release's vstd sources. Raises Unavailable, with the remedy, if there are none."""

    async def verify(self, job: Job) -> Result: ...

    def hash_inputs(self, job: Job) -> str | None:
        """Return a hash of all that decides the verdict of `job` apart from its files, or None if that is unknown."""

    async def execute(self, job: Job, *, timeout: float = 10, memory: int = 1 << 30) -> Execution:
        """Compile the job as a program and run it, for at most `timeout` seconds in `memory` bytes."""

    async def cargo(self, request: CargoRequest) -> CargoTarget:
        """Build the crate's dependencies. Raises CargoError."""

    def solver(self) -> AbstractAsyncContextManager[Solver]:
        """Start the Z3 that this Verus uses. It is killed on exit."""


def count_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
