"""Assume the unproved conjectures, and find the few that the failing obligations need.

A conjecture is assumed by turning its activation literal on and its labels off. The result only directs the search.
"""

from collections.abc import Collection, Sequence

from verulaw.limits import LIMITS
from verulaw.proof.annotation import STEP_KINDS, Annotation, AnnotationKind
from verulaw.proof.annotation_traits import is_quantified
from verulaw.smt.checker import CoreResult, PruneResult
from verulaw.smt.cores import run_quickxplain
from verulaw.smt.houdini import Houdini
from verulaw.smt.pool import ActiveSet
from verulaw.smt.query_log import Label, ObligationKey, Query
from verulaw.smt.query_solver import QuerySolver
from verulaw.smt.session import Answer
from verus_runner.model import Failure

_Goal = tuple[Query, Label]


class CoreSearch:
    def __init__(
        self, solver: QuerySolver, queries: Sequence[Query], pruned: PruneResult, conjectures: Sequence[Annotation]
    ) -> None:
        """Of `conjectures`, those are used that `pruned` dropped for a failed obligation rather than for its cost."""
        self._solver, self._pool, self._queries, self._pruned = solver, solver.pool, queries, pruned
        unproved = [member for member in conjectures if pruned.dropped.get(member) not in (None, Failure.RESOURCES)]
        self._conjectures = unproved[: LIMITS.conjecture_count]
        self._remaining_checks = LIMITS.core_check_count

    async def find_core(self, active: ActiveSet, keys: Collection[ObligationKey]) -> CoreResult:
        """Return the core of the obligations `keys`. `active` is the set from which the members were pruned."""
        goals = [(q, label) for q in self._queries for label, key in q.obligation_keys.items() if label and key in keys]
        await self._drop_explosive_conjectures(goals)
        if not self._conjectures or not goals:
            return CoreResult()
        conditional = await self._find_conditional_members(active)
        steps = [member for member in self._pool.members if member in conditional and member.kind in STEP_KINDS]
        assumed = self._pruned.active | conditional.difference(steps)
        failures: dict[Annotation, list[Failure]] = {}
        closed_keys = set[ObligationKey]()
        for query, label in goals:  # grows by the obligations of each member that is assumed
            premises = await self._find_premises(query, label, assumed, [*self._conjectures, *steps])
            if premises is None:
                if label.owner:
                    failures.setdefault(label.owner, []).append(label.failure)
                continue
            if not label.owner:
                closed_keys.add(query.obligation_keys[label])
            added = self._pool.compute_closure(premises) - assumed
            assumed |= added
            goals += [(other, own) for other in self._queries for own in other.labels if own.owner in added]
        core = {
            member: tuple(dict.fromkeys(failures.get(member, ()))) for member in self._conjectures if member in assumed
        }
        return CoreResult(core, frozenset(closed_keys), frozenset(steps), assumed)

    async def _drop_explosive_conjectures(self, goals: Sequence[_Goal]) -> None:
        """Halve the quantified conjectures of each query until their instantiations no longer exhaust the rlimit."""
        for query in self._queries:
            labels = [label for other, label in goals if other is query]
            while quantified := [m for m in self._conjectures if m in query.literals and is_quantified(m)]:
                own_labels = [label for label in query.labels if label.owner in self._conjectures]
                assumed = self._pruned.active.union(self._conjectures)
                if await self._check_labels(query, assumed, labels + own_labels) is not Answer.UNKNOWN:
                    break
                self._conjectures = [m for m in self._conjectures if m not in quantified[len(quantified) // 2 :]]

    async def _find_conditional_members(self, active: ActiveSet) -> ActiveSet:
        """Return the dropped steps and measures that hold if all conjectures are assumed."""
        known_valid = self._pruned.active.union(self._conjectures)
        excluded = [
            member
            for member, failure in self._pruned.dropped.items()
            if member not in known_valid and (failure is Failure.RESOURCES or not _may_need_conjectures(member))
        ]
        houdini = Houdini(self._solver, self._pool.remove_members(active, excluded) | known_valid, known_valid)
        await houdini.run_to_fixed_point(self._queries)
        return houdini.active - known_valid

    async def _find_premises(
        self, query: Query, label: Label, assumed: ActiveSet, choices: list[Annotation]
    ) -> list[Annotation] | None:
        """Return a minimal subset of `choices` that makes `label` hold with `assumed`, or None if there is none."""

        async def is_sufficient(members: list[Annotation]) -> bool:
            active = assumed | self._pool.compute_closure(members)
            return await self._check_labels(query, active, [label]) is Answer.HOLDS

        choices = [member for member in choices if member in query.literals and member not in assumed]
        if self._remaining_checks <= 0 or not await is_sufficient(choices):
            return None
        return await run_quickxplain(is_sufficient, [], choices, bool(choices))

    async def _check_labels(self, query: Query, active: ActiveSet, labels: Collection[Label]) -> Answer:
        factor = LIMITS.core_rlimit_factor
        answer = await self._solver.check_labels(query, active, labels, is_exact=False, rlimit_factor=factor)
        self._remaining_checks -= LIMITS.core_exhausted_check_cost if answer is Answer.UNKNOWN else 1
        return answer


def _may_need_conjectures(member: Annotation) -> bool:
    """Return whether `member` is a step or a measure in the target, where conjectures can be assumed."""
    return member.root.kind is not AnnotationKind.ITEM and member.kind in (*STEP_KINDS, AnnotationKind.DECREASES)
