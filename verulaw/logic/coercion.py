"""Insertion of the casts, references and views that give a term an expected type."""

from verulaw.logic.terms import build_cast, build_if, get_branches, strip_references
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import get_free_names


def coerce_term(
    inferrer: TypeInferrer, term: Node, expected_type: Node, scope: Scope, is_inferred: bool = False
) -> Node:
    """Return `term` converted to `expected_type`; it is unchanged if no conversion applies.

    `is_inferred` states that rustc infers `expected_type` where the result is written, so constants need no suffix
    or cast. It is false for a term that will be substituted into other contexts.
    """
    is_integer_expected = types.is_integer(expected_type) and types.is_known(expected_type)
    if term.kind == "if" and types.is_integer(expected_type):
        condition, *values = get_branches(term)
        return build_if(condition, *(coerce_term(inferrer, v, expected_type, scope, is_inferred) for v in values))
    if is_integer_expected and not is_inferred and term.kind == "binary" and not get_free_names(term):
        return build_cast(term, expected_type)  # rustc may give `1 + 2` any integer type
    type_ = inferrer.infer_type(term, scope)
    if not type_:
        return build_cast(term, types.INT) if expected_type == types.INT and term.kind != "block" else term
    if not expected_type or type_ == expected_type:
        return term
    if types.is_reference(expected_type):
        if types.is_reference(type_) and not types.is_mutable(type_):
            return term
        [referent_type] = expected_type.children
        return Node("unary", "&", (coerce_term(inferrer, term, referent_type, scope, is_inferred),))
    if needs_deep_view(type_, expected_type):
        return _add_deep_view(term)
    if types.get_type_name(expected_type) == "Seq" and needs_view(type_):
        return Node("view", "", (strip_references(term),))
    term, type_ = dereference_term(term, type_, expected_type)
    if not is_integer_expected or type_ == expected_type or not (types.is_integer(type_) or type_ == types.CHAR):
        return term
    if type_ == types.LITERAL and is_inferred:
        return term
    is_bare_literal = type_ == types.LITERAL and term.kind == "lit"
    return Node("lit", term.text + expected_type.text) if is_bare_literal else build_cast(term, expected_type)


def needs_view(type_: Node) -> bool:
    """Return whether `type_` is an executable sequence type, whose view is a `Seq`."""
    return types.is_sequence(type_) and types.get_type_name(types.strip_references(type_)) != "Seq"


def needs_deep_view(type_: Node, expected_type: Node) -> bool:
    """Return whether `expected_type` is the deep view of `type_`, whose elements are executable sequences."""
    return needs_view(types.get_element_type(type_)) and types.get_deep_view_type(type_) == expected_type != NONE


def _add_deep_view(term: Node) -> Node:
    match term:
        case Node("method", "take" | "skip" | "subrange", (sequence, *bounds)):
            return term.with_children((_add_deep_view(sequence), *bounds))
        case Node("view", _, (operand,)):
            term = operand
    return Node("method", "deep_view", (strip_references(term),))


def dereference_term(term: Node, type_: Node, expected_type: Node = NONE) -> tuple[Node, Node]:
    """Return the value and type behind the references and boxes of `term`, stopping at `expected_type`'s head."""
    while type_ != types.strip_references(type_) and types.get_type_name(type_) != types.get_type_name(expected_type):
        type_, *_ = type_.children
        match term:
            case Node("unary", "&", (operand,)):
                term = operand
            case _:
                term = Node("unary", "*", (term,))
    return term, type_
