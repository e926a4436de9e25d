"""Conversion of a candidate's ghost statements to annotations, one each, and the record of all other differences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from verulaw.limits import LIMITS
from verulaw.proof.annotation import ELSE, Annotation, AnnotationKind
from verulaw.proof.equivalence import is_tuning
from verulaw.proof.formatting import dedent_text
from verulaw.proof.ghost import ASSERTS, get_assert_body, strip_semicolon, unwrap_statement
from verulaw.proof.guard.forms import analyse_form
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.imports import Import, flatten_imports, is_import
from verulaw.syntax.printer import format_condition
from verulaw.syntax.terms import substitute_names
from verulaw.syntax.views import If


@dataclass(frozen=True)
class Difference:
    """A change in a candidate that is not an annotation, and is therefore never applied."""

    file: str
    offset: int  # in the original
    candidate_offset: int  # in the candidate's UTF-8 bytes; -1 for text that the candidate lacks
    reason: str


class Anchor(NamedTuple):
    kind: AnnotationKind
    node: Node
    parent: Annotation | None = None


@dataclass
class AnnotationCollector:
    """The annotations and differences extracted from one candidate so far."""

    file: str
    source: bytes  # the candidate's
    origin: str
    annotations: dict[Annotation, int] = field(default_factory=dict)  # each with its offset in the candidate
    differences: list[Difference] = field(default_factory=list)
    renames: dict[str, Node] = field(default_factory=dict)  # the original name of each variable that was renamed
    nested_functions: list[Node] = field(default_factory=list)  # ghost functions declared in the current function
    globs: list[tuple[Import, Node]] = field(default_factory=list)  # glob imports in the current function
    optional: set[Annotation] = field(default_factory=set)  # kept only if another annotation reads their variable
    _next_orders: dict[tuple[AnnotationKind, int, int, Annotation | None], int] = field(default_factory=dict)

    def add_difference(self, old: Node, new: Node, reason: str) -> None:
        self.differences.append(Difference(self.file, max(old.start, 0), new.start, reason))

    def add_annotation(self, anchor: Anchor, text: str, new: Node, *, is_ordered: bool = False) -> Annotation:
        kind, node, parent = anchor
        key, order = (kind, node.start, node.end, parent), 0
        if is_ordered:
            order = self._next_orders.get(key, 0)
            # A step that the guard will reject uses up no order, so the other steps are the same as without it.
            self._next_orders[key] = order + (kind is AnnotationKind.ITEM or not analyse_form("step", text).rejection)
        annotation = Annotation(kind, self.file, node.start, node.end, text, parent, order, self.origin)
        self.annotations.setdefault(annotation, new.start)
        return annotation

    def print_expression(self, node: Node) -> str:
        """Print `node` with the original's variable names, in a form that a block or another clause may follow."""
        return format_condition(self._restore_names(node))

    def get_source_text(self, start: int, end: int) -> str:
        """Return the candidate's text from `start` to `end`, dedented."""
        line_prefix = self.source[self.source.rfind(b"\n", 0, start) + 1 : start].decode(errors="replace")
        return dedent_text(self.source[start:end].decode(errors="replace").rstrip(), line_prefix)

    def add_steps(self, anchor: Anchor, statements: Sequence[Node], *, has_value: bool = False) -> None:
        """With `has_value`, the last of `statements` may be the value of its block."""
        for statement in statements:
            self.add_step(anchor, statement, is_value=has_value and statement is statements[-1])

    def add_step(self, anchor: Anchor, statement: Node, *, is_value: bool = False) -> Annotation | None:
        """Add the annotations for `statement`. Return the annotation if the statement is not split into several."""
        node = unwrap_statement(statement)
        is_value = is_value and not statement.text and node.kind not in (*ASSERTS, "let", "item")
        depth = len([*anchor.parent.iterate_ancestry()]) if anchor.parent else 0
        if node.kind == "fn":
            self.nested_functions.append(node)
        elif is_import(node):
            self._add_imports(anchor, node)
        elif node.kind == "unread" or (node.kind == "attr" and is_tuning(node.text)):
            pass
        elif is_value or strip_semicolon(statement).kind == "attributed":
            return self.add_annotation(anchor, self._print_statement(statement), statement, is_ordered=True)
        elif depth < LIMITS.extracted_block_depth and (header := self._print_block_header(node)):
            block = self.add_annotation(anchor, header, statement, is_ordered=True)
            self._add_block_contents(Anchor(AnnotationKind.INSIDE, anchor.node, block), node)
        else:
            text = self._print_statement(node)
            is_terminated = text.endswith(";") or (text.endswith("}") and node.kind in ("match", "macro"))
            return self.add_annotation(anchor, text if is_terminated else f"{text};", statement, is_ordered=True)
        return None

    def _add_imports(self, anchor: Anchor, item: Node) -> None:
        for import_ in flatten_imports(item):
            if import_.name == "*" and not anchor.parent:
                self.globs.append((import_, item))
            else:
                self.add_annotation(anchor, str(import_), item, is_ordered=True)

    def _print_block_header(self, node: Node) -> str:
        if node.kind == "if":
            return f"if {self.print_expression(If(node).condition)} {{"
        if node.kind == "block" and node.text in ("", "proof"):
            return "{"
        if node.kind == "assert_all" or (node.kind == "assert" and get_assert_body(node).children):
            return self._print_statement(node.with_last_child(Node("block"))).removesuffix("}")
        return ""

    def _add_block_contents(self, anchor: Anchor, node: Node) -> None:
        if node.kind != "if":
            self.add_steps(anchor, (node if node.kind == "block" else get_assert_body(node)).children)
            return
        self.add_steps(anchor, If(node).then_branch.children)
        if branch := If(node).else_branch:
            branch_anchor = Anchor(AnnotationKind.INSIDE, anchor.node, self.add_annotation(anchor, ELSE, branch))
            self.add_steps(branch_anchor, branch.children if branch.kind == "block" else [branch])

    def _print_statement(self, node: Node) -> str:
        has_empty_proof = node.kind in ASSERTS and not get_assert_body(node).children
        if has_empty_proof and node.kind == "assert" and get_assert_body(node).start >= 0:
            node = node.with_last_child(NONE)
        keeps_layout = not (has_empty_proof or self.renames) and node.find("raw", "match", "fn", "mod", "verus", "loop")
        text = self.get_source_text(node.start, node.end) if keeps_layout else format_node(self._restore_names(node))
        return re.sub(r"^let\s+(?:ghost\s+)?", "let ", text) if node.kind == "let" else text

    def _restore_names(self, node: Node) -> Node:
        return substitute_names(node, self.renames) if self.renames else node
