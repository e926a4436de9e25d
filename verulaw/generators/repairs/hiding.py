"""`hide` for the spec functions whose definitions the solver would otherwise unfold.

It applies to every query of a function, while a `reveal` applies only to that of its loop or of the body.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from verulaw.generators.repairs.context import RewriteContext
from verulaw.generators.repairs.scoping import build_scope
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.graphs import find_reachable
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.annotation_traits import get_hidden_path
from verulaw.proof.elements import ProofElement
from verulaw.proof.rewrite import Option, Rewrite, RewriteTemplate
from verulaw.semantics.call_graph import CallGraph, Reference
from verulaw.syntax import Function, Loop, Node

HIDE_ORIGIN = "hide"


def propose_hides(context: RewriteContext, call_graph: CallGraph) -> Iterator[RewriteTemplate]:
    """A `hide` also applies to `nonlinear_arith` assertions, which are not replayed, so their definitions stay."""
    function, table, body = context.function, context.symbol_table, context.function.verbatim.body
    if not function.in_verus:
        return
    references = call_graph.get_references(function)
    isolated = [node for node in body.find("assert") if node.text]
    isolated_references = (r for r in references if any(node.contains_offset(r.offset) for node in isolated))
    kept = _find_definitions(call_graph, isolated_references)
    hidden = [
        definition
        for definition in _find_definitions(call_graph, references)
        if definition not in kept
        and table.can_unfold(definition, function)
        and table.can_call(definition, function)
        and not (definition.trait or definition.owner.kind == "trait" or definition.has_attribute("opaque", "inline"))
    ]
    loop_bodies = [Loop(loop).body for loop in body.find("loop")]
    for index, definition in enumerate(hidden[: LIMITS.hidden_definition_count]):
        path = context.get_reveal_path(definition)
        # Verus accepts `hide` only before all other statements.
        hide = _build_first_step(function, body, f"hide({path});", index - 1000, HIDE_ORIGIN)
        blocks = [body, *loop_bodies] if loop_bodies and index < LIMITS.revealed_definition_count else []
        reveals = (_build_first_step(function, block, f"reveal({path});", index - 500, "reveal") for block in blocks)
        build_rewrite = partial(_build_rewrite, hide)
        yield RewriteTemplate(build_rewrite(()), hide, tuple((reveal,) for reveal in reveals), build_rewrite)


def propose_local_reveal(context: RewriteContext, element: ProofElement, hides: Sequence[Rewrite]) -> Rewrite | None:
    """Apply `hides`, and reveal their definitions in the assertion `element`, or at the end of that clause's loop."""
    shared = tuple(annotation for hide in hides for annotation in hide.annotations)
    texts = [f"reveal({path});" for path in map(get_hidden_path, shared) if path]
    if element.is_clause and (last := context.find_loop(element.node).body.last_child):
        steps = tuple(context.build_annotation(AnnotationKind.AFTER, last, text, "reveal") for text in texts)
        rewrite = Rewrite("", annotations=steps, additive_form=steps)
    elif element in context.list_assertions():
        rewrite = build_scope(context, element, (), texts)
    else:
        return None
    annotations, additive_form = (*rewrite.annotations, *shared), (*rewrite.additive_form, *shared)
    return Rewrite("locally revealed definition", (), rewrite.replaced, annotations, additive_form)


def _build_rewrite(hide: Annotation, options: Sequence[Option]) -> Rewrite:
    annotations = (hide, *(reveal for (reveal,) in options))
    return Rewrite("hidden definition", annotations=annotations, additive_form=annotations)


def _build_first_step(function: Function, block: Node, text: str, order: int, origin: str) -> Annotation:
    return InsertionPoint.at_start(block).build_annotation(function.file, text, origin, order=order)


def _find_definitions(call_graph: CallGraph, references: Iterable[Reference]) -> list[Function]:
    """Return the spec functions that `references` reach through definitions and contracts, the nearest first."""
    callees = filter(None, (reference.function for reference in references))
    reached = find_reachable(callees, lambda caller: call_graph.get_visible_callees(caller) if caller.file else ())
    return [function for function in reached if function.mode == "spec"]
