"""Enumerated clauses that rule out the unsafe states which the loop's other candidates allow.

A sampled state is perturbed, and the function is resumed from it. If it then fails although the candidates hold in
that state, they cannot prove the function. The cheapest true clauses that refute such states are what they lack.
"""

from collections.abc import Iterator
from functools import cache, partial

from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.invariants.goals import erase_clauses
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.perturbation import (
    find_allowed_perturbations,
    find_unsafe_states,
    has_witness,
    list_input_variables,
    list_state_variables,
)
from verulaw.generators.invariants.template import Template
from verulaw.generators.invariants.trace_collection import sample_validation_states
from verulaw.limits import LIMITS
from verulaw.logic.sequences import build_length, is_length
from verulaw.syntax import Node
from verulaw.syntax.terms import get_free_names

TEMPLATE = Template("clauses", is_refinement=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    """A second pass refutes the states from which the clauses of the first would not stay true."""
    from verulaw.generators.enumeration.clause_selection import ClauseSelector  # the first round does not need it

    yield from _inherit_clauses(loop)
    known, selected = _list_known_facts(loop), list[Node]()
    get_validation_states = cache(partial(sample_validation_states, loop))
    for seed in range(LIMITS.clause_pass_count):
        states, input_states = (
            find_allowed_perturbations(loop, list_variables(loop), known + selected, seed)
            for list_variables in (list_state_variables, list_input_variables)
        )
        if not (unsafe := list(find_unsafe_states(loop, [*states, *input_states], known, selected))):
            return
        others = [state for state in states[: 2 * LIMITS.max_perturbed_states] if state not in unsafe]
        selector = ClauseSelector(loop, unsafe, others, get_validation_states())
        if not (needed := selector.select_needed_clauses()):
            return
        selected += needed
        yield from needed if seed else [*needed, *selector.select_extra_clauses()]


def _list_known_facts(loop: LoopContext) -> list[Node]:
    """Return the candidates, and what the solver knows apart from them around `loop`, the smallest first."""
    facts = [*loop.candidates, *erase_clauses(loop.context, loop.context.contract.requires)]
    facts += [fact for other in (*loop.outer_loops, *loop.earlier_loops) for fact in other.candidates]
    usable = (fact for fact in dict.fromkeys(facts) if _is_usable(loop, fact))
    return sorted(filter(loop.head_states.satisfies_formula, usable), key=lambda fact: fact.size)


def _inherit_clauses(loop: LoopContext) -> Iterator[Node]:
    """Yield the clauses of enclosing and earlier loops that describe a variable which `loop` uses."""
    used_names = {node.text for node in loop.node.find("name")}
    for other in (*loop.outer_loops, *loop.earlier_loops):
        described = set(map(get_root_name, other.write_set)) - {term.text for term in other.index_terms}
        for clause in (term for term in other.candidates if other.clauses[term].template is TEMPLATE):
            if get_free_names(clause) & described & used_names or loop.node.find("jump", "try"):
                yield from (clause, *(other.get_exit_values(clause) if other in loop.earlier_loops else ()))


def _is_usable(loop: LoopContext, candidate: Node) -> bool:
    """The solver cannot count the members of a set, and witnesses are costly."""
    sizes = {term for term in loop.all_integer_terms if is_length(term)} - {*map(build_length, loop.sequence_terms)}
    return not has_witness(candidate) and sizes.isdisjoint(candidate.walk())
