"""Lexicographic measures for a group of recursive functions, from how each call changes its arguments."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise, permutations, product

from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.partial_evaluation import reduce_reads
from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState
from verulaw.graphs import find_reachable
from verulaw.limits import LIMITS
from verulaw.logic.algebra import to_polynomial
from verulaw.logic.terms import get_arguments, get_branches, is_binary
from verulaw.proof.ghost import find_node_path
from verulaw.semantics import types
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.syntax import Function, Loop, Node
from verulaw.syntax.terms import build_term, get_function_name, make_name, substitute_names
from verulaw.syntax.views import Arm, Binary

Measure = tuple[Node, ...]  # erased terms, ordered lexicographically
_PAYLOAD_ACCESSOR = re.compile(r"(?:get|arrow)_[A-Z]")  # as `verus!` generates for the fields of a variant


@dataclass(frozen=True, eq=False)
class _Call:
    caller: FunctionContext
    callee: FunctionContext
    arguments: Mapping[str, Node]  # by the callee's parameter, in terms of the caller's parameters


def is_component(term: Node, whole: Node) -> bool:
    """Return whether `term` is `whole` or is reached from it through fields, payloads and elements."""
    match term:
        case Node("field" | "arrow" | "index" | "view", _, (operand, *_)):
            return is_component(operand, whole)
        case Node("method", "unwrap" | "as_ref" | "first" | "last", (operand,)):
            return is_component(operand, whole)
        case Node("method", name, (operand,)) if _PAYLOAD_ACCESSOR.match(name):
            return is_component(operand, whole)
        case Node("if", _, (_, _, else_branch)) if else_branch:
            return all(is_component(branch, whole) for branch in get_branches(term)[1:])
    return term == whole


def find_recursion_group(context: FunctionContext) -> list[FunctionContext]:
    """Return the functions of the target's file that lie on a call cycle with it, the target first."""
    target, symbol_table = context.function, context.symbol_table

    def find_callees(function: Function) -> list[Function]:
        names = dict.fromkeys(map(get_function_name, function.body.find("call", "method")))
        callees = (callee for name in names for callee in symbol_table.find_own_functions(name))
        return [callee for callee in callees if (callee.file, callee.mode) == (target.file, target.mode)]

    callees = {function: find_callees(function) for function in find_reachable([target], find_callees)}
    group = find_reachable([target], lambda member: (caller for caller in callees if member in callees[caller]))
    contexts = [
        context,
        *(FunctionContext(symbol_table, function) for function in group[1 : LIMITS.max_recursion_group]),
    ]
    calls = _find_calls(contexts)  # names over-approximate the cycle
    reached = _find_reached(calls, context)
    return [other for other in contexts if other in reached and context in _find_reached(calls, other)]


def infer_measures(group: list[FunctionContext]) -> dict[FunctionContext, Measure]:
    """Return a measure for each function of `group` under which every call decreases; empty if none is found."""
    calls, measures = _find_calls(group), dict.fromkeys(group, Measure())
    while calls:
        components, remaining = _choose_components(calls)
        if len(remaining) == len(calls):  # a caller ranks above the functions that cannot call it back
            components = {
                member: build_term("$0", len(_find_reached(calls, member) | {member}) - 1) for member in group
            }
            remaining = [call for call in calls if call.caller in _find_reached(calls, call.callee)]
        if len(remaining) == len(calls):
            return {}
        measures = {member: (*measures[member], components.get(member, build_term("0"))) for member in group}
        calls = remaining
    return measures


def _find_reached(calls: list[_Call], start: FunctionContext) -> set[FunctionContext]:
    """Return the transitive callees of `start`."""

    def get_callees(caller: FunctionContext) -> list[FunctionContext]:
        return [call.callee for call in calls if call.caller is caller]

    return set(find_reachable(get_callees(start), get_callees))


def _choose_components(calls: list[_Call]) -> tuple[dict[FunctionContext, Node], list[_Call]]:
    """Return a term for each function that no call increases, and the calls that do not decrease it."""
    members = list(dict.fromkeys(member for call in calls for member in (call.caller, call.callee)))
    best: tuple[dict[FunctionContext, Node], list[_Call]] = {}, calls
    for terms in islice(product(*map(_list_components, members)), LIMITS.max_measure_assignments):
        components = dict(zip(members, terms, strict=True))
        changes = [_compare_sizes(call, components[call.caller], components[call.callee]) for call in calls]
        if max(changes) <= 0 and changes.count(0) < len(best[1]):
            best = components, [call for call, change in zip(calls, changes, strict=True) if change == 0]
    return best


def _list_components(context: FunctionContext) -> list[Node]:
    parameters = {make_name(name): type_ for name, type_ in context.scopes.parameters.items()}
    integers = [name for name, type_ in parameters.items() if types.is_integer(type_)]
    sizes = [
        *integers,
        *(build_term("$0.len()", name) for name, type_ in parameters.items() if types.is_sequence(type_)),
    ]
    differences = [build_term("$0 - $1", *pair) for pair in permutations(sizes, 2) if pair[1] in integers]
    return [*sizes, *(name for name in parameters if name not in integers), *differences]


def _compare_sizes(call: _Call, before: Node, component: Node) -> int:
    """Return -1 if the callee's `component` is below the caller's `before`, 0 if it is equal, and otherwise 1."""
    after = reduce_reads(substitute_names(component, call.arguments))
    if not types.is_integer(call.caller.elaborator.infer_type(before, call.caller.scopes.parameters)):
        return 0 if after == before else -1 if is_component(after, before) else 1
    if is_binary(after, "/", ">>") and Binary(after).left == before:
        return -1
    difference = (to_polynomial(after) - to_polynomial(before)).constant
    return 1 if difference is None else max(-1, min(1, difference))


def _find_calls(group: list[FunctionContext]) -> list[_Call]:
    by_function, calls = {member.function: member for member in group}, []
    names = {member.function.name for member in group}
    for caller in group:
        for node in caller.function.body.find("call", "method"):
            if get_function_name(node) not in names:
                continue
            scope = caller.scopes.get_scope_at(node.start)
            function = caller.scopes.resolve_callee(node, scope)
            if function and (callee := by_function.get(function)):
                state = _bind_enclosing_patterns(caller, node)
                values = (
                    state.evaluate_term(caller.elaborator.erase_coercions(term, scope)) for term in get_arguments(node)
                )
                calls.append(_Call(caller, callee, dict(zip(get_parameter_names(function), values, strict=False))))
    return calls


def _bind_enclosing_patterns(context: FunctionContext, call: Node) -> SymbolicState:
    """Return the values of the variables that are bound on the way to `call`."""
    executor, state = SymbolicExecutor(context), SymbolicState()
    for parent, child in pairwise(find_node_path(context.function.body, call.start, call.end)):
        for pattern, value in _list_bindings(parent, child):
            scope = context.scopes.get_scope_at(value.start if parent.kind != "loop" else parent.start)
            state = executor.bind_pattern(
                pattern, state.evaluate_term(context.elaborator.erase_coercions(value, scope)), state
            )
    return state


def _list_bindings(parent: Node, child: Node) -> Iterator[tuple[Node, Node]]:
    """Yield each pattern of `parent` whose variables are in scope in `child`, with the matched expression."""
    match parent:
        case Node("match", _, (scrutinee, *_)) if child.kind == "arm":
            yield Arm(child).pattern, scrutinee
        case Node("if", _, (Node("iflet", _, (pattern, value)), then_branch, _)) if child is then_branch:
            yield pattern, value
        case Node("loop") if child is Loop(parent).body and Loop(parent).pattern:
            head = Loop(parent).head
            collection, *_ = head.children if head.kind == "method" else (head,)
            yield Loop(parent).pattern, build_term("$0[$1]", collection, "?")
        case Node("block", _, statements):
            for statement in statements:
                if statement.kind == "let" and statement.end <= child.start:
                    pattern, _, value, _ = statement.children
                    yield from [(pattern, value)] if value else []
