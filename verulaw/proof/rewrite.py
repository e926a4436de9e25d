"""A rewrite of an existing proof: some elements go, and annotations take their position."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from verulaw.project.crate import Crate
from verulaw.project.edits import Edit
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.annotation_traits import get_identifiers
from verulaw.proof.deletion import build_deletion_edits
from verulaw.proof.elements import ProofElement
from verulaw.proof.ghost import ASSERTS
from verulaw.proof.layout import Layout, Line
from verulaw.proof.render import build_edits
from verulaw.syntax import Function, Loop, Node

Option = tuple[Annotation, ...]


@dataclass(frozen=True, eq=False)
class Rewrite:
    description: str  # a noun phrase for the report, in the singular
    removed: tuple[ProofElement, ...] = ()
    replaced: ProofElement | None = None  # the first of `annotations` takes its position
    annotations: tuple[Annotation, ...] = ()
    # The same change as annotations that keep each of the user's assertions, as `prove` requires; empty if none do.
    additive_form: tuple[Annotation, ...] = ()
    compiled_form: tuple[Annotation, ...] = ()  # stands for `annotations` under activation literals, if it differs

    @property
    def elements(self) -> tuple[ProofElement, ...]:
        return (self.replaced, *self.removed) if self.replaced else self.removed

    @property
    def members(self) -> tuple[Annotation, ...]:
        """The members of the compiled pool whose activation literals are true while this rewrite is applied."""
        return (*(element.removal for element in self.elements), *(self.compiled_form or self.annotations))


@dataclass(frozen=True, eq=False)
class RewriteTemplate:
    """A rewrite with `options`, such as premises, of which the solver selects a minimal set that proves `goal`."""

    base: Rewrite  # with no option and no final text
    goal: Annotation
    options: tuple[Option, ...]
    instantiate: Callable[[Sequence[Option]], Rewrite]

    @property
    def members(self) -> tuple[Annotation, ...]:
        return (*self.base.members, *(member for option in self.options for member in option))

    def drop_options(self, rejected: Collection[Annotation]) -> "RewriteTemplate":
        """Return the template without the options that have a `rejected` member."""
        options = tuple(option for option in self.options if not any(member in rejected for member in option))
        return self if options == self.options else replace(self, options=options)


def build_removal(element: ProofElement, is_additive: bool = False) -> Rewrite:
    noun = "loop clause" if element.is_clause else "step"
    return Rewrite(f"removed {noun}", (element,), additive_form=(element.removal,) * is_additive)


def build_replacement(function: Function, element: ProofElement, text: str, origin: str) -> Annotation:
    """Return the annotation that renders `text` as a statement before `element`, or as a clause of its loop."""
    kind, anchor = AnnotationKind.BEFORE, element.node
    for loop in function.verbatim.body.find("loop") if element.is_clause else ():
        for clause in Loop(loop).clauses.children:
            if any(part is element.node for part in clause.children):
                kind, anchor = AnnotationKind(clause.text), loop
    return Annotation(kind, function.file, anchor.start, anchor.end, text, origin=origin)


def read_dedented_text(layout: Layout, node: Node, edits: Iterable[tuple[int, int, str]] = ()) -> str:
    """Return the text of `node`, with `edits` (start, end, text), as an annotation has it: four spaces a level."""
    source = layout.source[node.start : node.end]
    for start, end, text in sorted(edits, reverse=True):
        source = source[: start - node.start] + text.encode() + source[end - node.start :]
    first_row, *rows = source.decode().replace("\r\n", "\n").split("\n")
    base_indent = layout.get_indent(node.start)
    for index, row in enumerate(rows):
        text = row.lstrip(" \t")
        indent = row[: len(row) - len(text)].removeprefix(base_indent)
        rows[index] = indent.replace(layout.indent_unit, "    ") + text if text else ""
    return "\n".join([first_row, *rows])


def build_rewrite_edits(
    crate: Crate, function: Function, rewrites: Collection[Rewrite], *, deletes_variables: bool
) -> tuple[list[Edit], list[Edit]]:
    """Return the edits that apply `rewrites`, and edits that only delete what those delete or replace."""
    layout = Layout(function.file, crate.files[function.file])
    removed = [element for rewrite in rewrites for element in rewrite.removed]
    replaced = {rewrite.replaced: rewrite.annotations[0] for rewrite in rewrites if rewrite.replaced}
    annotations = [annotation for rewrite in rewrites for annotation in rewrite.annotations]
    read_names = frozenset().union(*map(get_identifiers, annotations))

    def delete_elements(elements: Collection[ProofElement]) -> list[Edit]:
        return build_deletion_edits(
            crate, function, elements, deletes_variables=deletes_variables, replaced=replaced, read_names=read_names
        )

    inserted = build_edits(crate, (annotation for annotation in annotations if annotation not in replaced.values()))
    replacements = (_replace_element(layout, element, annotation) for element, annotation in replaced.items())
    return [*inserted, *delete_elements(removed), *replacements], delete_elements([*removed, *replaced])


def _replace_element(layout: Layout, element: ProofElement, annotation: Annotation) -> Edit:
    lines, start = [Line(0, annotation.text)], element.node.start
    if element.is_in_code and annotation.get_term().kind not in ASSERTS:
        lines = [Line(0, "proof {"), Line(1, annotation.text), Line(0, "}")]
    text = "".join(edit.text for edit in layout.split_line(start, lines, layout.get_indent(start)))
    return Edit(layout.file, start, element.node.end, text.strip(), annotation)
