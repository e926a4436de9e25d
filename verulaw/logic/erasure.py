"""Erasure of coercions from terms.

An erased term has no integer casts, sequence views, references or triggers. Code and specs with the same meaning have
the same erased term, so rules match and substitute those. Sequences that are `==` have equal views, and vectors that
are `===` are the same value.
"""

from collections.abc import Sequence

from verulaw.logic.normal_form import strip_grouping_cached
from verulaw.logic.terms import (
    APPLICATIONS,
    BITWISE,
    as_block,
    get_arguments,
    get_callee_path,
    is_binary,
)
from verulaw.logic.unfolding import Unfolder
from verulaw.semantics import types
from verulaw.semantics.symbol_table import SymbolTable, get_parameter_names
from verulaw.semantics.type_inference import Scope
from verulaw.semantics.types import CHAR, INT, get_type_name, strip_references
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.terms import build_term, substitute_names, unwrap_block
from verulaw.syntax.views import Closure, Index, MethodCall, Parameter, Wrapper

_IDENTITY_METHODS = ("clone", "as_str", "as_slice", "to_vec")


class Eraser(Unfolder):
    def __init__(self, symbol_table: SymbolTable, function: Function) -> None:
        super().__init__(symbol_table, function)
        self._erased_clauses: dict[tuple[Function, Node], Node] = {}

    def erase_coercions(self, node: Node, scope: Scope) -> Node:
        """Return the erased term of the code or spec expression `node`."""
        return self._erase_node(strip_grouping_cached(node), scope, True)

    def unfold_erased(self, call: Node, scope: Scope) -> Node | None:
        """Return the erased body of the spec function that the erased term `call` applies."""
        function = self.find_definition(call, scope)
        return self.instantiate_erased(function, function.body, get_arguments(call)) if function else None

    def instantiate_erased(self, function: Function, clause: Node, arguments: Sequence[Node]) -> Node:
        """Return the erased normal form of a clause or the body of `function`, for the erased `arguments`."""
        if (function, clause) not in self._erased_clauses:
            callee_terms = Eraser(self.symbol_table, function)
            callee_terms.redirects_to_spec = False  # the result must match erased code, which names the exec callee
            scope: dict[str, Node] = {}
            for parameter in filter(None, (*function.parameters, function.result)):
                scope |= callee_terms.bind_pattern(
                    Parameter(parameter).pattern, callee_terms.get_parameter_type(parameter)
                )
            erased = callee_terms.erase_coercions(callee_terms.normalise_term(clause, scope) or clause, scope)
            self._erased_clauses[function, clause] = self.import_term(function, erased)
        values = dict(zip(get_parameter_names(function), arguments, strict=False))
        return substitute_names(self._erased_clauses[function, clause], values)

    def _erase_node(self, node: Node, scope: Scope, has_expected_type: bool) -> Node:
        """Erase `node`. Casts stay unless `has_expected_type` states that elaboration can restore them here."""
        node = unwrap_block(node)
        match node:
            case Node("trigger", _, (operand,)) | Node("call", _, (Node("name", "final"), operand)):
                return self._erase_node(operand, scope, has_expected_type)
            case Node("method", "requires" | "ensures") | Node(
                "call", _, (Node("name", "call_requires" | "call_ensures"), *_)
            ):
                return node.rewrite(_strip_markers)  # no signature tells which of a closure's arguments are references
            case Node("unary", "*" | "&" | "&mut", (operand,)) if self.infer_type(operand, scope):
                return self._erase_node(operand, scope, has_expected_type)
            case Node("cast", _, (operand, type_)) if has_expected_type and self._is_numeric_cast(
                operand, type_, scope
            ):
                return self._erase_node(operand, scope, True)
            case Node("view", _, (operand,)) | Node("method", "view", (operand,)):
                erased = self._erase_node(operand, scope, True)
                return erased if types.is_sequence(self.infer_type(operand, scope)) else Node("view", "", (erased,))
            case Node("method", method, (receiver, *arguments)) if types.is_sequence(self.infer_type(receiver, scope)):
                if method in _IDENTITY_METHODS or (method == "deep_view" and self.infer_type(node, scope)):
                    return self._erase_node(receiver, scope, True)
                if method in ("index", "spec_index", "get_char") and len(arguments) == 1:
                    return self._erase_node(Node("index", "", node.children), scope, True)
                if method in ("unicode_len", "is_empty"):
                    template = "$0.len()" if method == "unicode_len" else "$0.len() == 0"
                    return build_term(template, self._erase_node(receiver, scope, True))
            case Node("closure") if (body := unwrap_block(Closure(node).body)).kind == "view":
                *header, (_, inner_scope) = self.get_scoped_children(node, scope)  # no type would restore this view
                viewed = body.with_children([self._erase_node(Wrapper(body).operand, inner_scope, True)])
                return node.with_children([*(child for child, _ in header), viewed])
            case Node("binary", "==" | "===", sides) if self._compares_stored_vectors(sides, scope):
                node = Node("binary", "===", sides)
            case Node("binary", "===" | "=~=" | "=~~=", sides):
                node = Node("binary", "==", sides)
            case Node("quant", keyword, (parameter_list, _, body)):
                node = Node("quant", keyword, (parameter_list, Node("list"), body))
            case Node("lit", text) if has_expected_type and text[0].isdigit():
                if types.is_integer(type_ := self.infer_type(node, scope)):
                    return Node("lit", text.removesuffix(type_.text).rstrip("_"))
        has_expected_type = self._determines_child_types(node, scope, has_expected_type)
        receiver = MethodCall(node).receiver if node.kind == "method" else NONE  # its type selects the impl
        children = [
            self._erase_node(child, child_scope, has_expected_type and child is not receiver)
            if child.children or child.kind == "lit"
            else child
            for child, child_scope in self.get_scoped_children(node, scope)
        ]
        if node.kind == "if":
            condition, *branches = children
            children = [condition, *map(as_block, branches)]
        return Node(node.kind, node.text, tuple(children))

    def _compares_stored_vectors(self, sides: Sequence[Node], scope: Scope) -> bool:
        """Return whether elements or fields that are `Vec`s are compared without a view. Equal views do not suffice."""
        is_stored = any(side.find("index") for side in sides)
        return is_stored and all(get_type_name(strip_references(self.infer_type(s, scope))) == "Vec" for s in sides)

    def _is_numeric_cast(self, operand: Node, type_: Node, scope: Scope) -> bool:
        source, target = strip_references(self.infer_type(operand, scope)), self.resolve_type(type_)
        return types.is_integer(target) and (types.is_integer(source) or source == CHAR or target == INT)

    def _determines_child_types(self, node: Node, scope: Scope, has_expected_type: bool) -> bool:
        if node.kind in APPLICATIONS:
            return node.text == "len" or get_callee_path(node) == "old" or bool(self.infer_signature(node, scope))
        if node.kind == "index":
            return types.is_sequence(self.infer_type(Index(node).operand, scope))
        if node.kind in ("if", "block", "stmt"):
            return has_expected_type
        return node.kind in ("chain", "quant", "cast", "unary", "binary") and not is_binary(node, *BITWISE)


def _strip_markers(node: Node) -> Node:
    match node:
        case Node("trigger", _, (operand,)) | Node("call", _, (Node("name", "final"), operand)):
            return operand
    return node
