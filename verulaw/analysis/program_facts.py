"""What the code that dominates a program point establishes.

The facts refer to nodes of the source, so each client translates them into its own terms. A fact held at its `offset`;
`is_stable` says whether it must still hold at the program point.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.write_sets import find_modified_variables
from verulaw.logic.formulas import TRUE
from verulaw.logic.terms import is_old_call
from verulaw.proof.ghost import find_node_path
from verulaw.syntax import NONE, Loop, Node
from verulaw.syntax.terms import get_free_names
from verulaw.syntax.views import Arm, AssertForall, If, IfLet, Match, Quantifier


@dataclass(frozen=True)
class Execution:
    """`statement` ran to its end. The facts that it establishes follow this one."""

    statement: Node
    offset: int


@dataclass(frozen=True)
class Assumption:
    """`expression` had the value `is_true`: a branch condition, a loop guard, an assertion or an `assume`."""

    expression: Node
    is_true: bool
    offset: int


@dataclass(frozen=True)
class Binding:
    """`value` was evaluated and stored in `target`: a `let` pattern, an assigned place, or NONE if it was dropped."""

    target: Node
    value: Node
    offset: int


@dataclass(frozen=True)
class PatternMatch:
    """`value` was evaluated and matched `pattern`, in a match arm, an `if let` or a `while let`."""

    pattern: Node
    value: Node
    offset: int


@dataclass(frozen=True)
class LoopSummary:
    """The invariants of `loop` held, at the start of its body if `is_inside` and otherwise after it."""

    loop: Loop
    is_inside: bool
    offset: int


Fact = Execution | Assumption | Binding | PatternMatch | LoopSummary


def collect_facts(context: FunctionContext, start: int, end: int, offset: int | None = None) -> Iterator[Fact]:
    """Yield, in execution order, the facts on the way from the function's entry to the node that spans `start..end`.

    A statement counts if it ends by `offset`, which defaults to `start`. The preconditions are not included.
    """
    offset = start if offset is None else offset
    for parent, child in pairwise(find_node_path(context.function.body, start, end)):
        if parent.kind == "block":
            for statement in parent.children:
                if statement.end <= offset:
                    yield Execution(statement, statement.end)
                    yield from _collect_statement_facts(statement, statement.end)
        elif parent.kind == "if" and child is not (branch := If(parent)).condition:
            yield from _assume_condition(branch.condition, child is branch.then_branch, child.start)
        elif parent.kind == "match" and child.kind == "arm":
            yield PatternMatch(Arm(child).pattern, Match(parent).scrutinee, child.start)
        elif parent.kind == "loop" and child is (loop := Loop(parent)).body:
            yield LoopSummary(loop, True, child.start)
            if loop.keyword == "while":
                yield from _assume_condition(loop.head, True, child.start)
        elif parent.kind == "assert_all" and AssertForall(parent).conclusion:
            yield Assumption(Quantifier(AssertForall(parent).quantifier).body, True, child.start)


def _assume_condition(condition: Node, is_true: bool, offset: int) -> Iterator[Fact]:
    if condition.kind != "iflet":
        yield Assumption(condition, is_true, offset)
    elif is_true:
        yield PatternMatch(IfLet(condition).pattern, IfLet(condition).operand, offset)


def _collect_statement_facts(statement: Node, offset: int) -> Iterator[Fact]:
    match statement:
        case Node("let", _, (Node("modified", _, (pattern, *_)) | pattern, _, value, _)) if value:
            yield Binding(pattern, value, offset)
        case Node("stmt", _, (expression,)):
            yield from _collect_expression_facts(expression, offset)


def _collect_expression_facts(expression: Node, offset: int) -> Iterator[Fact]:
    match expression:
        case Node("assert", _, (condition, _, _)) | Node("call", _, (Node("name", "assume"), condition)):
            yield Assumption(condition, True, offset)
        case Node("block", "proof", statements):
            for statement in statements:
                yield from _collect_statement_facts(statement, offset)
        case Node("loop"):
            yield LoopSummary(Loop(expression), False, offset)
        case Node("if", _, (condition, Node("block", _, (*_, Node("stmt", _, (Node("jump"),)))), Node("none"))):
            yield from _assume_condition(condition, False, offset)
        case Node("assign", "=", (target, value)):
            yield Binding(target, value, offset)
        case Node("call" | "method"):
            yield Binding(NONE, expression, offset)


def is_stable(context: FunctionContext, formula: Node, start: int, end: int) -> bool:
    """Return whether `formula`, which held at the offset `start` (0 for the function's entry), still holds at `end`.

    After the entry, `old(..)` in a formula may stand for the state before a call, so such a formula is not stable.
    """
    current_names = get_free_names(formula.rewrite(lambda node: TRUE if is_old_call(node) else node))
    if start and any(map(is_old_call, formula.walk())):
        return False
    return current_names.isdisjoint(find_modified_variables(context, start, end))


def find_enclosing_statement(context: FunctionContext, start: int, end: int) -> Node:
    """Return the innermost statement or match arm body that contains the span `start..end`, or NONE."""
    for parent, child in reversed(list(pairwise(find_node_path(context.function.body, start, end)))):
        if parent.kind == "block" or (parent.kind == "arm" and child is Arm(parent).body):
            return child
    return NONE
