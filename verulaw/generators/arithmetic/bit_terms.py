"""Translation of code and specifications to the fragment that `bit_vector` accepts.

Casts are kept, unlike in erased terms. A subterm outside the fragment, such as an element or a field, becomes a
placeholder, which is written as a ghost variable.
"""

from collections.abc import Iterator, Mapping
from functools import cache

from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.hypotheses import translate_code
from verulaw.generators.tactics.script import ScriptWriter
from verulaw.logic.bit_operations import is_bit_vector_type, suggest_variable_name
from verulaw.logic.coercion import coerce_term
from verulaw.logic.terms import (
    ARITHMETIC,
    BITWISE,
    COMPARISONS,
    Inexpressible,
    build_cast,
    has_bit_operation,
    is_binary,
)
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import get_free_names, make_name, strip_grouping
from verulaw.syntax.views import Binary

_RELATIONS = ("==", "!=", *COMPARISONS)


class BitTranslator:
    def __init__(self, context: RuleContext, writer: ScriptWriter) -> None:
        self._context, self._writer = context, writer
        self._evaluate_constant = cache(context.evaluate_constant)
        self.variable_types: dict[str, Node] = {}  # of the variables and placeholders in the translated terms

    def get_type(self, term: Node) -> Node:
        return self._context.elaborator.infer_type(term, self.variable_types)

    def get_width(self, term: Node) -> int:
        low, high = types.get_integer_bounds(self.get_type(term)) or (0, 0)
        return (high - low).bit_length()

    def get_constant(self, term: Node) -> int | None:
        """Return the value of `term` if it is an integer expression without variables."""
        return self._evaluate_constant(term) if get_free_names(term).isdisjoint(self.variable_types) else None

    def is_truncation(self, term: Node) -> bool:
        if term.kind != "cast":
            return False
        operand, target = term.children
        is_unsigned = types.is_unsigned(target) and types.is_unsigned(self.get_type(operand))
        return is_unsigned and self.get_width(term) < self.get_width(operand)

    def find_roots(self, term: Node) -> Iterator[Node]:
        """Yield the outermost bit operations and truncations in the translated `term`, with the casts around them."""
        is_test = is_binary(term, "==", "!=") and self.get_constant(Binary(term).right) is not None
        is_machine_cast = term.kind == "cast" and self.get_width(term)
        if is_binary(term, *BITWISE) or self.is_truncation(term) or (is_machine_cast and has_bit_operation(term)):
            yield term
            return
        if is_test and has_bit_operation(term):
            yield term
        for operand in term.children:
            yield from self.find_roots(operand)

    def translate_code(
        self, code: Node, scope: Scope, definitions: Mapping[str, Node], expected_type: Node = NONE
    ) -> Iterator[Node]:
        """Yield the translation of `code`, in which `definitions` are inlined; if it has none, those of its parts."""
        try:
            yield self._translate_node(strip_grouping(code), scope, definitions, True, expected_type)
        except Inexpressible:
            for operand in code.children:
                yield from self.translate_code(operand, scope, definitions)

    def translate_spec(self, term: Node, scope: Scope) -> Node | None:
        """Return the translation of a `term` in normal form, or None if it has none."""
        try:
            return self._translate_node(term, scope, {}, False, NONE)
        except Inexpressible:
            return None

    def _translate_node(
        self, node: Node, scope: Scope, definitions: Mapping[str, Node], is_code: bool, expected_type: Node
    ) -> Node:
        inferrer = self._context.scopes if is_code else self._context.elaborator

        def get_machine_type(*terms: Node) -> Node:
            inferred = (types.strip_references(inferrer.infer_type(term, scope)) for term in terms)
            return next(filter(types.get_integer_bounds, inferred), NONE)

        def translate_operand(operand: Node, type_: Node = NONE) -> Node:
            return self._translate_node(operand, scope, definitions, is_code, type_)

        type_ = get_machine_type(node) or expected_type
        match node:
            case Node("lit", text) if text[0].isdigit() or text in ("true", "false"):
                return node
            case Node("name", variable) if variable in definitions:
                return translate_operand(definitions[variable], type_)
            case Node("name", variable) if variable not in scope and self.get_constant(node) is not None:
                return node
            case Node("binary", "<<" | ">>", (left, amount)) if type_:
                shifted = coerce_term(
                    self._context.elaborator, translate_operand(left, type_), type_, self.variable_types
                )
                if get_free_names(amount).isdisjoint(scope):
                    return node.with_children((shifted, translate_operand(amount)))
                return node.with_children((shifted, self._abstract_amount(amount, scope, is_code, type_)))
            case Node("binary", "&" | "|" | "^", operands) | Node("unary", "!", operands) if type_:
                return node.with_children(
                    self._restore_width(translate_operand(operand, type_), type_) for operand in operands
                )
            case Node("binary", symbol, operands) if symbol in (*ARITHMETIC, *_RELATIONS):
                operand_type = get_machine_type(*operands) or (expected_type if symbol in ARITHMETIC else NONE)
                left, right = (translate_operand(operand, operand_type) for operand in operands)
                is_linear = symbol not in ("*", "/", "%") or self.get_constant(right) is not None
                if is_linear or (symbol == "*" and self.get_constant(left) is not None):
                    return node.with_children((left, right))
            case Node("chain", _, operands) | Node("binary", "||" | "&&", operands) if not is_code:
                return node.with_children(map(translate_operand, operands))
            case Node("cast", _, (operand, _)) if get_machine_type(operand) or has_bit_operation(operand):
                target = inferrer.infer_type(node, scope)
                if types.is_integer(target):
                    return build_cast(translate_operand(operand), target)
            case Node("cast", _, (Node("binary") as operand, _)) if type_ and not is_code:
                if inner := self.translate_spec(operand, scope):
                    return build_cast(inner, type_)
        return self._abstract_term(node, scope, is_code, NONE)

    def _restore_width(self, operand: Node, type_: Node) -> Node:
        """`x - 1` keeps its width in code, but is an `int` in a specification."""
        is_unbounded = self.get_type(operand) in (types.INT, types.NAT)
        return build_cast(operand, type_) if is_unbounded else operand

    def _abstract_amount(self, amount: Node, scope: Scope, is_code: bool, shifted_type: Node) -> Node:
        match amount:
            case Node("cast", _, (Node("name", variable) as operand, _)):
                amount = operand if types.get_integer_bounds(scope.get(variable, NONE)) else amount
        return self._abstract_term(amount, scope, is_code, shifted_type, "shift")

    def _abstract_term(self, node: Node, scope: Scope, is_code: bool, default_type: Node, name: str = "") -> Node:
        """Return a variable for `node`. `default_type` is the machine type for a term that has none."""
        context = self._context
        type_ = types.strip_references((context.scopes if is_code else context.elaborator).infer_type(node, scope))
        type_ = type_ if is_bit_vector_type(type_) else default_type
        term = translate_code(context, node, scope, type_) if is_code else node
        if not type_ or not term:
            raise Inexpressible
        for call in term.find("call", "method") if is_code else ():
            callee = context.elaborator.resolve_callee(call, scope)
            if call.text != "len" and not (callee and callee.mode == "spec"):
                raise Inexpressible
        if term.kind != "name" or scope.get(term.text) != type_:
            suggested_name = name or suggest_variable_name(term, type_)
            term = self._writer.define_placeholder(coerce_term(context.elaborator, term, type_, scope), suggested_name)
        if self.variable_types.setdefault(term.text, type_) != type_:
            raise Inexpressible  # a variable that shadows one of another type
        return make_name(term.text)
