"""The formula of an enumerated clause, with the conditions under which its reads are defined."""

from verulaw.generators.enumeration.clauses import EnumeratedClause
from verulaw.generators.enumeration.domains import Domain
from verulaw.logic.formulas import build_conjunction, build_implication, get_conjuncts
from verulaw.logic.terms import build_quantifier, is_binary
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term
from verulaw.syntax.views import Binary


def build_clause_formula(domain: Domain, clause: EnumeratedClause) -> Node:
    """A condition that the other guards imply is omitted, or claimed if it is about a computed index or key."""
    table, list_conditions = domain.table, domain.reads.list_definedness_conditions
    guards, claims = get_conjuncts(clause.index_range.formula), list[Node]()
    rows = table.reachable_rows & clause.index_range.true_rows
    for literal in (*clause.premises, clause.conclusion):
        for condition in list_conditions(literal.formula):
            true_rows = table.build_literal(condition).true_rows
            if rows & ~true_rows or _is_first_bound(domain, condition, guards):
                guards.append(condition)
                rows &= true_rows
            elif condition not in guards and _is_about_read(condition):
                claims.append(condition)
        if literal is not clause.conclusion:
            guards.append(literal.formula)
            rows &= literal.true_rows
    bounds = [
        guard
        for variable in domain.indices
        for guard in (build_term("0 <= $0", variable), *guards)
        if variable in guard.children and is_binary(guard, "<", "<=")
    ]
    body = build_implication([*bounds, *guards], build_conjunction([*claims, clause.conclusion.formula]))
    return build_quantifier("forall", table.variables, body) if table.variables else body


def _is_first_bound(domain: Domain, condition: Node, guards: list[Node]) -> bool:
    """The indices of a table end at the longest sequence, which therefore seems to bound them without a guard."""
    bounded = {Binary(guard).left for guard in guards if is_binary(guard, "<")}
    return is_binary(condition, "<") and Binary(condition).left in {*domain.indices} - bounded


def _is_about_read(condition: Node) -> bool:
    return not is_binary(condition, "<", "<=") or any(
        side.kind in ("index", "arrow", "field") for side in condition.children
    )
