"""Random values of a type, biased towards boundary cases and away from accidental regularities."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

from verulaw.interpreter.builtins import make_multiset
from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.errors import EVALUATION_ERRORS, Unsupported
from verulaw.interpreter.integers import MACHINE_BOUNDS, Bounds
from verulaw.interpreter.opaque_values import TYPE_PARAMETER, get_identity, has_opaque_fields, is_opaque, make_opaque
from verulaw.interpreter.values import (
    OPTION_NONE,
    Data,
    FunctionValue,
    Map,
    Set,
    Value,
    find_integers,
    make_some,
    make_tuple,
    make_variant,
)
from verulaw.limits import LIMITS
from verulaw.semantics import types
from verulaw.semantics.types import get_type_name
from verulaw.syntax import Node, ParseError, parse_expression
from verulaw.syntax.views import Datatype

Choice = TypeVar("Choice")

INTEGER_BOUNDS = {**MACHINE_BOUNDS, "int": (-(2**70), 2**70), "nat": (0, 2**70)}
_WRAPPER_TYPES = ("Box", "Rc", "Arc", "Ghost", "Tracked")


@dataclass
class GenerationParameters:
    """The distribution of the values in one sample."""

    random: Random
    constants: Sequence[int]  # those in the code, which its branches are likely to test for
    typical_length: int
    typical_magnitude: int
    is_signed: bool
    boundary_probability: float = 0  # that an element lies at a bound of its type
    scalar_boundary_probability: float = 0  # the same for a top-level integer, which may be a loop bound
    earlier_integers: list[int] = field(default_factory=list)
    earlier_sequences: dict[Node, tuple[Value, ...]] = field(default_factory=dict)  # by element type

    def draw_bool(self, probability: float) -> bool:
        return self.random.random() < probability

    def draw_natural(self, maximum: int) -> int:
        return int(self.random.random() * (maximum + 1))

    def draw_choice(self, choices: Sequence[Choice]) -> Choice:
        return choices[self.draw_natural(len(choices) - 1)]

    def draw_boundary(self, bounds: Bounds) -> int:
        low, high = bounds
        interior = self.draw_choice(
            (high // 2, high // 2 + 1, self.random.randint(low, high), 1 << self.draw_natural(high.bit_length()))
        )
        return max(
            low, min(high, self.draw_choice((high, high, high, high - 1, low, low, low + 1, interior, interior)))
        )

    def draw_integer(self, type_name: str, is_element: bool) -> int:
        low, high = bounds = INTEGER_BOUNDS.get(type_name, MACHINE_BOUNDS["i32"])
        boundary_probability = self.boundary_probability if is_element else self.scalar_boundary_probability
        large_probability = max(boundary_probability, 0.3) if is_element else boundary_probability
        magnitude = self.typical_magnitude
        if type_name != "char" and self.draw_bool(boundary_probability):
            if not self.constants or self.draw_bool(0.75):
                return self.draw_boundary(bounds)
            return max(low, min(high, self.draw_choice(self.constants) + self.draw_natural(2) - 1))
        if self.constants and self.draw_bool(0.45 if type_name in ("char", "u8") else 0.2 if is_element else 0.05):
            value = self.draw_choice(self.constants) + self.draw_choice((0, 0, 0, 1, -1))
        elif type_name == "char" or (type_name == "u8" and magnitude > 20):
            value = ord(self.draw_choice("aaaaA0 ")) + self.draw_natural(min(magnitude, 25))
        elif not is_element and self.earlier_integers and self.draw_bool(0.35):
            value = self.draw_choice(self.earlier_integers)
        else:
            maximum = magnitude if is_element else self.draw_choice((self.typical_length + 1, 12, min(magnitude, 30)))
            value = self.draw_natural(maximum)
            if self.is_signed and low < 0 and self.draw_bool(0.5 if is_element else 0.25):
                value = -value
        if not low <= value <= high or (abs(value) > 300 and not self.draw_bool(large_probability)):
            value = self.draw_natural(5)
        if is_element:
            self.earlier_integers.append(value)
        return value


def strip_type(type_: Node) -> Node:
    """Return `type_` without the references, boxes and ghost wrappers around it."""
    while type_.children and (type_.text.startswith("&") or get_type_name(type_) in _WRAPPER_TYPES):
        type_, *_ = type_.children
    return type_


def get_element_type(type_: Node) -> Node | None:
    """Return None unless `type_` is a sequence type."""
    is_sequence = type_ == types.strip_references(type_) and types.is_sequence(type_)
    return types.get_element_type(type_) or None if is_sequence else None


def list_fields(compiler: Compiler, type_: Node, data: Data) -> list[tuple[str, Node, Value]]:
    """Return the name, type and value of each field of `data`, which has the type `type_`."""
    if compiler.names.resolve_datatype(type_.text):
        field_types = list(compiler.names.get_field_types(type_, data.variant).values())
    else:
        field_types = list(type_.children[data.variant == "Err" :][: len(data.field_values)])
    if len(field_types) != len(data.field_values):
        raise Unsupported(f"the fields of `{type_.text}`")
    return list(zip(data.field_names, field_types, data.field_values, strict=True))


def generate_value(compiler: Compiler, parameters: GenerationParameters, type_: Node, depth: int = 0) -> Value:
    compiler.program.charge_steps(LIMITS.steps_per_value)
    if type_.text in INTEGER_BOUNDS:
        return parameters.draw_integer(type_.text, depth > 0)
    type_ = strip_type(type_)
    name = get_type_name(type_)

    def generate_child(child_type: Node) -> Value:
        return generate_value(compiler, parameters, child_type, depth + 1)

    def draw_size() -> range:
        return range(parameters.draw_natural(parameters.typical_length))

    if compiler.program.has_model and (type_.kind == "raw" or type_.text in compiler.function.generic_names):
        if result_type := compiler.names.get_closure_result_type(type_):
            return _generate_function([generate_child(result_type) for _ in range(LIMITS.function_result_count)])
        if compiler.names.find_bound_functions(type_):
            return make_opaque(TYPE_PARAMETER, parameters.draw_integer("nat", True))
    if depth > 3 * LIMITS.generated_value_depth or type_.kind != "type" or name in ("f32", "f64"):
        raise Unsupported(f"values of `{type_.text}`")
    if name == "bool":
        return parameters.draw_bool(0.5)
    if type_.text == "()":
        return make_tuple(*map(generate_child, type_.children))
    if datatype := compiler.names.resolve_datatype(type_.text):
        if compiler.program.has_model and has_opaque_fields(datatype.node):
            return make_opaque(datatype.type_path, parameters.draw_integer("nat", True))
        if not (variants := Datatype(datatype.node).variants):
            raise Unsupported(f"values of the empty enum `{name}`")
        variant = (
            parameters.draw_choice(variants)
            if depth < LIMITS.generated_value_depth
            else min(variants, key=lambda node: node.size)
        )
        fields = compiler.names.get_field_types(type_, variant.text)
        field_depth = depth + (len(variants) > 1 or depth > 0)
        values = (generate_value(compiler, parameters, field_type, field_depth) for field_type in fields.values())
        return Data(datatype.type_path, variant.text, tuple(fields), tuple(values))
    if element_type := get_element_type(type_):
        return _generate_sequence(compiler, parameters, type_, element_type, depth)
    match type_.children:
        case (payload,) if name == "Option":
            return (
                OPTION_NONE
                if depth >= LIMITS.generated_value_depth or parameters.draw_bool(0.3)
                else make_some(generate_child(payload))
            )
        case (payload, error) if name == "Result":
            is_error = parameters.draw_bool(0.3)
            return make_variant(name, "Err" if is_error else "Ok", generate_child(error if is_error else payload))
        case (*_, result_type) if name == "spec_fn":
            return _generate_function([generate_child(result_type) for _ in range(LIMITS.function_result_count)])
        case (member, *_) if name.endswith(("Set", "Multiset", "SetWithView")):
            return (make_multiset if name == "Multiset" else Set)([generate_child(member) for _ in draw_size()])
        case (key, value, *_) if name.endswith(("Map", "MapWithView")):
            return Map({generate_child(key): generate_child(value) for _ in draw_size()})
    compiler.program.is_approximate |= name not in INTEGER_BOUNDS and name not in compiler.function.generic_names
    return parameters.draw_integer(name, depth > 0)  # a type parameter or an opaque type supports only equality


def _generate_function(results: list[Value]) -> FunctionValue:
    return FunctionValue(lambda *arguments: results[hash(tuple(find_integers(arguments))) % len(results)])


def generate_result(compiler: Compiler, result_type: Node, arguments: Sequence[Value]) -> Value:
    """Return the model's value of the bodiless spec function of `compiler`. It depends only on `arguments`."""
    identities, function = tuple(map(get_identity, arguments)), compiler.function
    if (relation := compiler.program.relation) and result_type.text == "bool" and len(identities) > 1:
        return relation(*(tuple(find_integers(identity)) for identity in identities[-2:]))
    random = Random(f"{function.name}{[*find_integers(identities)]}")
    return generate_value(compiler, GenerationParameters(random, (), random.randint(1, 6), 9, False), result_type)


def _evaluate_array_length(compiler: Compiler, array_type: Node) -> int:
    _, length = array_type.children
    try:
        return int(compiler.compile_integer(parse_expression(length.text))({}))
    except (*EVALUATION_ERRORS, ParseError) as error:
        raise Unsupported("an array of unknown length") from error


def _generate_sequence(
    compiler: Compiler, parameters: GenerationParameters, type_: Node, element_type: Node, depth: int
) -> tuple[Value, ...]:
    length = parameters.typical_length if parameters.draw_bool(0.6) else parameters.draw_natural(7)
    if depth and parameters.draw_bool(0.7):
        length = min(length, 3 if depth < LIMITS.generated_value_depth else 0)
    if type_.text == "[;]":
        length = _evaluate_array_length(compiler, type_)
    items = [generate_value(compiler, parameters, element_type, depth + 1) for _ in range(length)]
    shape, earlier = parameters.draw_natural(19), parameters.earlier_sequences.get(element_type, ())
    if earlier and shape < 6:  # a prefix, an infix or some elements of an earlier sequence
        start = parameters.draw_natural(len(earlier) - 1) if shape == 3 else 0
        copied = earlier[start : start + length] if shape < 4 else [parameters.draw_choice(earlier) for _ in items]
        items[: len(copied)] = copied
    elif 6 <= shape < 11 and (element_type.text in INTEGER_BOUNDS or all(map(is_opaque, items))):
        items = sorted(
            set(items) if shape == 6 and type_.text != "[;]" else items, key=get_identity, reverse=shape == 7
        )
    elif shape == 11:
        items = items[:1] * length
    elif shape == 12:
        items = [items[min(index, length - 1 - index)] for index in range(length)]
    elif shape > 12 and element_type.text in ("u8", "char") and type_.text != "[;]":  # text that is rich in tokens
        tokens = [constant for constant in parameters.constants if ord("\t") <= constant <= ord("~")]
        alphabet = [*items[:1], *(parameters.draw_choice(tokens) for _ in range(3))] if len(tokens) > 1 else []
        items = [parameters.draw_choice(alphabet) for _ in range(length + 2)] if alphabet else items
    parameters.earlier_sequences[element_type] = tuple(items)
    return tuple(items)


def mutate_value(compiler: Compiler, parameters: GenerationParameters, type_: Node, value: Value) -> Value:
    """Change one component of `value`, often to a likely comparand: one of `earlier_integers` or a sum of them."""
    type_ = strip_type(type_)
    if type_.text in INTEGER_BOUNDS:
        low, high = INTEGER_BOUNDS[type_.text]
        a, b, c = (parameters.draw_choice(parameters.earlier_integers or [value]) for _ in range(3))
        choices = (a, a, a + b, a - b, a + b - c, value + 1, value - 1, parameters.draw_integer(type_.text, True))
        return max(low, min(high, parameters.draw_choice(choices)))
    if type(value) is tuple and value and (element_type := get_element_type(type_)):
        index = parameters.draw_natural(len(value) - 1)
        is_insertion = type_.text != "[;]" and len(value) < 7 and parameters.draw_bool(0.3)
        element = mutate_value(compiler, parameters, element_type, value[index])
        return (*value[: index + is_insertion], element, *value[index + 1 :])
    if type(value) is Data and value.field_values and not is_opaque(value):
        name, field_type, field_value = parameters.draw_choice(list_fields(compiler, type_, value))
        return value.replace_field(name, mutate_value(compiler, parameters, field_type, field_value))
    return generate_value(compiler, parameters, type_, 1)


def perturb_value(compiler: Compiler, parameters: GenerationParameters, type_: Node, value: Value) -> Value:
    """Like `mutate_value`, but also remove a member of a collection, and add or change one of a set or a map."""
    type_ = strip_type(type_)
    if type(value) is bool:
        return not value
    if type(value) is Data and value.field_values and value.type_path != "Option" and not is_opaque(value):
        name, field_type, field_value = parameters.draw_choice(list_fields(compiler, type_, value))
        return value.replace_field(name, perturb_value(compiler, parameters, field_type, field_value))
    if not isinstance(value, tuple | Set | Map) or not value:
        return mutate_value(compiler, parameters, type_, value)
    items = list(value.items() if isinstance(value, Map) else value)
    index, action = parameters.draw_natural(len(items) - 1), parameters.draw_natural(3)
    if not action:
        return type(value)([*items[:index], *items[index + 1 :]])
    if isinstance(value, Map):
        pair = make_tuple(*items[index])
        changed = perturb_value(compiler, parameters, types.make_type("()", *type_.children[:2]), pair).field_values
    else:
        changed = perturb_value(compiler, parameters, types.get_element_type(type_), items[index])
    return type(value)([*items[: index + (action == 1)], changed, *items[index + 1 :]])


def has_type(compiler: Compiler, value: Value, type_: Node) -> bool:
    """Return whether `value` is in the range of `type_`, as far as the generator models that type."""
    type_ = strip_type(type_)
    if bounds := INTEGER_BOUNDS.get(type_.text):
        return type(value) is int and bounds[0] <= value <= bounds[1]
    if element_type := get_element_type(type_):
        return type(value) is tuple and all(has_type(compiler, element, element_type) for element in value)
    if datatype := compiler.names.resolve_datatype(type_.text):
        return type(value) is Data and value.type_path == datatype.type_path
    return type(value) is bool if type_.text == "bool" else value is not None
