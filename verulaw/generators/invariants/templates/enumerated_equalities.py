"""Equalities between enumerated terms that hold in every sampled state: `seen@ == v@.take(i).to_set()`,
`out@ + encode(rest) == old(out)@ + encode(all)`, `node@.get(k) == self@.get(k)`."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from random import Random

from verulaw.analysis.symbolic_execution import is_known
from verulaw.generators.enumeration.operators import (
    QUANTITY,
    build_collection_operators,
    find_applied_operators,
    get_sort,
    is_join,
    walk_with_scopes,
)
from verulaw.generators.enumeration.term_bank import TermBank
from verulaw.generators.invariants.goals import compute_goals, erase_clauses
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import has_redundant_slice
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.formulas import is_equation, negate_formula
from verulaw.logic.sequences import Slice, is_length
from verulaw.logic.terms import is_binary, is_old_call
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, get_free_names, make_binary, make_name, replace_terms
from verulaw.syntax.views import Binary, Index, MethodCall

TEMPLATE = Template("enumerated", needs_tactics=True, is_fallback=True)
Pair = tuple[Node, Node]


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    """Yield equalities that define a modified variable, or that state which quantity the loop conserves."""
    goals = [*compute_goals(loop), *erase_clauses(loop.context, loop.context.contract.ensures)]
    subterms = _collect_subterms(loop, goals)
    yield from _conjecture_remaining_work(loop, subterms)
    subterms = [term for term in subterms if loop.infer_type(term) != types.BOOL and term.kind != "index"]
    if not loop.head_states:
        return
    pairs = [
        sorted(pair, key=lambda side: (not loop.is_modified(side), side.size))
        for pair in _find_equal_pairs(loop, goals, subterms)
    ]
    claims = [build_term("$0 == $1", *pair) for pair in pairs if _is_definition_or_conservation(loop, *pair)]
    # Claims with the same symbols differ only in the order of commutative operands.
    distinct: dict[tuple[str, ...], Node] = {}
    for claim in claims:
        distinct.setdefault(tuple(sorted(node.text for node in claim.walk())), claim)
    unrelated_states, counts = _mix_states(loop), Counter[tuple[frozenset[str], bool]]()
    goal_sides = {side for goal in goals if is_equation(goal) for side in goal.children if not loop.is_modified(side)}
    for claim in sorted(distinct.values(), key=lambda claim: (goal_sides.isdisjoint(claim.children), claim.size)):
        variables = frozenset(variable for variable in get_free_names(claim) if loop.is_modified(make_name(variable)))
        subject = variables, is_join(Binary(claim).left)
        if (
            counts[subject] < LIMITS.equalities_per_subject
            and not has_redundant_slice(loop.context, claim, loop.scope)
            and loop.head_states.satisfies_formula(claim)
            and unrelated_states.filter_states(negate_formula(claim)).states  # otherwise it is a law of the operators
        ):
            # Beside a join that conserves a goal's own quantity, another only multiplies the solver's instances.
            is_goal_conserved = is_join(Binary(claim).left) and Binary(claim).right in goal_sides
            counts[subject] += LIMITS.equalities_per_subject if is_goal_conserved else 1
            yield claim


def _conjecture_remaining_work(loop: LoopContext, subterms: list[Node]) -> Iterator[Node]:
    """Conjecture, without samples, that the work left for the cursors completes what a goal asks of the inputs."""
    for total, remaining in ((term, part) for term in subterms for part in _restrict_to_remainder(loop, term)):
        type_ = loop.infer_type(total)
        is_arithmetic = is_length(total) or (total.kind == "binary" and types.is_integer(type_))
        if total.kind == "view" or total in loop.candidates or is_arithmetic:
            continue
        if not loop.is_modified(total) and loop.is_modified(remaining):
            claim = make_binary("<==>" if type_ == types.BOOL else "==", remaining, total)
            is_read = total.kind == remaining.kind == "index" and not loop.head_states.is_consistent_with(claim)
            is_map = is_read and loop.infer_type(Index(remaining).operand).text == "Map"
            guarded = "$1.contains_key($2) ==> $0" if is_map else "$2 < $1.len() ==> $0"
            yield build_term(guarded, claim, *remaining.children) if is_read else claim
    for sequence in filter(loop.is_modified, loop.sequence_terms) if not loop.head_states else ():
        length, start = build_term("$0.len()", sequence), loop.get_entry_value(sequence)
        if start and not any(counter.term == length and counter.direction > 0 for counter in loop.counters):
            yield build_term("$0 == $1.take($0.len())", sequence, start)
            yield build_term("$0 == $1.skip($1.len() - $0.len())", sequence, start)


def _restrict_to_remainder(loop: LoopContext, term: Node) -> Iterator[Node]:
    """Yield `term` about the cursors. If it observes a recursive function's result, also about the unread elements."""
    yield loop.substitute_cursors(term)
    calls = term.children[:1] if term.kind in ("method", "index") and loop.head_states else ()
    for call, counter in product(calls, loop.counters[:1]):
        if loop.context.elaborator.find_recursive_definition(call, loop.scope):
            form = "$0.skip($1)" if counter.direction > 0 else "$0.take($1)"
            sequences = (argument for argument in call.children if argument in loop.sequence_terms)
            yield from (replace_terms(term, {s: build_term(form, s, counter.term)}) for s in sequences)


def _find_equal_pairs(loop: LoopContext, goals: list[Node], subterms: list[Node]) -> Iterator[Pair]:
    operators = find_applied_operators(loop.context.elaborator, goals, loop.scope)
    has_view = any(term.kind == "view" and loop.is_modified(term) for term in loop.terms)
    if not (operators or has_view) and not any(
        _is_compared_whole(loop, sequence, goals) for sequence in loop.sequence_terms
    ):
        return
    atoms = {term: get_sort(loop.infer_type(term)) for term in _collect_atoms(loop, subterms)}
    result_sorts = [operator.result_type for operator in operators]
    operators += build_collection_operators([*result_sorts, *atoms.values()])
    # Spec functions are cheap to evaluate in small states.
    states = loop.head_states.states[: LIMITS.enumeration_state_count]
    bank = TermBank(loop.context.interpreter, states)
    for term, sort in atoms.items():
        for bank_sort in (sort, QUANTITY) if sort == types.INT and QUANTITY in result_sorts else (sort,):
            if (equal := bank.add_atom(term, bank_sort)) and sort != types.INT:
                yield term, equal.term
    yield from bank.find_equalities(operators)


def _is_compared_whole(loop: LoopContext, sequence: Node, goals: list[Node]) -> bool:
    """Return whether an equation may describe `sequence` better than the templates about its elements do."""
    length = build_term("$0.len()", sequence)
    is_shrinking = any(
        count.term == loop.aliases.get(length, length) and count.direction < 0 for count in loop.counters
    )
    parents = (node for goal in goals for node in goal.walk() if sequence in node.children)
    return is_shrinking or any(parent.kind != "index" and not is_length(parent) for parent in parents)


def _collect_subterms(loop: LoopContext, goals: list[Node]) -> list[Node]:
    """Return the compound subterms of `goals` that mention no bound variable."""
    subterms = (
        node
        for goal in goals
        for node, scope in walk_with_scopes(loop.context.elaborator, goal, loop.scope)
        if node.kind in ("call", "method", "binary", "view", "index")
        and not is_old_call(node)
        and all(scope[variable] is loop.scope.get(variable) for variable in get_free_names(node) & scope.keys())
    )
    return [term for term in dict.fromkeys(subterms) if not is_binary(term, "&&", "||", "==>", "<==>")]


def _collect_atoms(loop: LoopContext, subterms: list[Node]) -> list[Node]:
    """Return the variables, their entry values and `subterms`; those that the loop does not modify come first."""
    terms = [*loop.terms, *loop.all_integer_terms, *subterms]
    starts = map(loop.get_entry_value, filter(loop.is_modified, terms))
    terms += [start for start in starts if start and start.kind != "lit"]
    terms += [loop.substitute_cursors(term) for term in subterms]
    for counter in loop.counters:
        ends = [*counter.limits, *filter(None, [counter.start])]
        distances = (build_term("$0 - $1", end, counter.term) for end in ends if end.kind != "lit")
        terms += [term for term in distances if loop.head_states.satisfies_formula(build_term("$0 >= 0", term))]
    typed = (
        term for term in dict.fromkeys(terms) if is_known(term) and loop.infer_type(term) not in (NONE, types.BOOL)
    )
    return sorted((term for term in typed if loop.elaborate_term(term, NONE)), key=loop.is_modified)


def _mix_states(loop: LoopContext) -> StateSamples:
    """Return sampled states with one variable's value taken from another state, so that no invariant need hold."""
    generator, states = Random(0), loop.head_states.states
    mixed = [
        {**state, variable: value}
        for state in states[: 2 * LIMITS.enumeration_state_count]
        for variable, value in generator.choice(states).items()
        if variable in state and loop.is_modified(make_name(variable))
    ]
    return StateSamples(loop.context.interpreter, mixed)


def _defines_variable(loop: LoopContext, variable: Node, value: Node) -> bool:
    """Return whether `variable` is one of the loop's terms, and `value` depends on no more than its length."""
    without_lengths = value.rewrite(lambda node: NONE if is_length(node) or is_old_call(node) else node)
    is_redundant = loop.is_defined_by_equation(variable)
    return variable in loop.terms and variable not in without_lengths.walk() and not is_redundant


def _is_definition_or_conservation(loop: LoopContext, left: Node, right: Node) -> bool:
    if loop.is_modified(right):
        return _defines_variable(loop, left, right) or _defines_variable(loop, right, left)
    is_unchanged_slice = Slice.from_term(left) and right == loop.get_entry_value(left)
    if is_unchanged_slice and not any(map(loop.is_modified, MethodCall(left).arguments)):
        return False  # `quantified_ranges` states which elements are unchanged
    # In a conserved join, one operand gains what the other loses.
    operands = left.children if is_join(left) else (left,)
    if not is_join(left) and any(map(loop.is_defined_by_equation, left.walk())):
        return False
    return all(map(loop.is_modified, operands)) and len(set(loop.head_states.evaluate_term(left) or ())) > 1
