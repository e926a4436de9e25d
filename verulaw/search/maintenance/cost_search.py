"""Select the rewrites that bring a proof's queries well under their rlimit, by local search on an incremental Z3.

The objective is the *excess*: the resources above the goal, summed over queries and seeds. A step is kept if every
query that held still holds and the excess falls.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import mean

import anyio

from verulaw.generators.repairs.hiding import HIDE_ORIGIN
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.proof.elements import ProofElement
from verulaw.proof.rewrite import Option, Rewrite, RewriteTemplate
from verulaw.search.maintenance.attribution import Attribution
from verulaw.search.maintenance.option_selection import OptionSelector
from verulaw.search.maintenance.proof_solver import Applied, ProofSolver
from verulaw.search.maintenance.reduction import ProofReducer
from verulaw.search.maintenance.repair_proposals import RepairProposer
from verulaw.smt.query_log import Query
from verulaw.smt.session import Answer

Costs = dict[tuple[Query, int], int]  # by query and seed


class _GoalReached(Exception):
    pass


@dataclass(frozen=True)
class CostGoal:
    rlimit: int
    load: float  # the fraction of `rlimit` that a query should use at most
    seeds: Sequence[int]
    allows_lemmas: bool = True


class CostSearch:
    """`rewrites` holds the result so far, so the search can be cancelled at any time."""

    def __init__(
        self, proposer: RepairProposer, solver: ProofSolver, goal: CostGoal, initial: Iterable[Rewrite] = ()
    ) -> None:
        self.rewrites = list(initial)
        self.history: list[list[Rewrite]] = []  # the results after the main stages, if they held
        self.is_goal_reached = False
        self._proposer, self._proof, self._solver, self._goal = proposer, proposer.proof, solver, goal
        self._allowed_cost = int(goal.load * goal.rlimit)
        self._failure_cost = (LIMITS.rlimit_excess_factor + 1) * goal.rlimit
        self._max_rlimit = 0  # the rlimit of a check whose query failed before
        self._costs: Costs = {}
        concrete = [rewrite for rewrite in self._proof.rewrites if isinstance(rewrite, Rewrite)]
        self._templates = [rewrite for rewrite in self._proof.rewrites if isinstance(rewrite, RewriteTemplate)]
        self._removals = {rewrite.removed[0]: rewrite for rewrite in concrete if not rewrite.annotations}
        self._replacements = [rewrite for rewrite in concrete if rewrite.replaced]

    @property
    def holds(self) -> bool:
        """Whether every query is within its rlimit, on average over the seeds."""
        costs = (
            [self._costs.get((query, seed), self._failure_cost) for seed in self._goal.seeds]
            for query in self._solver.queries
        )
        return all(mean(query_costs) <= self._goal.rlimit for query_costs in costs)

    async def select_rewrites(self) -> None:
        """Checks that fail are the cost, so a first pass looks only for the repairs that make a query very cheap."""
        full_rlimit = LIMITS.rlimit_excess_factor * self._goal.rlimit
        with suppress(_GoalReached):
            for self._max_rlimit in dict.fromkeys([min(LIMITS.first_pass_rlimit, full_rlimit), full_rlimit]):
                await self._measure_queries()
                if not self._compute_excess(self.rewrites, self._costs):  # these seeds do not show the instability
                    self._allowed_cost = int(self._goal.load * max(self._costs.values(), default=0))
                await self._try_rewrites()
                if self._failure_cost not in self._costs.values():
                    break
        self._record_result()
        await self._undo_needless_rewrites()

    async def _measure_queries(self) -> None:
        applied = _get_members(self.rewrites)
        for query in self._solver.queries:
            for seed in self._goal.seeds:
                if self._costs.get((query, seed), self._failure_cost) == self._failure_cost:
                    check = await self._solver.check_query(query, seed, applied, self._max_rlimit)
                    if check.answer is Answer.UNKNOWN and seed == self._goal.seeds[0]:
                        self._costs |= {(query, other): self._failure_cost for other in self._goal.seeds}
                        break
                    self._costs[query, seed] = check.rlimit_used if check.answer is Answer.HOLDS else self._failure_cost

    async def _try_rewrites(self) -> None:
        """The order is that of the benefit for each check, and then of the size of the patch."""
        for assertion in self._proposer.unstable_assertions:
            await self._try_group([self._removals[assertion]] if assertion in self._removals else [])
        await self._try_templates(t for t in self._templates if t.base.replaced in self._proposer.unstable_assertions)
        needed_hides = await self._try_hides()
        self._record_result()
        await self._try_group(removals := await self._find_removals())
        await self._reveal_locally(needed_hides)
        for rewrite in self._replacements[: LIMITS.early_replacement_count]:
            await self._try_group([rewrite], LIMITS.cost_noise)
        self._record_result()
        if self._goal.allows_lemmas:
            await self._extract_lemmas()
        for rewrite in removals:  # some steps guide the solver, which can cancel the gain of the whole group
            await self._try_group([rewrite])
        for rewrite in self._replacements[LIMITS.early_replacement_count :]:
            await self._try_group([rewrite], LIMITS.cost_noise)

    async def _try_hides(self) -> list[Rewrite]:
        """Hide definitions from the costliest queries, and reveal them in the other queries that need them.

        Return the hides that were not kept, and whose definitions the costliest queries use.
        """
        applied = _get_members(self.rewrites)
        hides = [t for t in self._templates if t.goal.origin == HIDE_ORIGIN and t.goal not in applied]
        cores, costliest = await self._find_cores() if hides else {}, set(self._get_costliest_queries())
        unused, used = list[Rewrite](), list[Rewrite]()
        for hide in hides:
            users = {query for query, core in cores.items() if hide.goal in core}
            reveals = [option for option in hide.options if (users - costliest) & {*self._solver.find_queries(option)}]
            if len(reveals) == len(users - costliest):
                (used if users & costliest else unused).append(hide.instantiate(reveals))
        await self._try_group(unused)
        await self._try_group(used := used[: LIMITS.revealed_definition_count])  # a core need not be minimal
        return [hide for hide in used if hide not in self.rewrites]

    async def _reveal_locally(self, hides: Sequence[Rewrite]) -> None:
        """Apply those `hides` that only a few assertions and invariants need, and reveal the definitions for these."""
        attribution, needs = self._build_attribution(self.rewrites), defaultdict(list)
        for hide in hides:
            queries, added = self._get_costliest_queries(), frozenset(hide.members)
            for element in await attribution.find_failing_elements(queries, added, self._max_rlimit):
                needs[element].append(hide)
        rewrites = await self._proposer.compile_reveals(needs)
        await self._reload_queries()
        if rewrites:
            await self._try_step(self._combine_rewrites(rewrites), LIMITS.required_gain)

    async def _find_cores(self) -> dict[Query, set[Annotation]]:
        """Return the members in the unsat core of each query that is known to hold."""
        seed, applied, cores = self._goal.seeds[-1], _get_members(self.rewrites), {}
        for query in self._solver.queries:
            if self._costs[query, seed] < self._failure_cost:
                check = await self._solver.check_query(query, seed, applied, self._max_rlimit, is_exact=False)
                if check.answer is Answer.HOLDS:
                    core = await self._solver.get_session(query, seed).get_core_literals()
                    cores[query] = {member for member, name in query.literals.items() if name in core}
        return cores

    async def _find_removals(self) -> list[Rewrite]:
        """Return the removals that `simplify` would make in the costly queries, or all if those do not hold."""
        if self._failure_cost in self._costs.values():
            return list(self._removals.values())
        elements = [element for element in self._proof.elements if self._is_removable(element)]
        reducer = ProofReducer(elements, self._solver, self._goal.seeds[:1], _get_members(self.rewrites))
        with anyio.move_on_after(_get_remaining_seconds() / 4):
            if await reducer.measure_original(self._max_rlimit):
                await reducer.remove_elements(self._get_costly_queries())
        outermost = (e for e in elements if e in reducer.removed and e.parent not in reducer.removed)
        return [self._removals[element] for element in outermost]

    def _is_removable(self, element: ProofElement) -> bool:
        return element in self._removals and not any(other.contains_element(element) for other in self._get_elements())

    async def _try_group(self, group: Sequence[Rewrite], gain: float = LIMITS.required_gain) -> None:
        """Apply all of `group` if that helps. If it breaks the proof, try each half."""
        group = list(filter(self._is_relevant, group))
        if group and await self._try_step(self._combine_rewrites(group), gain) is None and len(group) > 1:
            await self._try_group(group[len(group) // 2 :])
            await self._try_group(group[: len(group) // 2])

    def _is_relevant(self, rewrite: Rewrite) -> bool:
        """Return whether `rewrite` can lower the excess, and its elements are still there."""
        if _get_members(self.rewrites).issuperset(rewrite.members):
            return False
        superseded = [other.replaced for other in self.rewrites if other.replaced is rewrite.replaced]
        gone = (element for element in self._get_elements() if element not in superseded)
        if any(element.contains_element(first) for element in gone for first in rewrite.elements[:1]):
            return False
        is_required = any(e.contains_element(a) for e in rewrite.elements for a in self._proposer.unstable_assertions)
        return is_required or not set(self._get_costly_queries()).isdisjoint(self._solver.find_queries(rewrite.members))

    def _combine_rewrites(self, group: Sequence[Rewrite]) -> list[Rewrite]:
        """Return the applied rewrites and `group`. A rewrite supersedes those inside its elements."""
        combined: list[Rewrite] = []
        for rewrite in (*self.rewrites, *group[::-1]):
            combined = [other for other in combined if not _shares_element(rewrite, other)] + [rewrite]
        return combined

    async def _try_step(self, rewrites: list[Rewrite], gain: float) -> bool | None:
        """Make `rewrites` the result if they save the fraction `gain` of the costly queries' resources.

        Return whether they do, or None if a query fails.
        """
        costly = self._get_costly_queries()
        saving = gain * sum(cost for (query, _), cost in self._costs.items() if query in costly)
        previous = self.rewrites, self._costs
        allowed_excess = max(0, self._compute_excess(*previous) - saving)
        is_kept = await self._adopt_rewrites(rewrites, allowed_excess)
        self._stop_at_goal()
        if is_kept:  # its costs were selected for being low, so they are measured again
            applied = _get_members(self.rewrites)
            for (query, seed), cost in self._costs.items():
                if self._allowed_cost < cost < self._failure_cost:
                    check = await self._solver.check_query(query, seed, applied, self._max_rlimit)
                    self._costs[query, seed] = check.rlimit_used
            if self._compute_excess(self.rewrites, self._costs) > allowed_excess:
                self.rewrites, self._costs, is_kept = *previous, False
        return is_kept

    async def _adopt_rewrites(self, rewrites: list[Rewrite], allowed_excess: float) -> bool | None:
        """Make `rewrites` the result if their excess is allowed. Most steps end after the first seed."""
        applied, costs, seeds = _get_members(rewrites), dict(self._costs), self._goal.seeds
        queries = self._solver.find_queries(applied ^ _get_members(self.rewrites))
        costly = [query for query in self._get_costly_queries() if query in queries]
        first_keys = [(query, seeds[0]) for query in costly]
        other_keys = [(query, seed) for seed in seeds for query in queries if (query, seed) not in first_keys]
        for keys in (first_keys, other_keys):
            for query, seed in keys:
                rlimit = min(self._max_rlimit, max(2 * costs[query, seed], self._goal.rlimit))
                check = await self._solver.check_query(query, seed, applied, rlimit)
                if check.answer is Answer.HOLDS:
                    costs[query, seed] = check.rlimit_used
                elif check.answer is Answer.FAILS or costs[query, seed] < self._failure_cost:
                    return None
            projected = {(query, seed): costs[query, seeds[0]] for query in costly for seed in seeds}
            if self._compute_excess(rewrites, costs | projected if keys is first_keys else costs) > allowed_excess:
                return None if self._failure_cost in map(costs.__getitem__, keys) else False
        self.rewrites, self._costs = rewrites, costs
        return True

    async def _extract_lemmas(self) -> None:
        seed, attribution = self._goal.seeds[0], self._build_attribution(r for r in self.rewrites if not r.replaced)
        costs = {query: min(self._costs[query, seed], LIMITS.first_pass_rlimit) for query in self._get_costly_queries()}
        templates = await self._proposer.compile_lemmas(await attribution.rank_elements(costs))
        await self._reload_queries()
        await self._try_templates(templates)

    def _build_attribution(self, rewrites: Iterable[Rewrite]) -> Attribution:
        return Attribution(self._proof.elements, self._solver, self._goal.seeds[0], _get_members(rewrites))

    async def _reload_queries(self) -> None:
        if self._solver.queries is not self._proof.queries:
            await self._solver.stop_solvers()
            self._solver.queries, self._costs = self._proof.queries, {}
            await self._measure_queries()

    async def _try_templates(self, templates: Iterable[RewriteTemplate]) -> None:
        """A template is known to take resources from a costly query, so it is kept unless those double."""
        for template in templates:
            if self._is_relevant(template.base) and (options := await self._select_options(template)) is not None:
                await self._try_group([template.instantiate(options)], -1)

    async def _select_options(self, template: RewriteTemplate) -> list[Option] | None:
        base = _get_members(self._combine_rewrites([template.base]))
        rlimit = min(self._max_rlimit, self._goal.rlimit)
        return await OptionSelector(self._solver, template, base, self._goal.seeds[0], rlimit).select_options()

    async def _undo_needless_rewrites(self) -> None:
        """Rewrites are applied in groups, so some do not help. Undo them, larger groups first.

        Short of the goal only a `hide` is undone, because a small gain cannot be told from the noise of a seed.
        """
        excess = self._compute_excess(self.rewrites, self._costs)
        optional = [
            rewrite for rewrite in self.rewrites if self.is_goal_reached or rewrite.members[0].origin == HIDE_ORIGIN
        ]
        groups = [optional[: len(optional) // 2], optional[len(optional) // 2 :]]
        for _ in range(LIMITS.undo_step_count if len(optional) > 1 else 0):
            if groups and (group := groups.pop(0)):
                remaining = [rewrite for rewrite in self.rewrites if rewrite not in group]
                if not (remaining and await self._adopt_rewrites(remaining, excess)) and len(group) > 1:
                    groups += [group[: len(group) // 2], group[len(group) // 2 :]]

    def _compute_excess(self, rewrites: Sequence[Rewrite], costs: Costs) -> int:
        gone = [e for r in rewrites for e in r.elements if not r.annotations or e in self._proposer.unstable_assertions]
        remaining = (a for a in self._proposer.unstable_assertions if not any(e.contains_element(a) for e in gone))
        penalty = sum(self._failure_cost * len(self._goal.seeds) for _ in remaining)
        return penalty + sum(max(0, cost - self._allowed_cost) for cost in costs.values())

    def _get_costly_queries(self) -> list[Query]:
        return list(dict.fromkeys(query for (query, _), cost in self._costs.items() if cost > self._allowed_cost))

    def _get_costliest_queries(self) -> list[Query]:
        peak = max(self._costs.values(), default=0)
        return list(dict.fromkeys(query for (query, _), cost in self._costs.items() if 2 * cost > peak))

    def _get_elements(self) -> list[ProofElement]:
        return [element for rewrite in self.rewrites for element in rewrite.elements]

    def _record_result(self) -> None:
        self.history += [self.rewrites] if self.holds else []

    def _stop_at_goal(self) -> None:
        if not self._compute_excess(self.rewrites, self._costs):
            self.is_goal_reached = True
            raise _GoalReached


def _get_remaining_seconds() -> float:
    return anyio.current_effective_deadline() - anyio.current_time()


def _get_members(rewrites: Iterable[Rewrite]) -> Applied:
    return frozenset(member for rewrite in rewrites for member in rewrite.members)


def _shares_element(rewrite: Rewrite, other: Rewrite) -> bool:
    return any(a.contains_element(b) or b.contains_element(a) for a in rewrite.elements for b in other.elements)
