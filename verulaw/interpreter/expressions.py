"""Literals, names, projections and constructors, and the table of every kind of node that the interpreter supports."""

from collections.abc import Callable
from functools import cache

from verulaw.interpreter import calls, operators, statements
from verulaw.interpreter.builtins import get_element
from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.errors import FailureKind, Unsupported
from verulaw.interpreter.literals import parse_literal
from verulaw.interpreter.patterns import compile_condition
from verulaw.interpreter.quantifiers import compile_quantifier
from verulaw.interpreter.values import (
    UNBOUNDED_END,
    Code,
    Data,
    Map,
    Set,
    State,
    Value,
    check_length,
    check_type,
    make_tuple,
)
from verulaw.syntax import NONE, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Attributed, FieldInit, Index, Macro, Range, Repeat, Wrapper


def _compile_literal(compiler: Compiler, node: Node) -> Code:
    value = parse_literal(node.text)
    value = compiler.program.scale.scale_literal(value) if node.text[0].isdigit() else value
    return lambda state: value


def _compile_name(compiler: Compiler, node: Node) -> Code:
    name = node.text
    if name in compiler.local_variables and not name[0].isupper():
        return calls.compile_variable(name)
    compile_item = cache(lambda: calls.compile_item(compiler, name))
    return lambda state: state[name] if name in state else compile_item()(state)


def _compile_operand(compiler: Compiler, node: Node) -> Code:
    return compiler.compile_node(Attributed(node).target if node.kind == "attributed" else Wrapper(node).operand)


def _compile_field(compiler: Compiler, node: Node) -> Code:
    operand, name = _compile_operand(compiler, node), node.text
    if node.kind == "field":
        return lambda state: check_type(operand(state), Data).get_field(name)

    def get_variant_field(state: State) -> Value:
        data = check_type(operand(state), Data)
        return data.get_field(name.removeprefix(f"{data.variant}_"))

    return get_variant_field


def _compile_index(compiler: Compiler, node: Node) -> Code:
    """The index may be a range, as in `s[a..b]`, in specifications as in executable code."""
    operand, index = compiler.compile_node(Index(node).operand), compiler.compile_node(Index(node).index)
    index_builtin = compiler.fail_if_undefined(FailureKind.INDEX, node, get_element)
    index_overloaded = calls.compile_dispatch(compiler, node, "spec_index")

    def evaluate_index(state: State) -> Value:
        items, key = operand(state), index(state)
        if type(items) is tuple and type(key) is int and 0 <= key < len(items):
            return items[key]
        return index_overloaded({}, [items, key]) if type(items) is Data else index_builtin(items, key)

    return evaluate_index


def _compile_view(compiler: Compiler, node: Node) -> Code:
    operand, view = _compile_operand(compiler, node), calls.compile_dispatch(compiler.ghost, node, "view")
    return lambda state: view({}, [value]) if type(value := operand(state)) is Data else value


def _compile_variant_test(compiler: Compiler, node: Node) -> Code:
    operand, (keyword, variant) = _compile_operand(compiler, node), node.text.split()
    return lambda state: (check_type(operand(state), Data).variant == variant) == (keyword == "is")


def _compile_matches(compiler: Compiler, node: Node) -> Code:
    test = compile_condition(compiler, node)
    return (lambda state: test(state.copy())) if get_bound_names(node) else test


def _compile_range(compiler: Compiler, node: Node) -> Code:
    view = Range(node)
    lower, upper = (compiler.compile_integer(bound) if bound else None for bound in (view.lower, view.upper))
    is_inclusive = view.operator == "..="
    return lambda state: range(lower(state) if lower else 0, upper(state) + is_inclusive if upper else UNBOUNDED_END)


def _compile_repeat(compiler: Compiler, node: Node) -> Code:
    element, length = compiler.compile_node(Repeat(node).element), compiler.compile_node(Repeat(node).length)
    return lambda state: compiler.program.charge_copy((element(state),) * check_length(length(state)))


def _compile_elements(compiler: Compiler, node: Node) -> Code:
    elements = [compiler.compile_node(child) for child in node.children]
    if node.kind == "tuple":
        return lambda state: make_tuple(*[element(state) for element in elements])
    return lambda state: tuple([element(state) for element in elements])


def _compile_struct(compiler: Compiler, node: Node) -> Code:
    constructor = compiler.names.resolve_constructor(node.text)
    codes = {init.name: compiler.compile_node(init.value) for init in map(FieldInit, node.children)}

    def build_struct(state: State) -> Data:
        fields, names = {name: code(state) for name, code in codes.items()}, constructor.field_names
        values = (fields[n] if n in fields else check_type(fields.get(".."), Data).get_field(n) for n in names)
        return Data(constructor.type_path, constructor.variant, names, tuple(values))

    return build_struct


def _compile_macro(compiler: Compiler, node: Node) -> Code:
    name, contents = get_last_segment(node.text), Macro(node).contents
    if compiler.names.is_crate_macro(name):
        raise Unsupported(f"the crate's macro `{name}!`")
    if name in ("vec", "seq", "set") and contents.kind in ("array", "repeat"):
        items = compiler.compile_node(contents)
        return (lambda state: Set(items(state))) if name == "set" else items
    if name == "map" and contents.kind == "array" and not contents.children:
        return lambda state: Map()
    if name.startswith(("proof", "assert_", "calc", "print")):
        return compiler.compile_node(NONE)
    raise Unsupported(f"`{name}!`")


FORMS: dict[str, Callable[[Compiler, Node], Code]] = {
    **dict.fromkeys(("paren", "trigger", "attributed"), _compile_operand),
    "lit": _compile_literal,
    "name": _compile_name,
    "field": _compile_field,
    "arrow": _compile_field,
    "index": _compile_index,
    "view": _compile_view,
    "is": _compile_variant_test,
    "matches": _compile_matches,
    "range": _compile_range,
    "tuple": _compile_elements,
    "array": _compile_elements,
    "repeat": _compile_repeat,
    "struct": _compile_struct,
    "macro": _compile_macro,
    "quant": compile_quantifier,
    **operators.FORMS,
    **statements.FORMS,
    **calls.FORMS,
}
