"""Operators: unbounded and Euclidean in specifications, checked against their type in executable code."""

import operator
from collections.abc import Callable
from functools import reduce

from verulaw.interpreter.builtins import concatenate_sequences
from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.errors import FailureKind, Unsupported
from verulaw.interpreter.integers import (
    MACHINE_BOUNDS,
    compute_euclidean_quotient,
    compute_euclidean_remainder,
    compute_power,
    compute_product,
    compute_truncated_quotient,
    compute_truncated_remainder,
    wrap_integer,
)
from verulaw.interpreter.patterns import compile_condition, compile_setter, limit_scope
from verulaw.interpreter.values import UNIT, Code, Map, Set, State, Value, check_defined, check_type
from verulaw.logic.formulas import get_conjuncts
from verulaw.syntax import Node
from verulaw.syntax.terms import get_condition_bindings, make_binary
from verulaw.syntax.views import Assignment, Binary, Cast, Wrapper

Operation = Callable[[Value, Value], Value]
_WIDEST_BOUNDS = (MACHINE_BOUNDS["i128"][0], MACHINE_BOUNDS["u128"][1])  # for a type that was not inferred


def _overload_operator(on_integers: Operation, *overloads: tuple[type, Operation]) -> Operation:
    def apply_operation(left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int):
            return on_integers(left, right)
        for operand_type, operation in overloads:
            if type(left) is type(right) is operand_type:
                return operation(left, right)
        raise Unsupported(f"an operator on {type(left).__name__} and {type(right).__name__}")

    return apply_operation


_SPEC_OPERATIONS: dict[str, Operation] = {
    **dict.fromkeys(("==", "===", "=~=", "=~~=", "<==>"), operator.eq),
    **dict.fromkeys(("!=", "!==", "!~=", "!~~="), operator.ne),
    "<": _overload_operator(operator.lt),
    "<=": _overload_operator(operator.le, (Set, operator.le)),
    ">": _overload_operator(operator.gt),
    ">=": _overload_operator(operator.ge),
    "+": _overload_operator(operator.add, (tuple, concatenate_sequences), (Set, operator.add)),
    "-": _overload_operator(operator.sub, (Set, operator.sub)),
    "*": _overload_operator(compute_product),
    "/": _overload_operator(compute_euclidean_quotient),
    "%": _overload_operator(compute_euclidean_remainder),
    "&": _overload_operator(operator.and_),
    "|": _overload_operator(operator.or_),
    "^": _overload_operator(operator.xor),
    "<<": _overload_operator(lambda value, count: value * compute_power(2, count)),
    ">>": _overload_operator(lambda value, count: value >> check_defined(count >= 0, count)),
    "has": lambda items, item: item in check_type(items, (tuple, Set, Map)),
    "!has": lambda items, item: item not in check_type(items, (tuple, Set, Map)),
}
_EXEC_OPERATIONS: dict[str, Operation] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": compute_truncated_quotient, "%": compute_truncated_remainder,
}  # fmt: skip


def _compile_operation(compiler: Compiler, node: Node, symbol: str) -> Operation:
    if symbol not in _SPEC_OPERATIONS:
        raise Unsupported(f"the operator {symbol}")
    operation = _SPEC_OPERATIONS[symbol]
    if symbol in ("<<", ">>"):
        shifted, _ = node.children
        type_name = compiler.infer_integer_type(node, shifted)
        if bounds := compiler.get_portable_bounds(type_name):
            width = (bounds[1] - bounds[0]).bit_length()

            def shift_bits(value: Value, count: Value) -> int:
                check_defined(0 <= check_type(count, int) < width)
                if not bounds[0] <= (result := operation(value, count)) <= bounds[1]:
                    compiler.get_bounds(type_name)  # raises Unsupported if the truncation depends on the width
                return wrap_integer(result, bounds)

            return compiler.fail_if_undefined(FailureKind.OVERFLOW, node, shift_bits)
        compiler.program.is_approximate |= symbol == "<<"
    if not compiler.is_exec or symbol not in _EXEC_OPERATIONS:
        return operation
    low, high = compiler.infer_bounds(node, *node.children) or _WIDEST_BOUNDS
    operation = _overload_operator(_EXEC_OPERATIONS[symbol])
    if symbol in "/%":
        operation = compiler.fail_if_undefined(FailureKind.DIVISION, node, operation)

    def apply_checked(left: Value, right: Value) -> Value:
        if low <= (value := operation(left, right)) <= high:
            return value
        raise compiler.make_failure(FailureKind.OVERFLOW, node)

    return apply_checked


def _compile_binary(compiler: Compiler, node: Node) -> Code:
    view = Binary(node)
    symbol, first, second = view.operator, view.left, view.right
    if symbol == "<==":
        symbol, first, second = "==>", second, first
    left, right = compiler.compile_node(first), compiler.compile_node(second)
    if symbol == "||":
        return lambda state: left(state) or right(state)
    if symbol in ("&&", "==>"):
        if names := get_condition_bindings(first):
            left = compile_condition(compiler, first)
        if symbol == "&&":
            return limit_scope(names, lambda state: left(state) and right(state))
        return limit_scope(names, lambda state: not left(state) or right(state))
    apply_operation = _compile_operation(compiler, node, symbol)
    return lambda state: apply_operation(left(state), right(state))


def _compile_chain(compiler: Compiler, node: Node) -> Code:
    links = get_conjuncts(node)
    if len(links) != 2:
        return _compile_bullets(compiler, Node("bullets", "&&&", tuple(links)))
    left, middle, right = map(compiler.compile_node, node.children)
    first, second = (_SPEC_OPERATIONS[link.text] for link in links)
    return lambda state: first(left(state), value := middle(state)) and second(value, right(state))


def _compile_bullets(compiler: Compiler, node: Node) -> Code:
    return compiler.compile_node(reduce(lambda left, right: make_binary(node.text[:2], left, right), node.children))


def _compile_unary(compiler: Compiler, node: Node) -> Code:
    operand = compiler.compile_node(Wrapper(node).operand)
    if node.text == "-":
        subtract = _compile_operation(compiler, node, "-")
        return lambda state: subtract(0, operand(state))
    if node.text == "&mut" and compiler.is_exec:
        raise Unsupported("a mutable reference that is not a call argument")
    if node.text != "!":
        return operand

    def negate_operand(state: State) -> Value:
        if type(value := operand(state)) is bool:
            return not value
        bounds, inverted = compiler.infer_bounds(node), ~check_type(value, int)
        compiler.program.is_approximate |= not bounds
        return wrap_integer(inverted, bounds) if bounds else inverted

    return negate_operand


def _compile_cast(compiler: Compiler, node: Node) -> Code:
    operand = compiler.compile_node(Cast(node).operand)
    type_name = compiler.inferrer.resolve_type(Cast(node).type_).text
    if type_name not in ("int", "nat", *MACHINE_BOUNDS):
        raise Unsupported(f"a cast to {type_name}")
    bounds = compiler.get_portable_bounds(type_name)

    def cast_operand(state: State) -> int:
        if type(value := operand(state)) is not int:
            value = int(check_type(value, bool))
        if not bounds:
            check_defined(value >= 0 or type_name == "int")
        elif not bounds[0] <= value <= bounds[1]:
            compiler.program.reject_if_exact("a cast of a value that is out of range")
            return wrap_integer(value, bounds)
        return int(value)

    return cast_operand


def _compile_assignment(compiler: Compiler, node: Node) -> Code:
    view = Assignment(node)
    store, operand = compile_setter(compiler, view.target), compiler.compile_node(view.value)
    load = compiler.compile_node(view.target)
    apply_operation = _compile_operation(compiler, node, view.operator[:-1]) if view.operator != "=" else None

    def assign_value(state: State) -> Value:
        value = operand(state)
        store(state, apply_operation(load(state), value) if apply_operation else value)
        return UNIT

    return assign_value


FORMS = {
    "binary": _compile_binary,
    "chain": _compile_chain,
    "bullets": _compile_bullets,
    "unary": _compile_unary,
    "cast": _compile_cast,
    "assign": _compile_assignment,
}
