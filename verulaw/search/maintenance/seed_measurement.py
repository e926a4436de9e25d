"""The answers and the resource use of functions' queries under several Z3 seeds, from the log of one Verus run."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate

import anyio

from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.search.session import Session
from verulaw.search.verification_run import VerificationRun
from verulaw.smt.replay import Check, LoggedQuery, replay_queries, split_log
from verulaw.smt.session import Answer
from verulaw.syntax import Function


@dataclass(frozen=True)
class Sample:
    """One check of the query at `offset` in the user's source."""

    offset: int
    seed: int
    answer: Answer
    rlimit_used: int
    rlimit: int  # 0 if there is none

    @property
    def load(self) -> float:
        """The fraction of the rlimit that was used; above 1 if the check failed."""
        return 2 if self.answer is not Answer.HOLDS else self.rlimit_used / self.rlimit if self.rlimit else 0


@dataclass
class Stability:
    samples: list[Sample] = field(default_factory=list)

    @property
    def seeds(self) -> list[int]:
        """The seeds that were tried, the costliest first."""
        return list(dict.fromkeys(sample.seed for sample in sorted(self.samples, key=lambda sample: -sample.load)))

    @property
    def failing_seeds(self) -> set[int]:
        return {sample.seed for sample in self.samples if sample.answer is not Answer.HOLDS}

    @property
    def worst_sample(self) -> Sample:
        return max(self.samples, key=lambda sample: sample.load)

    @property
    def unstable_offsets(self) -> set[int]:
        return {sample.offset for sample in self.samples if sample.load > LIMITS.nearly_exhausted_load}

    @property
    def is_refuted(self) -> bool:
        """Whether no seed passes, for a reason other than the rlimit."""
        return {sample.seed for sample in self.samples if sample.answer is Answer.FAILS} == set(self.seeds)

    def describe_stability(self) -> str:
        seed_count, failure_count = len(self.seeds), len(self.failing_seeds)
        seeds = f"{seed_count} Z3 seed{'s' * (seed_count != 1)}"
        if not failure_count:
            return f"passes with {seeds}, and uses at most {self.worst_sample.load:.0%} of its rlimit"
        verb = "exhausts its rlimit" if self.worst_sample.answer is Answer.UNKNOWN else "fails"
        return f"{verb} with {failure_count} of {seeds} ({', '.join(map(str, sorted(self.failing_seeds)))})"


async def measure_stability(
    run: VerificationRun, functions: Collection[Function], seeds: Iterable[int], session: Session, is_full: bool = False
) -> dict[Function, Stability]:
    """Replay the logs of `run` with each of `seeds`, and return the results of those `functions` that have a query.

    Unless `is_full`, a function drops out once it is known to be unstable, or if the first seeds find it very cheap.
    """
    logs = [list(split_log(log)) for log in run.result.smt_logs.values()]
    locations = _locate_queries(run, (query for queries in logs for query in queries), set(functions))
    results: dict[Function, Stability] = defaultdict(Stability)
    failure_counts, pending = Counter[LoggedQuery](), {function for function, _ in locations.values()}
    slots = anyio.Semaphore(session.jobs)

    def is_pending(query: LoggedQuery) -> bool:
        return query in locations and locations[query][0] in pending

    async def replay_log(queries: list[LoggedQuery], seed: int) -> None:
        """Earlier queries are checked too, since they affect Z3's state, unless they have failed before."""
        count = max((index for index, query in enumerate(queries, 1) if is_pending(query)), default=0)
        async with slots:
            checks = await replay_queries(
                session.runner, queries[:count], seed, lambda query: is_pending(query) or not failure_counts[query]
            )
        for query, check in checks.items():
            record_check(query, check, seed)

    def record_check(query: LoggedQuery, check: Check, seed: int) -> None:
        failure_counts[query] += check.answer is not Answer.HOLDS
        if is_pending(query):
            function, offset = locations[query]
            results[function].samples.append(Sample(offset, seed, check.answer, check.rlimit_used, query.rlimit))

    for seed in seeds:
        async with anyio.create_task_group() as task_group:
            for queries in logs:
                task_group.start_soon(replay_log, queries, seed)
        pending = {function for function in pending if is_full or not _is_decided(results[function])}
    return dict(results)


def _is_decided(stability: Stability) -> bool:
    if len(stability.failing_seeds) >= LIMITS.measured_failure_count:
        return True
    return len(stability.seeds) >= LIMITS.screening_seed_count and stability.worst_sample.load < LIMITS.cheap_load


def _locate_queries(
    run: VerificationRun, queries: Iterable[LoggedQuery], functions: Collection[Function]
) -> dict[LoggedQuery, tuple[Function, int]]:
    """Return the function and the offset of each query of `functions`. A new lemma counts as part of its caller."""
    files, locations = {**run.crate.files, **run.edited.files}, {}

    @cache
    def get_line_starts(file: str) -> list[int]:
        return list(accumulate((len(line) + 1 for line in files[file].split(b"\n")), initial=0))

    for query in queries:
        if (file := posixpath.normpath(query.file)) in run.crate.modules:
            start, end = get_line_starts(file)[query.line - 1 : query.line + 1]
            prefix = files[file][start:end].decode(errors="replace")[: query.column - 1]
            offset, owner = run.edited.trace_offset(file, start + len(prefix.encode()))
            offset = owner.start if isinstance(owner, Annotation) else offset
            if (function := run.crate.find_function_at(file, offset)) and function in functions:
                locations[query] = function, offset
    return locations
