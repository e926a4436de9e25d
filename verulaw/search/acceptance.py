"""Acceptance: the guard, then a plain Verus run on the modules that a proof touches or depends on.

The text of each run includes every proof accepted so far. Proofs that are ready at about the same time share a run.
"""

from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial

import anyio

from verulaw.events import Counterexample
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation, AnnotationKind, flatten_proofs
from verulaw.proof.guard import find_violation
from verulaw.search.annotated_crate import build_annotated_crate
from verulaw.search.baseline import Baseline, add_stubbed_specs, make_slow_function_stubs, verify_crate
from verulaw.search.cross_check import mark_overruling, run_with_cross_check
from verulaw.search.dependencies import Failures, get_dependency_graph, get_failures
from verulaw.search.module_scope import ModuleScope
from verulaw.search.prefetch import RunPrefetcher, Verify
from verulaw.search.scope_analysis import compute_acceptance_scope
from verulaw.search.session import Session
from verulaw.search.shared_items import share_items
from verulaw.search.solver_tally import check_solver_tally
from verulaw.search.soundness import find_unsound_uses
from verulaw.search.untrusted_calls import find_untrusted_annotations
from verulaw.search.verification_run import VerificationRun
from verulaw.syntax import Function
from verus_runner.model import Diagnostic, Verdict

Proofs = Mapping[Function, tuple[Annotation, ...]]


@dataclass
class Submission:
    function: Function
    annotations: tuple[Annotation, ...]
    refusal: str | None = None  # None while pending, and empty once accepted
    run: VerificationRun | None = None
    has_untrusted_call: bool = False  # whether that is the reason for the refusal
    counterexample: Counterexample | None = None  # if set, the reason for the refusal
    is_deferred: bool = False  # whether its search has ended, so that it can wait for a large batch
    is_isolated: bool = False  # whether it needs a run of its own, because its batch failed
    wakeup: anyio.Event = field(default_factory=anyio.Event)

    def record_decision(self, refusal: str, run: VerificationRun) -> None:
        self.refusal, self.run = refusal, run
        self.wakeup.set()


class Acceptance:
    def __init__(
        self,
        crate: Crate,
        session: Session,
        decreases_stubs: list[Annotation],
        get_baseline: Callable[[ModuleScope], Awaitable[Baseline]],
    ) -> None:
        """`get_baseline` is called only when a run has errors, and may change `decreases_stubs`."""
        self.proofs: dict[Function, tuple[Annotation, ...]] = {}
        self.active_search_count = self.queued_search_count = 0
        self.last_run_seconds = 0.0
        self.prefetcher = RunPrefetcher()
        self._crate, self._session = crate, session
        self._decreases_stubs, self._get_baseline = decreases_stubs, get_baseline
        self._verified_proofs: Proofs = {}  # unlike `proofs`, which a caller may preset
        self._undecided: list[Submission] = []
        self._pending: list[Submission] = []  # those of `_undecided` that passed the guard
        self._lock = anyio.Lock()

    async def submit_proof(
        self, function: Function, annotations: tuple[Annotation, ...], contracts: bool, is_deferred: bool = False
    ) -> Submission:
        """Accept or refuse `annotations` as the proof of `function`. With `contracts`, they may change contracts.

        The submission's annotations differ from `annotations` if another proof defines an item of the same name.
        """
        others = [proof for other, proof in self.proofs.items() if other is not function]
        others += [other.annotations for other in self._undecided if other.function is not function]
        submission = Submission(function, share_items(self._crate, annotations, others), is_deferred=is_deferred)
        self._undecided.append(submission)
        try:
            return await self._decide_submission(submission, contracts)
        finally:
            self._undecided = [other for other in self._undecided if other is not submission]

    def prefetch_run(self, function: Function, annotations: tuple[Annotation, ...]) -> None:
        """Start the run that `submit_proof` would make for these arguments, if no other search is running.

        It needs a second job, and decides nothing.
        """
        waiting = {other.function: other.annotations for other in self._pending if other.refusal is None}
        is_last = self.active_search_count + self.queued_search_count <= len(waiting) + 1
        if is_last and self._session.jobs > 1 and not find_violation(self._crate, annotations):
            self.prefetcher.start_run(*self._plan_run(*self._extend_proofs(waiting | {function: annotations})))

    @property
    def expected_proofs(self) -> Proofs:
        """The accepted proofs and those that wait for their run. A search may assume them; acceptance does not."""
        return {other.function: other.annotations for other in self._pending if other.refusal is None} | self.proofs

    def finish_search(self) -> None:
        """Count one search less as active. After the last one, no proof waits any longer."""
        self.active_search_count -= 1
        if not self.active_search_count + self.queued_search_count:
            for submission in self._pending:
                submission.wakeup.set()

    async def _decide_submission(self, submission: Submission, contracts: bool) -> Submission:
        annotations = submission.annotations
        if violation := find_violation(self._crate, annotations, contracts=contracts):
            submission.refusal = violation.reason
            return submission
        annotated = build_annotated_crate(self._crate, self._session.runner.vstd, annotations).crate
        for use in await find_unsound_uses(self._crate, annotated, self._session.runner, self._session.timeout):
            submission.refusal = use.reason
            return submission
        self._pending.append(submission)
        try:
            await (self._wait_for_searches if submission.is_deferred else self._wait_for_batch)(submission)
            async with self._lock:
                while submission.refusal is None:
                    others = (other for other in self._pending if other.refusal is None and not other.is_isolated)
                    await self._decide_batch([submission] if submission.is_isolated else list(others))
        finally:
            self._pending = [other for other in self._pending if other is not submission]
        return submission

    async def _wait_for_batch(self, submission: Submission) -> None:
        """Wait briefly for the other active searches to submit a proof too."""
        per_function_seconds = LIMITS.acceptance_batch_seconds_per_function * len(self._crate.functions)
        with anyio.move_on_after(LIMITS.acceptance_batch_seconds + per_function_seconds):
            while sum(not other.is_deferred for other in self._pending) < self.active_search_count:
                if submission.refusal is not None:
                    break
                await anyio.sleep(LIMITS.acceptance_poll_seconds)

    async def _wait_for_searches(self, submission: Submission) -> None:
        """Wait for the remaining searches, but leave time for the run before a caller's deadline."""
        seconds = max(LIMITS.deferred_acceptance_seconds, LIMITS.deferred_acceptance_run_count * self.last_run_seconds)
        remaining_seconds = anyio.current_effective_deadline() - anyio.current_time()
        if self.active_search_count + self.queued_search_count:
            with anyio.move_on_after(min(seconds, remaining_seconds / 2 - self.last_run_seconds)):
                await submission.wakeup.wait()

    def _extend_proofs(self, submitted: Proofs) -> tuple[dict[Function, tuple[Annotation, ...]], ModuleScope]:
        """Return the accepted proofs with the `submitted` ones, and the modules that must be verified for them."""
        proofs = self.proofs | dict(submitted)
        unverified = {f: proof for f, proof in proofs.items() if self._verified_proofs.get(f) is not proof}
        annotated = build_annotated_crate(self._crate, self._session.runner.vstd, flatten_proofs(proofs))
        return proofs, compute_acceptance_scope(annotated, {**unverified, **submitted})

    async def _decide_batch(self, batch: list[Submission]) -> None:
        """Accept all of `batch`, or refuse it if it has one member. Otherwise isolate those that may be at fault."""
        proofs, scope = self._extend_proofs({submission.function: submission.annotations for submission in batch})
        runner, annotations = self._session.runner, flatten_proofs(proofs)
        symbol_table = get_dependency_graph(self._crate, runner.vstd).symbol_table
        # A function that gains a `requires` is tested in the copy of the crate that has the clause.
        tested = [s.function for s in batch if all(a.kind is not AnnotationKind.REQUIRES for a in s.annotations)]
        (run, failures, refusal), counterexamples = await run_with_cross_check(
            partial(self._verify_against_baseline, proofs, scope), symbol_table, tested, runner
        )
        covered = [function for function in proofs if scope.requires_module(function.module)]
        refusal = refusal or check_solver_tally(symbol_table, run.result, covered, failures.functions)
        untrusted = {} if refusal else find_untrusted_annotations(self._crate, runner.vstd, annotations, failures)
        refusal = next(iter(untrusted.values()), refusal)
        for submission in batch:
            if counterexample := counterexamples.get(submission.function):
                submission.counterexample = counterexample if refusal else mark_overruling(counterexample)
                submission.record_decision("a confirmed counterexample exists", run)
        if counterexamples:
            return
        if not refusal:
            self.proofs = self._verified_proofs = proofs
        if refusal and len(batch) > 1:
            for submission in _find_blamed_submissions(batch, run, untrusted) or batch:
                submission.is_isolated = True
                submission.wakeup.set()
            return
        for submission in batch:
            submission.has_untrusted_call = bool(untrusted)
            submission.record_decision(refusal, run)

    async def _verify_against_baseline(
        self, proofs: Proofs, scope: ModuleScope
    ) -> tuple[VerificationRun, Failures, str]:
        """Return the run, what fails regardless of `proofs`, and the first error that they cause or ''."""
        stubs = list(self._decreases_stubs)
        run = await self._verify_proofs(proofs, scope)
        if run.result.verdict is Verdict.VERIFIED and not self._hides_function(proofs, scope):
            return run, Failures(), ""
        own_errors = [error for error in run.result.errors if run.find_function(error) in proofs]
        if run.has_verdict and own_errors:
            return run, Failures(), own_errors[0].message
        slow_stubs = [stub for stub in make_slow_function_stubs(run) if self._is_unproved(stub, proofs)]
        if run.result.slow_queries and not slow_stubs:
            return run, Failures(), run.first_error_message
        self._decreases_stubs += [stub for stub in slow_stubs if stub not in self._decreases_stubs]
        baseline = await self._get_baseline(scope)
        if self._decreases_stubs != stubs:
            run = await self._verify_proofs(proofs, scope)
        if not set(baseline.decreases_stubs).issuperset(slow_stubs):  # else they would not count as failing
            return run, Failures(), f"Verus {Verdict.TIMEOUT}"
        failures = get_failures(baseline, proofs)
        return run, failures, find_new_error(run, baseline, failures.functions)

    def _hides_function(self, proofs: Proofs, scope: ModuleScope) -> bool:
        """Return whether a function that fails has no error in `scope`, because its stub is `external_body`."""
        stubs = (stub for stub in self._decreases_stubs if stub.kind is AnnotationKind.ATTRIBUTE)
        functions = filter(None, (self._crate.find_function_at(stub.file, stub.start) for stub in stubs))
        return any(
            function not in proofs
            and (scope.is_whole_crate or function.module in scope.modules or function.mode == "spec")
            for function in functions
        )

    def _is_unproved(self, stub: Annotation, proofs: Proofs) -> bool:
        return self._crate.find_function_at(stub.file, stub.start) not in proofs

    async def _verify_proofs(self, proofs: Proofs, scope: ModuleScope) -> VerificationRun:
        run = await self.prefetcher.get_run(*self._plan_run(proofs, scope))
        self.last_run_seconds = run.result.seconds
        return run

    def _plan_run(self, proofs: Proofs, scope: ModuleScope) -> tuple[Hashable, Verify]:
        """Return the inputs of the run on `proofs`, and the function that makes it."""
        stubs = tuple(stub for stub in self._decreases_stubs if self._is_unproved(stub, proofs))
        annotations, scope = flatten_proofs(proofs), add_stubbed_specs(self._crate, scope, stubs)
        verify = partial(verify_crate, self._crate, self._session, annotations, stubs, scope=scope)
        return (annotations, stubs, scope), verify


def _find_blamed_submissions(
    batch: list[Submission], run: VerificationRun, untrusted: Collection[Annotation]
) -> list[Submission]:
    """Return the submissions that hold one of `untrusted`, or an error or slow query of `run`."""
    diagnostics = [*run.result.errors, *run.result.slow_queries]
    functions, annotations = set(map(run.find_function, diagnostics)), set(map(run.find_annotation, diagnostics))
    annotations.update(untrusted)
    return [s for s in batch if s.function in functions or not annotations.isdisjoint(s.annotations)]


def find_new_error(run: VerificationRun, baseline: Baseline, failing: Collection[Function]) -> str:
    """Return the first error of `run` that is neither in a `failing` function nor in the baseline, or ''."""
    if not run.has_verdict:
        return run.first_error_message
    unattributed_errors = [_get_error_key(baseline.run, error) for error in baseline.failing.get(None, ())]
    for error in run.result.errors:
        if function := run.find_function(error):
            is_known = function in failing
        else:
            is_known = not run.find_annotation(error) and _get_error_key(run, error) in unattributed_errors
        if not is_known:
            return error.message
    return ""


def _get_error_key(run: VerificationRun, error: Diagnostic) -> tuple[str, list[tuple[str, int]]]:
    return error.message, [(span.file, run.trace_span(span)[0]) for span in error.spans]
