"""The inputs and the result of a search."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Protocol, TypeVar

from verulaw.events import CLOSED_STATUSES, Listener, Outcome
from verulaw.generators.protocol import Generator, Ranker
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.syntax import Function
from verus_runner.model import Runner

T = TypeVar("T")
WorkerTask = Callable[["Session"], Awaitable[T]]  # runs in another process, so it must be picklable


class Workers(Protocol):
    size: int

    async def run_task(self, task: WorkerTask[T], listen: Listener, /) -> T:
        """Run `task` in a worker and forward its events to `listen`. Raises WorkerLost."""


@dataclass(frozen=True)
class Session:
    """The resources and settings that all targets of one command share."""

    runner: Runner
    listen: Listener = lambda event: None
    timeout: float = 60  # seconds for each target
    jobs: int = 1  # concurrent targets
    get_cached_proof: Callable[[str], tuple[Annotation, ...] | None] = lambda key: (
        None
    )  # a stored proof, by TargetStarted.key
    generators: Sequence[Callable[[], Generator]] | None = None  # each is called once per target; None for the rules
    ranker: Ranker | None = None
    contracts: bool = False  # whether contract clauses may be added
    exhaustive: bool = False  # whether every sample is checked, even after one is accepted
    deadline: float = inf  # on anyio's clock, at which every search ends; a diagnosis may follow
    diagnoses: bool = True  # whether time is spent on the missing facts of a target that stays open
    task: str | None = None  # the id of the benchmark task
    caches_verdicts: bool = False  # whether an untouched module that verified in an earlier run is skipped
    limits_queries: bool = True  # whether one slow query ends a baseline or acceptance run before its own timeout
    workers: Workers | None = None  # None to search in this process

    @property
    def diagnosis_seconds(self) -> float:
        """The time that the report on an open target may take, after its search."""
        return min(LIMITS.diagnosis_seconds, LIMITS.diagnosis_timeout_share * self.timeout) if self.diagnoses else 0

    @property
    def concurrency(self) -> int:
        """The number of targets that are searched concurrently."""
        return self.workers.size if self.workers else self.jobs


@dataclass(frozen=True)
class Report:
    outcomes: tuple[Outcome, ...]
    changed_files: Mapping[str, bytes]  # the new text of each changed file, with all accepted proofs
    proofs: Mapping[Function, tuple[Annotation, ...]] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        return all(outcome.status in CLOSED_STATUSES for outcome in self.outcomes)
