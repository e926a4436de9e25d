"""Calls of functions, methods, constructors and closures."""

from collections.abc import Callable
from functools import cache, partial

from verulaw.interpreter.builtins import (
    EXACT_METHODS,
    EXEC_METHODS,
    FUNCTIONS,
    METHODS,
    MUTATING_METHODS,
    add_type_checks,
)
from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.errors import FailureKind, Unsupported
from verulaw.interpreter.functions import compile_function
from verulaw.interpreter.integers import find_overflow_method
from verulaw.interpreter.patterns import compile_pattern, compile_setter
from verulaw.interpreter.quantifier_bounds import strip_wrappers
from verulaw.interpreter.values import (
    Code,
    Data,
    FunctionValue,
    Map,
    Multiset,
    Set,
    State,
    Value,
    check_type,
    make_variant,
)
from verulaw.semantics.slice_splits import build_split_result
from verulaw.syntax import Function, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.views import Call, Closure, Parameter, Wrapper

_COLLECTION_TYPES: dict[type, str] = {tuple: "Seq", range: "Seq", Set: "Set", Map: "Map", Multiset: "Multiset"}
_STORING_METHODS = ("push", "insert", "set")  # a `&mut` argument would outlive the call
Invocation = Callable[[State, list[Value]], Value]  # also stores the final values of `&mut` arguments in the state


def compile_variable(name: str) -> Code:
    def load_variable(state: State) -> Value:
        if name in state:
            return state[name]
        raise Unsupported(f"the name `{name}`")

    return load_variable


def _strip_mutable_borrow(argument: Node) -> Node:
    """`&mut` is modelled only on an argument, by copying the value in and out."""
    return Wrapper(argument).operand if (argument.kind, argument.text) == ("unary", "&mut") else argument


def _compile_invocation(compiler: Compiler, node: Node, function: Function, arguments: tuple[Node, ...]) -> Invocation:
    program, callee = compiler.program, compile_function(compiler.program, function)
    program.is_approximate |= function.owner.kind == "trait"  # an impl may override the default body
    if function.mode == "spec" or not compiler.is_exec:
        return lambda state, values: callee.evaluate_spec(*values)
    if len(arguments) != len(callee.parameter_names):
        raise Unsupported(f"a call of `{function.name}` with {len(arguments)} arguments")
    stores = [
        (callee.parameter_names[index], compile_setter(compiler, arguments[index])) for index in callee.mutable_indexes
    ]

    def invoke_function(state: State, values: list[Value]) -> Value:
        callee_state = callee.bind_arguments(values)
        if callee.violates_precondition(callee_state):
            raise compiler.make_failure(FailureKind.PRECONDITION, node)
        trace, program.trace = program.trace, None
        try:
            result = callee.execute_body(callee_state)
        finally:
            program.trace = trace
        if stores or program.checks_callees:
            exit_state = callee.build_exit_state(values, callee_state, result)
            program.is_approximate |= program.checks_callees and not callee.satisfies_postconditions(exit_state)
            for name, store in stores:
                store(state, exit_state[name])
        return result

    return invoke_function


def _find_builtin_or_constructor(compiler: Compiler, node: Node, path: str) -> Callable[..., Value] | None:
    if builtin := compiler.names.resolve_builtin(path):
        is_clipped = builtin.key in ("add", "sub", "mul")  # Verus keeps their results within the operands' type
        compiler.program.is_approximate |= is_clipped or not builtin.is_certain
        return compiler.fail_if_undefined(FailureKind.PRECONDITION, node, FUNCTIONS[builtin.key])
    if compiler.names.resolve_function(path):
        return None
    constructor = compiler.names.resolve_constructor(path)
    return partial(make_variant, constructor.type_path, constructor.variant)


def compile_item(compiler: Compiler, path: str) -> Code:
    """Compile a constant, a variant without fields, or a function that is used as a value."""
    if constant := compiler.compile_constant(path):
        return constant
    if function := compiler.names.resolve_function(path):
        compiler.program.is_approximate |= function.owner.kind == "trait"
        return lambda state: FunctionValue(compile_function(compiler.program, function).evaluate_spec)
    constructor = compiler.names.resolve_constructor(path)
    if constructor.field_names:
        raise Unsupported(f"the constructor `{path}` as a value")
    return lambda state: constructor


def _compile_call(compiler: Compiler, node: Node) -> Code:
    call = Call(node)
    path, arguments = call.callee.text if call.callee.kind == "name" else "", call.arguments
    if path == "old" and arguments:
        return compile_variable(f"old({strip_wrappers(arguments[0]).text})")
    if path in ("final", "Ghost", "Tracked") and arguments:
        return compiler.ghost.compile_node(arguments[0])
    codes = [compiler.compile_node(_strip_mutable_borrow(argument)) for argument in arguments]
    closure = compiler.compile_node(call.callee)

    @cache
    def compile_target() -> Invocation:
        if path in compiler.local_variables:
            compiler.program.reject_if_exact(f"`{path}`, which a local variable may shadow")
        if builtin := _find_builtin_or_constructor(compiler, node, path):
            return lambda state, values: builtin(*values)
        function = compiler.names.resolve_function(path)
        assert function
        return _compile_invocation(compiler, node, function, arguments)

    def run_call(state: State) -> Value:
        values = [code(state) for code in codes]
        if not path or type(state.get(path)) is FunctionValue:
            return check_type(closure(state), FunctionValue)(*values)
        return compile_target()(state, values)

    return run_call


def _compile_mutating_method(compiler: Compiler, node: Node, name: str, method: Callable[..., Value]) -> Invocation:
    receiver, *arguments = node.children
    apply = compiler.fail_if_undefined(FailureKind.PRECONDITION, node, method)
    store = compile_setter(compiler, receiver)
    emptied_arguments = [
        compile_setter(compiler, argument) for argument in arguments if name == "append" and argument.text == "&mut"
    ]

    def mutate_receiver(state: State, values: list[Value]) -> Value:
        new_receiver, result = apply(*values)
        store(state, compiler.program.charge_copy(new_receiver))
        for store_argument in emptied_arguments:
            store_argument(state, ())
        return result

    return mutate_receiver


def _compile_split(compiler: Compiler, method: str, operand_count: int) -> Callable[..., Value] | None:
    names = [f"operand{index}" for index in range(operand_count)]
    if not (result := build_split_result(method, names)):
        return None
    code = compiler.ghost.compile_node(result)
    return lambda *operands: code(dict(zip(names, operands, strict=True)))


def _resolve_method(compiler: Compiler, node: Node, name: str, receiver: Value) -> Invocation:
    program, value_type = compiler.program, type(receiver)
    type_path = receiver.type_path if value_type is Data else _COLLECTION_TYPES.get(value_type, "")
    methods = compiler.names.find_methods(type_path, name) if value_type is Data else []
    if methods:
        program.is_approximate |= len(methods) > 1  # the type arguments or the trait in scope would select one
        return _compile_invocation(compiler, node, methods[0], node.children)
    if compiler.is_exec and (mutating_method := MUTATING_METHODS.get(value_type, {}).get(name)):
        return _compile_mutating_method(compiler, node, name, mutating_method)
    builtin = (compiler.is_exec and EXEC_METHODS.get(value_type, {}).get(name)) or METHODS.get(value_type, {}).get(name)
    if not builtin and value_type is tuple:
        builtin = _compile_split(compiler, name, len(node.children))
    if not builtin and value_type is int and (bounds := compiler.infer_bounds(node, *node.children)):
        builtin = find_overflow_method(name, bounds)
        builtin = builtin and add_type_checks(builtin, [int] if name.endswith("_neg") else [int, int])
    # A value does not determine its Rust type, so a trait that the crate implements for that type may be meant.
    extensions = compiler.names.find_extension_methods(name)
    if extensions or name not in EXACT_METHODS:
        program.reject_if_exact(f"the method `{name}`")
    program.is_approximate |= bool(extensions) and not builtin
    program.is_approximate |= name == "deep_view" and bool(program.symbol_table.find_own_functions(name))
    if builtin:
        apply = compiler.fail_if_undefined(FailureKind.PRECONDITION, node, builtin)
        return lambda state, values: apply(*values)
    if method := compiler.names.find_library_method(type_path, name) or next(iter(extensions), None):
        return _compile_invocation(compiler, node, method, node.children)
    raise Unsupported(f"the method `{name}`")


def compile_dispatch(compiler: Compiler, node: Node, name: str) -> Invocation:
    """Select the method `name` by the receiver's value, which needs no type inference."""
    invocations: dict[object, Invocation] = {}

    def invoke_method(state: State, values: list[Value]) -> Value:
        receiver = values[0]
        key = receiver.type_path if type(receiver) is Data else type(receiver)
        if key not in invocations:
            invocations[key] = _resolve_method(compiler, node, name, receiver)
        return invocations[key](state, values)

    return invoke_method


def _compile_method_call(compiler: Compiler, node: Node) -> Code:
    invoke = compile_dispatch(compiler, node, get_last_segment(node.text))
    operands = node.children if node.text in _STORING_METHODS else map(_strip_mutable_borrow, node.children)
    codes = [compiler.compile_node(operand) for operand in operands]
    if node.text == "len" and len(codes) == 1 and not compiler.program.is_exact:
        [receiver] = codes
        return lambda state: len(value) if type(value := receiver(state)) is tuple else invoke(state, [value])
    return lambda state: invoke(state, [code(state) for code in codes])


def _compile_closure(compiler: Compiler, node: Node) -> Code:
    closure, program = Closure(node), compiler.program
    matchers = [
        compile_pattern(compiler, Parameter(parameter).pattern) for parameter in closure.parameter_list.children
    ]
    body = compiler.compile_node(closure.body)

    def capture_state(state: State) -> Value:
        captured = state.copy()

        def apply_closure(*arguments: Value) -> Value:
            if len(arguments) != len(matchers):
                raise Unsupported(f"a call of a closure with {len(arguments)} arguments")
            program.charge_steps()
            closure_state = captured.copy()
            for bind, argument in zip(matchers, arguments, strict=True):
                bind(argument, closure_state)
            return body(closure_state)

        return FunctionValue(apply_closure)

    return capture_state


FORMS = {"call": _compile_call, "method": _compile_method_call, "closure": _compile_closure}
