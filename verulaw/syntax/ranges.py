"""Range syntax in ghost code: `s[a..b]`, `s[..j]`, `s[i..]` and `..=` stand for `subrange`, `take` and `skip`.

In ghost code vstd defines the syntax for `Seq` only, with bounds of any integer type. In executable code `v[a..b]` is
Rust's slicing, which is left as it is.
"""

from collections.abc import Collection

from verulaw.syntax.headers import get_header_keyword
from verulaw.syntax.items import Parser
from verulaw.syntax.tokens import END
from verulaw.syntax.tree import Node, ParseError

RANGE_METHODS = ("subrange", "take", "skip")
_GHOST_KINDS = ("clause", "assert", "assert_all", "quant")


def desugar_ranges(node: Node, *, is_ghost: bool = True) -> Node:
    """Return `node` with range syntax in ghost code replaced by method calls that have the same spans.

    `is_ghost` tells whether `node` itself is ghost code. A subtree without range syntax keeps its identity.
    """
    if not node.children:
        return node
    is_ghost = is_ghost or starts_ghost_code(node)
    children = [desugar_ranges(child, is_ghost=is_ghost) for child in node.children]
    if is_ghost and is_range_index(node):
        return _build_method_call(node, *children)
    return (
        node
        if all(new is old for new, old in zip(children, node.children, strict=True))
        else node.with_children(children)
    )


def is_range_index(node: Node) -> bool:
    return node.kind == "index" and node.children[1].kind == "range"


def starts_ghost_code(node: Node) -> bool:
    match node:
        case Node("block", "proof") | Node("let", "ghost" | "tracked") | Node("closure", "proof_fn"):
            return True
        case Node("call", _, (Node("name", "Ghost" | "Tracked"), _)):
            return True
        case Node("fn", _, (_, qualifiers, *_)):
            return any(word.text.partition("(")[0] in ("spec", "proof", "axiom") for word in qualifiers.children)
    return node.kind in _GHOST_KINDS or get_header_keyword(node) is not None


def _build_method_call(index: Node, sequence: Node, bounds: Node) -> Node:
    lower, upper = bounds.children
    if upper and bounds.text == "..=":
        upper = Node("binary", "+", (upper, Node("lit", "1", (), upper.end, upper.end)), upper.start, upper.end)
    if not lower and not upper:
        return Node("paren", "", (sequence,), index.start, index.end)
    method = "subrange" if lower and upper else "skip" if lower else "take"
    arguments = (_cast_to_int(bound) for bound in (lower, upper) if bound)
    return Node("method", method, (sequence, *arguments), index.start, index.end)


def _cast_to_int(bound: Node) -> Node:
    if _is_int(bound) or _is_untyped_literal(bound):
        return bound
    return Node("cast", "", (bound, Node("type", "int", (), bound.end, bound.end)), bound.start, bound.end)


def _is_untyped_literal(node: Node) -> bool:
    return node.kind == "lit" and node.text.isdigit()


def _is_int(node: Node) -> bool:
    """Return whether the spec expression `node` has type `int` whatever the types of its variables."""
    match node:
        case Node("cast", _, (_, Node("type", "int"))) | Node("binary" | "unary", "-"):
            return True
        case Node("paren") | Node("binary", "+" | "*" | "/" | "%"):
            return any(map(_is_int, node.children))
    return node.kind == "lit" and node.text.endswith("int")


def resugar_ranges(text: str, methods: Collection[str] = RANGE_METHODS) -> str:
    """Return the ghost code `text` with calls of `methods` in range syntax. The text may end in an opening brace."""
    suffix = "}" if text.endswith("{") else ""
    source = (text + suffix).encode()
    try:
        while rewritten := _resugar_last_call(source, methods):
            source = rewritten
    except ParseError:
        return text
    return source.decode().removesuffix(suffix)


def _resugar_last_call(source: bytes, methods: Collection[str]) -> bytes | None:
    parser = Parser(source)
    for position in range(parser.texts.index(END) - 2, 0, -1):
        method = parser.texts[position]
        if method not in methods or parser.texts[position - 1] != "." or parser.texts[position + 1] != "(":
            continue
        parser.position = position + 2
        arguments = [_strip_int_cast(argument) for argument in parser.parse_separated(parser.parse_expression, ")")]
        if len(arguments) == (2 if method == "subrange" else 1):
            bounds = [_get_bound_text(source, argument) for argument in arguments]
            bounds = [b"", *bounds] if method == "take" else [*bounds, b""] if method == "skip" else bounds
            start, end = parser.starts[position - 1], parser.ends[parser.position - 1]
            return b"%s[%s]%s" % (source[:start].rstrip(), b"..".join(bounds), source[end:])
    return None


def _strip_int_cast(argument: Node) -> Node:
    match argument:
        case Node("cast", _, (Node("paren", _, (operand,)) | operand, Node("type", "int"))):
            return operand
    return argument


def _get_bound_text(source: bytes, bound: Node) -> bytes:
    text = source[bound.start : bound.end]
    return b"(%s)" % text if bound.kind in ("if", "match", "quant", "block") else text
