"""The functions that an item-level macro invocation may declare, from the tokens of the macro's definition."""

import re
from collections import defaultdict
from collections.abc import Mapping

from verulaw.graphs import find_reachable

_INVOCATION = re.compile(r"(?:#\[.*?\] ?)*(?:\w*::)*(?!macro_rules\b)(\w+) ?!(.*)", re.DOTALL)
_INVOKED_NAME = re.compile(r"(\w+) ?!")
_FUNCTION_OR_BRACE = re.compile(r"""'\\?.'|"(?:[^"\\]|\\.)*"|[{}]|\bfn (\w+)""")
_COMPUTED_NAME = re.compile(r"\bfn ?\$")
# Through these, a function can depend on text of the macro that is outside of its own.
_SHARED_ITEM = re.compile(r"\b(?:const|static|use|when_used_as_spec|decreases_by|recommends_by)\b")


def find_declared_functions(invocation: str, macros: Mapping[str, str]) -> dict[str, str]:
    """Return the tokens that each function of `invocation` may have, by name. `macros` has the crate's definitions."""
    if not (match := _INVOCATION.match(invocation)):
        return {}
    macro_name, arguments = match.groups()
    invoked = find_reachable([macro_name], lambda name: _INVOKED_NAME.findall(macros.get(name, "")))
    definitions = [macros[name] for name in invoked if name in macros]
    texts: dict[str, str] = defaultdict(lambda: arguments)
    for source in (arguments, *definitions):
        for name, text in _split_functions(source):
            texts[name] += f" {text}"
    if any(map(_COMPUTED_NAME.search, definitions)):
        return dict.fromkeys([*texts, *re.findall(r"\w+", arguments)], invocation)
    return dict.fromkeys(texts, invocation) if any(map(_SHARED_ITEM.search, definitions)) else dict(texts)


def _split_functions(tokens: str) -> list[tuple[str, str]]:
    """Return each function's name, with the text from its `fn` to the next `fn` that is not inside its body."""
    starts, depth = list[tuple[str, int, int]](), 0
    ends: dict[int, int] = {}
    open_indexes: list[int] = []
    for match in _FUNCTION_OR_BRACE.finditer(tokens):
        depth += (match[0] == "{") - (match[0] == "}")
        while open_indexes and depth < starts[open_indexes[-1]][2] + bool(match[1]):
            ends[open_indexes.pop()] = match.start()
        if match[1]:
            open_indexes.append(len(starts))
            starts.append((match[1], match.end(), depth))
    return [(name, tokens[start : ends.get(index)]) for index, (name, start, _) in enumerate(starts)]
