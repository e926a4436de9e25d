"""Experiments on what a recursive predicate, or membership in a recursive view, implies."""

from collections.abc import Iterator, Sequence

from verulaw.generators.induction.experiments import Experiment, make_variables
from verulaw.generators.induction.recursion import RecursiveSpec
from verulaw.generators.induction.schemes import InductionScheme, Substitution
from verulaw.logic.collection_axioms import get_family
from verulaw.logic.terms import APPLICATIONS
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_fresh_name, make_name, substitute_names

MEMBERSHIP_TESTS = {"Set": "$0.contains($1)", "Multiset": "$0.contains($1)", "Map": "$0.contains_key($1)"}


def design_predicate_experiments(
    spec: RecursiveSpec, others: Sequence[RecursiveSpec], applications: Sequence[Node]
) -> Iterator[Experiment]:
    """Yield the experiments on `spec` if it recurses on a datatype. `others` are the target's recursive functions."""
    if not spec.tree:
        return
    integers = [variable for variable, type_ in spec.parameters.items() if types.is_integer(type_)]
    members: list[tuple[Node, Node, dict[str, Node]]] = []  # a member, its membership test, and its declaration
    if spec.result_type == types.BOOL:
        equated = {side.text for node in spec.body.find("binary") if node.text == "==" for side in node.children}
        yield from (_vary_bound(spec, variable) for variable in integers if variable not in equated)
        members += [
            (make_name(variable), spec.call, {}) for variable in integers if variable not in spec.scheme.changed
        ]
    elif template := MEMBERSHIP_TESTS.get(get_family(spec.result_type)):
        [member], (member_type, *_) = make_variables(spec, "member"), spec.result_type.children
        members.append((member, build_term(template, spec.call, member), {member.text: member_type}))
    tree_type = spec.parameters[spec.tree]
    predicates = [
        o for o in others if o is not spec and o.result_type == types.BOOL and o.parameters.get(o.tree) == tree_type
    ]
    for member, test, variables in members:
        for predicate in (None, *(p for p in predicates if len(p.parameters) > 1)):
            yield _bound_member(spec, member, test, variables, predicate, applications)


def _bound_member(
    spec: RecursiveSpec,
    member: Node,
    test: Node,
    variables: dict[str, Node],
    predicate: RecursiveSpec | None,
    applications: Sequence[Node],
) -> Experiment:
    """Compare a `member` of a tree with the root's fields, `applications`, and the arguments of `predicate`."""
    fields = (node for node in spec.body.find("arrow", "field") if get_free_names(node) == {spec.tree})
    related = [*applications, *(field for field in fields if not field.find(*APPLICATIONS))]
    conditions, scheme = [test], spec.scheme
    if predicate:
        premise, added, scheme = join_predicate(spec, predicate, variables)
        variables, related, conditions = variables | added, list(map(make_name, added)), [premise, test]
    related = [term for term in related if member not in term.walk()]
    return Experiment("member", member, related, scheme, [conditions], variables, conditions, seeks_bounds=True)


def join_predicate(
    spec: RecursiveSpec, predicate: RecursiveSpec, variables: dict[str, Node]
) -> tuple[Node, dict[str, Node], InductionScheme]:
    """Return the call of `predicate` on the tree of `spec`, its other parameters, and the scheme that follows both.

    Those parameters are renamed apart from the ones of `spec` and from `variables`.
    """
    renaming = {v: make_name(make_fresh_name(v, {*spec.parameters, *variables})) for v in predicate.parameters}
    renaming[predicate.tree] = make_name(spec.tree)
    added = {renaming[v].text: type_ for v, type_ in predicate.parameters.items() if v != predicate.tree}
    steps = [
        {renaming[v].text: substitute_names(value, renaming) for v, value in changes}
        for _, changes in predicate.scheme.calls
    ]
    calls = tuple(
        (path, tuple((dict(changes) | step).items()))
        for path, changes in spec.scheme.calls
        for step in steps
        if step.get(spec.tree) == dict(changes).get(spec.tree)
    )
    return substitute_names(predicate.call, renaming), added, InductionScheme(spec.scheme.measure, calls)


def _vary_bound(spec: RecursiveSpec, variable: str) -> Experiment:
    """Compare the predicate for two values of `variable`, such as a bound on the keys."""
    [upper] = make_variables(spec, "upper")
    at_upper = spec.apply_to(**{variable: upper})

    def extend_changes(changes: Substitution) -> Substitution:
        return (*changes, (upper.text, substitute_names(dict(changes).get(variable, upper), {variable: upper})))

    calls = tuple((conditions, extend_changes(changes)) for conditions, changes in spec.scheme.calls)
    return Experiment(
        "monotonic",
        at_upper,
        [spec.call],
        InductionScheme(spec.scheme.measure, calls),
        [(spec.call, at_upper)],
        {upper.text: spec.parameters[variable]},
        [build_term("$0 <= $1", variable, upper)],
        seeks_bounds=True,
    )
