"""Separate the ghost components of a function's outcome, which its proof assigns, from the executable ones."""

from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.errors import Unsupported
from verulaw.interpreter.evaluator import Interpreter, Run
from verulaw.interpreter.value_generation import get_element_type, list_fields, strip_type
from verulaw.interpreter.values import Data, State, Value
from verulaw.semantics.types import get_type_name, strip_references
from verulaw.syntax import Node
from verulaw.syntax.terms import get_bound_names, get_free_names
from verulaw.syntax.views import Call, Let


class _UnknownValue:
    """Every operation on it raises Unsupported: equality here, and the others through their type checks."""

    def __eq__(self, other: object) -> bool:
        raise Unsupported("a ghost value")

    def __hash__(self) -> int:
        return 0


def is_ghost_type(type_: Node) -> bool:
    return get_type_name(strip_references(type_)) in ("Ghost", "Tracked")


def _erase_value(compiler: Compiler, type_: Node, value: Value, place: str, erased_places: list[str]) -> Value:
    if is_ghost_type(type_):
        erased_places.append(place)
        return _UnknownValue()
    type_ = strip_type(type_)
    if type(value) is tuple and (element_type := get_element_type(type_)):
        return tuple(_erase_value(compiler, element_type, item, f"{place}[..]", erased_places) for item in value)
    if type(value) is Data:
        for name, field_type, field in list_fields(compiler, type_, value):
            value = value.replace_field(
                name, _erase_value(compiler, field_type, field, f"{place}.{name}", erased_places)
            )
    return value


def erase_ghost_outputs(interpreter: Interpreter, run: Run) -> tuple[State, list[str]]:
    """Return the exit state of `run` with its ghost outputs unknown, and the place expressions of those outputs."""
    compiled_function, places = interpreter.compiled_function, list[str]()
    assert run.exit_state is not None
    outputs = (compiled_function.parameters[index] for index in compiled_function.mutable_indexes)
    final_state = {
        name: _erase_value(compiled_function.ghost, type_, run.exit_state[name], name, places)
        for name, type_ in outputs
    }
    result_name = "".join(get_bound_names(compiled_function.contract.result)[:1]) or "result"
    result = _erase_value(compiled_function.ghost, compiled_function.result_type, run.result, result_name, places)
    return compiled_function.build_exit_state(list(run.inputs.values()), final_state, result), list(
        dict.fromkeys(places)
    )


def find_output_ghost_variables(body: Node) -> list[str]:
    """Return the ghost variables that `body` wraps in `Ghost` or `Tracked`, or initialises with one."""

    def is_wrapper(node: Node) -> bool:
        return node.kind == "call" and Call(node).callee.text in ("Ghost", "Tracked")

    wrapped_names = frozenset().union(*map(get_free_names, filter(is_wrapper, body.find("call"))))
    lets = [let for let in map(Let, body.find("let")) if let.mode or is_wrapper(let.value) or is_ghost_type(let.type_)]
    return list(
        dict.fromkeys(
            name for let in lets for name in get_bound_names(let.pattern) if not let.mode or name in wrapped_names
        )
    )
