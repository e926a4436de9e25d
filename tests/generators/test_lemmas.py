"""Lemma discovery: the conjectures without a solver, and their proofs in one Verus run."""

import pytest

from tests.generators.programs import build_context, build_crate
from verulaw.generators.induction.exploration import LemmaSearch
from verulaw.generators.protocol import State
from verulaw.generators.tactics.search import TacticSearch
from verulaw.proof.annotation import AnnotationKind
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session
from verulaw.semantics.premise_selection import collect_goal_symbols, select_lemmas
from verus_runner.model import Failure

BALANCES = """
spec fn total(s: Seq<u32>, n: int) -> int decreases n { if n <= 0 { 0 } else { total(s, n - 1) + s[n - 1] } }
fn target(v: &mut Vec<u32>, at: usize)
    requires at < old(v).len(),
    ensures total(final(v)@, final(v).len() as int) <= total(old(v)@, old(v).len() as int),
{ v[at] = 0; }
"""
PREFIXES = """
spec fn cost(s: Seq<u8>) -> nat decreases s.len() { if s.len() == 0 { 0 } else { s[0] as nat + cost(s.drop_first()) } }
fn target(v: &Vec<u8>, at: usize) -> (r: bool) ensures r ==> cost(v@.take(at + 1)) > 0 { at < v.len() && v[at] > 0 }
"""
MEMBERS = """
spec fn weight(s: Set<u8>) -> nat decreases s.len() {
    if s.len() == 0 { 0 } else { s.choose() as nat + weight(s.remove(s.choose())) }
}
fn target(Ghost(s): Ghost<Set<u8>>, x: u8) ensures weight(s.insert(x)) >= weight(s) {}
"""
TREES = """
enum Tree { Leaf, Fork(Box<Tree>, Box<Tree>) }
spec fn size(t: Tree) -> nat decreases t { match t { Tree::Leaf => 0, Tree::Fork(l, r) => size(*l) + 1 + size(*r) } }
spec fn spine(t: Tree) -> nat decreases t { match t { Tree::Leaf => 0, Tree::Fork(l, _) => spine(*l) + 1 } }
fn target(t: &Tree, n: u32) -> (r: u32) requires n == size(*t) ensures r >= spine(*t) { n }
"""
FILTER = """
spec fn evens(s: Seq<u8>) -> Seq<u8> decreases s.len() {
    if s.len() == 0 { seq![] } else if s.last() % 2 == 0 { evens(s.drop_last()).push(s.last()) }
    else { evens(s.drop_last()) }
}
fn target(v: &Vec<u8>) ensures evens(v@).len() < 9 {}
"""
LEVELS = """
enum Tree { Leaf, Fork(Box<Tree>, Box<Tree>) }
spec fn fits(t: Tree, levels: nat) -> bool decreases t {
    match t { Tree::Leaf => true, Tree::Fork(l, _) => levels > 0 && fits(*l, (levels - 1) as nat) }
}
spec fn spare(t: Tree, levels: nat) -> nat decreases t {
    match t { Tree::Leaf => levels, Tree::Fork(l, _) => spare(*l, (levels - 1) as nat) }
}
fn target(t: &Tree, n: u32) requires fits(*t, n as nat) ensures spare(*t, n as nat) <= n {}
"""
NEIGHBOURS = """
fn target(v: &Vec<u8>) requires forall|i: int| 0 <= i < v.len() - 1 ==> #[trigger] v[i] <= v[i + 1] {}
"""
RANKS = """
enum Tree { Leaf, Fork(Box<Tree>, u8, Box<Tree>) }
spec fn size(t: Tree) -> nat decreases t { match t { Tree::Leaf => 0, Tree::Fork(l, _, r) => size(*l) + 1 + size(*r) } }
spec fn rank(t: Tree, limit: int) -> nat decreases t {
    match t {
        Tree::Leaf => 0,
        Tree::Fork(l, key, r) => rank(*l, limit) + rank(*r, limit) + if key < limit { 1nat } else { 0 },
    }
}
spec fn within(t: Tree, low: int, high: int) -> bool decreases t {
    match t {
        Tree::Leaf => true,
        Tree::Fork(l, key, r) => low <= key <= high && within(*l, low, key - 1) && within(*r, key + 1, high),
    }
}
spec fn holds(t: Tree, x: u8) -> bool decreases t {
    match t { Tree::Leaf => false, Tree::Fork(l, key, r) => key == x || holds(*l, x) || holds(*r, x) }
}
fn target(t: &Tree) requires within(*t, 0, 9), !holds(*t, 5) ensures rank(*t, 5) < size(*t) {}
"""
CHAIN = """
struct Span { start: u32, end: u32 }
spec fn is_linked(s: Seq<Span>, i: int) -> bool { s[i].end == s[i].start + 2 && (i > 0 ==> s[i].start == s[i - 1].end) }
fn target(v: &Vec<Span>) requires forall|i: int| 0 <= i < v.len() ==> #[trigger] is_linked(v@, i) {}
"""
ORDER = """
trait Order<K> {
    spec fn precedes(&self, a: K, b: K) -> bool;
    proof fn lemma_asymmetric(&self, a: K, b: K) requires self.precedes(a, b) ensures !self.precedes(b, a);
}
uninterp spec fn rank(n: int) -> int;
proof fn lemma_step(n: int) ensures rank(n) == if n == 0 { 0 } else { rank(n - 1) + 2 } {}
fn target<O: Order<u8>>(order: &O) ensures order.precedes(1, 2), rank(3) == 6 {}
"""


def propose_lemmas(source, vstd=None, is_final_attempt=False):
    search = LemmaSearch(build_context(source, vstd, target_name="target"), [])
    search.extend_lemmas(State((), ()), is_final_attempt)
    return search


def get_text(search):
    return "\n".join(annotation.text for annotation in search.annotations)


@pytest.mark.verus  # for the types of vstd's methods; no solver runs
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("source", "expected_claim"),
    [
        (BALANCES, "total(s.update(index, value), n) == total(s, n) - s[index] + value,"),
        (BALANCES, "total(s, n) + s[n] <= total(s, upper),"),
        (BALANCES.replace("v[at] = 0;", "v.push(0);"), "#![trigger total(s, n), s.push(value)]"),
        (PREFIXES, "cost(s.take(index)) <= cost(s),"),
        (MEMBERS, "weight(s.insert(member)) == weight(s) + member,"),
        (TREES, "spine(t) <= size(t),"),
        (LEVELS, "fits(t, levels),"),
        (FILTER, "evens(s)[index] % 2 == 0,"),
        (NEIGHBOURS, "items[lower] <= items[upper],"),
    ],
    ids=["update", "monotonic", "push", "prefix", "set", "datatype", "unspecified", "elements", "neighbours"],
)
async def test_conjectures_a_lemma(runner, source, expected_claim):
    assert expected_claim in get_text(propose_lemmas(source, runner.vstd))


@pytest.mark.parametrize(
    ("condition", "expected_claim"),
    [
        ("limit <= low", "rank(t, limit) == 0"),
        ("high < limit", "rank(t, limit) == size(t)"),
        ("holds(t, member) ==> limit <= member", "rank(t, limit) == 0"),
    ],
)
def test_a_tree_function_is_known_beyond_the_keys(condition, expected_claim):
    lemmas = [annotation.text for annotation in propose_lemmas(RANKS).annotations]
    assert any(f"{condition}," in lemma and f"{expected_claim}," in lemma for lemma in lemmas)


@pytest.mark.parametrize(
    ("source", "expected_claim"),
    [
        (CHAIN, "v[upper].end == v[0].end + 2 * upper"),
        (CHAIN.replace("== s[i].start + 2", ">= s[i].start"), "v[lower].end <= v[upper].start"),
    ],
    ids=["closed_form", "order"],
)
def test_linked_neighbours_relate_distant_elements(source, expected_claim):
    assert expected_claim in get_text(propose_lemmas(source))


def test_an_existing_lemma_defers_new_ones():
    source = TREES + "proof fn lemma_sizes(t: Tree) ensures spine(t) <= size(t) {}"
    assert "proof fn" not in get_text(propose_lemmas(source))
    assert "lemma_sizes(t1);" in get_text(propose_lemmas(source))
    assert "proof fn" in get_text(propose_lemmas(source, is_final_attempt=True))


def test_a_failed_lemma_is_retried_once_and_then_removed():
    search = propose_lemmas(TREES)
    for is_retried in (True, False):
        items = [annotation for annotation in search.annotations if annotation.kind is AnnotationKind.ITEM]
        assert search.extend_lemmas(State((), (), dict.fromkeys(items, Failure.POSTCONDITION)), False) == is_retried
    assert search.annotations == ()


def test_a_lemma_is_quantified_unless_its_trigger_would_loop():
    text = get_text(propose_lemmas(ORDER))
    assert "assert forall|a: u8, b: u8| #[trigger] order.precedes(a, b) implies !order.precedes(b, a) by {" in text
    assert "lemma_step" not in text


def test_an_equational_lemma_rewrites_a_call_on_constants():
    source = ORDER.replace("fn target", "proof fn target")
    texts = {step.text for step in TacticSearch(build_context(source, target_name="target")).propose_initial_steps()}
    assert {f"lemma_step({n});" for n in range(4)} <= texts
    assert "lemma_step(-1);" not in texts


def test_premise_selection_follows_the_proofs_of_similar_contracts():
    context = build_context(
        """
        uninterp spec fn a(n: int) -> bool; uninterp spec fn b(n: int) -> bool; uninterp spec fn c(n: int) -> bool;
        proof fn lemma_used(n: int) ensures b(n) {}
        proof fn lemma_unused(n: int) ensures c(n) {}
        fn sibling() ensures a(1) { proof { lemma_used(1); } }
        fn target() ensures a(2) {}
        """,
        target_name="target",
    )
    symbol_table, target = context.symbol_table, context.function
    assert [f.name for f in select_lemmas(symbol_table, collect_goal_symbols(symbol_table, target), target)] == [
        "lemma_used"
    ]


@pytest.mark.verus
@pytest.mark.anyio
async def test_the_proof_keeps_only_the_lemmas_that_it_needs(runner):
    report = await prove_modularly(build_crate(BALANCES), [], ["lib.rs"], Session(runner, lambda event: None, 60, 1))
    assert report.is_complete
    [outcome] = report.outcomes
    assert "lemma_total_update_below" in outcome.diff
    assert "lemma_total_monotonic" not in outcome.diff
    assert "lemma_total_upper_bound" not in outcome.diff
