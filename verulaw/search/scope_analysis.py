"""Compute the scope of the baseline for a set of targets, and of the acceptance run for a set of proofs."""

from collections.abc import Collection, Iterable, Mapping

from verulaw.project.crate import Crate
from verulaw.project.targets import get_unchecked_reason
from verulaw.proof.annotation import Annotation, AnnotationKind, flatten_proofs
from verulaw.proof.annotation_traits import find_contract_owner
from verulaw.search.annotated_crate import AnnotatedCrate
from verulaw.search.dependencies import DependencyGraph
from verulaw.search.module_scope import (
    WHOLE_CRATE,
    Module,
    ModuleScope,
    build_scope,
    list_modules,
    supports_module_filter,
)
from verulaw.syntax import Function, Item
from verulaw.syntax.imports import flatten_imports, is_import


def compute_baseline_scope(
    graph: DependencyGraph, functions: Collection[Function], files: Collection[str]
) -> ModuleScope:
    """Return the scope that gives the verdicts of `functions`, of everything in `files`, and of their dependencies."""
    crate = graph.symbol_table.crate
    if set(files).issuperset(crate.modules) or not supports_module_filter(crate):
        return WHOLE_CRATE
    checked = [function for function in functions if not get_unchecked_reason(crate, function)]
    required = {module for module, names in list_modules(crate).items() if not set(names).isdisjoint(files)}
    return _add_dependencies(crate, graph, checked, required)


def compute_acceptance_scope(annotated: AnnotatedCrate, proofs: Mapping[Function, Iterable[Annotation]]) -> ModuleScope:
    """Return the scope of the new `proofs`, which are among the annotations of `annotated`.

    It is the whole crate if they change something that the queries of another module can contain.
    """
    crate, annotations = annotated.original, set(flatten_proofs(proofs))
    if not supports_module_filter(crate):
        return WHOLE_CRATE
    changed = set(proofs)
    for annotation in annotations:
        if annotation.parent or annotation.kind is AnnotationKind.ITEM:
            continue
        function = crate.find_function_at(annotation.file, annotation.start)
        if not function or find_contract_owner(crate, annotation):
            return WHOLE_CRATE
        changed.add(function)
    if any(function.mode == "spec" or "broadcast" in function.qualifiers for function in changed):
        return WHOLE_CRATE
    roots = [annotated.get_copy(function) for function in changed]
    target_modules = {function.module for function in proofs}
    for file, item in annotated.find_new_items(annotations):
        if function := annotated.crate.find_function_at(file, item.node.start):  # no other module can name it
            roots.append(function)
        elif item.module not in target_modules or not _is_local_import(crate, item):
            return WHOLE_CRATE
    return _add_dependencies(crate, annotated.dependencies, roots, set())


def _is_local_import(crate: Crate, item: Item) -> bool:
    """Return whether `item` is a private `use` or `broadcast use` in a module without submodules."""
    if not is_import(item.node) or any("pub" in imported.prefix for imported in flatten_imports(item.node)):
        return False
    return not any(
        module != item.module and module[: len(item.module)] == item.module for module in list_modules(crate)
    )


def _add_dependencies(
    crate: Crate, graph: DependencyGraph, roots: list[Function], required: set[Module]
) -> ModuleScope:
    """`graph` is that of `crate` or of an annotated copy, and contains `roots`."""
    reachable, graph_crate = graph.find_reachable(roots, {}), graph.symbol_table.crate
    modules = {function.module for function in reachable if _has_queries(graph_crate, function)}
    modules.update(use.module for function in reachable for use in graph.find_item_uses(function))
    return build_scope(crate, required | {function.module for function in roots}, modules)


def _has_queries(crate: Crate, function: Function) -> bool:
    """A spec function without a measure has none. If it lacks one, `add_stubbed_specs` adds its module."""
    if not function.file or (function.mode == "spec" and not function.get_clauses("decreases", "ensures")):
        return False
    return not get_unchecked_reason(crate, function)
