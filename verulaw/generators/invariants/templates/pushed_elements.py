"""What held of each element when its iteration pushed it: its value or its callee's contract, and the tests on it."""

from collections.abc import Iterator

from verulaw.analysis.call_contracts import instantiate_postconditions, resolve_exec_callee
from verulaw.analysis.symbolic_execution import is_known
from verulaw.generators.invariants.index_ranges import INDEX, IndexRange
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.logic.algebra import simplify_sums
from verulaw.logic.terms import get_arguments
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_binary, make_name, replace_terms

TEMPLATE = Template("pushed", needs_tactics=True)

_ELEMENT = make_name("_element")


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    for sequence in filter(loop.is_modified, loop.sequence_terms):
        length = build_term("$0.len()", sequence)
        if not (initial_length := loop.get_entry_value(length)):
            continue
        # These substitutions are right if each iteration pushes once; otherwise Verus drops the claims that use them.
        counter_values = {
            counter.term: build_term("$0 + ($1 - $2)", counter.start, INDEX, initial_length)
            for counter in loop.counters
            if counter.stride == 1 and counter.start
        }
        for fact in _describe_element(loop, sequence):
            claim = simplify_sums(replace_terms(fact, counter_values))
            if is_known(claim) and not loop.is_modified(claim):
                claim = replace_terms(claim, {_ELEMENT: build_term("$0[$1]", sequence, INDEX)})
                yield IndexRange(initial_length, length).quantify_claim(loop, "forall", claim)


def _describe_element(loop: LoopContext, sequence: Node) -> Iterator[Node]:
    """Yield facts about `_ELEMENT`. With samples, other templates find those of a value that is not a call."""
    context = loop.context
    for path in loop.iteration_paths:
        match path.evaluate_term(sequence):
            case Node("method", "push", (base, value)) if base == sequence:
                if callee := resolve_exec_callee(context, value, loop.scope):
                    yield from instantiate_postconditions(context, callee, get_arguments(value), _ELEMENT)
                elif loop.head_states:
                    continue
                else:
                    yield make_binary("==", _ELEMENT, value)
                yield from (replace_terms(test, {value: _ELEMENT}) for test in path.conditions if value in test.walk())
