"""Strengthens a candidate that holds in all samples but is not inductive, by its own weakest precondition."""

from collections.abc import Iterator

from verulaw.analysis.partial_evaluation import resolve_branches
from verulaw.generators.invariants.candidates import build_clause, canonicalise_claim
from verulaw.generators.invariants.exit_conditions import allows_exit_clauses
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.perturbation import is_aggregate
from verulaw.limits import LIMITS
from verulaw.logic.formulas import TRUE, build_implication, get_conjuncts
from verulaw.logic.terms import is_method_call
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import Node

RULE_ID = "strengthened"


def strengthen_candidates(loop: LoopContext) -> Iterator[Annotation]:
    """Yield invariants that make the unproved candidates of `loop` hold after one more iteration."""
    counters = {counter.term for counter in loop.bounded_counters if counter.stride}
    unproved = [
        candidate
        for candidate in (loop.list_unproved_candidates() if loop.head_states else ())
        if loop.clauses[candidate].template.needs_tactics
        if counters.isdisjoint(candidate.walk())  # otherwise the result is the same claim, one iteration later
    ]
    seen_forms = {TRUE, *map(canonicalise_claim, loop.candidates)}
    for candidate in sorted(unproved, key=lambda term: term.size)[: LIMITS.max_strengthened_candidates]:
        for claim in _compute_preconditions(loop, candidate):
            if (form := canonicalise_claim(claim)) not in seen_forms and (elaborated := loop.elaborate_term(claim)):
                seen_forms.add(form)
                holds_at_breaks = not allows_exit_clauses(loop) or loop.break_states.is_consistent_with(claim)
                kind = AnnotationKind.INVARIANT if holds_at_breaks else AnnotationKind.EXCEPT_BREAK
                yield build_clause(loop, kind, elaborated)


def _compute_preconditions(loop: LoopContext, candidate: Node) -> Iterator[Node]:
    """Yield each conjunct that a path requires, under the shortest prefix of its conditions that the samples allow.

    An aggregate of an updated collection needs the same steps as `candidate`, so it is omitted.
    """
    for path in loop.iteration_paths[: LIMITS.max_strengthened_candidates]:
        conditions = [*get_conjuncts(loop.guard), *path.known_conditions]
        for conjunct in get_conjuncts(resolve_branches(path.evaluate_term(candidate)), chains=False):
            claims = (build_implication(conditions[:count], conjunct) for count in range(len(conditions) + 1))
            is_updated = any(is_method_call(node, "push", "update", "insert") for node in conjunct.walk())
            if conjunct == candidate or (is_updated and is_aggregate(loop, conjunct)):
                continue
            if claim := next(filter(loop.head_states.satisfies_formula, claims), None):
                yield claim
