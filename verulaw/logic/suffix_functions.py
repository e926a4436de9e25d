"""The methods that satisfy `x.f(a).f(b) == x.f(a + b)` because they offset the argument of a stored closure.

The equation is derived by unfolding both sides. It cannot be an ordinary rewrite rule: the pattern `x.f(i)` must also
match `x` itself, with `i` as 0, and `x.f(a).f(i)` must match `x.f(n)`, with `i` as `n - a`.
"""

from collections.abc import Iterable, Iterator
from functools import partial, reduce

from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value, sort_sum, to_polynomial
from verulaw.logic.patterns import get_struct_fields
from verulaw.logic.terms import is_binary, is_method_call, strip_casts, strip_references
from verulaw.logic.unfolding import Unfolder
from verulaw.semantics import types
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import Function, Node
from verulaw.syntax.terms import build_term, make_binary, make_number, number_bound_variables, strip_grouping
from verulaw.syntax.views import Parameter


class SuffixFunctions:
    """Those among `functions`. A *head accessor* is a method that applies the stored closure to a literal."""

    def __init__(self, symbol_table: SymbolTable, functions: Iterable[Function]) -> None:
        methods = [function for function in functions if function.mode == "spec" and function.owner]
        names_by_type = {method.owner.text: method.name for method in methods if _adds_offsets(symbol_table, method)}
        self.names = frozenset(names_by_type.values())
        self._head_accessors: dict[str, tuple[str, int]] = {}  # the suffix function of each, and the index it reads
        for method in (m for m in methods if m.owner.text in names_by_type and len(m.parameters) == 1):
            match strip_grouping(method.body):
                case Node("call", _, (Node("field"), argument)) if (index := get_integer_value(argument)) is not None:
                    self._head_accessors[method.name] = names_by_type[method.owner.text], index
        self._first_accessors = {suffix: name for name, (suffix, index) in self._head_accessors.items() if not index}

    def is_application(self, term: Node) -> bool:
        return term.kind == "method" and term.text in self.names and len(term.children) == 2

    def canonicalise_root(self, term: Node) -> Node:
        """Return `term`, whose children are canonical, with one offset at most and with the accessor of index 0."""
        match term:
            case Node("method", method, (receiver,)) if method in self._head_accessors:
                suffix, offset = self._head_accessors[method]
                if suffix in self._first_accessors:
                    shifted = self.canonicalise_root(Node("method", suffix, (receiver, make_number(offset))))
                    return Node("method", self._first_accessors[suffix], (shifted,))
            case Node("method", method, (receiver, offset)) if method in self.names:
                base, inner_offset = self.split_application(receiver, method)
                total = make_binary("+", inner_offset, offset)
                return base if to_polynomial(total).constant == 0 else term.with_children((base, sort_sum(total)))
        return term

    def split_application(self, term: Node, name: str) -> tuple[Node, ...]:
        """Return the receiver and the offset with which the suffix function `name` yields `term`."""
        return term.children if self.is_application(term) and term.text == name else (term, make_number(0))


def build_composition_equations(inferrer: TypeInferrer, term: Node, type_: Node) -> Iterator[Node]:
    """Equate the closures of the suffix `term` with those of its form with one offset, or none if that is 0."""
    base, offsets = term, list[Node]()
    while is_method_call(base, term.text) and len(base.children) == 2:
        receiver, offset = base.children
        base, offsets = strip_references(receiver), [offset, *offsets]
    nonzero = [offset for offset in offsets if get_integer_value(offset) != 0]
    if offsets != nonzero[:1]:
        composed = term.with_children((base, reduce(partial(make_binary, "+"), nonzero))) if nonzero else base
        for field in get_struct_fields(inferrer, type_):
            if field.value.text == "spec_fn":
                yield make_binary("=~=", *(Node("field", field.name, (side,)) for side in (term, composed)))


def _adds_offsets(symbol_table: SymbolTable, method: Function) -> bool:
    takes_offset = [Parameter(parameter).type_ for parameter in method.parameters[1:]] == [types.NAT]
    if (
        not takes_offset
        or method.result_type.text not in ("Self", method.owner.text)
        or not method.body.find("closure")
    ):
        return False
    unfolder = Unfolder(symbol_table, method)
    scope = {**unfolder.parameters, "a": types.NAT, "b": types.NAT}
    sides = (build_term(side.format(f=method.name)) for side in ("self.{f}(a).{f}(b)", "self.{f}(a + b)"))
    nested, composed = (number_bound_variables(_reduce_term(unfolder, side, scope, 0)) for side in sides)
    return nested.rewrite(_canonicalise_offset) == composed.rewrite(_canonicalise_offset)


def _reduce_term(unfolder: Unfolder, term: Node, scope: Scope, depth: int) -> Node:
    """Return `term` with its definitions unfolded and its closures applied, also under binders."""
    may_unfold = depth < LIMITS.fact_value_depth and not unfolder.find_recursive_definition(term, scope)
    if may_unfold and (value := unfolder.unfold_term(term, scope)):
        return _reduce_term(unfolder, value, scope, depth + 1)
    return term.with_children(
        _reduce_term(unfolder, *pair, depth) for pair in unfolder.get_scoped_children(term, scope)
    )


def _canonicalise_offset(term: Node) -> Node:
    return sort_sum(term) if is_binary(term, "+") else strip_casts(term)
