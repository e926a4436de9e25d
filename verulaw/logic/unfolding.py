"""Instantiation of other functions' clauses and unfolding of definitions, with results in normal form."""

import re
from collections.abc import Sequence
from functools import lru_cache

from verulaw.limits import LIMITS
from verulaw.logic.coercion import coerce_term
from verulaw.logic.collection_axioms import expand_membership
from verulaw.logic.normal_form import Normaliser, Substitution, strip_grouping_cached
from verulaw.logic.terms import (
    APPLICATIONS,
    get_arguments,
    get_bound_types,
    get_callee_path,
    is_method_call,
    strip_references,
)
from verulaw.semantics import types
from verulaw.semantics.symbol_table import SymbolTable, get_parameter_names
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Function, Node, ParseError, format_node, parse_type
from verulaw.syntax.terms import build_term, get_free_names
from verulaw.syntax.views import Closure, MethodCall

# vstd functions whose axioms serve the solver better than their bodies
_AXIOMATISED = frozenset(
    """contains_key spec_index index last first view spec_add spec_sub is_some is_none is_Some is_None unwrap len take
    skip drop_last drop_first values map map_values insert remove""".split()
)
_OPERATOR_METHODS = {"view": "view", "index": "spec_index"}  # by node kind: the method that `x@` and `x[i]` call


class Unfolder(Normaliser):
    def __init__(self, symbol_table: SymbolTable, function: Function) -> None:
        super().__init__(symbol_table, function)
        self._unfolding_cache: dict[tuple[Node, tuple[Node | None, ...]], Node | None] = {}
        self._import_cache: dict[tuple[Function, Node], Node] = {}

    def find_definition(self, call: Node, scope: Scope) -> Function | None:
        """Return the spec function that `call` applies, if the target may unfold it."""
        function = self.resolve_callee(call, scope) if call.kind in APPLICATIONS else None
        if not function or not self.symbol_table.can_unfold(function, self.function) or function.owner.kind == "trait":
            return None
        is_axiomatised = function.in_vstd and function.name in _AXIOMATISED
        return function if len(get_arguments(call)) == len(function.parameters) and not is_axiomatised else None

    def find_recursive_definition(self, call: Node, scope: Scope) -> Function | None:
        """Return `find_definition(call, scope)` if that function has a `decreases` clause."""
        function = self.find_definition(call, scope)
        return function if function and function.get_clauses("decreases") else None

    def instantiate_clause(
        self,
        function: Function,
        clause: Node,
        arguments: Sequence[Node],
        scope: Scope,
        bindings: Substitution | None = None,
    ) -> Node | None:
        """Return a clause or the body of `function` for `arguments`. `bindings` maps other names and generics."""
        values = dict(bindings or {})
        signature = self.instantiate_signature(function, [self.infer_type(argument, scope) for argument in arguments])
        generics = tuple((v, type_ or values.get(v, NONE)) for v, type_ in signature.generics.items())
        for variable, type_, argument in zip(
            get_parameter_names(function), signature.parameters, arguments, strict=True
        ):
            values[variable] = argument if types.is_mutable(type_) else coerce_term(self, argument, type_, scope)
        return self.normalise_term(_substitute_generics(self.import_term(function, clause), generics), scope, values)

    def import_term(self, origin: Function, term: Node) -> Node:
        """Return `term`, which is written in `origin`, with paths that resolve in the target."""
        if (origin, term) not in self._import_cache:
            self._import_cache[origin, term] = self.symbol_table.translate_term(
                strip_grouping_cached(term), origin, self.function
            )
        return self._import_cache[origin, term]

    def unfold_term(self, term: Node, scope: Scope) -> Node | None:
        """Return `term` after one evaluation step at its head, or None if no step applies."""
        if term.kind not in (*APPLICATIONS, "field", *_OPERATOR_METHODS):
            return None
        key = term, tuple(map(scope.get, get_free_names(term)))
        if key not in self._unfolding_cache:
            self._unfolding_cache[key] = None  # terminates a recursive head
            result = self._unfold_head(term, scope)
            self._unfolding_cache[key] = result if result and result.size <= LIMITS.normal_term_size else None
        result = self._unfolding_cache[key]
        if result and not _collect_bound_names(result).isdisjoint(scope):
            return self.normalise_term(result, scope)  # renames the bound variables that would shadow `scope`
        return result

    def unfold_atom(self, atom: Node, scope: Scope) -> Node | None:
        """Return `unfold_term(atom, scope)`, or expand a membership test through the definition of its collection."""
        test = atom
        for _ in range(LIMITS.unfolding_depth if is_method_call(atom, "contains", "contains_key") else 0):
            if expand_membership(self, test, scope):
                return self.unfold_term(test, scope)
            collection = MethodCall(test).receiver
            if is_method_call(collection, "dom"):
                test = build_term("$0.contains_key($1)", collection := MethodCall(collection).receiver, test.last_child)
            if self.find_recursive_definition(collection, scope) or not (value := self.unfold_term(collection, scope)):
                break
            test = test.with_children((value, *MethodCall(test).arguments))
        return self.unfold_term(atom, scope)

    def _unfold_head(self, term: Node, scope: Scope) -> Node | None:
        if equivalent := expand_membership(self, term, scope):
            return self.normalise_term(equivalent, scope)
        if term.kind == "field" or (term.kind == "call" and not get_callee_path(term)):
            operand, *arguments = term.children
            value = self._unfold_to_constructor(operand, scope)
            if value and value.kind == "closure" and term.kind == "call":
                pairs = zip(get_bound_types(value).items(), arguments, strict=False)
                values = {variable: coerce_term(self, argument, type_, scope) for (variable, type_), argument in pairs}
                return self.normalise_term(Closure(value).body, scope, values)
            result = value and self.normalise_term(term.with_children((value, *arguments)), scope)
            return result if result != term else None
        call = Node("method", _OPERATOR_METHODS[term.kind], term.children) if term.kind in _OPERATOR_METHODS else term
        function = self.find_definition(call, scope)
        if not function:
            return None
        type_arguments = parse_turbofish(call, function)
        body = self.instantiate_clause(function, function.body, get_arguments(call), scope, type_arguments)
        return body and coerce_term(self, body, self.infer_type(term, scope), scope)

    def _unfold_to_constructor(self, term: Node, scope: Scope) -> Node | None:
        """Return the struct, tuple or closure that `term` unfolds to."""
        current: Node | None = strip_references(term)
        for _ in range(LIMITS.unfolding_depth):
            if not current or current.kind in ("struct", "tuple", "closure"):
                return current
            current = self.unfold_term(strip_references(current), scope)
        return None


def get_type_parameters(function: Function) -> list[str]:
    """Return the generic parameters of `function` itself, without lifetimes."""
    return [word.text for word in function.generics.children if word.text[0] != "'"]


def parse_turbofish(call: Node, function: Function) -> Substitution:
    turbofish = re.search(r"::<(.*)>$", get_callee_path(call) or call.text)
    try:
        type_arguments = parse_type(f"({turbofish[1]},)").children if turbofish else ()
    except ParseError:
        return {}
    return dict(zip(get_type_parameters(function), type_arguments, strict=False))


@lru_cache(maxsize=16384)
def _collect_bound_names(term: Node) -> frozenset[str]:
    return frozenset(binding.text for binding in term.find("bind"))


@lru_cache(maxsize=4096)
def _substitute_generics(clause: Node, generics: tuple[tuple[str, Node], ...]) -> Node:
    values = {variable: type_ for variable, type_ in generics if type_ != types.make_type(variable)}
    if not values:
        return clause
    variables = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, values))})\b")  # a path is one token of text

    def format_type(match: re.Match[str]) -> str:
        type_ = values[match[0]]
        if not types.is_known(type_):
            return "_"
        return f"<{format_node(type_)}>" if match.start() == 0 and type_.children else format_node(type_)

    def substitute_node(node: Node) -> Node:
        if node.kind == "type" and node.text in values:
            return values[node.text]
        if node.kind in ("name", "method", "type", "struct") and "::" in node.text:
            return Node(node.kind, variables.sub(format_type, node.text), node.children)
        return node

    return clause.rewrite(substitute_node)
