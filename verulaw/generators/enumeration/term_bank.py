"""Bottom-up enumeration of well-typed terms, with one representative for each column of sampled values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from verulaw.interpreter import Interpreter, State, Undefined, Unsupported, Value
from verulaw.limits import LIMITS
from verulaw.syntax import Node
from verulaw.syntax.terms import substitute_names

Column = tuple[Value, ...]


def get_hole_name(index: int) -> str:
    return f"hole_{index}"


@dataclass(frozen=True)
class Operator:
    """A term with holes: the variables `hole_0`, `hole_1`, ... stand for arguments of `argument_types`."""

    template: Node
    argument_types: tuple[Node, ...]
    result_type: Node
    cost: int = 1
    layer: int = 0
    """It applies only to terms of a lower layer; atoms are in layer 0."""


@dataclass(frozen=True)
class BankTerm:
    term: Node
    type_: Node
    cost: int
    column: Column
    layer: int = 0


class TermBank:
    """Terms that have the same column as a cheaper one are reported as equal to it, and are not built upon."""

    def __init__(self, interpreter: Interpreter, states: Sequence[State]) -> None:
        self._interpreter, self._states = interpreter, states
        self._representatives: dict[tuple[Node, Column], BankTerm] = {}
        self._terms: dict[tuple[Node, int], list[BankTerm]] = defaultdict(list)
        self._results: dict[Operator, dict[Column, Value | None]] = defaultdict(dict)

    def add_atom(self, term: Node, type_: Node, cost: int = 1) -> BankTerm | None:
        """Add `term` unless it is undefined in some state. Return an earlier term with the same column, if any."""
        try:
            column = tuple(self._evaluate_term(term, state) for state in self._states)
        except (Undefined, Unsupported):
            return None
        if not (representative := self._representatives.get((type_, column))):
            self._register_term(BankTerm(term, type_, cost, column))
        return representative

    def find_equalities(self, operators: Sequence[Operator]) -> Iterator[tuple[Node, Node]]:
        """Yield (new term, representative) for each enumerated term that equals an earlier one in every state.

        Each operator is applied at most `LIMITS.max_operator_applications` times at each cost, earliest terms first.
        """
        for cost, operator in product(range(2, LIMITS.max_enumerated_cost + 1), operators):
            combinations = self._combine_arguments(operator.argument_types, cost - operator.cost, operator.layer)
            for _, arguments in zip(range(LIMITS.max_operator_applications), combinations, strict=False):
                if (column := self._apply_operator(operator, arguments)) is None:
                    continue
                holes = {get_hole_name(index): argument.term for index, argument in enumerate(arguments)}
                term = substitute_names(operator.template, holes)
                if not (representative := self._representatives.get((operator.result_type, column))):
                    self._register_term(BankTerm(term, operator.result_type, cost, column, operator.layer))
                elif all(argument is not representative for argument in arguments):
                    yield term, representative.term

    def _evaluate_term(self, term: Node, state: State) -> Value:
        return self._interpreter.evaluate_expression(term, state, LIMITS.sampled_term_steps)

    def _register_term(self, entry: BankTerm) -> None:
        self._representatives[entry.type_, entry.column] = entry
        self._terms[entry.type_, entry.cost].append(entry)

    def _combine_arguments(self, types: Sequence[Node], cost: int, layer: int) -> Iterator[tuple[BankTerm, ...]]:
        """Yield the argument tuples of `types` below `layer` whose costs add up to `cost`."""
        if len(types) == 1:
            yield from ((entry,) for entry in self._terms[types[0], cost] if entry.layer < layer)
            return
        # Even splits come first: they are fewer than those that pair an atom with every large term.
        for first_cost in sorted(range(cost + 1), key=lambda first: abs(first * len(types) - cost)):
            if first_terms := [entry for entry in self._terms[types[0], first_cost] if entry.layer < layer]:
                for rest in self._combine_arguments(types[1:], cost - first_cost, layer):
                    yield from ((first, *rest) for first in first_terms)

    def _apply_operator(self, operator: Operator, arguments: Sequence[BankTerm]) -> Column | None:
        results, column = self._results[operator], []
        names = [get_hole_name(index) for index in range(len(arguments))]
        for values in zip(*(argument.column for argument in arguments), strict=True):
            if values not in results:
                if len(results) >= LIMITS.max_operator_evaluations:
                    return None
                try:
                    results[values] = self._evaluate_term(operator.template, dict(zip(names, values, strict=True)))
                except (Undefined, Unsupported):
                    results[values] = None
            if results[values] is None:
                return None
            column.append(results[values])
        return tuple(column)
