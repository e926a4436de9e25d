"""Find new proof text that depends on a function that fails or that holds `assume` or `admit()`."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation
from verulaw.search.annotated_crate import build_annotated_crate
from verulaw.search.dependencies import (
    DependencyGraph,
    Failures,
    get_dependency_graph,
    is_assumption,
    is_module_broadcast,
)
from verulaw.semantics.call_graph import Reference
from verulaw.syntax import Function
from verulaw.syntax.imports import is_import

_NO_FAILURES = Failures()


def find_untrusted_annotations(
    crate: Crate, vstd: Path | None, annotations: Collection[Annotation], failures: Failures = _NO_FAILURES
) -> dict[Annotation, str]:
    """Return each of `annotations` that has such a dependency, with the reason. Recursive calls are exempt.

    Names are resolved in the annotated crate, so new lemmas, imports and broadcast groups are followed too.
    """
    if not annotations or not (failures or get_dependency_graph(crate, vstd).may_have_assumptions):
        return {}
    annotated = build_annotated_crate(crate, vstd, tuple(annotations))
    graph, find_annotation = annotated.dependencies, annotated.find_annotation
    originals = {function: annotated.find_original(function) for function in annotated.crate.functions}
    failing = frozenset(function for function, original in originals.items() if original in failures.functions)
    modified = {crate.find_function_at(annotation.file, annotation.start) for annotation in annotations}
    changed = [function for function, original in originals.items() if not original or original in modified]
    failures = replace(failures, functions=failing)
    reasons: dict[Annotation, str] = {}
    for user, references in _get_changed_references(graph, annotated.crate, changed):
        added = [reference for reference in references if find_annotation(user.file, reference.offset)]
        for offset, reason in _explain_references(graph, user, added, failures):
            if annotation := find_annotation(user.file, offset):
                reasons[annotation] = reason
    return reasons


def _explain_references(
    graph: DependencyGraph, user: Function, references: list[Reference], failures: Failures
) -> Iterator[tuple[int, str]]:
    """Yield the offset and the reason for each of `references` in `user` that cannot be trusted."""
    callees = [callee for _, callee, _ in references if callee and callee is not user and callee.mode != "exec"]
    chains = graph.find_untrusted_chains(callees, failures, user, {})
    for reference in references:
        if reference.function in callees and reference.function in chains:
            yield reference.offset, f"it uses {chains[reference.function]}"
        elif is_assumption(reference):
            yield reference.offset, "it uses a macro that holds `assume` or `admit()`"
    for offset, name in graph.find_failing_item_uses(user, failures):
        yield offset, f"it uses `{name}`, which does not verify"


def _get_changed_references(
    graph: DependencyGraph, crate: Crate, changed: Iterable[Function]
) -> Iterator[tuple[Function, list[Reference]]]:
    """Yield the references in each `changed` function and in each module-level `broadcast use`, with their context."""
    for function in changed:
        yield function, [ref for ref in graph.get_references(function, {}) if not is_module_broadcast(ref, function)]
    for file, item in crate.items:
        if is_import(item.node):
            context = replace(graph.symbol_table.make_context(("crate", *item.module)), file=file)
            if references := graph.call_graph.find_references(item.node, context):
                yield context, references
