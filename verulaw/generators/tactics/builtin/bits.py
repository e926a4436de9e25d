"""Bit operations, by `bit_vector`."""

from collections.abc import Iterator
from itertools import combinations, islice

from verulaw.generators.arithmetic.bit_fragment import FragmentTranslator, contains_bitwise, is_bitwise
from verulaw.generators.tactics.premises import (
    collect_atoms,
    find_small_ranges,
    select_premise_sets,
)
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.script import is_placeholder
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value
from verulaw.logic.bit_operations import SHIFTS, list_arithmetic_forms
from verulaw.logic.formulas import (
    build_conjunction,
    build_disjunction,
    build_implication,
    split_clauses,
    split_implication,
)
from verulaw.logic.terms import (
    build_cast,
    get_bound_types,
    is_binary,
    iter_subterms,
    strip_casts,
)
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_binary, make_name
from verulaw.syntax.views import Binary, Quantifier


@register_tactic("bit vector", Stage.CLOSE, 25)
def prove_by_bit_vector(state: TacticState) -> None:
    if not _has_bit_operations(state):
        return
    terms = [state.claim, *state.facts.unfoldings.values(), *state.facts.sufficient_comparisons]
    translate = FragmentTranslator(state.shared, state.scope, terms).translate_formula
    premises = list(filter(None, map(translate, [*state.facts.premises, *_expand_universals(state)])))
    bit_atoms = frozenset().union(*(collect_atoms(node) for p in premises for node in p.walk() if is_bitwise(node)))
    goals = [*_expand_claim(state), state.claim, *state.facts.sufficient_comparisons]
    translated = dict.fromkeys(filter(None, map(translate, goals)))
    claims = [claim for claim in translated if contains_bitwise(claim) or collect_atoms(claim) & bit_atoms]
    for claim in claims[: state.scale_limit(LIMITS.bit_vector_claim_count)]:
        premise_sets = select_premise_sets(claim, premises)
        for selected in premise_sets:
            if any(map(contains_bitwise, (claim, *selected))):
                state.emit_assert_by("bit_vector", claim, selected)
        conditional = [p for p in premise_sets[-1] if is_binary(p, "==>") and not contains_bitwise(Binary(p).left)]
        if conditional:  # the default prover may be able to prove their conditions
            weakened = build_implication(split_clauses(Binary(premise).right for premise in conditional), claim)
            state.emit_assert_by("bit_vector", weakened, [p for p in premise_sets[-1] if p not in conditional])
    if state.effort or not claims or any(is_placeholder(atom.text) for atom in collect_atoms(claims[0])):
        laws = dict.fromkeys(filter(None, map(translate, _conjecture_laws(state))))
        for law in list(laws)[: state.scale_limit(LIMITS.bit_vector_law_count)]:
            state.emit_assert_by("bit_vector", law, select_premise_sets(law, premises)[0])


def _substitute_values(state: TacticState, formula: Node, variable: str, type_: Node, values: list[Node]) -> Node:
    """Return the conjunction of the instances of `formula` for `values`, without those that are inexpressible."""
    instances = (state.normalise_term(formula, {variable: state.coerce_term(value, type_)}) for value in values)
    return build_conjunction(filter(None, instances))


def _expand_universals(state: TacticState) -> Iterator[Node]:
    """Yield each certain `forall` over a small range as a conjunction, since the prover has no sequences."""
    for universal in state.facts.universals:
        variables = get_bound_types(universal.formula)
        if universal.is_positive and len(variables) == 1 and all(map(state.facts.is_certain, universal.conditions)):
            guards, conclusion = split_implication(Quantifier(universal.formula).body)
            for variable, values in find_small_ranges(state, variables, guards, LIMITS.bit_vector_range_size):
                yield _substitute_values(state, conclusion, variable, variables[variable], values)


def _expand_claim(state: TacticState) -> Iterator[Node]:
    """Yield the claim for all values of an `int` or `nat` variable with a small range, and split on those values."""
    premises = [premise for premise, is_derived in state.facts.premises.items() if not is_derived]
    names = get_free_names(state.claim).union(*map(get_free_names, filter(contains_bitwise, premises)))
    variables = {v: type_ for v, type_ in state.scope.items() if v in names and type_ in (types.INT, types.NAT)}
    ranges = find_small_ranges(state, variables, premises, LIMITS.bit_vector_range_size)
    for variable, values in islice(ranges, LIMITS.bit_vector_range_count):
        bound_names = get_free_names(values[0]) | {variable}
        conditions = [p for p in premises if variable in get_free_names(p) and get_free_names(p) - bound_names]
        state.emit_assert(build_disjunction(make_binary("==", make_name(variable), value) for value in values))
        claim = build_implication(conditions, state.claim)
        yield _substitute_values(state, claim, variable, variables[variable], values)


def _has_bit_operations(state: TacticState) -> bool:
    constants = filter(None, (state.shared.context.find_constant(key) for key in state.facts.term_keys))
    return any(constant.value.kind != "lit" for constant in constants) or any(map(is_bitwise, state.facts.term_keys))


def _conjecture_laws(state: TacticState) -> Iterator[Node]:
    """Yield conjectures about single operations, for a claim that mixes them with terms that the prover rejects."""
    terms = [term for term in state.facts.iter_terms(goal_only=state.effort < 2) if is_bitwise(term)]
    terms = terms[: LIMITS.bit_law_term_count]
    for term in (term for term in terms if term.kind == "binary"):
        left, right = term.children
        constant = state.shared.context.find_constant(strip_casts(right))
        amount = get_integer_value(constant.value if constant else strip_casts(right))
        is_low_mask = term.text == "&" and amount and amount & (amount + 1) == 0
        if amount is not None and (is_low_mask or (term.text in SHIFTS and amount < 128)):
            yield from (make_binary("==", term, form) for form in list_arithmetic_forms(term.text, left, amount))
        elif term.text in SHIFTS and types.get_integer_bounds(state.facts.get_type(term)):
            shorter_shift = make_binary(
                term.text, left, build_cast(build_term("$0 - 1", right), state.facts.get_type(right))
            )
            yield from (make_binary("==", term, form) for form in list_arithmetic_forms(term.text, shorter_shift, 1))
            yield build_term("$0 == $1", term, left)
            yield build_term("$0 <= $1" if term.text == ">>" else "$1 <= $0", term, left)
        if term.text == "&":
            yield build_term("$0 <= $1 && $0 <= $2", term, left, right)
    outermost = [term for term in terms if not any(term in iter_subterms(other) for other in terms if other != term)]
    for a, b in combinations(outermost, 2):
        if (a.kind, a.text) == (b.kind, b.text) and collect_atoms(a) & collect_atoms(b):
            yield make_binary("==", a, b)
    for term in (term for term in outermost if term.kind == "binary"):
        atoms = sorted(collect_atoms(term), key=repr)
        yield from (make_binary("==", term, atom) for atom in atoms[: LIMITS.bit_law_atom_count])
