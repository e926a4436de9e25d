"""The operators of an enumeration: the functions that the goals apply, and those of the collection types in scope."""

from collections.abc import Iterable, Iterator

from verulaw.generators.enumeration.term_bank import Operator, get_hole_name
from verulaw.logic.elaboration import Elaborator
from verulaw.logic.terms import is_method_call
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, make_name
from verulaw.syntax.views import Call

# Integers that spec functions return are a sort of their own, so that sums of them never become arguments or indices.
QUANTITY = types.make_type("{quantity}")
# Terms are built in this order: slices of variables, spec functions, methods of collections, and one join.
SLICE_LAYER, FUNCTION_LAYER, METHOD_LAYER, JOIN_LAYER = range(1, 5)
_HOLES = [make_name(get_hole_name(index)) for index in range(3)]
_SLICE_METHODS = ("len", "take", "skip", "subrange", "first", "last", "drop_first", "drop_last")


def get_sort(type_: Node) -> Node:
    """Return the type under which values of `type_` are compared: one integer type, and `Seq` for all sequences."""
    type_ = types.strip_references(type_)
    if types.is_sequence(type_):
        return types.make_type("Seq", get_sort(types.get_element_type(type_)))
    if types.is_integer(type_):
        return types.INT
    return types.make_type(types.get_type_name(type_), *map(get_sort, type_.children)) if type_ else NONE


def is_join(term: Node) -> bool:
    return term.kind == "binary" or is_method_call(term, "union", "add", "union_prefer_right")


def walk_with_scopes(elaborator: TypeInferrer, node: Node, scope: Scope) -> Iterator[tuple[Node, Scope]]:
    """Yield `node` and its subterms, each with the variables in scope there."""
    yield node, scope
    for child, inner_scope in elaborator.get_scoped_children(node, scope):
        yield from walk_with_scopes(elaborator, child, inner_scope)


def find_applied_operators(elaborator: Elaborator, formulas: Iterable[Node], scope: Scope) -> list[Operator]:
    """Return an operator for each function, method or view that `formulas` apply and that yields no boolean."""
    operators = []
    fixed: tuple[Node, ...]
    for node, inner_scope in (pair for formula in formulas for pair in walk_with_scopes(elaborator, formula, scope)):
        if node.kind == "call" and elaborator.resolve_callee(node, inner_scope):
            fixed, arguments = (Call(node).callee,), Call(node).arguments
        elif node.kind == "view" or (node.kind == "method" and node.text not in _SLICE_METHODS):
            fixed, arguments = (), node.children
        else:
            continue
        *argument_types, result_type = (get_sort(elaborator.infer_type(t, inner_scope)) for t in (*arguments, node))
        if arguments and all(argument_types) and result_type not in (NONE, types.BOOL):
            template = node.with_children(
                [*fixed, *(make_name(get_hole_name(index)) for index in range(len(arguments)))]
            )
            result_type = QUANTITY if result_type == types.INT else result_type
            callee = None if node.kind == "view" else elaborator.resolve_callee(node, inner_scope)
            layer = METHOD_LAYER if callee and callee.in_vstd else FUNCTION_LAYER
            if layer == FUNCTION_LAYER or argument_types[0] != types.INT:
                operators.append(
                    Operator(template, tuple(argument_types), result_type, int(len(arguments) == 1), layer)
                )
    return list(dict.fromkeys(operators))


def build_collection_operators(sorts: Iterable[Node]) -> list[Operator]:
    """Return the operators that split and join values of `sorts`, and convert between them."""
    sorts, operators = list(dict.fromkeys(sorts)), []

    def add_operator(template: str, *signature: Node, layer: int = JOIN_LAYER) -> None:
        operators.append(
            Operator(build_term(template, *_HOLES), signature[:-1], signature[-1], int(len(signature) == 2), layer)
        )

    for sort in sorts:
        match sort:
            case Node("type", "Seq", (element,)):
                add_operator("$0.take($1)", sort, types.INT, sort, layer=SLICE_LAYER)
                add_operator("$0.skip($1)", sort, types.INT, sort, layer=SLICE_LAYER)
                add_operator("$0 + $1", sort, sort, sort)
                for collection, template in (("Set", "$0.to_set()"), ("Multiset", "$0.to_multiset()")):
                    if (converted := types.make_type(collection, element)) in sorts:
                        add_operator(template, sort, converted, layer=METHOD_LAYER)
            case Node("type", "Set"):
                add_operator("$0.union($1)", sort, sort, sort)
            case Node("type", "Multiset"):
                add_operator("$0.add($1)", sort, sort, sort)
            case Node("type", "Map", (key, _)):
                add_operator("$0.union_prefer_right($1)", sort, sort, sort)
                add_operator("$0.dom()", sort, types.make_type("Set", key), layer=METHOD_LAYER)
            case _ if sort == QUANTITY:
                add_operator("$0 + $1", sort, sort, sort)
    return operators
