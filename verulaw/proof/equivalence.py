"""Forms in which two versions of a text are equal if they differ only in layout, triggers or solver tuning."""

import re
from collections.abc import Hashable

from verulaw.syntax import Function, Node
from verulaw.syntax.ranges import RANGE_METHODS, desugar_ranges
from verulaw.syntax.views import (
    Datatype,
    Wrapper,
)

_TUNING = (
    r"loop_isolation\((?:true|false)\)|allow_complex_invariants|spinoff_prover|rlimit\((?:[\d._]+|infinity)\)|nonlinear"
    r"|integer_ring|bit_vector|memoize|auto_ext_equal\([a-z_, ]*\)"
)
_TRAILING_COMMA = re.compile(r", ?(?=[{}>]|\);$|$)")
_PROVER = re.compile(r" ?\bby\((nonlinear_arith|bit_vector|integer_ring)\) ?")
_VERIFIER_TUNING = rf"(?:verifier::(?:{_TUNING})|verifier\((?:{_TUNING})\))"
_TUNING_ATTRIBUTE = re.compile(
    rf"#!?\[(?:{_VERIFIER_TUNING}|cfg_attr\(verus_keep_ghost, {_VERIFIER_TUNING}\)|allow\([\w:, ]*\))\]"
)


def is_tuning(attribute: str) -> bool:
    """Return whether `attribute` only configures the solver or silences a warning."""
    return bool(_TUNING_ATTRIBUTE.fullmatch(attribute))


def get_prover_attribute(function: Function) -> str:
    """Return the attribute equivalent to the `by (..)` in the signature of `function`, or an empty string."""
    match = _PROVER.search(function.bounds.text)
    return f"#[verifier::{match[1].removesuffix('_arith')}]" if match else ""


def get_signature_key(function: Function) -> Hashable:
    """Return the name, qualifiers, generics, parameters and bounds of `function`, independent of layout."""
    generics, bounds = (
        _TRAILING_COMMA.sub("", _PROVER.sub("", part.text)) for part in (function.generics, function.bounds)
    )
    return function.name, function.qualifier_list, generics, function.parameters, bounds


def is_trigger_list(node: Node) -> bool:
    """Return whether `node` is `#![trigger ..]` or `#![auto]` without a block or macro, which could have an effect."""
    is_trigger = node.kind == "triggers" and node.text in ("trigger", "auto", "all_triggers")
    return is_trigger and not node.find("block", "raw")


def strip_parentheses(node: Node) -> Node:
    """Return `node` without `#[trigger]` and without parentheses, unless they limit the scope of a binding."""
    while node.kind == "trigger" or (node.kind == "paren" and not _binds_rightwards(Wrapper(node).operand)):
        node = Wrapper(node).operand
    return node


def _binds_rightwards(node: Node) -> bool:
    return node.kind in ("matches", "iflet") or (node.text == "&&" and any(map(_binds_rightwards, node.children)))


def normalise_syntax(node: Node) -> Node:
    """Return `node` without triggers and redundant parentheses."""
    node = strip_parentheses(node)
    if not node.children:
        return node
    if node.kind == "datatype":
        return Node(node.kind, _TRAILING_COMMA.sub("", Datatype(node).header.text))
    return node.with_children(normalise_syntax(child) for child in node.children if not is_trigger_list(child))


def normalise_ranges(node: Node, *, is_ghost: bool = True) -> Node:
    """Return `node` with one spelling for `s[a..b]` and `s.subrange(a as int, b as int)`, and for their variants."""

    def strip_int_cast(argument: Node) -> Node:
        match strip_parentheses(argument):
            case Node("cast", _, (operand, Node("type", "int"))):
                return strip_parentheses(operand)
        return argument

    def normalise_call(call: Node) -> Node:
        if call.kind != "method" or call.text not in RANGE_METHODS:
            return call
        receiver, *arguments = call.children
        return call.with_children([receiver, *map(strip_int_cast, arguments)])

    return desugar_ranges(node, is_ghost=is_ghost).rewrite(normalise_call)
