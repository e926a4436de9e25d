"""Find and print the definitions that a model asks about."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from textwrap import dedent

from verulaw.generators.protocol import Problem
from verulaw.limits import LIMITS
from verulaw.project.cfg import Configuration
from verulaw.semantics.modules import Namespace
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.vstd import load_index
from verulaw.syntax import Function, Item, ParseError, format_node, parse_file
from verulaw.syntax.paths import get_last_segment

_SPECIFIED_PATH = re.compile(r"assume_specification[^\[]*\[(.*?)\]\s*\(", re.DOTALL)
_DEFINITION_KINDS = ("datatype", "alias", "const", "trait")


def format_signature(symbol_table: SymbolTable, function: Function, caller: Function) -> str:
    """Return the signature and contract of `function` as `caller` names it, and its body if `caller` can unfold it."""
    parameters = ", ".join(map(format_node, function.parameters))
    result = f" -> ({format_node(function.result)})" if function.result else ""
    mode = f"broadcast {function.mode}" if "broadcast" in function.qualifiers else function.mode
    lines = [f"{mode} fn {symbol_table.get_call_path(function, caller)}({parameters}){result}"]
    for keyword in ("requires", "ensures", "returns"):
        if clauses := function.get_clauses(keyword):
            lines.append(f"    {keyword} {', '.join(map(format_node, clauses))}")
    return "\n".join([*lines, *([format_node(function.body)] if symbol_table.can_unfold(function, caller) else [])])


def look_up_name(symbol_table: SymbolTable, path: str, user: Function) -> list[str]:
    """Return the text of what `path` names in `user`; if it does not resolve, of the items whose path ends with it."""
    *qualifiers, name = _list_path_words(path) or [""]
    qualifier = set(qualifiers[-1:]) - {"crate", "self", "super", "Self"}
    functions = symbol_table.find_functions(path, user) or [
        function
        for function in (*symbol_table.find_own_functions(name), *symbol_table.find_vstd_functions(name))
        if qualifier <= {*function.path, function.trait.text}
    ]
    texts = [format_signature(symbol_table, function, user) for function in functions]
    crate = symbol_table.crate
    items = [(file, item) for file, item in crate.items if item.node.kind in _DEFINITION_KINDS]
    definitions = (symbol_table.resolve_path(path, namespace, user) for namespace in Namespace)
    resolved_nodes = {id(definition.node) for definition in definitions if definition}
    resolved = [(file, item) for file, item in items if id(item.node) in resolved_nodes]
    named = [
        (file, item) for file, item in items if item.node.text == name and qualifier <= {*item.module, item.owner.text}
    ]
    texts += [crate.get_text(file, item.node) for file, item in resolved or named]
    own_items = (
        (crate.get_text(file, i.node), ("crate", *i.module), i) for file, i in crate.items if i.node.kind == "item"
    )
    for text, module, item in (*own_items, *_read_vstd_items(symbol_table.vstd_directory, name)):
        if item.node.kind in _DEFINITION_KINDS or re.search(rf"\bbroadcast\s+group\s+{re.escape(name)}\b", text):
            if qualifier <= {*module, item.owner.text}:
                texts.append(f"// {'::'.join(filter(None, [*module, item.owner.text, name]))}\n{text}")
        elif specified := _SPECIFIED_PATH.search(text):
            words = re.findall(r"\w+", specified[1].replace("[", " slice "))
            if _list_path_words(specified[1])[-1:] == [name] and qualifier <= set(words):
                texts.append(text)
    return texts


def find_similar_functions(problem: Problem, path: str) -> list[str]:
    """Return the signatures of the ghost functions that the target can call and whose names are closest to `path`."""
    symbol_table, target = problem.symbol_table, problem.function
    names = {
        *(function.name for function in symbol_table.functions),
        *load_index(symbol_table.vstd_directory).pickled_functions,
    }
    functions = (
        function
        for name in get_close_matches(get_last_segment(path), names, 2 * LIMITS.similar_name_count)
        for function in (*symbol_table.find_own_functions(name), *symbol_table.find_vstd_functions(name))
        if function.mode != "exec"
        and function not in problem.excluded_lemmas
        and symbol_table.can_call(function, target)
    )
    return [format_signature(symbol_table, function, target) for function in functions][: LIMITS.similar_name_count]


def _list_path_words(path: str) -> list[str]:
    """Return the segments of `path` without generic arguments; `<T as Trait>::name` gives `T`, `Trait` and `name`."""
    while (shorter := re.sub(r"(?<=[\w:])<[^<>]*>", "", path)) != path:
        path = shorter
    return [word for word in re.findall(r"\w+", path) if word != "as"]


def _read_vstd_items(directory: Path | None, name: str) -> Iterator[tuple[str, tuple[str, ...], Item]]:
    """Yield the text and module of the items that may define `name` and that the index of functions omits."""
    word = re.escape(name)
    declaration = re.compile(rf"\b(?:group|struct|enum|trait|type) {word}\b|::{word}\s*(?:::<[^\]\n]*>\s*)?\]".encode())
    for file in sorted(directory.rglob("*.rs")) if directory and name else ():
        assert directory
        with suppress(OSError, ParseError):
            if name.encode() not in (source := file.read_bytes()) or not declaration.search(source):
                continue
            parts = file.relative_to(directory).with_suffix("").parts
            module = ("vstd", *(part for part in parts if part not in ("vstd", "mod")))
            for item in Configuration(None).select_items(parse_file(source), module):
                node = item.node
                if node.kind == "item" or (node.kind in _DEFINITION_KINDS and node.text == name and not item.owner):
                    text = source[source.rfind(b"\n", 0, node.start) + 1 : node.end].decode(errors="replace")
                    yield dedent(text), item.module, item
