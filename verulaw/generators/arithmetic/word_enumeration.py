"""Relations between a loop's machine words, found by enumerating terms of bit operators on simulated states."""

from collections.abc import Iterable, Iterator
from itertools import combinations, product
from operator import and_, or_, xor

from verulaw.generators.arithmetic.bit_samples import Column
from verulaw.generators.arithmetic.word_samples import simulate_loop
from verulaw.generators.invariants.goals import compute_goals, rename_shadowing_variables
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, get_integer_value, simplify_sums
from verulaw.logic.bit_operations import SHIFTS, cast_to_word
from verulaw.logic.terms import (
    BITWISE,
    get_arguments,
    get_bound_types,
    get_callee_path,
    has_bit_operation,
    is_binary,
    iter_subterms,
)
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_binary, make_name, make_number, replace_terms

_OPERATORS = {"&": and_, "|": or_, "^": xor}
_SHIFT_FORMS = ("$0 >> $1", "$0 << $1", "$0 >> $1 << $1", "$0 << $1 >> $1")  # of the word `$0` and the amount `$1`


class WordEnumeration:
    """A relation is kept if it holds in the reachable rows, and refutes a mutated row that no smaller one does."""

    def __init__(self, loop: LoopContext) -> None:
        self._loop, self._samples = loop, simulate_loop(loop)
        self._count = self._samples.reachable_count
        proved = list(filter(None, map(self._samples.evaluate_term, loop.proved_candidates)))
        mutants = range(self._count, len(self._samples.rows))
        self._unrefuted = [row for row in mutants if all(column[row] for column in proved)]
        self._counters = [counter for counter in loop.counters if counter.stride]  # the shift amounts

    def generate_relations(self, word_types: Iterable[Node]) -> Iterator[Node]:
        if self._count < LIMITS.min_state_count:
            return
        for counter in self._loop.counters if self._samples.has_terminated else ():
            if values := self._samples.evaluate_term(counter.term):
                low, high = min(values[: self._count]), max(values[: self._count])
                if high <= LIMITS.word_iteration_count:
                    self._unrefuted = [row for row in self._unrefuted if low <= values[row] <= high]
                    self._counters += [] if counter.stride else [counter]
                    yield build_term("$0 <= $1", counter.term, high)
        for type_ in word_types:
            yield from self._relate_words(type_)
        yield from self._scale_goals()

    def _scale_goals(self) -> Iterator[Node]:
        """Yield the goals with a counter for its literal limit, as in `k < i ==> bit(r, k) == bit(x, i - 1 - k)`."""
        loop = self._loop
        for counter, goal in product(loop.bounded_counters, filter(has_bit_operation, compute_goals(loop))):
            for limit in filter(None, map(get_integer_value, counter.limits)):
                values = {make_number(limit + offset): add_constant(counter.term, offset) for offset in (-1, 0)}
                scaled = replace_terms(rename_shadowing_variables(loop, goal).rewrite(_expand_subtraction), values)
                variables = get_bound_types(scaled) if scaled.text == "forall" else {}
                body = scaled.last_child if variables else scaled
                if counter.term in body.walk() and self._samples.is_reachable_invariant(body, variables):
                    yield scaled

    def _relate_words(self, type_: Node) -> Iterator[Node]:
        loop, count = self._loop, self._count
        columns: dict[Node, Column] = {}  # of the smallest term for each column of reachable values
        representatives: dict[Column, Node] = {}
        for term in sorted(self._enumerate_terms(type_), key=lambda term: term.size)[: LIMITS.word_term_count]:
            if not (column := self._samples.evaluate_term(term)):
                continue
            if (equal := representatives.setdefault(column[:count], term)) == term:
                columns[term] = column
            elif loop.is_modified(make_binary("==", equal, term)):
                rows = [row for row in self._unrefuted if column[row] == columns[equal][row]]
                yield from self._keep_if_stronger(self._build_equation(equal, term), rows)
        for _, _, symbol, left, right, result in sorted(self._find_operations(columns)):
            relation = self._build_equation(result, make_binary(symbol, left, right))
            apply, (a, b, c) = _OPERATORS[symbol], (columns[term] for term in (left, right, result))
            if loop.is_modified(relation):
                yield from self._keep_if_stronger(relation, [i for i in self._unrefuted if apply(a[i], b[i]) == c[i]])
        for word, bound in product(filter(columns.__contains__, loop.modified_integers), columns):
            a, b = columns[word], columns[bound]
            if is_binary(bound, ">>") and word not in bound.walk() and all(a[i] <= b[i] for i in range(count)):
                yield from self._keep_if_stronger(
                    make_binary("<=", word, bound), [i for i in self._unrefuted if a[i] <= b[i]]
                )

    def _build_equation(self, smaller: Node, larger: Node) -> Node:
        return make_binary("==", *(smaller, larger)[:: 1 if self._loop.is_modified(smaller) else -1])

    def _keep_if_stronger(self, relation: Node, satisfying_rows: list[int]) -> Iterator[Node]:
        if len(satisfying_rows) < len(self._unrefuted):
            self._unrefuted = satisfying_rows
            yield relation

    def _find_operations(self, columns: dict[Node, Column]) -> Iterator[tuple[int, int, str, Node, Node, Node]]:
        """Yield each `left symbol right` that equals a third term, after its size and its position."""
        packed = {term: _pack_column(column[: self._count]) for term, column in columns.items()}
        terms = {bits: term for term, bits in packed.items()}
        operations = product(combinations(packed, 2), _OPERATORS.items())
        for position, ((left, right), (symbol, apply)) in enumerate(operations):
            result = terms.get(apply(packed[left], packed[right]))
            if result and (size := left.size + right.size + result.size) <= LIMITS.word_relation_size:
                yield size, position, symbol, left, right, result

    def _enumerate_terms(self, type_: Node) -> list[Node]:
        """Return the words of `type_`, their shifts, the masks below their lowest bits, and such constant words."""
        loop, (_, maximum) = self._loop, types.get_integer_bounds(type_) or (0, 0)
        counters = [counter.term for counter in self._counters]
        variables = [term for term in loop.all_integer_terms if loop.infer_type(term) == type_ and term not in counters]
        modified = list(filter(loop.is_modified, variables))
        starts = [start for start in map(loop.get_entry_value, modified) if start and start.kind != "lit"]
        stated = (term for goal in compute_goals(loop) for term in iter_subterms(goal) if is_binary(term, *BITWISE))
        operations = [term for term in stated if loop.infer_type(term) == type_]
        words = [*modified, *variables, *(cast_to_word(s, loop.infer_type(s), type_) for s in starts), *operations]
        zero, one = (cast_to_word(make_number(value), types.LITERAL, type_) for value in (0, 1))
        ones, amounts = make_name(f"{type_.text}::MAX"), self._list_amounts(maximum.bit_length())
        shifts = [
            build_term(f, *pair) for f in _SHIFT_FORMS for pair in product(dict.fromkeys([*words, ones]), amounts)
        ]
        powers = [make_binary("<<", one, amount) for amount in amounts]
        masks = [cast_to_word(build_term("$0 - 1", term), types.INT, type_) for term in (*modified, *powers)]
        return list(dict.fromkeys([*words, zero, one, ones, *powers, *masks, *shifts]))

    def _list_amounts(self, width: int) -> list[Node]:
        """Return each counter and its progress, scaled by the body's shift amounts, and the rest of the `width`."""
        loop, amounts = self._loop, list[Node]()
        shifts = (node for term in loop.computed_terms for node in term.walk() if is_binary(node, *SHIFTS))
        factors = dict.fromkeys([1, *filter(None, (get_integer_value(n) for s in shifts for n in s.last_child.walk()))])
        for counter, factor in product(self._counters, factors):
            for position in (counter.term, counter.measure_progress(counter.term)):
                amount = build_term("$0 * $1", factor, position)
                amounts += map(simplify_sums, (amount, build_term("$0 - $1", width, amount)))
        return list(dict.fromkeys(amounts))


def _pack_column(column: Column) -> int:
    """Return one number with 128 bits for each value, so that one bit operation applies to a whole column."""
    return sum(value << 128 * index for index, value in enumerate(column))


def _expand_subtraction(term: Node) -> Node:
    """`sub` needs two operands of one machine type, which a sum with a counter does not have."""
    return make_binary("-", *get_arguments(term)) if get_callee_path(term) == "sub" else term
