"""The user's proof text may be stale after a change: propose to remove or correct it. The search keeps what holds."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial
from itertools import islice, product

from verulaw.generators.protocol import State
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.context import is_pure_lemma
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, get_integer_value
from verulaw.logic.coercion import coerce_term
from verulaw.logic.terms import APPLICATIONS, get_arguments, replace_arguments, strip_casts
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Loop, Node, format_node
from verulaw.syntax.literals import split_integer
from verulaw.syntax.terms import get_free_names, make_name, substitute_names
from verulaw.syntax.views import Wrapper


def propose_removals(context: RuleContext) -> Iterator[Annotation]:
    for loop in map(Loop, context.function.body.find("loop")):
        for clause in loop.get_clauses(*LOOP_CLAUSE_KINDS):
            yield context.build_annotation(AnnotationKind.REMOVE, clause, "")
    for statement in _find_lemma_calls(context):
        yield context.build_annotation(AnnotationKind.REMOVE, statement, "")


def propose_corrections(context: RuleContext, state: State) -> Iterator[Annotation]:
    """Yield the user's lemma calls with one argument or the lemma changed, and failing assertions with one constant.

    An assertion is never replaced, because it may state a requirement; a variant that holds becomes a note.
    """
    calls = _find_lemma_calls(context)
    removed_offsets = {member.start for member in state.annotations if member.kind is AnnotationKind.REMOVE}
    suspects = [
        call for call in calls if call.start in removed_offsets or len(calls) <= LIMITS.corrected_statement_count
    ]
    for statement in suspects[: LIMITS.corrected_statement_count]:
        for call in islice(_vary_call(context, Wrapper(statement).operand), LIMITS.correction_count):
            yield context.build_annotation(AnnotationKind.BEFORE, statement, f"{format_node(call)};")
    failing = (
        statement
        for statement in context.function.body.find("stmt")
        if Wrapper(statement).operand.kind == "assert"
        if any(statement.contains_offset(failed.start) and not failed.annotation for failed in state.failed_obligations)
    )
    for statement in islice(failing, LIMITS.corrected_statement_count):
        variants = islice(_vary_constants(context, Wrapper(statement).operand), LIMITS.correction_count)
        steps = [context.build_annotation(AnnotationKind.BEFORE, statement, f"{format_node(v)};") for v in variants]
        yield from steps
        if step := next((step for step in steps if step in state.annotations), None):
            location = context.problem.crate.format_location(step.file, step.start)
            text = " ".join(step.text.split())
            context.problem.add_note(f"{location}: if a constant in this assertion is out of date: `{text}` holds")


def _find_lemma_calls(context: RuleContext) -> list[Node]:
    statements = []
    for statement in context.function.body.find("stmt"):
        if (call := Wrapper(statement).operand).kind in APPLICATIONS and statement.text:
            lemma = context.elaborator.resolve_callee(call, context.scopes.get_scope_at(call.start))
            if lemma and lemma.mode == "proof" and not lemma.result and lemma is not context.function:
                statements.append(statement)
    return statements


def _vary_call(context: RuleContext, call: Node) -> Iterator[Node]:
    scope, arguments = context.scopes.get_scope_at(call.start), get_arguments(call)
    signature = context.elaborator.infer_signature(call, scope)
    if not signature or not is_pure_lemma(signature.function):
        return
    for sibling in _find_siblings(context, signature.function) if call.kind == "call" else ():
        path = context.symbol_table.get_call_path(sibling, context.function)
        yield call.with_children((make_name(path), *arguments))
    yield from _vary_constants(context, call)
    for index, (argument, type_) in enumerate(zip(arguments, signature.parameters, strict=False)):
        for variant in _vary_argument(argument, type_, scope):
            coerced = coerce_term(context.elaborator, variant, type_, scope)
            yield replace_arguments(call, [*arguments[:index], coerced, *arguments[index + 1 :]])


def _find_siblings(context: RuleContext, lemma: Function) -> list[Function]:
    """Return the lemmas that are declared beside `lemma`, with its parameters and a similar name."""
    siblings = {
        other.name: other
        for other in context.problem.crate.get_functions(lemma.file)
        if (other.module, other.owner, other.mode) == (lemma.module, lemma.owner, "proof")
        and other.parameters == lemma.parameters
        and other not in (lemma, context.function, *context.problem.excluded_lemmas)
    }
    return [siblings[name] for name in get_close_matches(lemma.name, siblings, cutoff=0.8)]


def _vary_argument(argument: Node, type_: Node, scope: Scope) -> Iterator[Node]:
    """Yield `argument` with an offset of one, and with one variable replaced by another of its type."""
    if types.is_integer(type_):
        yield from (add_constant(strip_casts(argument), offset) for offset in (1, -1))
    for variable, other in product(sorted(get_free_names(argument) & scope.keys()), scope):
        if other != variable and scope[other] == scope[variable]:
            yield substitute_names(argument, {variable: make_name(other)})


def _vary_constants(context: RuleContext, term: Node) -> Iterator[Node]:
    """Yield `term` with one of its integer values replaced throughout by one that the rest of the function has."""

    def collect_values(root: Node) -> dict[int, Node]:
        return {value: node for node in root.find("lit") if (value := get_integer_value(node)) is not None}

    def replace_value(old: int, new: Node, node: Node) -> Node:
        if node.kind != "lit" or get_integer_value(node) != old:
            return node
        (digits, _), (_, suffix) = split_integer(new.text), split_integer(node.text)
        return Node("lit", digits + suffix)

    own, available = collect_values(term), collect_values(context.function.node)
    pairs = product(own, available.keys() - own.keys())
    for old, new in sorted(pairs, key=lambda pair: (abs(pair[0].bit_length() - pair[1].bit_length()), pair)):
        yield term.rewrite(partial(replace_value, old, available[new]))
