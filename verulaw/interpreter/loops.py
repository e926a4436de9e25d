"""Loops, which record the state wherever an invariant must hold."""

from collections.abc import Callable

from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.errors import StepLimitExceeded
from verulaw.interpreter.functions import JumpSignal
from verulaw.interpreter.patterns import compile_condition, compile_pattern, limit_scope
from verulaw.interpreter.trace import LoopVisit
from verulaw.interpreter.values import UNIT, Code, Data, State, Value, list_elements
from verulaw.limits import LIMITS
from verulaw.logic.terms import inline_mutable_item
from verulaw.syntax import Loop, Node
from verulaw.syntax.terms import get_bound_names, get_condition_bindings, make_name

Advance = Callable[[State, int], bool]  # binds a `for` loop's variables for an iteration; returns whether it exists


def _compile_for_header(compiler: Compiler, loop: Loop, head: Node) -> Callable[[State], Advance]:
    iterable, bind = compiler.compile_node(head), compile_pattern(compiler, loop.pattern)
    index_key, items_key, iterator_name = f"index@{loop.node.start}", f"items@{loop.node.start}", loop.iterator.text

    def enter_loop(entry_state: State) -> Advance:
        items = iterable(entry_state)
        items = items if type(items) is range else list_elements(items)

        def advance_iterator(state: State, index: int) -> bool:
            state[index_key], state[items_key] = index, items
            if iterator_name:
                state[iterator_name] = Data("Iterator", "", ("index", "seq"), (index, items))
            if remaining := items[index : index + 1]:
                return bind(remaining[0], state)
            if type(items) is range:
                bind(items.start + index * items.step, state)
            return False

        return advance_iterator

    return enter_loop


def compile_loop(compiler: Compiler, node: Node) -> Code:
    loop, program = Loop(node), compiler.program
    borrowed, body_node = inline_mutable_item(loop, make_name(f"index@{node.start}"))
    enter_loop = _compile_for_header(compiler, loop, borrowed or loop.head) if loop.keyword == "for" else None
    test = compile_condition(compiler, loop.head) if loop.keyword == "while" else None
    body = compiler.compile_node(body_node)
    labels, resume_key = ("", loop.label.text), f"resume@{node.start}"
    test_variables = get_condition_bindings(loop.head)
    run_iteration = limit_scope(test_variables, lambda state: body(state) if test(state) else None) if test else body

    def run_loop(state: State) -> Value:
        advance, count = enter_loop(state) if enter_loop else None, state.pop(resume_key, 0)
        trace = program.trace if program.trace and not program.trace.is_paused else None
        is_dense = bool(trace and len(trace.visits) < LIMITS.dense_visit_count)
        last_visits: list[LoopVisit] = []
        try:
            while True:
                program.steps -= 1
                if program.steps < 0:
                    raise StepLimitExceeded
                has_next = not advance or advance(state, count)
                if trace:
                    visit = LoopVisit(node.start, "head", count, state.copy())
                    is_recorded = count < LIMITS.recorded_iteration_count or (count & ~1).bit_count() == 1
                    trace.is_paused = not is_recorded if is_dense else count >= 2
                    last_visits = [*last_visits[-1:], visit] if trace.is_paused else []
                    if not last_visits:
                        trace.visits.append(visit)
                try:
                    if not has_next or run_iteration(state) is None:
                        if loop.head.kind == "iflet":  # Verus treats a failed match as a `break`
                            last_visits.append(LoopVisit(node.start, "break", count, state.copy()))
                        return UNIT
                except JumpSignal as jump:
                    if jump.keyword == "return" or jump.label not in labels:
                        raise
                    if jump.keyword == "break":
                        last_visits.append(LoopVisit(node.start, "break", count, state.copy()))
                        return jump.value
                count += 1
        finally:
            if trace:
                trace.is_paused = False
                trace.visits += last_visits
                if count >= trace.longest_iteration_count:
                    trace.longest_loop, trace.longest_iteration_count = node, count

    variables = (
        [f"index@{node.start}", f"items@{node.start}", *get_bound_names(loop.pattern), *get_bound_names(loop.iterator)]
        if enter_loop
        else []
    )
    return limit_scope(variables, run_loop)
