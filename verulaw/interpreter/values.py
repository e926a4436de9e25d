"""Runtime values.

Integers and characters are `int`. Vectors, slices, arrays, sequences and strings are `tuple`. References, boxes and
ghost wrappers are erased.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from verulaw.interpreter.errors import StepLimitExceeded, Undefined, Unsupported
from verulaw.limits import LIMITS

Value = Any
State = dict[str, Value]
Code = Callable[[State], Value]

UNBOUNDED_END = 1 << 200  # the end of the range `a..`, above every machine integer


@dataclass(slots=True)
class Data:
    """An immutable struct or enum variant. `type_path` identifies the datatype, and is empty for a tuple."""

    type_path: str
    variant: str
    field_names: tuple[str, ...]
    field_values: tuple[Value, ...]
    _hash: int = field(default=0, compare=False, repr=False)  # each call of a spec function hashes its arguments

    def __hash__(self) -> int:
        if not self._hash:
            self._hash = hash((self.variant, self.field_values))
        return self._hash

    def get_field(self, name: str) -> Value:
        if name not in self.field_names:
            raise Undefined
        return self.field_values[self.field_names.index(name)]

    def replace_field(self, name: str, value: Value) -> "Data":
        self.get_field(name)
        index, values = self.field_names.index(name), self.field_values
        return Data(self.type_path, self.variant, self.field_names, (*values[:index], value, *values[index + 1 :]))


def make_variant(type_path: str, variant: str, *values: Value) -> Data:
    return Data(type_path, variant, tuple(map(str, range(len(values)))), values)


def make_tuple(*values: Value) -> Data:
    return make_variant("", "", *values)


def make_some(value: Value) -> Data:
    return Data("Option", "Some", ("0",), (value,))


UNIT = make_tuple()
OPTION_NONE = make_variant("Option", "None")


@dataclass(frozen=True, slots=True, eq=False)
class FunctionValue:
    apply: Callable[..., Value]

    def __call__(self, *values: Value) -> Value:
        return self.apply(*values)

    def __eq__(self, other: object) -> bool:
        if self is not other:
            raise Unsupported("equality of functions")
        return True

    def __hash__(self) -> int:
        return id(self)


class Set(frozenset[Value]):
    def __add__(self, other: "Set") -> "Set":
        return Set(self.union(other))

    def __sub__(self, other: Any) -> "Set":
        return Set(self.difference(other))


class Map(dict[Value, Value]):
    """Immutable after construction."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


class Multiset(Map):
    """Maps each element to its count, which is positive."""


def check_type(value: Value, expected_type: type | tuple[type, ...]) -> Value:
    """Return `value`. Candidate expressions are evaluated before type checking, so a mismatch raises Unsupported."""
    if isinstance(value, expected_type):
        return value
    raise Unsupported(f"an operand of type {type(value).__name__}")


def check_defined(condition: object, value: Value = UNIT) -> Value:
    """Return `value`, or raise Undefined if `condition` is false."""
    if not condition:
        raise Undefined
    return value


def check_length(length: Value) -> int:
    if check_type(length, int) > LIMITS.max_sequence_length:
        raise StepLimitExceeded
    check_defined(length >= 0)
    return int(length)


def list_elements(items: Value) -> tuple[Value, ...]:
    """Return the elements of a sequence, a collection or a range. A range may be too long even for `len`."""
    if type(items) is range and items[LIMITS.max_sequence_length :]:
        raise StepLimitExceeded
    return tuple(check_type(items, (tuple, range, Set, Map)))


def find_integers(value: Value) -> Iterator[int]:
    if type(value) is int:
        yield value
    elif isinstance(value, Data):
        yield from find_integers(value.field_values)
    elif isinstance(value, tuple | Set | Map):
        for element in value.items() if isinstance(value, Map) else value:
            yield from find_integers(element)


def find_data_values(value: Value) -> Iterator[Data]:
    if type(value) is Data:
        yield value
        value = value.field_values
    if isinstance(value, tuple | Set | Map):
        for element in value.items() if isinstance(value, Map) else value:
            yield from find_data_values(element)
