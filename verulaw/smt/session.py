"""Incremental Z3 processes, each with one context and at most one query loaded."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import AsyncExitStack
from enum import Enum, auto
from functools import lru_cache

from verulaw.limits import LIMITS
from verulaw.smt.query_log import LITERAL_NAME, Label, Query
from verus_runner.model import Runner, Solver, SolverStopped

_THRESHOLD_OPTION = re.compile(r"\(set-option :smt\.qi\.\w+_threshold [^)]*\)")


class Answer(Enum):
    HOLDS = auto()
    FAILS = auto()
    UNKNOWN = auto()


@lru_cache(maxsize=4)
def limit_instantiation_depth(context: str) -> str:
    """Return `context` with LIMITS.shallow_instantiation_depth. Z3 ignores these options after the first assertion."""
    depth = LIMITS.shallow_instantiation_depth
    options = "".join(f"(set-option :smt.qi.{name}_threshold {depth}.0)" for name in ("eager", "lazy"))
    return options + _THRESHOLD_OPTION.sub("", context)


class SolverSession:
    def __init__(self, runner: Runner, context: str, seed: int) -> None:
        """The process starts at the first check."""
        self.context, self.seed = context, seed
        self.loaded_query: Query | None = None
        self.rlimit_used = 0  # by the last check
        self._runner, self._exit_stack = runner, AsyncExitStack()
        self._solver: Solver | None = None
        self._has_free_literals = False
        self._was_interrupted = False  # whether the last check exhausted its rlimit

    async def check_labels(
        self, query: Query, labels: Collection[Label], literals: Mapping[str, bool], rlimit: int, is_exact: bool
    ) -> Answer:
        """Check the obligations `labels` of `query`, with the given values of its activation `literals`.

        If `is_exact`, the literals are defined as constants and the query is the one that Verus would send. Otherwise
        they are assumptions. That is faster, but clauses learned while a literal was true may help once it is false.
        """
        checked_names = {label.name for label in labels}
        unchecked_names = [label.name for label in query.labels if label.name not in checked_names]
        assumptions = [f"(not {name})" for name in unchecked_names]
        if is_exact:
            setup = "".join(f"(define-fun {name} () Bool {str(value).lower()})" for name, value in literals.items())
            setup += query.prune_text({*unchecked_names, *(name for name, value in literals.items() if not value)})
            setup += "".join(f"(assert {assumption})" for assumption in assumptions)
            check = "(check-sat)"
        else:
            assumptions += [name if value else f"(not {name})" for name, value in literals.items()]
            # Otherwise Z3 derives these from the literals, and so every earlier literal is in each unsat core.
            assumptions += [
                f"(not {name})" for name, inner in query.branch_exits.items() if inner.isdisjoint(checked_names)
            ]
            setup = "".join(f"(declare-const {name} Bool)" for name in literals) + query.text
            check = f"(check-sat-assuming ({' '.join(assumptions)}))"
        is_loaded = self.loaded_query is query and self._has_free_literals and not is_exact
        if self._was_interrupted and rlimit >= LIMITS.candidate_rlimit:
            is_loaded = False  # the instances in its learned clauses would exhaust the rlimit of even trivial labels
        if not is_loaded and not is_exact:  # if the rlimit interrupts internalisation, every later check repeats it
            rlimit = max(rlimit, LIMITS.candidate_rlimit + LIMITS.rlimit_per_context_byte * len(query.context))
        commands = "" if is_loaded else f"(pop)(push){setup}"
        commands += f"(get-info :rlimit)(set-option :rlimit {rlimit}){check}(set-option :rlimit 0)"
        commands += "(get-info :reason-unknown)(get-info :rlimit)"
        try:
            await self._start_solver()
            self.loaded_query, self._has_free_literals = query, not is_exact
            reply = await self._send_commands(commands, 1 + rlimit * LIMITS.solver_seconds_per_unit)
        except SolverStopped:
            self.rlimit_used = rlimit
            return Answer.UNKNOWN
        counts, lines = re.findall(r":rlimit (\d+)", reply), reply.splitlines()
        self.rlimit_used = int(counts[-1]) - int(counts[0]) if counts else rlimit
        self._was_interrupted = self.rlimit_used >= rlimit
        if "unsat" in lines and "(error" not in reply:
            return Answer.HOLDS
        return Answer.FAILS if "sat" in lines or "incomplete" in reply else Answer.UNKNOWN

    async def get_violated_labels(self, labels: list[Label]) -> list[Label]:
        """Return those of `labels` that are true in the model of the last check, which failed."""
        reply = await self._send_commands(f"(get-value ({' '.join(label.name for label in labels)}))")
        true_names = set(re.findall(r"\(([^\s()]+) true\)", reply))
        return [label for label in labels if label.name in true_names]

    async def get_core_literals(self) -> set[str]:
        """Return the activation literals in the unsat core of the last check, which held and was not exact."""
        return {match[0] for match in LITERAL_NAME.finditer(await self._send_commands("(get-unsat-core)"))}

    async def stop_solver(self) -> None:
        self._solver = self.loaded_query = None
        await self._exit_stack.aclose()

    async def _send_commands(self, commands: str, timeout: float = LIMITS.solver_command_seconds) -> str:
        assert self._solver
        try:
            return await self._solver.ask(commands, timeout)
        except BaseException:  # a timeout or a cancellation ends the process
            await self.stop_solver()
            raise

    async def _start_solver(self) -> None:
        if not self._solver:
            self._solver = await self._exit_stack.enter_async_context(self._runner.solver())
            options = f"(set-option :produce-unsat-cores true)(set-option :smt.random_seed {self.seed})"
            await self._send_commands(f"{options}{self.context}\n(push)")


class SessionCache:
    """Keeps idle sessions for later pools with the same context. Leaving the outermost `async with` stops them."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._idle_sessions: list[SolverSession] = []  # the most recently used last
        self._depth = 0

    async def __aenter__(self) -> None:
        self._depth += 1

    async def __aexit__(self, *_error: object) -> None:
        self._depth -= 1
        while len(self._idle_sessions) > (LIMITS.idle_solver_count if self._depth else 0):
            await self._idle_sessions.pop(0).stop_solver()

    def acquire_session(self, context: str, seed: int) -> SolverSession:
        for session in self._idle_sessions:
            if (session.seed, session.context) == (seed, context):
                self._idle_sessions.remove(session)
                return session
        return SolverSession(self._runner, context, seed)

    def release_sessions(self, sessions: Iterable[SolverSession]) -> None:
        self._idle_sessions += sessions
