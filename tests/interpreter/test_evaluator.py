"""The interpreter: expression semantics, recorded states and input generation."""

from random import Random

import anyio
import pytest

from verulaw.interpreter import FailureKind, Interpreter, Undefined, Unsupported
from verulaw.interpreter.constant_scaling import scale_down_constants
from verulaw.interpreter.coverage_guided_fuzzing import CoverageTarget, extend_coverage
from verulaw.limits import LIMITS
from verulaw.project.load import build_memory_crate
from verulaw.syntax import parse_expression, parse_type

DEFINITIONS = """
pub const LIMIT: u8 = 0x10;
enum Shape { Dot, Line(int), Box { w: int, h: int } }
struct Stack { items: Vec<u8>, room: usize }
impl Stack {
    spec fn view(&self) -> Seq<u8> { self.items@ }
    spec fn wf(&self) -> bool { &&& self@.len() < self.room &&& forall|i: int| 0 <= i < self@.len() ==> self@[i] > 40 }
}
spec fn area(s: Shape) -> int { match s { Shape::Box { w, h } => w * h, Shape::Line(n) if n < 0 => -1, _ => 0 } }
spec fn fib(n: nat) -> nat decreases n { if n < 2 { n } else { fib((n - 1) as nat) + fib((n - 2) as nat) } }
uninterp spec fn secret(n: int) -> int;
"""


def make_interpreter(code="fn f() {}"):
    crate = build_memory_crate({"lib.rs": f"verus! {{ {DEFINITIONS} {code} }}".encode()}, "lib.rs")
    return Interpreter(crate, crate.functions[-1])


def evaluate_text(text, **state):
    return make_interpreter().evaluate_expression(parse_expression(text), state)


def check_text(interpreter, text, states):
    return interpreter.check_condition(parse_expression(text), states)


@pytest.mark.parametrize(
    "text",
    [
        "-7 / 2 == -4 && -7 % 2 == 1 && 7 / -2 == -3",
        "LIMIT == 16 && u8::MAX == 255 && 300 as u8 == 44 && !0u8 == 255 && 129u8 << 1 == 2",
        "'a' as int == 97 && b'\\n' == 10 && \"a\\u{e9}\"@ =~= seq!['a', 'é']",
        "fib(80) == 23416728348467685",
        "area(Shape::Box { w: 2, h: 3 }) == 6 && area(Shape::Line(-5)) == -1 && area(Shape::Dot) == 0",
        "Some(3) matches Some(n) && n == 3",
        "Shape::Line(4) is Line && Shape::Line(4)->Line_0 == 4 && (1, 2).1 == 2",
        "a.filter(|x: int| x > 1).push(9).reverse() == seq![9, 2, 3] && a.take(1) + a.skip(1) == a",
        "a.to_multiset() == a.reverse().to_multiset() && a.to_set().insert(3).len() == 3",
        "Map::empty().insert(1, 2)[1] == 2 && Seq::new(3, |i: int| i * i).last() == 4 && pow2(5) == 32",
        "!(forall|i: int, j: int| 0 <= i < j < a.len() ==> a[i] < a[j])",
        "exists|j: int, i: int| 0 <= i && i + 1 < j && j < a.len() && a[i] > a[j]",
        "forall|x: int| a.contains(x) ==> 1 <= x <= 3",
        "(choose|i: int| 0 <= i < a.len() && a[i] == 2) == 2",
        "({ let a = 1; let a = a + 1; a }) == 2 && a.len() == 3",
    ],
)
def test_specifications_mean_what_verus_means(text):
    assert evaluate_text(text, a=(3, 1, 2)) is True


@pytest.mark.parametrize("text", ["a[3]", "a[-1]", "1int / 0", "a.subrange(2, 1)", "secret(1)", "-1 as nat"])
def test_unspecified_value_is_undefined_and_falsifies_a_candidate(text):
    with pytest.raises(Undefined):
        evaluate_text(text, a=(3, 1, 2))
    assert check_text(make_interpreter(), f"({text}) == ({text})", [{"a": (3, 1, 2)}]) is False


@pytest.mark.parametrize("text", ["missing > 0", "a.frobnicate()", "a * 99999999999 > 0", "1.5 > 1.0"])
def test_unsupported_expression_gives_no_verdict(text):
    with pytest.raises(Unsupported):
        evaluate_text(text, a=(1,))
    assert check_text(make_interpreter(), text, [{"a": (1,)}]) is None


def test_checking_stops_at_the_step_limit():
    interpreter = make_interpreter()
    assert check_text(interpreter, "fib(n) >= 0", [{"n": 10**9}]) is False
    assert check_text(interpreter, "fib(n) >= 0", [{"n": 7}, {"n": 10**9}]) is True


def test_quantifier_ranges_lose_no_instance():
    random, interpreter = Random(0), make_interpreter()
    for _ in range(150):
        shift, (first, second) = random.randint(-2, 2), random.choices(["<", "<="], k=2)
        low, high, total = random.randint(-3, 3), random.randint(-3, 6), random.randint(-4, 9)
        text = f"exists|j: int, i: int| low <= i && i + {shift} {first} j && j {second} high && i + j == total"
        pairs = ((i, j) for i in range(low, 20) for j in range(-20, high + (second == "<=")))
        expected = any(i + shift < j + (first == "<=") and i + j == total for i, j in pairs)
        assert (
            interpreter.evaluate_expression(parse_expression(text), {"low": low, "high": high, "total": total})
            is expected
        ), text


def test_visits_hold_the_variables_in_scope():
    interpreter = make_interpreter("""
    fn f(v: &mut Vec<u8>) {
        let ghost mut seen = 0int;
        for i in it: 0..v.len() { let i2 = v[i]; if i2 == 9 { break; } v.set(i, 0); proof { seen = seen + 1; } }
    }""")
    visits = interpreter.run_function({"v": (5, 6, 9)}).visits
    assert [(item.location, item.is_entry) for item in visits] == [
        ("head", True),
        *[("head", False)] * 2,
        ("break", False),
    ]
    assert visits[-1].state["v"] == (0, 0, 9) and "i2" not in visits[-1].state
    states = [item.state for item in interpreter.run_function({"v": (5, 6)}).visits]
    assert [item["i"] for item in states] == [0, 1, 2]
    assert check_text(interpreter, "seen == it.index() && v@.skip(i as int) == old(v)@.skip(i as int)", states)


def test_a_long_loop_keeps_its_ends_and_some_pairs():
    [run] = make_interpreter("fn f() { let mut i = 0; while i < 5000 { i += 1; } }").sample_runs()
    kept = [item.state["i"] for item in run.visits]
    assert len(kept) < 50 and kept[:2] == [0, 1] and kept[-2:] == [4999, 5000] and {1024, 1025} <= set(kept)


def test_calls_write_back_return_early_and_sample_trusted_results():
    interpreter = make_interpreter("""
    #[verifier::external_body] fn twice(x: u8) -> (r: u16) ensures r == 2 * x { unimplemented!() }
    impl Stack { fn pop(&mut self) -> Option<u8> { self.room += 1; self.items.pop() } }
    fn f(s: &mut Stack) -> Option<u16> { let top = s.pop()?; Some(twice(top)) }""")
    runs = interpreter.sample_runs()
    assert {run.result.variant for run in runs if not run.abort_reason} == {"Some", "None"}
    for run in (item for item in runs if not item.abort_reason):
        items = run.inputs["s"].get_field("items")
        assert run.exit_state["s"].get_field("items") == items[:-1] and run.result.field_values == tuple(
            2 * x for x in items[-1:]
        )


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("x + 200", FailureKind.OVERFLOW),
        ("let mut n = 0; n -= 1; n", FailureKind.OVERFLOW),
        ("vec![1][x as usize]", FailureKind.INDEX),
        ("1 / (x - 100)", FailureKind.DIVISION),
        ("small(x)", FailureKind.PRECONDITION),
        ("assert(x < 5); x", FailureKind.ASSERTION),
        ("0", FailureKind.POSTCONDITION),
        ("loop { }", FailureKind.STEP_LIMIT),
    ],
)
def test_failures_are_classified(body, kind):
    code = f"fn small(x: u8) -> u8 requires x < 5 {{ x }} fn f(x: u8) -> (r: u8) ensures r > 0 {{ {body} }}"
    assert make_interpreter(code).run_function({"x": 100}).failure.kind is kind


@pytest.mark.parametrize(
    "condition",
    [
        "a.len() == n && b.len() == n + 2 && n > 1",
        "a.len() > 3 && forall|i: int, j: int| 0 <= i < j < a.len() ==> a[i] < a[j]",
        "a.len() > 3 && forall|i: int| 0 <= i < a.len() ==> a[i] == 70 || a[i] == 80",
        "a.len() == 20 && a.len() % 2 == 0 && exists|i: int| 0 <= i < a.len() && a[i] == 1000 + n",
        "s.wf() && s@.len() > 2 && 500 <= n <= 600",
    ],
)
def test_samples_meet_conditions_that_chance_would_not(condition):
    interpreter, types = make_interpreter(), {"a": "&Vec<i32>", "b": "Seq<u8>", "n": "usize", "s": "Stack"}
    parameters = [(name, parse_type(kind)) for name, kind in types.items()]
    states = interpreter.sample_states(parameters, [parse_expression(condition)], 30)
    assert len(states) == 30 and check_text(interpreter, condition, states)


def test_runs_are_varied_and_the_same_every_time():
    code = "fn f(a: &[i32]) requires forall|i: int| 0 <= i < a.len() ==> -5000 <= a[i] <= 5000 { }"
    first, second = ([run.inputs["a"] for run in make_interpreter(code).sample_runs()] for _ in range(2))
    assert first == second and {len(item) for item in first} >= set(range(8))
    assert {-5000, -1, 0, 5000} <= {x for item in first for x in item}


def test_huge_fixed_arrays_give_no_runs_rather_than_fill_the_memory():
    assert make_interpreter("fn f(pages: [[[u64; 512]; 512]; 512]) { }").sample_runs() == []


@pytest.mark.parametrize(
    "body", ["let mut all = vec![&mut x]; *all[0] = 1;", "let r = &mut x; *r = 1;", "if let Some(n) = o { *n = 1; }"]
)
def test_writes_through_aliases_are_unsupported(body):
    [run, *_] = make_interpreter(
        f"fn f(mut x: u8, o: &mut Option<u8>) requires old(o) is Some {{ {body} }}"
    ).sample_runs()
    assert run.failure.kind is FailureKind.UNSUPPORTED


def test_contradictory_preconditions_give_no_runs():
    assert make_interpreter("fn f(n: u8) requires n > 3, n < 2 { }").sample_runs() == []


def test_inputs_are_directed_to_a_rare_path():
    interpreter = make_interpreter("""fn f(v: &Vec<u32>) -> u32 {
        let (mut hits, mut i) = (0, 1);
        while i < v.len() { if v[i] == v[i - 1] + 77 { hits += 1; } i += 1; }
        hits
    }""")
    [loop], plain = interpreter.function.body.find("loop"), interpreter.sample_runs()
    watch = CoverageTarget(["hits"], [(parse_expression("v[i] == v[i - 1] + 77"),)])

    def count_hitting_runs(runs):
        return sum(any(visit.state["hits"] for visit in run.visits) for run in runs)

    assert (
        count_hitting_runs(plain)
        < LIMITS.min_changing_runs
        <= count_hitting_runs(extend_coverage(interpreter, plain, {loop.start: watch}))
    )


def test_only_a_function_whose_runs_never_end_is_scaled_down():
    code = "fn f(x: u32) -> u32 {{ let mut i = 0; while i < {} {{ i += 1; }} i }}"
    large, small = make_interpreter(code.format("100_001")), make_interpreter(code.format("20"))
    assert scale_down_constants(small) is small
    assert {visit.state["i"] for run in scale_down_constants(large).sample_runs() for visit in run.visits} == set(
        range(10)
    )


@pytest.mark.anyio
async def test_a_thread_that_evaluates_ends_when_its_caller_is_cancelled():
    interpreter, expression = make_interpreter(), parse_expression("1 + 1")

    def evaluate_forever():
        while True:
            interpreter.evaluate_expression(expression, {})

    with anyio.move_on_after(0.05) as scope:
        await anyio.to_thread.run_sync(evaluate_forever)
    assert scope.cancelled_caught


@pytest.mark.parametrize(
    ("items", "call", "result"),
    [
        ((7, 8), "split_first()", "Some((7, seq![8]))"),
        ((), "split_first()", "None"),
        ((7, 8), "split_at_checked(2)", "Some((seq![7, 8], seq![]))"),
        ((7, 8), "split_at_checked(3)", "None"),
    ],
)
def test_a_slice_is_split_by_the_shared_definition(items, call, result):
    assert evaluate_text(f"items.{call} == {result}", items=items) is True
