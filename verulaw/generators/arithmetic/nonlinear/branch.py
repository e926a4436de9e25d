"""The constraints of one case of a refutation. Each monomial is an unknown of a linear problem."""

from __future__ import annotations

from collections import Counter
from copy import copy
from functools import reduce
from math import gcd, lcm, prod
from operator import mul

from verulaw.generators.arithmetic.nonlinear.constraints import (
    Constraint,
    ExpansionLemma,
    Formula,
    Junction,
    Reasons,
)
from verulaw.generators.arithmetic.nonlinear.simplex import CONSTANT, Tableau
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Monomial, Polynomial, to_polynomial
from verulaw.syntax import Node

Derived = tuple[Polynomial, Reasons]


class Model(dict[Monomial, int]):
    """The values of monomials, multiplied by `scale`. One that the linear problem lacks is the product of its atoms."""

    def __init__(self, tableau: Tableau, unknowns: dict[Monomial, int]) -> None:
        values = {monomial: tableau.get_value(unknown) for monomial, unknown in unknowns.items()}
        self.scale: int = lcm(*(value.denominator for value in values.values())) ** LIMITS.certificate_degree
        super().__init__({m: value.numerator * (self.scale // value.denominator) for m, value in values.items()})
        self[()] = self.scale

    def __missing__(self, monomial: Monomial) -> int:
        self[monomial] = self.multiply_atoms(monomial) if len(monomial) > 1 else 0
        return self[monomial]

    def multiply_atoms(self, monomial: Monomial) -> int:
        return prod(self[(atom,)] for atom in monomial) // prod([self.scale] * (len(monomial) - 1))

    def evaluate_polynomial(self, polynomial: Polynomial) -> int:
        return sum(coefficient * self[monomial] for monomial, coefficient in polynomial.terms.items())


class Branch:
    """An equation that can be solved for an atom is substituted into all other constraints."""

    def __init__(self) -> None:
        self.inequalities: dict[Polynomial, Reasons] = {}  # non-negative, after substitution
        self.unknowns: dict[Monomial, int] = {}
        self.disjunctions: dict[Junction, Reasons] = {}  # not yet split
        self.tableau = Tableau()
        self._constraints: list[Constraint] = []  # before substitution, and without the solved equations
        self._loaded_count = 0  # of those, the ones that are in the tableau
        self._definitions: dict[Node, Derived] = {}
        self._reduced: dict[Polynomial, Derived] = {}  # shared by the branches with the same definitions

    def copy_branch(self) -> Branch:
        other = copy(self)
        other.inequalities, other.unknowns = dict(self.inequalities), dict(self.unknowns)
        other.disjunctions, other._constraints = dict(self.disjunctions), list(self._constraints)
        other.tableau = self.tableau.copy_tableau()
        return other

    def assume_formula(self, formula: Formula, reasons: Reasons = frozenset()) -> None:
        if isinstance(formula, Constraint):
            self._constraints.append(Constraint(formula.polynomial, formula.is_equation, formula.reasons | reasons))
        elif formula.is_conjunction:
            for operand in formula.operands:
                self.assume_formula(operand, reasons)
        else:
            self.disjunctions[formula] = reasons

    def reduce_polynomial(self, polynomial: Polynomial) -> Derived:
        """Return `polynomial` without the solved atoms, and what that substitution depends on."""
        if polynomial not in self._reduced:
            terms, reasons = list[tuple[Monomial, int]](), Reasons()
            for monomial, coefficient in polynomial.terms.items():
                if self._definitions.keys().isdisjoint(monomial):
                    terms.append((monomial, coefficient))
                    continue
                factors, sources = zip(*map(self._reduce_atom, monomial), strict=True)
                terms += reduce(mul, factors).scale_by(coefficient).terms.items()
                reasons = reasons.union(*sources, [ExpansionLemma(factors, monomial)] if len(monomial) > 1 else ())
            self._reduced[polynomial] = Polynomial(terms), reasons
            self.tableau.work += len(terms)
        return self._reduced[polynomial]

    def _reduce_atom(self, atom: Node) -> Derived:
        if atom not in self._definitions:
            return to_polynomial(atom), Reasons()
        value, reasons = self._definitions[atom]
        reduced, sources = self.reduce_polynomial(value)
        return reduced, reasons | sources

    def is_satisfied(self, formula: Formula, model: Model) -> bool:
        if isinstance(formula, Junction):
            return (all if formula.is_conjunction else any)(self.is_satisfied(o, model) for o in formula.operands)
        value = model.evaluate_polynomial(self.reduce_polynomial(formula.polynomial)[0])
        return value == 0 if formula.is_equation else value >= 0

    def is_false(self, formula: Formula) -> bool:
        """Return whether `formula` is false by substitution alone."""
        if isinstance(formula, Junction):
            return (any if formula.is_conjunction else all)(map(self.is_false, formula.operands))
        value = self.reduce_polynomial(formula.polynomial)[0].constant
        return value is not None and (value != 0 if formula.is_equation else value < 0)

    def find_conflict(self) -> Reasons | None:
        """Return the reasons of a contradiction in the linear problem, if it has one."""
        while True:
            self._load_constraints()
            if slacks := self.tableau.find_conflict():
                reasons = list(self.inequalities.values())
                return Reasons().union(*(reasons[slack - 1] for slack in slacks))
            if not self._solve_equation():
                return None
            while self._solve_equation():
                pass

    def _solve_equation(self) -> bool:
        """Define one atom by an equation, preferring an atom in few products. Return whether there is one."""
        for constraint in (c for c in self._constraints if c.is_equation):
            polynomial, reasons = self.reduce_polynomial(constraint.polynomial)
            if not (atoms := [a for a in reversed(polynomial.atoms) if polynomial.get_coefficient(a) in (1, -1)]):
                continue
            current = (self.reduce_polynomial(other.polynomial)[0] for other in self._constraints)
            products = {monomial for other in current for monomial in other.terms if len(monomial) > 1}
            occurrences = Counter(atom for monomial in products for atom in monomial)
            atom = min(atoms, key=occurrences.__getitem__)
            degrees = (len(monomial) + monomial.count(atom) * (polynomial.degree - 1) for monomial in products)
            if max(degrees, default=0) <= LIMITS.certificate_degree:
                value = to_polynomial(atom) - polynomial.scale_by(polynomial.terms[(atom,)])
                self._definitions = {**self._definitions, atom: (value, reasons | constraint.reasons)}
                self._constraints.remove(constraint)
                work, self.tableau = self.tableau.work, Tableau()
                self._reduced, self.inequalities, self.unknowns = {}, {}, {}
                self._loaded_count, self.tableau.work = 0, work
                return True
        return False

    def _load_constraints(self) -> None:
        """Add the new constraints to the tableau. Two opposite inequalities give a further equation."""
        new_constraints, self._loaded_count = self._constraints[self._loaded_count :], len(self._constraints)
        for constraint in new_constraints:
            polynomial, sources = self.reduce_polynomial(constraint.polynomial)
            for side in map(_tighten_inequality, (polynomial, polynomial.scale_by(-1))[: 1 + constraint.is_equation]):
                if side in self.inequalities or (side.constant is not None and side.constant >= 0):
                    continue
                self.inequalities[side] = reasons = constraint.reasons | sources
                row = {self._get_unknown(monomial): coefficient for monomial, coefficient in side.terms.items()}
                self.tableau.add_inequality(len(self.inequalities), row)
                opposite = self.inequalities.get(side.scale_by(-1))
                if opposite is not None and not any(c.is_equation and c.polynomial == side for c in self._constraints):
                    self._constraints.append(Constraint(side, True, reasons | opposite))

    def _get_unknown(self, monomial: Monomial) -> int:
        return self.unknowns.setdefault(monomial, -1 - len(self.unknowns)) if monomial else CONSTANT


def _tighten_inequality(polynomial: Polynomial) -> Polynomial:
    """Over the integers, `2 * x - 1 >= 0` is `x - 1 >= 0`."""
    divisor = gcd(*(coefficient for monomial, coefficient in polynomial.terms.items() if monomial))
    return Polynomial((m, c // divisor) for m, c in polynomial.terms.items()) if divisor > 1 else polynomial
