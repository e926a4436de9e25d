"""Scans that start anywhere in a table and wrap around at its end, as in linear probing or round-robin scheduling."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from verulaw.generators.invariants.index_ranges import INDEX, IndexRange
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.logic.algebra import simplify_sums
from verulaw.logic.formulas import build_implication, negate_formula
from verulaw.logic.terms import find_accessed_indices, is_binary
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_number
from verulaw.syntax.views import Binary


@dataclass(frozen=True)
class CyclicScan:
    """`index` is `unwrapped % size`, where `unwrapped` starts at `start` and rises by one in each iteration."""

    index: Node
    start: Node
    size: Node
    unwrapped: Node

    def describe_index(self) -> Iterator[Node]:
        yield build_term("$0 < $1", self.start, self.size)
        yield simplify_sums(build_term("0 <= $1 - $0 <= $2", self.start, self.unwrapped, self.size))
        if self.index.kind != "binary":
            yield build_term("$0 == if $1 < $2 { $1 } else { $1 - $2 }", self.index, self.unwrapped, self.size)

    def quantify_claim(self, loop: LoopContext, claim: Node) -> Iterator[Node]:
        """Yield that `claim` holds at the visited indices, or else at the others, unless it holds at all of them."""
        is_visited = build_term("$1 <= $0 < $2 || $0 + $3 < $2", INDEX, self.start, self.unwrapped, self.size)
        formulas = (
            IndexRange(make_number(0), self.size).quantify_claim(loop, "forall", build_implication([test], claim))
            for test in (is_visited, negate_formula(is_visited))
        )
        if len(satisfied := list(filter(loop.head_states.satisfies_formula, formulas))) == 1:
            yield from satisfied


@lru_cache(maxsize=64)
def find_cyclic_scans(loop: LoopContext) -> list[CyclicScan]:
    accessed = (index for term in loop.computed_terms for index in find_accessed_indices(term))
    monotonic = [counter.term for counter in loop.counters]
    remainders = (index for index in accessed if is_binary(index, "%"))
    indices = [index for index in dict.fromkeys([*loop.index_terms, *remainders]) if index not in monotonic]
    scans = (_match_scan(loop, index) for index in indices if loop.head_states and loop.is_modified(index))
    return list(filter(None, scans))


def _match_scan(loop: LoopContext, index: Node) -> CyclicScan | None:
    if not (start := loop.get_entry_value(index)):
        return None
    if is_binary(index, "%") and loop.head_states.satisfies_formula(build_term("$0 == $1", start, Binary(start).left)):
        start = Binary(start).left
    operands = (side for test in loop.comparisons for side in test.node.children)
    sizes = [
        term for term in dict.fromkeys([*loop.divisors, *operands, *loop.integer_terms]) if not loop.is_modified(term)
    ]
    counters = (counter for counter in loop.counters if counter.stride in (1, -1) and counter.start)
    counts = [counter.measure_progress(counter.term) for counter in counters]
    for count, size in product(counts or [loop.step_count], sizes):
        unwrapped = simplify_sums(build_term("$0 + $1", start, count))
        if loop.head_states.satisfies_formula(build_term("$0 == $1 % $2", index, unwrapped, size)):
            if not counts:
                loop.declare_step_count()
            return CyclicScan(index, start, size, unwrapped)
    return None
