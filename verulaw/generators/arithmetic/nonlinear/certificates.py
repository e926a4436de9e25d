"""Certificates for claims with products, quotients and remainders, and their proof steps.

Each step holds for all values of its terms, and its `nonlinear_arith` query has neither a division nor a hypothesis.
Verus's default solver combines the steps by linear arithmetic and congruence.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import filterfalse
from operator import mul

from verulaw.generators.arithmetic.nonlinear.constraints import (
    DivisionLemma,
    ExpansionLemma,
    Formula,
    ProductLemma,
    Reasons,
    collect_formula_atoms,
)
from verulaw.generators.arithmetic.nonlinear.purification import Purifier
from verulaw.generators.arithmetic.nonlinear.refutation import Refutation
from verulaw.generators.arithmetic.sites import build_lemma_step
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.script import ScriptWriter, Snippet, Step
from verulaw.graphs import find_reachable
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Polynomial
from verulaw.logic.bit_operations import suggest_variable_name
from verulaw.logic.formulas import build_implication
from verulaw.logic.products import find_nonlinear_terms
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import Inexpressible, is_binary
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Node
from verulaw.syntax.printer import format_isolated_assertion
from verulaw.syntax.terms import build_term, get_free_names, make_binary, substitute_names
from verulaw.syntax.views import Binary

RULE_ID = "certificate"
Elaborate = Callable[[Node, Node], Node | None]  # of an erased term and its expected type
_VARIABLE_NAMES = {"/": "quotient", "%": "remainder"}


class CertificateSearch:
    """All searches of one instance share LIMITS.function_certificate_work."""

    def __init__(self, context: RuleContext, writer: ScriptWriter) -> None:
        self._context, self._writer = context, writer
        self._remaining_work = LIMITS.function_certificate_work

    def prove_claim(
        self, claim: Node, hypotheses: Sequence[Node], scope: Scope, elaborate: Elaborate, premises: Sequence[Node] = ()
    ) -> list[Step] | None:
        """Return steps after which the erased `claim` follows from `hypotheses` and `premises`, if any are found.

        Only `hypotheses` are known where the steps are written. Subsets are tried first, for smaller certificates.
        """
        stated = {node for formula in (claim, *premises) for node in formula.walk()}
        unconditional = tuple(filterfalse(_has_cases, hypotheses))
        related = tuple(h for h in unconditional if stated.issuperset(find_nonlinear_terms(h)))
        equations = tuple(h for h in related if is_binary(h, "==") or not is_binary(claim, "=="))
        for selected in dict.fromkeys([equations, related, unconditional, tuple(hypotheses)]):
            purifier = Purifier(self._context, scope)
            if (lemmas := self._find_lemmas(purifier, claim, [*premises, *selected])) is None:
                continue
            linear = [hypothesis for hypothesis in unconditional if not find_nonlinear_terms(hypothesis)]
            divisors = sorted({lemma.divisor for lemma in lemmas if isinstance(lemma, DivisionLemma)}, key=repr)
            nonzero = {
                divisor
                for divisor in divisors
                if self._find_lemmas(Purifier(self._context, scope), build_term("$0 != 0", divisor), linear)
                == Reasons()
            }
            with suppress(Inexpressible):
                steps = list(_StepBuilder(purifier, self._writer, elaborate, nonzero).build_steps(lemmas))
                if len(steps) <= LIMITS.certificate_step_count:
                    return steps
        return None

    def _find_lemmas(self, purifier: Purifier, claim: Node, hypotheses: Sequence[Node]) -> Reasons | None:
        goal = purifier.purify_formula(claim, is_positive=False)
        known = [*map(purifier.purify_formula, hypotheses), *purifier.relate_masks(), *purifier.build_congruences()]
        known += purifier.axioms
        formulas = [*purifier.division_equations, *known]
        lemmas = self._refute_formulas(goal, formulas, purifier)
        if lemmas is None and not purifier.divisors.keys().isdisjoint(collect_formula_atoms(goal)):
            return self._refute_formulas(purifier.clear_denominators(goal), formulas, purifier)
        may_be_linear = lemmas and not any(isinstance(lemma, ProductLemma) for lemma in lemmas)
        return Reasons() if may_be_linear and self._refute_formulas(goal, known, purifier) == Reasons() else lemmas

    def _refute_formulas(self, goal: Formula, formulas: list[Formula], purifier: Purifier) -> Reasons | None:
        refutation = Refutation(list(purifier.divisors.values()), min(self._remaining_work, LIMITS.certificate_work))
        lemmas = refutation.refute_formulas([goal, *_select_connected(goal, formulas)])
        self._remaining_work -= refutation.work
        return lemmas


def _has_cases(formula: Node) -> bool:
    return any(node.kind == "if" or is_binary(node, "==>", "||", "<==>") for node in formula.walk())


def _select_connected(goal: Formula, formulas: list[Formula]) -> list[Formula]:
    """Return the `formulas` that shared atoms link to `goal`; all of them if it has no atom."""
    groups = list(map(collect_formula_atoms, formulas))
    reached = find_reachable(
        collect_formula_atoms(goal), lambda atom: (other for group in groups if atom in group for other in group)
    )
    return [formula for formula, group in zip(formulas, groups, strict=True) if not reached or group.issubset(reached)]


class _StepBuilder:
    def __init__(self, purifier: Purifier, writer: ScriptWriter, elaborate: Elaborate, nonzero: set[Node]) -> None:
        """A division by a term that is not in `nonzero` gets a guard."""
        self._writer, self._elaborate, self._nonzero = writer, elaborate, nonzero
        self._terms = {atom.text: term for term, atom in purifier.atoms.items()}

    def build_steps(self, lemmas: Iterable[object]) -> Iterator[Step]:
        """Yield the divisions, the expansions and then the inequalities, each in an order that no hash affects."""
        for lemma in sorted((lemma for lemma in lemmas if isinstance(lemma, DivisionLemma)), key=repr):
            yield self._build_division_step(lemma)
        expansions = {_state_expansion(lemma) for lemma in lemmas if isinstance(lemma, ExpansionLemma)}
        products = {_state_product(lemma) for lemma in lemmas if isinstance(lemma, ProductLemma)}
        for claim in (*sorted(filter(None, expansions), key=repr), *sorted(products, key=repr)):
            values = {atom: self._name_atom(self._terms[atom]) for atom in sorted(get_free_names(claim))}
            snippet = Snippet(
                format_isolated_assertion("{}", "nonlinear_arith", []), (substitute_names(claim, values),)
            )
            yield Step(snippet, RULE_ID, is_isolated=True)

    def _build_division_step(self, lemma: DivisionLemma) -> Step:
        dividend, divisor = (self._elaborate_as(term, types.INT) for term in (lemma.dividend, lemma.divisor))
        guard = self._writer.build_guard(self._elaborate_as(build_term("0 < $0", lemma.divisor), types.BOOL))
        call = build_lemma_step(RULE_ID, "vstd::arithmetic", "div_mod::lemma_fundamental_div_mod", dividend, divisor)
        return call if lemma.divisor in self._nonzero else Step(guard, RULE_ID, [call])

    def _name_atom(self, term: Node) -> Node:
        """Return a variable or a field for `term`, so that a separate query does not see its structure."""
        if is_binary(term, *_VARIABLE_NAMES):
            return self._writer.define_placeholder(self._elaborate_as(term, types.INT), _VARIABLE_NAMES[term.text])
        if all(node.kind in ("name", "field") or is_length(node) for node in term.walk()):
            return Binary(self._elaborate_as(build_term("$0 + 0", term), NONE)).left  # dereferenced
        return self._writer.define_placeholder(self._elaborate_as(term, types.INT), suggest_variable_name(term, NONE))

    def _elaborate_as(self, term: Node, type_: Node) -> Node:
        if not (elaborated := self._elaborate(term, type_)):
            raise Inexpressible
        return elaborated


def _state_expansion(lemma: ExpansionLemma) -> Node | None:
    """Return the identity of `lemma` about atoms, unless its two sides are the same term."""
    expanded = reduce(mul, lemma.factors).to_grouped_term()
    factors, premises = [factor.to_grouped_term() for factor in lemma.factors], []
    for index, atom in enumerate(lemma.monomial):  # Verus may not apply congruence to a product with a literal
        if not lemma.factors[index].degree:
            premises.append(make_binary("==", atom, factors[index]))
            factors[index] = atom
    product = reduce(lambda left, right: make_binary("*", left, right), factors)
    return None if product == expanded else build_implication(premises, make_binary("==", product, expanded))


def _state_product(lemma: ProductLemma) -> Node:
    *premises, conclusion = map(_state_inequality, (lemma.left, lemma.right, lemma.left * lemma.right))
    return build_implication(premises, conclusion)


def _state_inequality(polynomial: Polynomial) -> Node:
    is_strict = polynomial.terms.get(()) == -1 and polynomial.degree == 1
    larger, smaller = polynomial.add_constant(is_strict).split_by_sign()
    return make_binary("<" if is_strict else "<=", smaller.to_grouped_term(), larger.to_grouped_term())
