"""The trait bounds of type parameters, which the tree keeps as text."""

import re

from verulaw.syntax.function import Function
from verulaw.syntax.tree import NONE, Node
from verulaw.syntax.views import Impl


def get_bound_nodes(function: Function) -> tuple[Node, Node, Node]:
    """Return the generics, the `where` clause and the header of the owner, which hold the bounds of `function`."""
    return function.generics, function.bounds, Impl(function.owner).header if function.owner else NONE


def get_bound_text(function: Function, type_: Node) -> str:
    """Return the bounds of a type parameter of `function`, or of a `dyn` or `impl` type, as they are written."""
    if type_.kind == "raw":
        return type_.text.partition(" ")[2]
    brackets = r"\((?:[^()]|\([^()]*\))*\)|<(?:[^<>]|<[^<>]*>)*>"
    pattern = rf"\b{re.escape(type_.text)}:(?!:)((?:{brackets}|->|[^,<>()])+)"
    return "+".join(bound for header in get_bound_nodes(function) for bound in re.findall(pattern, header.text))


def find_bound_paths(function: Function, type_: Node) -> list[str]:
    """Return the paths of the traits in `get_bound_text(function, type_)`, without their arguments."""
    return re.findall(r"(?:^|\+) ?(?:for<[^>]*> ?)?((?:::)?\w[\w:]*)", get_bound_text(function, type_))
