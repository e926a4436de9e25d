"""The annotations that a rewritten file, a single function or a fragment adds, anchored in the original."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation, AnnotationKind, include_ancestors
from verulaw.proof.equivalence import is_tuning, normalise_syntax
from verulaw.proof.extraction.clauses import ClauseExtractor, quote_node
from verulaw.proof.extraction.collector import Anchor, AnnotationCollector, Difference
from verulaw.proof.extraction.function_body import FunctionExtractor
from verulaw.proof.extraction.recovery import ParsedCandidate, parse_candidate
from verulaw.proof.ghost import WORD
from verulaw.proof.guard import filter_annotations
from verulaw.proof.guard.forms import analyse_form
from verulaw.proof.outline import (
    CONTAINERS,
    OutlineEntry,
    build_outline,
    get_header_key,
    pair_entries,
)
from verulaw.syntax import NONE, Function, Node, ParseError
from verulaw.syntax.attribute_syntax import get_cfg_predicate
from verulaw.syntax.attributes import get_attribute_texts
from verulaw.syntax.function import get_members
from verulaw.syntax.imports import Import, flatten_imports, is_import
from verulaw.syntax.views import Impl, Parameter, RawItem


@dataclass(frozen=True)
class LocalGlob:
    """A glob import inside a function of the candidate. Extraction hoists it to the module, where items shadow it."""

    glob: Import
    function: Node  # in the original
    candidate_offset: int


@dataclass(frozen=True)
class ExtractedAnnotations:
    annotations: tuple[Annotation, ...]  # all allowed by the guard; a block precedes the steps in it
    differences: tuple[Difference, ...]  # in the candidate's order, followed by the text that it lacks
    globs: tuple[LocalGlob, ...] = ()
    candidate_offsets: Mapping[Annotation, int] = field(default_factory=dict, compare=False)


def extract_annotations(
    crate: Crate, target: Function | str, candidate: str, *, origin: str = "", contracts: bool = False
) -> ExtractedAnnotations:
    """Return what `candidate` adds to `target`, a function or a file name. No `candidate` raises an exception.

    For a function, the result has its own annotations, the new items that they reference, and `decreases` clauses
    for the ghost functions of its file; changes to other code are ignored.
    """
    file, function = (target, None) if isinstance(target, str) else (target.file, target)
    try:
        parsed = parse_candidate(candidate, crate.get_tree(file))
    except ParseError as error:
        return ExtractedAnnotations((), (Difference(file, 0, error.offset, f"it does not parse: {error}"),))
    collector = AnnotationCollector(file, parsed.source, origin)
    extractor = _FileExtractor(crate, function, parsed, collector)
    extractor.compare_files()
    allowed, rejected = filter_annotations(
        crate, _drop_unreferenced(collector, keeps_items=function is None), contracts=contracts
    )
    differences = collector.differences + [
        Difference(file, annotation.start, collector.annotations[annotation], reason)
        for annotation, reason in rejected.items()
        if annotation.parent not in rejected
    ]
    differences.sort(key=lambda difference: (difference.candidate_offset < 0, difference.candidate_offset))
    if first_error := parsed.first_error:
        differences.insert(0, Difference(file, 0, first_error.offset, f"it does not parse: {first_error}"))
    return ExtractedAnnotations(tuple(allowed), tuple(differences), tuple(extractor.globs), collector.annotations)


def _drop_unreferenced(collector: AnnotationCollector, keeps_items: bool) -> tuple[Annotation, ...]:
    """Return the annotations without unreferenced optional variables and, unless `keeps_items`, unreferenced items."""
    definitions: dict[str, list[Annotation]] = {}
    pending: list[Annotation] = []
    for annotation in collector.annotations:
        root = annotation.root
        names: list[str] = []
        if root.kind is AnnotationKind.ITEM and not keeps_items:
            form = analyse_form("item", root.text)
            names = [node.text for node in (*form.items, *form.methods) if node.kind != "mod"]
        elif root in collector.optional:
            form = analyse_form("step", root.text)
            names = [*form.declared, *form.assigned]
        for name in names:
            definitions.setdefault(name, []).append(annotation)
        if not names and root not in collector.optional:
            pending.append(annotation)
    referenced = set()
    while pending:
        referenced.add(annotation := pending.pop())
        pending += [definition for word in WORD.findall(annotation.text) for definition in definitions.pop(word, ())]
    return include_ancestors(annotation for annotation in collector.annotations if annotation in referenced)


def _get_qualified_name(entry: OutlineEntry) -> Hashable:
    return entry.owner.text if entry.owner else "", entry.node.kind, entry.node.text


def _get_interface(entry: OutlineEntry) -> Hashable:
    function = Function(entry.node)
    parameter_types = tuple(Parameter(parameter).type_ for parameter in function.parameters)
    postconditions = () if function.mode == "exec" else tuple(function.get_clauses("ensures"))
    return function.mode, parameter_types, function.result_type, postconditions


def _get_imports(entries: Iterable[OutlineEntry]) -> set[tuple[tuple[str, ...], Import]]:
    return {
        (entry.module, import_) for entry in entries if is_import(entry.node) for import_ in flatten_imports(entry.node)
    }


class _FileExtractor:
    def __init__(
        self, crate: Crate, target: Function | None, parsed: ParsedCandidate, collector: AnnotationCollector
    ) -> None:
        self.parsed = parsed
        self.collector = collector
        self.old_entries = list(build_outline(crate.get_tree(collector.file)))
        self.new_entries = list(build_outline(parsed.items))
        old_functions = (entry for entry in self.old_entries if entry.node.kind == "fn")
        self.target = next((entry for entry in old_functions if target and entry.node.start == target.node.start), None)
        new_functions = [Function(entry.node) for entry in self.new_entries if entry.node.kind == "fn"]
        self.lemma_names = {f.name for f in (*crate.functions, *new_functions) if f.mode == "proof"}
        self.pairs = pair_entries(self.old_entries, self.new_entries)
        self.globs: list[LocalGlob] = []
        self._new_block = NONE  # the latest `verus!` block that the original lacks
        self.imports = _get_imports(self.old_entries)
        self.old_modules = {entry.module: entry.module for entry in self.old_entries}  # by the candidate's module

    def compare_files(self) -> None:
        if self.parsed.fragment and self.target:
            extractor = FunctionExtractor(self.collector, self.lemma_names, is_fragment=True)
            extractor.compare_fragment(Function(self.target.node), self.parsed.fragment)
            self._hoist_local_items(self.target)
            return
        self._pair_moved_items()
        for old, new in self.pairs.items():
            self._compare_items(old, new.node)
        paired = set(self.pairs.values())
        for new in self.new_entries:
            if new not in paired:
                self._add_entry(new)
        if not self.target:
            self._report_dropped_items()
        elif self.target not in self.pairs:
            self.collector.add_difference(self.target.node, NONE, f"`{self.target.node.text}` is dropped")

    def _pair_moved_items(self) -> None:
        """Pair the items that the candidate has moved or renamed."""
        keys: list[Callable[[OutlineEntry], Hashable]] = [
            _get_qualified_name,
            lambda entry: (entry.node.kind, entry.node.text),
            _get_interface,
        ]
        for key in keys:
            kinds = ("fn",) if key is _get_interface else ("fn", "datatype", "const", "alias")
            paired = set(self.pairs.values())
            old_entries = [entry for entry in self.old_entries if entry not in self.pairs and entry.node.kind in kinds]
            if self.target and key is not _get_qualified_name:
                old_entries = [entry for entry in old_entries if entry is self.target]
            old_entries.sort(key=lambda entry: entry is not self.target)
            new_entries = [entry for entry in self.new_entries if entry not in paired and entry.node.kind in kinds]
            for old, new in pair_entries(old_entries, new_entries, key).items():
                self.pairs[old] = new
                if old.context != new.context and not self.target:
                    reason = f"`{old.node.text}` is moved, or its enclosing item is changed"
                    self.collector.add_difference(old.node, new.node, reason)
                if old is self.target:
                    self.old_modules[new.module] = old.module

    def _compare_items(self, entry: OutlineEntry, new: Node) -> None:
        old = entry.node
        if old.kind in CONTAINERS or old == new:
            return
        if self.target and entry is not self.target:
            if old.kind == "fn" and Function(old).mode != "exec":
                extractor = ClauseExtractor(self.collector, is_fragment=True)
                extractor.compare_measures(old, Function(old).clauses, Function(new).clauses)
        elif old.kind == "fn":
            FunctionExtractor(self.collector, self.lemma_names).compare_functions(Function(old), Function(new))
            self._hoist_local_items(entry)
        elif normalise_syntax(old) != normalise_syntax(new):
            self.collector.add_difference(old, new, f"`{old.text}` is changed")

    def _hoist_local_items(self, function: OutlineEntry) -> None:
        """Move the functions and glob imports that the candidate declares inside `function` to its module."""
        collector = self.collector
        collector.renames.clear()
        while collector.nested_functions:
            self._add_item(function.owner or function.node, collector.nested_functions.pop(0))
        while collector.globs:
            glob, item = collector.globs.pop()
            self.globs.append(LocalGlob(glob, function.node, item.start))
            self._add_import(function.module, glob, item)

    def _get_module_anchor(self, module: tuple[str, ...]) -> Node:
        """Return the item of the original after which a new item of `module` is inserted."""
        if self.target and self.target.module == module:
            return self.target.owner or self.target.node
        return self._last_items.get(module, NONE)

    @cached_property
    def _last_items(self) -> dict[tuple[str, ...], Node]:
        """The last item of each module, inside `verus!` if there is one."""
        entries = [entry for entry in self.old_entries if not entry.owner]
        entries.sort(key=lambda entry: entry.in_verus and entry.node.kind != "attr")
        return {entry.module: entry.node for entry in entries}

    def _add_entry(self, new: OutlineEntry) -> None:
        node, collector = new.node, self.collector
        if new.module not in self.old_modules and not self.target:
            return  # a new module is extracted as one item
        module = self.old_modules.get(new.module, self.target.module if self.target else ())
        if new.owner and not self._find_old_container(new.owner):
            self._add_method(new.owner, node, module)
        elif is_import(node):
            for import_ in flatten_imports(node):
                self._add_import(module, import_, node)
        elif node.kind == "attr" and is_tuning(node.text):
            self._add_inner_attribute(node)
        elif node.kind == "attr" and node.text.startswith("#[cfg(") and new.ancestors[-1:] == (self._new_block,):
            pass  # `_add_container` has checked it
        elif node.kind in CONTAINERS:
            self._add_container(node, module)
        elif not (node.kind == "fn" and is_empty_main(Function(node))):
            self._add_item(self._choose_item_anchor(new, module), node)
        if collector.nested_functions or collector.globs:
            self._hoist_local_items(next(entry for entry in self.old_entries if entry.module == module))

    def _find_old_container(self, container: Node) -> Node:
        """Return the original's non-empty impl or trait with the same header as `container`, or NONE."""
        nodes = (entry.node for entry in self.old_entries)
        same_name = (node for node in nodes if (node.kind, node.text) == (container.kind, container.text))
        header_key = get_header_key(container)
        return next((node for node in same_name if get_header_key(node) == header_key and get_members(node)), NONE)

    def _choose_item_anchor(self, new: OutlineEntry, module: tuple[str, ...]) -> Node:
        if new.owner:
            return get_members(self._find_old_container(new.owner))[-1]
        words = set(WORD.findall(self.collector.get_source_text(new.node.start, new.node.end)))
        if self.target and self.target.owner and words & {"self", "Self"} and new.node.kind == "fn":
            return self.target.node
        return self._get_module_anchor(module)

    def _add_container(self, node: Node, module: tuple[str, ...]) -> None:
        anchor = self._get_module_anchor(module)
        if node.kind == "verus":
            self._new_block = node
            functions = (Function(entry.node) for entry in self.old_entries if entry.node.kind == "fn")
            allowed = {f"#[cfg({get_cfg_predicate(function.clauses)})]" for function in functions}
            attributes = {text for text in get_attribute_texts(node) if not is_tuning(text)}
            if node.text not in ("verus", "vstd::prelude::verus") or not attributes <= allowed:
                self.collector.add_difference(NONE, node, f"the new `{node.text}!` block is not a plain `verus! {{ }}`")
        elif node.kind == "mod":
            if not self.target:
                self._add_item(anchor, node)
        elif not self._find_old_container(node) and (
            node.kind == "trait" or Impl(node).trait or Impl(node).attribute_list.children
        ):
            self.collector.add_difference(anchor, node, f"the new `{node.kind}` of `{node.text}` is not proof text")

    def _add_method(self, owner: Node, method: Node, module: tuple[str, ...]) -> None:
        """Extract a member of an impl that the original lacks, in an impl of its own."""
        collector, anchor = self.collector, self._get_module_anchor(module)
        if owner.kind == "impl" and not Impl(owner).trait:
            header = collector.get_source_text(owner.start, Impl(owner).item_list.start)
            body = collector.get_source_text(method.start, method.end).replace("\n", "\n    ")
            collector.add_annotation(
                Anchor(AnnotationKind.ITEM, anchor), f"{header} {{\n    {body}\n}}", method, is_ordered=True
            )
        else:
            collector.add_difference(anchor, method, f"the new `{method.text}` changes the meaning of a trait")

    def _add_import(self, module: tuple[str, ...], new: Import, item: Node) -> None:
        if (module, new) not in self.imports:
            self.imports.add((module, new))
            uses = [entry.node for entry in self.old_entries if entry.module == module and is_import(entry.node)]
            anchor = uses[-1] if uses and not new.prefix else self._get_module_anchor(module)
            self.collector.add_annotation(Anchor(AnnotationKind.ITEM, anchor), str(new), item)

    def _add_inner_attribute(self, attribute: Node) -> None:
        """Move a `loop_isolation` attribute of the file or module to each function that has a loop."""
        text = attribute.text.replace("#!", "#", 1)
        for old in [self.target] if self.target else self.old_entries:
            if "loop_isolation" in text and old.in_verus and old.node.kind == "fn" and old.node.find("loop"):
                self.collector.add_annotation(Anchor(AnnotationKind.ATTRIBUTE, old.node), text, attribute)

    def _add_item(self, preceding_item: Node, node: Node) -> None:
        collector, anchor, function = self.collector, Anchor(AnnotationKind.ITEM, preceding_item), Function(node)
        if node.kind != "fn" or function.mode != "proof" or function.body.kind != "block":
            collector.add_annotation(anchor, collector.get_source_text(node.start, node.end), node, is_ordered=True)
            return
        header = collector.get_source_text(node.start, function.body.start) + "\n{"
        if rejection := analyse_form("item", header).rejection:  # without its attributes, it may still be proved
            collector.add_difference(preceding_item, node, rejection)
            header = collector.get_source_text(function.qualifier_list.start, function.body.start) + "\n{"
        body_anchor = Anchor(
            AnnotationKind.INSIDE, preceding_item, collector.add_annotation(anchor, header, node, is_ordered=True)
        )
        collector.add_steps(body_anchor, function.body.children, has_value=bool(function.result))

    def _report_dropped_items(self) -> None:
        """A whole file must keep every item and import, and their order relative to macro definitions."""
        collector, new_imports = self.collector, _get_imports(self.new_entries)
        container_keys = {entry.key for entry in self.new_entries if entry.node.kind in CONTAINERS}
        for old in self.old_entries:
            node = old.node
            if is_import(node):
                for import_ in flatten_imports(node):
                    if import_.prefix != "broadcast" and (old.module, import_) not in new_imports:
                        collector.add_difference(node, NONE, f"`{import_}` is dropped")
            elif old not in self.pairs and old.key not in container_keys and not is_tuning(node.text):
                description = quote_node(node) if node.kind == "item" else f"`{node.text}`"
                collector.add_difference(node, NONE, f"{description} is dropped")
        if moved := _find_item_moved_past_macro(self.old_entries, self.pairs):
            collector.add_difference(moved.node, self.pairs[moved].node, f"`{moved.node.text}` is moved past a macro")


def is_empty_main(function: Function) -> bool:
    has_interface = function.attributes or function.clauses.children or function.parameters
    return function.name == "main" and function.body == Node("block") and not has_interface


def _find_item_moved_past_macro(
    old_entries: Iterable[OutlineEntry], pairs: dict[OutlineEntry, OutlineEntry]
) -> OutlineEntry | None:
    """A macro is in scope only after its definition, so no item may move to the other side of one."""
    paired = [entry for entry in old_entries if entry in pairs]
    items = [entry for entry in paired if entry.node.kind not in CONTAINERS and not is_import(entry.node)]
    for macro in (entry for entry in paired if _defines_macros(entry.node)):
        for item in items:
            if (item.node.start < macro.node.start) != (pairs[item].node.start < pairs[macro].node.start):
                return item
    return None


def _defines_macros(node: Node) -> bool:
    if node.kind == "mod":
        return any("macro_use" in attribute for attribute in get_attribute_texts(node))
    return node.kind == "item" and "macro_rules" in RawItem(node).tokens.text
