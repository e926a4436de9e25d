"""Translation of normal terms for `bit_vector`: definitions are unfolded, and rejected terms become variables."""

from collections.abc import Iterable

from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.premises import (
    collect_atoms,
    is_external,
)
from verulaw.limits import LIMITS
from verulaw.logic.algebra import to_polynomial
from verulaw.logic.bit_operations import is_bit_vector_type, suggest_variable_name
from verulaw.logic.coercion import coerce_term
from verulaw.logic.terms import (
    BITWISE,
    Inexpressible,
    build_cast,
    is_binary,
)
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.attributes import find_attribute, read_attributes
from verulaw.syntax.terms import make_name
from verulaw.syntax.views import Cast

_NON_BITWISE_MACROS = ("seq", "set", "map", "iset", "imap", "matches")


def is_bitwise(term: Node) -> bool:
    return is_binary(term, *BITWISE) or (term.kind == "macro" and term.text not in _NON_BITWISE_MACROS)


def contains_bitwise(term: Node) -> bool:
    return any(map(is_bitwise, term.walk()))


class FragmentTranslator:
    def __init__(self, shared: TacticContext, scope: dict[str, Node], terms: Iterable[Node]) -> None:
        """`scope` gains the placeholders. An unbounded integer gets the type to which one of `terms` casts it."""
        self._shared, self._elaborator, self._scope = shared, shared.elaborator, scope
        casts = (Cast(cast) for term in terms for cast in term.find("cast"))
        self._narrowing_casts = {cast.operand: cast.node for cast in casts if types.get_integer_bounds(cast.type_)}

    def translate_formula(self, formula: Node) -> Node | None:
        """Return `formula` in the fragment that `bit_vector` accepts, or None if no structure of it remains."""
        try:
            result = self.translate_term(formula)
        except Inexpressible:
            return None
        match result.children:
            case ():
                return None
            case (operand,) if result.size > LIMITS.bit_vector_claim_size or collect_atoms(result) == {operand}:
                return None
        return result

    def translate_term(self, term: Node, depth: int = LIMITS.unfolding_depth) -> Node:
        """Translate `term`, or else replace it by a placeholder of a bounded integer type or `bool`."""
        try:
            return self._translate_operation(term, depth)
        except Inexpressible:
            if types.strip_references(self._get_type(term)) in (types.INT, types.NAT):
                term = self._narrowing_casts.get(term, term)
            type_ = types.strip_references(self._get_type(term))
            if not is_bit_vector_type(type_):
                raise
        match term:  # `s[i + 8 + 1]` and `s[i + 9]` must get one variable
            case Node("index", _, (sequence, index)) if is_binary(index, "+", "-"):
                index = coerce_term(
                    self._elaborator, to_polynomial(index).to_term(), self._get_type(index), self._scope
                )
                term = term.with_children((sequence, index))
        suggested_name = suggest_variable_name(term, type_)
        placeholder = self._shared.writer.define_placeholder(
            coerce_term(self._elaborator, term, type_, self._scope), suggested_name
        )
        self._scope[placeholder.text] = type_
        return placeholder

    def _get_type(self, term: Node) -> Node:
        return self._elaborator.infer_type(term, self._scope)

    def _translate_operation(self, term: Node, depth: int) -> Node:
        scope, elaborator = self._scope, self._elaborator
        match term:
            case Node("lit" | "type"):
                return term
            case Node("name", variable) if variable in scope:
                if is_bit_vector_type(scope[variable]):
                    return term
            case Node("name"):
                return self._translate_constant(term, depth)
            case Node("macro", _, (Node("tuple" | "paren", _, operands) as contents,)) if is_bitwise(term):
                return term.with_children([contents.with_children(self.translate_term(o, depth) for o in operands)])
            case Node("call", _, (Node("name", "add" | "sub" | "mul") as callee, *arguments)):
                return term.with_children([callee, *(self.translate_term(argument, depth) for argument in arguments)])
            case Node("cast", _, (operand, type_)) if self._narrowing_casts.get(operand) == term:
                operand = self.translate_term(operand, depth)
                return operand if self._get_type(operand) == type_ else build_cast(operand, type_)
            case Node("binary" | "chain" | "cast" | "if" | "block" | "stmt") | Node("unary", "!" | "-"):
                return term.with_children(self.translate_term(child, depth) for child in term.children)
            case _ if depth and not elaborator.find_recursive_definition(term, scope):
                body = elaborator.unfold_term(term, scope)
                if body and body.size <= LIMITS.bit_vector_claim_size:
                    return self._translate_operation(body, depth - 1)
        raise Inexpressible

    def _translate_constant(self, term: Node, depth: int) -> Node:
        """Return the name of a constant that the prover can evaluate, and the definition of any other."""
        constant = self._shared.context.find_constant(term)
        if not constant and types.get_integer_bounds(self._get_type(term)) and "size::" not in term.text:
            return term
        if not constant or is_external(constant) or not depth:
            raise Inexpressible
        attribute = find_attribute(read_attributes(constant.node), "when_used_as_spec")
        value = make_name(attribute.arguments) if attribute else self._elaborator.normalise_term(constant.value, {})
        if not value:
            raise Inexpressible
        result = self._translate_operation(value, depth - 1)
        if result == value and not contains_bitwise(value):
            return term
        is_arithmetic = result.kind == "binary" and result.text not in BITWISE
        return build_cast(result, self._get_type(term)) if is_arithmetic else result
