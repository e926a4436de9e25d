"""Selects the experiments for a recursive function, and builds those about its counters and its result."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import permutations

from verulaw.generators.induction.collection_experiments import (
    assume_uniform_elements,
    bound_element,
    continue_fold,
    inspect_elements,
    modify_members,
    modify_sequence,
    slice_sequence,
)
from verulaw.generators.induction.experiments import Experiment, make_variables
from verulaw.generators.induction.recursion import INDEX_HOLE, RecursiveSpec
from verulaw.generators.induction.schemes import InductionScheme, RecursiveCall
from verulaw.generators.invariants.intervals import Intervals
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, get_integer_value
from verulaw.logic.collection_axioms import get_family
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    make_binary,
    make_name,
    make_number,
    substitute_names,
)

_SIZED_FAMILIES = ("Seq", "Set", "Map", "Multiset")


def design_experiments(
    spec: RecursiveSpec, operations: Collection[str], applications: Sequence[Node], hypotheses: Sequence[Node]
) -> Iterator[Experiment]:
    """Yield the experiments on `spec`. `operations` names the methods and operators that the target applies.

    `applications` are calls of the other functions that the target's goals reach, over the parameters of `spec` and,
    for predicates, INDEX_HOLE. `hypotheses` are what the target assumes about the arguments.
    """
    predicates = [term for term in applications if INDEX_HOLE in get_free_names(term)]
    applications = [term for term in applications if term not in predicates]
    yield (bound := _bound_result(spec, applications, hypotheses))
    if applications and bound.subject != spec.call:
        yield replace(bound, name="equivalent", subject=spec.call, related=applications, seeks_bounds=False)
    if get_family(spec.result_type) == "Seq":
        yield from inspect_elements(spec, predicates, hypotheses)
    for counter in spec.counters:
        yield _vary_counter(spec, counter)
    if spec.span:
        yield from _extend_range(spec, spec.span.left, spec.span.right)
    elif len(spec.counters) == 2:
        yield _vary_counters(spec)
    for low, high in permutations(spec.counters, 2):
        if build_term("$0 <= $1", low, high) in spec.domain:
            yield _split_range(spec, low, high)
    for sequence in spec.find_parameters("Seq"):
        if sequence in spec.scheme.changed:
            yield from slice_sequence(spec, sequence, operations)
        yield from _split_by_counters(spec, bound_element(spec, sequence))
        yield from assume_uniform_elements(spec, sequence)
        derived = {experiment.name: experiment for experiment in continue_fold(spec, sequence)}
        if "split" in derived and not {"skip", "subrange"}.isdisjoint(operations):
            yield derived["split"]
        for experiment in modify_sequence(spec, sequence):
            if experiment.name in operations and experiment.name in derived:
                yield derived[experiment.name]
            elif experiment.name in operations:
                yield from _split_by_counters(spec, experiment)
    for collection in (*spec.find_parameters("Set"), *spec.find_parameters("Map")):
        if collection in spec.scheme.changed and {"insert", "remove"} & {*operations}:
            yield from modify_members(spec, collection)


def _vary_counter(spec: RecursiveSpec, counter: str) -> Experiment:
    """Compare the results for two values of `counter`, which also bounds each step between them."""
    [upper], lower = make_variables(spec, "upper"), make_name(counter)
    at_upper = spec.apply_to(**{counter: upper})
    in_domain = [substitute_names(fact, {counter: upper}) for fact in spec.domain]
    step = spec.build_step(lower)
    calls: list[RecursiveCall] = [
        ((), ((upper.text, add_constant(upper, -1)),)),
        ((), ((counter, add_constant(lower, 1)),)),
    ]
    return Experiment(
        "monotonic",
        at_upper,
        [spec.call, step if step and step.find("index") else None],
        InductionScheme((build_term("$0 - $1", upper, lower),), tuple(calls)),
        [(spec.call, at_upper)],
        {upper.text: spec.parameters[counter]},
        [build_term("$0 < $1", lower, upper), *(fact for fact in in_domain if fact not in spec.domain)],
        seeks_bounds=True,
    )


def _vary_counters(spec: RecursiveSpec) -> Experiment:
    """Compare the results for two pairs of counters, as a table's cells with its last one."""
    uppers = dict(zip(spec.counters, make_variables(spec, *(f"upper_{v}" for v in spec.counters)), strict=True))
    at_uppers, distances = spec.apply_to(**uppers), [build_term("$0 - $1", upper, v) for v, upper in uppers.items()]
    calls = tuple(((), ((upper.text, add_constant(upper, -1)),)) for upper in uppers.values())
    conditions = [build_term("$0 <= $1", counter, upper) for counter, upper in uppers.items()]
    return Experiment(
        "jointly_monotonic",
        at_uppers,
        [spec.call],
        InductionScheme((build_term("$0 + $1", *distances),), calls),
        [(spec.call, at_uppers)],
        {upper.text: spec.parameters[counter] for counter, upper in uppers.items()},
        [*conditions, *(substitute_names(fact, uppers) for fact in spec.domain)],
        seeks_bounds=True,
    )


def _extend_range(spec: RecursiveSpec, low: Node, high: Node) -> Iterator[Experiment]:
    """Relate a range to the one that is longer by an element at the end at which the function does not recurse."""
    is_forward = low.text in spec.scheme.changed
    end = high if is_forward else low
    following = add_constant(end, 1)
    moved = spec.apply_to(**{end.text: following})
    longer, shorter = (moved, spec.call) if is_forward else (spec.call, moved)
    added = following if is_forward else end  # if the range includes `high`
    singletons = [spec.apply_to(**{low.text: a, high.text: b}) for a, b in ((end, following), (added, added))]
    related = [shorter, *singletons, *dict.fromkeys(map(spec.build_step, (end, added)))]
    in_domain = (substitute_names(fact, {end.text: following}) for fact in spec.domain)
    conditions = [fact for fact in in_domain if fact not in spec.domain]
    experiment = Experiment("extend", longer, related, spec.scheme, (), conditions=conditions, pattern=spec.call)
    yield experiment
    yield replace(experiment, conditions=[*conditions, build_term("$0 < $1", low if is_forward else following, high)])


def _split_range(spec: RecursiveSpec, low: str, high: str) -> Experiment:
    """Relate the result for a range to those for its two parts, so that a loop may run in the other direction."""
    [middle] = make_variables(spec, "middle")
    halves = [spec.apply_to(**{bound: middle}) for bound in (high, low)]
    conditions = [build_term("$0 <= $1 <= $2", low, middle, high)]
    triggers = [(spec.call, half) for half in halves]
    return Experiment(
        "split", spec.call, halves, spec.scheme, triggers, {middle.text: spec.parameters[low]}, conditions
    )


def _split_by_counters(spec: RecursiveSpec, experiment: Experiment) -> Iterator[Experiment]:
    """Distinguish the indices below, between and above the counters, which delimit the elements that are read."""
    [index] = make_variables(spec, "index")
    if index.text not in experiment.variables or not spec.counters:
        yield experiment
        return
    below, above = ([build_term(form, index, counter) for counter in spec.counters] for form in ("$0 < $1", "$1 <= $0"))
    cases = {"above": above, "below": below} | ({"between": [above[0], below[1]]} if len(below) == 2 else {})
    for case_name, conditions in cases.items():
        yield replace(
            experiment, name=f"{experiment.name}_{case_name}", conditions=[*experiment.conditions, *conditions]
        )


def _bound_result(spec: RecursiveSpec, applications: Sequence[Node], hypotheses: Sequence[Node]) -> Experiment:
    """Compare the result, or its length, with the sizes of the arguments and with `applications` of other functions."""
    context, parameters = spec.context, spec.parameters

    def measure_term(term: Node) -> Node:
        is_collection = get_family(context.elaborator.infer_type(term, parameters)) in _SIZED_FAMILIES
        return build_term("$0.len()", term) if is_collection else term

    sizes = [measure_term(term) for term in (*spec.scheme.measure[:1], *map(make_name, parameters), *applications)]
    sources = (context.function.clauses, context.function.body, spec.body)
    literals = (get_integer_value(literal) for source in sources for literal in source.find("lit"))
    values = sorted({0, 1, *filter(None, literals)})[: LIMITS.lemma_constant_count]
    named_constants = context.find_named_constants(*sources)
    constants = [*map(make_number, values), *list(named_constants)[: LIMITS.lemma_constant_count]]
    read_types = (
        context.elaborator.infer_type(read, parameters) for read in spec.body.find("index", "method", "field", "arrow")
    )
    maxima = [make_name(f"{type_.text}::MAX") for type_ in dict.fromkeys(read_types) if types.get_integer_bounds(type_)]
    # Small samples satisfy most multiples, so literals are factors only on a side where the increment has no bound.
    low, high = Intervals(context, parameters, [*spec.domain, *hypotheses]).bound_increment(spec.call)
    factors = [high] if abs(high) < LIMITS.max_lemma_rate else values
    factors += [low] if abs(low) < LIMITS.max_lemma_rate else [-value for value in values]
    rates = [make_number(int(factor)) for factor in factors if factor not in (0, 1)]
    multiples = [make_binary("*", factor, size) for size in sizes[:1] for factor in (*rates, *maxima)]
    if abs(high) < LIMITS.max_lemma_rate or (
        len(spec.counters) > 1 and not spec.span
    ):  # the base case may hold an element
        multiples += [build_term("$0 * ($1 + 1)", rate, size) for size in sizes[:1] for rate in rates]
    related = [*constants, *sizes, *multiples]
    return Experiment(
        "bound", measure_term(spec.call), related, spec.scheme, [(spec.call,)], seeks_bounds=True, pattern=spec.call
    )
