"""Intervals of what one iteration assigns or adds to a variable, through its inner loops and its calls."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count, islice
from math import inf

from verulaw.analysis.call_contracts import erase_expression, instantiate_postconditions, resolve_exec_callee
from verulaw.analysis.symbolic_execution import is_known
from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.invariants.intervals import Interval, Intervals, erase_arguments, join_intervals
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import to_polynomial
from verulaw.logic.terms import get_arguments, is_binary
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_number
from verulaw.syntax.views import Binary


def analyse_iteration(loop: LoopContext, facts: Iterable[Node]) -> Intervals:
    """Return the intervals that follow from `facts`, from the callees' postconditions and from the inner loops."""
    intervals = Intervals(loop.context, loop.scope, [*facts, *_describe_calls(loop)])
    stored = dict.fromkeys(
        item for path in loop.iteration_paths for item in path.store.items() if not is_known(item[1])
    )
    for inner in loop.inner_loops:
        for place, unknown in stored:
            if unknown.kind == "name" and place in inner.modified_integers:
                intervals.narrow_interval(unknown, _analyse_inner_loop(inner).get_interval(place))
    regular = {counter.term for counter in loop.bounded_counters if counter.stride}
    for term in (term for term in loop.modified_integers if term not in regular):
        (low, high), rates = split_growth(loop, intervals, term)
        least, most = _multiply_by_iterations(loop, intervals, rates)
        intervals.narrow_interval(term, (low + least, high + most))
    return intervals


def _describe_calls(loop: LoopContext) -> Iterator[Node]:
    """Yield the postconditions of the body's integer calls, about the results for any arguments."""
    context = loop.context
    for call in loop.syntax.body.find("call", "method"):
        scope = context.scopes.get_scope_at(call.start)
        function = resolve_exec_callee(context, call, scope)
        if function and types.is_integer(context.elaborator.get_result_type(function)):
            arguments = [erase_expression(context, argument) for argument in get_arguments(call)]
            result = erase_arguments(erase_expression(context, call))
            yield from instantiate_postconditions(context, function, arguments, result)


def _analyse_inner_loop(inner: LoopContext) -> Intervals:
    return _analyse_with_facts(
        inner, tuple(fact for outer in inner.outer_loops for fact in (*outer.candidates, outer.guard))
    )


@lru_cache(maxsize=16)
def _analyse_with_facts(inner: LoopContext, outer_facts: tuple[Node, ...]) -> Intervals:
    entry_facts = filter(inner.head_states.is_consistent_with, inner.entry.facts)  # the others are stale
    from_starts = (build_term("$0 <= $1", *(c.start, c.term)[:: c.direction]) for c in inner.counters if c.start)
    return analyse_iteration(inner, [*outer_facts, *entry_facts, *from_starts, inner.guard])


def split_growth(loop: LoopContext, intervals: Intervals, term: Node) -> tuple[Interval, Interval]:
    """Return the interval of the entry value of `term` and of what overwrites it, and that of its increments."""
    values = _get_assigned_values(loop, term)
    bases = [loop.get_entry_value(term) or term, *(value for value in values if term not in value.walk())]
    rates = compute_rates(loop, intervals, term, counts_overwrites=False)
    return join_intervals(list(map(intervals.get_interval, bases))), rates


def _multiply_by_iterations(loop: LoopContext, intervals: Intervals, rates: Interval) -> Interval:
    distances = {
        counter: min(intervals.get_upper_bound(counter.measure_progress(limit)) for limit in counter.limits)
        for counter in loop.bounded_counters
        if counter.start
    }
    # A counter without a stride may rest in an iteration, as each index of a merge does.
    counts = [distance for counter, distance in distances.items() if counter.stride] or [sum(distances.values()) or inf]
    max_iterations = max(1, min(*counts, *(rank for _, rank in rank_quotients(loop, intervals)), inf))
    low, high = rates
    return low * max_iterations if low < 0 else 0, high * max_iterations if high > 0 else 0


def _get_assigned_values(loop: LoopContext, term: Node) -> list[Node]:
    """Return the next values of `term`, except those that continue what an inner loop assigns to it."""
    is_inner = any(inner.is_modified(term) for inner in loop.inner_loops)
    return [value for value in loop.get_next_values(term) if is_known(value) or not is_inner]


def bound_assigned_values(loop: LoopContext, intervals: Intervals, term: Node) -> list[Interval]:
    def bound_value(value: Node) -> Interval:
        if to_polynomial(value).get_coefficient(term) != 1:
            return intervals.get_interval(value)
        low, high = intervals.get_interval(compute_increment(value, term))
        return inf if low >= 0 else -inf, -inf if high <= 0 else inf  # only the entry value can bound a sum

    assigned = [bound_value(value) for value in _get_assigned_values(loop, term) if value != term]
    for inner in loop.inner_loops:
        if inner.is_modified(term):
            assigned += bound_assigned_values(inner, _analyse_inner_loop(inner), term)
    return assigned


def compute_increment(new_value: Node, term: Node) -> Node:
    return (to_polynomial(new_value) - to_polynomial(term)).to_term()


def compute_rates(loop: LoopContext, intervals: Intervals, term: Node, counts_overwrites: bool = True) -> Interval:
    """Return the interval of what one iteration adds to `term`, inner loops included."""
    values = (value for value in _get_assigned_values(loop, term) if counts_overwrites or term in value.walk())
    increments = (compute_increment(value, term) if term in value.walk() else value for value in values)
    low, high = join_intervals(list(map(intervals.get_interval, increments)), default=(0, 0))
    for inner in loop.inner_loops:
        if inner.is_modified(term) and get_root_name(term) in inner.scope:
            inner_intervals = _analyse_inner_loop(inner)
            inner_rates = compute_rates(inner, inner_intervals, term)
            inner_low, inner_high = _multiply_by_iterations(inner, inner_intervals, inner_rates)
            low, high = low + inner_low, high + inner_high
    return low, high


def is_accumulator(loop: LoopContext, term: Node) -> bool:
    """Return whether `term` is computed from itself or another running value, and not reduced by a literal."""
    running = {place for place in loop.write_set if place not in loop.index_terms} | {term}
    inner_loops = [inner for inner in loop.inner_loops if inner.is_modified(term)]
    return any(
        not running.isdisjoint(value.walk()) if is_known(value) else not inner_loops
        for value in loop.get_next_values(term)
        if value != term and not (is_binary(value, "%") and value.last_child.kind == "lit")
    ) or any(is_accumulator(inner, term) for inner in inner_loops)


def find_quotients(loop: LoopContext) -> Iterator[tuple[Node, Node]]:
    """Yield each term that an iteration divides, with the divisor."""
    for quotient in loop.modified_integers:
        divisions = (Binary(value) for value in loop.get_next_values(quotient) if is_binary(value, "/"))
        yield from islice(((quotient, division.right) for division in divisions if division.left == quotient), 1)


def rank_quotients(loop: LoopContext, intervals: Intervals) -> Iterator[tuple[Node, int]]:
    """For each bounded number that `loop` divides, yield a term that falls in each iteration, and its maximum.

    That is its digit count, by cases. If there are too many, it is the leading digit in a larger base, plus that base
    times the digit's position.
    """
    for quotient, divisor in find_quotients(loop):
        maximum = intervals.get_upper_bound(loop.get_entry_value(quotient) or quotient)
        base, rank = loop.context.evaluate_constant(divisor) or 0, make_number(0)
        if base**LIMITS.max_exact_digit_count > maximum:
            units = [base**n for n in range(LIMITS.max_exact_digit_count) if base**n <= maximum]
            for digit_count, unit in enumerate(units, 1):
                rank = build_term("if $0 >= $1 { $2 } else { $3 }", quotient, unit, digit_count, rank)
            yield rank, len(units)
        elif LIMITS.max_unranked_dividend < maximum < inf:
            base, rank = next(10**n for n in count(1) if 10 ** (n * LIMITS.rank_digit_count) > maximum), quotient
            for position in range(1, LIMITS.rank_digit_count):
                form = "if $0 >= $1 { $0 / $1 + $2 } else { $3 }"
                rank = build_term(form, quotient, base**position, position * base, rank)
            yield rank, LIMITS.rank_digit_count * base
