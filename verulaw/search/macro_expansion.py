"""A crate with its `macro_rules!` invocations expanded as text, and the way back from its edits to the definitions."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from verulaw.project.crate import Crate, apply_changes
from verulaw.project.edits import Edit, EditedFiles
from verulaw.proof.annotation import AnnotationKind
from verulaw.proof.render import build_edits
from verulaw.search.decreases_stubs import make_function_stubs
from verulaw.syntax import Function, Node, ParseError
from verulaw.syntax.macro_rules import Argument, MacroRules, Piece
from verulaw.syntax.views import RawItem

_DEFINITION = re.compile(r"macro_rules!\w+[({\[].*\bverus(?:!|_spec|_verify).*\bfn\b", re.DOTALL)
_INVOCATION = re.compile(rb"(\w+)\s*!\s*[(\[{](.*)[)\]}]\s*;?", re.DOTALL)
_SEMICOLON = re.compile(rb"\s*;")
_TOKEN = re.compile(r"(\d[\d_]*|0x[\da-fA-F_]+)([iu]\d+|[iu]size)\b|(\w+)(::)?")


@dataclass(frozen=True, eq=False)
class _Origin:
    """A piece of an expansion, at `offset` of the expanded file, whose definition starts at `base` of `file`."""

    offset: int
    piece: Piece
    file: str
    base: int

    @property
    def end(self) -> int:
        return self.offset + len(self.piece.text)


class MacroExpansion:
    """Expands each macro that declares Verus functions, if all its invocations are items that match a rule."""

    def __init__(self, original: Crate) -> None:
        edits: dict[str, list[Edit]] = defaultdict(list)
        for edit in _expand_macros(original):
            edits[edit.file].append(edit)
        self._origins: dict[str, list[_Origin]] = defaultdict(list)
        for file, file_edits in edits.items():
            shift = 0
            for edit in sorted(file_edits, key=lambda edit: (edit.start, edit.end)):
                if isinstance(edit.owner, _Origin):
                    self._origins[file].append(replace(edit.owner, offset=edit.start + shift))
                shift += len(edit.text.encode()) - (edit.end - edit.start)
        edited = EditedFiles(original.files, (edit for file_edits in edits.values() for edit in file_edits))
        self.crate = apply_changes(original, edited.files) if edits else original

    def _find_origin(self, file: str, start: int, end: int) -> _Origin | None:
        """Return the piece of a definition's own text that contains the span `start..end` of the expanded `file`."""
        origins = self._origins.get(file, [])
        index = bisect_right(origins, start, key=lambda origin: origin.offset)
        nearby = reversed(origins[max(index - 2, 0) : index])
        return next((o for o in nearby if o.piece.arguments is not None and end <= o.end), None)

    def group_functions(self) -> dict[tuple[str, int], list[Function]]:
        """Return the expansions of each function of a macro, by the file and offset at which its body is written."""
        groups: dict[tuple[str, int], list[Function]] = defaultdict(list)
        for function in (function for file in self._origins for function in self.crate.get_functions(file)):
            start = function.body.start
            if function.body and (origin := self._find_origin(function.file, start, start + 1)):
                groups[origin.file, origin.base + origin.piece.start + start - origin.offset].append(function)
        return groups

    def trace_edits(self, edits: Iterable[Edit], uses_metavariables: bool) -> list[Edit] | None:
        """Return `edits` as edits of the definitions, or None if one lies elsewhere.

        With `uses_metavariables`, the invocation's arguments in the new text are replaced by their metavariables.
        """
        traced = []
        for edit in edits:
            if not (origin := self._find_origin(edit.file, edit.start, edit.end)):
                return None
            shift = origin.base + origin.piece.start - origin.offset
            text = _abstract_arguments(edit.text, origin.piece.arguments or {}) if uses_metavariables else edit.text
            traced.append(Edit(origin.file, edit.start + shift, edit.end + shift, text))
        return traced


def _expand_macros(crate: Crate) -> Iterator[Edit]:
    if not any(b"macro_rules" in source for source in crate.files.values()):
        return
    items = [(file, item.node) for file, item in crate.items if item.node.kind == "item"]
    invocations: dict[str, list[tuple[str, Node, bytes]]] = defaultdict(list)
    for file, node in items:
        if node.text == "macro" and (match := _INVOCATION.fullmatch(crate.files[file], node.start, node.end)):
            invocations[match[1].decode()].append((file, node, match[2]))
    for file, node in items:
        if _DEFINITION.search(RawItem(node).tokens.text):
            with suppress(ParseError):
                rules = MacroRules(crate.files[file][node.start : node.end])
                yield from _expand_macro(crate, rules, invocations[rules.name], file, node)


def _expand_macro(
    crate: Crate, rules: MacroRules, invocations: Sequence[tuple[str, Node, bytes]], file: str, definition: Node
) -> list[Edit]:
    """Return no edits unless `invocations` are all the uses of the macro, since the guard must see each of them."""
    name, keyword_offset = re.escape(rules.name), definition.start + rules.keyword_offset
    edits = [Edit(file, keyword_offset, definition.end, f"macro_rules! {rules.name} {{ () => {{}} }}")]
    use = re.compile(rf"//[^\n]*|\b({name}\s*!|{name}\s+as\b|macro_rules\s*!\s*{name}\b)".encode())
    if sum(bool(match) for source in crate.files.values() for match in use.findall(source)) != len(invocations) + 1:
        return []
    for invoking_file, node, arguments in invocations:
        if (pieces := rules.expand_invocation(arguments)) is None:
            return []
        semicolon = _SEMICOLON.match(crate.files[invoking_file], node.end)
        edits += [
            Edit(invoking_file, node.start, node.start, piece.text.decode(), _Origin(0, piece, file, definition.start))
            for piece in pieces
        ]
        edits.append(Edit(invoking_file, node.start, semicolon.end() if semicolon else node.end, ""))
    return edits


def _abstract_arguments(text: str, arguments: Mapping[str, Argument]) -> str:
    variables = {value: f"${name}" for name, value in arguments.items() if isinstance(value, str)}

    def replace_token(token: re.Match[str]) -> str:
        digits, suffix, word, separator = token.groups()
        if digits:
            return f"({variables.get(digits, digits)} as {variables[suffix]})" if suffix in variables else token[0]
        return token[0] if word not in variables else f"<{variables[word]}>::" if separator else variables[word]

    return _TOKEN.sub(replace_token, text)


get_macro_expansion = lru_cache(maxsize=4)(MacroExpansion)


@lru_cache(maxsize=4)
def build_macro_stub_edits(crate: Crate) -> tuple[Edit, ...]:
    """Return the `decreases` stubs for the functions that macros declare, as edits of the definitions."""
    expansion, edits = get_macro_expansion(crate), list[Edit]()
    for function, *_ in expansion.group_functions().values():
        if function.mode != "spec":  # a stub would make its definition unsound
            stubs = make_function_stubs(expansion.crate, function)
            measures = build_edits(expansion.crate, (stub for stub in stubs if stub.kind is AnnotationKind.DECREASES))
            edits += expansion.trace_edits(measures, uses_metavariables=False) or ()
    return tuple(edits)
