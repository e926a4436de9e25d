"""Clauses that are written as calls at the start of a body: `requires(p);`, `invariant([p, q]);`, `decreases(n);`."""

import re
from itertools import takewhile

from verulaw.syntax.tree import NONE, Node

# Each header function of Verus, with the keyword of the equivalent clause.
_CLAUSE_KEYWORDS = {
    "requires": "requires",
    "recommends": "recommends",
    "ensures": "ensures",
    "returns": "returns",
    "invariant": "invariant",
    "invariant_except_break": "invariant_except_break",
    "decreases": "decreases",
    "decreases_when": "when",
    "decreases_by": "via",
    "recommends_by": "via",
    "opens_invariant_mask": "opens_invariants",
    "no_unwind": "no_unwind",
    "no_unwind_when": "no_unwind",
    "extra_dependency": "extra_dependency",
    "hide": "hide",
}
HEADER_CALL_PATTERN = re.compile(rf"\b(?:{'|'.join(_CLAUSE_KEYWORDS)})\s*\(".encode())  # a fast, inexact test
_HEADER_MODULES = ("", "verus_builtin", "builtin", "prelude", "vstd::prelude")


def get_header_keyword(statement: Node) -> str | None:
    """Return the clause keyword that `statement` stands for, or None if it is not a call to a header function."""
    match statement:
        case Node("stmt", _, (Node("call", _, (Node("name", path), *_)),)):
            module, _, name = path.removeprefix("::").rpartition("::")
            return _CLAUSE_KEYWORDS.get(name) if module in _HEADER_MODULES else None
    return None


def get_header_statements(body: Node) -> list[Node]:
    """Return the header calls at the start of `body`. Verus rejects any statement that precedes one."""
    return list(takewhile(get_header_keyword, body.children))


def strip_header_statements(body: Node) -> Node:
    """Return `body` without its header calls."""
    header_count = len(get_header_statements(body))
    return body.with_children(body.children[header_count:]) if header_count else body


def get_header_expressions(body: Node, *keywords: str) -> list[Node]:
    """Return the expressions that the header calls of `body` state for `keywords`, as the clauses would list them."""
    expressions: list[Node] = []
    for argument in _get_header_arguments(body, keywords):
        value = argument.children[-1] if argument.kind == "closure" else argument
        while value.kind in ("block", "stmt") and len(value.children) == 1:
            [value] = value.children
        expressions += value.children if value.kind in ("array", "tuple") else [value]
    return expressions


def get_header_result_pattern(body: Node) -> Node:
    """Return the pattern that `ensures(|result: T| ..)` binds to the return value, or NONE."""
    match _get_header_arguments(body, ("ensures",)):
        case [Node("closure", _, (Node("list", _, (Node("param", _, (pattern, _)),)), *_))]:
            return pattern
    return NONE


def desugar_headers(function: Node) -> Node:
    """Return `function` with its header calls, and those of its loops, moved to the clause lists. Spans are kept.

    `hide` and `extra_dependency` have no clause form and stay in the body.
    """
    if not any(get_header_statements(owner.children[-1]) for owner in function.find("fn", "loop")):
        return function
    attributes, qualifiers, generics, parameters, result, *rest = function.rewrite(_move_headers).children
    if result and (pattern := get_header_result_pattern(function.children[-1])):
        result = result.with_children((pattern, result.children[1]))
    return function.with_children((attributes, qualifiers, generics, parameters, result, *rest))


def _move_headers(node: Node) -> Node:
    if node.kind not in ("fn", "loop"):
        return node
    *signature, clause_list, body = node.children
    clauses, statements = list(clause_list.children), list(body.children)
    for header in get_header_statements(body):
        if (keyword := get_header_keyword(header)) and keyword not in ("hide", "extra_dependency"):
            expressions = get_header_expressions(body.with_children([header]), keyword)
            clauses.append(Node("clause", keyword, tuple(expressions), header.start, header.end))
            statements.remove(header)
    return node.with_children((*signature, clause_list.with_children(clauses), body.with_children(statements)))


def _get_header_arguments(body: Node, keywords: tuple[str, ...]) -> list[Node]:
    headers = (statement for statement in get_header_statements(body) if get_header_keyword(statement) in keywords)
    return [argument for header in headers for argument in header.children[0].children[1:]]
