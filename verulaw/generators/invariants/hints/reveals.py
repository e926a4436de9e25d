"""Steps that reveal hidden definitions. A loop body is verified alone, so it needs its own."""

from collections.abc import Iterator, Sequence

from verulaw.generators.invariants.hints.placement import insert_at_head, insert_at_start
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.used_definitions import collect_specification, find_used_definitions
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation


def reveal_opaque_functions(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    """In a function without loops, the `reveal` tactic does this."""
    opaque = [function for function in find_used_definitions(context) if function.has_attribute("opaque")]
    for function in opaque[: LIMITS.reveal_count] if loops else ():
        yield from _insert_everywhere(context, loops, f"reveal({context.get_reveal_path(function)});")


def reveal_string_literals(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    body = context.function.body
    excluded = {id(node) for parent in body.find("macro", "attribute") for node in parent.walk()}
    nodes = (node for formula in (*collect_specification(context), body) for node in formula.find("lit"))
    literals = dict.fromkeys(node.text for node in nodes if node.text[0] == '"' and id(node) not in excluded)
    for literal in list(literals)[: LIMITS.max_revealed_literals]:
        yield from _insert_everywhere(context, loops, f"reveal_strlit({literal});")


def _insert_everywhere(context: RuleContext, loops: Sequence[LoopContext], text: str) -> Iterator[Annotation]:
    yield insert_at_start(context, text, order=-1)
    yield from (step for loop in loops for step in insert_at_head(loop, text, order=-1))
