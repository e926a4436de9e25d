"""Values of closed terms, by `compute`.

That prover has soundness bugs in supported Verus releases, so a claim is emitted only if the interpreter evaluates it
to true. The guard refuses any other.
"""

from verulaw.generators.tactics.premises import find_small_ranges
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.interpreter.exact_evaluation import evaluate_claim
from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value
from verulaw.logic.formulas import get_conjuncts
from verulaw.logic.terms import (
    BITWISE,
    MULTIPLICATIVE,
    get_callee_path,
    is_binary,
    is_first_order,
    iter_subterms,
    strip_suffix,
)
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import get_free_names, make_binary, make_number
from verulaw.syntax.views import Binary, Cast, Macro


@register_tactic("computed claim", Stage.SETUP, 40)
def compute_claims(state: TacticState) -> None:
    for claim in get_conjuncts(state.claim, chains=False)[: LIMITS.computed_claim_count]:
        _emit_claim(state, claim)


@register_tactic("compute", Stage.CLOSE, 20, runs_on_split_goal=True)
def compute_values(state: TacticState) -> None:
    _emit_claim(state, state.claim)
    unfoldings = set(state.facts.unfoldings.values())
    terms = [
        term
        for term in state.facts.iter_terms()
        if term.kind != "if" and term not in unfoldings and _is_closed(state, term)
        if not _has_recursion_argument(term) and _needs_evaluation(state, term)
    ]
    for term in terms[: state.scale_limit(LIMITS.computed_value_count)]:
        _emit_value(state, term)


@register_tactic("table", Stage.CLOSE, 21)
def tabulate_functions(state: TacticState) -> None:
    """Assert the value of a function for every value of a variable with a small range."""
    if state.effort < 2:
        return
    for variable, values in find_small_ranges(state, state.scope, state.facts.premises, LIMITS.computed_table_size):
        calls = (term for term in state.facts.iter_terms(goal_only=True) if term.kind == "call")
        unary_calls = [call for call in calls if get_free_names(call) & state.scope.keys() == {variable}]
        for call in unary_calls[: LIMITS.tabulated_call_count]:
            for value in (value for value in values if get_integer_value(value) is not None):
                argument = state.coerce_term(value, state.scope[variable])
                if closed_call := state.normalise_term(call, {variable: argument}):
                    _emit_value(state, closed_call)


def _emit_claim(state: TacticState, claim: Node) -> None:
    if is_first_order(claim) and _is_closed(state, claim) and _needs_evaluation(state, claim):
        _emit_if_true(state, claim)


def _emit_value(state: TacticState, term: Node) -> None:
    if _is_closed(state, term) and (value := state.shared.context.evaluate_constant(term)) is not None:
        _emit_if_true(state, make_binary("==", term, make_number(value)))


def _emit_if_true(state: TacticState, claim: Node) -> None:
    if evaluate_claim(state.shared.symbol_table, state.shared.function, claim):
        state.emit_assert_by("compute", claim)


def _is_closed(state: TacticState, term: Node) -> bool:
    """Return whether `term` has no variable and no empty collection literal, whose type rustc could not infer."""
    if not get_free_names(term).isdisjoint(state.scope):
        return False
    return Node("array") not in (Macro(macro).contents for macro in term.find("macro"))


def _has_recursion_argument(term: Node) -> bool:
    """Return whether `term` subtracts from a cast or a suffixed literal, as an unfolded call's argument does."""
    return any(is_binary(node, "-") and _ends_in_coercion(Binary(node).left) for node in term.walk())


def _ends_in_coercion(term: Node) -> bool:
    if term.kind == "binary":
        return _ends_in_coercion(Binary(term).right)
    return strip_suffix(term) != term or (term.kind == "cast" and Cast(term).type_ == types.INT)


def _needs_evaluation(state: TacticState, term: Node, depth: int = LIMITS.computed_unfolding_depth) -> bool:
    """Return whether `term` uses recursion, bit operations or nonlinear arithmetic, which Z3 does not evaluate."""
    for subterm in iter_subterms(term):
        if (
            subterm.kind == "macro"
            or is_binary(subterm, *BITWISE)
            or get_callee_path(subterm).endswith(("pow", "pow2"))
            or (
                is_binary(subterm, *MULTIPLICATIVE)
                and all(get_integer_value(side) is None for side in subterm.children)
            )
            or state.elaborator.find_recursive_definition(subterm, state.scope)
        ):
            return True
        constant = state.shared.context.find_constant(subterm)
        definition = constant.value if constant else state.elaborator.unfold_term(subterm, state.scope)
        if definition and depth and _needs_evaluation(state, definition, depth - 1):
            return True
    return False
