"""The input of a tactic, and the steps that it emits."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cached_property

from verulaw.generators.tactics.facts import Facts
from verulaw.generators.tactics.inequalities import Inequalities
from verulaw.generators.tactics.instantiation import Instantiator
from verulaw.generators.tactics.script import Step
from verulaw.limits import LIMITS, ByEffort
from verulaw.logic.coercion import coerce_term
from verulaw.logic.normal_form import Substitution
from verulaw.logic.terms import APPLICATIONS, Inexpressible
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.printer import format_isolated_assertion
from verulaw.syntax.terms import get_free_names

Inference = Callable[["TacticState"], object]


class TacticState:
    """One attempt on one goal. `effort` is 0, 1 or 2; `share` is below 1 when many goals are attempted together."""

    def __init__(self, facts: Facts, claim: Node, premises: Sequence[Node], effort: int, share: float = 1) -> None:
        self.facts = facts
        self.shared = facts.shared
        self.elaborator = self.shared.elaborator
        self.scope = facts.scope
        self.claim = claim
        self.premises = premises  # the hypotheses before decomposition
        self.given_term_count = len(facts.term_keys)  # the later terms come from inferences
        self.effort = effort
        self.share = share
        self.is_inductive = False  # whether the goal is part of an inductive step
        self.is_abstract = False  # whether to ignore the arithmetic inside the claim's definitions
        self.is_certified = False  # whether a certificate for the claim replaces the other nonlinear steps
        self.generation = 0  # the number of completed CHAIN stages
        self.steps: list[Step] = []
        self.inferences: list[tuple[str, Inference]] = []  # with the id of the tactic that made each
        self._tactic_id = ""
        self._speculative_count = 0
        self._visited: set[object] = set()

    @cached_property
    def instantiator(self) -> Instantiator:
        return Instantiator(self.facts, is_exhaustive=self.effort == 2)

    @cached_property
    def goal_facts(self) -> Facts:
        """For a SETUP tactic, whose `facts` lack the goal: those facts with the negated claim."""
        facts, context = self.facts.copy_facts(), self.shared.context
        result_type = self.elaborator.get_result_type()
        for variable, type_ in self.elaborator.bind_pattern(context.contract.result, result_type).items():
            facts.introduce_variable(variable, type_)  # the claim may include the postconditions
        facts.negate_goal(self.claim)
        return facts

    def apply_tactic(self, tactic_id: str, apply: Inference) -> None:
        """Emit the steps of `apply` under `tactic_id`. An exception ends only that tactic."""
        self._tactic_id = tactic_id
        with self.shared.context.catch_rule_errors(tactic_id):
            apply(self)

    @cached_property
    def inequalities(self) -> Inequalities:
        return Inequalities(self.facts)

    def run_inference(self, inference: Inference, tactic_id: str = "") -> None:
        """Run and record `inference`. If the facts become contradictory, only those in the core are replayed."""
        tactic_id = tactic_id or self._tactic_id
        self.facts.inference_index = len(self.inferences)
        self.inferences.append((tactic_id, inference))
        self.apply_tactic(tactic_id, inference)
        self.facts.inference_index = None

    def scale_limit(self, limit: ByEffort) -> int:
        return round(limit[self.effort] * self.share)

    def reserve_speculative_step(self) -> bool:
        """Return whether the limit allows one more step that may fail, beside a guarded form that cannot."""
        self._speculative_count += 1
        return self._speculative_count <= self.scale_limit(LIMITS.speculative_step_count)

    def mark_visited(self, key: object) -> bool:
        """Record `key`, and return whether it is new."""
        is_new = key not in self._visited
        self._visited.add(key)
        return is_new

    def is_visited(self, key: object) -> bool:
        return key in self._visited

    def starts_matching_loop(self, source: Hashable, arguments: Sequence[Node]) -> bool:
        """Return whether an instance of `source` introduced a call in `arguments`. The highest effort allows that."""
        calls = (call for term in arguments for call in self.facts.get_key(term).find(*APPLICATIONS))
        suffix_names = self.shared.suffix_functions.names
        sources = (self.facts.term_sources.get(call) for call in calls if call.text not in suffix_names)
        return self.effort < 2 and source in sources

    def get_value_type(self, term: Node) -> Node:
        """Return the type of `term` behind references."""
        return types.strip_references(self.facts.get_type(term))

    def coerce_term(self, term: Node, expected_type: Node) -> Node:
        return coerce_term(self.elaborator, term, expected_type, self.scope)

    def normalise_term(self, term: Node, values: Substitution | None = None) -> Node | None:
        return self.elaborator.normalise_term(term, self.scope, values)

    def emit_step(self, template: str, *terms: Node, guard: Node | None = None, is_isolated: bool = False) -> None:
        """Add a step with `terms` in the fields of `template`, inside `if guard`. An inexpressible one is omitted."""
        with suppress(Inexpressible):
            snippet = self.shared.writer.build_snippet(template, *terms)
            step = Step(snippet, self._tactic_id, is_isolated=is_isolated)
            if guard:
                step = Step(self.shared.writer.build_guard(guard), self._tactic_id, [step])
            if self.mark_visited((step.snippet, snippet)):
                self.steps.append(step)

    def emit_assert(self, claim: Node, guard: Node | None = None) -> None:
        self.emit_step("assert({});", claim, guard=guard)

    def emit_assert_by(self, prover: str, claim: Node, premises: Sequence[Node] = ()) -> None:
        """Add an assertion for a separate `prover`, which sees only `premises` and does not support `old`."""
        if "old" in get_free_names(claim):
            return
        premises = [premise for premise in premises if "old" not in get_free_names(premise)]
        template = format_isolated_assertion("{}", prover, ["{}"] * len(premises))
        self.emit_step(template, claim, *premises, is_isolated=True)

    def emit_vstd_call(self, module: str, lemma_name: str, *arguments: Node, guard: Node | None = None) -> None:
        """Add a call of the lemma `vstd::module::lemma_name`, if this release of vstd has it."""
        path = ("vstd", *module.split("::"), lemma_name)
        if any(lemma.path == path for lemma in self.shared.symbol_table.find_vstd_functions(lemma_name)):
            self.emit_step("{};", Node("call", "", (Node("name", "::".join(path)), *arguments)), guard=guard)
