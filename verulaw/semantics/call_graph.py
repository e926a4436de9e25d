"""What the verification of a function depends on: calls, trait impls, constants, macros and `broadcast use`.

The graph over-approximates. Where a name or the type of a receiver cannot be resolved, every function of that name is
a dependency. A function's edges are computed on first use.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from verulaw.graphs import find_reachable
from verulaw.semantics import types
from verulaw.semantics.modules import Definition, Namespace, collect_macros, get_module_path
from verulaw.semantics.symbol_table import SymbolTable, is_method
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import NONE, Function, Node, format_node
from verulaw.syntax.attributes import read_attributes
from verulaw.syntax.headers import get_header_statements
from verulaw.syntax.imports import flatten_imports, is_import
from verulaw.syntax.paths import get_last_segment, split_path
from verulaw.syntax.views import Constant, Macro, MethodCall, Parameter, RawItem

# A literal, or a path with the `.` or `$` before it and the `!` after it.
_TOKEN = re.compile(
    r"""'\\?.'|"(?:[^"\\]|\\.)*"|((?<!\.)\.|\$(?!crate))?((?:r#)?[^\W\d]\w*(?:::(?:r#)?\w+)*)(!(?!=))?"""
)
_FUNCTION_ATTRIBUTES = ("when_used_as_spec", "decreases_by", "recommends_by")
# A container's impl of these methods calls that of its element type.
_DELEGATING_METHODS = ("clone", "eq", "ne", "cmp", "partial_cmp", "deep_view")
# The methods that an expression calls without naming them, by its kind or its operator.
_IMPLICIT_METHODS = {
    "view": "view", "index": "spec_index index index_mut", "loop": "into_iter next", "has": "spec_has",
    "+": "spec_add add", "-": "spec_sub sub spec_neg neg", "*": "spec_mul mul deref deref_mut",
    "/": "spec_euclidean_or_real_div div", "%": "spec_euclidean_mod rem", "!": "not", "==": "eq", "!=": "eq ne",
    "<": "spec_lt lt partial_cmp", "<=": "spec_le le partial_cmp", ">": "spec_gt gt partial_cmp",
    ">=": "spec_ge ge partial_cmp", "&": "spec_bitand bitand", "|": "spec_bitor bitor", "^": "spec_bitxor bitxor",
    "<<": "spec_shl shl", ">>": "spec_shr shr",
}  # fmt: skip


class Reference(NamedTuple):
    """A use of a function at `offset`, which is that of the invocation for a macro's text.

    `function` is None for an item of vstd or of std and for a name that does not resolve. `path` is then the
    absolute path with imports expanded, or the path as written.
    """

    offset: int
    function: Function | None
    path: str


class CallGraph:
    def __init__(self, symbol_table: SymbolTable) -> None:
        self.symbol_table = symbol_table
        self._references: dict[Function, tuple[Reference, ...]] = {}

    def get_references(self, function: Function) -> tuple[Reference, ...]:
        """Return the direct references of the contract and body of `function`, and its module's `broadcast use`s."""
        if function not in self._references:
            self._references[function] = tuple(dict.fromkeys(_ReferenceFinder(self, function).find_in_function()))
        return self._references[function]

    def find_references(self, node: Node, user: Function) -> list[Reference]:
        """Return the direct references of new proof text `node` inside `user`. Its variables have unknown types."""
        return list(dict.fromkeys(_ReferenceFinder(self, user, is_new_text=True).find_in_node(node, {})))

    def get_callees(self, function: Function) -> list[Function]:
        return list(dict.fromkeys(filter(None, (reference.function for reference in self.get_references(function)))))

    def get_visible_callees(self, function: Function) -> list[Function]:
        """Return the callees that a caller of `function` sees: those in its contract and, for a spec, in its body."""
        return [
            callee
            for offset, callee, _ in self.get_references(function)
            if callee and (function.mode == "spec" or not function.body.contains_offset(offset))
        ]

    @cached_property
    def macros(self) -> dict[str, str]:
        return collect_macros(item.node for item in self.symbol_table.items)

    @cached_property
    def _original_names(self) -> dict[str, list[str]]:
        original_names = defaultdict(list)
        for item in self.symbol_table.items:
            for imported in flatten_imports(item.node) if is_import(item.node) else ():
                if imported.alias:
                    original_names[imported.alias].append(get_last_segment(imported.path))
        return dict(original_names)

    def expand_aliases(self, name: str) -> list[str]:
        """Return `name` and each name that some chain of `use ... as` in the crate renames to it."""
        return find_reachable([name], lambda alias: self._original_names.get(alias, ()))


class _ExactTypeInferrer(TypeInferrer):
    """Does not assume that an overloaded operator or an executable `Vec` method has the type of its `Seq` analogue."""

    def infer_type(self, node: Node, scope: Scope) -> Node:
        type_ = super().infer_type(node, scope)
        if node.kind == "binary" and not types.is_integer(type_) and types.get_type_name(type_) not in ("Seq", "bool"):
            return NONE
        return type_

    def resolve_callee(self, call: Node, scope: Scope) -> Function | None:
        function = super().resolve_callee(call, scope)
        if function and call.kind == "method" and function.in_vstd and function.owner.text == "Seq":
            return (
                function
                if types.get_type_name(types.strip_references(self.infer_type(MethodCall(call).receiver, scope)))
                == "Seq"
                else None
            )
        return function


class _ReferenceFinder:
    """Collects the references of text that is read in `user`."""

    def __init__(self, graph: CallGraph, user: Function, *, is_new_text: bool = False) -> None:
        self.graph, self.symbol_table, self.user = graph, graph.symbol_table, user
        self.inferrer = _ExactTypeInferrer(graph.symbol_table, user)
        self._is_new_text = is_new_text
        self._has_block_items = any(
            scope.parent for scope in self.symbol_table.get_scopes(user)
        )  # they shadow variables
        self._macros = graph.macros | collect_macros(user.body.find("item"))
        self._expanding: set[Definition | Node | str] = set()

    def find_in_function(self) -> Iterator[Reference]:
        function, start = self.user, self.user.node.start
        yield from self.find_in_contract()
        if not function.has_attribute("external_body", "external"):
            yield from self.find_in_node(function.body, self.inferrer.parameters)
            module = self.symbol_table.get_module_scope(get_module_path(function))
            for path in module.broadcast_uses if module else ():
                yield from self._find_in_path(path, start)
        for attribute in read_attributes(function.node):
            if attribute.verifier_name in _FUNCTION_ATTRIBUTES or attribute.path.endswith("verus_spec"):
                yield from self._find_in_tokens(attribute.arguments, start)
        if declaration := self.symbol_table.get_trait_declaration(function):
            inherited = _ReferenceFinder(self.graph, declaration).find_in_contract()
            yield from (reference._replace(offset=start) for reference in inherited)

    def find_in_contract(self) -> Iterator[Reference]:
        function, scope = self.user, dict(self.inferrer.parameters)
        if function.result:
            result = Parameter(function.result)
            scope |= self.inferrer.bind_pattern(result.pattern, self.inferrer.resolve_type(result.type_))
        for node in (function.clauses, *get_header_statements(function.body)):
            yield from self.find_in_node(node, scope)

    def find_in_node(self, root: Node, root_scope: Scope) -> Iterator[Reference]:
        stack = [(root, root_scope)]
        while stack:
            node, scope = stack.pop()
            if node.kind == "name" and (node.text not in scope or self._has_block_items):
                yield from self._find_in_path(node.text, node.start)
            elif node.kind == "raw":
                yield from self._find_in_tokens(node.text, node.start)
            elif is_import(node):
                for imported in flatten_imports(node):
                    if imported.prefix.endswith("broadcast"):
                        yield from self._find_in_path(imported.path, node.start)
            elif node.kind == "macro" and not self._macros.keys().isdisjoint(self._get_names(node.text)):
                yield from self._find_in_tokens(f"{node.text}!{format_node(Macro(node).contents)}", node.start)
            elif node.kind != "type":
                yield from self._find_method_calls(node, scope)
                children = self.inferrer.get_scoped_children(node, {} if node.kind == "fn" else scope)
                stack += reversed(list(children))

    def _get_names(self, path: str) -> list[str]:
        return self.graph.expand_aliases(get_last_segment(path))

    def _find_method_calls(self, node: Node, scope: Scope) -> Iterator[Reference]:
        operators = node.text.split() if node.kind in ("binary", "unary", "chain") else [node.kind]
        names = " ".join(_IMPLICIT_METHODS.get(operator, "") for operator in operators).split()
        for name in [get_last_segment(node.text)] if node.kind == "method" else names:
            if not (all_methods := self.symbol_table.find_own_functions(name)):
                continue
            if node.kind == "loop":
                methods = [method for method in all_methods if method.trait and node.text == "for"]
            else:
                receiver, *_ = node.children
                type_ = self.inferrer.infer_type(receiver, scope)
                methods = self.symbol_table.find_methods(type_, name, self.user)
                if not methods and node.kind == "method" and not types.is_standard(types.strip_references(type_)):
                    methods = [method for method in all_methods if is_method(method)]  # reached through `Deref`
                for argument in type_.find("type")[1:] if name in _DELEGATING_METHODS else ():
                    methods = [*methods, *self.symbol_table.find_methods(argument, name, self.user)]
            yield from self._refer_to(methods, node.start)

    def _find_in_path(self, path: str, offset: int) -> Iterator[Reference]:
        scope_offset = -1 if self._is_new_text or self._expanding else offset
        candidates = self.symbol_table.find_candidates(path, Namespace.VALUE, self.user, scope_offset)
        if constant := self.symbol_table.resolve_constant(path, self.user, scope_offset):
            node, context = constant
            yield from self._find_in_definition(node, context, Constant(node).value, offset)
        for definition in candidates:
            if definition.kind == "group" and definition.path[0] != "vstd":
                members = Node("raw", RawItem(definition.node).tokens.text.partition("{")[2])
                yield from self._find_in_definition(
                    definition, self.symbol_table.get_context(definition), members, offset
                )
            elif definition.kind == "external" or definition.path[0] == "vstd":
                yield Reference(offset, None, "::".join(definition.path))
        if constant or (candidates and all(definition.kind != "external" for definition in candidates)):
            own = (definition for definition in candidates if definition.path[0] != "vstd")
            yield from self._refer_to(filter(None, map(self.symbol_table.get_function, own)), offset)
            return
        same_named = list(filter(None, map(self.symbol_table.find_own_functions, self._get_names(path))))
        if same_named and (functions := self.symbol_table.find_functions(path, self.user, scope_offset)):
            yield from self._refer_to(functions, offset)
            return
        if not candidates:
            yield Reference(offset, None, path)
        qualifier = types.make_type("::".join(split_path(path)[:-1]))
        if not types.is_standard(self.inferrer.resolve_type(qualifier)):
            is_foreign = any(definition.path[0] in types.STANDARD_CRATES for definition in candidates)
            yield from self._refer_to((f for group in same_named for f in group if f.trait or not is_foreign), offset)

    def _find_in_definition(
        self, key: Definition | Node, context: Function, body: Node, offset: int
    ) -> Iterator[Reference]:
        """Yield the references in the `body` of a constant or group as if they were at `offset`."""
        if key not in self._expanding:
            finder = _ReferenceFinder(self.graph, context, is_new_text=True)
            finder._expanding = self._expanding | {key}
            yield from (reference._replace(offset=offset) for reference in dict.fromkeys(finder.find_in_node(body, {})))

    def _find_in_tokens(self, text: str, offset: int) -> Iterator[Reference]:
        """Yield the references in unparsed `text` and in the macros that it invokes. Any word may be a method name."""
        texts, seen_macros = [text], set()
        for tokens in texts:
            has_imports = bool(re.search(r"(?<!broadcast )\buse\b", tokens))
            for prefix, path, bang in dict.fromkeys(_TOKEN.findall(tokens)):
                if bang:
                    new_macros = [name for name in self._get_names(path) if name not in seen_macros]
                    seen_macros.update(new_macros)
                    texts += [self._macros[name] for name in new_macros if name in self._macros]
                elif path and prefix != "$":
                    if prefix != ".":
                        yield from self._find_in_path(path, offset)
                    if "::" not in path or has_imports:
                        same_named = (
                            f for name in self._get_names(path) for f in self.symbol_table.find_own_functions(name)
                        )
                        yield from self._refer_to((f for f in same_named if f.owner or has_imports), offset)

    def _refer_to(self, functions: Iterable[Function], offset: int) -> Iterator[Reference]:
        """Yield a reference to each of `functions`; one to a trait's declaration also reaches all its impls."""
        for function in functions:
            trait = self.symbol_table.get_trait(function) if function.owner.kind == "trait" else None
            impls = (
                [
                    f
                    for f in self.symbol_table.find_own_functions(function.name)
                    if f.trait and self.symbol_table.get_trait(f) == trait
                ]
                if trait
                else []
            )
            for target in (function, *impls):
                path = "::".join((*get_module_path(target)[:1], *target.path[not target.file :]))
                yield Reference(offset, None if target.in_vstd else target, path)
