"""Minimise the proofs that a target's search finds, and submit them for acceptance."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import nullcontext
from functools import cache, partial

import anyio

from verulaw.events import Progress, Stage
from verulaw.generators.protocol import Problem, Proposal, Refuted
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.proof.range_style import apply_range_style
from verulaw.search.attempt_recorder import AttemptRecorder
from verulaw.search.context import CrateContext
from verulaw.search.minimisation import complete_subset, minimise_proof
from verulaw.search.scheduling import SearchTimer
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.search.verus_checker import VerusChecker
from verulaw.smt.checker import SubsetChecker
from verulaw.smt.pool import ActiveSet, Pool
from verus_runner.model import Verdict


class ProofSubmitter:
    def __init__(
        self, context: CrateContext, problem: Problem, verifier: SliceVerifier, forced: Collection[Annotation]
    ) -> None:
        self.proof: tuple[Annotation, ...] | None = None
        self.accepting_runner = ""
        self.run_count = 0
        self.untrusted_refusal_count = 0
        self.timer = SearchTimer()
        self.acceptance_seconds = 0.0
        self._minimisation_seconds = LIMITS.minimisation_seconds  # what is left for this target
        self._has_failed_obligations = False  # in the last acceptance run
        self.defers_acceptance = False  # if set, the first candidate ends the search, and `submit_deferred` submits it
        self._deferred: tuple[Proposal, tuple[Annotation, ...], AttemptRecorder] | None = None
        self.cancel_scope = anyio.CancelScope()  # cancelled by an accepted proof, unless the search is exhaustive
        self._context, self._problem, self._verifier, self._forced = context, problem, verifier, forced

    async def minimise_and_submit(
        self, proposal: Proposal, pool: Pool, checker: SubsetChecker, active: ActiveSet, recorder: AttemptRecorder
    ) -> None:
        if self.proof is not None:
            recorder.record_attempt(proposal, Stage.PASSED, pool.build_candidate(active), Verdict.VERIFIED, ())
            return
        async with self._context.acceptance.prefetcher.allow_prefetching():

            @cache
            def prefetch_run(subset: ActiveSet) -> None:
                if not self.defers_acceptance:
                    candidate = apply_range_style(self._problem.crate, pool.build_candidate(subset), self._forced)
                    self._context.acceptance.prefetch_run(self._problem.function, candidate)

            subsets = await self._run_minimisation(partial(minimise_proof, pool, checker, active, prefetch_run))
            reduced = [subset for subset in subsets if subset != active]
            if await self._submit_subsets(proposal, pool, reduced, recorder):
                return
            verus = VerusChecker(self._verifier, pool)  # the incremental solver may prove more than Verus does
            if reduced and self._has_failed_obligations and await verus.verify_subset(active):
                subsets = await self._run_minimisation(
                    partial(complete_subset, pool, verus, min(reduced, key=len), active)
                )
            await self._submit_subsets(
                proposal, pool, [subset for subset in subsets if subset not in reduced], recorder
            )

    async def _run_minimisation(self, minimise: Callable[[float], Awaitable[list[ActiveSet]]]) -> list[ActiveSet]:
        """Call `minimise` with the seconds that it may take."""
        self._report_progress("minimising")
        with self.timer.pause_timeout():  # only a caller's deadline remains, and acceptance must still meet it
            remaining_seconds = anyio.current_effective_deadline() - anyio.current_time()
            available_seconds = (
                remaining_seconds - LIMITS.runs_reserved_for_acceptance * self._verifier.last_run_seconds
            )
            timeout = min(self._minimisation_seconds, max(remaining_seconds / 4, available_seconds * 0.8))
            start_time = anyio.current_time()
            subsets = await minimise(timeout)
            self._minimisation_seconds -= anyio.current_time() - start_time
        return subsets

    async def _submit_subsets(
        self, proposal: Proposal, pool: Pool, subsets: list[ActiveSet], recorder: AttemptRecorder
    ) -> bool:
        """Submit `subsets` in turn. Return whether one is accepted, or refused for a call that all of them may have."""
        built = [pool.build_candidate(subset, trim) for subset in subsets for trim in (True, False)]
        restyled = [apply_range_style(self._problem.crate, candidate, self._forced) for candidate in built[:2]]
        refusal_count = self.untrusted_refusal_count
        for candidate in dict.fromkeys([*restyled, *built]):
            is_accepted = await self.submit_candidate(proposal, candidate, recorder)
            if is_accepted or self.untrusted_refusal_count > refusal_count:
                return True
        return False

    async def submit_candidate(
        self, proposal: Proposal, candidate: tuple[Annotation, ...], recorder: AttemptRecorder
    ) -> bool:
        """Return whether the target has an accepted proof after `candidate` is submitted, or a deferred one."""
        if self.proof is None and self.defers_acceptance and candidate:
            self.proof, self._deferred = candidate, (proposal, candidate, recorder)
            self.cancel_scope.cancel()
        return self.proof is not None or await self._request_acceptance(proposal, candidate, recorder)

    @property
    def has_deferred_proof(self) -> bool:
        return self._deferred is not None

    async def submit_deferred(self) -> bool:
        """Return whether the candidate that ended the search is accepted."""
        assert self._deferred
        self.proof = None
        return await self._request_acceptance(*self._deferred)

    async def _request_acceptance(
        self, proposal: Proposal, candidate: tuple[Annotation, ...], recorder: AttemptRecorder
    ) -> bool:
        self._report_progress("checking with plain Verus")
        self.run_count += 1
        problem, context = self._problem, self._context
        start_time = anyio.current_time() - context.baseline_seconds
        with self.timer.pause_timeout() if self.run_count <= LIMITS.uncharged_refusal_count + 1 else nullcontext():
            submission = await context.acceptance.submit_proof(
                problem.function, candidate, problem.contracts, self.has_deferred_proof
            )
        self.acceptance_seconds += max(0, anyio.current_time() - context.baseline_seconds - start_time)
        run, refusal = submission.run, submission.refusal
        self.untrusted_refusal_count += submission.has_untrusted_call
        if not run:
            recorder.record_attempt(proposal, Stage.GUARD, candidate, None, (), reason=refusal)
            return False
        failed = self._verifier.get_failed_obligations(run) if refusal else ()
        self._has_failed_obligations = bool(failed)
        stage, verdict = (Stage.VERUS, run.result.verdict) if refusal else (Stage.ACCEPTED, Verdict.VERIFIED)
        recorder.record_attempt(proposal, stage, candidate, verdict, failed, reason=refusal, seconds=run.result.seconds)
        if submission.counterexample:
            raise Refuted(submission.counterexample)
        if refusal and not failed:
            problem.add_note(f"a proof was found and refused: {refusal}")
        if not refusal:
            self.proof, self.accepting_runner = candidate, run.result.runner
            if not self._context.session.exhaustive:
                self.cancel_scope.cancel()
        return self.proof is not None

    def _report_progress(self, text: str) -> None:
        self._problem.listen(Progress(self._problem.target_id, text))
