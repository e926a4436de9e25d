"""Invariant generation: the candidates of each rule, the isolation of rule errors, and whole proofs under Verus."""

from pathlib import Path

import pytest

from tests.generators.programs import build_crate
from verulaw.errors import STRICT_RULES_VARIABLE, InternalError
from verulaw.generators.invariants import search
from verulaw.generators.invariants.templates import bounds
from verulaw.generators.invariants.templates.registry import TEMPLATES
from verulaw.generators.protocol import Problem, State
from verulaw.generators.rule_context import RuleContext
from verulaw.project.edits import EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import AnnotationKind
from verulaw.proof.strip import build_proof_removal_edits
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import format_node

WORKED_EXAMPLES = Path(__file__).parents[3] / "corpus" / "worked"
SCAN = """
spec fn weight(s: Seq<u8>, upto: int) -> int decreases upto {
    if upto <= 0 { 0 } else { weight(s, upto - 1) + s[upto - 1] }
}
fn scan(v: &Vec<u8>, out: &mut Vec<u8>) -> (sum: u64)
    requires v.len() <= 100, old(out).len() == v.len(),
    ensures sum == weight(v@, v.len() as int),
{
    let (mut sum, mut odd, mut top) = (0u64, 1u64, 0u8);
    let mut i = 0;
    while i < v.len() {
        sum += v[i] as u64;
        odd += 2;
        if v[i] > top { top = v[i]; }
        out.set(i, v[i] / 2);
        i += 1;
    }
    sum
}
"""


def load_without_proof(name):
    original = build_memory_crate({"lib.rs": (WORKED_EXAMPLES / f"{name}.rs").read_bytes()}, "lib.rs")
    return build_memory_crate(
        EditedFiles(original.files, build_proof_removal_edits(original, original.functions[-1])).files, "lib.rs"
    )


def build_problem(source):
    return Problem("", source, source.functions[-1], SymbolTable(source, None), None, None, None)


def generate_pool(source, problem=None):
    invariants = search.InvariantSearch(RuleContext(problem or build_problem(source)))
    return invariants.build_first_pool() + invariants.build_next_pool(State((), ()))


@pytest.mark.parametrize(
    ("rule_id", "expected"),
    [
        ("carried", "v.len() <= 100"),
        ("bounds", "i <= v.len()"),
        ("generalised", "sum == weight(v@, i as int)"),
        ("elements", "0 <= k < i ==> out[k] == v[k] / 2"),
        ("remembered", "0 <= k < i && top == #[trigger] v[k]"),
        ("equations", "odd == 2 * i + 1"),
        ("growth", "sum <= 255 * i"),
        ("measures", "v.len() - i"),
        ("lemmas", "weight(v, i) <= weight(v, j)"),
    ],
)
def test_each_rule_generates_its_candidate(rule_id, expected):
    assert any(
        expected in annotation.text for annotation in generate_pool(build_crate(SCAN)) if annotation.origin == rule_id
    )


def test_a_sum_that_is_tested_against_a_named_constant_bounds_its_variable():
    source = """
    const CAPACITY: u64 = 50_000;
    fn fill(sizes: &Vec<u8>) {
        let mut level: u64 = 0;
        for i in 0..sizes.len() {
            if level + sizes[i] as u64 > CAPACITY { level = 0; }
            level += sizes[i] as u64;
        }
    }
    """
    assert "level <= CAPACITY" in [annotation.text for annotation in generate_pool(build_crate(source))]


def test_named_constants_bound_a_clamped_and_a_wrapping_variable():
    source = """
    struct Timer;
    impl Timer { const PERIOD: u8 = 60; const MAX_DELAY: u64 = 5000; }
    fn run(count: usize) {
        let (mut delay, mut tick) = (1u64, 0u8);
        for i in 0..count {
            delay = delay * 2;
            if delay > Timer::MAX_DELAY { delay = Timer::MAX_DELAY; }
            tick += 1;
            if tick == Timer::PERIOD { tick = 0; }
        }
    }
    """
    texts = {annotation.text for annotation in generate_pool(build_crate(source))}
    assert {"delay <= Timer::MAX_DELAY", "tick < Timer::PERIOD"} <= texts


RUNNING_TOTALS = """
fn accumulate(base: u64, steps: &Vec<u8>) -> (totals: Vec<u64>)
    requires base <= 100, steps.len() <= 100,
    ensures forall|i: int, j: int| 0 <= i < j < totals.len() ==> totals[i] <= totals[j],
{
    let mut totals: Vec<u64> = Vec::new();
    let mut total = base;
    for i in 0..steps.len() {
        total += steps[i] as u64;
        totals.push(total);
    }
    totals
}
"""
MAJORITY = """
spec fn count(s: Seq<u8>, x: u8, n: int) -> int decreases n {
    if n <= 0 { 0 } else { count(s, x, n - 1) + if s[n - 1] == x { 1int } else { 0 } }
}
fn elect(v: &Vec<u8>) -> (winner: u8) ensures forall|x: u8| 2 * count(v@, x, v.len() as int) > v.len() ==> x == winner {
    let (mut winner, mut lead) = (0u8, 0usize);
    for i in 0..v.len() {
        if lead == 0 { winner = v[i]; }
        if v[i] == winner { lead += 1; } else { lead -= 1; }
    }
    winner
}
"""
TIERED_PRICES = """
spec fn total(s: Seq<u8>) -> int decreases s.len() { if s.len() == 0 { 0 } else { total(s.drop_last()) + s.last() } }
fn list_prices(count: u8, free_count: u8, price: u8) -> (prices: Vec<u8>)
    requires free_count <= count,
    ensures total(prices@) + free_count * price == count * price,
{
    let mut prices = Vec::new();
    for i in 0..count {
        prices.push(if i < free_count { 0 } else { price });
    }
    prices
}
"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (TIERED_PRICES, "i <= free_count ==> total(prices@) == 0"),
        (RUNNING_TOTALS, "i >= 1 ==> totals[i - 1] == total"),
        (MAJORITY, "forall|x: u8| x != winner ==> 2 * #[trigger] count(v@, x, i as int) <= i - lead"),
    ],
    ids=["output_total", "last_output", "count_bound"],
)
def test_a_refinement_follows_a_failed_first_round(source, expected):
    invariants = search.InvariantSearch(RuleContext(build_problem(build_crate(source))))
    assert expected not in [annotation.text for annotation in invariants.build_first_pool()]
    assert expected in [annotation.text for annotation in invariants.build_next_pool(State((), ()))]


def raise_type_error(loop):
    raise TypeError("defect")


def test_an_exception_costs_only_its_rule_and_is_reported(monkeypatch):
    source = build_crate(SCAN)
    all_origins = {annotation.origin for annotation in generate_pool(source)}
    monkeypatch.delenv(STRICT_RULES_VARIABLE)
    monkeypatch.setitem(TEMPLATES, bounds.TEMPLATE, raise_type_error)
    monkeypatch.setattr(search, "FIRST_ROUND_HINTS", (("broken", raise_type_error), *search.FIRST_ROUND_HINTS))
    problem = build_problem(source)
    assert {annotation.origin for annotation in generate_pool(source, problem)} == all_origins - {"bounds"}
    assert [message.partition(" at ")[0] for message in problem.internal_errors] == [
        "internal error in rule `bounds`: TypeError('defect')",
        "internal error in rule `broken`: TypeError('defect')",
    ]


def test_an_exception_in_a_rule_is_fatal_in_strict_mode(monkeypatch):
    monkeypatch.setitem(TEMPLATES, bounds.TEMPLATE, raise_type_error)
    with pytest.raises(InternalError, match="rule `bounds`"):
        generate_pool(build_crate(SCAN))


def test_an_invariant_carries_its_term():
    invariants = [
        annotation for annotation in generate_pool(build_crate(SCAN)) if annotation.kind is AnnotationKind.INVARIANT
    ]
    assert invariants
    assert [format_node(invariant.term) for invariant in invariants] == [invariant.text for invariant in invariants]


COUNT = """
spec fn count(s: Seq<u8>, x: int, upto: int) -> int decreases upto {
    if upto <= 0 { 0 } else { count(s, x, upto - 1) + if s[upto - 1] == x { 1int } else { 0 } }
}
"""


@pytest.mark.parametrize(
    ("result", "step", "expected"),
    [
        ("count(v@, 3, v.len() as int) % 2", "if v[i] == 3 { n = (n + 1) % 2; }", "n == count(v@, 3, i as int) % 2"),
        (
            "if count(v@, 3, v.len() as int) > count(v@, 4, v.len() as int) { 1int } else { 0 }",
            "if v[i] == 3 { n += 1; } else if v[i] == 4 { n -= 1; }",
            "n == count(v@, 3, i as int) - count(v@, 4, i as int)",
        ),
    ],
)
def test_a_variable_is_related_to_a_remainder_or_a_difference_of_calls(result, step, expected):
    body = f"let mut n: i64 = 0; let mut i = 0; while i < v.len() {{ {step} i += 1; }} if n > 0 {{ 1 }} else {{ 0 }}"
    source = build_crate(f"{COUNT} fn f(v: &Vec<u8>) -> (r: i64) ensures r == {result} {{ {body} }}")
    assert expected in [annotation.text for annotation in generate_pool(source)]


def test_an_unused_spec_function_is_a_seed():
    body = "let mut n = 0; for i in 0..v.len() { if v[i] == x { n += 1; } } n"
    source = build_crate(f"{COUNT} fn f(v: &Vec<u8>, x: u8) -> usize {{ {body} }}")
    assert "n == count(v@, x as int, i as int)" in [annotation.text for annotation in generate_pool(source)]


def test_an_inner_loop_extends_the_outer_invariant_to_the_current_row():
    source = build_crate("""fn f(v: &Vec<u8>) -> (found: bool)
        ensures found == exists|a: int, b: int| 0 <= a < b < v.len() && v[a] == v[b],
    {
        let mut found = false;
        for i in 0..v.len() { for j in i + 1..v.len() { if v[i] == v[j] { found = true; } } }
        found
    }""")
    assert any(
        "(a < i || a == i && b < j)" in annotation.text
        for annotation in generate_pool(source)
        if annotation.origin == "nested"
    )


@pytest.mark.parametrize("name", sorted(path.stem for path in WORKED_EXAMPLES.glob("*.rs"))[::3])
def test_candidate_generation_is_deterministic(name):
    assert generate_pool(load_without_proof(name)) == generate_pool(load_without_proof(name))


@pytest.mark.verus
@pytest.mark.anyio
@pytest.mark.parametrize(
    "name",
    ["charge_battery", "checksum", "count_flags", "grid_is_clear", "heaviest_parcel", "terminator", "handshakes"],
)
async def test_a_removed_proof_is_regenerated(runner, name):
    source = load_without_proof(name)
    report = await prove_modularly(source, source.functions[-1:], (), Session(runner))
    assert [outcome.status for outcome in report.outcomes] == ["proved"]


SMALL_PROGRAMS = {
    "a conserved call": """
        spec fn gcd(a: nat, b: nat) -> nat decreases b { if b == 0 { a } else { gcd(b, a % b) } }
        fn f(a: u64, b: u64) -> (g: u64) ensures g == gcd(a as nat, b as nat) {
            let (mut x, mut y) = (a, b);
            while y != 0 { let t = x % y; x = y; y = t; }
            x
        }""",
    "a queue that is emptied": """
        fn f(q: &mut Vec<u8>) -> (out: Vec<u8>) ensures out@ == old(q)@ {
            let mut out = Vec::new();
            while q.len() > 0 { let x = q.remove(0); out.push(x); }
            out
        }""",
    "an index that wraps around": """
        struct Ring { at: u32, size: u32 }
        fn f(r: &mut Ring, by: u32)
            requires old(r).at < old(r).size < 1000, by < old(r).size,
            ensures final(r).at == old(r).at + by || final(r).at == old(r).at + by - old(r).size,
        { r.at = (r.at + by) % r.size; }""",
    "a fold in a loop that is left by a break": """
        spec fn zeros(s: Seq<u8>) -> int decreases s.len() {
            if s.len() == 0 { 0 } else { zeros(s.drop_last()) + if s.last() == 0 { 1int } else { 0 } }
        }
        fn f(v: &[u8]) -> (n: usize) ensures n == zeros(v@) {
            let (mut i, mut n) = (0usize, 0usize);
            loop {
                if i >= v.len() { break; }
                if v[i] == 0 { n += 1; }
                i += 1;
            }
            n
        }""",
    **{
        f"a break with no isolation, set on the {location}": f"""
        {attribute if location == "function" else ""}
        fn f(v: &[u8]) -> (i: usize)
            ensures i <= v.len(), i < v.len() ==> v[i as int] == 0, forall|k: int| 0 <= k < i ==> v[k] != 0,
        {{
            let mut i = 0;
            {attribute if location == "loop" else ""}
            while i < v.len() {{ if v[i] == 0 {{ break; }} i += 1; }}
            i
        }}"""
        for location in ("function", "loop")
        for attribute in ["#[verifier::loop_isolation(false)]"]
    },
    "a for loop over an iterator": """
        fn f(v: &Vec<u8>) -> (out: Vec<u8>) ensures out@ == v@ {
            let mut out = Vec::new();
            for x in v.iter() { out.push(*x); }
            out
        }""",
    "a counter with no limit": """
        fn f(n: u32) -> (d: u32) requires n >= 2, ensures forall|k: int| 2 <= k < d ==> #[trigger] (n as int % k) != 0 {
            let mut d = 2;
            while n % d != 0 { d += 1; }
            d
        }""",
}


@pytest.mark.verus
@pytest.mark.anyio
@pytest.mark.parametrize("description", SMALL_PROGRAMS)
async def test_a_small_function_is_proved(runner, description):
    source = build_crate(SMALL_PROGRAMS[description])
    report = await prove_modularly(source, source.functions[-1:], (), Session(runner))
    assert [outcome.status for outcome in report.outcomes] == ["proved"]


@pytest.mark.verus
@pytest.mark.anyio
async def test_repair_changes_only_the_stale_clause(runner):
    source = build_crate("""
fn count(n: u32) -> (c: u32)
    ensures c == n,
{
    let mut c = 0;
    while c < n
        invariant
            0 <= c, // kept
            c < n,
        decreases n - c,
    {
        c += 1;
    }
    c
}
""")
    [outcome] = (await prove_modularly(source, source.functions, (), Session(runner))).outcomes
    changes = [line[0] + line[1:].strip() for line in outcome.diff.splitlines()[2:] if line[0] in "+-"]
    assert changes == ["-c < n,", "+c <= n,"]


def test_a_cursor_may_start_at_an_element_that_a_goal_reads():
    source = """fn largest(v: &Vec<u8>) -> (r: u8) requires v.len() > 0 ensures r >= v[0] {
        let mut best = v[0];
        for i in 1..v.len() { if v[i] > best { best = v[i]; } }
        best
    }"""
    assert any("<= best" in annotation.text for annotation in generate_pool(build_crate(source)))
