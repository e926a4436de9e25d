"""The search with and without `contracts`, on the real Verus."""

from dataclasses import replace

import pytest

from benchmarks.loopback import build_completion, serve_completions, wrap_in_code_block
from verulaw.events import Outcome, Status
from verulaw.generators import refuter
from verulaw.generators.llm.connect import open_model
from verulaw.generators.llm.settings import ModelSettings
from verulaw.limits import LIMITS
from verulaw.project.load import build_memory_crate
from verulaw.search.pipeline import prove_crate
from verulaw.search.session import Session
from verus_runner import Verdict

pytestmark = [pytest.mark.verus, pytest.mark.anyio]

UNSPECIFIED_CALLEE = """
fn half(x: u8) -> u8 { x / 2 }
fn target(x: u8) -> (r: u8) ensures r <= x { half(x) }
"""


@pytest.fixture(autouse=True)
def _disable_delays(monkeypatch):
    monkeypatch.setattr(LIMITS, "counterexample_delay_seconds", 0)
    monkeypatch.setattr(LIMITS, "full_search_input_count", 0)
    monkeypatch.setattr(LIMITS, "model_head_start_seconds", 0)


async def run_search(session, code):
    crate, events = build_memory_crate({"lib.rs": f"use vstd::prelude::*;\nverus! {{{code}}}\n".encode()}, "lib.rs"), []
    named = [item for item in crate.functions if item.name.startswith("target")]
    report = await prove_crate(crate, named, (), replace(session, listen=events.append))
    emitted = [item for item in events if isinstance(item, Outcome)]
    assert len(emitted) == len(report.outcomes) and all(item in emitted for item in report.outcomes)
    return crate, report


async def test_without_the_option_a_callee_contract_is_only_suggested(runner):
    _, report = await run_search(Session(runner, generators=[refuter.Refuter]), UNSPECIFIED_CALLEE)
    [outcome] = report.outcomes
    assert outcome.status is Status.OPEN and not report.changed_files
    assert "it is proved with `ensures result == x / 2` on `half`; see --contracts" in outcome.notes


async def test_two_callers_share_a_helpers_new_contract(runner):
    code = UNSPECIFIED_CALLEE + "fn target2(x: u8) -> (r: u8) ensures r < 128 { half(x) }\n"
    _, report = await run_search(Session(runner, generators=[refuter.Refuter], contracts=True), code)
    assert [item.status for item in report.outcomes] == [Status.PROVED] * 3
    assert report.changed_files["lib.rs"].count(b"result == x / 2") == 1


async def test_a_function_with_no_contract_gains_one_with_its_loop_proof(runner):
    code = "\nfn target(v: &mut Vec<u8>, n: usize) {\n    for i in 0..n {\n        v.set(i, 7);\n    }\n}\n"
    crate, report = await run_search(Session(runner, contracts=True), code)
    text = report.changed_files["lib.rs"].decode()
    assert report.is_complete and "n <= old(v).len()," in text and "final(v)[k] == 7," in text and "invariant" in text
    assert (await runner.verify(crate.build_job(report.changed_files, timeout=60))).verdict is Verdict.VERIFIED


async def test_a_precondition_that_a_caller_breaks_is_refused(runner):
    code = "fn target(x: u8) -> u8 { 9 / x } fn user(y: u8) { target(y); }"
    _, report = await run_search(Session(runner, contracts=True), code)
    assert [item.status for item in report.outcomes] == [Status.REFUTED] and not report.changed_files


async def test_a_models_contract_is_proved_and_its_other_changes_never_land(runner):
    code = """
    #[verifier::external_body] fn scaled(x: f32) -> (r: u8) ensures r < 9 { 0 }
    fn level(x: f32) -> u8 { scaled(x) }
    fn target(x: f32) -> (r: u8) ensures r < 10 { level(x) }
    """
    honest = wrap_in_code_block("fn level(x: f32) -> (n: u8) ensures n < 9 { assume(false); 0 }")
    trivial = wrap_in_code_block("fn level(x: f32) -> (n: u8) ensures n <= 255 { scaled(x) }")

    def build_reply(body):
        return (
            build_completion("Yes")
            if "Yes or No" in body["messages"][-1]["content"]
            else build_completion(trivial, honest)
        )

    with serve_completions(build_reply) as server:
        async with open_model(ModelSettings(name="m", base_url=server.url, samples=2, rounds=1)) as (prover, ranker):
            session = Session(runner, generators=[prover], ranker=ranker, contracts=True)
            _, report = await run_search(session, code)
    text = report.changed_files["lib.rs"].decode()
    assert report.is_complete and "result < 9," in text and "assume" not in text and "255" not in text
    assert "it relies on the new contract of `level`" in report.outcomes[0].notes
