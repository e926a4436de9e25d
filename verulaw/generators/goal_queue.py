"""The goals of a target: its failing obligations, and the obligations of the conjectures that close them.

The queue is best first. While it is *focused*, the conjectures are assumed, and only what fails even then is a goal.
A core can hold a conjecture that is false beyond the samples, so the queue is widened once the tactics are exhausted.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.templates.registry import TEMPLATES
from verulaw.generators.protocol import FailedObligation, State
from verulaw.limits import LIMITS
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation, AnnotationKind
from verulaw.proof.annotation_traits import get_function_mode
from verus_runner.model import Failure

_TEMPLATES_BY_ID = {template.id: template for template in TEMPLATES}
_INDUCTION_FAILURES = (Failure.LOOP_ENTRY, Failure.LOOP_STEP)


@dataclass(frozen=True)
class Goals:
    obligations: Sequence[FailedObligation]
    conjectures: Sequence[tuple[Annotation, Failure]]  # each with the kind of its own obligation that is a goal
    hypotheses: Sequence[Annotation]  # the clauses that are proved or assumed
    is_focused: bool


class GoalQueue:
    def __init__(self) -> None:
        self.is_focused = True

    def select_goals(self, state: State, pool: Sequence[Annotation]) -> Goals:
        """Return the goals that remain in `state`, whose conjectures are members of `pool`."""
        core = state.core
        self.is_focused &= bool(core.conjectures or core.conditional_steps) or bool(self._find_unproved(state, pool))
        obligations = sorted(state.failed_obligations, key=lambda obligation: obligation.start)
        conjectures = [(member, failure) for member, failures in core.conjectures.items() for failure in failures]
        if self.is_focused:
            obligations = [obligation for obligation in obligations if obligation not in core.closed_obligations]
            assumed = [*core.conjectures, *(self._find_unproved(state, pool) if obligations else ())]
            if not core.conjectures:  # as for a loop without samples, whose clauses are never assumed for a core
                unpreserved = [(m, Failure.LOOP_STEP) for m in assumed if state.dropped[m] is Failure.LOOP_STEP]
                conjectures = unpreserved[: LIMITS.tactic_unsampled_clause_count]
        else:
            unproved = dict.fromkeys([*core.conjectures, *self._find_unproved(state, pool)])
            conjectures += [(member, state.dropped[member]) for member in unproved]
            assumed = []
        return Goals(
            obligations[: LIMITS.tactic_obligation_count],
            list(dict.fromkeys(conjectures))[: LIMITS.tactic_conjecture_count],
            (*state.annotations, *assumed),
            self.is_focused,
        )

    def widen_goals(self) -> bool:
        """Stop assuming conjectures, and return whether they were assumed."""
        was_focused, self.is_focused = self.is_focused, False
        return was_focused

    def _find_unproved(self, state: State, pool: Sequence[Annotation]) -> list[Annotation]:
        """Return the best unproved clauses that describe the result. A goal may need one of them and a step too."""
        unproved = [
            member
            for member in pool
            if state.dropped.get(member) in _INDUCTION_FAILURES
            if (template := _TEMPLATES_BY_ID.get(member.origin)) and template.needs_tactics
        ]
        return unproved[: LIMITS.tactic_unproved_candidate_count]


def rank_conjectures(pool: Iterable[Annotation], loops: Collection[LoopContext]) -> tuple[Annotation, ...]:
    """Return the members of `pool` that were tested on samples, those that a core should prefer first."""
    sampled_starts = {loop.node.start for loop in loops if loop.head_states}
    conjectures = (
        member
        for member in pool
        if (member.kind in LOOP_CLAUSE_KINDS and member.start in sampled_starts) or get_function_mode(member) == "proof"
    )
    return tuple(sorted(conjectures, key=_get_rank))


def _get_rank(conjecture: Annotation) -> tuple[bool, int]:
    """Facts that held before the loop come first, then lemmas and what describes the result, then derived bounds."""
    template = _TEMPLATES_BY_ID.get(conjecture.origin)
    if template and template.is_frame:
        return conjecture.is_low_priority, 0
    is_preferred = conjecture.kind is AnnotationKind.ITEM or (template and template.needs_tactics)
    return conjecture.is_low_priority, 1 if is_preferred else 2 if template and template.bounds_values else 3
