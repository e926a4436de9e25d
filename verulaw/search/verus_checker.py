"""A SubsetChecker that runs Verus for every check. It is used when the SMT log is not recognised."""

from collections.abc import Collection, Sequence

from verulaw.generators.protocol import FailedObligation
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.smt.checker import CoreResult, PruneResult
from verulaw.smt.pool import ActiveSet, Pool
from verulaw.smt.query_log import ObligationKey
from verus_runner.model import Failure

_LOOP_FAILURES = (Failure.LOOP_ENTRY, Failure.LOOP_STEP, Failure.LOOP_EXIT)


class VerusChecker:
    obligation_keys: Sequence[ObligationKey] = ()
    is_costly = False

    def __init__(self, verifier: SliceVerifier, pool: Pool) -> None:
        self._verifier, self._pool = verifier, pool

    async def prune_candidates(self, active: ActiveSet, known_valid: ActiveSet = frozenset()) -> PruneResult:
        dropped: dict[Annotation, Failure] = {}
        while True:
            run = await self._verifier.verify_annotations(self._pool.build_candidate(active))
            obligations = self._verifier.get_failed_obligations(run)
            failures = {
                member: obligation.failure
                for obligation in obligations
                if (member := obligation.annotation or self._find_responsible_member(obligation, active))
            }
            remaining = self._pool.remove_members(active, failures)
            if remaining == active:
                return PruneResult(active, dropped, run.has_verdict and not obligations)
            active, dropped = remaining, dropped | failures

    def _find_responsible_member(self, obligation: FailedObligation, active: ActiveSet) -> Annotation | None:
        """Return the innermost measure, or removable clause of the user, that an error in the user's text is about."""
        offset = obligation.start
        if obligation.clause and obligation.failure in _LOOP_FAILURES:
            _, offset = obligation.clause
        if obligation.failure is Failure.TERMINATION:
            members = [
                member for member in self._pool.build_candidate(active) if member.kind is AnnotationKind.DECREASES
            ]
        else:
            members = list(filter(self._pool.is_inverted, active))
        enclosing = (member for member in members if member.start <= offset < member.end)
        return max(enclosing, key=lambda member: member.start, default=None)

    async def verify_subset(self, active: ActiveSet) -> bool:
        run = await self._verifier.verify_annotations(self._pool.build_candidate(active))
        return run.has_verdict and not self._verifier.get_failed_obligations(run)

    async def list_failing_obligations(self, active: ActiveSet) -> list[ObligationKey]:
        return []

    async def find_core(
        self, active: ActiveSet, pruned: PruneResult, conjectures: Sequence[Annotation], keys: Collection[ObligationKey]
    ) -> CoreResult:
        return CoreResult()

    async def compute_sufficient_subset(self, active: ActiveSet) -> ActiveSet:
        return active

    async def is_seed_stable(self, active: ActiveSet) -> bool:
        return True
