"""What the paths in one function mean to the interpreter. Every lookup goes through the symbol table."""

import re
from functools import cache
from typing import NamedTuple

from verulaw.interpreter.builtins import FUNCTIONS
from verulaw.interpreter.errors import Unsupported
from verulaw.interpreter.opaque_values import TYPE_PARAMETER
from verulaw.interpreter.values import Data, make_variant
from verulaw.semantics import types
from verulaw.semantics.modules import Definition, Namespace, collect_macros, parse_segments
from verulaw.semantics.symbol_table import SymbolTable, is_method
from verulaw.syntax import Function, Node, ParseError, parse_type
from verulaw.syntax.bounds import find_bound_paths, get_bound_text
from verulaw.syntax.literals import split_integer
from verulaw.syntax.paths import get_last_segment, strip_turbofish
from verulaw.syntax.terms import strip_grouping
from verulaw.syntax.views import Constant, Datatype, FieldInit

_STANDARD_VARIANTS = {
    "Some": "Option", "None": "Option", "Ok": "Result", "Err": "Result",
    "Less": "Ordering", "Equal": "Ordering", "Greater": "Ordering",
}  # fmt: skip
_CLOSURE_BOUND = re.compile(r"\bFn(?:Mut|Once)?\((?:[^()]|\([^()]*\))*\)(?:->([^+]+))?")
_STANDARD_CRATES = ("std", "core", "alloc", "vstd", "verus_builtin", "builtin")


class ResolvedDatatype(NamedTuple):
    type_path: str  # absolute, and the `type_path` of the datatype's values
    node: Node


class Builtin(NamedTuple):
    key: str  # in `builtins.FUNCTIONS`
    is_certain: bool  # false if the path could not be resolved, as may happen with a glob import


def _get_type_path(definition: Definition) -> str:
    return "::".join(definition.path[:-1] if definition.kind == "variant" else definition.path)


def _add_literal_suffixes(value: Node, type_: Node) -> Node:
    """Give the literals that determine the width of a constant's `value` the suffix of its declared `type_`."""
    match value:
        case Node("lit", text) if types.get_integer_bounds(type_) and split_integer(text) == (text, ""):
            return Node("lit", text + type_.text)
        case Node("binary", "<<" | ">>", (operand, count)):
            return value.with_children((_add_literal_suffixes(operand, type_), count))
        case Node("paren") | Node("unary", "!") | Node("binary", "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^"):
            return value.with_children(_add_literal_suffixes(child, type_) for child in value.children)
    return value


class NameResolver:
    def __init__(self, symbol_table: SymbolTable, function: Function) -> None:
        self._symbol_table = symbol_table
        self._function = function
        self.resolve_function = cache(lambda path: symbol_table.resolve_function(path, function))
        self.resolve_builtin = cache(self._resolve_builtin)
        self.resolve_datatype = cache(self._resolve_datatype)
        self.get_field_types = cache(self._get_field_types)
        self.find_methods = cache(self._find_methods)
        self.find_bound_functions = cache(self._find_bound_functions)
        self.get_closure_result_type = cache(self._get_closure_result_type)
        self.translate_body = cache(
            lambda callee: symbol_table.translate_term(strip_grouping(callee.body), callee, function)
        )

    def resolve_constant(self, path: str) -> tuple[Node, Function] | None:
        """Return the value of the constant that `path` names, and the function in which its names resolve."""
        constant = self._symbol_table.resolve_constant(path, self._function)
        if not constant:
            return None
        view, context = Constant(constant[0]), constant[1]
        return _add_literal_suffixes(view.value, self._symbol_table.resolve_type(view.type_, context)), context

    def _resolve_builtin(self, path: str) -> Builtin | None:
        symbol_table, function = self._symbol_table, self._function
        candidates = symbol_table.find_candidates(path, Namespace.VALUE, function)
        segments = candidates[0].path if len(candidates) == 1 else parse_segments(path)
        if (
            not segments
            or path.startswith("<")
            or any(not f.in_vstd for f in symbol_table.find_functions(path, function))
        ):
            return None
        *qualifiers, name = segments
        if qualifiers and (qualifiers[-1][:1].isupper() or types.is_integer(types.make_type(qualifiers[-1]))):
            owner = symbol_table.resolve_type(types.make_type(strip_turbofish(path).rpartition("::")[0]), function)
            key = name if types.is_integer(owner) else f"{types.get_type_name(owner)}::{name}"
            is_standard = not symbol_table.find_type(owner.text) and owner.text not in function.generic_names
            return Builtin(key, True) if key in FUNCTIONS and is_standard else None
        if name not in FUNCTIONS or any(candidate.path[0] not in _STANDARD_CRATES for candidate in candidates):
            return None
        return Builtin(name, bool(candidates) or not symbol_table.vstd_directory)

    def _resolve_datatype(self, canonical_path: str) -> ResolvedDatatype | None:
        definition = (
            None if canonical_path in self._function.generic_names else self._symbol_table.find_type(canonical_path)
        )
        is_datatype = definition and definition.kind == "datatype"
        return ResolvedDatatype(_get_type_path(definition), definition.node) if definition and is_datatype else None

    def _get_field_types(self, type_: Node, variant_name: str) -> dict[str, Node]:
        """Return the canonical field types of a variant of the datatype `type_`."""
        definition = self._symbol_table.find_type(type_.text)
        assert definition
        context = self._symbol_table.get_context(definition)
        arguments = {**dict(zip(context.generic_names, type_.children, strict=False)), "Self": type_}
        variants = (variant for variant in Datatype(definition.node).variants if variant.text == variant_name)
        return {
            field.name: types.instantiate_type(
                self._symbol_table.resolve_type(field.value, context, self._function), arguments
            )
            for variant in variants
            for field in map(FieldInit, variant.children)
        }

    def resolve_constructor(self, path: str) -> Data:
        """Return the struct or variant that `path` names, without field values. Raises Unsupported."""
        symbol_table, function = self._symbol_table, self._function
        candidates = [d for namespace in Namespace for d in symbol_table.find_candidates(path, namespace, function)]
        definitions = {d for d in candidates if d.kind in ("variant", "datatype", "alias")}
        if not definitions and not any(candidate.path[0] == "crate" for candidate in candidates):
            *_, name = candidates[0].path if candidates else parse_segments(path) or [""]
            if name in _STANDARD_VARIANTS:
                return make_variant(_STANDARD_VARIANTS[name], name)
        definition = definitions.pop() if len(definitions) == 1 else None
        if definition and definition.kind == "alias":
            definition = symbol_table.find_type(
                symbol_table.resolve_type(types.make_type(strip_turbofish(path)), function).text
            )
        for variant in Datatype(definition.node).variants if definition and definition.node.kind == "datatype" else ():
            if definition and variant.text == definition.name:
                return Data(_get_type_path(definition), variant.text, tuple(f.text for f in variant.children), ())
        raise Unsupported(f"the path `{path}`")

    def _find_methods(self, type_path: str, name: str) -> list[Function]:
        """Return the methods outside vstd that a call on a value with `type_path` may mean."""
        if not self._symbol_table.find_own_functions(name):
            return []
        if type_path == TYPE_PARAMETER:
            return [method for method in self._symbol_table.find_own_functions(name) if method.owner.kind == "trait"]
        methods = self._symbol_table.find_methods(types.make_type(type_path or "()"), name, self._function)
        return [method for method in methods if not method.in_vstd]

    def _find_bound_functions(self, type_: Node) -> list[Function]:
        """Return the functions of the crate's traits that bound the type parameter, `dyn` or `impl` type `type_`."""
        is_self = type_.text == "Self" and self._function.owner.kind == "trait"
        paths = [self._function.owner.text] if is_self else find_bound_paths(self._function, type_)
        traits = set(map(get_last_segment, paths))
        functions = self._symbol_table.functions if traits else []
        return [function for function in functions if function.owner.kind == "trait" and function.owner.text in traits]

    def _get_closure_result_type(self, type_: Node) -> Node | None:
        """Return None unless `type_` has one of the bounds `Fn`, `FnMut` and `FnOnce`."""
        if not (bound := _CLOSURE_BOUND.search(get_bound_text(self._function, type_))):
            return None
        try:
            return self._symbol_table.resolve_type(parse_type(bound[1] or "()"), self._function)
        except ParseError as error:
            raise Unsupported(f"the closure type `{type_.text}`") from error

    def find_library_method(self, type_path: str, name: str) -> Function | None:
        return (
            self._symbol_table.resolve_method(types.make_type(type_path), name, self._function) if type_path else None
        )

    def find_extension_methods(self, name: str) -> list[Function]:
        """Return the methods called `name` that a trait outside vstd may add to a type of std or vstd."""
        symbol_table = self._symbol_table
        methods = (method for method in symbol_table.find_own_functions(name) if is_method(method) and method.trait)
        return [
            m
            for m in methods
            if not symbol_table.find_type(symbol_table.resolve_type(types.strip_references(m.self_type), m).text)
        ]

    def is_crate_macro(self, name: str) -> bool:
        is_mentioned = any(b"macro_rules" in text for text in self._symbol_table.crate.files.values())
        return is_mentioned and name in collect_macros(item.node for item in self._symbol_table.items)
