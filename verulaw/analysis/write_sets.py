"""The places that code may modify. A place is a variable or a path of fields below one."""

import re
from functools import lru_cache

from verulaw.analysis.call_contracts import resolve_exec_callee
from verulaw.analysis.function_context import FunctionContext
from verulaw.logic.terms import get_arguments, get_callee_name
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Function, Loop, Node
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Assignment, Let, MethodCall, Parameter

_MUTATING_STD_METHODS = frozenset(
    "push pop set insert remove swap swap_remove clear truncate append extend extend_from_slice resize split_off "
    "push_back push_front pop_back pop_front push_str set_and_swap next take reverse sort iter_mut".split()
)
_ASSIGNED_TOKEN = re.compile(r"[;{}] ?([a-z_]\w*) ?=(?![=>~])")
_SPEC_COLLECTIONS = ("Seq", "Set", "Map", "Multiset")


def get_written_place(target: Node) -> Node:
    """Return the place that an assignment to `target` modifies, or NONE. An element stands for its collection."""
    match target:
        case Node("paren" | "unary" | "index" | "view", _, (operand, *_)):
            return get_written_place(operand)
        case Node("field", field_name, (operand,)):
            parent = get_written_place(operand)
            return parent if operand.find("index") else Node("field", field_name, (parent,))
    return Node("name", target.text) if target.kind == "name" else NONE


def get_root_name(term: Node) -> str:
    """Return the variable at the root of a place, a view, an element or a length; the empty string for a call."""
    while term.children and term.kind != "call":
        term, *_ = term.children
    return term.text


def find_borrowed_places(context: FunctionContext, call: Node, scope: Scope) -> list[Node]:
    """Return the places that `call` borrows mutably, not counting the calls in its arguments."""
    arguments = get_arguments(call)
    if function := resolve_exec_callee(context, call, scope):
        pairs = zip(arguments, context.elaborator.get_parameter_types(function), strict=False)
        borrowed = [argument for argument, type_ in pairs if types.is_mutable(type_)]
    else:
        borrowed = [argument for argument in arguments if _is_mutable_borrow(argument)]
        borrowed += _find_implicit_borrows(context, call, scope)
    return [place for argument in borrowed if (place := get_written_place(argument))]


def _is_mutable_borrow(node: Node) -> bool:
    return node.kind == "unary" and node.text == "&mut"


def _find_implicit_borrows(context: FunctionContext, call: Node, scope: Scope) -> list[Node]:
    """For a callee with no exec signature in the crate, judge by name which arguments it reborrows mutably."""
    callee_name = get_callee_name(call).rpartition("::")[2]
    arguments, borrowed = get_arguments(call), []
    if call.kind == "method":
        receiver, arguments = MethodCall(call).receiver, MethodCall(call).arguments
        if types.get_type_name(context.scopes.infer_type(receiver, scope)) in _SPEC_COLLECTIONS:
            return []
        is_unresolved = not context.scopes.resolve_callee(call, scope)
        is_own_mutator = is_unresolved and any(
            map(_takes_mutable_self, context.symbol_table.find_own_functions(callee_name))
        )
        if is_own_mutator or callee_name in _MUTATING_STD_METHODS:
            borrowed.append(receiver)
    if callee_name in ("append", "swap", "replace", "take"):
        borrowed += [argument for argument in arguments if types.is_mutable(scope.get(argument.text, NONE))]
    return borrowed


def _takes_mutable_self(function: Function) -> bool:
    return any(Parameter(parameter).pattern.text == "&mut" for parameter in function.parameters[:1])


@lru_cache(maxsize=8)
def _collect_writes(context: FunctionContext) -> list[tuple[Node, Node]]:
    """Return each writing expression of the body with the place that it writes, in source order."""
    writes: list[tuple[Node, Node]] = []
    stack = [context.function.body]
    while stack:
        node, places = stack.pop(), []
        if node.kind == "assign":
            target = Assignment(node).target
            places = list(map(get_written_place, target.children if target.kind == "tuple" else [target]))
        elif node.kind in ("call", "method"):
            places = find_borrowed_places(context, node, context.scopes.get_scope_at(node.start))
        elif _is_mutable_borrow(node):
            places = [get_written_place(node)]
        elif node.kind == "raw":  # the arguments of a macro, such as the ghost block of an atomic operation
            places = [Node("name", variable) for variable in _ASSIGNED_TOKEN.findall(node.text)]
        writes += [(node, place) for place in places if place]
        if node.kind not in ("assert", "assert_all", "clause"):
            stack += reversed(node.children)
    return writes


def compute_write_set(context: FunctionContext, start: int, end: int) -> list[Node]:
    """Return the places that the code between the offsets `start` and `end` may modify, in source order."""
    places = (place for node, place in _collect_writes(context) if start <= node.start and node.end <= end)
    return list(dict.fromkeys(places))


def compute_loop_write_set(context: FunctionContext, loop: Loop) -> list[Node]:
    """Return the places that one iteration may modify, in the body or in the guard of a `while`."""
    return compute_write_set(context, (loop.head if loop.keyword == "while" else loop.body).start, loop.body.end)


def find_modified_variables(context: FunctionContext, start: int, end: int) -> set[str]:
    """Return the variables that may be written or shadowed between two offsets, or in a loop entered between them.

    With `start` 0, which stands for the function's entry, a `let` does not count.
    """
    body = context.function.body
    end = max([end, *(loop.end for loop in body.find("loop") if start < loop.start < end < loop.end)])
    declarations = (Let(node) for node in body.find("let") if 0 < start <= node.start and node.end <= end)
    shadowed = {variable for declaration in declarations for variable in get_bound_names(declaration.pattern)}
    return shadowed.union(map(get_root_name, compute_write_set(context, start, end)))
