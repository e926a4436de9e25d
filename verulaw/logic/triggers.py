"""Trigger selection, so that Verus neither rejects a quantifier nor reports an automatically chosen trigger."""

from collections.abc import Collection
from itertools import combinations

from verulaw.limits import LIMITS
from verulaw.logic.terms import (
    APPLICATIONS,
    ARITHMETIC,
    BITWISE,
    MULTIPLICATIVE,
    get_binder_names,
    get_callee_path,
    is_binary,
)
from verulaw.syntax import Node
from verulaw.syntax.terms import get_bound_names, get_children_with_bindings, get_free_names
from verulaw.syntax.views import Binary, Quantifier

_TRIGGER_KINDS = (*APPLICATIONS, "index")
_ALLOWED_KINDS = ("name", "lit", "cast", "view", "field", "arrow", "paren", "tuple", "type", *_TRIGGER_KINDS)


def has_triggers(quantifier: Node) -> bool:
    """Return whether `quantifier` has a trigger. A mark belongs to the innermost quantifier whose variable it uses."""

    def contains_mark(node: Node, inner_names: frozenset[str]) -> bool:
        if node.kind == "trigger" and inner_names.isdisjoint(get_free_names(node)):
            return not get_free_names(node).isdisjoint(get_binder_names(quantifier))
        return any(
            contains_mark(child, inner_names.union(bound) if node.kind == "quant" else inner_names)
            for child, bound in get_children_with_bindings(node)
        )

    view = Quantifier(quantifier)
    return bool(view.trigger_list.children) or contains_mark(view.body, frozenset())


def may_be_trigger(term: Node) -> bool:
    if term.kind not in (*_TRIGGER_KINDS, "field", "arrow", "view") and not is_binary(term, *ARITHMETIC, *BITWISE):
        return False
    operands = {id(child) for node in term.find("binary") for child in node.children}  # where `!` is bitwise
    return all(_may_be_in_trigger(node) or (node.kind == "unary" and id(node) in operands) for node in term.walk())


def inline_trigger_marks(quantifier: Node) -> Node:
    """Rewrite a single listed trigger as `#[trigger]` marks in the body, where that is equivalent."""
    parameters, trigger_list, body = quantifier.children
    match trigger_list.children:
        case (Node(_, _, terms),) if not body.find("quant", "closure", "macro") and {*terms} <= {*body.walk()}:
            if not any(a != b and a in b.walk() for a in terms for b in terms):
                return quantifier.with_children((parameters, Node("list"), mark_terms(body, terms)))
    return quantifier


def add_explicit_triggers(quantifier: Node, nested: bool = True) -> Node | None:
    """Return `quantifier` with explicit triggers, or None if it can have none.

    Without `nested`, marks in the body belong to inner quantifiers and are ignored.
    """
    parameters, trigger_list, body = quantifier.children
    if has_triggers(quantifier) if nested else trigger_list.children:
        return quantifier
    groups = select_trigger_groups(get_bound_names(parameters), body)
    if len(groups) == 1 and not body.find("quant", "closure"):
        return quantifier.with_children((parameters, Node("list"), mark_terms(body, groups[0])))
    trigger_list = Node("list", "", tuple(Node("triggers", "trigger", group) for group in groups))
    return quantifier.with_children((parameters, trigger_list, body)) if groups else None


def select_trigger_groups(variables: Collection[str], body: Node) -> list[tuple[Node, ...]]:
    """Return sets of subterms of `body` that each cover all `variables`, best first."""
    required = frozenset(variables)
    terms = _collect_candidates(body, required, frozenset(), with_operators=False)
    if not _covers_variables(terms, required):
        terms = _collect_candidates(body, required, frozenset(), with_operators=True)
    terms = list(dict.fromkeys(terms))
    # In `a[k] == f(k)`, a recursive `f` as trigger causes a matching loop, and goals mention the element.
    equations = (Binary(node) for node in body.find("binary") if node.text == "==")
    definitions = {equation.right for equation in equations if equation.left.kind == "index" and equation.left in terms}
    terms = [term for term in terms if term.kind != "call" or not any(term in value.walk() for value in definitions)]
    direct = [
        term for term in terms if not _has_arithmetic_on(term, required) and not _has_computed_index(term, required)
    ]
    computed = [term for term in terms if term not in direct]
    # `a[k]` beside `a[k + 1]` causes a matching loop, so it is the last choice.
    loop_free = [term for term in direct if not any(_have_same_head(term, other) for other in computed)]
    for choices in (loop_free, computed + loop_free if loop_free != direct else [], direct, terms):
        minimal = [term for term in choices if not any(_subsumes_trigger(other, term, required) for other in choices)]
        for size in range(1, len(required) + 1):
            groups = combinations(minimal[: LIMITS.trigger_candidate_count], size)
            if covering := [group for group in groups if _covers_variables(group, required)]:
                return covering[: LIMITS.trigger_count if size == 1 else 1]
    return []


def _covers_variables(terms: Collection[Node], variables: frozenset[str]) -> bool:
    return variables <= frozenset().union(*map(get_free_names, terms))


def _collect_candidates(
    node: Node, variables: frozenset[str], inner_names: frozenset[str], with_operators: bool
) -> list[Node]:
    """Return the applications that may be triggers; `with_operators` adds multiplicative and bitwise terms."""
    if node.kind in ("closure", "triggers") or variables.isdisjoint(get_free_names(node)):
        return []
    candidates = [
        term
        for child, bound in get_children_with_bindings(node)
        for term in _collect_candidates(child, variables - {*bound}, inner_names | {*bound}, with_operators)
    ]
    is_eligible = node.kind in _TRIGGER_KINDS or (with_operators and is_binary(node, *MULTIPLICATIVE, *BITWISE))
    is_constructor = get_callee_path(node).rpartition("::")[2][:1].isupper()
    if is_eligible and not is_constructor and inner_names.isdisjoint(get_free_names(node)):
        return [*candidates, node] if all(map(_may_be_in_trigger, node.walk())) else candidates
    return candidates


def _may_be_in_trigger(node: Node) -> bool:
    match node:
        case Node("unary", op, (operand,)):
            return op != "!" or operand.text[:1].isdigit()
        case Node("macro", "seq" | "set", (Node("array", _, (_,)),)) | Node("array", _, (_,)):
            return True  # it expands to a `push` or an `insert`
    return node.kind in _ALLOWED_KINDS or is_binary(node, *ARITHMETIC, *BITWISE)


def _has_arithmetic_on(term: Node, variables: frozenset[str]) -> bool:
    return any(not variables.isdisjoint(get_free_names(operation)) for operation in term.find("binary"))


def _has_computed_index(term: Node, variables: frozenset[str]) -> bool:
    match term:
        case Node("index", _, (_, index)):
            return any(not variables.isdisjoint(get_free_names(call)) for call in index.find("call", "index"))
    return False


def _have_same_head(a: Node, b: Node) -> bool:
    (first_of_a, *_), (first_of_b, *_) = a.children, b.children
    return (a.kind, a.text, first_of_a) == (b.kind, b.text, first_of_b)


def _subsumes_trigger(small: Node, large: Node, variables: frozenset[str]) -> bool:
    return small != large and small in large.walk() and variables & get_free_names(large) <= get_free_names(small)


def mark_terms(body: Node, terms: tuple[Node, ...]) -> Node:
    """Return `body` with `#[trigger]` on the first occurrence of each of `terms`."""
    unmarked = set(terms)

    def mark_node(node: Node) -> Node:
        if node in unmarked:
            unmarked.remove(node)
            return Node("trigger", "", (node,))
        return node.with_children([*map(mark_node, node.children)]) if node.children and unmarked else node

    return mark_node(body)
