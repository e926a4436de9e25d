"""The invariant of exponentiation by squaring: the result so far, times the power that remains, is the whole power."""

from collections.abc import Iterator
from itertools import permutations, product

from verulaw.generators.arithmetic.powers import is_power
from verulaw.generators.invariants.goals import compute_goals
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.logic.terms import get_arguments, is_binary, replace_arguments
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term

TEMPLATE = Template("powers", weakens_goal=True, states_power_product=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    halved = [
        variable
        for variable in loop.modified_integers
        if any(is_binary(value, "/", ">>") for value in loop.get_next_values(variable))
    ]
    equations = [goal for goal in compute_goals(loop) if is_binary(goal, "==")] if halved else []
    for result, total in (sides for equation in equations for sides in permutations(equation.children)):
        powers = [call for call in total.find("call") if is_power(loop.context, call, loop.scope)]
        if result not in loop.modified_integers or loop.is_modified(total):
            continue
        for power, exponent, base in product(powers, halved, loop.modified_integers):
            original_base, _ = get_arguments(power)
            start = loop.get_entry_value(base)
            if base not in (result, exponent) and start and original_base in start.walk():
                remaining = build_term("$0 * $1", result, replace_arguments(power, (base, exponent)))
                reduced = total.with_children((remaining, total.last_child)) if is_binary(total, "%") else remaining
                yield build_term("$0 == $1", reduced, total)
