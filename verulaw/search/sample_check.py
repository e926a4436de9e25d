"""Plain Verus runs of a model's samples as written: with no inherited annotation, activation literal or pruning."""

from collections.abc import Collection

from verulaw.generators.protocol import Problem, Proposal, SampleRun
from verulaw.proof.annotation import Annotation, include_ancestors
from verulaw.search.context import CrateContext
from verulaw.search.screening import screen_pool
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.search.verification_run import VerificationRun
from verus_runner.model import Failure


class SampleChecker:
    def __init__(
        self, context: CrateContext, problem: Problem, verifier: SliceVerifier, forced: Collection[Annotation]
    ) -> None:
        self._context, self._problem, self._verifier, self._forced = context, problem, verifier, forced
        self._runs: dict[frozenset[Annotation], VerificationRun] = {}

    async def verify_sample(self, proposal: Proposal, suspects_untrusted_calls: bool) -> SampleRun:
        """Return the run of the verbatim reply, or of its fixed-up form if that verifies or gets further."""
        run = await self._verify_annotations(proposal.verbatim or proposal.annotations, suspects_untrusted_calls)
        if not run.is_verified:
            fixed_run = await self._verify_annotations(proposal.annotations, suspects_untrusted_calls)
            failures = {obligation.failure for obligation in run.failed_obligations}
            if fixed_run.is_verified or not run.has_verdict or Failure.TERMINATION in failures:
                run = fixed_run
        self._problem.sample_runs[proposal] = run
        return run

    async def _verify_annotations(
        self, annotations: Collection[Annotation], suspects_untrusted_calls: bool
    ) -> SampleRun:
        pool = include_ancestors([*self._forced, *annotations])
        allowed, refused = screen_pool(self._context, self._problem, pool, suspects_untrusted_calls)
        if (key := frozenset(allowed)) not in self._runs:
            self._runs[key] = await self._verifier.verify_annotations(allowed)
        run = self._runs[key]
        return SampleRun(allowed, run.has_verdict, self._verifier.get_failed_obligations(run), refused)
