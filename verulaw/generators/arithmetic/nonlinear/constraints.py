"""Formulas over integer polynomials, and the lemma instances that a certificate consists of."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from verulaw.logic.algebra import Polynomial
from verulaw.syntax import Node


@dataclass(frozen=True)
class DivisionLemma:
    """`dividend == divisor * quotient + remainder` and `0 <= remainder < divisor`, for two erased terms."""

    dividend: Node
    divisor: Node


@dataclass(frozen=True)
class ExpansionLemma:
    """The product of `factors` equals its expansion."""

    factors: tuple[Polynomial, ...]
    monomial: tuple[Node, ...] = ()  # the atoms that equal `factors`, if those result from a substitution


@dataclass(frozen=True)
class ProductLemma:
    """If `left` and `right` are non-negative, so is the expansion of their product."""

    left: Polynomial
    right: Polynomial


Reasons = frozenset[Hashable]  # the lemmas that a formula depends on and, during a search, the cases that it assumes


@dataclass(frozen=True, eq=False)
class Constraint:
    """`polynomial >= 0`, or `polynomial == 0` if `is_equation`."""

    polynomial: Polynomial
    is_equation: bool = False
    reasons: Reasons = frozenset()


@dataclass(frozen=True, eq=False)
class Junction:
    is_conjunction: bool
    operands: tuple[Formula, ...]


Formula = Constraint | Junction


def build_and(*operands: Formula) -> Junction:
    return Junction(True, operands)


def build_or(*operands: Formula) -> Junction:
    return Junction(False, operands)


def build_negative(polynomial: Polynomial, reasons: Reasons = frozenset()) -> Constraint:
    """Return `polynomial < 0`."""
    return Constraint(polynomial.scale_by(-1).add_constant(-1), reasons=reasons)


def build_nonzero(polynomial: Polynomial, reasons: Reasons = frozenset()) -> Junction:
    return build_or(build_negative(polynomial, reasons), build_negative(polynomial.scale_by(-1), reasons))


def collect_formula_atoms(formula: Formula) -> set[Node]:
    if isinstance(formula, Constraint):
        return set(formula.polynomial.atoms)
    return set().union(*map(collect_formula_atoms, formula.operands))
