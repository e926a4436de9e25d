"""A goal's recursive call on a collection that the loop builds, as a polynomial of the integers in scope.

If the body compares a counter with a threshold, each side of the threshold may have its own polynomial.
"""

from collections.abc import Iterator

from verulaw.generators.invariants.conditions import find_phases
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.generators.invariants.templates.call_polynomials import find_defined_terms, find_integer_calls
from verulaw.generators.invariants.templates.equations import fit_equations
from verulaw.limits import LIMITS
from verulaw.logic.formulas import build_implication
from verulaw.logic.terms import get_arguments
from verulaw.syntax import Node

TEMPLATE = Template("output totals", needs_tactics=True, weakens_goal=True, is_refinement=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    outputs, defined = {*filter(loop.is_modified, loop.sequence_terms)}, find_defined_terms(loop)
    calls = (call for call in find_integer_calls(loop) if not outputs.isdisjoint(get_arguments(call)))
    operands = {node for term in loop.computed_terms for node in term.walk()}
    constants = [term for term in loop.integer_terms if term in operands and not loop.is_modified(term)]
    inputs = [*constants, *loop.modified_integers]
    for call in [call for call in calls if call not in defined][: LIMITS.fitted_call_count]:
        equations = list(fit_equations(loop.head_states.filter_defined(call), inputs, [call], 2))
        yield from equations
        for condition, samples in () if equations else find_phases(loop)[: LIMITS.max_equation_phases]:
            for equation in fit_equations(samples.filter_defined(call), inputs, [call], 2):
                yield build_implication([condition], equation)
