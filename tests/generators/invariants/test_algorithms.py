"""Algorithmic loops: the candidates that a first search keeps, and the steps that their proofs need."""

import pytest

from tests.generators.invariants.test_invariants import COUNT, build_problem, generate_pool
from tests.generators.programs import build_crate
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.rule_context import RuleContext
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session

TABLES = """
spec fn peak(s: Seq<u8>, upto: int) -> int decreases upto {
    if upto <= 0 { 0 } else if s[upto - 1] > peak(s, upto - 1) { s[upto - 1] as int } else { peak(s, upto - 1) }
}
fn f(v: &Vec<u8>) -> (peaks: Vec<u8>)
    ensures peaks.len() == v.len(), forall|k: int| 0 <= k < v.len() ==> #[trigger] peaks[k] == peak(v@, k + 1),
{
    let mut peaks: Vec<u8> = Vec::new();
    let mut i = 0;
    while i < v.len() {
        if i == 0 || v[i] > peaks[i - 1] { peaks.push(v[i]); } else { let last = peaks[i - 1]; peaks.push(last); }
        i += 1;
    }
    peaks
}
"""


def test_a_first_search_keeps_the_definition_of_a_table_and_omits_its_consequences():
    def generate_texts(is_selective):
        search = InvariantSearch(RuleContext(build_problem(build_crate(TABLES))), is_selective)
        texts = [member.text for member in search.build_first_pool() if not member.is_low_priority]
        assert search.has_omitted_candidates == is_selective
        return texts

    assert any("peaks[k - 1]" in text for text in generate_texts(is_selective=False))
    texts = generate_texts(is_selective=True)
    assert any("peaks[k] == peak(v@, k + 1)" in text for text in texts)
    assert not any("peaks[k - 1]" in text for text in texts)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            COUNT
            + """fn f(v: &Vec<u8>) -> (r: bool) ensures r == (count(v@, 3, v.len() as int) + 2 < v.len()) {
                let mut others: usize = 0;
                for i in 0..v.len() { if v[i] != 3 { others += 1; } }
                others > 2
            }""",
            "others == i - count(v@, 3, i as int)",
        ),
        (
            """spec fn walk(s: Seq<u8>, i: int, at: int, steps: int) -> int decreases s.len() - i {
                if i >= s.len() { at } else { walk(s, i + 1, (at + s[i] + steps) % 7, steps + 2) }
            }
            fn f(v: &Vec<u8>) -> (r: usize) requires v.len() < 99, ensures r == walk(v@, 0, 1, 5) {
                let (mut at, mut steps) = (1usize, 5usize);
                for i in 0..v.len() { at = (at + v[i] as usize + steps) % 7; steps += 2; }
                at
            }""",
            "walk(v@, i as int, at as int, steps as int) == walk(v@, 0, 1, 5)",
        ),
    ],
)
def test_a_variable_is_related_to_a_call(source, expected):
    assert expected in [annotation.text for annotation in generate_pool(build_crate(source))]


PROGRAMS = """
fn compare_bytes(a: &Vec<u8>, b: &Vec<u8>) -> (same: bool)
    requires a.len() == b.len(),
    ensures same == (forall|k: int| 0 <= k < a.len() ==> a[k] == b[k]),
{
    let mut same = true;
    for (x, y) in a.iter().zip(b.iter()) { if *x != *y { same = false; } }
    same
}
fn copy_middle(v: &Vec<u8>) -> (out: Vec<u8>) requires v.len() >= 5, ensures out@ == v@.subrange(2, 5) {
    let mut out = Vec::new();
    for x in v.iter().skip(2).take(3) { out.push(*x); }
    out
}
spec fn count_cells(rows: Seq<Seq<u8>>, upto: int) -> int decreases upto {
    if upto <= 0 { 0 } else { count_cells(rows, upto - 1) + rows[upto - 1].len() }
}
fn measure_rows(rows: &Vec<Vec<u8>>) -> (total: usize)
    requires rows.len() <= 9, forall|k: int| 0 <= k < rows.len() ==> (#[trigger] rows.deep_view()[k]).len() <= 9,
    ensures total == count_cells(rows.deep_view(), rows.len() as int),
{
    let mut total: usize = 0;
    for i in 0..rows.len() { total += rows[i].len(); }
    total
}
"""


@pytest.mark.verus
@pytest.mark.anyio
async def test_iterator_adapters_and_deep_views_are_proved(runner):
    report = await prove_modularly(build_crate(PROGRAMS), (), ["lib.rs"], Session(runner, timeout=20))
    assert [outcome.status for outcome in report.outcomes] == ["proved"] * 3


def test_the_guard_is_no_candidate_even_if_no_sampled_run_ends():
    source = build_crate("fn f(n: u64) requires n > 1_234_567, { let mut i = 0u64; while i < n { i += 1; } }")
    texts = [annotation.text for annotation in generate_pool(source)]
    assert "i <= n" in texts
    assert "i < n" not in texts
