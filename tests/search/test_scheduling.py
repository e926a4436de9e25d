"""What the timeout covers, slow functions, and acceptance runs that many targets share."""

from dataclasses import replace

import anyio
import pytest

from tests.search.test_crate_prover import (
    build_crate,
    get_function,
    make_step,
    prove_with_dependencies,
    script_generator,
)
from verulaw.events import Status
from verulaw.limits import LIMITS
from verulaw.search import target_prover
from verulaw.search.baseline import measure_baseline
from verulaw.search.context import CrateContext
from verulaw.search.scheduling import SearchTimer
from verulaw.search.session import Session
from verus_runner import Failure

pytestmark = pytest.mark.anyio

AXIOM = "uninterp spec fn holds(x: int) -> bool;\naxiom fn base() ensures holds(0);\n"


async def test_a_paused_timer_does_not_expire():
    timer = SearchTimer()
    with timer.start_timeout(0.2):
        with timer.pause_timeout():
            await anyio.sleep(0.3)
        is_resumed = True
        await anyio.sleep_forever()
    assert is_resumed
    assert timer.has_expired


class JobRecorder:
    """A proxy for a runner that keeps the baseline and acceptance jobs, and shortens their `query_timeout`."""

    def __init__(self, runner):
        self._runner, self.final_jobs = runner, []

    def __getattr__(self, name):
        return getattr(self._runner, name)

    async def verify(self, job):
        if job.query_timeout:
            self.final_jobs.append(job := replace(job, query_timeout=4))
        return await self._runner.verify(job)


@pytest.mark.verus
async def test_a_slow_function_is_named_and_does_not_stop_the_others(runner):
    crate = build_crate(
        "#[verifier::rlimit(infinity)]\n",
        "proof fn slow(a: u64, b: u64) ensures a > b {\n",
        "assert(b != 0 ==> add(mul(a / b, b), a % b) == a) by (bit_vector); }\n",
        AXIOM,
        "proof fn goal() ensures holds(0) {}\n",
    )
    runner = JobRecorder(runner)
    for step, expected_status in [("slow(0, 0);", Status.OPEN), ("base();", Status.PROVED)]:
        outcomes, _ = await prove_with_dependencies(
            runner, crate, ["goal"], generators=script_generator(make_step(step))
        )
        assert outcomes["goal"].status is expected_status
    baseline = await measure_baseline(crate, Session(runner), [])
    [obligation] = baseline.get_obligations(get_function(crate, "slow"))
    assert (obligation.kind, obligation.text) == (Failure.RESOURCES, "slow")


@pytest.mark.verus
async def test_many_targets_share_one_acceptance_run(runner, monkeypatch):
    monkeypatch.setattr(LIMITS, "deferred_acceptance_seconds", 600)
    monkeypatch.setattr(target_prover, "get_default_generators", lambda: script_generator(make_step("base();")))
    crate = build_crate(AXIOM, *(f"proof fn goal_{index}() ensures holds(0) {{}}\n" for index in range(4)))
    runner = JobRecorder(runner)
    outcomes, _ = await prove_with_dependencies(runner, crate, files=["lib.rs"])
    assert [outcome.status for outcome in outcomes.values()] == [Status.PROVED] * 4
    assert len(runner.final_jobs) == 2  # the baseline and one acceptance run
    assert all(outcome.acceptance_seconds and outcome.baseline_seconds for outcome in outcomes.values())


@pytest.mark.verus
async def test_a_wrong_proof_in_a_batch_is_refused_alone(runner):
    crate = build_crate(AXIOM, *(f"proof fn goal_{index}() ensures holds({index // 2}) {{}}\n" for index in range(3)))
    context = CrateContext(crate, Session(runner := JobRecorder(runner)))
    context.acceptance.active_search_count = 3

    async def submit_step(function):
        await context.acceptance.submit_proof(function, tuple(make_step("base();")(function)), False)

    async with anyio.create_task_group() as task_group:
        for function in crate.functions[2:]:
            task_group.start_soon(submit_step, function)
    assert list(context.acceptance.proofs) == crate.functions[2:4]
    assert len(runner.final_jobs) == 4  # the batch, the other two proofs, the baseline, and the wrong proof


@pytest.mark.verus
@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("proof fn target() ensures holds(0) { base(); }", Status.VERIFIED),
        ("proof fn target() ensures holds(0) {}", Status.PROVED),
        ("proof fn wrong() ensures holds(1) {}\nproof fn target() ensures holds(1) {}", Status.OPEN),
    ],
)
async def test_a_search_that_starts_during_the_baseline_has_the_same_result(runner, code, status):
    outcomes, changed = await prove_with_dependencies(runner, build_crate(AXIOM, code), ["target"], jobs=2)
    assert (outcomes["target"].status, bool(changed)) == (status, status is Status.PROVED)
