"""Carrying formulas backwards to a statement, along the paths that leave it. Later loops count as having no effect."""

from dataclasses import dataclass, replace

from verulaw.analysis.call_contracts import split_result
from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.partial_evaluation import reduce_reads, resolve_branches
from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState
from verulaw.proof.ghost import find_node_path
from verulaw.syntax import Node
from verulaw.syntax.terms import get_bound_names, make_name, substitute_names
from verulaw.syntax.views import Let


@dataclass(frozen=True)
class Continuations:
    """The paths from the end of a node. `SymbolicState.evaluate_term` carries a formula back along one."""

    to_loop_head: list[SymbolicState]  # to the end of the innermost enclosing loop's body
    to_function_exit: list[SymbolicState]


def compute_continuations(
    context: FunctionContext, node: Node, executor: SymbolicExecutor | None = None
) -> Continuations:
    executor = executor or SymbolicExecutor(context, skip_loops=True)
    states, to_loop_head = [SymbolicState()], list[SymbolicState]()
    path = find_node_path(context.function.body, node.start, node.end)
    for ancestor in reversed(path[: list(map(id, path)).index(id(node))]):
        if ancestor.kind == "block":
            following = [statement for statement in ancestor.children if statement.start >= node.end]
            states = executor.execute_block(following, states) if following else states
        elif ancestor.kind == "let":
            pattern = Let(ancestor).pattern
            states = [
                executor.bind_pattern(pattern, state.value, state) if state.value and not state.jump else state
                for state in states
            ]
        elif ancestor.kind == "jump":
            states = [replace(state, jump=state.jump or ancestor.text) for state in states]
        elif ancestor.kind == "loop":
            to_loop_head = to_loop_head or [state for state in states if state.continues_loop]
            states = [*(state for state in states if state.jump == "return"), SymbolicState()]
    return Continuations(to_loop_head, states)


def propagate_postcondition(context: FunctionContext, postcondition: Node, exit_state: SymbolicState) -> Node:
    """Return what the erased `postcondition` requires of the initial state of a path that ends in `exit_state`."""
    result_names = get_bound_names(context.contract.result)
    placeholders = [f"_result{index}" for index in range(len(result_names))]
    renamed = substitute_names(postcondition, dict(zip(result_names, map(make_name, placeholders), strict=True)))
    results = dict(zip(placeholders, split_result(exit_state.value, len(placeholders)), strict=True))
    return resolve_branches(reduce_reads(substitute_names(exit_state.evaluate_term(renamed), results)))
