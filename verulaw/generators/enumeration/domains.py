"""The quantifier prefixes of a loop's enumerated clauses, each with its ranges, premises and conclusions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, islice, permutations, product

from verulaw.analysis.symbolic_execution import is_known
from verulaw.generators.enumeration.instance_table import InstanceTable, Literal
from verulaw.generators.enumeration.reads import ReadEnumerator, are_comparable
from verulaw.generators.enumeration.seeds import generalise_iterations, instantiate_specifications
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.interpreter import State, Value
from verulaw.limits import LIMITS
from verulaw.logic.formulas import TRUE
from verulaw.logic.terms import find_accessed_indices, is_binary
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, make_fresh_name, make_name, replace_terms

Binder = Callable[[State], Iterable[tuple[Value, ...]]]

# For one index and for two, the ranges with no counter, with one and with two. The counters follow the indices.
_RANGES = {
    1: ((), ("$0 < $1", "$1 <= $0"), ("$1 <= $0 && $0 < $2",)),
    2: (
        ("$0 < $1", "$0 != $1"),
        ("$0 < $2", "$0 < $1 && $1 < $2", "$0 < $2 && $0 < $1", "$0 < $2 && $1 < $2", "$0 < $2 && $2 <= $1"),
        ("$0 < $2 && $1 < $3",),
    ),
}


@dataclass
class Domain:
    loop: LoopContext
    table: InstanceTable
    ground_terms: Sequence[Node]
    key_collections: Sequence[Node] = ()  # the sets and maps whose keys the variable ranges over

    @cached_property
    def variables(self) -> list[Node]:
        return list(map(make_name, self.table.variables))

    @cached_property
    def indices(self) -> list[Node]:
        """The `variables` if they range over indices, and none if they range over keys."""
        return [] if self.key_collections else self.variables

    @cached_property
    def reads(self) -> ReadEnumerator:
        reads, seeds = ReadEnumerator(self.loop, self.table), list[Node]()
        reads.add_terms([*self.variables, *self.ground_terms])
        reads.add_reads()
        seeds += instantiate_specifications(self.loop, self.table.variables) if self.variables else ()
        seeds += () if self.key_collections else generalise_iterations(self.loop, self._counters, self.indices)
        reads.add_seeds(dict.fromkeys(seeds))
        return reads

    @cached_property
    def ranges(self) -> list[Literal]:
        """The bounds of the variables, apart from those of the sequences that they index."""
        formulas = [
            build_term("$0.contains($1)" if is_set else "$0.contains_key($1)", collection, *self.variables)
            for collection in self.key_collections
            for is_set in [self.loop.infer_type(collection).text == "Set"]
        ] or [TRUE]
        accessed = (index for term in self.loop.computed_terms for index in find_accessed_indices(term))
        sums = [index for index in dict.fromkeys(accessed) if is_binary(index, "+") and self.loop.is_modified(index)]
        ends = [*self._counters, *filter(is_known, sums[: LIMITS.max_range_counters] if len(self.indices) == 1 else ())]
        for count, templates in enumerate(_RANGES.get(len(self.indices), ())):
            for counters, template in product(permutations(ends, count), templates):
                formulas.append(build_term(template, *self.indices, *counters))
        return self._select_distinct(map(self.table.build_literal, formulas))

    @cached_property
    def premises(self) -> list[Literal]:
        """The boolean terms, that a counter has not moved, and the equations between the same read at two indices."""
        reads = self.reads
        literals = [self.table.build_literal(term) for term, type_ in reads.types.items() if type_ == types.BOOL]
        for counter in (counter for counter in self.loop.counters if counter.start and not self.variables):
            literals.append(self.table.build_literal(build_term("$0 == $1", counter.term, counter.start or NONE)))
        for first, second in combinations(self.indices, 2):
            for term, type_ in reads.types.items():
                if term != first and types.is_integer(type_) and reads.get_variables(term) == {first.text}:
                    literals += self.table.compare_terms(term, replace_terms(term, {first: second}), is_ordered=False)
        return self._add_complements(literals)[: LIMITS.max_clause_premises]

    @cached_property
    def conclusions(self) -> list[Literal]:
        """The `premises`, and the comparisons of two terms that together mention all variables."""
        reads = self.reads
        scalars = [(term, type_) for term, type_ in reads.types.items() if not types.is_collection(type_)]
        comparisons = (
            literal
            for (right, right_type), (left, left_type) in combinations(scalars, 2)
            if len(reads.get_variables(left) | reads.get_variables(right)) == len(self.variables)
            if are_comparable(left_type, right_type)
            for literal in self.table.compare_terms(left, right, types.is_integer(left_type))
        )
        literals = self._add_complements(islice(comparisons, LIMITS.max_clause_comparisons))
        return self._select_distinct([*self.premises, *literals])

    @cached_property
    def _counters(self) -> list[Node]:
        """The terms that may index a sequence, the modified ones first."""
        counters = sorted(self.loop.index_terms, key=lambda term: not self.loop.is_modified(term))
        return counters[: LIMITS.max_range_counters]

    def _add_complements(self, literals: Iterable[Literal]) -> list[Literal]:
        return self._select_distinct(form for literal in literals for form in (literal, literal.build_complement()))

    def _select_distinct(self, literals: Iterable[Literal]) -> list[Literal]:
        """Return the first of the literals with the same rows, if it is true in a reachable one."""
        distinct: dict[tuple[int, int], Literal] = {}
        for literal in literals:
            if literal.true_rows & self.table.reachable_rows:
                distinct.setdefault((literal.true_rows, literal.false_rows), literal)
        return list(distinct.values())


def build_domains(loop: LoopContext, perturbed: Sequence[State]) -> Iterator[Domain]:
    """Yield the domains without a variable, with one index, with two, and with each type of key."""

    def build_table(variables: Mapping[str, Node], list_bindings: Binder) -> InstanceTable:
        return InstanceTable(loop.context.interpreter, variables, list_bindings, loop.head_states.states, perturbed)

    others = (term for term in loop.terms if term not in loop.all_integer_terms)
    stored = (node for term in loop.computed_terms for node in term.children)
    constants = dict.fromkeys(node for node in stored if node.kind == "lit" or loop.context.find_constant(node))
    starts = filter(None, map(loop.get_entry_value, loop.modified_integers))
    terms = [*loop.index_terms, *loop.integer_terms, *others, *starts, *islice(constants, LIMITS.max_ground_reads)]
    terms = [term for term in dict.fromkeys(terms) if loop.elaborate_term(term, NONE)]
    ends = (*loop.index_terms, *(build_term("$0.len()", sequence) for sequence in loop.sequence_terms))
    last_indices = [build_term("$0 - 1", end) for end in ends if loop.is_modified(end)]
    yield (ground := Domain(loop, build_table({}, lambda _: [()]), [*terms, *last_indices]))
    accessed = {node for term in (loop.guard, *loop.computed_terms) for node in term.find("index")}
    reads = (term for term in ground.reads.types if not accessed.isdisjoint(term.walk()) and not term.find("binary"))
    terms += islice(reads, LIMITS.max_ground_reads)
    last = loop.choose_bound_variable()
    for names in ([last], [loop.choose_bound_variable(make_name(last)), last]) if loop.sequence_terms else ():
        yield Domain(
            loop, build_table(dict.fromkeys(names, types.INT), partial(_list_indices, loop, len(names))), terms
        )
    by_key_type = defaultdict[Node, list[Node]](list)
    for term in terms:
        if (type_ := loop.infer_type(term)).text in ("Set", "Map") and type_.children and types.is_known(type_):
            by_key_type[next(iter(type_.children))].append(term)
    for key_type, collections in by_key_type.items():
        table = build_table({make_fresh_name("key", loop.scope): key_type}, partial(_list_keys, loop, collections))
        yield Domain(loop, table, terms, collections)


def _list_indices(loop: LoopContext, count: int, state: State) -> Iterable[tuple[int, ...]]:
    length = max(map(len, _evaluate_collections(loop, loop.sequence_terms, state)), default=0)
    return product(range(min(length, LIMITS.max_enumerated_indices[count - 1])), repeat=count)


def _list_keys(loop: LoopContext, collections: Sequence[Node], state: State) -> Iterable[tuple[Value]]:
    keys = dict.fromkeys((key,) for value in _evaluate_collections(loop, collections, state) for key in value)
    return islice(keys, LIMITS.max_enumerated_indices[0])


def _evaluate_collections(loop: LoopContext, terms: Sequence[Node], state: State) -> Iterator[Value]:
    values = (value for term in terms for value in loop.context.interpreter.evaluate_column(term, [state]))
    return (value for value in values if isinstance(value, Collection))
