"""What a failed round yields, checked with the real Verus: located obligations, a core, and a state per alternative."""

import pytest

from tests.generators.programs import build_crate
from verulaw.events import Status
from verulaw.generators.protocol import Proposal
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session
from verulaw.smt.incremental import IncrementalSmtChecker
from verulaw.smt.query_solver import QuerySolver
from verus_runner.model import Failure

pytestmark = [pytest.mark.verus, pytest.mark.anyio]

TWO_LOOPS = """
fn padded_area(height: u8, width: u8) -> (area: u32)
    ensures area == height * width + 3,
{
    let mut area: u32 = 0;
    let mut row: u8 = 0;
    while row < height invariant row <= height, area <= 255 * row, decreases height - row, {
        area += width as u32;
        row += 1;
    }
    let mut padding: u8 = 0;
    while padding < 3 invariant padding <= 3, area <= 70000 + padding, decreases 3 - padding, {
        area += 1;
        padding += 1;
    }
    area
}
"""
TWO_ASSERTIONS = """
#[verifier::opaque] spec fn is_red() -> bool { true }
#[verifier::opaque] spec fn is_blue() -> bool { true }
proof fn colours() {
    assert(is_red());
    assert(is_blue());
}
"""
TWO_LEAVES = """
uninterp spec fn is_leaf(node: int) -> bool;
#[verifier::external_body] proof fn lemma_leaf(node: int) requires node > 0 ensures is_leaf(node) {}
proof fn leaves(a: int, b: int)
    requires a > 0,
{
    assert(is_leaf(a));
    assert(is_leaf(b));
}
"""
NEEDS_A_LEMMA = """
spec fn is_even(n: nat) -> bool decreases n { if n < 2 { n == 0 } else { is_even((n - 2) as nat) } }
proof fn lemma_add_ten(n: nat) requires is_even(n) ensures is_even(n + 10) { reveal_with_fuel(is_even, 6); }
fn count_fingers(people: u8) -> (total: u32)
    ensures is_even(total as nat),
{
    let mut total: u32 = 0;
    let mut counted = 0;
    while counted < people invariant total == 10 * counted, decreases people - counted, {
        total += 10;
        counted += 1;
    }
    total
}
"""


async def run_rounds(runner, source, build_rounds):
    """Check the rounds that `build_rounds` returns for the last function. Return the outcome and all states."""
    crate = build_crate(source)
    rounds, results = iter(build_rounds(crate.functions[-1])), {}

    class ScriptedGenerator:
        async def propose_pools(self, problem, beam):
            results.update(problem.results)
            return next(rounds, [])

    session = Session(runner, generators=[ScriptedGenerator])
    [outcome] = (await prove_modularly(crate, crate.functions[-1:], (), session)).outcomes
    return outcome, list(results.values())


async def test_the_core_holds_the_needed_conjectures_transitively(runner):
    def build_rounds(function):
        rows, padding = function.body.find("loop")
        clauses = [(rows, "area <= height * width"), (rows, "area == row * width")]
        clauses += [(padding, "area >= height * width"), (padding, "area == height * width + padding")]
        pool = tuple(
            Annotation(AnnotationKind.INVARIANT, "lib.rs", loop.start, loop.end, text) for loop, text in clauses
        )
        return [[Proposal(pool, "scripted", conjectures=pool)]]

    outcome, [state] = await run_rounds(runner, TWO_LOOPS, build_rounds)
    assert {conjecture.text: failures for conjecture, failures in state.core.conjectures.items()} == {
        "area == row * width": (Failure.LOOP_STEP,),
        "area == height * width + padding": (),
    }
    assert state.core.closed_obligations == set(state.failed_obligations)
    assert outcome.status is Status.OPEN
    [fact] = outcome.missing
    assert fact.endswith(": invariant area == row * width  // not proved after an iteration")
    assert outcome.established[-1].endswith("area == height * width + padding  // if the missing facts hold")
    assert outcome.verus_runs == 2  # the baseline and one compile


async def test_alternatives_share_a_compile_and_failures_are_located_once(runner):
    def build_rounds(function):
        first = function.body.children[0]
        steps = [
            Annotation(AnnotationKind.BEFORE, "lib.rs", first.start, first.end, text)
            for text in ("assert(1 + 1 == 2);", "reveal(is_red);", "reveal(is_blue);")
        ]
        return [[Proposal((step,), "scripted", is_alternative=True) for step in steps]]

    outcome, states = await run_rounds(runner, TWO_ASSERTIONS, build_rounds)
    texts = [[failed.obligation.text for failed in state.failed_obligations] for state in states]
    assert texts == [["is_red()", "is_blue()"], ["is_blue()"], ["is_red()"]]
    assert outcome.verus_runs == 4  # the baseline, one compile, one run that locates, and one for the missing facts


async def test_plain_verus_minimises_a_proof_whose_reduction_acceptance_refuses(runner, monkeypatch):
    async def accept_subset(checker, active):
        return True

    monkeypatch.setattr(IncrementalSmtChecker, "verify_subset", accept_subset)  # so every step seems redundant

    def build_rounds(function):
        first = function.body.children[0]
        texts = ["assert(1 + 1 == 2);", "reveal(is_red);", "reveal(is_blue);"]
        anchor = AnnotationKind.BEFORE, "lib.rs", first.start, first.end
        return [[Proposal(tuple(Annotation(*anchor, text, order=i) for i, text in enumerate(texts)), "scripted")]]

    outcome, _ = await run_rounds(runner, TWO_ASSERTIONS, build_rounds)
    assert outcome.status is Status.PROVED
    assert [step.text for step in outcome.annotations] == ["reveal(is_red);", "reveal(is_blue);"]


async def test_a_costly_query_keeps_only_the_supporting_steps_that_a_claim_needs(runner, monkeypatch):
    monkeypatch.setattr(QuerySolver, "is_costly", lambda solver, query: True)  # a real one takes half a minute

    def build_rounds(function):
        first = function.body.children[0]
        texts = [
            "assert(b == 7);",
            "lemma_leaf(a + 1);",
            "lemma_leaf(a);",
            "assert(is_leaf(a));",
            "assert(is_leaf(b));",
        ]
        anchor = AnnotationKind.BEFORE, "lib.rs", first.start, first.end
        steps = (Annotation(*anchor, text, order=i, is_supporting=i < 3) for i, text in enumerate(texts))
        return [[Proposal(tuple(steps), "scripted")]]

    _, [state] = await run_rounds(runner, TWO_LEAVES, build_rounds)
    assert [step.text for step in state.annotations] == ["lemma_leaf(a);", "assert(is_leaf(a));"]
    assert [(f.failure, f.obligation.text) for f in state.failed_obligations] == [(Failure.ASSERTION, "is_leaf(b)")]


async def test_a_last_step_with_its_own_prover_is_kept(runner):
    def build_rounds(function):
        body, text = function.body, "assert(x * x >= 0) by (nonlinear_arith);"
        return [[Proposal((Annotation(AnnotationKind.INSIDE, "lib.rs", body.start, body.end, text),), "scripted")]]

    outcome, _ = await run_rounds(runner, "proof fn square(x: int) ensures x * x >= 0 {}", build_rounds)
    assert outcome.status is Status.PROVED


async def test_tactics_discharge_a_conjecture_of_the_core(runner):
    crate = build_crate(NEEDS_A_LEMMA)
    [outcome] = (await prove_modularly(crate, crate.functions[-1:], (), Session(runner))).outcomes
    assert outcome.status is Status.PROVED
    assert "lemma_add_ten(" in outcome.diff
    assert {"generalised", "tactics"} <= outcome.rule_seconds.keys()
