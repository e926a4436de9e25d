"""Decomposition, negation and construction of propositional formulas."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import eq, ge, gt, le, lt, ne

from verulaw.logic.algebra import to_polynomial
from verulaw.logic.terms import COMPARISONS, is_binary
from verulaw.syntax import Node
from verulaw.syntax.terms import get_bound_names, get_condition_bindings, get_free_names, make_binary
from verulaw.syntax.views import Binary

TRUE, FALSE = Node("lit", "true"), Node("lit", "false")
NEGATED = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "=~=": "!=", "===": "!="}
CONVERSES = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
EQUALITIES = ("==", "===", "=~=", "=~~=", "<==>")
_COMPARATORS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}


def is_equation(formula: Node) -> bool:
    return formula.kind == "binary" and formula.text in EQUALITIES


def get_conjuncts(formula: Node, chains: bool = True) -> list[Node]:
    """Return the conjuncts of `formula`; with `chains`, `a <= b < c` is two.

    A `matches` is not separated from the conjuncts that use its bindings.
    """
    match formula:
        case Node("binary", "&&", (left, right)) if get_free_names(right).isdisjoint(get_condition_bindings(left)):
            return get_conjuncts(left, chains) + get_conjuncts(right, chains)
        case Node("chain", operators, operands) if chains:
            return [make_binary(op, operands[index], operands[index + 1]) for index, op in enumerate(operators.split())]
    return [] if formula == TRUE else [formula]


def split_clauses(clauses: Iterable[Node | None]) -> list[Node]:
    """Return the conjuncts of all `clauses` that are not None, with chains kept whole."""
    return [conjunct for clause in clauses if clause for conjunct in get_conjuncts(clause, chains=False)]


def get_disjuncts(formula: Node) -> list[Node]:
    match formula:
        case Node("binary", "||", (left, right)):
            return get_disjuncts(left) + get_disjuncts(right)
    return [formula]


def build_conjunction(parts: Iterable[Node]) -> Node:
    """Return the conjunction of `parts`, with `a <= b && b < c` written as a chain."""
    merged: list[Node] = []
    for part in dict.fromkeys(part for part in parts if part != TRUE):
        if merged and _is_ascending(last := merged[-1]) and _is_ascending(part):
            (*_, upper), (lower, *rest) = last.children, part.children
            if upper == lower:
                merged[-1] = Node("chain", f"{last.text} {part.text}", (*last.children, *rest))
                continue
        merged.append(part)
    return reduce(lambda left, right: make_binary("&&", left, right), merged) if merged else TRUE


def _is_ascending(formula: Node) -> bool:
    return formula.kind in ("binary", "chain") and all(op in ("<", "<=") for op in formula.text.split())


def build_disjunction(parts: Iterable[Node]) -> Node:
    kept = list(dict.fromkeys(part for part in parts if part != FALSE))
    return TRUE if TRUE in kept else reduce(lambda left, right: make_binary("||", left, right), kept) if kept else FALSE


def build_implication(premises: Iterable[Node], conclusion: Node) -> Node:
    premise = build_conjunction(premises)
    return conclusion if premise == TRUE else make_binary("==>", premise, conclusion)


def split_implication(formula: Node) -> tuple[list[Node], Node]:
    """Return the premises and the conclusion of `a ==> b ==> c`."""
    match formula:
        case Node("binary", "==>", (premise, rest)):
            premises, conclusion = split_implication(rest)
            return get_conjuncts(premise) + premises, conclusion
    return [], formula


def negate_formula(formula: Node) -> Node:
    """Return the negation of `formula`, pushed through its connectives and quantifiers."""
    match formula:
        case Node("lit", "true" | "false"):
            return FALSE if formula == TRUE else TRUE
        case Node("unary", "!", (operand,)):
            return operand
        case Node("binary", op, (left, right)) if op in NEGATED:
            return make_binary(NEGATED[op], left, right)
        case Node("binary", "||", (left, right)):
            return build_conjunction([negate_formula(left), negate_formula(right)])
        case Node("binary", "==>", (left, right)):
            return build_conjunction([left, negate_formula(right)])
        case Node("binary", "&&") if len(get_conjuncts(formula, False)) > 1:
            return build_disjunction(map(negate_formula, get_conjuncts(formula, False)))
        case Node("quant", "forall" | "exists") if quantified := GuardedQuantifier.from_formula(formula):
            return quantified.build_negation().to_formula()
    return Node("unary", "!", (formula,))


def complement_formula(formula: Node) -> Node:
    """Return the negation of `formula` without pushing it inwards, so quantifiers keep their triggers."""
    if formula.kind == "is":
        return Node("is", formula.text[1:] if formula.text[0] == "!" else f"!{formula.text}", formula.children)
    is_compound = formula.kind == "quant" or formula.text in ("&&", "||", "==>")
    return Node("unary", "!", (formula,)) if is_compound else negate_formula(formula)


def apply_polarity(formula: Node, is_positive: bool) -> Node:
    return formula if is_positive else complement_formula(formula)


def fold_constants(node: Node) -> Node:
    """Evaluate the root of `node` if it compares constants or has `true` or `false` as an operand."""
    match node:
        case Node("unary", "!", (operand,)) if operand in (TRUE, FALSE):
            return negate_formula(operand)
        case Node("binary", "==" | "<==>" | "==>" | "&&" | "||" as op, (left, right)) if {left, right} & {TRUE, FALSE}:
            if op == "==>":
                left, op = negate_formula(left), "||"
            constant, other = (left, right) if left in (TRUE, FALSE) else (right, left)
            if op in ("==", "<==>"):
                return other if constant == TRUE else negate_formula(other)
            return other if (constant == TRUE) == (op == "&&") else constant
        case Node("binary", op, sides) if op in _COMPARATORS and all(side.kind in ("lit", "unary") for side in sides):
            a, b = (to_polynomial(side).constant for side in sides)
            return node if a is None or b is None else TRUE if _COMPARATORS[op](a, b) else FALSE
    return node


def orient_inequality(formula: Node) -> Node:
    """Rewrite `a > b` as `b < a`, and `a >= b` as `b <= a`."""
    match formula:
        case Node("binary", ">" | ">=" as op, (left, right)):
            return make_binary(op.replace(">", "<"), right, left)
    return formula


@dataclass(frozen=True)
class GuardedQuantifier:
    """`forall|binders| guards ==> claim` or `exists|binders| guards && claim`."""

    keyword: str
    binders: Node
    guards: tuple[Node, ...]
    claim: Node

    @staticmethod
    def from_formula(formula: Node) -> "GuardedQuantifier | None":
        match formula:
            case Node("quant", "forall", (binders, _, body)):
                guards, claim = split_implication(body)
                return GuardedQuantifier("forall", binders, tuple(guards), claim)
            case Node("quant", "exists", (binders, _, body)):
                variables, parts = get_bound_names(binders), get_conjuncts(body)
                guards = [part for part in parts[:-1] if is_bound_on(get_disjuncts(part)[0], variables)]
                return GuardedQuantifier(
                    "exists", binders, tuple(guards), build_conjunction(p for p in parts if p not in guards)
                )
        return None

    @staticmethod
    def from_forall(formula: Node, variable_count: int | None = None) -> "GuardedQuantifier | None":
        """Return None unless `formula` is a `forall`, over `variable_count` variables if that is given."""
        forall = GuardedQuantifier.from_formula(formula) if formula.text == "forall" else None
        return forall if forall and variable_count in (None, len(forall.variables)) else None

    @property
    def variables(self) -> list[str]:
        return get_bound_names(self.binders)

    def build_negation(self) -> "GuardedQuantifier":
        keyword = "exists" if self.keyword == "forall" else "forall"
        return GuardedQuantifier(keyword, self.binders, self.guards, negate_formula(self.claim))

    def to_formula(self) -> Node:
        body = (
            build_implication(self.guards, self.claim)
            if self.keyword == "forall"
            else build_conjunction([*self.guards, self.claim])
        )
        return Node("quant", self.keyword, (self.binders, Node("list"), body))


def is_bound_on(formula: Node, variables: Iterable[str]) -> bool:
    """Return whether `formula` is an inequality on one of `variables`, possibly with an offset."""
    if not is_binary(formula, *COMPARISONS):
        return False
    sides = [Binary(side).left if is_binary(side, "+", "-") else side for side in formula.children]
    return any(side.kind == "name" and side.text in variables for side in sides)
