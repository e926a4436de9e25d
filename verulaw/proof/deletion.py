"""Deletion of proof elements from the user's text, with the blocks, variables and lemmas that only they needed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from verulaw.project.crate import Crate
from verulaw.project.edits import Edit
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS
from verulaw.proof.elements import ProofElement, has_no_effect
from verulaw.proof.equivalence import is_tuning
from verulaw.proof.ghost import WORD, find_node_path, get_declared_variables, get_mode, is_placeholder, unwrap_statement
from verulaw.proof.layout import NEXT_COMMA, Layout
from verulaw.syntax import Function, Loop, Node
from verulaw.syntax.function import get_clause_expressions, get_members
from verulaw.syntax.items import Parser
from verulaw.syntax.views import Assert, If

Span = tuple[int, int]
_BLANK_LINES = re.compile(rb"(?:[ \t]*\r?\n)*")
_BY_KEYWORD = re.compile(rb"\s*\bby\s*\Z")
_WORD_BYTES = re.compile(rb"\w+")


def build_deletion_edits(
    crate: Crate,
    function: Function,
    removed: Collection[ProofElement],
    *,
    deletes_variables: bool,
    replaced: Collection[ProofElement] = (),
    read_names: Collection[str] = (),
) -> list[Edit]:
    """Return edits that delete the `removed` elements of `function` and what that leaves empty. Comments stay.

    With `deletes_variables`, the ghost variables that only those elements and the `replaced` ones read are deleted
    too, unless new text reads them (`read_names`).
    """
    source, root = crate.files[function.file], function.verbatim.node
    deleted = {(element.node.start, element.node.end) for element in removed}
    if deletes_variables:
        unread = deleted | {(element.node.start, element.node.end) for element in replaced}
        deleted |= _find_unread_variables(crate, function, unread, read_names)
    spans, edits = set(deleted), list[Edit]()

    def is_emptied(block: Node) -> bool:
        is_deleted = all((child.start, child.end) in spans for child in block.children)
        return block.kind == "block" and bool(block.children) and is_deleted

    for node in reversed(list(root.walk())):  # inner nodes first
        if any(start <= node.start and node.end <= end for start, end in deleted if node.kind in ("assert", "if")):
            continue
        inner = unwrap_statement(node)
        if node.kind == "stmt" and inner.text == "proof" and is_emptied(inner):
            spans.add((node.start, node.end))
        elif node.kind == "if" and is_emptied(If(node).else_branch):
            spans.add((If(node).then_branch.end, node.end))
        elif node.kind == "loop":
            spans.update(_find_clause_spans(source, Loop(node), deleted))
        elif node.kind == "assert" and is_emptied(body := Assert(node).body):
            keyword = _BY_KEYWORD.search(source, Assert(node).condition.end, body.start)
            statement = find_node_path(root, node.start, node.end)[-2]
            if keyword and statement.kind == "stmt" and not find_comments(source[body.start : body.end]):
                edits.append(Edit(function.file, keyword.start(), statement.end, ";"))
    outside = (span for span in spans if not any(edit.start <= span[0] < edit.end for edit in edits))
    return edits + delete_spans(Layout(function.file, source), outside)


def _find_clause_spans(source: bytes, loop: Loop, deleted: Collection[Span]) -> Iterator[Span]:
    """Yield each deleted clause of `loop` with its comma, and each keyword that has no clause left."""
    for group in loop.clauses.children:
        parts = get_clause_expressions(loop.clauses.with_children([group]), *LOOP_CLAUSE_KINDS)
        deleted_parts = [part for part in parts if (part.start, part.end) in deleted]
        for part in deleted_parts:
            comma = NEXT_COMMA.match(source, part.end)
            yield group.start if len(deleted_parts) == len(parts) else part.start, comma.end() if comma else part.end


def _find_unread_variables(
    crate: Crate, function: Function, spans: set[Span], read_names: Collection[str]
) -> set[Span]:
    """Return each ghost `let` whose readers are all in `spans`. One that never had a reader is there for its terms."""
    root, source, deleted = function.verbatim.node, crate.files[function.file], set(spans)
    lemma_names = {lemma.name for lemma in crate.functions if lemma.mode == "proof"}
    offsets = _index_words(source, root.start, root.end)
    for statement in reversed(root.find("let")):
        path = find_node_path(root, statement.start, statement.end)
        is_ghost = statement.text == "ghost" or (not statement.text and get_mode(path[:-1]) == "proof")
        if not is_ghost or any(node.kind == "clause" for node in path) or not has_no_effect(statement, lemma_names):
            continue
        names = get_declared_variables(statement)
        reads = [offset for name in names for offset in offsets[name] if statement.end <= offset < path[-2].end]
        is_unread = all(any(start <= offset < end for start, end in deleted) for offset in reads)
        if reads and is_unread and not any(name in read_names for name in names):
            deleted.add((statement.start, statement.end))
    return deleted - spans


def _index_words(source: bytes, start: int, end: int) -> dict[str, list[int]]:
    offsets = defaultdict(list)
    for match in _WORD_BYTES.finditer(source, start, end):
        offsets[match[0].decode()].append(match.start())
    return offsets


def find_comments(fragment: bytes) -> list[str]:
    """Return the comments in `fragment`, whose brackets are balanced. Adjacent comments are one entry."""
    if b"//" not in fragment and b"/*" not in fragment:
        return []
    parser = Parser(fragment)
    tokens = [(start, end) for start, end in zip(parser.starts, parser.ends, strict=False) if start < end]
    gap_starts, gap_ends = [0, *(end for _, end in tokens)], [*(start for start, _ in tokens), len(fragment)]
    gaps = (fragment[start:end].strip() for start, end in zip(gap_starts, gap_ends, strict=True))
    return [gap.decode() for gap in gaps if gap]


def delete_spans(layout: Layout, spans: Iterable[Span]) -> list[Edit]:
    """Return edits that delete `spans`, which may nest, except for their comments."""
    source, merged = layout.source, list[Span]()
    for start, end in sorted(spans):
        if merged and not source[merged[-1][1] : start].strip():
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return [_delete_span(layout, start, end) for start, end in merged]


def _delete_span(layout: Layout, start: int, end: int) -> Edit:
    source = layout.source
    if comments := find_comments(source[start:end]):
        separator = layout.newline + layout.get_indent(start)
        is_line_end = source[layout.skip_spaces(end) :][:1] in b"\r\n"
        prefix = " " if source[start : start + 1].isspace() else ""
        return Edit(layout.file, start, end, prefix + separator.join(comments) + ("" if is_line_end else separator))
    edit = layout.remove_span(start, end)
    if source[edit.end - 1 : edit.end] != b"\n":
        return edit
    text_end = edit.start  # the end of the last text before the deleted lines
    while text_end and source[text_end - 1 : text_end].isspace():
        text_end -= 1
    blank_start, blank_lines = source.find(b"\n", text_end) + 1, _BLANK_LINES.match(source, edit.end)
    blank_end = blank_lines.end() if blank_lines else edit.end
    if source[layout.skip_spaces(blank_end) :][:1] == b"}" and blank_end == edit.end:
        return Edit(layout.file, blank_start, edit.end, "")
    is_after_break = blank_start < edit.start or source[text_end - 1 : text_end] == b"{"
    return Edit(layout.file, edit.start, blank_end, "") if is_after_break else edit


def find_unused_lemmas(crate: Crate, edits: Sequence[Edit]) -> list[Function]:
    """Return the private lemmas, in the files of `edits`, that are mentioned only in deleted text or in one another.

    A lemma that nothing mentioned before is a result in its own right, and is not returned.
    """
    deleted = [(edit.file, edit.start, edit.end) for edit in edits]
    files = {edit.file for edit in edits}
    added_names = {name for edit in edits if edit.owner for name in WORD.findall(edit.text)}
    functions = (function for file in sorted(files) for function in crate.get_functions(file))
    candidates = [lemma for lemma in functions if _is_private_lemma(lemma) and lemma.name not in added_names]
    indexes = {file: _index_words(text, 0, len(text)) for file, text in crate.files.items() if candidates}
    unused: list[Function] = []

    def is_unused(lemma: Function) -> bool:
        mentions = [
            (file, offset)
            for file, index in indexes.items()
            for offset in index.get(lemma.name, ())
            if not (file == lemma.file and lemma.node.contains_offset(offset))
        ]
        return bool(mentions) and all(
            any(file == deleted_file and start <= offset < end for deleted_file, start, end in deleted)
            for file, offset in mentions
        )

    while found := [lemma for lemma in candidates if lemma not in unused and is_unused(lemma)]:
        unused += found
        deleted += [(f.file, f.node.start, f.node.end) for f in found if not has_comments(crate, f)]
    return unused


def _is_private_lemma(function: Function) -> bool:
    is_trait_member = function.owner.kind == "trait" or bool(function.trait)
    return (
        function.qualifiers == ["proof"]
        and function.body.kind == "block"
        and not is_trait_member
        and all(map(is_tuning, function.attributes))
        and not any(map(is_placeholder, function.body.walk()))
    )


def has_comments(crate: Crate, function: Function) -> bool:
    """Return whether `function` contains a comment, or has one between it and the previous item."""
    source, node = crate.files[function.file], function.node
    *_, container, _ = crate.get_enclosing_nodes(function)
    start = max((item.end for item in get_members(container) if item.end <= node.start), default=container.start)
    line_end = source.find(b"\n", node.end)
    adjacent_text = source[start : node.start] + source[node.end : line_end]
    return b"//" in adjacent_text or b"/*" in adjacent_text or bool(find_comments(source[node.start : node.end]))
