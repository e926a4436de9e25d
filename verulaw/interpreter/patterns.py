"""Pattern matching, variable scopes and assignment to place expressions."""

from collections.abc import Callable, Sequence

from verulaw.interpreter.builtins import replace_element
from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.errors import FailureKind, Unsupported
from verulaw.interpreter.literals import parse_literal
from verulaw.interpreter.opaque_values import is_opaque, replace_observation
from verulaw.interpreter.values import Code, Data, State, Value, check_type
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import get_condition_bindings
from verulaw.syntax.views import FieldInit, IfLet, Index, Matches, MethodCall, Wrapper

Matcher = Callable[[Value, State], bool]  # binds the pattern's names in the state
Setter = Callable[[State, Value], None]
_REST = Node("range", "..", (NONE, NONE))


def compile_pattern(compiler: Compiler, pattern: Node) -> Matcher:
    kind, text = pattern.kind, pattern.text
    if kind == "bind":

        def bind_variable(value: Value, state: State) -> bool:
            state[text] = value
            return True

        return bind_variable
    if kind in ("wild", "none") or pattern == _REST:
        return lambda value, state: True
    if kind == "lit":
        expected = parse_literal(text)
        return lambda value, state: value == expected
    if kind == "range":
        return _compile_range_pattern(compiler, pattern)
    if kind == "record":
        inits = (FieldInit(child) for child in pattern.children if child.text != "..")
        fields = [(init.name, compile_pattern(compiler, init.value)) for init in inits]
        variant = compiler.names.resolve_constructor(text).variant
        return lambda value, state: (
            check_type(value, Data).variant == variant
            and all(matches(value.get_field(name), state) for name, matches in fields)
        )
    matchers = [compile_pattern(compiler, child) for child in pattern.children]
    if kind in ("modified", "paren") or text in ("Ghost", "Tracked"):
        if len(matchers) == 1:
            return matchers[0]
        return lambda value, state: all(matches(value, state) for matches in matchers)
    if kind == "or":
        return lambda value, state: any(matches(value, state) for matches in matchers)
    if kind == "variant" and (constant := compiler.compile_constant(text)):
        return lambda value, state: value == constant(state)
    if kind not in ("variant", "tuple"):
        raise Unsupported(f"a {kind} pattern")
    rest_index = pattern.children.index(_REST) if _REST in pattern.children else len(matchers)
    indexed = [(i if i < rest_index else i - len(matchers), m) for i, m in enumerate(matchers) if i != rest_index]
    variant = compiler.names.resolve_constructor(text).variant if text else ""

    def match_fields(value: Value, state: State) -> bool:
        if check_type(value, Data).variant != variant:
            return False
        if len(value.field_values) < len(indexed):
            raise Unsupported(f"a pattern with {len(indexed)} fields")
        return all(matches(value.field_values[index], state) for index, matches in indexed)

    return match_fields


def _compile_range_pattern(compiler: Compiler, pattern: Node) -> Matcher:
    bounds = (Node("name", bound.text) if bound.kind == "variant" else bound for bound in pattern.children)
    lower, upper = (compiler.compile_integer(bound) if bound else None for bound in bounds)
    is_inclusive = pattern.text != ".."
    return lambda value, state: (
        (not lower or lower(state) <= check_type(value, int))
        and (not upper or check_type(value, int) < upper(state) + is_inclusive)
    )


def restore_variables(state: State, saved: Sequence[tuple[str, Value]]) -> None:
    """Restore the `saved` values. None means that the variable was unbound."""
    for name, value in reversed(saved):
        if value is None:
            state.pop(name, None)
        else:
            state[name] = value


def limit_scope(names: Sequence[str], code: Code) -> Code:
    """Return `code` followed by the restoration of the variables in `names`."""

    def run_in_scope(state: State) -> Value:
        saved = [(name, state.get(name)) for name in names]
        try:
            return code(state)
        finally:
            restore_variables(state, saved)

    return run_in_scope if names else code


def compile_condition(compiler: Compiler, node: Node) -> Code:
    """Compile a condition so that it leaves the bindings of its `let` and `matches` operands in the state."""
    if node.kind in ("iflet", "matches"):
        test = IfLet(node) if node.kind == "iflet" else Matches(node)
        matches, operand = compile_pattern(compiler, test.pattern), compiler.compile_node(test.operand)
        return lambda state: matches(operand(state), state)
    if not get_condition_bindings(node):
        return compiler.compile_node(node)
    conjuncts = [compile_condition(compiler, child) for child in node.children]
    return lambda state: all(conjunct(state) for conjunct in conjuncts)


def _reject_aliased_write(state: State, value: Value) -> None:
    raise Unsupported("a write through a reference that is not a parameter")


def compile_setter(compiler: Compiler, place: Node) -> Setter:
    match place:
        case Node("name", name) if not compiler.is_exec or name in compiler.assignable_variables:
            return lambda state, value: state.__setitem__(name, value)
        case Node("paren" | "unary" | "view", _, (inner,)) | Node("method", "as_mut_slice" | "borrow_mut", (inner,)):
            return compile_setter(compiler, inner)
        case Node("arrow", field, (operand,)):
            return _compile_payload_setter(compiler, operand, field)
        case Node("method", "unwrap", (operand,)):
            return _compile_payload_setter(compiler, operand, "0")
        case Node("method") if not compiler.is_exec:
            return _compile_observation_setter(compiler, MethodCall(place))
        case Node("tuple", _, elements):
            setters = [compile_setter(compiler, element) for element in elements]

            def set_elements(state: State, value: Value) -> None:
                for index, set_element in enumerate(setters):
                    set_element(state, check_type(value, Data).get_field(str(index)))

            return set_elements
        case Node("field" | "index", field):
            operand = Wrapper(place).operand if place.kind == "field" else Index(place).operand
            load, store = compiler.compile_node(operand), compile_setter(compiler, operand)
            if place.kind == "field":
                return lambda state, value: store(state, check_type(load(state), Data).replace_field(field, value))
            index, charge_copy = compiler.compile_node(Index(place).index), compiler.program.charge_copy
            replace = compiler.fail_if_undefined(FailureKind.INDEX, place, replace_element)
            return lambda state, value: store(state, charge_copy(replace(load(state), index(state), value)))
    return _reject_aliased_write


def _compile_payload_setter(compiler: Compiler, operand: Node, field: str) -> Setter:
    load, store = compiler.compile_node(operand), compile_setter(compiler, operand)

    def set_payload(state: State, value: Value) -> None:
        data = check_type(load(state), Data)
        store(state, data.replace_field(field.removeprefix(f"{data.variant}_"), value))

    return set_payload


def _compile_observation_setter(compiler: Compiler, call: MethodCall) -> Setter:
    """Override the result of a bodiless spec method of an opaque value."""
    load, store = compiler.compile_node(call.receiver), compile_setter(compiler, call.receiver)
    arguments = list(map(compiler.compile_node, call.arguments))

    def set_observation(state: State, value: Value) -> None:
        is_ordered = compiler.program.relation and arguments and type(value) is bool  # the order decides it
        if is_ordered or not is_opaque(receiver := load(state)):
            raise Unsupported(f"a write to the result of `{call.node.text}`")
        store(state, replace_observation(receiver, call.node.text, [code(state) for code in arguments], value))

    return set_observation
