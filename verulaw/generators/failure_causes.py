"""Causes of a failure that lie in the user's text, each with its evidence from the syntax or from sampled runs."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from textwrap import shorten

from verulaw.events import Obligation
from verulaw.generators.protocol import Problem, State
from verulaw.interpreter import FailureKind, Interpreter, LoopVisit, Run, Undefined, Unsupported, Value
from verulaw.interpreter.compiler import Program
from verulaw.interpreter.functions import CompiledFunction
from verulaw.interpreter.values import Data
from verulaw.interpreter.values import State as Variables
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.ghost import WORD, get_callee_identifier, get_declared_variables
from verulaw.semantics.call_graph import CallGraph
from verulaw.syntax import Function, Loop, Node, format_node
from verulaw.syntax.ranges import desugar_ranges
from verulaw.syntax.terms import get_free_names
from verulaw.syntax.views import Let
from verus_runner.model import Failure

_HASH_COLLECTIONS = ("HashMap", "HashSet")
# vstd has an `obeys_key_model` axiom for each of these, and for a `Box` of one.
_MODELLED_KEY = re.compile(r"(?:Box<)?(?:bool|[iu](?:8|16|32|64|128|size))>?")

_INCONCLUSIVE_KINDS = (FailureKind.STEP_LIMIT, FailureKind.UNSUPPORTED)
_INVARIANT_KINDS = (AnnotationKind.INVARIANT, AnnotationKind.EXCEPT_BREAK)
_UNPROVED_PARTS = {
    Failure.LOOP_ENTRY: "on entry",
    Failure.LOOP_STEP: "after an iteration",
    Failure.LOOP_EXIT: "at a `break`",
    Failure.TERMINATION: "to decrease",
}


@dataclass(frozen=True)
class Cause:
    offset: int  # in the target's file
    text: str
    is_definite: bool = True  # whether the user must edit, so that a longer search cannot help


class CauseFinder:
    """Finds the causes for one target. The target is run at most once on each sampled input."""

    def __init__(self, problem: Problem) -> None:
        self._crate, self._function, self._symbol_table = problem.crate, problem.function, problem.symbol_table
        self._loops = [Loop(node) for node in self._function.body.find("loop")]

    @cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(self._crate, self._function, self._symbol_table)

    @cached_property
    def _runs(self) -> list[Run]:
        with suppress(Undefined, Unsupported):
            return self._interpreter.sample_runs()
        return []

    def find_causes(self, state: State) -> list[Cause]:
        """Return the causes for which the user's obligations fail in `state`."""
        obligations = [failed.obligation for failed in state.failed_obligations if not failed.annotation]
        return [
            *self.find_false_invariants(state),
            *self._find_unmodelled_keys(),
            *self._find_arbitrary_values(obligations),
            *self._find_weak_contracts(obligations),
        ]

    def find_false_invariants(self, state: State) -> list[Cause]:
        """Return a cause for each invariant of the user that fails in `state` and that a sampled run refutes."""
        return [
            Cause(clause.start, f"the invariant `{_format_line(clause)}` is false {description}")
            for loop, _, clause in self._list_failing_invariants(state)
            if (description := self.describe_falsifying_state(loop.node.start, clause))
        ]

    def list_supported_invariants(self, state: State) -> list[Annotation]:
        """Return the user's invariants that fail in `state`, and that are true in every sampled state."""
        return [
            Annotation(kind, self._function.file, loop.node.start, loop.node.end, _format_line(clause), origin="user")
            for loop, kind, clause in self._list_failing_invariants(state)
            if self._interpreter.check_condition(clause, (visit.state for visit in self._list_visits(loop.node.start)))
        ]

    def find_weak_invariants(self, facts: Collection[Annotation]) -> Iterator[Cause]:
        """Yield each loop whose invariants do not give the missing `facts` that belong to it."""
        for loop in (loop for loop in self._loops if loop.get_clauses(*_INVARIANT_KINDS)):
            written = set(map(_format_line, loop.get_clauses(*_INVARIANT_KINDS)))
            for fact in (fact for fact in facts if fact.start == loop.node.start and fact.kind in _INVARIANT_KINDS):
                problem = "prove that it is preserved" if fact.text in written else "imply it"
                text = (
                    f"`{fact.text}` is true on every sampled run, but the loop's invariants are too weak to {problem}"
                )
                yield Cause(loop.node.start, text, is_definite=False)

    def _list_failing_invariants(self, state: State) -> list[tuple[Loop, AnnotationKind, Node]]:
        """Return the user's invariants that `state` removes, or at which one of its obligations fails."""
        offsets = [member.start for member in state.annotations if member.kind is AnnotationKind.REMOVE]
        offsets += [offset for failed in state.failed_obligations for _, offset in filter(None, [failed.clause])]
        return [
            (loop, kind, clause)
            for loop in self._loops
            for kind in _INVARIANT_KINDS
            for clause in loop.get_clauses(kind)
            if any(map(clause.contains_offset, offsets))
        ]

    def describe_falsifying_state(self, loop_offset: int, clause: Node) -> str:
        """Return when, and with which values, `clause` is first false at the head of a loop; '' if it never is."""
        clause = desugar_ranges(clause)
        visits = sorted(self._list_visits(loop_offset), key=lambda visit: (visit.iteration, len(repr(visit.state))))
        visit = next((visit for visit in visits if self._evaluate_clause(clause, visit.state) is False), None)
        if not visit:
            return ""
        values = _format_variables({name: visit.state[name] for name in get_free_names(clause) & visit.state.keys()})
        location = f"after iteration {visit.iteration}" if visit.iteration else "on entry"
        return f"{location}, with {values}" if values else location

    def _list_visits(self, loop_offset: int) -> Iterator[LoopVisit]:
        return (v for run in self._runs for v in run.visits if (v.loop_offset, v.location) == (loop_offset, "head"))

    def _evaluate_clause(self, clause: Node, state: Variables) -> Value:
        with suppress(Undefined, Unsupported):
            return self._interpreter.evaluate_expression(clause, state)
        return None

    def _find_unmodelled_keys(self) -> Iterator[Cause]:
        if any(b"obeys_key_model" in source for source in self._crate.files.values()):
            return
        types = self._function.node.find("type")
        collections = (node for node in types if node.text.rpartition("::")[2] in _HASH_COLLECTIONS)
        for key in dict.fromkeys(format_node(key_type) for node in collections for key_type in node.children[:1]):
            if key != "_" and not _MODELLED_KEY.fullmatch(key):
                yield Cause(
                    self._function.node.start,
                    f"vstd specifies hash collections with the key `{key}` only under "
                    f"`vstd::std_specs::hash::obeys_key_model::<{key}>()`, which cannot be proved; "
                    "add it to `requires`",
                )

    def _find_arbitrary_values(self, obligations: Collection[Obligation]) -> Iterator[Cause]:
        names = {name for obligation in obligations for name in WORD.findall(obligation.text)}
        for statement in self._function.body.find("let"):
            value = Let(statement).value
            value = value.last_child if get_callee_identifier(value) == "Ghost" else value
            if get_callee_identifier(value) == "arbitrary":
                for name in sorted(names.intersection(get_declared_variables(statement))):
                    text = f"nothing is known about `{name}`, because it is `arbitrary()`; give it its value"
                    yield Cause(statement.start, text)

    def _find_weak_contracts(self, obligations: Collection[Obligation]) -> Iterator[Cause]:
        """Yield each call whose callee's `ensures` allow an outcome, unlike its body's, that breaks an obligation."""
        references = CallGraph(self._symbol_table).get_references(self._function)
        offsets = {
            reference.function: reference.offset
            for reference in reversed(references)
            if reference.function and reference.function.mode == "exec" and reference.function is not self._function
            if reference.function.file and reference.function.body.kind == "block"
            if not reference.function.has_attribute("external_body", "external")
        }
        for callee in sorted(offsets, key=offsets.__getitem__)[: LIMITS.weak_contract_callee_count]:
            with suppress(Undefined, Unsupported):
                if evidence := self._find_contract_counterexample(callee, obligations):
                    yield Cause(offsets[callee], f"the contract of `{callee.name}` is too weak: it allows {evidence}")

    def _find_contract_counterexample(self, callee: Function, obligations: Collection[Obligation]) -> str:
        interpreter = Interpreter(self._crate, self._function, self._symbol_table)
        stub = _ContractStub(interpreter.program, callee)
        interpreter.program.compiled_functions[id(callee.node)] = stub
        lines = {obligation.line for obligation in obligations if obligation.file == self._function.file}
        for inputs in sorted((run.inputs for run in self._runs if not run.failure), key=lambda state: len(repr(state))):
            stub.calls.clear()
            run = interpreter.run_function(inputs)
            failure = run.failure if run and stub.calls else None
            if failure and failure.function is self._function and failure.kind not in _INCONCLUSIVE_KINDS:
                line, _ = self._crate.get_position(self._function.file, failure.node.start)
                if line in lines:
                    calls = "; then ".join(stub.calls[-LIMITS.weak_contract_call_count :])
                    return f"{calls}, and then `{_format_line(failure.node)}` on line {line} fails"
        return ""

    def find_unsupported_construct(self) -> Iterator[Cause]:
        """Yield the construct that ends every sampled run before a loop has iterated."""
        if not self._loops or any(visit.iteration for run in self._runs for visit in run.visits):
            return
        nodes = (run.abort_reason.node for run in self._runs if run.abort_reason)
        if construct := next((node.text for node in nodes if node.kind == "error" and node.text), ""):
            text = f"unsupported: verulaw cannot evaluate {construct}, so it tested no invariant on sampled runs"
            yield Cause(self._loops[0].node.start, text, is_definite=False)


class _ContractStub(CompiledFunction):
    """A function as its callers see it: each call has some outcome that the postconditions allow."""

    def __init__(self, program: Program, function: Function) -> None:
        super().__init__(program, function)
        self.calls: list[str] = []  # a description of each call and its outcome

    def execute_body(self, state: Variables) -> Value:
        arguments = _format_variables({name: state[name] for name in self.parameter_names})
        result = self._sample_outcome(state)
        outcome = {
            f"final({name})": state[name] for name in map(self.parameter_names.__getitem__, self.mutable_indexes)
        }
        outcome |= {self.contract.result.text or "result": result} if self.result_type else {}
        self.calls.append(_format_variables(outcome) + (f" for {arguments}" if arguments else ""))
        return result


def describe_failures(failures: Collection[Failure]) -> str:
    """Return which `failures` of its own keep a conjecture from being proved."""
    return " ".join(["not proved", " or ".join(filter(None, map(_UNPROVED_PARTS.get, failures)))]).strip()


def _format_line(node: Node) -> str:
    return " ".join(format_node(node).split())


def _format_variables(state: Variables) -> str:
    return shorten(
        ", ".join(f"{name} = {_format_value(state[name])}" for name in sorted(state)), LIMITS.reported_state_characters
    )


def _format_value(value: Value) -> str:
    if isinstance(value, Data):
        fields = zip(value.field_names, map(_format_value, value.field_values), strict=True)
        text = ", ".join(item if name.isdigit() else f"{name}: {item}" for name, item in fields)
        return f"{value.variant}({text})" if text or not value.variant else value.variant
    if isinstance(value, tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_format_value(key)}: {_format_value(item)}' for key, item in value.items())}}}"
    if isinstance(value, frozenset):
        return f"{{{', '.join(sorted(map(_format_value, value)))}}}"
    return str(value).lower() if isinstance(value, int) else "_"
