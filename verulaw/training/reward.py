"""The proving reward: whether the guard and Verus accept what the search would extract from a reply."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio

from verulaw.bench.tasks import Task
from verulaw.events import ReviewLine, Stage
from verulaw.generators.llm.samples import read_reply
from verulaw.project.crate import Crate
from verulaw.project.targets import find_function
from verulaw.proof.annotation import Annotation, include_ancestors
from verulaw.proof.guard import find_violation
from verulaw.proof.review import build_review_form
from verulaw.search.compile_gate import CompileGate, PoolCompileError
from verulaw.search.context import CrateContext
from verulaw.search.session import Session
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.smt.pool import group_mergeable_candidates
from verulaw.syntax import Function

Candidate = tuple[Annotation, ...]


@dataclass(frozen=True)
class GradedReply:
    stage: Stage
    annotations: Candidate = ()
    form: tuple[ReviewLine, ...] = ()  # empty if there is nothing to judge

    @property
    def correct(self) -> bool:
        return self.stage is Stage.ACCEPTED


async def grade_target(
    task: Task, flags: tuple[str, ...], target: str, given: Candidate, replies: Sequence[str], session: Session
) -> list[GradedReply]:
    """Run on a worker. Grade `replies` for the function `target` of `task`."""
    crate, (file, _, name) = task.load_selection(flags).crate, target.partition("::")
    return await grade_replies(crate, find_function(crate, file, name), given, replies, session)


async def grade_replies(
    crate: Crate, function: Function, given: Candidate, replies: Sequence[str], session: Session
) -> list[GradedReply]:
    """Filter `replies` with one compilation, then give each candidate that passes a plain acceptance run."""
    context = CrateContext(crate, session)
    extracted = [read_reply(context.symbol_table, function, reply, "model:training")[0] for reply in replies]
    candidates = [annotations and include_ancestors([*annotations, *given]) for annotations in extracted]
    allowed = [
        candidate
        for candidate in dict.fromkeys(candidates)
        if candidate and not find_violation(crate, candidate, contracts=False)
    ]
    stages = dict.fromkeys(allowed, Stage.VERUS)
    for group in group_mergeable_candidates(function, allowed, lambda candidate: candidate):
        for candidate in await _filter_candidates(context, function, group):
            if not (await context.acceptance.submit_proof(function, candidate, False)).refusal:
                stages[candidate] = Stage.ACCEPTED
    return [
        GradedReply(stages[candidate], candidate, build_review_form(crate, function, candidate))
        if candidate in stages
        else GradedReply(Stage.GUARD)
        for candidate in candidates
    ]


async def _filter_candidates(context: CrateContext, function: Function, group: list[Candidate]) -> list[Candidate]:
    """Return the candidates in `group` that may verify; all if the batch fails, so that one cannot fail another."""
    if len(group) > 1:
        gate = CompileGate(SliceVerifier(context.crate, function, context.session.runner, context.decreases_stubs), ())
        with suppress(PoolCompileError), anyio.move_on_after(context.session.timeout):
            async with gate.open_pool(annotation for candidate in group for annotation in candidate) as (pool, checker):
                return [candidate for candidate in group if await gate.verify_candidate(candidate, pool, checker)]
    return group
