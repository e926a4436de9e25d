"""Hints that name the witness of a quantifier whose trigger is a call that the code does not make."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, permutations, product

from verulaw.analysis.symbolic_execution import is_known
from verulaw.generators.invariants.goal_instances import find_witnesses
from verulaw.generators.invariants.goals import (
    compute_goals,
    compute_witnessed_goals,
    erase_clauses,
    expand_definitions,
)
from verulaw.generators.invariants.hints.placement import (
    insert_after_loop,
    insert_at_end,
    insert_at_head,
    insert_before_loop,
)
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import format_assertions
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums
from verulaw.logic.formulas import (
    GuardedQuantifier,
    build_conjunction,
    build_implication,
    get_conjuncts,
    negate_formula,
    orient_inequality,
)
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import find_accessed_indices, get_callee_path, is_binary
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.terms import build_term, make_name, make_number, replace_terms, substitute_names
from verulaw.syntax.views import Binary, Index


def assert_exit_witnesses(loop: LoopContext) -> Iterator[Annotation]:
    """Where the loop exits or sets a flag, assert an instance of each goal."""
    for text in format_assertions(compute_witnessed_goals(loop), loop.elaborate_after_loop):
        yield insert_after_loop(loop, text)
    statements = [
        statement
        for statement in loop.syntax.body.find("stmt")
        if _ends_search(statement)
        and not any(inner.node.contains_offset(statement.start) for inner in loop.inner_loops)
    ]
    instances = []
    for quantified in _find_quantified_calls(compute_goals(loop) if statements else ()):
        witnessed = quantified.claim if quantified.keyword == "exists" else negate_formula(quantified.claim)
        indices = loop.index_terms[: LIMITS.max_varied_indices]
        following = [(add_constant(index, 1),) for index in indices[:1] if len(quantified.variables) == 1]
        for values in (*permutations(indices, len(quantified.variables)), *following):
            instances.append(substitute_names(witnessed, dict(zip(quantified.variables, values, strict=True))))
    for text in list(format_assertions(instances, loop.elaborate_term))[: LIMITS.max_witness_hints]:
        yield from (loop.context.build_annotation(AnnotationKind.BEFORE, statement, text) for statement in statements)


def assert_invariant_witnesses(loop: LoopContext) -> Iterator[Annotation]:
    """For each `exists` of the candidates, assert its instance on entry and after each path that alters it."""
    quantifiers = _find_quantified_calls(loop.candidates if loop.head_states else ())
    existentials = [q for q in quantifiers if q.keyword == "exists" and loop.is_modified(q.to_formula())]
    if not existentials:
        return
    choices = _choose_witnesses(loop)
    witnesses, entry_claims, step_claims = [*_collect_witnesses(loop), *choices], list[Node](), list[Node]()
    entry_witnesses = [make_number(0), make_number(1), *filter(None, map(loop.get_entry_value, witnesses))]
    first_item = {loop.index.text: loop.entry_values[loop.index]} if loop.iterator_name else {}
    for quantified in existentials:
        if at_entry := loop.get_entry_value(quantified.to_formula()):
            for values in find_witnesses(at_entry, entry_witnesses, loop.head_states):
                entry_claims.append(_instantiate_calls(quantified, first_item | values))
        for path in loop.iteration_paths:
            conditions = list(filter(loop.elaborate_term, path.known_conditions))
            after = GuardedQuantifier.from_formula(path.evaluate_term(quantified.to_formula()))
            if after and after.claim != quantified.claim:
                samples = loop.continuing_states.filter_states(build_conjunction(conditions))
                for values in find_witnesses(after.to_formula(), witnesses, samples):
                    step_claims.append(build_implication(conditions, _instantiate_calls(after, values)))
    for text in islice(format_assertions(entry_claims, loop.elaborate_term), LIMITS.max_witness_hints):
        yield insert_before_loop(loop, text)
    names = {
        c: make_name(loop.context.reserve_fresh_name("witness"))
        for c in choices
        if any(c in claim.walk() for claim in step_claims)
    }
    for choice, name in names.items():
        yield from insert_at_head(
            loop, f"let {name.text} = {format_node(loop.elaborate_term(choice, NONE) or NONE)};", order=1
        )
    elaborate = partial(loop.elaborate_term, scope={name.text: types.INT for name in names.values()})
    named_claims = (replace_terms(claim, names) for claim in step_claims)
    for text in islice(format_assertions(named_claims, elaborate), LIMITS.max_witness_hints):
        yield from insert_at_head(loop, text, order=2)


def _choose_witnesses(loop: LoopContext) -> list[Node]:
    """Return a `choose` term for each candidate that says that a variable came from some element or moving call."""
    origins = (c for c in loop.candidates if c.text == "exists" and len(c.find("bind")) == 1)
    origins = (c for c in origins if all(_reads_counter(loop, call) for call in c.find("call")))
    choices = (Node("quant", "choose", origin.children) for origin in origins if loop.is_modified(origin))
    return [choice for choice in choices if loop.elaborate_term(choice, NONE)][: LIMITS.max_moving_indices]


def _reads_counter(loop: LoopContext, call: Node) -> bool:
    return any(counter.stride and counter.term in call.walk() for counter in loop.counters)


def assert_new_instances(loop: LoopContext) -> Iterator[Annotation]:
    """At the end of the body, assert the new instance of a `forall` goal. Its call may be a witness for an `exists`."""
    goals = [c for c in loop.candidates if loop.head_states and loop.clauses[c].template.weakens_goal]
    quantifiers = [q for q in _find_quantified_calls(goals) if len(q.variables) == 1]
    callees = {get_callee_path(call) for q in quantifiers if q.keyword == "exists" for call in q.claim.find("call")}
    has_premise = any(is_binary(goal, "==>") and Binary(goal).right.text == "exists" for goal in goals)
    instances = list[Node]()
    for quantified, counter in product(quantifiers if has_premise else (), loop.counters[:1]):
        if quantified.keyword == "forall" and callees & {*map(get_callee_path, quantified.claim.find("call"))}:
            index = counter.term if loop.iterator_name else add_constant(counter.term, -(counter.stride or 0))
            instances.append(substitute_names(quantified.claim, {quantified.variables[0]: index}))
    for text in islice(format_assertions(instances, loop.elaborate_term), LIMITS.max_witness_hints):
        yield insert_at_end(loop, text)


def instantiate_linked_elements(loop: LoopContext) -> Iterator[Annotation]:
    """For a candidate about `s[f(k)]` and `s[k]`, assert its instances at the next values of the loop's indices."""
    for forall in _find_quantified_calls(c for c in loop.candidates if c.text == "forall" and loop.is_modified(c)):
        if len(forall.variables) == 1 and any(index.kind == "call" for index in find_accessed_indices(forall.claim)):
            indices = (value for index in loop.index_terms[:1] for value in loop.get_next_values(index))
            body = build_implication(forall.guards, forall.claim)
            instances = (substitute_names(body, {forall.variables[0]: index}) for index in indices)
            for text in format_assertions(instances, loop.elaborate_term):
                yield from insert_at_head(loop, text)


def name_offset_reads(loop: LoopContext) -> Iterator[Annotation]:
    """A trigger `s[k + 1]` matches only that addition, so write it for the `k` that an iteration adds to the range."""
    equations: list[Node] = []
    nested = (node for c in loop.candidates for node in c.find("quant") if node != c or node.text == "exists")
    for quantified in filter(None, map(GuardedQuantifier.from_formula, nested)):
        variable, *others = map(make_name, quantified.variables)
        offset_reads = [
            read
            for read in quantified.claim.find("index")
            if not others and is_binary(read.last_child, "+", "-") and variable in read.last_child.walk()
        ]
        for guard in (orient_inequality(guard) for guard in quantified.guards if offset_reads):
            if is_binary(guard, "<", "<=") and Binary(guard).left == variable and loop.is_modified(guard.last_child):
                added = add_constant(guard.last_child, int(guard.text == "<="))
                instances = (replace_terms(read, {variable: added}) for read in offset_reads)
                equations += [build_term("$0 == $1", read, simplify_sums(read)) for read in instances]
    distinct = (equation for equation in equations if len(set(equation.children)) > 1)
    for text in islice(format_assertions(distinct, loop.elaborate_term), LIMITS.max_witness_hints):
        yield from insert_at_head(loop, text)


def instantiate_preconditions(loop: LoopContext) -> Iterator[Annotation]:
    """Assert the instances of a precondition's `forall` for the elements that the body reads.

    Its trigger is the user's if it stands in a predicate or applies one, and a read seldom matches that.
    """
    preconditions = erase_clauses(loop.context, loop.context.contract.requires)
    facts = [fact for fact in preconditions if fact in loop.candidates and not loop.is_modified(fact)]
    nodes = dict.fromkeys(node for term in loop.computed_terms for node in term.find("index"))
    reads = [read for read in map(Index, nodes) if loop.is_modified(read.index) and not loop.is_modified(read.operand)]
    instances = list[Node]()
    for fact in (fact for fact in facts if fact.kind == "call" or fact.text == "forall"):
        for part in expand_definitions(loop.context, [fact], loop.scope):
            forall = GuardedQuantifier.from_forall(part, 1)
            is_hidden = forall and part != fact and any(map(is_length, forall.claim.walk()))
            if forall and (is_hidden or forall.claim.kind == "call"):
                body = build_implication(forall.guards, forall.claim)
                indices = (read.index for read in reads if read.operand in forall.claim.walk())
                instances += [substitute_names(body, {forall.variables[0]: index}) for index in indices]
    for text in islice(format_assertions(instances, loop.elaborate_term), LIMITS.max_witness_hints):
        yield from insert_at_head(loop, text)


def _find_quantified_calls(formulas: Iterable[Node]) -> list[GuardedQuantifier]:
    nodes = dict.fromkeys(node for formula in formulas for node in formula.find("quant"))
    return [q for q in map(GuardedQuantifier.from_formula, nodes) if q and q.claim.find("call")]


def _collect_witnesses(loop: LoopContext) -> list[Node]:
    """Return the indices of this iteration and the next, and the starts of runs whose lengths the loop counts."""
    accessed = (index for term in loop.computed_terms for index in find_accessed_indices(term) if is_known(index))
    lengths = [term for term in loop.modified_integers if term not in loop.index_terms]
    starts = (build_term("$0 - $1", index, length) for index in loop.index_terms[:1] for length in lengths)
    indices = dict.fromkeys([*loop.index_terms, *accessed, *starts])
    return list(dict.fromkeys(add_constant(index, offset) for index in indices for offset in (0, 1)))


def _instantiate_calls(quantified: GuardedQuantifier, values: dict[str, Node]) -> Node:
    """Sums are not simplified, since a trigger such as `f(k, k + width)` matches only a call with that addition."""
    return build_conjunction(p for p in get_conjuncts(substitute_names(quantified.claim, values)) if p.find("call"))


def _ends_search(statement: Node) -> bool:
    match statement:
        case Node("stmt", _, (Node("jump") | Node("assign", _, (_, Node("lit", "true" | "false"))),)):
            return True
    return False
