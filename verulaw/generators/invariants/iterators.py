"""Models of the iterators that a `for` loop runs over."""

from collections.abc import Iterator

from verulaw.logic.algebra import simplify_sums
from verulaw.logic.elaboration import Elaborator
from verulaw.logic.formulas import GuardedQuantifier, build_conjunction, get_conjuncts
from verulaw.logic.terms import build_parameter_list
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, make_name, substitute_names

_MINIMUM = "if $0 <= $1 { $0 } else { $1 }"
_UNMODELLED_ADAPTERS = ("iter_mut", "map", "filter")


def model_iterator(iterable: Node, index: Node) -> tuple[Node, Node]:
    """Return erased terms for the number of items that `iterable` yields and for its item at `index`."""
    match iterable:
        case Node("method", "iter" | "into_iter" | "chars" | "copied" | "cloned", (inner,)):
            return model_iterator(inner, index)
        case Node("method", "rev", (inner,)):
            count, _ = model_iterator(inner, index)
            _, item = model_iterator(inner, simplify_sums(build_term("$0 - 1 - $1", count, index)))
            return count, item
        case Node("method", "take", (inner, limit)):
            count, item = model_iterator(inner, index)
            return build_term(_MINIMUM, limit, count), item
        case Node("method", "skip", (inner, offset)):
            count, item = model_iterator(inner, simplify_sums(build_term("$0 + $1", offset, index)))
            return build_term("if $0 <= $1 { $1 - $0 } else { 0 }", offset, count), item
        case Node("method", "zip", operands):
            counts, items = zip(*(model_iterator(operand, index) for operand in operands), strict=True)
            return build_term(_MINIMUM, *counts), Node("tuple", "", items)
        case Node("range", operator, (lower, upper)):
            count = simplify_sums(build_term("$0 - $1 + $2", upper, lower, int(operator == "..=")))
            return count, simplify_sums(build_term("$0 + $1", lower, index))
    return build_term("$0.len()", iterable), build_term("$0[$1]", iterable, index)


def has_iterator_model(iterable: Node) -> bool:
    """Return whether the items of `iterable` are terms over its operands. Otherwise only `it.seq()` gives them."""
    return not any(call.text in _UNMODELLED_ADAPTERS for call in iterable.find("method"))


def find_iterated_collection(elaborator: Elaborator, iterable: Node, scope: Scope) -> Node:
    """Return the view of the set or map that `iterable` enumerates, or NONE. Only `it.seq()` gives the order."""
    match iterable:
        case Node("method", "iter" | "keys" | "values", (collection,)):
            if types.get_standard_view_type(elaborator.infer_type(collection, scope)).text in ("Set", "Map"):
                return Node("view", "", (collection,))
    return NONE


def restrict_to_visited_keys(goal: Node, collection: Node, key: Node, index: str, end: Node) -> Iterator[Node]:
    """Yield `goal` with membership in `collection` replaced by being the `key` at some `index` below `end`."""
    in_range = (build_term("0 <= $0", index), build_term("$0 < $1", index, end))
    binders = build_parameter_list({index: types.INT})

    def get_member(node: Node) -> Node:
        match node:
            case Node("method", "contains" | "contains_key", (receiver, member)):
                return member if receiver in (collection, build_term("$0.dom()", collection)) else NONE
        return NONE

    def quantify_over_indices(node: Node) -> Node:
        quantified = GuardedQuantifier.from_formula(node)
        if not quantified or len(quantified.variables) != 1:
            return node
        [variable] = quantified.variables
        parts = quantified.guards if quantified.keyword == "forall" else get_conjuncts(quantified.claim)
        others = [substitute_names(part, {variable: key}) for part in parts if get_member(part) != make_name(variable)]
        if len(others) == len(parts):
            return node
        if quantified.keyword == "exists":
            return GuardedQuantifier("exists", binders, in_range, build_conjunction(others)).to_formula()
        claim = substitute_names(quantified.claim, {variable: key})
        return GuardedQuantifier("forall", binders, (*in_range, *others), claim).to_formula()

    def test_visited(node: Node) -> Node:
        if not (member := get_member(node)):
            return node
        return GuardedQuantifier("exists", binders, in_range, build_term("$0 == $1", key, member)).to_formula()

    def restrict_formula(formula: Node) -> Node:
        over_indices = formula.rewrite(quantify_over_indices)
        return over_indices if over_indices != formula else formula.rewrite(test_visited)

    yield restrict_formula(goal)
    match goal:
        case Node("quant", "forall", (parameters, triggers, Node("binary", "<==>" | "==", sides))):
            for premise, conclusion in (sides, sides[::-1]):
                direction = goal.with_children((parameters, triggers, build_term("$0 ==> $1", premise, conclusion)))
                yield from (direction, restrict_formula(direction))
