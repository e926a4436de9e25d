"""The events that a search emits to its listeners: the store, the progress display and the reports."""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, field
from enum import StrEnum
from uuid import uuid4

from verulaw.proof.annotation import Annotation
from verulaw.proof.compare import ReviewLine as ReviewLine
from verus_runner.model import Diagnostic, Verdict

# The first note of an `ERROR` outcome starts with this if the cause is a defect in verulaw, not the input.
INTERNAL_ERROR_PREFIX = "internal error"


def generate_id() -> str:
    return uuid4().hex


class Status(StrEnum):
    VERIFIED = "verified"  # the target verifies unchanged
    PROVED = "proved"
    SIMPLIFIED = "simplified"  # the target verified, and still does with a shorter proof
    STABILIZED = "stabilized"  # the target was flaky or near its rlimit, and is no longer
    OPEN = "open"
    REFUTED = "refuted"
    ERROR = "error"  # bad input, or an internal error


CLOSED_STATUSES = (Status.VERIFIED, Status.PROVED, Status.SIMPLIFIED, Status.STABILIZED)  # the target verifies


class Stage(StrEnum):
    """The last stage that an attempt reached."""

    GUARD = "guard"
    GATE = "compile gate"
    BEAM = "beam"
    VERUS = "verus"
    PASSED = "passed"  # verifies, but a smaller or more stable proof was selected
    ACCEPTED = "accepted"


@dataclass(frozen=True)
class Obligation:
    """A proof obligation that Verus could not discharge, located in the user's source."""

    kind: str  # a `Failure` value
    message: str
    file: str
    line: int
    column: int
    text: str  # the clause or expression


@dataclass(frozen=True)
class Spend:
    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Counterexample:
    inputs: Mapping[str, str]  # a Rust expression for each parameter
    broken: Obligation
    test: str  # a Rust test to paste
    confirmed_by: str


def format_inputs(inputs: Mapping[str, str]) -> str:
    """Return the `inputs` of a counterexample as `x = 1, y = 2`."""
    return ", ".join(f"{name} = {value}" for name, value in inputs.items()) or "no input"


@dataclass(frozen=True)
class RunStarted:
    command: str  # prove, bench, ci ...
    label: str  # the targets or the suite
    verus_version: str
    runner: str
    model: str | None = None


@dataclass(frozen=True)
class Snapshot:
    """The crate at the time of the search, from which a benchmark task can be rebuilt."""

    root: str
    files: Mapping[str, bytes]
    flags: tuple[str, ...]


@dataclass(frozen=True)
class TargetStarted:
    target_id: str
    name: str  # in target syntax: src/lib.rs::Type::method
    file: str
    source: str  # the function's text
    key: str  # a hash of the proof's dependencies; a stored proof is replayed only under the same key
    task: str | None = None  # its id in a benchmark suite
    crate: Snapshot | None = None
    line: int = 0  # the first line of `source`; 0 if unknown


@dataclass(frozen=True)
class Progress:
    target_id: str
    text: str


@dataclass(frozen=True)
class ModelCall:
    target_id: str
    purpose: str  # a strategy, `judge` or `compare`
    prompt: str
    reply: str
    spend: Spend
    seconds: float
    id: str = field(default_factory=generate_id)


@dataclass(frozen=True)
class Attempt:
    """One candidate and its result."""

    target_id: str
    origin: str  # a rule tier, `replay`, `merge` or `model:STRATEGY`
    stage: Stage
    annotations: tuple[Annotation, ...]
    diff: str  # unified, against the user's text
    review: tuple[ReviewLine, ...] = ()
    review_hash: str = ""
    verdict: Verdict | None = None  # None if it was never checked
    reason: str = ""  # why it was rejected
    diagnostics: tuple[Diagnostic, ...] = ()
    seconds: float = 0
    round: int = 0  # the model samples of one round of one target are a pool
    parent_id: str | None = None
    call_id: str | None = None  # set on a model's raw samples only
    belief: float | None = None  # the judge's probability of Yes
    score: float | None = None  # its rank score, assigned before any verdict was known
    id: str = field(default_factory=generate_id)
    reply: str | None = None  # a sample's own reply; its call holds those of all samples of the request


@dataclass(frozen=True)
class PartialProof:
    annotations: tuple[Annotation, ...]  # all that was proved for an open target
    relevant: tuple[Annotation, ...]  # those of its loop clauses and measures that the report lists


@dataclass(frozen=True)
class Outcome:
    target_id: str
    name: str
    status: Status
    seconds: float = 0
    verus_runs: int = 0
    runner: str = ""  # the back end that accepted the proof
    annotations: tuple[Annotation, ...] = ()  # the accepted proof
    diff: str = ""
    open: tuple[Obligation, ...] = ()
    established: tuple[str, ...] = ()  # for an open target, clauses that were proved
    notes: tuple[str, ...] = ()  # advice; for ERROR, the cause
    counterexample: Counterexample | None = None
    spend: Spend = Spend()
    missing: tuple[str, ...] = ()  # for an open target, unproved facts that hold on samples and close obligations
    partial_proof: PartialProof | None = field(default=None, repr=False, compare=False)  # not stored
    rule_seconds: Mapping[str, float] = field(default_factory=dict, compare=False)  # CPU time, by rule id
    # Not stored. `seconds` is the target's wall time; the baseline is shared by its crate, and often precedes it.
    search_seconds: float | None = field(default=None, compare=False)  # None if there is no such breakdown
    acceptance_seconds: float = field(default=0, compare=False)  # including the wait for a shared run
    baseline_seconds: float = field(default=0, compare=False)

    @property
    def is_internal_error(self) -> bool:
        return self.status is Status.ERROR and any(note.startswith(INTERNAL_ERROR_PREFIX) for note in self.notes[:1])


Event = RunStarted | TargetStarted | Progress | ModelCall | Attempt | Outcome
Listener = Callable[[Event], None]
