"""Concrete states, collected by running the function on small inputs, and the values of terms in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from random import Random

from verulaw.interpreter import Interpreter, State, Undefined, Unsupported, Value
from verulaw.limits import LIMITS
from verulaw.syntax import Node

Transition = tuple[State, State]  # the states at the loop head before and after one iteration


@dataclass(eq=False)
class StateSamples:
    """True if it has at least LIMITS.min_state_count states."""

    interpreter: Interpreter
    states: Sequence[State]
    spent_steps: int = 0  # interpreter steps used by the formulas tested so far
    _values: dict[Node, tuple[Value, ...] | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return len(self.states) >= LIMITS.min_state_count

    def is_consistent_with(self, formula: Node) -> bool:
        """Return whether no state refutes `formula`. That includes formulas that the interpreter cannot evaluate."""
        return self._test_formula(formula) is not False

    def satisfies_formula(self, formula: Node) -> bool:
        """Return whether `formula` evaluates to true in the states."""
        return self._test_formula(formula) is True

    def refutes_formula(self, formula: Node) -> bool:
        """Return whether `formula` is false in a state. Unlike in `is_consistent_with`, each has its own step limit."""
        return any(value is False for value in self.interpreter.evaluate_column(formula, self.states))

    def _test_formula(self, formula: Node) -> bool | None:
        program, withheld_steps = self.interpreter.program, 0

        def iterate_states() -> Iterator[State]:
            """A costly formula would spend all remaining steps on the large states, and seldom learn from them."""
            nonlocal withheld_steps
            yield from self.states[: self._small_count]
            if self._small_count >= LIMITS.min_small_state_count:
                withheld_steps = max(0, program.steps - LIMITS.large_state_steps)
                program.steps -= withheld_steps
            yield from self.states[self._small_count :]

        truth = self.interpreter.check_condition(formula, iterate_states())
        self.spent_steps += LIMITS.expression_steps - withheld_steps - program.steps
        return truth

    @cached_property
    def _small_count(self) -> int:
        """The number of small states that precede the first large one."""
        return sum(
            1 for _ in takewhile(lambda state: measure_magnitude(state) == LIMITS.small_state_magnitude, self.states)
        )

    def filter_states(self, condition: Node) -> "StateSamples":
        interpreter = self.interpreter
        return StateSamples(
            interpreter, [state for state in self.states if interpreter.check_condition(condition, (state,))]
        )

    def filter_defined(self, term: Node) -> "StateSamples":
        """Return the states in which `term` has a value within the step limit."""
        states = [state for state in self.states if StateSamples(self.interpreter, [state]).evaluate_term(term)]
        return StateSamples(self.interpreter, states)

    def evaluate_term(self, term: Node) -> tuple[Value, ...] | None:
        """Return the value of `term` in each state, or None unless it has one in all of them."""
        if term not in self._values:
            steps = LIMITS.sampled_term_steps
            try:
                self._values[term] = tuple(
                    self.interpreter.evaluate_expression(term, state, steps) for state in self.states
                )
            except (Undefined, Unsupported):
                self._values[term] = None
        return self._values[term]

    def evaluate_integers(self, term: Node) -> Sequence[int] | None:
        values = [value for value in self.evaluate_term(term) or () if isinstance(value, int)]
        return values if values and len(values) == len(self.states) else None


def measure_magnitude(state: State) -> int:
    """Return the largest absolute value or length in `state`, but at least LIMITS.small_state_magnitude."""
    values = (len(value) if isinstance(value, tuple) else value for value in state.values())
    return max([LIMITS.small_state_magnitude, *(abs(value) for value in values if isinstance(value, int))])


def subsample_states(
    interpreter: Interpreter, states: Sequence[State], count: int = LIMITS.max_sampled_states
) -> StateSamples:
    """Return a seeded random subset of `states`, the small ones first and in random order.

    A formula is tested on the states within a step limit, so any prefix must be varied and cheap to evaluate.
    """
    subset = Random(0).sample(states, min(len(states), count))
    return StateSamples(interpreter, sorted(subset, key=measure_magnitude))


def split_transitions(interpreter: Interpreter, transitions: Sequence[Transition]) -> tuple[StateSamples, StateSamples]:
    """Return the states before and the states after the `transitions`."""
    before, after = [state for state, _ in transitions], [state for _, state in transitions]
    return StateSamples(interpreter, before), StateSamples(interpreter, after)
