"""Facts established before the loop. An isolated loop's body sees them only as invariants."""

from collections.abc import Iterator
from itertools import filterfalse, product

from verulaw.analysis.symbolic_execution import SymbolicState
from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.invariants.goals import compute_goals, erase_clauses, expand_definitions
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.formulas import (
    GuardedQuantifier,
    build_implication,
    fold_constants,
    get_conjuncts,
    split_implication,
)
from verulaw.logic.sequences import are_equal_sums, is_length
from verulaw.logic.terms import is_binary, is_old_call
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_name, replace_terms
from verulaw.syntax.views import Binary, Index, MethodCall

TEMPLATE = Template("carried", is_frame=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    # The entry values that stand for whole variables: ghost copies, and `old(..)` of a borrowed parameter.
    snapshots = SymbolicState(
        {
            place: value
            for place, value in loop.entry_values.items()
            if value.text in loop.snapshots or is_old_call(value)
        }
    )
    used_names = _find_used_names(loop)
    inherited = {
        fact for earlier in loop.earlier_loops for c in earlier.candidates for fact in (c, *earlier.get_exit_values(c))
    }
    for fact in _select_relevant_facts(loop, list(dict.fromkeys(_collect_facts(loop))), used_names):
        yield fact
        if loop.is_modified(fact):
            orders_variables = is_binary(fact, "<", "<=") and all(map(get_free_names, fact.children))
            is_testable = loop.head_states and not is_binary(fact, "<", "<=")  # small samples satisfy most bounds
            is_maintained = fact in inherited and is_testable and loop.head_states.satisfies_formula(fact)
            if not is_maintained and (not orders_variables or not loop.earlier_loops):
                yield snapshots.evaluate_term(fact)
            for expanded in expand_definitions(loop.context, [fact], loop.scope):
                yield from get_conjuncts(expanded)
    for term in loop.terms:
        if loop.is_modified(make_name(get_root_name(term))):  # Verus havocs a whole struct when one field is written
            start = SymbolicState(loop.entry_values).evaluate_term(term)
            if start != term and start.kind != "lit" and not loop.is_modified(start):
                yield build_term("$0 == $1", term, start)
                if term in loop.sequence_terms and loop.is_modified(term):
                    yield build_term("$0.len() == $1.len()", term, start)
    for snapshot, place in loop.snapshots.items():  # it is an `int`, and so loses the bounds of the variable's type
        if place in loop.index_terms and loop.is_unsigned(place):
            yield build_term("0 <= $0", snapshot)
    yield from _describe_unwritten_sequences(loop)
    # Only an occurrence of `len` tells the solver that a length fits a `usize`.
    mentioned = {call for formula in (loop.guard, *loop.candidates) for call in formula.find("method")}
    for length in filter(is_length, loop.all_integer_terms):
        is_used = MethodCall(length).receiver.text in used_names
        if is_used and length not in mentioned and loop.infer_type(length) == types.USIZE:
            yield build_term("$0 <= usize::MAX", length)


def _describe_unwritten_sequences(loop: LoopContext) -> Iterator[Node]:
    """If every write to a sequence changes a count or a flag, the sequence is unchanged while that is."""
    flags = [term for term in loop.terms if term in loop.write_set and loop.infer_type(term) == types.BOOL]
    counts = [counter.term for counter in loop.counters if not counter.stride and not is_length(counter.term)]
    for sequence, witness in product(filter(loop.is_modified, loop.sequence_terms), (*counts, *flags)):
        initial, start = loop.get_entry_value(sequence), loop.get_entry_value(witness)
        writes = [path for path in loop.iteration_paths if path.evaluate_term(sequence) != sequence]
        is_optional = 0 < len(writes) < len(loop.iteration_paths)
        if initial and start and is_optional and all(path.evaluate_term(witness) != witness for path in writes):
            yield build_implication(
                [fold_constants(build_term("$0 == $1", witness, start))], build_term("$0 == $1", sequence, initial)
            )


def _collect_facts(loop: LoopContext) -> Iterator[Node]:
    context = loop.context
    borrowed = [
        make_name(parameter) for parameter, type_ in context.scopes.parameters.items() if types.is_mutable(type_)
    ]
    current_values = {build_term("old($0)", parameter): parameter for parameter in borrowed}
    preconditions = erase_clauses(context, context.contract.requires)
    yield from (replace_terms(precondition, current_values) for precondition in preconditions)
    yield from (*preconditions, *loop.entry.facts)
    universals = (fact for fact in preconditions if fact.text == "forall" and loop.head_states)
    yield from map(loop.substitute_cursors, universals)  # they may hold of a copy that the loop permutes
    yield from (
        build_term("$0 == $1", copy, original)
        for original, copy in context.parameter_copies.items()
        if original in loop.scope
    )
    for earlier in reversed(loop.earlier_loops):
        reset_counters = {counter.term for counter in earlier.counters if counter.term in loop.entry.values}
        for candidate in _drop_implied_bounds(earlier) + earlier.exit_candidates:
            if not _is_vacuous_at_exit(earlier, candidate):
                yield from filterfalse(_has_false_premise, earlier.get_exit_values(candidate))
                if reset_counters.isdisjoint(candidate.walk()):
                    yield candidate
    for outer in loop.outer_loops:
        yield from (*outer.candidates, *get_conjuncts(outer.guard), *outer.continue_conditions)
    for parameter in borrowed:
        if not loop.is_modified(parameter) and parameter.text not in loop.entry.modified_variables:
            yield build_term("$0 == old($0)", parameter)


def _has_false_premise(formula: Node) -> bool:
    forall = GuardedQuantifier.from_forall(formula)
    premises = forall.guards if forall else split_implication(formula)[0]
    return any(is_binary(premise, "<") and are_equal_sums(*premise.children) for premise in premises)


def _drop_implied_bounds(loop: LoopContext) -> list[Node]:
    """Return the loop's candidates without the bounds on terms that an equation determines."""
    equations = (term for term in loop.candidates if is_binary(term, "==") and loop.clauses[term].template.is_exact)
    determined = set(filter(loop.is_modified, (Binary(equation).left for equation in equations)))
    return [term for term in loop.candidates if not is_binary(term, "<", "<=") or determined.isdisjoint(term.walk())]


def _is_vacuous_at_exit(loop: LoopContext, candidate: Node) -> bool:
    """Return whether `candidate` describes only the unprocessed range, or only the states before the first write."""
    quantified = GuardedQuantifier.from_formula(candidate)
    if quantified and quantified.guards and (lower_bound := quantified.guards[0]).kind == "binary":
        rising = [counter.term for counter in loop.bounded_counters if counter.direction > 0]
        if Binary(lower_bound).left in rising:
            return not loop.has_break and len(get_conjuncts(loop.guard)) == 1
    match candidate:
        case Node("binary", "==>", (Node("binary", "==", (_, value)), _)):
            return value.text in loop.snapshots
    return False


def _find_used_names(loop: LoopContext) -> set[str]:
    exits_early = loop.has_break or any(
        node.kind == "try" or node.text == "return" for node in loop.node.find("try", "jump")
    )
    goals = (goal for goal in compute_goals(loop) if exits_early or loop.is_modified(goal) or goal.find("quant"))
    starts = filter(None, map(loop.get_entry_value, loop.modified_integers))
    in_source = {node.text for node in loop.node.find("name")}
    return in_source.union(*map(get_free_names, (*goals, *starts)), loop.pseudo_variables)


def _select_relevant_facts(loop: LoopContext, facts: list[Node], used_names: set[str]) -> Iterator[Node]:
    """Yield the `facts` that are connected to `used_names`. Verus retains the others across the loop by itself."""
    fact_variables = {fact: get_free_names(fact) & loop.scope.keys() for fact in facts}
    earlier_counters = (counter for earlier in loop.earlier_loops for counter in earlier.bounded_counters)
    dead_names = {get_root_name(counter.term) for counter in earlier_counters} - used_names
    links = [variables for fact, variables in fact_variables.items() if not fact.find("quant")]
    relevant_names = used_names
    for _ in range(LIMITS.frame_relevance_depth):
        linked = [variables for variables in links if variables & relevant_names]
        relevant_names = relevant_names.union(*linked) - dead_names
    sequence_equations = (
        fact for fact in facts if is_binary(fact, "==") and {*fact.children} <= {*loop.sequence_terms}
    )
    read_names = used_names.union(loop.snapshots, *(fact_variables[fact] for fact in sequence_equations))
    for fact, variables in fact_variables.items():
        if dead_names.isdisjoint(variables) and (
            _find_read_names(fact) & read_names if fact.find("quant") else variables & relevant_names or not variables
        ):
            yield fact


def _find_read_names(fact: Node) -> frozenset[str]:
    """Return the variables whose elements or contents `fact` constrains."""
    reads = (node for node in fact.find("index", "call", "method") if not is_length(node))
    subjects = [Index(node).operand if node.kind == "index" else node for node in reads]
    return frozenset().union(*map(get_free_names, subjects or [fact]))
