"""Sampled states with some variables changed a little. Those that a loop's candidates allow show what these lack."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, cycle, islice, zip_longest
from random import Random

from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.invariants.trace_collection import list_head_states
from verulaw.interpreter import FailureKind, State
from verulaw.interpreter.errors import EVALUATION_ERRORS
from verulaw.interpreter.value_generation import GenerationParameters, perturb_value
from verulaw.interpreter.values import find_integers
from verulaw.limits import LIMITS
from verulaw.logic.terms import is_method_call
from verulaw.syntax import Node
from verulaw.syntax.terms import get_free_names, make_name


def list_state_variables(loop: LoopContext) -> list[tuple[str, ...]]:
    """Return the groups of variables to perturb: each that `loop` modifies, and all its indices together."""
    variables = set(map(get_root_name, loop.write_set)) - {loop.index.text}  # the iterator determines that
    indices = variables & {get_root_name(term) for term in loop.index_terms if term in loop.write_set}
    return sorted({*((variable,) for variable in variables), tuple(sorted(indices))} - {()})


def list_input_variables(loop: LoopContext) -> list[tuple[str, ...]]:
    """Return the sequences that `loop` only reads. For an inner loop, the outer one's clauses describe them."""
    names = {node.text for node in loop.node.find("name")} & set(map(get_root_name, loop.sequence_terms))
    return [] if loop.outer_loops else [(name,) for name in sorted(names - set(map(get_root_name, loop.write_set)))]


def find_allowed_perturbations(
    loop: LoopContext, groups: Sequence[tuple[str, ...]], formulas: Sequence[Node], seed: int
) -> list[State]:
    """Return states that satisfy `formulas`, with each of the `groups` of variables perturbed in turn.

    If the variables are not integers, the aggregates among `formulas` need not hold.
    """
    allowed = []
    for names in groups:
        states = list(_perturb_variables(loop, names, Random(seed)))
        is_scalar = all(make_name(name) in loop.all_integer_terms for name in names)
        for formula in (formula for formula in formulas if not get_free_names(formula).isdisjoint(names)):
            if is_scalar or not is_aggregate(loop, formula):
                states = list(compress(states, loop.context.interpreter.evaluate_column(formula, states)))
        allowed.append(states)
    return [state for states in zip_longest(*allowed) for state in states if state][: LIMITS.max_resumed_runs]


def has_witness(candidate: Node) -> bool:
    """Return whether `candidate` has an `exists` under a quantifier, whose witnesses often cause a matching loop."""
    return any(quantifier.text == "exists" for quantifier in candidate.find("quant")[1:])


def is_aggregate(loop: LoopContext, formula: Node) -> bool:
    """Return whether `formula` is about a sum, a multiset or the like, which tells the solver nothing of an element."""
    has_conversion = any(is_method_call(node, "to_multiset", "to_set") for node in formula.walk())
    return has_conversion or bool(find_recursive_applications(loop.context, [formula], loop.scope))


def find_unsafe_states(
    loop: LoopContext, states: Sequence[State], known: Sequence[Node], invariants: Sequence[Node]
) -> Iterator[State]:
    """Yield the `states` from which the function fails, or `loop` violates one of `invariants`.

    In a state that violates an aggregate among `known`, the postconditions about aggregates do not count.
    """
    context, interpreter = loop.context, loop.context.interpreter
    originals = {name: copy.text for name, copy in context.parameter_copies.items()}
    aggregates = [formula for formula in known if is_aggregate(loop, formula)]
    element_goals = [clause for clause in context.contract.ensures if not is_aggregate(loop, clause)]

    def refutes_any(tested_states: Sequence[State], formulas: Sequence[Node]) -> bool:
        return any(map(StateSamples(interpreter, tested_states).refutes_formula, formulas))

    for state in states:
        names = interpreter.compiled_function.parameter_names
        inputs = {name: state.get(f"old({name})", state.get(originals.get(name, name))) for name in names}
        if not (run := interpreter.resume_function(inputs, loop.node, state)):
            continue
        if run.exit_state is None:
            is_unsafe = bool(run.failure and run.failure.kind not in (FailureKind.STEP_LIMIT, FailureKind.UNSUPPORTED))
        else:
            goals = element_goals if refutes_any([state], aggregates) else context.contract.ensures
            is_unsafe = refutes_any([run.exit_state], goals)
        if is_unsafe or (invariants and refutes_any(list_head_states(loop, [run]), invariants)):
            yield state


def _perturb_variables(loop: LoopContext, names: Sequence[str], random: Random) -> Iterator[State]:
    interpreter = loop.context.interpreter
    for state in islice(cycle(loop.head_states.states), LIMITS.perturbation_count):
        values = tuple(state.values())
        integers = [*find_integers(values), *(len(value) for value in values if type(value) is tuple)]
        parameters = GenerationParameters(random, (), 3, 9, False, earlier_integers=integers)
        interpreter.program.reset_steps(LIMITS.sample_steps)
        with suppress(*EVALUATION_ERRORS):
            changes = {
                name: perturb_value(interpreter.compiled_function.ghost, parameters, loop.scope[name], state[name])
                for name in names
                if name in state and name in loop.scope
            }
            if (perturbed := state | changes) != state:
                yield perturbed
