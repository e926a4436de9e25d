"""Proofs of verification conditions about machine words, each by one `bit_vector` assertion."""

from collections.abc import Iterator, Sequence

from verulaw.generators.arithmetic.bit_fragment import FragmentTranslator
from verulaw.generators.arithmetic.nonlinear.certificates import CertificateSearch, Elaborate
from verulaw.generators.arithmetic.verification_conditions import Condition
from verulaw.generators.arithmetic.word_samples import LoopSamples, WordSamples
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.premises import select_premise_sets
from verulaw.generators.tactics.script import Step
from verulaw.limits import LIMITS
from verulaw.logic.formulas import build_implication
from verulaw.logic.terms import has_bit_operation, is_binary
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.printer import format_isolated_assertion
from verulaw.syntax.terms import make_binary
from verulaw.syntax.views import Binary

RULE_ID = "words"


class WordProver:
    """Serves all regions of a function in one round, which share its budget."""

    def __init__(self, shared: TacticContext) -> None:
        self._shared, self._remaining_size = shared, LIMITS.function_word_size
        self._linear_search = CertificateSearch(shared.context, shared.writer)

    def prove_claim(
        self,
        samples: WordSamples,
        claim: Node,
        hypotheses: Sequence[Node],
        scope: Scope,
        elaborate: Elaborate,
        premises: Sequence[Node],
    ) -> list[Step] | None:
        """Return assertions of `claim` under the hypotheses that the samples need, and under all related ones.

        Each is an implication, so it holds at the region's start whichever path and conjectures hold there.
        """
        if self._remaining_size < 0:
            return None
        known = list(dict.fromkeys([*premises, *sorted(hypotheses, key=has_bit_operation, reverse=True)]))
        linear = [formula for formula in known if not has_bit_operation(formula)]
        if not has_bit_operation(claim) and (
            linear == known or self._linear_search.prove_claim(claim, linear, scope, elaborate) == []
        ):
            return []
        variables = {variable: scope[variable] for variable in scope.keys() - samples.region.scope.keys()}
        needed = samples.select_hypotheses(claim, known, variables)
        elaborated = {formula: elaborate(formula, types.BOOL) for formula in (claim, *known)}
        normal = {
            f: n
            for f, term in elaborated.items()
            if term and (n := self._shared.elaborator.normalise_term(term, scope))
        }
        translator = FragmentTranslator(self._shared, dict(scope), normal.values())
        translated = {f: result for f, term in normal.items() if (result := translator.translate_formula(term))}
        self._remaining_size -= sum(formula.size for formula in translated.values())
        if needed is None or not (goal := translated.pop(claim, None)):
            return None
        related = select_premise_sets(goal, translated.values(), LIMITS.word_hypothesis_count)[-1]
        selections = (
            [translated[formula] for formula in translated if formula in needed or _is_literal_bound(formula, claim)],
            related,
        )
        formulas = (
            build_implication(sorted(selection, key=list(translated.values()).index), goal) for selection in selections
        )
        template, writer = format_isolated_assertion("{}", "bit_vector", []), self._shared.writer
        distinct = filter(has_bit_operation, dict.fromkeys(formulas))
        return [Step(writer.build_snippet(template, formula), RULE_ID, is_isolated=True) for formula in distinct]


def _is_literal_bound(formula: Node, claim: Node) -> bool:
    """Samples seldom show that a counter of `claim` must not wrap around, so its bound is always a hypothesis."""
    return is_binary(formula, "<", "<=") and formula.last_child.kind == "lit" and Binary(formula).left in claim.walk()


def list_progress_conditions(loop: LoopContext, samples: LoopSamples) -> Iterator[Condition]:
    """Yield that a word which bit operations compute falls or rises along a path, since it may be the measure."""
    for path in loop.iteration_paths if loop.syntax.keyword != "for" else ():
        for word in loop.modified_integers:
            if has_bit_operation(value := path.evaluate_term(word)):
                conditions = (
                    Condition((loop.guard, *path.known_conditions), make_binary(op, value, word)) for op in "<>"
                )
                yield from (
                    c for c in conditions if samples.is_reachable_invariant(build_implication(c.premises, c.claim))
                )
