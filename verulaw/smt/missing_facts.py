"""Find a few facts that close the user's failing obligations if they are assumed, for the report on an open target."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from itertools import product

from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.annotation_traits import is_quantified
from verulaw.smt.cores import find_needed_members, run_quickxplain
from verulaw.smt.pool import ActiveSet
from verulaw.smt.query_log import Label, Query
from verulaw.smt.query_solver import QuerySolver, get_active_labels
from verulaw.smt.session import Answer
from verus_runner.model import Failure

Facts = Mapping[Annotation, tuple[Failure, ...]]  # for each, the kinds of its own obligations that fail


class MissingFactSearch:
    """Replaces coarse facts by better ones. Each step leaves the obligations closed, so the search can be cancelled."""

    def __init__(self, solver: QuerySolver, queries: Sequence[Query], assumed: ActiveSet, facts: Facts) -> None:
        """The members of `assumed` hold if those that are `facts` do."""
        self._assumed, self._facts = assumed, {fact: failures for fact, failures in facts.items() if fact in assumed}
        self.best = self._assumed, dict(self._facts)  # the latest pair with few facts, or else that with the fewest
        self._solver, self._pool, self._queries = solver, solver.pool, queries
        self._conjectures: Sequence[Annotation] = ()
        self._children: Mapping[Annotation, Sequence[Annotation]] = {}
        self._open_labels: set[tuple[Query, Label]] = set()

    async def refine_facts(
        self,
        conjectures: Sequence[Annotation],
        roots: Sequence[Annotation],
        children: Mapping[Annotation, Sequence[Annotation]],
        proved: ActiveSet,
    ) -> None:
        """Replace the facts among the assertions `roots` by `conjectures`, earlier ones preferred, or by their parts.

        Other `roots` are assumed if an obligation still fails. The members `proved` hold without any fact.
        """
        self._conjectures, self._children = conjectures, children
        for query in self._queries:
            await self._close_labels(query, roots)
        self.best = self._assumed, dict(self._facts)
        for refine_root in (self._assume_conjectures_for, self._assume_parts):
            for root, query in product(roots, self._queries):
                if root in self._facts and root in query.literals and await refine_root(query, root):
                    del self._facts[root]
                    self._record_facts()
            await self._drop_redundant_facts(proved, [fact for fact in self._facts if fact not in roots])

    async def drop_unused_members(self) -> None:
        """If the members of `best` exhaust the rlimit together, keep only those that its obligations need."""
        assumed, facts = self.best
        for query in () if self._open_labels else self._queries:
            labels = [label for label in get_active_labels(query, assumed) if label.owner not in facts]
            if await self._solver.check_labels(query, assumed, labels) is not Answer.HOLDS:
                for costly_query in self._queries:  # then unsat cores are not minimised, which would take too long
                    self._solver.mark_costly(costly_query)
                self.best = await find_needed_members(self._solver, self._queries, assumed, facts), facts
                return

    def _record_facts(self) -> None:
        _, best_facts = self.best
        if len(self._facts) <= max(LIMITS.listed_fact_count, len(best_facts)):
            self.best = self._assumed, dict(self._facts)

    async def _close_labels(self, query: Query, roots: Sequence[Annotation]) -> None:
        async for label in self._iterate_failing_labels(query):
            if await self._assume_measure(query, label) or await self._assume_conjectures(query, [label]):
                continue
            needed = await self._find_premises(query, [label], roots)
            self._add_members(dict.fromkeys(needed or (), (Failure.ASSERTION,)))
            self._open_labels.update(() if needed else [(query, label)])

    async def _drop_redundant_facts(self, proved: ActiveSet, facts: Sequence[Annotation]) -> None:
        """Drop each of `facts` that later ones made unnecessary or provable."""
        for fact in (fact for fact in reversed(facts) if fact.kind is not AnnotationKind.DECREASES):
            remaining = self._pool.remove_members(self._assumed, [fact])
            checked = remaining - proved - self._facts.keys()
            for query in (query for query in self._queries if query.literals.keys() & (self._assumed - remaining)):
                labels = [label for label in query.labels if not label.owner or label.owner in checked]
                labels = [label for label in labels if (query, label) not in self._open_labels]
                if await self._check_labels(query, remaining, labels) is not Answer.HOLDS:
                    break
            else:
                self._assumed = remaining
            is_provable = len(self._facts) > LIMITS.listed_fact_count and not await self._list_failures(
                fact, self._assumed
            )
            self._facts = {
                m: kinds for m, kinds in self._facts.items() if m in self._assumed and not (m is fact and is_provable)
            }
            self._record_facts()

    async def _iterate_failing_labels(self, query: Query) -> AsyncIterator[Label]:
        """Yield the user's labels that fail with what is assumed by then, in order."""
        groups = [[label for label in query.labels if not label.owner]]
        while groups:
            group = groups.pop()
            factor = LIMITS.core_rlimit_factor * (2 if len(group) == 1 else 1)
            if await self._solver.check_labels(query, self._assumed, group, 0, False, factor) is Answer.HOLDS:
                continue
            if len(group) == 1:
                yield group[0]
            else:
                groups += [group[len(group) // 2 :], group[: len(group) // 2]]

    async def _assume_measure(self, query: Query, label: Label) -> bool:
        """Assume the first measure with which conjectures close `label`. If there is none, the first is a fact."""
        measures = [measure for measure in label.measures if measure in self._conjectures]
        for measure in measures:
            if await self._assume_conjectures(query, [label], measure):
                return True
        self._add_members(dict.fromkeys(measures[:1], (Failure.TERMINATION,)))
        self._open_labels.update((query, label) for _ in measures[:1])
        return bool(measures)

    async def _assume_conjectures(self, query: Query, labels: list[Label], *given: Annotation) -> bool:
        """Assume `given` and the conjectures with which `labels` hold. Return False if there are none."""
        choices = [m for m in self._conjectures if m in query.literals and m.kind is not AnnotationKind.DECREASES]
        needed = await self._find_premises(query, labels, choices, given)
        if needed is None:
            return False
        assumed = self._assumed | self._pool.compute_closure([*given, *needed])
        added = {member: await self._list_failures(member, assumed) for member in needed}
        self._add_members(dict.fromkeys(given, ()) | added)
        return True

    async def _assume_conjectures_for(self, query: Query, assertion: Annotation) -> bool:
        """Assume `assertion` by way of conjectures, unless it holds without. Return False if none suffice."""
        labels = _get_own_labels(query, assertion)
        is_proved = await self._check_labels(query, self._assumed | {assertion}, labels) is Answer.HOLDS
        return is_proved or await self._assume_conjectures(query, labels, assertion)

    async def _assume_parts(self, query: Query, assertion: Annotation) -> bool:
        """Assume `assertion` by way of its children. Return False if no part of it holds."""
        labels, children = _get_own_labels(query, assertion), self._children[assertion]
        needed = await self._find_premises(query, labels, children, [assertion]) if children else None
        if needed is None:
            return False
        whole = [
            child
            for child in needed
            if not await self._assume_conjectures_for(query, child) and not await self._assume_parts(query, child)
        ]
        if len(whole) == len(children):
            return False
        self._add_members(dict.fromkeys([*needed, assertion], ()) | dict.fromkeys(whole, (Failure.ASSERTION,)))
        return True

    async def _find_premises(
        self, query: Query, labels: list[Label], choices: Sequence[Annotation], given: Sequence[Annotation] = ()
    ) -> list[Annotation] | None:
        """Return a minimal subset of `choices` with which `labels` hold, or None.

        If all of them exhaust the rlimit together, the quantified ones are tried one at a time.
        """

        async def check_members(members: list[Annotation]) -> Answer:
            return await self._check_labels(
                query, self._assumed | self._pool.compute_closure([*given, *members]), labels
            )

        async def is_sufficient(members: list[Annotation]) -> bool:
            return await check_members(members) is Answer.HOLDS

        choices = [member for member in choices if member in query.literals and member not in self._assumed]
        if (answer := await check_members(choices)) is Answer.HOLDS:
            return await run_quickxplain(is_sufficient, [], choices, bool(choices))
        quantified = list(filter(is_quantified, choices))
        for kept in quantified[: LIMITS.single_quantifier_count] if answer is Answer.UNKNOWN else ():
            subset = [member for member in choices if member is kept or member not in quantified]
            if subset != choices and await is_sufficient(subset):
                return await run_quickxplain(is_sufficient, [], subset, True)
        return None

    async def _list_failures(self, member: Annotation, assumed: ActiveSet) -> tuple[Failure, ...]:
        failures: list[Failure] = []
        for query in self._queries:
            for label in (label for label in _get_own_labels(query, member) if label.failure not in failures):
                failures += [] if await self._check_labels(query, assumed, [label]) is Answer.HOLDS else [label.failure]
        return tuple(failures)

    def _add_members(self, members: Facts) -> None:
        self._assumed |= self._pool.compute_closure(members)
        self._facts |= {member: failures for member, failures in members.items() if failures}

    async def _check_labels(self, query: Query, active: ActiveSet, labels: Collection[Label]) -> Answer:
        factor = LIMITS.core_rlimit_factor
        return await self._solver.check_labels(query, active, labels, is_exact=False, rlimit_factor=factor)


def _get_own_labels(query: Query, member: Annotation) -> list[Label]:
    """Return the obligations of `member`. They hold vacuously while it is inactive."""
    return [label for label in query.labels if label.owner == member]
