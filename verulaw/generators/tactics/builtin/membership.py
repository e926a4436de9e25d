"""Membership of a sequence's elements, which triggers many hypotheses and lemmas."""

from itertools import islice

from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names
from verulaw.syntax.views import Binary, Index, MethodCall


@register_tactic("membership", Stage.CHAIN, 25)
def assert_membership(state: TacticState) -> None:
    if state.generation > 1:
        return
    facts = state.facts
    calls = (MethodCall(call) for universal in facts.universals for call in universal.formula.find("method"))
    queried = {_get_access_path(facts.get_key(call.receiver)) for call in calls if call.name == "contains"}
    guessed = {key for key in islice(facts.term_keys, state.given_term_count, None) if facts.term_keys[key]}
    terms = sorted(facts.iter_terms(), key=lambda term: facts.get_key(term) in guessed)  # those of witnesses last
    elements = [
        element
        for element in filter(None, map(_match_element, terms))
        if types.get_type_name(state.get_value_type(element.operand)) == "Seq"
        and not get_free_names(element.node).isdisjoint(state.scope)
        and (
            _get_access_path(facts.get_key(element.operand)) in queried
            or (state.effort and element.operand.text == "filter")
        )
    ]
    for element in elements[: state.scale_limit(LIMITS.membership_count)]:
        fact = build_term("0 <= $1 < $0.len() ==> $0.contains($2)", element.operand, element.index, element.node)
        if not state.mark_visited(fact):
            continue
        state.emit_assert(fact)
        match element.operand:
            case Node("method", "filter", operands) if state.shared.symbol_table.find_vstd_functions(
                "lemma_filter_contains_rev"
            ):
                call = Node("method", "lemma_filter_contains_rev", (*operands, element.node))
                state.emit_step("{};", call, guard=Binary(fact).right)
        facts.assume_formula(fact)


def _match_element(term: Node) -> Index | None:
    """Return the element that `term` reads. The length of a filtered sequence stands for its first element."""
    match term:
        case Node("method", "last", (sequence,)):
            return Index(build_term("$0[$0.len() - 1]", sequence))
        case Node("method", "first", (sequence,)) | Node("method", "len", (Node("method", "filter") as sequence,)):
            return Index(build_term("$0[0]", sequence))
    return Index(term) if term.kind == "index" else None


def _get_access_path(key: Node) -> Node:
    """Return `key` without its indices, which a quantifier may bind."""
    return key.rewrite(lambda node: Index(node).operand if node.kind == "index" else node)


@register_tactic("literal element", Stage.CLOSE, 12)
def assert_literal_elements(state: TacticState) -> None:
    """Name the elements of `seq![..]` and `set![..]`, which are the witnesses for claims about their members."""
    macros = (term for term in state.facts.iter_terms(goal_only=True) if term.kind == "macro")
    literals = (term for term in macros if types.is_known(state.facts.get_type(term)))  # rustc cannot type `seq![0]`
    for literal in islice(literals, state.scale_limit(LIMITS.membership_count)):
        for index, element in enumerate(literal.last_child.children if literal.last_child.kind == "array" else ()):
            if literal.text == "seq":
                state.emit_assert(build_term("$0[$1] == $2", literal, index, element))
            elif literal.text == "set":
                state.emit_assert(build_term("$0.contains($1)", literal, element))
