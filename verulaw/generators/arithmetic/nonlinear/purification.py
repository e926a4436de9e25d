"""Translation of erased formulas to constraints on polynomials, whose atoms stand for all other terms."""

from collections.abc import Iterable
from itertools import combinations

from verulaw.generators.arithmetic.nonlinear.constraints import (
    Constraint,
    DivisionLemma,
    ExpansionLemma,
    Formula,
    Junction,
    ProductLemma,
    Reasons,
    build_and,
    build_negative,
    build_nonzero,
    build_or,
)
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Polynomial, add_constant, to_polynomial
from verulaw.logic.bit_operations import SHIFTS, list_arithmetic_forms
from verulaw.logic.formulas import NEGATED, get_conjuncts
from verulaw.logic.sequences import Slice, build_length, read_element
from verulaw.logic.terms import APPLICATIONS, BITWISE, build_if, get_branches, is_binary, strip_casts
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_binary, make_name
from verulaw.syntax.views import Binary

Value = tuple[Polynomial, Reasons]
_VSTD_DEFINITIONS = ("min", "max", "abs")


class Purifier:
    """Divisors are assumed positive and casts exact. No verdict rests on that, since Verus checks each step."""

    def __init__(self, context: RuleContext, scope: Scope) -> None:
        self._context, self._elaborator, self._scope = context, context.elaborator, scope
        self.atoms: dict[Node, Node] = {}  # by term; each atom is a name that consists of its number
        self.axioms: list[Formula] = []  # the ranges and definitions of the atoms that Verus knows
        self.division_equations: list[Formula] = []
        self.divisors: dict[Node, Polynomial] = {}  # the variable ones, by the atom of their quotient
        self._values: dict[Node, Value] = {}
        self._is_unfolding = False

    def purify_formula(self, formula: Node, is_positive: bool = True) -> Formula:
        """Return `formula`, or its negation unless `is_positive`, in negation normal form."""
        purify = self.purify_formula
        match formula:
            case Node("lit", "true" | "false" as truth):
                return Junction(is_positive == (truth == "true"), ())
            case Node("unary", "!", (operand,)):
                return purify(operand, not is_positive)
            case Node("chain"):
                return Junction(is_positive, tuple(purify(part, is_positive) for part in get_conjuncts(formula)))
            case Node("binary", "&&" | "||" | "==>" as operator, (left, right)):
                operands = purify(left, is_positive != (operator == "==>")), purify(right, is_positive)
                return Junction(is_positive == (operator == "&&"), operands)
            case Node("if", _, (_, _, else_branch)) if else_branch:
                test, then_value, else_value = get_branches(formula)
                return self._select_case(test, purify(then_value, is_positive), purify(else_value, is_positive))
            case Node("binary", "==" | "!=" | "<==>" as operator, (left, right)) if (
                operator == "<==>" or self._infer_type(left) == types.BOOL
            ):
                is_equal = is_positive != (operator == "!=")
                return self._select_case(left, purify(right, is_equal), purify(right, not is_equal))
            case Node("binary", "==" | "!=" | "<" | "<=" | ">" | ">=" as operator, (left, right)):
                return self._purify_comparison(operator if is_positive else NEGATED[operator], left, right)
        if body := self._unfold_definition(formula):
            return purify(body, is_positive)
        atom = self._introduce_atom(formula)
        return Constraint(atom) if is_positive else build_negative(atom)

    def clear_denominators(self, formula: Formula) -> Formula:
        """Return `formula` with each inequality about quotients joined by its product with their divisors."""
        if isinstance(formula, Junction):
            return Junction(formula.is_conjunction, tuple(map(self.clear_denominators, formula.operands)))
        multiples = [formula]
        quotients = () if formula.is_equation else formula.polynomial.atoms
        for divisor in dict.fromkeys(self.divisors[atom] for atom in quotients if atom in self.divisors):
            last = multiples[-1]
            multiples.append(
                Constraint(last.polynomial * divisor, reasons=last.reasons | {ProductLemma(last.polynomial, divisor)})
            )
        return build_and(*multiples)

    def relate_masks(self) -> list[Formula]:
        """Return `x & (d - 1) == x % d` for each divisor `d`. The rule for masks proves it for a power of two."""
        masks = [Binary(term) for term in self.atoms if is_binary(term, "&")]
        return [
            self._purify_comparison(
                "==", mask.node, make_binary("%", mask.left, add_constant(strip_casts(mask.right), 1))
            )
            for mask in masks
            if self._purify_term(mask.right)[0].add_constant(1) in self.divisors.values()
        ]

    def build_congruences(self) -> Iterable[Formula]:
        """Yield that two applications of one function are equal if their integer arguments are."""
        terms = [term for term in self.atoms if term.kind in (*APPLICATIONS, "index") or is_binary(term, "/", *BITWISE)]
        for left, right in combinations(terms[: LIMITS.purified_atom_count], 2):
            if (left.kind, left.text, len(left.children)) == (right.kind, right.text, len(right.children)):
                pairs = [(a, b) for a, b in zip(left.children, right.children, strict=True) if a != b]
                if all(types.is_integer(self._infer_type(a)) for a, _ in pairs):
                    equal = Constraint(to_polynomial(self.atoms[left]) - to_polynomial(self.atoms[right]), True)
                    yield build_or(*(self._purify_comparison("!=", *pair) for pair in pairs), equal)

    def _select_case(self, test: Node, then_case: Formula, else_case: Formula) -> Formula:
        return build_or(
            build_and(self.purify_formula(test), then_case), build_and(self.purify_formula(test, False), else_case)
        )

    def _purify_comparison(self, operator: str, left: Node, right: Node) -> Formula:
        excess, reasons = self._purify_term(make_binary("-", *(left, right)[:: -1 if "<" in operator else 1]))
        if operator == "!=":
            return build_nonzero(excess, reasons)
        return Constraint(excess.add_constant(-(operator in ("<", ">"))), operator == "==", reasons)

    def _purify_term(self, term: Node) -> Value:
        if term not in self._values:
            self._values[term] = self._compute_value(term)
        return self._values[term]

    def _compute_value(self, term: Node) -> Value:
        is_closed = term.kind in ("lit", "name", "binary") and get_free_names(term).isdisjoint(self._scope)
        if is_closed and (constant := self._context.evaluate_constant(term)) is not None:
            return Polynomial([((), constant)]), Reasons()
        match term:
            case Node("cast", _, (operand, _)) if types.is_integer(self._infer_type(operand)):
                return self._purify_term(operand)
            case Node("unary", "-", (operand,)):
                return self._purify_term(build_term("0 - $0", operand))
            case Node("binary", "+" | "-" | "*" as operator, operands):
                (left, left_reasons), (right, right_reasons) = map(self._purify_term, operands)
                if operator == "*":
                    return self._multiply_values(left, right, left_reasons | right_reasons)
                return left + right if operator == "+" else left - right, left_reasons | right_reasons
            case Node("binary", "/" | "%", (dividend, divisor)):
                self._define_division(dividend, divisor)
                return self._values[term]
            case Node("if", _, (_, _, else_branch)) if else_branch:
                self._values[term] = value = self._introduce_atom(term), Reasons()
                test, *cases = get_branches(term)
                self.axioms.append(self._select_case(test, *(self._purify_comparison("==", term, c) for c in cases)))
                return value
        if (simpler := self._simplify_term(term) or self._unfold_definition(term)) and simpler != term:
            return self._purify_term(simpler)
        self._values[term] = value = self._introduce_atom(term), Reasons()
        if term.kind == "index" and (element := _read_derived_sequence(*term.children)):
            sequence, index = term.children
            self.axioms.append(
                self.purify_formula(build_term("0 <= $1 < $0.len() ==> $2 == $3", sequence, index, term, element))
            )
        if not self._is_unfolding and (body := self._unfold_definition(term, is_recursive=True)):
            self._is_unfolding = True
            self.axioms.append(self._purify_comparison("==", term, body))
            self._is_unfolding = False
        return value

    def _multiply_values(self, left: Polynomial, right: Polynomial, reasons: Reasons) -> Value:
        if left.degree and right.degree:
            reasons |= {ExpansionLemma((left, right))}
        return left * right, reasons

    def _define_division(self, dividend: Node, divisor: Node) -> None:
        (total, total_reasons), (unit, unit_reasons) = self._purify_term(dividend), self._purify_term(divisor)
        terms = [make_binary(operator, dividend, divisor) for operator in "/%"]
        quotient, remainder = atoms = list(map(self._introduce_atom, terms))
        self._values |= {term: (atom, Reasons()) for term, atom in zip(terms, atoms, strict=True)}
        multiple, reasons = self._multiply_values(unit, quotient, unit_reasons | total_reasons)
        if unit.degree:
            reasons |= {DivisionLemma(dividend, divisor)}
        equations = self.division_equations if unit.degree else self.axioms
        equations.append(Constraint(total - multiple - remainder, True, reasons))
        self.divisors |= dict.fromkeys(quotient.atoms if unit.degree else (), unit)
        self.axioms.extend(
            [
                Constraint(remainder, reasons=unit_reasons),
                build_negative(remainder - unit, unit_reasons),
                *(Constraint(unit.add_constant(-minimum), reasons=unit_reasons) for minimum in (0, 1)),
                build_or(build_negative(total, total_reasons), Constraint(quotient, reasons=unit_reasons)),
            ]
        )

    def _simplify_term(self, term: Node) -> Node | None:
        """Return an equal term for the length of a derived sequence, or for a shift or a low mask by a constant."""
        match term:
            case Node("method", "len", (sequence,)):
                return build_length(sequence)
            case Node("binary", "&", (operand, Node("unary", "!", (mask,)))):
                return build_term("$0 - ($0 & $1)", operand, mask)
            case Node("binary", "<<" | ">>" | "&" as operator, (operand, right)):
                amount = self._purify_term(right)[0].constant or 0
                if amount > 0 and (amount < 128 if operator in SHIFTS else amount & (amount + 1) == 0):
                    return list_arithmetic_forms(operator, operand, amount)[0]
        return None

    def _unfold_definition(self, term: Node, is_recursive: bool = False) -> Node | None:
        function = self._elaborator.find_definition(term, self._scope)
        if not function or bool(function.get_clauses("decreases")) != is_recursive or function.body.find("quant"):
            return None
        is_transparent = not function.in_vstd or function.name in _VSTD_DEFINITIONS
        is_scalar = (type_ := self._infer_type(term)) == types.BOOL or types.is_integer(type_)
        if is_transparent and is_scalar and len(self.atoms) < LIMITS.purified_atom_count:
            return self._elaborator.unfold_erased(term, self._scope)
        return None

    def _introduce_atom(self, term: Node) -> Polynomial:
        if term not in self.atoms:
            self.atoms[term] = make_name(f"{len(self.atoms):03}")
            atom, type_ = to_polynomial(self.atoms[term]), self._infer_type(term)
            bounds = None if is_binary(term, "/", "%") or term.kind == "if" else types.get_integer_bounds(type_)
            if bounds or (type_ == types.NAT and not is_binary(term, "/", "%")):
                self.axioms.append(Constraint(atom.add_constant(-bounds[0] if bounds else 0)))
            self.axioms += [build_negative(atom.add_constant(-bounds[1] - 1))] if bounds else []
        return to_polynomial(self.atoms[term])

    def _infer_type(self, term: Node) -> Node:
        return types.strip_references(self._elaborator.infer_type(term, self._scope))


def _read_derived_sequence(sequence: Node, index: Node) -> Node | None:
    """Return the element at an `index` within bounds, if `sequence` is an update, a push or a slice."""
    match sequence:
        case Node("method", "update", (base, written, element)):
            return build_if(make_binary("==", index, written), element, read_element(base, index))
        case Node("method", "push", (base, element)):
            return build_if(make_binary("==", index, build_length(base)), element, read_element(base, index))
    return read_element(sequence, index) if Slice.from_term(sequence) else None
