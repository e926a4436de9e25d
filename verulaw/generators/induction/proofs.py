"""The proof tree of an induction, and a new lemma with such a proof."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from verulaw.generators.induction.schemes import (
    InductionScheme,
    LemmaStatement,
    Substitution,
    format_generics,
    format_lemma_header,
)
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.goals import Dropped, remove_dropped_steps
from verulaw.generators.tactics.proof_tree import ProofTree
from verulaw.generators.tactics.script import Snippet, Step, find_placeholders, iter_steps
from verulaw.generators.tactics.splitting import Subgoal, build_case
from verulaw.limits import LIMITS
from verulaw.logic.coercion import coerce_term
from verulaw.logic.formulas import build_conjunction, build_implication, complement_formula, split_clauses
from verulaw.logic.sequences import Slice
from verulaw.logic.terms import Inexpressible
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node, format_node
from verulaw.syntax.terms import make_name


def build_induction_proof(
    shared: TacticContext,
    statement: LemmaStatement,
    scheme: InductionScheme,
    build_hypothesis: Callable[[Sequence[Node]], Node],
) -> ProofTree | None:
    """Return a tree with the base case and the inductive step. `build_hypothesis` builds the recursive call."""
    scope, writer, elaborator = statement.parameters, shared.writer, shared.elaborator
    first_conditions, *other_conditions = [conditions for conditions, _ in scheme.calls] or [()]
    common = [condition for condition in first_conditions if all(condition in other for other in other_conditions)]
    tree = ProofTree(shared, scope, [(clause, ()) for clause in statement.requires])
    claim = build_conjunction(statement.ensures)
    try:
        if common:
            base_case = tree.add_root(build_case(shared, complement_formula(build_conjunction(common)), claim))
            base_case.is_deferred = True
        for conditions, substitution in scheme.calls[: LIMITS.proved_precondition_call_count]:
            for precondition in _find_defined_preconditions(shared, statement, substitution):
                subgoal = (
                    build_case(shared, build_conjunction(conditions), precondition)
                    if conditions
                    else Subgoal(precondition)
                )
                tree.add_root(subgoal).is_deferred = True
        step_case = tree.add_root(build_case(shared, build_conjunction(common), claim) if common else Subgoal(claim))
    except Inexpressible:
        return None
    for conditions, substitution in scheme.calls:
        values = _coerce_arguments(shared, scope, substitution)
        requires = split_clauses(elaborator.normalise_term(clause, scope, values) for clause in statement.requires)
        ensures = split_clauses(elaborator.normalise_term(clause, scope, values) for clause in statement.ensures)
        path_condition = tuple(condition for condition in conditions if condition not in common)
        guards = (*path_condition, *(clause for clause in requires if clause not in statement.requires))
        with suppress(Inexpressible):
            call = writer.build_snippet(
                "{};", build_hypothesis([values.get(variable, make_name(variable)) for variable in scope])
            )
            for guard in dict.fromkeys([path_condition, guards]):
                step = Step(call, "induction")
                guarded_step = (
                    Step(writer.build_guard(build_conjunction(guard)), "induction", [step]) if guard else step
                )
                step_case.induction_steps.append(guarded_step)
            step_case.hypotheses.append(build_implication(guards, build_conjunction(ensures)))
    return tree


def _coerce_arguments(shared: TacticContext, scope: Scope, substitution: Substitution) -> dict[str, Node]:
    return {variable: coerce_term(shared.elaborator, value, scope[variable], scope) for variable, value in substitution}


def _find_defined_preconditions(
    shared: TacticContext, statement: LemmaStatement, substitution: Substitution
) -> list[Node]:
    """Return a recursive call's preconditions that quantify over a slice. The solver alone seldom proves them."""
    scope, elaborator = statement.parameters, shared.elaborator
    values = _coerce_arguments(shared, scope, substitution)
    instances = split_clauses(elaborator.normalise_term(clause, scope, values) for clause in statement.requires)
    return [
        instance
        for instance in instances
        if instance not in statement.requires and any(map(Slice.from_term, values.values()))
        if (body := elaborator.unfold_atom(instance, scope) or instance).find("quant")
        if any(
            q.text == "exists" or (q.find("call") and any(map(Slice.from_term, q.find("method"))))
            for q in body.find("quant")
        )
    ]


class InductiveLemma:
    """All terms are in normal form. Until `apply_tactics` is called, the proof is `preamble` and the hypotheses."""

    def __init__(self, shared: TacticContext, name: str, statement: LemmaStatement, scheme: InductionScheme) -> None:
        """Raises Inexpressible."""
        self._shared, self._name = shared, name
        self.preamble: list[Step] = []
        generics = format_generics(shared.function, statement.parameters)
        self._header = format_lemma_header(name, generics, statement, scheme, self._format_clause)
        tree = build_induction_proof(shared, statement, scheme, lambda arguments: build_call(name, arguments))
        if not tree:
            raise Inexpressible
        self._tree = tree

    def _format_clause(self, clause: Node) -> str:
        if find_placeholders(triggered := self._shared.writer.add_triggers(clause)):
            raise Inexpressible
        return format_node(triggered)

    def apply_tactics(self, effort: int) -> None:
        for root in self._tree.roots:
            root.is_deferred = False
        self._shared.is_in_auxiliary_lemma = True
        try:
            self._tree.advance_proof(effort, include_unchecked_goals=True)
        finally:
            self._shared.is_in_auxiliary_lemma = False

    def record_results(self, dropped: Dropped) -> None:
        self.preamble = remove_dropped_steps(self.preamble, dropped)
        self._tree.record_results(dropped)

    def build_step(self, origin: str) -> Step:
        """Return the lemma with its proof. It is written after the target's impl, where `Self` has no meaning."""
        steps = [*self.preamble, *self._tree.build_script()]
        lemma = Step(build_text_snippet(self._header), origin, steps, lemma_name=self._name)
        for step in iter_steps([lemma]):
            terms = tuple(term.rewrite(self._expand_node) for term in step.snippet.terms)
            step.snippet = Snippet(self._expand_text(step.snippet.template), terms)
        return lemma

    def _expand_node(self, node: Node) -> Node:
        return Node(node.kind, self._expand_text(node.text), node.children) if "Self" in node.text else node

    def _expand_text(self, text: str) -> str:
        function = self._shared.function
        if not function.owner or not function.self_type:
            return text
        self_type = self._shared.elaborator.resolve_type(function.self_type)
        return re.sub(r"\bSelf\b", format_node(self_type).replace("<", "::<", 1), text)


def build_call(lemma_name: str, arguments: Sequence[Node]) -> Node:
    return Node("call", "", (make_name(lemma_name), *arguments))


def build_text_snippet(text: str) -> Snippet:
    return Snippet(text.replace("{", "{{").replace("}", "}}"))
