"""Path resolution over module scopes by rustc's rules: `use`, `as`, globs, re-exports, shadowing and privacy."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from verulaw.semantics.modules import PUBLIC, Definition, ModulePath, ModuleScope, Namespace, UsePath, is_within
from verulaw.syntax.views import Datatype

# Each candidate meaning of a name, with the module within which that binding is visible. Several are an ambiguity.
Bindings = dict[Definition, ModulePath]
_Glob = tuple[ModuleScope, ModulePath]  # the source of a glob import and the visibility of the import


@dataclass
class _GlobTable:
    """The glob imports of one scope, indexed so that a lookup does not visit each of them."""

    by_name: dict[str, list[_Glob]] = field(default_factory=lambda: defaultdict(list))
    transitive: list[_Glob] = field(default_factory=list)  # sources that have visible glob imports of their own


class Resolver:
    """`get_scope` returns the scope of a module of any crate, or None if its source is not available."""

    def __init__(self, get_scope: Callable[[ModulePath], ModuleScope | None]) -> None:
        self._get_scope = get_scope
        self._glob_tables: dict[ModuleScope, _GlobTable] = {}
        self._enum_scopes: dict[Definition, ModuleScope] = {}
        self._cache: dict[tuple[ModuleScope, str, Namespace], Bindings] = {}
        self._active_imports: set[tuple[ModuleScope, UsePath, Namespace]] = set()
        self._incomplete_table_count = 0

    def resolve_segments(
        self, segments: Sequence[str], namespace: Namespace, scope: ModuleScope, *, check_privacy: bool = False
    ) -> list[Definition]:
        """Return the candidate meanings of a path in `scope`: none if it is unknown, several if it is ambiguous.

        Associated items are not resolved. With `check_privacy`, each segment must be visible from `scope`.
        """
        definitions: list[Definition] = []
        for position, name in enumerate(segments):
            is_last = position == len(segments) - 1
            segment_namespace = namespace if is_last else Namespace.TYPE
            if position == 0:
                definitions = self._resolve_first_segment(name, segment_namespace, scope, is_qualifier=not is_last)
                continue
            members = (self.resolve_member(parent, name, segment_namespace) for parent in definitions)
            bindings = {definition: visibility for member in members for definition, visibility in member.items()}
            definitions = [
                d for d, visibility in bindings.items() if not check_privacy or is_within(scope.path, visibility)
            ]
        return definitions

    def _resolve_first_segment(
        self, name: str, namespace: Namespace, scope: ModuleScope, *, is_qualifier: bool
    ) -> list[Definition]:
        relative_modules = {"": (), "crate": scope.path[:1], "self": scope.path, "super": scope.path[:-1]}
        if name in relative_modules:
            return [Definition("mod", relative_modules[name])] if namespace is Namespace.TYPE else []
        enclosing: ModuleScope | None = scope
        while enclosing:
            if bindings := self.look_up(enclosing, name, namespace):
                return list(bindings)
            enclosing = enclosing.parent
        if namespace is Namespace.TYPE and self._get_scope((name,)):
            return [Definition("mod", (name,))]
        return [Definition("external", (name,))] if is_qualifier else []

    def resolve_member(self, parent: Definition, name: str, namespace: Namespace) -> Bindings:
        if parent.kind == "mod" and name in ("super", "self"):
            return {Definition("mod", parent.path[:-1] if name == "super" else parent.path): PUBLIC}
        if parent.kind == "mod" and not parent.path:
            return {Definition("mod" if self._get_scope((name,)) else "external", (name,)): PUBLIC}
        if scope := self._get_member_scope(parent):
            return self.look_up(scope, name, namespace)
        return {Definition("external", (*parent.path, name)): PUBLIC} if parent.kind in ("mod", "external") else {}

    def _get_member_scope(self, parent: Definition) -> ModuleScope | None:
        if parent.kind != "datatype":
            return self._get_scope(parent.path) if parent.kind == "mod" else None
        if parent not in self._enum_scopes:
            scope = self._enum_scopes[parent] = ModuleScope(parent.path)
            for variant in Datatype(parent.node).variants:
                definition = Definition("variant", (*parent.path, variant.text), PUBLIC, parent.node, parent.offset)
                scope.definitions |= {(namespace, variant.text): [definition] for namespace in Namespace}
        return self._enum_scopes[parent]

    def look_up(self, scope: ModuleScope, name: str, namespace: Namespace) -> Bindings:
        """Return what `name` means in `scope` itself. Declarations and explicit imports shadow glob imports."""
        name = name.removeprefix("r#")
        if (key := (scope, name, namespace)) in self._cache:
            return self._cache[key]
        bindings = self._look_up_explicit(scope, name, namespace) or self._look_up_globs(scope, name, namespace)
        if not self._active_imports and not self._incomplete_table_count:  # otherwise a cycle may have been cut
            self._cache[key] = bindings
        return bindings

    def _look_up_explicit(self, scope: ModuleScope, name: str, namespace: Namespace) -> Bindings:
        if definitions := scope.definitions.get((namespace, name)):
            return {definition: definition.visibility for definition in definitions}
        bindings = {
            definition: use.visibility
            for use in scope.imports.get(name, ())
            for definition in self._resolve_import(scope, use, namespace)
        }
        if not bindings and name in scope.macro_declared_names:
            return {Definition("external", (*scope.path, name)): PUBLIC}
        return bindings

    def _resolve_import(self, scope: ModuleScope, use: UsePath, namespace: Namespace) -> list[Definition]:
        if (key := (scope, use, namespace)) in self._active_imports:
            return []
        self._active_imports.add(key)
        try:
            other_namespace = Namespace.TYPE if namespace is Namespace.VALUE else Namespace.VALUE
            definitions = self.resolve_segments(use.segments, namespace, scope)
            if definitions or self.resolve_segments(use.segments, other_namespace, scope):
                return definitions
            return [Definition("external", use.segments)]  # declared by a macro; it still shadows glob imports
        finally:
            self._active_imports.remove(key)

    def _look_up_globs(self, scope: ModuleScope, name: str, namespace: Namespace) -> Bindings:
        bindings: Bindings = {}
        queue, visited = [(scope, PUBLIC)], {scope}
        for importer, chain_visibility in queue:
            table = self._get_glob_table(importer)
            shadowing_sources = set()
            for source, glob_visibility in table.by_name.get(name, ()):
                for definition, visibility in self._look_up_explicit(source, name, namespace).items():
                    shadowing_sources.add(source)
                    narrowest = max(chain_visibility, glob_visibility, visibility, key=len)
                    is_visible = all(is_within(scope.path, limit) for limit in (glob_visibility, visibility))
                    if is_visible and is_within(importer.path, visibility):
                        bindings[definition] = min(narrowest, bindings.get(definition, narrowest), key=len)
            for source, glob_visibility in table.transitive:
                if source not in visited and source not in shadowing_sources and is_within(scope.path, glob_visibility):
                    visited.add(source)
                    queue.append((source, max(chain_visibility, glob_visibility, key=len)))
        known = {definition: visibility for definition, visibility in bindings.items() if definition.kind != "external"}
        return known or bindings  # rustc would reject a real conflict, so the external name is in another namespace

    def _get_glob_table(self, scope: ModuleScope) -> _GlobTable:
        if scope in self._glob_tables:
            return self._glob_tables[scope]
        table = self._glob_tables[scope] = _GlobTable()
        self._incomplete_table_count += 1
        pending, previous_count = scope.globs, len(scope.globs) + 1
        while 0 < len(pending) < previous_count:  # the path of one glob may be imported by another
            previous_count, pending = len(pending), [glob for glob in pending if not self._add_glob(table, scope, glob)]
        self._incomplete_table_count -= 1
        return table

    def _add_glob(self, table: _GlobTable, scope: ModuleScope, glob: UsePath) -> bool:
        sources = list(
            filter(None, map(self._get_member_scope, self.resolve_segments(glob.segments, Namespace.TYPE, scope)))
        )
        for source in sources:
            for name in source.names:
                table.by_name[name].append((source, glob.visibility))
            if any(is_within(scope.path, inner.visibility) for inner in source.globs):
                table.transitive.append((source, glob.visibility))
        return bool(sources)

    def find_accessible_path(self, definition: Definition, viewer: ModulePath) -> tuple[str, ...] | None:
        """Return an absolute path to `definition` whose segments are all visible from the module `viewer`."""
        scope = ModuleScope(viewer)
        for path in chain([definition.path], self._list_reexport_paths(definition, viewer)):
            if definition.kind == "external" or self.resolve_segments(
                path, definition.namespace, scope, check_privacy=True
            ) == [definition]:
                return path
        return None

    def _list_reexport_paths(self, definition: Definition, viewer: ModulePath) -> Iterator[tuple[str, ...]]:
        """Yield paths that may name `definition`, in the modules that `viewer` can name, shortest first."""
        queue: list[tuple[ModulePath, ModulePath]] = [(definition.path[:1], definition.path[:1])]
        visited = {definition.path[:1]}
        for path, module in queue:
            if not (scope := self._get_scope(module)):
                continue
            yield (*path, definition.name)
            for name, uses in scope.imports.items():
                if any(use.segments[-1:] == definition.path[-1:] for use in uses):
                    yield (*path, name)
            for name in (
                *(name for namespace, name in scope.definitions if namespace is Namespace.TYPE),
                *scope.imports,
            ):
                for inner, visibility in self.look_up(scope, name, Namespace.TYPE).items():
                    is_new_module = inner.kind == "mod" and inner.path not in visited and inner.path[:1] == module[:1]
                    if is_new_module and is_within(viewer, visibility):
                        visited.add(inner.path)
                        queue.append(((*path, name), inner.path))
