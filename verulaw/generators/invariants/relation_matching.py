"""Finds relations between calls of spec functions and a loop's variables, by comparing values in a few states."""

import operator
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.state_samples import StateSamples, Transition, measure_magnitude, split_transitions
from verulaw.interpreter import State, Value
from verulaw.interpreter.values import Data
from verulaw.limits import LIMITS
from verulaw.logic.algebra import simplify_sums
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term

_SUCCESS_VARIANTS = {"Option": "Some", "Result": "Ok"}
Values = tuple[Value, ...]  # of one term, in each selected state
# For each type of value, the operators that may combine the processed part and the remaining part into the total.
_COMBINATIONS: dict[type, dict[str, Callable[[Any, Any], Value]]] = {
    int: {
        "$0 + $1": operator.add,
        "$0 * $1": operator.mul,
        "if $0 >= $1 { $0 } else { $1 }": max,
        "if $0 <= $1 { $0 } else { $1 }": min,
    },
    bool: {"$0 && $1": operator.and_, "$0 || $1": operator.or_},
    tuple: {"$0 + $1": operator.add, "$1 + $0": lambda processed, remaining: remaining + processed},
}
_PAIR_INVERSES = {"$0 == $1 - $2": operator.add, "$0 == $1 + $2": operator.sub}  # give `$1` from `$0` and `$2`
_PAIR_CONNECTIVES = {"$0 == ($1 && !$2)": operator.gt, "$0 == ($1 || $2)": operator.or_}


class Relation(NamedTuple):
    form: str  # relations of one form about one subject compete with each other
    subject: Node  # a variable, or the first child of the call if the relation has no variable
    claim: Node


class RelationMatcher:
    def __init__(self, loop: LoopContext, samples: StateSamples, variables: list[Node], use_transitions: bool) -> None:
        self._loop = loop
        transitions = _select_transitions(loop, variables) if use_transitions else []
        self._transition_indices = range(0, 2 * len(transitions), 2)
        states = [*(state for pair in transitions for state in pair), *_select_diverse_states(samples, variables)]
        self.samples = StateSamples(samples.interpreter, states)
        # A variable with one value would match every other constant term. The model may mix types in a generic one.
        self.variable_values = {
            variable: values
            for variable in variables
            if (values := self.samples.evaluate_term(variable)) and len(set(values)) > 1
            if len(set(map(type, values))) == 1
        }
        self._modulus_values = {
            divisor: moduli
            for divisor in loop.divisors
            if not loop.is_modified(divisor) and (moduli := self.samples.evaluate_integers(divisor)) and all(moduli)
        }

    def match_call(self, call: Node, values: Values, total: Node | None) -> Iterator[Relation]:
        """Yield the relations between `call`, which has `values`, and at most one variable.

        `total` is the call for the whole input, which the loop does not modify.
        """
        total_values = self.samples.evaluate_term(total) if total else None
        value_type, is_constant, (callee, *_) = type(values[0]), len(set(values)) == 1, call.children
        is_boolean = value_type is bool
        if is_constant and any(len(set(term.children)) < len(term.children) for term in (call, total or call)):
            return  # trivial, as `sorted(v, i, i)` is
        if is_boolean and all(values):
            yield Relation("true", callee, call)
        if is_boolean and not any(values):
            yield Relation("false", callee, build_term("!$0", call))
        if total and total_values == values and not (is_boolean and is_constant):
            yield Relation("conserved", callee, build_term("$0 == $1", call, total))
        if total and total_values and value_type is Data and values[0].type_path in _SUCCESS_VARIANTS:
            yield from self._match_payloads(call, values, total, total_values)
        if value_type is Data and not is_constant and not any(value.field_values for value in values):
            yield from self._match_variant_flags(call, values)
        if is_constant and not (is_boolean and total_values):
            return
        combinations = _COMBINATIONS.get(value_type, {}) if total_values and total_values != values else {}
        for variable, actual in self.variable_values.items():
            if type(actual[0]) is not value_type or (actual == values and not is_boolean and variable in call.walk()):
                continue
            forms = [
                form for form, combine in combinations.items() if tuple(map(combine, actual, values)) == total_values
            ]
            for form in forms:
                yield Relation(form, variable, build_term("$0 == $1", build_term(form, variable, call), total or call))
            if actual == values:
                yield Relation("equal", variable, build_term("$0 == $1", variable, call))
            elif value_type is int and variable not in call.walk() and not forms:
                yield from self._match_increments(variable, call, values)
                if (start := self._loop.get_entry_value(variable)) and actual == tuple(
                    map(operator.mul, self.samples.evaluate_integers(start) or (), values)
                ):
                    yield Relation("scaled", variable, build_term("$0 == $1 * $2", variable, start, call))
                for modulus, modulus_values in self._modulus_values.items():
                    if actual == tuple(map(operator.mod, values, modulus_values)):
                        yield Relation("remainder", variable, build_term("$0 == $1 % $2", variable, call, modulus))

    def _match_variant_flags(self, call: Node, values: Values) -> Iterator[Relation]:
        """Yield that a flag of the code is set exactly if the enum that `call` returns has one variant."""
        for (variable, actual), variant in product(self.variable_values.items(), sorted({v.variant for v in values})):
            if type(actual[0]) is bool and actual == tuple(value.variant == variant for value in values):
                yield Relation(
                    "flag", variable, build_term("$0 <==> $1", variable, Node("is", f"is {variant}", (call,)))
                )

    def _match_payloads(self, call: Node, values: Values, total: Node, total_values: Values) -> Iterator[Relation]:
        """Relate the `Option` or `Result` of a parser on the remaining input to that on the whole input."""
        if any(value.variant != whole.variant for value, whole in zip(values, total_values, strict=True)):
            return
        variant, (callee, *_) = _SUCCESS_VARIANTS[values[0].type_path], call.children
        tests = [Node("is", f"is {variant}", (term,)) for term in (call, total)]
        remaining, expected = (Node("arrow", f"{variant}_0", (term,)) for term in (call, total))
        for variable, actual in self.variable_values.items():
            rows = [
                (part, value.get_field("0"), whole.get_field("0"))
                for part, value, whole in zip(actual, values, total_values, strict=True)
                if value.variant == variant
            ]
            for form, combine in _COMBINATIONS.get(type(actual[0]), {}).items():
                if "+" in form and all(
                    type(part) is type(rest) and combine(part, rest) == whole for part, rest, whole in rows
                ):
                    payloads = build_term("$0 == $1", build_term(form, variable, remaining), expected)
                    claim = build_term("if $0 { $1 && $2 } else { !$1 }", *tests, payloads)
                    yield Relation("payload", callee, claim)

    def _match_increments(self, variable: Node, call: Node, values: Values) -> Iterator[Relation]:
        """Yield equations for a `variable` whose increments equal those of `call`, or their negations."""
        variable_deltas, call_deltas = (
            [series[index + 1] - series[index] for index in self._transition_indices]
            for series in (self.variable_values[variable], values)
        )
        is_opposite = variable_deltas == [-delta for delta in call_deltas]
        if not any(variable_deltas) or not (is_opposite or variable_deltas == call_deltas):
            return
        start, call_start = self._loop.get_entry_value(variable), self._loop.get_entry_value(call)
        if not start or not call_start:
            return
        forms = ["$0 + $1 == $2 + $3" if is_opposite else "$0 == $2 + $1"]
        if not is_opposite and any(self.samples.evaluate_term(call_start) or ()):
            forms.append("$0 == $2 + $1 - $3")
        yield from (
            Relation(form, variable, simplify_sums(build_term(form, variable, call, start, call_start)))
            for form in forms
        )

    def match_call_pairs(self, variable: Node, calls_by_values: Mapping[Values, list[Node]]) -> Iterator[Relation]:
        """Yield equations that make `variable` the difference or the sum of two calls, or their boolean combination."""
        actual = self.variable_values[variable]
        columns = [values for values in calls_by_values if values and type(values[0]) is type(actual[0])]
        for right in columns:
            if type(actual[0]) is int:
                lefts = [(form, tuple(map(invert, actual, right))) for form, invert in _PAIR_INVERSES.items()]
            else:
                options = product(_PAIR_CONNECTIVES.items(), columns)
                lefts = [(form, left) for (form, join), left in options if tuple(map(join, left, right)) == actual]
            for form, left in lefts:
                calls = (calls_by_values.get(values, [])[: LIMITS.max_equivalent_calls] for values in (left, right))
                for pair in product(*calls):
                    if all(variable not in call.walk() for call in pair) and any(call.children for call in pair):
                        yield Relation(form, variable, build_term(form, variable, *pair))


def _select_diverse_states(samples: StateSamples, variables: list[Node]) -> list[State]:
    """Greedily select states in which `variables` take many different values, so that few calls match by chance."""
    columns = list(filter(None, map(samples.evaluate_term, variables)))
    remaining = list(range(len(samples.states)))
    assignments = [{(column, values[index]) for column, values in enumerate(columns)} for index in remaining]
    covered, selected = set[tuple[int, Value]](), list[State]()
    while remaining and len(selected) < LIMITS.matched_state_count:
        best = max(remaining[: LIMITS.matched_state_choices], key=lambda index: len(assignments[index] - covered))
        remaining.remove(best)
        covered |= assignments[best]
        selected.append(samples.states[best])
    return selected


def _select_transitions(loop: LoopContext, variables: list[Node]) -> list[Transition]:
    """Select transitions on small values that change as many `variables` as possible."""
    small = sorted(loop.transitions, key=lambda pair: measure_magnitude(pair[0]))[: LIMITS.matched_state_choices]
    before, after = split_transitions(loop.context.interpreter, small)
    columns = [
        (old, new) for term in variables if (old := before.evaluate_term(term)) and (new := after.evaluate_term(term))
    ]
    ranked = sorted(range(len(small)), key=lambda index: sum(old[index] == new[index] for old, new in columns))
    return [small[index] for index in ranked[: LIMITS.matched_transition_count]]
