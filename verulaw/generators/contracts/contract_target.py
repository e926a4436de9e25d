"""The terms that a function's contract may mention, and the conversion of candidate clauses to annotations."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.symbolic_execution import is_known
from verulaw.interpreter import Interpreter
from verulaw.limits import LIMITS
from verulaw.logic.terms import as_block, is_old_call
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import NONE, Function, Node, format_node
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, make_fresh_name, make_name, unwrap_block
from verulaw.syntax.views import Cast, Datatype, Parameter


@dataclass(frozen=True)
class TypedTerm:
    """An erased term, in which `x` is the final value of a `&mut` parameter and `old(x)` its initial value."""

    node: Node
    type_: Node
    guard: Node = NONE  # the condition under which it is defined, as for the payload of an Option

    @property
    def is_integer(self) -> bool:
        return types.is_integer(self.type_)

    @property
    def is_sequence(self) -> bool:
        return types.is_sequence(self.type_)

    @property
    def length(self) -> "TypedTerm":
        return TypedTerm(build_term("$0.len()", self.node), types.USIZE, self.guard)


class ContractTarget(FunctionContext):
    def __init__(self, symbol_table: SymbolTable, function: Function) -> None:
        super().__init__(symbol_table, function)
        self.interpreter = Interpreter(symbol_table.crate, function, symbol_table)
        self.mutable_parameters = [name for name, type_ in self.scopes.parameters.items() if types.is_mutable(type_)]
        self.result_type = self.interpreter.compiled_function.result_type
        used_names = {node.text for node in function.node.find("name", "bind")}
        self._result_pattern = Parameter(function.result).pattern if function.result else NONE
        result = self._result_pattern or make_name(
            next(iter(get_bound_names(self.contract.result)), make_fresh_name("result", used_names))
        )
        self.result = make_name(result.text) if result.kind in ("bind", "name") else NONE
        self.scope = {**self.scopes.parameters, **({self.result.text: self.result_type} if self.result_type else {})}
        self.index_names = [letter for letter in "kjmpq" if letter not in used_names] + [
            make_fresh_name("k_", used_names)
        ]
        self._is_public = "pub" in function.qualifiers or bool(function.trait)

    def wrap_old(self, node: Node) -> Node:
        """Return the term for the value that `node` had at the call."""
        return self._wrap_mutable_parameters(node, "old")

    def _wrap_mutable_parameters(self, node: Node, wrapper: str) -> Node:
        if node.kind == "name" and node.text in self.mutable_parameters:
            return build_term(f"{wrapper}($0)", node)
        if is_old_call(node) or get_free_names(node).isdisjoint(self.mutable_parameters):
            return node
        return node.with_children(self._wrap_mutable_parameters(child, wrapper) for child in node.children)

    def _generate_components(self, term: TypedTerm, depth: int = 0) -> Iterator[TypedTerm]:
        """Yield `term` and its fields, views and payloads."""
        type_ = types.strip_references(term.type_)
        yield (term := TypedTerm(term.node, type_, term.guard))
        if depth == LIMITS.contract_field_depth:
            return
        for field in self._list_visible_fields(type_):
            field_type = self.elaborator.get_field_type(type_, field)
            yield from self._generate_components(
                TypedTerm(Node("field", field, (term.node,)), field_type, term.guard), depth + 1
            )
        if (
            not term.is_sequence
            and not term.is_integer
            and (view_type := self.elaborator.infer_view_type(type_)) not in (NONE, type_)
        ):
            yield TypedTerm(Node("view", "", (term.node,)), view_type, term.guard)
        if types.get_type_name(type_) in ("Option", "Result") and type_.children and not term.guard:
            payload_type, *_ = type_.children
            has_payload = build_term(f"$0 is {'Some' if types.get_type_name(type_) == 'Option' else 'Ok'}", term.node)
            yield TypedTerm(has_payload, types.BOOL)
            yield from self._generate_components(
                TypedTerm(build_term("$0.unwrap()", term.node), payload_type, has_payload), depth + 1
            )

    def _list_visible_fields(self, type_: Node) -> list[str]:
        if type_.text == "()":
            return [str(index) for index in range(len(type_.children))]
        node = self.symbol_table.find_definition("datatype", type_.text)
        match Datatype(node).variants if node else ():
            case (Node(_, variant_name, fields),) if variant_name == node.text:
                are_all_public = len(re.findall(r"\bpub\b(?! ?\()", Datatype(node).header.text)) > len(fields)
                return [field.text for field in fields] if are_all_public or not self._is_public else []
        return []

    @cached_property
    def inputs(self) -> list[TypedTerm]:
        parameters = (TypedTerm(self.wrap_old(make_name(p)), type_) for p, type_ in self.scopes.parameters.items())
        return [component for parameter in parameters for component in self._generate_components(parameter)]

    @cached_property
    def outputs(self) -> list[TypedTerm]:
        outputs = [TypedTerm(self.result, self.result_type)] if self.result and self.result_type else []
        outputs += [TypedTerm(make_name(parameter), self.scope[parameter]) for parameter in self.mutable_parameters]
        return [component for output in outputs for component in self._generate_components(output)]

    @cached_property
    def spec_functions(self) -> list[Function]:
        """The crate's spec functions that the contract may call."""
        return [
            function
            for function in self.symbol_table.crate.functions
            if function.mode == "spec"
            and function.name != "view"
            and function.parameters
            and function.body.kind == "block"
            if self.symbol_table.can_call(function, self.function)
            and (not self._is_public or "pub" in function.qualifiers)
        ]

    def build_forall(self, length: Node, template: str, *operands: Node) -> Node:
        """Build `forall|k| 0 <= k < length ==> template`, where `$0` is `k` and the later holes are the `operands`."""
        index = self.index_names[0]
        return build_term("forall|$0: int| 0 <= $0 < $1 ==> $2", index, length, build_term(template, index, *operands))

    def build_pairwise(self, sequence: Node, relation: str) -> Node:
        template = f"forall|$0: int, $1: int| 0 <= $0 < $1 < $2.len() ==> $2[$0] {relation} $2[$1]"
        return build_term(template, self.index_names[0], self.index_names[:2][-1], sequence)

    def elaborate_clause(self, erased: Node) -> Node | None:
        """Return the well-typed clause for the `erased` formula, if there is one."""
        clause = self.elaborator.elaborate_term(erased, self.scope) if is_known(erased) else None
        clause = clause and clause.rewrite(self._remove_branch_casts)
        return clause and (
            clause if self._uses_old_postcondition_style else self._wrap_mutable_parameters(clause, "final")
        )

    def _remove_branch_casts(self, node: Node) -> Node:
        """An equation accepts an `if` whose branches have any one integer type."""
        match node:
            case Node("binary", "==", (left, Node("if", _, (condition, *branches)))):
                values = [Cast(value).operand for value in map(unwrap_block, branches) if value.kind == "cast"]
                value_types = {self.elaborator.infer_type(value, self.scope) for value in values}
                if len(values) == 2 and len(value_types) == 1 and types.get_integer_bounds(*value_types):
                    return node.with_children((left, Node("if", "", (condition, *map(as_block, values)))))
        return node

    @cached_property
    def _uses_old_postcondition_style(self) -> bool:
        attribute = self.symbol_table.crate.find_attribute(self.function, "deprecated_postcondition_mut_ref_style")
        return attribute is not None and attribute.arguments == "true"

    def build_annotations(self, requires: Iterable[Node], ensures: Iterable[Node]) -> tuple[Annotation, ...]:
        function, ensures = self.function, list(ensures)
        annotations = [
            self.build_annotation(kind, function.node, format_node(clause), "contract", order=order)
            for kind, clauses in ((AnnotationKind.REQUIRES, requires), (AnnotationKind.ENSURES, ensures))
            for order, clause in enumerate(clauses)
        ]
        if function.result and not self._result_pattern and any(self.result.text in get_free_names(c) for c in ensures):
            binding = f"{self.result.text}: {format_node(function.result_type)}"
            annotations.append(self.build_annotation(AnnotationKind.RESULT, function.node, binding, "contract"))
        return tuple(annotations)
