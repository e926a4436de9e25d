"""One unfolding of the specification's recursive predicates at each constructor that the code matches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from verulaw.generators.enumeration.operators import walk_with_scopes
from verulaw.generators.invariants.goals import split_cases
from verulaw.generators.invariants.hints.placement import insert_at_head
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import format_assertions
from verulaw.generators.invariants.used_definitions import find_used_definitions
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.elaboration import Elaborator
from verulaw.logic.formulas import TRUE, GuardedQuantifier, build_implication
from verulaw.logic.terms import APPLICATIONS, get_bound_types
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import get_bound_names, get_free_names, make_name, substitute_names
from verulaw.syntax.views import Arm, Quantifier


def instantiate_matched_predicates(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    """In each match arm, assert the predicates' `forall`s for that constructor, at the parameters of their type.

    The solver seldom finds those instances: their triggers apply recursive functions with another amount of fuel.
    """
    predicates = [function for function in find_used_definitions(context) if function.get_clauses("decreases")]
    for arm in map(Arm, context.function.body.find("arm") if predicates else ()):
        anchor = next(iter(arm.body.children), arm.body) if arm.body.kind == "block" else arm.body
        scope = context.scopes.get_scope_at(anchor.start)
        claims = (claim for predicate in predicates for claim in _instantiate_case(context, predicate, arm, scope))
        texts = format_assertions(claims, partial(context.elaborator.elaborate_term, scope=scope))
        for text in list(texts)[: LIMITS.max_witness_hints]:
            yield context.build_annotation(AnnotationKind.BEFORE, anchor, text)
    for loop in loops if predicates else ():
        for text in islice(
            format_assertions(_describe_descent(loop), loop.elaborate_term), 2 * LIMITS.max_witness_hints
        ):
            yield from insert_at_head(loop, text)


def _describe_descent(loop: LoopContext) -> Iterator[Node]:
    """For a cursor into a tree, yield that a child's members are its own, and the `forall`s of its predicates."""
    calls = [call for call in loop.candidates if loop.context.elaborator.find_recursive_definition(call, loop.scope)]
    foralls = filter(None, map(GuardedQuantifier.from_formula, loop.candidates))
    for forall in (forall for forall in foralls if calls and len(forall.guards) == 1):
        [is_member] = forall.guards
        scope = {**loop.scope, **get_bound_types(forall.to_formula())}
        if loop.is_modified(is_member) and (body := loop.context.elaborator.unfold_erased(is_member, scope)):
            yield replace(forall, claim=body).to_formula()
        for path in loop.iteration_paths if is_member.kind in APPLICATIONS else ():
            if (in_child := path.evaluate_term(is_member)) != is_member and is_member.find("call"):
                tests = [test for test in path.known_conditions if test.kind == "is"]
                yield build_implication(tests, replace(forall, guards=(in_child,), claim=is_member).to_formula())
                operands = (side for test in path.known_conditions for side in test.children if side.kind == "field")
                for key in (operand for operand in operands if loop.is_modified(operand)):
                    yield build_implication(tests, substitute_names(is_member, dict.fromkeys(forall.variables, key)))
    for call in filter(loop.is_modified, calls):
        body = loop.context.elaborator.unfold_erased(call, loop.scope) or TRUE
        yield from (case for case in split_cases(loop.context, body, loop.scope) if case.find("quant"))


def _instantiate_case(context: RuleContext, predicate: Function, arm: Arm, scope: Scope) -> Iterator[Node]:
    """Yield the erased instances for the case of `predicate` that has the constructor of `arm`."""
    elaborator, variables = Elaborator(context.symbol_table, predicate), _get_field_variables(arm.pattern)
    for case in map(Arm, predicate.body.find("arm") if variables else ()):
        fields = _get_field_variables(case.pattern)
        renaming = {variable: make_name(variables[field]) for field, variable in fields.items() if field in variables}
        unmatched = {*elaborator.parameters, *get_bound_names(case.pattern)} - renaming.keys()
        for node, inner_scope in walk_with_scopes(elaborator, predicate.body, elaborator.parameters):
            is_in_case = node.kind == "quant" and node.text == "forall" and case.body.contains_offset(node.start)
            if not is_in_case or not get_free_names(node).isdisjoint(unmatched) or len(get_bound_types(node)) != 1:
                continue
            erased = context.elaborator.import_term(predicate, elaborator.erase_coercions(node, inner_scope))
            ((variable, type_),) = get_bound_types(erased).items()
            for parameter in context.scopes.parameters:
                if types.strip_references(scope[parameter]) == type_:
                    yield substitute_names(Quantifier(erased).body, {**renaming, variable: make_name(parameter)})


def _get_field_variables(pattern: Node) -> dict[tuple[str, str], str]:
    """Map the constructor and name or position of each field that `pattern` binds to the variable."""
    constructor, variables = get_last_segment(pattern.text), {}
    for index, field in enumerate(pattern.children if pattern.kind in ("record", "variant") else ()):
        if len(names := get_bound_names(field)) == 1:
            variables[constructor, field.text if pattern.kind == "record" else str(index)] = names[0]
    return variables
