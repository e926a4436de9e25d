"""Refutation of polynomial constraints by incremental linearisation.

A model of the linear problem selects what to add next: a case split on a disjunction that it violates, the product of
two inequalities that it violates, or a case split on the sign of a factor. Only the lemmas in the conflicts are kept.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, combinations_with_replacement

from verulaw.generators.arithmetic.nonlinear.branch import Branch, Model
from verulaw.generators.arithmetic.nonlinear.constraints import (
    Constraint,
    Formula,
    Junction,
    ProductLemma,
    Reasons,
    build_negative,
    build_or,
)
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Polynomial, multiply_monomials, to_polynomial


class Refutation:
    def __init__(self, divisors: Sequence[Polynomial], max_work: int) -> None:
        self._divisors, self._max_work = divisors, max_work
        self.work = 0

    def refute_formulas(self, formulas: Iterable[Formula]) -> Reasons | None:
        """Return lemmas with which `formulas` are contradictory in linear integer arithmetic, if any are found."""
        branch = Branch()
        for formula in formulas:
            branch.assume_formula(formula)
        return self._refute_branch(branch, 0)

    def _refute_branch(self, branch: Branch, depth: int) -> Reasons | None:
        extension_count = 0
        while depth <= LIMITS.certificate_split_depth and self.work < self._max_work:
            conflict = branch.find_conflict()
            self.work, branch.tableau.work = self.work + branch.tableau.work + len(branch.inequalities), 0
            if conflict is not None:
                return conflict
            model = Model(branch.tableau, branch.unknowns)
            if split := _select_disjunction(branch, model):
                return self._refute_cases(branch, split, depth)
            if self._add_products(branch, model, adds_monomials=False):
                continue
            if split := next(self._iter_sign_splits(branch, model), None):
                return self._refute_cases(branch, split, depth)
            extension_count += 1
            if extension_count > LIMITS.certificate_product_rounds or not self._add_products(branch, model, True):
                split = next(_iter_integer_splits(branch, model), None)
                return self._refute_cases(branch, split, depth) if split else None
        return None

    def _refute_cases(self, branch: Branch, split: Junction, depth: int) -> Reasons | None:
        """A conflict that does not depend on its case refutes `branch` itself."""
        reasons, cases = branch.disjunctions.pop(split, Reasons()), split.operands
        is_unit = sum(not branch.is_false(case) for case in cases) == 1
        for case in sorted(cases, key=branch.is_false, reverse=True):
            child, assumption = branch.copy_branch(), object()
            child.assume_formula(case, frozenset([assumption]))
            conflict = self._refute_branch(child, depth + (not is_unit))
            if conflict is None or assumption not in conflict:
                return conflict
            reasons |= conflict - {assumption}
        return reasons

    def _add_products(self, branch: Branch, model: Model, adds_monomials: bool) -> bool:
        """Add the smallest products of two inequalities that `model` violates, and return whether there is one."""
        known = {monomial for monomial in branch.unknowns if len(monomial) > 1}
        atoms = {atom for monomial in known for atom in monomial}
        max_degree = max(map(len, known), default=0)
        factors = [
            (factor, factor.degree)
            for factor in branch.inequalities
            if (not atoms.isdisjoint(factor.atoms) if adds_monomials else atoms.issuperset(factor.atoms))
        ]
        violated: list[tuple[bool, int, int, int, Polynomial, Polynomial]] = []
        for (left, left_degree), (right, right_degree) in combinations_with_replacement(factors, 2):
            if left_degree + right_degree > max_degree:
                continue
            self.work += len(left.terms) * len(right.terms)
            terms = [(multiply_monomials(a, b), c * d) for a, c in left.terms.items() for b, d in right.terms.items()]
            if sum(coefficient * model[monomial] for monomial, coefficient in terms) < 0:
                new_count = sum(len(monomial) > 1 and monomial not in known for monomial, _ in terms)
                if adds_monomials or not new_count:
                    violated.append(
                        (
                            _is_type_bound(left) or _is_type_bound(right),
                            new_count,
                            len(terms),
                            len(violated),
                            left,
                            right,
                        )
                    )
        for *_, left, right in sorted(violated)[: LIMITS.certificate_round_products]:
            reasons = branch.inequalities[left] | branch.inequalities[right] | {ProductLemma(left, right)}
            branch.assume_formula(Constraint(left * right, reasons=reasons))
        return bool(violated)

    def _iter_sign_splits(self, branch: Branch, model: Model) -> Iterator[Junction]:
        """Yield splits on the sign of an atom in a product, then on that of a cofactor of a divisor or of an atom."""
        wrong = (m for m in branch.unknowns if len(m) > 1 and model[m] != model.multiply_atoms(m))
        atoms = list(dict.fromkeys(atom for monomial in wrong for atom in monomial))
        for atom in atoms:
            bounds = (p for p in branch.inequalities if p.atoms == [atom] and p.degree == 1)
            if all(bound.terms.get((), 0) > 0 for bound in bounds):
                yield build_or(build_negative(to_polynomial(atom)), Constraint(to_polynomial(atom)))
        divisors = list(dict.fromkeys(branch.reduce_polynomial(divisor)[0] for divisor in self._divisors))
        candidates = [*divisors, *map(to_polynomial, atoms), *(a * b for a, b in combinations(divisors, 2))]
        factors = [factor for factor in dict.fromkeys(candidates) if factor.degree]
        stated = [
            polynomial
            for polynomial, reasons in reversed(branch.inequalities.items())
            if polynomial.degree > 1 and not any(isinstance(reason, ProductLemma) for reason in reasons)
        ]
        for factor, polynomial in ((factor, polynomial) for factor in factors for polynomial in stated):
            cofactor = polynomial.compute_quotient(factor)
            self.work += 10 * len(polynomial.terms)
            value, unit, multiple = map(model.evaluate_polynomial, (cofactor, factor, cofactor * factor))
            if value == 0 == multiple or (abs(value) >= model.scale and (multiple if value > 0 else -multiple) >= unit):
                continue
            negative, positive = build_negative(cofactor), build_negative(cofactor.scale_by(-1))
            is_decided = any(p in branch.inequalities for p in (negative.polynomial, positive.polynomial))
            if (
                cofactor.degree
                and not is_decided
                and not {cofactor, cofactor.scale_by(-1)} <= branch.inequalities.keys()
            ):
                yield build_or(negative, positive, Constraint(cofactor, is_equation=True))


def _select_disjunction(branch: Branch, model: Model) -> Junction | None:
    """Return a disjunction with one case left that is not false, or else the first that `model` violates."""
    violated = [disjunction for disjunction in branch.disjunctions if not branch.is_satisfied(disjunction, model)]
    return min(violated, key=lambda split: sum(not branch.is_false(case) for case in split.operands) > 1, default=None)


def _iter_integer_splits(branch: Branch, model: Model) -> Iterator[Junction]:
    for monomial in branch.unknowns:
        floor, fraction = divmod(model[monomial], model.scale)
        if fraction and len(monomial) == 1:
            excess = Polynomial([(monomial, 1), ((), -floor - 1)])
            yield build_or(build_negative(excess), Constraint(excess))


def _is_type_bound(polynomial: Polynomial) -> bool:
    """Few proofs need a product with `u32::MAX - x`, and it is hard to read."""
    constant = polynomial.terms.get((), 0)
    return len(polynomial.terms) == 2 and constant >= 255 and constant & (constant + 1) == 0
