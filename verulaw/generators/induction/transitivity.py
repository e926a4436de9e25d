"""Lemmas that extend an order between neighbouring elements, or between parents and children, to distant elements."""

from collections.abc import Iterator, Sequence

from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.induction.chains import describe_chain
from verulaw.generators.induction.lemma_writer import Conjecture, LemmaWriter, bind_scope
from verulaw.generators.induction.quantification import AppliedLemma, format_forall_header
from verulaw.generators.induction.recursion import sample_states
from verulaw.generators.induction.schemes import InductionScheme, LemmaStatement
from verulaw.generators.invariants.goals import expand_definitions
from verulaw.generators.invariants.loop_model import get_spec_type
from verulaw.generators.rule_context import RuleContext
from verulaw.logic.algebra import add_constant, simplify_sums, to_polynomial
from verulaw.logic.formulas import GuardedQuantifier, build_implication, split_clauses
from verulaw.logic.terms import COMPARISONS, build_quantifier, is_binary
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    make_fresh_name,
    make_name,
    make_number,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import Index


def close_step_relations(context: RuleContext, facts: Sequence[Node]) -> Iterator[AppliedLemma]:
    """For each fact that relates `s[i]` to `s[g(i)]`, yield a lemma and the assertion that applies it."""
    for fact in facts:
        yield from list(_close_transitive_relations(context, fact)) or describe_chain(context, fact, facts)


def _close_transitive_relations(context: RuleContext, fact: Node) -> Iterator[AppliedLemma]:
    if not (quantified := GuardedQuantifier.from_forall(fact, 1)):
        return
    [variable] = quantified.variables
    scope = {**context.scopes.parameters, variable: types.INT}
    for relation in expand_definitions(context, split_clauses([quantified.claim]), scope):
        reads = dict.fromkeys(r for r in relation.find("index") if variable in get_free_names(Index(r).index))
        sequences = {Index(read).operand for read in reads}
        if len(reads) == 2 and len(sequences) == 1 and is_binary(relation, "==", *COMPARISONS):
            yield from _close_relation(context, fact, quantified, relation, list(reads))


def _close_relation(
    context: RuleContext, fact: Node, quantified: GuardedQuantifier, relation: Node, reads: Sequence[Node]
) -> Iterator[AppliedLemma]:
    elaborator, scope, [variable] = context.elaborator, context.scopes.parameters, quantified.variables
    own, neighbour = sorted(reads, key=lambda read: Index(read).index != make_name(variable))
    sequence, neighbour_index = neighbour.children
    if Index(own).index != make_name(variable) or variable in get_free_names(sequence):
        return
    items, lower, upper = (make_name(make_fresh_name(name, {*scope, variable})) for name in ("items", "lower", "upper"))
    offset = (to_polynomial(neighbour_index) - to_polynomial(make_name(variable))).constant
    earlier, later = (own, neighbour) if offset == 1 else (neighbour, own)
    predecessor = add_constant(upper, -1) if offset == 1 else substitute_names(neighbour_index, {variable: upper})
    # A predicate may read the sequence through its owner, which then becomes the parameter.
    subject = sequence if sequence in quantified.claim.walk() else make_name(get_root_name(sequence))
    abstraction = {subject: items}
    hypothesis = replace_terms(fact, abstraction)
    parameters = {items.text: get_spec_type(elaborator.infer_type(subject, scope))}
    parameters |= {v: get_spec_type(scope[v]) for v in sorted(get_free_names(hypothesis) & scope.keys())}
    # The end of the range is that of the fact, which may be less than the length.
    last_step = {variable: predecessor if offset == 1 else upper}
    guards = (substitute_names(replace_terms(g, abstraction), last_step) for g in split_clauses(quantified.guards))
    in_range = [_solve_for(upper, guard) for guard in guards]
    step = substitute_names(replace_terms(quantified.claim, abstraction), last_step)
    for first, variables in ((lower, [lower, upper]), (make_number(0), [upper])):
        elements = {earlier: build_term("$0[$1]", sequence, first), later: build_term("$0[$1]", sequence, upper)}
        claim = replace_terms(replace_terms(relation, elements), abstraction)
        bounds = split_clauses([build_term("0 <= $0 < $1" if first is lower else "$0 < $1", first, upper)])
        bounds += [
            guard for guard in in_range if guard not in (build_term("0 < $0", upper), build_term("1 <= $0", upper))
        ]
        indices = {index.text: types.INT for index in variables}
        statement = LemmaStatement(parameters | indices, (hypothesis, *bounds), (claim,))
        samples = sample_states(context, statement.parameters, statement.requires)
        if not (samples.satisfies_formula(claim) if samples else first is not lower or offset):
            continue
        conditions = (build_term("$0 < $1", first, predecessor),)
        scheme = InductionScheme((upper,), ((conditions, ((upper.text, predecessor),)),))
        lemma = LemmaWriter(context, Conjecture(f"{context.function.name}_order", statement, scheme, samples, (step,)))
        quantifier = build_quantifier("forall", indices, build_implication(bounds, claim))
        assertion = elaborator.elaborate_term(substitute_names(quantifier, {items.text: subject}), scope) or NONE
        call = lemma.format_call({items.text: subject}, bind_scope(context, {**scope, **indices}))
        if assertion and call:
            yield lemma, (format_forall_header(assertion), call)
        return


def _solve_for(variable: Node, guard: Node) -> Node:
    """Rewrite a comparison of `variable - 1` as one of `variable`."""
    if is_binary(guard, *COMPARISONS) and add_constant(variable, -1) in guard.children:
        return guard.with_children(add_constant(side, 1) for side in guard.children)
    return simplify_sums(guard)
