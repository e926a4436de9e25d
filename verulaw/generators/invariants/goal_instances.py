"""Instances and parts of a goal that a loop can maintain where it cannot maintain the goal itself."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from verulaw.analysis.partial_evaluation import reduce_reads
from verulaw.analysis.symbolic_execution import is_known
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.limits import LIMITS
from verulaw.logic.elaboration import inline_lets
from verulaw.logic.formulas import (
    GuardedQuantifier,
    build_conjunction,
    build_implication,
    is_equation,
    negate_formula,
    split_clauses,
    split_implication,
)
from verulaw.logic.sequences import build_length, read_element
from verulaw.logic.terms import get_binder_names, get_bound_types, is_binary
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import (
    build_term,
    make_name,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import Closure


def find_witnesses(
    formula: Node, witnesses: list[Node], samples: StateSamples, count: int = 1
) -> list[dict[str, Node]]:
    """Return the first `count` values among `witnesses` that satisfy the existential `formula` in all `samples`."""
    quantified = GuardedQuantifier.from_formula(formula)
    if not quantified or not is_known(formula):
        return []
    choices = product(dict.fromkeys(witnesses), repeat=len(quantified.variables))
    instances = (dict(zip(quantified.variables, choice, strict=True)) for choice in choices)
    parts = (*quantified.guards, quantified.claim)
    satisfying = (
        values
        for values in islice(instances, LIMITS.witness_choice_count)
        if all(samples.satisfies_formula(substitute_names(part, values)) for part in parts)
    )
    return list(islice(satisfying, count))


def instantiate_at_exit(loop: LoopContext, goals: Iterable[Node]) -> Iterator[Node]:
    """Yield the conjuncts of each `exists` among `goals`, for the variables that are its witnesses when `loop` ends."""
    for premises, conclusion in map(split_implication, goals):
        exists = GuardedQuantifier.from_formula(conclusion) if conclusion.text == "exists" else None
        if not exists or not any(call.text != "len" for call in exists.claim.find("call", "method")):
            continue  # a claim about elements alone has its witness from an existential invariant
        samples = loop.exit_states.filter_states(build_conjunction(premises))
        variables = [term for term in loop.all_integer_terms if term != loop.index]
        if any(map(types.is_sequence, get_bound_types(conclusion).values())):
            variables = [*loop.sequence_terms, *variables]
        for values in find_witnesses(conclusion, variables, samples) if samples else ():
            for conjunct in split_clauses([exists.claim]):
                yield build_implication(premises, substitute_names(conjunct, values))


def equate_flags(loop: LoopContext, goals: Sequence[Node]) -> Iterator[Node]:
    """Equate each flag with the quantifiers of `goals` whose value, or its negation, it has when `loop` ends."""
    flags = [term for term in loop.write_set if loop.infer_type(term) == types.BOOL]
    flags = [flag for flag in flags if not any(flag in goal.children and is_equation(goal) for goal in goals)]
    nodes = (node for goal in goals if flags for node in goal.find("quant"))
    # One over pairs is costly beside the enclosing loop's own quantifiers.
    quantifiers = dict.fromkeys(node for node in nodes if not loop.outer_loops or len(node.find("bind")) == 1)
    for flag, quantifier in product(flags, filter(loop.elaborate_term, quantifiers)):
        if loop.exit_states and len(set(loop.exit_states.evaluate_term(flag) or ())) > 1:
            claims = (build_term("$0 == $1", value, quantifier) for value in (flag, negate_formula(flag)))
            yield from filter(loop.exit_states.satisfies_formula, claims)


def compare_mapped_elements(loop: LoopContext, goal: Node) -> Iterator[Node]:
    """For an equation with a sequence that a closure defines, yield the equations of its length and its elements."""
    premises, equation = split_implication(goal)
    for sequence, value in (equation.children, equation.children[::-1]) if is_binary(equation, "==") else ():
        index = make_name(loop.choose_bound_variable(goal))
        if sequence in loop.sequence_terms and (definition := _define_elements(loop, value, index)):
            length, element = definition
            elements = build_term("forall|$0: int| 0 <= $0 < $1.len() ==> $1[$0] == $2", index.text, sequence, element)
            yield build_implication(premises, build_term("$0.len() == $1", sequence, length))
            yield build_implication(premises, elements)


def equate_elements(loop: LoopContext, claim: Node) -> Iterator[Node]:
    """If `claim` equates a sequence that a closure defines with another such one or a slice, equate their elements."""
    premises, equation = split_implication(claim)
    index = make_name(loop.choose_bound_variable(claim))
    definitions = [_define_elements(loop, side, index) for side in equation.children if is_binary(equation, "==")]
    if any(definitions):
        (length, left), (other_length, right) = (
            definition or (build_length(side), read_element(side, index))
            for definition, side in zip(definitions, equation.children, strict=True)
        )
        elements = build_term("forall|$0: int| 0 <= $0 < $1 ==> $2 == $3", index.text, length, left, right)
        yield build_implication(premises, build_term("$0 == $1", length, other_length))
        yield build_implication(premises, elements)


def _define_elements(loop: LoopContext, sequence: Node, index: Node) -> tuple[Node, Node] | None:
    """If a closure defines `sequence`, return its length and its element at `index`."""
    match sequence:
        case Node("call", _, (Node("name", "Seq::new"), length, Node("closure") as closure)):
            arguments = [index]
        case Node("method", "map" | "map_values", (source, Node("closure") as closure)):
            length, arguments = build_length(source), [index, read_element(source, index)]
        case _:
            return None
    values = dict(zip(get_binder_names(closure)[::-1], arguments[::-1], strict=False))
    element = substitute_names(inline_lets(Closure(closure).body), values)
    return length, loop.context.elaborator.erase_coercions(element, {**loop.scope, index.text: types.INT})


def instantiate_at_later_write(loop: LoopContext, goal: Node) -> Iterator[Node]:
    """If later code writes at an index that the loop moves, yield what a `forall` goal requires of that element."""
    forall = GuardedQuantifier.from_forall(goal, 1)
    for update in dict.fromkeys(node for node in goal.find("method") if node.text == "update") if forall else ():
        sequence, index, _ = update.children
        if forall and index in loop.write_set and len(forall.claim.find("index")) > 1:
            instance = substitute_names(build_implication(forall.guards, forall.claim), {forall.variables[0]: index})
            yield replace_terms(reduce_reads(instance), {update: sequence})
