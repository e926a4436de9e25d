"""Conjectures about the bit operations in one translated term: their arithmetic meaning, bounds and preconditions."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise, permutations
from operator import or_

from verulaw.generators.arithmetic.bit_samples import BitSamples
from verulaw.generators.arithmetic.bit_terms import BitTranslator
from verulaw.limits import LIMITS
from verulaw.logic.bit_operations import SHIFTS, list_arithmetic_forms, make_constant
from verulaw.logic.formulas import build_disjunction
from verulaw.logic.terms import BITWISE, has_bit_operation, is_binary, strip_casts
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term
from verulaw.syntax.views import Binary


def find_shift_amounts(translator: BitTranslator, term: Node) -> dict[Node, int]:
    """Return each variable that `term` shifts by, with the width of the shifted value."""
    shifts = (Binary(node) for node in term.walk() if is_binary(node, *SHIFTS))
    return {s.right: translator.get_width(s.left) for s in shifts if translator.get_constant(s.right) is None}


def derive_field_bounds(translator: BitTranslator, term: Node) -> Iterator[Node]:
    """Yield the bounds under which the fields that `term` packs with `<<` and `|` neither overlap nor overflow."""
    if not is_binary(term, "|", "<<"):
        for operand in term.children:
            yield from derive_field_bounds(translator, operand)
        return
    fields, stack = [], [term]
    while stack:
        operand = stack.pop()
        if is_binary(operand, "|"):
            stack += operand.children
        elif is_binary(operand, "<<") and (offset := translator.get_constant(Binary(operand).right)) is not None:
            fields.append((offset, strip_casts(Binary(operand).left)))
        elif translator.get_constant(operand) is None and not has_bit_operation(operand):
            fields.append((0, strip_casts(operand)))
    fields.sort(key=lambda field: field[0])
    for (offset, value), (end, _) in pairwise([*fields, (translator.get_width(term), term)]):
        is_variable = value.kind == "name" and translator.get_constant(value) is None
        if is_variable and 0 < end - offset < translator.get_width(value):
            yield build_term("$0 < $1", value, make_constant(1 << (end - offset)))


def derive_disjoint_sums(translator: BitTranslator, samples: BitSamples, term: Node) -> Iterator[Node]:
    """Yield that a union in `term` is a sum if one operand is a multiple of a power of two and the other is smaller."""
    for union in dict.fromkeys(node for node in term.walk() if is_binary(node, "|", "^")):
        equation, width = build_term("$0 == $1 + $2", union, *union.children), translator.get_width(union)
        if not types.is_unsigned(translator.get_type(union)) or samples.is_valid(equation):
            continue
        for high, low in permutations(union.children):
            high_bits, low_bits = (reduce(or_, samples.evaluate_term(side)) for side in (high, low))
            if (unit := high_bits & -high_bits) > 1:
                yield build_term("$0 < $1 ==> $2", low, make_constant(unit), equation)
            elif 0 < low_bits.bit_length() < width and not is_binary(low, "<<"):
                yield build_term("$0 % $1 == 0 ==> $2", high, make_constant(1 << low_bits.bit_length()), equation)


def conjecture_laws(translator: BitTranslator, samples: BitSamples, term: Node) -> Iterator[Node]:
    """Yield `term == its arithmetic meaning`; for an operation that has none, its bounds and its operands' laws."""
    if translator.get_width(term) and (value := translator.get_constant(term)) is not None:
        if has_bit_operation(term) and value >= 0:
            yield build_term("$0 == $1", term, make_constant(value))
        return
    if not translator.get_width(term) or not (has_bit_operation(term) or translator.is_truncation(term)):
        return
    meaning = _derive_meaning(translator, samples, term)
    if meaning != term:
        yield build_term("$0 == $1", term, meaning)
    for operation in find_outermost_operations(meaning):
        left, right = operation.children
        values = sorted(set(samples.evaluate_term(operation))) if operation.text in ("^", "|") else []
        if 0 < len(values) <= LIMITS.bit_law_value_count:  # the path condition lists the operand's values
            yield build_disjunction(build_term("$0 == $1", operation, value) for value in values)
        if operation.text == "&":
            yield from (build_term("$0 <= $1", operation, side) for side in (left, right))
            yield build_term("$1 != 0 ==> $0 < $1", operation, left)
            if right.kind == "unary":
                yield build_term("$0 == $1 - ($1 & $2) && ($1 & $2) <= $2", operation, left, *right.children)
        elif operation.text == "|":
            yield build_term("$1 <= $0 && $2 <= $0 && $0 <= $1 + $2", operation, left, right)
        elif operation.text == "^":
            yield build_term("$0 == 0 <==> $1 == $2", operation, left, right)
        elif operation.text == ">>":
            yield build_term("$0 <= $1", operation, left)
        elif operation.text == "<<":
            yield build_term("$0 > 0", operation)
        for operand in operation.children:
            yield from conjecture_laws(translator, samples, operand)


def find_outermost_operations(term: Node) -> Iterator[Node]:
    if is_binary(term, *BITWISE):
        yield term
        return
    for operand in term.children:
        yield from find_outermost_operations(operand)


def _derive_meaning(translator: BitTranslator, samples: BitSamples, term: Node) -> Node:
    """Return `term` with `+`, `*`, `/` and `%` for its outer operations, as far as `samples` support that."""
    if not (is_binary(term, *BITWISE) or term.kind == "cast") or not types.is_unsigned(translator.get_type(term)):
        return term
    if (value := translator.get_constant(term)) is not None and value >= 0:
        return make_constant(value)
    left, right = term.children
    if not translator.get_width(left) and term.kind == "cast" and not has_bit_operation(left):
        return term
    if term.text == "&" and translator.get_constant(left) is not None:
        left, right = right, left
    operand, modulus = _derive_meaning(translator, samples, left), 1 << translator.get_width(term)
    constant = None if term.kind == "cast" else translator.get_constant(right)
    candidates = []
    if term.kind == "cast":
        candidates = [operand] if has_bit_operation(left) or not translator.is_truncation(term) else []
        candidates.append(build_term("$0 % $1", operand, make_constant(modulus)))
    elif term.text in ("|", "^"):
        candidates = [build_term("$0 + $1", operand, _derive_meaning(translator, samples, right))]
    elif term.text in SHIFTS and constant is not None and 0 <= constant < translator.get_width(term):
        candidates = list_arithmetic_forms(term.text, operand, constant)
    elif term.text == "&" and constant and constant % modulus:
        candidates = list_arithmetic_forms("&", operand, constant % modulus)
    return next((meaning for meaning in candidates if samples.is_valid(build_term("$0 == $1", term, meaning))), term)
