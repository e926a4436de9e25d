"""Facts that need no search for arguments: lemmas with no parameters or only `self`, and broadcast groups."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from verulaw.generators.tactics.lemma_calls import apply_lemma, get_uninferable_generics
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.collection_axioms import get_family
from verulaw.logic.patterns import get_struct_fields
from verulaw.logic.terms import get_binder_names
from verulaw.semantics import types
from verulaw.semantics.premise_selection import (
    collect_goal_symbols,
    list_used_lemmas,
    rank_lemmas,
    select_groups,
    select_lemmas,
)
from verulaw.semantics.symbol_table import is_method
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import Function, Node, format_node
from verulaw.syntax.function import get_members
from verulaw.syntax.terms import make_name
from verulaw.syntax.views import Impl, MethodCall, Parameter

_OBSERVERS = frozenset({"len", "contains", "contains_key", "count", "dom"})
_AXIOMATISED_METHODS = _OBSERVERS | {
    *"push insert remove update last first subrange take skip drop_last drop_first add view index".split()
}


@register_tactic("standing lemma", Stage.SETUP, 20)
def call_nullary_lemmas(state: TacticState) -> None:
    lemmas = state.shared.lemmas
    for lemma in _select_relevant(state, _select_connected(state, [lemma for lemma in lemmas if not lemma.parameters])):
        if lemma.owner.kind == "impl" and lemma.owner is not state.shared.function.owner and lemma.generic_names:
            continue
        if _may_need_target_impl(state, lemma) or (state.effort < 2 and _is_explosive(lemma)):
            continue
        find_generics = _find_self_types if lemma.owner.kind == "trait" else _find_type_arguments
        for generics in find_generics(state, lemma)[: LIMITS.lemma_type_argument_count[state.effort]]:
            apply_lemma(state, lemma, (), generics)
    methods = _select_relevant(state, [lemma for lemma in lemmas if len(lemma.parameters) == 1 and is_method(lemma)])
    places = list(_iter_places(state)) if methods else []
    for lemma in methods:
        receivers = [place for place in places if get_family(state.facts.get_type(place)) == lemma.owner.text]
        for receiver in receivers[: LIMITS.lemma_receiver_count]:
            apply_lemma(state, lemma, [receiver], is_likely=True)


@register_tactic("customary lemma", Stage.SETUP, 25)
def call_customary_lemmas(state: TacticState) -> None:
    """Call the vstd lemmas without parameters that the crate's other proofs call most. A macro may hide their terms."""
    if not (lemma_count := LIMITS.customary_lemma_count[state.effort]):
        return
    symbol_table = state.shared.symbol_table
    lemmas = (lemma for name in list_used_lemmas(symbol_table) for lemma in symbol_table.find_vstd_functions(name))
    nullary = (lemma for lemma in lemmas if not (lemma.parameters or lemma.generic_names or lemma.owner))
    for lemma in islice(nullary, lemma_count):
        apply_lemma(state, lemma, ())


@register_tactic("broadcast", Stage.SETUP, 30)
def broadcast_lemmas(state: TacticState) -> None:
    shared = state.shared
    for lemma in _select_relevant(state, [lemma for lemma in shared.lemmas if "broadcast" in lemma.qualifiers]):
        if not lemma.owner or not Impl(lemma.owner).generics.children:
            path = shared.symbol_table.get_call_path(lemma, shared.function).replace("Self", lemma.owner.text)
            state.emit_step("broadcast use {};", make_name(path))
    if not state.effort and shared.function.mode != "exec":
        return
    facts = state.goal_facts
    calls = (MethodCall(term) for term in facts.iter_terms() if term.kind == "method")
    used = {(get_family(facts.get_type(call.receiver)), call.name) for call in calls}
    methods = {method for _, method in used}
    for lemma in _select_vstd_broadcasts(state, methods):
        state.emit_step("broadcast use {};", make_name("::".join(lemma.path[-2:] if lemma.owner else lemma.path)))
    groups = select_groups(shared.symbol_table, methods, {family for family, _ in used}) if state.effort == 2 else []
    for path in groups[: LIMITS.vstd_broadcast_count]:
        state.emit_step("broadcast use {};", make_name(path))


def _select_vstd_broadcasts(state: TacticState, methods: set[str]) -> list[Function]:
    """Return the best of vstd's optional broadcast lemmas about `methods` that go beyond the axiomatised ones."""
    shared, known = state.shared, methods | _OBSERVERS
    if not (defined := methods - _AXIOMATISED_METHODS):
        return []
    lemmas = []
    for lemma in select_lemmas(shared.symbol_table, dict.fromkeys(sorted(defined), 1.0), shared.function):
        symbols = frozenset().union(*map(collect_symbols, lemma.get_clauses("ensures")))
        if lemma.in_vstd and "broadcast" in lemma.qualifiers and symbols <= known and symbols & defined:
            lemmas.append(lemma)
    return lemmas[: LIMITS.vstd_broadcast_count]


def _select_connected(state: TacticState, lemmas: list[Function]) -> list[Function]:
    """Below the highest effort, omit the `lemmas` that share no function with the target or with another such lemma.

    Code uses the specifications of operators without naming them, so a lemma only about other crates' functions stays.
    """
    if state.effort == 2 or not lemmas:
        return lemmas
    shared = state.shared
    reachable = shared.find_reachable_functions([state.claim, *state.premises], LIMITS.fact_unfolding_depth)
    known = {*collect_goal_symbols(shared.symbol_table, shared.function), *(function.name for function in reachable)}
    symbols = {lemma: collect_symbols(lemma.clauses) - _AXIOMATISED_METHODS for lemma in lemmas}
    known.update(*[mentioned for mentioned in symbols.values() if mentioned & known])
    on_operators = (lemma for lemma in lemmas if not lemma.generic_names and shared.function.mode == "exec")
    kept = {lemma for lemma in on_operators if not any(map(shared.symbol_table.find_own_functions, symbols[lemma]))}
    return [lemma for lemma in lemmas if not symbols[lemma] or symbols[lemma] & known or lemma in kept]


def _is_explosive(lemma: Function) -> bool:
    """Return whether a quantifier of `lemma` has so many variables that its instances exhaust most rlimits."""
    return any(len(get_binder_names(node)) > LIMITS.standing_variable_count for node in lemma.clauses.find("quant"))


def _may_need_target_impl(state: TacticState, lemma: Function) -> bool:
    """Return whether `lemma` is about the target's trait on another type. Verus rejects a cycle through the impls."""
    target = state.shared.function
    if not target.trait or lemma.owner.kind == "trait" or lemma.owner.text in ("", target.owner.text):
        return False
    return not collect_symbols(lemma.clauses).isdisjoint(member.text for member in get_members(target.owner))


def _find_self_types(state: TacticState, lemma: Function) -> list[dict[str, Node]]:
    """Return the target's type parameters, and the types in its scope, for which the trait's `lemma` can be called."""
    symbol_table, target = state.shared.symbol_table, state.shared.function
    used = (part for place in _iter_places(state) for part in state.get_value_type(place).find("type"))
    types_ = dict.fromkeys([*map(types.make_type, target.generic_names), *filter(types.is_known, used)])
    return [
        {"Self": type_}
        for type_ in types_
        if symbol_table.implements_trait(type_, lemma, target)
        and symbol_table.resolve_function(f"<{format_node(type_)}>::{lemma.name}", target) is not target
    ]


def _select_relevant(state: TacticState, lemmas: list[Function]) -> list[Function]:
    if len(lemmas) <= LIMITS.nullary_lemma_count:
        return lemmas
    shared = state.shared
    reachable = shared.find_reachable_functions([state.claim, *state.premises], LIMITS.related_function_depth)
    goal_symbols = collect_symbols(state.claim).union(function.name for function in reachable)
    return rank_lemmas(shared.symbol_table, lemmas, goal_symbols, shared.function)[: LIMITS.nullary_lemma_count]


def _iter_places(state: TacticState) -> Iterator[Node]:
    """Yield the variables in scope and their nested fields."""
    places = [make_name(variable) for variable in state.scope]
    for _ in range(LIMITS.goal_field_depth):
        yield from places
        places = [
            Node("field", field.name, (place,))
            for place in places
            for field in get_struct_fields(state.elaborator, state.get_value_type(place))
        ]


def _find_type_arguments(state: TacticState, lemma: Function) -> list[dict[str, Node]]:
    """Return type arguments for which the quantifiers of `lemma` range over a type in the facts, the goal's first."""
    variables = get_uninferable_generics(lemma)
    if not variables:
        return [{}]
    bound_types = dict.fromkeys(Parameter(parameter).type_ for parameter in lemma.clauses.find("param"))
    patterns = [type_ for type_ in bound_types if type_.children] or [types.make_type(variables[0])]
    facts, symbols = state.goal_facts, collect_symbols(lemma.clauses) - _AXIOMATISED_METHODS
    calls = [term for term in facts.iter_terms() if term.kind == "method" and term.text in symbols]
    operands = (operand for call in calls for operand in call.children)
    used_types = [types.strip_references(facts.get_type(operand)) for operand in operands] or _list_used_types(state)
    if calls and not any(pattern.children for pattern in patterns):  # the variable stands for an element
        used_types = [element for type_ in used_types for element in type_.children]
    solutions: list[dict[str, Node]] = []
    parts = dict.fromkeys(part for used_type in used_types for part in used_type.walk())
    for type_ in (part for part in parts if types.is_known(part) and state.shared.can_write_term(part)):
        for pattern in patterns:
            values: dict[str, Node] = {}
            if (
                types.unify_types(pattern, type_, variables, values)
                and len(values) == len(variables)
                and values not in solutions
            ):
                solutions.append(values)
    bounded = [variable for variable in variables if f"{variable}:" in lemma.generics.text + lemma.bounds.text]
    target_generics = state.shared.function.generic_names
    return sorted(solutions, key=lambda values: any(values[v].text not in target_generics for v in bounded))


@lru_cache(maxsize=1)
def _list_used_types(state: TacticState) -> list[Node]:
    facts = state.goal_facts
    used_types = [types.strip_references(facts.get_type(term)) for term in (*facts.iter_terms(), *_iter_places(state))]
    for universal in facts.universals:
        used_types += _iter_access_types(state.elaborator, universal.formula, facts.scope)
    return list(dict.fromkeys(used_types))


def _iter_access_types(inferrer: TypeInferrer, node: Node, scope: Scope) -> Iterator[Node]:
    """Yield the type of each view, field access and method call in `node`."""
    if node.kind in ("view", "field", "method"):
        yield types.strip_references(inferrer.infer_type(node, scope))
    for child, child_scope in inferrer.get_scoped_children(node, scope):
        yield from _iter_access_types(inferrer, child, child_scope)
