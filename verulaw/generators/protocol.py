"""The interface between the search and the generators of candidate annotations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from verulaw.events import Counterexample, Listener, Obligation, ReviewLine
from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function
from verus_runner.model import Diagnostic, Failure, Runner


@dataclass(frozen=True)
class FailedObligation:
    """An obligation that Verus could not prove, traced back to the user's source or to an annotation."""

    failure: Failure
    obligation: Obligation
    start: int  # the span, in the target, of the call, assertion, operation, loop or exit at which it arises
    end: int
    clause: tuple[str, int] | None  # the file and offset of the failed contract or loop clause, if in the crate
    annotation: Annotation | None  # set if the obligation lies in added text
    diagnostic: Diagnostic


@dataclass(frozen=True)
class Core:
    """The unproved conjectures that, assumed, close failing obligations, directly or through one another."""

    # For each, best first, the kinds of its own obligations that fail even with all conjectures assumed.
    conjectures: Mapping[Annotation, tuple[Failure, ...]] = field(default_factory=dict)
    closed_obligations: frozenset[FailedObligation] = frozenset()
    conditional_steps: frozenset[Annotation] = frozenset()  # dropped steps that hold if conjectures are assumed
    candidate: tuple[Annotation, ...] = ()  # the proved annotations, `conjectures` and the steps that these use


@dataclass(frozen=True, eq=False)
class State:
    """A member of the beam: annotations that verify, and the obligations that still fail with them."""

    annotations: tuple[Annotation, ...]
    failed_obligations: tuple[FailedObligation, ...]
    dropped: Mapping[Annotation, Failure] = field(default_factory=dict)  # the members of its pool that failed
    attempt_id: str | None = None
    core: Core = Core()

    @property
    def conjectures(self) -> tuple[Annotation, ...]:
        """The missing facts: loop clauses and lemmas that hold on samples, are needed, and are not proved."""
        return tuple(self.core.conjectures)


@dataclass(frozen=True, eq=False)
class Proposal:
    """A pool of annotations. The search keeps the largest subset that verifies, so it may contain false candidates."""

    annotations: tuple[Annotation, ...]
    origin: str
    parent: State | None = None  # the state that it extends
    call_id: str | None = None  # set on a model's sample, which is also checked without pruning
    refusal: str = ""  # why a model's reply yielded no annotations
    inherits: bool = True  # whether the parent's annotations are added to the pool
    conjectures: tuple[Annotation, ...] = ()  # those of `annotations` that hold on samples, best first
    is_alternative: bool = False  # whether it is pruned apart from the other proposals that share its compile
    rlimit_factor: int = 1  # multiplies the rlimits of its checks
    verbatim: tuple[Annotation, ...] = ()  # a model's sample before fix-ups

    @property
    def is_reply(self) -> bool:
        """Whether it is a whole proof, from a model or completed by the rules, to be verified as written first."""
        return bool(self.call_id or self.verbatim)

    reply: str | None = None  # the text that a model's sample was read from


@dataclass(frozen=True)
class SampleRun:
    """A plain Verus run on a model's sample as written."""

    annotations: tuple[Annotation, ...]
    has_verdict: bool  # False if the text does not compile
    failed_obligations: tuple[FailedObligation, ...]
    refused: Mapping[Annotation, str]  # the parts that were left out, each with the reason

    @property
    def is_verified(self) -> bool:
        return self.has_verdict and not self.failed_obligations


class Checker(Protocol):
    async def __call__(self, *proposals: Proposal) -> State:
        """Run one round of the search on `proposals`, and return the state that the first one led to."""


@dataclass(frozen=True, eq=False)
class Problem:
    target_id: str
    crate: Crate
    function: Function
    symbol_table: SymbolTable
    listen: Listener
    check: Checker
    runner: Runner
    contracts: bool = False  # whether contract clauses may be added
    # Lemmas that fail, that hold `assume` or `admit()`, or that depend on such a lemma or on the target.
    excluded_lemmas: frozenset[Function] = frozenset()
    results: dict[Proposal, State] = field(default_factory=dict)  # the state that each checked proposal led to
    sample_runs: dict[Proposal, SampleRun] = field(default_factory=dict)
    # Those that are not exhausted. One that does not compete for the CPU removes itself.
    running_generators: set[object] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    internal_errors: list[str] = field(default_factory=list)
    rule_seconds: dict[str, float] = field(default_factory=dict)  # the CPU time spent generating, by rule id

    @cached_property
    def source(self) -> str:
        return self.crate.get_text(self.function.file, self.function.node)

    def add_note(self, text: str) -> None:
        """Add advice for the user, which is shown if the target is not proved."""
        if text not in self.notes:
            self.notes.append(text)

    def report_internal_error(self, message: str) -> None:
        """Add a `message` about a defect in verulaw, which is shown with the outcome whatever its status."""
        if message not in self.internal_errors:
            self.internal_errors.append(message)


class Refuted(Exception):
    """A generator found and confirmed a counterexample. This ends the search."""

    def __init__(self, counterexample: Counterexample) -> None:
        self.counterexample = counterexample


class Generator(Protocol):
    async def propose_pools(self, problem: Problem, beam: Sequence[State]) -> Sequence[Proposal]:
        """Return the next round's proposals, or none if the generator is exhausted.

        `beam` holds the best states so far, best first; it is empty before the first check. Generators run
        concurrently and independently of each other.
        """


@dataclass(frozen=True)
class Rank:
    score: float
    belief: float | None = None  # the judge's probability of Yes


class Ranker(Protocol):
    async def rank_forms(
        self, problem: Problem, forms: Sequence[Sequence[ReviewLine]], check_seconds: float
    ) -> list[Rank]:
        """Return a rank for each sample's review form. `check_seconds` is the expected time to check all samples."""
