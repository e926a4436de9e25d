"""Premises for candidates that hold in only some states: after the first iteration, or once a flag is set."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.limits import LIMITS
from verulaw.logic.formulas import NEGATED, build_conjunction, build_implication, negate_formula, split_implication
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term
from verulaw.syntax.views import Assignment, Binary

Partition = tuple[Node, StateSamples]  # a condition, and the head states that satisfy it


@lru_cache(maxsize=64)
def find_conditions(loop: LoopContext) -> list[Partition]:
    return _partition_states(loop, _generate_conditions(loop))


def find_phases(loop: LoopContext) -> list[Partition]:
    """Return both non-strict orders of the operands of each scalar comparison in the body."""
    tests = (test for test in loop.comparisons if not test.node.find("index"))
    orders = (build_term(form, test.left, test.right) for test in tests for form in ("$0 <= $1", "$1 <= $0"))
    return _partition_states(loop, orders)


def _partition_states(loop: LoopContext, conditions: Iterable[Node]) -> list[Partition]:
    """Keep the first of the `conditions` for each proper subset of the head states."""
    partitions: dict[tuple[int, ...], Partition] = {}
    continuing_ids = {id(state) for state, _ in loop.transitions} | set(map(id, loop.continuing_states.states))
    for condition in conditions:
        samples = loop.head_states.filter_states(condition)
        is_proper = LIMITS.min_condition_states <= len(samples.states) < len(loop.head_states.states)
        # What holds only once the loop has ended says nothing about its iterations, unless a flag records why.
        is_exit_only = not any(id(state) in continuing_ids for state in samples.states)
        if is_proper and not (is_exit_only and (loop.is_while_let or not loop.is_modified(condition))):
            partitions.setdefault((condition.text == "!=", *map(id, samples.states)), (condition, samples))
    return list(partitions.values())


def is_flag(condition: Node) -> bool:
    return condition.kind != "binary"


def find_sentinels(loop: LoopContext) -> Iterator[tuple[Node, Node]]:
    """Yield the integer terms whose entry value may mean "not found yet", each with that value."""
    function = loop.context.function.node
    compared = {operand for test in function.find("binary") if test.text in NEGATED for operand in test.children}
    accumulators = {
        assignment.target
        for assignment in map(Assignment, function.find("assign"))
        if assignment.operator != "=" or assignment.target in assignment.value.walk()
    }
    for owner in (loop, *loop.outer_loops):
        counters = [counter.term for counter in owner.bounded_counters]
        for term in owner.modified_integers:
            if term not in counters and (term in compared or term not in accumulators):
                start = owner.get_entry_value(term)
                if start and start.kind != "index" and start.text not in owner.snapshots:
                    yield term, start


def _generate_conditions(loop: LoopContext) -> Iterator[Node]:
    for term in (term for term in loop.terms if term.text not in loop.snapshots):
        type_ = loop.infer_type(term)
        if type_ == types.BOOL:
            yield from (term, negate_formula(term))
        elif types.get_type_name(type_) == "Option":
            yield from (build_term("$0 is Some", term), build_term("$0 is None", term))
    for owner in (loop, *loop.outer_loops):
        for counter in owner.bounded_counters:
            if counter.start:
                yield build_term("$0 > $1" if counter.direction > 0 else "$0 < $1", counter.term, counter.start)
    first_iteration_tests = [
        build_term("$0 == $1", counter.term, counter.start)
        for counter in loop.bounded_counters
        if counter.stride and counter.start
    ]
    for term, start in find_sentinels(loop):
        yield build_term("$0 != $1", term, start)
        is_unset = build_term("$0 == $1", term, start)
        if not any(map(loop.head_states.filter_states(is_unset).satisfies_formula, first_iteration_tests)):
            yield is_unset
    yield from loop.continue_conditions
    for path in loop.paths:
        yield from (test for test in path.conditions if not loop.is_modified(test) and loop.elaborate_term(test))


def weaken_with_conditions(loop: LoopContext, claim: Node) -> Iterator[Node]:
    """Yield `claim` or, if a head state refutes it, implications from conditions under which it holds."""
    if loop.head_states.is_consistent_with(claim):
        yield claim
        return
    subterms, (premises, _) = {*claim.walk()}, split_implication(claim)

    def is_unrelated(partition: Partition) -> bool:
        condition, _ = partition
        return not is_flag(condition) and Binary(condition).left not in subterms

    implications = (
        build_implication([condition], claim)
        for condition, samples in sorted(find_conditions(loop), key=is_unrelated)
        if condition not in subterms
        and samples.filter_states(build_conjunction(premises)).states
        and samples.satisfies_formula(claim)
    )
    yield from islice(implications, LIMITS.max_conditions_per_claim)
