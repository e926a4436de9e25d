"""Highlight Verus source and diffs, and attach diagnostics to their lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import inherit, words
from pygments.lexers.rust import RustLexer
from pygments.token import Keyword

MAX_HIGHLIGHTED_CHARACTERS = 12_000  # Pygments needs about 40 ms for this much; the rest of a listing is shown plain
VERUS_KEYWORDS = (
    "requires ensures invariant invariant_except_break decreases recommends proof spec ghost tracked assert assume "
    "forall exists choose implies by reveal reveal_with_fuel broadcast"
)
HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class VerusLexer(RustLexer):
    tokens: ClassVar[dict[str, Any]] = {
        "base": [(words(VERUS_KEYWORDS.split(), suffix=r"\b"), Keyword.Pseudo), inherit]
    }


@dataclass
class Line:
    kind: str  # added, removed, context, file or gap
    text: str
    number: int | None = None  # in the patched file
    html: Markup = field(default_factory=Markup)
    messages: list[str] = field(default_factory=list)


def highlight_lines(lines: Sequence[str]) -> list[Markup]:
    """Return each of `lines` as HTML."""
    highlighted_count = "\n".join(lines)[:MAX_HIGHLIGHTED_CHARACTERS].count("\n")
    if sum(map(len, lines)) <= MAX_HIGHLIGHTED_CHARACTERS:
        highlighted_count = len(lines)
    text = "".join(line.replace("\r", " ") + "\n" for line in lines[:highlighted_count])
    html = highlight(text, VerusLexer(stripnl=False), HtmlFormatter(nowrap=True))
    return [*map(Markup, html.split("\n")[:highlighted_count]), *map(escape, lines[highlighted_count:])]


def highlight_source(source: str, first_line: int = 0) -> list[Line]:
    """Return the lines of `source`, numbered from `first_line` unless that is 0."""
    texts = _split_lines(source)
    return [
        Line("context", text, first_line + index if first_line else None, html)
        for index, (text, html) in enumerate(zip(texts, highlight_lines(texts), strict=True))
    ]


def highlight_diff(diff: str, diagnostics: Sequence[dict[str, Any]] = ()) -> list[Line]:
    lines = list(_parse_diff(diff))
    code = [line for line in lines if line.kind not in ("file", "gap")]
    for line, html in zip(code, highlight_lines([line.text for line in code]), strict=True):
        line.html = html
    lines_by_text: dict[str, list[Line]] = {}
    for line in code:
        if line.number is not None:
            lines_by_text.setdefault(line.text.strip(), []).append(line)
    for diagnostic in diagnostics:
        if diagnostic["level"] == "error" and (quoted_line := _find_quoted_line(diagnostic, lines_by_text)):
            quoted_line.messages.append(diagnostic["message"])
    return lines


def _split_lines(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _parse_diff(diff: str) -> Iterator[Line]:
    number = old_remaining = new_remaining = 0
    for text in _split_lines(diff):
        if hunk := HUNK_HEADER.match(text):
            number, old_remaining, new_remaining = int(hunk[3]), int(hunk[2] or 1), int(hunk[4] or 1)
            yield Line("gap", text)
        elif old_remaining <= 0 and new_remaining <= 0:
            if text.startswith("+++ "):
                yield Line("file", text[4:].removeprefix("b/"))
        elif text.startswith("-"):
            old_remaining -= 1
            yield Line("removed", text[1:])
        elif not text.startswith("\\"):
            added = text.startswith("+")
            yield Line("added" if added else "context", text[1:], number)
            number, old_remaining, new_remaining = number + 1, old_remaining - (not added), new_remaining - 1


def _find_quoted_line(diagnostic: dict[str, Any], lines_by_text: dict[str, list[Line]]) -> Line | None:
    """Match by the quoted text, because Verus may have checked the candidate in a batch, at other line numbers."""
    for span in diagnostic["spans"]:
        if quoted := re.search(rf"^ *{span['line']} \|[ /|]*(.*)", diagnostic["rendered"], re.MULTILINE):
            matches = lines_by_text.get(quoted[1].strip(), [])
            if len(matches) > 1:
                matches = [line for line in matches if line.number == span["line"]]
            if len(matches) == 1:
                return matches[0]
    return None
