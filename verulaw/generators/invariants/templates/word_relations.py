"""Relations between the words that a loop consumes or builds with bit operations, their entry values and a counter."""

from collections.abc import Iterator

from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.logic.terms import BITWISE, is_binary
from verulaw.syntax import Node

TEMPLATE = Template("shifted", needs_tactics=True, is_refinement=True, has_own_samples=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    if word_types := find_word_types(loop):
        from verulaw.generators.arithmetic.word_enumeration import WordEnumeration  # few loops need this import

        yield from WordEnumeration(loop).generate_relations(word_types)


def find_word_types(loop: LoopContext) -> list[Node]:
    """Return the unsigned types of the bit operations that have a modified variable and no modified element."""
    operations = (
        node for term in (loop.guard, *loop.computed_terms) for node in term.walk() if is_binary(node, *BITWISE)
    )
    moving = (
        term
        for term in operations
        if loop.is_modified(term) and not any(map(loop.is_modified, term.find("index"))) and loop.is_unsigned(term)
    )
    return list(dict.fromkeys(map(loop.infer_type, moving)))
