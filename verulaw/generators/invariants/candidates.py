"""Runs the templates on a loop, and turns the candidates that survive into clauses."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice

from verulaw.analysis.accessors import inline_accessors
from verulaw.analysis.call_contracts import erase_expression
from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.invariants.index_ranges import is_vacuous
from verulaw.generators.invariants.loop_context import Clause, LoopContext
from verulaw.generators.invariants.recursive_specs import ranges_over_static_arguments
from verulaw.generators.invariants.template import Template
from verulaw.generators.invariants.templates.registry import TEMPLATES
from verulaw.limits import LIMITS
from verulaw.logic.algebra import to_polynomial
from verulaw.logic.formulas import FALSE, TRUE, GuardedQuantifier, get_conjuncts, negate_formula, orient_inequality
from verulaw.logic.sequences import Slice
from verulaw.logic.terms import get_callee_name, is_binary
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.printer import format_condition
from verulaw.syntax.terms import get_free_names, make_binary, number_bound_variables
from verulaw.syntax.views import Binary


def run_templates(loop: LoopContext, is_selected: Callable[[Template], bool]) -> None:
    """Fill `loop.candidates` with the terms that are new, well typed and not refuted by a head state."""
    context = loop.context
    seen_forms = {TRUE, FALSE, *map(canonicalise_claim, (*loop.candidates, *loop.low_priority_candidates))}
    if not loop.node.find("jump", "try"):  # runs that the step limit ends do not refute the guard
        seen_forms.add(canonicalise_claim(loop.guard))
    user_forms = {
        canonicalise_claim(inline_accessors(context, erase_expression(context, clause), loop.scope))
        for clause in loop.syntax.get_clauses("invariant")
    }
    for template, generate_candidates in TEMPLATES.items():
        if not is_selected(template):
            continue
        max_count = len(loop.candidates) + LIMITS.max_template_candidates
        max_steps = loop.head_states.spent_steps + LIMITS.template_steps
        with context.catch_rule_errors(template.id):
            for generated in islice(generate_candidates(loop), LIMITS.max_template_terms):
                term = inline_accessors(context, generated, loop.scope)
                if is_binary(term, "==>") and canonicalise_claim(Binary(term).left) == TRUE:
                    term = Binary(term).right
                if (form := canonicalise_claim(term)) in seen_forms or is_vacuous(term):
                    continue
                seen_forms.add(form)
                if (template.has_own_samples or loop.head_states.is_consistent_with(term)) and (
                    elaborated := loop.elaborate_term(_orient_table_equation(loop, term))
                ):
                    loop.candidates.append(term)
                    loop.clauses[term] = Clause(NONE if form in user_forms else elaborated, template)
                if len(loop.candidates) >= max_count or loop.head_states.spent_steps > max_steps:
                    break


def _orient_table_equation(loop: LoopContext, candidate: Node) -> Node:
    """Write `counts[k] == f(s, k, i)` with the call first, so that it is a trigger too, unless `f` recurses on `k`."""
    forall = GuardedQuantifier.from_forall(candidate, 1)
    match forall and forall.claim:
        case Node("binary", "==", (Node("index") as element, Node("call") as call)) if forall:
            if ranges_over_static_arguments(loop.context, call, forall.variables, loop.scope):
                return replace(forall, claim=make_binary("==", call, element)).to_formula()
    return candidate


def canonicalise_claim(claim: Node) -> Node:
    """Return a key that ignores the names of bound variables, the direction of comparisons and the style of slices."""
    claim = claim.rewrite(_canonicalise_node)
    if is_binary(claim, "==>") and (premise := canonicalise_claim(Binary(claim).left)) in (TRUE, FALSE):
        return canonicalise_claim(Binary(claim).right) if premise == TRUE else TRUE
    if is_binary(claim, "==>") and all(canonicalise_claim(part) == TRUE for part in get_conjuncts(claim.last_child)):
        return TRUE
    if is_binary(claim, "==", "<=", "<"):
        difference = (to_polynomial(Binary(claim).right) - to_polynomial(Binary(claim).left)).constant
        if difference is not None and (difference == 0 if claim.text == "==" else difference >= (claim.text == "<")):
            return TRUE
        if difference is not None:
            return FALSE
        return claim.with_children(sorted(claim.children, key=format_node)) if claim.text == "==" else claim
    return number_bound_variables(claim)


def _canonicalise_node(node: Node) -> Node:
    match node:
        case Node("method", "is_some" | "is_none" | "is_ok" | "is_err" as test, operands):
            return _canonicalise_node(Node("is", f"is {test.removeprefix('is_').title()}", operands))
        case Node("is", "is None", operands):
            return negate_formula(Node("is", "is Some", operands))
        case Node("unary", "!", (Node("unary", "!", (operand,)),)):
            return operand
        case Node("method", "unwrap", operands):
            return Node("arrow", "Some_0", operands)
    return replace(part, style="take").to_term() if (part := Slice.from_term(node)) else orient_inequality(node)


def build_clause(loop: LoopContext, kind: AnnotationKind, term: Node, origin: str = "") -> Annotation:
    """Return the annotation that adds the elaborated `term` to `loop` as a clause."""
    return replace(loop.context.build_annotation(kind, loop.node, format_condition(term), origin), term=term)


def build_invariants(loop: LoopContext, allows_exit_clauses: bool) -> Iterator[Annotation]:
    """Yield each candidate as an `invariant`, as an `invariant_except_break`, or as both if samples cannot tell."""
    for candidate in (*loop.candidates, *loop.low_priority_candidates):
        clause = loop.clauses[candidate]
        if not clause.term:
            continue
        holds_at_breaks = not allows_exit_clauses or loop.break_states.is_consistent_with(candidate)
        kinds = [AnnotationKind.INVARIANT] if holds_at_breaks else []
        may_fail_at_breaks = not holds_at_breaks or not loop.break_states or loop.iterator_name
        if allows_exit_clauses and may_fail_at_breaks and loop.is_modified(candidate):
            kinds.append(AnnotationKind.EXCEPT_BREAK)
        for kind in kinds:
            annotation = build_clause(loop, kind, clause.term, clause.template.id)
            yield replace(annotation, is_low_priority=candidate in loop.low_priority_candidates)


def record_proved_candidates(loop: LoopContext, proved: Collection[Annotation]) -> list[str]:
    """Set `loop.proved_candidates`, drop the candidates that they supersede, and return the texts of those.

    A proved equation supersedes the unproved ones that relate the same variables to the same spec functions.
    """
    modified_variables = set(map(get_root_name, loop.write_set))

    def get_subject(equation: Node) -> tuple[frozenset[str], frozenset[str]]:
        functions = frozenset(map(get_callee_name, equation.find("call"))) - {"old"}
        return functions, get_free_names(equation) & modified_variables

    proved_texts = {annotation.text for annotation in proved if annotation.start == loop.node.start}
    loop.proved_candidates = [
        candidate
        for candidate in loop.candidates
        if not (term := loop.clauses[candidate].term) or format_condition(term) in proved_texts
    ]
    subjects = {candidate: get_subject(candidate) for candidate in loop.candidates if is_binary(candidate, "==")}
    proved_subjects = {subjects[candidate] for candidate in loop.proved_candidates if candidate in subjects}
    superseded = [
        equation
        for equation, (functions, variables) in subjects.items()
        if functions and (functions, variables) in proved_subjects and equation not in loop.proved_candidates
    ]
    loop.candidates = [candidate for candidate in loop.candidates if candidate not in superseded]
    return [format_condition(loop.clauses[candidate].term) for candidate in superseded]
