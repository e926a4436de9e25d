"""A crate with annotations rendered into it and parsed again, and the mapping between its functions and the user's."""

from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from verulaw.project.crate import Crate, apply_changes
from verulaw.proof.annotation import Annotation
from verulaw.proof.render import render_annotations
from verulaw.search.dependencies import DependencyGraph, get_dependency_graph
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function, Item, list_items


class AnnotatedCrate:
    def __init__(self, original: Crate, vstd: Path | None, annotations: Collection[Annotation]) -> None:
        self.original, self._vstd = original, vstd
        self.edited = render_annotations(original, annotations)

    @cached_property
    def crate(self) -> Crate:
        return apply_changes(self.original, self.edited.files) if self.edited.files else self.original

    @cached_property
    def dependencies(self) -> DependencyGraph:
        if self.crate is self.original:
            return get_dependency_graph(self.crate, self._vstd)
        return DependencyGraph(SymbolTable(self.crate, self._vstd))

    def find_original(self, function: Function) -> Function | None:
        """Return the user's function of which `function` is the copy, or None if it is new."""
        offset, owner = self.edited.trace_offset(function.file, function.node.end - 1)
        return None if owner else self.original.find_function_at(function.file, offset)

    def get_copy(self, original: Function) -> Function:
        return next(f for f in self.crate.get_functions(original.file) if self.find_original(f) is original)

    def find_annotation(self, file: str, offset: int) -> Annotation | None:
        """Return the annotation whose text contains `offset` of the annotated `file`."""
        _, owner = self.edited.trace_offset(file, offset)
        return owner if isinstance(owner, Annotation) else None

    def find_new_items(self, annotations: Collection[Annotation]) -> Iterator[tuple[str, Item]]:
        """Yield each item that one of `annotations` adds, with its file."""
        for file in sorted({annotation.file for annotation in annotations}):
            for item in list_items(self.crate.get_tree(file), self.crate.modules[file]):
                ends = (self.find_annotation(file, offset) for offset in (item.node.start, item.node.end - 1))
                if all(annotation in annotations for annotation in ends):
                    yield file, item


@lru_cache(maxsize=2)
def build_annotated_crate(crate: Crate, vstd: Path | None, annotations: tuple[Annotation, ...]) -> AnnotatedCrate:
    return AnnotatedCrate(crate, vstd, annotations)
