"""Lemma calls that remove inner reductions from nested remainders.

The guard keeps every assertion of the user, with its prover. A failing `nonlinear_arith` assertion therefore gets, in
its own `by` block, a call of a new lemma that states its claim.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from verulaw.generators.induction.lemma_writer import Conjecture, LemmaWriter, bind_scope
from verulaw.generators.induction.schemes import InductionScheme, LemmaStatement
from verulaw.generators.protocol import FailedObligation
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.insertion import InsertionPoint, get_scope
from verulaw.logic.algebra import get_integer_value, simplify_sums, to_polynomial
from verulaw.logic.formulas import get_conjuncts, orient_inequality
from verulaw.logic.terms import is_binary
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.syntax import Node, format_node
from verulaw.syntax.terms import build_term, get_free_names
from verulaw.syntax.views import Binary

# By operator: the lemma for two reduced operands, and the one for a reduced right operand.
REDUCTION_LEMMAS = {
    "+": ("lemma_add_mod_noop", "lemma_add_mod_noop_right"),
    "-": ("lemma_sub_mod_noop", "lemma_sub_mod_noop_right"),
    "*": ("lemma_mul_mod_noop", "lemma_mul_mod_noop_right"),
}
LemmaCall = tuple[str, tuple[Node, ...]]


def complete_nonlinear_assertions(context: RuleContext, failures: Sequence[FailedObligation]) -> Iterator[Annotation]:
    """Complete the assertions that have `failures`, and one that is the whole body: its failure can take a minute."""
    body = context.function.body
    for assertion in body.find("assert"):
        has_failed = any(failure.start < assertion.end and assertion.start < failure.end for failure in failures)
        is_whole_body = [statement.children for statement in body.children] == [(assertion,)]
        if assertion.text == "nonlinear_arith" and (has_failed or is_whole_body):
            yield from _complete_assertion(context, assertion, assertion.start)


@lru_cache(maxsize=64)
def _complete_assertion(context: RuleContext, assertion: Node, _offset: int) -> list[Annotation]:
    """Return the lemma and its call. The cache gives each round the same lemma name; `_offset` is part of its key."""
    claim, clause_list, proof = assertion.children
    scope = get_scope(context, InsertionPoint.at_node(AnnotationKind.BEFORE, assertion))
    premises = (premise for clause in clause_list.children for premise in clause.children)
    claim, *erased = (context.elaborator.erase_coercions(term, scope) for term in (claim, *premises))
    bounds = [orient_inequality(conjunct) for premise in erased for conjunct in get_conjuncts(premise)]
    moduli = {Binary(term).right for term in claim.walk() if is_binary(term, "%")}
    variables = sorted(frozenset().union(*map(get_free_names, (claim, *bounds))) & scope.keys())
    parameters = {variable: scope[variable] for variable in variables}
    calls = tuple(format_reduction_calls(claim, bind_scope(context, parameters)))
    if proof.children or not calls or not all(_is_positive(modulus, bounds) for modulus in moduli):
        return []
    statement = LemmaStatement(parameters, tuple(bounds), (claim,))
    lemma = LemmaWriter(context, Conjecture("reduction", statement, InductionScheme((), ()), steps=calls))
    call, steps = lemma.format_call({}, bind_scope(context, scope)), lemma.build_annotations()
    return [*steps, context.build_annotation(AnnotationKind.INSIDE, assertion, call)] if call and steps else []


def format_reduction_calls(formula: Node, elaborate: Callable[[Node, Node], Node | None]) -> Iterator[str]:
    """Yield calls which show that each remainder in the erased `formula` is that of its dividend without reductions."""
    remainders = (term.children for term in formula.walk() if is_binary(term, "%"))
    for lemma, arguments in dict.fromkeys(call for pair in remainders for call in derive_reductions(*pair)):
        yield from format_division_call(lemma, [elaborate(argument, types.INT) for argument in arguments])


def format_division_call(lemma: str, arguments: Sequence[Node | None]) -> Iterator[str]:
    """Yield the call of `lemma` in vstd's `div_mod`, unless one of `arguments` could not be elaborated."""
    if all(arguments):
        yield f"vstd::arithmetic::div_mod::{lemma}({', '.join(map(format_node, filter(None, arguments)))});"


def _is_positive(modulus: Node, bounds: list[Node]) -> bool:
    """The calls cannot be pruned from the separate query, so their precondition must be evident."""
    lower_bounds = (Binary(bound) for bound in bounds if is_binary(bound, "<", "<=") and Binary(bound).right == modulus)
    minimums = ((get_integer_value(bound.left), bound.operator == "<") for bound in lower_bounds)
    return bool(get_integer_value(modulus)) or any(
        low is not None and low + is_strict > 0 for low, is_strict in minimums
    )


def derive_reductions(dividend: Node, modulus: Node) -> Iterator[LemmaCall]:
    """Yield calls which show that the inner reductions by `modulus` do not change `dividend % modulus`."""
    if not is_binary(dividend, *REDUCTION_LEMMAS) or remove_reductions(dividend, modulus) == dividend:
        return
    if modulus in to_polynomial(plain := remove_reductions(dividend, modulus)).atoms:  # it keeps a difference positive
        yield "lemma_mod_add_multiples_vanish", (simplify_sums(build_term("$0 - $1", plain, modulus)), modulus)
    both_lemma, right_lemma = REDUCTION_LEMMAS[dividend.text]
    left, right = dividend.children
    plain_left, plain_right = (remove_reductions(operand, modulus) for operand in (left, right))
    is_left_reduced, is_right_reduced = (_is_reduction(operand, modulus) for operand in (left, right))
    if is_right_reduced and left == plain_left:
        yield right_lemma, (left, plain_right, modulus)
        return
    yield both_lemma, (plain_left, plain_right, modulus)
    if is_left_reduced and not is_right_reduced:
        yield right_lemma, (left, right, modulus)
    elif not is_left_reduced:
        yield both_lemma, (left, right, modulus)
        if is_right_reduced:
            yield "lemma_mod_twice", (Binary(right).left, modulus)
    for operand in (left, right):
        yield from derive_reductions(operand, modulus)


def _is_reduction(term: Node, modulus: Node) -> bool:
    return is_binary(term, "%") and Binary(term).right == modulus


def remove_reductions(term: Node, modulus: Node) -> Node:
    if _is_reduction(term, modulus):
        return remove_reductions(Binary(term).left, modulus)
    if is_binary(term, *REDUCTION_LEMMAS):
        return term.with_children(remove_reductions(operand, modulus) for operand in term.children)
    return term
