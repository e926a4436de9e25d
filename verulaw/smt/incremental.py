"""A SubsetChecker on an incremental Z3: a check takes milliseconds, where a Verus run takes most of a second."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import anyio

from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.smt.checker import CoreResult, PruneResult
from verulaw.smt.conjectures import CoreSearch
from verulaw.smt.cores import find_needed_members
from verulaw.smt.houdini import Houdini
from verulaw.smt.missing_facts import Facts, MissingFactSearch
from verulaw.smt.pool import ActiveSet
from verulaw.smt.query_log import Label, ObligationKey, Query
from verulaw.smt.query_solver import QuerySolver, get_active_labels, has_loop_clauses
from verulaw.smt.session import Answer


class IncrementalSmtChecker:
    def __init__(self, solver: QuerySolver, queries: Sequence[Query]) -> None:
        self._solver, self._queries = solver, queries
        self._answers: dict[tuple[Query, ActiveSet], Answer] = {}
        self._obligation_answers: dict[tuple[Query, ActiveSet], Answer] = {}  # without the labels of the members
        self._violations: dict[Query, list[tuple[ActiveSet, list[Label]]]] = defaultdict(list)
        self._failing_keys: dict[tuple[Query, ActiveSet], list[ObligationKey]] = {}

    @property
    def is_costly(self) -> bool:
        return any(map(self._solver.is_costly, self._queries))

    @property
    def obligation_keys(self) -> Sequence[ObligationKey]:
        return [key for query in self._queries for label, key in query.obligation_keys.items() if label]

    async def prune_candidates(self, active: ActiveSet, known_valid: ActiveSet = frozenset()) -> PruneResult:
        if setup := await self._find_sufficient_setup(active, known_valid):
            return PruneResult(setup, {}, True)
        houdini = Houdini(self._solver, active, known_valid)
        await houdini.run_to_fixed_point(self._queries)
        is_cheap = not known_valid and not any(map(self._solver.has_exhausted_rlimit, self._queries))
        may_verify = not self.is_costly and (is_cheap or await self._verify_obligations(houdini.active))
        is_complete = may_verify and await self.verify_subset(houdini.active)
        for query in self._queries:  # obligations that exhaust the rlimit together may still hold one at a time
            if self._answers.get(key := (query, _restrict_to_query(houdini.active, query))) is Answer.UNKNOWN:
                self._solver.mark_costly(query)
                del self._answers[key]
            if not is_complete and not self._solver.is_costly(query) and not has_loop_clauses(query):
                self._solver.record_proved_claims(query, houdini.active)
        is_complete |= self.is_costly and not await self.list_failing_obligations(houdini.active)
        return PruneResult(houdini.active, houdini.dropped, is_complete)

    async def _verify_obligations(self, active: ActiveSet) -> bool:
        """Return whether the user's obligations hold, without the cost of checking the pruned set `active` again."""
        for query in self._queries:
            if await self._check_obligations(query, active) is not Answer.HOLDS:
                return False
        return True

    async def _check_obligations(self, query: Query, active: ActiveSet) -> Answer:
        cache_key = query, _restrict_to_query(active, query)
        if answer := self._answers.get(cache_key) or self._obligation_answers.get(cache_key):
            return answer
        answer = await self._solver.check_labels(query, active, [label for label in query.labels if not label.owner])
        (self._obligation_answers if answer is Answer.HOLDS else self._answers)[cache_key] = answer
        return answer

    async def _find_sufficient_setup(self, active: ActiveSet, known_valid: ActiveSet) -> ActiveSet | None:
        """Return the members that need no check, such as `reveal`s, if they alone give a proof."""
        solver, unchecked = self._solver, active - known_valid
        supporting = [member for member in unchecked if member.is_supporting]
        owners = [label.owner for query in self._queries for label in query.labels if label.owner in unchecked]
        setup = solver.pool.remove_members(active, filter(None, [*supporting, *owners]))
        if solver.history.has_refused_proof:
            return None
        if not supporting or all(member.parent or member.opens_block for member in setup - known_valid):
            return None
        for query in self._queries:
            labels = [label for label in query.labels if not label.owner]
            if await solver.check_claim(query, setup, labels, LIMITS.claim_rlimit_factor) is not Answer.HOLDS:
                return None
        return setup if await self.verify_subset(setup) else None

    async def verify_subset(self, active: ActiveSet) -> bool:
        solver = self._solver
        cache_keys = {query: (query, _restrict_to_query(active, query)) for query in self._queries}
        if any(self._answers.get(key, Answer.HOLDS) is not Answer.HOLDS for key in cache_keys.values()):
            return False
        if any(self._is_refuted(*key) for key in cache_keys.values()):
            return False
        rlimits_used: dict[Query, int] = {}
        for query in sorted(self._queries, key=lambda query: solver.get_session(query).loaded_query is not query):
            if cache_keys[query] not in self._answers:
                self._answers[cache_keys[query]] = await self._check_query(query, active)
                rlimits_used[query] = solver.get_session(query).rlimit_used
                if self._answers[cache_keys[query]] is Answer.FAILS:
                    violated = await solver.get_session(query).get_violated_labels(get_active_labels(query, active))
                    self._violations[query].append((cache_keys[query][1], violated))
            if self._answers[cache_keys[query]] is not Answer.HOLDS:
                return False
        solver.proof_rlimits = rlimits_used | solver.proof_rlimits
        return True

    def _is_refuted(self, query: Query, active: ActiveSet) -> bool:
        """Return whether labels that are still checked in `active` have failed with more hypotheses."""
        return any(
            labels
            and active <= earlier
            and all(label.owner is None or label.owner in active for label in labels)
            and all(member.kind is not AnnotationKind.DECREASES for member in earlier - active)
            for earlier, labels in self._violations[query]
        )

    async def list_failing_obligations(self, active: ActiveSet) -> list[ObligationKey]:
        keys = []
        for query in self._queries:
            cache_key = query, _restrict_to_query(active, query)
            if cache_key not in self._failing_keys:
                self._failing_keys[cache_key] = await self._list_failing_keys(query, active)
            keys += self._failing_keys[cache_key]
        return keys

    async def _list_failing_keys(self, query: Query, active: ActiveSet) -> list[ObligationKey]:
        solver, cache_key = self._solver, (query, _restrict_to_query(active, query))
        labels = [label for label in query.labels if not label.owner]
        if cache_key not in self._answers and solver.is_costly(query):
            return [query.obligation_keys[label] for label in await self._check_separately(query, active, labels)]
        if (answer := await self._check_obligations(query, active)) is Answer.HOLDS:
            return []
        if answer is Answer.UNKNOWN:
            solver.mark_costly(query)
        list_labels = self._check_separately if answer is Answer.UNKNOWN else self._list_violated_labels
        failing = labels if len(labels) == 1 else await list_labels(query, active, labels)
        return [query.obligation_keys[label] for label in failing] or [query.obligation_keys[None]]

    async def _check_separately(self, query: Query, active: ActiveSet, labels: list[Label]) -> list[Label]:
        """Return the first few of `labels` that do not hold, since each of those may exhaust its rlimit."""
        failing: list[Label] = []
        factor = LIMITS.claim_rlimit_factor * (2 if len(labels) == 1 else 1)
        for label in labels:
            label_factor = factor if failing or has_loop_clauses(query) else LIMITS.goal_rlimit_factor
            if await self._solver.check_claim(query, active, [label], label_factor) is not Answer.HOLDS:
                failing.append(label)
                if len(failing) == LIMITS.costly_errors_per_query:
                    break
        return failing

    async def _list_violated_labels(self, query: Query, active: ActiveSet, remaining: list[Label]) -> list[Label]:
        """Disable one violated label at a time, as Verus does, until the rest hold."""
        solver, failing = self._solver, list[Label]()

        async def check_labels(labels: list[Label]) -> Answer:
            factor = LIMITS.core_rlimit_factor if failing else None
            return await solver.check_labels(query, active, labels, is_exact=False, rlimit_factor=factor)

        while len(failing) < LIMITS.errors_per_query and (answer := await check_labels(remaining)) is not Answer.HOLDS:
            if answer is Answer.UNKNOWN:
                solver.mark_costly(query)
                failing += await self._check_separately(query, active, remaining)
                break
            suspects = await solver.get_session(query).get_violated_labels(remaining)
            if not suspects:
                break
            failing += [s for s in suspects if len(suspects) == 1 or await check_labels([s]) is Answer.FAILS]
            remaining = [label for label in remaining if label not in suspects]
        return [label for label in query.labels if label in failing]

    async def find_core(
        self, active: ActiveSet, pruned: PruneResult, conjectures: Sequence[Annotation], keys: Collection[ObligationKey]
    ) -> CoreResult:
        return await CoreSearch(self._solver, self._queries, pruned, conjectures).find_core(active, keys)

    def start_fact_search(self, assumed: ActiveSet, facts: Facts) -> MissingFactSearch:
        return MissingFactSearch(self._solver, self._queries, assumed, facts)

    async def compute_sufficient_subset(self, active: ActiveSet) -> ActiveSet:
        return await find_needed_members(self._solver, self._queries, active)

    async def is_seed_stable(self, active: ActiveSet) -> bool:
        """Each seed has its own process, so the seeds are checked concurrently."""
        unstable_seeds: list[int] = []

        async def check_seed(seed: int) -> None:
            for query in self._queries:
                if not unstable_seeds and await self._check_query(query, active, seed) is not Answer.HOLDS:
                    unstable_seeds.append(seed)

        async with anyio.create_task_group() as task_group:
            for seed in LIMITS.stability_seeds:
                task_group.start_soon(check_seed, seed)
        return not unstable_seeds

    async def _check_query(self, query: Query, active: ActiveSet, seed: int = 0) -> Answer:
        return await self._solver.check_labels(query, active, get_active_labels(query, active), seed)


def _restrict_to_query(active: ActiveSet, query: Query) -> ActiveSet:
    """Return the members of `active` that can affect the result of `query`."""
    return frozenset(member for member in active if member in query.literals or member.kind is AnnotationKind.ITEM)
