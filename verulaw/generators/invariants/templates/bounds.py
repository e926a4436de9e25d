"""Bounds on counters by their starts and limits, and orders between integer terms that hold in all samples."""

from collections.abc import Iterator
from itertools import combinations

from verulaw.generators.invariants.conditions import find_sentinels, weaken_with_conditions
from verulaw.generators.invariants.loop_context import Counter, LoopContext
from verulaw.generators.invariants.loop_model import split_values
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Polynomial, add_constant, get_integer_value, simplify_sums, to_polynomial
from verulaw.logic.formulas import orient_inequality
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import COMPARISONS, is_binary
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_number
from verulaw.syntax.views import Binary, If

TEMPLATE = Template("bounds", supports_measures=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    for counter in loop.counters:
        yield from _bound_counter(loop, counter)
    yield from (build_term("$0 == $1", term, other) for term, other in loop.aliases.items() if loop.is_modified(term))
    for test in loop.comparisons[: LIMITS.max_ordered_terms]:
        for form in ("$0 <= $1", "$1 <= $0"):
            yield from weaken_with_conditions(loop, build_term(form, test.left, test.right))
    for term, start in find_sentinels(loop):
        for form in ("$0 < $1", "$1 < $0") if loop.is_modified(term) and start != make_number(0) else ():
            yield from weaken_with_conditions(loop, build_term(form, start, term))
    for pair in combinations([counter for counter in loop.counters if counter.start][: LIMITS.max_ordered_terms], 2):
        if not all(counter.stride for counter in pair):  # one may advance at least as far as the other
            first, second = (to_polynomial(counter.measure_progress(counter.term)) for counter in pair)
            sides = [side.to_term() for side in (first - second).split_by_sign()]
            yield from (build_term(form, *sides) for form in ("$0 <= $1", "$1 <= $0"))
    yield from _bound_exclusive_counts(loop)
    yield from _bound_tested_sums(loop)
    for term in loop.modified_integers:
        yield from _bound_by_literals(loop, term)
        for other in loop.integer_terms:
            if other != term and _are_comparable(loop, term, other):
                yield from _order_terms(loop, term, other)
                if other not in loop.modified_integers:
                    yield from _order_terms(loop, other, term)
    for term in (term for term in loop.modified_integers if term in loop.write_set):
        yield from _bound_by_named_constants(loop, term)
        yield from _bound_by_wraparound(loop, term)


def _bound_by_named_constants(loop: LoopContext, term: Node) -> Iterator[Node]:
    """Bound `term` by the `const` items that it is assigned, or that it or its next value is compared with."""
    values = [term, *loop.get_next_values(term)]
    tests = [test.node for test in loop.tests if any(value in test.node.children for value in values)]
    cases = [case for value in (*values, loop.get_entry_value(term)) if value for case in split_values(value)]
    sides = [*cases, *(side for test in tests for side in test.children)]
    for limit in dict.fromkeys(sides):
        if loop.context.find_named_constants(limit) and loop.context.evaluate_constant(limit) is not None:
            for claim in (build_term(form, term, limit) for form in ("$0 <= $1", "$1 <= $0")):
                if not loop.head_states or loop.head_states.satisfies_formula(claim):
                    yield claim


def _bound_by_wraparound(loop: LoopContext, term: Node) -> Iterator[Node]:
    """A variable that is reset when its next value reaches a constant stays below it. Samples seldom get that far."""
    assigned = {case for value in loop.get_next_values(term) for case in split_values(value)}
    evaluate_constant = loop.context.evaluate_constant
    for path in loop.iteration_paths if term not in loop.guard.walk() else ():
        value = path.evaluate_term(term)
        tests = [*path.known_conditions, *(If(branch).condition for branch in value.find("if"))]
        for test in (Binary(test) for test in map(orient_inequality, tests) if is_binary(test, "==", "!=", "<", "<=")):
            for side, limit in ((test.left, test.right), (test.right, test.left)):
                is_strict = test.operator != ("<=" if side == test.left else "<")
                is_next_value = side != term and term in side.walk() and side in split_values(value)
                if is_strict and is_next_value and limit not in assigned and (evaluate_constant(limit) or 0) > 1:
                    yield build_term("$0 < $1", term, limit)


def _bound_tested_sums(loop: LoopContext) -> Iterator[Node]:
    """A variable whose sum with an increment is compared with a limit, such as a named constant, stays within it."""
    for test in loop.tests:
        if test.operator in ("<", "<=") and is_binary(test.left, "+") and not loop.is_modified(test.right):
            summands = (term for term in test.left.children if term in loop.modified_integers)
            yield from (build_term("$0 <= $1", term, test.right) for term in summands if term not in loop.index_terms)


def _bound_exclusive_counts(loop: LoopContext) -> Iterator[Node]:
    """Counts that rise in different iterations are together at most the number of iterations."""
    counts = [c for c in loop.counters if c.start and c.direction > 0 and not (c.stride or c.limits)]
    total = Polynomial(term for c in counts for term in to_polynomial(c.measure_progress(c.term)).terms.items())
    for counter in (c for c in loop.bounded_counters[:1] if c.start and c.stride and len(counts) > 1):
        if all((to_polynomial(value) - total).constant in (0, 1) for value in loop.get_next_values(total.to_term())):
            yield build_term("$0 <= $1", total.to_term(), simplify_sums(counter.measure_progress(counter.term)))


def _bound_counter(loop: LoopContext, counter: Counter) -> Iterator[Node]:
    term, start = counter.term, counter.start
    precedes = "$0 <= $1" if counter.direction > 0 else "$1 <= $0"
    is_implied_by_type = start == make_number(0) and counter.direction > 0 and loop.is_unsigned(term)
    if start and not is_implied_by_type:
        yield build_term(precedes, start, term)
    step_size = abs(counter.stride or 1)
    for limit in counter.limits:
        with_overshoot = build_term(precedes, term, add_constant(limit, (step_size - 1) * counter.direction))
        yield from (build_term(precedes, term, limit), with_overshoot)
        if start and not loop.head_states.is_consistent_with(with_overshoot):
            yield build_term("$0 || $1 == $2", with_overshoot, term, start)
    if step_size > 1 and start:
        start_value = to_polynomial(start).constant
        remainder = (
            build_term("$0 % $1", start, step_size) if start_value is None else make_number(start_value % step_size)
        )
        yield build_term("$0 % $1 == $2", term, step_size, remainder)


def _are_comparable(loop: LoopContext, term: Node, other: Node) -> bool:
    if term in loop.index_terms or other in loop.index_terms or other in loop.guard.walk():
        return True
    return is_length(term) or is_length(other) or loop.infer_type(other) in (loop.infer_type(term), types.INT)


def _order_terms(loop: LoopContext, low: Node, high: Node) -> Iterator[Node]:
    lows, highs = loop.head_states.evaluate_integers(low), loop.head_states.evaluate_integers(high)
    strict, non_strict = build_term("$0 < $1", low, high), build_term("$0 <= $1", low, high)
    if not loop.head_states or not lows or not highs:
        if low in loop.index_terms or high in loop.index_terms:
            yield from (non_strict, strict)
        return
    min_difference = min(high_value - low_value for low_value, high_value in zip(lows, highs, strict=True))
    if min_difference > 0:
        yield from (strict, non_strict)
        return
    if min_difference >= -LIMITS.max_bound_offset:
        yield build_term("$0 <= $1", low, add_constant(high, -min_difference))
    if is_length(high) and low in loop.index_terms and all(counter.term != low for counter in loop.bounded_counters):
        yield from weaken_with_conditions(loop, strict)


def _bound_by_literals(loop: LoopContext, term: Node) -> Iterator[Node]:
    """Bound `term` by those of the function's literals that are nearest to its sampled values."""
    values, is_signed = loop.head_states.evaluate_integers(term), not loop.is_unsigned(term)
    if not values:
        yield from [build_term("0 <= $0", term)] if is_signed else []
        return
    literals = {
        value for node in loop.context.function.node.find("lit") if (value := get_integer_value(node)) is not None
    }
    constants = sorted({0, 1, *literals, *(-value for value in literals), *(value + 1 for value in literals)})
    scaled = {
        constant: loop.context.interpreter.evaluate_expression(make_number(constant), {}) for constant in constants
    }
    constants.sort(key=scaled.__getitem__)
    for lower in [constant for constant in constants if scaled[constant] <= min(values)][-1:]:
        if lower > 0 or (is_signed and (lower == 0 or not _is_unchecked_sum(loop, term))):
            yield build_term("$0 <= $1", lower, term)
    if min(values) > 0 and is_signed:
        yield build_term("0 <= $0", term)
    is_regular = any(
        counter.stride or (term in loop.guard.walk() and not any(map(loop.is_modified, counter.limits)))
        for counter in loop.bounded_counters
        if counter.term == term
    )
    is_falling = any(counter.term == term and counter.direction < 0 for counter in loop.counters)
    if not (is_length(term) or is_regular or (_is_unchecked_sum(loop, term) and not is_falling)):
        uppers = [constant for constant in constants if scaled[constant] >= max(values)]
        count = LIMITS.max_literal_bounds
        nearest = dict.fromkeys([*uppers[:count], *sorted(literals.intersection(uppers))[:count]])
        yield from (build_term("$0 <= $1", term, upper) for upper in nearest)


def _is_unchecked_sum(loop: LoopContext, term: Node) -> bool:
    """Return whether the loop adds to `term` and never tests it against a limit. No literal bound is inductive then."""
    owners = [loop]
    for owner in owners:
        owners += owner.inner_loops
    values = [value for owner in owners for value in owner.get_next_values(term) if value != term]
    tests = (test for owner in owners for path in owner.paths for test in (owner.guard, *path.conditions))
    comparisons = (node for test in tests for node in test.walk() if is_binary(node, *COMPARISONS, "==", "!="))
    is_limited = any(
        term in test.walk() and not all(side in loop.write_set or term in side.walk() for side in test.children)
        for test in comparisons
    )
    return not is_limited and any(to_polynomial(value).get_coefficient(term) == 1 for value in values)
