"""The experiments about the elements, slices and updates of the collections that a recursive function takes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from verulaw.generators.induction.experiments import Experiment, make_variables, shift_indices
from verulaw.generators.induction.folds import Fold
from verulaw.generators.induction.recursion import INDEX_HOLE, RecursiveSpec
from verulaw.generators.induction.schemes import InductionScheme
from verulaw.logic.algebra import add_constant
from verulaw.logic.formulas import GuardedQuantifier, build_disjunction, negate_formula
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    make_binary,
    make_name,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import If


def inspect_elements(
    spec: RecursiveSpec, predicates: Sequence[Node], hypotheses: Sequence[Node]
) -> Iterator[Experiment]:
    """For a function that returns a sequence, relate each element of the result to the arguments."""
    index, other = make_variables(spec, "index", "other")
    element, step = build_term("$0[$1]", spec.call, index), spec.build_step(index, spec.call) or NONE
    in_range = build_term("0 <= $0 < $1.len()", index, spec.call)
    sources = [build_term("$0[$1]", sequence, index) for sequence in spec.find_parameters("Seq")]
    appended = [push.last_child for push in step.find("method") if push.text == "push"]
    appended += [value for literal in step.find("macro") for array in literal.find("array") for value in array.children]
    mirrored = [build_term("$0[$0.len() - 1 - $1]", sequence, index) for sequence in spec.find_parameters("Seq")]
    scheme = shift_indices(spec.scheme, index)
    at_index = Experiment(
        "index",
        element,
        [*sources, *appended, *mirrored],
        shift_indices(spec.scheme, index, is_forced=True),
        [(element,)],
        {index.text: types.INT},
        [in_range],
    )
    yield at_index
    conditions = [If(branch).condition for branch in step.find("if")]
    tests = [test for condition in conditions for test in (condition, negate_formula(condition))]
    for quantified in filter(None, map(GuardedQuantifier.from_formula, hypotheses)):
        tests.append(substitute_names(quantified.claim, dict.fromkeys(quantified.variables[:1], index)))
    for test in tests:
        if (claim := replace_terms(test, dict.fromkeys(sources, element))) != test:
            yield replace(at_index, name="elements", subject=claim, related=())
    for sequence in (v for v in spec.find_parameters("Seq") if spec.parameters[v] == spec.result_type):
        if sequence in spec.scheme.changed:
            continue
        # The result is an edited copy of `sequence`: an element depends on the original one, or on none.
        other_element = build_term("$0[$1]", spec.apply_to(**{sequence: other}), index)
        cases = [build_term("$0[$2] == $1[$2]", sequence, other, index)]
        cases += [substitute_names(p, {INDEX_HOLE: index}) for p in predicates]
        conditions = [
            build_term("0 <= $0 < $1.len() && $1.len() == $2.len()", index, sequence, other),
            build_disjunction(cases),
        ]
        variables = {other.text: spec.result_type, index.text: types.INT}
        yield Experiment(
            "pointwise", element, [other_element], scheme, [(element, other_element)], variables, conditions
        )


def bound_element(spec: RecursiveSpec, variable: str) -> Experiment:
    """Compare the result with one element of the sequence `variable`, and with that element's contribution."""
    [index] = make_variables(spec, "index")
    element = build_term("$0[$1]", variable, index)
    return Experiment(
        "element",
        spec.call,
        [spec.build_step(index), element],
        shift_indices(spec.scheme, index),
        [(spec.call, element)],
        {index.text: types.INT},
        [build_term("0 <= $0 < $1.len()", index, variable)],
        seeks_bounds=True,
    )


def assume_uniform_elements(spec: RecursiveSpec, variable: str) -> Iterator[Experiment]:
    """For a sum or a count, test that it is zero if every element is zero, passes its test, or fails it."""
    [index] = make_variables(spec, "index")
    step = spec.build_step(index) if spec.is_sum and len(spec.counters) < 2 else None
    end = make_name(spec.counters[0]) if spec.counters else build_term("$0.len()", variable)
    conditions = [If(branch).condition for branch in step.find("if")[:1]] if step else []
    tests = [*conditions, *map(negate_formula, conditions)] or [build_term("$0 == 0", step or NONE)]
    for test in tests if step and step.find("index") else ():
        is_uniform = build_term("forall|$0: int| 0 <= $0 < $1 ==> $2", index.text, end, test)
        yield Experiment("zero", build_term("$0 == 0", spec.call), (), spec.scheme, [(spec.call,)], {}, [is_uniform])


def slice_sequence(spec: RecursiveSpec, variable: str, operations: Collection[str]) -> Iterator[Experiment]:
    """Relate the results for prefixes and suffixes of the sequence `variable`."""
    (index, end), sequence = make_variables(spec, "index", "end"), make_name(variable)

    def apply_to_slice(method: str, bound: Node) -> Node:
        return spec.apply_to(**{variable: Node("method", method, (sequence, bound))})

    contribution, at_element = spec.build_step(index), bound_element(spec, variable)
    prefix, suffix = apply_to_slice("take", index), apply_to_slice("skip", index)
    longer, shorter = (apply_to_slice(method, add_constant(index, 1)) for method in ("take", "skip"))
    at_boundary = replace(at_element, conditions=[build_term("0 <= $0 <= $1.len()", index, sequence)])
    if {"take", "subrange"} & {*operations}:
        related = [prefix, contribution, spec.build_step(index, prefix)]
        yield replace(at_element, name="prefix_step", subject=longer, related=related, triggers=(), pattern=prefix)
        yield replace(at_boundary, name="prefix_bound", related=[prefix], triggers=[(prefix,)], pattern=prefix)
        yield Experiment(
            "prefix_monotonic",
            apply_to_slice("take", end),
            [prefix, contribution],
            shift_indices(spec.scheme, index, end),
            [(prefix, apply_to_slice("take", end))],
            {index.text: types.INT, end.text: types.INT},
            [build_term("0 <= $0 < $1 <= $2.len()", index, end, sequence)],
            seeks_bounds=True,
        )
    if {"skip", "subrange"} & {*operations}:
        related = [shorter, contribution, spec.build_step(index, shorter)]
        yield replace(at_element, name="suffix_step", subject=suffix, related=related, triggers=(), pattern=suffix)
        yield replace(at_boundary, name="split", related=[prefix, suffix], triggers=[(prefix, suffix)], pattern=suffix)


def modify_sequence(spec: RecursiveSpec, variable: str) -> Iterator[Experiment]:
    """Relate the result for each modification of the sequence `variable` to the result before it."""
    (index, value, other), sequence = make_variables(spec, "index", "value", "other"), make_name(variable)
    type_ = spec.parameters[variable]
    variables = {index.text: types.INT, value.text: types.get_element_type(type_), other.text: type_}
    element, contribution = build_term("$0[$1]", sequence, index), spec.build_step(index)
    added, extended = (
        step and replace_terms(step, {element: value}) for step in (contribution, spec.build_step(index, spec.call))
    )
    in_range, in_closed_range = (
        build_term(form, index, sequence) for form in ("0 <= $0 < $1.len()", "0 <= $0 <= $1.len()")
    )
    for name, template, related, conditions in (
        ("update", "$0.update($1, $2)", [contribution, added], [in_range]),
        ("push", "$0.push($2)", [added, extended], []),
        ("remove", "$0.remove($1)", [contribution], [in_range]),
        ("insert", "$0.insert($1, $2)", [added], [in_closed_range]),
        ("concat", "$0 + $3", [spec.apply_to(**{variable: other})], []),
    ):
        modified = build_term(template, sequence, index, value, other)
        subject, used = spec.apply_to(**{variable: modified}), get_free_names(modified)
        scheme = shift_indices(spec.scheme, *([index] if index.text in used else []))
        if name == "concat" and variable in scheme.changed:
            scheme = _add_symmetric_calls(scheme, variable, other)
        # A call that only a definition's unfolding produces matches no trigger, so the second one stands in for it.
        # With a counter it has an instance for each of the counter's values, of which loop clauses produce many.
        is_cheap = name in ("update", "remove") or not spec.counters or not spec.context.function.body.find("loop")
        triggers = [(subject,), (spec.call, modified)] if is_cheap else [(subject,)]
        used_variables = {v: variable_type for v, variable_type in variables.items() if v in used}
        yield Experiment(
            name,
            subject,
            [spec.call, *related],
            scheme,
            triggers[:1] if name == "concat" else triggers,
            used_variables,
            conditions,
        )


def continue_fold(spec: RecursiveSpec, variable: str) -> Iterator[Experiment]:
    """For a fold over `variable`, state that the result for a sequence continues from that for a prefix."""
    if not (fold := Fold.from_spec(spec, variable)):
        return
    (index, value, other), type_ = make_variables(spec, "index", "value", "other"), spec.parameters[variable]

    def apply_to(template: str) -> Node:
        return spec.apply_to(**{variable: build_term(template, variable, index, value, other)})

    def derive_law(name: str, whole: Node, prefix: Node, rest: Node, scheme: InductionScheme) -> Experiment:
        claim = make_binary("==", whole, fold.continue_from(prefix, rest))
        variables = {index.text: types.INT, value.text: types.get_element_type(type_), other.text: type_}
        variables = {name: variables[name] for name in variables if name in get_free_names(claim)}
        return Experiment(name, claim, (), scheme, [(whole,)], variables, is_derived=True)

    if fold.is_tail_recursive:
        yield derive_law("push", apply_to("$0.push($2)"), spec.call, fold.build_step(value), spec.scheme)
    scheme = spec.scheme if fold.is_tail_recursive else _add_symmetric_calls(spec.scheme, variable, other)
    yield derive_law("concat", apply_to("$0 + $3"), spec.call, apply_to("$3"), scheme)
    prefix = apply_to("$0.take($1)")
    split = derive_law("split", spec.call, prefix, apply_to("$0.skip($1)"), shift_indices(spec.scheme, index))
    triggers = [(prefix, build_term("$0.skip($1)", variable, index))]
    yield replace(split, triggers=triggers, conditions=[build_term("0 <= $0 <= $1.len()", index, variable)])


def _add_symmetric_calls(scheme: InductionScheme, variable: str, other: Node) -> InductionScheme:
    """Add the calls that recurse on `other` in place of `variable`."""
    renaming = {variable: other}
    calls = [
        (
            tuple(substitute_names(condition, renaming) for condition in conditions),
            tuple((other.text if v == variable else v, substitute_names(value, renaming)) for v, value in changes),
        )
        for conditions, changes in scheme.calls
    ]
    return InductionScheme((build_term("$0.len() + $1.len()", variable, other),), (*scheme.calls, *calls))


def modify_members(spec: RecursiveSpec, variable: str) -> Iterator[Experiment]:
    """For a set or map that loses a chosen member in each step, show that the choice does not matter."""
    collection, type_ = make_name(variable), spec.parameters[variable]
    is_map = len(type_.children) == 2
    member, value = make_variables(spec, "key" if is_map else "member", "value")
    variables = dict(zip((member.text, value.text), type_.children, strict=False))
    contains = build_term("$0.contains_key($1)" if is_map else "$0.contains($1)", collection, member)
    removed = build_term("$0.remove($1)", collection, member)
    choice = build_term("$0.dom().choose()" if is_map else "$0.choose()", collection)
    swapped = tuple((conditions, ((variable, removed), (member.text, choice))) for conditions, _ in spec.scheme.calls)
    without, contribution = spec.apply_to(**{variable: removed}), spec.build_step(member)
    yield Experiment(
        "remove",
        spec.call,
        [without, contribution, spec.build_step(member, without)],
        InductionScheme(spec.scheme.measure, spec.scheme.calls + swapped),
        [(without,)],
        {member.text: variables[member.text]},
        [contains],
    )
    inserted = Node("method", "insert", (collection, *map(make_name, variables)))
    subject = spec.apply_to(**{variable: inserted})
    added = contribution and replace_terms(contribution, {build_term("$0[$1]", collection, member): value})
    instances = [((variable, inserted),), ()]
    insertion = Experiment("insert", subject, [spec.call, added], InductionScheme((), ()), [(subject,)], variables)
    yield replace(insertion, conditions=[build_term("!$0", contains)], instances=instances[:1])
    if is_map:
        related = [spec.call, contribution, added]
        yield replace(insertion, name="replace", related=related, conditions=[contains], instances=instances)
