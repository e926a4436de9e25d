"""The items of a crate, of its dependencies and of vstd: what a path names, and which path names an item."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from verulaw.project.cfg import Configuration
from verulaw.project.crate import Crate
from verulaw.semantics import types
from verulaw.semantics.modules import Definition, ModulePath, ModuleScope, Namespace, get_module_path, parse_segments
from verulaw.semantics.resolver import Resolver
from verulaw.semantics.vstd import build_scopes, load_index, read_crate_items
from verulaw.syntax import NONE, Function, Item, Node
from verulaw.syntax.imports import is_import
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.views import Alias, Impl, RawItem

_ITEM_KINDS = ("item", "fn", "const", "datatype", "alias", "trait")
_PATH_PREFIX = re.compile(r"(?:::)?[\w#]+(?:::[\w#]+)*")  # the part before any generic arguments


class ItemTable:
    """Lookups return None, or NONE for a node, if a name is unknown or ambiguous.

    `user` and `origin` are the functions in which a path is read or was written. A *canonical* type is one that
    `resolve_type` returned: it names an item either by a name that is unique or by an absolute path.
    """

    def __init__(self, crate: Crate, vstd: Path | None) -> None:
        self.crate = crate
        self.vstd_directory = vstd
        self._resolver = Resolver(self.get_module_scope)
        self._block_scopes: dict[Function, list[tuple[Node, ModuleScope]]] = {}
        self._contexts: dict[Definition, Function] = {}
        self._absolute_paths: dict[tuple[Definition, ModulePath], str | None] = {}
        self._types: dict[tuple[Node, Function, Function], Node] = {}

    @cached_property
    def dependency_items(self) -> list[Item]:
        libraries = self.crate.cargo.libraries if self.crate.cargo else ()
        return [item for name, root in libraries for item in read_crate_items(root, (name,), Configuration(None))]

    @cached_property
    def items(self) -> list[Item]:
        """The items of the dependencies and of the crate that no `cfg` excludes, with absolute module paths."""
        crate = self.crate
        files = (
            crate.configuration.select_items(crate.get_tree(f), ("crate", *path)) for f, path in crate.modules.items()
        )
        return [*self.dependency_items, *chain.from_iterable(files)]

    @cached_property
    def _module_scopes(self) -> dict[ModulePath, ModuleScope]:
        return build_scopes(self.items)

    @cached_property
    def macro_declared_names(self) -> set[str]:
        return {name for scope in self._module_scopes.values() for name in scope.macro_declared_names}

    @cached_property
    def macro_argument_names(self) -> set[str]:
        return {name for scope in self._module_scopes.values() for name in scope.macro_argument_names}

    def get_module_scope(self, path: ModulePath) -> ModuleScope | None:
        return (
            load_index(self.vstd_directory).get_scope(path) if path[:1] == ("vstd",) else self._module_scopes.get(path)
        )

    def get_scopes(self, user: Function, offset: int = -1) -> list[ModuleScope]:
        """Return the innermost scope at `offset` in `user`; without an offset, every scope that may apply."""
        if user not in self._block_scopes:
            self._block_scopes[user] = self._build_block_scopes(user)
        (_, outermost), *nested = self._block_scopes[user]
        if offset < 0:
            return [outermost, *(scope for _, scope in nested)]
        return [next((scope for block, scope in reversed(nested) if block.contains_offset(offset)), outermost)]

    def _build_block_scopes(self, user: Function) -> list[tuple[Node, ModuleScope]]:
        path = get_module_path(user)
        scopes = [(NONE, self.get_module_scope(path) or ModuleScope(path))]
        for block in user.body.find("block"):
            items = [child for child in block.children if child.kind in _ITEM_KINDS]
            if any(not is_import(item) or "broadcast use" not in RawItem(item).tokens.text for item in items):
                parent = next(
                    scope for outer, scope in reversed(scopes) if not outer or outer.contains_offset(block.start)
                )
                scope = ModuleScope(path, parent=parent)
                for item in items:
                    scope.add_item(item, {})
                if block is user.body:  # Verus moves the clauses into the body, so its items apply to them too
                    scopes[0] = NONE, scope
                else:
                    scopes.append((block, scope))
        return scopes

    def find_candidates(self, path: str, namespace: Namespace, user: Function, offset: int = -1) -> list[Definition]:
        """Return every item that `path` may name at `offset` in `user`, associated items excepted."""
        segments = parse_segments(path)
        is_type_parameter = segments and segments[0] in user.generic_names
        if not segments or path.startswith("<") or is_type_parameter:
            return []
        if segments[0] != "Self":
            results = (
                self._resolver.resolve_segments(segments, namespace, scope) for scope in self.get_scopes(user, offset)
            )
            if (candidates := list(dict.fromkeys(chain.from_iterable(results)))) or len(segments) == 1:
                return candidates
        owner = self.find_type(self.resolve_type(types.make_type("::".join(segments[:-1]) or "Self"), user).text)
        if not owner or owner.kind != "datatype":
            return []
        return list(self._resolver.resolve_member(owner, segments[-1], namespace)) if segments[1:] else [owner]

    def resolve_path(self, path: str, namespace: Namespace, user: Function, offset: int = -1) -> Definition | None:
        """Return the module, free function, type, variant, trait or free constant that `path` names in `user`."""
        candidates = self.find_candidates(path, namespace, user, offset)
        return candidates[0] if len(candidates) == 1 else None

    @cached_property
    def _types_by_name(self) -> dict[str, list[Definition]]:
        by_name: dict[str, list[Definition]] = defaultdict(list)
        for scope in self._module_scopes.values():
            for (namespace, name), definitions in scope.definitions.items():
                if namespace is Namespace.TYPE:
                    by_name[name] += [definition for definition in definitions if definition.kind != "mod"]
        return dict(by_name)

    def _is_unique_type_name(self, name: str) -> bool:
        return len(self._types_by_name.get(name, ())) == 1 and name not in types.STANDARD_TYPE_NAMES

    def find_type(self, path: str) -> Definition | None:
        """Return the datatype, alias or trait, outside vstd, that the `path` of a canonical type names."""
        name, segments = get_last_segment(path), parse_segments(path)
        if len(segments) > 1 and segments[:1] in self._module_scopes:
            candidates = self._resolver.resolve_segments(segments, Namespace.TYPE, ModuleScope(("crate",)))
            return candidates[0] if len(candidates) == 1 and candidates[0].node else None
        is_foreign = path.partition("::")[0] in types.STANDARD_CRATES
        return self._types_by_name[name][0] if self._is_unique_type_name(name) and not is_foreign else None

    def get_context(self, definition: Definition) -> Function:
        """Return a function without a body in which the types and expressions of `definition` can be read."""
        if definition not in self._contexts:
            generics = next((child for child in definition.node.children if child.kind == "generics"), NONE)
            self._contexts[definition] = self.make_context(definition.module, generics=generics)
        return self._contexts[definition]

    def make_context(self, module: ModulePath, owner: Node = NONE, generics: Node = NONE) -> Function:
        empty = Node("list")
        context = Function(Node("fn", "", (empty, empty, generics, empty, NONE, NONE, empty, NONE)), "", module, owner)
        return replace(context, file=self.crate.root, module=module[1:]) if module[0] == "crate" else context

    def resolve_type(self, type_: Node, origin: Function, user: Function | None = None) -> Node:
        """Return the canonical form of `type_`, written in `origin`, that is valid in `user` (by default `origin`).

        `Self`, associated types of the impl, imports under another name and type aliases are expanded.
        """
        if type_.kind != "type":
            return type_
        user = user or origin
        if (key := (type_, origin, user)) not in self._types:
            self._types[key] = type_  # ends the expansion of a cyclic alias
            arguments = tuple(self.resolve_type(argument, origin, user) for argument in type_.children)
            self._types[key] = self._resolve_type_path(type_.text, arguments, origin, user)
        return self._types[key]

    def _resolve_type_path(self, path: str, arguments: tuple[Node, ...], origin: Function, user: Function) -> Node:
        unchanged = types.make_type(path, *arguments)
        if path == "Self":
            return self.resolve_type(origin.self_type, origin, user) if origin.owner.kind == "impl" else unchanged
        if path.startswith("Self::") and origin.owner:
            members = Impl(origin.owner).item_list.children
            alias = next((member for member in members if (member.kind, member.text) == ("alias", path[6:])), NONE)
            return self.resolve_type(Alias(alias).type_, origin, user) if alias else unchanged
        if (
            not _PATH_PREFIX.fullmatch(path)
            or types.is_integer(unchanged)
            or path.partition("::")[0] in origin.generic_names
        ):
            return unchanged
        results = (
            self._resolver.resolve_segments(parse_segments(path), Namespace.TYPE, s) for s in self.get_scopes(origin)
        )
        candidates = set(chain.from_iterable(results))
        definition = candidates.pop() if len(candidates) == 1 else None if candidates else self.find_type(path)
        if not definition or definition.kind in ("mod", "variant"):
            return unchanged
        is_renamed = definition.name != get_last_segment(path) or path.startswith("crate::")
        if definition.kind == "external":
            return types.make_type("::".join(definition.path), *arguments) if is_renamed else unchanged
        is_vstd = definition.path[0] == "vstd"
        if definition.kind == "alias" and not is_vstd:
            context = self.get_context(definition)
            expansion = self.resolve_type(Alias(definition.node).type_, context, user)
            return types.instantiate_type(expansion, dict(zip(context.generic_names, arguments, strict=False)))
        is_unambiguous = not self.find_type(definition.name) if is_vstd else self._is_unique_type_name(definition.name)
        is_bare = is_unambiguous and self.is_in_scope(definition, user)
        return types.make_type(definition.name if is_bare else self.get_absolute_path(definition, user), *arguments)

    def is_in_scope(self, definition: Definition, user: Function) -> bool:
        """Return whether the unqualified name of `definition` means that item everywhere in `user`."""
        return definition.name not in user.generic_names and all(
            self._resolver.resolve_segments([definition.name], definition.namespace, scope) == [definition]
            for scope in self.get_scopes(user)
        )

    def is_trait_in_scope(self, trait: Definition, user: Function) -> bool:
        """Return whether `user` can call the methods of `trait`, which may be imported under another name or `_`."""
        scopes = [*self.get_scopes(user), *filter(None, [self.get_module_scope(get_module_path(user))])]
        imports = ((use, scope) for scope in scopes for uses in scope.imports.values() for use in uses)
        return (
            self.is_in_scope(trait, user)
            or self.resolve_path(user.trait.text, Namespace.TYPE, user) == trait
            or any(
                trait in self._resolver.resolve_segments(use.segments, Namespace.TYPE, scope) for use, scope in imports
            )
        )

    def find_accessible_path(self, definition: Definition, user: Function) -> str | None:
        """Return an absolute path to `definition` that privacy allows `user`, through a re-export if necessary."""
        viewer = get_module_path(user)
        if (definition, viewer) not in self._absolute_paths:
            segments = self._resolver.find_accessible_path(definition, viewer)
            self._absolute_paths[definition, viewer] = "::".join(segments) if segments else None
        return self._absolute_paths[definition, viewer]

    def get_absolute_path(self, definition: Definition, user: Function) -> str:
        """Return the accessible path to `definition`, or else the path of its declaration."""
        return self.find_accessible_path(definition, user) or "::".join(definition.path)

    def translate_path(self, path: str, namespace: Namespace, origin: Function, user: Function) -> str:
        """Return a path that names in `user` what `path` names in `origin`; `path` itself if it already does."""
        prefix = _PATH_PREFIX.match(path)
        segments = prefix[0].split("::") if prefix else []
        if segments[:1] == ["Self"]:
            is_foreign = origin.owner.kind == "impl" and origin.owner is not user.owner
            self_path = self.resolve_type(origin.self_type, origin, user).text if is_foreign else ""
            return self_path + path[4:] if _PATH_PREFIX.fullmatch(self_path) else path
        for length in range(len(segments), 0, -1):
            written = "::".join(segments[:length])
            written_namespace = namespace if written == path or path.endswith(">") else Namespace.TYPE
            definition = self.resolve_path(written, written_namespace, origin)
            if definition and self.resolve_path(written, written_namespace, user) == definition:
                break
            if definition:
                is_bare = definition.kind != "fn" and self.is_in_scope(definition, user)
                return (definition.name if is_bare else self.get_absolute_path(definition, user)) + path[len(written) :]
        return path

    def translate_term(self, term: Node, origin: Function, user: Function) -> Node:
        """Return `term`, written in `origin`, with paths that name the same items in `user`."""
        if origin is user:
            return term
        variables = {node.text for root in (term, *origin.parameters, origin.result) for node in root.find("bind")}

        def translate_node(node: Node) -> Node:
            if node.kind == "type" and node.text.partition("::")[0] == "Self" and origin.owner.kind == "impl":
                return self.resolve_type(node, origin, user)
            if node.kind not in ("name", "variant", "type", "struct", "record") or node.text in variables:
                return node
            namespace = Namespace.VALUE if node.kind in ("name", "variant") else Namespace.TYPE
            path = self.translate_path(node.text, namespace, origin, user)
            return node if path == node.text else Node(node.kind, path, node.children, node.start, node.end)

        return term.rewrite(translate_node)
