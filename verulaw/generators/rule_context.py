"""The state that all rules share for one target."""

import os
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import ParamSpec, TypeVar

from verulaw.analysis.function_context import FunctionContext
from verulaw.errors import STRICT_RULES_VARIABLE, BudgetExhausted, InternalError, UnsupportedInput
from verulaw.generators.protocol import Problem
from verulaw.interpreter import Interpreter, Run, Undefined, Unsupported
from verulaw.interpreter.constant_scaling import scale_down_constants
from verulaw.limits import LIMITS
from verulaw.logic.sequences import Slice
from verulaw.syntax import Node
from verulaw.syntax.terms import get_bound_names, make_fresh_name, make_name, substitute_names
from verulaw.syntax.views import Let, Parameter

P = ParamSpec("P")
T = TypeVar("T")


class RuleContext(FunctionContext):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.symbol_table, problem.function)
        self.problem = problem
        self._running_rules: list[str] = []  # the innermost last
        self._last_time = 0.0

    @cached_property
    def exact_interpreter(self) -> Interpreter:
        return Interpreter(self.problem.crate, self.function, self.symbol_table)

    @cached_property
    def interpreter(self) -> Interpreter:
        """The interpreter for sampling states. Unlike `exact_interpreter`, it has a model and may scale constants."""
        interpreter = Interpreter(self.problem.crate, self.function, self.symbol_table)
        interpreter.enable_model()
        return scale_down_constants(interpreter)

    @cached_property
    def validation_runs(self) -> list[Run]:
        """Runs with other seeds than those from which candidates are generated."""
        return [run for seed in LIMITS.validation_seeds for run in self.interpreter.sample_runs(seed)]

    @cached_property
    def used_names(self) -> set[str]:
        """The names that a new variable or lemma must not have."""
        local_names = {node.text for node in self.function.node.find("name", "bind")}
        return local_names | {item.node.text for _, item in self.problem.crate.items}

    @cached_property
    def parameter_copies(self) -> dict[str, Node]:
        """A ghost variable for each parameter that the body reassigns or shadows; contracts mean its initial value."""
        patterns = [
            parameter.pattern
            for parameter in map(Parameter, self.function.parameters)
            if parameter.pattern.text == "mut"
        ]
        patterns += [Let(node).pattern for node in self.function.body.find("let")]
        variables = dict.fromkeys(variable for pattern in patterns for variable in get_bound_names(pattern))
        return {
            variable: make_name(self.reserve_fresh_name(f"original_{variable}"))
            for variable in variables
            if variable in self.scopes.parameters
        }

    @cached_property
    def starts_with_tactics(self) -> bool:
        """Whether the target has no loop and its crate is so large that a round which seldom helps is too slow."""
        is_large = len(self.problem.crate.functions) > LIMITS.large_crate_function_count
        return is_large and not self.function.body.find("loop")

    @cached_property
    def contract_has_slices(self) -> bool:
        return any(map(_has_slice, (*self.contract.requires, *self.contract.ensures)))

    def introduces_slice(self, term: Node) -> bool:
        """Return whether `term` slices a sequence although the contract slices none."""
        return not self.contract_has_slices and _has_slice(term)

    def replace_parameter_copies(self, term: Node) -> Node:
        """Return `term` as it reads at the function's entry, where each of `parameter_copies` is its parameter."""
        return substitute_names(term, {copy.text: make_name(name) for name, copy in self.parameter_copies.items()})

    def evaluate_constant(self, term: Node) -> int | None:
        """Return the value of `term` if it is an integer expression without variables."""
        try:
            value = self.exact_interpreter.evaluate_expression(term, {})
        except (Undefined, Unsupported):
            return None
        return value if type(value) is int else None

    def find_named_constants(self, *roots: Node) -> dict[Node, int]:
        """Return the integer `const` items that `roots` name, with their values."""
        names = dict.fromkeys(make_name(node.text) for root in roots for node in root.find("name"))
        values = {name: self.evaluate_constant(name) for name in names if self.find_constant(name)}
        return {name: value for name, value in values.items() if value is not None}

    def reserve_fresh_name(self, preferred_name: str) -> str:
        """Return `preferred_name`, with a numeric suffix if it is in use, and reserve the result."""
        fresh_name = make_fresh_name(preferred_name, self.used_names)
        self.used_names.add(fresh_name)
        return fresh_name

    @contextmanager
    def catch_rule_errors(self, rule_id: str) -> Iterator[None]:
        """Confine an exception to the rule `rule_id`: report it and continue after the block.

        With the environment variable STRICT_RULES_VARIABLE set, raise InternalError instead. The block's CPU time,
        less that of nested rules, is added to `problem.rule_seconds`.
        """
        self._record_rule_time()
        self._running_rules.append(rule_id)
        try:
            yield
        except (UnsupportedInput, BudgetExhausted):
            pass
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            message = f"internal error in rule `{rule_id}`: {error!r} at {Path(frame.filename).name}:{frame.lineno}"
            if os.environ.get(STRICT_RULES_VARIABLE):
                raise InternalError(message) from error
            self.problem.report_internal_error(f"{message}; this is a bug in verulaw, and the other rules still ran")
        finally:
            self._record_rule_time()
            self._running_rules.pop()

    def _record_rule_time(self) -> None:
        start_time, self._last_time = self._last_time, time.thread_time()
        if self._running_rules:
            rule_id, seconds = self._running_rules[-1], self.problem.rule_seconds
            seconds[rule_id] = seconds.get(rule_id, 0) + max(self._last_time - start_time, 0)

    def run_rule(self, rule_id: str, rule: Callable[P, Iterable[T]], *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        """Yield the results of `rule(*args, **kwargs)` under `catch_rule_errors`."""
        with self.catch_rule_errors(rule_id):
            yield from rule(*args, **kwargs)


def _has_slice(term: Node) -> bool:
    return any(map(Slice.from_term, term.find("method")))
