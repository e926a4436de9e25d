"""The incremental Z3 session, on hand-written queries with a matching loop."""

import pytest

from tests.smt.test_pool import FUNCTION
from verulaw.limits import LIMITS
from verulaw.smt.history import CheckHistory
from verulaw.smt.pool import Pool
from verulaw.smt.query_log import Label, Query
from verulaw.smt.query_solver import QuerySolver
from verulaw.smt.session import Answer, SessionCache, SolverSession, limit_instantiation_depth
from verus_runner.model import Failure

pytestmark = pytest.mark.anyio

# Each instance of the quantifier triggers two more.
CONTEXT = """
(set-option :auto_config false)(set-option :smt.mbqi false)(set-option :smt.case_split 3)
(set-option :smt.qi.eager_threshold 100.0)
(declare-fun size (Int) Int)(declare-fun left (Int) Int)(declare-fun right (Int) Int)(declare-const root Int)
(assert (forall ((n Int)) (! (and (> (size n) (size (left n))) (> (size n) (size (right n)))) :pattern ((size n)))))
"""
CLAIMS = {"true_claim": "(> (size root) (size (left (right root))))", "false_claim": "(> (size root) 0)"}
LABELS = {name: Label(name, Failure.ASSERTION, None) for name in CLAIMS}


def build_query(context):
    text = "".join(f"(declare-const {name} Bool)" for name in CLAIMS)
    text += f"(assert (not (and {' '.join(f'(=> {name} {claim})' for name, claim in CLAIMS.items())})))"
    return Query(0, context, text, tuple(LABELS.values()), {})


async def check_claims(runner, context, names, rlimit):
    query, session = build_query(context), SolverSession(runner, context, 0)
    try:
        return [await session.check_labels(query, [LABELS[name]], {}, rlimit, is_exact=False) for name in names]
    finally:
        await session.stop_solver()


async def test_a_limited_depth_ends_a_matching_loop_and_keeps_shallow_proofs(runner):
    names, rlimit = ["false_claim", "true_claim"], 4 * LIMITS.candidate_rlimit
    assert await check_claims(runner, CONTEXT, names, rlimit) == [Answer.UNKNOWN, Answer.HOLDS]
    assert await check_claims(runner, limit_instantiation_depth(CONTEXT), names, rlimit) == [Answer.FAILS, Answer.HOLDS]


async def test_the_depth_is_limited_once_a_query_has_exhausted_its_rlimit(runner):
    query, labels, cache = build_query(CONTEXT), [LABELS["false_claim"]], SessionCache(runner)
    solver = QuerySolver(Pool(FUNCTION, [], ()), cache, CheckHistory(), 1)
    async with cache:
        answers = [
            await solver.check_labels(query, frozenset(), labels, is_exact=is_exact, rlimit_factor=4)
            for is_exact in (False, False, True)
        ]
        solver.release_sessions()
    assert answers == [Answer.UNKNOWN, Answer.FAILS, Answer.UNKNOWN]


def test_what_a_false_literal_or_label_guards_is_omitted():
    text = "(and (=> on%1 (=> %%location_label%%1 (f x))) (=> on%12 (=> %%location_label%%12 (g x))))"
    query = Query(0, "", text, (), {})
    assert query.prune_text({"on%1", "%%location_label%%12"}) == "(and true (=> on%12 true))"


async def test_a_query_is_loaded_again_only_after_an_interrupted_check(runner, monkeypatch):
    send_commands, is_loading = SolverSession._send_commands, []

    async def record_commands(session, commands, *arguments):
        if "check-sat" in commands:
            is_loading.append(commands.startswith("(pop)"))
        return await send_commands(session, commands, *arguments)

    monkeypatch.setattr(SolverSession, "_send_commands", record_commands)
    await check_claims(runner, CONTEXT, ["false_claim", "false_claim"], LIMITS.candidate_rlimit)
    assert is_loading == [True, True]
    is_loading.clear()
    await check_claims(
        runner, CONTEXT.rpartition("(assert")[0], ["false_claim", "false_claim"], LIMITS.candidate_rlimit
    )
    assert is_loading == [True, False]
