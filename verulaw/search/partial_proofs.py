"""`prove --partial`: extend the patch with the proved and relevant clauses of the targets that stay open."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import anyio

from verulaw.events import Outcome, PartialProof, Status
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate, apply_changes
from verulaw.proof.annotation import Annotation, AnnotationKind, flatten_proofs
from verulaw.proof.guard import find_violation
from verulaw.proof.render import format_annotation_diff, render_annotations
from verulaw.search.acceptance import find_new_error
from verulaw.search.baseline import verify_crate
from verulaw.search.compile_gate import CompileGate, PoolCompileError
from verulaw.search.context import CrateContext
from verulaw.search.decreases_stubs import is_in_function
from verulaw.search.dependencies import get_failures
from verulaw.search.session import Report, Session
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.search.soundness import find_unsound_uses
from verulaw.search.untrusted_calls import find_untrusted_annotations
from verulaw.search.verification_run import ALL_ERRORS_OPTION, get_default_flags
from verulaw.smt.cores import run_quickxplain
from verulaw.smt.pool import ActiveSet, Pool
from verulaw.syntax import Function, Loop
from verus_runner.model import Failure


async def add_partial_proofs(crate: Crate, report: Report, session: Session) -> Report:
    """Return `report` with each partial proof that Verus accepts. The targets stay open."""
    context, outcomes = CrateContext(crate, session), list(report.outcomes)
    accepted = list(flatten_proofs(report.proofs))
    for index, outcome in enumerate(outcomes):
        if outcome.status is not Status.OPEN or not outcome.partial_proof or not outcome.partial_proof.relevant:
            continue
        first, *_ = outcome.partial_proof.relevant
        if function := crate.find_function_at(first.file, first.start):
            candidate = await _reduce_partial_proof(context, function, outcome.partial_proof)
            refusal = await _find_refusal(context, report, accepted, candidate) if candidate else ""
            accepted += () if refusal else candidate
            outcomes[index] = _describe_partial_proof(crate, outcome, candidate, refusal)
    accepted += (a for outcome in outcomes for a in outcome.annotations if a.kind is AnnotationKind.MACRO_EDIT)
    return Report(tuple(outcomes), render_annotations(crate, accepted).files, report.proofs)


def _describe_partial_proof(crate: Crate, outcome: Outcome, candidate: tuple[Annotation, ...], refusal: str) -> Outcome:
    if refusal or not candidate:
        return replace(
            outcome, notes=(*outcome.notes, f"there is no partial proof: {refusal or 'nothing can be added'}")
        )
    diff = format_annotation_diff(crate, candidate)
    notes = (*outcome.notes, "the patch holds a partial proof; add what is missing and run again")
    return replace(outcome, annotations=candidate, diff=diff, notes=notes)


async def _reduce_partial_proof(
    context: CrateContext, function: Function, proof: PartialProof
) -> tuple[Annotation, ...]:
    """Return the relevant clauses of `proof`, and what they and the obligations that it closes need.

    The user's own clauses, measures and placeholders stay.
    """
    owners = {node.start: node for node in function.body.find("loop")}
    unmeasured = {start for start, node in owners.items() if not Loop(node).get_clauses("decreases")}
    unmeasured |= set() if function.get_clauses("decreases") else {function.node.start}
    additions = [
        member
        for member in proof.annotations
        if member.kind is not AnnotationKind.REMOVE
        and not (member.kind is AnnotationKind.DECREASES and member.start not in unmeasured)
    ]
    gate = CompileGate(SliceVerifier(context.crate, function, context.session.runner, context.decreases_stubs), ())
    candidate: tuple[Annotation, ...] = ()
    with anyio.move_on_after(context.session.timeout), suppress(PoolCompileError):
        async with gate.open_pool(additions) as (pool, checker):
            valid = (await checker.prune_candidates(frozenset(pool.members))).active
            candidate, failing = pool.build_candidate(valid), set(await checker.list_failing_obligations(valid))
            required = [member for member in valid if member in proof.relevant or _is_unconditional(pool, member)]
            optional = sorted(
                valid.difference(required), key=lambda member: (len(member.text), member.start, member.text)
            )

            def activate_members(members: list[Annotation]) -> ActiveSet:
                return pool.compute_closure([*required, *members])

            async def is_sufficient(members: list[Annotation]) -> bool:
                active = activate_members(members)
                if (await checker.prune_candidates(active)).active != active:
                    return False
                return failing.issuperset(await checker.list_failing_obligations(active))

            with anyio.move_on_after(LIMITS.minimisation_seconds):
                candidate = pool.build_candidate(
                    activate_members(await run_quickxplain(is_sufficient, [], optional, True))
                )
    return candidate


def _is_unconditional(pool: Pool, member: Annotation) -> bool:
    """Return whether `member` takes effect even while it is inactive, so that no check can show it to be needed."""
    return member not in pool.literals and not member.parent and member.kind is not AnnotationKind.ITEM


async def _find_refusal(
    context: CrateContext, report: Report, accepted: Sequence[Annotation], candidate: Sequence[Annotation]
) -> str:
    """Return why `candidate` cannot join `accepted`, or ''. Every obligation in its own text must hold."""
    crate, session, annotations = context.crate, context.session, [*accepted, *candidate]
    if violation := find_violation(crate, annotations):
        return violation.reason
    annotated = apply_changes(crate, render_annotations(crate, annotations).files)
    for use in await find_unsound_uses(crate, annotated, session.runner, session.timeout):
        return use.reason
    baseline = await context.get_baseline()
    failures = get_failures(baseline, report.proofs)
    for reason in find_untrusted_annotations(crate, session.runner.vstd, candidate, failures).values():
        return reason
    stubs = [
        stub for stub in context.decreases_stubs if crate.find_function_at(stub.file, stub.start) not in report.proofs
    ]
    run = await verify_crate(crate, session, annotations, stubs, *get_default_flags(crate, ALL_ERRORS_OPTION))
    for error in run.result.errors:
        if error.failure is Failure.RESOURCES and (function := run.find_function(error)):
            if any(is_in_function(member, function) for member in candidate):
                return "Verus exhausts its rlimit, so it cannot confirm the clauses"
        elif run.find_annotation(error) in candidate:
            return error.message
    return find_new_error(run, baseline, failures.functions)
