"""Byte edits of a crate's files, and the mapping of edited offsets back to the original."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    """Replaces the bytes from `start` to `end` by `text`. Insertions at one offset keep their order."""

    file: str
    start: int
    end: int
    text: str
    owner: Hashable = None  # the annotation that `text` renders


class EditedFiles:
    """The contents of the changed files after `edits` are applied."""

    def __init__(self, files: Mapping[str, bytes], edits: Iterable[Edit]) -> None:
        by_file: dict[str, list[Edit]] = defaultdict(list)
        for edit in edits:
            by_file[edit.file].append(edit)
        self.files: dict[str, bytes] = {}
        self._pieces: dict[str, tuple[list[int], list[Edit | int]]] = {}
        for file, file_edits in by_file.items():
            self._apply_edits(
                file, files[file], sorted(file_edits, key=lambda edit: (edit.start, edit.end > edit.start))
            )

    def _apply_edits(self, file: str, source: bytes, edits: list[Edit]) -> None:
        output, offsets, source_offset = bytearray(), [], 0
        pieces: list[Edit | int] = []  # an edit, or the offset from which the original is copied
        for edit in [*edits, Edit(file, len(source), len(source), "")]:
            for piece, text in ((source_offset, source[source_offset : edit.start]), (edit, edit.text.encode())):
                if text:
                    offsets.append(len(output))
                    pieces.append(piece)
                    output += text
            source_offset = max(source_offset, edit.end)
        self.files[file] = bytes(output)
        self._pieces[file] = offsets, pieces

    def trace_offset(self, file: str, offset: int) -> tuple[int, Hashable]:
        """Return the original offset for `offset` in the edited `file`, and the owner of the edit there, if any."""
        offsets, pieces = self._pieces.get(file, ([], []))
        if not pieces:
            return offset, None
        index = bisect_right(offsets, offset) - 1
        piece = pieces[index]
        return (piece.start, piece.owner) if isinstance(piece, Edit) else (piece + offset - offsets[index], None)
