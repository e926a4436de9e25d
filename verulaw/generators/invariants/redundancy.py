"""Finds the costly candidates that say nothing new about a loop's state, by testing them on perturbed states.

A perturbed state is a sampled one with one modified variable changed, so an invariant that describes that variable is
false in some. Quantifiers, recursive calls and products slow every query of a loop and of the loops that inherit them.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from random import Random

from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.invariants.candidates import canonicalise_claim
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications
from verulaw.interpreter import State, Undefined, Unsupported, Value
from verulaw.limits import LIMITS
from verulaw.logic.formulas import get_disjuncts, split_implication
from verulaw.logic.products import is_nonlinear
from verulaw.logic.sequences import Slice, is_length
from verulaw.logic.terms import get_callee_name, is_old_call
from verulaw.syntax import Node
from verulaw.syntax.terms import get_free_names, make_name, replace_terms

_OFFSETS = (1, -1, 20, -20)


def find_redundant_candidates(loop: LoopContext) -> Iterator[Node]:
    """Yield the costly candidates that no perturbation refutes, or only those that refute a similar earlier one."""
    perturbed_states, modified_names = _perturb_states(loop), frozenset(map(get_root_name, loop.write_set))
    aliases = {term: other for term, other in loop.aliases.items() if not loop.is_modified(term)}

    outer_candidates = {candidate for outer in loop.outer_loops for candidate in outer.candidates}
    maintained = [c for c in loop.candidates if c in outer_candidates and loop.is_modified(c) and is_costly(c)]

    @cache
    def is_refuted(candidate: Node, variable: str, index: int) -> bool:
        with suppress(Undefined, Unsupported):
            state = perturbed_states[variable][index]
            return loop.context.interpreter.evaluate_expression(candidate, state, LIMITS.sampled_term_steps) is False
        return False

    def rank_candidate(candidate: Node) -> tuple[bool, bool]:
        return not loop.clauses[candidate].template.is_frame, loop.context.introduces_slice(candidate)

    seen_forms, groups = set[Node](), defaultdict[object, list[Node]](list)
    for candidate in sorted(filter(is_costly, loop.candidates), key=rank_candidate):
        clause, normal = loop.clauses[candidate], replace_terms(candidate, aliases)
        similar, form = groups[_get_subject(loop, normal)], canonicalise_claim(normal)
        competitors = similar if candidate.find("quant") or len(similar) >= LIMITS.similar_candidate_count else []
        if candidate.find("quant") and not clause.template.refines_outer_loop:
            competitors = [*competitors, *maintained]
        variables = _find_described_variables(loop, candidate) & modified_names
        is_inherited = clause.template.is_frame and (
            candidate in outer_candidates or not variables or not loop.outer_loops
        )
        is_exempt = is_inherited or not clause.term or not variables <= perturbed_states.keys()
        refutations = (
            is_refuted(candidate, variable, index)
            and not any(is_refuted(competitor, variable, index) for competitor in competitors)
            for variable in sorted(variables)
            for index in range(len(perturbed_states[variable]))
        )
        # One `exists` for each subject suffices, and each witness instantiates every `forall`.
        is_duplicate = form in seen_forms or (similar and _is_existential(candidate))
        if is_exempt or (not is_duplicate and (any(refutations) or not loop.head_states.satisfies_formula(candidate))):
            similar.append(candidate)
            seen_forms.add(form)
        else:
            yield candidate


def _get_subject(loop: LoopContext, candidate: Node) -> tuple[frozenset[str], tuple[Node, ...]]:
    """Return the premises, quantifiers, recursive functions and non-index variables, which survive an unfolding."""
    variables = get_free_names(candidate) & loop.scope.keys() - {term.text for term in loop.index_terms}
    symbols = {variable for variable in variables if not _is_scalar_constant(loop, variable)}
    symbols |= {node.text for node in candidate.find("quant", "method") if not Slice.from_term(node)} - {"len"}
    symbols |= set(map(get_callee_name, find_recursive_applications(loop.context, [candidate], loop.scope)))
    return frozenset(symbols), tuple(split_implication(candidate)[0])


def _is_existential(candidate: Node) -> bool:
    return get_disjuncts(split_implication(candidate)[1])[-1].text == "exists"


def _find_described_variables(loop: LoopContext, candidate: Node) -> frozenset[str]:
    """Return the variables of the conclusion. An `exists` describes no index: a wider range is as useful."""
    if _is_existential(candidate):
        return get_free_names(candidate) - {term.text for term in loop.index_terms}
    _, conclusion = split_implication(candidate)
    return get_free_names(conclusion if loop.is_modified(conclusion) else candidate)


def is_costly(candidate: Node) -> bool:
    applications = (node for node in candidate.find("call", "method") if not is_length(node) and not is_old_call(node))
    return bool(candidate.find("quant")) or any(applications) or any(map(is_nonlinear, candidate.find("binary")))


def _is_scalar_constant(loop: LoopContext, name: str) -> bool:
    return make_name(name) in loop.all_integer_terms and not loop.is_modified(make_name(name))


def _perturb_states(loop: LoopContext) -> dict[str, list[State]]:
    """Return the perturbed states of each modified variable that holds an integer, a boolean or sequences of those."""
    states = loop.head_states.states[: LIMITS.perturbed_state_count]
    random, perturbed_states = Random(0), dict[str, list[State]]()
    limits = {counter.term.text: counter.limits[0] for counter in loop.bounded_counters}
    for variable in dict.fromkeys(map(get_root_name, loop.write_set)):
        if not all(variable in state for state in states):
            continue
        with suppress(Unsupported):
            perturbed_states[variable] = [
                {**state, variable: value}
                for state in states
                for value in dict.fromkeys(
                    _move_counter(loop, state, variable, limits[variable])
                    if variable in limits
                    else _perturb_value(state[variable], random)
                )
            ]
    return perturbed_states


def _move_counter(loop: LoopContext, state: State, variable: str, limit: Node) -> Iterator[int]:
    """Yield the counter's previous value, its next value and its limit, as far as it has not reached that."""
    value = state[variable]
    with suppress(Undefined):
        if distance := loop.context.interpreter.evaluate_expression(limit, state) - value:
            yield from (value + distance // abs(distance), value + distance)
        direction = next(counter.direction for counter in loop.counters if counter.term.text == variable)
        if value - direction >= 0:
            yield value - direction


def _perturb_value(value: Value, random: Random) -> list[Value]:
    """Raises Unsupported for a value that is no integer, boolean or sequence."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + offset for offset in _OFFSETS]
    if not isinstance(value, tuple):
        raise Unsupported("a perturbation of a datatype, a set or a map")
    if not value:
        return []
    indices = (0, len(value) - 1, *(random.randrange(len(value)) for _ in range(3)))
    updates = ((index, random.choice(_perturb_value(value[index], random) or [()])) for index in indices)
    return [value[:-1], (*value, value[0]), *((*value[:index], new, *value[index + 1 :]) for index, new in updates)]
