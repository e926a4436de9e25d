"""The values of terms for each instance of some bound variables, in reachable states and in perturbed ones."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from verulaw.interpreter import Interpreter, State, Value
from verulaw.logic.formulas import complement_formula
from verulaw.syntax import Node
from verulaw.syntax.terms import make_binary

Mask = int  # bit `n` stands for row `n` of a table, or for perturbed state `n`
Column = tuple[Value | None, ...]  # None where the term is undefined

_DIGITS = bytes.maketrans(b"\0\1", b"01")


@dataclass(frozen=True, slots=True)
class Literal:
    """A formula, and the rows in which it is true and false. It is undefined in the others."""

    formula: Node
    true_rows: Mask
    false_rows: Mask

    def build_complement(self) -> "Literal":
        return Literal(complement_formula(self.formula), self.false_rows, self.true_rows)


def build_mask(bits: Iterable[bool]) -> Mask:
    return int(b"0" + bytes(bits).translate(_DIGITS)[::-1], 2)


class InstanceTable:
    """Each row is a state with one binding of `variables`. The rows of the reachable states come first."""

    def __init__(
        self,
        interpreter: Interpreter,
        variables: Mapping[str, Node],
        list_bindings: Callable[[State], Iterable[tuple[Value, ...]]],
        reachable_states: Sequence[State],
        perturbed_states: Sequence[State],
    ) -> None:
        self.variables, self._interpreter = variables, interpreter
        self._rows: list[State] = []
        state_masks = []
        for state in (*reachable_states, *perturbed_states):
            start = len(self._rows)
            self._rows += [state | dict(zip(variables, values, strict=True)) for values in list_bindings(state)]
            state_masks.append((1 << len(self._rows)) - (1 << start))
        self._perturbed_masks = state_masks[len(reachable_states) :]
        self.reachable_rows: Mask = sum(state_masks[: len(reachable_states)])
        self.perturbed_rows: Mask = sum(self._perturbed_masks)
        self.evaluate_term = cache(self._evaluate_term)
        self.get_defined_rows = cache(self._find_defined_rows)
        self._get_integers = cache(self._replace_undefined)

    def find_perturbed_states(self, rows: Mask) -> Mask:
        """Return the perturbed states that have one of `rows`."""
        return build_mask([bool(rows & mask) for mask in self._perturbed_masks])

    def build_literal(self, formula: Node) -> Literal:
        true_rows = build_mask([value is True for value in self.evaluate_term(formula)])
        return Literal(formula, true_rows, self.get_defined_rows(formula) & ~true_rows)

    def compare_terms(self, left: Node, right: Node, is_ordered: bool) -> Iterator[Literal]:
        """Yield `left == right` and, for integers if `is_ordered`, `left < right` and `right < left`."""
        defined = self.get_defined_rows(left) & self.get_defined_rows(right)
        equal = defined & build_mask(map(operator.eq, self.evaluate_term(left), self.evaluate_term(right)))
        yield Literal(make_binary("==", left, right), equal, defined & ~equal)
        if is_ordered:
            less = defined & build_mask(map(operator.lt, self._get_integers(left), self._get_integers(right)))
            yield Literal(make_binary("<", left, right), less, defined & ~less)
            yield Literal(make_binary("<", right, left), defined & ~less & ~equal, less | equal)

    def _evaluate_term(self, term: Node) -> Column:
        return tuple(self._interpreter.evaluate_column(term, self._rows))

    def _find_defined_rows(self, term: Node) -> Mask:
        return build_mask([value is not None for value in self.evaluate_term(term)])

    def _replace_undefined(self, term: Node) -> list[int]:
        return [value if type(value) is int else 0 for value in self.evaluate_term(term)]
