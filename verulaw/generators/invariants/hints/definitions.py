"""Hints that expose the definitions of spec functions to the solver."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from verulaw.analysis.symbolic_execution import is_known
from verulaw.generators.invariants.goals import compute_goals
from verulaw.generators.invariants.hints.placement import (
    insert_after_loop,
    insert_at_end,
    insert_at_head,
    insert_before_loop,
)
from verulaw.generators.invariants.hints.sequences import find_modified_slices
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.loop_model import get_spec_type
from verulaw.generators.invariants.recursive_specs import (
    find_recursive_applications,
    find_static_parameters,
    find_unary_lemmas,
    format_assertions,
    format_sequence_identities,
    format_unfolding_steps,
    ranges_over_static_arguments,
)
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, get_integer_value, simplify_sums
from verulaw.logic.formulas import GuardedQuantifier, build_conjunction, build_disjunction, build_implication
from verulaw.logic.sequences import find_slice_identities
from verulaw.logic.terms import get_arguments, get_bound_types, get_callee_name
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.syntax import NONE, Function, Node, format_node
from verulaw.syntax.terms import build_term, make_name, replace_terms
from verulaw.syntax.views import If, Parameter


def unfold_recursive_calls(loop: LoopContext) -> Iterator[Annotation]:
    """Assert the sequence identities that one unfolding needs: at the head, after the loop, and before it."""
    context, scope = loop.context, loop.scope

    def elaborate_if_consistent(samples: StateSamples, claim: Node) -> Node | None:
        return loop.elaborate_term(claim) if samples.is_consistent_with(claim) else None

    calls = find_recursive_applications(context, loop.candidates, scope)
    step_calls = [*(value for call in calls for value in loop.get_next_values(call)), *filter(loop.is_modified, calls)]
    elaborate = partial(elaborate_if_consistent, loop.continuing_states)
    texts = [
        *format_unfolding_steps(context, step_calls, scope, elaborate),
        *format_unfolding_steps(context, step_calls, scope, partial(_elaborate_on_path, loop)),
    ]
    for text in dict.fromkeys(texts):
        yield from insert_at_head(loop, text)

    final_slices = (value for term in find_modified_slices(loop) for value in loop.get_exit_values(term) or [term])
    is_whole = (build_term("$0 == $1", term, base) for term in final_slices for base in term.children[:1])
    goal_calls = find_recursive_applications(context, compute_goals(loop), scope)
    texts = [*format_assertions(filter(loop.final_states.is_consistent_with, is_whole), loop.elaborate_after_loop)]
    for text in dict.fromkeys([*texts, *format_sequence_identities(goal_calls, loop.elaborate_after_loop)]):
        yield insert_after_loop(loop, text)
        yield from insert_at_head(loop, text)  # for a `return`, or for a precondition about the whole sequence

    entry_calls = list(filter(None, map(loop.get_entry_value, calls)))
    elaborate = partial(elaborate_if_consistent, loop.head_states)
    texts = [
        *format_sequence_identities(entry_calls, elaborate),
        *format_unfolding_steps(context, entry_calls, scope, elaborate),
    ]
    yield from (insert_before_loop(loop, text) for text in dict.fromkeys(texts))


def _elaborate_on_path(loop: LoopContext, claim: Node) -> Node | None:
    """If `claim` is false in some iteration, return it under the conditions of a path on which it holds."""
    if loop.head_states.filter_states(loop.guard).is_consistent_with(claim):
        return None
    for conditions in (path.known_conditions for path in loop.iteration_paths):
        if loop.head_states.filter_states(build_conjunction([loop.guard, *conditions])).satisfies_formula(claim):
            return loop.elaborate_term(build_implication(conditions, claim))
    return None


def equate_rebuilt_arguments(loop: LoopContext) -> Iterator[Annotation]:
    """An inner loop builds a sequence by element, so equate the result with an argument of a recursive call."""
    context, scope = loop.context, loop.scope
    options = defaultdict[Node, list[Node]](list)
    for call in find_recursive_applications(context, loop.candidates if loop.inner_loops else (), scope):
        body = context.elaborator.unfold_erased(call, scope) or NONE
        for recursive_call in (inner for inner in body.find("call") if get_callee_name(inner) == get_callee_name(call)):
            for argument, value in zip(get_arguments(call), get_arguments(recursive_call), strict=False):
                if argument in loop.sequence_terms and not all(map(is_known, loop.get_next_values(argument))):
                    options[argument].append(value)
    for sequence, values in options.items():
        snapshot, type_ = context.reserve_fresh_name("previous"), get_spec_type(loop.infer_type(sequence))
        cases = (build_term("$0 == $1", sequence, replace_terms(v, {sequence: make_name(snapshot)})) for v in values)
        claim = loop.elaborate_term(build_disjunction(cases), scope={snapshot: type_})
        if claim and (view := loop.elaborate_term(sequence, type_)):
            yield from insert_at_head(loop, f"let {snapshot} = {format_node(view)};")[:1]
            yield insert_at_end(loop, f"assert({format_node(claim)});")


def unfold_quantified_calls(loop: LoopContext) -> Iterator[Annotation]:
    """State one unfolding of `f(k, i + 1)` for all `k`. The solver's own does not match the trigger `f(k, i)`."""
    elaborator, stated = loop.context.elaborator, set[Node]()
    unproved = loop.list_unproved_candidates()
    refined_calls = {call for c in loop.candidates if loop.clauses[c].template.is_refinement for call in c.find("call")}
    for forall in filter(None, (GuardedQuantifier.from_forall(candidate, 1) for candidate in unproved)):
        [(variable, type_)] = get_bound_types(forall.to_formula()).items()
        type_ = type_ if types.is_integer(type_) else types.INT
        scope = {**loop.scope, variable: type_}
        for call, counter in product(forall.claim.find("call"), loop.counters[:1]):
            if call in stated or not ranges_over_static_arguments(loop.context, call, forall.variables, scope):
                continue
            stated.add(call)
            following = replace_terms(call, {counter.term: add_constant(counter.term, counter.stride or 0)})
            body = simplify_sums(elaborator.unfold_erased(following, scope) or NONE)
            if call in refined_calls:  # others get a lemma about prefixes, if they need it
                body = replace_terms(body, dict(find_slice_identities(body)))
            terms = [loop.elaborate_term(term, NONE, scope) for term in (following, body) if call in body.walk()]
            if following != call and terms and all(terms):
                left, right = map(format_node, filter(None, terms))
                binder = f"{variable}: {format_node(type_)}"
                yield from insert_at_head(loop, f"assert(forall|{binder}| #[trigger] {left} == ({right}));")


def increase_fuel(loop: LoopContext) -> Iterator[Annotation]:
    context = loop.context
    calls = find_recursive_applications(context, loop.candidates, loop.scope)
    for function in dict.fromkeys(context.elaborator.resolve_callee(call, loop.scope) for call in calls):
        if function and not function.in_vstd:
            tests = (If(branch).condition for branch in function.body.find("if"))
            has_late_base = any(get_integer_value(side) for test in tests for side in test.children)
            path, head_fuel = (
                context.get_reveal_path(function),
                LIMITS.loop_fuel if has_late_base else LIMITS.loop_fuel - 1,
            )
            yield replace(insert_before_loop(loop, f"reveal_with_fuel({path}, {LIMITS.loop_fuel});"), order=-1)
            if any(_has_moving_recursion(loop, function, call) for call in calls):
                yield from insert_at_head(loop, f"reveal_with_fuel({path}, {head_fuel});", order=-1)


def _has_moving_recursion(loop: LoopContext, function: Function, call: Node) -> bool:
    """Return whether `call` applies `function`, and an argument that it recurses on is modified or quantified."""
    if loop.context.elaborator.resolve_callee(call, loop.scope) is not function:
        return False
    static_indices = find_static_parameters(function)
    arguments = (argument for index, argument in enumerate(get_arguments(call)) if index not in static_indices)
    return any(loop.is_modified(argument) or not loop.elaborate_term(argument, NONE) for argument in arguments)


def call_vstd_lemmas(loop: LoopContext) -> Iterator[Annotation]:
    """vstd's unary functions, such as `pow2`, are opaque. Call the lemmas that give their base cases and steps."""
    calls = (call for candidate in loop.candidates for call in candidate.find("call"))
    for call in dict.fromkeys(filter(loop.is_modified, calls)):
        for lemma in find_unary_lemmas(loop.context, call, loop.scope):
            path, argument = "::".join(lemma.path), call.last_child
            match lemma.parameters:
                case ():
                    yield from (insert_before_loop(loop, f"{path}();"), *insert_at_head(loop, f"{path}();"))
                case (parameter,):
                    for value in dict.fromkeys([argument, *loop.get_next_values(argument)]):
                        if elaborated := loop.elaborate_term(value, Parameter(parameter).type_):
                            yield from insert_at_head(loop, f"{path}({format_node(elaborated)});")
