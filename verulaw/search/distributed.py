"""Search for a target's proof in a worker process. The proof is then accepted in this process, like any other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import anyio

from verulaw.errors import BadInput, WorkerLost
from verulaw.events import CLOSED_STATUSES, Outcome, TargetStarted
from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation
from verulaw.proof.render import format_annotation_diff
from verulaw.search.baseline import Baseline, render_with_stubs
from verulaw.search.context import CrateContext
from verulaw.search.module_scope import ModuleScope
from verulaw.search.scheduling import SearchSlot
from verulaw.search.session import Session
from verulaw.search.target_prover import prove_target
from verulaw.search.verification_run import VerificationRun
from verulaw.syntax import Function
from verus_runner.model import CargoError, Result

Location = tuple[str, int]  # a function's file and start offset


async def prove_target_in_worker(
    context: CrateContext, function: Function, is_named: bool, started: TargetStarted, slot: SearchSlot | None = None
) -> Outcome:
    """As `prove_target`, which is used instead if there is no worker, a proof is cached, or the worker fails."""
    session = context.session
    if not session.workers or session.get_cached_proof(started.key):
        return await prove_target(context, function, is_named, started, slot)
    try:
        outcome = await session.workers.run_task(_build_task(context, function, is_named, started), session.listen)
        if outcome.status not in CLOSED_STATUSES:
            return outcome
        start_time = anyio.current_time()
        submission = await context.acceptance.submit_proof(function, outcome.annotations, session.contracts)
        if submission.run and not submission.refusal:
            proof, diff = submission.annotations, format_annotation_diff(context.crate, submission.annotations)
            seconds = anyio.current_time() - start_time
            outcome = replace(outcome, annotations=proof, diff=diff, seconds=outcome.seconds + seconds)
            outcome = replace(outcome, acceptance_seconds=outcome.acceptance_seconds + seconds)
            return replace(outcome, runner=submission.run.result.runner, verus_runs=outcome.verus_runs + 1)
        cause = f"its proof was refused here: {submission.refusal}"
    except (BadInput, CargoError, WorkerLost) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
    outcome = await prove_target(context, function, is_named, started)
    return replace(outcome, notes=(*outcome.notes, f"it was searched on this machine, as the worker failed: {cause}"))


@dataclass(frozen=True)
class SearchTask:
    """The picklable task for one target, with the current state of its CrateContext."""

    crate: Crate
    digest: bytes
    target: Location
    is_named: bool
    started: TargetStarted
    proofs: Mapping[Location, tuple[Annotation, ...]]
    decreases_stubs: tuple[Annotation, ...]
    baseline_result: Result | None
    baseline_scope: ModuleScope
    is_baseline_eager: bool
    timeout: float
    caches_verdicts: bool
    limits_queries: bool

    _cached_crate: ClassVar[dict[bytes, Crate]] = {}  # in a worker: the last crate that it parsed and built

    async def __call__(self, session: Session) -> Outcome:
        crate, stubs = await self._load_crate(session), self.decreases_stubs
        functions = {_get_location(function): function for function in crate.functions}
        session = replace(session, caches_verdicts=self.caches_verdicts, limits_queries=self.limits_queries)
        context = CrateContext(crate, replace(session, timeout=self.timeout, get_cached_proof=lambda key: None))
        context.is_baseline_eager, context.decreases_stubs[:] = self.is_baseline_eager, stubs
        context.acceptance.proofs = {functions[location]: proof for location, proof in self.proofs.items()}
        context.get_target_scope = lambda: self.baseline_scope
        if self.baseline_result:
            run = VerificationRun(crate, render_with_stubs(crate, (), stubs), self.baseline_result)
            context.adopt_baseline(Baseline(run, stubs, scope=self.baseline_scope))
        return await prove_target(context, functions[self.target], self.is_named, self.started)

    async def _load_crate(self, session: Session) -> Crate:
        if self.digest not in self._cached_crate:
            cargo = self.crate.cargo and await session.runner.cargo(self.crate.cargo.request)
            self._cached_crate.clear()
            self._cached_crate[self.digest] = replace(self.crate, cargo=cargo)
        return self._cached_crate[self.digest]


def _build_task(context: CrateContext, function: Function, is_named: bool, started: TargetStarted) -> SearchTask:
    return SearchTask(
        crate=replace(context.crate, _trees={}),
        digest=context.digest,
        target=_get_location(function),
        is_named=is_named,
        started=started,
        proofs={_get_location(proved): proof for proved, proof in context.acceptance.proofs.items()},
        decreases_stubs=context.baseline.decreases_stubs if context.baseline else tuple(context.decreases_stubs),
        baseline_result=context.baseline.run.result if context.baseline else None,
        baseline_scope=context.baseline.scope if context.baseline else context.get_target_scope(),
        is_baseline_eager=context.is_baseline_eager,
        timeout=context.session.timeout,
        caches_verdicts=context.session.caches_verdicts,
        limits_queries=context.session.limits_queries,
    )


def _get_location(function: Function) -> Location:
    return function.file, function.node.start
