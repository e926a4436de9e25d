"""Operations on the text of a path."""

import re
from functools import lru_cache

from verulaw.syntax.tree import Node

QUALIFIED_INTEGER_PATTERN = re.compile(rb"(?<![\w:])<([iu](?:\d+|size))>(::\w+)")


def desugar_qualified_paths(root: Node) -> Node:
    """Return `root` with `u8::MAX` for `<u8>::MAX`, as macros write it."""

    def desugar_name(node: Node) -> Node:
        match = QUALIFIED_INTEGER_PATTERN.fullmatch(node.text.encode()) if node.kind == "name" else None
        return Node("name", (match[1] + match[2]).decode(), (), node.start, node.end) if match else node

    return root.rewrite(desugar_name)


@lru_cache(maxsize=16384)
def split_path(path: str) -> tuple[str, ...]:
    """Return the segments of `path` without generic arguments and without a leading `<T as Trait>`."""
    depth, characters = 0, []
    for character in path.replace("->", ""):
        depth += character == "<"
        characters.append("" if depth else character)
        depth -= character == ">"
    return tuple(segment for segment in "".join(characters).split("::") if segment)


def strip_turbofish(path: str) -> str:
    """Return `path` without the generic arguments of its last segment."""
    if not path.endswith(">"):
        return path
    depth, masked = 0, path.replace("->", "--")
    for offset in reversed(range(len(path))):
        depth += (masked[offset] == ">") - (masked[offset] == "<")
        if depth == 0:
            return path[:offset].removesuffix("::")
    return path


def get_last_segment(path: str) -> str:
    return path if path.isidentifier() else "".join(split_path(path)[-1:])
