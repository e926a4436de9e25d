"""Functions, each compiled at its first call."""

from collections.abc import Sequence
from functools import cached_property, partial

from verulaw.interpreter.compiler import Program
from verulaw.interpreter.continuations import build_continuation
from verulaw.interpreter.errors import Undefined, Unsupported
from verulaw.interpreter.opaque_values import get_observation
from verulaw.interpreter.patterns import Matcher, compile_pattern
from verulaw.interpreter.sampling import Sampler
from verulaw.interpreter.value_generation import generate_result
from verulaw.interpreter.values import UNIT, Code, State, Value, find_integers
from verulaw.limits import LIMITS
from verulaw.semantics.symbol_table import Contract, get_parameter_names
from verulaw.semantics.types import is_mutable
from verulaw.syntax import Function, Node
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Parameter


class JumpSignal(Unsupported):
    """A `break`, `continue` or `return` in progress. One that escapes a specification is unsupported."""

    def __init__(self, keyword: str, label: str, value: Value) -> None:
        self.keyword, self.label, self.value = keyword, label, value


class CompiledFunction:
    def __init__(self, program: Program, function: Function) -> None:
        self.program = program
        self.function = function
        self.ghost = program.get_compiler(function)
        self.parameter_names = get_parameter_names(function)
        self.parameter_types = self.ghost.inferrer.get_parameter_types(function)
        self.mutable_indexes = [index for index, type_ in enumerate(self.parameter_types) if is_mutable(type_)]
        self.memo: dict[tuple[Value, ...], Value] = {}
        self._is_spec = function.mode == "spec"
        self._continuations: dict[int, Code] = {}  # by the offset of a loop

    @cached_property
    def contract(self) -> Contract:
        return self.program.symbol_table.get_contract(self.function)

    @property
    def parameters(self) -> list[tuple[str, Node]]:
        return list(zip(self.parameter_names, self.parameter_types, strict=True))

    @cached_property
    def result_type(self) -> Node:
        return self.ghost.inferrer.get_result_type()

    @cached_property
    def _body(self) -> Code | None:
        function = self.function
        if function.body.kind != "block" or function.has_attribute("external_body", "external"):
            return None
        return self.program.get_compiler(function, function.mode == "exec").compile_node(function.body)

    @cached_property
    def _domain_conditions(self) -> list[Code]:
        """The condition of `decreases ... when`. Where it is false, the function's value is unspecified."""
        if self.function.body.kind == "block" and any(
            call.text == "decreases_when" for call in self.function.body.find("name")
        ):
            raise Unsupported("`decreases_when`")
        return [self.ghost.compile_node(condition) for condition in self.function.get_clauses("when")]

    @cached_property
    def _destructuring_patterns(self) -> list[tuple[str, Matcher]]:
        patterns = zip(
            self.parameter_names, (Parameter(parameter).pattern for parameter in self.function.parameters), strict=True
        )
        return [(name, compile_pattern(self.ghost, p)) for name, p in patterns if p.find("tuple", "record")]

    def bind_arguments(self, arguments: Sequence[Value]) -> State:
        if len(arguments) != len(self.parameter_names):
            raise Unsupported(f"a call of `{self.function.name}` with {len(arguments)} arguments")
        state = dict(zip(self.parameter_names, arguments, strict=True))
        for name, matches in self._destructuring_patterns:
            matches(state[name], state)
        for index in self.mutable_indexes:
            state[f"old({self.parameter_names[index]})"] = arguments[index]
        return state

    def violates_precondition(self, state: State) -> bool:
        codes = map(self.ghost.compile_node, self.contract.requires)
        return any(self.program.try_evaluate(code, state) is False for code in codes)

    def satisfies_postconditions(self, exit_state: State) -> bool:
        return all(
            self.program.try_evaluate(code, exit_state) for code in map(self.ghost.compile_node, self.contract.ensures)
        )

    def evaluate_spec(self, *arguments: Value) -> Value:
        if (memoized := self.memo.get(arguments)) is not None:
            return memoized
        if not self._is_spec:
            raise Unsupported(f"`{self.function.name}` in a specification")
        if not self._body:
            if not self.program.has_model:
                raise Undefined
            observed = get_observation(arguments[0], self.function.name, *arguments[1:]) if arguments else None
            result = generate_result(self.ghost, self.result_type, arguments) if observed is None else observed
            return self.memo.setdefault(arguments, result)
        self.program.charge_steps()
        if len(self.memo) >= LIMITS.memo_size:
            self.memo.clear()
        state = self.bind_arguments(arguments)
        for condition in self._domain_conditions:
            if not condition(state):
                raise Undefined
        self.memo[arguments] = result = self._body(state)
        return result

    def compile_continuation(self, loop: Node) -> Code:
        """Return the code from the head of `loop` to the end of the body."""
        if loop.start not in self._continuations:
            compiler = self.program.get_compiler(self.function, is_exec=True)
            self._continuations[loop.start] = compiler.compile_node(build_continuation(self.function.body, loop))
        return partial(_run_to_return, self._continuations[loop.start])

    def execute_body(self, state: State) -> Value:
        """Return the result, and leave in `state` the final values of the parameters."""
        self.program.charge_steps()
        return _run_to_return(self._body, state) if self._body else self._sample_outcome(state)

    def build_exit_state(self, arguments: Sequence[Value], final_state: State, result: Value) -> State:
        """Return the state in which the postconditions are evaluated."""
        state = self.bind_arguments(arguments)
        for name in (self.parameter_names[index] for index in self.mutable_indexes):
            if name not in final_state:
                raise Unsupported(f"the final value of `{name}`, which ghost code assigns")
            state[name] = final_state[name]
        compile_pattern(self.ghost, self.contract.result)(result, state)
        return state

    def _sample_outcome(self, state: State) -> Value:
        """Return a result that the postconditions allow, for a function without a verified body."""
        result_name = "".join(get_bound_names(self.contract.result)[:1])
        outputs = [self.parameters[index] for index in self.mutable_indexes]
        outputs += [(result_name, self.result_type)] if self.result_type else []
        seed = hash((self.program.steps, *find_integers(tuple(state.values()))))
        sampler = Sampler(self.ghost, outputs, self.contract.ensures, seed, state)
        unchanged = {name: state[name] for name, _ in outputs[: len(self.mutable_indexes)] if self.program.has_model}
        if (outcome := sampler.sample_state(attempt_count=4, initial_state=unchanged)) is None:
            raise Unsupported(f"no outcome of `{self.function.name}` was found")
        state.update(outcome)
        return outcome[result_name] if self.result_type else UNIT


def _run_to_return(code: Code, state: State) -> Value:
    try:
        return code(state)
    except JumpSignal as jump:
        if jump.keyword != "return":
            raise
        return jump.value


def compile_function(program: Program, function: Function) -> CompiledFunction:
    cache: dict[int, CompiledFunction] = program.compiled_functions
    if id(function.node) not in cache:
        cache[id(function.node)] = CompiledFunction(program, function)
    return cache[id(function.node)]
