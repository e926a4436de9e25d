"""Instances of quantified hypotheses whose triggers the goal lacks, and witnesses for existential goals."""

from functools import lru_cache, partial, reduce
from itertools import combinations, zip_longest
from math import ceil

from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.facts import Universal
from verulaw.generators.tactics.instantiation import (
    UNFORCED_FACTOR,
    Schema,
    ScoredArguments,
    declare_variables,
    extract_patterns,
)
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.formulas import (
    apply_polarity,
    build_conjunction,
    build_implication,
    complement_formula,
    get_conjuncts,
    split_clauses,
    split_implication,
)
from verulaw.logic.patterns import list_constructors
from verulaw.logic.terms import get_bound_types, is_binary, is_method_call, iter_subterms
from verulaw.logic.triggers import select_trigger_groups
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, get_free_names, make_binary, make_name, make_number, substitute_names
from verulaw.syntax.views import MethodCall, Quantifier

Variables = tuple[tuple[str, Node], ...]  # each with its type
LOCAL_BONUS = 4.0  # a system's invariant has many quantifiers, and few of them concern one goal


@register_tactic("instance", Stage.CHAIN, 20, instantiates_quantifiers=True)
def instantiate_quantifiers(state: TacticState) -> None:
    facts, ranked = state.facts, list[tuple[float, Universal, tuple[Node, ...]]]()
    for universal in [u for u in facts.universals if not facts.is_forced(u.formula, not u.is_positive)]:
        weight = 1 if facts.is_forced(universal.formula, universal.is_positive) else UNFORCED_FACTOR
        needs_witness = universal.from_goal and not universal.is_positive
        options = [(score * weight, terms) for score, terms in _find_options(state, universal, needs_witness)]
        if needs_witness and (weight == 1 or len(universal.conditions) <= 1):
            _try_witnesses(state, universal, options, weight)
        else:
            best = options[: LIMITS.instances_per_quantifier[state.effort]]
            bonus = LOCAL_BONUS if universal in facts.local_universals else 0
            ranked += [
                (score + bonus, universal, terms)
                for score, terms in best
                if score >= LIMITS.min_instance_score[state.effort]
            ]
    for _, universal, terms in sorted(ranked, key=lambda entry: -entry[0])[: state.scale_limit(LIMITS.instance_count)]:
        state.run_inference(partial(_emit_instance, universal=universal, terms=terms))


def _find_options(state: TacticState, universal: Universal, needs_witness: bool) -> list[ScoredArguments]:
    formula = universal.formula
    schema = _build_schema(state.shared, formula, _get_free_variables(state, formula))
    extra_keys = [
        [*map(state.facts.get_key, _suggest_integers(state, universal, variable, needs_witness))]
        for variable in get_bound_types(formula)
    ]
    options = state.instantiator.find_arguments(schema, extra_keys)
    return [
        (score, terms)
        for score, terms in options
        if not state.is_visited((formula, terms)) and not state.starts_matching_loop(formula, terms)
    ]


def _get_free_variables(state: TacticState, formula: Node) -> Variables:
    return tuple((v, state.scope[v]) for v in sorted(get_free_names(formula)) if v in state.scope)


def _construct_witnesses(state: TacticState, formula: Node) -> list[tuple[Node, ...]]:
    """Return values for an `exists` over one tuple or datatype: each constructor, with arguments found by matching."""
    type_, *other_types = get_bound_types(formula).values()
    ranked: list[tuple[int, float, Node]] = []
    for constructor, field_types in () if other_types else list_constructors(state.elaborator, type_):
        variables = declare_variables(field_types)
        schema = _build_schema(state.shared, formula, _get_free_variables(state, formula), constructor, (*field_types,))
        options = state.instantiator.find_arguments(schema) if variables else [(0.0, ())]
        for rank, (score, terms) in enumerate(options[: LIMITS.instances_per_quantifier[state.effort]]):
            values = {v: state.coerce_term(term, variables[v]) for v, term in zip(variables, terms, strict=True)}
            ranked.append((rank, -score, substitute_names(constructor, values)))
    ranked.sort(key=lambda entry: entry[:2])
    return [(witness,) for _, _, witness in ranked[: state.scale_limit(LIMITS.constructed_witness_count)]]


def _try_witnesses(state: TacticState, universal: Universal, options: list[ScoredArguments], weight: float) -> None:
    """Interleave the witnesses that match a fact, those built from other witnesses and, the first time, all others."""
    witness_names = frozenset().union(*map(get_free_names, state.facts.hypothesis_witnesses))
    derived = [
        terms for _, terms in options if all(get_free_names(t) and get_free_names(t) <= witness_names for t in terms)
    ]
    matching = [terms for score, terms in options if score >= 1]
    others = []
    if state.mark_visited(universal):
        others = [terms for _, terms in options]
        _emit_other_triggers(state, universal)
    ranked = dict.fromkeys(terms for row in zip_longest(matching, derived, others) for terms in row if terms)
    constructed = _construct_witnesses(state, universal.formula) if state.generation < 2 else []
    for terms in [*list(ranked)[: ceil(state.scale_limit(LIMITS.witness_count) * weight)], *constructed]:
        state.run_inference(partial(_emit_instance, universal=universal, terms=terms))


def _emit_other_triggers(state: TacticState, universal: Universal) -> None:
    """Restate an `exists` with triggers from its other conjuncts, so that the solver finds witnesses in those."""
    parameters, triggers, body = universal.formula.children
    marked = {term for group in triggers.children for term in group.children}
    rest = build_conjunction(part for part in get_conjuncts(body) if marked.isdisjoint(part.walk()))
    if marked and (groups := select_trigger_groups(get_bound_types(universal.formula), rest)):
        triggers = triggers.with_children(Node("triggers", "trigger", group) for group in groups)
        conditions = (condition for condition in universal.conditions if not state.facts.is_certain(condition))
        restated = universal.formula.with_children((parameters, triggers, body))
        state.emit_assert(build_implication(conditions, restated))


@lru_cache(maxsize=2048)
def _build_schema(
    shared: TacticContext,
    formula: Node,
    free_variables: Variables,
    constructor: Node = NONE,
    field_types: tuple[Node, ...] = (),
) -> Schema:
    """With `constructor`, that is the value of the only bound variable, and its fields are the schema's variables."""
    bound_types = get_bound_types(formula)
    variables = declare_variables(field_types if constructor else bound_types.values())
    values = [constructor] if constructor else map(make_name, variables)
    scope, renaming = dict(free_variables) | variables, dict(zip(bound_types, values, strict=True))
    body = shared.elaborator.normalise_term(Quantifier(formula).body, scope, renaming)
    patterns = extract_patterns(shared, [body], formula.text == "forall", scope, LIMITS.pattern_unfolding_depth)
    return Schema(tuple(variables.values()), patterns)


def _suggest_integers(state: TacticState, universal: Universal, variable: str, needs_witness: bool) -> list[Node]:
    """Return values for `variable` that matching misses: the ends of its range, and combinations of other witnesses."""
    bound_types, body = get_bound_types(universal.formula), Quantifier(universal.formula).body
    type_ = bound_types[variable]
    if not types.is_integer(type_):
        return []
    values = [make_number(0)] if type_ == types.NAT else []
    for guard in split_implication(body)[0] if universal.is_positive else get_conjuncts(body):
        is_bound = is_binary(guard, "<", "<=") and make_name(variable) in guard.children
        if is_bound and bound_types.keys() & get_free_names(guard) == {variable}:
            lower, upper = guard.children
            end, inwards = (lower, "$0 + 1") if upper == make_name(variable) else (upper, "$0 - 1")
            values.append(build_term(inwards, end) if guard.text == "<" else end)
    if not needs_witness:
        return values
    witnesses = [witness for witness in state.facts.hypothesis_witnesses if state.facts.get_type(witness) == type_]
    del witnesses[: -LIMITS.combined_witness_count]
    if witnesses:
        values.append(reduce(lambda a, b: make_binary("+", a, b), witnesses))
    values += [*witnesses, *(make_binary("+", a, b) for a, b in combinations(witnesses, 2))]
    pushes = (term for term in iter_subterms(body, frozenset(bound_types)) if is_method_call(term, "push"))
    values += [build_term("$0.len()", MethodCall(push).receiver) for push in pushes]
    values += [build_term(template, witness) for witness in witnesses for template in ("$0 + 1", "$0 - 1")]
    return values + [make_binary("*", a, b) for a, b in combinations(witnesses, 2) if type_ == types.INT]


def _emit_instance(state: TacticState, universal: Universal, terms: tuple[Node, ...]) -> None:
    facts, pairs = state.facts, zip(get_bound_types(universal.formula).items(), terms, strict=True)
    values = {variable: state.coerce_term(term, type_) for (variable, type_), term in pairs}
    instance = state.normalise_term(Quantifier(universal.formula).body, values)
    if not state.mark_visited((universal.formula, terms)) or not instance or instance.size > LIMITS.instance_size:
        return
    if facts.is_forced(instance, universal.is_positive) and instance.kind != "binary":
        return
    premises, conclusion = split_implication(instance)
    disjuncts = [*map(complement_formula, premises), *([conclusion] if universal.is_positive else [])]
    if any(is_binary(disjunct, "==") and len(set(disjunct.children)) == 1 for disjunct in disjuncts):
        return
    conditions = [condition for condition in universal.conditions if not facts.is_certain(condition)]
    if not universal.is_positive and len(conditions) == 1:
        if universal.from_goal and state.reserve_speculative_step():
            state.emit_assert(instance)
        state.emit_assert(make_binary("==>", instance, complement_formula(conditions[0])))
    else:
        premises, conclusion = split_implication(apply_polarity(instance, universal.is_positive))
        guards = [*conditions, *(premise for premise in premises if not facts.is_certain(premise))]
        if guards and state.reserve_speculative_step():
            state.emit_assert(conclusion)
        state.emit_assert(build_implication(split_clauses(guards), conclusion))
    with facts.record_source(universal.formula):
        facts.assume_instance(universal, instance, not conditions)
