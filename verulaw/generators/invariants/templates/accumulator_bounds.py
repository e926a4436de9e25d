"""Bounds that rule out overflow: an accumulator changes by a bounded amount in each iteration."""

from collections.abc import Iterator
from itertools import islice, product
from math import inf

from verulaw.analysis.symbolic_execution import is_known
from verulaw.generators.invariants.index_ranges import INDEX, IndexRange, build_element
from verulaw.generators.invariants.intervals import (
    Interval,
    Intervals,
    compute_root_bound,
    find_bounded_squares,
    join_intervals,
)
from verulaw.generators.invariants.loop_context import Counter, LoopContext
from verulaw.generators.invariants.loop_growth import (
    analyse_iteration,
    bound_assigned_values,
    compute_increment,
    compute_rates,
    find_quotients,
    is_accumulator,
    rank_quotients,
    split_growth,
)
from verulaw.generators.invariants.loop_model import split_values
from verulaw.generators.invariants.template import Template
from verulaw.graphs import find_reachable
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Polynomial, add_constant, get_integer_value, simplify_sums, to_polynomial
from verulaw.logic.formulas import TRUE
from verulaw.logic.products import is_nonlinear
from verulaw.logic.terms import COMPARISONS, is_binary, is_method_call
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_number
from verulaw.syntax.views import Binary, MethodCall

TEMPLATE = Template("growth", bounds_values=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    intervals, progress_terms = analyse_iteration(loop, loop.candidates), _find_progress_terms(loop)
    counters = [
        counter.term for counter in loop.counters if counter.stride or (counter.limits and _is_tested(loop, counter))
    ]
    terms = [term for term in loop.modified_integers if term not in counters]
    coupled = {
        term: claims
        for progress in progress_terms
        for term, claims in _bound_coupled_sums(loop, intervals, terms, progress)
    }
    for term in terms:
        if term in coupled:
            yield from coupled[term]
            continue
        assigned = bound_assigned_values(loop, intervals, term)
        if assigned and (start := loop.get_entry_value(term)):
            yield from _state_interval(loop, term, [intervals.get_interval(start), *assigned])
        for progress in progress_terms if is_accumulator(loop, term) and not _is_only_compared(loop, term) else ():
            yield from _bound_accumulator(loop, intervals, term, progress)
            (_, base), (_, rate) = split_growth(loop, intervals, term)
            if 0 < rate < compute_rates(loop, intervals, term)[1] and abs(base) < inf:  # it is also overwritten
                yield _build_linear_bound("$0 <= $1", term, make_number(int(base)), make_number(int(rate)), progress)
        yield from _bound_by_digit_count(loop, intervals, term)
        yield from _bound_by_quotient(loop, term)
    for equation in map(Binary, [term for term in loop.candidates if is_binary(term, "==")]):
        if equation.left.kind == "name" and is_nonlinear(equation.right) and not loop.is_modified(equation.node):
            yield from _state_interval(loop, equation.left, [intervals.get_interval(equation.right)])
    for square, root, maximum in find_bounded_squares(
        loop, Intervals(loop.context, loop.scope, [*loop.candidates, loop.guard])
    ):
        root_bound = compute_root_bound(loop, maximum)
        yield from (build_term("$0 <= $1", root, root_bound), build_term("$0 <= $1", square, root_bound**2))
    for sequence in filter(loop.is_modified, loop.sequence_terms):
        length = build_term("$0.len()", sequence)
        element_type = types.get_element_type(loop.infer_type(sequence))
        if loop.aliases.get(length) == make_number(1) or not types.is_integer(element_type):
            continue
        ends = [length, *(add_constant(index, offset) for index in loop.index_terms[:1] for offset in (1, 0))]
        for claims in _bound_elements(loop, intervals, sequence, progress_terms):
            spans = [IndexRange(make_number(0), end) for end in ends]
            formulas = (span.quantify_claim(loop, "forall", claim) for span in spans for claim in claims)
            yield from islice(filter(loop.head_states.is_consistent_with, formulas), 1)


def _is_tested(loop: LoopContext, counter: Counter) -> bool:
    """Return whether the guard, or an exit if there is none, limits `counter` in every iteration."""
    return loop.guard == TRUE or counter.term in loop.guard.walk()


def _bound_coupled_sums(
    loop: LoopContext, intervals: Intervals, terms: list[Node], progress: Node
) -> Iterator[tuple[Node, list[Node]]]:
    """Accumulators that continue each other's values, as in a rolling recurrence, have one rate and one base."""
    values = {term: [case for value in loop.get_next_values(term) for case in split_values(value)] for term in terms}

    def find_sources(term: Node) -> list[Node]:
        return [other for other in terms if any(to_polynomial(v).get_coefficient(other) == 1 for v in values[term])]

    sources = {term: find_reachable(find_sources(term), find_sources) for term in terms}
    group = [term for term in terms if any(term in sources[other] for other in sources[term] if other != term)]
    increments = []
    for value in (value for term in group for value in values[term]):
        continued = next((other for other in group if other in to_polynomial(value).atoms), make_number(0))
        increment = compute_increment(value, continued)
        if not is_known(increment) or not {*group}.isdisjoint(increment.walk()):
            return
        increments.append(intervals.get_interval(increment))
    rates = join_intervals([(0, 0), *increments])
    bases = join_intervals([(0, 0), *(intervals.get_interval(loop.get_entry_value(term) or term) for term in group)])
    extent = max(map(abs, bases)) + max(map(abs, rates)) * (intervals.get_upper_bound(progress) + 1)
    if all(extent <= (types.get_integer_bounds(loop.infer_type(term)) or (0, 0))[1] for term in group):
        for term in group:
            numbers = ([make_number(int(bound)) for bound in interval] for interval in (bases, rates))
            bounds = zip(("$1 <= $0", "$0 <= $1"), *numbers, strict=True)
            yield term, [_build_linear_bound(form, term, base, rate, progress) for form, base, rate in bounds]


def _bound_by_digit_count(loop: LoopContext, intervals: Intervals, term: Node) -> Iterator[Node]:
    """Bound a sum over the digits of a number that is too large to bound the iterations itself."""
    start, (_, rate) = loop.get_entry_value(term), compute_rates(loop, intervals, term)
    for rank, max_rank in rank_quotients(loop, intervals) if start and 0 < rate < inf else ():
        if start and term not in rank.walk():
            total = build_term("$0 + $1", term, simplify_sums(build_term("$0 * $1", int(rate), rank)))
            yield build_term("$0 <= $1", total, add_constant(start, int(rate) * max_rank))


def _bound_by_quotient(loop: LoopContext, term: Node) -> Iterator[Node]:
    """Bound a `term` that is multiplied while another variable is divided, as in a loop over digits."""
    start = loop.get_entry_value(term)
    if not start or all(to_polynomial(value).get_coefficient(term) in (0, 1) for value in loop.get_next_values(term)):
        return
    for quotient, divisor in find_quotients(loop):
        if quotient != term and (dividend := loop.get_entry_value(quotient)):
            for offset in (0, 1):
                bound = simplify_sums(build_term("$0 * $1", add_constant(start, offset), dividend))
                claim = build_term("$0 * $1 <= $2", add_constant(term, offset), quotient, bound)
                if loop.head_states.satisfies_formula(claim):
                    yield from (claim, build_term("$0 <= $1 * $2", term, divisor, bound))
                    break


def _is_only_compared(loop: LoopContext, term: Node) -> bool:
    """Return whether the code only assigns, compares and returns the variable `term`, so that it cannot overflow."""
    uses = (node for node in loop.context.function.body.walk() if term in node.children)
    return term.kind == "name" and all(
        is_binary(use, *COMPARISONS) or use.kind in ("stmt", "jump") or (use.text == "=" and use.last_child != term)
        for use in uses
    )


def _find_progress_terms(loop: LoopContext) -> list[Node]:
    """Return terms that start at zero and increase in every iteration."""
    counters = [counter for counter in loop.bounded_counters if counter.start]
    distances = {counter: simplify_sums(counter.measure_progress(counter.term)) for counter in counters}
    if regular := [distances[counter] for counter in counters if counter.stride]:
        return regular[:1]
    terms = list(distances.values())
    return [simplify_sums(build_term("$0 + $1", *terms[:2]))] if len(terms) > 1 else terms


def _state_interval(loop: LoopContext, term: Node, intervals: list[Interval]) -> Iterator[Node]:
    """Yield the bounds of the union of `intervals` that are tighter than those of the type of `term`."""
    low, high = join_intervals(intervals)
    type_low, type_high = types.get_integer_bounds(loop.infer_type(term)) or (-inf, inf)
    if low > type_low:
        yield build_term("$0 <= $1", int(low), term)
    if high < type_high:
        yield build_term("$0 <= $1", term, int(high))


def _bound_accumulator(loop: LoopContext, intervals: Intervals, term: Node, progress: Node) -> Iterator[Node]:
    """Yield bounds of the form `term <= base + rate * progress`, and lower bounds likewise."""
    samples, start = loop.head_states, loop.get_entry_value(term)
    starts = [start] if start else []
    if start and start.kind != "lit":
        starts += [
            *(make_number(int(bound)) for bound in intervals.get_interval(start) if abs(bound) < 2**30),
            make_number(0),
        ]
    _, type_high = types.get_integer_bounds(loop.infer_type(term)) or (0, 2**63)
    max_useful, max_progress = type_high / 2, intervals.get_upper_bound(progress)
    outer_candidates = (candidate for outer in loop.outer_loops for candidate in outer.candidates)
    outer_bounds = [bound for bound in outer_candidates if is_binary(bound, "<=") and len(bound.find("binary")) > 1]
    function = loop.context.function.node
    literals = sorted({1, *filter(None, map(get_integer_value, function.find("lit")))})
    named_rates = sorted(value for value in loop.context.find_named_constants(function).values() if value > 1)
    min_rate, max_rate = compute_rates(loop, intervals, term)
    for rate, form, sign in ((max_rate, "$0 <= $1", 1), (min_rate, "$1 <= $0", -1)):
        inherited = [limit for bounded, limit in (bound.children[::sign] for bound in outer_bounds) if bounded == term]
        exact_rates = [make_number(int(rate))] if abs(rate) < max_useful else []
        has_constant_bound = abs(rate) * max_progress < max_useful
        is_exact_enough = (
            abs(rate) <= 1
            or has_constant_bound
            or (sign < 0 and samples.satisfies_formula(build_term("0 <= $0", term)))
        )
        for base in dict.fromkeys([*starts, *inherited]):
            rate_terms = list(exact_rates)
            for values in () if is_exact_enough else (literals, named_rates):
                rates = (make_number(sign * value) for value in values)
                supported = (
                    r for r in rates if samples.satisfies_formula(_build_linear_bound(form, term, base, r, progress))
                )
                rate_terms += islice(supported, LIMITS.max_literal_rates)
            for rate_term in dict.fromkeys(rate_terms):
                yield (claim := _build_linear_bound(form, term, base, rate_term, progress))
                if rate_term in exact_rates and base.kind == "lit" and has_constant_bound:  # later loops need it
                    yield _build_linear_bound(form, term, base, rate_term, make_number(int(max_progress)))
                if not samples.is_consistent_with(claim):
                    yield build_term("$0 > 0 ==> $1", progress, claim)
    for increment in dict.fromkeys(compute_increment(value, term) for value in loop.get_next_values(term)):
        if start and increment.kind != "lit" and is_known(increment) and not loop.is_modified(increment):
            yield from (
                _build_linear_bound(form, term, start, increment, progress) for form in ("$0 == $1", "$0 <= $1")
            )


def _build_linear_bound(form: str, term: Node, base: Node, rate: Node, progress: Node) -> Node:
    scaled = simplify_sums(build_term("$0 * $1", rate, progress))
    return build_term(
        form, term, scaled if base == make_number(0) else simplify_sums(build_term("$0 + $1", base, scaled))
    )


def _bound_elements(
    loop: LoopContext, intervals: Intervals, sequence: Node, progress_terms: list[Node]
) -> Iterator[list[Node]]:
    """Yield bounds on the element at INDEX, for sequences of counts, of prefix sums, and of bounded values.

    Each list holds alternatives, the strongest first.
    """
    element = build_element(sequence)
    nodes = (node for value in loop.get_next_values(sequence) for node in value.walk())
    writes, increments = [node for node in nodes if is_method_call(node, "update", "push")], list[Interval]()
    stored = list(dict.fromkeys(write.last_child for write in writes))
    if any(not get_free_names(sequence).isdisjoint(get_free_names(value)) for value in stored):
        for progress in progress_terms:
            if not types.is_unsigned(types.get_element_type(loop.infer_type(sequence))):
                yield [build_term("0 <= $0", element), build_term("-$1 <= $0", element, progress)]
            yield [build_term("$0 <= $1", element, INDEX)]
            yield [build_term(form, element, progress) for form in ("$0 <= $1", "$0 <= $1 + 1")]
    _, type_high = types.get_integer_bounds(loop.infer_type(element)) or (0, 0)
    for summands in (to_polynomial(value).terms for value in stored):
        increment = Polynomial(
            (monomial, coefficient)
            for monomial, coefficient in summands.items()
            if not (monomial and monomial[0].children[:1] == (sequence,))
        )
        low, high = intervals.get_interval(increment.to_term())
        if len(increment.terms) < len(summands) and max(-low, high) < type_high / 2:
            increments.append((low, high))
    updates = (MethodCall(write) for write in writes if is_method_call(write, "update"))
    if not any(index.find("index") for update in updates for index in update.arguments[:1]):
        for low, high in increments:
            yield [build_term("$0 <= $1 * ($2 + 1)", element, int(high), INDEX)]
            yield from ([build_term("$0 <= $1 * $2", element, int(high), p)] for p in progress_terms if high > 1)
            if low < 0:
                yield [build_term("$1 * ($2 + 1) <= $0", element, int(low), INDEX)]
    elif (rate := int(sum(max(-low, high) for low, high in increments))) > 1:  # a histogram with weights
        for form, progress in product(("$0 <= $1 * $2", "-$1 * $2 <= $0"), progress_terms):
            yield [build_term(form, element, rate, progress)]
    new_values = (value for value in stored if value.children[:1] != (sequence,) or value.kind != "index")
    interval = join_intervals(list(map(intervals.get_interval, new_values)))
    is_constant = len(stored) == 1 and stored[0].kind == "lit"
    if not is_constant and interval != intervals.get_interval(element):
        yield from ([claim] for claim in _state_interval(loop, element, [interval]))
