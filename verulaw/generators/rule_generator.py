"""The generator that needs no model: assume conjectures, take the core, discharge it with tactics."""

from collections.abc import Collection, Generator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import anyio

from verulaw.generators.goal_queue import GoalQueue, rank_conjectures
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import Problem, Proposal, State
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation, AnnotationKind
from verus_runner.model import Failure

if TYPE_CHECKING:  # most loops are proved by the first pool, so these are imported on use
    from verulaw.generators.induction.exploration import LemmaSearch
    from verulaw.generators.tactics.search import TacticSearch

Annotations = tuple[Annotation, ...]
# Yields the alternatives of a round. The search prunes each, takes its core, and sends back their states.
Rounds = Generator[list[Proposal], list[State], None]
_COMPLETING_RULES = ("repair", "modular", "lemmas")  # their additions depend on a round's result, or need their own
_BOUNDS_FAILURES = (Failure.ARITHMETIC, Failure.PRECONDITION)


def search_proof(context: RuleContext) -> Rounds:
    """Propose conjectures while there are new ones, then discharge the best goals until no tactic has a new step.

    Needless conjectures exhaust the rlimit of the needed ones, but no filter is exact. So there are up to three
    searches, with the selected, the essential and all candidates. The tactics start on the best state.
    """
    searches = [first := _ConjectureSearch(context, is_selective=True)]
    yield from first.propose_first_pool()
    if essential := first.start_essential_search():
        searches.insert(0, essential)
        yield from essential.propose_first_pool()
        yield from essential.propose_later_pools()
        if essential.has_sufficient_conjectures:
            yield from essential.apply_tactics(is_exhaustive=False)
    yield from first.propose_later_pools()
    if first.invariants.has_omitted_candidates:
        if is_attempted := first.has_sufficient_conjectures:
            yield from first.apply_tactics(is_exhaustive=False)
        complete = _ConjectureSearch(RuleContext(context.problem), is_selective=False)
        if complete.first_pool != first.first_pool:  # otherwise the filters kept every candidate that reaches Verus
            searches = [*(search for search in searches if search is not first or not is_attempted), complete]
            yield from complete.propose_first_pool(first.initial_state)
            yield from complete.propose_later_pools()
    for search in sorted(searches, key=lambda search: len(search.state.failed_obligations)):
        yield from search.apply_tactics(is_exhaustive=True)
        previous_state = search.state
        yield from search.propose_lemmas(is_final_attempt=True)
        if search.state is not previous_state:
            yield from search.apply_tactics(is_exhaustive=True)
    for search in searches:
        yield from search.retry_costly_goals()


class _ConjectureSearch:
    def __init__(self, context: RuleContext, is_selective: bool, guide: State | None = None) -> None:
        self._context, self._has_applied_tactics = context, False
        self.invariants = InvariantSearch(context, is_selective, guide)
        self._pool = tuple(context.run_rule("invariants", self.invariants.build_first_pool))
        self.first_pool = frozenset(self._pool)
        self._rank = partial(rank_conjectures, loops=self.invariants.loops)
        self.initial_state = self.state = State((), ())  # of the first pool, and of the latest conjectures

    @cached_property
    def _tactics(self) -> "TacticSearch":
        from verulaw.generators.tactics.search import TacticSearch

        return TacticSearch(self._context)

    @cached_property
    def _lemmas(self) -> "LemmaSearch":
        from verulaw.generators.induction.exploration import LemmaSearch

        return LemmaSearch(self._context, self.invariants.loops)

    @property
    def has_sufficient_conjectures(self) -> bool:
        """Whether they close all failing obligations, except bounds, for which a filter seldom omits a candidate."""
        unclosed = set(self.state.failed_obligations) - self.state.core.closed_obligations
        return all(obligation.failure in _BOUNDS_FAILURES for obligation in unclosed)

    def start_essential_search(self) -> "_ConjectureSearch | None":
        """Return a search with only the essential candidates, if this one has many and several are not essential."""
        if self.invariants.costly_count <= LIMITS.essential_search_candidate_count:
            return None
        search = _ConjectureSearch(RuleContext(self._context.problem), is_selective=True, guide=self.state)
        return search if search.invariants.inessential_count >= LIMITS.min_inessential_candidates else None

    def propose_first_pool(self, earlier_state: State | None = None) -> Rounds:
        """The members of `earlier_state`, which another search reached, are not checked again if the pool has all."""
        context, has_loops = self._context, self._context.function.body.find("loop")
        steps = () if has_loops else tuple(context.run_rule("tactics", self._tactics.propose_initial_steps))
        [self.state] = yield [
            Proposal(self._pool + steps, "rules", earlier_state, inherits=False, conjectures=self._rank(self._pool))
        ]
        self.initial_state = self.state
        self._tactics.record_states([self.state])

    def propose_later_pools(self) -> Rounds:
        context = self._context
        while pool := tuple(context.run_rule("invariants", self.invariants.build_next_pool, self.state)):
            added, self._pool = set(pool).difference(self._pool), pool
            if not context.starts_with_tactics or any(member.origin in _COMPLETING_RULES for member in added):
                yield from self._propose_members(pool, "rules: loops")
        yield from self.propose_lemmas(is_final_attempt=False)

    def propose_lemmas(self, is_final_attempt: bool) -> Rounds:
        may_wait = self._context.starts_with_tactics and not is_final_attempt  # the tactics' pools include them
        while self._lemmas.extend_lemmas(self.state, is_final_attempt):
            if may_wait and all(member.kind is not AnnotationKind.ITEM for member in self._lemmas.annotations):
                return
            yield from self._propose_members(self._pool + self._lemmas.annotations, "rules: lemmas")

    def apply_tactics(self, is_exhaustive: bool) -> Rounds:
        if self._has_applied_tactics:
            del self._tactics  # so that they start again
        self._has_applied_tactics = True
        yield from self._discharge_goals(is_exhaustive)

    def retry_costly_goals(self) -> Rounds:
        if self._tactics.raise_rlimits():
            yield from self._discharge_goals(is_exhaustive=True)

    def _discharge_goals(self, is_exhaustive: bool) -> Rounds:
        members = self._pool + self._lemmas.annotations
        yield from discharge_goals(self._tactics, self.state, members, self._rank(members), is_exhaustive)

    def _propose_members(self, members: Annotations, origin: str) -> Rounds:
        [self.state] = yield [Proposal(members, origin, self.state, inherits=False, conjectures=self._rank(members))]


def discharge_goals(
    tactics: "TacticSearch", base: State, pool: Annotations, conjectures: Annotations, is_exhaustive: bool = True
) -> Rounds:
    """Apply the tactics to the goals that remain in `base`, the state of `pool`. `is_exhaustive` widens them."""
    queue, state = GoalQueue(), base
    while True:
        goals = queue.select_goals(state, pool)
        if attempts := list(tactics.context.run_rule("tactics", tactics.propose_attempts, goals)):
            members = _omit_costly_clauses(pool, base) if goals.is_focused else pool
            proposals = (_build_proposal((*members, *steps), conjectures, state, base) for steps in attempts)
            states = yield [replace(proposal, rlimit_factor=tactics.rlimit_factor) for proposal in proposals]
            state = tactics.record_states(states) or state
        elif not is_exhaustive or not queue.widen_goals():
            return


def _apply_templates(context: RuleContext, rule_ids: Collection[str]) -> Rounds:
    yield [
        Proposal(tuple(context.run_rule("invariants", InvariantSearch(context).build_first_pool, rule_ids)), "rules")
    ]


def _omit_costly_clauses(pool: Annotations, state: State) -> Annotations:
    """A loop clause that exhausted its rlimit is in no core, and dropping it again would take most of a round."""
    return tuple(m for m in pool if m.kind not in LOOP_CLAUSE_KINDS or state.dropped.get(m) is not Failure.RESOURCES)


def _build_proposal(annotations: Annotations, conjectures: Annotations, latest: State, base: State) -> Proposal:
    """The parent is the latest state that `annotations` include, since its members are not checked again."""
    parent = latest if set(annotations).issuperset(latest.annotations) else base
    return Proposal(annotations, "rules: steps", parent, inherits=False, conjectures=conjectures, is_alternative=True)


class RuleGenerator:
    def __init__(self, rule_ids: Collection[str] | None = None) -> None:
        """With `rule_ids`, propose a single round, with the measures and only those invariant templates."""
        self._rule_ids = rule_ids
        self._rounds: Rounds | None = None
        self._proposals: list[Proposal] = []

    async def propose_pools(self, problem: Problem, beam: Sequence[State]) -> Sequence[Proposal]:
        self._proposals = await anyio.to_thread.run_sync(self._build_proposals, problem, abandon_on_cancel=True)
        return self._proposals

    def _build_proposals(self, problem: Problem) -> list[Proposal]:
        try:
            if self._rounds:
                return self._rounds.send([problem.results[proposal] for proposal in self._proposals])
            self._rounds = self._start_rounds(RuleContext(problem))
            return next(self._rounds)
        except StopIteration:
            return []

    def _start_rounds(self, context: RuleContext) -> Rounds:
        if self._rule_ids:
            return _apply_templates(context, self._rule_ids)
        return search_proof(context)
