"""Constructors, accessors and predicates for terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from verulaw.errors import UnsupportedInput
from verulaw.syntax import NONE, Loop, Node
from verulaw.syntax.literals import split_integer
from verulaw.syntax.terms import get_bound_names, get_free_names, substitute_names, unwrap_block
from verulaw.syntax.views import Call, FieldInit, If, Index, Macro, MethodCall, Parameter, Wrapper

BITWISE = ("&", "|", "^", "<<", ">>")
MULTIPLICATIVE = ("*", "/", "%")
ARITHMETIC = ("+", "-", *MULTIPLICATIVE)
COMPARISONS = ("<", "<=", ">", ">=")
APPLICATIONS = ("call", "method")
ABSTRACTIONS = ("quant", "closure")


class Inexpressible(UnsupportedInput):
    """A term has no well-typed form as a spec expression of the target."""


def is_binary(term: Node, *operators: str) -> bool:
    return term.kind == "binary" and term.text in operators


def is_method_call(term: Node, *method_names: str) -> bool:
    return term.kind == "method" and term.text in method_names


def is_old_call(term: Node) -> bool:
    return term.kind == "call" and Call(term).callee.text == "old"


def get_callee_name(application: Node) -> str:
    """Return the path or the method name that `application` calls."""
    return Call(application).callee.text if application.kind == "call" else application.text


def get_callee_path(term: Node) -> str:
    """Return the path that `term` calls, or an empty string if it is not a call by path."""
    return Call(term).callee.text if term.kind == "call" and Call(term).callee.kind == "name" else ""


def is_empty_collection(term: Node) -> bool:
    return get_callee_path(term).endswith("::empty") or term == Node("macro", "seq", (Node("array"),))


def get_arguments(application: Node) -> tuple[Node, ...]:
    """Return the arguments of a call, starting with the receiver of a method."""
    return Call(application).arguments if application.kind == "call" else application.children


def replace_arguments(application: Node, arguments: Iterable[Node]) -> Node:
    """Return `application` with other `arguments`, ordered as by `get_arguments`."""
    return application.with_children(
        (Call(application).callee, *arguments) if application.kind == "call" else arguments
    )


def find_accessed_indices(term: Node) -> list[Node]:
    """Return the index of every element read and every `update` in `term`."""
    return [
        Index(node).index if node.kind == "index" else MethodCall(node).arguments[0]
        for node in term.walk()
        if node.kind == "index" or (is_method_call(node, "update") and MethodCall(node).arguments)
    ]


def as_block(value: Node) -> Node:
    return value if not value or value.kind == "block" else Node("block", "", (Node("stmt", "", (value,)),))


def extract_block_value(block: Node) -> Node:
    """Return the value of `block` with its simple `let`s inlined and its other statements ignored, or NONE."""
    match block.children:
        case (*statements, Node("stmt", _, (value,))):
            for statement in reversed(statements):
                match statement:
                    case Node("let", _, (Node("bind", variable), _, definition, _)):
                        value = substitute_names(value, {variable: definition})
            return value
    return NONE


def build_cast(term: Node, type_: Node) -> Node:
    return Node("cast", "", (term, type_))


def build_if(condition: Node, then_value: Node, else_value: Node) -> Node:
    """Return an `if` expression, or the selected value if `condition` is a literal."""
    match condition:
        case Node("lit", "true" | "false" as truth):
            return then_value if truth == "true" else else_value
    return Node("if", "", (condition, as_block(then_value), as_block(else_value)))


def get_branches(term: Node) -> tuple[Node, Node, Node]:
    """Return the condition and the two values of an `if`."""
    view = If(term)
    return view.condition, unwrap_block(view.then_branch), unwrap_block(view.else_branch)


def build_parameter_list(variables: Mapping[str, Node]) -> Node:
    return Node("list", "", tuple(Node("param", "", (Node("bind", v), type_)) for v, type_ in variables.items()))


def build_quantifier(keyword: str, variables: Mapping[str, Node], body: Node, *triggers: Node) -> Node:
    groups = tuple(Node("triggers", "trigger", (trigger,)) for trigger in triggers)
    return Node("quant", keyword, (build_parameter_list(variables), Node("list", "", groups), body))


def get_binder_names(abstraction: Node) -> list[str]:
    """Return the variables of a quantifier or closure."""
    parameter_list, *_ = abstraction.children
    return get_bound_names(parameter_list)


def get_bound_types(abstraction: Node) -> dict[str, Node]:
    """Return the type of each variable of a quantifier or closure in normal form."""
    parameter_list, *_ = abstraction.children
    return {parameter.pattern.text: parameter.type_ for parameter in map(Parameter, parameter_list.children)}


def project_field(term: Node) -> Node:
    """Return the component that `term` reads from a tuple or struct literal, and any other term unchanged."""
    match term:
        case Node("field", index, (Node("tuple", _, elements),)) if index.isdigit() and int(index) < len(elements):
            return elements[int(index)]
        case Node("field", field, (Node("struct", _, initialisers),)):
            for initialiser in map(FieldInit, initialisers):
                if initialiser.name == field:
                    return initialiser.value
                if initialiser.name == "..":
                    return project_field(term.with_children((initialiser.value,)))
    return term


def strip_references(term: Node) -> Node:
    while term.kind == "unary" and term.text in ("&", "*", "&mut"):
        term = Wrapper(term).operand
    return term


def strip_casts(term: Node) -> Node:
    """Return `term` without its outer casts and references."""
    while (term := strip_references(term)).kind == "cast":
        term = Wrapper(term).operand
    return term


def strip_suffix(term: Node) -> Node:
    """Return a literal without its `int` or `nat` suffix, and any other term unchanged."""
    digits, suffix = split_integer(term.text) if term.kind == "lit" else ("", "")
    return Node("lit", digits) if suffix in ("int", "nat") else term


@lru_cache(maxsize=65536)
def is_first_order(term: Node) -> bool:
    """Return whether `term` contains no quantifier and no closure."""
    return term.kind not in ABSTRACTIONS and all(map(is_first_order, term.children))


def iter_subterms(term: Node, bound: frozenset[str] = frozenset()) -> Iterator[Node]:
    """Yield the expressions in `term` that mention neither `bound` nor a variable bound inside it, outermost first."""
    if term.kind in ("type", "list", "none"):
        return
    is_expression = term.kind not in ("block", "stmt", "init", "array", "paren")
    if is_expression and (not bound or bound.isdisjoint(get_free_names(term))):
        yield term
    if term.kind in ABSTRACTIONS:
        bound = bound.union(get_binder_names(term))
    operands = Call(term).arguments if get_callee_path(term) else term.children
    for operand in Macro(term).contents.children if term.kind == "macro" else operands:
        yield from iter_subterms(operand, bound)


def inline_mutable_borrows(statements: Sequence[Node]) -> Sequence[Node]:
    """Remove each `let x = &mut place;` of a block, and replace `x` by `place` in the later statements.

    The result differs from the original if a variable in an index of `place` changes while `x` is live.
    """
    for index, statement in enumerate(statements):
        match statement:
            case Node("let", _, (Node("bind", variable), _, Node("unary", "&mut", (place,)), _)):
                if variable not in get_free_names(place) and not place.find("call", "method", "range"):
                    rest = substitute_names(Node("block", "", tuple(statements[index + 1 :])), {variable: place})
                    return (*statements[:index], *inline_mutable_borrows(rest.children))
    return statements


def inline_mutable_item(loop: Loop, index: Node) -> tuple[Node, Node]:
    """For `for x in place.iter_mut()`, return `place` and the body with `place[index]` instead of `x`.

    For any other loop, return NONE and its body.
    """
    match loop.pattern, loop.head:
        case Node("bind", variable), Node("method", "iter_mut", (place,)) if not place.find("call", "method", "index"):
            if variable not in get_free_names(place):
                return place, substitute_names(loop.body, {variable: Node("index", "", (place, index))})
    return NONE, loop.body


def has_bit_operation(term: Node) -> bool:
    return any(is_binary(node, *BITWISE) for node in term.walk())


def remove_old(node: Node) -> Node:
    return Call(node).arguments[0] if is_old_call(node) else node
