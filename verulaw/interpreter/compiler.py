"""Compile syntax to Python closures over a state. The modules that handle each kind of node build on this one."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from anyio import from_thread

from verulaw.interpreter.errors import (
    EVALUATION_ERRORS,
    FailureKind,
    RunFailure,
    StepLimitExceeded,
    Undefined,
    Unsupported,
)
from verulaw.interpreter.integers import MACHINE_BOUNDS, Bounds
from verulaw.interpreter.literals import Scale
from verulaw.interpreter.names import NameResolver
from verulaw.interpreter.trace import Trace
from verulaw.interpreter.values import Code, State, Value, check_type
from verulaw.limits import LIMITS
from verulaw.semantics.scopes import ScopeAnalysis
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.semantics.types import strip_references
from verulaw.syntax import Function, Node
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Let, Parameter, RawItem

_CANCELLATION_CHECK_INTERVAL = 16  # evaluations
_USIZE_DECLARATION = re.compile(r"^global (size_of usize|layout usize is size) ?== ?8\b")


@dataclass(eq=False)
class Program:
    """The compiled code of a crate, and the mutable state that all of it shares."""

    symbol_table: SymbolTable
    forms: Mapping[str, Callable[["Compiler", Node], Code]]  # the compile function for each kind of node
    scale: Scale
    steps: int = 0  # remaining loop iterations, calls and quantifier instances
    trace: Trace | None = None  # set while the target function runs, but not while a callee does
    checks_callees: bool = False  # whether a callee's false postcondition sets `is_approximate`
    is_exact: bool = False  # whether a value that Verus leaves unspecified raises Unsupported
    has_model: bool = False  # whether `opaque_values` interprets what the crate leaves uninterpreted
    relation: Callable[[Value, Value], bool] | None = None  # the model of a trait's predicates on two values
    is_approximate: bool = False  # set, and never cleared, once a result may differ from Verus's semantics
    compiled_functions: dict[int, Any] = field(default_factory=dict)  # the cache of `functions.compile_function`
    _evaluation_count: int = 0
    _compilers: dict[tuple[int, bool], "Compiler"] = field(default_factory=dict)

    def get_compiler(self, function: Function, is_exec: bool = False) -> "Compiler":
        key = id(function.node), is_exec
        if key not in self._compilers:
            self._compilers[key] = Compiler(self, function, is_exec)
        return self._compilers[key]

    @cached_property
    def has_exact_usize(self) -> bool:
        """Whether `usize` may be read as 64 bits: always, unless `is_exact` and no `global` item fixes its size."""
        if not self.is_exact:
            return True
        items = (RawItem(item.node).tokens.text for item in self.symbol_table.items if item.node.kind == "item")
        return any(map(_USIZE_DECLARATION.search, items))

    def reject_if_exact(self, construct: str) -> None:
        if self.is_exact:
            raise Unsupported(construct)

    def reset_steps(self, steps: int) -> None:
        """Begin an evaluation of at most `steps`. In a worker thread whose caller is cancelled, end the thread."""
        self.steps, self._evaluation_count = steps, self._evaluation_count + 1
        if not self._evaluation_count % _CANCELLATION_CHECK_INTERVAL:
            with suppress(RuntimeError):  # this is no worker thread
                from_thread.check_cancelled()

    def charge_steps(self, count: int = 1) -> None:
        self.steps -= count
        if self.steps < 0:
            raise StepLimitExceeded

    def charge_copy(self, value: Value) -> Value:
        """Return `value`. Copying 256 elements of a sequence takes about as long as one step."""
        if type(value) is tuple:
            self.steps -= len(value) >> 8
        return value

    def try_evaluate(self, ghost_code: Code, state: State) -> Value:
        """Return the value of `ghost_code`, or None. It only observes the run, so a quarter of its steps count."""
        remaining_steps, self.steps = self.steps, LIMITS.ghost_code_steps
        try:
            return ghost_code(state)
        except RecursionError:
            self.steps = 0
            return None
        except EVALUATION_ERRORS:
            return None
        finally:
            self.steps = remaining_steps - (LIMITS.ghost_code_steps - self.steps) // 4


class Compiler:
    """Compiles the nodes of one function. Executable code raises RunFailure where a specification is Undefined."""

    def __init__(self, program: Program, function: Function, is_exec: bool) -> None:
        self.program = program
        self.function = function
        self.is_exec = is_exec
        self.inferrer = TypeInferrer(program.symbol_table, function, is_exec)
        self.names = NameResolver(program.symbol_table, function)
        self._cache: dict[Node, Code] = {}

    @cached_property
    def ghost(self) -> "Compiler":
        return self.program.get_compiler(self.function)

    @cached_property
    def local_variables(self) -> frozenset[str]:
        return frozenset(get_bound_names(self.function.node))

    @cached_property
    def assignable_variables(self) -> frozenset[str]:
        """The variables that own their value, unlike one that a pattern binds inside a `&mut`."""
        body = self.function.body
        patterns = [let.pattern for let in map(Let, body.find("let")) if not let.value]
        patterns += [pattern for pattern in body.find("modified") if pattern.text == "mut"]
        references = [pattern for pattern in body.find("modified") if pattern.text == "ref"]
        names = (name for pattern in (*self.function.parameters, *patterns) for name in get_bound_names(pattern))
        return frozenset(names).difference(*map(get_bound_names, references))

    def compile_node(self, node: Node) -> Code:
        """An unsupported construct compiles to code that raises Unsupported when it is reached."""
        if not self.is_exec and (code := self._cache.get(node)):
            return code
        try:
            if node.kind not in self.program.forms:
                raise Unsupported(node.kind)
            code = self.program.forms[node.kind](self, node)
        except Unsupported as error:
            code = _compile_unsupported(str(error))
        if not self.is_exec:
            self._cache[node] = code
        return code

    def compile_integer(self, node: Node) -> Code:
        code = self.compile_node(node)
        return lambda state: check_type(code(state), int)

    def compile_constant(self, path: str) -> Code | None:
        """Return None if `path` names no constant."""
        if constant := self.names.resolve_constant(path):
            expression, scope = constant
            return lambda state: self.program.get_compiler(scope).compile_node(expression)({})
        type_path, _, name = path.rpartition("::")
        if name not in ("MIN", "MAX", "BITS"):
            return None
        type_name = (
            self.inferrer.resolve_type(Node("type", type_path)).text.removeprefix("std::").removeprefix("core::")
        )
        if not (bounds := self.get_bounds(type_name)):
            return None
        value = {"MIN": bounds[0], "MAX": bounds[1], "BITS": (bounds[1] - bounds[0]).bit_length()}[name]
        return lambda state: value

    def make_failure(self, kind: FailureKind, node: Node) -> Exception:
        return RunFailure(kind, node, self.function) if self.is_exec else Undefined()

    def fail_if_undefined(self, kind: FailureKind, node: Node, function: Callable[..., Value]) -> Callable[..., Value]:
        """In executable code, convert an Undefined from `function` to a RunFailure at `node`."""

        def call_function(*arguments: Value) -> Value:
            try:
                return function(*arguments)
            except StepLimitExceeded:
                raise
            except Undefined:
                raise self.make_failure(kind, node) from None

        return call_function if self.is_exec else function

    @cached_property
    def _scopes(self) -> dict[int, Scope]:
        """The variables in scope at each node of the body, by the node's id. Key 0 has all the variables."""
        inferrer, result = ScopeAnalysis(self.program.symbol_table, self.function), self.function.result
        all_variables = dict(inferrer.parameters)
        if result:
            all_variables |= inferrer.bind_pattern(Parameter(result).pattern, inferrer.get_result_type())
        scopes: dict[int, Scope] = {0: all_variables}
        pending = [(self.function.body, inferrer.parameters)]
        while pending:
            node, scope = pending.pop()
            scopes[id(node)] = scope
            if node.kind == "stmt":
                all_variables.update(scope)
            pending += [(child, inner) for child, inner in inferrer.get_scoped_children(node, scope) if child.children]
        return scopes

    def get_bounds(self, type_name: str) -> Bounds | None:
        if type_name in ("usize", "isize") and not self.program.has_exact_usize:
            self.program.reject_if_exact("a value that depends on the width of `usize`")
        return MACHINE_BOUNDS.get(type_name)

    def infer_integer_type(self, node: Node, *operands: Node) -> str:
        """Return the first machine integer type among `operands`, or with none given that of `node`; else ''."""
        scope = self._scopes.get(id(node), self._scopes[0])
        type_names = (
            strip_references(self.inferrer.infer_type(operand, scope)).text for operand in operands or (node,)
        )
        return next((type_name for type_name in type_names if type_name in MACHINE_BOUNDS), "")

    def infer_bounds(self, node: Node, *operands: Node) -> Bounds | None:
        return self.get_bounds(self.infer_integer_type(node, *operands))

    def get_portable_bounds(self, type_name: str) -> Bounds | None:
        """Like `get_bounds`, but if the width of `usize` is open, return the bounds that hold for either width."""
        return MACHINE_BOUNDS.get(type_name if self.program.has_exact_usize else type_name.replace("size", "32"))


def _compile_unsupported(construct: str) -> Code:
    def raise_unsupported(state: State) -> Value:
        raise Unsupported(construct)

    return raise_unsupported
