"""One-token mutants of a function's executable code, which a good contract rejects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from verulaw.syntax import Function, Node

_REPLACEMENTS = {
    "<": ("<=", ">"), "<=": ("<", ">="), ">": (">=", "<"), ">=": (">", "<="), "==": ("!=",), "!=": ("==",),
    "+": ("-",), "-": ("+",), "*": ("+",), "/": ("*",), "%": ("/",), "+=": ("-=",), "-=": ("+=",),
    "&&": ("||",), "||": ("&&",), "true": ("false",), "false": ("true",), "^": ("|",), "&": ("|",), "|": ("&",),
}  # fmt: skip


def walk_exec_nodes(node: Node) -> Iterator[Node]:
    """Yield `node` and its descendants, except ghost code."""
    match node:
        case Node("clause" | "assert" | "assert_all") | Node("block" | "let", "proof" | "ghost" | "tracked"):
            return
        case Node("call", _, (Node("name", "assume"), *_)):
            return
    yield node
    for child in node.children:
        yield from walk_exec_nodes(child)


def _list_replacements(node: Node) -> list[str]:
    if node.kind == "lit" and node.text.isdigit():
        return [str(value) for value in (int(node.text) + 1, int(node.text) - 1) if value >= 0]
    return list(_REPLACEMENTS.get(node.text, ())) if node.kind in ("lit", "binary", "assign") else []


@dataclass(frozen=True)
class Mutant:
    original: Function
    node: Node  # a literal or a binary operation
    text: str  # replaces the literal or the operator

    @property
    def function(self) -> Function:
        def apply_mutation(node: Node) -> Node:
            if node is self.node:
                return Node(node.kind, self.text, node.children, node.start, node.end)
            return (
                node.with_children(map(apply_mutation, node.children))
                if node.contains_offset(self.node.start)
                else node
            )

        return replace(self.original, node=apply_mutation(self.original.node))


def list_mutants(function: Function) -> list[Mutant]:
    return [
        Mutant(function, node, text) for node in walk_exec_nodes(function.body) for text in _list_replacements(node)
    ]
