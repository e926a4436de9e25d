"""Run the search for one target in this process, and turn its result into an Outcome."""

from dataclasses import replace

import anyio

from verulaw.errors import get_first_error
from verulaw.events import INTERNAL_ERROR_PREFIX, Event, ModelCall, Outcome, Spend, Status, TargetStarted
from verulaw.generators.defaults import get_default_generators
from verulaw.generators.protocol import Problem, Proposal, Refuted, State
from verulaw.project.support import find_unsupported_reason
from verulaw.proof.annotation import Annotation
from verulaw.proof.render import format_annotation_diff
from verulaw.search.attempt_recorder import AttemptRecorder
from verulaw.search.context import CrateContext
from verulaw.search.failure_report import FailureReport
from verulaw.search.placeholders import build_placeholder_removals
from verulaw.search.scheduling import SearchSlot
from verulaw.search.target_search import TargetSearch
from verulaw.syntax import Function
from verus_runner.model import Failure, Verdict


async def prove_target(
    context: CrateContext, function: Function, is_named: bool, started: TargetStarted, slot: SearchSlot | None = None
) -> Outcome:
    """Search for a proof of `function`. If `is_named`, the proof must also replace its `assume`s and `admit()`s.

    With a `slot`, the search ends at its first proof and releases the slot. If that proof is refused, it is repeated.
    """
    session, start_time, spend = context.session, anyio.current_time(), Spend()
    outcome = Outcome(started.target_id, started.name, Status.OPEN)

    def forward_event(event: Event) -> None:
        nonlocal spend
        if isinstance(event, ModelCall):
            spend += event.spend
        session.listen(event)

    async def check_proposals(*proposals: Proposal) -> State:
        return await search.check_proposals(proposals)

    removals = build_placeholder_removals(function) if is_named else []
    if removals is None:
        note = "it holds an `assume` or `admit()` that is not a statement of its own; remove that and run again"
        return replace(outcome, notes=(note,))
    problem = Problem(
        *(started.target_id, context.crate, function, context.symbol_table),
        *(forward_event, check_proposals, session.runner),
        contracts=session.contracts,
        excluded_lemmas=await context.find_excluded_lemmas(function),
    )
    search, report = TargetSearch(context, problem, removals), FailureReport(context, problem, removals)
    submitter, timer = search.submitter, search.submitter.timer
    submitter.defers_acceptance, is_refused = slot is not None, False
    try:
        with timer.start_timeout(session.timeout, session.deadline):
            await _run_search(context, search, session.get_cached_proof(started.key), removals)
        if slot and submitter.has_deferred_proof:
            slot.release()
            is_refused = not await submitter.submit_deferred()
    except* Refuted as errors:
        refuted = get_first_error(errors)
        assert isinstance(refuted, Refuted)
        outcome = replace(outcome, status=Status.REFUTED, counterexample=refuted.counterexample)
    if slot and is_refused:
        await slot.acquire()
        outcome = await prove_target(context, function, is_named, started)
        seconds = anyio.current_time() - start_time
        return replace(outcome, seconds=seconds, verus_runs=outcome.verus_runs + search.run_count)
    if function in context.acceptance.proofs:
        outcome = await report.add_false_invariants(_describe_proof(context, search, outcome))
    else:
        if removals:
            problem.add_note("its `assume` or `admit()` is not a proof, and no proof was found to replace it")
        outcome = await _describe_failure(context, search, report, replace(outcome, notes=tuple(problem.notes)))
    notes = []
    if timer.has_expired and outcome.status is Status.OPEN:
        advice = "" if report.has_definite_cause or timer.is_limited_by_caller else "; a longer --timeout may help"
        notes.append(f"the search timed out after {round(timer.limit_seconds, 1):g} s{advice}")
    return replace(
        outcome,
        seconds=anyio.current_time() - start_time,
        verus_runs=bool(context.baseline) + search.run_count + report.run_count,
        notes=(*outcome.notes, *notes, *problem.internal_errors),
        spend=spend,
        search_seconds=timer.elapsed_seconds,
        acceptance_seconds=submitter.acceptance_seconds,
        baseline_seconds=context.baseline_seconds,
        rule_seconds=dict(problem.rule_seconds),
    )


async def _run_search(
    context: CrateContext, search: TargetSearch, cached_proof: tuple[Annotation, ...] | None, forced: list[Annotation]
) -> None:
    session, problem, function = context.session, search.problem, search.problem.function
    if cached_proof and set(forced) <= set(cached_proof) and await search.replay_proof(cached_proof):
        return
    if reason := find_unsupported_reason(context.crate, function):
        problem.add_note(f"unsupported: {reason}")
        await search.replay_proof(())
        return
    if function.body.kind == "raw":
        error, *_ = function.body.children
        problem.add_note(
            f"{context.crate.format_location(function.file, error.start)}: unsupported syntax: {error.text}"
        )
        await search.replay_proof(())
        return
    errors = context.baseline.failing.get(function, ()) if context.baseline else None
    if errors and not forced and await _repair_rlimit(context, search, [error.failure for error in errors]):
        return
    factories = session.generators or get_default_generators()
    await search.run_generators([create() for create in factories])
    if errors is None and not forced and search.submitter.proof is None:
        failed = [failed for state in search.beam.states[:1] for failed in state.failed_obligations]
        await _repair_rlimit(context, search, [obligation.failure for obligation in failed])


async def _repair_rlimit(context: CrateContext, search: TargetSearch, failures: list[Failure | None]) -> bool:
    """If all `failures` are exhausted rlimits, try the repairs of `stabilize`. Return whether one is accepted."""
    if set(failures) != {Failure.RESOURCES}:
        return False
    from verulaw.generators.rule_context import RuleContext  # few targets need these
    from verulaw.search.maintenance.rlimit_repair import find_rlimit_repair

    repair: tuple[Annotation, ...] = ()
    with RuleContext(search.problem).catch_rule_errors("rlimit repair"):
        repair = await find_rlimit_repair(context, search.problem.function)
    proposal, recorder = Proposal(repair, "rules: rlimit"), AttemptRecorder(search.problem, 0)
    return bool(repair) and await search.submitter.submit_candidate(proposal, repair, recorder)


def _describe_proof(context: CrateContext, search: TargetSearch, outcome: Outcome) -> Outcome:
    proof = context.acceptance.proofs[search.problem.function]
    return replace(
        outcome,
        status=Status.PROVED if proof else Status.VERIFIED,
        annotations=proof,
        diff=format_annotation_diff(context.crate, proof),
        runner=search.submitter.accepting_runner or context.session.runner.name,
        counterexample=None,
    )


async def _describe_failure(
    context: CrateContext, search: TargetSearch, report: FailureReport, outcome: Outcome
) -> Outcome:
    """Add the report on the best state; without one, the baseline's obligations or the error that prevented it."""
    crate, function = context.crate, search.problem.function
    if report.has_state:
        return await report.describe_state(outcome)
    baseline = await context.get_baseline()  # raises BadInput if the user's own text does not compile
    outcome = replace(outcome, open=tuple(dict.fromkeys(baseline.get_obligations(function))))
    if find_unsupported_reason(crate, function):
        return outcome
    error = baseline.stub_errors.get(function) or _get_generated_text_error(search)
    if error and outcome.status is Status.OPEN:
        note = f"{INTERNAL_ERROR_PREFIX}: Verus rejects the text that was generated for this function: {error}"
        return replace(outcome, status=Status.ERROR, notes=(note, *outcome.notes))
    return await report.describe_baseline(outcome, search.last_proposal)


def _get_generated_text_error(search: TargetSearch) -> str | None:
    """Return the compile error that kept every pool of the search from being checked, if there is one."""
    failure = search.compile_failure
    if not failure or search.beam.states:
        return None
    has_compile_error = any(error.failure is Failure.COMPILE for error in failure.result.errors)
    return str(failure) if has_compile_error or failure.result.verdict is Verdict.CRASHED else None
