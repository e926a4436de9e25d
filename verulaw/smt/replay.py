"""Replay a module's SMT log on a new Z3 with another seed.

The commands are Verus's own, in its order, so while every query holds, each answer and each resource count is the one
that Verus gets with `--smt-option smt.random_seed=SEED`. No time is spent on compilation.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from verulaw.limits import LIMITS
from verulaw.smt.session import Answer
from verus_runner.model import Runner, SolverStopped

_CHECK = re.compile(r"\(set-option :rlimit (\d+)\)\s*\(check-sat\)")
_HEADER = re.compile(r"^;; (?P<kind>[\w-]+) [^\n]*\n;; (?P<file>[^\n]+):(?P<line>\d+):(?P<column>\d+): \d+:\d+", re.M)
_SEED_OPTION = re.compile(r"\(set-option :smt\.random_seed \d+\)")
_RESOURCE_COUNT = re.compile(r"\(:rlimit (\d+)\)")
_LARGEST_RLIMIT = 2**32 - 1


@dataclass(frozen=True, eq=False)
class LoggedQuery:
    setup: str  # every command since the previous query's first check
    rlimit: int  # 0 if there is none
    file: str  # empty if its failure is only a warning, as for `recommends`
    line: int
    column: int


@dataclass(frozen=True)
class Check:
    answer: Answer
    rlimit_used: int


def split_log(log: str) -> Iterator[LoggedQuery]:
    """Yield the queries of `log`, without the further checks that Verus makes to list a failed query's errors."""
    position = 0
    while position >= 0 and (check := _CHECK.search(log, position)):
        setup = _SEED_OPTION.sub("", log[position : check.start()])
        match list(_HEADER.finditer(setup)):
            case [*_, header] if "Recommends" not in header["kind"] and "Expand" not in header["kind"]:
                yield LoggedQuery(setup, int(check[1]), header["file"], int(header["line"]), int(header["column"]))
            case _:
                yield LoggedQuery(setup, int(check[1]), "", 0, 0)
        position = log.find("\n(pop)", check.end())


async def replay_queries(
    runner: Runner, queries: Sequence[LoggedQuery], seed: int, is_checked: Callable[[LoggedQuery], bool]
) -> dict[LoggedQuery, Check]:
    """Send `queries`, a prefix of one log, to Z3, and return the result of each that `is_checked`."""
    checks: dict[LoggedQuery, Check] = {}
    while any(is_checked(query) and query not in checks for query in queries):  # again if Z3 had to be stopped
        async with runner.solver() as solver:
            commands = f"(set-option :smt.random_seed {seed})"
            with suppress(SolverStopped):
                for query in queries:
                    commands += query.setup
                    if is_checked(query) and query not in checks:
                        checks[query] = Check(Answer.UNKNOWN, query.rlimit)
                        commands += f'(echo "check")(get-info :rlimit)(set-option :rlimit {query.rlimit})(check-sat)'
                        commands += "(set-option :rlimit 0)(get-info :reason-unknown)(get-info :rlimit)"
                        seconds = (query.rlimit or _LARGEST_RLIMIT) * LIMITS.solver_seconds_per_unit
                        checks[query] = _parse_reply(await solver.ask(commands, LIMITS.replay_setup_seconds + seconds))
                        commands = ""
    return checks


def _parse_reply(reply: str) -> Check:
    reply = reply.rpartition("check\n")[2]
    before, after = map(int, _RESOURCE_COUNT.findall(reply))
    lines = reply.splitlines()
    answer = Answer.FAILS if "sat" in lines or "incomplete" in reply else Answer.UNKNOWN
    return Check(Answer.HOLDS if "unsat" in lines else answer, after - before)
