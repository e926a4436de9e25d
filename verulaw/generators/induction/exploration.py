"""Theory exploration: lemmas about the recursive functions that the target reaches, conjectured from samples.

Each lemma is `broadcast`, so the solver finds its instances, under quantifiers too. Minimisation deletes the unused.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import islice

from verulaw.generators.induction.discovery import discover_loop_lemmas, has_existing_lemma
from verulaw.generators.induction.experiment_design import design_experiments
from verulaw.generators.induction.experiments import Experiment
from verulaw.generators.induction.laws import (
    Block,
    state_literal_laws,
    state_prefix_laws,
    state_push_laws,
    state_size_laws,
    state_to_set_laws,
)
from verulaw.generators.induction.lemma_writer import (
    RULE_ID,
    Conjecture,
    LemmaWriter,
    bind_scope,
    create_tactic_context,
    format_vstd_calls,
)
from verulaw.generators.induction.predicates import design_predicate_experiments
from verulaw.generators.induction.quantification import quantify_lemmas, quantify_loop_calls
from verulaw.generators.induction.recursion import RecursiveSpec, sample_states
from verulaw.generators.induction.relations import find_relations
from verulaw.generators.induction.schemes import LemmaStatement, match_pattern
from verulaw.generators.induction.theory import TargetTheory, find_loop_calls
from verulaw.generators.induction.thresholds import design_threshold_experiments
from verulaw.generators.induction.transitivity import close_step_relations
from verulaw.generators.invariants.hints.placement import insert_at_head
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications
from verulaw.generators.protocol import State
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant
from verulaw.logic.formulas import build_conjunction, is_equation
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import get_arguments, get_callee_name, is_binary
from verulaw.proof.annotation import Annotation
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import Function, Loop, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import substitute_names


class LemmaSearch:
    """Each lemma is first proved by its induction scheme alone. Some of those that fail then get the tactics."""

    def __init__(self, context: RuleContext, loops: Sequence[LoopContext]) -> None:
        self._context, self._loops, self._theory = context, loops, TargetTheory(context, loops)
        self._proofs: dict[LemmaWriter, list[Annotation]] = {}
        self._uses: dict[LemmaWriter, list[Annotation]] = {}
        self._basic_lemmas: dict[Function, list[LemmaWriter]] = {}  # of each explored function
        self._quantified: list[Annotation] = []  # the crate's own lemmas, as `assert forall`
        self._deferred: list[Annotation] = []  # monotonicity lemmas about functions that the crate has lemmas about
        self._inequalities: list[LemmaWriter] = []  # with loops, they are withheld until the equations have been tried
        self._laws: dict[Annotation, None] = {}
        self._size_laws: list[Annotation] = []
        self._size_law_groups = context.run_rule(RULE_ID, state_size_laws, context, self._theory)
        self._state_before_size_laws: State | None = None
        self._has_started = False

    @property
    def annotations(self) -> tuple[Annotation, ...]:
        """The lemmas that have not failed, with their proofs and uses."""
        offered = [lemma for lemma in self._proofs if lemma not in self._inequalities]
        new = (member for lemma in offered for member in (*self._proofs[lemma], *self._uses[lemma]))
        removed_names = {lemma.name for lemma in self._uses if lemma not in offered}
        usable = (member for member in new if removed_names.isdisjoint(re.findall(r"\w+", member.text)))
        members = (*self._laws, *self._size_laws, *self._quantified, *self._deferred, *usable)
        return (*members, *self._unfoldings) if members else ()

    @cached_property
    def _unfoldings(self) -> list[Annotation]:
        return list(self._context.run_rule(RULE_ID, self._unfold_trees))

    def extend_lemmas(self, state: State, is_final_attempt: bool) -> bool:
        """Remove what failed in `state`, and return whether `annotations` gained something to try.

        An existing lemma is preferred to a new one. So unless `is_final_attempt`, nothing is conjectured for a target
        that may be such a lemma itself, or about a function that the crate has a lemma about.
        """
        if self._inequalities:
            self._inequalities.clear()
            for lemma, proof in self._proofs.items():
                if proof[0] in state.annotations:  # it needs none of them
                    self._proofs[lemma] = [member for member in proof if member in state.annotations]
            return True
        failed = [lemma for lemma, (item, *_) in self._proofs.items() if item in state.dropped]
        retried = [lemma for lemma in failed if self._has_tactic_budget(lemma, state)]
        retried.sort(key=lambda lemma: self._proofs[lemma][0] not in state.core.conjectures)
        for lemma in failed:
            del self._proofs[lemma]
        self._proofs = {lemma: [m for m in proof if m not in state.dropped] for lemma, proof in self._proofs.items()}
        known = set(self.annotations)
        with self._context.catch_rule_errors(RULE_ID):
            proofs = {lemma: lemma.extend_proof(state.dropped) for lemma in retried[: LIMITS.retried_lemma_count]}
            self._proofs |= {lemma: proof for lemma, proof in proofs.items() if proof}
        self._offer_size_laws(state)
        with self._context.catch_rule_errors(RULE_ID):
            if is_final_attempt or not self._may_be_inductive():
                self._explore_theories(is_final_attempt)
        if all(lemma in self._inequalities or proof[0] in known for lemma, proof in self._proofs.items()):
            self._inequalities.clear()
        return not known.issuperset(self.annotations)

    def _offer_size_laws(self, state: State) -> None:
        """Replace the laws by the next group, unless they proved something in `state`. They slow failing checks."""
        if earlier := self._state_before_size_laws:
            has_fewer_failures = len(state.failed_obligations) < len(earlier.failed_obligations)
            if has_fewer_failures or any(member in earlier.dropped for member in state.annotations):
                self._laws |= dict.fromkeys(self._size_laws)
        blocks = [] if self._context.starts_with_tactics else next(self._size_law_groups, [])
        steps = (step for block in blocks for step in self._insert_everywhere(*block))
        self._size_laws, self._state_before_size_laws = [step for step in steps if step not in self._laws], state

    def _may_be_inductive(self) -> bool:
        """Return whether the target is a lemma, unless its contract reaches recursive functions only indirectly."""
        context = self._context
        if context.function.mode == "exec":
            return False
        calls = (
            call
            for clause in (*context.contract.requires, *context.contract.ensures)
            for call in clause.find("call", "method", "view")
        )
        if not context.starts_with_tactics:  # an induction on the target cannot change one field of a parameter
            calls = (
                call for call in calls if not all(part.find("field") for part in get_arguments(call) or call.children)
            )
        names = {"view" if call.kind == "view" else get_last_segment(get_callee_name(call)) for call in calls}
        recursive_names = {function.name for function in self._theory.calls if function.get_clauses("decreases")}
        return not self._theory.recursive_specs or not names.isdisjoint(recursive_names)

    def _has_tactic_budget(self, lemma: LemmaWriter, state: State) -> bool:
        """A lemma in the core gets each effort level. Another gets the first, unless loops make a round costly."""
        if self._proofs[lemma][0] in state.core.conjectures:
            return lemma.extension_count < LIMITS.core_lemma_effort_count
        return not lemma.extension_count and not self._loops

    def _add_lemma(self, lemma: LemmaWriter, proof: list[Annotation], uses: Iterable[Annotation]) -> None:
        self._proofs[lemma], self._uses[lemma] = proof, list(uses)

    def _explore_theories(self, is_final_attempt: bool) -> None:
        context = self._context
        for spec in reversed(self._theory.recursive_specs):  # a caller's proofs use the lemmas about its callees
            is_remote = context.starts_with_tactics and spec.function.name not in collect_symbols(context.function.node)
            if spec.function not in self._basic_lemmas and (
                is_final_attempt or not (is_remote or has_existing_lemma(context, spec.function.name))
            ):
                self._basic_lemmas[spec.function] = []
                with context.catch_rule_errors(RULE_ID):
                    self._explore_theory(spec)
        if is_final_attempt and not self._deferred:
            for loop in self._loops:
                self._deferred += context.run_rule(RULE_ID, discover_loop_lemmas, loop, is_final_attempt)
        if not self._has_started:
            self._has_started = True
            blocks = context.run_rule(RULE_ID, quantify_lemmas, create_tactic_context(context))
            self._quantified = [member for block in blocks for member in self._insert_everywhere(*block)]
            self._state_laws(state_to_set_laws(context, self._theory))
            if context.function.mode == "exec" and not context.starts_with_tactics:
                self._state_laws(state_prefix_laws(context, self._theory))
            for lemma, block in close_step_relations(context, self._theory.facts):
                if proof := lemma.build_annotations():
                    self._add_lemma(lemma, proof, self._insert_everywhere(*block))

    def _state_laws(self, blocks: Iterable[Block]) -> None:
        steps = (step for block in blocks for step in self._insert_everywhere(*block))
        self._laws |= dict.fromkeys(self._context.run_rule(RULE_ID, iter, steps))

    def _unfold_trees(self) -> Iterator[Annotation]:
        context, theory, scope = self._context, self._theory, self._context.scopes.parameters
        roots = (call for calls in theory.calls.values() for call, _ in calls if not call.find("arrow"))
        for text in theory.format_unfoldings(roots, scope, partial(context.elaborator.elaborate_term, scope=scope)):
            yield self._insert_at_start(context.function.body, text)
        for loop in self._loops:
            cursors = filter(loop.is_modified, find_recursive_applications(context, loop.candidates, loop.scope))
            for text in theory.format_unfoldings(cursors, loop.scope, loop.elaborate_term):
                yield from (replace(step, origin=RULE_ID) for step in insert_at_head(loop, text))

    def _explore_theory(self, spec: RecursiveSpec) -> None:
        theory = self._theory
        hypotheses = spec.abstract_hypotheses(
            theory.find_entry_calls(spec.function), theory.facts, self._context.scopes.parameters
        )
        applications = list(theory.apply_other_functions(spec))
        experiments = [
            *design_experiments(spec, theory.operations, applications, hypotheses),
            *design_predicate_experiments(spec, theory.recursive_specs, applications),
            *design_threshold_experiments(spec, theory.recursive_specs, applications),
        ]
        results: list[tuple[Experiment, Conjecture]] = []
        for experiment in experiments:
            if not any(replace(earlier, conditions=experiment.conditions) == experiment for earlier, _ in results):
                results += [(experiment, c) for c in self._run_experiment(spec, experiment, hypotheses)]

        def is_basic(result: tuple[Experiment, Conjecture]) -> bool:
            """Return whether other proofs may need the lemma: it bounds the result, or an operation preserves it."""
            experiment, conjecture = result
            return experiment.name == "bound" or (
                not experiment.seeks_bounds and conjecture.statement.ensures[0].last_child == spec.call
            )

        calls = find_recursive_applications(self._context, [spec.body], spec.parameters)
        callees = dict.fromkeys(self._context.elaborator.resolve_callee(call, spec.parameters) for call in calls)
        inherited = [lemma for callee in callees if callee for lemma in self._basic_lemmas.get(callee, ())]
        basic_lemmas, lemmas = self._basic_lemmas[spec.function], dict[str, LemmaWriter]()
        for experiment, conjecture in sorted(results, key=lambda result: not is_basic(result)):
            lemma = lemmas[experiment.name] = LemmaWriter(self._context, conjecture)
            helpers = [(lemmas["remove"], dict(instance)) for instance in experiment.instances if "remove" in lemmas]
            if proof := lemma.build_annotations([*inherited, *basic_lemmas], helpers):
                uses = list(self._insert_everywhere(f"broadcast use {lemma.name};")) if experiment.triggers else []
                if self._loops and (experiment.pattern or all(len(group) > 1 for group in experiment.triggers)):
                    uses = [replace(use, is_low_priority=True) for use in uses]  # it is called, or has many instances
                if experiment.pattern:
                    uses += self._call_lemma(
                        lemma, experiment.pattern, [call for call, _ in theory.calls[spec.function]]
                    )
                self._add_lemma(lemma, proof, uses)
                if self._loops and (
                    experiment.name == "zero"
                    or (experiment.seeks_bounds and not is_equation(*conjecture.statement.ensures))
                ):
                    self._inequalities.append(lemma)
                basic_lemmas += [lemma] if is_basic((experiment, conjecture)) else []
        if "push" not in lemmas and not theory.operations.isdisjoint(("push", "concat")):
            self._state_laws(state_push_laws(spec))
        if "concat" not in lemmas and "concat" in theory.operations:
            self._state_laws(state_literal_laws(spec, theory))

    def _run_experiment(
        self, spec: RecursiveSpec, experiment: Experiment, hypotheses: Sequence[Node]
    ) -> Iterator[Conjecture]:
        """Yield the relations that hold on the function's domain, then those that need the target's `hypotheses`."""
        scope, found = {**spec.parameters, **experiment.variables}, list[Node]()
        if experiment.is_derived:
            statement = LemmaStatement(
                scope, tuple(experiment.conditions), (experiment.subject,), tuple(map(tuple, experiment.triggers))
            )
            yield Conjecture(f"{spec.function.name}_{experiment.name}", statement, experiment.scheme)
            return
        related, evaluate_constant = [term for term in experiment.related if term], self._context.evaluate_constant
        conditions = (*spec.domain, *experiment.conditions)
        get_samples = cache(partial(sample_states, self._context, scope))
        options = [conditions, (*conditions, *hypotheses)] if hypotheses else [conditions]
        is_defined = (bool(get_samples(requires).evaluate_term(experiment.subject)) for requires in options)
        if hypotheses and not next(is_defined) and next(is_defined):
            del options[0]  # samples cannot refute a claim where its subject is unspecified
        for requires in options:
            all_samples = get_samples(requires)
            samples = all_samples.filter_defined(experiment.subject)
            if not samples or len(samples.states) < LIMITS.min_defined_sample_fraction * len(all_samples.states):
                continue
            claims = find_relations(
                self._context.elaborator, scope, samples, experiment.subject, related, experiment.seeks_bounds
            )
            if experiment.name == "member" and len(claims) == 2 and build_conjunction(claims).kind == "chain":
                claims = [build_conjunction(claims)]
            for claim in claims:
                is_coincidence = spec.is_sum and is_binary(claim, "<=") and evaluate_constant(claim.last_child)
                if claim not in found and not is_coincidence:
                    found.append(claim)
                    statement = LemmaStatement(scope, requires, (claim,), tuple(map(tuple, experiment.triggers)))
                    name_suffix = f"{spec.function.name}_{_name_claim(experiment, claim)}"
                    yield Conjecture(name_suffix, statement, experiment.scheme, samples, tuple(experiment.hints))
            if found and (not related or is_binary(found[0], "==")):
                return

    def _call_lemma(self, lemma: LemmaWriter, pattern: Node, goal_calls: Sequence[Node]) -> Iterator[Annotation]:
        """Call `lemma` for the matches of `pattern` before and after an iteration, and for those in `goal_calls`."""
        context, variables = self._context, lemma.conjecture.statement.parameters

        def format_calls(calls: Iterable[Node], elaborate: Callable[[Node, Node], Node | None]) -> list[str]:
            matches = filter(None, (match_pattern(pattern, call, variables) for call in calls))
            texts = dict.fromkeys(filter(None, (lemma.format_call(match, elaborate) for match in matches)))
            return list(texts)[: LIMITS.lemma_call_count]

        for loop in self._loops:
            calls = [call for call in find_loop_calls(loop) if loop.is_modified(call)]
            calls += [value for call in calls for value in loop.get_next_values(call)]
            for text in format_calls(calls, loop.elaborate_term):
                yield from (replace(step, origin=RULE_ID) for step in insert_at_head(loop, text))
            blocks = () if lemma.conjecture.statement.triggers else quantify_loop_calls(loop, lemma, pattern)
            for header, call_text in islice(blocks, LIMITS.max_lemma_subjects):
                for block in (replace(step, origin=RULE_ID) for step in insert_at_head(loop, header)):
                    yield from (block, replace(block, text=call_text, parent=block))
        scope, body = context.scopes.parameters, context.function.body
        goal_calls = [*goal_calls, *(call.rewrite(_shorten_slice) for call in goal_calls)]
        texts = format_calls(goal_calls, bind_scope(context, scope))
        for match in filter(None, (match_pattern(pattern, call, variables) for call in goal_calls[:1])):
            texts += format_vstd_calls(context, substitute_names(lemma.conjecture.statement.ensures[0], match), scope)
        yield from (self._insert_at_start(body, text) for text in texts)

    def _insert_at_start(self, block: Node, text: str) -> Annotation:
        return InsertionPoint.at_start(block).build_annotation(self._context.function.file, text, RULE_ID, order=-1)

    def _insert_everywhere(self, text: str, *children: str) -> Iterator[Annotation]:
        """Insert a step at the start of the body and of each loop, since a loop sees nothing outside it."""
        body = self._context.function.body
        for block in (body, *(Loop(loop).body for loop in body.find("loop"))):
            yield (step := self._insert_at_start(block, text))
            yield from (replace(step, text=child, parent=step) for child in children)


def _name_claim(experiment: Experiment, claim: Node) -> str:
    if experiment.name not in ("bound", "member"):
        return experiment.name
    if is_binary(claim, "=="):
        return "len" if is_length(experiment.subject) else "equivalent"
    if claim.kind == "chain":
        return "bounds"
    smaller, *_ = claim.children
    return "upper_bound" if smaller == experiment.subject else "lower_bound"


def _shorten_slice(term: Node) -> Node:
    """Decrease the bound of a `take` or `skip` by one."""
    match term:
        case Node("method", "take" | "skip", (sequence, bound)):
            return term.with_children((sequence, add_constant(bound, -1)))
    return term
