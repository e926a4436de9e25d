"""The members of a set or map that a hypothesis defines by `insert` and `remove`, as a transition does."""

from itertools import permutations

from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.collection_axioms import get_family
from verulaw.logic.formulas import build_conjunction, is_equation
from verulaw.logic.terms import build_quantifier
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_binary, make_fresh_name, make_name
from verulaw.syntax.views import MethodCall

_MEMBERSHIP_TESTS = {"Map": "$0.contains_key($1)", "Set": "$0.contains($1)"}


@register_tactic("updated collection", Stage.SETUP, 50)
def assert_surviving_members(state: TacticState) -> None:
    """Trigger on each member of the old collection, so that a witness for it is also tried for the new one."""
    definitions = (
        function.body for function in state.shared.find_reachable_functions([state.claim], LIMITS.fact_unfolding_depth)
    )
    if not any(node.text == "exists" for formula in (state.claim, *definitions) for node in formula.find("quant")):
        return
    for equation in filter(is_equation, list(state.facts.premises)):
        for updated, value in permutations(equation.children):
            if value.kind == "method" and value.text in ("insert", "remove"):
                _relate_members(state, updated, value)


def _relate_members(state: TacticState, updated: Node, value: Node) -> None:
    type_ = state.get_value_type(updated)
    if not (test := _MEMBERSHIP_TESTS.get(get_family(type_))) or not type_.children:
        return
    key = make_name(make_fresh_name("key", state.scope))
    is_kept: list[Node] = []
    while value.kind == "method" and value.text in ("insert", "remove") and MethodCall(value).arguments:
        changed_key, *_ = MethodCall(value).arguments
        if value.text == "remove":
            is_kept.append(make_binary("!=", key, changed_key))
        else:
            state.emit_assert(build_term(test, updated, changed_key))
        value = MethodCall(value).receiver
    was_member = build_term(test, value, key)
    body = build_term("$0 ==> $1", build_conjunction([was_member, *is_kept]), build_term(test, updated, key))
    state.emit_assert(build_quantifier("forall", {key.text: next(iter(type_.children))}, body, was_member))
