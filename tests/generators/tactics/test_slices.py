"""Slices and concatenations: the laws given to the solver, matching modulo slices, and the test of lemma bounds."""

from itertools import product
from random import Random

import pytest

from tests.generators.tactics.test_components import create_search, parse_term
from tests.generators.tactics.test_proofs import prove_source
from verulaw.generators.tactics.facts import Facts
from verulaw.generators.tactics.inequalities import Inequalities
from verulaw.logic.sequences import Slice, list_equal_forms
from verulaw.syntax import format_node, parse_expression

FRAMES = """
uninterp spec fn decode(bytes: Seq<u8>) -> int;
#[verifier::external_body]
fn encode(value: u32) -> (bytes: Vec<u8>)
    ensures bytes.len() == 4, decode(bytes@) == value,
{
    unimplemented!()
}
fn encode_pair(tag: u32, size: u32) -> (frame: Vec<u8>)
    ensures decode(frame@.subrange(0, 4)) == tag, decode(frame@.subrange(4, 8)) == size,
{
    let mut frame = encode(tag);
    let mut rest = encode(size);
    frame.append(&mut rest);
    frame
}
spec fn erase_from(page: Seq<u8>, start: int) -> Seq<u8> {
    Seq::new(page.len(), |i: int| if i < start { page[i] } else { 0 })
}
spec fn get_version(page: Seq<u8>) -> int { decode(page.subrange(4, 8)) }
proof fn erasure_keeps_version(page: Seq<u8>, start: int)
    requires 8 <= start <= page.len(),
    ensures get_version(erase_from(page, start)) == get_version(page),
{
}
"""
SCANS = """
spec fn count_set(flags: Seq<bool>) -> nat
    decreases flags.len(),
{
    if flags.len() == 0 { 0 } else { count_set(flags.drop_first()) + if flags[0] { 1nat } else { 0 } }
}
proof fn clear_range_counts_zero(flags: Seq<bool>, low: int, high: int)
    requires 0 <= low <= high <= flags.len(), forall|k: int| low <= k < high ==> !flags[k],
    ensures count_set(flags.subrange(low, high)) == 0,
{
}
proof fn find_difference(a: Seq<bool>, b: Seq<bool>) -> (index: int)
    requires a.len() == b.len(), a != b,
    ensures 0 <= index < a.len(), a[index] != b[index],
{
    choose|k: int| 0 <= k < a.len() && a[k] != b[k]
}
"""
CHECKSUMS = """
uninterp spec fn checksum(bytes: Seq<u8>) -> int;
#[verifier::external_body]
proof fn checksum_is_additive(a: Seq<u8>, b: Seq<u8>)
    ensures checksum(a + b) == checksum(a) + checksum(b),
{
}
proof fn target(data: Seq<u8>, i: int, j: int, k: int)
    requires 0 <= i <= j, j < k <= data.len(),
    ensures checksum(data.subrange(i, k)) == checksum(data.subrange(i, j)) + checksum(data.subrange(j, k)),
{
}
"""


@pytest.mark.verus
@pytest.mark.anyio
async def test_proves_claims_about_slices(runner):
    is_complete, added = await prove_source(runner, FRAMES + SCANS)
    assert is_complete
    assert "clear_range_counts_zero(flags, low + 1, high);" in added


def test_a_slice_matches_a_concatenation():
    steps = [step.text for step in create_search(CHECKSUMS).propose_initial_steps()]
    assert "checksum_is_additive(data.subrange(i, j), data.subrange(j, k));" in steps


@pytest.mark.parametrize(
    ("is_concatenation", "expected"),
    [(True, "s.subrange(i, j) + s.subrange(j, k)"), (False, "s.subrange(i, j).subrange(0, k - i)")],
)
def test_equal_forms_use_only_slices_with_a_common_bound(is_concatenation, expected):
    known = [Slice.from_term(parse_expression(text)) for text in ("s.subrange(i, j)", "s.take(m)", "t.subrange(i, j)")]
    forms = list_equal_forms(parse_expression("s.subrange(i, k)"), known, is_concatenation)
    assert {*map(format_node, forms)} - {"s.subrange(i, k)"} == {expected}


def test_an_implied_inequality_is_true():
    random, search, implied_count = Random(1), create_search(CHECKSUMS), 0

    def generate_inequality():
        left, right = random.sample("ijk", 2)
        return f"{left} + {random.randrange(3)} {random.choice(['<', '<='])} {right} + {random.randrange(3)}"

    for _ in range(200):
        premises, claim = [generate_inequality() for _ in range(3)], generate_inequality()
        facts = Facts(search.shared, search.context.scopes.parameters)
        for premise in premises:
            facts.assume_formula(parse_term(search, premise))
        if Inequalities(facts).is_implied(facts.get_key(parse_term(search, claim))):
            implied_count += claim not in premises
            holds = compile(f"not ({' and '.join(premises)}) or {claim}", "", "eval")
            assert all(eval(holds, dict(zip("ijk", values, strict=True))) for values in product(range(7), repeat=3))
    assert implied_count > 20
