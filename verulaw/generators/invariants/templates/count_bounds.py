"""Linear bounds on a goal's count of any value, by whether a variable holds that value, as in a majority vote."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

from verulaw.generators.invariants.goals import compute_goals, rename_shadowing_variables
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications, ranges_over_static_arguments
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.invariants.template import Template
from verulaw.generators.invariants.templates.call_polynomials import restrict_call
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Polynomial, to_polynomial
from verulaw.logic.terms import build_quantifier, get_arguments, get_bound_types
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_name

TEMPLATE = Template("counts", needs_tactics=True, weakens_goal=True, is_refinement=True)
_LEFT_COEFFICIENTS = (1, 2)
_RIGHT_COEFFICIENTS = (0, 1, -1)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    for count, name, type_ in islice(dict.fromkeys(_find_counts(loop)), LIMITS.fitted_call_count):
        compared = {side for test in loop.tests if test.operator in ("==", "!=") for side in test.node.children}
        for variable in (term for term in loop.write_set if term in compared and loop.infer_type(term) == type_):
            if any(value.find("index") for value in loop.get_next_values(variable)):
                samples = _sample_values(loop, count, name)
                terms = [term for term in loop.modified_integers if term != variable][: LIMITS.count_bound_term_count]
                for operator in ("==", "!="):
                    case = build_term(f"$0 {operator} $1", make_name(name), variable)
                    for bound in _fit_upper_bounds(samples.filter_states(case), count, terms):
                        yield build_quantifier("forall", {name: type_}, build_term("$0 ==> $1", case, bound))


def _find_counts(loop: LoopContext) -> Iterator[tuple[Node, str, Node]]:
    """Yield the goals' recursive calls on a bound variable, for the processed input, with its name and type."""
    goals = (rename_shadowing_variables(loop, goal) for goal in compute_goals(loop) if loop.head_states)
    for quantifier in (quantifier for goal in goals for quantifier in goal.find("quant")):
        for name, type_ in get_bound_types(quantifier).items() if len(quantifier.find("bind")) == 1 else ():
            scope = {**loop.scope, name: type_}
            for call in find_recursive_applications(loop.context, [quantifier.last_child], scope):
                is_count = call.kind == "call" and types.is_integer(loop.context.elaborator.infer_type(call, scope))
                if is_count and ranges_over_static_arguments(loop.context, call, [name], scope):
                    yield from ((count, name, type_) for count in restrict_call(loop, call))


def _sample_values(loop: LoopContext, count: Node, name: str) -> StateSamples:
    """Return the head states, each once for every element of the sequences in `count` as the value of `name`."""
    nodes = (node for argument in get_arguments(count) for node in argument.walk())
    columns = [loop.head_states.evaluate_term(node) for node in nodes if node in loop.sequence_terms]
    states = [
        {**state, name: value}
        for column in filter(None, columns)
        for state, items in zip(loop.head_states.states, column, strict=True)
        for value in dict.fromkeys(items)
    ]
    return StateSamples(loop.context.interpreter, states)


def _fit_upper_bounds(samples: StateSamples, count: Node, terms: Sequence[Node]) -> Iterator[Node]:
    """Yield the bounds on `count` by sums and differences of `terms` that no other one is at least as tight as."""
    counts = samples.evaluate_integers(count) if samples else None
    columns = {term: column for term in terms if (column := samples.evaluate_integers(term))}
    bounds: dict[tuple[float, ...], Node] = {}  # by their values in the samples
    for factor, coefficients in (
        product(_LEFT_COEFFICIENTS, product(_RIGHT_COEFFICIENTS, repeat=len(columns))) if counts else ()
    ):
        rows = zip(*columns.values(), strict=True)
        values = tuple(sum(c * value for c, value in zip(coefficients, row, strict=True)) / factor for row in rows)
        if values and all(actual <= value for actual, value in zip(counts or (), values, strict=True)):
            total = Polynomial(((term,), c) for term, c in zip(columns, coefficients, strict=True))
            sides = to_polynomial(count).scale_by(factor).to_term(), total.to_term()
            bounds.setdefault(values, build_term("$0 <= $1", *sides))
    for values, bound in bounds.items():
        if not any(other != values and all(a <= b for a, b in zip(other, values, strict=True)) for other in bounds):
            yield bound
