"""`ensures` clauses for a loop with a `break`. After such a loop, Verus knows nothing else about how it ended."""

from collections.abc import Iterator

from verulaw.analysis.symbolic_execution import SymbolicState, is_known
from verulaw.generators.invariants.candidates import build_clause, canonicalise_claim
from verulaw.generators.invariants.goals import compute_goals
from verulaw.generators.invariants.index_ranges import is_vacuous
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.limits import LIMITS
from verulaw.logic.formulas import (
    FALSE,
    TRUE,
    build_conjunction,
    build_disjunction,
    build_implication,
    get_conjuncts,
    negate_formula,
)
from verulaw.logic.terms import is_binary
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import Node
from verulaw.syntax.attributes import find_attribute, read_attributes
from verulaw.syntax.terms import build_term, make_name, make_number, replace_terms
from verulaw.syntax.views import Attributed, Binary


def allows_exit_clauses(loop: LoopContext) -> bool:
    """Return whether `loop` has a `break` and may have `ensures` and `invariant_except_break` clauses.

    Under `loop_isolation(false)` Verus rejects them unless `allow_complex_invariants` is set; it then knows the state
    at each `break` without them.
    """
    if not loop.has_break:
        return False
    crate, function = loop.context.problem.crate, loop.context.function
    attributes = list(crate.get_attributes(function))
    for node in function.body.find("attributed"):
        if Attributed(node).target.start == loop.node.start:
            attributes += read_attributes(node)
    isolation = find_attribute(attributes, "loop_isolation")
    return (
        not isolation or isolation.arguments != "false" or bool(find_attribute(attributes, "allow_complex_invariants"))
    )


def build_exit_clauses(loop: LoopContext) -> Iterator[Annotation]:
    for claim in loop.exit_candidates if allows_exit_clauses(loop) else ():
        is_in_scope = loop.index not in claim.walk()  # a `for` variable is not
        if is_in_scope and (elaborated := loop.elaborate_term(claim)):
            yield build_clause(loop, AnnotationKind.ENSURES, elaborated)


def generate_exit_candidates(loop: LoopContext) -> list[Node]:
    """Return formulas that hold in all sampled states at a `break` or with the guard false."""
    break_paths = [path for path in loop.paths if path.jump == "break"]
    conditions = [build_conjunction(path.known_conditions) for path in break_paths]
    effects = [build_conjunction(_describe_writes(loop, path)) for path in break_paths]
    last_tests = [Binary(condition).right if is_binary(condition, "&&") else condition for condition in conditions]
    modified = list(filter(loop.is_modified, loop.candidates))
    head_only = [candidate for candidate in modified if not loop.break_states.is_consistent_with(candidate)]
    guard_fails = negate_formula(loop.guard)
    normal_exit = (
        FALSE
        if loop.guard == TRUE
        else build_conjunction([guard_fails, *(term for term in head_only if term.size <= LIMITS.exit_condition_size)])
    )
    break_exits = [build_conjunction([loop.guard, *pair]) for pair in zip(conditions, effects, strict=True)]
    claims = [build_disjunction([guard_fails, *cases]) for cases in (conditions, effects, last_tests)]
    claims += [build_disjunction([normal_exit, *break_exits]), *compute_goals(loop)]
    claims += [
        test
        for path in break_paths[:1]
        for test in path.known_conditions
        if loop.guard == TRUE and all(test in other.conditions for other in break_paths)
    ]
    if loop.iterator_name:  # the `for` variable is out of scope, so quantify over the iteration that breaks
        index = make_name(loop.choose_bound_variable(*break_exits))
        in_range = build_term("$0 <= $1", loop.entry_values.get(loop.index, make_number(0)), index)
        bodies = (replace_terms(build_conjunction([in_range, case]), {loop.index: index}) for case in break_exits)
        some_break = (build_term("exists|$0: int| $1", index, body) for body in bodies)
        claims.append(build_disjunction([build_conjunction(get_conjuncts(normal_exit)[1:]), *some_break]))
    bounded = head_only if loop.is_while_let else modified  # there, the other candidates hold at every exit
    at_limits = [claim for candidate in bounded for claim in loop.get_exit_values(candidate)]
    claims += at_limits + head_only
    for claim in at_limits:
        if claim.find("quant", "call") and not loop.exit_states.is_consistent_with(claim):
            claims += [
                build_implication([negate_formula(cause)], claim) for cause in (*effects, *conditions) if cause != TRUE
            ]
    claims += [build_implication([guard_fails], candidate) for candidate in head_only]
    if loop.break_states and not loop.iterator_name:  # an invariant that holds at every `break` needs no `ensures`
        claims = [claim for claim in claims if claim in head_only or claim not in modified]
    nontrivial = (
        claim for claim in dict.fromkeys(claims) if canonicalise_claim(claim) != TRUE and not is_vacuous(claim)
    )
    return list(filter(loop.exit_states.is_consistent_with, nontrivial))[: LIMITS.max_template_candidates]


def _describe_writes(loop: LoopContext, path: SymbolicState) -> Iterator[Node]:
    """Yield an equation for each write of `path` whose value can be expressed in the path's final state."""
    written = [place for place in path.store if place in loop.write_set]
    for place in written:
        if is_known(value := path.store[place]) and {*written}.isdisjoint(value.walk()):
            yield build_term("$0 == $1", place, value)
