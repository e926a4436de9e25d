"""Rendering of annotations as edits of the user's text.

With `activation_literals`, each numbered annotation is guarded by a call of ACTIVATION_FUNCTION on its number, so that
one compiled text represents every subset of a pool.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from verulaw.project.crate import Crate
from verulaw.project.edits import Edit, EditedFiles
from verulaw.proof.annotation import (
    ELSE,
    LOOP_CLAUSE_KINDS,
    PROOF_BLOCK,
    STEP_KINDS,
    Annotation,
    AnnotationKind,
    include_ancestors,
)
from verulaw.proof.annotation_traits import (
    format_for_exec_code,
    get_hidden_path,
    is_choose_binding,
    is_conditional_block,
    is_let_statement,
    is_use_declaration,
)
from verulaw.proof.attribute_form import AttributeForm, find_attribute_form, guard_tool_attribute
from verulaw.proof.clause_rendering import BINDING_KINDS, ClauseRenderer
from verulaw.proof.diff import format_unified_diff
from verulaw.proof.ghost import (
    ASSERTS,
    DIRECTIVES,
    find_innermost,
    find_node_path,
    get_callee_identifier,
    get_mode,
    unwrap_statement,
)
from verulaw.proof.layout import Layout, Line
from verulaw.proof.step_tree import build_step_tree, merge_branches
from verulaw.syntax import Function, Loop, Node, format_node, list_items
from verulaw.syntax.attribute_syntax import find_attribute_syntax_function
from verulaw.syntax.headers import get_header_statements
from verulaw.syntax.state_machines import is_state_machine
from verulaw.syntax.views import Assert, Let

ACTIVATION_FUNCTION = "verulaw_switch"
_CLAUSE_KINDS = frozenset({*LOOP_CLAUSE_KINDS, AnnotationKind.REQUIRES, AnnotationKind.DECREASES})
_CLAUSE_OWNERS = ("fn", "loop", "closure")
_SPACE_BEFORE_SEMICOLON = re.compile(rb"\s*(?=;)")


def render_annotations(crate: Crate, annotations: Iterable[Annotation], more: Iterable[Edit] = ()) -> EditedFiles:
    """Return the files of `crate` that `annotations` and the further edits `more` change."""
    return EditedFiles(crate.files, [*build_edits(crate, annotations), *more])


def format_annotation_diff(crate: Crate, annotations: Iterable[Annotation]) -> str:
    return format_unified_diff(crate.files, render_annotations(crate, annotations).files)


def build_edits(
    crate: Crate, annotations: Iterable[Annotation], activation_literals: Mapping[Annotation, int] | None = None
) -> list[Edit]:
    by_file: dict[str, list[Annotation]] = defaultdict(list)
    for annotation in include_ancestors(annotations):
        by_file[annotation.file].append(annotation)
    renderers = (_Renderer(crate, file, group, activation_literals or {}) for file, group in by_file.items())
    return [edit for renderer in renderers for edit in renderer.build_edits()]


def build_item_edit(crate: Crate, function: Function, text: str) -> Edit:
    """Return an edit that declares the Verus items `text` where `function` can name them without a path."""
    if machine := next(filter(is_state_machine, crate.get_enclosing_nodes(function)), None):
        return Edit(function.file, machine.end, machine.end, wrap_in_verus_macro(text))
    end = (function.owner or function.node).end
    return Edit(function.file, end, end, text if function.in_verus else wrap_in_verus_macro(text))


def wrap_in_verus_macro(items: str) -> str:
    """Return `items` in a `verus!` block, for text that is only verified and never shown."""
    return f" ::vstd::prelude::verus! {{{items}}}"


class _Renderer:
    def __init__(
        self, crate: Crate, file: str, annotations: list[Annotation], activation_literals: Mapping[Annotation, int]
    ) -> None:
        self.tree = crate.get_tree(file)
        self.layout = Layout(file, crate.files[file], wraps_lines=not activation_literals)
        self.literals = {member: f"{ACTIVATION_FUNCTION}({number})" for member, number in activation_literals.items()}
        self._clauses = ClauseRenderer(self.layout, self.literals, crate)
        self.children = build_step_tree(annotations)
        self._groups: dict[tuple[int, int, AnnotationKind], list[Annotation]] = defaultdict(list)  # by span and kind
        self._expanded_blocks: dict[int, str] = {}  # for each one-line block, the offset of `}` and its indentation
        if not activation_literals:
            merge_branches(self.children)

    def build_edits(self) -> list[Edit]:
        edits = list(self._render_annotations())
        already_indented = {edit.end for edit in edits if not edit.text.strip(" \t")}
        for offset, indent in self._expanded_blocks.items():
            if offset not in already_indented:
                edits += self.layout.insert_before(offset, [], indent)
        return _deduplicate_whitespace_edits(edits)

    def _render_annotations(self) -> Iterator[Edit]:
        clauses_by_owner: dict[tuple[int, int], list[Annotation]] = defaultdict(list)
        for annotation in self.children[None]:
            span = annotation.start, annotation.end
            if annotation.kind is AnnotationKind.MACRO_EDIT:
                yield Edit(annotation.file, *span, annotation.text, annotation)
                continue
            if annotation.kind is AnnotationKind.RESULT:  # a closure with a result type needs braces
                clauses_by_owner.setdefault(span, [])
            if owner_span := self._find_clause_owner_span(annotation):
                clauses_by_owner[owner_span].append(annotation)
            else:
                self._groups[self._choose_position(annotation)].append(annotation)
            if annotation.kind is AnnotationKind.TAIL:  # its steps and its name follow the tail expression
                self._groups[*span, AnnotationKind.AFTER].append(annotation)
        for (_, end, kind), (first, *_) in self._groups.items():
            if kind is AnnotationKind.REMOVE and first in self.literals:
                yield self.layout.insert_text(end, " }", first)
        for start, end, kind in sorted(self._groups, key=lambda key: _get_edit_precedence(*key)):
            yield from self._render_group(start, end, kind)
        for (start, end), group in clauses_by_owner.items():
            path = find_node_path(self.tree, start, end)
            owner = find_innermost(path, *_CLAUSE_OWNERS)
            if form := self._find_form(path):
                yield from self._clauses.render_spec_attribute(owner, group, form)
            else:
                yield from self._clauses.render_clauses(owner, group)

    def _find_form(self, path: Sequence[Node]) -> AttributeForm | None:
        return find_attribute_form(self.layout.source, path)

    def _choose_position(self, annotation: Annotation) -> tuple[int, int, AnnotationKind]:
        """Verus rejects a statement before a header call such as `decreases(n);`, so a step there follows the last.

        Nor may a statement separate `proof_with!` from the call that follows it.
        """
        if annotation.kind in (AnnotationKind.BEFORE, AnnotationKind.AFTER) and not get_hidden_path(annotation):
            path = find_node_path(self.tree, annotation.start, annotation.end)
            blocks = [node for node in path if node.kind == "block" and node.start < annotation.start]
            headers = get_header_statements(blocks[-1]) if blocks else []
            if headers and annotation.end <= headers[-1].end:
                return headers[-1].start, headers[-1].end, AnnotationKind.AFTER
            for statement, following in pairwise(blocks[-1].children if blocks and self._find_form(path) else ()):
                neighbour = following if annotation.kind is AnnotationKind.BEFORE else statement
                is_beside = (neighbour.start, neighbour.end) == (annotation.start, annotation.end)
                if is_beside and unwrap_statement(statement).text == "proof_with":
                    return statement.start, statement.end, AnnotationKind.BEFORE
        return annotation.start, annotation.end, annotation.kind

    def _find_clause_owner_span(self, annotation: Annotation) -> tuple[int, int] | None:
        if annotation.kind in _CLAUSE_KINDS:
            return annotation.start, annotation.end
        if annotation.kind in BINDING_KINDS and self._find_form(
            find_node_path(self.tree, annotation.start, annotation.end)
        ):
            return annotation.start, annotation.end
        if annotation.kind is AnnotationKind.REMOVE:
            path = find_node_path(self.tree, annotation.start, annotation.end)
            if any(node.kind == "clause" for node in path):
                owner = find_innermost(path, *_CLAUSE_OWNERS)
                return owner.start, owner.end
        return None

    def _render_group(self, start: int, end: int, kind: AnnotationKind) -> Iterator[Edit]:
        layout, group, path = self.layout, self._groups[start, end, kind], find_node_path(self.tree, start, end)
        first, indent = group[0], layout.get_indent(start)
        if kind is AnnotationKind.INSIDE:
            yield from self._render_inside(path, group)
        elif kind in STEP_KINDS:
            yield from self._render_beside(path, start, end, kind)
        elif kind is AnnotationKind.ITEM:
            yield from self._render_items(path, group)
        elif kind is AnnotationKind.ATTRIBUTE:
            format_attribute = guard_tool_attribute if self._find_form(path) else str
            lines = [Line(0, format_attribute(attribute.text), attribute) for attribute in group]
            yield from layout.insert_before(find_innermost(path, "fn", "loop").start, lines, indent)
        elif kind is AnnotationKind.ITERATOR:
            yield layout.insert_text(Loop(find_innermost(path, "loop")).head.start, f"{first.text}: ", first)
        elif kind is AnnotationKind.TAIL:
            yield layout.insert_text(start, f"let {first.text} = ", first)
        elif kind is AnnotationKind.RESULT:
            yield from self._clauses.render_result_name(find_innermost(path, "fn", "closure"), first)
        elif literal := self.literals.get(first):
            yield layout.insert_text(start, f"if !{literal} {{ ", first)
        else:
            yield layout.remove_span(start, end)

    def _render_items(self, path: list[Node], items: list[Annotation]) -> Iterator[Edit]:
        """Outside `verus!`, the `items` get a block of their own, under the `cfg` of the nearest function."""
        start, end, lines = items[0].start, items[0].end, []
        for item in items:
            separator = [] if is_use_declaration(item) else [Line(0, "")]
            lines += separator + self._render_step(item, 0, is_guarded=False)
        machine = next(filter(is_state_machine, path), None)
        if machine and not any(node.kind == "impl" and node.start < start for node in path):
            start, end = machine.start, machine.end  # its module imports every item of the enclosing one
        if not any(node.kind == "verus" and node.start < start for node in path):
            members = [item.node for item in list_items(self.tree)]
            function = find_attribute_syntax_function([*(node for node in members if node.start >= start), *members])
            form = AttributeForm(self.layout.source, function)
            if form.predicate or not all(map(is_use_declaration, items)):
                lines = [Line(0, ""), *form.wrap_in_macro("verus", [*lines, Line(0, "")])]
        yield from self.layout.insert_after(end, lines, self.layout.get_indent(start))

    def _render_beside(self, path: list[Node], start: int, end: int, kind: AnnotationKind) -> Iterator[Edit]:
        layout, group = self.layout, self._groups[start, end, kind]
        depth = next(depth for depth, node in enumerate(path) if depth and (node.start, node.end) == (start, end))
        anchor, parent, indent = path[depth], path[depth - 1], layout.get_indent(start)
        tail = next((annotation for annotation in group if annotation.kind is AnnotationKind.TAIL), None)
        lines = self._render_steps(self.children[tail] if tail else group, path[:depth])
        if tail:
            lines.append(Line(0, tail.bound_name, tail))
        is_unterminated = anchor.kind not in ("let", "stmt") or (anchor.kind == "stmt" and not anchor.text)
        needs_semicolon = (
            is_unterminated and not _is_block_like(anchor) and (start, end, AnnotationKind.REMOVE) not in self._groups
        )
        semicolon = ";" if kind is AnnotationKind.AFTER and (tail or needs_semicolon) else ""
        if parent.kind == "block":
            yield layout.insert_text(end, semicolon)
            yield from self._render_in_block(parent, anchor, kind, lines)
            return
        # The anchor gains braces. If it has steps on both sides, each side writes one brace.
        other_side = AnnotationKind.AFTER if kind is AnnotationKind.BEFORE else AnnotationKind.BEFORE
        writes_both = (start, end, other_side) not in self._groups
        if kind is AnnotationKind.BEFORE or writes_both:
            yield layout.insert_text(start, "{")
            yield from layout.split_line(
                start, lines if kind is AnnotationKind.BEFORE else [], indent + layout.indent_unit
            )
        if kind is AnnotationKind.AFTER or writes_both:
            yield layout.insert_text(end, semicolon)
            yield from layout.split_line(end, _indent_lines(lines) if kind is AnnotationKind.AFTER else [], indent)
            yield layout.insert_text(end, "}")

    def _render_in_block(self, block: Node, anchor: Node, kind: AnnotationKind, lines: list[Line]) -> Iterator[Edit]:
        """Insert `lines` beside `anchor`. A `block` that is on one line is expanded to several."""
        layout, outer_indent = self.layout, self.layout.get_indent(anchor.start)
        indent = outer_indent + (layout.indent_unit if layout.is_same_line(block.start, anchor.start) else "")
        if kind is AnnotationKind.BEFORE:
            yield from layout.insert_before(anchor.start, lines, indent)
        else:
            precedes_brace = layout.skip_spaces(anchor.end) == block.end - 1
            yield from layout.insert_after(anchor.end, lines, indent, outer_indent if precedes_brace else indent)
        if layout.is_same_line(block.start, block.end):
            self._expanded_blocks[block.end - 1] = outer_indent

    def _render_inside(self, path: list[Node], group: list[Annotation]) -> Iterator[Edit]:
        layout, anchor = self.layout, find_innermost(path, "block", "assert", "assert_all", "if")
        block = anchor if anchor.kind == "block" else anchor.last_child
        indent = layout.get_indent((path[-2] if path[-2].kind in ("fn", "loop") else anchor).start)
        lines = _indent_lines(self._render_steps(group, path))
        if not block and anchor.kind == "assert" and Assert(anchor).clause_list.children:  # it follows the `requires`
            yield from layout.split_line(anchor.end, [Line(0, "{"), *lines], indent)
            gap = _SPACE_BEFORE_SEMICOLON.match(layout.source, anchor.end)
            yield Edit(layout.file, anchor.end, gap.end() if gap else anchor.end, "}")
            return
        if not block:
            yield layout.insert_text(anchor.end, " else {" if anchor.kind == "if" else " {" if anchor.text else " by {")
            yield from layout.split_line(anchor.end, lines, indent)
            yield layout.insert_text(anchor.end, "}")
            return
        match block.children:
            case [*_, Node("stmt", "") as last] if not _is_block_like(last):
                yield layout.insert_text(last.end, ";")
        yield from layout.insert_before(block.end - 1, lines, indent)

    def _render_steps(self, steps: list[Annotation], path: Sequence[Node]) -> list[Line]:
        """Return the lines of `steps` as statements inside the last node of `path`."""
        if (mode := get_mode(path)) == "proof":
            return self._render_each_step(steps, 0)
        if form := self._find_form(path):
            return self._render_steps_in_macros(steps, form)
        lines: list[Line] = []
        for category, grouped in groupby(steps, key=_classify_step):
            run = list(grouped)
            if category == "let":
                lines += [self._render_ghost_variable(step, 0) for step in run]
            elif category == "proof":
                for step in run:
                    lines += [
                        Line(0, step.text, step),
                        *self._render_each_step(self.children[step], 1),
                        Line(0, "}", step),
                    ]
            elif category == "scoped" or (mode == "exec" and all(map(self._is_valid_outside_proof_block, run))):
                lines += self._render_each_step(run, 0)
            else:
                lines += [Line(0, "proof {"), *self._render_each_step(run, 1), Line(0, "}")]
        return lines

    def _render_steps_in_macros(self, steps: list[Annotation], form: AttributeForm) -> list[Line]:
        lines: list[Line] = []
        for category, run in groupby(steps, key=lambda step: _classify_step(step).replace("scoped", "plain")):
            if category == "plain":
                lines += form.wrap_in_macro("proof", self._render_each_step(run, 1))
            elif category == "let":
                lines += form.wrap_in_macro("proof_decl", [self._render_ghost_variable(step, 1) for step in run])
            else:
                for step in run:
                    lines += form.wrap_in_macro("proof", self._render_each_step(self.children[step], 1))
        return lines

    def _render_ghost_variable(self, step: Annotation, depth: int) -> Line:
        return Line(depth, format_for_exec_code(step, self._get_text(step)), step)

    def _is_valid_outside_proof_block(self, step: Annotation) -> bool:
        term = step.get_term()
        return (
            term.kind in ASSERTS or (term.kind == "call" and get_callee_identifier(term) in DIRECTIVES)
        ) and step not in self.literals

    def _render_each_step(self, steps: Iterable[Annotation], depth: int) -> list[Line]:
        return [line for step in steps for line in self._render_step(step, depth)]

    def _render_step(self, step: Annotation, depth: int, is_guarded: bool = True) -> list[Line]:
        """A step whose effect lasts to the end of its block is never guarded by an activation literal."""
        text = "{" if step.text == PROOF_BLOCK else self._get_text(step)
        body = self._render_block_body(step, depth)
        if not step.opens_block:
            lines = [Line(depth, text, step)]
        elif body:
            lines = [Line(depth, text, step), *body, Line(depth, "}", step)]
        else:
            lines = [Line(depth, _close_empty_block(step, text), step)]
        if is_guarded and step in self.literals and _is_guardable(step):
            return [Line(depth, f"if {self.literals[step]} {{", step), *lines, Line(depth, "}", step)]
        return lines

    def _get_text(self, step: Annotation) -> str:
        if step not in self.literals or not is_choose_binding(step):
            return step.text
        binding = Let(step.get_term())
        value = f"if {self.literals[step]} {{ {format_node(binding.value)} }} else {{ vstd::pervasive::arbitrary() }}"
        return f"let {binding.pattern.text} = {value};"

    def _render_block_body(self, step: Annotation, depth: int) -> list[Line]:
        children = self.children[step]
        lines = self._render_each_step((child for child in children if child.text != ELSE), depth + 1)
        else_blocks = [child for child in children if child.text == ELSE]
        match [else_step for block in else_blocks for else_step in self.children[block]]:
            case []:
                return lines
            case [branch] if is_conditional_block(branch) and branch not in self.literals:
                return [*lines, Line(depth, f"}} else {branch.text}", branch), *self._render_block_body(branch, depth)]
            case else_steps:
                else_line = Line(depth, f"}} {ELSE}", else_blocks[0])
                return [*lines, else_line, *self._render_each_step(else_steps, depth + 1)]


def _indent_lines(lines: Iterable[Line]) -> list[Line]:
    return [line._replace(depth=line.depth + 1) for line in lines]


def _deduplicate_whitespace_edits(edits: list[Edit]) -> list[Edit]:
    """Steps after one statement and steps before the next may both replace the whitespace between the two."""
    last_edits = {(edit.start, edit.end): edit for edit in edits if edit.end > edit.start and not edit.text.strip()}
    return [edit for edit in edits if edit.text.strip() or last_edits.get((edit.start, edit.end), edit) is edit]


def _is_guardable(step: Annotation) -> bool:
    """Return whether `step` keeps its effect inside an `if`. The activation literal of any other step is ignored."""
    if step.opens_block:
        return step.text not in (ELSE, PROOF_BLOCK)
    return _classify_step(step) == "plain" and step.text.endswith((";", "}"))


def _classify_step(step: Annotation) -> str:
    if is_let_statement(step):
        return "let"
    is_scoped = is_use_declaration(step) or get_hidden_path(step)
    return "proof" if step.text == PROOF_BLOCK else "scoped" if is_scoped else "plain"


def _get_edit_precedence(start: int, end: int, kind: AnnotationKind) -> tuple[int, int]:
    """At one offset, text that follows a statement comes first, inner before outer, then text that precedes one."""
    if kind in (AnnotationKind.AFTER, AnnotationKind.INSIDE):
        return 0, 2 * (end - start) + (kind is AnnotationKind.AFTER)
    return {AnnotationKind.BEFORE: 1, AnnotationKind.TAIL: 2}.get(kind, 3), start - end


def _is_block_like(statement: Node) -> bool:
    return unwrap_statement(statement).kind in ("if", "match", "loop", "block")


def _close_empty_block(step: Annotation, header: str) -> str:
    """Close the block that `header`, the text of `step`, opens. `assert(p) by {}` is shortened to `assert(p);`."""
    is_plain_assert = step.get_term().kind == "assert" and header.endswith(" by {")
    return header.removesuffix(" by {") + ";" if is_plain_assert else header + "}"
