"""The locations of hints, and the instances of a candidate that they are about."""

from verulaw.analysis.program_facts import find_enclosing_statement
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.logic.algebra import add_constant
from verulaw.logic.formulas import GuardedQuantifier
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import Node
from verulaw.syntax.terms import substitute_names


def insert_at_head(loop: LoopContext, text: str, order: int = 0) -> list[Annotation]:
    """Return the step `text` at the start of the body, where variables have their values from the loop head."""
    return [
        loop.context.build_annotation(AnnotationKind.BEFORE, statement, text, order=order)
        for statement in loop.head_statements
    ]


def insert_at_start(context: RuleContext, text: str, order: int = 0) -> Annotation:
    """Return the step `text` at the start of the target's body."""
    return insert_at_point(context, InsertionPoint.at_start(context.function.body), text, order)


def insert_at_end(loop: LoopContext, text: str) -> Annotation:
    return insert_at_point(loop.context, InsertionPoint.at_end(loop.syntax.body), text)


def insert_at_point(context: RuleContext, point: InsertionPoint, text: str, order: int = 0) -> Annotation:
    return point.build_annotation(context.function.file, text, order=order)


def insert_before_loop(loop: LoopContext, text: str) -> Annotation:
    return loop.context.build_annotation(AnnotationKind.BEFORE, find_loop_statement(loop), text)


def insert_after_loop(loop: LoopContext, text: str) -> Annotation:
    return loop.context.build_annotation(AnnotationKind.AFTER, find_loop_statement(loop), text)


def insert_before_jumps(loop: LoopContext, text: str, *keywords: str) -> list[Annotation]:
    """Return the step `text` before each jump in `loop` that starts with one of `keywords`."""
    context, jumps = loop.context, (jump for jump in loop.node.find("jump") if jump.text in keywords)
    statements = (find_enclosing_statement(context, jump.start, jump.end) for jump in jumps)
    return [context.build_annotation(AnnotationKind.BEFORE, statement, text) for statement in statements]


def find_loop_statement(loop: LoopContext) -> Node:
    return find_enclosing_statement(loop.context, loop.node.start, loop.node.end)


def instantiate_candidate(loop: LoopContext, candidate: Node) -> list[Node]:
    """Return the instances of a quantifier over one variable at the current and the previous index, or `candidate`."""
    quantified = GuardedQuantifier.from_formula(candidate)
    if not quantified or len(quantified.variables) > 1:
        return [candidate]
    indices = [
        index
        for counter in loop.counters[:1]
        for index in (counter.term, add_constant(counter.term, -counter.direction))
    ]
    return [substitute_names(quantified.claim, {quantified.variables[0]: index}) for index in indices]
