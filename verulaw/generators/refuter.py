"""Counterexamples: a generator that ends the search when the code is wrong, and a cross-check of Verus's verdict."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import anyio
from anyio.lowlevel import checkpoint

from verulaw.errors import STRICT_RULES_VARIABLE, InternalError
from verulaw.events import Counterexample, Obligation, format_inputs
from verulaw.generators.counterexample_confirmation import confirm_failure, is_confirmable
from verulaw.generators.counterexample_printer import CounterexamplePrinter
from verulaw.generators.protocol import Problem, Proposal, Refuted, State
from verulaw.interpreter import FailureKind, Interpreter, RunFailure, Unsupported
from verulaw.interpreter.counterexample_search import CounterexampleSearch, FailingRun, recheck_failure
from verulaw.interpreter.ghost_values import find_output_ghost_variables
from verulaw.limits import LIMITS
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function, Loop, format_node
from verulaw.syntax.state_machines import get_inductive_transition
from verus_runner.model import Failure, Runner, Unavailable

_DESCRIPTIONS = {
    FailureKind.OVERFLOW: (Failure.ARITHMETIC, "arithmetic overflows"),
    FailureKind.DIVISION: (Failure.ARITHMETIC, "division by zero"),
    FailureKind.INDEX: (Failure.PRECONDITION, "index out of bounds"),
    FailureKind.PRECONDITION: (Failure.PRECONDITION, "precondition not satisfied"),
    FailureKind.POSTCONDITION: (Failure.POSTCONDITION, "postcondition not satisfied"),
    FailureKind.ASSERTION: (Failure.ASSERTION, "assertion failed"),
    FailureKind.STEP_LIMIT: (Failure.TERMINATION, "the loop may not terminate"),
}


class Refuter:
    """A generator that proposes nothing. It raises Refuted, or notes the failures that it could not confirm."""

    async def propose_pools(self, problem: Problem, beam: Sequence[State]) -> Sequence[Proposal]:
        problem.running_generators.discard(self)
        with anyio.move_on_after(LIMITS.counterexample_delay_seconds):
            while not beam and not any(state.failed_obligations for state in problem.results.values()):
                await anyio.sleep(0.05)
        finder = _CounterexampleFinder(
            problem.symbol_table, problem.function, problem.runner, problem.add_note, problem.report_internal_error
        )
        counterexample = await finder.search_inputs(LIMITS.quick_search_input_count)
        if not counterexample and not finder.is_finished:
            await anyio.sleep(LIMITS.counterexample_delay_seconds)
            counterexample = await finder.search_inputs(LIMITS.full_search_input_count, problem.running_generators)
        if counterexample:
            raise Refuted(counterexample)
        return ()


async def find_counterexample(symbol_table: SymbolTable, function: Function, runner: Runner) -> Counterexample | None:
    """Run `function` against its contract on a few inputs. A process is started only to confirm a failure."""
    is_admitted = any(node.text == "admit" for node in function.body.find("name"))
    is_trusted = is_admitted or function.has_attribute("external_body", "external")
    if function.mode == "spec" or function.body.kind != "block" or is_trusted:
        return None
    finder = _CounterexampleFinder(symbol_table, function, runner, None, logging.getLogger("verulaw").warning)
    return await finder.search_inputs(LIMITS.quick_search_input_count)


def _has_unread_precondition(symbol_table: SymbolTable, function: Function) -> bool:
    """Return whether the contract may have a `requires` in a `#[verus_spec]` or a transition that was not read."""
    if get_inductive_transition(function.node):
        return True
    declarations = filter(None, (function, symbol_table.get_trait_declaration(function)))
    return any("verus_spec" in text and "requires" in text for declared in declarations for text in declared.attributes)


class _CounterexampleFinder:
    def __init__(
        self,
        symbol_table: SymbolTable,
        function: Function,
        runner: Runner,
        report_unconfirmed: Callable[[str], None] | None,
        report_defect: Callable[[str], None],
    ) -> None:
        self._symbol_table, self._function, self._runner = symbol_table, function, runner
        self._report_unconfirmed, self._report_defect = report_unconfirmed, report_defect
        self._search: CounterexampleSearch | None = None
        self._remaining_confirmations = LIMITS.confirmation_count
        self.is_finished = _has_unread_precondition(symbol_table, function)

    async def search_inputs(
        self, input_count: int, concurrent_searches: Collection[object] = ()
    ) -> Counterexample | None:
        """Continue until `input_count` inputs have been tried in total, pausing during `concurrent_searches`."""
        if self.is_finished:
            return None
        try:
            search = self._search or CounterexampleSearch(
                Interpreter(self._symbol_table.crate, self._function, self._symbol_table),
                reports_divergence=self._report_unconfirmed is not None,  # divergence cannot be confirmed
            )
            self._search, pause_time = search, anyio.current_time() + LIMITS.counterexample_slice_seconds
            while search.has_budget(input_count):
                await checkpoint()
                if concurrent_searches and anyio.current_time() > pause_time:
                    await anyio.sleep(LIMITS.counterexample_pause_seconds)
                    pause_time = anyio.current_time() + LIMITS.counterexample_slice_seconds
                if failing := search.try_next_input():
                    with suppress(Unsupported):
                        if counterexample := await self._examine_failure(search.interpreter, failing):
                            return counterexample
            self.is_finished = search.is_unsupported
        except Unavailable:
            raise
        except Exception as error:  # a defect in the interpreter must not cost the proof
            message = f"internal error in the counterexample search for `{self._function.name}`: {error!r}"
            if os.environ.get(STRICT_RULES_VARIABLE):
                raise InternalError(message) from error
            self._report_defect(message)
            self.is_finished = True
        return None

    async def _examine_failure(self, interpreter: Interpreter, failing: FailingRun) -> Counterexample | None:
        kind, function = failing.failure.kind, self._function
        can_confirm = is_confirmable(function, kind) and self._remaining_confirmations and not failing.ghost_outputs
        if not can_confirm and not self._report_unconfirmed:
            return None
        if not (strict := interpreter if kind is FailureKind.STEP_LIMIT else recheck_failure(interpreter, failing)):
            return None
        printer = CounterexamplePrinter(strict, failing)
        obligation = _locate_failure(self._symbol_table, failing.failure)
        if can_confirm:
            self._remaining_confirmations -= 1
            with suppress(Unsupported):
                if confirmation := await confirm_failure(self._symbol_table.crate, self._runner, printer):
                    return Counterexample(printer.inputs, obligation, *confirmation)
        inputs = format_inputs(printer.inputs)
        note = f"likely counterexample, not confirmed: {obligation.message} with {inputs}"
        if failing.ghost_outputs:
            variables = ", ".join(
                f"`{name}`" for name in find_output_ghost_variables(function.body) or failing.ghost_outputs
            )
            note = f"`{obligation.text}` depends on the ghost variable {variables}, which the proof has yet to assign"
        if self._report_unconfirmed:
            self._report_unconfirmed(f"{obligation.file}:{obligation.line}:{obligation.column}: {note}")
        return None


def _locate_failure(symbol_table: SymbolTable, failure: RunFailure) -> Obligation:
    function, node = failure.function, failure.node
    failure_class, message = _DESCRIPTIONS[failure.kind]
    text = (
        format_node(Loop(node).head) if node.kind == "loop" and Loop(node).head else " ".join(format_node(node).split())
    )
    if not function.node.contains_offset(node.start) or node not in function.node.walk():
        declaration = symbol_table.get_trait_declaration(
            function
        )  # the clause is the trait's, or was generated from `returns`
        function = declaration if declaration and declaration.node.contains_offset(node.start) else function
    offset = node.start if function.node.contains_offset(node.start) else function.node.start
    return Obligation(
        failure_class.value, message, function.file, *symbol_table.crate.get_position(function.file, offset), text
    )
