"""Claims about all elements or some element of a range, taken from the goals and from the body's reads and writes."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import NamedTuple

from verulaw.analysis.symbolic_execution import SymbolicState, is_known
from verulaw.generators.invariants.cyclic_scans import find_cyclic_scans
from verulaw.generators.invariants.goals import compute_goals, ranges_over_members
from verulaw.generators.invariants.index_ranges import (
    INDEX,
    IndexRange,
    build_element,
    generalise_to_index,
    infer_ranges,
    is_vacuous,
)
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.generators.invariants.used_definitions import collect_specification
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums, solve_linear, to_polynomial
from verulaw.logic.formulas import (
    TRUE,
    GuardedQuantifier,
    build_conjunction,
    build_implication,
    get_conjuncts,
    is_bound_on,
    negate_formula,
    orient_inequality,
    split_implication,
)
from verulaw.logic.terms import get_callee_path, is_binary
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import (
    build_term,
    get_bound_names,
    get_free_names,
    make_name,
    make_number,
    rename_binders,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import Binary, Index, MethodCall

TEMPLATE = Template("elements", needs_tactics=True)
_MEMBERSHIP_SYMBOLS = ("contains", "to_set", "to_multiset", "no_duplicates", "exists")


class _Claim(NamedTuple):
    keyword: str  # `forall` or `exists`
    body: Node  # about INDEX
    stated_ranges: tuple[IndexRange, ...] = ()


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    yield from (claim for scan in find_cyclic_scans(loop) for claim in scan.describe_index())
    goals = (goal for goal in compute_goals(loop) if not _is_covered(loop, goal))
    claims = [claim for goal in goals for claim in _extract_claims(loop, goal, search_subterms=True)]
    claims += [claim._replace(body=body) for claim in claims for body in _substitute_running_values(loop, claim.body)]
    claims += _describe_unchanged_observers(loop, claims)
    claims += _describe_iterations(loop)
    for fact in _collect_entry_facts(loop):
        if fact.text == "exists" or (loop.is_modified(fact) and fact not in loop.candidates and not is_vacuous(fact)):
            claims += _extract_claims(loop, fact, search_subterms=False)
    ranges: dict[tuple[str, Node], tuple[IndexRange, ...]] = {}
    for keyword, body, stated_ranges in claims:
        reads_data = any(INDEX in node.walk() for node in body.find("index", "call")) or len(get_free_names(body)) > 1
        if INDEX in body.walk() and is_known(body) and reads_data:
            ranges[keyword, body] = ranges.get((keyword, body), ()) + stated_ranges
    any_range, scope = IndexRange(INDEX, INDEX), {INDEX.text: loop.infer_type(build_term("0int"))}
    well_typed = [key for key in ranges if loop.elaborate_term(any_range.quantify_claim(loop, *key), scope=scope)]
    for keyword, body in well_typed[: LIMITS.max_element_claims]:
        stated_ranges = tuple(dict.fromkeys(ranges[keyword, body]))
        yield from infer_ranges(loop, keyword, body, stated_ranges[: LIMITS.max_range_ends])
        for scan in find_cyclic_scans(loop) if keyword == "forall" else ():
            yield from scan.quantify_claim(loop, body)


def _is_covered(loop: LoopContext, goal: Node) -> bool:
    """Return whether the `forall` `goal` holds throughout the loop, or a candidate defines the sequence it equates."""
    if is_binary(goal, "=="):
        return not goal.find("quant") and any(map(loop.is_defined_by_equation, goal.children))
    is_universal = goal.text == "forall" and len(goal.find("quant")) == 1
    return (
        is_universal and loop.is_modified(goal) and bool(loop.head_states) and loop.head_states.satisfies_formula(goal)
    )


def _describe_unchanged_observers(loop: LoopContext, claims: list[_Claim]) -> list[_Claim]:
    """A goal may read a structure through a getter, as in `table.get(k)`. Claim that it still has its entry value."""
    equations = [claim for claim in claims if claim.keyword == "forall" and is_binary(claim.body, "==")]
    return [
        claim._replace(body=build_term("$0 == $1", read, start))
        for claim in equations
        if (read := Binary(claim.body).left).kind == "method" and INDEX in read.children and loop.is_modified(read)
        if (start := loop.get_entry_value(read))
    ]


def _substitute_running_values(loop: LoopContext, claim: Node) -> Iterator[Node]:
    """If an optimum is copied from a running value, yield `claim` about that value: it may be a local optimum."""
    values = [place for place in loop.write_set if place in loop.integer_terms and place not in loop.index_terms]
    for optimum, running in permutations(values, 2) if len(values) < 6 else ():
        if optimum in claim.walk() and any(
            optimum != path.evaluate_term(optimum) == path.evaluate_term(running) != running
            for path in loop.iteration_paths
        ):
            local = replace_terms(claim, {optimum: running})
            current = (replace_terms(local, {INDEX: counter.term}) for counter in loop.counters[:1])
            if not (is_binary(local, "==") and any(map(loop.head_states.satisfies_formula, current))):
                yield local


def _collect_entry_facts(loop: LoopContext) -> Iterator[Node]:
    current_values = {build_term("old($0)", variable): make_name(variable) for variable in loop.scope}
    for precondition in loop.context.contract.requires:
        yield replace_terms(loop.context.elaborator.erase_coercions(precondition, loop.scope), current_values)
    yield from loop.entry.facts
    for earlier in loop.earlier_loops:
        for candidate in earlier.candidates:
            if candidate.text == "forall":
                yield from earlier.get_exit_values(candidate) or [candidate]
    yield from (candidate for outer in loop.outer_loops for candidate in outer.candidates)


def _extract_claims(loop: LoopContext, formula: Node, search_subterms: bool) -> Iterator[_Claim]:
    """With `search_subterms`, inner quantifiers and `contains` calls give claims too, in both polarities."""
    for node in formula.find("quant") if search_subterms else [formula]:
        quantified = GuardedQuantifier.from_formula(rename_binders(node, loop.scope) if node.kind == "quant" else node)
        for projection in (
            _project_to_one_variable(loop, quantified) if quantified and not ranges_over_members(node) else ()
        ):
            yield from _separate_range(projection)
            if node != split_implication(formula)[1]:
                yield from _separate_range(projection.build_negation())
    for node in formula.find("method") if search_subterms else ():
        match node:
            case Node("method", "contains", (sequence, value)) if sequence in loop.sequence_terms:
                is_match = build_term("$0 == $1", build_element(sequence), value)
                yield from (_Claim("exists", is_match), _Claim("forall", negate_formula(is_match)))
    match formula:
        case Node("binary", "==", (left, right)) if left in loop.sequence_terms or right in loop.sequence_terms:
            yield _Claim("forall", build_term("$0 == $1", build_element(left), build_element(right)))


def _project_to_one_variable(loop: LoopContext, quantified: GuardedQuantifier) -> Iterator[GuardedQuantifier]:
    """Instantiate all variables but one, and those of an enclosing quantifier, with an index term."""
    indices = [Index(read).index for read in quantified.claim.find("index")]
    callees = set(map(get_callee_path, quantified.claim.find("call")))
    unbound = sorted(get_free_names(quantified.to_formula()) - loop.scope.keys() - callees)
    variables = quantified.variables
    variables += [variable for variable in unbound if any(make_name(variable) in index.walk() for index in indices)]
    for binder in quantified.binders.children if len(variables) <= (2 if loop.head_states else 1) else ():
        kept = next(iter(get_bound_names(binder)), "")
        others = [variable for variable in variables if variable != kept]
        relevant = [
            guard for guard in quantified.guards if kept in get_free_names(guard) or guard.find("index", "call")
        ]
        for index in loop.index_terms[: LIMITS.max_boundary_indices] if others else [INDEX]:
            values = dict.fromkeys(others, index)
            guards = tuple(substitute_names(guard, values) for guard in relevant)
            tests = (*guards, *(get_conjuncts(quantified.claim) if others else ()))
            sides = (side for test in tests if test.text == "==" for side in test.children)
            if not any(make_name(kept) in to_polynomial(side).atoms for side in sides):
                yield GuardedQuantifier(
                    quantified.keyword, Node("list", "", (binder,)), guards, substitute_names(quantified.claim, values)
                )


def _separate_range(quantified: GuardedQuantifier) -> Iterator[_Claim]:
    """Split a quantifier over one variable into its range and its claims about INDEX."""
    variable, lows, highs, premises = make_name(quantified.variables[0]), list[Node](), list[Node](), list[Node]()
    for guard in map(orient_inequality, quantified.guards):
        if is_bound_on(guard, quantified.variables):
            difference = to_polynomial(Binary(guard).right) - to_polynomial(Binary(guard).left)
            if bound := solve_linear(difference, variable):
                is_lower = difference.get_coefficient(variable) == 1
                (lows if is_lower else highs).append(add_constant(bound, int((guard.text == "<") == is_lower)))
                continue
        premises.append(guard)
    ranges = tuple(IndexRange(lows[0] if lows else make_number(0), high) for high in highs[:1])
    if quantified.keyword == "forall":
        bodies = [build_implication(premises, conjunct) for conjunct in get_conjuncts(quantified.claim, chains=False)]
    else:
        bodies = [build_conjunction([*premises, quantified.claim])]
    yield from (_Claim(quantified.keyword, replace_terms(body, {variable: INDEX}), ranges) for body in bodies)


def _describe_iterations(loop: LoopContext) -> Iterator[_Claim]:
    """Yield claims about what the completed iterations have written, found or excluded."""
    for sequence in filter(loop.is_modified, loop.sequence_terms):
        if loop.is_defined_by_equation(sequence):
            continue
        if start := loop.get_entry_value(sequence):
            new, old = build_element(sequence), build_element(start)
            yield _Claim("forall", build_term("$0 == $1", new, old))
            for field in loop.find_fields(new):
                is_unchanged = build_term("$0 == $1", field, field.with_children([old]))
                whole = IndexRange(make_number(0), build_term("$0.len()", start))
                if loop.head_states.is_consistent_with(whole.quantify_claim(loop, "forall", is_unchanged)):
                    yield _Claim("forall", is_unchanged)
        yield from (_Claim("forall", body) for body in _describe_writes(loop, sequence))
    passed = [test for test in loop.continue_conditions if test.find("index", "call")]
    for path in loop.paths:
        if path.conditions and (not path.continues_loop or _sets_flag(path)):
            passed.append(negate_formula(build_conjunction(path.conditions)))
    tests = [test for path in loop.iteration_paths for test in path.conditions if test.find("index", "call", "binary")]
    has_flag = any(map(_sets_flag, loop.paths))
    falling = [counter.term for counter in loop.counters if counter.direction < 0]
    starts = {sequence: loop.get_entry_value(sequence) or sequence for sequence in loop.sequence_terms}
    overwritten = SymbolicState({sequence: start for sequence, start in starts.items() if start != sequence})
    shrinking = SymbolicState({s: start for s, start in starts.items() if build_term("$0.len()", s) in falling})
    yield from (_Claim("forall", body) for body in _describe_stored_indices(loop))
    for scan in find_cyclic_scans(loop):
        yield from (_Claim("forall", replace_terms(test, {scan.index: INDEX})) for test in passed)
    for counter in (c for c in loop.counters[: LIMITS.max_range_ends] if not _is_scaled(loop, c.term)):
        for test in dict.fromkeys([*passed, *tests]):
            for body in generalise_to_index(test, counter.term):
                yield _Claim("forall", body)
                if (before_writes := (overwritten if test in passed else shrinking).evaluate_term(body)) != body:
                    yield _Claim("forall", before_writes)
                if has_flag and test in passed:
                    yield _Claim("exists", negate_formula(body))


def _is_scaled(loop: LoopContext, counter: Node) -> bool:
    """Return whether an iteration multiplies `counter`, as a descent in a heap does, so that it visits no range."""
    return any((to_polynomial(value).get_coefficient(counter) or 0) > 1 for value in loop.get_next_values(counter))


def _describe_stored_indices(loop: LoopContext) -> Iterator[Node]:
    """If elements of a modified sequence index other sequences, yield that all are in range, and their flags."""
    terms = [*loop.computed_terms, *(term for inner in loop.inner_loops for term in inner.computed_terms)]
    worklists = [
        s for s in loop.sequence_terms if loop.is_modified(s) and loop.infer_type(build_element(s)) == types.USIZE
    ]
    tables = dict.fromkeys(Index(read).operand for term in terms for read in term.find("index"))
    for worklist, table in product(worklists, (table for table in tables if table in loop.sequence_terms)):
        if table != worklist:
            yield build_term("$0 < $1.len()", element := build_element(worklist), table)
            if loop.infer_type(flag := build_term("$0[$1]", table, element)) == types.BOOL:
                yield from (flag, negate_formula(flag))


def _sets_flag(path: SymbolicState) -> bool:
    return any(value.text in ("true", "false") or get_callee_path(value) == "Some" for value in path.store.values())


def _describe_writes(loop: LoopContext, sequence: Node) -> Iterator[Node]:
    element, cases = build_element(sequence), list[tuple[Node, Node]]()
    for path in loop.iteration_paths:
        for index, value in _find_element_writes(loop, sequence, path.evaluate_term(sequence)):
            counter = next((counter.term for counter in loop.counters if counter.term in index.walk()), None)
            if counter and _is_scaled(loop, counter):
                continue
            if counter and (solution := solve_linear(to_polynomial(index) - to_polynomial(INDEX), counter)):
                at_index = {counter: solution}
                cases.append(
                    (
                        simplify_sums(replace_terms(build_conjunction(path.conditions), at_index)),
                        simplify_sums(replace_terms(value, at_index)),
                    )
                )
            else:
                yield from _describe_irregular_write(loop, sequence, path, index, value)
    for source in dict.fromkeys([sequence, loop.get_entry_value(sequence) or sequence]):
        read_source = SymbolicState({sequence: source}).evaluate_term
        rewritten = [(read_source(test), read_source(value)) for test, value in cases]
        equations = [(test, build_term("$0 == $1", element, value)) for test, value in rewritten if value != element]
        yield from (equation for _, equation in equations)
        yield from (build_implication([test], equation) for test, equation in equations)
        match rewritten:
            case [(test, _)] if source != sequence and test != TRUE:
                yield build_implication([negate_formula(test)], build_term("$0 == $1", element, build_element(source)))


def _describe_irregular_write(
    loop: LoopContext, sequence: Node, path: SymbolicState, index: Node, value: Node
) -> Iterator[Node]:
    """Describe a write whose `index` is no function of a counter, as in a filter, a merge or a lookup table."""
    element = build_element(sequence)
    yield from (replace_terms(test, {value: element}) for test in path.conditions if value in test.walk())
    if index in (INDEX, *(scan.index for scan in find_cyclic_scans(loop))) and not loop.is_modified(value):
        yield build_term("$0 == $1", element, value)
    for counter in loop.bounded_counters:  # a value that moves with a counter lies beyond the earlier ones
        if to_polynomial(value).atoms == [counter.term] and (
            slope := to_polynomial(value).get_coefficient(counter.term)
        ):
            yield build_term("$0 < $1" if slope * counter.direction > 0 else "$1 < $0", element, value)
    if value.kind == "lit" and index.find("index") and loop.counters:
        causes = [
            *(test for test in path.conditions if sequence not in test.walk()),
            build_term("$0 == $1", index, INDEX),
        ]
        yield _equate_with_past_cause(loop, build_term("$0 == $1", element, value), causes)
    elif value.kind == "index" and (read := Index(value)).operand != sequence:
        specification = collect_specification(loop.context)
        if any(len(node.find("index")) > 1 for formula in specification for node in formula.find("quant")):
            for operator in ("<", "<=", ">", ">=") if types.is_integer(loop.infer_type(value)) else ():
                yield build_term(f"$1 < $0.len() ==> $2 {operator} $0[$1]", read.operand, read.index, element)
        if any(node.text in _MEMBERSHIP_SYMBOLS for formula in specification for node in formula.walk()):
            yield build_term("$0.contains($1)", read.operand, element)
            # The two directions instantiate each other, so the converse is omitted if only the input is searched.
            searches = [
                node for goal in compute_goals(loop) for node in goal.walk() if node.text in _MEMBERSHIP_SYMBOLS
            ]
            is_one_way = searches and all(
                s.text == "contains" and not loop.is_modified(MethodCall(s).receiver) for s in searches
            )
            for counter in () if is_one_way else loop.counters[:1]:
                is_copied = build_implication(path.conditions, build_term("$0.contains($1)", sequence, value))
                yield from generalise_to_index(is_copied, counter.term)
    for counter in loop.counters[:1] if index != INDEX and index.find("index") else ():  # a write that stays in place
        initial = SymbolicState({sequence: loop.get_entry_value(sequence) or sequence})
        *tests, stored = map(initial.evaluate_term, (*path.conditions, value))
        yield replace_terms(
            build_implication(tests, build_term("$0[$1] == $2", sequence, index, stored)), {counter.term: INDEX}
        )


def _equate_with_past_cause(loop: LoopContext, effect: Node, causes: list[Node]) -> Node:
    """Return the formula that `effect` holds if and only if `causes` held in some completed iteration."""
    counter = loop.counters[0]
    iteration = make_name(loop.choose_bound_variable(effect, *causes, make_name("k")))
    low, high = (counter.start or make_number(0), counter.term)[:: counter.direction]
    past_cause = replace_terms(build_conjunction(causes), {counter.term: iteration})
    return build_term("$0 <==> exists|$1: int| $2 <= $1 < $3 && $4", effect, iteration, low, high, past_cause)


def _find_element_writes(loop: LoopContext, sequence: Node, new_value: Node) -> Iterator[tuple[Node, Node]]:
    """Yield the index and the value of each `update` and `push` that turns `sequence` into `new_value`."""
    match new_value:
        case Node("method", "update", (previous, index, element)):
            yield from _find_element_writes(loop, sequence, previous)
            yield index, element
        case Node("method", "push", (previous, element)):
            yield from _find_element_writes(loop, sequence, previous)
            yield _infer_push_index(loop, sequence), element


def _infer_push_index(loop: LoopContext, sequence: Node) -> Node:
    """Return the index of the pushed element in terms of a counter if every iteration pushes once; otherwise INDEX."""
    length = build_term("$0.len()", sequence)
    pushes_once = all(
        to_polynomial(build_term("$0 - $1", new, length)).constant == 1 for new in loop.get_next_values(length)
    )
    if pushes_once and (initial_length := loop.get_entry_value(length)):
        for counter in loop.counters:
            if counter.term != length and counter.stride in (1, -1) and counter.start:
                return simplify_sums(
                    build_term("$0 + $1 * ($2 - $3)", initial_length, counter.direction, counter.term, counter.start)
                )
    return INDEX
