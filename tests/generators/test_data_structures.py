"""Conjectures and steps for code on structs, trees, options and iterators. One Verus run confirms their shapes."""

import pytest

from tests.generators.programs import assert_functions_proved, build_crate
from verulaw.generators.induction.exploration import LemmaSearch
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import Problem, State
from verulaw.generators.rule_context import RuleContext
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.render import render_annotations
from verulaw.semantics.symbol_table import SymbolTable

AGES = """
struct Page { age: u8, id: u32 }
fn reset_ages(pages: &mut Vec<Page>)
    ensures forall|i: int| 0 <= i < final(pages).len() ==> (#[trigger] final(pages)[i]).age == 0,
{ for page in pages.iter_mut() { page.age = 0; } }
"""
LEVELS = """
enum Ladder { End, Rung { level: u8, above: Box<Ladder> } }
spec fn has_level(ladder: Ladder, member: u8) -> bool decreases ladder {
    match ladder { Ladder::End => false, Ladder::Rung { level, above } => level == member || has_level(*above, member) }
}
spec fn rises(ladder: Ladder, floor: int) -> bool decreases ladder {
    match ladder { Ladder::End => true, Ladder::Rung { level, above } => floor < level && rises(*above, level as int) }
}
fn is_missing(ladder: &Ladder, key: u8) -> (is_missing: bool)
    requires rises(*ladder, 0),
    ensures is_missing ==> !has_level(*ladder, key),
{ match ladder { Ladder::End => true, Ladder::Rung { level, .. } => key < *level } }
"""
UNDO = """
spec fn edit(text: Seq<u8>, keys: Seq<u8>, count: int) -> Option<Seq<u8>> decreases count {
    if count <= 0 { Some(text) } else { match edit(text, keys, count - 1) {
        Some(s) => if keys[count - 1] != 8 { Some(s.push(keys[count - 1])) } else if s.len() > 0 { Some(s.drop_last()) }
            else { None },
        None => None,
    } }
}
fn type_keys(text: &mut Vec<u8>, keys: &Vec<u8>) -> (is_valid: bool)
    ensures edit(old(text)@, keys@, keys.len() as int) == if is_valid { Some(final(text)@) } else { None },
{
    for i in 0..keys.len() { if keys[i] != 8 { text.push(keys[i]); } else if text.pop().is_none() { return false; } }
    true
}
"""
REPLIES = """
fn parse(size: u8) -> (reply: Result<Vec<u8>, u8>) ensures reply matches Ok(bytes) ==> bytes.len() == size { Err(0) }
enum Request { Ping, Batch(Vec<u8>) }
fn serve(request: &Request, size: u8) -> Result<u8, u8> {
    let header = parse(size)?;
    if let Request::Batch(items) = request { for i in 0..size { let byte = header[i as usize] ^ items[0]; } }
    Ok(0)
}
"""
PADDING = """
spec fn is_padding(text: Seq<u8>, count: int) -> bool { forall|i: int| 0 <= i < count ==> text[i] == 0 }
fn measure(text: &Vec<u8>) -> (rest: usize) ensures exists|n: int| is_padding(text@, n) && n + rest == text.len() {
    let mut skipped = 0;
    while skipped < text.len() && text[skipped] == 0 { skipped += 1; }
    text.len() - skipped
}
"""
HALVES = """
fn halve(v: &Vec<u8>) -> (halves: Vec<u8>) ensures halves@ == v@.map_values(|x: u8| x / 2) {
    let mut halves: Vec<u8> = Vec::new();
    for i in 0..v.len() { halves.push(v[i] / 2); }
    halves
}
"""
ROWS = """
fn wrap(v: &Vec<u8>) -> (rows: Vec<Vec<u8>>) ensures rows.deep_view().flatten() == v@ {
    let mut rows: Vec<Vec<u8>> = Vec::new();
    for i in 0..v.len() { rows.push(vec![v[i]]); }
    rows
}
"""
SETTINGS = """
spec fn apply(log: Seq<(u8, u8)>) -> Map<u8, u8> decreases log.len() {
    if log.len() == 0 { Map::empty() } else { apply(log.drop_last()).insert(log.last().0, log.last().1) }
}
fn is_set(log: &Vec<(u8, u8)>, key: u8) -> (is_set: bool) ensures is_set == apply(log@).contains_key(key) {
    let mut i = log.len();
    while i > 0 { i -= 1; if log[i].0 == key { return true; } }
    false
}
"""
SEATS = """
spec fn count_taken(seats: Seq<bool>) -> nat decreases seats.len() {
    if seats.len() == 0 { 0 } else { count_taken(seats.drop_last()) + if seats.last() { 1nat } else { 0 } }
}
fn check(seats: &Vec<bool>) requires forall|b: bool| seats@.contains(b) ==> !b, ensures count_taken(seats@) == 0 {}
"""
RUNS = """
fn interleave(a: &Vec<u8>, b: &Vec<u8>) -> (out: Vec<u8>)
    ensures out@.to_multiset() == a@.to_multiset().add(b@.to_multiset()),
{
    let (mut out, mut i, mut j) = (Vec::<u8>::new(), 0usize, 0usize);
    while i < a.len() || j < b.len() {
        if i < a.len() && (j == b.len() || a[i] % 2 == 0) { out.push(a[i]); i += 1; } else { out.push(b[j]); j += 1; }
    }
    out
}
"""
TALLY = """
struct Tally { odd: usize }
spec fn tally(s: Seq<u8>, n: int) -> Tally decreases n {
    if n <= 0 { Tally { odd: 0 } } else { Tally { odd: (tally(s, n - 1).odd + s[n - 1] % 2) as usize } }
}
fn count(v: &Vec<u8>) -> (result: Tally) ensures result == tally(v@, v.len() as int) {
    let mut odd: usize = 0;
    for i in 0..v.len() { odd += (v[i] % 2) as usize; }
    Tally { odd }
}
"""
DISTINCT = "fn count(v: &Vec<u8>) -> (n: usize) requires v@.no_duplicates() ensures n == v@.to_set().len() { v.len() }"


def generate_text(runner, program):
    crate = build_crate(program)
    context = RuleContext(Problem("", crate, crate.functions[-1], SymbolTable(crate, runner.vstd), None, None, None))
    invariants = InvariantSearch(context)
    pool = invariants.build_first_pool() + invariants.build_next_pool(State((), ()))
    lemmas = LemmaSearch(context, invariants.loops)
    lemmas.extend_lemmas(State((), ()), is_final_attempt=True)
    return "\n".join(annotation.text for annotation in (*pool, *lemmas.annotations))


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (AGES, ["0 <= i < it.index() ==> (#[trigger] after_borrow(*pages)[i]).age == 0"]),
        (LEVELS, ["floor < member", "assert(has_level(*ladder, key) == "]),
        (UNDO, ["->Some_0 =~= text@", "is None ==> edit(text1, keys, j) is None"]),
        (REPLIES, ["header.len() == size", "request is Batch", "items@ =~= request->Batch_0@"]),
        (PADDING, ["assert(is_padding(text@, skipped as int));"]),
        (HALVES, ["halves[k] == v[k] / 2"]),
        (ROWS, ["rows.deep_view().flatten() =~= v@.take(i as int)", ".lemma_flatten_push(rows.deep_view().last());"]),
        (SETTINGS, ["apply(log@.take(i as int)).contains_key(key) <==> apply(log@).contains_key(key)"]),
        (SEATS, ["lemma_count_taken_zero", "seats@.contains(#[trigger] seats[k])"]),
        (RUNS, ["a@.take(i as int).to_multiset().add(b@.take(j as int).to_multiset())"]),
        (TALLY, ["odd == tally(v@, i as int).odd"]),
        (DISTINCT, ["items.unique_seq_to_set();"]),
    ],
    ids="iter_mut member failure patterns witness mapped flatten remainder zero merge fields distinct".split(),
)
def test_the_rules_propose_the_needed_facts(runner, program, expected):
    text = generate_text(runner, program)
    assert [part for part in expected if part not in text] == []


@pytest.mark.parametrize(("negation", "repetition"), [("!(n > 0)", "n > 0"), ("!((n>0))", "(n > 0)")])
def test_generated_branches_on_one_condition_are_rendered_as_one_if_else(negation, repetition):
    crate = build_crate("proof fn f(n: int) {}")
    body, steps = crate.functions[0].body, []
    for order, (condition, call) in enumerate([("n > 0", "a();"), (negation, "b();"), (repetition, "c();")]):
        anchor = AnnotationKind.INSIDE, "lib.rs", body.start, body.end
        steps.append(Annotation(*anchor, call, Annotation(*anchor, f"if {condition} {{", None, order, "lemmas"), order))
    rendered = " ".join(render_annotations(crate, steps).files["lib.rs"].decode().split())
    assert "{ if n > 0 { a(); c(); } else { b(); } }" in rendered


@pytest.mark.verus
@pytest.mark.anyio
async def test_the_programs_are_proved(runner):
    await assert_functions_proved(runner, AGES + LEVELS, 2)
