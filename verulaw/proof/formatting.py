"""The comments and line breaks that the author of an annotation wrote.

The guard checks `Annotation.text` only, so formatting is printed only if it provably adds no token to that text.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from verulaw.proof.annotation import Annotation, include_ancestors

_TOKEN = re.compile(r"//[^\n]*|\w+|\S")
_PLAIN_COMMENT = re.compile(r"//(?![/!]).*")
_AMBIGUOUS_SYNTAX = re.compile(r"""["']|/\*|//[/!]""")  # literals, block comments and doc comments
_TRAILING_COMMENT = re.compile(r"[ \t]*[,;]?[ \t]*(//[^\n]*)")
_LINE_OPENING = re.compile(r"\s*(?:proof\s*\{|invariant\w*|ensures|decreases)?\s*")
_CLOSERS = frozenset(")]};{")


def attach_formatting(offsets: Mapping[Annotation, int], candidate: str, original: str) -> dict[Annotation, Annotation]:
    """Return a formatted copy of each annotation, given its byte offset in `candidate`.

    A comment that the file `original` already has is the user's, and is not attached.
    """
    source, formatted = candidate.encode(errors="replace"), dict[Annotation, Annotation]()
    used_comments = {match[0].strip() for match in re.finditer(r"//[^\n]*", original)}
    for annotation in include_ancestors(offsets):
        start = len(source[: max(offsets.get(annotation, 0), 0)].decode(errors="ignore"))
        comments, layout = [], ""
        if end := _find_text_end(annotation.text, candidate, start):
            comments = _list_preceding_comments(candidate, start)
            if trailing := _TRAILING_COMMENT.match(candidate, end):
                comments.append(trailing[1].strip())
            layout = _dedent_span(candidate, start, end)
        formatted[annotation] = replace(
            annotation,
            parent=annotation.parent and formatted[annotation.parent],
            comment="\n".join(re.sub(r"^//[/!]+", "//", line) for line in comments if line not in used_comments),
            layout=layout if "\n" in layout and layout != annotation.text else "",
        )
    return formatted


def apply_formatting(line: str, owner: object) -> str:
    """Return `line` with the comment and layout of `owner`, if it is the line that prints that annotation's text."""
    if not isinstance(owner, Annotation) or not (owner.comment or owner.layout):
        return line
    text = owner.text.removeprefix("let ")  # rendering may insert `ghost`
    if not text or text not in line:
        return line
    comments = (row for row in owner.comment.split("\n") if _PLAIN_COMMENT.fullmatch(row) and row.isprintable())
    return "\n".join([*comments, _get_formatted_text(owner).removeprefix("let ").join(line.rsplit(text, 1))])


def _get_formatted_text(annotation: Annotation) -> str:
    """Return `annotation.layout` if it has the tokens of `annotation.text`, which a later edit may have changed."""
    text, layout = annotation.text, annotation.layout
    is_plain = bool(layout) and layout.replace("\n", "").isprintable() and not _AMBIGUOUS_SYNTAX.search(layout)
    return layout if is_plain and _find_text_end(text, layout, 0) == len(layout) else text


def _find_text_end(text: str, source: str, start: int) -> int | None:
    """Return the offset at which the tokens of `text` end in `source`, if they begin at `start`.

    `source` may have further comments, trailing commas, and `ghost` after an initial `let`.
    """
    actual_tokens = (match for match in _TOKEN.finditer(source, start) if not match[0].startswith("//"))
    expected_tokens, end = [token for token in _TOKEN.findall(text) if not token.startswith("//")], None
    for index, expected in enumerate(expected_tokens):
        actual = next(actual_tokens, None)
        optional = "ghost" if index == 1 and expected_tokens[0] == "let" else "," if expected in _CLOSERS else None
        if actual and expected != actual[0] == optional:
            actual = next(actual_tokens, None)
        if not actual or actual[0] != expected:
            return None
        end = actual.end()
    return end


def _list_preceding_comments(source: str, start: int) -> list[str]:
    """Return the comment lines above `start`, also across a line that only opens a `proof` block or a clause list."""
    comments: list[str] = []
    line_end = start
    while line_end >= 0:
        line_start = source.rfind("\n", 0, line_end) + 1
        line = source[line_start:line_end].strip()
        if line.startswith("//"):
            comments.append(line)
        elif not _LINE_OPENING.fullmatch(line) or (not line and line_end != start):
            break
        line_end = line_start - 1
    return comments[::-1]


def _dedent_span(source: str, start: int, end: int) -> str:
    text = dedent_text(source[start:end], source[source.rfind("\n", 0, start) + 1 : start])
    return re.sub(r"^let\s+ghost\s+", "let ", re.sub(r"[ \t]+\n", "\n", text))


def dedent_text(text: str, line_prefix: str) -> str:
    """Remove the indentation of `line_prefix`, which precedes `text` on its first line, from the other lines."""
    prefix = line_prefix.expandtabs(4)
    margin = len(prefix) - len(prefix.lstrip(" "))
    return re.sub(r"\r?\n([ \t]*)", lambda match: "\n" + match[1].expandtabs(4)[margin:], text)
