"""The certificate search for nonlinear claims, and the enumeration of relations between machine words."""

import pytest

from tests.generators.programs import assert_functions_proved, build_context, build_later_pools
from verulaw.generators.arithmetic.nonlinear.certificates import CertificateSearch
from verulaw.generators.arithmetic.nonlinear.simplex import CONSTANT, Tableau
from verulaw.generators.invariants.goals import erase_clauses
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import State
from verulaw.generators.tactics.script import ScriptWriter
from verulaw.logic.algebra import to_polynomial
from verulaw.syntax.terms import build_term

SNAP_TO_GRID = """
fn snap_to_grid(start: u64, limit: u64, pitch: u64) -> (position: u64)
    requires 0 < pitch < 1000, start <= limit < 1000000,
    ensures position % pitch == start % pitch,
{
    let mut position = start;
    while position < limit { position += pitch; }
    position
}
"""
COUNT_LOW_ONES = """
fn count_low_ones(flags: u16) -> (count: u16)
    ensures count <= 16, (flags >> count) & 1 == 0,
{
    let mut rest = flags;
    let mut count: u16 = 0;
    while rest & 1 == 1 { rest >>= 1; count += 1; }
    count
}
"""
CLEAR_FLAGS = """
fn clear_flags(flags: u32, size: u32, bit: u32) -> (result: u32)
    requires size > 0, bit < 32,
    ensures result <= flags,
{ flags & !(size - 1) & !(1 << bit) }
"""


def find_certificate(premises, claim):
    context = build_context(f"proof fn f(a: int, b: int, c: int, d: int) requires {premises} ensures {claim} {{}}")
    scope, contract = context.scopes.parameters, context.contract
    return CertificateSearch(context, ScriptWriter("lib.rs")).prove_claim(
        *erase_clauses(context, contract.ensures),
        erase_clauses(context, contract.requires),
        scope,
        lambda term, type_: context.elaborator.elaborate_term(term, scope, type_),
    )


def test_the_simplex_method_returns_only_the_conflicting_inequalities():
    tableau = Tableau()
    for slack, row in enumerate([{-1: 1, CONSTANT: -3}, {-3: 1}, {-2: 1, -1: -2}], start=1):
        tableau.add_inequality(slack, row)
    assert tableau.find_conflict() is None
    assert tableau.get_value(-2) >= 2 * tableau.get_value(-1) >= 6
    tableau.add_inequality(4, {-2: -1, CONSTANT: 5})
    assert sorted(tableau.find_conflict()) == [1, 3, 4]


def test_polynomial_division_ignores_the_remainder():
    dividend, divisor, quotient = (to_polynomial(build_term(t)) for t in ("(d + 1) * (a - 2) + b", "d + 1", "a - 2"))
    assert dividend.compute_quotient(divisor) == quotient


@pytest.mark.parametrize(
    ("premises", "claim"),
    [
        ("0 < d, a <= b", "a / d <= b / d"),
        ("0 < d", "(a * b) % d == ((a % d) * (b % d)) % d"),
        ("0 < d, 0 < b, b % d == 0", "(a % b) % d == a % d"),
        ("0 <= a < d, 0 <= b < c", "b * d + a < d * c"),
        ("0 <= a, 0 <= b < d", "a / d * b + a % d * b / d <= a"),
    ],
    ids=["monotonicity", "congruence", "divisibility", "row-major index", "cleared denominator"],
)
def test_a_certificate_passes_no_division_to_the_nonlinear_solver(premises, claim):
    queries = [term for step in find_certificate(premises, claim) if step.is_isolated for term in step.snippet.terms]
    assert queries
    assert {node.text for query in queries for node in query.find("binary")}.isdisjoint("/%")


def test_a_false_claim_has_no_certificate():
    assert find_certificate("0 < d, 0 <= a", "a * b / d <= a") is None


def test_a_linear_claim_needs_no_step():
    assert find_certificate("0 < d, 0 <= a, d <= b", "a % d < b") == []


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [
        (SNAP_TO_GRID, "position < limit + pitch"),
        (COUNT_LOW_ONES, "rest == flags >> count"),
        (COUNT_LOW_ONES, "count <= 16"),
        (CLEAR_FLAGS, "flags & !((size - 1) as u32) & !(1u32 << bit) <= flags"),
    ],
)
def test_the_pools_have_the_needed_facts(source, expected_text):
    invariants = InvariantSearch(build_context(source))
    members = invariants.build_first_pool() + build_later_pools(invariants, State((), ()))
    assert any(expected_text in member.text for member in members)


async def test_verus_accepts_the_steps(runner):
    await assert_functions_proved(runner, SNAP_TO_GRID + COUNT_LOW_ONES, 2)
