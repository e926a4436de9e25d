"""`decreases` clauses for loops and for recursive functions."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, islice, permutations

from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.termination import Measure, find_recursion_group, infer_measures, is_component
from verulaw.generators.invariants.cyclic_scans import find_cyclic_scans
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.state_samples import split_transitions
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums, to_polynomial
from verulaw.logic.terms import is_binary
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.terms import build_term, substitute_names
from verulaw.syntax.views import Binary, IfLet, Match


def generate_loop_measures(loop: LoopContext) -> Iterator[Annotation]:
    if loop.syntax.keyword == "for":
        return
    if cursor := _find_structural_cursor(loop):  # alternatives must be integers, so it is the only measure
        if not loop.syntax.get_clauses("decreases"):
            yield from _build_annotations(loop.context, loop.node, [], [cursor])
        return
    distances = list(dict.fromkeys(_generate_distances(loop)))
    flags = [term for term in loop.terms if loop.is_modified(term) and loop.infer_type(term) == types.BOOL]
    flag_values = [
        build_term(form, flag) for flag in flags for form in ("if $0 { 1 } else { 0 }", "if $0 { 0 } else { 1 }")
    ]
    maximum_distances = islice(_subtract_from_maximum(loop, loop.modified_integers), LIMITS.max_lexicographic_terms)
    components = [*distances[: LIMITS.max_measure_terms], *flag_values, *maximum_distances]
    sums = [simplify_sums(build_term("$0 + $1", *pair)) for pair in combinations(components, 2)]
    measures = [*((term,) for term in (*distances, *sums)), *permutations(components, 2)]
    decreasing: Iterable[Measure] = filter(None, (_fit_measure(loop, measure) for measure in measures))
    if loop.transitions and any(counter.stride for counter in loop.bounded_counters):
        decreasing = islice(decreasing, LIMITS.max_counter_measures)
    texts = islice(_format_measures(decreasing, lambda term: loop.elaborate_term(term, NONE)), LIMITS.max_loop_measures)
    user_measure = loop.syntax.get_clauses("decreases")
    constants = [] if user_measure or loop.iteration_paths else ["0int"]  # for a loop that never repeats
    yield from _build_annotations(loop.context, loop.node, user_measure, list(texts) or constants)


def _find_structural_cursor(loop: LoopContext) -> str:
    """Return a variable that every iteration replaces by one of its components, unless a counter bounds the loop."""
    if any(counter.stride for counter in loop.bounded_counters) or not loop.iteration_paths:
        return ""
    for variable in loop.write_set:
        descends = all(value != variable and is_component(value, variable) for value in loop.get_next_values(variable))
        if descends and variable.kind == "name" and not types.is_integer(loop.infer_type(variable)):
            return variable.text
    return ""


def generate_function_measures(context: RuleContext) -> Iterator[Annotation]:
    """A structural or mutual measure is the only one proposed; integer measures are alternatives."""
    function = context.function
    user_measure = function.get_clauses("decreases")
    group = [] if user_measure else find_recursion_group(context)
    measures = {} if any(member.function.get_clauses("decreases") for member in group) else infer_measures(group)
    scope = context.scopes.parameters
    is_structural = any(
        term.kind == "name" and not types.is_integer(scope[term.text]) for term in measures.get(context, ())
    )
    if is_structural or len(measures) > 1:
        for member, measure in measures.items():
            text = ", ".join(_format_component(member, term) for term in measure)
            yield context.build_annotation(AnnotationKind.DECREASES, member.function.node, text)
    elif (group or function.find_recursive_calls()) and (not user_measure or function.mode == "exec"):
        yield from _build_annotations(context, function.node, user_measure, _enumerate_function_measures(context))


def _format_component(context: FunctionContext, term: Node) -> str:
    if term.kind == "lit":
        return f"{term.text}nat"
    borrowed = (variable for variable, type_ in context.scopes.parameters.items() if types.is_mutable(type_))
    form = "*old($0)" if term.kind == "name" else "old($0)"
    return format_node(substitute_names(term, {variable: build_term(form, variable) for variable in borrowed}))


def _build_annotations(
    context: RuleContext, node: Node, user_measure: list[Node], texts: list[str]
) -> list[Annotation]:
    """Measures are tried in order, so the user's own comes first and stays unless it fails."""
    if user_measure and texts:
        texts = [", ".join(map(format_node, user_measure)), *texts]
    return [context.build_annotation(AnnotationKind.DECREASES, node, text) for text in dict.fromkeys(texts)]


def _format_measures(measures: Iterable[Measure], elaborate: Callable[[Node], Node | None]) -> Iterator[str]:
    for measure in measures:
        if all(components := list(map(elaborate, measure))):
            yield ", ".join(map(format_node, filter(None, components)))


def _subtract_from_maximum(loop: LoopContext, terms: Iterable[Node]) -> Iterator[Node]:
    for term in terms:
        if types.get_integer_bounds(type_ := loop.infer_type(term)):
            yield build_term("$0 - $1", f"{type_.text}::MAX", term)


def _generate_distances(loop: LoopContext) -> Iterator[Node]:
    """Yield integer terms that may decrease, the most likely first."""
    for scan in find_cyclic_scans(loop):
        yield simplify_sums(build_term("$0 + $1 - $2", scan.start, scan.size, scan.unwrapped))
    disequalities = (build_term("$0 != $1", test.left, test.right) for test in loop.comparisons)
    for condition in (*loop.continue_conditions, *disequalities):
        if is_binary(condition, "<", "<=", "!=") and loop.is_modified(condition):
            test = Binary(condition)
            if types.is_integer(loop.infer_type(test.left)) and "index" not in (test.left.kind, test.right.kind):
                yield simplify_sums(build_term("$0 - $1 + $2", test.right, test.left, int(test.operator == "<=")))
                if is_binary(test.right, "-") and not loop.is_modified(test.left):  # as in `end - i >= STEP`
                    yield test.right
                if test.operator == "!=":
                    yield simplify_sums(build_term("$0 - $1", test.left, test.right))
    yield from (counter.term for counter in loop.counters if counter.direction < 0)
    bounds = [Binary(candidate) for candidate in loop.candidates if is_binary(candidate, "<", "<=")]
    for counter in loop.counters:
        for bound in bounds:
            is_counter_bound = counter.term == (bound.left if counter.direction > 0 else bound.right)
            if is_counter_bound and not all(map(loop.is_modified, bound.node.children)):
                yield simplify_sums(build_term("$0 - $1", bound.right, bound.left))
    yield from loop.modified_integers
    views = (term for term in loop.terms if loop.is_modified(term) and loop.infer_type(term).text in ("Set", "Map"))
    yield from (build_term("$0.len()", view) for view in views)
    yield from _subtract_from_maximum(loop, (counter.term for counter in loop.counters if counter.direction > 0))


def _fit_measure(loop: LoopContext, measure: Measure) -> Measure | None:
    """Return `measure`, plus a small offset that keeps it non-negative, unless a sampled transition refutes it."""
    interpreter = loop.context.interpreter
    before, after = split_transitions(interpreter, loop.transitions)
    old_values = list(filter(None, map(before.evaluate_integers, measure)))
    new_values = list(filter(None, map(after.evaluate_integers, measure)))
    if len(old_values) < len(measure) or len(new_values) < len(measure):
        is_unsupported = any(
            interpreter.check_condition(build_term("$0 == $0", term), before.states) is None for term in measure
        )
        return measure if is_unsupported else None
    transitions = zip(zip(*old_values, strict=True), zip(*new_values, strict=True), strict=True)
    if min(map(min, new_values)) <= -4 or not all(new < old for old, new in transitions):
        return None
    return tuple(add_constant(term, max(0, -min(values))) for term, values in zip(measure, new_values, strict=True))


def _enumerate_function_measures(context: RuleContext) -> list[str]:
    """Return a parameter that the body matches on, if any; otherwise integers, lengths and their differences."""
    scope, body = context.scopes.parameters, context.function.body
    scrutinees = [
        Match(node).scrutinee if node.kind == "match" else IfLet(node).operand for node in body.find("match", "iflet")
    ]
    matched_names = {node.text for scrutinee in scrutinees for node in scrutinee.find("name")}
    for variable, type_ in scope.items():
        if variable in matched_names and not types.is_integer(types.strip_references(type_)):
            return [f"*old({variable})" if types.is_mutable(type_) else variable]
    values = {
        build_term("old($0)" if types.is_mutable(type_) else "$0", variable): types.strip_references(type_)
        for variable, type_ in scope.items()
    }
    integers = [value for value, type_ in values.items() if types.is_integer(type_) and value.kind == "name"]
    integers += [
        build_term("$0.len()", value)
        for value, type_ in values.items()
        if types.is_sequence(type_) or types.get_type_name(type_) in ("Set", "Map")
    ]
    pairs = permutations(integers[: LIMITS.max_measure_terms], 2)
    differences = [to_polynomial(build_term("$0 - $1", *pair)).to_term() for pair in pairs]
    measures: list[Measure] = [
        (term,) for term in (*integers, *differences, *(add_constant(term, 1) for term in differences))
    ]
    measures += permutations(integers[: LIMITS.max_lexicographic_terms], 2)
    return list(_format_measures(measures, lambda term: context.elaborator.elaborate_term(term, scope, NONE)))
