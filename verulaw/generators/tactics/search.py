"""The order of proof attempts for one target: direct proofs, then induction, at increasing effort."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count, islice

from verulaw.analysis.write_sets import find_modified_variables
from verulaw.generators.goal_queue import Goals
from verulaw.generators.induction.proofs import build_induction_proof
from verulaw.generators.induction.schemes import LemmaStatement
from verulaw.generators.induction.selection import select_schemes
from verulaw.generators.protocol import State
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.hypotheses import collect_hypotheses, remove_redundant_old
from verulaw.generators.tactics.insertion import InsertionPoint, get_scope
from verulaw.generators.tactics.lemma_calls import build_lemma_call
from verulaw.generators.tactics.obligations import ObligationExtractor
from verulaw.generators.tactics.proof_tree import ProofTree
from verulaw.generators.tactics.script import Snippet, iter_steps
from verulaw.generators.tactics.splitting import Subgoal
from verulaw.limits import LIMITS
from verulaw.logic.formulas import TRUE
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.syntax import Node, format_node
from verus_runner.model import Failure

FIRST_ORDER = 100  # steps follow the annotations that other rules insert at the same point
_ORDERS_PER_ATTEMPT = 10_000  # keeps the steps of the attempts in one pool from interleaving


@dataclass(eq=False)
class Attempt:
    """One strategy for all goals. Each round extends its trees where they failed."""

    trees: dict[InsertionPoint, ProofTree]
    first_order: int
    measure: tuple[Node, ...] = ()  # the `decreases` clause that an induction adds to the target
    annotations: list[Annotation] = field(default_factory=list)  # as last proposed


class TacticSearch:
    def __init__(self, context: RuleContext) -> None:
        self.context = context
        self.function = context.function
        self._loops = self.function.body.find("loop")
        self._body_start = InsertionPoint.at_start(self.function.body)
        self._first_orders = count(FIRST_ORDER, _ORDERS_PER_ATTEMPT)
        self._direct = Attempt({}, next(self._first_orders))
        self._proposed: list[Attempt] = []
        self._is_focused = True
        self._known_hypotheses: set[Annotation] = set()
        self._exceeded_rlimit = False
        self.rlimit_factor = 1
        self._tried_texts: set[frozenset[str]] = set()
        self._states: dict[frozenset[Annotation], State] = {}  # by the annotations of each checked attempt
        self._inductions: list[Attempt] = []
        self._rounds = self._iter_rounds()

    @cached_property
    def shared(self) -> TacticContext:
        return TacticContext(self.context)

    @cached_property
    def _extractor(self) -> ObligationExtractor:
        return ObligationExtractor(self.context)

    def propose_initial_steps(self) -> list[Annotation]:
        """Return the steps to try, in a body without loops, before any verification result is available."""
        body = self.function.body
        if self.function.mode == "spec":
            return []
        if self.function.mode == "proof" and not body.find("assert", "assert_all", "jump"):
            claims = self._extractor.extract_postconditions(self.context.contract.ensures, body)
            self._add_claims(list(claims), (), is_failing=False)
        else:
            self._add_body_setup()
        for tree in self._direct.trees.values():
            tree.advance_proof(0)
        self._proposed = [self._direct] if self._write_attempt(self._direct) else []
        return self._direct.annotations

    def propose_attempts(self, goals: Goals) -> list[list[Annotation]]:
        """Return the steps of each alternative of the next round, or none if no tactic has a new step for `goals`."""
        if self.function.mode == "exec":
            self._add_body_setup()
        groups = [self._extractor.extract_obligation_claims(obligation) for obligation in goals.obligations]
        groups += [list(self._extractor.extract_candidate_claims(*conjecture)) for conjecture in goals.conjectures]
        is_changed = self._update_hypotheses(goals)
        for claims in groups:  # an obligation may fail at only one of its exits
            is_changed |= self._add_claims(claims, goals.hypotheses, len({point for point, _ in claims}) <= 2)
        if is_changed:
            self._rounds = self._iter_rounds()
        self._proposed = next(self._rounds, [])
        return [attempt.annotations for attempt in self._proposed]

    def record_states(self, states: Sequence[State]) -> State | None:
        """Record the result of each proposed attempt. Return that of the direct attempt, if it was among them."""
        for attempt, state in zip(self._proposed, states, strict=False):
            self._states[frozenset(attempt.annotations)] = state
            self._record_results(attempt)
        return self._get_state(self._direct) if self._direct in self._proposed else None

    def raise_rlimits(self) -> bool:
        """Attempt the open goals again with higher rlimits if a step has exhausted one. Return whether so."""
        if self._exceeded_rlimit:
            self.rlimit_factor, self._rounds = LIMITS.last_pass_rlimit_factor, self._iter_rounds()
            self._tried_texts.clear()
            for attempt in (self._direct, *self._inductions):
                for tree in attempt.trees.values():
                    tree.reopen_goals()
        return self._exceeded_rlimit

    def _get_state(self, attempt: Attempt) -> State | None:
        return self._states.get(frozenset(attempt.annotations))

    def _update_hypotheses(self, goals: Goals) -> bool:
        """Reopen the direct attempt if `goals` have new hypotheses or are no longer focused. Return whether so."""
        clauses = {clause for clause in goals.hypotheses if clause.kind is AnnotationKind.INVARIANT}
        is_widened, self._is_focused = self._is_focused and not goals.is_focused, goals.is_focused
        if is_widened and (state := self._get_state(self._direct)) and state.core.conditional_steps:
            self._record_results(self._direct)  # its conditional steps now count as failed
        if is_widened and self._known_hypotheses - clauses:
            self._known_hypotheses.clear()
        elif clauses <= self._known_hypotheses:
            return is_widened
        self._known_hypotheses |= clauses
        for point, tree in self._direct.trees.items():
            if point != self._body_start:
                tree.replace_hypotheses(collect_hypotheses(self.context, point, goals.hypotheses))
        return True

    def _add_body_setup(self) -> None:
        """Add a proof tree at the start of the body. Its setup steps apply everywhere except inside loops."""
        if self._body_start not in self._direct.trees:
            self._add_claims([(self._body_start, TRUE)], (), is_failing=False)
            postconditions = self._normalise_clauses(self.context.contract.ensures)
            claims = [remove_redundant_old(self.context, clause, self._body_start) for clause in postconditions]
            self._direct.trees[self._body_start].later_claims = claims

    def _normalise_clauses(self, clauses: Sequence[Node]) -> tuple[Node, ...]:
        scope = self.context.scopes.parameters
        return tuple(filter(None, (self.context.elaborator.normalise_term(clause, scope) for clause in clauses)))

    def _record_results(self, attempt: Attempt) -> None:
        state = self._get_state(attempt)
        if not state or not any(step in state.dropped or step in state.annotations for step in attempt.annotations):
            return  # it was never checked
        for step in attempt.annotations:
            if state.dropped.get(step) is Failure.COMPILE:
                self.shared.writer.ban_annotation(step)
            self._exceeded_rlimit |= state.dropped.get(step) is Failure.RESOURCES
        dropped = state.dropped.keys() - (state.core.conditional_steps if self._is_focused else ())
        for tree in attempt.trees.values():
            tree.record_results(dropped)

    def _add_claims(
        self, claims: list[tuple[InsertionPoint, Node]], invariants: Sequence[Annotation], is_failing: bool
    ) -> bool:
        """Add `claims` to the direct attempt, and return whether any is new."""
        trees = self._direct.trees
        size_before = sum(1 + len(tree.roots) for tree in trees.values())
        for point, claim in claims:
            if point not in trees:
                hypotheses = collect_hypotheses(self.context, point, invariants)
                trees[point] = ProofTree(self.shared, get_scope(self.context, point), hypotheses)
            if claim != TRUE:
                trees[point].add_root(Subgoal(remove_redundant_old(self.context, claim, point)), is_failing)
        return size_before != sum(1 + len(tree.roots) for tree in trees.values())

    def _iter_rounds(self) -> Iterator[list[Attempt]]:
        """Yield the alternatives of each round: the cheap attempts of every strategy before the expensive ones."""
        self._inductions = self._inductions or list(self._iter_inductions())
        direct, inductions = self._direct, self._inductions
        yield from self._advance_together(
            (attempt, 0) for attempt in [direct, *inductions[: LIMITS.first_induction_count]]
        )
        copies = [self._copy_setup_only(0, reveal) for reveal in (False, True) if self._exceeded_rlimit]
        copies.append(self._copy_setup_only(2))
        for effort in (1, 2):
            if effort == 2 and self._is_focused:
                return
            attempts = [*inductions[:1], direct, *inductions[1 : LIMITS.induction_scheme_count // effort]]
            yield from self._advance_together([*((copy, None) for copy in copies), *((a, effort) for a in attempts)])
            copies = []

    def _advance_together(self, attempts: Iterable[tuple[Attempt, int | None]]) -> Iterator[list[Attempt]]:
        """Yield rounds of the first attempts that have new steps at their effort. One without is proposed once."""
        pending = [self._iter_versions(attempt, effort) for attempt, effort in attempts]
        while alternatives := list(islice(filter(None, (next(v, None) for v in pending)), LIMITS.alternative_count)):
            yield alternatives

    def _iter_versions(self, attempt: Attempt, effort: int | None) -> Iterator[Attempt]:
        for _ in range(1 if effort is None else LIMITS.tactic_rounds_per_effort):
            if effort is not None and not self._advance_trees(attempt, effort):
                return
            if self._write_attempt(attempt):
                yield attempt

    def _advance_trees(self, attempt: Attempt, effort: int) -> bool:
        """Return whether a tree changed. Without loops they share one budget, as early steps close later goals too."""
        is_changed, cost = False, 0
        for point in sorted(attempt.trees, key=lambda point: point.offset):
            is_changed |= attempt.trees[point].advance_proof(effort, initial_cost=cost)
            cost = 0 if self._loops else attempt.trees[point].cost
        return is_changed

    def _copy_setup_only(self, effort: int, reveal_definitions: bool = True) -> Attempt:
        trees = {point: tree.copy_setup_only(effort, reveal_definitions) for point, tree in self._direct.trees.items()}
        return Attempt(trees, next(self._first_orders))

    def _write_attempt(self, attempt: Attempt) -> bool:
        """Set the annotations of `attempt`, and return whether no earlier round had the same."""
        attempt.annotations = self._build_annotations(attempt)
        texts = frozenset(step.text for step in attempt.annotations)
        if not texts or texts in self._tried_texts:
            self._record_results(attempt)
            return False
        self._tried_texts.add(texts)
        return True

    def _iter_inductions(self) -> Iterator[Attempt]:
        function, contract = self.function, self.context.contract
        if function.mode != "proof" or function.trait or function.result or function.find_recursive_calls():
            return
        point = InsertionPoint.at_end(function.body)
        if point not in self._direct.trees:
            return
        scope = {variable: self.context.scopes.parameters[variable] for variable in get_parameter_names(function)}
        requires, ensures = map(self._normalise_clauses, (contract.requires, contract.ensures))
        statement = LemmaStatement(scope, requires, ensures)
        build_call = partial(build_lemma_call, self.shared, function)
        for scheme in self.context.run_rule("induction", select_schemes, self.shared, statement):
            if tree := build_induction_proof(self.shared, statement, scheme, build_call):
                yield Attempt(
                    {point: tree}, next(self._first_orders), () if function.get_clauses("decreases") else scheme.measure
                )

    def _build_annotations(self, attempt: Attempt) -> list[Annotation]:
        function, writer, taken_names = self.function, self.shared.writer, set(self.context.used_names)
        annotations = []
        if measure := ", ".join(map(format_node, attempt.measure)):
            annotations.append(
                self.context.build_annotation(AnnotationKind.DECREASES, function.node, measure, "induction")
            )
        item_point = InsertionPoint.at_node(AnnotationKind.ITEM, function.owner or function.node)
        for point, tree in attempt.trees.items():
            steps = tree.build_script(self._get_inherited_setup(attempt, point))
            annotations += writer.write_steps(steps, point, taken_names, attempt.first_order)
            for lemma in (step for step in iter_steps(steps) if step.lemma_name):
                order = FIRST_ORDER + sum(annotation.kind is AnnotationKind.ITEM for annotation in annotations)
                annotations += writer.write_lemma(lemma, item_point, set(self.context.used_names), order)
        return annotations

    def _get_inherited_setup(self, attempt: Attempt, point: InsertionPoint) -> set[Snippet]:
        """Return the setup steps at the start of the body that still apply at `point`."""
        start_tree = attempt.trees.get(self._body_start)
        is_in_loop = any(loop.start < point.start < loop.end for loop in self._loops)
        if not start_tree or point == self._body_start or is_in_loop:
            return set()
        modified = find_modified_variables(self.context, 0, point.offset)
        return {step.snippet for step in start_tree.setup if modified.isdisjoint(step.snippet.free_names)}
