"""Lemmas about a sequence whose neighbours a precondition links: closed forms and orders of the elements' fields."""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations, product

from verulaw.generators.induction.lemma_writer import Conjecture, LemmaWriter, bind_scope
from verulaw.generators.induction.quantification import AppliedLemma, format_forall_header
from verulaw.generators.induction.recursion import sample_states
from verulaw.generators.induction.schemes import InductionScheme, LemmaStatement
from verulaw.generators.invariants.goals import expand_definitions
from verulaw.generators.invariants.loop_model import get_spec_type
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums, to_polynomial
from verulaw.logic.formulas import GuardedQuantifier, build_conjunction, build_implication, split_clauses
from verulaw.logic.terms import COMPARISONS, build_quantifier, is_binary
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    make_fresh_name,
    make_name,
    make_number,
    substitute_names,
)
from verulaw.syntax.views import Binary, Index

_CLOSED_FORMS = ("$0 + $1 * $2", "$0 - $1 * $2")


def describe_chain(context: RuleContext, fact: Node, facts: Sequence[Node]) -> Iterator[AppliedLemma]:
    """If `fact` is a `forall` that relates neighbours, yield lemmas about distant elements and their assertions."""
    forall, scope = GuardedQuantifier.from_forall(fact), context.scopes.parameters
    if not forall or len(forall.variables) > 2:
        return
    claim, guards = forall.claim, list(forall.guards)
    for guard in (Binary(guard) for guard in forall.guards if is_binary(guard, "==")):  # as in `j == i + 1`
        for variable, value in permutations((guard.left, guard.right)):
            if variable.text in forall.variables and guard.node in guards:
                guards.remove(guard.node)
                claim, *guards = (substitute_names(term, {variable.text: value}) for term in (claim, *guards))
    if len(variables := [v for v in forall.variables if v in get_free_names(claim)]) != 1:
        return
    relations = expand_definitions(context, split_clauses([claim]), {**scope, variables[0]: types.INT})
    reads = dict.fromkeys(read for relation in relations for read in relation.find("index"))
    for first, second in permutations(map(Index, reads), 2):
        distance = (to_polynomial(second.index) - to_polynomial(first.index)).constant
        is_moving = variables[0] in get_free_names(first.index) - get_free_names(first.operand)
        if first.operand == second.operand and distance == 1 and is_moving:
            step = build_implication(guards, claim)
            chain = _Chain(context, fact, facts, first.operand, variables[0], step, relations)
            yield from islice(chain.generate_lemmas(), LIMITS.chain_lemma_count)
            return


class _Chain:
    """A `sequence`, and the instance `step` of `fact` for `variable`, whose unfolded conjuncts are `relations`."""

    def __init__(
        self,
        context: RuleContext,
        fact: Node,
        facts: Sequence[Node],
        sequence: Node,
        variable: str,
        step: Node,
        relations: Sequence[Node],
    ) -> None:
        scope = context.scopes.parameters
        self._context, self._sequence, self._variable, self._step = context, sequence, variable, step
        self._relations, self._names = relations, sorted(get_free_names(fact) & scope.keys())
        taken = {*scope, *(binding.text for binding in fact.find("bind"))}
        self._lower, self._upper, this = (make_name(make_fresh_name(v, taken)) for v in ("lower", "upper", "this"))
        self._renaming = {"self": this} if "self" in self._names else {}
        self._parameters = {this.text if v == "self" else v: get_spec_type(scope[v]) for v in self._names}
        sizes = (other for other in facts if other.kind in ("binary", "chain") and not other.find("quant", "call"))
        self._hypotheses = [fact, *(f for f in sizes if set() < get_free_names(f) & scope.keys() <= {*self._names})]

    def generate_lemmas(self) -> Iterator[AppliedLemma]:
        lower, upper, sequence = self._lower, self._upper, self._sequence
        in_order = build_term("0 <= $0 < $1 < $2.len()", lower, upper, sequence)
        requires = [self._rename_receiver(term) for term in (*self._hypotheses, in_order)]
        scope = self._parameters | {lower.text: types.INT, upper.text: types.INT}
        if not (samples := sample_states(self._context, scope, requires)):
            return
        fields = self._find_fields()
        closed_forms = {field: form for field in fields if (form := self._fit_closed_form(samples, field))}
        if claims := [*closed_forms.values(), *self._find_hidden_facts(samples)]:
            in_range = build_term("0 <= $0 < $1.len()", upper, sequence)
            yield from self._state_lemma("element", [upper], in_range, build_conjunction(claims))
        fields = [field for field in fields if field not in closed_forms]
        for first, second in sorted(product(fields, repeat=2), key=lambda pair: pair[0] != pair[1]):
            sides = self._read_at(first, lower), self._read_at(second, upper)
            for strict, weak in (("<", "<="), (">", ">=")):
                orders = (build_term(f"$0 {operator} $1", *sides) for operator in (strict, weak))
                for claim in islice(filter(lambda c: samples.satisfies_formula(self._rename_receiver(c)), orders), 1):
                    yield from self._state_lemma("order", [lower, upper], in_order, claim)

    def _rename_receiver(self, term: Node) -> Node:
        return substitute_names(term, self._renaming)

    def _read_at(self, field: Node, index: Node) -> Node:
        return substitute_names(field, {self._upper.text: index})

    def _find_fields(self) -> list[Node]:
        """Return the integers that the relations read from an element, as reads of the element at `upper`."""
        element = build_term("$0[$1]", self._sequence, self._upper)

        def generalise_read(node: Node) -> Node:
            return element if node.kind == "index" and Index(node).operand == self._sequence else node

        def is_field(node: Node) -> bool:
            return node == element or (node.kind in ("field", "method") and [*map(is_field, node.children)] == [True])

        scope = {**self._context.scopes.parameters, self._upper.text: types.INT}
        nodes = dict.fromkeys(node for relation in self._relations for node in relation.rewrite(generalise_read).walk())
        infer_type = self._context.elaborator.infer_type
        return [node for node in nodes if is_field(node) and types.is_integer(infer_type(node, scope))]

    def _fit_closed_form(self, samples: StateSamples, field: Node) -> Node | None:
        """Return `field` as its first value plus a multiple of the index. The factor is one of the relations' terms."""
        first, evaluate_constant = self._read_at(field, make_number(0)), self._context.evaluate_constant
        leaves = (leaf for relation in self._relations for leaf in relation.find("lit", "name"))
        strides = dict.fromkeys([make_number(0), *filter(evaluate_constant, leaves)])
        values = (build_term(form, first, stride, self._upper) for stride in strides for form in _CLOSED_FORMS)
        claims = (build_term("$0 == $1", field, simplify_sums(value)) for value in values)
        return next((claim for claim in claims if samples.satisfies_formula(self._rename_receiver(claim))), None)

    def _find_hidden_facts(self, samples: StateSamples) -> Iterator[Node]:
        """Yield the relations within one element that only a call of a predicate would trigger."""
        for relation in (r for r in self._relations if r not in self._step.walk() and is_binary(r, "==", *COMPARISONS)):
            claim = substitute_names(relation, {self._variable: self._upper})
            if {*claim.find("index")} == {build_term("$0[$1]", self._sequence, self._upper)}:
                yield from [claim] if samples.satisfies_formula(self._rename_receiver(claim)) else ()

    def _state_lemma(self, suffix: str, indices: Sequence[Node], in_range: Node, claim: Node) -> Iterator[AppliedLemma]:
        context, upper, rename = self._context, self._upper, self._rename_receiver
        variables, previous = {index.text: types.INT for index in indices}, add_constant(upper, -1)
        requires = tuple(map(rename, (*self._hypotheses, in_range)))
        statement = LemmaStatement(self._parameters | variables, requires, (rename(claim),))
        condition = build_term("$0 < $1", self._lower, previous) if len(indices) > 1 else build_term("0 < $0", upper)
        scheme = InductionScheme((upper,), (((condition,), ((upper.text, previous),)),))
        steps = (substitute_names(self._step, {self._variable: index}) for index in (previous, upper))
        hints = tuple(rename(simplify_sums(step)) for step in steps)
        lemma = LemmaWriter(context, Conjecture(f"{context.function.name}_{suffix}", statement, scheme, None, hints))
        scope = context.scopes.parameters
        quantifier = build_quantifier("forall", variables, build_implication([in_range], claim))
        arguments = {this.text: make_name(receiver) for receiver, this in self._renaming.items()}
        call = lemma.format_call(arguments, bind_scope(context, {**scope, **variables}))
        if call and (assertion := context.elaborator.elaborate_term(quantifier, scope)):
            yield lemma, (format_forall_header(assertion), call)
