"""Derive the ranges of a quantifier's variables from its guard."""

from collections.abc import Iterator
from dataclasses import dataclass

from verulaw.interpreter.literals import parse_literal
from verulaw.logic.formulas import get_conjuncts
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, make_binary, make_number, unwrap_block
from verulaw.syntax.views import Binary, Cast, Quantifier, Wrapper

Inequality = tuple[Node, bool, Node]  # the smaller term, whether it is strictly smaller, the larger term


def strip_wrappers(node: Node) -> Node:
    """Return `node` without the parentheses, triggers, references and dereferences around it."""
    while True:
        node = unwrap_block(node)
        if not (node.kind in ("paren", "trigger") or (node.kind == "unary" and node.text in ("*", "&", "&mut"))):
            return node
        node = Wrapper(node).operand


def strip_casts(node: Node) -> Node:
    node = strip_wrappers(node)
    return strip_casts(Cast(node).operand) if node.kind == "cast" else node


def split_conjuncts(node: Node) -> list[Node]:
    node = strip_wrappers(node)
    if node.kind == "chain":
        return get_conjuncts(node)
    if node.kind in ("binary", "bullets") and node.text in ("&&", "&&&"):
        return [conjunct for child in node.children for conjunct in split_conjuncts(child)]
    return [node]


def find_guards(body: Node, is_universal: bool) -> list[Node]:
    """Return conditions that hold in every counterexample of a `forall`, or in every witness of an `exists`."""
    if not is_universal:
        return split_conjuncts(body)
    match strip_wrappers(body):
        case Node("binary", "==>", (left, right)):
            return split_conjuncts(left) + find_guards(right, True)
        case Node("binary", "||", (left, right)):
            return find_guards(left, True) + find_guards(right, True)
        case Node("unary", "!", (inner,)):
            return split_conjuncts(inner)
        case Node("quant", "forall", (variables, _, inner)):
            return [
                guard
                for guard in find_guards(inner, True)
                if get_free_names(guard).isdisjoint(get_bound_names(variables))
            ]
    return []


def is_guarded(forall: Node) -> bool:
    """Without a guard, as in `forall|k| a[k] > 0`, the undefined instances are skipped."""
    body = strip_wrappers(Quantifier(forall).body)
    return bool(find_guards(body, True)) or body.kind == "quant"


def find_inequalities(guards: list[Node]) -> Iterator[Inequality]:
    for guard in (Binary(node) for node in guards if node.kind == "binary"):
        if guard.operator in ("<", "<=", "=="):
            yield guard.left, guard.operator == "<", guard.right
        if guard.operator in (">", ">=", "=="):
            yield guard.right, guard.operator == ">", guard.left


@dataclass(frozen=True)
class BoundFinder:
    """Finds inclusive lower or upper bounds of a variable that mention none of the `unbound` variables."""

    inequalities: list[Inequality]
    unbound: frozenset[str]
    is_upper: bool
    assumes_positive: bool = False  # treat every other factor or summand as positive, which may lose instances

    def _isolate_variable(self, term: Node, bound: Node, variable: str) -> Node | None:
        """Convert a `bound` on `term` to a bound on `variable`."""
        term = strip_casts(term)
        if term.kind == "name":
            return bound if term.text == variable else None
        if term.kind != "binary" or term.text not in ("+", "-", "*"):
            return None
        inner, other = Binary(term).left, Binary(term).right
        if variable not in get_free_names(inner) and term.text != "-":
            inner, other = other, inner
        if term.text != "*" and get_free_names(other).isdisjoint(self.unbound):
            return self._isolate_variable(inner, make_binary("-" if term.text == "+" else "+", bound, other), variable)
        has_positive_factor = other.kind == "lit" and other.text[0].isdigit() and parse_literal(other.text) > 0
        is_increasing = term.text == "*" and (other == inner or has_positive_factor)
        if self.is_upper and (is_increasing or (self.assumes_positive and term.text != "-")):
            return self._isolate_variable(inner, build_term("if $0 < 0 { 0 } else { $0 }", bound), variable)
        return None

    def find_bounds(self, variable: str, visited: tuple[str, ...] = ()) -> list[Node]:
        """Bounds are transitive: `i < j < n` bounds `i`."""
        bounds: list[Node] = []
        for smaller, is_strict, larger in self.inequalities:
            term, bound = (smaller, larger) if self.is_upper else (larger, smaller)
            if variable not in get_free_names(term):
                continue
            intermediate = strip_casts(bound)
            if get_free_names(bound).isdisjoint(self.unbound):
                ends = [bound]
            elif intermediate.kind == "name" and intermediate.text not in visited:
                ends = self.find_bounds(intermediate.text, (*visited, variable))
            else:
                continue
            inclusive = (
                make_binary("-" if self.is_upper else "+", end, make_number(1)) if is_strict else end for end in ends
            )
            bounds += filter(None, (self._isolate_variable(term, end, variable) for end in inclusive))
        return bounds


def find_container(variable: str, guards: list[Node], unbound: frozenset[str]) -> Node | None:
    """Return the collection that one of the `guards` requires `variable` to be a member of."""
    for guard in guards:
        match guard:
            case Node("method", "contains" | "contains_key", (container, member)) | Node(
                "binary", "has", (container, member)
            ) if strip_wrappers(member) == Node("name", variable) and get_free_names(container).isdisjoint(unbound):
                return container
    return None
