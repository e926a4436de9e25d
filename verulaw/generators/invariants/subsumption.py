"""Ranks quantified candidates by the instances that they cover in the sampled states.

Every quantifier in a pool slows each query. A candidate that adds no instance gets low priority, and one with no
instance is dropped.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import product

from verulaw.generators.invariants.candidates import canonicalise_claim
from verulaw.generators.invariants.exit_conditions import allows_exit_clauses
from verulaw.generators.invariants.goals import compute_goals
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.redundancy import find_redundant_candidates
from verulaw.interpreter import Undefined, Unsupported
from verulaw.limits import LIMITS
from verulaw.logic.formulas import GuardedQuantifier, build_conjunction, build_implication, split_implication
from verulaw.logic.terms import is_binary, is_method_call
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import make_binary, make_name, substitute_names
from verulaw.syntax.views import Binary

_INDICES = range(7)  # sampled sequences have about this length
Instances = frozenset[tuple[int, ...]]  # each is the index of a state, then the values of the bound variables


def prioritise_candidates(loop: LoopContext, is_selective: bool = False) -> None:
    """Give low priority to subsumed and unlikely candidates and, if `is_selective`, to redundant ones."""
    loop.candidates = [
        candidate
        for candidate in loop.candidates
        if not any(test(loop, candidate) for test in (_restates_slice, _opposes_recursion, _applies_only_at_breaks))
    ]
    _demote_candidates(loop, [candidate for candidate in loop.restated_candidates if candidate in loop.candidates])
    _demote_candidates(loop, list(find_redundant_candidates(loop)) if is_selective else [])
    groups, rank_candidate = _group_by_claim(loop), partial(_rank_plausibility, loop)
    implications = [candidate for candidate in loop.candidates if is_binary(candidate, "==>")]
    under_guard = [term for term in implications if Binary(term).left == loop.guard and term.find("quant")]
    conditional_calls = [term for term in implications if term.find("call") and not term.find("quant")]
    _demote_candidates(loop, under_guard + _sort_by_size(conditional_calls)[LIMITS.max_conditional_calls :])
    _demote_candidates(
        loop, [term for term in implications if term in loop.candidates and Binary(term).right in loop.candidates]
    )
    for group in groups:
        maximal_sets: list[Instances] = []
        subsumed = []
        remaining = (item for item in group.items() if item[0] in loop.candidates)
        for candidate, instances in sorted(remaining, key=lambda item: -len(item[1])):
            is_empty = not instances and not _has_large_indices(loop, candidate) and not _is_goal(loop, candidate)
            if is_empty or any(frozenset() < instances <= other for other in maximal_sets):
                loop.candidates.remove(candidate)
                if instances or not any(group.values()):
                    subsumed.append(candidate)
            else:
                maximal_sets.append(instances)
        loop.low_priority_candidates += _sort_by_size(subsumed)[: LIMITS.max_subsumed_candidates]
    quantified = [term for term in loop.candidates if term.find("quant") and not loop.clauses[term].template.is_frame]
    refinements = [term for term in quantified if loop.clauses[term].template.refines_outer_loop]
    others = [term for term in quantified if term not in refinements]
    pairwise = [term for term in (*_sort_by_size(refinements), *_sort_by_size(others)) if len(term.find("bind")) > 1]
    excess = pairwise[LIMITS.max_pairwise_candidates :]
    _demote_candidates(loop, excess + sorted(others, key=rank_candidate)[LIMITS.max_quantified_candidates :])
    loop.low_priority_candidates.sort(key=rank_candidate)
    del loop.low_priority_candidates[LIMITS.max_quantified_candidates :]


def _is_goal(loop: LoopContext, candidate: Node) -> bool:
    """Return whether `candidate` is a goal as stated, which is needed even if the samples give it no instance."""
    return canonicalise_claim(candidate) in map(canonicalise_claim, compute_goals(loop))


def _restates_slice(loop: LoopContext, candidate: Node) -> bool:
    """Return whether `candidate` is `a + s.skip(n) == s` beside `a == s.take(n)`. The two form a matching loop."""
    match candidate:
        case Node("binary", "==", (Node("binary", "+", (prefix, suffix)), whole)):
            if is_method_call(suffix, "skip") and whole in suffix.children:
                return make_binary("==", prefix, Node("method", "take", suffix.children)) in loop.candidates
            if is_method_call(prefix, "take") and whole in prefix.children:
                return make_binary("==", suffix, Node("method", "skip", prefix.children)) in loop.candidates
    return False


def _applies_only_at_breaks(loop: LoopContext, candidate: Node) -> bool:
    """Return whether only a path to a `break` makes the premise of `candidate` true. An `ensures` can state that."""
    if not is_binary(candidate, "==>") or loop.iterator_name or not loop.head_states:
        return False
    premise = Binary(candidate).left
    is_constant = (
        allows_exit_clauses(loop) and loop.is_modified(premise) and {*loop.get_next_values(premise)} == {premise}
    )
    return (
        is_constant and bool(candidate.find("quant", "method")) and not loop.head_states.filter_states(premise).states
    )


def _opposes_recursion(loop: LoopContext, candidate: Node) -> bool:
    """Return whether `candidate` is `x + f(s.skip(i)) == total` although `f` removes last elements and `x` is defined.

    One unfolding of `f` cannot prove it, and the solver takes long to give up.
    """
    match candidate:
        case Node("binary", "==", (Node("binary", "+", (variable, remaining)), _)):
            is_result = any(is_binary(c, "==") and c.last_child == variable and c.find("call") for c in loop.candidates)
            if not (is_result or loop.is_defined_by_equation(variable)):
                return False
            function = loop.context.elaborator.find_recursive_definition(remaining, loop.scope)
            removes_last = function and any(call.text == "drop_last" for call in function.body.find("method"))
            is_suffix = any(is_method_call(argument, "skip") for argument in remaining.children)
            return bool(removes_last and is_suffix) or variable in remaining.walk()
    return False


def _sort_by_size(terms: Iterable[Node]) -> list[Node]:
    return sorted(terms, key=lambda term: term.size)


def _demote_candidates(loop: LoopContext, demoted: list[Node]) -> None:
    loop.candidates = [candidate for candidate in loop.candidates if candidate not in demoted]
    loop.low_priority_candidates += dict.fromkeys(demoted)


def _group_by_claim(loop: LoopContext) -> list[dict[Node, Instances]]:
    """Group the `forall` candidates that differ only in their guards."""
    groups: dict[Node, dict[Node, Instances]] = defaultdict(dict)
    for candidate in loop.candidates if loop.head_states else ():
        premises, conclusion = split_implication(candidate)
        forall = GuardedQuantifier.from_forall(conclusion)
        if not forall or not forall.guards or len(forall.variables) > 2:
            continue
        forall = replace(forall, guards=(*premises, *forall.guards))
        if loop.is_modified(candidate) and (instances := _enumerate_instances(loop, forall)) is not None:
            canonical_names = {variable: make_name(f"_{index}") for index, variable in enumerate(forall.variables)}
            groups[build_implication(premises, substitute_names(forall.claim, canonical_names))][candidate] = instances
    return list(groups.values())


def _rank_plausibility(loop: LoopContext, candidate: Node) -> tuple[int, int]:
    """Lower is better. A premise that is neither a flag nor a goal's suggests a coincidence, and so do many reads."""
    premise = Binary(candidate).left if is_binary(candidate, "==>") else NONE
    is_stated = any(is_binary(goal, "==>") and Binary(goal).left == premise for goal in compute_goals(loop))
    premise_rank = 0 if not premise or is_stated else 1 if premise.size <= 2 else 2
    read_count = len(candidate.find("index", "bind"))
    return premise_rank, min(read_count, LIMITS.frame_read_count) if loop.clauses[
        candidate
    ].template.weakens_goal else read_count


def _has_large_indices(loop: LoopContext, candidate: Node) -> bool:
    """Return whether the instances of `candidate` may all lie beyond _INDICES."""
    forall = GuardedQuantifier.from_formula(split_implication(candidate)[1])
    guards = forall.guards if forall else ()
    lower_bounds = (
        loop.context.evaluate_constant(Binary(guard).left) for guard in guards if is_binary(guard, "<", "<=")
    )
    if any((bound or 0) >= len(_INDICES) for bound in lower_bounds):
        return True
    indices = (term for term in loop.index_terms if term in candidate.walk())
    return any(max(loop.head_states.evaluate_integers(term) or [0]) > 2 * len(_INDICES) for term in indices)


def _enumerate_instances(loop: LoopContext, forall: GuardedQuantifier) -> Instances | None:
    """Return the instances that satisfy the guards of `forall`, or None if the guards cannot be evaluated."""
    guard, variables, instances = build_conjunction(forall.guards), forall.variables, set[tuple[int, ...]]()
    for state_index, state in enumerate(
        loop.head_states.states[: LIMITS.subsumption_state_count * (3 - len(variables))]
    ):
        for values in product(_INDICES, repeat=len(variables)):
            try:
                if loop.context.interpreter.evaluate_expression(
                    guard, {**state, **dict(zip(variables, values, strict=True))}
                ):
                    instances.add((state_index, *values))
            except Undefined:
                continue
            except Unsupported:
                return None
    return frozenset(instances)
