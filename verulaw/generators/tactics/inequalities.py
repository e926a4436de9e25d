"""A quick and incomplete test of linear inequalities, to rank lemma arguments by whether they meet the bounds."""

from collections import defaultdict
from collections.abc import Iterator

from verulaw.generators.tactics.facts import Facts
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Monomial, Polynomial, to_polynomial
from verulaw.logic.sequences import expand_lengths, is_length
from verulaw.logic.terms import is_binary
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import make_binary

_ONE = Polynomial([((), 1)])


class Inequalities:
    """The certain comparisons of `facts`, each as a polynomial that is at most zero."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._by_term: dict[tuple[Monomial, int], list[Polynomial]] = defaultdict(list)
        self._answers: dict[Node, bool] = {}
        for premise in facts.premises:
            if premise.kind == "binary" and types.is_integer(
                types.strip_references(facts.get_type(premise.last_child))
            ):
                for known in _to_polynomials(facts.get_key(premise)):
                    for term in known.terms.items():
                        self._by_term[term].append(known)

    def is_implied(self, key: Node) -> bool:
        """Return whether `key` is a `<` or a `<=` that is the sum of a few known inequalities."""
        if key not in self._answers:
            polynomials = _to_polynomials(key) if is_binary(key, "<", "<=") else ()
            self._answers[key] = any(self._is_non_positive(p, LIMITS.inequality_sum_count) for p in polynomials)
        return self._answers[key]

    def is_contradicted(self, key: Node, is_strictly: bool = True) -> bool:
        """Return whether the converse of `key` is implied. Unless `is_strictly`, its two sides may be equal."""
        left, right = key.children
        return self.is_implied(make_binary("<" if is_strictly and key.text == "<=" else "<=", right, left))

    def _is_non_positive(self, polynomial: Polynomial, depth: int) -> bool:
        terms = [(m, c) for m, c in polynomial.terms.items() if m]
        if not (unbounded := [(m, c) for m, c in terms if c > 0 or not all(map(self._is_natural, m))]):
            if polynomial.terms.get((), 0) <= 0:
                return True
            unbounded = terms
        known = (known for term in unbounded[:1] for known in self._by_term.get(term, ()))
        return depth > 0 and any(self._is_non_positive(polynomial - other, depth - 1) for other in known)

    def _is_natural(self, key: Node) -> bool:
        type_ = self._facts.scope.get(key.text, types.INT)
        return is_length(key) or types.is_unsigned(type_) or type_ == types.NAT


def _to_polynomials(comparison: Node) -> Iterator[Polynomial]:
    if is_binary(comparison, "<", "<=", "=="):
        left, right = (to_polynomial(expand_lengths(side)) for side in comparison.children)
        yield left - right + _ONE if comparison.text == "<" else left - right
        if comparison.text == "==":
            yield right - left
