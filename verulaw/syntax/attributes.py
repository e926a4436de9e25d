"""The attribute reader: every spelling of an attribute is parsed to the same `Attribute`."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from verulaw.syntax.tree import Node

_TOKEN = re.compile(r'r(#*)".*?"\1|"(?:[^"\\]|\\.)*"|\'\\?.\'|[][(){},]', re.DOTALL)
_META = re.compile(r"([\w:#]+)\s*(?:[(\[{](.*)[)\]}]|=(.*))?", re.DOTALL)
_LIST_FORMS = ("verifier", "verus_verify")


class Attribute(NamedTuple):
    """`#[verifier(a(b))]`, `#[verifier::a(b)]` and `#[verus_verify(a(b))]` all have the path `verifier::a`."""

    path: str
    arguments: str = ""  # the text in the brackets or after `=`
    conditions: tuple[str, ...] = ()  # the predicates of the enclosing `cfg_attr`s

    @property
    def verifier_name(self) -> str:
        """The name after `verifier::`, or an empty string for any other attribute."""
        return self.path.removeprefix("verifier::") if self.path.startswith("verifier::") else ""


@lru_cache(maxsize=4096)
def parse_attribute(text: str) -> tuple[Attribute, ...]:
    """Return the attributes that the outer or inner attribute `text` stands for."""
    return tuple(_parse_meta(text[text.index("[") + 1 : -1], ()))


def _parse_meta(text: str, conditions: tuple[str, ...]) -> Iterator[Attribute]:
    if not (meta := _META.fullmatch(text.strip())):
        return
    path, arguments = meta[1], (meta[2] or meta[3] or "").strip()
    if path == "cfg_attr":
        condition, *parts = _split_arguments(arguments)
        for part in parts:
            yield from _parse_meta(part, (*conditions, condition))
        return
    if path != "verifier":
        yield Attribute(path, arguments, conditions)
    if path.rpartition("::")[2] in _LIST_FORMS:
        for part in filter(None, _split_arguments(arguments)):
            yield from _parse_meta(f"verifier::{part}", conditions)


def _scan_top_level(text: str) -> Iterator[re.Match[str]]:
    """Yield each comma and each closing bracket of `text` that no bracket or literal encloses."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0 and token[0] in ",)]}":
            yield token


def _split_arguments(text: str) -> list[str]:
    commas = [token.start() for token in _scan_top_level(text) if token[0] == ","]
    return [text[start + 1 : end].strip() for start, end in zip([-1, *commas], [*commas, len(text)], strict=True)]


def split_attributes(header: str) -> tuple[list[str], str]:
    """Return the outer attributes at the start of the token text `header`, and the remaining text."""
    attributes, start = [], 0
    for token in _scan_top_level(header) if header.startswith("#[") else ():
        attributes.append(header[start : token.end()])
        start = token.end()
        if not header.startswith("#[", start):
            break
    return attributes, header[start:]


def get_attribute_texts(node: Node) -> list[str]:
    """Return the outer and then the inner attributes of a file, an item or an `attributed` node, as written."""
    match node:
        case Node("fn" | "mod" | "impl" | "trait", _, (outer, *_, body)):
            members = (*outer.children, *body.children)
        case Node("verus" | "list" | "attributed", _, members):
            pass
        case Node("datatype" | "const" | "alias" | "item", _, (header, *_)):
            return split_attributes(header.text)[0]
        case _:
            return []
    return [member.text for member in members if member.kind == "attr"]


def read_attributes(node: Node) -> list[Attribute]:
    """Return the attributes of `node`, including those under a `cfg_attr` whether or not it holds."""
    return [attribute for text in get_attribute_texts(node) for attribute in parse_attribute(text)]


def find_attribute(attributes: Iterable[Attribute], *names: str) -> Attribute | None:
    """Return the last of `attributes` that is `verifier::NAME` for one of `names`, so that the innermost one wins."""
    return next((attribute for attribute in reversed([*attributes]) if attribute.verifier_name in names), None)
