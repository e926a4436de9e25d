"""Infers the range of indices over which a claim about one element holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from verulaw.generators.invariants.conditions import find_conditions, is_flag
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.state_samples import StateSamples, subsample_states
from verulaw.interpreter import State, Undefined, Unsupported
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums, solve_linear, to_polynomial
from verulaw.logic.formulas import GuardedQuantifier, build_implication, split_implication
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import build_parameter_list, find_accessed_indices, is_binary
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, make_binary, make_name, make_number, replace_terms, substitute_names
from verulaw.syntax.views import Binary, Index

INDEX = make_name("_k")
"""The free variable of a claim about one element."""
_Coverage = set[tuple[int, int]]  # pairs of the index of a state and an index in the range


@dataclass(frozen=True)
class IndexRange:
    low: Node
    high: Node  # exclusive

    def quantify_claim(self, loop: LoopContext, keyword: str, claim: Node) -> Node:
        """Return the `forall` or `exists` formula that binds INDEX in `claim` to this range."""
        variable = loop.choose_bound_variable(claim)
        below, last = add_constant(self.low, -1), add_constant(self.high, -1)
        lower = make_binary("<", below, INDEX) if below.size < self.low.size else make_binary("<=", self.low, INDEX)
        upper = make_binary("<=", INDEX, last) if last.size < self.high.size else make_binary("<", INDEX, self.high)
        premises, claim = split_implication(claim) if keyword == "forall" else ([], claim)
        *guards, body = (
            substitute_names(part, {INDEX.text: make_name(variable)}) for part in (lower, upper, *premises, claim)
        )
        binders = build_parameter_list({variable: types.INT})
        return GuardedQuantifier(keyword, binders, tuple(guards), body).to_formula()


def build_element(sequence: Node) -> Node:
    return build_term("$0[$1]", sequence, INDEX)


def is_vacuous(formula: Node) -> bool:
    """Return whether `formula` quantifies over a range that is syntactically empty."""
    quantified = GuardedQuantifier.from_formula(formula)
    bounds = [Binary(guard) for guard in quantified.guards[:2] if is_binary(guard, "<", "<=")] if quantified else []
    if len(bounds) < 2:
        return False
    lower, upper = bounds
    width = (to_polynomial(upper.right) - to_polynomial(lower.left)).constant
    return lower.right == upper.left and width is not None and width <= 0


def infer_ranges(loop: LoopContext, keyword: str, claim: Node, stated_ranges: Sequence[IndexRange] = ()) -> list[Node]:
    """Quantify `claim` over the widest ranges on which it holds in the samples; for `exists`, over the narrowest.

    `stated_ranges` are those that the claim has in the contract.
    """
    ranges = _enumerate_ranges(loop, claim, stated_ranges)
    if loop.head_states:
        claim = build_implication(_find_read_guards(loop, claim), claim) if keyword == "forall" else claim
        try:
            return _RangeTester(loop, keyword, claim).quantify_claim(ranges)
        except Unsupported:
            pass
    return [span.quantify_claim(loop, keyword, claim) for span in _get_default_ranges(loop, ranges, stated_ranges)]


def _find_read_guards(loop: LoopContext, claim: Node) -> Iterator[Node]:
    """Yield `i < s.len()` for each read `s[i]` of `claim` at a counter that ends beyond the sequence."""
    counters, (premises, _) = [counter.term for counter in loop.bounded_counters], split_implication(claim)
    for read in (read for read in map(Index, claim.find("index")) if read.index in counters):
        guard = build_term("$0 < $1.len()", read.index, read.operand)
        if guard not in premises and loop.head_states.evaluate_term(read.node) is None and INDEX not in guard.walk():
            yield guard


@lru_cache(maxsize=64)
def _find_boundaries(loop: LoopContext) -> list[Node]:
    """Return the terms that may separate the processed elements from the others."""
    accessed = dict.fromkeys(
        index for term in (*loop.computed_terms, loop.guard) for index in find_accessed_indices(term)
    )
    modified = [
        index
        for index in accessed
        if loop.is_modified(index) and loop.elaborate_term(index, NONE) and not index.find("index")
    ]
    cursors = (*loop.index_terms[: LIMITS.max_boundary_indices], *modified[: LIMITS.max_varied_indices])
    boundaries = [term for index in cursors for term in (index, add_constant(index, 1))]
    boundaries += [add_constant(counter.term, -1) for counter in loop.counters[:1]]
    # The end of a window is a sum that a length bounds, as in `base + size <= v.len()`.
    bounds = (Binary(candidate) for candidate in loop.candidates if is_binary(candidate, "<="))
    sums = (bound.left for bound in bounds if is_length(bound.right) and is_binary(bound.left, "+"))
    moving_sums = [term for term in sums if all(map(loop.is_modified, term.children)) and not term.find("method")]
    boundaries += moving_sums[: LIMITS.max_moving_indices]
    for inner in loop.inner_loops:  # the start of a row, as in `row * width + column`
        origin = {counter.term: make_number(0) for counter in inner.counters[:1]}
        indices = (index for term in inner.computed_terms for index in find_accessed_indices(term))
        starts = (to_polynomial(replace_terms(index, origin)).to_term() for index in indices if not index.find("index"))
        boundaries += [start for start in starts if loop.is_modified(start) and loop.elaborate_term(start, NONE)][:1]
    return list(dict.fromkeys(boundaries))


def _enumerate_ranges(loop: LoopContext, claim: Node, stated_ranges: Sequence[IndexRange]) -> list[IndexRange]:
    """Return the ranges to test, the most likely first. Those of constant width 2 or less are omitted."""
    reads = [read for read in map(Index, claim.find("index")) if INDEX in read.index.walk()]
    lengths = [build_term("$0.len()", read.operand) for read in reads if INDEX not in read.operand.walk()]
    counters, lengths = loop.counters[: LIMITS.max_range_ends], lengths[: LIMITS.max_range_ends]
    ends = [(counter.start, limit)[:: counter.direction] for counter in counters for limit in counter.limits]
    boundaries = _find_boundaries(loop)
    lows = [
        *(span.low for span in stated_ranges),
        make_number(0),
        *(low for low, _ in ends if low),
        *boundaries,
        *(counter.start for counter in loop.counters if counter.start and counter.term in lengths),
        make_number(1),
    ]
    highs = [*boundaries, *(span.high for span in stated_ranges), *lengths, *(high for _, high in ends if high)]
    falling = (counter for counter in loop.counters[:1] if counter.direction < 0 and counter.start)
    highs += [add_constant(counter.start, 1) for counter in falling if counter.start and not is_length(counter.start)]
    return [
        IndexRange(low, high)
        for low in dict.fromkeys(lows)
        for high in dict.fromkeys(highs)
        if (width := (to_polynomial(high) - to_polynomial(low)).constant) is None or width > 2
    ]


def _get_default_ranges(
    loop: LoopContext, ranges: list[IndexRange], stated_ranges: Sequence[IndexRange] = ()
) -> list[IndexRange]:
    """Return the processed and the remaining ranges of the first counter, then the `stated_ranges`."""
    last_length = list(filter(is_length, dict.fromkeys(span.high for span in ranges)))[-1:]
    defaults = []
    for counter in loop.counters[:1]:
        lows = (*(span.low for span in stated_ranges), make_number(0), *filter(None, [counter.start]))
        highs = (*(span.high for span in stated_ranges), *counter.limits, *last_length)
        defaults += [IndexRange(low, counter.term) for low in lows]
        defaults += [IndexRange(counter.term, high) for high in highs]
    return list(dict.fromkeys([*defaults, *stated_ranges]))


class _RangeTester:
    """Tests one claim on ranges, and caches its value at each index of each state. Raises Unsupported."""

    def __init__(self, loop: LoopContext, keyword: str, claim: Node) -> None:
        self._loop, self._keyword, self._claim = loop, keyword, claim
        self._is_universal = keyword == "forall"
        self._results: dict[tuple[int, int], bool] = {}

    def quantify_claim(self, ranges: list[IndexRange]) -> list[Node]:
        """Quantify over the best `ranges`. If the loop modifies none of those, also try each under a condition."""
        loop, keyword, claim = self._loop, self._keyword, self._claim

        def is_modified(span: IndexRange) -> bool:
            return loop.is_modified(span.low) or loop.is_modified(span.high)

        selected = self._select_ranges(ranges, loop.head_states)
        formulas = [span.quantify_claim(loop, keyword, claim) for span in selected]
        is_whole = self._is_universal and any(span.low == make_number(0) and is_length(span.high) for span in selected)
        if is_whole or any(map(is_modified, selected)):
            return formulas
        modified_ranges = list(filter(is_modified, ranges))
        implications = [
            build_implication([condition], span.quantify_claim(loop, keyword, claim))
            for condition, samples in find_conditions(loop)
            for span in self._select_ranges(ranges if is_flag(condition) else modified_ranges, samples)
            if span not in selected
        ]
        return formulas + implications[: LIMITS.max_ranges_per_claim]

    def _select_ranges(self, ranges: list[IndexRange], samples: StateSamples) -> list[IndexRange]:
        coverages = {span: coverage for span in ranges if (coverage := self._compute_coverage(span, samples))}
        ranked = sorted(coverages, key=lambda span: len(coverages[span]), reverse=self._is_universal)
        is_implied = set.issubset if self._is_universal else set.issuperset
        selected: dict[IndexRange, _Coverage] = {}
        for span in ranked:
            has_room = len(selected) < LIMITS.max_ranges_per_claim
            if has_room and not any(is_implied(coverages[span], other) for other in selected.values()):
                selected[span] = coverages[span]
        # The widest range may hold only by coincidence or because the final result is right. A default range is more
        # often inductive.
        defaults = _get_default_ranges(self._loop, ranges)
        return [
            *selected,
            *[span for span in ranked if span in defaults and coverages[span] not in selected.values()][:1],
        ]

    def _compute_coverage(self, span: IndexRange, samples: StateSamples) -> _Coverage | None:
        """Return the tested indices if the quantified claim holds on `span` in each of `samples`."""
        lows, highs, coverage = samples.evaluate_integers(span.low), samples.evaluate_integers(span.high), _Coverage()
        if not lows or not highs:
            return None
        states = samples.states[: LIMITS.range_state_count]
        for state_index, (state, low, high) in enumerate(zip(states, lows, highs, strict=False)):
            indices: Sequence[int] = range(low, min(high, low + LIMITS.max_witness_indices))
            if self._is_universal and high - low > 2 * LIMITS.range_end_width:
                indices = [*range(low, low + LIMITS.range_end_width), *range(high - LIMITS.range_end_width, high)]
            if not (all if self._is_universal else any)(self._holds_at(state, index) for index in indices):
                return None
            coverage.update((state_index, index) for index in indices)
        is_singleton = len(coverage) == len({state_index for state_index, _ in coverage})
        return None if self._is_universal and is_singleton else coverage

    def _holds_at(self, state: State, index: int) -> bool:
        key = id(state), index
        if key not in self._results:
            try:
                value = self._loop.context.interpreter.evaluate_expression(self._claim, {**state, INDEX.text: index})
                self._results[key] = value is True
            except Undefined:
                self._results[key] = False
        return self._results[key]


@lru_cache(maxsize=256)
def sample_elements(loop: LoopContext, sequence: Node) -> list[tuple[IndexRange, StateSamples]]:
    """Return ranges of `sequence` that may satisfy one equation, each with states that bind INDEX within it."""
    head_states, length = loop.head_states, build_term("$0.len()", sequence)
    ranges = [IndexRange(make_number(0), length)]
    for counter in loop.counters[:1]:
        for boundary in (counter.term, add_constant(counter.term, 1)):
            ranges += [IndexRange(make_number(0), boundary), IndexRange(boundary, length)]
    sampled_ranges = []
    for span in ranges if head_states else ():
        lows, highs = head_states.evaluate_integers(span.low) or (), head_states.evaluate_integers(span.high) or ()
        states = [
            {**state, INDEX.text: index}
            for state, low, high in zip(head_states.states, lows, highs, strict=False)
            for index in _select_indices(loop, state, sequence, low, high)
        ]
        samples = subsample_states(loop.context.interpreter, states)
        if samples and samples.evaluate_term(build_element(sequence)):
            sampled_ranges.append((span, samples))
    return sampled_ranges


def _select_indices(loop: LoopContext, state: State, sequence: Node, low: int, high: int) -> list[int]:
    """Return all indices of a short range; of a long one, its ends and some whose element differs from the last."""
    if high - low <= 2 * LIMITS.range_end_width:
        return list(range(low, high))
    value = loop.context.interpreter.evaluate_expression(sequence, state)
    elements = value if isinstance(value, tuple) else ()
    differing = [index for index, element in enumerate(elements) if low <= index < high and element != elements[-1]]
    return [low, high - 1, *differing[: LIMITS.range_end_width]]


def generalise_to_index(term: Node, counter: Node) -> Iterator[Node]:
    """Rewrite `term`, which is about the current iteration, to be about the iteration that reads INDEX."""
    indices = [read.index for read in map(Index, term.find("index")) if counter in read.index.walk()]
    variants = [replace_terms(term, {counter: INDEX})] if not indices and counter in term.walk() else []
    for index in indices[: LIMITS.max_moving_indices]:
        solution = solve_linear(to_polynomial(index) - to_polynomial(INDEX), counter)
        variants.append(replace_terms(term, {counter: solution} if solution else {index: INDEX}))
    yield from dict.fromkeys(map(simplify_sums, variants))
