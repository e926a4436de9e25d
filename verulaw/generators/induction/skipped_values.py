"""Lemmas about what a search never visits: the elements beyond an early exit, and the values that a bisection skips.

Each is stated only for a loop that needs it. As `broadcast` lemmas of every function, they would exhaust the rlimit.
"""

from collections.abc import Iterator
from itertools import islice, product

from verulaw.generators.induction.discovery import get_constant_facts
from verulaw.generators.induction.experiments import make_variables
from verulaw.generators.induction.lemma_writer import Arguments, Conjecture, LemmaWriter
from verulaw.generators.induction.recursion import RecursiveSpec, sample_states
from verulaw.generators.induction.schemes import InductionScheme, LemmaStatement
from verulaw.generators.invariants.goals import compute_goals, rename_shadowing_variables
from verulaw.generators.invariants.hints.placement import insert_after_loop, insert_at_head
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant
from verulaw.logic.formulas import negate_formula
from verulaw.logic.terms import get_arguments
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, make_name, make_number, substitute_names
from verulaw.syntax.views import If


def describe_skipped_values(loop: LoopContext) -> Iterator[Annotation]:
    """Yield lemmas about the recursive functions of the loop's goals, with their uses."""
    goals = (rename_shadowing_variables(loop, goal) for goal in compute_goals(loop) if loop.head_states)
    calls = find_recursive_applications(loop.context, goals, loop.scope)
    described = set[str]()
    for call in islice((call for call in calls if loop.elaborate_term(call, NONE)), LIMITS.max_lemma_subjects):
        if (spec := RecursiveSpec.from_call(loop.context, call, loop.scope)) and spec.function.name not in described:
            described.add(spec.function.name)
            arguments = dict(zip(spec.parameters, get_arguments(call), strict=True))
            yield from _order_thresholds(loop, spec, call, arguments)
            yield from _sum_uniform_ranges(loop, spec, arguments)


def _order_thresholds(loop: LoopContext, spec: RecursiveSpec, call: Node, arguments: Arguments) -> Iterator[Annotation]:
    """If the loop bisects an argument that the recursion keeps, the result may be monotonic in it."""
    context, [upper] = loop.context, make_variables(spec, "upper")
    cursors = {counter.term for counter in loop.bounded_counters if not counter.stride}
    for parameter, argument in arguments.items():
        if parameter in (*spec.scheme.changed, *spec.counters) or cursors.isdisjoint(argument.walk()):
            continue
        lower, at_upper = make_name(parameter), spec.apply_to(**{parameter: upper})
        is_divisor = any(term.text == "/" and term.last_child == lower for term in spec.body.find("binary"))
        order = build_term("0 < $0 <= $1" if is_divisor else "$0 <= $1", lower, upper)
        facts = spec.abstract_hypotheses([call], get_constant_facts(loop), loop.scope) if is_divisor else []
        scope, requires = {**spec.parameters, upper.text: spec.parameters[parameter]}, (*spec.domain, order, *facts)
        samples = sample_states(context, scope, requires)
        forms = ("$0 ==> $1", "$1 ==> $0") if spec.result_type == types.BOOL else ("$0 <= $1", "$1 <= $0")
        for form in (form for form in forms if samples.satisfies_formula(build_term(form, spec.call, at_upper))):
            statement = LemmaStatement(
                scope, requires, (build_term(form, spec.call, at_upper),), ((spec.call, at_upper),)
            )
            steps = ("broadcast use vstd::arithmetic::div_mod::lemma_div_is_ordered_by_denominator;",) * is_divisor
            conjecture = Conjecture(f"{spec.function.name}_ordered", statement, spec.scheme, samples, steps=steps)
            lemma = LemmaWriter(context, conjecture)
            if proof := lemma.build_annotations():
                use = f"broadcast use {lemma.name};"
                yield from (*proof, *insert_at_head(loop, use, order=-1), insert_after_loop(loop, use))
            break


def _sum_uniform_ranges(loop: LoopContext, spec: RecursiveSpec, arguments: Arguments) -> Iterator[Annotation]:
    """If all elements on one side of a final index pass the function's test, or all fail it, give their sum."""
    index, upper = make_variables(spec, "index", "upper")
    step = spec.build_step(index) if spec.is_sum and len(spec.counters) == 1 and not loop.has_break else None
    for branch in step.find("if")[:1] if step and loop.final_states else ():
        lower = make_name(spec.counters[0])
        at_upper, width = spec.apply_to(**{lower.text: upper}), build_term("$0 - $1", upper, lower)
        lengths = [build_term("$0.len()", arguments[sequence]) for sequence in spec.find_parameters("Seq")[:1]]
        ranges = [
            pair for cut, end in product(loop.index_terms[:1], lengths) for pair in ((make_number(0), cut), (cut, end))
        ]
        for test in (If(branch).condition, negate_formula(If(branch).condition)):
            is_uniform = build_term("forall|$0: int| $1 <= $0 < $2 ==> $3", index.text, lower, upper, test)
            instances = ({**arguments, lower.text: low, upper.text: high} for low, high in ranges)
            if not (calls := [values for values in instances if _holds_nonvacuously(loop, is_uniform, width, values)]):
                continue
            in_domain = (substitute_names(fact, {lower.text: upper}) for fact in spec.domain)
            scope = {**spec.parameters, upper.text: spec.parameters[lower.text]}
            requires = tuple(
                dict.fromkeys([*spec.domain, build_term("$0 <= $1", lower, upper), *in_domain, is_uniform])
            )
            samples = sample_states(loop.context, scope, requires)
            claims = (
                build_term(form, at_upper, spec.call, width) for form in ("$0 == $1", "$0 == $1 + $2", "$0 + $2 == $1")
            )
            if claim := next(filter(samples.satisfies_formula, claims), None):
                scheme = InductionScheme((width,), (((), ((upper.text, add_constant(upper, -1)),)),))
                statement = LemmaStatement(scope, requires, (claim,))
                lemma = LemmaWriter(
                    loop.context, Conjecture(f"{spec.function.name}_uniform", statement, scheme, samples)
                )
                proof = lemma.build_annotations()
                texts = (lemma.format_call(values, loop.elaborate_after_loop) for values in calls if proof)
                yield from (*proof, *(insert_after_loop(loop, text) for text in texts if text))


def _holds_nonvacuously(loop: LoopContext, claim: Node, width: Node, arguments: Arguments) -> bool:
    """Return whether `claim` about a range of `width` holds for `arguments` at each exit, and not vacuously."""
    states = loop.final_states
    is_empty = states.satisfies_formula(build_term("$0 == 0", substitute_names(width, arguments)))
    return not is_empty and states.satisfies_formula(substitute_names(claim, arguments))
