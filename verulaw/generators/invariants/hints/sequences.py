"""Hints about slices, and the sets and multisets that are built from sequences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from verulaw.analysis.program_facts import find_enclosing_statement
from verulaw.analysis.write_sets import compute_write_set, get_root_name
from verulaw.generators.invariants.goals import compute_goals, erase_clauses, expand_definitions
from verulaw.generators.invariants.hints.mutations import format_lemma_uses
from verulaw.generators.invariants.hints.placement import (
    insert_after_loop,
    insert_at_head,
    insert_at_point,
    insert_before_loop,
    instantiate_candidate,
)
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications, format_assertions
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.insertion import InsertionPoint, get_scope
from verulaw.logic.algebra import add_constant, simplify_sums
from verulaw.logic.coercion import needs_view
from verulaw.logic.sequences import Slice, is_length
from verulaw.logic.terms import APPLICATIONS, is_binary, is_method_call
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.terms import build_term, get_free_names, make_fresh_name
from verulaw.syntax.views import MethodCall

_COLLECTORS = (
    "contains",
    "to_set",
    "to_multiset",
    "no_duplicates",
    "map",
    "map_values",
    "filter",
    "reverse",
    "fold_left",
)


def find_modified_slices(loop: LoopContext) -> list[Node]:
    slices = (node for candidate in loop.candidates for node in candidate.find("method") if Slice.from_term(node))
    return list(filter(loop.is_modified, dict.fromkeys(slices)))


def relate_slice_elements(loop: LoopContext) -> Iterator[Annotation]:
    """Equate the elements of a slice with those of its sequence; triggers on one do not match the other."""
    context = loop.context
    preconditions = expand_definitions(context, erase_clauses(context, context.contract.requires), loop.scope)
    instances = [
        term
        for candidate in loop.candidates
        for instance in instantiate_candidate(loop, candidate)
        for term in (instance, *(path.evaluate_term(instance) for path in loop.iteration_paths[:1]))
    ]
    for text in format_assertions(_equate_elements(loop, preconditions), loop.elaborate_term):
        yield insert_before_loop(loop, text)
    for text in format_assertions(_equate_elements(loop, compute_goals(loop)), loop.elaborate_after_loop):
        yield insert_after_loop(loop, text)
    for text in format_assertions(_equate_elements(loop, instances), loop.elaborate_term):
        yield from insert_at_head(loop, text)


def _equate_elements(loop: LoopContext, formulas: list[Node]) -> Iterator[Node]:
    for node in (node for formula in formulas for node in formula.walk()):
        match node:
            case Node("index", _, (term, _)) | Node("method", "contains", (term, _)) if part := Slice.from_term(term):
                index = loop.choose_bound_variable(term)
                offset = simplify_sums(build_term("$0 - $1", index, part.start))
                equation = build_term("$0[$1] == $2[$3]", part.base, index, term, offset)
                yield build_term("forall|$0: int| $1 <= $0 < $2 ==> $3", index, part.start, part.end, equation)


def relate_deep_views(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    """Equate the deep view of each sequence with its view, row by row. Erased terms do not tell them apart."""
    clauses = (*context.contract.requires, *context.contract.ensures)
    terms = (*clauses, *(loop.clauses[candidate].term for loop in loops for candidate in loop.candidates))
    if not any(is_method_call(node, "deep_view") for term in terms for node in term.walk()):
        return
    blocks = [context.function.body, *(loop.syntax.body for loop in loops)]
    points = [point for block in blocks for point in (InsertionPoint.at_start(block), InsertionPoint.at_end(block))]
    statements = (find_enclosing_statement(context, loop.node.start, loop.node.end) for loop in loops)
    points[1:2] = [InsertionPoint.at_node(AnnotationKind.AFTER, statement) for statement in statements]
    for point in dict.fromkeys(points):
        scope = get_scope(context, point)
        index = make_fresh_name("k", scope)
        for variable, type_ in scope.items():
            if needs_view(type_) and types.is_known(types.get_deep_view_type(type_)):
                row, deep_row = f"{variable}@[{index}]", f"{variable}.deep_view()[{index}]"
                header = f"forall|{index}: int| #![trigger {row}] #![trigger {deep_row}]"
                claim = f"{header} 0 <= {index} < {variable}@.len() ==> {deep_row} =~= {row}@"
                if not needs_view(types.get_element_type(type_)):
                    claim = f"{variable}.deep_view() =~= {variable}@"
                yield insert_at_point(context, point, f"assert({claim});", order=-5)


def assert_extensional_goals(loop: LoopContext) -> Iterator[Annotation]:
    """After the loop, assert each goal that has an equation of sequences as an operand, to enable extensionality."""

    def equates_sequences(term: Node) -> bool:
        return is_binary(term, "==", "!=") and {*term.children} <= {*loop.sequence_terms}

    goals = [goal for goal in compute_goals(loop) if any(map(equates_sequences, goal.children))]
    for text in format_assertions(goals, loop.elaborate_after_loop):
        yield insert_after_loop(loop, text)
    yield from _restate_equations_at_jumps(loop)


def _restate_equations_at_jumps(loop: LoopContext) -> Iterator[Annotation]:
    """Before a `return` or `break` that follows a write, assert the equations of collections, for extensionality."""
    equations = [
        candidate
        for candidate in loop.candidates
        if is_binary(candidate, "==") and loop.clauses[candidate].template.weakens_goal
        if loop.clauses[candidate].term.text == "=~="
    ]
    body = loop.syntax.body
    for jump in (jump for jump in body.find("jump") if equations and jump.text != "continue"):
        statement = find_enclosing_statement(loop.context, jump.start, jump.end)
        written = set(map(get_root_name, compute_write_set(loop.context, body.start, jump.start)))
        for text in format_assertions((e for e in equations if written & get_free_names(e)), loop.elaborate_term):
            yield loop.context.build_annotation(AnnotationKind.BEFORE, statement, text)


def describe_collections(loop: LoopContext) -> Iterator[Annotation]:
    """For candidates that use _COLLECTORS or split a prefix, state its growth as a `push`, with vstd's lemmas."""
    nodes = (node for candidate in loop.candidates for node in candidate.walk())
    collectors = {node.text for node in nodes if is_method_call(node, *_COLLECTORS)}
    joins = (c for c in loop.candidates if is_binary(c, "==") and any(is_binary(side, "+") for side in c.children))
    if not collectors and not any(map(Slice.from_term, (side for join in joins for side in join.children))):
        return
    prefixes = [part for part in map(Slice.from_term, find_modified_slices(loop)) if part and part.style != "skip"]
    operations = {node.text for term in loop.computed_terms for node in term.find("method")}
    for text in format_lemma_uses(loop.context, collectors, {*operations, "push"} if prefixes else operations):
        yield from (*insert_at_head(loop, text), insert_before_loop(loop, text))
    equations = (
        build_term(
            "$0 == $1.push($2[$3])",
            replace(part, end=add_constant(part.end, 1)).to_term(),
            part.to_term(),
            part.base,
            part.end,
        )
        for part in prefixes
    )
    extensions = (
        claim
        if loop.continuing_states.is_consistent_with(claim)
        else build_term("$0 < $1.len() ==> $2", part.end, part.base, claim)
        for part, claim in zip(prefixes, equations, strict=True)
    )
    members = [build_term("$0[$1]", part.base, part.end) for part in prefixes]
    for text in format_assertions([*extensions, *_compare_counted_sets(loop, members)], loop.elaborate_term):
        yield from insert_at_head(loop, text)


def _compare_counted_sets(loop: LoopContext, members: Sequence[Node]) -> Iterator[Node]:
    """Yield that an iteration changes each computed set whose size a candidate states by at most one of `members`."""
    lengths = (node for candidate in loop.candidates for node in candidate.find("method") if is_length(node))
    for counted in dict.fromkeys(MethodCall(length).receiver for length in lengths):
        if counted.kind in APPLICATIONS and loop.is_modified(counted) and loop.infer_type(counted).text == "Set":
            for after, member in product(loop.get_next_values(counted), members):
                yield build_term("$1 == $0 || $1 == $0.insert($2) || $1 == $0.remove($2)", counted, after, member)


def bound_filtered_prefixes(loop: LoopContext) -> Iterator[Annotation]:
    """A loop that ends early has filtered only a prefix, so call vstd's lemma that the whole has no fewer matches."""
    for call in filter(loop.is_modified, find_recursive_applications(loop.context, loop.candidates, loop.scope)):
        match call:
            case Node("method", "filter", (Node("method", "take", (sequence, end)), predicate)):
                for length in (end, add_constant(end, 1)):
                    lemma = build_term("$0.lemma_filter_take_len($1, $2)", sequence, predicate, length)
                    if elaborated := loop.elaborate_term(lemma, NONE):
                        yield from insert_at_head(loop, f"{format_node(elaborated)};")
                    if length == end and (elaborated := loop.elaborate_after_loop(lemma, NONE)):
                        yield insert_after_loop(loop, f"{format_node(elaborated)};")
