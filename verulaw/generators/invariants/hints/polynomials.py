"""Hints for invariants that equate polynomials: tracked quotients, weighted sums of digits, and powers."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations

from verulaw.analysis.symbolic_execution import SymbolicState
from verulaw.generators.arithmetic.congruences import format_division_call
from verulaw.generators.arithmetic.powers import is_power, is_vstd_power, write_power_steps
from verulaw.generators.invariants.goals import compute_goals, unfold_recursive_call
from verulaw.generators.invariants.hints.placement import (
    find_loop_statement,
    insert_after_loop,
    insert_at_head,
    insert_before_loop,
    instantiate_candidate,
)
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import format_assertions
from verulaw.generators.invariants.templates import quotients
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.limits import LIMITS
from verulaw.logic import products
from verulaw.logic.algebra import Polynomial, simplify_sums, sort_sum, to_polynomial
from verulaw.logic.sequences import Slice, expand_lengths, find_slice_identities, read_element
from verulaw.logic.terms import build_cast, get_arguments, is_binary, is_method_call
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, replace_terms
from verulaw.syntax.views import Binary

_RING_OPERATORS = ("+", "-", "*")


def describe_powers(loop: LoopContext) -> Iterator[Annotation]:
    """Yield the steps about vstd's `pow` for the entry, the preservation and the exit of the candidates."""
    context = loop.context
    instances = (instance for c in loop.candidates for instance in instantiate_candidate(loop, c)[:1])
    claims = [c for c in instances if loop.is_modified(c) and any(is_power(context, n, loop.scope) for n in c.walk())]
    if not claims:
        return
    equations = (Binary(claim) for claim in claims if is_binary(claim, "=="))
    definitions = {equation.left: equation.right for equation in equations if equation.left in loop.write_set}
    following = [replace_terms(value, definitions) for claim in claims for value in loop.get_next_values(claim)]
    statement, goals = find_loop_statement(loop), compute_goals(loop)
    entry_claims = filter(None, map(loop.get_entry_value, claims))
    before, after = (InsertionPoint.at_node(kind, statement) for kind in (AnnotationKind.BEFORE, AnnotationKind.AFTER))
    yield from write_power_steps(context, entry_claims, loop.scope, loop.elaborate_term, before)
    for first in loop.head_statements:
        head = InsertionPoint.at_node(AnnotationKind.BEFORE, first)
        yield from write_power_steps(context, [*following, *claims, *goals], loop.scope, loop.elaborate_term, head)
    yield from write_power_steps(context, claims, loop.scope, loop.elaborate_after_loop, after)


def describe_tracked_divisions(loop: LoopContext) -> Iterator[Annotation]:
    """Show that the tracking variables are the quotient and the remainder, and bound the quotient by a cofactor."""
    is_tracked = any(loop.clauses[candidate].template is quotients.TEMPLATE for candidate in loop.candidates)
    for division in quotients.find_tracked_divisions(loop) if is_tracked else ():
        arguments = division.dividend, division.divisor, division.quotient, division.remainder
        converse = "lemma_fundamental_div_mod_converse"
        texts = list(format_division_call(converse, [loop.elaborate_term(term, types.INT) for term in arguments]))
        facts = []
        for factor, cofactor in permutations(division.dividend.children) if is_binary(division.dividend, "*") else ():
            claim = build_term("$0 < $1 && 0 < $2 ==> $3 < $2", factor, division.divisor, cofactor, division.quotient)
            if loop.is_modified(factor):
                facts.append(products.NonlinearFact(claim, (division.equation, division.bounds)))
        for term in loop.entry.values.values():  # the whole and the fractional part of an increment
            if is_binary(term, "/") and Binary(term).right == division.divisor and not loop.is_modified(term):
                operands = [loop.elaborate_term(operand, types.INT) for operand in term.children]
                texts += format_division_call("lemma_fundamental_div_mod", operands)
                facts += products.derive_commutation(build_term("$0 * $1", division.divisor, term))
        texts += filter(None, (fact.format_assertion(loop.elaborate_term) for fact in facts))
        yield from (step for text in texts for step in insert_at_head(loop, text))
        for text in format_division_call(converse, [loop.elaborate_after_loop(term, types.INT) for term in arguments]):
            yield insert_after_loop(loop, text)


def preserve_polynomial_equations(loop: LoopContext) -> Iterator[Annotation]:
    """Reduce the preservation of an unproved nonlinear equation to a smaller equation, which the code establishes.

    If an iteration changes the difference of the two sides by `weight * rest`, the step says that `rest == 0` suffices.
    """
    unproved = (candidate for candidate in loop.list_unproved_candidates() if is_binary(candidate, "=="))
    head_texts, entry_claims = list[str | None](), list[Node]()
    for equation in (c for c in unproved if loop.clauses[c].template.weakens_goal and loop.is_modified(c)):
        if any(is_vstd_power(loop.context, call, loop.scope) for call in equation.find("call")):
            continue
        original = build_term("$0 - $1", *equation.children)
        current = _unfold_calls(loop, original, None)
        polynomial = to_polynomial(current)
        if polynomial.degree < 2:
            continue
        for path in loop.iteration_paths:
            following = _unfold_calls(loop, _evaluate_atoms(original, path), set(current.find("call")))
            change = to_polynomial(following) - polynomial
            rest = _remove_common_factors(change)
            if any(atom in polynomial.atoms for atom in rest.atoms if atom.kind == "call"):
                continue
            sides = (side.to_term() for side in rest.split_by_sign())
            form = "$2 == $3 ==> $0 == $1" if rest.terms else "$0 == $1"
            fact = products.NonlinearFact(build_term(form, following, current, *sides))
            head_texts.append(fact.format_assertion(loop.elaborate_term) if following != current else None)
        entry_state = SymbolicState(loop.entry_values)
        starts = (_evaluate_atoms(term, entry_state) for term in products.find_nonlinear_terms(current))
        entry_claims += [build_term("$0 == $1", term, sort_sum(term)) for term in starts if not loop.is_modified(term)]
    for text in list(dict.fromkeys(filter(None, head_texts)))[: LIMITS.max_arithmetic_hints]:
        yield from insert_at_head(loop, text, order=1)
    nontrivial = (claim for claim in entry_claims if len(set(claim.children)) > 1)
    yield from (insert_before_loop(loop, text) for text in format_assertions(nontrivial, loop.elaborate_term))


def _evaluate_atoms(term: Node, state: SymbolicState) -> Node:
    """Return the value of `term` in `state`. Products are not simplified, since the solver matches them by shape."""
    if is_binary(term, *_RING_OPERATORS):
        return term.with_children([_evaluate_atoms(operand, state) for operand in term.children])
    return state.evaluate_term(term)


def _unfold_calls(loop: LoopContext, term: Node, final_calls: set[Node] | None) -> Node:
    """Unfold the recursive calls in `term` down to `final_calls`; if that is None, only those on a `push`."""

    def unfold_call(depth: int, node: Node) -> Node:
        if is_binary(node, *_RING_OPERATORS):
            return node.with_children(list(map(partial(unfold_call, depth), node.children)))
        node = _simplify_reads(loop, node)
        if node.kind != "call" or not depth or not loop.is_modified(node):
            return node
        has_push = any(is_method_call(argument, "push") for argument in get_arguments(node))
        is_final = not has_push if final_calls is None else node in final_calls
        body = node if is_final else unfold_recursive_call(loop, node)
        return node if body == node or body.find("if") else unfold_call(depth - 1, body)

    return unfold_call(LIMITS.loop_fuel, term)


def _simplify_reads(loop: LoopContext, term: Node) -> Node:
    """Simplify the slices, lengths and last elements in `term`, and replace each moving integer by its alias."""

    def simplify_node(node: Node) -> Node:
        match node:
            case Node("method", "last", (Node("method", "push", (sequence, element)),)):
                return _restore_truncation(loop, sequence, element)
            case Node("method", "last", (sequence,)) if part := Slice.from_term(sequence):
                return simplify_sums(build_term("$0[$1 - 1]", part.base, part.end))
            case Node("index", _, (Node("method", "push", (sequence, element)), index)):
                is_last = index == _simplify_reads(loop, build_term("$0.len()", sequence))
                return _restore_truncation(loop, sequence, element) if is_last else node
            case Node("index", _, (sequence, index)) if Slice.from_term(sequence):
                return read_element(sequence, index)
        return node

    for sequence, simpler in find_slice_identities(term):
        term = replace_terms(term, {sequence: simpler})
    aliases = {alias: other for alias, other in loop.aliases.items() if loop.is_modified(other)}
    return simplify_sums(replace_terms(expand_lengths(term), aliases)).rewrite(simplify_node)


def _restore_truncation(loop: LoopContext, sequence: Node, element: Node) -> Node:
    """An erased term has no casts, so add one if `element` exceeds the element type of `sequence` in a sample."""
    type_ = loop.infer_type(build_term("$0[0]", sequence))
    bounds = types.get_integer_bounds(type_)
    fits = not bounds or loop.continuing_states.is_consistent_with(build_term("$0 <= $1", element, bounds[1]))
    return element if fits else build_cast(element, type_)


def _remove_common_factors(polynomial: Polynomial) -> Polynomial:
    """Return `polynomial` divided by the calls that are factors of all its monomials."""
    common = [a for a in polynomial.atoms if a.kind == "call" and all(m.count(a) == 1 for m in polynomial.terms)]
    return Polynomial((tuple(f for f in monomial if f not in common), c) for monomial, c in polynomial.terms.items())
