"""Loops over ranges, digits, remainders and bits: the candidates without a solver, and whole proofs in one crate."""

import pytest

from tests.generators.programs import assert_functions_proved, build_context
from verulaw.generators.induction.exploration import LemmaSearch
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import State

METHOD = """
struct Meter;
impl Meter {
    spec fn usage(s: Seq<u8>, from: int, to: int) -> int decreases to - from {
        if from >= to { 0 } else { s[from] + Self::usage(s, from + 1, to) }
    }
    fn add_reading(v: &Vec<u8>, at: usize, subtotal: u32) -> (r: u64)
        requires at < v.len(), subtotal == Self::usage(v@, 0, at as int),
        ensures r == Self::usage(v@, 0, at + 1),
    { subtotal as u64 + v[at] as u64 }
}
"""
WINDOW = """
spec fn usage(s: Seq<u8>, from: int, to: int) -> int decreases to - from {
    if from >= to { 0 } else { s[from] + usage(s, from + 1, to) }
}
fn find_longest_burst(v: &Vec<u8>, quota: u32) -> (r: usize)
    requires v.len() <= 1000,
    ensures forall|a: int, b: int| 0 <= a <= b <= v.len() && #[trigger] usage(v@, a, b) <= quota ==> b - a <= r,
{
    let (mut head, mut tail, mut used, mut longest) = (0usize, 0usize, 0u32, 0usize);
    while head < v.len() {
        used += v[head] as u32;
        head += 1;
        while used > quota { used -= v[tail] as u32; tail += 1; }
        if head - tail > longest { longest = head - tail; }
    }
    longest
}
"""
PAIRS = """
spec fn gap(s: Seq<u8>, a: int, b: int) -> int { s[b] + (b - a) - s[a] }
fn find_widest_gap(v: &Vec<u8>) -> (r: i32)
    requires v.len() <= 100,
    ensures
        forall|a: int, b: int| 0 <= a < b < v.len() ==> #[trigger] gap(v@, a, b) <= r,
        r == 0 || exists|a: int, b: int| 0 <= a < b < v.len() && #[trigger] gap(v@, a, b) == r,
{
    let mut widest: i32 = 0;
    for i in 0..v.len() {
        for j in i + 1..v.len() {
            let width = v[j] as i32 + (j - i) as i32 - v[i] as i32;
            if width > widest { widest = width; }
        }
    }
    widest
}
"""
DIGITS = """
fn mirror_octal(n: u32) -> u64 {
    let (mut rest, mut mirrored) = (n, 0u64);
    while rest > 0 { mirrored = mirrored * 8 + (rest % 8) as u64; rest = rest / 8; }
    mirrored
}
"""
DOUBLING = """
spec fn capacity(level: nat) -> nat decreases level { if level == 0 { 3 } else { 2 * capacity((level - 1) as nat) } }
fn get_capacity(level: u32) -> (r: u32) requires level <= 20, ensures r == capacity(level as nat) {
    let (mut slots, mut i) = (3u32, 0u32);
    while i < level { slots = 2 * slots; i += 1; }
    slots
}
"""
CHECKSUM = """
spec fn number(s: Seq<u8>, n: int) -> int decreases n { if n <= 0 { 0 } else { 10 * number(s, n - 1) + s[n - 1] } }
fn get_check_digits(v: &Vec<u8>, base: u16) -> (r: u32)
    requires base > 0, ensures r == number(v@, v.len() as int) % base as int,
{
    let mut r: u32 = 0;
    for i in 0..v.len() { r = (10 * r + v[i] as u32) % base as u32; }
    r
}
"""
SHIFTS = """
fn count_nibbles(word: u32) -> (r: u32) ensures r <= 8, r < 8 ==> word >> (4 * r) as u32 == 0 {
    let (mut rest, mut count) = (word, 0u32);
    while rest != 0 { rest >>= 4; count += 1; }
    count
}
"""
MASK = """
fn get_bucket(hash: u32, size: u32) -> (r: u32)
    requires size > 0, size & (size - 1) as u32 == 0, ensures r == hash % size,
{ hash & (size - 1) }
"""
SPANS = """
struct Span { first: u32, last: u32 }
struct Spans { items: Vec<Span> }
impl Spans {
    spec fn is_before_next(&self, i: int) -> bool { self.items[i].first < self.items[i + 1].first }
    fn get_offset(&self, i: usize) -> u32
        requires i < self.items.len(), forall|k: int| 0 <= k < self.items.len() - 1 ==> self.is_before_next(k),
    { self.items[i].first - self.items[0].first }
}
"""


@pytest.mark.verus  # for the types of vstd's methods; no solver runs
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("source", "expected_texts"),
    [
        (METHOD, ["Meter::usage(s, from, to + 1) == Meter::usage(s, from, to) + s[to],"]),
        (WINDOW, ["0 <= k < tail ==> #[trigger] usage(v@, k, head as int) > quota", "usage(v@, from, head + 1) =="]),
        (PAIRS, ["==> gap(v@, i as int, j as int) =="]),
        (DIGITS, ["(mirrored + 1) * rest <= n"]),
        (DOUBLING, ["assert(capacity(20) == 3145728) by {"]),
        (CHECKSUM, ["lemma_small_mod(0, base as nat);", "lemma_mul_mod_noop_right(10, number("]),
        (SPANS, ["items.is_before_next(upper - 1)"]),
    ],
    ids=["method", "window", "pairs", "digits", "doubling", "checksum", "spans"],
)
async def test_the_rules_propose_the_needed_facts(runner, source, expected_texts):
    context = build_context(source, runner.vstd)
    invariants = InvariantSearch(context, is_selective=True)
    state = State(tuple(invariants.build_first_pool()), ())
    pool, lemmas = invariants.build_next_pool(state), LemmaSearch(context, invariants.loops)
    lemmas.extend_lemmas(state, is_final_attempt=False)
    text = "\n".join(member.text for member in (*state.annotations, *pool, *lemmas.annotations))
    assert [expected for expected in expected_texts if expected not in text] == []


@pytest.mark.verus
@pytest.mark.anyio
async def test_a_selective_search_omits_unfolded_duplicates(runner):
    selective, complete = (InvariantSearch(build_context(PAIRS, runner.vstd), flag) for flag in (True, False))
    selected, everything = ([m.text for m in s.build_first_pool() if "forall" in m.text] for s in (selective, complete))
    assert selective.has_omitted_candidates
    assert not complete.has_omitted_candidates
    assert all("gap(" in text for text in selected if "|a: int, b: int|" in text)
    assert not all("gap(" in text for text in everything if "|a: int, b: int|" in text)


@pytest.mark.verus
@pytest.mark.anyio
async def test_the_rules_prove_each_function(runner):
    await assert_functions_proved(runner, METHOD + SHIFTS + MASK, 3)
