"""The spec functions on which the target's obligations depend."""

from collections.abc import Iterator
from functools import lru_cache

from verulaw.generators.enumeration.operators import walk_with_scopes
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.elaboration import Elaborator
from verulaw.logic.terms import APPLICATIONS
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import Function, Node


@lru_cache(maxsize=8)
def find_used_definitions(context: RuleContext) -> list[Function]:
    """Return the unfoldable spec functions that the contract, the body and its callees' preconditions reach.

    The nearest come first. vstd's functions are omitted.
    """
    target, table, elaborator = context.function, context.symbol_table, context.elaborator
    result_type = elaborator.get_result_type()
    scope = {**context.scopes.parameters, **elaborator.bind_pattern(context.contract.result, result_type)}
    clauses = (*context.contract.ensures, *context.contract.requires)
    level = [callee for clause in clauses for callee in _find_callees(elaborator, clause, scope)]
    level += _find_callees(context.scopes, target.body, context.scopes.parameters)
    reached = {target: None}
    for _ in range(LIMITS.used_definition_depth):
        functions = [function for function in dict.fromkeys(level) if function not in reached and not function.in_vstd]
        reached |= dict.fromkeys(functions)
        level = []
        for function in functions[: LIMITS.used_definition_width]:
            inferrer = Elaborator(table, function)
            for formula in [function.body] if function.mode == "spec" else function.get_clauses("requires"):
                level += _find_callees(inferrer, formula, inferrer.parameters)
    return [function for function in reached if function.mode == "spec" and table.can_unfold(function, target)]


def collect_specification(context: RuleContext) -> list[Node]:
    """Return the target's contract clauses and the bodies of `find_used_definitions`, as they are written."""
    bodies = (function.body for function in find_used_definitions(context))
    return [*context.contract.ensures, *context.contract.requires, *bodies]


def _find_callees(inferrer: TypeInferrer, formula: Node, scope: Scope) -> Iterator[Function]:
    for node, inner_scope in walk_with_scopes(inferrer, formula, scope):
        call = Node("method", "view", node.children) if node.kind == "view" else node
        if call.kind in APPLICATIONS and (callee := inferrer.resolve_callee(call, inner_scope)):
            yield callee
