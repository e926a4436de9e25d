"""Variables that record the best or the latest match: its value, its index, or a flag that there was one."""

from collections.abc import Iterator, Mapping

from verulaw.analysis.partial_evaluation import resolve_branches
from verulaw.analysis.symbolic_execution import SymbolicState, is_known
from verulaw.generators.invariants.conditions import weaken_with_conditions
from verulaw.generators.invariants.index_ranges import INDEX, IndexRange, generalise_to_index, infer_ranges
from verulaw.generators.invariants.loop_context import Counter, LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.logic.algebra import add_constant, get_integer_value, simplify_sums
from verulaw.logic.formulas import FALSE, TRUE, build_conjunction, build_disjunction, build_implication, negate_formula
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, replace_terms

TEMPLATE = Template("remembered", needs_tactics=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    if not loop.counters:
        return
    counter, claims = loop.counters[0], list[tuple[str, Node]]()
    for path in loop.paths:
        overwrites = {
            place: value
            for place, value in path.store.items()
            if place in loop.write_set and place != counter.term and is_known(value) and place not in value.walk()
        }
        filters = _find_filters(loop, path, counter)
        for place, value in overwrites.items():
            for keyword, claim in _describe_extremum(loop, place, value, filters, counter.term):
                claims += [(keyword, body) for body in generalise_to_index(claim, counter.term)][:1]
            if value in (TRUE, FALSE) and filters:
                others = [other for other in loop.paths if other.store.get(place) == value]
                shared = [test for test in filters if all(test in other.conditions for other in others)]
                yield from _describe_flag(loop, place, value, build_conjunction(shared or filters), counter)
            if value == add_constant(counter.term, 1):
                yield from _describe_saved_index(loop, add_constant(place, -1), counter.term, overwrites, filters)
            if (first_length := get_integer_value(value)) in (0, 1):
                yield from _describe_streak(loop, place, first_length, counter)
            if value in (counter.term, build_term("Some($0)", counter.term)):
                saved_index = place if value == counter.term else build_term("$0.unwrap()", place)
                yield from _describe_saved_index(loop, saved_index, counter.term, overwrites, filters)
    for keyword, claim in dict.fromkeys(claims):
        yield from infer_ranges(loop, keyword, claim)


def _describe_flag(loop: LoopContext, flag: Node, value: Node, cause: Node, counter: Counter) -> Iterator[Node]:
    """`flag` has `value` if and only if it had it on entry or `cause` held in some completed iteration."""
    if not counter.start or not (start := loop.get_entry_value(flag)):
        return
    if counter.direction > 0:
        processed = IndexRange(counter.start, counter.term)
    else:
        processed = IndexRange(add_constant(counter.term, 1), add_constant(counter.start, 1))
    if value == TRUE:
        keyword, form, test = "exists", "$0 == ($1 || $2)", cause
    else:
        keyword, form, test = "forall", "$0 == ($1 && $2)", negate_formula(cause)
    history = processed.quantify_claim(loop, keyword, replace_terms(test, {counter.term: INDEX}))
    yield resolve_branches(build_term(form, flag, start, history))


def _find_filters(loop: LoopContext, path: SymbolicState, counter: Counter) -> list[Node]:
    """Return the conditions of `path` that depend on no modified variable but `counter`."""
    return [test for test in path.conditions if not loop.is_modified(replace_terms(test, {counter.term: INDEX}))]


def _describe_streak(loop: LoopContext, length: Node, first_length: int, counter: Counter) -> Iterator[Node]:
    """`length` is `first_length` plus the number of consecutive iterations that have incremented it."""
    increments = (path for path in loop.iteration_paths if path.evaluate_term(length) == add_constant(length, 1))
    cases = ([t for t in _find_filters(loop, path, counter) if counter.term in t.walk()] for path in increments)
    continues = build_disjunction(map(build_conjunction, cases))
    if counter.stride == 1 and counter.start and continues not in (TRUE, FALSE):
        first = add_constant(build_term("$0 - $1", counter.term, length), first_length)
        yield IndexRange(first, counter.term).quantify_claim(
            loop, "forall", replace_terms(continues, {counter.term: INDEX})
        )
        is_reset = simplify_sums(replace_terms(negate_formula(continues), {counter.term: add_constant(first, -1)}))
        yield build_term("$0 < $1 ==> $2", counter.start, first, is_reset)


def _describe_extremum(
    loop: LoopContext, place: Node, value: Node, filters: list[Node], counter: Node
) -> Iterator[tuple[str, Node]]:
    """Yield claims about the current iteration, each with the quantifier under which it may hold of past ones."""
    if types.is_integer(loop.infer_type(place)) and counter in value.walk():
        yield from (
            ("forall", build_implication(filters, build_term(form, place, value))) for form in ("$0 <= $1", "$1 <= $0")
        )
        yield "exists", build_conjunction([*filters, build_term("$0 == $1", place, value)])
    if filters:
        yield from (("exists", build_conjunction(filters)), ("forall", negate_formula(build_conjunction(filters))))


def _describe_saved_index(
    loop: LoopContext, index: Node, counter: Node, overwrites: Mapping[Node, Node], filters: list[Node]
) -> Iterator[Node]:
    """The `filters` and `overwrites` of the iteration that saved `index` still hold at that index."""
    at_index = SymbolicState({counter: index}).evaluate_term
    facts = [
        build_term("$0 == $1", place, at_index(value))
        for place, value in overwrites.items()
        if place not in index.walk()
    ]
    for fact in (*facts, *map(at_index, filters), build_term("$0 < $1", index, counter), build_term("0 <= $0", index)):
        yield from weaken_with_conditions(loop, fact)
