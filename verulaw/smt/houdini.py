"""Houdini: drop the members of a pool that fail until the remaining ones verify."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

from verulaw.limits import LIMITS
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, STEP_KINDS, Annotation
from verulaw.proof.annotation_traits import bounds_elements, is_quantified
from verulaw.smt.lazy_pruning import LazyPruner
from verulaw.smt.pool import ActiveSet
from verulaw.smt.query_log import Label, Query
from verulaw.smt.query_solver import QuerySolver, get_active_labels
from verulaw.smt.session import Answer
from verus_runner.model import Failure

T = TypeVar("T")


class Houdini:
    """One pruning pass. The members in `known_valid` are assumed and never checked."""

    def __init__(self, solver: QuerySolver, active: ActiveSet, known_valid: ActiveSet) -> None:
        self.active = active
        self.dropped: dict[Annotation, Failure] = {}
        self._solver, self._pool, self._known_valid = solver, solver.pool, known_valid
        self._screened_queries: set[Query] = set()  # already searched for explosive quantifiers
        self._deferred: dict[Query, list[Annotation]] = {}  # supporting steps that are unchecked and not assumed
        self._premises: dict[tuple[Query, Label], ActiveSet] = {}  # with which each label has held

    async def run_to_fixed_point(self, queries: Sequence[Query]) -> None:
        """Check a query again whenever it loses a member, since its other members may have depended on that one."""
        checked_with: dict[Query, ActiveSet] = {}
        while query := next((q for q in queries if checked_with.get(q) != self.active & q.literals.keys()), None):
            checked_with[query] = frozenset(self.active & query.literals.keys())
            await self._drop_failing_candidates(query)
        self._drop_members([step for steps in self._deferred.values() for step in steps], Failure.ASSERTION)

    async def _drop_failing_candidates(self, query: Query) -> None:
        labels = [label for label in query.labels if label.owner not in self._known_valid]
        is_lazy = self._solver.is_costly(query)
        if is_lazy:
            await self._screen_quantifiers(query)
            pruner = LazyPruner(self._solver, query, self.active, self._known_valid)
            await pruner.prune_steps()
            self._deferred[query] = pruner.deferred
            for step, failure in pruner.dropped.items():
                self._drop_members([step], failure)
            labels = [label for label in labels if not label.owner or label.owner.kind not in STEP_KINDS]
        groups = [labels]
        visited_blocks: set[Annotation] = set()
        is_exact = True  # only the first check at each depth is; a pass in which nothing fails makes no other
        while groups:
            group = [label for label in groups.pop() if self._get_responsible_member(label)]
            assumed = self._pool.remove_members(self.active, self._deferred[query]) if is_lazy else self.active
            was_exhausted = is_lazy or self._solver.has_exhausted_rlimit(query)
            if was_exhausted and not is_exact:
                group = [label for label in group if not self._is_proved(query, label, assumed)]
            answer, is_exact = await self._check_labels(query, assumed, group, is_exact), False
            if answer is Answer.HOLDS:
                continue
            if not is_lazy and self._has_supporting_steps(query):
                self._solver.record_failure(query)
                if self._solver.is_costly(query):
                    return await self._drop_failing_candidates(query)
            if answer is Answer.UNKNOWN and not was_exhausted:  # the next check cuts off matching loops
                groups, is_exact = [*groups, group], True
                continue
            if answer is Answer.UNKNOWN and await self._prepare_retry(query, group):
                groups.append(group)
                continue
            groups += await self._narrow_failure(query, group, answer, visited_blocks)

    async def _narrow_failure(
        self, query: Query, group: list[Label], answer: Answer, visited_blocks: set[Annotation]
    ) -> list[list[Label]]:
        """Drop the member at which `group` failed, if that is known. Return the stack of groups to check."""
        suspects = group if len(group) == 1 else []
        if len(group) > 1 and answer is Answer.FAILS:
            suspects = await self._solver.get_session(query).get_violated_labels(group)
        if len(suspects) == 1:
            failure = suspects[0].failure if answer is Answer.FAILS else Failure.RESOURCES
            inner_labels = self._drop_or_descend(query, suspects[0], failure, visited_blocks)
            index = group.index(suspects[0])  # Z3 has probably proved the earlier labels, so they are checked last
            return [group[:index], group[index:], inner_labels]
        if suspects:  # a model can set a label that does not fail, so each is checked alone
            return [[label for label in group if label not in suspects], *([label] for label in suspects)]
        return _split_for_stack(group, LIMITS.label_group_count)

    async def _check_labels(
        self, query: Query, active: ActiveSet, labels: list[Label], is_exact: bool = True
    ) -> Answer:
        """Check `labels`, and if they hold, record the members that they may have needed."""
        answer = await self._solver.check_labels(query, active, labels, is_exact=is_exact)
        if answer is Answer.HOLDS and labels:
            names = None if is_exact else await self._solver.get_session(query).get_core_literals()
            premises = active.intersection(m for m, name in query.literals.items() if names is None or name in names)
            self._premises |= {(query, label): premises for label in labels}
        return answer

    def _is_proved(self, query: Query, label: Label, active: ActiveSet) -> bool:
        premises = self._premises.get((query, label))
        return premises is not None and premises <= active and not label.measures

    def _has_supporting_steps(self, query: Query) -> bool:
        return any(m.is_supporting and m in self.active and m not in self._known_valid for m in query.literals)

    def _get_responsible_member(self, label: Label) -> Annotation | None:
        """Return the active member to drop if `label` fails."""
        members = [label.owner] if label.owner else label.measures
        return next((member for member in members if member in self.active), None)

    def _drop_members(self, members: list[Annotation], failure: Failure) -> None:
        self.dropped |= dict.fromkeys(members, failure)
        self.active = self._pool.remove_members(self.active, members)

    def _drop_or_descend(
        self, query: Query, label: Label, failure: Failure, visited_blocks: set[Annotation]
    ) -> list[Label]:
        """Drop the member that fails at `label`; for a block, first return the labels of its steps to be checked."""
        member = self._get_responsible_member(label)
        assert member
        if member.opens_block and member not in visited_blocks:
            visited_blocks.add(member)
            return [inner for inner in query.labels if inner.owner and member in [*inner.owner.iterate_ancestry()][1:]]
        self._drop_members([member], failure)
        return []

    async def _prepare_retry(self, query: Query, group: list[Label]) -> bool:
        """Return whether to check `group` again, with fewer quantifiers or a higher rlimit, after it exhausted one."""
        active = self.active
        await self._screen_quantifiers(query)
        return self.active != active or (len(group) == 1 and self._solver.raise_rlimit(query, group[0]))

    async def _screen_quantifiers(self, query: Query) -> None:
        if query not in self._screened_queries:
            self._screened_queries.add(query)
            self._drop_members(await self._find_explosive_quantifiers(query), Failure.RESOURCES)

    async def _find_explosive_quantifiers(self, query: Query) -> list[Annotation]:
        """Return the active quantified members whose instantiations exhaust the rlimit, even for other members.

        They are admitted by bisection, in the pool's order, while instantiation still saturates. A batch is checked
        only for its own labels and one that is known to fail, since many easy labels also add up to the rlimit.
        """
        solver, unchecked = self._solver, self.active - self._known_valid
        suspects = [
            member
            for member in self._pool.members
            if member in query.literals and member in unchecked and not member.opens_block
            if is_quantified(member) and not bounds_elements(member)
        ]
        if sum(member.kind in LOOP_CLAUSE_KINDS for member in suspects) < 2:
            return []
        admitted = self._pool.remove_members(self.active, suspects)
        other_labels = [label for label in get_active_labels(query, admitted) if label.owner]
        failing_labels: list[Label] = []
        if await self._check_labels(query, admitted, other_labels) is Answer.FAILS:
            failing_labels = (await solver.get_session(query).get_violated_labels(other_labels))[:1]
        explosive, batches = list[Annotation](), [suspects]
        while batches:
            batch = batches.pop()
            extended = admitted | (self._pool.compute_closure(batch) & self.active)
            labels = [*failing_labels, *(label for label in query.labels if label.owner in batch)]
            if await self._check_labels(query, extended, labels) is not Answer.UNKNOWN:
                admitted = extended
            elif len(batch) > 1:
                batches += _split_for_stack(batch)
            elif await self._holds_on_retry(query, [label for label in labels if label.owner in batch]):
                admitted = extended
            else:
                explosive += batch
        return explosive if len(explosive) < len(suspects) else []  # if all are slow, the cause is elsewhere

    async def _holds_on_retry(self, query: Query, labels: list[Label]) -> bool:
        """Return whether the `labels` of one member may have a higher rlimit, and hold with it."""
        if not labels or not self._solver.raise_rlimit(query, labels[-1]):
            return False
        return await self._check_labels(query, self.active, labels) is Answer.HOLDS


def _split_for_stack(items: list[T], part_count: int = 2) -> list[list[T]]:
    """Return `items` in at most `part_count` parts, the first part last."""
    bounds = [len(items) * index // part_count for index in range(part_count + 1)]
    return [items[start:end] for start, end in pairwise(bounds) if start < end][::-1]
