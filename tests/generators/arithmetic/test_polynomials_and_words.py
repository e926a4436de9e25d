"""Bits of computed words, multi-unit codecs, powers, tracked quotients and weighted sums."""

import pytest

from tests.generators.programs import assert_functions_proved, build_context, build_later_pools
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import State

ACKNOWLEDGEMENTS = """
const WINDOW: u32 = 32;
pub struct Receiver { base: u32, received: u32 }
spec fn has_flag(mask: u32, slot: int) -> bool { 0 <= slot < 32 && mask & (1u32 << (slot as u32)) != 0 }
impl Receiver {
    spec fn has(&self, packet: int) -> bool { packet < self.base || has_flag(self.received, packet - self.base) }
    fn skip_to(&mut self, base: u32)
        requires old(self).base <= base,
        ensures forall|packet: int| #[trigger] final(self).has(packet) == (packet < base || old(self).has(packet)),
    {
        let gap = base - self.base;
        self.received = if gap >= WINDOW { 0 } else { self.received >> gap };
        self.base = base;
    }
}
"""
SEATS = """
spec fn bit_at(word: u16, index: u16) -> u16 { (word >> index) & 1 }
spec fn is_taken(row: u16, seat: u16) -> bool { bit_at(row, seat) == 1 }
fn reserve_block(rows: &mut Vec<u16>, row: usize, first: u16, count: u16)
    requires row < old(rows).len(), count < 16, first + count <= 16, first < 16,
    ensures final(rows).len() == old(rows).len(),
        forall|seat: u16| seat < 16 ==> #[trigger] is_taken(final(rows)[row as int], seat)
            == (first <= seat < first + count || is_taken(old(rows)[row as int], seat)),
{
    let block: u16 = !(0xffffu16 << count) << first;
    let current = rows[row];
    rows.set(row, current | block);
}
"""
LENGTHS = """
spec fn unpack(bytes: Seq<u8>) -> Seq<u32> decreases bytes.len() {
    let n = bytes.len() as int;
    if n == 0 { seq![] }
    else if bytes[n - 1] >= 0x80 && n >= 3 {
        unpack(bytes.subrange(0, n - 3))
            .push((bytes[n - 3] + 256 * bytes[n - 2] + 65536 * (bytes[n - 1] - 0x80)) as u32)
    } else { unpack(bytes.subrange(0, n - 1)).push(bytes[n - 1] as u32) }
}
fn pack(lengths: &[u32]) -> (bytes: Vec<u8>)
    requires forall|i: int| 0 <= i < lengths.len() ==> lengths[i] < 0x80_0000,
    ensures unpack(bytes@) =~= lengths@,
{
    let mut bytes = Vec::new();
    for i in 0..lengths.len() {
        let length = lengths[i];
        if length < 0x80 {
            bytes.push(length as u8);
        } else {
            bytes.push((length & 0xff) as u8);
            bytes.push(((length >> 8) & 0xff) as u8);
            bytes.push((length >> 16) as u8 | 0x80);
        }
    }
    bytes
}
"""
POWER = """
pub open spec fn power(b: nat, e: nat) -> nat decreases e { if e == 0 { 1 } else { b * power(b, (e - 1) as nat) } }
fn mod_exp(base: u64, exponent: u64, modulus: u64) -> (result: u64)
    requires 1 < modulus <= u32::MAX,
    ensures result == power(base as nat, exponent as nat) % (modulus as nat),
{
    let mut result: u64 = 1;
    let mut square = base % modulus;
    let mut remaining = exponent;
    while remaining > 0 {
        if remaining % 2 == 1 {
            result = result * square % modulus;
        }
        square = square * square % modulus;
        remaining /= 2;
    }
    result
}
"""
UPSCALE = """
pub fn upscale(source: &Vec<u8>, width: usize) -> (scaled: Vec<u8>)
    requires 0 < source.len() <= width <= 0x10000,
    ensures scaled.len() == width,
        forall|column: int| 0 <= column < width ==> #[trigger] scaled[column]
            == source[column * source.len() / width as int],
{
    let mut scaled = Vec::new();
    let mut quotient: usize = 0;
    let mut remainder: usize = 0;
    while scaled.len() < width {
        scaled.push(source[quotient]);
        remainder += source.len();
        if remainder >= width {
            remainder -= width;
            quotient += 1;
        }
    }
    scaled
}
"""
LIMBS = """
pub open spec fn weight(index: nat) -> nat decreases index {
    if index == 0 { 1 } else { 0x1_0000_0000 * weight((index - 1) as nat) }
}
pub open spec fn value(limbs: Seq<u32>) -> nat decreases limbs.len() {
    if limbs.len() == 0 { 0 } else { value(limbs.drop_last()) + limbs.last() as nat * weight((limbs.len() - 1) as nat) }
}
pub fn add(left: &Vec<u32>, right: &Vec<u32>) -> (sum: Vec<u32>)
    requires left.len() == right.len(),
    ensures value(sum@) == value(left@) + value(right@),
{
    let mut sum: Vec<u32> = Vec::new();
    let mut carry: u64 = 0;
    let mut index = 0;
    while index < left.len() {
        let total = left[index] as u64 + right[index] as u64 + carry;
        sum.push((total % 0x1_0000_0000) as u32);
        carry = total / 0x1_0000_0000;
        index += 1;
    }
    sum.push(carry as u32);
    sum
}
"""


@pytest.mark.verus
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("source", "expected_texts"),
    [
        (ACKNOWLEDGEMENTS, ["<==> position + gap < 32 &&"]),
        (SEATS, ["(current >> position) & 1 != 0 || first <= position && count > position - first"]),
        (LENGTHS, [".len() - 2) =~= ", "< 128 ==> (length >> 16) as u8 | 0x80 == (length >> 16) as u8 + 0x80"]),
        (POWER, ["result * power(square as nat, remaining as nat) %", "lemma_power_is_pow(", "lemma_pow_distributes("]),
        (UPSCALE, ["scaled.len() * source.len() == quotient * width + remainder", "==> quotient < source.len()) by"]),
        (LIMBS, ["== left[index as int] + right[index as int] + carry ==> value(sum@) +"]),
    ],
    ids=["acknowledgements", "seats", "lengths", "power", "upscale", "limbs"],
)
async def test_the_later_pools_have_the_needed_facts(runner, source, expected_texts):
    invariants = InvariantSearch(build_context(source, runner.vstd))
    invariants.build_first_pool()
    text = "\n".join(member.text for member in build_later_pools(invariants, State((), ())))
    assert [expected for expected in expected_texts if expected not in text] == []


@pytest.mark.verus
@pytest.mark.anyio
async def test_the_rules_prove_each_function(runner):
    await assert_functions_proved(runner, ACKNOWLEDGEMENTS + SEATS + UPSCALE, 3)


def test_a_loop_that_no_random_state_enters_gets_no_relations_from_simulation():
    context = build_context("""
        fn drain(mut word: u64, key: u64, salt: u64) -> (rest: u64)
            requires key ^ salt == 0x1234_5678_9abc, word > 0,
            ensures rest & 1 == 1,
        {
            while word & 1 == 0 invariant key ^ salt == 0x1234_5678_9abc, { word = word >> 1; }
            word
        }""")
    invariants = InvariantSearch(context)
    invariants.build_first_pool()
    origins = {member.origin for member in build_later_pools(invariants, State((), ()))}
    assert origins.isdisjoint({"shifted", "words"})
