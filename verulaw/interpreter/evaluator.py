"""Run one function on sampled inputs, and evaluate specifications in the states that it reaches."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile

from verulaw.interpreter.compiler import Program
from verulaw.interpreter.continuations import mark_resumed_iterations
from verulaw.interpreter.errors import (
    AssumptionViolated,
    FailureKind,
    RunFailure,
    StepLimitExceeded,
    Undefined,
    Unsupported,
)
from verulaw.interpreter.expressions import FORMS
from verulaw.interpreter.functions import compile_function
from verulaw.interpreter.literals import Scale
from verulaw.interpreter.sampling import Sampler
from verulaw.interpreter.trace import LoopVisit, Trace
from verulaw.interpreter.values import Code, State, Value
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.types import make_type
from verulaw.syntax import NONE, Function, Node


@dataclass(eq=False)
class Run:
    inputs: State
    visits: list[LoopVisit]
    abort_reason: RunFailure | None  # why the function did not return
    result: Value = None
    exit_state: State | None = None  # the state in which postconditions are evaluated
    _find_failure: Callable[[], RunFailure | None] = field(default=lambda: None, repr=False)

    @cached_property
    def failure(self) -> RunFailure | None:
        """The first failure. A false assert does not abort a run, and postconditions are evaluated lazily."""
        return self._find_failure()

    @property
    def exceeded_step_limit(self) -> bool:
        return self.abort_reason is not None and self.abort_reason.kind is FailureKind.STEP_LIMIT


def _get_assumption(statement: Node) -> Node:
    match statement:
        case Node("stmt", _, (Node("call", _, (Node("name", "assume"), condition)),)):
            return condition
    return NONE


class Interpreter:
    """A heuristic: no result is evidence for a proof. It is not thread-safe.

    If `symbol_table` includes vstd, the spec functions of vstd that are not built in are interpreted from their source.
    """

    def __init__(
        self, crate: Crate, function: Function, symbol_table: SymbolTable | None = None, scale: Scale | None = None
    ) -> None:
        self.function = function
        self.program = Program(symbol_table or SymbolTable(crate, None), FORMS, scale or Scale())
        self.compiled_function = compile_function(self.program, function)
        self._compile = self.compiled_function.ghost.compile_node

    def enable_model(self) -> None:
        """Interpret what the crate leaves uninterpreted, if the model can satisfy the lemmas of the traits in use.

        Predicates on two values are tried as arbitrary, then as orders and as equality.
        """
        program, names = self.program, self.compiled_function.ghost.names
        functions = (f for name in self.function.generic_names for f in names.find_bound_functions(make_type(name)))
        laws = [function for function in functions if function.mode == "proof" and function is not self.function]
        program.has_model = True
        for program.relation in (None, operator.lt, operator.le, operator.eq):
            for compiled in program.compiled_functions.values():
                compiled.memo.clear()
            if all(map(self._satisfies_law, laws)):
                return
        program.has_model = False

    def _satisfies_law(self, lemma: Function) -> bool:
        law = compile_function(self.program, lemma)
        sampler = Sampler(law.ghost, law.parameters, ())
        with suppress(Unsupported):
            states = filter(None, (sampler.sample_state() for _ in range(LIMITS.law_sample_count)))
            return all(law.violates_precondition(state) or law.satisfies_postconditions(state) for state in states)
        return False

    def evaluate_expression(self, expression: Node, state: State, steps: int = LIMITS.expression_steps) -> Value:
        """Raises Undefined or Unsupported."""
        self.program.reset_steps(steps)
        try:
            return self._compile(expression)(state)
        except RecursionError:
            raise StepLimitExceeded from None

    def evaluate_column(self, expression: Node, states: Iterable[State]) -> Iterator[Value | None]:
        """Yield the value of `expression` in each of `states`, and None where it has none."""
        code, program = self._compile(expression), self.program
        program.reset_steps(0)
        for state in states:
            program.steps = LIMITS.sampled_term_steps
            try:
                yield code(state)
            except (Undefined, Unsupported, RecursionError):
                yield None

    def check_condition(self, expression: Node, states: Iterable[State]) -> bool | None:
        """Return False if `expression` is false or undefined in a state, and None if unsupported or with no states.

        The states share one step limit. An expression that exceeds it in the first state counts as false.
        """
        self.program.reset_steps(LIMITS.expression_steps)
        truth = None
        try:
            code = self._compile(expression)
            for state in states:
                if (truth := code(state)) is not True:
                    return False if truth is False else None
        except (StepLimitExceeded, RecursionError):
            return truth is True
        except Undefined:
            return False
        except Unsupported:
            return None
        return truth and True

    def sample_states(
        self, parameters: Sequence[tuple[str, Node]], conditions: Sequence[Node], count: int, seed: int = 0
    ) -> list[State]:
        """Return up to `count` distinct states that satisfy all the `conditions`."""
        sampler = Sampler(self.compiled_function.ghost, parameters, conditions, seed)
        states: dict[tuple[Value, ...], State] = {}
        with suppress(Unsupported):
            while len(states) < count and sampler.attempt_count < 3 * count and sampler.spent_steps < 1000 * count:
                state = sampler.sample_state(boundary_probability=0.5 if sampler.attempt_count % 8 == 7 else 0)
                if state is not None:
                    states.setdefault(tuple(state.values()), state)
        return list(states.values())

    def make_input_sampler(self, seed: int = 0) -> Sampler:
        """Its states satisfy the preconditions and the `assume`s that begin the body."""
        assumptions = takewhile(bool, map(_get_assumption, self.function.body.children))
        function = self.compiled_function
        return Sampler(function.ghost, function.parameters, [*function.contract.requires, *assumptions], seed)

    def run_function(self, inputs: State, steps: int = LIMITS.run_steps) -> Run | None:
        """Return None if an `assume` excludes `inputs`."""
        return self._record_run(inputs, steps)

    def resume_function(self, inputs: State, loop: Node, state: State) -> Run | None:
        """Like `run_function`, but start in `state` at the head of `loop`. The postconditions read `inputs`."""
        continuation = self.compiled_function.compile_continuation(loop)
        return self._record_run(inputs, LIMITS.resumed_run_steps, continuation, mark_resumed_iterations(state, loop))

    def _record_run(
        self, inputs: State, steps: int, continuation: Code | None = None, state: State | None = None
    ) -> Run | None:
        program, function, trace = self.program, self.compiled_function, Trace()
        arguments = [inputs[name] for name in function.parameter_names]
        program.reset_steps(steps)
        program.trace = trace
        try:
            state = state or function.bind_arguments(arguments)
            result = (continuation or function.execute_body)(state)
            exit_state = function.build_exit_state(arguments, state, result)
        except AssumptionViolated:
            return None
        except RunFailure as failure:
            stop = failure.with_traceback(None)
        except (StepLimitExceeded, RecursionError):
            stop = RunFailure(FailureKind.STEP_LIMIT, trace.longest_loop or self.function.node, self.function)
        except (Undefined, Unsupported) as error:
            construct = str(error) if isinstance(error, Unsupported) else ""
            stop = RunFailure(FailureKind.UNSUPPORTED, Node("error", construct), self.function)
        else:
            return Run(
                *(inputs, trace.visits, None, result, exit_state),
                lambda: trace.first_failed_assertion or self.find_violated_postcondition(exit_state),
            )
        finally:
            program.trace = None
        return Run(inputs, trace.visits, stop, _find_failure=lambda: trace.first_failed_assertion or stop)

    def find_violated_postcondition(self, exit_state: State) -> RunFailure | None:
        for clause in self.compiled_function.contract.ensures:
            with suppress(Undefined, Unsupported):
                if self.evaluate_expression(clause, exit_state) is False:
                    return RunFailure(FailureKind.POSTCONDITION, clause, self.function)
        return None

    def sample_runs(self, seed: int = 0) -> list[Run]:
        """Return runs on distinct inputs."""
        return list(islice(self._generate_runs(self.make_input_sampler(seed)), LIMITS.sampled_run_count))

    def _generate_runs(self, sampler: Sampler) -> Iterator[Run]:
        tried_inputs, spent_steps, completed_count, aborted_count = set[tuple[Value, ...]](), 0, 0, 0
        while sampler.attempt_count < 3 * LIMITS.sampled_run_count:
            budget_factor = 1 if completed_count >= LIMITS.sampled_run_count // 3 else 3
            if spent_steps + sampler.spent_steps >= LIMITS.sampled_run_steps * budget_factor:
                return
            try:
                inputs = sampler.sample_state(boundary_probability=0.6 if sampler.attempt_count % 5 == 4 else 0)
            except Unsupported:
                return
            if inputs is None or tuple(inputs.values()) in tried_inputs:
                continue
            tried_inputs.add(tuple(inputs.values()))
            steps = LIMITS.run_steps if aborted_count < 3 else LIMITS.run_steps // 3
            steps = LIMITS.long_run_steps if aborted_count > completed_count else steps
            run = self.run_function(inputs, steps)
            if run and run.exceeded_step_limit and not completed_count and steps < LIMITS.long_run_steps:
                steps = LIMITS.long_run_steps
                run = self.run_function(inputs, steps)
            spent_steps += steps - self.program.steps
            if run:
                aborted_count += run.exceeded_step_limit
                completed_count += not run.abort_reason
                yield run
