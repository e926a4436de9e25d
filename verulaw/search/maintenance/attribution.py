"""Attribute a query's resources and failures to the loop clauses and outermost assertions of a proof."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.proof.elements import ProofElement
from verulaw.search.maintenance.proof_solver import Applied, ProofSolver
from verulaw.smt.query_log import Label, Query
from verulaw.smt.session import Answer
from verus_runner.model import Failure


class Attribution:
    def __init__(self, elements: Sequence[ProofElement], solver: ProofSolver, seed: int, applied: Applied) -> None:
        """The members in `applied` are applied in every check."""
        self._solver, self._seed, self._applied = solver, seed, applied
        self._subjects: dict[Annotation | None, ProofElement] = {}  # by the owner of a label
        for element in elements:
            chain = [element, *element.iterate_ancestors()]
            enclosing = [e for e in chain if e.is_assertion or e.is_clause]
            if enclosing and applied.isdisjoint(e.removal for e in chain):
                self._subjects[element.removal] = enclosing[-1]

    async def rank_elements(self, costs: Mapping[Query, int]) -> list[ProofElement]:
        """Return the elements with a large share of one of the `costs`, the largest first.

        Each is checked alone, because the noise in the resources of a whole query exceeds most shares.
        """
        shares: dict[ProofElement, int] = {}
        for query, cost in costs.items():
            groups = defaultdict(list)
            for label in query.labels:
                if subject := self._get_subject(label):
                    groups[subject].append(label)
            fixed_cost = await self._measure_labels(query, query.labels[:1], cost // 4)
            for element, labels in groups.items():
                share = await self._measure_labels(query, labels, cost)
                if share > max(LIMITS.extracted_cost_factor * fixed_cost, LIMITS.required_gain * cost):
                    shares[element] = share
        return sorted(shares, key=lambda element: -shares[element])

    async def find_failing_elements(self, queries: Iterable[Query], added: Applied, rlimit: int) -> list[ProofElement]:
        """Return the elements that fail with the members `added`; none if there are many, or if something else does."""
        failing: list[ProofElement] = []
        for query in queries:
            while labels := [label for label in query.labels if self._get_subject(label) not in failing]:
                check = await self._solver.check_query(query, self._seed, self._applied | added, rlimit, labels)
                if check.answer is Answer.HOLDS:
                    break
                session = self._solver.get_session(query, self._seed)
                violated = await session.get_violated_labels(labels) if check.answer is Answer.FAILS else []
                subject = next(map(self._get_subject, violated), None)
                if not subject or len(failing) == LIMITS.local_reveal_count:
                    return []
                failing.append(subject)
        return failing

    def _get_subject(self, label: Label) -> ProofElement | None:
        """A loop clause counts only at the end of its loop's body."""
        return None if label.failure in (Failure.LOOP_ENTRY, Failure.LOOP_EXIT) else self._subjects.get(label.owner)

    async def _measure_labels(self, query: Query, labels: Sequence[Label], rlimit: int) -> int:
        return (await self._solver.check_query(query, self._seed, self._applied, rlimit, labels)).rlimit_used
