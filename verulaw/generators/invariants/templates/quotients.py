"""Incremental division: variables that track the quotient and the remainder of a division in the specification."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations, product

from verulaw.generators.invariants.hints.placement import instantiate_candidate
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.logic.algebra import simplify_sums
from verulaw.logic.products import is_nonlinear
from verulaw.logic.terms import is_binary, iter_subterms
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term

TEMPLATE = Template("quotients", weakens_goal=True)
_REMAINDER_FORMS = ("$0", "$1 - $0", "$1 - 1 - $0", "$0 + $1")  # of the variable `$0` and the divisor `$1`


@dataclass(frozen=True)
class TrackedDivision:
    dividend: Node
    divisor: Node
    quotient: Node
    remainder: Node

    @property
    def equation(self) -> Node:
        return build_term("$0 == $1 * $2 + $3", self.dividend, self.quotient, self.divisor, self.remainder)

    @property
    def bounds(self) -> Node:
        return build_term("0 <= $0 < $1", self.remainder, self.divisor)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    for division in list(find_tracked_divisions(loop)):
        yield from (division.equation, division.bounds)


def find_tracked_divisions(loop: LoopContext) -> Iterator[TrackedDivision]:
    """Yield the divisions in the candidates, at the current index, whose results two variables have in all samples."""
    has_pair = len(loop.modified_integers) > 2 and bool(loop.head_states)
    claims = (c for c in loop.candidates if has_pair and loop.clauses[c].template.weakens_goal)
    terms = (term for claim in claims for c in instantiate_candidate(loop, claim)[:1] for term in iter_subterms(c))
    operands = dict.fromkeys(term.children for term in terms if is_binary(term, "/", "%") and is_nonlinear(term))
    for dividend, divisor in operands:
        if loop.is_modified(dividend) and not loop.is_modified(divisor):
            divisions = _iter_variable_pairs(loop, dividend, divisor)
            holds = loop.head_states.satisfies_formula
            yield from [d for d in divisions if holds(d.equation) and holds(d.bounds)][:1]


def _iter_variable_pairs(loop: LoopContext, dividend: Node, divisor: Node) -> Iterator[TrackedDivision]:
    for quotient, remainder in permutations(loop.modified_integers, 2):
        start = loop.get_entry_value(quotient)
        offsets = [simplify_sums(build_term("$0 - $1", quotient, start))] if start else []
        for term, form in product(dict.fromkeys([quotient, *offsets]), _REMAINDER_FORMS):
            yield TrackedDivision(dividend, divisor, term, build_term(form, remainder, divisor))
