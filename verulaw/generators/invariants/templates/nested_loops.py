"""Nested loops visit pairs in order, so an outer invariant about the completed rows extends to the current row."""

from collections.abc import Iterator
from dataclasses import replace as replace_fields
from itertools import product

from verulaw.generators.invariants.loop_context import Counter, LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.logic.algebra import add_constant
from verulaw.logic.formulas import GuardedQuantifier, build_disjunction, get_disjuncts, orient_inequality
from verulaw.logic.terms import is_binary
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_name, rename_binders, replace_terms
from verulaw.syntax.views import Binary

TEMPLATE = Template("nested", needs_tactics=True, refines_outer_loop=True)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    for outer in loop.outer_loops[-1:]:
        for row, column, candidate in product(outer.bounded_counters[:1], loop.bounded_counters[:1], outer.candidates):
            is_searched = outer.clauses[candidate].template.weakens_goal and loop.node.find("jump", "try")
            for node in candidate.find("quant") if loop.is_modified(candidate) or is_searched else ():
                quantified = GuardedQuantifier.from_formula(rename_binders(node, loop.scope))
                if quantified and len(quantified.variables) > 1:
                    extensions = _extend_to_current_row(quantified, row.term, column)
                    yield from (replace_terms(candidate, {node: extension.to_formula()}) for extension in extensions)


def _extend_to_current_row(quantified: GuardedQuantifier, row: Node, column: Counter) -> Iterator[GuardedQuantifier]:
    """Turn a guard `a < i` into `a < i || a == i && b < j`. One loop further in, `b < j` is extended likewise."""
    variables, guards = list(map(make_name, quantified.variables)), quantified.guards
    forms = ["$0 < $1"] if column.direction > 0 else ["$1 <= $0", "$1 < $0"]
    for index, guard in enumerate(guards):
        last_case = get_disjuncts(guard)[-1]
        has_prefix = is_binary(last_case, "&&")
        bound = orient_inequality(Binary(last_case).right if has_prefix else last_case)
        if not is_binary(bound, "<", "<=") or row not in bound.walk() or {*bound.children}.isdisjoint(variables):
            continue
        current_row = build_term(
            "$0 == $1", Binary(bound).left, add_constant(Binary(bound).right, int(bound.text == "<="))
        )
        if has_prefix:
            current_row = build_term("$0 && $1", Binary(last_case).left, current_row)
        for variable, form in product(variables, forms):
            if variable not in guard.walk():
                extended = build_disjunction(
                    [guard, build_term("$0 && $1", current_row, build_term(form, variable, column.term))]
                )
                yield replace_fields(quantified, guards=(*guards[:index], extended, *guards[index + 1 :]))
