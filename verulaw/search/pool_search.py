"""The search of one compiled pool: prove what holds, then submit a proof or find what fails and what it needs."""

from dataclasses import dataclass
from functools import partial

import anyio

from verulaw.events import generate_id
from verulaw.generators.protocol import Core, FailedObligation, Proposal, State
from verulaw.search.attempt_recorder import AttemptRecorder
from verulaw.search.compile_gate import CompileGate
from verulaw.search.diagnosis import ObligationLocator
from verulaw.search.submission import ProofSubmitter
from verulaw.smt.checker import CoreResult, PruneResult, SubsetChecker
from verulaw.smt.pool import ActiveSet, Pool
from verus_runner.model import Failure


@dataclass(frozen=True)
class PoolSearch:
    pool: Pool
    checker: SubsetChecker
    gate: CompileGate
    locator: ObligationLocator
    submitter: ProofSubmitter
    recorder: AttemptRecorder

    async def search_subset(self, proposal: Proposal, active: ActiveSet, is_verified: bool = False) -> State:
        """Search the members `active` of `proposal`. `is_verified` says that they verify without pruning."""
        pool, submitter = self.pool, self.submitter
        submit = partial(submitter.minimise_and_submit, proposal, pool, self.checker, recorder=self.recorder)
        active = pool.remove_members(active, self.gate.failed_assertions)
        pruned = await self._prune_members(active, proposal.parent)
        is_proof = pruned.is_complete or is_verified
        if is_proof:
            await submit(pruned.active if pruned.is_complete else active)
            self.gate.history.has_refused_proof |= submitter.proof is None
        failed: tuple[FailedObligation, ...] = ()
        core = CoreResult()
        if submitter.proof is None:
            failed, core = await self._diagnose_members(proposal, active, pruned)
        if not failed and not is_proof:  # Verus verified what the incremental solver did not
            await submit(pruned.active)
        elif _is_closed(core, len(failed)) and await self.checker.verify_subset(core.active):
            await submit(core.active)  # it failed only for the cost of other members
        dropped = dict.fromkeys(self.gate.skipped_members.difference(pool.members), Failure.ASSERTION)
        dropped |= dict.fromkeys(self.gate.compile_errors, Failure.COMPILE)
        dropped |= dict.fromkeys(self.gate.failed_assertions, Failure.ASSERTION) | pruned.dropped
        closed = frozenset(filter(None, map(self.locator.locations.get, core.closed_keys)))
        assumed = pool.build_candidate(core.active) if core.conjectures else ()
        located_core = Core(core.conjectures, closed, core.conditional_steps, assumed)
        return State(pool.build_candidate(pruned.active), failed, dropped, generate_id(), located_core)

    async def _prune_members(self, active: ActiveSet, parent: State | None) -> PruneResult:
        """Prune `active`, without checking again what held for `parent`.

        Low-priority members slow down every query, so they are included only if the others do not give a proof.
        """
        pool, checker = self.pool, self.checker
        known_valid: ActiveSet = frozenset()
        if (
            parent
            and active.issuperset(parent.annotations)
            and not any(failed.annotation for failed in parent.failed_obligations)
        ):
            known_valid = frozenset(member for member in parent.annotations if not pool.is_inverted(member))
        preferred = pool.remove_members(active, [member for member in active - known_valid if member.is_low_priority])
        pruned = await checker.prune_candidates(preferred, known_valid)
        if pruned.is_complete or preferred == active:
            return pruned
        return await checker.prune_candidates(active, pruned.active)

    async def _diagnose_members(
        self, proposal: Proposal, active: ActiveSet, pruned: PruneResult
    ) -> tuple[tuple[FailedObligation, ...], CoreResult]:
        """Return the failed obligations and their core. Z3 finds the core while Verus, if needed, locates them."""
        checker, core = self.checker, CoreResult()
        keys = await checker.list_failing_obligations(pruned.active)

        async def find_core() -> None:
            nonlocal core
            core = await checker.find_core(active, pruned, proposal.conjectures, keys)

        async with anyio.create_task_group() as task_group:
            task_group.start_soon(find_core)
            candidate = self.pool.build_candidate(pruned.active)
            failed = await self.locator.locate_failures(candidate, keys, checker)
        return failed, core


def _is_closed(core: CoreResult, failure_count: int) -> bool:
    """Return whether `core` closes all `failure_count` obligations and leaves none of its own open."""
    return bool(core.conjectures) and len(core.closed_keys) >= failure_count and not any(core.conjectures.values())
