"""Emission of a lemma call, and addition of its postconditions to the facts."""

import re
from collections.abc import Mapping, Sequence

from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.matching import strip_binder_sizes
from verulaw.generators.tactics.state import TacticState
from verulaw.logic.formulas import build_conjunction, build_implication, get_conjuncts, split_clauses
from verulaw.logic.terms import APPLICATIONS, iter_subterms, strip_references, strip_suffix
from verulaw.logic.unfolding import get_type_parameters
from verulaw.semantics import types
from verulaw.semantics.symbol_table import is_method
from verulaw.syntax import NONE, Function, Node, format_node
from verulaw.syntax.bounds import find_bound_paths
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import get_bound_names, get_free_names, make_binary, make_name
from verulaw.syntax.views import Call, Parameter


def build_lemma_call(
    shared: TacticContext,
    lemma: Function,
    arguments: Sequence[Node],
    type_arguments: Sequence[Node] = (),
    self_type: Node = NONE,
) -> Node:
    """`self_type` selects the impl of a trait's lemma that has no receiver."""
    turbofish = f"::<{', '.join(map(format_node, type_arguments))}>" if type_arguments else ""
    arguments = [
        strip_suffix(argument) if types.is_integer(Parameter(parameter).type_) else argument
        for argument, parameter in zip(arguments, lemma.parameters, strict=True)
    ]
    if is_method(lemma):
        return Node("method", lemma.name + turbofish, (strip_references(arguments[0]), *arguments[1:]))
    path = shared.symbol_table.get_call_path(lemma, shared.function)
    if self_type:
        written = format_node(self_type)
        path = f"<{written}>::{lemma.name}" if self_type.children else f"{written}::{lemma.name}"
    return Node("call", "", (make_name(path + turbofish), *arguments))


def get_uninferable_generics(lemma: Function) -> list[str]:
    """Return the type parameters of `lemma` that occur in no parameter's type."""
    inferable = {node.text for parameter in lemma.parameters for node in parameter.walk()}
    return [variable for variable in get_type_parameters(lemma) if variable not in inferable]


def apply_lemma(
    state: TacticState,
    lemma: Function,
    terms: Sequence[Node],
    generics: Mapping[str, Node] | None = None,
    is_likely: bool = False,
) -> None:
    """Call `lemma` under its preconditions. The unguarded call is more readable, so it is emitted too within limits."""
    elaborator, facts = state.elaborator, state.facts
    signature = elaborator.instantiate_signature(lemma, list(map(facts.get_type, terms)))
    arguments = [state.coerce_term(term, type_) for term, type_ in zip(terms, signature.parameters, strict=True)]
    known_types = {**signature.generics, **(generics or {})}
    type_arguments = [known_types[v] for v in get_type_parameters(lemma)] if get_uninferable_generics(lemma) else []
    self_types = [known_types.get("Self", NONE)] if lemma.owner.kind == "trait" and not is_method(lemma) else []
    if not all(map(types.is_known, [*type_arguments, *self_types])) or not _meets_bounds(state, lemma, known_types):
        return
    call = build_lemma_call(state.shared, lemma, arguments, type_arguments, *self_types)
    contract = state.shared.symbol_table.get_contract(lemma)
    requires = [elaborator.instantiate_clause(lemma, c, arguments, state.scope, generics) for c in contract.requires]
    guards = [conjunct for conjunct in split_clauses(requires) if not _is_established(state, conjunct)]
    if any(facts.is_forced(guard, False) or _is_only_in_goal(state, guard) for guard in guards):
        return
    is_guarded = bool(guards) and all(requires)
    if not is_guarded or ((is_likely or _are_plausible(state, guards)) and state.reserve_speculative_step()):
        state.emit_step("{};", call)
    if is_guarded:
        state.emit_step("{};", call, guard=build_conjunction(guards))
    for clause in contract.ensures:
        if get_free_names(clause).isdisjoint(get_bound_names(contract.result)) and (
            conclusion := elaborator.instantiate_clause(lemma, clause, arguments, state.scope, generics)
        ):
            _equate_closures(state, conclusion)
            with facts.record_source(lemma):
                facts.assume_formula(build_implication(guards, conclusion))


def _equate_closures(state: TacticState, conclusion: Node) -> None:
    """Equate each closure of `conclusion` that applies a closure with the known one that it reduces to."""
    facts = state.facts
    for closure in (term for term in iter_subterms(conclusion) if term.kind == "closure"):
        applied = [call.callee for call in map(Call, closure.find("call")) if call.callee.kind == "closure"]
        for key in facts.keys_by_head.get(("closure", ""), ()) if applied else ():
            if key != facts.get_key(closure) and strip_binder_sizes(key) == strip_binder_sizes(facts.get_key(closure)):
                equation = make_binary("=~=", closure, state.shared.canonicaliser.get_term(key))
                state.emit_assert(equation)
                facts.assume_formula(equation)


def _is_only_in_goal(state: TacticState, guard: Node) -> bool:
    """Return whether `guard` is a call that the goal needs and no hypothesis has, so the lemma would be circular."""
    literals, key = state.facts.literals, state.facts.get_key(guard)
    is_recursive = state.elaborator.find_recursive_definition(guard, state.scope)
    return bool(is_recursive) and literals.get((key, False), False) and (key, True) not in literals


def _is_established(state: TacticState, formula: Node) -> bool:
    facts = state.facts
    return all(facts.is_certain(c) or state.inequalities.is_implied(facts.get_key(c)) for c in get_conjuncts(formula))


def _meets_bounds(state: TacticState, lemma: Function, type_arguments: Mapping[str, Node]) -> bool:
    """Return False if one of `type_arguments` certainly lacks a trait that `lemma` requires of it."""
    return all(
        state.shared.symbol_table.may_satisfy_bound(type_, bound, lemma, state.shared.function)
        for variable, type_ in type_arguments.items()
        if types.is_known(type_) and variable != "Self"
        for bound in find_bound_paths(lemma, types.make_type(variable))
    )


def is_callable(state: TacticState, lemma: Function, terms: Sequence[Node]) -> bool:
    """Return False for a trait's lemma whose receiver lacks the trait, or that would close a recursion in the impl."""
    if lemma.owner.kind != "trait" or not is_method(lemma):
        return True
    target, symbol_table, type_ = state.shared.function, state.shared.symbol_table, state.get_value_type(terms[0])
    owner, _, member = type_.text.partition("::")
    if member and owner in target.generic_names and not _has_bound(state, type_):
        return False
    callees = symbol_table.find_methods(type_, lemma.name, target) if type_ else []
    excluded = state.shared.context.problem.excluded_lemmas
    if any(callee.owner is target.owner and (callee is target or callee in excluded) for callee in callees):
        return False
    return not type_ or bool(callees)


def _has_bound(state: TacticState, associated_type: Node) -> bool:
    """Return whether the target, or the declaration of `associated_type` in a trait, requires any trait of it."""
    declaration = re.compile(rf"\btype {get_last_segment(associated_type.text)}\s*:".encode())
    sources = state.shared.symbol_table.crate.files.values()
    return bool(find_bound_paths(state.shared.function, associated_type)) or any(map(declaration.search, sources))


def _are_plausible(state: TacticState, guards: Sequence[Node]) -> bool:
    """Return whether each predicate in `guards` occurs positively in the facts. The solver decides the other guards."""
    predicates = (guard for guard in guards if guard.kind in APPLICATIONS)
    return all((state.facts.get_key(predicate), True) in state.facts.literals for predicate in predicates)
