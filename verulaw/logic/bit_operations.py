"""What the search-free steps and the tactic both know about the fragment that `bit_vector` accepts."""

from verulaw.logic.algebra import get_integer_value
from verulaw.logic.terms import build_cast
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_number

SHIFTS = ("<<", ">>")
_DECIMAL_LIMIT = 1 << 16


def is_bit_vector_type(type_: Node) -> bool:
    return bool(types.get_integer_bounds(type_)) or type_ == types.BOOL


def suggest_variable_name(term: Node, type_: Node) -> str:
    """Return a name for the ghost variable that stands for `term`, which is outside the fragment."""
    identifiers = (part.text for part in term.find("field", "method", "name") if part.text.isidentifier())
    stem = next((text.lower() for text in identifiers if text not in ("old", "self")), "bits")
    return "holds" if type_ == types.BOOL else f"{stem}_element" if term.kind == "index" else stem


def cast_to_word(term: Node, source_type: Node, word_type: Node) -> Node:
    """Return `term` with the machine type `word_type`, which a bit operation cannot infer for its left operand."""
    if (value := get_integer_value(term)) is not None:
        return Node("lit", f"{value}{word_type.text}")
    return term if source_type == word_type else build_cast(term, word_type)


def make_constant(value: int) -> Node:
    return make_number(value) if value <= _DECIMAL_LIMIT else Node("lit", f"{value:#_x}")


def list_arithmetic_forms(operator: str, operand: Node, constant: int) -> list[Node]:
    """Return terms in `*`, `/` and `%` that may equal `operand operator constant`, for a shift or a positive mask."""
    if operator in SHIFTS:
        return [build_term("$0 * $1" if operator == "<<" else "$0 / $1", operand, make_constant(1 << constant))]
    unit = constant & -constant
    forms = ("$0 % $2",) if unit == 1 else ("$0 - $0 % $1", "$0 / $1 % $2 * $1")
    return [build_term(form, operand, make_constant(unit), make_constant(constant // unit + 1)) for form in forms]
