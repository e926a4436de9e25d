"""The rounds of the invariant search. Each string passed to `_apply_rule` is a rule id that databases store."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import ParamSpec

from verulaw.generators.arithmetic.congruences import complete_nonlinear_assertions
from verulaw.generators.arithmetic.rules import generate_second_round_steps
from verulaw.generators.induction import discovery, generalisation, skipped_values
from verulaw.generators.invariants import declarations, measures, strengthening
from verulaw.generators.invariants.candidates import build_invariants, record_proved_candidates, run_templates
from verulaw.generators.invariants.essential_candidates import find_inessential_candidates
from verulaw.generators.invariants.exit_conditions import (
    allows_exit_clauses,
    build_exit_clauses,
    generate_exit_candidates,
)
from verulaw.generators.invariants.hints.arithmetic import assert_entry_products, bound_outer_products
from verulaw.generators.invariants.hints.exit_witnesses import name_result_witnesses
from verulaw.generators.invariants.hints.registry import (
    FIRST_ROUND_HINTS,
    FUNCTION_HINTS,
    REFINEMENT_HINTS,
    SECOND_ROUND_HINTS,
)
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.redundancy import is_costly
from verulaw.generators.invariants.relevance import find_irrelevant_candidates, is_fully_defined, runs_to_limit
from verulaw.generators.invariants.stale_annotations import propose_corrections, propose_removals
from verulaw.generators.invariants.subsumption import prioritise_candidates
from verulaw.generators.invariants.template import Template
from verulaw.generators.invariants.templates import enumerated_clauses
from verulaw.generators.invariants.trace_collection import analyse_loops, collect_loop_states
from verulaw.generators.protocol import State
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verus_runner.model import Failure

P = ParamSpec("P")
MEASURES_RULE_ID = "measures"


class InvariantSearch:
    def __init__(self, context: RuleContext, is_selective: bool = False, guide: State | None = None) -> None:
        """If `is_selective`, a loop with many costly candidates loses the irrelevant, redundant and unlikely ones.

        With a `guide`, the result of another search, it keeps only the essential ones, and is refined at once.
        """
        self._context, self._is_selective, self._guide = context, is_selective, guide
        self.inessential_count = 0  # of the candidates that were dropped because of `guide`
        self.costly_count = 0  # of the candidates that the loops do not inherit
        self.has_omitted_candidates, self._may_overflow = False, True
        self.loops: list[LoopContext] = []
        self._pool: list[Annotation] = []
        self._later_rounds = self._generate_later_rounds()

    def build_first_pool(self, selected_ids: Collection[str] | None = None) -> list[Annotation]:
        """Return the first round's annotations. `selected_ids` restricts the templates, but not the measures."""
        context, apply_rule = self._context, self._apply_rule
        self._generate_candidates(selected_ids)
        loops, pool = self.loops, self._pool
        if loops:
            pool += apply_rule("copies", declarations.declare_ghost_copies, context, loops)
            pool += apply_rule("copies", declarations.declare_types, context, loops)
        for loop in loops:
            pool += apply_rule(MEASURES_RULE_ID, measures.generate_loop_measures, loop)
        pool += apply_rule(MEASURES_RULE_ID, measures.generate_function_measures, context)
        if selected_ids and {*selected_ids} == {MEASURES_RULE_ID}:
            return list(pool)
        pool += apply_rule("repair", propose_removals, context)
        for loop in loops:
            pool += context.run_rule("invariants", build_invariants, loop, allows_exit_clauses(loop))
            pool += apply_rule("iterator", declarations.describe_iterator, loop)
            pool += apply_rule("exits", build_exit_clauses, loop)
            pool += [hint for rule_id, rule in FIRST_ROUND_HINTS for hint in apply_rule(rule_id, rule, loop)]
        for rule_id, function_rule in FUNCTION_HINTS:
            pool += dict.fromkeys(apply_rule(rule_id, function_rule, context, loops))
        pool += apply_rule("modular", complete_nonlinear_assertions, context, ())
        return list(pool)

    def build_next_pool(self, state: State) -> list[Annotation]:
        """Return the next round's annotations, given the last round's result; empty if there is nothing to add."""
        self._may_overflow = {failed.failure for failed in state.failed_obligations} != {Failure.POSTCONDITION}
        superseded = {
            (loop.node.start, text) for loop in self.loops for text in record_proved_candidates(loop, state.annotations)
        }
        self._pool = [annotation for annotation in self._pool if (annotation.start, annotation.text) not in superseded]
        completions = self._apply_rule(
            "modular", complete_nonlinear_assertions, self._context, state.failed_obligations
        )
        completions += self._apply_rule("repair", propose_corrections, self._context, state)
        additions = [step for step in completions if step not in self._pool] or next(
            filter(None, self._later_rounds), []
        )
        self._pool = list(dict.fromkeys(self._pool + additions))
        return self._pool if additions else []

    def _generate_candidates(self, selected_ids: Collection[str] | None) -> None:
        context = self._context
        self.loops = list(context.run_rule("loop analysis", analyse_loops, context))
        if self.loops:
            with context.catch_rule_errors("state sampling"):
                collect_loop_states(context, {loop.node.start: loop for loop in self.loops})
        for loop in self.loops:
            run_templates(loop, partial(self._is_selected, loop, selected_ids))
            loop_costly_count = sum(is_costly(c) and not loop.clauses[c].template.is_frame for c in loop.candidates)
            self.costly_count += loop_costly_count
            has_many = self._guide or self.costly_count > LIMITS.unselective_candidate_count
            if self._is_selective and loop.head_states and has_many:
                irrelevant = list(context.run_rule("subsumption", find_irrelevant_candidates, loop))
                loop.candidates = [candidate for candidate in loop.candidates if candidate not in irrelevant]
                self.has_omitted_candidates |= bool(irrelevant)
            is_selective = self._is_selective and loop_costly_count > LIMITS.unfiltered_candidate_count
            with context.catch_rule_errors("subsumption"):
                prioritise_candidates(loop, is_selective and bool(loop.head_states))
            kept_count = 0 if loop.inner_loops else LIMITS.unfiltered_candidate_count  # inner loops do not inherit them
            if is_selective and loop.head_states and len(loop.low_priority_candidates) > kept_count:
                loop.low_priority_candidates, self.has_omitted_candidates = [], True
            if self._guide and loop.head_states:
                self._keep_essential_candidates(loop, self._guide)
            if loop.has_break and not selected_ids:
                loop.exit_candidates += context.run_rule("exits", generate_exit_candidates, loop)

    def _keep_essential_candidates(self, loop: LoopContext, guide: State) -> None:
        proved_texts = {member.text for member in guide.annotations}
        inessential = list(self._context.run_rule("subsumption", find_inessential_candidates, loop, proved_texts))
        loop.candidates = [candidate for candidate in loop.candidates if candidate not in inessential]
        self.inessential_count += len(inessential) + len(loop.low_priority_candidates)
        loop.low_priority_candidates = []
        run_templates(loop, lambda template: template is enumerated_clauses.TEMPLATE)

    def _is_selected(self, loop: LoopContext, selected_ids: Collection[str] | None, template: Template) -> bool:
        if selected_ids:
            return template.id in selected_ids or template.supports_measures
        if template.is_refinement:
            return False
        may_omit = self._is_selective and template.is_fallback and len(self.loops) > 1 and bool(loop.head_states)
        is_omitted = may_omit and is_fully_defined(loop)
        self.has_omitted_candidates |= is_omitted
        return not is_omitted

    def _refine_candidates(self, loop: LoopContext) -> list[Annotation]:
        applied = [enumerated_clauses.TEMPLATE] if self._guide else []
        run_templates(loop, lambda t: t.is_refinement and t not in applied and bool(loop.head_states))
        rule_ids = {clause.template.id for clause in loop.clauses.values() if clause.template.is_refinement}
        clauses = self._context.run_rule("invariants", build_invariants, loop, allows_exit_clauses(loop))
        refinements = [clause for clause in clauses if clause.origin in rule_ids]
        hints = (hint for rule_id, rule in REFINEMENT_HINTS for hint in self._apply_rule(rule_id, rule, loop))
        return [*refinements, *hints] if refinements else []

    def _generate_later_rounds(self) -> Iterator[list[Annotation]]:
        from verulaw.generators.arithmetic.condition_steps import ConditionSteps  # the first round does not need it

        condition_steps = ConditionSteps(self._context, self.loops)
        refinements = [clause for loop in self.loops for clause in self._refine_candidates(loop)]
        steps = list(condition_steps.generate_steps())
        for loop in self.loops if steps else ():
            steps += self._apply_rule("nonlinear", assert_entry_products, loop)
        yield refinements + steps
        context, apply_rule, additions = self._context, self._apply_rule, list[Annotation]()
        for loop in self.loops:
            additions += apply_rule(strengthening.RULE_ID, strengthening.strengthen_candidates, loop)
            if self._may_overflow or not runs_to_limit(loop):  # otherwise no value is compared with a later one
                additions += apply_rule(discovery.RULE_ID, discovery.discover_loop_lemmas, loop)
            additions += apply_rule(discovery.RULE_ID, generalisation.generalise_loop_claims, loop)
            additions += apply_rule(discovery.RULE_ID, skipped_values.describe_skipped_values, loop)
            additions += [hint for rule_id, rule in SECOND_ROUND_HINTS for hint in apply_rule(rule_id, rule, loop)]
        additions += apply_rule("nonlinear", bound_outer_products, context, self.loops)
        if not self.loops and context.function.mode == "exec":
            additions += apply_rule(discovery.RULE_ID, discovery.discover_contract_lemmas, context)
            additions += apply_rule(discovery.RULE_ID, generalisation.generalise_postconditions, context)
            additions += apply_rule("witnesses", name_result_witnesses, context)
        additions += context.run_rule("division", generate_second_round_steps, context)
        yield additions
        yield list(condition_steps.generate_steps()) if additions and self.loops else []
        yield apply_rule("copies", declarations.disable_loop_isolation, context, self.loops)

    def _apply_rule(
        self, rule_id: str, rule: Callable[P, Iterable[Annotation]], /, *args: P.args, **kwargs: P.kwargs
    ) -> list[Annotation]:
        """Return the annotations that `rule` yields before any exception, with `rule_id` as their origin."""
        annotations = self._context.run_rule(rule_id, rule, *args, **kwargs)
        return [replace(annotation, origin=rule_id) for annotation in annotations]
