"""The arithmetic steps that need no search: which are offered, and that Verus accepts them."""

from random import Random

import pytest

from verulaw.generators.arithmetic.bit_samples import BitSamples
from verulaw.generators.arithmetic.congruences import complete_nonlinear_assertions
from verulaw.generators.arithmetic.rules import generate_first_round_steps, generate_second_round_steps
from verulaw.generators.protocol import Problem
from verulaw.generators.rule_context import RuleContext
from verulaw.project.load import build_memory_crate
from verulaw.proof.render import render_annotations
from verulaw.semantics import types
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import parse_expression
from verulaw.syntax.terms import strip_grouping
from verus_runner.model import Verdict

SOURCE = """use vstd::prelude::*;
verus! {
const LINE_SIZE: u32 = 1 << 6;
fn get_line_start(address: u32) -> (start: u32)
    ensures start % LINE_SIZE == 0, start <= address < start + LINE_SIZE,
{
    address & !63
}
spec fn join_port(high: u8, low: u8) -> u16 { ((high as u16) << 8) | low as u16 }
fn write_port(port: u16, out: &mut Vec<u8>)
    requires old(out).len() == 0,
    ensures final(out).len() == 2, join_port(final(out)[0], final(out)[1]) == port,
{
    out.push((port >> 8) as u8);
    out.push(port as u8);
}
spec fn is_busy(mask: u16, core: u16) -> bool { mask & (1u16 << core) != 0 }
struct Cores { mask: u16 }
fn release_core(cores: &mut Cores, core: u16)
    requires core < 16,
    ensures
        forall|other: u16| other < 16 ==>
            #[trigger] is_busy(final(cores).mask, other) == (other != core && is_busy(old(cores).mask, other)),
{
    cores.mask &= !(1 << core);
}
fn get_low_bit(words: &[u8], offset: usize) -> (bit: u8)
    requires offset / 8 < words.len(),
    ensures bit <= 1,
{
    (words[offset >> 3] >> (offset & 7)) & 1
}
fn round_down(size: u64, unit: u64) -> (rounded: u64)
    requires unit > 0,
    ensures rounded % unit == 0,
{
    size - size % unit
}
fn advance_hand(hand: u32, step: u32, count: u32) -> (next: u32)
    requires hand < count <= 1000, 0 < step < count,
    ensures next != hand,
{
    (hand + step) % count
}
fn get_free_slot(first: u32, length: u32, count: u32) -> (slot: u32)
    requires first < count <= 1000, length < count,
    ensures forall|k: int| 0 <= k < length ==> #[trigger] ((first + k) % count as int) != slot,
{
    (first + length) % count
}
fn get_cell(row: u32, column: u32, height: u32, width: u32) -> (cell: u32)
    requires row < height, column < width, height * width <= 5000,
    ensures cell < height * width, cell / width == row,
{
    row * width + column
}
fn count_pages(order: u32) -> (count: u32)
    requires order < 32,
    ensures count == vstd::arithmetic::power2::pow2(order as nat),
{
    1 << order
}
proof fn reduce_sum(a: int, b: int, c: int, m: int)
    requires m > 0,
{
    assert(((a % m + b % m) % m * (c % m)) % m == ((a + b) * c) % m) by (nonlinear_arith)
        requires
            m > 0,
    ;
}
fn add_one(x: u8) -> u8 requires x < 9 { x + 1 }
}
"""
CRATE = build_memory_crate({"lib.rs": SOURCE.encode()}, "lib.rs")


def generate_steps(function_name, vstd=None):
    [function] = [function for function in CRATE.functions if function.name == function_name]
    context = RuleContext(Problem("", CRATE, function, SymbolTable(CRATE, vstd), lambda event: None, None, None))
    return [
        *generate_first_round_steps(context),
        *generate_second_round_steps(context),
        *complete_nonlinear_assertions(context, ()),
    ]


@pytest.mark.parametrize(
    ("function_name", "expected"),
    [
        ("get_line_start", "assert(LINE_SIZE == 64) by (bit_vector);"),
        ("get_line_start", "address & !63 == address - address % 64"),
        ("write_port", "port as u8 as u16 == port) by (bit_vector);"),
        ("release_core", "let mask = cores.mask;"),
        ("release_core", "position != core ==>"),
        ("get_low_bit", "assert(offset >> 3 == offset / 8) by (bit_vector);"),
        ("round_down", "lemma_fundamental_div_mod(size as int, unit as int);"),
        ("advance_hand", "count as int, 1, hand + step - count);"),
        ("get_free_slot", "0 <= x < 2 * count implies"),
        ("get_cell", "x < y implies #[trigger] (x * width) + width <= #[trigger] (y * width)"),
        ("get_cell", "width as int, row as int, column as int);"),
        ("count_pages", "lemma_u32_shl_is_mul(1u32, order);"),
        ("reduce_sum", "lemma_mul_mod_noop(a + b, c, m);"),
    ],
)
def test_a_term_gets_its_step(function_name, expected):
    assert any(expected in step.text for step in generate_steps(function_name))


def test_linear_code_gets_no_step():
    assert generate_steps("add_one") == []


def test_samples_agree_with_machine_arithmetic():
    random, byte = Random(1), types.make_type("u8")
    samples = BitSamples(lambda term: byte, lambda term: None, [parse_expression("k < 8")])
    xs, ks = (samples.evaluate_term(parse_expression(name)) for name in "xk")
    assert set(ks) == set(range(8))
    for mask in (random.randrange(256) for _ in range(20)):
        term = strip_grouping(parse_expression(f"(!x << k) ^ ((x + {mask}) as u8 >> k)"))
        expected = [((255 - x) << k) % 256 ^ (x + mask) % 256 >> k for x, k in zip(xs, ks, strict=True)]
        assert list(samples.evaluate_term(term)) == expected


@pytest.mark.verus
@pytest.mark.anyio
async def test_the_steps_prove_every_function(runner):
    names = [function.name for function in CRATE.functions if function.mode != "spec"]
    files = render_annotations(CRATE, [step for name in names for step in generate_steps(name, runner.vstd)]).files
    result = await runner.verify(CRATE.build_job(files, timeout=120))
    assert result.verdict is Verdict.VERIFIED, [(error.message, error.spans) for error in result.errors]
