"""Polynomials over arbitrary terms, for simplifying, solving and fitting."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from itertools import product
from math import gcd

from verulaw.limits import LIMITS
from verulaw.logic.terms import is_binary
from verulaw.syntax import Node
from verulaw.syntax.literals import parse_integer
from verulaw.syntax.terms import make_binary, make_number

Monomial = tuple[Node, ...]  # the factors in a fixed order; empty for the constant term


def get_integer_value(node: Node) -> int | None:
    """Return the value of `node` if it is an integer literal."""
    return parse_integer(node.text) if node.kind == "lit" else None


@lru_cache(maxsize=65536)
def multiply_monomials(left: Monomial, right: Monomial) -> Monomial:
    return tuple(sorted(left + right, key=repr))


@lru_cache(maxsize=65536)
def _rank_monomial(monomial: Monomial) -> tuple[int, tuple[str, ...]]:
    return len(monomial), tuple(map(repr, reversed(monomial)))


class Polynomial:
    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        summed: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            summed[monomial] = summed.get(monomial, 0) + coefficient
        self.terms: Mapping[Monomial, int] = {monomial: c for monomial, c in summed.items() if c}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial([*self.terms.items(), *other.terms.items()])

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other.scale_by(-1)

    def __mul__(self, other: Polynomial) -> Polynomial:
        pairs = product(self.terms.items(), other.terms.items())
        return Polynomial((multiply_monomials(a, b), c * d) for (a, c), (b, d) in pairs)

    def add_constant(self, amount: int) -> Polynomial:
        return Polynomial([*self.terms.items(), ((), amount)])

    def compute_quotient(self, divisor: Polynomial) -> Polynomial:
        """Return the quotient of the division with remainder by `divisor`, in graded lexicographic order."""
        leading, quotient, rest = max(divisor.terms, key=_rank_monomial), Polynomial(), self
        while rest.terms:
            monomial = max(rest.terms, key=_rank_monomial)
            multiple, excess = divmod(rest.terms[monomial], divisor.terms[leading])
            if excess or not Counter(leading) <= Counter(monomial):
                rest -= Polynomial([(monomial, rest.terms[monomial])])
            else:
                term = Polynomial([(tuple((Counter(monomial) - Counter(leading)).elements()), multiple)])
                quotient, rest = quotient + term, rest - term * divisor
        return quotient

    def scale_by(self, factor: int) -> Polynomial:
        return Polynomial((monomial, c * factor) for monomial, c in self.terms.items())

    @property
    def constant(self) -> int | None:
        """The value, if the polynomial has no variable."""
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    @property
    def atoms(self) -> list[Node]:
        return list(dict.fromkeys(factor for monomial in self.terms for factor in monomial))

    def get_coefficient(self, atom: Node) -> int | None:
        """Return the coefficient of `atom`, or None if it also occurs in a product or inside another atom."""
        is_nonlinear = any(m != (atom,) and any(atom in factor.walk() for factor in m) for m in self.terms)
        return None if is_nonlinear else self.terms.get((atom,), 0)

    def split_by_sign(self) -> tuple[Polynomial, Polynomial]:
        """Return the terms with positive coefficients, and the negation of the others."""
        items = self.terms.items()
        return Polynomial((m, c) for m, c in items if c > 0), Polynomial((m, -c) for m, c in items if c < 0)

    def to_sorted_term(self) -> Node:
        """Return the same term for all equal polynomials."""
        return Polynomial(sorted(self.terms.items(), key=lambda term: [*map(repr, term[0])])).to_term()

    def to_grouped_term(self) -> Node:
        """Return a term with the coefficients outermost: `3 * i * i` has no subterm `i * i`."""
        groups = (((Polynomial([(m, 1)]).to_term(),) if m else (), c) for m, c in self.terms.items())
        return Polynomial(groups).to_term()

    def to_term(self) -> Node:
        result: Node | None = None
        for monomial, c in sorted(self.terms.items(), key=lambda term: (term[1] < 0, -len(term[0]))):
            factors = [*([make_number(abs(c))] if abs(c) != 1 or not monomial else []), *monomial]
            term = reduce(lambda left, right: make_binary("*", left, right), factors)
            first = term if c > 0 else Node("unary", "-", (term,))
            result = make_binary("+" if c > 0 else "-", result, term) if result else first
        return result or make_number(0)


@lru_cache(maxsize=65536)
def to_polynomial(node: Node) -> Polynomial:
    match node:
        case Node("lit") if (value := get_integer_value(node)) is not None:
            return Polynomial([((), value)])
        case Node("unary", "-", (inner,)):
            return to_polynomial(inner).scale_by(-1)
        case Node("binary", "+" | "-" as op, (left, right)):
            return to_polynomial(left) + to_polynomial(right).scale_by(1 if op == "+" else -1)
        case Node("binary", "*", (left, right)):
            if len(to_polynomial(left).terms) * len(to_polynomial(right).terms) <= LIMITS.polynomial_term_count:
                return to_polynomial(left) * to_polynomial(right)
    return Polynomial([((node,), 1)])


@lru_cache(maxsize=65536)
def sort_sum(total: Node) -> Node:
    """Return the one term that stands for all those with the polynomial of `total`."""
    return to_polynomial(total).to_sorted_term()


def simplify_sums(node: Node) -> Node:
    """Collect like terms where that shortens a sum: `(i + 1) - 1` is `i`. Products of variables are unchanged."""

    def collect_like_terms(term: Node) -> Node:
        if not is_binary(term, "+", "-", "*") or to_polynomial(term).degree > 1:
            return term
        return min(term, to_polynomial(term).to_term(), key=lambda form: form.size)

    return node.rewrite(collect_like_terms)


def add_constant(node: Node, amount: int) -> Node:
    return simplify_sums(make_binary("+" if amount >= 0 else "-", node, make_number(abs(amount))))


def solve_linear(equation: Polynomial, atom: Node) -> Node | None:
    """Solve `equation == 0` for `atom`, if that occurs linearly with coefficient 1 or -1."""
    slope = equation.get_coefficient(atom)
    return (to_polynomial(atom) - equation.scale_by(slope)).to_term() if slope in (1, -1) else None


def compute_null_space(rows: Iterable[Sequence[int]], width: int) -> list[list[int]]:
    """Return a basis of the integer null space of `rows`. The vectors' last non-zero columns are distinct."""
    basis = [[int(i == j) for j in range(width)] for i in range(width)]
    for row in rows:
        products = [sum(a * b for a, b in zip(vector, row, strict=True) if a) for vector in basis]
        pivot_index = next((index for index, value in enumerate(products) if value), None)
        if pivot_index is None:
            continue
        pivot, weight = basis.pop(pivot_index), products.pop(pivot_index)
        basis = [
            _make_primitive([weight * a - value * b for a, b in zip(vector, pivot, strict=True)]) if value else vector
            for vector, value in zip(basis, products, strict=True)
        ]
        if not basis:
            break
    return basis


def _make_primitive(vector: list[int]) -> list[int]:
    divisor = gcd(*vector) * (1 if next(a for a in reversed(vector) if a) > 0 else -1)
    return [a // divisor for a in vector]
