"""Insertion and removal of lines that follow a file's own indentation and line endings."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from verulaw.project.edits import Edit
from verulaw.proof.formatting import apply_formatting
from verulaw.proof.line_wrapping import wrap_line

_VERUSFMT_OPENING, _VERUSFMT_CLOSING = b"verus! {\n\n", b"\n} // verus!"
_SPACES = re.compile(rb"[ \t]*")
_REST_OF_LINE = re.compile(rb"[ \t]*(?://[^\n]*|\r)?\n")
_BLANK_REST_OF_LINE = re.compile(rb"[ \t]*\r?\n")
NEXT_COMMA = re.compile(rb"(?:\s|//[^\n]*\n|/\*.*?\*/)*,", re.DOTALL)


class Line(NamedTuple):
    depth: int
    text: str  # may contain further lines, indented by four spaces a level
    owner: Hashable = None


@lru_cache(maxsize=64)
def _detect_indent_unit(source: bytes) -> str:
    indents = pairwise(re.findall(rb"^([ \t]*)[^\s*]", source, re.MULTILINE))
    increments = Counter(inner[len(outer) :] for outer, inner in indents if inner.startswith(outer) and inner != outer)
    return str(increments.most_common(1)[0][0].decode()) if increments else "    "


class Layout:
    def __init__(self, file: str, source: bytes, wraps_lines: bool = False) -> None:
        """With `wraps_lines`, long lines are wrapped inside each `verus!` block that has verusfmt's delimiters."""
        self.file = file
        self.source = source
        self.newline = "\r\n" if source.count(b"\r\n") * 2 > source.count(b"\n") else "\n"
        self.indent_unit = _detect_indent_unit(source)
        self._wraps_lines = wraps_lines and self.indent_unit == "    "

    def get_indent(self, offset: int) -> str:
        """Return the indentation of the line that contains `offset`."""
        line_start = self._find_line_start(offset)
        return self.source[line_start : self.skip_spaces(line_start)].decode()

    def insert_text(self, offset: int, text: str, owner: Hashable = None) -> Edit:
        return Edit(self.file, offset, offset, text, owner)

    def insert_before(
        self, offset: int, lines: Iterable[Line], indent: str, next_indent: str | None = None
    ) -> Iterator[Edit]:
        """Insert `lines` before the token at `offset`. A token that is not first on its line gets `next_indent`."""
        start = self._skip_spaces_backwards(offset)
        if start == self._find_line_start(offset):
            yield from self._insert_lines(start, lines, indent)
        else:
            yield self.insert_text(start, self.newline)
            yield from self._insert_lines(start, lines, indent)
            yield Edit(self.file, start, offset, indent if next_indent is None else next_indent)

    def insert_after(
        self, offset: int, lines: Iterable[Line], indent: str, next_indent: str | None = None
    ) -> Iterator[Edit]:
        """Insert `lines` after the token that ends at `offset`, and after a comment on the same line."""
        if rest := _REST_OF_LINE.match(self.source, offset):
            yield from self._insert_lines(rest.end(), lines, indent)
        else:
            yield from self.insert_before(self.skip_spaces(offset), lines, indent, next_indent)

    def split_line(self, offset: int, lines: Iterable[Line], indent: str) -> Iterator[Edit]:
        """Break the line at `offset` and insert `lines` between its two parts."""
        yield self.insert_text(offset, self.newline)
        yield from self._insert_lines(offset, lines, indent)
        yield self.insert_text(offset, indent)

    def remove_span(self, start: int, end: int) -> Edit:
        """Remove the text from `start` to `end`, and its line if that becomes blank."""
        spaces_start, rest = self._skip_spaces_backwards(start), _BLANK_REST_OF_LINE.match(self.source, end)
        if spaces_start != self._find_line_start(start):
            return Edit(self.file, spaces_start, end, "")
        if rest:
            return Edit(self.file, spaces_start, rest.end(), "")
        return Edit(self.file, start, self.skip_spaces(end), "")

    def is_same_line(self, start: int, end: int) -> bool:
        return self.source.find(b"\n", start, end) < 0

    def skip_spaces(self, offset: int) -> int:
        match = _SPACES.match(self.source, offset)
        return match.end() if match else offset

    def _insert_lines(self, offset: int, lines: Iterable[Line], indent: str) -> Iterator[Edit]:
        is_formatted = self._wraps_lines and self._is_in_formatted_block(offset)
        for line in lines:
            for row in apply_formatting(line.text, line.owner).split("\n"):
                text = row.lstrip(" ")
                prefix = indent + self.indent_unit * (line.depth + (len(row) - len(text)) // 4) if text else ""
                wrapped = wrap_line(text, len(prefix)) if is_formatted else text
                yield self.insert_text(offset, prefix + wrapped + self.newline, line.owner)

    def _is_in_formatted_block(self, offset: int) -> bool:
        start = self.source.rfind(_VERUSFMT_OPENING, 0, offset)
        return start >= 0 and self.source.find(_VERUSFMT_CLOSING, start) >= offset - 1

    def _find_line_start(self, offset: int) -> int:
        return self.source.rfind(b"\n", 0, offset) + 1

    def _skip_spaces_backwards(self, offset: int) -> int:
        while offset and self.source[offset - 1] in b" \t":
            offset -= 1
        return offset
