"""The terms that read collections and datatypes, such as `rows[index_by_id[key]].id`, and where they are defined."""

from collections.abc import Iterable, Iterator
from itertools import islice

from verulaw.analysis.symbolic_execution import is_known
from verulaw.generators.enumeration.index_sorts import may_index
from verulaw.generators.enumeration.instance_table import Column, InstanceTable
from verulaw.generators.enumeration.operators import get_sort
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.limits import LIMITS
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import is_binary
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, get_free_names
from verulaw.syntax.views import Binary, Index, Wrapper

_INDEX_TYPES = (types.USIZE, types.INT, types.NAT, types.SOME_INTEGER, types.LITERAL)


def are_comparable(left_type: Node, right_type: Node) -> bool:
    """Integers of different widths are comparable, except a `usize`, which is an index, with another machine type."""
    if types.is_integer(left_type) and types.is_integer(right_type):
        return types.USIZE not in (left_type, right_type) or {left_type, right_type} <= {*_INDEX_TYPES}
    return get_sort(left_type) == get_sort(right_type)


class ReadEnumerator:
    """Closes a set of terms under reads. Of the terms with the same column in `table`, it keeps the first."""

    def __init__(self, loop: LoopContext, table: InstanceTable) -> None:
        self.types: dict[Node, Node] = {}
        self._loop, self._table = loop, table
        self._scope = {**loop.scope, **table.variables}
        self._columns: set[tuple[Node, Column]] = set()
        self._visited: set[Node] = set()

    def infer_type(self, term: Node) -> Node:
        return types.strip_references(self._loop.context.elaborator.infer_type(term, self._scope))

    def get_variables(self, term: Node) -> frozenset[str]:
        return get_free_names(term).intersection(self._table.variables)

    def add_terms(self, terms: Iterable[Node]) -> None:
        """Add each of `terms` that has a new column, and its components."""
        for term in terms:
            if term not in self._visited:
                self._visited.add(term)
                base = Binary(term).left if is_binary(term, "+", "-") else term  # `i - 1` is an index if `i` is one
                is_index = base.kind == "name" and self._table.variables.get(base.text) == types.INT
                type_ = types.USIZE if is_index else self.infer_type(base)
                if type_ and self._is_often_defined(term) and self._register_column(term, type_):
                    self.types[term] = type_
                    self.add_terms(self._list_components(term, type_))

    def add_seeds(self, terms: Iterable[Node]) -> None:
        """Add the first of `terms` that read a collection or call a function, and depend on a bound variable."""
        seeds = (
            term
            for term in terms
            if term not in self._visited and term.find("index", "call", "method") and is_known(term)
            if self.get_variables(term) or not self._table.variables
            if not types.is_collection(self.infer_type(term))
            and self._loop.elaborate_term(term, NONE, self._table.variables)
        )
        self.add_terms(islice(seeds, LIMITS.max_seed_terms))

    def add_reads(self) -> None:
        """Add the reads that depend on a bound variable; in a table without variables, all reads."""
        for _ in range(LIMITS.max_read_depth if self._table.variables else 1):
            reads = (
                read
                for key, key_type in list(self.types.items())
                for collection, type_ in list(self.types.items())
                if types.is_collection(type_)
                and not types.is_collection(key_type)
                and not is_length(key)
                and get_free_names(key)
                if collection not in key.walk() or not key.find("index")
                if self.get_variables(key) or self.get_variables(collection) or not self._table.variables
                for read in self._list_reads(collection, type_, key, key_type)
            )
            self.add_terms(list(islice((read for read in reads if read not in self._visited), LIMITS.max_level_reads)))

    def list_definedness_conditions(self, term: Node) -> Iterator[Node]:
        """Yield the conditions under which the reads in `term` have specified values, the innermost first."""
        for child in term.children:
            yield from self.list_definedness_conditions(child)
        if term.kind == "arrow":
            yield Node("is", f"is {term.text.rpartition('_')[0]}", (Wrapper(term).operand,))
        elif term.kind == "index" and self.infer_type(Index(term).operand).text == "Map":
            yield build_term("$0.contains_key($1)", *term.children)
        elif term.kind == "index":
            index = Index(term).index
            if is_binary(index, "-"):
                yield build_term("$0 >= $1", *index.children)
            elif index.kind != "lit" and not types.is_unsigned(self.infer_type(index)):
                yield build_term("0 <= $0", index)
            yield build_term("$1 < $0.len()", *term.children)

    def _register_column(self, term: Node, type_: Node) -> bool:
        key, count = (get_sort(type_), self._table.evaluate_term(term)), len(self._columns)
        self._columns.add(key)
        return len(self._columns) > count

    def _is_often_defined(self, term: Node) -> bool:
        """An element that is seldom in range as an index of some sequence is not meant as one."""
        table = self._table
        rows = table.reachable_rows
        count = (table.get_defined_rows(term) & rows).bit_count()
        if term.kind != "index" or not Index(term).index.find("index", "arrow"):
            return count >= LIMITS.min_clause_support
        for operand in term.children:
            rows &= table.get_defined_rows(operand)
        return count >= max(LIMITS.min_clause_support, LIMITS.min_defined_fraction * rows.bit_count())

    def _list_components(self, term: Node, type_: Node) -> Iterator[Node]:
        if type_.text == "Option":
            yield Node("is", "is Some", (term,))
            yield Node("arrow", "Some_0", (term,))
        elif types.is_sequence(type_):
            yield build_term("$0.len()", term)
        else:
            yield from self._loop.find_fields(term, type_)

    def _list_reads(self, collection: Node, type_: Node, key: Node, key_type: Node) -> Iterator[Node]:
        member_type = types.get_element_type(type_) if types.is_sequence(type_) else next(iter(type_.children), NONE)
        is_member = are_comparable(types.strip_references(member_type), key_type)
        if types.is_sequence(type_):
            is_index = key_type in _INDEX_TYPES and (not key.find("index") or may_index(self._loop, collection, key))
            if is_index and self.get_variables(collection).isdisjoint(self.get_variables(key)):
                yield build_term("$0[$1]", collection, key)
            is_output = collection in self._loop.sequence_terms and self._loop.is_modified(collection)
            if is_member and is_output and key_type != types.BOOL and self.get_variables(key):
                yield build_term("$0.contains($1)", collection, key)
        elif is_member and type_.text == "Set":
            yield build_term("$0.contains($1)", collection, key)
        elif is_member:
            yield build_term("$0.contains_key($1)", collection, key)
            yield build_term("$0[$1]", collection, key)
