"""Facts about products, quotients and remainders, which Verus leaves uninterpreted by default.

Each fact is small and valid in isolation, so `nonlinear_arith` proves it quickly and linear arithmetic can use it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from verulaw.logic.algebra import to_polynomial
from verulaw.logic.terms import MULTIPLICATIVE, is_binary
from verulaw.syntax import Node, format_node
from verulaw.syntax.printer import format_isolated_assertion
from verulaw.syntax.terms import build_term, get_children_with_bindings, get_free_names

Range = tuple[Sequence[Node], Sequence[Node]]  # the lower bounds and the upper bounds of a term


@dataclass(frozen=True)
class NonlinearFact:
    claim: Node
    premises: tuple[Node, ...] = ()

    def format_assertion(self, elaborate: Callable[[Node], Node | None]) -> str | None:
        parts = [elaborate(part) for part in (self.claim, *self.premises)]
        if not all(parts):
            return None
        claim, *premises = map(format_node, filter(None, parts))
        return format_isolated_assertion(claim, "nonlinear_arith", premises)


def is_nonlinear(term: Node) -> bool:
    if not is_binary(term, *MULTIPLICATIVE):
        return False
    left, right = (_is_constant(side) for side in term.children)
    return not right and (term.text != "*" or not left)


def _is_constant(term: Node) -> bool:
    return to_polynomial(term).constant is not None or (term.kind == "name" and "::" in term.text)


def find_nonlinear_terms(formula: Node) -> list[Node]:
    """Return the outermost nonlinear terms of `formula` that contain no bound variable."""
    if is_nonlinear(formula):
        return [formula]
    terms = (
        t
        for child, bound in get_children_with_bindings(formula)
        for t in find_nonlinear_terms(child)
        if get_free_names(t).isdisjoint(bound)
    )
    return list(dict.fromkeys(terms))


def derive_expansion(term: Node) -> Iterator[NonlinearFact]:
    expanded = to_polynomial(term).to_grouped_term()
    if term.text == "*" and expanded not in (term, term.with_children(reversed(term.children))):
        yield NonlinearFact(build_term("$0 == $1", term, expanded))


def derive_division_facts(term: Node) -> Iterator[NonlinearFact]:
    if term.text in ("/", "%"):
        a, b = term.children
        positive = build_term("0 < $0", b)
        if a == b or (term.text == "%" and a.kind == b.kind == "name"):
            yield NonlinearFact(build_term("$0 % $0 == 0 && $0 / $0 == 1", a), (build_term("0 < $0", a),))
        yield NonlinearFact(build_term("$0 == $1 * ($0 / $1) + $0 % $1 && 0 <= $0 % $1 < $1", a, b), (positive,))
        if term.text == "%" and a.text == "+":  # an index that wraps around
            wrapped = build_term("$0 == if $1 < $2 { $1 } else { $1 - $2 }", term, a, b)
            yield NonlinearFact(wrapped, (build_term("0 <= $0 < 2 * $1", a, b),))
        if term.text == "/":
            yield NonlinearFact(build_term("0 <= $0 <= $1", term, a), (build_term("0 <= $0", a), positive))


def derive_product_bounds(term: Node, get_range: Callable[[Node], Range]) -> Iterator[NonlinearFact]:
    """Yield bounds of the product `term`, derived from the bounds that `get_range` gives for its factors."""
    if term.text != "*":
        return
    a, b = term.children
    for factor in dict.fromkeys(part for side in (a, b) for part in find_nonlinear_terms(side)):
        yield from derive_product_bounds(factor, get_range)
    (lower_a, upper_a), (lower_b, upper_b) = get_range(a), get_range(b)
    lows = [to_polynomial(limits[0]).constant if limits else None for limits in (lower_a, lower_b)]
    if lows[0] is not None and lows[1] is not None and min(lows[0], lows[1]) < 0:
        highs = [to_polynomial(limits[0]).constant if limits else None for limits in (upper_a, upper_b)]
        if highs[0] is not None and highs[1] is not None:
            corners = [x * y for x in (lows[0], highs[0]) for y in (lows[1], highs[1])]
            ranges = (
                build_term("$0 <= $1 <= $2", lows[0], a, highs[0]),
                build_term("$0 <= $1 <= $2", lows[1], b, highs[1]),
            )
            yield NonlinearFact(build_term("$0 <= $1 <= $2", 0 if a == b else min(corners), term, max(corners)), ranges)
        return
    for top_a, top_b in dict.fromkeys(
        [*zip(upper_a, upper_b, strict=False), *((t, b) for t in upper_a[-1:]), *((a, t) for t in upper_b[-1:])]
    ):
        top = build_term("$0 * $1", top_a, top_b)
        limits = tuple(
            build_term("0 <= $0 <= $1", x, t) if x != t else build_term("0 <= $0", x)
            for x, t in ((a, top_a), (b, top_b))
        )
        upper_bound = to_polynomial(top).to_term() if to_polynomial(top).constant is not None else top
        if a != b or top_a == top_b:
            yield NonlinearFact(build_term("0 <= $0 <= $1", term, upper_bound), tuple(dict.fromkeys(limits)))
    yield NonlinearFact(
        build_term("$0 <= $2 && $1 <= $2", a, b, term), tuple(dict.fromkeys(build_term("1 <= $0", x) for x in (a, b)))
    )


def derive_rescaling(before: Node, after: Node) -> Iterator[NonlinearFact]:
    """Yield `after == before` if one factor is divided by the number that the other is multiplied by."""
    if not (is_binary(before, "*") and is_binary(after, "*")):
        return
    (a, b), (c, d) = before.children, after.children
    for dividend, factor, quotient, product in ((a, b, c, d), (b, a, d, c)):
        match quotient:
            case Node("binary", "/", (numerator, divisor)) if numerator == dividend:
                is_exact = build_term("$0 == $1 * $2", dividend, divisor, quotient)
                is_scaled = build_term("$0 == $1 * $2", product, divisor, factor)
                yield NonlinearFact(build_term("$0 == $1", after, before), (is_exact, is_scaled))


def derive_commutation(term: Node) -> Iterator[NonlinearFact]:
    if term.text == "*" and len(set(term.children)) == 2:
        yield NonlinearFact(build_term("$0 == $2 * $1", term, *term.children))


def derive_monotonicity(term: Node) -> Iterator[NonlinearFact]:
    """Yield that a non-negative factor is at most the product `term` if the other factor is at least 1."""
    for a, b in dict.fromkeys(permutations(term.children)) if is_binary(term, "*") else ():
        yield NonlinearFact(build_term("$0 <= $1", b, term), (build_term("1 <= $0", a), build_term("0 <= $0", b)))
