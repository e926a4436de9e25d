"""The element form of an unproved equation about an output that the loop extends, if a closure defines one side."""

from collections.abc import Iterator

from verulaw.generators.invariants.goal_instances import equate_elements
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.logic.terms import is_method_call
from verulaw.syntax import Node

TEMPLATE = Template("element equations", needs_tactics=True, is_refinement=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    outputs = {
        sequence
        for sequence in loop.sequence_terms
        if any(is_method_call(value, "push") for value in loop.get_next_values(sequence))
    }
    for candidate in loop.list_unproved_candidates():
        if loop.clauses[candidate].template.weakens_goal and not outputs.isdisjoint(candidate.walk()):
            yield from equate_elements(loop, candidate)
