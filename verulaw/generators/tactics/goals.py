"""A goal of a proof tree, and the forward chaining that generates its steps.

The steps of a goal end in an assertion of its claim, its probe. A goal whose probe verified keeps its steps; the others
are split further or attempted again with more effort.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.facts import Facts
from verulaw.generators.tactics.registry import Stage, TacticFilter, run_stage
from verulaw.generators.tactics.sat import find_unsat_core
from verulaw.generators.tactics.script import Step
from verulaw.generators.tactics.splitting import Splitter, Subgoal, split_by_variant
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.formulas import is_equation
from verulaw.logic.normal_form import strip_grouping_cached
from verulaw.logic.patterns import get_variants
from verulaw.logic.terms import APPLICATIONS, Inexpressible, get_callee_path, is_binary
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Node
from verulaw.syntax.views import Call

Dropped = Container[Annotation | None]


class Goal:
    def __init__(self, shared: TacticContext, subgoal: Subgoal, scope: Scope, parent: Goal | None = None) -> None:
        self.shared, self.subgoal, self.parent = shared, subgoal, parent
        self.claim = subgoal.claim
        self.scope = {**scope, **subgoal.variables}
        self.path: tuple[Goal, ...] = (self, *parent.path) if parent else (self,)  # from this goal up to its root
        self.unfolded: tuple[Function, ...] = parent.unfolded if parent else ()
        self.root_premises: list[Node] = []  # for a root, the certain hypotheses at its insertion point
        self.hypotheses = list(subgoal.premises)
        self.induction_steps: list[Step] = []  # kept in every attempt
        self.steps: list[Step] = []
        self.children: list[Goal] = []
        self.is_split = False
        self.is_deferred: bool = bool(parent and parent.is_deferred)  # tactics run only after its probe has failed
        self.is_proved: bool | None = None  # None until the probe of the last attempt is checked
        self.effort = -1  # of the last attempt
        self.is_core_minimised = False  # whether the last attempt was reduced to an unsat core
        self._probe: Step | None = None

    @property
    def premises(self) -> list[Node]:
        return [*(self.parent.premises if self.parent else self.root_premises), *self.hypotheses]

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self.shared, self.scope, self.unfolded)

    @cached_property
    def is_extensional_equation(self) -> bool:
        """Whether the claim is an equation that is attempted as a whole even after it is split."""
        return is_equation(self.claim) and self._splitter.is_extensional(self._splitter.get_operand_type(self.claim))

    @cached_property
    def is_tried_unsplit(self) -> bool:
        """Whether to attempt the claim before splitting it.

        Sequences and enums rarely need a comparison by parts, and a predicate that occurs in hypotheses or lemmas
        follows from them more often than from its definition.
        """
        if self.is_extensional_equation:
            type_ = self._splitter.get_operand_type(self.claim)
            return types.is_sequence(type_) or bool(get_variants(self.shared.elaborator, type_))
        if not any(goal.subgoal.variables for goal in self.path) or self.claim.kind not in APPLICATIONS:
            return False
        is_curried = self.claim.kind == "call" and Call(self.claim).callee.kind == "call"
        call = Call(self.claim).callee if is_curried else self.claim
        function = self.shared.elaborator.find_definition(call, self.scope)
        if not function:
            return False
        if (body := strip_grouping_cached(function.body)).kind == "call" and Call(body).callee.kind == "field":
            return False  # it only applies a stored closure
        statements = [*self.premises, *(lemma.clauses for lemma in self.shared.lemmas)]
        return function in self.shared.find_reachable_functions(statements, LIMITS.related_function_depth + 1)

    @property
    def is_top_level(self) -> bool:
        """Whether the claim is as the user stated it, apart from premises and conjunctions, so lemmas may match it."""
        is_connective, *above = (is_binary(goal.claim, "&&", "==>", "<==>") for goal in self.path)
        return not is_connective and all(above)

    def split_claim(self) -> None:
        self.is_split = True
        subgoals = self._splitter.split_claim(self.claim) if len(self.path) <= LIMITS.goal_depth else []
        self.unfolded = self._splitter.unfolded
        self.children = [Goal(self.shared, subgoal, self.scope, self) for subgoal in subgoals]
        if len(self.children) == 1:
            self.children[0].is_proved = self.is_proved

    def split_into_cases(self, base: Facts) -> None:
        """Split an atomic claim by the variant of an enum. Each case is attempted only if it fails by itself."""
        subgoals = split_by_variant(self._build_facts(base, is_split=True), self.claim)
        self.children = [Goal(self.shared, subgoal, self.scope, self) for subgoal in subgoals]
        for child in self.children:
            child.is_split = child.is_deferred = True

    def run_tactics(self, base: Facts, effort: int, share: float) -> None:
        """Replace `steps` by a new attempt. `base` holds the facts at the insertion point."""
        is_split = bool(self.children) and not (self.is_extensional_equation or self.is_tried_unsplit)
        facts = self._build_facts(base, is_split)
        state, core = TacticState(facts.copy_facts(), self.claim, self.premises, effort, share), None
        state.is_abstract = not effort and self.is_tried_unsplit and not self.is_extensional_equation
        state.is_inductive = any(goal.induction_steps for goal in self.path)
        initial_facts = None if self.is_core_minimised else facts  # the last core failed, so keep all steps this time
        if initial_facts and not is_split and self.shared.suffix_functions.names and effort < 2:
            deeper = TacticState(facts.copy_facts(), self.claim, self.premises, effort + 1)
            core = _chain_forward(deeper, False, initial_facts, lambda tactic: tactic.instantiates_quantifiers)
        core = core or _chain_forward(state, is_split, initial_facts)
        if not core:
            del state.steps[state.scale_limit(LIMITS.chaining_step_count) :]
            run_stage(state, Stage.CLOSE, is_split or state.is_abstract)
        self.steps = [replace(step, is_supporting=True) for step in (core or state).steps]
        self.effort, self.is_core_minimised, self.is_proved = effort, bool(core), None

    def _build_facts(self, base: Facts, is_split: bool) -> Facts:
        facts = base.copy_facts()
        for goal in reversed(self.path):
            for variable, type_ in goal.subgoal.variables.items():
                facts.introduce_variable(variable, type_)
            for hypothesis in goal.hypotheses:
                facts.assume_formula(hypothesis)
        facts.negate_goal(self.claim, skolemise=not is_split)
        for ancestor in self.path[1:]:
            facts.negate_ancestor(ancestor.claim)
        facts.local_universals = frozenset(facts.universals.keys() - base.universals.keys())
        return facts

    def iter_open_goals(self) -> Iterator[Goal]:
        if not self.is_proved:
            yield self
            for child in self.children:
                yield from child.iter_open_goals()

    @property
    def supersedes_children(self) -> bool:
        """Whether its steps are an unsat core that has not failed, so its subgoals need no proof."""
        return self.is_core_minimised and self.is_proved is not False

    def build_script(self) -> list[Step]:
        steps = [*self.induction_steps, *self.steps]
        for child in () if self.supersedes_children else self.children:
            steps += child.build_script()
        self._probe = None
        is_attempted = self.is_extensional_equation or self.is_top_level or self.is_tried_unsplit
        if not self.children or self.is_proved or is_attempted:
            with suppress(Inexpressible):
                claim = self._splitter.make_extensional(self.claim) or self.claim
                self._probe = Step(self.shared.writer.build_snippet("assert({});", claim), "goal", is_probe=True)
                steps.append(self._probe)
        return [Step(self.subgoal.header, "split", steps)] if self.subgoal.header else steps

    def record_results(self, dropped: Dropped) -> None:
        for child in () if self.supersedes_children else self.children:
            child.record_results(dropped)
        self.induction_steps = remove_dropped_steps(self.induction_steps, dropped)
        self.steps = remove_dropped_steps(self.steps, dropped)
        if not self._probe or not self._probe.annotation:
            return
        if self.is_proved and self._probe.annotation in dropped:
            self.effort = -1
        self.is_proved = self._probe.annotation not in dropped
        if not self.is_proved and not self.children:
            self.steps = []


def _chain_forward(
    state: TacticState, is_split: bool, initial_facts: Facts | None, is_enabled: TacticFilter | None = None
) -> TacticState | None:
    """Run the CHAIN tactics. If the facts become contradictory, return the core replayed from `initial_facts`."""
    term_limit = len(state.facts.term_keys) + LIMITS.chaining_term_count[state.effort]
    run_stage(state, Stage.LINK, is_split)
    for generation in range(
        LIMITS.chaining_generations[state.effort] + LIMITS.instance_only_generations * bool(is_enabled)
    ):
        state.generation, step_count = generation, len(state.steps)
        state.facts.propagate_clauses()
        run_stage(state, Stage.CHAIN, is_split, is_enabled)
        if initial_facts and (core := find_unsat_core(state.facts.clauses)):
            replay = TacticState(initial_facts.copy_facts(), state.claim, state.premises, state.effort)
            replay.scope.update(state.scope)
            for tactic_id, inference in (state.inferences[index] for index in core):
                run_stage(replay, Stage.LINK)
                replay.run_inference(inference, tactic_id)
            run_stage(replay, Stage.LINK)
            return replay
        run_stage(state, Stage.LINK, is_split)
        if len(state.steps) == step_count or len(state.facts.term_keys) > term_limit:
            break
    return None


def remove_dropped_steps(steps: list[Step], dropped: Dropped) -> list[Step]:
    """Return `steps` without the dropped ones, the calls of dropped lemmas and the blocks that this leaves empty."""
    dropped_lemmas = {step.lemma_name for step in steps if step.lemma_name and step.annotation in dropped}
    return [
        replace(step, children=children)
        for step in steps
        if step.annotation not in dropped and dropped_lemmas.isdisjoint(map(get_callee_path, step.snippet.terms))
        if (children := remove_dropped_steps(step.children, dropped)) or not step.children
    ]
