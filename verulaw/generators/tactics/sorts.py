"""Sort inference: integers that identify members, such as pointers and keys, are told from those that are counted.

Both often have the type `usize`, and a term of one sort is seldom the right value for a variable of the other.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import Flag, auto
from functools import lru_cache

from verulaw.logic.terms import ARITHMETIC, COMPARISONS, is_binary, is_method_call
from verulaw.syntax import Node


class Sort(Flag):
    UNKNOWN = 0
    IDENTIFIER = auto()
    NUMBER = auto()


class Sorts:
    """The sorts of variables, fields and elements, by their uses in the `keys` of some formulas."""

    def __init__(self, keys: Iterable[Node]) -> None:
        self._sorts: dict[Node, Sort] = defaultdict(lambda: Sort.UNKNOWN)
        for key in keys:
            for symbol, sort in _list_uses(key):
                self._sorts[symbol] |= sort

    def get_sort(self, key: Node) -> Sort:
        is_number = key.kind == "lit" or is_method_call(key, "len") or is_binary(key, *ARITHMETIC)
        return Sort.NUMBER if is_number else self._sorts[_get_symbol(key)]

    def may_have_sort(self, key: Node, sort: Sort) -> bool:
        return not sort or not (known := self.get_sort(key)) or bool(known & sort)


def _get_symbol(key: Node) -> Node:
    return Node("field", key.text) if key.kind == "field" else key


@lru_cache(maxsize=16384)
def _list_uses(key: Node) -> frozenset[tuple[Node, Sort]]:
    uses = frozenset[tuple[Node, Sort]]().union(*map(_list_uses, key.children))
    if is_method_call(key, "contains", "contains_key"):
        return uses | {(_get_symbol(key.last_child), Sort.IDENTIFIER)}
    if key.kind == "chain" or is_binary(key, *ARITHMETIC, *COMPARISONS):
        return uses | {(_get_symbol(operand), Sort.NUMBER) for operand in key.children}
    return uses
