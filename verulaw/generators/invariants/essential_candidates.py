"""Reduces a loop's costly candidates to a few that refute the same perturbed states as all of them."""

from collections.abc import Collection
from functools import reduce
from operator import or_

from verulaw.generators.enumeration.instance_table import build_mask
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.perturbation import (
    find_allowed_perturbations,
    has_witness,
    is_aggregate,
    list_input_variables,
    list_state_variables,
)
from verulaw.generators.invariants.redundancy import is_costly
from verulaw.generators.invariants.trace_collection import sample_validation_states
from verulaw.syntax import Node
from verulaw.syntax.printer import format_condition


def find_inessential_candidates(loop: LoopContext, proved_texts: Collection[str]) -> list[Node]:
    """Return the candidates that further samples refute, and those that the remaining ones imply, the worst first.

    `proved_texts` are the clauses that an earlier round proved. Only goals replace a goal in its plain form, and
    aggregates and claims about elements do not replace each other.
    """
    validation = sample_validation_states(loop)
    inessential = [c for c in loop.candidates if loop.clauses[c].term and validation.refutes_formula(c)]
    testable = [c for c in loop.candidates if c not in inessential and loop.head_states.satisfies_formula(c)]
    optional = [c for c in testable if is_costly(c) and loop.is_modified(c) and loop.clauses[c].term]
    fixed = sorted((c for c in testable if c not in optional), key=lambda candidate: candidate.size)
    states = [
        state
        for list_variables in (list_state_variables, list_input_variables)
        for state in find_allowed_perturbations(loop, list_variables(loop), fixed, 0)
    ]
    evaluate_column = loop.context.interpreter.evaluate_column
    refuted = {c: build_mask(value is not True for value in evaluate_column(c, states)) for c in optional}
    aggregates = {candidate for candidate in optional if is_aggregate(loop, candidate)}
    awkward = {c for c in optional if has_witness(c) or (c not in aggregates and loop.context.introduces_slice(c))}
    goals = {candidate for candidate in optional if loop.clauses[candidate].template.weakens_goal} - awkward

    def rank_candidate(candidate: Node) -> tuple[bool, bool, bool, int]:
        is_unproved = format_condition(loop.clauses[candidate].term) not in proved_texts
        return is_unproved, candidate in awkward, candidate not in goals, candidate.size

    for candidate in sorted(optional, key=rank_candidate, reverse=True):
        similar = (other for other in refuted if (other in aggregates) == (candidate in aggregates))
        masks = (refuted[other] for other in similar if other != candidate and (other in goals) >= (candidate in goals))
        if refuted[candidate] and not refuted[candidate] & ~reduce(or_, masks, 0):
            del refuted[candidate]
            inessential.append(candidate)
    return inessential
