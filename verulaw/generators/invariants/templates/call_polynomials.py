"""The value of a goal's recursive call on the processed input, as a polynomial of the loop's variables.

The other templates define variables. A call that no variable tracks, such as the count of a second kind of element,
would stay unknown.
"""

from collections.abc import Iterator

from verulaw.generators.invariants.goals import compute_goals, rename_shadowing_variables
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications, find_static_parameters
from verulaw.generators.invariants.template import Template
from verulaw.generators.invariants.templates.equations import fit_equations
from verulaw.limits import LIMITS
from verulaw.logic.algebra import to_polynomial
from verulaw.logic.terms import get_arguments, is_binary, replace_arguments
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, get_free_names
from verulaw.syntax.views import Binary

TEMPLATE = Template("fitted", needs_tactics=True, weakens_goal=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    totals = [call for call in find_integer_calls(loop) if not loop.is_modified(call)]
    described = find_defined_terms(loop)
    # A call on a cursor describes the unprocessed input, and so is related to the call's total.
    remaining = {part: total for total in totals if loop.is_modified(part := loop.substitute_cursors(total))}
    processed = (part for total in totals for part in restrict_call(loop, total))
    parts = [*processed, *remaining][: LIMITS.fitted_call_count]
    if not (unknowns := [part for part in parts if part not in described]):
        return
    samples = loop.head_states.filter_defined(Node("tuple", "", (*parts, *remaining.values())))
    arguments = [term for part in unknowns for term in get_arguments(part) if types.is_integer(loop.infer_type(term))]
    inputs = [*loop.modified_integers, *(term for term in arguments if term.kind != "lit")]
    for equation in fit_equations(samples, list(dict.fromkeys([*remaining.values(), *inputs])), unknowns, 2):
        yield from [equation] if get_free_names(Binary(equation).right) else ()


def find_integer_calls(loop: LoopContext) -> list[Node]:
    """Return the goals' calls of recursive functions with an integer result, if `loop` has sampled states."""
    goals = (rename_shadowing_variables(loop, goal) for goal in compute_goals(loop) if loop.head_states)
    return [
        call
        for call in find_recursive_applications(loop.context, goals, loop.scope)
        if call.kind == "call" and loop.elaborate_term(call, NONE) and types.is_integer(loop.infer_type(call))
    ]


def find_defined_terms(loop: LoopContext) -> set[Node]:
    """Return the atoms of the equations among the candidates."""
    equations = (candidate for candidate in loop.candidates if is_binary(candidate, "=="))
    return {atom for equation in equations for side in equation.children for atom in to_polynomial(side).atoms}


def restrict_call(loop: LoopContext, call: Node) -> Iterator[Node]:
    """Yield `call` with a rising counter in place of its limit, or with the prefix of a sequence of that length."""
    function, arguments = loop.context.elaborator.resolve_callee(call, loop.scope), get_arguments(call)
    for counter in (counter for counter in loop.bounded_counters[:1] if counter.stride == 1):
        limits = {loop.aliases.get(limit, limit) for limit in counter.limits}
        for index, argument in enumerate(arguments):
            is_sequence = argument in loop.sequence_terms
            end = build_term("$0.len()", argument) if is_sequence else argument
            if function and index not in find_static_parameters(function) and loop.aliases.get(end, end) in limits:
                restricted = build_term("$0.take($1)", argument, counter.term) if is_sequence else counter.term
                yield replace_arguments(call, (*arguments[:index], restricted, *arguments[index + 1 :]))
