"""Witnesses for the quantifiers of a postcondition, selected for each exit by the states that were sampled there."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState, is_known
from verulaw.analysis.weakest_preconditions import compute_continuations, propagate_postcondition
from verulaw.generators.induction.recursion import sample_states
from verulaw.generators.invariants.goal_instances import find_witnesses
from verulaw.generators.invariants.goals import erase_clauses, expand_definitions
from verulaw.generators.invariants.hints.placement import insert_after_loop, insert_at_head, insert_at_start
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import format_assertions
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant
from verulaw.logic.formulas import GuardedQuantifier, build_conjunction, build_implication
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_name, make_number, substitute_names


def name_loop_witnesses(loop: LoopContext) -> Iterator[Annotation]:
    """Name the witnesses for each `return` in `loop` and, if it is the last loop, for the exits that follow it."""
    context, terms = loop.context, [*loop.index_terms, *loop.modified_integers, *loop.integer_terms]
    returns = [path for path in loop.paths if path.jump == "return"]
    claims = _derive_claims(context, loop.scope, loop.head_states.filter_states(loop.guard), returns, terms)
    for text in islice(format_assertions(claims, loop.elaborate_term), LIMITS.max_witness_hints):
        yield from insert_at_head(loop, text)
    if loop.last_loop is loop and not loop.outer_loops:
        paths = compute_continuations(context, loop.node).to_function_exit
        claims = _derive_claims(context, loop.scope, loop.exit_states, paths, terms)
        for text in islice(format_assertions(claims, loop.elaborate_after_loop), LIMITS.max_witness_hints):
            yield insert_after_loop(loop, text)


def name_result_witnesses(context: RuleContext) -> Iterator[Annotation]:
    """Name the witnesses for each path through a body without loops."""
    scope = context.scopes.parameters
    if context.starts_with_tactics or not any(goal.find("quant") for goal in _expand_postconditions(context, scope)):
        return
    requires = list(map(context.replace_parameter_copies, erase_clauses(context, context.contract.requires)))
    paths = SymbolicExecutor(context).execute_block(context.function.body.children, [SymbolicState()])
    claims = _derive_claims(context, scope, sample_states(context, scope, requires), paths, list(map(make_name, scope)))
    elaborate = partial(context.elaborator.elaborate_term, scope=scope)
    for text in islice(format_assertions(claims, elaborate), LIMITS.max_witness_hints):
        yield insert_at_start(context, text)


def _expand_postconditions(context: RuleContext, scope: Scope) -> list[Node]:
    return expand_definitions(context, erase_clauses(context, context.contract.ensures), scope)


def _derive_claims(
    context: RuleContext, scope: Scope, states: StateSamples, paths: Iterable[SymbolicState], terms: Sequence[Node]
) -> Iterator[Node]:
    """Yield that an instance implies an `exists`, or refutes a `forall`, if it does so in all `states` on a path."""
    postconditions = [goal for goal in _expand_postconditions(context, scope) if goal.find("quant")]
    for path in paths if postconditions else ():
        on_path = states.filter_states(build_conjunction(path.known_conditions))
        goals = (propagate_postcondition(context, goal, path) for goal in postconditions)
        for node in dict.fromkeys(node for goal in goals for node in goal.find("quant")):
            if not (quantified := GuardedQuantifier.from_formula(node)) or not node.find("call"):
                continue  # the code reads the elements that a claim about elements needs
            exists = (quantified if node.text == "exists" else quantified.build_negation()).to_formula()
            samples = on_path.filter_states(exists)
            values = filter(is_known, (*path.store.values(), path.value, *terms, *node.find("lit"), make_number(0)))
            integers = [v for v in dict.fromkeys(values) if types.is_integer(context.elaborator.infer_type(v, scope))]
            choices = _combine_integers(integers) if samples.states else []
            if len(quantified.variables) == 1:  # a constant often fits a few states by coincidence
                choices.sort(key=lambda term: not get_free_names(term))
            for witnesses in find_witnesses(exists, choices, samples, LIMITS.exit_witness_count):
                yield build_implication([substitute_names(exists.last_child, witnesses)], exists)


def _combine_integers(integers: Sequence[Node]) -> list[Node]:
    """Return `integers`, their neighbours, and the starts of the ranges that have one as end and another as length."""
    ends = [term for term in integers if get_free_names(term)][: LIMITS.max_varied_indices]
    starts = [build_term("$0 - $1", end, length) for end in ends for length in integers if length != end]
    neighbours = (add_constant(term, offset) for term in integers for offset in (1, -1))
    return [*integers, *neighbours, *starts, *(add_constant(start, 1) for start in starts)]
