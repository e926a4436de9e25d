"""Slicing: reduce a crate to what one function needs, so that a search round costs no more than the target does.

Items that the target cannot reach are deleted, and the remaining functions become trusted stubs. Reachability is by
identifier, through `use ... as`, and so over-approximates name resolution: same-named items all stay, as do the items
that only rustc or Verus refers to. A name that a macro builds is missed, and the slice then fails to compile.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby

from verulaw.project.crate import Crate
from verulaw.project.edits import Edit
from verulaw.project.targets import get_unchecked_reason
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.attributes import read_attributes
from verulaw.syntax.headers import get_header_statements
from verulaw.syntax.imports import Import, flatten_imports, is_import
from verulaw.syntax.state_machines import (
    get_inductive_transition,
    get_machine_members,
    get_machine_name,
    is_state_machine,
)
from verulaw.syntax.transitions import list_transitions
from verulaw.syntax.views import Datatype, Impl, Module, RawItem

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
_IDENTIFIER = re.compile(rb'\'\\?"\'|"(?:[^"\\]|\\.)*"|%s|(?:r#)?([\w\x80-\xff]+)' % _COMMENT.pattern, re.DOTALL)
_RAW_ITEM_NAME = re.compile(r"(?:\bmacro_rules!|\bgroup |\bunion )(\w+)")
# The methods that Verus's operators call.
_OPERATORS = "index has add sub mul euclidean_or_real_div euclidean_mod neg le lt ge gt bitand bitor bitxor shl shr"
_RANGE_FORMS = ("", "_full", "_from", "_to", "_inclusive", "_to_inclusive")
_IMPLICIT_METHODS = (
    "view",
    *(f"spec_{name}" for name in _OPERATORS.split()),
    *(f"spec_index_range{form}" for form in _RANGE_FORMS),
)
# The attributes of items that Verus or rustc uses although nothing names them.
_IMPLICIT_USE_ATTRIBUTE = re.compile(r"type_invariant|external_\w+_specification|panic_handler|global_allocator")
_STUB_ATTRIBUTE = "#[verifier::external_body] "
_SEMICOLON = re.compile(rb"\s*;")  # of a macro invocation
_DECLARED_TYPE = re.compile(r"\b(?:struct|enum) (\w+)")
# The start of a line that declares a function with a body, other than a spec function.
_MACRO_FUNCTION = re.compile(
    rb"^[ \t]*(?=(?:(?:pub(?:\(\w+\))?|exec|proof|broadcast|unsafe) +)*fn [^;{]*\{)", re.MULTILINE
)
# What a state machine's macro generates for each transition, from all the initial ones, and from all the others.
_TRANSITION_SUFFIXES = ("", "_enabled", "_strong", "_asserts")
_INIT_NAMES = ("init_by", "Config", "init", "case_on_init")
_NEXT_NAMES = ("next", "next_by", "next_strong", "next_strong_by", "Step", "case_on_next", "case_on_next_strong")
_BODY_REQUIRING_ATTRIBUTE = re.compile(r"via_fn|decreases_by|recommends_by|external_fn_specification")


@dataclass(eq=False)
class _SliceItem:
    """An item that is kept once all of its `types` and, if it has any, one of its `names` are reached."""

    crate: Crate
    file: str
    node: Node
    module: tuple[str, ...]
    previous_item_end: int
    parent: "_SliceItem | None"
    function: Function | None = None
    names: Collection[str] = ()
    types: Collection[str] = ()
    members: list["_SliceItem"] = field(default_factory=list)

    def _find_identifiers(self, end: int) -> set[str]:
        return {word.decode() for word in _IDENTIFIER.findall(self.crate.files[self.file], self.node.start, end)}

    @property
    def end(self) -> int:
        """The end offset of the item's text, excluding its members."""
        return members.start if (members := _get_member_list(self.node)) else self.node.end

    @property
    def is_importable(self) -> bool:
        return not self.parent and self.node.kind != "impl"

    @property
    def stub_end(self) -> int:
        return next((edit.start for edit in self.stub_edits if edit.end > edit.start), self.end)

    @cached_property
    def identifiers(self) -> set[str]:
        return self._find_identifiers(self.end)

    @cached_property
    def stub_identifiers(self) -> set[str]:
        return self._find_identifiers(self.stub_end)

    @cached_property
    def stub_edits(self) -> list[Edit]:
        """The edits after which Verus trusts the function's contract. Call-style headers are part of the contract."""
        function, source = self.function, self.crate.files[self.file]
        if self.node.kind == "item" and self.identifiers >= {"macro_rules", "verus"}:
            offsets = (match.end() for match in _MACRO_FUNCTION.finditer(source, self.node.start, self.node.end))
            return [Edit(self.file, offset, offset, _STUB_ATTRIBUTE) for offset in offsets]
        if not function or not function.body or function.mode == "spec" or _requires_body(function):
            return []
        edits = []
        if not get_unchecked_reason(self.crate, function):
            edits.append(Edit(self.file, self.node.start, self.node.start, _STUB_ATTRIBUTE))
        result = self.crate.get_text(self.file, function.result) if function.result else ""
        if "const" not in function.qualifiers and not re.search(r"\bimpl\b", result):  # rustc needs those bodies
            headers = get_header_statements(function.verbatim.body)
            start = max([function.body.start + 1, *(header.end for header in headers)])
            edits.append(Edit(self.file, start, function.body.end, " unimplemented!() }"))
        return edits

    @cached_property
    def start(self) -> int:
        """The start offset including the doc comment, because rustc rejects a doc comment without an item."""
        comments = _COMMENT.finditer(self.crate.files[self.file], self.previous_item_end, self.node.start)
        doc_comments = (comment for comment in comments if comment[0].startswith((b"///", b"/**")))
        return next((comment.start() for comment in doc_comments), self.node.start)

    @cached_property
    def imports(self) -> list[Import]:
        """The imports of a `use` item; none for a `broadcast use`."""
        paths = flatten_imports(self.node) if is_import(self.node) else []
        return [path for path in paths if not path.prefix.endswith("broadcast")]


class _Slicer:
    def __init__(self, crate: Crate) -> None:
        self.crate = crate
        self.runs: list[list[_SliceItem]] = []  # sequences of adjacent items
        self.items_by_function: dict[Function, _SliceItem] = {}
        nodes = [item.node for _, item in crate.items]
        self.type_names = {_strip_raw_prefix(node.text) for node in nodes if node.kind in ("datatype", "trait")}
        self.type_names.update(*map(_find_macro_types, nodes))
        self.machine_names = {get_machine_name(node) for node in nodes if is_state_machine(node)}
        paths = (imported.path for node in nodes if is_import(node) for imported in flatten_imports(node))
        self.import_qualifiers = {name for path in paths for name in path.split("::")[:-1]}
        self.trait_members: dict[str, set[str]] = defaultdict(set)  # with the name of the trait itself
        for trait in (node for node in nodes if node.kind == "trait"):
            parts = (trait, *Impl(trait).item_list.children)
            self.trait_members[_strip_raw_prefix(trait.text)].update(_strip_raw_prefix(part.text) for part in parts)
        self.module_names = {node.text for node in nodes if node.kind == "mod"} - self.machine_names
        for file, module in crate.modules.items():
            self._collect_items(file, crate.get_tree(file), module, None)
        self.items = [item for run in self.runs for item in run]
        self.items_by_name: dict[str, list[_SliceItem]] = defaultdict(list)
        self.items_by_type: dict[str, list[_SliceItem]] = defaultdict(list)
        self.original_names: dict[str, list[str]] = defaultdict(list)  # by `use ... as` alias
        for item in self.items:
            self._classify_item(item)
            for name in item.names:
                self.items_by_name[name].append(item)
            for name in item.types:
                self.items_by_type[name].append(item)

    def _collect_items(self, file: str, container: Node, module: tuple[str, ...], parent: _SliceItem | None) -> None:
        run: list[_SliceItem] = []
        self.runs.append(run)
        previous_end = container.start
        for node in container.children:
            if node.kind in ("verus", "mod", "attr") and not is_state_machine(node):
                inner = (Module(node).item_list, (*module, node.text)) if node.kind == "mod" else (node, module)
                self._collect_items(file, *inner, parent)
                self.runs.append(run := [])
            else:
                run.append(item := _SliceItem(self.crate, file, node, module, previous_end, parent))
                if parent:
                    parent.members.append(item)
                if node.kind == "fn" and (function := self.crate.find_function_at(file, node.start)):
                    item.function, self.items_by_function[function] = function, item
                elif members := _get_member_list(node):
                    self._collect_items(file, members, module, item)
            previous_end = node.end

    def _classify_item(self, item: _SliceItem) -> None:
        node, parent = item.node, item.parent
        if item.imports:
            for imported in (path for path in item.imports if path.alias):
                self.original_names[imported.alias].append(imported.path.rpartition("::")[2])
            for imported in item.imports:  # a name that is imported from a state machine reaches the machine
                *qualifiers, last = imported.path.split("::")
                self.original_names[imported.alias or last] += self.machine_names.intersection(qualifiers)
        elif is_state_machine(node):
            item.names = {get_machine_name(node)}
        elif parent and is_state_machine(parent.node):
            item.names, item.types = _find_machine_member_names(node, parent.node), [get_machine_name(parent.node)]
        elif node.kind == "impl":  # the members of a trait can only be called through an impl or a bound
            trait_name = _strip_raw_prefix(Impl(node).trait.text.rpartition("::")[2])
            item.names = self.trait_members.get(trait_name, ())
            item.types = self._find_own_types(Impl(node)) - {trait_name}
        elif node.kind == "item":
            header = RawItem(node).tokens.text.partition("{")[0]
            item.names = _RAW_ITEM_NAME.findall(header)[:1] or _find_macro_types(node)
        elif not _is_used_implicitly(node) and (node.text != "main" or item.module):
            exports_variants = node.kind == "datatype" and node.text in self.import_qualifiers
            variants = Datatype(node).variants if exports_variants else ()
            item.names = {_strip_raw_prefix(part.text) for part in (node, *variants)}
        if parent and parent.node.kind == "impl":
            item.types = self._find_own_types(Impl(parent.node))

    def _find_own_types(self, impl: Impl) -> set[str]:
        type_nodes = (*impl.trait.find("type"), *impl.self_type.find("type"))
        names = {_strip_raw_prefix(node.text.rpartition("::")[2]) for node in type_nodes}
        return (names - {word.text for word in impl.generics.children}) & self.type_names

    def _is_kept_independently(self, item: _SliceItem, target: Function) -> bool:
        """Return whether `item` is kept when it is reached, as opposed to only with its parent or a member."""
        if item.parent:
            return _has_optional_members(item.parent.node)
        if is_import(item.node):  # a `broadcast use` has no effect outside its module
            return not item.imports and target.module[: len(item.module)] == item.module
        return not _is_inherent_impl(item.node)

    @cached_property
    def _recursive_callers(self) -> dict[str, list[_SliceItem]]:
        """The functions with a `decreases` clause, by each identifier that they mention."""
        callers = defaultdict(list)
        for function, item in self.items_by_function.items():
            for identifier in item.identifiers if function.get_clauses("decreases") else ():
                for name in (identifier, *self.original_names.get(identifier, ())):
                    callers[name].append(item)
        return callers

    def _find_cycle_members(self, target: Function) -> set[_SliceItem]:
        """Return `target` and the functions that may call it back. Verus needs their bodies to check termination."""
        members, names = {self.items_by_function[target]}, [_strip_raw_prefix(target.name)]
        for name in names:
            for item in self._recursive_callers.get(name, ()):
                if item not in members and item.function and item.function.mode == target.mode:
                    members.add(item)
                    names.append(_strip_raw_prefix(item.node.text))
        return members

    def _find_kept_items(
        self, target: Function, mentioned: Iterable[str], unstubbed: set[_SliceItem]
    ) -> set[_SliceItem]:
        kept: set[_SliceItem] = set()
        reached: set[str] = set()
        worklist = [_strip_raw_prefix(name) for name in (*mentioned, *_IMPLICIT_METHODS, "*")]

        def keep_item(item: _SliceItem) -> None:
            if item not in kept:
                kept.add(item)
                worklist.extend(item.identifiers if item in unstubbed else item.stub_identifiers)
                if item.node.kind in ("datatype", "trait"):
                    worklist.append(_strip_raw_prefix(item.node.text))
                for related in filter(None, (item.parent, *(() if _has_optional_members(item.node) else item.members))):
                    keep_item(related)

        def keep_reached_items(items: Iterable[_SliceItem]) -> None:
            for item in items:
                is_named = not item.names or not reached.isdisjoint(item.names)
                if is_named and reached.issuperset(item.types) and self._is_kept_independently(item, target):
                    keep_item(item)

        keep_item(self.items_by_function[target])
        if _requires_body(target):  # its obligations come from the function that names it
            worklist += [_strip_raw_prefix(item.node.text) for item in self._recursive_callers.get(target.name, ())]
        keep_reached_items(item for item in self.items if not item.names)
        while worklist:
            if (name := worklist.pop()) not in reached:
                reached.add(name)
                worklist.extend(self.original_names.get(name, ()))
                keep_reached_items([*self.items_by_name.get(name, ()), *self.items_by_type.get(name, ())])
        return kept

    def compute_edits(self, target: Function, mentioned: Iterable[str]) -> Iterator[Edit]:
        unstubbed = self._find_cycle_members(target)
        kept = self._find_kept_items(target, mentioned, unstubbed)
        kept_names = {name for item in kept if item.is_importable for name in item.names}
        for run in self.runs:
            if run and run[0].parent and run[0].parent not in kept:
                continue
            for is_kept, group in groupby(run, key=lambda item: item in kept or bool(item.imports)):
                items = list(group)
                if not is_kept:
                    semicolon = _SEMICOLON.match(self.crate.files[items[0].file], end := items[-1].node.end)
                    yield Edit(items[0].file, items[0].start, semicolon.end() if semicolon else end, "")
                    continue
                for item in items:
                    if item.imports:
                        yield from self._remove_deleted_imports(item, kept_names)
                    elif item not in unstubbed:
                        yield from item.stub_edits

    def compute_spans(self, target: Function) -> Iterator[tuple[str, int, int]]:
        unstubbed = self._find_cycle_members(target)
        kept = self._find_kept_items(target, (), unstubbed)
        for item in kept:
            yield item.file, item.node.start, item.end if item in unstubbed else item.stub_end
        modules = {item.module for item in kept}
        use_items = (item for item in self.items if item.imports and item.module in modules)
        yield from ((item.file, item.node.start, item.end) for item in use_items)

    def _remove_deleted_imports(self, item: _SliceItem, kept_names: set[str]) -> Iterator[Edit]:
        def is_deleted(path: str) -> bool:
            *qualifiers, last = path.replace("r#", "").split("::")
            names = [*(name for name in qualifiers if name in self.type_names or name in self.machine_names), last]
            own_names = [
                name for name in names if any(named.is_importable for named in self.items_by_name.get(name, ()))
            ]
            is_foreign = path.startswith(("vstd::", "std::", "core::"))
            return not is_foreign and any(
                name not in kept_names and name not in self.module_names for name in own_names
            )

        remaining = [imported for imported in item.imports if not is_deleted(imported.path)]
        if len(remaining) < len(item.imports):
            yield Edit(item.file, item.start, item.node.end, " ".join(map(str, remaining)))


def _strip_raw_prefix(name: str) -> str:
    return name.removeprefix("r#")


def _find_macro_types(node: Node) -> list[str]:
    """Return the types that the arguments of the macro invocation `node` declare."""
    return _DECLARED_TYPE.findall(RawItem(node).tokens.text) if (node.kind, node.text) == ("item", "macro") else []


def _get_member_list(node: Node) -> Node:
    if is_state_machine(node):
        return get_machine_members(node)
    return Impl(node).item_list if node.kind in Impl.kinds else NONE


def _has_optional_members(node: Node) -> bool:
    return _is_inherent_impl(node) or is_state_machine(node)


def _find_machine_member_names(member: Node, machine: Node) -> Collection[str]:
    """Return the names that reach `member`; none if it always stays. A transition stays with its inductive lemma."""
    transition = get_inductive_transition(member) if member.kind == "fn" else next(iter(list_transitions([member])), "")
    if transition:
        is_initial = list_transitions(get_machine_members(machine).children).get(transition) == "init"
        own_names = [transition + suffix for suffix in _TRANSITION_SUFFIXES] + [member.text] * (member.kind == "fn")
        return [*own_names, *(_INIT_NAMES if is_initial else _NEXT_NAMES)]
    is_invariant = any(attribute.path == "invariant" for attribute in read_attributes(member))
    return [member.text] if member.kind == "fn" and not is_invariant else []


def _is_used_implicitly(node: Node) -> bool:
    return any(_IMPLICIT_USE_ATTRIBUTE.search(attribute.path) for attribute in read_attributes(node))


def _requires_body(function: Function) -> bool:
    """Return whether `function` is the target of a `via` clause or the specification of an external function."""
    attributes = read_attributes(function.node)
    return any(_BODY_REQUIRING_ATTRIBUTE.search(attribute.path) and not attribute.arguments for attribute in attributes)


def _is_inherent_impl(node: Node) -> bool:
    return node.kind == "impl" and not Impl(node).trait


_get_slicer = lru_cache(maxsize=4)(_Slicer)


def compute_dependency_spans(crate: Crate, function: Function) -> Iterator[tuple[str, int, int]]:
    """Yield the spans on which the verification of `function` depends: its own text, definitions and contracts."""
    return _get_slicer(crate).compute_spans(function)


def compute_slice_edits(crate: Crate, function: Function, mentioned: Collection[str]) -> list[Edit]:
    """Return edits that keep `function` and what it and the identifiers `mentioned` reach; for search runs only."""
    target = crate.find_function_at(function.file, function.node.start)
    assert target, "`function` does not belong to `crate`"
    return list(_get_slicer(crate).compute_edits(target, mentioned))
