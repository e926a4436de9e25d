"""Nonlinear facts about what the postconditions of a body without loops require of its arguments."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState, is_known
from verulaw.analysis.weakest_preconditions import propagate_postcondition
from verulaw.generators.arithmetic.congruences import format_reduction_calls
from verulaw.generators.induction.lemma_writer import bind_scope
from verulaw.generators.invariants.goals import erase_clauses, expand_definitions
from verulaw.generators.invariants.hints.placement import insert_at_start
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic import products
from verulaw.logic.formulas import build_implication
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import has_bit_operation, is_binary, remove_old
from verulaw.proof.annotation import Annotation
from verulaw.syntax import Node
from verulaw.syntax.views import Binary


def describe_result_arithmetic(context: RuleContext) -> Iterator[Annotation]:
    """Yield, at the start of the body, each path's nonlinear weakest preconditions and facts about their terms."""
    function, scope = context.function, context.scopes.parameters
    if function.mode != "exec" or function.body.find("loop"):
        return
    requires, ensures = (
        expand_definitions(context, erase_clauses(context, clauses), scope)
        for clauses in (context.contract.requires, context.contract.ensures)
    )
    premises = tuple(
        filter(_is_numeric, (context.replace_parameter_copies(term).rewrite(remove_old) for term in requires))
    )
    claims: dict[Node, None] = {}
    for path in SymbolicExecutor(context).execute_block(function.body.children, [SymbolicState()]):
        for postcondition in ensures:
            claim = context.replace_parameter_copies(propagate_postcondition(context, postcondition, path))
            if _is_numeric(claim := claim.rewrite(remove_old)):
                claims[build_implication(filter(_is_numeric, path.conditions), claim)] = None
    elaborate = partial(context.elaborator.elaborate_term, scope=scope)
    calls = [text for claim in claims for text in format_reduction_calls(claim, bind_scope(context, scope))]
    nonlinear = [c for c in claims if products.find_nonlinear_terms(c) and not any(map(_divides_product, c.walk()))]
    terms = dict.fromkeys(node for claim in nonlinear for node in claim.walk() if products.is_nonlinear(node))
    derivations = products.derive_expansion, products.derive_division_facts
    facts = [fact for term in terms for derive in derivations for fact in derive(term)]
    expanded = dict.fromkeys(node for fact in facts for node in fact.claim.walk() if products.is_nonlinear(node))
    facts += [fact for term in expanded if term not in terms for fact in products.derive_commutation(term)]
    whole = nonlinear[: LIMITS.nonlinear_claim_count[0]]
    facts = [*(products.NonlinearFact(claim, premises[: LIMITS.isolated_premise_count]) for claim in whole), *facts]
    assertions = filter(None, (fact.format_assertion(elaborate) for fact in dict.fromkeys(facts)))
    for text in (*dict.fromkeys(calls), *islice(assertions, LIMITS.max_arithmetic_hints)):
        yield insert_at_start(context, text)


def _divides_product(term: Node) -> bool:
    """`nonlinear_arith` seldom terminates on such a term."""
    return (
        is_binary(term, "/", "%")
        and products.is_nonlinear(term)
        and bool(products.find_nonlinear_terms(Binary(term).left))
    )


def _is_numeric(formula: Node) -> bool:
    reads_only_lengths = all(map(is_length, formula.find("call", "method", "quant")))
    return is_known(formula) and not has_bit_operation(formula) and reads_only_lengths
