"""A proof as a tree of goals, extended in each round where the previous one failed."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import cached_property

from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.facts import Facts, Hypothesis
from verulaw.generators.tactics.goals import Dropped, Goal, remove_dropped_steps
from verulaw.generators.tactics.registry import Stage, run_stage
from verulaw.generators.tactics.script import Snippet, Step, iter_steps
from verulaw.generators.tactics.splitting import Subgoal
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.formulas import build_conjunction
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node

ISOLATED_STEP_COST = 4  # in ordinary steps


class ProofTree:
    """The proof of some claims at one insertion point."""

    def __init__(self, shared: TacticContext, scope: Scope, hypotheses: Sequence[Hypothesis]) -> None:
        self._shared, self._scope, self._hypotheses = shared, scope, hypotheses
        self.roots: list[Goal] = []
        self.later_claims: Sequence[Node] = ()  # proved at later points, but they may need the setup steps here
        self.setup: list[Step] = []
        self.cost = 0  # of the new steps in the last attempt
        self._effort = -1
        self._facts = Facts(shared, scope)

    def add_root(self, subgoal: Subgoal, is_failing: bool = False) -> Goal:
        goal = next((root for root in self.roots if root.subgoal == subgoal), None)
        if not goal:
            self.roots.append(goal := Goal(self._shared, subgoal, self._scope))
            goal.root_premises = self._get_certain_hypotheses()
            goal.is_proved = False if is_failing else None
            self._effort = -1
        return goal

    def replace_hypotheses(self, hypotheses: Sequence[Hypothesis]) -> None:
        """Attempt the open goals again, from the lowest effort, if `hypotheses` differ from the current ones."""
        if list(hypotheses) != list(self._hypotheses):
            self._hypotheses = hypotheses
            vars(self).pop("_hypothesis_facts", None)
            for root in self.roots:
                root.root_premises = self._get_certain_hypotheses()
            self.reopen_goals()

    def reopen_goals(self) -> None:
        self._effort = -1
        for goal in self._get_open_goals():
            goal.effort, goal.is_core_minimised = -1, False

    def _get_certain_hypotheses(self) -> list[Node]:
        return [formula for formula, conditions in self._hypotheses if conditions == ()]

    @cached_property
    def _hypothesis_facts(self) -> Facts:
        facts = Facts(self._shared, self._scope)
        for formula, conditions in self._hypotheses:
            facts.assume_formula(formula, conditions)
        return facts

    def advance_proof(self, effort: int, include_unchecked_goals: bool = False, initial_cost: int = 0) -> bool:
        """Prepare the next attempt, and return whether it differs from the last.

        `initial_cost` is the `cost` of the tree before this one in the same round.
        """
        is_new_effort = effort != self._effort
        if is_new_effort:
            self._run_setup(effort)
        has_new_goals = self._split_goals(effort)
        pending = [goal for goal in self._get_open_goals() if goal.effort < effort and _needs_tactics(goal)]
        if len(pending) > LIMITS.unchecked_goal_count and not include_unchecked_goals:
            pending = [goal for goal in pending if goal.is_proved is False]
        self.cost = initial_cost
        for goal in pending[: LIMITS.attempted_goal_count]:
            if self.cost > LIMITS.round_step_count:
                break
            if not any(ancestor.supersedes_children and ancestor.effort == effort for ancestor in goal.path[1:]):
                share = max(LIMITS.min_goal_share, min(1, LIMITS.full_share_goal_count / len(pending)))
                goal.run_tactics(self._facts, effort, share)
                self.cost += sum(ISOLATED_STEP_COST if step.is_isolated else 1 for step in iter_steps(goal.steps))
        return is_new_effort or has_new_goals or bool(pending)

    def copy_setup_only(self, effort: int, reveal_definitions: bool = True) -> ProofTree:
        """Return a tree for the same claims with no chained steps, since a large pool can exhaust the rlimit."""
        other = ProofTree(self._shared, self._scope, self._hypotheses)
        for root in self.roots:
            other.add_root(root.subgoal)
        other.later_claims = self.later_claims
        other._run_setup(effort, reveal_definitions)
        if effort:
            other._split_goals(effort)
        else:
            other.roots.clear()
        return other

    def _get_open_goals(self) -> list[Goal]:
        return [goal for root in self.roots for goal in root.iter_open_goals()]

    def _run_setup(self, effort: int, reveal_definitions: bool = True) -> None:
        self._effort, self._facts = effort, self._hypothesis_facts.copy_facts()
        claim = build_conjunction([*(root.claim for root in self.roots), *self.later_claims])
        state = TacticState(self._facts, claim, [formula for formula, _ in self._hypotheses], effort)
        run_stage(state, Stage.SETUP, is_enabled=lambda tactic: reveal_definitions or not tactic.reveals_definitions)
        self.setup = state.steps

    def _split_goals(self, effort: int) -> bool:
        """Split the open goals breadth first, and return whether their number grew."""
        queue, new_count = [goal for goal in self._get_open_goals() if not goal.is_split], 0
        while queue and new_count < LIMITS.new_goal_count:
            goal = queue.pop(0)
            if effort or not goal.is_tried_unsplit:
                goal.split_claim()
                new_count += max(len(goal.children) - 1, 0)
                queue += goal.children
        for goal in self._get_open_goals():
            if new_count < LIMITS.new_goal_count and goal.effort >= 1 and goal.is_proved is False and not goal.children:
                goal.split_into_cases(self._facts)
                new_count += len(goal.children)
        return new_count > 0

    def build_script(self, omitted_setup: Container[Snippet] = ()) -> list[Step]:
        setup = [step for step in self.setup if step.snippet not in omitted_setup]
        return setup + [step for root in self.roots for step in root.build_script()]

    def record_results(self, dropped: Dropped) -> None:
        self.setup = remove_dropped_steps(self.setup, dropped)
        for root in self.roots:
            root.record_results(dropped)


def _needs_tactics(goal: Goal) -> bool:
    if goal.is_deferred and goal.is_proved is None and goal.effort < 0:
        return False
    if goal.is_extensional_equation or goal.is_tried_unsplit:
        return True
    return goal.is_split and (not goal.children or goal.is_top_level)
