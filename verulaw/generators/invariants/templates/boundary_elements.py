"""Relations at the boundary of the processed part: the last output, the previous and the next input, and variables."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from verulaw.analysis.symbolic_execution import SymbolicState, is_known
from verulaw.generators.invariants.conditions import find_sentinels
from verulaw.generators.invariants.loop_context import Counter, LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant
from verulaw.logic.formulas import FALSE, TRUE, build_conjunction, build_implication
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import is_binary
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, replace_terms
from verulaw.syntax.views import Binary, Index

TEMPLATE = Template("boundary", needs_tactics=True)


class _Read(NamedTuple):
    term: Node
    guards: tuple[Node, ...] = ()  # under which `term` is defined


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    yield from _describe_previous_iteration(loop)
    if not loop.head_states:
        return
    yield from _describe_first_iterations(loop)
    counters = [counter.term for counter in loop.counters if counter.direction > 0 and counter.limits]
    reads = dict.fromkeys(node for term in loop.computed_terms for node in term.find("index"))
    inputs = [read for read in map(Index, reads) if read.index in counters and read.operand in loop.sequence_terms]
    rising = [counter.term for counter in loop.counters if counter.direction > 0]
    outputs = [sequence for sequence in loop.sequence_terms if build_term("$0.len()", sequence) in rising]
    previous = [_read_before(read.operand, read.index) for read in inputs]
    following = [_Read(read.node, (build_term("$0 < $1.len()", read.index, read.operand),)) for read in inputs]
    last = [_read_before(sequence, build_term("$0.len()", sequence)) for sequence in outputs]
    variables = [_Read(term) for term in loop.modified_integers if term not in counters and not is_length(term)]
    pairs = [*product(last, [*previous, *variables, *following]), *product(variables, following)]
    relations = (relation for pair in pairs for relation in _relate_reads(loop, *pair))
    yield from islice(relations, LIMITS.max_boundary_relations)


def _describe_first_iterations(loop: LoopContext) -> Iterator[Node]:
    """For a candidate that holds only after the start, yield the state at the start, or how long that state lasts."""
    implications = [Binary(candidate) for candidate in loop.candidates if is_binary(candidate, "==>")]
    for counter, (term, start) in product(loop.bounded_counters[:1], find_sentinels(loop)):
        if not (counter.start and counter.stride == 1 and loop.is_modified(term)):
            continue
        premises = {claim.left for claim in implications if claim.right.find("quant") and term in claim.right.walk()}
        if build_term("$0 > $1", counter.term, counter.start) in premises:
            yield build_term("$0 == $1 ==> $2 == $3", counter.term, counter.start, term, start)
        if build_term("$0 != $1", term, start) in premises:
            ends = (add_constant(counter.start, count) for count in range(LIMITS.max_sentinel_iterations + 1))
            claims = (build_term("$0 == $1 ==> $2 <= $3", term, start, counter.term, end) for end in ends)
            yield from islice(filter(loop.head_states.satisfies_formula, claims), 1)


def _describe_previous_iteration(loop: LoopContext) -> Iterator[Node]:
    """A variable that every iteration overwrites with the same function of the counter has its previous value."""
    for counter, variable in product(loop.bounded_counters[:1], loop.write_set):
        value, *others = dict.fromkeys(loop.get_next_values(variable)) or [variable]
        if others and counter.stride and counter.start and FALSE in (value, *others):
            yield from _describe_transient_flag(loop, counter, variable)
        if others or not (counter.stride and counter.start and value.find("index") and is_known(value)):
            continue
        if not loop.is_modified(replace_terms(value, {counter.term: counter.start})):
            earlier = SymbolicState({counter.term: add_constant(counter.term, -counter.stride)}).evaluate_term(value)
            yield build_term("$0 != $1 ==> $2 == $3", counter.term, counter.start, variable, earlier)
            if start := loop.get_entry_value(variable):
                yield build_term("$0 == $1 ==> $2 == $3", counter.term, counter.start, variable, start)


def _describe_transient_flag(loop: LoopContext, counter: Counter, flag: Node) -> Iterator[Node]:
    """A flag that some iterations reset may be true only after an iteration that read a certain element."""
    previous = SymbolicState({counter.term: add_constant(counter.term, -(counter.stride or 0))})
    for path in loop.iteration_paths:
        value = path.evaluate_term(flag)
        tests = path.known_conditions[-1:] if value == TRUE else [value]
        for test in (test for test in tests if test.find("index") and is_known(test)):
            claim = build_term("$0 != $1 && $2", counter.term, counter.start or NONE, previous.evaluate_term(test))
            yield build_implication([flag], claim)


def _read_before(sequence: Node, index: Node) -> _Read:
    return _Read(build_term("$0[$1 - 1]", sequence, index), (build_term("$0 > 0", index),))


def _relate_reads(loop: LoopContext, first: _Read, second: _Read) -> Iterator[Node]:
    """Yield the strongest relation that the states allow between each two integers in `first` and `second`."""
    guards = [*first.guards, *second.guards]
    samples = loop.head_states.filter_states(build_conjunction(guards))
    for left, right in product(*(loop.find_fields(read.term) or [read.term] for read in (first, second))):
        if samples and types.is_integer(type_ := loop.infer_type(left)) and type_ == loop.infer_type(right):
            claims = (build_term(f"$0 {operator} $1", left, right) for operator in ("==", "<", "<=", ">", ">="))
            for claim in islice(filter(samples.satisfies_formula, claims), 1):
                yield build_implication(guards, claim)
