"""Finds the target's loops, and records their states on sampled runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from verulaw.analysis.symbolic_execution import is_known
from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.state_samples import StateSamples, subsample_states
from verulaw.generators.rule_context import RuleContext
from verulaw.interpreter import Run, State, Undefined, Unsupported
from verulaw.interpreter.coverage_guided_fuzzing import CoverageTarget, extend_coverage
from verulaw.interpreter.errors import FailureKind
from verulaw.interpreter.trace import LoopVisit
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant
from verulaw.logic.formulas import build_conjunction
from verulaw.semantics import types
from verulaw.syntax.terms import get_bound_names, get_free_names


def analyse_loops(context: RuleContext) -> list[LoopContext]:
    """Return the target's loops in source order, without sampled states."""
    loops: dict[int, LoopContext] = {}
    for node in context.function.body.find("loop"):
        loop = loops[node.start] = LoopContext(context, node, loops)
        for parent in loop.outer_loops[-1:]:
            parent.inner_loops.append(loop)
        for earlier in () if loop.outer_loops else loop.earlier_loops:
            earlier.last_loop = loop
    return list(loops.values())


def collect_loop_states(context: RuleContext, loops: Mapping[int, LoopContext]) -> None:
    """Set the states and transitions of `loops`, which are keyed by offset. The states include the ghost variables."""
    interpreter = context.interpreter
    head_states, break_states = defaultdict[int, list[State]](list), defaultdict[int, list[State]](list)
    runs = _drop_unbounded_runs(context, _sample_runs(context, loops))
    is_unsupported = any(run.abort_reason and run.abort_reason.kind is FailureKind.UNSUPPORTED for run in runs)
    for run in runs:
        last_iterations: dict[int, int] = {}
        for visit, state in _add_ghost_values(run, len(runs), loops):
            offset, is_head = visit.loop_offset, visit.location == "head"
            if is_head and not visit.is_entry and last_iterations.get(offset) == visit.iteration - 1:
                loops[offset].transitions.append((head_states[offset][-1], state))
            last_iterations[offset] = visit.iteration
            (head_states if is_head else break_states)[offset].append(state)
    for offset, loop in loops.items():
        if is_unsupported and not loop.transitions:  # entry states refute candidates, but are too uniform to fit any
            del head_states[offset][LIMITS.min_state_count - 1 :]
        loop.head_states = subsample_states(interpreter, head_states[offset])
        loop.break_states = subsample_states(interpreter, break_states[offset])
        loop.transitions = loop.transitions[:: len(loop.transitions) // LIMITS.max_sampled_transitions + 1]


def sample_validation_states(loop: LoopContext) -> StateSamples:
    """Return head states of `loop` from other runs than those of `loop.head_states`."""
    states = list_head_states(loop, loop.context.validation_runs)
    return subsample_states(loop.context.interpreter, states, LIMITS.max_validation_states)


def list_head_states(loop: LoopContext, runs: Sequence[Run]) -> list[State]:
    loops = {other.node.start: other for other in (*loop.earlier_loops, *loop.outer_loops, loop)}
    visits = (pair for run in runs for pair in _add_ghost_values(run, len(runs), loops))
    return [state for visit, state in visits if visit.loop_offset == loop.node.start and visit.location == "head"]


def _add_ghost_values(run: Run, run_count: int, loops: Mapping[int, LoopContext]) -> Iterator[tuple[LoopVisit, State]]:
    """Yield the selected visits of `loops` in `run`, each with its state and the values of the ghost variables."""
    context = next(iter(loops.values())).context
    ghost_values = {copy.text: run.inputs[parameter] for parameter, copy in context.parameter_copies.items()}
    for visit in (visit for visit in _select_visits(run, run_count) if visit.loop_offset in loops):
        loop = loops[visit.loop_offset]
        for snapshot, place in loop.snapshots.items() if visit.is_entry else ():
            with suppress(Undefined, Unsupported):
                ghost_values[snapshot] = context.interpreter.evaluate_expression(place, visit.state)
        if loop.index.text in loop.pseudo_variables:
            ghost_values[loop.index.text] = visit.iteration
        ghost_values[loop.step_count.text] = visit.iteration
        if loop.items:
            ghost_values[loop.items.text] = visit.state[f"items@{visit.loop_offset}"]
        yield visit, {**visit.state, **ghost_values}


def _select_visits(run: Run, run_count: int) -> list[LoopVisit]:
    """Omit most late iterations of `run`, whose states would outnumber those of the short runs.

    The visits that end a loop are kept, and the others in consecutive pairs, which give transitions.
    """
    visits, selected = run.visits, list[LoopVisit]()
    late_count = sum(visit.iteration >= LIMITS.late_iteration for visit in visits)
    stride = 2 * late_count // max(LIMITS.late_visit_count, LIMITS.max_sampled_states // run_count) | 1
    last_visits = {visit.loop_offset: visit for visit in visits}
    for visit in visits:
        is_sampled = visit.iteration < LIMITS.late_iteration or visit.iteration % stride < 2
        if is_sampled or visit.location != "head" or visit is last_visits[visit.loop_offset]:
            selected.append(visit)
    return selected


def _drop_unbounded_runs(context: RuleContext, runs: list[Run]) -> list[Run]:
    """In the states of a run that exceeds the step limit, every call of a recursive specification does so too."""
    calls = (call for clause in context.contract.ensures for call in clause.find("call", "method"))
    is_recursive = any(context.elaborator.find_recursive_definition(call, context.scopes.parameters) for call in calls)
    bounded = [run for run in runs if not run.exceeded_step_limit]
    return bounded if is_recursive and 2 * len(bounded) > len(runs) else runs


def _build_coverage_target(loop: LoopContext) -> CoverageTarget:
    conditions = [path.conditions for path in loop.paths if path.conditions and all(map(is_known, path.conditions))]
    counts = [
        v.text for v in loop.write_set if v.kind == "name" and {v, add_constant(v, 1)} <= {*loop.get_next_values(v)}
    ]
    return CoverageTarget(sorted({*map(get_root_name, loop.write_set)} - {loop.index.text}), conditions, counts)


def _has_rare_return(loop: LoopContext, runs: list[Run]) -> bool:
    last_visits = (visit for run in runs for visit in run.visits[-1:] if visit.loop_offset == loop.node.start)
    samples = StateSamples(loop.context.interpreter, [visit.state for visit in last_visits])
    tests = (build_conjunction([loop.guard, *path.conditions]) for path in loop.paths if path.jump == "return")
    return any(
        len(samples.filter_states(test).states) < LIMITS.min_condition_states for test in tests if is_known(test)
    )


def _sample_runs(context: RuleContext, loops: Mapping[int, LoopContext]) -> list[Run]:
    """Run the target on random inputs.

    A loop that checks a property exits early on most of them, and one that searches for a rare pattern on none. In
    those cases, add inputs that have the properties which the postconditions mention.
    """
    interpreter, contract = context.interpreter, context.contract
    coverage_targets = {offset: _build_coverage_target(loop) for offset, loop in loops.items()}
    runs = extend_coverage(interpreter, interpreter.sample_runs(), coverage_targets)
    long_count = sum(any(visit.iteration >= LIMITS.long_run_iteration_count for visit in run.visits) for run in runs)
    if long_count >= LIMITS.min_state_count and not any(_has_rare_return(loop, runs) for loop in loops.values()):
        return runs
    outputs = [*get_bound_names(contract.result), "final"]
    input_properties = [
        node
        for clause in contract.ensures
        for node in clause.find("quant", "call")
        if get_free_names(node).isdisjoint(outputs)
        and context.elaborator.infer_type(node, context.scopes.parameters) == types.BOOL
    ]
    parameters = interpreter.compiled_function.parameters
    for input_property in input_properties[: LIMITS.max_input_properties]:
        inputs = interpreter.sample_states(parameters, [*contract.requires, input_property], 2 * LIMITS.min_state_count)
        runs += filter(None, map(interpreter.run_function, inputs))
    return runs
