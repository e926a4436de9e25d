"""Find the elements of one function's proof that can be removed, on an incremental Z3."""

from collections.abc import Collection, Iterable, Sequence

from verulaw.limits import LIMITS
from verulaw.proof.elements import ProofElement
from verulaw.proof.rewrite import Rewrite
from verulaw.search.maintenance.proof_solver import Applied, ProofSolver
from verulaw.smt.query_log import Label, Query
from verulaw.smt.session import Answer

Removed = frozenset[ProofElement]


class ProofReducer:
    """`removed` and `replacements` hold the result so far, so the reduction can be cancelled at any time.

    With one seed, a removal is checked only against the obligations that it can affect. With several, each check
    covers whole queries under every seed with which the original verifies.
    """

    def __init__(
        self, elements: Sequence[ProofElement], solver: ProofSolver, seeds: Sequence[int], base: Applied = frozenset()
    ) -> None:
        """The members in `base` are applied in every check."""
        self.removed: Removed = frozenset()
        self.replacements: list[Rewrite] = []
        self._elements, self._solver, self._seeds, self._base = elements, solver, seeds, base
        self._by_removal = {element.removal: element for element in elements}
        self._rlimits: dict[tuple[Query, int], int] = {}  # for each query and seed with which the original holds
        self._children: dict[ProofElement | None, list[ProofElement]] = {None: [], **{e: [] for e in elements}}
        for element in elements:
            if not element.is_clause:
                parent = next(filter(self._children.__contains__, element.iterate_ancestors()), None)
                self._children[parent].append(element)

    async def measure_original(self, rlimit: int) -> bool:
        """Return whether the original proof holds with the first seed, and derive the rlimit of each later check."""
        for query in self._solver.find_queries(self._by_removal):
            for seed in self._seeds:
                check = await self._solver.check_query(query, seed, self._base, rlimit)
                if check.answer is Answer.HOLDS:
                    allowed = LIMITS.reduction_rlimit + LIMITS.reduction_rlimit_factor * check.rlimit_used
                    self._rlimits[query, seed] = min(allowed, max(check.rlimit_used, LIMITS.max_reduction_rlimit))
                elif seed == self._seeds[0]:
                    return False
        return True

    async def remove_elements(self, queries: Collection[Query]) -> None:
        """Remove what `queries` hold. Statements go first, from the last, since each serves only what follows it."""
        statements = self._children[None]
        for query in queries:
            await self._remove_statements([element for element in statements if element.removal in query.literals])
        before = self.removed
        for clause in reversed(self._elements):
            if clause.is_clause and any(clause.removal in query.literals for query in queries):
                await self._remove_clause(clause)
        for query in self._get_queries(self.removed - before):
            await self._remove_statements([element for element in statements if element.removal in query.literals])

    async def replace_blocks(self, rewrites: Iterable[Rewrite]) -> None:
        """Apply each of `rewrites` that holds and that takes the position of more than one remaining step."""
        for rewrite in rewrites:
            elements = self._include_descendants(rewrite.elements)
            is_enclosed = not self.removed.isdisjoint(rewrite.elements[0].iterate_ancestors())
            if is_enclosed or len(elements - self.removed) < 2 or not self._base.isdisjoint(rewrite.members):
                continue
            applied = self._base.union(rewrite.members)
            if not await self._find_failure(rewrite.elements, applied):
                self.replacements.append(rewrite)
                self.removed, self._base = self.removed | elements, applied

    async def _remove_statements(self, siblings: Sequence[ProofElement]) -> None:
        siblings = [element for element in siblings if element not in self.removed]
        if len(siblings) > 1 and await self._try_removal(siblings):
            return
        for element in reversed(siblings):
            if not await self._try_removal([element]):
                await self._remove_statements(self._children[element])

    async def _remove_clause(self, clause: ProofElement) -> None:
        """Remove `clause` together with the statements that fail without it, which may serve only to preserve it."""
        group = [clause]
        for _ in range(LIMITS.checks_per_removed_clause):
            failure = await self._find_failure(group)
            if not failure:
                self.removed |= self._include_descendants(group)
                return
            query, seed, labels = failure
            violated = await self._solver.get_session(query, seed).get_violated_labels(labels) if labels else []
            owners = [owner for label in violated if (owner := self._get_owner(label)) and not owner.is_clause]
            if not owners or len(owners) < len(violated):
                return
            group += owners

    async def _try_removal(self, group: Sequence[ProofElement]) -> bool:
        if await self._find_failure(group):
            return False
        self.removed |= self._include_descendants(group)
        return True

    async def _find_failure(
        self, group: Sequence[ProofElement], base: Applied | None = None
    ) -> tuple[Query, int, list[Label]] | None:
        """Return a query and seed that fail without `group`, with the labels checked if the solver has a model.

        With another `base`, every label is checked.
        """
        removed = self.removed | self._include_descendants(group)
        applied = (base or self._base).union(element.removal for element in removed)
        for query in reversed(self._get_queries(group)):  # a loop's own query is the likeliest to fail
            labels = [label for label in query.labels if self._get_owner(label) not in removed]
            if len(self._seeds) == 1 and not base:
                labels = [label for label in labels if any(self._can_affect(element, label) for element in group)]
            for seed in self._seeds:
                if labels and (rlimit := self._rlimits.get((query, seed))):
                    answer = (await self._solver.check_query(query, seed, applied, rlimit, labels)).answer
                    if answer is not Answer.HOLDS:
                        return query, seed, labels if answer is Answer.FAILS else []
        return None

    def _can_affect(self, element: ProofElement, label: Label) -> bool:
        """A statement affects only later obligations, and none outside the `assert .. by` that contains it."""
        owner = self._get_owner(label)
        if element.is_clause or (label.owner and not owner):
            return True
        scope = next((ancestor for ancestor in element.iterate_ancestors() if ancestor.is_assertion), None)
        if scope and not (owner and scope.contains_element(owner)):
            return False
        return not owner or owner.is_clause or owner.node.end > element.node.start

    def _get_owner(self, label: Label) -> ProofElement | None:
        return self._by_removal.get(label.owner) if label.owner else None

    def _get_queries(self, elements: Iterable[ProofElement]) -> list[Query]:
        return self._solver.find_queries(element.removal for element in elements)

    def _include_descendants(self, group: Sequence[ProofElement]) -> Removed:
        closure = list(group)
        for element in closure:
            closure += self._children[element]
        return frozenset(closure)
