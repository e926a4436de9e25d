"""Line breaks in new proof text, placed where verusfmt places them, so that it leaves a formatted file unchanged."""

import re
from collections.abc import Iterable

from verulaw.proof.pretty import HARD_LINE, LINE, SOFT_LINE, Alternative, Document, Group, Indent, print_document
from verulaw.syntax import Node, ParseError, format_node, parse_expression

MAX_WIDTH = 100
_ASSERTION = re.compile(r"assert\((.*?)\)(?: (by \(\w+\)|by \{\}?))?(;?)")
_ASSERT_FORALL = re.compile(r"assert (forall\|.*?)(?: implies (.*))? by (\{\}?)")
_CONDITION = re.compile(r"((?:\} else )?if )(.*) \{")
_LET = re.compile(r"(let [^=]*?) = (.*);")
_CLAUSE = re.compile(r"(decreases )?(.*),")
_SIGNATURE = re.compile(r"((?:\w+ )*fn \w+(?:<.*>)?)\((.*)\)")
_TYPE_ARGUMENTS = re.compile(r"([^<]*)<(.*)>([^>]*)")


def wrap_line(text: str, indentation: int) -> str:
    """Return the clause, statement or block header `text`, which starts at the column `indentation`, wrapped.

    Text that has another form, or whose tokens the wrapping would change, is returned as it is.
    """
    if indentation + len(text) <= MAX_WIDTH and "if " not in text[1:]:
        return text
    try:
        wrapped = print_document(_build_line(text), indentation, MAX_WIDTH)
    except ParseError:
        return text
    return wrapped if remove_layout(wrapped) == remove_layout(text) and not {"'", '"'} & {*text} else text


def remove_layout(text: str) -> str:
    """Return `text` without whitespace and commas, which are all that formatting may change."""
    return re.sub(r"[\s,]", "", text)


def _build_line(text: str) -> Document:
    def build_parsed(expression: str) -> Document:
        return _build_expression(parse_expression(expression))

    if match := _ASSERTION.fullmatch(text):
        keyword, _, rest = (match[2] or "").partition(" ")
        prover = [Group([Indent([LINE, "by "]), rest if rest[:1] == "(" else ""]), rest if rest[:1] == "{" else ""]
        return [Group(["assert(", build_parsed(match[1]), ")"]), prover if keyword else "", match[3]]
    if match := _ASSERT_FORALL.fullmatch(text):
        conclusion = [" implies ", build_parsed(match[2])] if match[2] else []
        return ["assert ", build_parsed(match[1]), conclusion, " by ", match[3]]
    if match := _CONDITION.fullmatch(text):
        return [match[1], build_parsed(match[2]), " {"]
    if match := _LET.fullmatch(text):
        return Group([match[1], Group(Indent([" =", SOFT_LINE, " "], 3)), build_parsed(match[2]), ";"])
    if match := _SIGNATURE.fullmatch(text):
        parameters, *_ = parse_expression(f"|{match[2]}| 0").children
        return [match[1], Group(["(", _build_list(parameters.children), ")"])]
    if match := _CLAUSE.fullmatch(text):
        clauses = [[LINE, _build_expression(part), ","] for part in parse_expression(f"({match[2]},)").children]
        return ["decreases", Group(Indent([*clauses]))] if match[1] else [build_parsed(match[2]), ","]
    return [build_parsed(text[:-1]), ";"] if text.endswith(";") else text


def _build_list(items: Iterable[Node], has_required_comma: bool = False) -> Document:
    """Return `items` on one line, or one on each line with a trailing comma."""
    separated = [part for item in items for part in (",", LINE, _build_expression(item))][2:]
    comma = "," if has_required_comma else Alternative("", ",")
    return [Indent([SOFT_LINE, *separated, comma]), SOFT_LINE] if separated else []


def _enclose_document(opening: str, body: Document, closing: str) -> Document:
    return Group([Group([Group([opening, SOFT_LINE]), body]), closing]) if body else opening + closing


def _build_arguments(arguments: Iterable[Node], opening: str = "(") -> Document:
    items = _build_list(arguments)
    return _enclose_document(opening, Group(items) if items else [], ")")


def _build_path(text: str) -> Document:
    match = _TYPE_ARGUMENTS.fullmatch(text)
    if not match or not match[1] or {*match[2]} & {*"<("}:
        return text
    arguments = [Node("lit", argument.strip()) for argument in match[2].split(",")]
    return [match[1], "<", Group(_build_list(arguments)), ">", match[3]]


def _build_expression(node: Node) -> Document:
    has_operands = node.kind not in ("quant", "closure", "call", "method", "tuple", "macro", "type", "if", "struct")
    children = [_build_expression(child) for child in node.children[: None if has_operands else 1]]
    first, *others = children or [""]
    match node:
        case Node("binary" | "chain"):
            breaks = (Group(Indent([LINE, f"{operator} "])) for operator in node.text.split())
            return [first, *([*pair] for pair in zip(breaks, others, strict=True))]
        case Node("unary", "!" | "-" | "*" | "&"):
            return [node.text, *children]
        case Node("trigger"):
            return ["#[trigger] ", *children]
        case Node("paren"):
            return _enclose_document("(", children, ")")
        case Node("cast"):
            return [first, " as ", *others]
        case Node("name"):
            return _build_path(node.text)
        case Node("type", path, (_, *_)) if path[0].isalpha() and path != "spec_fn":
            return [path, "<", Group(_build_list(node.children)), ">"]
        case Node("call", _, (_, *arguments)):
            return [first, _build_arguments(arguments)]
        case Node("method", name, (_, *arguments)):
            return [first, ".", _build_path(name), _build_arguments(arguments)]
        case Node("index"):
            return [first, "[", *others, "]"]
        case Node("field" | "arrow" | "view" | "is"):
            return [first, {"field": ".", "arrow": "->", "view": "@", "is": " "}[node.kind], node.text]
        case Node("matches", _, (_, pattern)):
            return [first, " matches ", format_node(pattern)]
        case Node("tuple", _, elements):
            return _enclose_document("(", Group(_build_list(elements, len(elements) == 1)) if elements else [], ")")
        case Node("struct", path, fields) if all(field.text != ".." for field in fields):
            padding = Alternative(" ", "")
            return [_build_path(path), Group([" {", padding, _build_list(fields), padding, "}"])]
        case Node("init", name, (value,)) if value.kind != "bind":
            return [name, Group(Indent([":", SOFT_LINE, " "], 3)), *children]
        case Node("macro", "seq", (Node("array", _, elements),)):
            return ["seq![", Group(_build_list(elements)), "]"]
        case Node("param", _, (_, type_)) if type_:
            return [first, Group(Indent([":", SOFT_LINE, " "], 3)), *others]
        case Node("quant", keyword, (parameters, triggers, body)):
            return _build_abstraction(keyword, parameters, triggers.children, body)
        case Node("closure", "", (parameters, Node("none"), Node("list", _, ()), body)):
            return _build_abstraction("", parameters, (), body)
        case Node("if", _, (_, then_branch, else_branch)) if else_branch:
            otherwise = _build_expression(else_branch) if else_branch.kind == "if" else _build_branch(else_branch)
            return ["if ", first, " ", _build_branch(then_branch), " else ", otherwise]
    return format_node(node)


def _build_abstraction(keyword: str, parameters: Node, triggers: Iterable[Node], body: Node) -> Document:
    header: list[Document] = [keyword, Group(["|", _build_list(parameters.children), "|"]), Group(SOFT_LINE), " "]
    attributes: list[Document] = [
        Indent([SOFT_LINE, format_node(trigger), Alternative(" ", "")]) for trigger in triggers
    ]
    unmarked = _remove_leading_trigger(body)  # verusfmt reads that mark as an attribute of the quantifier
    mark = "#[trigger] " if unmarked != body else ""
    return Group([*header, *attributes, mark, Indent([SOFT_LINE, _build_expression(unmarked)])])


def _remove_leading_trigger(node: Node) -> Node:
    match node:
        case Node("trigger", _, (operand,)):
            return operand
        case Node("binary" | "chain" | "cast" | "is" | "matches", _, (first, *rest)):
            return node.with_children((_remove_leading_trigger(first), *rest))
    return node


def _build_branch(block: Node) -> Document:
    match block.children:
        case (Node("stmt", "", (value,)),):
            return ["{", Indent([HARD_LINE, _build_expression(value)]), HARD_LINE, "}"]
    return format_node(block)
