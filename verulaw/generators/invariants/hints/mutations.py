"""Hints that carry `contains`, `exists`, `to_set` and `to_multiset` facts across the mutations of a sequence."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from verulaw.analysis.call_contracts import erase_expression
from verulaw.analysis.program_facts import find_enclosing_statement
from verulaw.analysis.write_sets import find_borrowed_places, get_written_place
from verulaw.generators.invariants.goals import erase_clauses, expand_definitions
from verulaw.generators.invariants.hints.placement import insert_at_head, insert_at_start
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications, format_assertions
from verulaw.generators.invariants.used_definitions import collect_specification, find_used_definitions
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.insertion import find_tail_point
from verulaw.logic.formulas import GuardedQuantifier
from verulaw.logic.sequences import Slice
from verulaw.logic.terms import is_method_call, is_old_call
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.ghost import find_node_path
from verulaw.semantics import types
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, make_fresh_name
from verulaw.syntax.views import MethodCall, Parameter


@dataclass(frozen=True)
class MutationModel:
    """In the templates, `$0` is the old sequence, `$1` the new one, `$2` an index, and `$3`... the index arguments."""

    operations: tuple[str, ...]  # the `Seq` methods in vstd's specification of the mutation
    moves: tuple[tuple[str, str], ...]  # a range of old indices, and the new index of each of their elements
    facts: tuple[str, ...] = ()  # about the elements that `moves` does not cover
    index_count: int = 0


_ALL, _INITIAL = "0 <= $2 < $0.len()", "0 <= $2 < $0.len() - 1"
_PUSH = MutationModel(("push",), ((_ALL, "$2"),), ("$1[$0.len()] == $1.last()",))
_POP = MutationModel(("subrange",), ((_INITIAL, "$2"),))
_SET = MutationModel(
    ("update",), ((f"{_ALL} && $2 != $3", "$2"),), ("$0.contains($0[$3])", "$1.contains($1[$3])"), index_count=1
)
_MODELS = {
    "push": _PUSH,
    "push_back": _PUSH,
    "push_front": MutationModel(("add",), ((_ALL, "$2 + 1"),), ("$1.contains($1[0])",)),
    "pop": _POP,
    "pop_back": _POP,
    "pop_front": MutationModel(("subrange",), (("1 <= $2 < $0.len()", "$2 - 1"),)),
    "truncate": MutationModel(("subrange",), (("0 <= $2 < $1.len()", "$2"),)),
    "set": _SET,
    "append": MutationModel(("add",), ((_ALL, "$2"),)),
    "insert": MutationModel(
        ("insert",), (("0 <= $2 < $3", "$2"), ("$3 <= $2 < $0.len()", "$2 + 1")), ("$1.contains($1[$3])",), 1
    ),
    "remove": MutationModel(
        ("remove",), (("0 <= $2 < $3", "$2"), ("$3 < $2 < $0.len()", "$2 - 1")), ("$0.contains($0[$3])",), 1
    ),
    "swap_remove": MutationModel(
        ("update", "subrange"),
        ((f"{_INITIAL} && $2 != $3", "$2"),),
        ("$3 < $1.len() ==> $1[$3] == $0.last()", "$0.contains($0[$3])"),
        index_count=1,
    ),
    "swap": MutationModel(
        ("update",), ((f"{_ALL} && $2 != $3 && $2 != $4", "$2"),), ("$1[$3] == $0[$4] && $1[$4] == $0[$3]",), 2
    ),
}
_MEMBERSHIP_SYMBOLS = frozenset({"contains", "to_set", "exists"})


@dataclass(frozen=True)
class Mutation:
    node: Node
    sequence: Node
    model: MutationModel
    indices: tuple[Node, ...]


def find_mutations(context: RuleContext) -> Iterator[Mutation]:
    """Yield the modelled mutations of sequences that are variables or fields, in source order."""
    for node in context.function.body.find("method", "assign"):
        match node:
            case Node("assign", _, (Node("index", _, (receiver, *arguments)), _)):
                model = _SET
            case Node("method", method, (receiver, *arguments)) if method in _MODELS:
                model = _MODELS[method]
            case _:
                continue
        scope = context.scopes.get_scope_at(node.start)
        is_write = node.kind == "assign" or find_borrowed_places(context, node, scope)
        if is_write and not receiver.find("index") and types.is_sequence(context.scopes.infer_type(receiver, scope)):
            indices = tuple(erase_expression(context, index, scope) for index in arguments[: model.index_count])
            if sequence := get_written_place(receiver):
                yield Mutation(node, sequence, model, indices)


def assert_element_membership(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    """If a precondition quantifies over what a sequence `contains`, assert that it contains each of its elements."""
    scope = context.scopes.parameters
    facts = expand_definitions(context, erase_clauses(context, context.contract.requires), scope)
    tests = (guard for forall in map(GuardedQuantifier.from_forall, facts) if forall for guard in forall.guards)
    sequences = dict.fromkeys(MethodCall(test).receiver for test in tests if is_method_call(test, "contains"))
    claims = [
        build_term(
            "forall|$0: int| 0 <= $0 < $1.len() ==> $1.contains($1[$0])", make_fresh_name("k", context.used_names), s
        )
        for s in sequences
        if types.is_sequence(context.elaborator.infer_type(s, scope))
    ]
    for text in format_assertions(claims, partial(context.elaborator.elaborate_term, scope=scope)):
        yield from (insert_at_start(context, text), *(step for loop in loops for step in insert_at_head(loop, text)))


def enable_mutation_lemmas(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    """Enable vstd's lemmas on how the body's mutations change what the specification observes of a sequence."""
    for mutation in find_mutations(context):
        loop = _find_innermost_loop(loops, mutation.node)
        observers = _collect_observers(context, loop, mutation.sequence) & {"contains", "to_set", "to_multiset"}
        for text in format_lemma_uses(context, observers, mutation.model.operations):
            yield from insert_at_head(loop, text) if loop else [insert_at_start(context, text)]


def format_lemma_uses(context: RuleContext, observers: Collection[str], operations: Collection[str]) -> Iterator[str]:
    """Yield a `broadcast use` for each of vstd's lemmas that applies `observers` to the results of `operations`."""
    allowed = {"len", "contains", "count", "index", *operations}
    if not allowed.isdisjoint(("push", "update")):
        allowed |= {"insert", "remove"}  # the matching operations of sets and multisets
    observers = {*observers, "contains"} if "to_set" in observers else {*observers}
    for lemma in reversed(context.symbol_table.find_lemmas_about(observers)):
        if not lemma.in_vstd or "broadcast" not in lemma.qualifiers or not lemma.parameters:
            continue
        clauses = lemma.get_clauses("ensures")
        symbols = frozenset().union(*map(collect_symbols, clauses))
        if any(MethodCall(call).receiver.kind in ("binary", "paren") for c in clauses for call in c.find("method")):
            symbols |= {"add"}
        if symbols.isdisjoint(observers - {"contains"}):  # nearly every collection has lemmas about `contains`
            is_on_sequence = Parameter(lemma.parameters[0]).type_.text == "Seq" and lemma.module[-1] == "seq_lib"
            is_relevant = is_on_sequence and not symbols.isdisjoint(operations)
        else:
            is_relevant = not symbols.isdisjoint({*operations, "contains", "count", "index"} - observers)
        if is_relevant and symbols - observers <= allowed:
            yield f"broadcast use {'::'.join(lemma.path[-2:] if lemma.owner else lemma.path)};"


def describe_mutations(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    """After each mutation, relate the new sequence to the old one. vstd's triggers lead only from new to old."""
    has_recursion = any(function.get_clauses("decreases") for function in find_used_definitions(context))
    for mutation in find_mutations(context):
        statement = find_enclosing_statement(context, mutation.node.start, mutation.node.end)
        if statement.find("loop"):  # the mutation is in a loop's condition, where no snapshot can precede it
            continue
        loop, templates = _find_innermost_loop(loops, mutation.node), list[str]()
        candidates = _select_candidates(loop, mutation.sequence) if loop else []
        observers = _collect_observers(context, loop, mutation.sequence)
        calls = find_recursive_applications(context, candidates, loop.scope) if loop else []
        calls += [call for candidate in candidates for call in candidate.find("method") if call.text == "flatten"]
        is_recursed_on = any(mutation.sequence in call.walk() for call in calls) if loop else has_recursion
        if mutation.model is _PUSH and is_recursed_on:
            templates.append("$1.drop_last() == $0")
            yield from _relate_derived_sequences(loop, statement, mutation, calls) if loop else ()
        # Most loops that assign elements have an `exists` candidate, and few need it.
        if observers & (_MEMBERSHIP_SYMBOLS - {"exists"} if loop and mutation.model is _SET else _MEMBERSHIP_SYMBOLS):
            templates += [f"forall|$2: int| {span} ==> $0[$2] == $1[{index}]" for span, index in mutation.model.moves]
            templates += mutation.model.facts
        if "to_multiset" in observers and mutation.model is _POP:
            templates.append("$0.len() > 0 ==> $0 == $1.push($0.last())")
        if templates:
            yield from _assert_with_snapshot(context, statement, mutation, templates)


def relate_repeated_pushes(loop: LoopContext) -> Iterator[Annotation]:
    """If a recursive function removes several elements at once, assert that each `push` keeps the shorter prefixes."""
    context = loop.context
    calls = find_recursive_applications(context, loop.candidates, loop.scope)
    pushes = [m for m in find_mutations(context) if m.model is _PUSH and loop.node.contains_offset(m.node.start)]
    for index, push in enumerate(pushes):
        statement = find_enclosing_statement(context, push.node.start, push.node.end)
        if statement.find("loop") or not any(push.sequence in call.walk() for call in calls):
            continue
        earlier = [p for p in pushes[:index] if p.sequence == push.sequence and not _are_exclusive(loop, p, push)]
        templates = [
            f"{count} <= $0.len() ==> $1.take($0.len() - {count}) == $0.take($0.len() - {count})"
            for count in range(1, len(earlier) + 1)
        ]
        yield from _assert_with_snapshot(context, statement, push, templates) if templates else ()


def _are_exclusive(loop: LoopContext, first: Mutation, second: Mutation) -> bool:
    """Return whether the two mutations are in different branches of one `if` or `match`."""
    paths = (find_node_path(loop.node, mutation.node.start, mutation.node.end) for mutation in (first, second))
    *_, ancestor = (left for left, right in zip(*paths, strict=False) if left is right)
    return ancestor.kind in ("if", "match")


def _relate_derived_sequences(
    loop: LoopContext, statement: Node, mutation: Mutation, calls: Sequence[Node]
) -> Iterator[Annotation]:
    """After a `push`, assert that the arguments of `calls` which map its sequence, as a deep view does, grew by one."""
    context = loop.context
    view = loop.elaborate_term(mutation.sequence, types.get_standard_view_type(loop.infer_type(mutation.sequence)))
    arguments = {
        argument: call.text == "flatten"
        for call in calls
        for erased, argument in zip(call.children, (loop.elaborate_term(call, NONE) or NONE).children, strict=False)
        if mutation.sequence in erased.walk() and argument != view and types.is_sequence(loop.infer_type(erased))
        if erased.kind != "binary" and not Slice.from_term(erased)
    }
    for argument, is_flattened in arguments.items():
        snapshot, text = context.reserve_fresh_name("items_before_push"), format_node(argument)
        yield context.build_annotation(AnnotationKind.BEFORE, statement, f"let {snapshot} = {text};", order=1)
        steps = [f"assert({text}.drop_last() =~= {snapshot});"]
        if is_flattened:
            steps = [
                f"assert({text} =~= {snapshot}.push({text}.last()));",
                f"{snapshot}.lemma_flatten_push({text}.last());",
            ]
        yield from (step for text in steps for step in _insert_after_mutation(context, statement, mutation, text))


def _assert_with_snapshot(
    context: RuleContext, statement: Node, mutation: Mutation, templates: list[str]
) -> Iterator[Annotation]:
    scope, elaborator = dict(context.scopes.get_scope_at(statement.start)), context.elaborator
    view_type = types.get_standard_view_type(elaborator.infer_type(mutation.sequence, scope))
    snapshot = context.reserve_fresh_name(
        f"{mutation.sequence.text}_before_{mutation.node.text if mutation.node.kind == 'method' else 'write'}"
    )
    scope[snapshot] = view_type
    parts: list[Node | str] = [snapshot, mutation.sequence, make_fresh_name("k", scope), *mutation.indices]
    claims = (build_term(template, *parts) for template in templates)
    texts = format_assertions(claims, lambda claim: elaborator.elaborate_term(claim, scope))
    steps = [step for text in texts for step in _insert_after_mutation(context, statement, mutation, text)]
    if steps and (view := elaborator.elaborate_term(mutation.sequence, scope, view_type)):
        declaration = f"let {snapshot} = {format_node(view)};"
        yield context.build_annotation(AnnotationKind.BEFORE, statement, declaration, order=1)
        yield from steps


def _insert_after_mutation(
    context: RuleContext, statement: Node, mutation: Mutation, text: str
) -> Iterator[Annotation]:
    """Yield the step `text` at the first points after `mutation` where its variables have the same meaning."""
    variables = frozenset().union(*map(get_free_names, (mutation.sequence, *mutation.indices)))
    build_annotation = context.build_annotation
    match statement:
        case Node("stmt", _, (Node("if", _, (Node("iflet", _, (pattern, mutation.node)), branch, _)),)):
            if variables.isdisjoint(get_bound_names(pattern)):
                yield from (build_annotation(AnnotationKind.BEFORE, first, text) for first in branch.children[:1])
        case _ if statement.find("block", "jump", "closure", "match"):
            return
        case Node("let", _, (pattern, *_)):
            if variables.isdisjoint(get_bound_names(pattern)):
                yield build_annotation(AnnotationKind.AFTER, statement, text)
        case Node("stmt", semicolon, (value,)) if semicolon or (value is mutation.node and not _has_value(value)):
            yield build_annotation(AnnotationKind.AFTER, statement, text)
        case _ if point := find_tail_point(context, statement):
            yield (tail := build_annotation(AnnotationKind.TAIL, statement, point.binding))
            yield build_annotation(AnnotationKind.INSIDE, statement, text, parent=tail)


def _has_value(call: Node) -> bool:
    return is_method_call(call, "pop", "pop_back", "pop_front", "remove", "swap_remove")


def _find_innermost_loop(loops: Sequence[LoopContext], node: Node) -> LoopContext | None:
    return next((loop for loop in reversed(loops) if loop.node.contains_offset(node.start)), None)


def _select_candidates(loop: LoopContext, sequence: Node) -> list[Node]:
    return [candidate for candidate in loop.candidates if sequence in candidate.walk()]


def _collect_observers(context: RuleContext, loop: LoopContext | None, sequence: Node) -> set[str]:
    """Return the methods and quantifiers of the formulas that may be about `sequence` in `loop`, or outside loops."""
    formulas = _select_candidates(loop, sequence) if loop else []
    calls = (call for formula in formulas for call in formula.find("call") if not is_old_call(call))
    if not loop or sequence.kind == "field" or any(sequence in call.children for call in calls):
        formulas += collect_specification(context)
    return {node.text for formula in formulas for node in formula.find("method", "quant")}
