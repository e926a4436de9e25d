"""Which sequences the elements of a collection may index, from how the code and the contract move and use values."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from verulaw.generators.invariants.goals import compute_goals, erase_clauses
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.graphs import find_reachable
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import COMPARISONS
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, number_bound_variables


def may_index(loop: LoopContext, sequence: Node, index: Node) -> bool:
    """Return False if the values of `index` are known to index only other sequences than `sequence`."""
    links = _link_sorts(loop)
    lengths = set(filter(is_length, find_reachable([_get_sort(index)], lambda sort: links.get(sort, ()))))
    return not lengths or _get_sort(build_term("$0.len()", sequence)) in lengths


@lru_cache(maxsize=16)
def _link_sorts(loop: LoopContext) -> dict[Node, set[Node]]:
    """Link the sorts of the terms that are compared or stored in one another. `s.len()` is that of the indices."""
    terms = [*compute_goals(loop), *erase_clauses(loop.context, loop.context.contract.requires)]
    terms = list(map(number_bound_variables, terms))  # so that they differ from the variables of the code
    pairs = []
    for other in (*loop.earlier_loops, *loop.outer_loops, loop, *loop.inner_loops):
        terms += [other.guard, *other.computed_terms]
        pairs += [pair for path in other.paths for pair in path.store.items()]
    links = defaultdict[Node, set[Node]](set)
    for pair in (*pairs, *(pair for term in terms for node in term.walk() for pair in _list_linked_terms(node))):
        first, second = map(_get_sort, pair)
        if first and second:
            links[first].add(second)
            links[second].add(first)
    return links


def _list_linked_terms(node: Node) -> Iterator[tuple[Node, Node]]:
    match node:
        case Node("index", _, (collection, index)):
            yield build_term("$0.len()", collection), index
        case Node("method", "push" | "update" | "insert", (collection, *_, value)):
            yield Node("index", "", (collection, NONE)), value
        case Node("binary", operator, (left, right)) if operator in ("==", "!=", *COMPARISONS):
            yield left, right


def _get_sort(term: Node) -> Node:
    """Return `term` without its indices, offsets, updates and wrappers, or NONE for a literal."""
    match term:
        case Node("index", _, (collection, _)):
            return Node("index", "", (_get_sort(collection), NONE))
        case (
            Node("binary", "+" | "-", (inner, _))
            | Node("arrow" | "view" | "cast", _, (inner, *_))
            | Node("call", _, (Node("name", "Some" | "old"), inner))
            | Node("method", "push" | "update" | "insert" | "drop_last", (inner, *_))
        ):
            return _get_sort(inner)
        case Node("lit"):
            return NONE
    return term.with_children(map(_get_sort, term.children))
