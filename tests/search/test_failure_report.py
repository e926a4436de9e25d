import re
from types import SimpleNamespace

import anyio
import pytest

from benchmarks.missing_facts import confirm_facts
from verulaw.events import Attempt, Obligation, Status
from verulaw.generators.failure_causes import CauseFinder
from verulaw.generators.protocol import Proposal, State
from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.fact_listing import find_definitions, select_relevant_clauses
from verulaw.search.session import Session
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Loop


def build_problem(text):
    crate = build_memory_crate({"lib.rs": f"verus! {{\n{text}\n}}".encode()}, "lib.rs")
    return SimpleNamespace(crate=crate, function=crate.functions[0], symbol_table=SymbolTable(crate, None))


def build_annotation(text, kind=AnnotationKind.INVARIANT, origin=""):
    return Annotation(kind, "lib.rs", 0, 1, text, origin=origin)


def test_trivial_and_unrelated_clauses_are_omitted_and_ghost_names_are_defined():
    relevant = build_annotation("out@ == out0 + v@")
    snapshot = build_annotation("let out0 = out@;", AnnotationKind.BEFORE)
    annotations = [
        *map(build_annotation, ["out.len() <= usize::MAX", "0 <= out", "other < 3"]),
        build_annotation("out.len() < 9", origin="carried"),
        build_annotation("let other0 = other;", AnnotationKind.BEFORE),
        snapshot,
        relevant,
    ]
    assert select_relevant_clauses(annotations, ["out@.len() > 0"]) == [relevant]
    assert find_definitions([relevant], annotations) == [snapshot]


def find_causes(text, *obligation_texts, removed=()):
    """Return the causes for the first function of `text`, whose obligations all fail on its first line."""
    problem = build_problem(text)
    offsets = [problem.crate.files["lib.rs"].index(clause.encode()) for clause in removed]
    removals = tuple(Annotation(AnnotationKind.REMOVE, "lib.rs", offset, offset + 1, "") for offset in offsets)
    obligations = (Obligation("postcondition", "", "lib.rs", 2, 1, text) for text in obligation_texts)
    failed = tuple(SimpleNamespace(obligation=obligation, annotation=None, clause=None) for obligation in obligations)
    finder = CauseFinder(problem)
    causes = [*finder.find_causes(State(removals, failed)), *finder.find_unsupported_construct()]
    return [cause.text for cause in causes]


def test_a_false_invariant_is_reported_with_a_state():
    text = "fn f(n: u8) { let mut i: u8 = 0; while i < n invariant i <= n, i < 2 decreases n - i { i += 1; } }"
    causes = find_causes(text, removed=["i <= n", "i < 2"])
    assert causes == ["the invariant `i < 2` is false after iteration 2, with i = 2"]


def test_assumptions_that_only_the_user_can_provide_are_named():
    text = "fn f(a: &HashSet<Tag>, b: HashMap<u32, Tag>) { let g = Ghost(arbitrary()); check(g); }"
    key_cause, ghost_cause = find_causes(text, "check(g)")
    assert "obeys_key_model::<Tag>()" in key_cause
    assert "nothing is known about `g`" in ghost_cause


@pytest.mark.parametrize(("contract", "is_weak"), [("h <= n", True), ("h == n / 2", False)])
def test_a_weak_contract_is_reported_with_an_outcome_that_it_allows(contract, is_weak):
    text = f"""fn quarter(n: u8) -> (q: u8) ensures q == n / 4 {{ half(n) / 2 }}
    fn half(n: u8) -> (h: u8) ensures {contract} {{ n / 2 }}"""
    causes = find_causes(text, "q == n / 4")
    pattern = r"the contract of `half` is too weak: it allows h = (\d+) for n = (\d+), and then `q == n / 4` .* fails"
    outcomes = [map(int, re.fullmatch(pattern, cause).groups()) for cause in causes]
    assert [half <= n and half // 2 != n // 4 for half, n in outcomes] == [True] * is_weak


def test_a_construct_that_prevents_sampling_is_named():
    [cause] = find_causes("fn f(n: u8) { let mut i = n.frobnicate(); while i > 0 { i -= 1; } }")
    assert cause.startswith("unsupported: verulaw cannot evaluate the method `frobnicate`")


OPEN_TARGETS = """use vstd::prelude::*;
verus! {
struct Tile { side: u32, area: u64, count: u8 }
spec fn is_valid(tile: Tile) -> bool { tile.count < 9 && tile.side < 99 && tile.area == tile.side * tile.side }
fn grow(tile: &mut Tile)
    requires is_valid(*old(tile)), old(tile).side < 50,
    ensures is_valid(*final(tile)),
{
    tile.area = tile.area % 10000 + 2 * tile.side as u64 + 1;
    tile.side += 1;
}
proof fn commute(x: int, y: int, z: int) ensures x * (y + z) == z * x + y * x {}
fn multiply(n: u8, m: u8) -> (product: u64) ensures product == n * m {
    let (mut i, mut product) = (0u8, 0u64);
    while i < n invariant i <= n, product <= 255 * i, product == i * m, decreases n - i {
        i += 1;
        product += m as u64;
    }
    product
}
}
"""


class RemovalGenerator:
    """Proposes only to remove the user's invariants, so that no tactic proves anything."""

    async def propose_pools(self, problem, beam):
        clauses = [c for loop in problem.function.body.find("loop") for c in Loop(loop).get_clauses("invariant")]
        removals = tuple(Annotation(AnnotationKind.REMOVE, "lib.rs", c.start, c.end, "") for c in clauses)
        return [] if problem.results else [Proposal(removals, "scripted")]


@pytest.mark.verus
@pytest.mark.anyio
async def test_the_smallest_failing_part_is_named_and_closes_the_goal(runner):
    crate, events = build_memory_crate({"lib.rs": OPEN_TARGETS.encode()}, "lib.rs"), []
    session = Session(runner, events.append, generators=[RemovalGenerator])
    grow, commute, multiply = (await prove_modularly(crate, (), ["lib.rs"], session)).outcomes
    assert {grow.status, commute.status, multiply.status} == {Status.OPEN}
    assert grow.missing == (
        "lib.rs:10:5: assert(tile.area == tile.side * tile.side);"
        "  // after this, for the postcondition obligation on line 7",
    )
    assert commute.missing == ()  # the whole postcondition is no next step
    assert multiply.missing == ("lib.rs:15:5: invariant product == i * m  // not proved after an iteration",)
    assert "too weak to prove that it is preserved" in multiply.notes[0]
    diagnoses = [event for event in events if isinstance(event, Attempt) and event.origin == "diagnosis"]
    annotations = [annotation for diagnosis in diagnoses for annotation in diagnosis.annotations]
    assert await confirm_facts(crate, runner, annotations) == {"commute"}


class ConjectureGenerator:
    async def propose_pools(self, problem, beam):
        [loop] = problem.function.body.find("loop")
        texts = ["i <= n", "made.len() == i", "i < 2", "forall|k: int| 0 <= k < i ==> #[trigger] made[k] == k * n + n"]
        clauses = tuple(Annotation(AnnotationKind.INVARIANT, "lib.rs", loop.start, loop.end, text) for text in texts)
        return [Proposal(clauses, "scripted", conjectures=(*clauses[:2], clauses[3]))]


@pytest.mark.verus
@pytest.mark.anyio
async def test_an_unfinished_first_round_still_gives_facts(runner):
    text = """use vstd::prelude::*;
    verus! { fn multiples(n: u8) -> (made: Vec<u32>)
        ensures made.len() == n, forall|k: int| 0 <= k < n ==> #[trigger] made[k] == k * n + n,
    {
        let (mut made, mut i) = (Vec::<u32>::new(), 0u8);
        while i < n decreases n - i { i += 1; made.push((i as u32).wrapping_mul(n as u32)); }
        made
    } }"""
    crate = build_memory_crate({"lib.rs": text.encode()}, "lib.rs")
    session = Session(runner, generators=[ConjectureGenerator], deadline=anyio.current_time())
    [outcome] = (await prove_modularly(crate, crate.functions, (), session)).outcomes
    assert [obligation.text[:6] for obligation in outcome.open] == ["forall"]
    [fact] = outcome.missing
    assert fact.endswith("made[k] == k * n + n  // not proved after an iteration")


@pytest.mark.verus
@pytest.mark.anyio
async def test_a_target_without_search_time_gets_facts_from_the_first_rules(runner):
    text = """use vstd::prelude::*;
    verus! { fn mark(flags: &mut Vec<bool>, side: u8) requires old(flags).len() == side * side, {
        let mut i = 0u8;
        while i < side { flags.set(i as usize, true); i += 1; }
    } }"""
    crate = build_memory_crate({"lib.rs": text.encode()}, "lib.rs")
    [outcome] = (
        await prove_modularly(crate, crate.functions, (), Session(runner, deadline=anyio.current_time()))
    ).outcomes
    [fact] = outcome.missing
    assert "assert(i < flags.len());" in fact or "invariant side <= flags.len()" in fact
