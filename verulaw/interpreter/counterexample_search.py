"""Search for an input on which a function fails, shrink it, and recheck it without approximation."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.errors import FailureKind, RunFailure, Undefined, Unsupported
from verulaw.interpreter.evaluator import Interpreter, Run
from verulaw.interpreter.ghost_values import erase_ghost_outputs
from verulaw.interpreter.value_generation import get_element_type, list_fields, strip_type
from verulaw.interpreter.values import Data, State, Value, find_data_values, find_integers
from verulaw.limits import LIMITS
from verulaw.syntax import Node

_BOUNDARY_PROBABILITIES = (0, 0, 0.3, 0, 0, 0.9, 0, 0.1)
_PANIC_KINDS = (FailureKind.OVERFLOW, FailureKind.INDEX, FailureKind.DIVISION, FailureKind.PRECONDITION)


@dataclass(frozen=True)
class FailingRun:
    run: Run
    failure: RunFailure
    ghost_outputs: tuple[str, ...] = ()  # set if the postcondition is false only for these ghost values


def classify_run(interpreter: Interpreter, run: Run | None) -> FailingRun | None:
    """Return the function's own failure in `run`. A false assert ranks last, since the proof may be stale."""
    if run is None:
        return None
    if run.abort_reason and run.abort_reason.kind in _PANIC_KINDS:
        return (
            FailingRun(run, run.abort_reason) if run.abort_reason.function.node is interpreter.function.node else None
        )
    if run.exit_state is not None and (failure := interpreter.find_violated_postcondition(run.exit_state)):
        with suppress(Undefined, Unsupported):
            erased_state, ghost_outputs = erase_ghost_outputs(interpreter, run)
            if ghost_outputs and (exec_failure := interpreter.find_violated_postcondition(erased_state)):
                return FailingRun(run, exec_failure)
            return FailingRun(run, failure, tuple(ghost_outputs))
        return FailingRun(run, failure)
    return FailingRun(run, run.failure) if run.failure and run.failure.kind is not FailureKind.UNSUPPORTED else None


def _run_if_admitted(interpreter: Interpreter, inputs: State, steps: int = LIMITS.run_steps) -> FailingRun | None:
    state = interpreter.compiled_function.bind_arguments(list(inputs.values()))
    is_admitted = all(
        interpreter.check_condition(clause, [state]) for clause in interpreter.compiled_function.contract.requires
    )
    return classify_run(interpreter, interpreter.run_function(inputs, steps)) if is_admitted else None


def _shrink_value(compiler: Compiler, type_: Node, value: Value) -> Iterator[Value]:
    type_ = strip_type(type_)
    if type_.text == "char":
        if value != ord("a"):
            yield ord("a")
    elif type(value) is int:
        sign, magnitude = -1 if value < 0 else 1, abs(value)
        magnitudes = (
            0,
            1,
            magnitude >> 8,
            magnitude // 2,
            magnitude - 1 if magnitude < LIMITS.terminating_magnitude else 0,
        )
        yield from (sign * smaller for smaller in dict.fromkeys(magnitudes) if 0 <= smaller < magnitude)
    elif type(value) is tuple and (element_type := get_element_type(type_)):
        if type_.text != "[;]":
            yield from (value[:index] + value[index + 1 :] for index in range(len(value)))
        for index, element in enumerate(value):
            for smaller in _shrink_value(compiler, element_type, element):
                yield (*value[:index], smaller, *value[index + 1 :])
    elif type(value) is Data:
        with suppress(Unsupported):
            for name, field_type, field in list_fields(compiler, type_, value):
                yield from (
                    value.replace_field(name, smaller) for smaller in _shrink_value(compiler, field_type, field)
                )


def _shrink_inputs(interpreter: Interpreter, inputs: State) -> Iterator[State]:
    """First remove one index from all sequences of a length, and decrement the integers that equal that length."""
    types = dict(interpreter.compiled_function.parameters)
    resizable = {n: value for n, value in inputs.items() if type(value) is tuple and strip_type(types[n]).text != "[;]"}
    for length in set(map(len, resizable.values())):
        counts = {name: length - 1 for name, value in inputs.items() if type(value) is int and value == length}
        for index in range(length):
            shortened = {
                n: items[:index] + items[index + 1 :] for n, items in resizable.items() if len(items) == length
            }
            yield inputs | shortened | counts
    for name, value in inputs.items():
        yield from (
            inputs | {name: smaller}
            for smaller in _shrink_value(interpreter.compiled_function.ghost, types[name], value)
        )


def _identify_failure(failing: FailingRun) -> tuple[FailureKind, int, bool]:
    return failing.failure.kind, failing.failure.node.start, bool(failing.ghost_outputs)


def shrink_failing_run(interpreter: Interpreter, failing: FailingRun) -> FailingRun:
    """Return a run on smaller inputs that satisfy the preconditions and cause the same failure."""
    remaining_runs = LIMITS.shrink_run_count // (20 if failing.failure.kind is FailureKind.STEP_LIMIT else 1)
    while True:
        for inputs in _shrink_inputs(interpreter, failing.run.inputs):
            if (remaining_runs := remaining_runs - 1) < 0:
                return failing
            smaller = _run_if_admitted(interpreter, inputs)
            if smaller and _identify_failure(smaller) == _identify_failure(failing):
                failing = smaller
                break
        else:
            return failing


def recheck_failure(interpreter: Interpreter, failing: FailingRun) -> Interpreter | None:
    """Return a new interpreter that reproduced `failing` on admissible inputs with no approximation, or None.

    Each callee must satisfy its postconditions, since the failure is otherwise the callee's.
    """
    symbol_table, inputs = interpreter.program.symbol_table, failing.run.inputs
    strict = Interpreter(symbol_table.crate, interpreter.function, symbol_table)
    strict.program.checks_callees = True
    repeated = _run_if_admitted(strict, inputs, LIMITS.divergence_steps)
    invariant_names = {
        function.name for function in symbol_table.crate.functions if function.has_attribute("type_invariant")
    }
    satisfies_invariants = all(
        strict.check_condition(Node("method", name, (Node("name", "self"),)), [{"self": data}])
        for data in find_data_values(tuple(inputs.values()))
        for name in invariant_names
        if any(
            f.has_attribute("type_invariant")
            for f in strict.compiled_function.ghost.names.find_methods(data.type_path, name)
        )
    )
    is_reproduced = repeated is not None and _identify_failure(repeated) == _identify_failure(failing)
    return strict if satisfies_invariants and is_reproduced and not strict.program.is_approximate else None


def is_likely_divergent(interpreter: Interpreter, inputs: State) -> bool:
    """Return whether the run repeats a loop state, or takes far more steps than its small integers explain."""
    run = interpreter.run_function(inputs, LIMITS.divergence_steps)
    if not run or not run.abort_reason or not run.exceeded_step_limit or run.abort_reason.node.kind != "loop":
        return False
    visits = [visit for visit in run.visits if visit.loop_offset == run.abort_reason.node.start]
    entry_index = max((index for index, visit in enumerate(visits) if visit.is_entry), default=0)
    states = [tuple(visit.state.values()) for visit in visits[entry_index:] if visit.location == "head"]
    integers = (*find_integers(tuple(inputs.values())), *interpreter.make_input_sampler().constants)
    with suppress(Unsupported):  # the states may hold closures, which have no equality
        return len(set(states)) < len(states) or all(
            abs(integer) < LIMITS.terminating_magnitude for integer in integers
        )
    return False


class CounterexampleSearch:
    """A resumable search that reports each failing node once, and a divergent loop only if `reports_divergence`."""

    def __init__(self, interpreter: Interpreter, reports_divergence: bool = True) -> None:
        self.interpreter = interpreter
        self.is_unsupported = False  # set if no input can be generated
        self._sampler = interpreter.make_input_sampler(seed=1)
        self._tried_inputs: set[tuple[Value, ...]] = set()
        self._reported_failures: set[tuple[FailureKind, int, bool]] = set()
        self._run_steps = 0
        self._remaining_divergence_checks = LIMITS.divergence_check_count if reports_divergence else 0

    def has_budget(self, input_count: int) -> bool:
        """Return whether the search so far is within `input_count` inputs and their share of steps."""
        spent_steps = self._run_steps + self._sampler.spent_steps
        is_within = (
            self._sampler.attempt_count < input_count and spent_steps < input_count * LIMITS.search_steps_per_input
        )
        return is_within and not self.is_unsupported

    def try_next_input(self) -> FailingRun | None:
        interpreter, sampler = self.interpreter, self._sampler
        try:
            probability = _BOUNDARY_PROBABILITIES[sampler.attempt_count % len(_BOUNDARY_PROBABILITIES)]
            inputs = sampler.sample_state(boundary_probability=probability)
        except Unsupported:
            self.is_unsupported = True
            return None
        if inputs is None or tuple(inputs.values()) in self._tried_inputs:
            return None
        self._tried_inputs.add(tuple(inputs.values()))
        run = interpreter.run_function(inputs)
        self._run_steps += LIMITS.run_steps - interpreter.program.steps
        failing = classify_run(interpreter, run)
        if run and not run.abort_reason and interpreter.compiled_function.contract.ensures:
            self._run_steps += LIMITS.expression_steps - interpreter.program.steps  # those of the last postcondition
        if not failing or _identify_failure(failing) in self._reported_failures:
            return None
        if failing.failure.kind is FailureKind.STEP_LIMIT:
            self._remaining_divergence_checks -= 1
            if self._remaining_divergence_checks < 0 or not is_likely_divergent(interpreter, inputs):
                return None
        self._reported_failures.add(_identify_failure(failing))
        return shrink_failing_run(interpreter, failing)
