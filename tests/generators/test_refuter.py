"""Counterexamples are found and shrunk, and reported only if Verus and the compiled function confirm them."""

from dataclasses import replace

import pytest

from verulaw.generators import refuter
from verulaw.generators.counterexample_confirmation import confirm_failure
from verulaw.generators.counterexample_printer import CounterexamplePrinter
from verulaw.generators.protocol import Problem, Refuted, State
from verulaw.interpreter import Interpreter, counterexample_search
from verulaw.interpreter.counterexample_search import CounterexampleSearch, classify_run, recheck_failure
from verulaw.limits import LIMITS
from verulaw.project.load import build_memory_crate
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import format_node
from verus_runner.releases import RANGE_SYNTAX_SINCE, parse_release

pytestmark = pytest.mark.anyio


def make_crate(code, prefix="", flags=()):
    crate = build_memory_crate(
        {"lib.rs": f"{prefix}use vstd::prelude::*;\r\nverus! {{\r\n{code}\r\n}}".encode()}, "lib.rs"
    )
    return replace(crate, flags=(*crate.flags, *flags))


async def run_refuter(runner, code, **options):
    """Return the counterexample for the last function, or else the notes."""
    crate = make_crate(code, **options)
    problem = Problem("", crate, crate.functions[-1], SymbolTable(crate, None), print, None, runner)
    try:
        await refuter.Refuter().propose_pools(problem, [State((), ())])
    except Refuted as refuted:
        return refuted.counterexample
    return problem.notes


def find_failing_run(code):
    crate = make_crate(code)
    search = CounterexampleSearch(Interpreter(crate, crate.functions[-1]))
    return search.interpreter, next(filter(None, (search.try_next_input() for _ in range(200))), None)


@pytest.fixture(autouse=True)
def _disable_delays(monkeypatch):
    monkeypatch.setattr(LIMITS, "counterexample_delay_seconds", 0)
    monkeypatch.setattr(LIMITS, "full_search_input_count", 400)


@pytest.mark.verus
async def test_a_panic_in_a_private_module_is_confirmed_under_no_cheating(runner):
    code = "fn main() {} mod a { mod b { fn last(v: &[u8], s: &str) -> u8 { v[v.len() - 1] } } }"
    counterexample = await run_refuter(
        runner, code, prefix="\ufeff#![forbid(unsafe_code)]\r\n", flags=["--no-cheating"]
    )
    assert counterexample.inputs == {"v": "&[]", "s": '""'} and counterexample.broken.text == "v.len() - 1"
    assert "subtract with overflow" in counterexample.confirmed_by and 'last(&[], "")' in counterexample.test


@pytest.mark.verus
async def test_a_false_postcondition_is_confirmed_for_types_without_equality(runner):
    code = """enum Answer { No, Yes { left: u8 } } struct Till { coins: Vec<u8>, open: bool }
    impl Till { fn take(&mut self) -> (r: Answer) ensures final(self).coins.len() == old(self).coins.len() {
        match self.coins.pop() { Some(left) => Answer::Yes { left }, None => Answer::No } } }"""
    counterexample = await run_refuter(runner, code)
    assert counterexample.inputs["self"].startswith("&mut Till { coins: vec![0], open: ")
    assert counterexample.broken.kind == "postcondition" and "Answer::Yes" in counterexample.test


@pytest.mark.verus
async def test_recursive_and_quantified_contracts_are_confirmed_without_a_measure(runner):
    code = """spec fn total(s: Seq<u8>) -> int decreases s.len() { if s.len() == 0 { 0 } else { total(s[1..]) + s[0] } }
    fn sum(v: &mut [u8]) -> (r: u64)
        requires 1 < old(v).len() < 9, forall|k: int| 0 <= k < old(v).len() ==> old(v)[k] > 0
        ensures r == total(old(v)@)
    { let (mut i, mut r) = (1, 0); while i < v.len() { r += v[i] as u64; i += 1; } r }"""
    if parse_release(runner.version) < RANGE_SYNTAX_SINCE:
        code = code.replace("s[1..]", "s.skip(1)")
    assert (await run_refuter(runner, code)).inputs == {"v": "&mut [1, 1]"}


@pytest.mark.verus
async def test_a_false_lemma_is_disproved_by_verus(runner):
    counterexample = await run_refuter(runner, "proof fn squares(n: int) requires n > 0 ensures n * n > n { }")
    assert counterexample.inputs == {"n": "1int"} and counterexample.confirmed_by.startswith("Verus")


@pytest.mark.verus
async def test_a_failure_that_the_compiled_program_lacks_is_only_noted(runner):
    code = "#[verifier::external_body] fn any(x: u8) -> u8 { 1 } fn f(x: u8) -> u8 { x / (any(x) % 2) }"
    [*_, note] = await run_refuter(runner, code)
    assert "division by zero" in note and "likely counterexample" in note


@pytest.mark.verus
@pytest.mark.parametrize(
    ("interpreted", "real"),
    [
        (
            "trait T { fn f(x: u8) -> u8; } struct S; impl T for S { fn f(x: u8) -> u8 { 9 / x } }",
            "trait T { fn f(x: u8) -> u8 requires x > 0; } struct S; impl T for S { fn f(x: u8) -> u8 { 9 / x } }",
        ),
        ("fn f(x: u8) -> (r: u8) ensures r > 0 { x }", "fn f(x: u8) -> (r: u8) ensures r >= 0 { x }"),
    ],
)
async def test_a_contract_that_the_interpreter_misreads_refutes_nothing(runner, interpreted, real):
    interpreted_crate, real_crate = make_crate(interpreted), make_crate(real)
    interpreter = Interpreter(interpreted_crate, interpreted_crate.functions[-1])
    printer = CounterexamplePrinter(interpreter, classify_run(interpreter, interpreter.run_function({"x": 0})))
    assert await confirm_failure(interpreted_crate, runner, printer)
    printer.function = real_crate.functions[-1]
    assert not await confirm_failure(real_crate, runner, printer)


async def test_a_precondition_in_an_attribute_prevents_refutation():
    assert await run_refuter(None, "#[verus_spec(requires x > 0)] fn f(x: u8) -> u8 { 9 / x }") == []


async def test_an_unassigned_ghost_result_is_noted_with_its_variable():
    code = """fn f(x: u8) -> (r: (u8, Ghost<int>)) ensures r.0 == x / 2, r.0 + r.1@ == x
    { let ghost mut rest = 0int; (x / 2, Ghost(rest)) }"""
    [note] = await run_refuter(None, code)
    assert "`r.0 + r.1@ == x` depends on the ghost variable `rest`" in note


def test_a_ghost_result_does_not_hide_a_false_clause_about_the_executable_result():
    _, failing = find_failing_run("fn f(x: u8) -> (r: (u8, Ghost<int>)) ensures r.1@ == 1, r.0 == 1 { (0, Ghost(0)) }")
    assert not failing.ghost_outputs and format_node(failing.failure.node) == "r.0 == 1"


async def test_a_nonterminating_loop_is_noted_with_its_input():
    [note] = await run_refuter(None, "fn f(n: u8) { let mut i = 0; while i < n { if i != 2 { i += 1; } } }")
    assert note.startswith("lib.rs:3:") and "may not terminate with n = 3" in note


async def test_the_cross_check_spends_no_steps_on_divergence(monkeypatch):
    checked_inputs = []
    monkeypatch.setattr(counterexample_search, "is_likely_divergent", lambda _, inputs: checked_inputs.append(inputs))
    code = "fn f(n: u32) { let mut i = n; while i > 0 { i -= 1; } }"
    crate = make_crate(code)
    assert await refuter.find_counterexample(SymbolTable(crate, None), crate.functions[-1], None) is None
    assert not checked_inputs
    assert await run_refuter(None, code) == [] and checked_inputs


@pytest.mark.parametrize(
    "code",
    [
        "fn wrong(x: u8) -> (r: u8) ensures r > 0 { x } fn f(x: u8) -> u8 { 9 / wrong(x) }",
        "fn f(x: u8) -> (r: u8) ensures exists|k: int| #[trigger] (k / 100) == r + 1 { 0 }",
        "fn f(x: u8) -> u8 requires forall|k: int| #[trigger] (k / 100) != x + 1 { 1 / x }",
        "struct P { n: u8 } impl P { #[verifier::type_invariant] spec fn ok(self) -> bool { self.n > 0 } }"
        "fn f(p: P) -> u8 { proof { use_type_invariant(&p); } 1 / p.n }",
    ],
)
def test_a_failure_that_depends_on_an_approximation_or_a_callee_is_discarded(code):
    interpreter, failing = find_failing_run(code)
    assert failing and not recheck_failure(interpreter, failing)


@pytest.mark.parametrize(("module", "fails"), [("a", False), ("b", True)])
@pytest.mark.parametrize("divisor", ["N", "Alias::new().n", "renamed()"])
def test_names_resolve_through_imports(module, fails, divisor):
    items = """pub const N: u8 = {0}; pub fn get() -> u8 {{ N }}
    pub struct S {{ pub n: u8 }} impl S {{ pub fn new() -> Self {{ S {{ n: get() }} }} }}"""
    code = f"""mod a {{ {items.format(1)} }} mod b {{ {items.format(0)} }}
    use {module}::{{N, S as Alias, get as renamed}}; fn f() -> u8 {{ 1 / {divisor} }}"""
    interpreter, failing = find_failing_run(code)
    assert bool(failing and recheck_failure(interpreter, failing)) is fails
    assert fails or interpreter.run_function({}).result == 1
