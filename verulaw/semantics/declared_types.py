"""The types that declarations give to parameters, results, fields and patterns, as one function sees them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from verulaw.semantics import types
from verulaw.semantics.modules import Namespace
from verulaw.semantics.symbol_table import SymbolTable, is_method
from verulaw.semantics.types import LITERAL, SOME_INTEGER, USIZE, get_type_name, make_type, strip_references
from verulaw.syntax import NONE, Function, Node, ParseError, parse_type
from verulaw.syntax.bounds import get_bound_nodes
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.views import Datatype, FieldInit, Impl, Parameter


@dataclass(frozen=True)
class Signature:
    """A function's type at one call site. `parameters` starts with the receiver of a method."""

    function: Function
    parameters: tuple[Node, ...]
    result: Node
    generics: Mapping[str, Node]


class DeclaredTypes:
    """An unknown type is NONE. With `executable`, patterns bind references by Rust's default binding modes."""

    def __init__(self, symbol_table: SymbolTable, function: Function, executable: bool) -> None:
        self.symbol_table = symbol_table
        self.function = function
        self.executable = executable

    @cached_property
    def parameters(self) -> Mapping[str, Node]:
        """The scope at the start of the body: the const generics and the parameters."""
        function = self.function
        generic_lists = (Impl(function.owner).generics if function.owner else NONE, function.generics)
        words = (
            word for generics in generic_lists for word in generics.children if f"const {word.text}:" in generics.text
        )
        scope = {word.text: USIZE for word in words}
        for parameter in function.parameters:
            scope |= self.bind_pattern(Parameter(parameter).pattern, self.get_parameter_type(parameter))
        return scope

    def resolve_type(self, type_: Node, function: Function | None = None) -> Node:
        """Return the canonical form of `type_` as written in `function`, by default the inferrer's own."""
        return self.symbol_table.resolve_type(type_, function or self.function, self.function)

    def get_parameter_type(self, parameter: Node, function: Function | None = None) -> Node:
        pattern, type_ = parameter.children
        if not type_:  # self, &self or &mut self
            type_ = make_type(pattern.text, make_type("Self")) if pattern.text.startswith("&") else make_type("Self")
        return self.resolve_type(type_, function)

    def get_parameter_types(self, function: Function) -> list[Node]:
        return [self.get_parameter_type(parameter, function) for parameter in function.parameters]

    def get_result_type(self, function: Function | None = None) -> Node:
        """Return the declared result type of `function`, by default the inferrer's own; NONE if it has none."""
        return self.resolve_type((function or self.function).result_type, function)

    def bind_pattern(self, pattern: Node, type_: Node) -> dict[str, Node]:
        """Return the types of the variables of `pattern` when it matches a value of `type_`."""
        inner = strip_references(type_)
        match pattern:
            case Node("bind", variable):
                return {variable: SOME_INTEGER if type_ == LITERAL else type_}
            case Node("modified", "&" | "&mut", (part,)) if part.text != "self":
                return self.bind_pattern(part, inner)
            case Node("tuple", _, parts) if inner.text == "()" and len(inner.children) == len(parts):
                pairs = list(zip(parts, inner.children, strict=True))
            case Node("variant", path, parts):
                variant = self._get_variant_name(path)
                pairs = [(part, self.get_field_type(inner, str(index), variant)) for index, part in enumerate(parts)]
            case Node("record", path, parts):
                variant = self._get_variant_name(path)
                pairs = [(FieldInit(part).value, self.get_field_type(inner, part.text, variant)) for part in parts]
            case _:
                is_transparent = pattern.kind in ("modified", "or", "paren")
                pairs = [(part, type_ if is_transparent else NONE) for part in pattern.children]
        if self.executable and types.is_reference(type_) and pattern.kind in ("tuple", "variant", "record"):
            # Rust's default binding modes. A mutable binding is read like a shared one, and has no `old` value.
            pairs = [(part, part_type and types.make_type("&", part_type)) for part, part_type in pairs]
        return {
            variable: bound
            for part, part_type in pairs
            for variable, bound in self.bind_pattern(part, part_type).items()
        }

    def _get_variant_name(self, path: str) -> str:
        definition = self.symbol_table.resolve_path(path, Namespace.TYPE, self.function)
        if not definition:
            return get_last_segment(path)
        return "" if definition.kind == "alias" else definition.name

    def get_field_type(self, type_: Node, field: str, variant: str = "") -> Node:
        type_ = strip_references(type_)
        if type_.text == "()":
            return type_.children[int(field)] if field.isdigit() and int(field) < len(type_.children) else NONE
        if get_type_name(type_) in ("Option", "Result", "Ghost", "Tracked") and type_.children:
            payload_type, *_ = type_.children
            return type_.last_child if "Err" in (variant, field[:3]) else payload_type
        definition = self.symbol_table.find_type(type_.text)
        if not definition or definition.kind != "datatype":
            return NONE
        for case in Datatype(definition.node).variants:
            for member in map(FieldInit, case.children):
                if field in (member.name, f"{case.text}_{member.name}") and variant in ("", "Self", case.text):
                    context = self.symbol_table.get_context(definition)
                    declared = self.resolve_type(_replace_self(member.value, type_), context)
                    return types.instantiate_type(
                        declared, dict(zip(context.generic_names, type_.children, strict=False))
                    )
        return NONE

    def instantiate_signature(self, function: Function, arguments: Sequence[Node]) -> Signature:
        """Return the signature of `function` with its type variables bound by the argument types `arguments`."""
        variables, bindings = function.generic_names, dict[str, Node]()
        parameters = self.get_parameter_types(function)
        for expected, actual in zip(parameters, arguments, strict=False):
            actual = types.get_standard_view_type(actual) if get_type_name(expected) == "Seq" else actual
            types.unify_types(expected, actual, variables, bindings)
        if function.owner.kind == "trait" and (self_type := bindings.get("Self")):
            bindings = self._read_trait_arguments(function.owner, self_type) | bindings
        shares_owner = function.owner is self.function.owner and not is_method(function)
        in_scope = self.function.generic_names if shares_owner else ()
        values = {name: bindings.get(name, make_type(name) if name in in_scope else NONE) for name in variables}
        result = self.get_result_type(function) if function.result else make_type("()")
        parameter_types = tuple(types.instantiate_type(type_, values) for type_ in parameters)
        return Signature(function, parameter_types, types.instantiate_type(result, values), values)

    def _read_trait_arguments(self, trait: Node, self_type: Node) -> dict[str, Node]:
        """Return the arguments of `trait` in the bound on the type parameter `self_type`, as in `C: Order<K>`."""
        variables = [word.text for word in Impl(trait).generics.children]
        bounds = " ".join(node.text for node in get_bound_nodes(self.function))
        bound = rf"\b{re.escape(self_type.text)}\s*:[^,]*?\b{trait.text}\s*(<(?:[^<>]|<[^<>]*>)*>)"
        if variables and (match := re.search(bound, bounds)):
            with suppress(ParseError):
                return dict(
                    zip(variables, self.resolve_type(parse_type(f"({match[1][1:-1]},)")).children, strict=False)
                )
        return {}

    def infer_view_type(self, type_: Node) -> Node:
        return types.get_standard_view_type(type_) or self._infer_method_result(type_, "view")

    def _infer_method_result(self, receiver_type: Node, method_name: str) -> Node:
        method = self.symbol_table.resolve_method(receiver_type, method_name, self.function)
        return self.instantiate_signature(method, [receiver_type]).result if method else NONE


def _replace_self(type_: Node, self_type: Node) -> Node:
    return type_.rewrite(lambda part: self_type if (part.kind, part.text) == ("type", "Self") else part)
