"""Conjectures about recursive functions and optima: the pools without a solver, and whole proofs in one crate."""

import pytest

from tests.generators.programs import assert_functions_proved, build_context, build_later_pools
from verulaw.generators.induction.exploration import LemmaSearch
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import State

CLOSED_FORM = """
spec fn rent(step: int, months: int) -> int decreases months {
    if months <= 0 { 0 } else { rent(step, months - 1) + months * step }
}
fn compute_rent(step: u32, months: u32) -> (r: u32)
    requires step <= 500, months <= 600,
    ensures r == rent(step as int, months as int),
{
    let paid_steps = months * (months + 1) / 2;
    step * paid_steps
}
"""
SLIDING_WINDOW = """
spec fn traffic(s: Seq<u8>, first: int, width: int) -> int decreases width {
    if width <= 0 { 0 } else { traffic(s, first, width - 1) + s[first + width - 1] }
}
fn slide_to_end(v: &Vec<u8>, width: usize, initial: i64) -> (r: i64)
    requires width <= v.len() <= 1000, initial == traffic(v@, 0, width as int), 0 <= initial <= 1_000_000,
    ensures r == traffic(v@, v.len() - width, width as int),
{
    let (mut total, mut next) = (initial, width);
    while next < v.len() {
        total += v[next] as i64 - v[next - width] as i64;
        next += 1;
    }
    total
}
"""
COMPLEMENT = """
spec fn votes(s: Seq<bool>, choice: bool, end: int) -> int decreases end {
    if end <= 0 { 0 } else { votes(s, choice, end - 1) + if s[end - 1] == choice { 1int } else { 0int } }
}
fn compute_margin(v: &Vec<bool>) -> (r: i64)
    requires v.len() <= 1000,
    ensures r == 3 * votes(v@, true, v.len() as int) - 2 * votes(v@, false, v.len() as int),
{
    let mut in_favour: i64 = 0;
    for i in 0..v.len() {
        if v[i] { in_favour += 1; }
    }
    5 * in_favour - 2 * v.len() as i64
}
"""
PLATEAU = """
spec fn is_plateau(s: Seq<u8>, first: int, width: int) -> bool {
    0 <= first && 1 <= width && first + width <= s.len()
        && forall|k: int| first <= k < first + width ==> s[k] == s[first]
}
fn measure_plateau(v: &Vec<u8>) -> (r: usize)
    requires v.len() > 0,
    ensures forall|first: int, width: int| is_plateau(v@, first, width) ==> width <= r,
{
    let (mut widest, mut run, mut i) = (1usize, 1usize, 1usize);
    while i < v.len() {
        if v[i] == v[i - 1] { run += 1; } else { run = 1; }
        if run > widest { widest = run; }
        i += 1;
    }
    widest
}
"""
LATE = """
spec fn late(s: Seq<u8>, limit: int, end: int) -> int decreases end {
    if end <= 0 { 0 } else { late(s, limit, end - 1) + if s[end - 1] > limit { 1int } else { 0int } }
}
"""
EARLY_EXIT = """
fn count_late_prefix(v: &Vec<u8>, limit: u8) -> (r: usize)
    requires forall|a: int, b: int| 0 <= a <= b < v.len() ==> v[a] >= v[b],
    ensures r == late(v@, limit as int, v.len() as int),
{
    let mut i = 0;
    while i < v.len() && v[i] > limit { i += 1; }
    i
}
"""
BISECTION = """
fn find_limit(v: &Vec<u8>, allowed: usize) -> (r: u8)
    ensures forall|x: int| 0 <= x < r ==> #[trigger] late(v@, x, v.len() as int) > allowed,
        r < 255 ==> late(v@, r as int, v.len() as int) <= allowed,
{
    let (mut low, mut high) = (0u8, 255u8);
    while low < high {
        let middle = low + (high - low) / 2;
        let mut count: usize = 0;
        for i in 0..v.len() {
            if v[i] > middle { count += 1; }
        }
        if count <= allowed { high = middle; } else { low = middle + 1; }
    }
    low
}
"""
RECURRENCE = """
spec fn tilings(n: int) -> int decreases n { if n < 3 { 1 } else { tilings(n - 1) + tilings(n - 3) } }
fn count_tilings(n: u32) -> (r: u64)
    requires 2 <= n <= 30,
    ensures r == tilings(n as int),
{
    let (mut oldest, mut older, mut latest, mut i) = (1u64, 1u64, 1u64, 3u32);
    while i <= n {
        let next = latest + oldest;
        oldest = older;
        older = latest;
        latest = next;
        i += 1;
    }
    latest
}
"""
HISTOGRAM = """
spec fn tally(s: Seq<u8>, value: int, end: int) -> int decreases end {
    if end <= 0 { 0 } else { tally(s, value, end - 1) + if s[end - 1] == value { 1int } else { 0int } }
}
fn find_peak(v: &Vec<u8>) -> (r: usize)
    requires forall|k: int| 0 <= k < v.len() ==> v[k] < 10,
    ensures forall|value: int| 0 <= value < 10 ==> #[trigger] tally(v@, value, v.len() as int) <= r,
{
    let (mut bins, mut peak) = (vec![0usize; 10], 0);
    for i in 0..v.len() {
        let count = bins[v[i] as usize] + 1;
        bins.set(v[i] as usize, count);
        if count > peak { peak = count; }
    }
    peak
}
"""
TRIANGLE = """
fn count_inversions(v: &Vec<u8>) -> u32
    requires v.len() <= 1000,
{
    let (mut row, mut count) = (0usize, 0u32);
    while row < v.len() {
        let mut column = 0;
        while column < row { if v[column] > v[row] { count += 1; } column += 1; }
        row += 1;
    }
    count
}
"""
DIGIT_SUM = """
fn sum_octal_digits(n: u32) -> u32 {
    let (mut rest, mut sum) = (n, 0u32);
    while rest > 0 { sum += rest % 8; rest /= 8; }
    sum
}
"""
PAIRED_STATE = """
spec fn fares(s: Seq<u8>, end: int) -> (int, int) decreases end {
    if end <= 0 { (0, 0) } else { (fares(s, end - 1).1 + s[end - 1], fares(s, end - 1).0 + 7) }
}
fn compute_fare(v: &Vec<u8>) -> (r: u32)
    requires v.len() <= 1000,
    ensures r == fares(v@, v.len() as int).0,
{
    let (mut by_bus, mut by_rail) = (0u32, 0u32);
    for i in 0..v.len() {
        let next = by_rail + v[i] as u32;
        by_rail = by_bus + 7;
        by_bus = next;
    }
    by_bus
}
"""
TWO_FLAGS = """
fn is_uniform(v: &Vec<u8>) -> (r: bool)
    ensures r == ((forall|k: int| 0 <= k < v.len() ==> v[k] < 3) || (forall|k: int| 0 <= k < v.len() ==> v[k] > 3)),
{
    let (mut is_low, mut is_high) = (true, true);
    for i in 0..v.len() {
        is_low = is_low && v[i] < 3;
        is_high = is_high && v[i] > 3;
    }
    is_low || is_high
}
"""
BUFFER = """
spec fn edited(s: Seq<u8>, end: int) -> Seq<u8> decreases end {
    if end <= 0 { seq![] } else if s[end - 1] > 2 { edited(s, end - 1).push(s[end - 1]) }
    else if edited(s, end - 1).len() > 0 { edited(s, end - 1).drop_last() } else { seq![] }
}
fn measure_edited(v: &Vec<u8>) -> (r: usize)
    ensures r == edited(v@, v.len() as int).len(),
{
    let (mut line, mut cursor) = (vec![0u8; v.len()], 0usize);
    for i in 0..v.len() {
        if v[i] > 2 { line.set(cursor, v[i]); cursor += 1; } else if cursor > 0 { cursor -= 1; }
    }
    cursor
}
"""
PACKING = """
spec fn packs(crates: int, loose: int, total: int) -> bool { 12 * crates + loose == total }
fn can_pack(total: u32, max_loose: u32) -> (r: bool)
    requires total <= 30,
    ensures r ==> exists|c: int, l: int| 0 <= c && 0 <= l <= max_loose && #[trigger] packs(c, l, total as int),
{
    let (crates, loose) = (total / 12, total % 12);
    loose <= max_loose
}
"""
TRIAL_DIVISION = """
fn has_no_factor(n: u32) -> (r: bool)
    requires 2 <= n <= 10_000,
    ensures r ==> forall|k: int| 2 <= k < n ==> #[trigger] (n as int % k) != 0,
{
    let mut factor = 2u32;
    while factor * factor <= n {
        if n % factor == 0 { return false; }
        factor += 1;
    }
    true
}
"""


@pytest.mark.verus
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("source", "expected_texts"),
    [
        (SLIDING_WINDOW, ["traffic(v, first + 1, width)", "lemma_traffic_step(", "next - width"]),
        (PLATEAU, ["&& first + width <= i ==> width <= widest", "v[i - run] != v[i - run - 1]"]),
        (
            LATE + EARLY_EXIT,
            ["late(s, limit, upper) == late(s, limit, end),", "(v@, limit as int, i as int, v.len() as int);"],
        ),
        (LATE + BISECTION, ["late(s, upper, end) <= late(s, limit, end)", "broadcast use lemma_late_ordered;"]),
        (RECURRENCE, ["oldest == tilings(i - 3)"]),
        (HISTOGRAM, ["#![trigger tally(v@, k, i as int)]", "#[trigger] tally(v@, value, i + 1) == ("]),
        (TRIANGLE, ["count <= 999 * row"]),
        (PAIRED_STATE, ["by_rail == fares(v@, i as int).1", "by_bus <= 255 * i", "by_rail <= 255 * i"]),
        (TWO_FLAGS, ["is_low == (forall|k: int| 0 <= k < i ==>", "is_high == (forall|k: int| 0 <= k < i ==>"]),
        (BUFFER, ["line@.take(cursor as int) =~= edited(v@, i as int)"]),
        (TRIAL_DIVISION, ["implies 1 < n as int / k < factor && n as int % (n as int / k) == 0 by {"]),
    ],
    ids=[
        *("sliding window", "plateau", "early exit", "bisection", "recurrence", "histogram"),
        *("triangle", "paired state", "two flags", "buffer", "trial division"),
    ],
)
async def test_the_rules_propose_the_needed_facts(runner, source, expected_texts):
    context = build_context(source, runner.vstd)
    invariants = InvariantSearch(context)
    first_pool = invariants.build_first_pool()
    state = State(tuple(member for member in first_pool if member.origin in ("carried", "bounds")), ())
    pool, lemmas = build_later_pools(invariants, state), LemmaSearch(context, invariants.loops)
    lemmas.extend_lemmas(state, is_final_attempt=False)
    text = "\n".join(member.text for member in (*first_pool, *pool, *lemmas.annotations))
    assert [expected for expected in expected_texts if expected not in text] == []


@pytest.mark.verus
@pytest.mark.anyio
async def test_the_rules_prove_each_function(runner):
    await assert_functions_proved(runner, CLOSED_FORM + COMPLEMENT + DIGIT_SUM + PACKING, 4)


def test_a_goal_is_a_candidate_although_few_samples_have_an_instance():
    source = """
    struct Job { id: u32, is_ready: bool, is_pinned: bool, is_held: bool, is_local: bool }
    fn list_ready(jobs: &Vec<Job>) -> (ids: Vec<u32>)
        requires forall|i: int, j: int| 0 <= i < j < jobs.len() ==> jobs[i].id < jobs[j].id,
        ensures forall|i: int, j: int| 0 <= i < j < ids.len() ==> ids[i] < ids[j],
    {
        let mut ids: Vec<u32> = Vec::new();
        for job in jobs.iter() {
            if job.is_ready && !job.is_pinned && !job.is_held && job.is_local { ids.push(job.id); }
        }
        ids
    }
    """
    pool = InvariantSearch(build_context(source), is_selective=True).build_first_pool()
    texts = [member.text.replace("#[trigger] ", "") for member in pool if not member.is_low_priority]
    assert any(text.endswith("0 <= i < j < ids.len() ==> ids[i] < ids[j]") for text in texts)


def test_elements_of_a_generic_type_may_be_modelled_both_as_integers_and_as_identities():
    source = """
    trait Sized32 { spec fn size(&self) -> u32; fn get_size(&self) -> (size: u32) ensures size == self.size(); }
    trait Queue<T> {
        spec fn items(&self) -> Seq<T>;
        fn pop(&mut self) -> (item: Option<T>)
            ensures match item {
                Some(item) => old(self).items().len() > 0 && item == old(self).items()[0]
                    && final(self).items() == old(self).items().drop_first(),
                None => old(self).items().len() == 0 && final(self).items().len() == 0,
            };
    }
    fn has_large<T: Sized32, Q: Queue<T>>(queue: &mut Q, limit: u32) -> (is_found: bool)
        ensures !is_found ==> forall|i: int|
            0 <= i < old(queue).items().len() ==> (#[trigger] old(queue).items()[i]).size() < limit,
    {
        loop {
            let item = match queue.pop() { Some(item) => item, None => return false };
            if item.get_size() >= limit { return true; }
        }
    }
    """
    pool = InvariantSearch(build_context(source)).build_first_pool()
    assert "queue.items().len() <= old(queue).items().len()" in [member.text for member in pool]
