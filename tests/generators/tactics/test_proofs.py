"""The tactics on whole functions, checked by Verus."""

import pytest

from tests.generators.programs import build_crate
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session
from verus_runner.releases import Release, parse_release

pytestmark = [pytest.mark.verus, pytest.mark.anyio]

TEMPORAL = """
struct Trace { at: spec_fn(nat) -> int }
impl Trace {
    spec fn after(self, delay: nat) -> Self { Trace { at: |time: nat| (self.at)(time + delay) } }
}
struct Claim { test: spec_fn(Trace) -> bool }
impl Claim {
    spec fn on(self, run: Trace) -> bool { (self.test)(run) }
    spec fn brings(self, later: Self) -> Self {
        Claim { test: |run: Trace| forall|i: nat| #[trigger] self.on(run.after(i)) ==> once(later).on(run.after(i)) }
    }
}
spec fn once(claim: Claim) -> Claim { Claim { test: |run: Trace| exists|i: nat| #[trigger] claim.on(run.after(i)) } }
proof fn chained(run: Trace, p: Claim, q: Claim, r: Claim)
    requires p.brings(q).on(run), q.brings(r).on(run),
    ensures p.brings(r).on(run),
{
}
"""
INDUCTION = """
spec fn total(parts: Seq<int>) -> int
    decreases parts.len(),
{
    if parts.len() == 0 { 0 } else { total(parts.drop_last()) + parts.last() }
}
proof fn adds_up(a: Seq<int>, b: Seq<int>)
    ensures total(a + b) == total(a) + total(b),
{
}
"""
BITS = """
struct Entry { word: u64 }
#[verifier::opaque]
spec fn present(entry: Entry) -> bool { entry.word & 1 == 1 }
proof fn marked(before: Entry, after: Entry)
    requires after.word == before.word | 3,
    ensures present(after),
{
}
"""
CODE = """
fn cell(row: u32, rows: u32, width: u32) -> (start: u32)
    requires row < rows, rows * width <= u32::MAX,
{
    row * width
}
"""
TRAIT = """
trait Alike: Sized {
    spec fn alike(&self, other: &Self) -> bool;
    proof fn mutual(&self, other: &Self)
        ensures self.alike(other) == other.alike(self);
}
impl<T: Alike> Alike for Option<T> {
    spec fn alike(&self, other: &Self) -> bool {
        match (self, other) { (Some(a), Some(b)) => a.alike(b), (None, None) => true, _ => false }
    }
    proof fn mutual(&self, other: &Self) {
    }
}
"""
COLLECTIONS = """
use vstd::multiset::Multiset;
proof fn grows(larger: Multiset<int>, smaller: Multiset<int>, added: int)
    requires
        forall|other: int| other != added ==> larger.count(other) == smaller.count(other),
        larger.count(added) == smaller.count(added) + 1,
    ensures larger.len() == smaller.len() + 1,
{
}
spec fn tag(flag: bool, bytes: Seq<u8>) -> Seq<u8> { if flag { seq![1u8] + bytes } else { seq![0u8] + bytes } }
proof fn tags_differ(left: Seq<u8>, right: Seq<u8>)
    ensures tag(true, left) != tag(false, right),
{
}
proof fn has_image(first: int, second: int)
    ensures set![first, second].map(|member: int| member + 1).contains(second + 1),
{
}
"""
FALSE = """
proof fn wrong(members: Set<int>, member: int)
    ensures members.insert(member).remove(member) == members,
{
}
"""


async def prove_source(runner, text):
    report = await prove_modularly(build_crate(text), [], ["lib.rs"], Session(runner, lambda event: None, 60, 1))
    added = [line[1:].strip() for outcome in report.outcomes for line in outcome.diff.splitlines() if line[:2] == "+ "]
    return report.is_complete, added


@pytest.mark.parametrize(
    ("text", "expected_text", "max_line_count"),
    [
        (TEMPORAL, "choose|", 12),
        (INDUCTION, "adds_up(a, b.drop_last());", 6),
        (BITS, "by (bit_vector)", 7),
        (CODE, "nonlinear_arith", 6),
        (TRAIT, "->Some_0.mutual(", 4),
        (COLLECTIONS, "smaller.insert(added)", 16),
    ],
    ids=["temporal", "induction", "bits", "code", "trait", "collections"],
)
async def test_finds_a_short_proof(runner, text, expected_text, max_line_count):
    if text is TEMPORAL and parse_release(runner.version) < Release(2026, 10, 4):
        pytest.skip("the guard refuses extensional equality of closures on this Verus release")
    complete, added = await prove_source(runner, text)
    assert complete
    assert expected_text in "\n".join(added) or (text is CODE and "lemma_mul" in "\n".join(added))
    assert len(added) <= max_line_count


async def test_adds_nothing_to_a_false_lemma(runner):
    assert await prove_source(runner, FALSE) == (False, [])
