"""Integer ranges and arithmetic."""

import operator
from collections.abc import Callable

from verulaw.interpreter.errors import StepLimitExceeded, Undefined
from verulaw.interpreter.values import OPTION_NONE, Data, Value, check_defined, make_some
from verulaw.limits import LIMITS

Bounds = tuple[int, int]  # inclusive

_WIDTHS = {"8": 8, "16": 16, "32": 32, "64": 64, "128": 128, "size": 64}
MACHINE_BOUNDS: dict[str, Bounds] = {
    **{f"u{suffix}": (0, 2**width - 1) for suffix, width in _WIDTHS.items()},
    **{f"i{suffix}": (-(2 ** (width - 1)), 2 ** (width - 1) - 1) for suffix, width in _WIDTHS.items()},
    "char": (0, 0x10FFFF),
}


def wrap_integer(value: int, bounds: Bounds) -> int:
    low, high = bounds
    return (value - low) % (high - low + 1) + low


def compute_product(left: int, right: int) -> int:
    if left.bit_length() + right.bit_length() > LIMITS.integer_bit_count:
        raise StepLimitExceeded
    return left * right


def compute_power(base: int, exponent: int) -> Value:
    if abs(base) > 1 and exponent * base.bit_length() > LIMITS.integer_bit_count:
        raise StepLimitExceeded
    check_defined(exponent >= 0)
    return base**exponent


def compute_euclidean_quotient(left: int, right: int) -> int:
    if not right:
        raise Undefined
    return left // right if right > 0 else -(left // -right)


def compute_euclidean_remainder(left: int, right: int) -> int:
    if not right:
        raise Undefined
    return left % abs(right)


def compute_truncated_quotient(left: int, right: int) -> int:
    return compute_euclidean_quotient(left, right) if left >= 0 else -compute_euclidean_quotient(-left, right)


def compute_truncated_remainder(left: int, right: int) -> int:
    return left - right * compute_truncated_quotient(left, right)


_OPERATIONS: dict[str, Callable[..., int]] = {
    "add": operator.add, "sub": operator.sub, "mul": compute_product, "div": compute_truncated_quotient,
    "rem": compute_truncated_remainder, "neg": operator.neg, "pow": compute_power,
}  # fmt: skip


def find_overflow_method(name: str, bounds: Bounds) -> Callable[..., Value] | None:
    """Return the method `checked_*`, `wrapping_*` or `saturating_*` of the integer type that has `bounds`."""
    policy, _, operation_name = name.partition("_")
    operation, (low, high) = _OPERATIONS.get(operation_name), bounds
    if operation is None:
        return None

    def apply_checked(*operands: int) -> Data:
        try:
            value = operation(*operands)
        except Undefined:
            return OPTION_NONE
        return make_some(value) if low <= value <= high else OPTION_NONE

    policies: dict[str, Callable[..., Value]] = {
        "checked": apply_checked,
        "wrapping": lambda *operands: wrap_integer(operation(*operands), bounds),
        "saturating": lambda *operands: max(low, min(high, operation(*operands))),
    }
    return policies.get(policy)
