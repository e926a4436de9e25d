"""Finds the costly candidates that are probably true of a loop but of no use to its proof.

A *definition* gives the value of a modified variable, or of its elements in a range. Once every variable of a candidate
has one, the candidate is a theorem about the inputs, and the solver can derive most of those that it needs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.invariants.candidates import canonicalise_claim
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.loop_model import reads_current
from verulaw.generators.invariants.recursive_specs import find_recursive_applications, find_static_parameters
from verulaw.generators.invariants.redundancy import is_costly
from verulaw.generators.invariants.spec_calls import find_unused_functions
from verulaw.limits import LIMITS
from verulaw.logic.formulas import (
    TRUE,
    GuardedQuantifier,
    build_conjunction,
    build_disjunction,
    is_bound_on,
    negate_formula,
    split_implication,
)
from verulaw.logic.terms import get_arguments, get_callee_name, is_binary
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_name, replace_terms
from verulaw.syntax.views import Binary


class _Definition(NamedTuple):
    variable: Node
    value: Node
    indices: GuardedQuantifier | None  # for a sequence that is defined by element


def find_irrelevant_candidates(loop: LoopContext) -> list[Node]:
    """Return the candidates that a first search can omit. The user's own clauses are not among them."""
    costly = [candidate for candidate in loop.candidates if is_costly(candidate) and loop.clauses[candidate].term]
    own = [candidate for candidate in costly if not loop.clauses[candidate].template.is_frame]
    definitions = _select_definitions(loop)
    defined_names = _find_defined_names(loop, definitions)
    irrelevant = [c for c in own if c not in definitions and _is_theorem(loop, c, defined_names)]
    irrelevant += _find_extremum_claims(loop, [c for c in own if c not in (*definitions, *irrelevant)])
    irrelevant += _find_excess_equations(loop, [c for c in own if c not in (*definitions, *irrelevant)], definitions)
    irrelevant += _find_narrower_implications(loop, [c for c in own if c not in irrelevant])
    irrelevant += _find_duplicates(loop, [c for c in costly if c not in irrelevant])
    return [*irrelevant, *_find_unused_outer_facts(loop, costly, irrelevant)]


def _find_defined_names(loop: LoopContext, definitions: dict[Node, _Definition]) -> set[str]:
    """Return the modified variables that `definitions` determine."""
    ranges = defaultdict[Node, list[GuardedQuantifier | None]](list)
    unused_names = set(map(get_callee_name, find_unused_functions(loop.context)))  # no goal says what they mean
    for definition in definitions.values():
        if unused_names.isdisjoint(map(get_callee_name, definition.value.find("call"))):
            ranges[definition.variable].append(definition.indices)
    return {variable.text for variable, spans in ranges.items() if _covers_elements(loop, variable, spans)}


def is_fully_defined(loop: LoopContext) -> bool:
    """Return whether the candidates so far determine the whole state of a loop that only its counter ends.

    A copy of a sequence is excepted, since a spec function needs an equation between the whole sequences.
    """
    definitions = _select_definitions(loop)
    known_names = _find_defined_names(loop, definitions) | _get_counter_names(loop)
    is_copy = any(definition.value.kind == "index" for definition in definitions.values())
    return runs_to_limit(loop) and not is_copy and known_names.issuperset(map(get_root_name, loop.write_set))


def _get_counter_names(loop: LoopContext) -> set[str]:
    return {counter.term.text for counter in loop.counters if counter.stride and counter.term.kind == "name"}


def runs_to_limit(loop: LoopContext) -> bool:
    """Return whether the only exit of `loop` is the limit of a counter, so that reaching a value of it says nothing."""
    has_limit = any(counter.stride and counter.term in loop.guard.walk() for counter in loop.bounded_counters)
    has_jump = any(node.text != "continue" for node in loop.node.find("jump", "try"))
    return has_limit and not has_jump and is_binary(loop.guard, "<", "<=", ">", ">=", "!=")


def _parse_definition(loop: LoopContext, candidate: Node) -> _Definition | None:
    """Recognise `v == e`, `v + e == total`, and `v[k] == e` for all `k` of a range, where `e` does not read `v`."""
    forall = GuardedQuantifier.from_forall(candidate, 1)
    equation = forall.claim if forall else candidate
    if not is_binary(equation, "==", "<==>"):
        return None
    subject, value = equation.children
    if forall:
        element = build_term("$0[$1]", variable := next(iter(subject.children), subject), forall.variables[0])
        if subject != element or not all(is_bound_on(guard, forall.variables) for guard in forall.guards):
            return None
    elif is_binary(subject, "+"):
        variable, value = Binary(subject).left, build_term("$0 - $1", value, Binary(subject).right)
    else:
        variable = subject
    is_state = variable.kind == "name" and variable in loop.write_set and variable not in loop.index_terms
    return _Definition(variable, value, forall) if is_state and not reads_current(value, variable) else None


def _select_definitions(loop: LoopContext) -> dict[Node, _Definition]:
    """Return the best definitions of each variable and range, by candidate."""
    aliases, selected = loop.aliases, dict[Node, _Definition]()
    parsed = {c: definition for c in loop.candidates if (definition := _parse_definition(loop, c))}
    forms = defaultdict[tuple[Node, ...], set[Node]](set)
    for candidate, definition in sorted(parsed.items(), key=lambda item: _opposes_definition(loop, *item)):
        guards = definition.indices.guards if definition.indices else ()
        similar = forms[definition.variable, *(replace_terms(guard, aliases) for guard in guards)]
        form = canonicalise_claim(replace_terms(candidate, aliases))
        max_count = 1 if _opposes_definition(loop, candidate, definition) else LIMITS.definitions_per_variable
        if form not in similar and len(similar) < max_count:
            similar.add(form)
            selected[candidate] = definition
    return selected


def _opposes_definition(loop: LoopContext, candidate: Node, definition: _Definition) -> bool:
    """Return whether only static parameters of a recursive call vary, so that unfolding it shows no step."""
    indices = set(map(make_name, definition.indices.variables if definition.indices else ()))
    for call in find_recursive_applications(loop.context, [candidate], loop.scope):
        function = loop.context.elaborator.resolve_callee(call, loop.scope)
        varying = {
            index
            for index, argument in enumerate(get_arguments(call))
            if loop.is_modified(argument) or not indices.isdisjoint(argument.walk())
        }
        if function and varying and varying <= find_static_parameters(function):
            return True
    return False


def _covers_elements(loop: LoopContext, sequence: Node, spans: list[GuardedQuantifier | None]) -> bool:
    """Return whether each index of `sequence` is in one of `spans` in the sampled states. None covers them all."""
    index, cases = make_name(loop.choose_bound_variable()), list[Node]()
    for span in spans:
        if not span:
            return True
        cases.append(replace_terms(build_conjunction(span.guards), {make_name(span.variables[0]): index}))
    covered = build_disjunction(cases)
    return loop.head_states.satisfies_formula(
        build_term("forall|$0: int| 0 <= $0 < $1.len() ==> $2", index, sequence, covered)
    )


def _is_theorem(loop: LoopContext, candidate: Node, defined_names: set[str]) -> bool:
    """Return whether `candidate` follows from the definitions. Goals and bounds are needed even so."""
    template, (premises, _) = loop.clauses[candidate].template, split_implication(candidate)
    if not (names := _get_state_names(loop, candidate)):
        return runs_to_limit(loop)
    is_goal = template.weakens_goal and all(
        not loop.is_modified(p) or get_free_names(p).isdisjoint(names) for p in premises
    )
    is_needed = is_goal or template.refines_outer_loop or template.bounds_values
    return names <= defined_names and not is_needed


def _find_extremum_claims(loop: LoopContext, candidates: list[Node]) -> Iterator[Node]:
    """If goals say that a variable bounds some values and equals one of them, yield the other claims about it alone."""
    goals = [candidate for candidate in candidates if loop.clauses[candidate].template.weakens_goal]
    operands = defaultdict[str, set[Node]](set)
    for quantified in filter(None, (GuardedQuantifier.from_formula(split_implication(goal)[1]) for goal in goals)):
        operands[quantified.keyword].update(quantified.claim.children if quantified.claim.kind == "binary" else ())
    extrema = {term.text for term in operands["forall"] & operands["exists"] if term in loop.write_set}
    for candidate in candidates:
        template = loop.clauses[candidate].template
        is_needed = template.weakens_goal or template.refines_outer_loop
        if not is_needed and frozenset() < _get_state_names(loop, candidate) <= extrema and candidate.find("quant"):
            yield candidate


def _get_state_names(loop: LoopContext, candidate: Node) -> frozenset[str]:
    """Return the modified variables of `candidate`, except those that only count iterations."""
    return get_free_names(candidate) & {*map(get_root_name, loop.write_set)} - _get_counter_names(loop)


def _find_excess_equations(
    loop: LoopContext, candidates: list[Node], definitions: dict[Node, _Definition]
) -> Iterator[Node]:
    """Yield the equations about a recursive function beyond the first few, since each makes the solver unfold it."""
    counts = Counter[frozenset[str]]()
    for candidate in (*definitions, *candidates):
        calls = find_recursive_applications(loop.context, [candidate], loop.scope)
        is_equation = is_binary(split_implication(candidate)[1], "==") and not candidate.find("quant")
        if calls and is_equation and (candidate in definitions or not loop.clauses[candidate].template.weakens_goal):
            counts[names := frozenset(map(get_callee_name, calls))] += 1
            if counts[names] > LIMITS.equations_per_function and candidate not in definitions:
                yield candidate


def _find_narrower_implications(loop: LoopContext, candidates: list[Node]) -> Iterator[Node]:
    """Yield each `p ==> q` for which another candidate claims `q` under a premise that `p` implies in the samples."""
    premises = {candidate: build_conjunction(split_implication(candidate)[0]) for candidate in candidates}
    samples = {premise: loop.head_states.filter_states(premise) for premise in set(premises.values())}
    wider_premises = defaultdict[Node, list[Node]](list)
    for candidate in sorted(candidates, key=lambda term: -len(samples[premises[term]].states)):
        premise, (_, conclusion) = premises[candidate], split_implication(candidate)
        wider = wider_premises[canonicalise_claim(negate_formula(negate_formula(conclusion)))]
        if premise != TRUE and any(map(samples[premise].satisfies_formula, wider)):
            yield candidate
        wider.append(premise)


def _find_duplicates(loop: LoopContext, candidates: list[Node]) -> Iterator[Node]:
    """Yield the candidates that repeat an earlier one up to aliases, or that state it for a scalar's entry value."""
    aliases = {term: other for term, other in loop.aliases.items() if not loop.is_modified(term)}
    scalars = {make_name(name): place for name, place in loop.snapshots.items() if place in loop.all_integer_terms}
    forms = set[Node]()
    for candidate in candidates:
        is_frame = loop.clauses[candidate].template.is_frame
        current = replace_terms(candidate, scalars) if is_frame and candidate.find("quant") else candidate
        if forms.isdisjoint(canonicalise_claim(replace_terms(term, aliases)) for term in (candidate, current)):
            forms |= {canonicalise_claim(replace_terms(candidate, aliases))} - {TRUE}  # it states an alias itself
        else:
            yield candidate


def _find_unused_outer_facts(loop: LoopContext, costly: list[Node], irrelevant: list[Node]) -> Iterator[Node]:
    """Yield the outer loop's candidates about variables that `loop` never reads. Verus retains them by itself."""
    if not loop.outer_loops or any(node.text not in ("break", "continue") for node in loop.node.find("jump", "try")):
        return
    own = (c for c in costly if c not in irrelevant and loop.is_modified(c) and not is_binary(c, "==>"))
    used_names = {node.text for node in loop.node.find("name")}.union(*map(get_free_names, own))
    outer_names = {get_root_name(place) for outer in loop.outer_loops for place in outer.write_set}
    for candidate in costly:
        if loop.clauses[candidate].template.is_frame and not loop.is_modified(candidate):
            yield from [candidate] if get_free_names(candidate) & outer_names - used_names else []
