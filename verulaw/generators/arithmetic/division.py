"""Facts about quotients, remainders and products of variables, as calls of vstd's lemmas.

Unlike a `nonlinear_arith` assertion, a call needs no query of its own. A fact about a term under a quantifier or in a
loop is quantified over its dividend or factor. No instance creates a term that triggers another instance.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations

from verulaw.analysis.call_contracts import erase_expression
from verulaw.analysis.write_sets import find_modified_variables
from verulaw.generators.arithmetic.sites import Site, build_lemma_step, collect_definitions, write_site_steps
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.script import ScriptWriter, Snippet, Step, iter_steps
from verulaw.limits import LIMITS
from verulaw.logic.algebra import to_polynomial
from verulaw.logic.products import is_nonlinear
from verulaw.logic.terms import Inexpressible, get_binder_names, is_binary, remove_old
from verulaw.logic.triggers import mark_terms
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import (
    build_term,
    get_bound_names,
    get_free_names,
    make_binary,
    make_fresh_name,
    make_name,
    make_number,
    substitute_names,
)
from verulaw.syntax.views import AssertForall, Binary

RULE_ID = "division"
_FUNDAMENTAL = "div_mod::lemma_fundamental_div_mod"
_CONVERSE = "div_mod::lemma_fundamental_div_mod_converse"
_DISTRIBUTIVE = "mul::lemma_mul_is_distributive_add_other_way"
_ONE = make_number(1)
_call_lemma = partial(build_lemma_step, RULE_ID, "vstd::arithmetic")

Operation = tuple[Node, frozenset[str]]  # an erased nonlinear term, and its variables that do not exist at the site


def describe_divisions(context: RuleContext, sites: list[Site]) -> Iterator[Annotation]:
    """Yield the steps for the nonlinear terms of `sites`. Those quantified over pairs have low priority."""
    operations = [list(dict.fromkeys(_iter_nonlinear_operations(context, site))) for site in sites]
    all_terms = list(dict.fromkeys(term for group in operations for term, _ in group))
    if not all_terms:
        return
    steps_by_site = [(site, list[Step]()) for site in sites]
    for (site, steps), site_operations in zip(steps_by_site, operations, strict=True):
        if not site_operations:
            continue
        facts = _SiteFacts(context, site, all_terms)
        start, start_steps = [pair for pair in steps_by_site if pair[0].query_contains(site)][-1]
        for step in facts.build_steps(site_operations):
            local_names = site.scope.keys() - start.scope.keys()
            is_quantified = step.snippet.template.startswith("assert forall")
            is_hoisted = is_quantified and local_names.isdisjoint(step.snippet.free_names)
            (start_steps if is_hoisted else steps).append(step)
    for annotation in write_site_steps(context, ScriptWriter(context.function.file), steps_by_site):
        term = annotation.get_term()
        is_pairwise = term.kind == "assert_all" and len(get_binder_names(AssertForall(term).quantifier)) > 1
        yield replace(annotation, is_low_priority=is_pairwise)


def _iter_nonlinear_operations(context: RuleContext, site: Site) -> Iterator[Operation]:
    def has_variable_operands(term: Node) -> bool:
        is_left_constant, is_right_constant = map(context.find_constant, term.children)
        return not is_right_constant and not (is_left_constant and term.text == "*")

    result_names = set(get_bound_names(context.contract.result))
    for code in site.code:
        for term in erase_expression(context, code, site.scope).walk():
            if is_nonlinear(term) and has_variable_operands(term):
                yield term, frozenset()
    for spec in site.specs:
        if is_binary(spec.term, "*", "/", "%"):
            term = context.elaborator.erase_coercions(spec.term, spec.scope)
            has_result = not (spec.bound_names & result_names).isdisjoint(get_free_names(term))  # the exits have it
            if is_nonlinear(term) and has_variable_operands(term) and not has_result:
                yield term, spec.bound_names & get_free_names(term)


class _SiteFacts:
    def __init__(self, context: RuleContext, site: Site, all_terms: list[Node]) -> None:
        self._context, self._site = context, site
        self._variables = [make_fresh_name(name, context.used_names) for name in ("x", "y")]
        self._scope = {**site.scope, **dict.fromkeys(self._variables, types.INT)}
        self._definitions: dict[str, Node] = {}
        for variable, value in collect_definitions(context, site.point, include_stale=True).items():
            expanded = substitute_names(erase_expression(context, value), self._definitions)
            if expanded.size <= LIMITS.isolated_premise_size:
                self._definitions[variable] = expanded
        modified = find_modified_variables(context, 0, site.point.offset) & context.scopes.parameters.keys()
        self._entry_values = {v: build_term("old($0)", v) for v in modified if types.is_mutable(site.scope[v])}
        self._is_in_loop = any(
            loop.contains_offset(site.point.start - 1) for loop in context.function.body.find("loop")
        )
        self._dividends: dict[Node, dict[Node, None]] = defaultdict(dict)  # in the whole target, by divisor
        self._cofactors: dict[Node, set[Node]] = defaultdict(set)  # in the whole target, by factor
        for term in all_terms:
            left, right = term.children
            if term.text != "*":
                self._dividends[right][left] = None
            if term.text == "/":
                self._cofactors[right].add(build_term("$0 / $1", left, right))
            for cofactor, factor in permutations(term.children) if term.text == "*" else ():
                self._cofactors[factor].add(cofactor)

    def build_steps(self, operations: Iterable[Operation]) -> list[Step]:
        steps: list[Step] = []
        for term, bound_names in operations:
            describe = self._describe_product if term.text == "*" else self._describe_division
            if self._context.function.mode == "exec" or bound_names:
                for step in describe(term, bound_names):
                    if elaborated := self._elaborate_step(step):
                        steps.append(elaborated)
        distinct = {tuple(inner.snippet for inner in iter_steps([step])): step for step in steps}
        return list(distinct.values())[: LIMITS.division_step_count]

    def _describe_division(self, term: Node, bound_names: frozenset[str]) -> Iterator[Step]:
        dividend, divisor = term.children
        if not bound_names.isdisjoint(get_free_names(divisor)):
            return
        if bound_names or self._is_in_loop:
            yield from self._describe_all_dividends(term.text, divisor.rewrite(remove_old), bool(bound_names))
        if bound_names:
            return
        expanded = substitute_names(dividend, self._definitions)
        products = (node for form in (dividend, expanded) for node in form.walk() if is_binary(node, "*"))
        cofactors = (a for product in products for a, b in permutations(product.children) if b == divisor)
        subterms = {*expanded.walk(), *dividend.walk()}
        bases = (x for x in self._dividends[divisor] if x != dividend and subterms.issuperset(to_polynomial(x).atoms))
        if cofactor := next(cofactors, None):
            yield _build_converse(dividend, divisor, cofactor)
            if is_binary(dividend, "+") and cofactor in Binary(dividend).left.children:
                return
        elif base := next(bases, None):
            base = substitute_names(base, self._entry_values) if base not in dividend.walk() else base
            quotient = build_term("$0 / $1", base, divisor)
            yield _call_lemma(_FUNDAMENTAL, base, divisor)
            yield _call_lemma("mul::lemma_mul_is_commutative", divisor, quotient)
            yield _call_lemma(_DISTRIBUTIVE, divisor, quotient, _ONE)
            yield _build_converse(dividend, divisor, quotient)
            yield _build_converse(dividend, divisor, build_term("$0 + 1", quotient))
        elif term.text == "%":
            yield _build_converse(dividend, divisor, make_number(0))
            if is_binary(expanded, "+", "-"):
                yield _build_converse(dividend, divisor, _ONE)
        if self._cofactors[divisor]:
            yield _call_lemma(_FUNDAMENTAL, dividend, divisor)
            yield _call_lemma("mul::lemma_mul_is_commutative", divisor, build_term("$0 / $1", dividend, divisor))
        if term.text == "/":
            yield _call_lemma("div_mod::lemma_div_nonincreasing", dividend, divisor)

    def _describe_all_dividends(self, operator: str, divisor: Node, is_quantified: bool) -> Iterator[Step]:
        """Yield the results for dividends below twice `divisor`, and a relation between two nearby dividends.

        Under a quantifier that is the distinctness of their remainders, and in a loop the effect of an increment.
        """
        x, y = map(make_name, self._variables)
        if operator == "%":
            yield _build_forall(
                [x],
                [build_term("$0 % $1", x, divisor)],
                build_term("0 <= $0 < 2 * $1", x, divisor),
                build_term("$0 % $1 == (if $0 < $1 { $0 } else { $0 - $1 })", x, divisor),
                [_build_converse(x, divisor, quotient) for quotient in (make_number(0), _ONE)],
            )
        if not is_quantified:
            result = "{ $0 % $2 + 1 } else { 0 }" if operator == "%" else "{ $0 / $2 } else { $0 / $2 + 1 }"
            premise, conclusion = "$1 == $0 + 1", f"$1 {operator} $2 == (if $0 % $2 + 1 < $2 {result})"
        elif operator == "%":
            premise, conclusion = "$0 < $1 < $0 + $2", "$0 % $2 != $1 % $2"
        else:
            return
        quotient = build_term("$0 / $1", x, divisor)
        yield _build_forall(
            [x, y],
            [build_term(f"$0 {operator} $1", dividend, divisor) for dividend in (x, y)],
            build_term(premise, x, y, divisor),
            build_term(conclusion, x, y, divisor),
            [
                _call_lemma(_FUNDAMENTAL, x, divisor),
                _call_lemma(_DISTRIBUTIVE, divisor, quotient, _ONE),
                *(_build_converse(y, divisor, candidate) for candidate in (quotient, build_term("$0 + 1", quotient))),
            ],
        )

    def _describe_product(self, term: Node, bound_names: frozenset[str]) -> Iterator[Step]:
        """Yield that multiplication by a factor which several terms share is monotonic."""
        left, right = term.children
        x, y = map(make_name, self._variables)
        for factor in (right, left):
            is_shared = len(self._cofactors[factor]) > 1 or bool(bound_names)
            if not is_shared or not bound_names.isdisjoint(get_free_names(factor)):
                continue
            if factor is left and not bound_names:
                yield _call_lemma("mul::lemma_mul_is_commutative", left, right)
            is_swapped = factor is left and bool(bound_names)
            factor = factor.rewrite(remove_old)
            products = [build_term("$1 * $0" if is_swapped else "$0 * $1", variable, factor) for variable in (x, y)]
            proof = [
                _call_lemma("mul::lemma_mul_inequality", build_term("$0 + 1", x), y, factor),
                _call_lemma(_DISTRIBUTIVE, factor, x, _ONE),
            ]
            conclusion = build_term("$0 + $2 <= $1", *products, factor)
            yield _build_forall([x, y], products, build_term("$0 < $1", x, y), conclusion, proof)
        if bound_names:
            return
        left, right = (self._unfold_product(operand) for operand in term.children)
        if is_binary(right, "*"):
            yield _call_lemma("mul::lemma_mul_is_associative", left, *right.children)
            yield _call_lemma("mul::lemma_mul_is_commutative", left, Binary(right).left)
        if is_binary(left, "*"):
            yield _call_lemma("mul::lemma_mul_is_associative", *left.children, right)

    def _unfold_product(self, term: Node) -> Node:
        definition = self._context.elaborator.unfold_erased(term, self._scope) or self._definitions.get(term.text)
        return definition if definition and is_binary(definition, "*") else term

    def _elaborate_step(self, step: Step) -> Step | None:
        """Return `step` with its erased terms elaborated, or None if one is not an integer term of the site."""
        try:
            return self._elaborate_tree(step)
        except Inexpressible:
            return None

    def _elaborate_tree(self, step: Step) -> Step:
        template, terms = step.snippet.template, []
        for term in step.snippet.terms:
            is_formula = term.kind == "chain" or is_binary(term, "==", "!=", "<", "<=")
            elaborated = self._context.elaborator.elaborate_term(
                term, self._scope, types.BOOL if is_formula else types.INT
            )
            if not elaborated:
                raise Inexpressible
            terms.append(elaborated)
        return Step(Snippet(template, tuple(terms)), RULE_ID, list(map(self._elaborate_tree, step.children)))


def _build_converse(dividend: Node, divisor: Node, quotient: Node) -> Step:
    """Return a step that gives the quotient and remainder of the division in the case that `quotient` is right."""
    if quotient == make_number(0):
        remainder = dividend
    else:
        remainder = build_term("$0 - $1" if quotient == _ONE else "$0 - $2 * $1", dividend, divisor, quotient)
    if to_polynomial(remainder).constant == 0:  # the guard would compare a difference of equal terms
        return _call_lemma(_CONVERSE, dividend, divisor, quotient, make_number(0))
    match dividend:
        case Node("binary", "+", (product, rest)) if remainder == build_term("$0 - $1", dividend, product):
            remainder = rest
    guard = Snippet("if {} {{", (build_term("0 <= $0 < $1", remainder, divisor),))
    return Step(guard, RULE_ID, [_call_lemma(_CONVERSE, dividend, divisor, quotient, remainder)])


def _build_forall(
    variables: list[Node], triggers: list[Node], premise: Node, conclusion: Node, proof: list[Step]
) -> Step:
    parameters = ", ".join(f"{variable.text}: int" for variable in variables)
    marked = mark_terms(make_binary("==>", premise, conclusion), tuple(triggers))  # state machines drop `#![trigger]`
    return Step(Snippet(f"assert forall|{parameters}| {{}} implies {{}} by {{{{", marked.children), RULE_ID, proof)
