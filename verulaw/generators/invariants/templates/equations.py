"""Linear and polynomial equations, fitted to the sampled states."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from math import prod

from verulaw.generators.invariants.conditions import find_conditions, find_phases
from verulaw.generators.invariants.index_ranges import INDEX, IndexRange, build_element, sample_elements
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Monomial, Polynomial, compute_null_space, to_polynomial
from verulaw.logic.formulas import build_implication
from verulaw.logic.products import is_nonlinear
from verulaw.logic.sequences import Slice, is_length
from verulaw.logic.terms import is_binary
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term

TEMPLATE = Template("equations", is_exact=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    yield from _relate_strides(loop)
    for candidate in [term for term in loop.candidates if term.find("method") and term.kind == "binary"]:
        yield candidate.with_children(_equate_elements(loop, operand) for operand in candidate.children)
    if not loop.head_states:
        return
    constants = [term for term in loop.integer_terms if not loop.is_modified(term)]
    counters = [counter.term for counter in loop.bounded_counters]
    accumulators = [term for term in loop.modified_integers if term not in counters]
    has_products = any(map(is_nonlinear, loop.context.function.node.walk()))
    degree = 3 if has_products else 2 if len(accumulators) > 1 or loop.outer_loops else 1
    yield from fit_equations(loop.head_states, constants, counters + accumulators, degree)
    conditions = find_conditions(loop)[: LIMITS.max_equation_conditions]
    for condition, samples in (*conditions, *find_phases(loop)[: LIMITS.max_equation_phases]):
        for equation in fit_equations(samples, constants, counters + accumulators, 1):
            if not loop.head_states.is_consistent_with(equation) and {*equation.children} != {*condition.children}:
                yield build_implication([condition], equation)
    for sequence in filter(loop.is_modified, loop.sequence_terms):
        element = build_element(sequence)
        for span, samples in sample_elements(loop, sequence):
            inputs = [term for term in constants if not is_length(term) or term in span.high.walk()]
            for equation in fit_equations(
                samples, [*inputs, *counters[:1], INDEX], [element], 3 if has_products else 1
            ):
                if element in equation.walk():
                    yield span.quantify_claim(loop, "forall", equation)


def _equate_elements(loop: LoopContext, formula: Node) -> Node:
    """Restate an equation between the same range of two sequences by element, which needs no extensionality."""
    left, right = map(Slice.from_term, formula.children) if is_binary(formula, "==") else (None, None)
    if not left or not right or (left.start, left.end) != (right.start, right.end):
        return formula
    claim = build_term("$0 == $1", build_element(left.base), build_element(right.base))
    return IndexRange(left.start, left.end).quantify_claim(loop, "forall", claim)


def _relate_strides(loop: LoopContext) -> Iterator[Node]:
    """Relate the first counter that has a constant stride to each other one."""
    progress = [
        (to_polynomial(counter.term) - to_polynomial(counter.start), counter.stride)
        for counter in loop.counters
        if counter.stride and counter.start
    ]
    for distance, stride in progress[1:]:
        first_distance, first_stride = progress[0]
        difference = distance.scale_by(first_stride) - first_distance.scale_by(stride)
        yield build_term("$0 == $1", *(side.to_term() for side in difference.split_by_sign()))


def fit_equations(
    samples: StateSamples, inputs: Sequence[Node], outputs: Sequence[Node], max_degree: int
) -> Iterator[Node]:
    """Yield equations that are solved for one of `outputs`, by rising degree. A solved term is not used again."""
    columns = {term: values for term in (*inputs, *outputs) if (values := samples.evaluate_integers(term))}
    terms = [term for term in (*inputs, *outputs) if term in columns]
    for degree in range(1, max_degree + 1):
        unknowns = [term for term in terms if degree == 1 or term in outputs]
        varied = [term for term in terms if len(set(columns[term])) > degree + 1]  # any polynomial fits the others
        factors = _select_factors(varied, outputs, degree)
        monomials: list[Monomial] = [(), *((term,) for term in terms if term not in unknowns)]
        for factor_count in range(2, degree + 1):
            monomials += combinations_with_replacement(factors, factor_count)
        monomials += [(term,) for term in unknowns]
        rows = dict.fromkeys(
            tuple(prod(columns[factor][index] for factor in monomial) for monomial in monomials)
            for index in range(len(samples.states))
        )
        null_space = compute_null_space(rows, len(monomials))
        if len(rows) < len(monomials) - len(null_space) + LIMITS.min_surplus_rows:
            return
        solved = []
        for vector in null_space:
            summands = [(monomial, value) for monomial, value in zip(monomials, vector, strict=True) if value]
            pivot, coefficient = summands[-1]
            is_small = len(summands) <= LIMITS.max_monomials and max(map(abs, vector)) <= LIMITS.max_coefficient
            if len(pivot) == 1 and is_small:
                solved.append(pivot[0])
                if pivot[0] in outputs:
                    left = to_polynomial(pivot[0]).scale_by(coefficient)
                    yield build_term("$0 == $1", left.to_term(), (left - Polynomial(summands)).to_term())
        terms = [term for term in terms if term not in solved]


def _select_factors(terms: Sequence[Node], outputs: Sequence[Node], degree: int) -> list[Node]:
    """Select few enough `terms` that there are fewer monomials of `degree` than states."""
    factors = [term for term in terms if not (term in outputs and term.kind == "index")]
    return factors[-LIMITS.max_quadratic_factors :] if degree == 2 else factors[: LIMITS.max_cubic_factors]
