"""Relations of a loop's integers to a modulus or a stride: conserved remainders, and distances that it bounds."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product
from math import prod

from verulaw.generators.invariants.goals import compute_goals
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Monomial, Polynomial, to_polynomial
from verulaw.logic.products import is_nonlinear
from verulaw.logic.terms import is_binary
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term
from verulaw.syntax.views import Binary

TEMPLATE = Template("residues", needs_tactics=True, is_refinement=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    samples = loop.head_states
    columns = {term: values for term in loop.integer_terms if (values := samples.evaluate_integers(term))}
    modified = [term for term in columns if loop.is_modified(term)][: LIMITS.residue_variable_count]
    for modulus in _find_moduli(loop):
        units = samples.evaluate_integers(modulus)
        if units and min(units) > 0 and max(units) > 2:
            yield from _bound_distances(modified, columns, modulus, units)
            yield from islice(_conserve_remainders(loop, modified, columns, modulus, units), LIMITS.residue_count)


def _find_moduli(loop: LoopContext) -> list[Node]:
    """Return the unmodified variable divisors of the goals and of the body."""
    nodes = (node for term in (*compute_goals(loop), *loop.computed_terms) for node in term.walk())
    divisors = (Binary(node).right for node in nodes if is_binary(node, "/", "%") and is_nonlinear(node))
    increments = (
        (to_polynomial(value) - to_polynomial(term)).to_term()
        for term in loop.modified_integers
        for value in loop.get_next_values(term)
    )
    terms = dict.fromkeys([*divisors, *(term for term in increments if term in loop.integer_terms)])
    return [term for term in terms if not loop.is_modified(term)][: LIMITS.residue_count]


def _bound_distances(
    modified: Sequence[Node], columns: dict[Node, Sequence[int]], modulus: Node, units: Sequence[int]
) -> Iterator[Node]:
    """Yield `x < y + modulus` or `x <= y + modulus` if some state with a modulus above 2 reaches that bound."""
    for upper, lower in product(modified, columns):
        rows = list(zip(columns[upper], columns[lower], units, strict=True))
        excess = max(x - y - unit for x, y, unit in rows)
        if (
            excess in (-1, 0)
            and any(x > unit for x, _, unit in rows)
            and lower != modulus
            and any(x - y - unit == excess and unit > 2 for x, y, unit in rows)
        ):
            yield build_term("$0 < $1 + $2" if excess else "$0 <= $1 + $2", upper, lower, modulus)


def _conserve_remainders(
    loop: LoopContext, modified: Sequence[Node], columns: dict[Node, Sequence[int]], modulus: Node, units: Sequence[int]
) -> Iterator[Node]:
    """Yield the sums of one or two monomials whose value changes, but only by multiples of `modulus`."""
    starts = {term: loop.get_entry_value(term) for term in modified}
    entry = {
        term: values
        for term, start in starts.items()
        if start and (values := loop.head_states.evaluate_integers(start))
    }
    entry |= {term: values for term, values in columns.items() if not loop.is_modified(term) and term != modulus}
    monomials: list[Monomial] = [*((term,) for term in entry), *combinations(entry, 2)]
    changes = {
        monomial: [
            prod(columns[term][row] for term in monomial) - prod(entry[term][row] for term in monomial)
            for row in range(len(units))
        ]
        for monomial in monomials
        if any(map(loop.is_modified, monomial))
    }

    def is_conserved(change: Sequence[int]) -> bool:
        return all(amount % unit == 0 for amount, unit in zip(change, units, strict=True))

    conserved = [monomial for monomial, change in changes.items() if is_conserved(change)]
    sums = [Polynomial([(monomial, 1)]) for monomial in conserved if len(monomial) == 1 and any(changes[monomial])]
    for (first, second), sign in product(combinations((m for m in changes if m not in conserved), 2), (1, -1)):
        change = [a + sign * b for a, b in zip(changes[first], changes[second], strict=True)]
        if len(first) == 1 and any(change) and is_conserved(change):
            sums.append(Polynomial([(first, 1), (second, sign)]))
    for term in (total.to_term() for total in sums):
        if start := loop.get_entry_value(term):
            start = to_polynomial(start).to_term()
            yield build_term("$0 % $2 == 0" if start.text == "0" else "$0 % $2 == $1 % $2", term, start, modulus)
