"""Membership in vstd's collections, where vstd gives axioms instead of a definition that could be unfolded."""

from verulaw.logic.formulas import build_disjunction
from verulaw.logic.terms import build_quantifier
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import NONE, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import build_term, get_free_names, make_binary, make_fresh_name, make_name

EXTENSIONAL_FAMILIES = ("Seq", "Set", "Map", "Multiset", "spec_fn")
IMPLICIT_PREDICATES = ("finite",)  # the default axioms prove them through each operation, so no hypothesis states them

# `$0.method().contains($1)` and `$0.method($2).contains($1)`, by the family of `$0` and the method's argument count
_MEMBERSHIP = {
    ("Seq", "to_set", 0): "$0.contains($1)",
    ("Seq", "to_iset", 0): "$0.contains($1)",
    ("Seq", "to_multiset", 0): "$0.contains($1)",
    ("Set", "insert", 1): "$1 == $2 || $0.contains($1)",
    ("Set", "remove", 1): "$1 != $2 && $0.contains($1)",
    ("Set", "union", 1): "$0.contains($1) || $2.contains($1)",
    ("Set", "+", 1): "$0.contains($1) || $2.contains($1)",
    ("Set", "intersect", 1): "$0.contains($1) && $2.contains($1)",
    ("Set", "difference", 1): "$0.contains($1) && !$2.contains($1)",
    ("Set", "-", 1): "$0.contains($1) && !$2.contains($1)",
    ("Set", "filter", 1): "$0.contains($1) && $2($1)",
    ("Multiset", "filter", 1): "$0.contains($1) && $2($1)",
}
# `$0.method($2, ..).contains_key($1)` for a map `$0`
_KEY_MEMBERSHIP = {
    "insert": "$1 == $2 || $0.contains_key($1)",
    "remove": "$1 != $2 && $0.contains_key($1)",
    "union_prefer_right": "$0.contains_key($1) || $2.contains_key($1)",
    "remove_keys": "$0.contains_key($1) && !$2.contains($1)",
    "restrict": "$0.contains_key($1) && $2.contains($1)",
    "map_values": "$0.contains_key($1)",
}


def get_family(type_: Node) -> str:
    """Return the name of `type_`'s referent, with infinite collections named like finite ones."""
    type_name = types.get_type_name(types.strip_references(type_))
    return {"ISet": "Set", "IMap": "Map"}.get(type_name, type_name)


def expand_membership(inferrer: TypeInferrer, formula: Node, scope: Scope) -> Node | None:
    """Return an equivalent of the membership test `formula` in terms of the collection's operands."""
    match formula:
        case Node("method", "contains", (Node("method", "dom", (map_,)), key)) | Node(
            "method", "contains_key", (map_, key)
        ):
            return _expand_key_membership(inferrer, map_, key, scope)
        case Node("method", "contains", (Node("macro", "set", (Node("array", _, elements),)), member)):
            return build_disjunction(make_binary("==", member, element) for element in elements)
        case Node("method", "contains", (Node("method" | "binary") as collection, member)):
            return _expand_element_membership(inferrer, collection, member, scope)
        case Node("method", "contains", (Node("call", _, (Node("name", path), predicate)), member)):
            return (
                build_term("$0($1)", predicate, member) if get_last_segment(path) == "new" and "Set" in path else None
            )
    return None


def _expand_key_membership(inferrer: TypeInferrer, map_: Node, key: Node, scope: Scope) -> Node | None:
    match map_:
        case Node("method", method, (base, argument, *_)) if method in _KEY_MEMBERSHIP:
            if get_family(inferrer.infer_type(base, scope)) == "Map":
                return build_term(_KEY_MEMBERSHIP[method], base, key, argument)
    return None


def _expand_element_membership(inferrer: TypeInferrer, collection: Node, member: Node, scope: Scope) -> Node | None:
    base, *arguments = collection.children
    type_ = types.strip_references(inferrer.infer_type(base, scope))
    operation = get_family(type_), get_last_segment(collection.text) or collection.text, len(arguments)
    if operation in _MEMBERSHIP:
        return build_term(_MEMBERSHIP[operation], base, member, *arguments)
    variable = make_fresh_name("key" if get_family(type_) == "Map" else "x", {*scope, *get_free_names(collection)})
    if operation == ("Map", "values", 0):
        guard, test = build_term("$0.dom().contains($1)", base, variable), "$0[$1] == $2"
    elif operation == ("Set", "map", 1):
        guard, test = build_term("$0.contains($1)", base, variable), "$3($1) == $2"
    elif operation == ("Set", "flatten", 0):
        guard, test = build_term("$0.contains($1)", base, variable), "$1.contains($2)"
    else:
        return None
    body = make_binary("&&", guard, build_term(test, base, make_name(variable), member, *arguments))
    return build_quantifier("exists", {variable: next(iter(type_.children), NONE)}, body, guard)
