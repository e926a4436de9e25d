"""The loop's goals, restricted to the part of the input that has been processed."""

from collections.abc import Iterator
from dataclasses import replace as replace_fields
from functools import partial, reduce
from itertools import islice, product

from verulaw.generators.invariants.conditions import weaken_with_conditions
from verulaw.generators.invariants.goals import (
    compute_goals,
    has_non_integer_binder,
    is_elementwise_predicate,
    ranges_over_members,
    rename_shadowing_variables,
)
from verulaw.generators.invariants.iterators import restrict_to_visited_keys
from verulaw.generators.invariants.loop_context import Counter, LoopContext
from verulaw.generators.invariants.recursive_specs import find_static_parameters, has_redundant_slice
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums, solve_linear, to_polynomial
from verulaw.logic.formulas import (
    TRUE,
    GuardedQuantifier,
    build_conjunction,
    build_implication,
    get_conjuncts,
    get_disjuncts,
    negate_formula,
    orient_inequality,
    split_implication,
)
from verulaw.logic.sequences import Slice, build_length
from verulaw.logic.terms import (
    APPLICATIONS,
    COMPARISONS,
    find_accessed_indices,
    is_binary,
    is_method_call,
    iter_subterms,
    replace_arguments,
)
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    make_binary,
    make_name,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import Binary, Call, Index

TEMPLATE = Template("generalised", needs_tactics=True, weakens_goal=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    has_refinements = any(clause.template.refines_outer_loop for clause in loop.clauses.values())
    sliced: list[Node] = []
    for original in compute_goals(loop):
        yield from _equate_tail_calls(loop, original)
        for goal in dict.fromkeys(_split_goal(rename_shadowing_variables(loop, original))):
            is_inherited = loop.outer_loops and goal in loop.candidates and not loop.is_modified(goal)
            if is_inherited or not loop.elaborate_term(goal):
                continue
            if any(map(has_non_integer_binder, goal.find("quant"))):
                yield goal  # the interpreter cannot evaluate it, so samples cannot select among variants
                continue
            if loop.head_states and not loop.head_states.is_consistent_with(goal):
                yield from _except_moving_index(loop, goal)
                yield from _except_remaining_members(loop, goal)
                yield from _except_pending_items(loop, goal)
            variants = list(filter(loop.is_modified, _enumerate_variants(loop, goal)))
            if consistent := list(filter(loop.head_states.is_consistent_with, variants)):
                # Each witness of an `exists` instantiates every `forall`, so few existential variants are kept.
                is_existential = {node.text for node in goal.find("quant")} == {"exists"} and goal in consistent
                unsliced = [variant for variant in consistent if not _slices_for_predicate(loop, variant, goal)]
                limit = LIMITS.max_quantified_goal_variants if goal.kind == "quant" else LIMITS.max_scalar_goal_variants
                selected = (unsliced or consistent)[: LIMITS.max_existential_goal_variants if is_existential else limit]
                is_deferred = (
                    loop.head_states
                    and not goal.find("quant")
                    and all(_hides_quantifier(loop, v, goal) for v in selected)
                )
                sliced += selected if is_deferred else ()
                yield from () if is_deferred else selected
            elif not (has_refinements and len(goal.find("bind")) > 1):
                prefixes = (variant for variant in variants if not _slices_unprocessed_part(loop, variant, goal))
                claims = (claim for variant in prefixes for claim in weaken_with_conditions(loop, variant))
                yield from islice(claims, LIMITS.max_conditional_goal_variants)
    # A predicate on a growing slice is costly, and its unfolding says the same with other triggers.
    unfolded = [c for c in loop.candidates if loop.clauses[c].template == TEMPLATE and c.find("quant")]
    described = {name for candidate in unfolded for name in get_free_names(candidate)}
    for variant in sliced:
        if not any(loop.is_modified(make_name(name)) for name in get_free_names(variant) - described):
            loop.restated_candidates.append(variant)
        yield variant


def _equate_tail_calls(loop: LoopContext, goal: Node) -> Iterator[Node]:
    """A loop that implements a tail-recursive function preserves its value: `f(current) == f(initial)`."""
    context = loop.context
    for term in iter_subterms(goal):
        if term.kind in (*APPLICATIONS, "quant") and not loop.is_modified(term):
            current = replace_terms(term, loop.current_values)
            if term.kind == "quant":  # a property of a number, such as being a power of three
                is_conserved = not term.find("index")
            else:
                function = context.elaborator.resolve_callee(term, loop.scope)
                is_conserved = bool(function and function.get_clauses("decreases") and not function.in_vstd)
            if is_conserved and loop.is_modified(current):
                yield build_term("$0 == $1", current, term)
    if (forall := GuardedQuantifier.from_forall(goal)) and not goal.find("index"):  # such as being a common divisor
        sides = forall.claim.children if is_binary(forall.claim, "==", "<==>") else ()
        for side in (*sides, build_conjunction(guard for guard in forall.guards if not is_binary(guard, *COMPARISONS))):
            if not loop.is_modified(side) and loop.is_modified(current := replace_terms(side, loop.current_values)):
                bounds = tuple(g for g in forall.guards if is_binary(g, *COMPARISONS) and not loop.is_modified(g))
                yield replace_fields(forall, guards=bounds, claim=build_term("$0 == $1", current, side)).to_formula()


def _except_moving_index(loop: LoopContext, goal: Node) -> Iterator[Node]:
    """Yield a `forall` about linked elements, such as a node and its parent, without the links of one moving index.

    The elements on the two sides of that index remain related.
    """
    if not (forall := GuardedQuantifier.from_forall(goal, 1)):
        return
    variable = make_name(forall.variables[0])
    accessed = [index for index in dict.fromkeys(find_accessed_indices(forall.claim)) if variable in index.walk()]
    links = [index for index in accessed if index != variable]
    indices = filter(loop.is_modified, loop.index_terms[: LIMITS.max_moving_indices])
    for index, link in product(indices, links if variable in accessed else ()):
        for excepted in (variable, link):
            yield _add_guards(forall, build_term("$0 != $1", excepted, index)).to_formula()
        *guards, linked = (replace_terms(term, {variable: index}) for term in (*forall.guards, link))
        bridge = replace_fields(forall, claim=simplify_sums(replace_terms(forall.claim, {link: linked})))
        yield build_implication(guards, _add_guards(bridge, build_term("$0 == $1", link, index)).to_formula())


def _except_remaining_members(loop: LoopContext, goal: Node) -> Iterator[Node]:
    """Yield a `forall` about the members of a structure without those below a cursor, and what holds for those."""
    premises, conclusion = split_implication(goal)
    if not (forall := GuardedQuantifier.from_forall(conclusion, 1)):
        return
    member = make_name(forall.variables[0])
    compared = [side for side in forall.claim.children if is_binary(forall.claim, *COMPARISONS) and side != member]
    for guard in forall.guards:
        is_remaining = loop.substitute_cursors(guard)
        if guard.kind in APPLICATIONS and not loop.is_modified(guard) and loop.is_modified(is_remaining):
            remaining = replace_fields(forall, guards=(is_remaining,), claim=guard)
            yield remaining.to_formula()
            yield build_implication(premises, _add_guards(forall, negate_formula(is_remaining)).to_formula())
            for side, operator in product(filter(loop.is_modified, compared), "<>"):
                ordered = replace_fields(remaining, claim=make_binary(operator, member, side))
                is_defined = [build_term("$0 is Some", o) for o in side.children if loop.infer_type(o).text == "Option"]
                yield build_implication([*premises, *is_defined], ordered.to_formula())


def _except_pending_items(loop: LoopContext, goal: Node) -> Iterator[Node]:
    """Yield a `forall` without the items of a worklist that the loop empties; in an inner loop, without the current."""
    forall = GuardedQuantifier.from_formula(goal)
    if not forall or forall.keyword != "forall":
        return
    item = make_name(forall.variables[0])
    for worklist in filter(loop.is_modified, loop.sequence_terms):
        is_pending = build_term("$0.contains($1)", worklist, item)
        if negate_formula(is_pending) in forall.guards:
            for index in (term for term in loop.index_terms if not loop.is_modified(term)):
                yield _add_guards(forall, build_term("$0 != $1", item, index)).to_formula()
        elif not {build_term(form, worklist) for form in ("0 < $0.len()", "$0.len() != 0")}.isdisjoint(
            loop.continue_conditions
        ):
            yield _add_guards(forall, negate_formula(is_pending)).to_formula()


def _slices_for_predicate(loop: LoopContext, variant: Node, goal: Node) -> bool:
    """Return whether `variant` passes a new slice to a predicate whose definition is among the goals too."""
    calls = (call for call in variant.find("call") if call not in goal.walk())
    return any(
        any(map(Slice.from_term, call.children)) and is_elementwise_predicate(loop.context, call, loop.scope)
        for call in calls
    )


def _hides_quantifier(loop: LoopContext, variant: Node, goal: Node) -> bool:
    """Return whether `variant` passes a new slice to a function that is not recursive and has a quantifier."""
    calls = (c for c in variant.find("call") if c not in goal.walk() and any(map(Slice.from_term, c.children)))
    functions = filter(None, (loop.context.elaborator.find_definition(call, loop.scope) for call in calls))
    return any(f.body.find("quant") and not f.get_clauses("decreases") and not f.in_vstd for f in functions)


def _split_goal(goal: Node) -> Iterator[Node]:
    """Yield `goal` unless its conclusion is a conjunction, then its conjuncts; for `x % m == e`, also `x == e`."""
    premises, conclusion = split_implication(goal)
    if len(get_conjuncts(conclusion, chains=False)) <= 1:
        yield goal
    match goal:
        case Node("binary", "==", (Node("binary", "%", (Node("name") as variable, _)), value)):
            yield build_term("$0 == $1", variable, value)
    for parts in (get_conjuncts(conclusion, chains=False), get_conjuncts(conclusion)):
        yield from (build_implication(premises, part) for part in parts if len(parts) > 1)
    if forall := GuardedQuantifier.from_forall(goal):
        parts = get_conjuncts(forall.claim, chains=False)
        yield from (replace_fields(forall, claim=part).to_formula() for part in parts if len(parts) > 1)


def _slices_unprocessed_part(loop: LoopContext, variant: Node, goal: Node) -> bool:
    suffixes = (node for node in variant.walk() if is_method_call(node, "skip") and node not in goal.walk())
    return any(
        counter.direction > 0 and counter.term in suffix.children for suffix in suffixes for counter in loop.counters
    )


def _enumerate_variants(loop: LoopContext, goal: Node) -> list[Node]:
    """Return the variants of `goal`. Constant arguments for static parameters of recursive functions are not varied."""
    static_arguments: dict[str, Node] = {}

    def mask_static_arguments(node: Node) -> Node:
        if node.kind != "call" or not (function := loop.context.elaborator.resolve_callee(node, loop.scope)):
            return node
        arguments = list(Call(node).arguments)
        for index in find_static_parameters(function):
            if arguments[index] in loop.all_integer_terms and not loop.is_modified(arguments[index]):
                placeholder = f"_static{len(static_arguments)}"
                static_arguments[placeholder], arguments[index] = arguments[index], make_name(placeholder)
        return replace_arguments(node, arguments)

    masked_variants = islice(_vary_goal(loop, goal.rewrite(mask_static_arguments)), LIMITS.max_goal_variants)
    variants = dict.fromkeys(substitute_names(variant, static_arguments) for variant in masked_variants)
    return [
        variant for variant in variants if variant == goal or not has_redundant_slice(loop.context, variant, loop.scope)
    ]


def _vary_goal(loop: LoopContext, goal: Node) -> Iterator[Node]:
    yield goal
    if loop.collection and loop.collection in goal.walk() and loop.iterable.text != "values":
        variable = loop.choose_bound_variable(goal)
        key = build_term("$0[$1]", loop.items, variable)
        key = Node("field", "0", (key,)) if types.get_element_type(loop.infer_type(loop.items)).text == "()" else key
        yield from restrict_to_visited_keys(goal, loop.collection, key, variable, loop.index)
        return
    is_forward_scan = not loop.head_states and all(counter.direction > 0 for counter in loop.counters)
    operators = ("<",) if is_forward_scan else ("<", "<=", ">=", ">")  # no samples select among more variants
    for counter in loop.counters[: LIMITS.max_varied_indices]:
        yield from map(simplify_sums, _replace_limits(loop, goal, counter, (0,) if is_forward_scan else (0, -1, 1)))
        yield from _restrict_by_definition(loop, goal, counter)
    inputs = [term for term in loop.sequence_terms if _is_used_unsliced(term, goal) and not loop.is_modified(term)]
    forall = GuardedQuantifier.from_formula(goal)
    is_equation = is_binary(forall.claim if forall else goal, "==")
    is_membership = forall and all(is_method_call(case, "contains") for case in get_disjuncts(forall.claim))
    is_maintainable = (is_equation or is_membership) and loop.is_modified(goal) and loop.head_states
    holds_unsliced = is_maintainable and loop.head_states.satisfies_formula(goal)
    reads = (read for term in loop.computed_terms for read in map(Index, term.find("index")))
    cursors = {read.operand: read.index for read in reads if read.operand in inputs and read.index in loop.index_terms}
    if len({*cursors.values()}) > 1 and not holds_unsliced:  # each input has its own index, as in a merge
        yield reduce(_substitute_slice, (build_term("$0.take($1)", *cursor) for cursor in cursors.items()), goal)
    groups = {} if holds_unsliced else dict.fromkeys([tuple(inputs), *((sequence,) for sequence in inputs)])
    for index, group in product(filter(loop.is_modified, loop.index_terms[: LIMITS.max_varied_indices]), groups):
        for form in ("$0.take($1)", "$0.skip($1)")[: 1 if is_forward_scan else 2]:
            yield reduce(_substitute_slice, (build_term(form, sequence, index) for sequence in group), goal)
    quantifiers = [node for node in goal.find("quant") if node.text != "choose"]
    if any(map(ranges_over_members, quantifiers[:1])):
        return
    for index, operator, variable_index in product(loop.index_terms[: LIMITS.max_varied_indices], operators, (-1, 0)):
        restrict = partial(_restrict_variable, variable_index, operator, index)
        for quantifier in quantifiers[: LIMITS.max_restricted_quantifiers] if len(quantifiers) > 1 else ():
            yield replace_terms(goal, {quantifier: restrict(quantifier)})
        yield goal.rewrite(restrict)
    for quantifier in () if is_forward_scan else quantifiers[: LIMITS.max_restricted_pair_quantifiers]:
        yield from (
            replace_terms(goal, {quantifier: variant.to_formula()}) for variant in _restrict_pairs(loop, quantifier)
        )


def _replace_limits(loop: LoopContext, goal: Node, counter: Counter, offsets: tuple[int, ...]) -> Iterator[Node]:
    """Yield `goal` with a term for the final value of `counter` replaced by the counter itself."""
    is_countdown = counter.direction < 0 and counter.start is not None
    ends = [*counter.limits, *filter(None, [counter.start] if is_countdown else [])]
    ends += [term for term in loop.all_integer_terms if not loop.is_modified(term) and _equals_any(loop, term, ends)]
    if not loop.head_states and counter.limits and is_binary(goal, "=="):  # no sample shows which terms equal a limit
        ends += [
            side for side in goal.children if types.is_integer(loop.infer_type(side)) and not loop.is_modified(side)
        ]
    for end in dict.fromkeys(end for end in ends if end.kind != "lit" or counter.direction > 0):
        if occurs := end in goal.walk():
            variants = [replace_terms(goal, {end: add_constant(counter.term, offset)}) for offset in offsets]
            is_scalar = loop.head_states and not goal.find("quant")  # then the later offsets are weaker
            first = next(filter(loop.head_states.is_consistent_with, variants), None) if is_scalar else None
            yield from [first] if first else variants
        for definition in dict.fromkeys([end, replace_terms(end, loop.entry.values)]):  # for a limit such as `last + 1`
            for atom in to_polynomial(definition).atoms if definition.kind == "binary" else ():
                if atom in goal.walk() and (
                    value := solve_linear(to_polynomial(definition) - to_polynomial(counter.term), atom)
                ):
                    yield replace_terms(goal, {atom: value})
        if is_countdown and occurs:
            yield replace_terms(goal, {end: build_term("$0 - $1", end, counter.term)})


def _restrict_by_definition(loop: LoopContext, goal: Node, counter: Counter) -> Iterator[Node]:
    """Restrict a `forall` about the `k` with `p(k)` to those that end before `counter`, if `p` has its limit."""
    if not (forall := GuardedQuantifier.from_forall(goal)):
        return
    for call in (premise for premise in (*forall.guards, negate_formula(forall.claim)) if premise.kind == "call"):
        for conjunct in get_conjuncts(loop.context.elaborator.unfold_erased(call, loop.scope) or TRUE):
            bound = orient_inequality(conjunct)
            if is_binary(bound, "<", "<=") and _equals_any(loop, Binary(bound).right, list(counter.limits)):
                yield _add_guards(forall, bound.with_children((Binary(bound).left, counter.term))).to_formula()


def _equals_any(loop: LoopContext, term: Node, others: list[Node]) -> bool:
    if samples := loop.head_states:
        return any(samples.evaluate_term(term) == samples.evaluate_term(other) for other in others)
    return any(
        build_term(form, term, other) in loop.candidates for other in others for form in ("$0 == $1", "$1 == $0")
    )


def _is_used_unsliced(sequence: Node, goal: Node) -> bool:
    parents = (
        node for node in goal.walk() if sequence in node.children and node.kind != "index" and node.text != "len"
    )
    return any(not (part := Slice.from_term(parent)) or part.to_term() == sequence for parent in parents)


def _substitute_slice(goal: Node, slice_term: Node) -> Node:
    """Replace the sliced sequence by `slice_term` in `goal`, except in element reads."""
    part = Slice.from_term(slice_term)
    assert part
    replacements = {
        build_term("$0.subrange(0, $0.len())", part.base): replace_fields(part, style="subrange").to_term(),
        build_term("$0.len()", part.base): build_length(slice_term),
        part.base: slice_term,
    }

    def restore_read(node: Node) -> Node:
        is_slice_read = node.kind == "index" and Index(node).operand == slice_term
        return build_term("$0[$1]", part.base, Index(node).index) if is_slice_read else node

    return replace_terms(goal, replacements).rewrite(restore_read)


def _restrict_variable(variable_index: int, operator: str, bound: Node, node: Node) -> Node:
    """If `node` is a quantifier, constrain its variable at `variable_index` by `variable OPERATOR bound`."""
    quantified = GuardedQuantifier.from_formula(node)
    if not quantified or not get_free_names(bound).isdisjoint(quantified.variables):
        return node
    variable = make_name(quantified.variables[variable_index])
    return _replace_bound(quantified, orient_inequality(make_binary(operator, variable, bound))).to_formula()


def _replace_bound(quantified: GuardedQuantifier, bound: Node) -> GuardedQuantifier:
    """Return `quantified` with `bound` instead of the guards that bound the same variable from the same side."""
    direction = -1 if Binary(bound).right.text in quantified.variables else 1
    variable, _ = bound.children[::direction]

    def is_replaced(guard: Node) -> bool:
        if not is_binary(guard, "<", "<="):
            return False
        bounded, limit = guard.children[::direction]
        return bounded == variable and get_free_names(limit).isdisjoint(quantified.variables)

    guards = list(map(orient_inequality, quantified.guards))
    index = next((index for index, guard in enumerate(guards) if is_replaced(guard)), len(guards))
    remaining = (guard for guard in guards[index:] if not is_replaced(guard))
    return replace_fields(quantified, guards=(*guards[:index], bound, *remaining))


def _add_guards(quantified: GuardedQuantifier, *guards: Node) -> GuardedQuantifier:
    return replace_fields(quantified, guards=(*quantified.guards, *guards))


def _restrict_pairs(loop: LoopContext, quantifier: Node) -> Iterator[GuardedQuantifier]:
    """Restrict a quantifier over two variables to a prefix, a partial row, all but one index, or two outer parts."""
    quantified = GuardedQuantifier.from_formula(quantifier)
    if not quantified or len(quantified.variables) != 2:
        return
    first, second = map(make_name, quantified.variables)
    indices = loop.index_terms[: LIMITS.max_varied_indices]
    for index in indices:
        first_in_prefix = _replace_bound(quantified, build_term("$0 < $1", first, index))
        yield _replace_bound(first_in_prefix, build_term("$0 < $1", second, index))
        yield _add_guards(quantified, build_term("$0 != $1", second, index))
        yield _add_guards(quantified, build_term("$0 != $1", first, index), build_term("$0 != $1", second, index))
        for other_index in (other for other in indices if other != index):
            for form in ("$0 < $1 || $2 > $3", "$0 == $1 && $2 < $3", "$2 == $1 && $0 < $3", "$0 < $1 || $2 >= $3"):
                yield _add_guards(quantified, build_term(form, first, index, second, other_index))
            for form in ("$0 <= $1", "$0 < $1"):
                prefix = _replace_bound(quantified, build_term(form, second, index))
                yield _add_guards(prefix, build_term("$0 != $1", second, other_index))
