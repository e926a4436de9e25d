"""A state machine's `next` or `init` holds if one transition does. Its arguments are solved from its statements."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, permutations

from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.collection_axioms import EXTENSIONAL_FAMILIES, get_family
from verulaw.logic.formulas import is_equation
from verulaw.logic.patterns import get_struct_fields
from verulaw.logic.terms import get_arguments, get_callee_path
from verulaw.syntax import Node
from verulaw.syntax.paths import get_last_segment, split_path
from verulaw.syntax.state_machines import (
    get_inductive_transition,
    get_machine_members,
    get_machine_name,
    is_state_machine,
)
from verulaw.syntax.terms import build_term, get_free_names, make_name, strip_grouping, substitute_names
from verulaw.syntax.transitions import list_transitions, read_transition
from verulaw.syntax.views import Binary, Parameter

_RELATIONS = {"next": ("transition", ("pre", "post")), "init": ("init", ("post",))}
Values = Mapping[str, Node]


@register_tactic("transition key", Stage.SETUP, 50)
def assert_transition_keys(state: TacticState) -> None:
    """In an `#[inductive]` lemma, trigger the invariants about each map of the state at the transition's arguments."""
    if not get_inductive_transition(state.shared.function.node):
        return
    post = make_name("post")
    for field in get_struct_fields(state.elaborator, state.get_value_type(post)):
        map_ = Node("field", field.name, (post,))
        if get_family(type_ := state.get_value_type(map_)) == "Map":
            for variable in (v for v, key_type in state.scope.items() if (key_type,) == type_.children[:1]):
                state.emit_assert(build_term("$0.contains_key($1)", map_, variable))


@register_tactic("transition reveal", Stage.SETUP, 11, reveals_definitions=True)
def reveal_relations(state: TacticState) -> None:
    """Reveal the opaque `next` and `init` of each state machine whose step the target names, as in `next_by`."""
    for path in dict.fromkeys(map(get_callee_path, state.shared.function.body.find("call"))):
        machine, _, relation = path.rpartition("::")
        if machine.endswith("State") and (base_name := relation.removesuffix("_by")) in _RELATIONS:
            for name in (base_name, f"{base_name}_by"):
                state.emit_step("reveal({});", make_name(f"{machine}::{name}"))


@register_tactic("transition", Stage.CLOSE, 15)
def show_transitions(state: TacticState) -> None:
    match split_path(get_callee_path(state.claim)):
        case [*qualifiers, machine_name, "State", relation] if relation in _RELATIONS:
            path, (macro, states) = "::".join([*qualifiers, machine_name]), _RELATIONS[relation]
        case _:
            return
    nodes = (item.node for _, item in state.shared.symbol_table.crate.items)
    machines = (node for node in nodes if is_state_machine(node) and get_machine_name(node) == machine_name)
    members = [member for machine in islice(machines, 1) for member in get_machine_members(machine).children]
    for name in (name for name, kind in list_transitions(members).items() if kind == macro):
        parameters, facts = read_transition(members, name)
        names = [*states, *(Parameter(parameter).pattern.text for parameter in parameters)]
        given = dict(zip(names, get_arguments(state.claim), strict=False))  # the states, and the label if it has one
        equations = [fact for fact in map(strip_grouping, facts) if is_equation(fact)]
        solutions = _solve_parameters(state, parameters[len(given) - len(states) :], equations, given)
        for values in islice(solutions, LIMITS.transition_instance_count[state.effort]):
            _equate_fields(state, equations, values)
            holds, show = (
                Node("call", "", (make_name(f"{path}::{module}::{name}"), *(values[v] for v in names)))
                for module in ("State", "show")
            )
            state.emit_step("{};", show, guard=holds)


def _solve_parameters(
    state: TacticState, parameters: Sequence[Node], equations: Sequence[Node], values: Values
) -> Iterator[Values]:
    """Extend `values` to `parameters`, each with a term that `equations` determine, or else a variable of its type."""
    if not parameters:
        yield values
        return
    parameter = Parameter(parameters[0])
    name, type_ = parameter.pattern.text, state.elaborator.resolve_type(parameter.type_)
    terms = (term for equation in equations for term in _solve_equation(equation, make_name(name)))
    solved = [substitute_names(term, values) for term in terms if get_free_names(term) <= values.keys()][:1]
    variables = sorted((v for v in state.scope if state.scope[v] == type_ or v == name), key=name.__ne__)
    for value in solved or map(make_name, variables):
        yield from _solve_parameters(state, parameters[1:], equations, {**values, name: value})


def _solve_equation(equation: Node, unknown: Node) -> Iterator[Node]:
    for side, other in permutations(equation.children):
        match side:
            case _ if side == unknown:
                yield other
            case Node("call", _, (Node("name", path), *payloads)) if unknown in payloads:
                if (variant := get_last_segment(path))[0].isupper():
                    yield Node("arrow", f"{variant}_{payloads.index(unknown)}", (other,))
            case Node("method", "insert", (_, key, value)) if value == unknown:
                yield build_term("$0[$1]", other, key)
            case Node("method", "push", (_, value)) if value == unknown:
                yield build_term("$0.last()", other)


def _equate_fields(state: TacticState, equations: Sequence[Node], values: Values) -> None:
    """The transition's relation compares collections with `==`, so their extensional equality comes first."""
    for equation in (Binary(substitute_names(e, values)) for e in equations if _is_portable(e, values)):
        if equation.left.kind == "field" and get_family(state.facts.get_type(equation.left)) in EXTENSIONAL_FAMILIES:
            state.emit_assert(build_term("$0 =~= $1", equation.left, equation.right))


def _is_portable(term: Node, values: Values) -> bool:
    """Return whether `term` names nothing that only the machine's module can resolve."""
    return all(name in values or name.partition("::")[0] in EXTENSIONAL_FAMILIES for name in get_free_names(term))
