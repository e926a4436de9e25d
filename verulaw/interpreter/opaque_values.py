"""A model of what the crate leaves uninterpreted: bounded type parameters, external types and bodiless spec functions.

A spec function without a body gets a pseudo-random result for each list of arguments. An opaque value is an identity
with a table of the results that local search has overridden for it, so that it can satisfy a contract.
"""

from verulaw.interpreter.values import Data, Map, Value
from verulaw.syntax import Node
from verulaw.syntax.attributes import find_attribute, read_attributes

TYPE_PARAMETER = "?"  # the `type_path` of the values of every bounded type parameter
_VARIANT, _FIELD_NAMES = "?", ("?identity", "?observations")


def make_opaque(type_path: str, identity: int) -> Data:
    return Data(type_path, _VARIANT, _FIELD_NAMES, (identity, Map()))


def is_opaque(value: Value) -> bool:
    return type(value) is Data and value.variant == _VARIANT


def get_identity(value: Value) -> Value:
    return value.get_field("?identity") if is_opaque(value) else value


def get_observation(receiver: Value, method_name: str, *arguments: Value) -> Value:
    """Return the overridden result of a method of `receiver`, or None."""
    return receiver.get_field("?observations").get((method_name, *arguments)) if is_opaque(receiver) else None


def replace_observation(receiver: Data, method_name: str, arguments: list[Value], result: Value) -> Data:
    observations = {**receiver.get_field("?observations"), (method_name, *arguments): result}
    return receiver.replace_field("?observations", Map(observations))


def has_opaque_fields(datatype: Node) -> bool:
    return bool(find_attribute(read_attributes(datatype), "external_body"))
