"""Relations with spec functions: `acc == f(i)`, `acc + f(i) == f(0)`, `f(a, b) == f(a0, b0)`, `v[k] == f(k)`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise, permutations, product

from verulaw.generators.invariants.conditions import find_conditions
from verulaw.generators.invariants.goals import compute_goals, is_elementwise_predicate
from verulaw.generators.invariants.index_ranges import INDEX, IndexRange, build_element, sample_elements
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.loop_model import get_spec_type
from verulaw.generators.invariants.relation_matching import Relation, RelationMatcher, Values
from verulaw.generators.invariants.spec_calls import find_seeds, vary_arguments
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums, to_polynomial
from verulaw.logic.formulas import GuardedQuantifier, build_implication, negate_formula
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import build_cast, build_quantifier
from verulaw.semantics import types
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.terms import build_term, make_name, make_number, replace_terms, substitute_names

TEMPLATE = Template("specified", needs_tactics=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    if not loop.head_states or not find_seeds(loop):
        return
    modified = filter(loop.is_modified, dict.fromkeys([*loop.terms, *loop.integer_terms]))
    variables = [term for term in modified if not _is_iteration_count(loop, term)]
    explained = set(loop.index_terms)
    for relation in _find_relations(loop, loop.head_states, [*variables, *_find_filled_prefixes(loop)]):
        explained.add(relation.subject)
        yield relation.claim
    unexplained = [variable for variable in variables if variable not in explained and not is_length(variable)]
    for condition, samples in (
        find_conditions(loop)[: LIMITS.max_relation_conditions] if unexplained or loop.has_break else ()
    ):
        for relation in _find_relations(loop, samples, unexplained, is_conditional=True):
            if not loop.head_states.is_consistent_with(relation.claim):
                yield build_implication([condition], relation.claim)
                if condition in loop.continue_conditions and not loop.is_modified(total := relation.claim.last_child):
                    yield build_term("$0 ==> $1 == $2", negate_formula(condition), relation.subject, total)
    yield from _describe_skipped_indices(loop)
    for sequence in (sequence for sequence in loop.sequence_terms if sequence in unexplained):
        yield from _describe_elements(loop, sequence)


def _describe_elements(loop: LoopContext, sequence: Node) -> Iterator[Node]:
    """Relate each element to calls on its index; in a table such as `counts[c - 97]`, on the key that it stands for."""
    element, (key_type, offset) = build_element(sequence), _find_key_offset(loop, sequence)
    neighbours = (INDEX, add_constant(INDEX, 1), add_constant(INDEX, -1))
    for span, samples in sample_elements(loop, sequence):
        claims = [r.claim for r in _find_relations(loop, samples, [element], neighbours) if r.subject == element]
        yield from (span.quantify_claim(loop, "forall", claim) for claim in claims)
        if claims or not offset or span.low != make_number(0) or not is_length(span.high):
            continue
        key, argument = make_name(loop.choose_bound_variable()), add_constant(INDEX, offset)
        for claim in (r.claim for r in _find_relations(loop, samples, [element], (argument,)) if r.subject == element):
            typed = {argument: build_cast(argument, key_type)} if key_type == types.CHAR else {}
            yield span.quantify_claim(loop, "forall", replace_terms(claim, typed))
            # A goal about all keys has no term `counts[k]`, which is the trigger of that candidate.
            by_key = simplify_sums(replace_terms(claim, {INDEX: add_constant(key, -offset)}))
            in_range = build_term("$0 <= $1 < $2", offset, key, add_constant(span.high, offset))
            yield build_quantifier("forall", {key.text: key_type}, build_implication([in_range], by_key))


def _find_key_offset(loop: LoopContext, table: Node) -> tuple[Node, int]:
    """If the loop writes `table` at an element of its input minus a constant, return its spec type and the constant."""
    for index in (index for written, index in _find_writes(loop) if written == table):
        for key in (atom for atom in to_polynomial(index).atoms if atom.kind == "index"):
            offset = loop.context.evaluate_constant((to_polynomial(key) - to_polynomial(index)).to_term())
            return get_spec_type(loop.infer_type(key)), offset or 0
    return types.INT, 0


def _find_filled_prefixes(loop: LoopContext) -> Iterator[Node]:
    """Yield `buffer.take(end)` if the loop writes at an `end` that it does not advance in every iteration."""
    regular = {counter.term for counter in loop.counters if counter.stride}
    for buffer, end in _find_writes(loop):
        if end in loop.write_set and end not in regular:
            yield build_term("$0.take($1)", buffer, end)


def _find_writes(loop: LoopContext) -> Iterator[tuple[Node, Node]]:
    """Yield each sequence that the body updates, with the index."""
    for call in dict.fromkeys(node for term in loop.computed_terms for node in term.find("method")):
        match call:
            case Node("method", "update", (sequence, index, _)):
                yield sequence, index


def _describe_skipped_indices(loop: LoopContext) -> Iterator[Node]:
    """For a goal about all pairs that pass a test, yield that a second pointer has skipped only those that fail it."""
    pointers = [term for owner in (loop, *loop.inner_loops) for term in owner.index_terms if term in loop.integer_terms]
    for quantified in filter(None, map(GuardedQuantifier.from_formula, compute_goals(loop))):
        tests = [guard for guard in quantified.guards if guard.find("call") and len(quantified.variables) == 2]
        pairs = permutations(list(dict.fromkeys(pointers))[: LIMITS.max_varied_indices], 2)
        for test, (low, high) in product(tests, pairs):
            claim = substitute_names(negate_formula(test), dict(zip(quantified.variables, (INDEX, high), strict=True)))
            yield IndexRange(make_number(0), low).quantify_claim(loop, "forall", claim)


def _is_iteration_count(loop: LoopContext, variable: Node) -> bool:
    """Return whether `variable` only counts up to a limit, so that a call with the same values is a coincidence."""
    counters = [
        counter.term for counter in loop.counters if counter.stride and (counter.limits or is_length(counter.term))
    ]
    reaches_limit = len(loop.continue_conditions) <= 1 and bool(loop.bounded_counters)
    return reaches_limit and loop.aliases.get(variable, variable) in counters


def _is_vacuous(loop: LoopContext, claim: Node) -> bool:
    """Return whether `claim` is a predicate on elements that also holds for other elements, as on an empty range."""
    call = negate_formula(claim) if claim.text == "!" else claim
    if call.kind != "call" or loop.context.elaborator.find_recursive_definition(call, loop.scope):
        return False
    if call is claim and not is_elementwise_predicate(loop.context, claim, loop.scope):
        return False
    names = [
        node.text
        for node in dict.fromkeys(call.find("name"))
        if node in loop.sequence_terms and not loop.is_modified(node)
    ]
    states = [
        {**state, name: (other[name] * len(state[name]))[: len(state[name])]}
        for state, other in pairwise(loop.head_states.states)
        for name in names
        if state.get(name) and other.get(name)
    ]
    return StateSamples(loop.context.interpreter, states).satisfies_formula(claim)


def _find_relations(
    loop: LoopContext,
    samples: StateSamples,
    variables: list[Node],
    element_indices: tuple[Node, ...] = (),
    is_conditional: bool = False,
) -> Iterator[Relation]:
    """Yield the relations that hold in all `samples`.

    With `element_indices`, only calls that mention INDEX are tried. With `is_conditional`, only recursive functions
    are, because others mostly match by coincidence.
    """
    matcher = RelationMatcher(loop, samples, variables, use_transitions=not element_indices and not is_conditional)
    counts: Counter[tuple[str, Node, Function | None]] = Counter()

    def confirm_relations(relations: Iterable[Relation], function: Function | None) -> Iterator[Relation]:
        for relation in relations:
            key = relation.form, relation.subject, function
            is_new = counts[key] < LIMITS.max_similar_relations and not _is_vacuous(loop, relation.claim)
            if is_new and samples.satisfies_formula(relation.claim):
                counts[key] += 1
                yield relation

    scalar_calls: dict[Values, list[Node]] = {}
    has_output_sequence = any(map(loop.is_modified, loop.sequence_terms))
    for seed in find_seeds(loop):
        is_recursive = bool(seed.function.get_clauses("decreases"))
        if is_conditional and not is_recursive:
            continue
        total = None if element_indices else loop.get_entry_value(seed.call)
        total = total if total and loop.elaborate_term(total, NONE) else None
        fields = [field.text for field in loop.find_fields(seed.call)] if is_recursive else []
        for call in vary_arguments(loop, seed, element_indices):
            is_variable = INDEX in call.walk() if element_indices else loop.is_modified(call)
            if is_variable and (values := matcher.samples.evaluate_term(call)):
                yield from confirm_relations(matcher.match_call(call, values, total), seed.function)
                for component in (Node("field", field, (call,)) for field in fields):  # one for each variable
                    whole = total and component.with_children([total])
                    if column := matcher.samples.evaluate_term(component):
                        relations = matcher.match_call(component, column, whole)
                        yield from confirm_relations((r for r in relations if r.subject in variables), seed.function)
                if type(values[0]) is tuple and not (has_output_sequence or fields):
                    length, total_length = (term and build_term("$0.len()", term) for term in (call, total))
                    relations = matcher.match_call(length or call, tuple(map(len, values)), total_length)
                    yield from confirm_relations((r for r in relations if r.subject in variables), seed.function)
                is_summand = is_recursive and type(values[0]) is int
                if (is_summand or (element_indices and type(values[0]) is bool)) and len(set(values)) > 1:
                    scalar_calls.setdefault(values, []).append(call)
    for counter in loop.counters[:1]:  # a loop may count what a function does not: `count == i - f(i)`
        scalar_calls.setdefault(matcher.samples.evaluate_term(counter.term) or (), []).append(counter.term)
    explained = {*loop.index_terms, *(subject for _, subject, _ in counts)}
    for variable in () if is_conditional else matcher.variable_values:
        if variable not in explained:
            yield from islice(confirm_relations(matcher.match_call_pairs(variable, scalar_calls), None), 1)
