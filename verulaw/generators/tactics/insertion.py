"""Positions in the target at which steps can be inserted."""

from collections.abc import Iterator
from dataclasses import dataclass

from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.program_facts import find_enclosing_statement
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.ghost import find_node_path
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node, format_node


@dataclass(frozen=True)
class InsertionPoint:
    kind: AnnotationKind
    start: int
    end: int
    binding: str = ""  # for a TAIL: `name: Type` of the result

    @staticmethod
    def at_node(kind: AnnotationKind, anchor: Node) -> "InsertionPoint":
        return InsertionPoint(kind, anchor.start, anchor.end)

    @staticmethod
    def at_start(block: Node) -> "InsertionPoint":
        match block.children:
            case (first, *_):
                return InsertionPoint.at_node(AnnotationKind.BEFORE, first)
        return InsertionPoint.at_node(AnnotationKind.INSIDE, block)

    @staticmethod
    def at_end(block: Node) -> "InsertionPoint":
        match block.children:
            case (*_, Node("stmt", _, (Node("jump"),)) as last):
                return InsertionPoint.at_node(AnnotationKind.BEFORE, last)
            case (*_, last):
                return InsertionPoint.at_node(AnnotationKind.AFTER, last)
        return InsertionPoint.at_node(AnnotationKind.INSIDE, block)

    @property
    def offset(self) -> int:
        return self.start if self.kind is AnnotationKind.BEFORE else self.end

    def build_annotation(
        self, file: str, text: str, origin: str = "", parent: Annotation | None = None, order: int = 0
    ) -> Annotation:
        return Annotation(self.kind, file, self.start, self.end, text, parent, order, origin)


def find_point_before(context: FunctionContext, start: int, end: int) -> InsertionPoint:
    """Return the point before the statement that contains the span `start..end`."""
    statement = find_enclosing_statement(context, start, end)
    return (
        InsertionPoint.at_node(AnnotationKind.BEFORE, statement)
        if statement
        else InsertionPoint.at_start(context.function.body)
    )


def find_tail_point(context: FunctionContext, value: Node) -> InsertionPoint | None:
    """Return the point that follows `value` and names it as the result, if `value` is a tail expression of the body."""
    result, function = context.contract.result, context.function
    if function.mode != "exec" or result.kind != "bind" or result.text in context.scopes.get_scope_at(value.start):
        return None
    if not any((tail.start, tail.end) == (value.start, value.end) for tail in _iter_tails(function.body)):
        return None
    return InsertionPoint(
        AnnotationKind.TAIL, value.start, value.end, f"{result.text}: {format_node(function.result_type)}"
    )


def _iter_tails(node: Node) -> Iterator[Node]:
    match node:
        case Node("block", _, (*_, Node("stmt", "", (tail,)))) | Node("arm", _, (*_, tail)):
            yield from _iter_tails(tail)
        case Node("if" | "match", _, (_, *branches)):
            yield from (tail for branch in branches for tail in _iter_tails(branch))
        case _ if node and node.kind not in ("block", "jump", "loop"):
            yield node


def get_scope(context: FunctionContext, point: InsertionPoint) -> Scope:
    """Return the variables that a step at `point` may use."""
    scopes, body = context.scopes, context.function.body
    node, scope = body, scopes.parameters
    for inner in find_node_path(body, point.start, point.end)[1:]:
        if (
            (node.start, node.end) == (point.start, point.end)
            and point.kind is not AnnotationKind.INSIDE
            and node is not body
        ):
            break
        node, scope = next(pair for pair in scopes.get_scoped_children(node, scope) if pair[0] is inner)
    if node.kind == "assert_all" and point.kind is AnnotationKind.INSIDE:
        *_, (node, scope) = scopes.get_scoped_children(node, scope)
    if point.kind is AnnotationKind.TAIL:
        return {**scope, context.contract.result.text: scopes.resolve_type(context.function.result_type)}
    return scopes.extend_scope_by_statement(node, scope) if point.kind is AnnotationKind.AFTER else scope
