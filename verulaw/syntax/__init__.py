"""Verus text to a tree with byte spans, and back. `tree` lists the kinds of node."""

from verulaw.syntax.function import Function, Item, Loop, list_functions, list_items
from verulaw.syntax.items import parse_expression, parse_file, parse_statements, parse_type
from verulaw.syntax.printer import format_node
from verulaw.syntax.tree import NONE, Node, ParseError

__all__ = [
    "NONE",
    "Function",
    "Item",
    "Loop",
    "Node",
    "ParseError",
    "format_node",
    "list_functions",
    "list_items",
    "parse_expression",
    "parse_file",
    "parse_statements",
    "parse_type",
]
