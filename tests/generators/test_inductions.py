"""Laws, folds, continuations and inductions on a goal: what the rules propose without a solver, and whole proofs."""

import pytest

from tests.generators.programs import assert_functions_proved, build_context
from verulaw.generators.induction.exploration import LemmaSearch
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import State

pytestmark = [pytest.mark.verus, pytest.mark.anyio]  # for the types of vstd's methods

FRONT_DECODER = """
spec fn unescape(s: Seq<u8>) -> Seq<u8> decreases s.len() {
    if s.len() == 0 { Seq::empty() }
    else if s[0] == 3 && s.len() >= 2 { seq![s[1]] + unescape(s.skip(2)) }
    else { seq![s[0]] + unescape(s.skip(1)) }
}
"""
BACK_DECODER = """
spec fn unescape(s: Seq<u8>) -> Seq<u8> decreases s.len() {
    if s.len() == 0 { Seq::empty() }
    else if s.len() >= 2 && s[s.len() - 2] == 3 { unescape(s.take(s.len() - 2)).push((s.last() - 1) as u8) }
    else { unescape(s.drop_last()).push(s.last()) }
}
"""
ENCODER = """
fn escape(name: &[u8]) -> (out: Vec<u8>) ensures unescape(out@) == name@ {
    let mut out = Vec::new();
    for i in 0..name.len() { if name[i] == 3 { out.push(3); out.push(ESCAPED); } else { out.push(name[i]); } }
    out
}
"""
PAIR_DECODER = """
spec fn receive(s: Seq<u8>) -> (Seq<u8>, bool) decreases s.len() {
    if s.len() == 0 { (Seq::empty(), false) } else { (receive(s.drop_last()).0.push(s.last()), false) }
}
fn send(data: &[u8]) -> (out: Vec<u8>) ensures receive(out@) == (data@, false) {
    let mut out = Vec::new();
    for i in 0..data.len() { out.push(data[i]); }
    out
}
"""
LEFT_FOLD = """
spec fn run(ops: Seq<int>, total: int) -> Option<int> decreases ops.len() {
    if ops.len() == 0 { Some(total) } else if ops[0] > total { None } else { run(ops.skip(1), total - ops[0]) }
}
fn record(ops: &mut Vec<int>, op: int) ensures run(final(ops)@, 9) is Some { ops.push(op); }
"""
LOG_REPLAY = """
spec fn replay(base: Set<int>, log: Seq<int>) -> Set<int> decreases log.len() {
    if log.len() == 0 { base } else { replay(base, log.drop_last()).insert(log.last()) }
}
struct Store { base: Set<int>, log: Seq<int> }
proof fn compact(a: Store, b: Store, count: int)
    requires 0 <= count <= a.log.len(), b.base == replay(a.base, a.log.take(count)), b.log == a.log.skip(count),
    ensures replay(b.base, b.log) == replay(a.base, a.log),
{}
"""
STACK_MACHINE = """
spec fn evaluate(ops: Seq<bool>) -> Seq<bool> decreases ops.len() {
    if ops.len() == 0 { Seq::empty() } else { evaluate(ops.take(ops.len() - 1)).drop_last().push(ops.last()) }
}
fn emit(ops: &mut Vec<bool>) ensures evaluate(final(ops)@).last() { ops.push(true); }
"""
PREFIX = """
fn extend(out: &mut Vec<u8>) ensures old(out)@.is_prefix_of(final(out)@) { out.push(0); }
"""
QUORUM = """
proof fn count_votes(left: Set<int>, right: Set<int>, members: Set<int>)
    requires left.subset_of(members), right.subset_of(members), left.len() + right.len() > members.len(),
    ensures !left.disjoint(right),
{}
"""
LINKED_FLAGS = """
fn is_committed(log: &Vec<bool>, end: usize) -> (result: bool)
    requires end < log.len(), forall|i: int, j: int| 0 <= i && j == i + 1 && j < log.len() && log@[j] ==> log@[i],
    ensures result ==> forall|i: int| 0 <= i <= end ==> log@[i],
{ log[end] }
"""
CACHED_VALUE = """
enum Expression { Variable(int), Sum(Box<Expression>, Box<Expression>) }
spec fn uses(e: Expression, v: int) -> bool decreases e {
    match e { Expression::Variable(x) => x == v, Expression::Sum(a, b) => uses(*a, v) || uses(*b, v) }
}
spec fn value(e: Expression, env: Map<int, int>) -> int decreases e {
    match e { Expression::Variable(x) => env[x], Expression::Sum(a, b) => value(*a, env) + value(*b, env) }
}
struct Cache { expression: Expression, env: Map<int, int> }
proof fn assign(a: Cache, b: Cache, v: int)
    requires !uses(a.expression, v), b == (Cache { env: a.env.insert(v, 0), ..a }),
    ensures value(b.expression, b.env) == value(a.expression, a.env),
{}
"""


def join_texts(annotations):
    return "\n".join(annotation.text for annotation in annotations)


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [
        (
            FRONT_DECODER + ENCODER.replace("ESCAPED", "3"),
            "unescape(out@ + rest) =~= name@.take(i as int) + unescape(rest)",
        ),
        (BACK_DECODER + ENCODER.replace("ESCAPED", "4"), "==> out[out.len() - 1] != 3"),
        (PAIR_DECODER, "receive(out@).0 =~= data@.take(i as int)"),
    ],
    ids=["continuation", "lookbehind", "tuple"],
)
async def test_a_decoder_gives_an_invariant(runner, source, expected_text):
    search = InvariantSearch(build_context(source, runner.vstd))
    search.build_first_pool()
    assert expected_text in join_texts(search.build_next_pool(State((), ())))


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [
        (LEFT_FOLD, "run(ops.push(value), total) == (if run(ops, total) is Some {"),
        (LOG_REPLAY, "replay(replay(base, log.take(index)), log.skip(index))"),
        (STACK_MACHINE, "#[trigger] evaluate(ops1.push(last)) == (evaluate(ops1).drop_last().push(last))"),
        (PREFIX, "(#[trigger] s.subrange(0, j))[k] == #[trigger] s[k]"),
    ],
    ids=["left fold", "split", "push", "prefix"],
)
async def test_a_law_is_stated_without_samples(runner, source, expected_text):
    search = LemmaSearch(build_context(source, runner.vstd), [])
    search.extend_lemmas(State((), ()), is_final_attempt=False)
    assert expected_text in join_texts(search.annotations)


async def test_size_laws_that_prove_nothing_are_withdrawn(runner):
    search, offered = LemmaSearch(build_context(QUORUM, runner.vstd), []), []
    while search.extend_lemmas(State((), ()), is_final_attempt=False):
        offered.append(join_texts(search.annotations))
    assert ["disjoint" in text for text in offered] == [False, True, True]
    assert search.annotations == ()


async def test_goals_are_proved_by_their_own_induction(runner):
    await assert_functions_proved(runner, LINKED_FLAGS + CACHED_VALUE, 2)
