"""The equalities with which the solver proves the quantified candidates of the `continuations` template."""

from collections.abc import Iterator
from functools import partial

from verulaw.generators.invariants.goals import compute_goals
from verulaw.generators.invariants.hints.placement import (
    insert_after_loop,
    insert_at_end,
    insert_at_head,
    insert_before_jumps,
    insert_before_loop,
)
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import format_assertions
from verulaw.generators.invariants.templates.continuations import TEMPLATE, Reader, find_readers
from verulaw.logic.terms import build_quantifier
from verulaw.proof.annotation import Annotation
from verulaw.syntax import format_node
from verulaw.syntax.terms import build_term, make_fresh_name

# `$0` is the output, `$1` the continuation, and `$2` the output at the loop head.
_ENTRY_CLAIM = "#[trigger] ($0 + $1) == $1"
_STEP_CLAIMS = (
    "#[trigger] ($0 + $1) == $2 + ($0.skip($2.len()) + $1)",
    "(#[trigger] ($0.skip($2.len()) + $1)).skip($0.len() - $2.len()) == $1",
)


def regroup_continuations(loop: LoopContext) -> Iterator[Annotation]:
    """Move what the code appends to the output into the continuation, where the reader's definition removes it."""
    if all(clause.template != TEMPLATE for clause in loop.clauses.values()):
        return
    formulas = (*loop.candidates, *compute_goals(loop))
    readers = [reader for formula in formulas for reader in find_readers(loop, formula, is_prefix=False)]
    for reader in {reader.output: reader for reader in readers}.values():
        yield from _regroup_iteration(loop, reader)
    splits = (build_term("$0 == $1 + $0.skip($1.len())", reader.argument, reader.output) for reader in readers)
    yield from (insert_after_loop(loop, text) for text in format_assertions(splits, loop.elaborate_after_loop))


def _regroup_iteration(loop: LoopContext, reader: Reader) -> Iterator[Annotation]:
    context, type_ = loop.context, reader.spec.parameters[reader.variable]
    if not (view := loop.elaborate_term(reader.output, type_)):
        return
    rest, snapshot = make_fresh_name("rest", context.used_names), context.reserve_fresh_name("previous_output")
    entry_claim, *step_claims = (
        build_quantifier("forall", {rest: type_}, build_term(template, reader.output, rest, snapshot))
        for template in (_ENTRY_CLAIM, *_STEP_CLAIMS)
    )
    yield from (insert_before_loop(loop, text) for text in format_assertions([entry_claim], loop.elaborate_term))
    yield from insert_at_head(loop, f"let {snapshot} = {format_node(view)};")[:1]
    for text in format_assertions(step_claims, partial(loop.elaborate_term, scope={snapshot: type_})):
        yield insert_at_end(loop, text)
        yield from insert_before_jumps(loop, text, "break", "continue")
