"""Prints an expression, statement, pattern or type as one line of Verus, adding the necessary parentheses."""

from collections.abc import Iterable, Sequence

from verulaw.syntax.expressions import ASSIGN, CAST, COMPARE, IMPLY, POSTFIX, PRECEDENCE, PREFIX, RANGE, TEST
from verulaw.syntax.tree import Node

_PRECEDENCE_BY_KIND = {
    "chain": COMPARE, "assign": ASSIGN, "range": RANGE, "cast": CAST, "is": TEST, "matches": TEST, "iflet": COMPARE,
    "unary": PREFIX, "trigger": PREFIX, "attributed": PREFIX,
    "quant": 0, "closure": 0, "jump": 0, "if": 0, "match": 0, "block": 0, "loop": 0,
}  # fmt: skip


def format_node(node: Node) -> str:
    text, children = node.text, node.children
    match node.kind:
        case "none":
            return ""
        case "binary" | "assign":
            return _format_binary(node)
        case "chain":
            parts = [
                _format_left_operand(child, COMPARE + 1, operator) + f" {operator} "
                for child, operator in zip(children, text.split(), strict=False)
            ]
            return "".join(parts) + _format_operand(children[-1], COMPARE + 1)
        case "unary" | "modified" if len(children) == 1:
            needs_space = text[-1].isalpha() or (text == "&" and children[0].text.startswith("&"))
            return text + (" " if needs_space else "") + _format_operand(children[0], PREFIX)
        case "call":
            callee = format_node(children[0])
            needs_parentheses = children[0].kind not in ("name", "call", "paren")
            return (f"({callee})" if needs_parentheses else callee) + f"({_join_with_commas(children[1:])})"
        case "method":
            return f"{_format_operand(children[0], POSTFIX)}.{text}({_join_with_commas(children[1:])})"
        case "index":
            return f"{_format_operand(children[0], POSTFIX)}[{format_node(children[1])}]"
        case "field" | "arrow" | "view" | "try":
            return (
                _format_operand(children[0], POSTFIX)
                + {"field": ".", "arrow": "->", "view": "@", "try": "?"}[node.kind]
                + text
            )
        case "cast":
            return f"{_format_operand(children[0], CAST)} as {format_node(children[1])}"
        case "trigger":
            return f"#[trigger] {_format_operand(children[0], POSTFIX)}"
        case "is":
            return f"{_format_operand(children[0], PREFIX)} {text}"
        case "matches":
            return f"{_format_operand(children[0], PREFIX)} matches {format_node(children[1])}"
        case "range":
            return _format_operand(children[0], RANGE + 1) + text + _format_operand(children[1], RANGE + 1)
        case "quant":
            return _join_with_spaces(
                f"{text}|{_join_with_commas(children[0].children)}|",
                *map(format_node, children[1].children),
                format_node(children[2]),
            )
        case "type":
            return _format_type(node)
        case "list":
            return _join_with_spaces(*map(format_node, children))
        case _:
            return _format_bracketed(node) or _format_compound(node) or text


def _format_bracketed(node: Node) -> str:
    text, children = node.text, node.children
    match node.kind:
        case "paren":
            return f"({format_node(children[0])})"
        case "tuple":
            return f"({_join_with_commas(children)}{',' if len(children) == 1 else ''})"
        case "array":
            return f"[{_join_with_commas(children)}]"
        case "repeat":
            return f"[{format_node(children[0])}; {format_node(children[1])}]"
        case "bullets":
            return _join_with_spaces(*(f"{text} {format_node(child)}" for child in children))
        case "struct" | "record":
            return f"{text} {{ {_join_with_commas(children)} }}"
        case "init" if children[0] == Node("bind", text):
            return text  # in `N: N`, a capitalised pattern would be parsed as a constant
        case "init":
            return (text if text == ".." else f"{text}: ") + format_node(children[0])
        case "variant" if children:
            return f"{text}({_join_with_commas(children)})"
        case "macro":
            return f"{text}!{format_node(children[0])}"
        case "triggers":
            return f"#![{_join_with_spaces(text, _join_with_commas(children))}]"
        case "block":
            return (
                _join_with_spaces(text, "{", *map(format_node, children), "}")
                if children
                else _join_with_spaces(text, "{}")
            )
    return ""


def _format_compound(node: Node) -> str:
    text, children = node.text, node.children
    match node.kind:
        case "atomically":
            return f"{format_node(children[0])} atomically {format_node(children[1])}"
        case "wild":
            return "_"
        case "or" | "modified":
            return f" {text or '|'} ".join(map(format_node, children))
        case "param":
            return _join_with_spaces(text, ": ".join(format_node(child) for child in children if child))
        case "closure":
            result = children[1] and (
                f"-> ({format_node(children[1])})" if children[1].children[0] else f"-> {format_node(children[1])}"
            )
            return _join_with_spaces(
                text,
                f"|{_join_with_commas(children[0].children)}|",
                result or "",
                format_node(children[2]),
                format_node(children[3]),
            )
        case "iflet":
            return f"let {format_node(children[0])} = {_format_operand(children[1], COMPARE)}"
        case "if":
            return _join_with_spaces(
                "if",
                format_condition(children[0]),
                format_node(children[1]),
                _format_after_keyword("else", children[2]),
            )
        case "match":
            return f"match {format_condition(children[0])} {{ {_join_with_commas(children[1:])} }}"
        case "arm":
            return _join_with_spaces(
                format_node(children[0]), _format_after_keyword("if", children[1]), "=>", format_node(children[2])
            )
        case "loop":
            label, pattern, iterator, condition, clauses, body = children
            binding = (
                _join_with_spaces(format_node(pattern), "in", f"{iterator.text}:" if iterator else "")
                if pattern
                else ""
            )
            return _join_with_spaces(
                f"{label.text}:" if label else "",
                text,
                binding,
                format_condition(condition),
                format_node(clauses),
                format_node(body),
            )
        case "clause":
            triggers = [child for child in children if child.kind == "triggers"]
            return _join_with_spaces(
                text, *map(format_node, triggers), ", ".join(map(format_condition, children[len(triggers) :]))
            )
        case "assert":
            by = f"by ({text})" if text else "by" if children[2] else ""
            return _join_with_spaces(
                f"assert({format_node(children[0])})", by, format_node(children[1]), format_node(children[2])
            )
        case "assert_all":
            return _join_with_spaces(
                "assert",
                format_node(children[0]),
                _format_after_keyword("implies", children[1]),
                "by",
                format_node(children[2]),
            )
        case "let":
            declared = format_node(children[0]) + (f": {format_node(children[1])}" if children[1] else "")
            return (
                _join_with_spaces(
                    "let",
                    text,
                    declared,
                    _format_after_keyword("=", children[2]),
                    _format_after_keyword("else", children[3]),
                )
                + ";"
            )
        case "stmt":
            return format_node(children[0]) + text
        case "jump":
            return _join_with_spaces(text, *map(format_node, children))
        case "attributed" | "item":
            return _join_with_spaces(*map(format_node, children))
    return ""


def format_condition(node: Node) -> str:
    """Print an expression that a block follows, where a struct literal and `x !is V` need parentheses."""
    if not any(map(_may_absorb_block, node.walk())):
        return format_node(node)
    return format_node(node.rewrite(lambda part: Node("paren", "", (part,)) if _may_absorb_block(part) else part))


def _may_absorb_block(node: Node) -> bool:
    return node.kind == "struct" or (node.kind == "is" and node.text.startswith("!"))


def _format_type(node: Node) -> str:
    text, children = node.text, node.children
    if text.startswith("&"):
        return (text if text == "&" else f"{text} ") + format_node(children[0])
    if text in ("()", "[]", "[;]"):
        return _format_bracketed(Node({"()": "tuple", "[]": "array", "[;]": "repeat"}[text], "", children))
    if text == "spec_fn":
        return f"spec_fn({_join_with_commas(children[:-1])}) -> {format_node(children[-1])}"
    return f"{text}<{_join_with_commas(children)}>" if children else text


def _format_binary(node: Node) -> str:
    left, right = node.children
    level = PRECEDENCE[node.text]
    is_right_associative = level in (ASSIGN, IMPLY)
    is_non_associative = level == COMPARE or node.text == "<==>"
    return _join_with_spaces(
        _format_left_operand(left, level + (is_right_associative or is_non_associative), node.text),
        node.text,
        _format_operand(right, level + (not is_right_associative)),
    )


def _format_left_operand(node: Node, min_precedence: int, operator: str) -> str:
    """Also parenthesise a trailing cast before `<`, since `a as T < b` would open generic arguments."""
    last = node
    while last.kind == "binary":
        last = last.children[1]
    return (
        f"({format_node(node)})"
        if operator in ("<", "<<") and last.kind == "cast"
        else _format_operand(node, min_precedence)
    )


def _format_operand(node: Node, min_precedence: int) -> str:
    if node.kind == "bullets":
        return f"({{ {format_node(node)} }})"
    level = PRECEDENCE[node.text] if node.kind == "binary" else _PRECEDENCE_BY_KIND.get(node.kind, POSTFIX)
    return f"({format_node(node)})" if level < min_precedence else format_node(node)


def _format_after_keyword(keyword: str, node: Node) -> str:
    return f"{keyword} {format_node(node)}" if node else ""


def _join_with_commas(nodes: Iterable[Node]) -> str:
    return ", ".join(map(format_node, nodes))


def _join_with_spaces(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def format_isolated_assertion(claim: str, prover: str, premises: Sequence[str]) -> str:
    """Return an assertion for the separate `prover`, with `premises` laid out as verusfmt does."""
    requires = "".join(["\n    requires", *(f"\n        {premise}," for premise in premises), "\n"]) if premises else ""
    return f"assert({claim}) by ({prover}){requires};"
