"""A pretty printer after Wadler: a group is printed on one line if it fits up to the next possible line break."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Alternative:
    flat: str | None  # None if it cannot be printed on one line
    broken: str  # "\n" is a line break, followed by the indentation


@dataclass(frozen=True)
class Group:
    body: Document


@dataclass(frozen=True)
class Indent:
    body: Document
    column_count: int = 4


Document = str | Alternative | Group | Indent | list["Document"]
LINE, SOFT_LINE, HARD_LINE = Alternative(" ", "\n"), Alternative("", "\n"), Alternative(None, "\n")
_Command = tuple[int, bool, Document]  # the indentation, whether it is on one line, and what to print


def print_document(document: Document, indentation: int, width: int) -> str:
    """Return `document` as it is printed from the column `indentation`; later lines include their indentation."""
    parts, column = [], indentation
    stack: list[_Command] = [(indentation, False, document)]
    while stack:
        indent, is_flat, current = stack.pop()
        if isinstance(current, list):
            stack += [(indent, is_flat, part) for part in reversed(current)]
        elif isinstance(current, Indent):
            stack.append((indent + current.column_count, is_flat, current.body))
        elif isinstance(current, Group):
            stack.append((indent, is_flat or _fits_on_line(current.body, stack, width - column), current.body))
        elif (text := _select_text(current, is_flat)) == "\n":
            parts.append("\n" + " " * indent)
            column = indent
        else:
            parts.append(text)
            column += len(text)
    return "\n".join(line.rstrip() for line in "".join(parts).split("\n"))


def _select_text(document: str | Alternative, is_flat: bool) -> str:
    if isinstance(document, str):
        return document
    return document.flat if is_flat and document.flat is not None else document.broken


def _fits_on_line(body: Document, following: list[_Command], column_count: int) -> bool:
    pending, is_flat, remaining_count = [body], True, len(following)
    while column_count >= 0:
        if not pending:
            if not remaining_count:
                return True
            remaining_count, is_flat = remaining_count - 1, False
            pending.append(following[remaining_count][2])
        current = pending.pop()
        if isinstance(current, list):
            pending += reversed(current)
        elif isinstance(current, Group | Indent):
            pending.append(current.body)
        elif (text := _select_text(current, is_flat)) == "\n":
            return not is_flat
        else:
            column_count -= len(text)
    return False
