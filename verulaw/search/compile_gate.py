"""The compile gate: one Verus run admits a whole pool, less the members that do not compile."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Hashable, Iterable, Mapping
from contextlib import asynccontextmanager
from math import inf

import anyio

from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.proof.annotation_traits import divides_nonlinearly, get_identifiers, uses_separate_prover
from verulaw.search.separate_assertions import SeparateAssertions
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.search.verification_run import EXIT_FAILURES, VerificationRun
from verulaw.search.verus_checker import VerusChecker
from verulaw.smt.checker import SubsetChecker
from verulaw.smt.history import CheckHistory
from verulaw.smt.incremental import IncrementalSmtChecker
from verulaw.smt.pool import Pool
from verulaw.smt.query_log import UnrecognisedLog, parse_queries
from verulaw.smt.query_solver import QuerySolver
from verulaw.smt.session import SessionCache
from verus_runner.model import Verdict


class PoolCompileError(Exception):
    """Verus gave no verdict on a pool, and no remaining error maps to one of its members."""

    def __init__(self, run: VerificationRun) -> None:
        super().__init__(run.first_error_message)
        self.result = run.result


class CompileGate:
    def __init__(self, verifier: SliceVerifier, forced: Collection[Annotation]) -> None:
        """The `forced` annotations are in every candidate."""
        self.compile_errors: dict[Annotation, str] = {}
        self.failed_assertions: set[Annotation] = set()  # checked by a separate prover, so they fail in any context
        self.skipped_members: set[Annotation] = set()  # left out of a pool for the errors of similar members
        self.session_cache = SessionCache(verifier.runner)
        self.history = CheckHistory()
        self._verifier, self._forced = verifier, forced
        self._separate_assertions = SeparateAssertions()

    @asynccontextmanager
    async def open_pool(
        self, annotations: Iterable[Annotation], rlimit_factor: int = 1
    ) -> AsyncIterator[tuple[Pool, SubsetChecker]]:
        """Compile `annotations` as a pool, and yield it with a checker for its subsets. Raises PoolCompileError."""
        pool, run = await self._compile_pool(Pool(self._verifier.function, annotations, self._forced))
        errors = (error for error in run.result.errors if error.failure not in EXIT_FAILURES)  # any step may end a body
        failed = filter(None, map(run.find_annotation, errors))
        self.failed_assertions |= {
            step for member in failed for step in member.iterate_ancestry() if uses_separate_prover(step)
        }
        self._separate_assertions.record_verdicts(pool, self.failed_assertions)
        self.failed_assertions.update(self._separate_assertions.find_failing_members(pool))
        solver = QuerySolver(pool, self.session_cache, self.history, rlimit_factor)
        async with self.session_cache:
            try:
                queries = parse_queries(run.result.smt_logs.values(), run.edited, pool)
            except UnrecognisedLog:
                checker: SubsetChecker = VerusChecker(self._verifier, pool)
            else:
                checker = IncrementalSmtChecker(solver, queries)
            try:
                yield pool, checker
            finally:
                solver.release_sessions()

    async def verify_candidate(self, candidate: Collection[Annotation], pool: Pool, checker: SubsetChecker) -> bool:
        """Return whether `candidate`, which was compiled into `pool`, verifies without pruning."""
        is_intact = set(candidate) <= set(pool.members) and self.failed_assertions.isdisjoint(candidate)
        return is_intact and await checker.verify_subset(pool.activate_candidate(candidate))

    async def _compile_pool(self, pool: Pool) -> tuple[Pool, VerificationRun]:
        error_counts, skipped = Counter[Hashable](), list[Annotation]()
        self.failed_assertions.update(self._separate_assertions.find_failing_members(pool))
        for _ in range(LIMITS.compile_gate_runs):
            removed = [*self.compile_errors, *self.failed_assertions, *skipped]
            remaining = pool.remove_members(frozenset(pool.members), removed)
            pool = Pool(pool.function, (member for member in pool.members if member in remaining), self._forced)
            replacements = self._separate_assertions.build_replacements(pool)
            if not (run := await self._run_pool(pool, replacements)):
                continue
            if run.has_verdict:
                return pool, run
            errors = {member: error.message for error in run.result.errors if (member := run.find_annotation(error))}
            errors |= {member: errors.pop(step) for member, step in replacements.items() if step in errors}
            if errors.keys() <= self.compile_errors.keys():
                break
            self.compile_errors |= errors
            if len(errors) == 1:  # some passes report one error per run, so similar members are left out with it
                [member] = errors
                error_counts[family := _get_family(member)] += 1
                similar = [other for other in pool.members if _get_family(other) == family]
                is_repeated = error_counts[family] >= LIMITS.compile_errors_per_family
                skipped += similar if is_repeated else self._select_same_names(member, similar)
                self.skipped_members.update(skipped)
        raise PoolCompileError(run or await self._verifier.verify_annotations((), {}))

    def _select_same_names(self, member: Annotation, others: list[Annotation]) -> list[Annotation]:
        """Return the `others` that differ from `member` only in names that the target's own text has too."""
        own_names = {node.text for node in self._verifier.function.node.find("name", "bind")}
        names = get_identifiers(member) - own_names
        return [other for other in others if names and get_identifiers(other) - own_names == names]

    async def _run_pool(self, pool: Pool, replacements: Mapping[Annotation, Annotation]) -> VerificationRun | None:
        """Return None if the run exceeds its timeout; the `nonlinear_arith` steps that divide then count as failed."""
        members = [replacements.get(member, member) for member in pool.members]
        literals = {replacements.get(member, member): number for member, number in pool.literals.items()}
        dividing = list(filter(divides_nonlinearly, literals))
        timeout = LIMITS.division_run_seconds + 3 * self._verifier.last_run_seconds if dividing else inf
        with anyio.move_on_after(timeout):
            run = await self._verifier.verify_annotations(members, literals)
            if not dividing or run.result.verdict is not Verdict.TIMEOUT:
                return run
        self.failed_assertions.update(dividing)
        return None


def _get_family(annotation: Annotation) -> Hashable:
    return annotation.origin, annotation.kind, get_identifiers(annotation) & {"forall", "exists", "choose"}
