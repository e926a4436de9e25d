"""Unified diffs that `git apply` applies byte for byte."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from io import BytesIO

from verulaw.limits import LIMITS

CONTEXT_LINE_COUNT = 3  # lines around each change, as git writes them
_SPECIAL_CHARACTER = re.compile(r'["\\\x00-\x1f]')

Change = tuple[int, int, int, int]  # the start and end line in the old file, then in the new file


def format_unified_diff(files_before: Mapping[str, bytes], files_changed: Mapping[str, bytes]) -> str:
    """Return the diff of UTF-8 files. It keeps line endings and a BOM, so write it without newline translation."""
    parts: list[bytes] = []
    for file, after in sorted(files_changed.items()):
        if files_before[file] != after:
            old, new = BytesIO(files_before[file]).readlines(), BytesIO(after).readlines()
            parts += [
                f"--- {_quote_path(f'a/{file}')}\n+++ {_quote_path(f'b/{file}')}\n".encode(),
                *_format_hunks(old, new),
            ]
    return b"".join(parts).decode()


def _quote_path(path: str) -> str:
    if _SPECIAL_CHARACTER.search(path):
        return '"' + _SPECIAL_CHARACTER.sub(lambda match: f"\\{ord(match[0]):03o}", path) + '"'
    return f"{path}\t" if " " in path else path


def _format_hunks(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[bytes]:
    groups: list[list[Change]] = []
    for change in find_changes(old, new):
        if groups and change[0] - groups[-1][-1][1] <= 2 * CONTEXT_LINE_COUNT:
            groups[-1].append(change)
        else:
            groups.append([change])
    for group in groups:
        (first, _, new_first, _), (_, last, _, new_last) = group[0], group[-1]
        leading_count, trailing_count = min(CONTEXT_LINE_COUNT, first), min(CONTEXT_LINE_COUNT, len(old) - last)
        old_range = _format_range(first - leading_count, last + trailing_count)
        new_range = _format_range(new_first - leading_count, new_last + trailing_count)
        yield f"@@ -{old_range} +{new_range} @@\n".encode()
        index = first - leading_count
        for start, end, new_start, new_end in group:
            yield from _prefix_lines(b" ", old[index:start])
            yield from _prefix_lines(b"-", old[start:end])
            yield from _prefix_lines(b"+", new[new_start:new_end])
            index = end
        yield from _prefix_lines(b" ", old[index : index + trailing_count])


def _format_range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _prefix_lines(prefix: bytes, lines: Sequence[bytes]) -> Iterator[bytes]:
    return (prefix + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n") for line in lines)


def find_changes(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[Change]:
    index = new_index = 0
    for line, new_line in [*_find_unique_common_lines(old, new), (len(old), len(new))]:
        if line > index or new_line > new_index:
            for start, end, new_start, new_end in _diff_segment(old[index:line], new[new_index:new_line]):
                yield index + start, index + end, new_index + new_start, new_index + new_end
        index, new_index = line + 1, new_line + 1


def _find_unique_common_lines(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """Return the index pairs of the longest common subsequence of the lines that occur once on each side."""
    old_counts, new_counts, new_indexes = Counter(old), Counter(new), {line: index for index, line in enumerate(new)}
    pairs = [(index, new_indexes[line]) for index, line in enumerate(old) if old_counts[line] == 1 == new_counts[line]]
    tails: list[int] = []
    ranks = []
    for _, new_index in pairs:
        ranks.append(rank := bisect_left(tails, new_index))
        tails[rank : rank + 1] = [new_index]
    subsequence: list[tuple[int, int]] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(tails) - len(subsequence) - 1:
            subsequence.append(pair)
    return subsequence[::-1]


def _diff_segment(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[Change]:
    if old == new:
        return
    if len(old) * len(new) < LIMITS.max_difflib_cost:
        opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        yield from ((a, b, c, d) for tag, a, b, c, d in opcodes if tag != "equal")
        return
    index = 0
    for old_index, line in enumerate(old):
        match_index = next(
            (n for n in range(index, min(index + LIMITS.diff_lookahead_line_count, len(new))) if new[n] == line), None
        )
        if match_index is None:
            yield old_index, old_index + 1, index, index
            continue
        if match_index > index:
            yield old_index, old_index, index, match_index
        index = match_index + 1
    if index < len(new):
        yield len(old), len(old), index, len(new)
