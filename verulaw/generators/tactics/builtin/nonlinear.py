"""Products, quotients and remainders, by `nonlinear_arith`."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice, permutations

from verulaw.generators.arithmetic.nonlinear.certificates import RULE_ID, CertificateSearch
from verulaw.generators.tactics.premises import (
    find_numeric_claims,
    is_nonlinear,
    is_numeric_formula,
    select_premise_sets,
)
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic import products
from verulaw.logic.terms import is_binary, is_first_order, iter_subterms
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_binary

# About the positive divisor $0, and the quotients $1 and $2
_QUOTIENT_SIGN = "($1 < 0 ==> $0 * $1 <= -$0) && ($1 == 0 ==> $0 * $1 == 0) && ($1 > 0 ==> $0 * $1 >= $0)"
_QUOTIENT_ORDER = (
    "($1 < $2 ==> $0 * $1 + $0 <= $0 * $2) && ($1 + 1 < $2 ==> $0 * $1 + 2 * $0 <= $0 * $2)"
    " && ($2 <= $1 + 1 ==> $0 * $2 <= $0 * $1 + $0)"
)
# About the products $0 and $1 of the common factor $2 with $3 and with $4
_PRODUCT_ORDER = "($3 == $4 + 1 ==> $0 == $1 + $2) && (0 <= $2 && $4 < $3 ==> $1 + $2 <= $0)"


@register_tactic(RULE_ID, Stage.CLOSE, 28)
def prove_by_certificate(state: TacticState) -> None:
    """At the lowest effort, a certificate replaces the steps of the other tactics of this module."""
    facts, elaborator, scope = state.facts, state.elaborator, state.scope
    if not any(is_nonlinear(state, term) for term in facts.iter_terms()):
        return
    definitions = (make_binary("==", *pair) for pair in facts.unfoldings.items())
    formulas = (formula for formula in (*facts.premises, *definitions) if is_first_order(formula))
    hypotheses = [elaborator.erase_coercions(formula, scope) for formula in formulas]
    search = CertificateSearch(state.shared.context, state.shared.writer)
    claims = dict.fromkeys(filter(is_first_order, (state.claim, *facts.sufficient_comparisons)))
    for claim in islice(claims, state.scale_limit(LIMITS.nonlinear_claim_count)):
        erased = elaborator.erase_coercions(claim, scope)
        steps = search.prove_claim(
            erased, hypotheses, scope, lambda t, type_: elaborator.elaborate_term(t, scope, type_)
        )
        state.steps += steps or ()
        if steps and claim == state.claim:
            state.is_certified = not state.effort
            return


@register_tactic("nonlinear fact", Stage.CLOSE, 30, is_replaced_by_certificate=True)
def assert_nonlinear_facts(state: TacticState) -> None:
    terms = state.facts.iter_terms(goal_only=not state.effort and not state.is_inductive)
    for term in [term for term in terms if is_nonlinear(state, term)][: state.scale_limit(LIMITS.nonlinear_term_count)]:
        erased = state.elaborator.erase_coercions(term, state.scope)
        facts = [*products.derive_expansion(erased), *products.derive_division_facts(erased)]
        if term.text == "*" and state.effort:
            facts.append(
                products.NonlinearFact(
                    build_term("0 <= $0", erased), tuple(build_term("0 <= $0", f) for f in erased.children)
                )
            )
            facts.append(products.NonlinearFact(build_term("$0 * $1 == $1 * $0", *erased.children)))
        for fact in facts:
            claim, *premises = (
                state.elaborator.elaborate_term(part, state.scope) for part in (fact.claim, *fact.premises)
            )
            if claim and all(premises):
                state.emit_assert_by("nonlinear_arith", claim, list(filter(None, premises)))


@register_tactic("product order", Stage.CLOSE, 31, is_replaced_by_certificate=True)
def order_products(state: TacticState) -> None:
    """Compare the products that have a common factor, such as those of a claim and of its induction hypothesis."""
    if not (state.effort or state.is_inductive):
        return
    terms = (term for term in state.facts.iter_terms() if is_binary(term, "*") and is_nonlinear(state, term))
    factored = [(term, *pair) for term in terms for pair in (term.children, term.children[::-1])]
    get_key = state.facts.get_key
    orders = (
        build_term(_PRODUCT_ORDER, a, b, factor, a_cofactor, b_cofactor)
        for (a, factor, a_cofactor), (b, other_factor, b_cofactor) in permutations(factored, 2)
        if get_key(factor) == get_key(other_factor) and get_key(a_cofactor) != get_key(b_cofactor)
    )
    for order in islice(orders, state.scale_limit(LIMITS.nonlinear_term_count)):
        state.emit_assert_by("nonlinear_arith", order)


@register_tactic("quotient order", Stage.CLOSE, 32, is_replaced_by_certificate=True)
def order_quotients(state: TacticState) -> None:
    """Relate the multiples of one divisor, after which claims about its quotients and remainders are linear."""
    given = list(islice(state.facts.term_keys, state.given_term_count))
    stated = (
        state.facts.get_key(term) for formula in (state.claim, *state.premises) for term in iter_subterms(formula)
    )
    if not state.effort and not _group_dividends(state, stated):  # they occur only inside definitions
        return
    for divisor, dividends in _group_dividends(state, given).items():
        if len(dividends) < 2 or any(is_nonlinear(state, part) for term in dividends for part in iter_subterms(term)):
            continue
        positive, quotients = build_term("0 < $0", divisor), []
        for dividend in dividends[: LIMITS.ordered_quotient_count[state.effort]]:
            for lemma_name in ("lemma_fundamental_div_mod", "lemma_mod_bound"):
                state.emit_vstd_call("arithmetic::div_mod", lemma_name, dividend, divisor)
            quotients.append(state.shared.writer.define_placeholder(make_binary("/", dividend, divisor), "quotient"))
            state.emit_assert_by("nonlinear_arith", build_term(_QUOTIENT_SIGN, divisor, quotients[-1]), [positive])
        for pair in permutations(quotients, 2):
            state.emit_assert_by("nonlinear_arith", build_term(_QUOTIENT_ORDER, divisor, *pair), [positive])


def _group_dividends(state: TacticState, keys: Iterable[Node]) -> dict[Node, list[Node]]:
    """Return the dividends among `keys` by their variable divisor, all as `int` terms."""
    groups: dict[Node, dict[Node, None]] = defaultdict(dict)
    for key in (key for key in keys if is_binary(key, "/", "%")):
        if is_nonlinear(state, term := state.shared.canonicaliser.get_term(key)):
            dividend, divisor = (state.coerce_term(operand, types.INT) for operand in term.children)
            groups[divisor][dividend] = None
    return {divisor: list(dividends) for divisor, dividends in groups.items()}


@register_tactic("nonlinear arith", Stage.CLOSE, 35, is_replaced_by_certificate=True)
def prove_by_nonlinear_arith(state: TacticState) -> None:
    claims = find_numeric_claims(state)
    premises = _collect_numeric_premises(state) if claims else []
    attempted_count = 0
    for claim in claims:
        premise_sets = [
            selected
            for selected in select_premise_sets(claim, premises)
            if any(is_nonlinear(state, term) for formula in (claim, *selected) for term in iter_subterms(formula))
        ]
        for selected in premise_sets:
            keys = (state.facts.get_key(term) for formula in (claim, *selected) for term in iter_subterms(formula))
            if any(len(group) > LIMITS.nonlinear_dividend_count for group in _group_dividends(state, keys).values()):
                continue
            state.emit_assert_by("nonlinear_arith", claim, selected)
        attempted_count += bool(premise_sets)
        if attempted_count >= state.scale_limit(LIMITS.nonlinear_claim_count):
            break


def _collect_numeric_premises(state: TacticState) -> list[Node]:
    """Return the hypotheses, the definitions of integer applications and, with effort, the derived facts."""
    facts = state.facts
    premises = [premise for premise, is_derived in facts.premises.items() if not is_derived]
    for term, value in facts.unfoldings.items():
        if types.is_integer(facts.get_type(term)) and value.size < LIMITS.nonlinear_definition_size:
            premises.append(make_binary("==", term, value))
    if state.effort:
        premises += [p for p, is_derived in facts.premises.items() if is_derived and p.text not in ("==>", "||")]
    return [premise for premise in premises if is_numeric_formula(state, premise)]
