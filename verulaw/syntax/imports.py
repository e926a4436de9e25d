"""Flattening of a `use` or `broadcast use` tree into single paths."""

import re
from typing import NamedTuple

from verulaw.syntax.tree import Node

_USE_ITEM = re.compile(r"(.*)\buse\b(.*)", re.DOTALL)
_TOKEN = re.compile(r"[\w#]+|::|\S")


class Import(NamedTuple):
    prefix: str  # the attributes, visibility or `broadcast` before the keyword
    path: str
    alias: str = ""

    @property
    def name(self) -> str:
        """The name that it binds, or `*`."""
        return self.alias or self.path.rpartition("::")[2]

    def __str__(self) -> str:
        return f"{self.prefix} use {self.path}{f' as {self.alias}' if self.alias else ''};".lstrip()


def is_import(node: Node) -> bool:
    return node.kind == "item" and node.text == "use"


def flatten_imports(item: Node) -> list[Import]:
    parts = _USE_ITEM.fullmatch(item.children[0].text)
    if not parts:
        return []
    flattened: list[Import] = []
    prefixes, path, alias, is_after_as = [""], "", "", False
    for token in [*_TOKEN.findall(parts[2]), ";"]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = ""
        elif token in (",", "}", ";"):
            if path:
                flattened.append(Import(parts[1].strip(), (prefixes[-1] + path).removesuffix("::self"), alias))
            path, alias, is_after_as = "", "", False
            if token == "}" and len(prefixes) > 1:
                prefixes.pop()
        elif token == "as":
            is_after_as = True
        elif is_after_as:
            alias += token
        else:
            path += token
    return flattened
