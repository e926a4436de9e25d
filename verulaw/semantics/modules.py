"""The names that each module declares and imports, collected from the syntax tree."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.attributes import split_attributes
from verulaw.syntax.imports import flatten_imports, is_import
from verulaw.syntax.paths import split_path
from verulaw.syntax.views import Datatype, Impl, Module, RawItem

ModulePath = tuple[str, ...]  # starts with `crate` or with the name of a dependency
PUBLIC: ModulePath = ()

_VISIBILITY = re.compile(r"pub\b(?:\((?:in\b ?)?([\w:#]+)\))?")
_RAW_DECLARATION = re.compile(r"(?:pub\b(?:\(.*?\))? ?)?(?:broadcast (group) |(union) |(macro_rules)!)([\w#]+)")
_EXTERN_CRATE = re.compile(r"(?:pub\b(?:\(.*?\))? ?)?extern crate (\w+)(?: as (\w+))?;")
_DECLARED_IN_MACRO = re.compile(r"\b(?:fn|struct|enum|type|const|static|trait|mod) (\w+)")


class Namespace(Enum):
    TYPE = "type"  # modules, datatypes, traits and aliases
    VALUE = "value"  # functions, constants, constructors and broadcast groups


@dataclass(frozen=True)
class Definition:
    """A named item. Two definitions are equal if they are the same item.

    `kind` is `mod`, `fn`, `datatype`, `variant`, `trait`, `alias`, `const`, `group`, or `external` for an item whose
    source is not available. `visibility` is the module within which the item can be named.
    """

    kind: str
    path: tuple[str, ...]
    visibility: ModulePath = field(default=PUBLIC, compare=False)
    node: Node = field(default=NONE, compare=False, repr=False)
    offset: int = -1  # distinguishes items of one path under different `cfg`s

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def namespace(self) -> Namespace:
        return Namespace.VALUE if self.kind in ("fn", "const", "group", "variant") else Namespace.TYPE

    @property
    def module(self) -> ModulePath:
        return self.path[: -2 if self.kind == "variant" else -1]


class UsePath(NamedTuple):
    segments: tuple[str, ...]
    visibility: ModulePath


@dataclass(eq=False)
class ModuleScope:
    """The declarations of a module, or of a block that declares items."""

    path: ModulePath
    definitions: dict[tuple[Namespace, str], list[Definition]] = field(default_factory=dict)
    imports: dict[str, list[UsePath]] = field(default_factory=dict)
    globs: list[UsePath] = field(default_factory=list)
    broadcast_uses: list[str] = field(default_factory=list)
    macro_declared_names: set[str] = field(default_factory=set)  # names that a macro invocation may declare
    macro_argument_names: set[str] = field(default_factory=set)  # the words of those invocations and their macros
    parent: "ModuleScope | None" = None  # for a block, the enclosing scope

    @property
    def names(self) -> set[str]:
        return {*(name for _, name in self.definitions), *self.imports, *self.macro_declared_names}

    def add_item(self, node: Node, macros: Mapping[str, str]) -> None:
        """Declare the item `node`. `macros` holds the text of the `macro_rules!` definitions by name."""
        header = _get_header(node)
        visibility = self._parse_visibility(header)
        if is_import(node):
            self._add_imports(node, visibility)
        elif node.kind in ("fn", "const"):
            self._define_name(node.kind, node.text, visibility, node, Namespace.VALUE)
        elif node.kind in ("mod", "trait", "alias", "datatype"):
            namespaces = (Namespace.TYPE, Namespace.VALUE) if _has_constructor(node, header) else (Namespace.TYPE,)
            self._define_name(node.kind, node.text, visibility, node, *namespaces)
        elif node.kind != "item":
            return
        elif declaration := _RAW_DECLARATION.match(header):
            if declaration[1]:
                self._define_name("group", declaration[4], visibility, node, Namespace.VALUE)
            elif declaration[2]:
                self._define_name("external", declaration[4], visibility, node, Namespace.TYPE)
        elif crate := _EXTERN_CRATE.match(header):
            segments = ("crate",) if crate[1] == "self" else ("", crate[1])
            self.imports.setdefault(crate[2] or crate[1], []).append(UsePath(segments, visibility))
        elif node.text == "macro":
            expansion = macros.get(header.partition("!")[0].rpartition("::")[2], "")
            self.macro_declared_names.update(_DECLARED_IN_MACRO.findall(f"{header} {expansion}"))
            self.macro_argument_names.update(re.findall(r"\w+", f"{header} {expansion}"))

    def _define_name(self, kind: str, name: str, visibility: ModulePath, node: Node, *namespaces: Namespace) -> None:
        offset = -1 if kind == "mod" else node.start
        definition = Definition(kind, (*self.path, name), visibility, NONE if kind in ("fn", "mod") else node, offset)
        for namespace in namespaces:
            self.definitions.setdefault((namespace, name.removeprefix("r#")), []).append(definition)

    def _add_imports(self, node: Node, visibility: ModulePath) -> None:
        for imported in flatten_imports(node):
            segments = parse_segments(imported.path)
            if imported.prefix.endswith("broadcast"):
                self.broadcast_uses.append(imported.path)
            elif imported.name == "*":
                self.globs.append(UsePath(segments[:-1], visibility))
            else:
                self.imports.setdefault(imported.name.removeprefix("r#"), []).append(UsePath(segments, visibility))

    def _parse_visibility(self, header: str) -> ModulePath:
        return parse_visibility(header, self.path)


def parse_segments(path: str) -> tuple[str, ...]:
    """Return the segments of `path`; a leading `::` gives an empty first segment."""
    return ("", *split_path(path)) if path.startswith("::") else split_path(path)


def parse_visibility(header: str, module: ModulePath) -> ModulePath:
    """Return the module within which an item of `module` that starts with `header` is visible."""
    if not (qualifier := _VISIBILITY.match(header)):
        return module
    if not qualifier[1]:
        return PUBLIC
    for segment in qualifier[1].split("::"):
        if segment != "self":
            module = module[:1] if segment == "crate" else module[:-1] if segment == "super" else (*module, segment)
    return module


def is_within(module: ModulePath, ancestor: ModulePath) -> bool:
    return module[: len(ancestor)] == ancestor


def get_module_path(function: Function) -> ModulePath:
    return ("crate", *function.module) if function.file or not function.module else function.module


def get_visibility(function: Function) -> ModulePath:
    is_trait_item = function.owner.kind == "trait" or bool(function.trait)
    return PUBLIC if is_trait_item else parse_visibility(_get_header(function.node), get_module_path(function))


def collect_macros(items: Iterable[Node]) -> dict[str, str]:
    """Return the text of the `macro_rules!` definitions among `items`; definitions of one name are concatenated."""
    macros: dict[str, str] = {}
    for node in items:
        declaration = _RAW_DECLARATION.match(_get_header(node)) if node.kind == "item" else None
        if declaration and declaration[3]:
            macros[declaration[4]] = f"{macros.get(declaration[4], '')} {declaration.string[declaration.end() :]}"
    return macros


def _get_header(node: Node) -> str:
    """Return the text of an item from its visibility on, as far as the tree keeps it as tokens."""
    match node:
        case Node("fn", _, (_, qualifiers, *_)):
            return " ".join(word.text for word in qualifiers.children)
        case Node("mod"):
            return " ".join(word.text for word in Module(node).qualifier_list.children)
        case Node("trait"):
            return split_attributes(Impl(node).header.text)[1]
        case Node("item"):
            return split_attributes(RawItem(node).tokens.text)[1]
        case Node("datatype" | "const" | "alias", _, (header, *_)):
            return split_attributes(header.text)[1]
    return ""


def _has_constructor(node: Node, header: str) -> bool:
    """Return whether `node` is a tuple struct or a unit struct, whose name is also a value."""
    return node.kind == "datatype" and header.endswith(";") and len(Datatype(node).variants) == 1
