"""Experiments on a function of a tree whose integer argument lies beyond all the keys, as in a rank query."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from verulaw.generators.induction.experiments import Experiment, make_variables
from verulaw.generators.induction.predicates import MEMBERSHIP_TESTS, join_predicate
from verulaw.generators.induction.recursion import RecursiveSpec, sample_states
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.interpreter.values import find_integers
from verulaw.limits import LIMITS
from verulaw.logic.collection_axioms import get_family
from verulaw.logic.formulas import build_implication
from verulaw.logic.terms import COMPARISONS, build_quantifier, is_binary
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_name, substitute_names


def design_threshold_experiments(
    spec: RecursiveSpec, others: Sequence[RecursiveSpec], applications: Sequence[Node]
) -> Iterator[Experiment]:
    """Test that `spec` then has the value of an empty tree or of one of `applications`. `others` bound the keys."""
    if not spec.tree or spec.result_type == types.BOOL:
        return
    limits = [variable for variable in _find_ordered_parameters(spec) if variable not in spec.scheme.changed]
    related = [o for o in others if o is not spec and o.parameters.get(o.tree) == spec.parameters[spec.tree]]
    for limit, other in product(limits, related):
        values = [term for term in (spec.base_value, *applications) if term and limit not in get_free_names(term)]
        claims = [build_term("$0 == $1", spec.call, value) for value in values]
        if other.result_type == types.BOOL and _find_ordered_parameters(other):
            yield from _compare_with_bounds(spec, limit, other, claims)
        else:
            yield from _compare_with_members(spec, limit, other, claims)


def _compare_with_bounds(
    spec: RecursiveSpec, limit: str, predicate: RecursiveSpec, claims: Sequence[Node]
) -> Iterator[Experiment]:
    """State each of `claims` under an order between `limit` and an argument of `predicate`."""
    test, variables, scheme = join_predicate(spec, predicate, {})
    samples = sample_states(spec.context, {**spec.parameters, **variables}, [test])
    for bound in (variable for variable, type_ in variables.items() if types.is_integer(type_)):
        boundary = _sample_boundary(samples, spec.tree, limit, bound).filter_states(test)
        orders = list(_build_orders(make_name(limit), make_name(bound)))
        for claim in claims:
            if order := _find_sufficient_condition(boundary, claim, orders):
                name = f"{limit}_beyond_{bound}"
                yield Experiment(name, claim, (), scheme, [(test, spec.call)], variables, [test, order])


def _compare_with_members(
    spec: RecursiveSpec, limit: str, view: RecursiveSpec, claims: Sequence[Node]
) -> Iterator[Experiment]:
    """State each of `claims` under an order between `limit` and all members, if `view` defines membership."""
    [member] = make_variables(spec, "member")
    arguments = {view.tree: make_name(spec.tree)}
    match [variable for variable in view.parameters if variable != view.tree]:
        case [variable] if view.result_type == types.BOOL:
            test, type_ = view.apply_to(**arguments, **{variable: member}), view.parameters[variable]
        case [] if template := MEMBERSHIP_TESTS.get(get_family(view.result_type)):
            test, (type_, *_) = build_term(template, view.apply_to(**arguments), member), view.result_type.children
        case _:
            return
    if not types.is_integer(type_):
        return

    def quantify_member(premise: Node, conclusion: Node) -> Node:
        return build_quantifier("forall", {member.text: type_}, build_implication([premise], conclusion))

    fields = (node for node in spec.body.find("arrow", "field") if get_free_names(node) == {spec.tree})
    root_keys = [key for key in dict.fromkeys(fields) if any(key in order.children for order in _find_orders(spec))]
    hints = [
        build_implication(path, fact)
        for path, changes in spec.scheme.calls
        for fact in (
            quantify_member(substitute_names(test, dict(changes)), test),
            *(substitute_names(test, {member.text: key}) for key in root_keys),
        )
    ]
    boundary = _sample_boundary(sample_states(spec.context, spec.parameters, ()), spec.tree, limit)
    conditions = [quantify_member(test, order) for order in _build_orders(make_name(limit), member)]
    for claim in claims:
        if condition := _find_sufficient_condition(boundary, claim, conditions):
            experiment = Experiment(f"{limit}_beyond_keys", claim, (), spec.scheme, [(spec.call,)])
            yield replace(experiment, conditions=[condition], hints=hints)
            if view.result_type != types.BOOL and types.is_integer(spec.result_type) and claim.last_child.children:
                # Sampled keys seldom repeat, so the size of `view` may have displaced this bound.
                yield replace(experiment, name="at_most_total", subject=build_term("$0 <= $1", *claim.children))


def _find_orders(spec: RecursiveSpec) -> list[Node]:
    return [node for node in spec.body.walk() if node.kind == "chain" or is_binary(node, *COMPARISONS)]


def _find_ordered_parameters(spec: RecursiveSpec) -> list[str]:
    """Return the integer parameters that occur in an inequality of the definition."""
    names = frozenset().union(*map(get_free_names, _find_orders(spec)))
    return [variable for variable, type_ in spec.parameters.items() if variable in names and types.is_integer(type_)]


def _sample_boundary(samples: StateSamples, tree: str, *variables: str) -> StateSamples:
    """Return states in which the `variables` are next to an integer of the `tree`. Random ones seldom are."""
    states = [state for state in samples.states if any(find_integers(state[tree]))]
    return StateSamples(
        samples.interpreter,
        [
            {**state, **{variable: key + offset for variable, offset in zip(variables, offsets, strict=True)}}
            for state in states[: LIMITS.boundary_tree_count]
            for key in _select_keys(list(find_integers(state[tree])))
            for offsets in product((-1, 0, 1), repeat=len(variables))
        ],
    )


def _select_keys(integers: Sequence[int]) -> list[int]:
    return list(dict.fromkeys([min(integers), max(integers), *integers]))[: LIMITS.boundary_key_count]


def _build_orders(first: Node, second: Node) -> Iterator[Node]:
    """Yield the orders in each direction, the weakest first."""
    for low, high in ((first, second), (second, first)):
        yield from (build_term(form, low, high) for form in ("$0 <= $1 + 1", "$0 <= $1", "$0 < $1"))


def _find_sufficient_condition(samples: StateSamples, claim: Node, conditions: Sequence[Node]) -> Node | None:
    """Return the first of `conditions` under which `claim` holds in `samples`, unless it holds in all of them."""
    if samples.is_consistent_with(claim):
        return None
    return next((c for c in conditions if samples.filter_states(c).satisfies_formula(claim)), None)
