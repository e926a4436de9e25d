"""The methods of std that split a slice: one definition for type inference, the interpreter and the analyses."""

from collections.abc import Sequence

from verulaw.semantics.types import instantiate_type
from verulaw.syntax import NONE, Node, parse_type
from verulaw.syntax.terms import build_term

# The operand count, the result type for elements of type `T`, and the result as a spec term.
SLICE_SPLITS = {
    "split_first": (1, "Option<(&T, &[T])>", "if $0.len() > 0 { Some(($0[0], $0.skip(1))) } else { None }"),
    "split_at_checked": (
        2,
        "Option<(&[T], &[T])>",
        "if $1 <= $0.len() { Some(($0.take($1), $0.skip($1))) } else { None }",
    ),
}


def get_split_type(method: str, element_type: Node) -> Node:
    _, result_type, _ = SLICE_SPLITS[method]
    return instantiate_type(parse_type(result_type), {"T": element_type})


def build_split_result(method: str, operands: Sequence[Node | str]) -> Node:
    """Return the result of `method` for `operands`, or NONE if that call is not a split."""
    operand_count, _, template = SLICE_SPLITS.get(method, (0, "", ""))
    return build_term(template, *operands) if template and len(operands) == operand_count else NONE
