"""Checks of a compiled proof under a set of rewrites, on one incremental Z3 for each context and seed."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from verulaw.proof.annotation import Annotation
from verulaw.smt.query_log import Label, Query
from verulaw.smt.replay import Check
from verulaw.smt.session import SolverSession
from verus_runner.model import Runner

Applied = frozenset[Annotation]  # the members whose activation literals are true


class ProofSolver:
    def __init__(self, runner: Runner, queries: Collection[Query]) -> None:
        self.queries = queries
        self._runner = runner
        self._sessions: dict[tuple[str, int], SolverSession] = {}

    def get_session(self, query: Query, seed: int) -> SolverSession:
        if (query.context, seed) not in self._sessions:
            self._sessions[query.context, seed] = SolverSession(self._runner, query.context, seed)
        return self._sessions[query.context, seed]

    def find_queries(self, members: Iterable[Annotation]) -> list[Query]:
        """Return the queries that depend on one of `members`."""
        affected = set(members)
        return [query for query in self.queries if not affected.isdisjoint(query.literals)]

    async def check_query(
        self,
        query: Query,
        seed: int,
        applied: Applied,
        rlimit: int,
        labels: Collection[Label] | None = None,
        is_exact: bool = True,
    ) -> Check:
        """Check `labels`, by default all. `SolverSession.check_labels` describes `is_exact`."""
        session, literals = self.get_session(query, seed), {name: m in applied for m, name in query.literals.items()}
        answer = await session.check_labels(query, labels or query.labels, literals, rlimit, is_exact)
        return Check(answer, session.rlimit_used)

    async def stop_solvers(self) -> None:
        for session in self._sessions.values():
            await session.stop_solver()


@asynccontextmanager
async def open_proof_solver(runner: Runner, queries: Collection[Query]) -> AsyncIterator[ProofSolver]:
    solver = ProofSolver(runner, queries)
    try:
        yield solver
    finally:
        await solver.stop_solvers()
