"""Enumerated equalities, and the steps for collections, literals and constructors that need no search."""

import pytest

from tests.generators.programs import build_crate
from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import Problem
from verulaw.generators.rule_context import RuleContext
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session
from verulaw.semantics.symbol_table import SymbolTable

DIGITS = """
spec fn digits(n: nat) -> Seq<u8> decreases n {
    if n == 0 { Seq::empty() } else { seq![(n % 10) as u8] + digits(n / 10) }
}
fn write_digits(number: u32, text: &mut Vec<u8>)
    ensures final(text)@ == old(text)@ + digits(number as nat),
{
    let mut rest = number;
    while rest > 0 {
        text.push((rest % 10) as u8);
        rest = rest / 10;
    }
}
"""
DISCARD = """
fn discard_above(stack: &mut Vec<u8>, depth: usize)
    ensures final(stack)@.is_prefix_of(old(stack)@),
{
    while stack.len() > depth {
        stack.pop();
    }
}
"""
PORTS = """
fn collect_ports(ports: &Vec<u16>) -> (open: std::collections::HashSet<u16>)
    ensures open@ == ports@.to_set(),
{
    let mut open = std::collections::HashSet::<u16>::new();
    let mut i = 0;
    while i < ports.len() {
        open.insert(ports[i]);
        i += 1;
    }
    open
}
"""
UNSUBSCRIBE = """
fn unsubscribe(ids: &mut Vec<u32>, index: usize) -> (id: u32)
    requires index < old(ids).len(), old(ids)@.no_duplicates(),
    ensures final(ids)@.to_set() == old(ids)@.to_set().remove(id),
{
    ids.swap_remove(index)
}
"""
EXCHANGE = """
fn exchange_ends(items: &mut Vec<u32>)
    requires old(items).len() > 1,
    ensures final(items)@.to_multiset() == old(items)@.to_multiset(),
{
    let last = items.len() - 1;
    let (a, b) = (items[0], items[last]);
    items[0] = b;
    items[last] = a;
}
"""
VERBS = """
fn get_verb(is_read: bool) -> (verb: &'static str)
    ensures is_read <==> verb@ == "GET"@,
{
    if is_read { "GET" } else { "PUT" }
}
"""
OPAQUE = """
#[verifier::opaque]
spec fn is_small(x: u8) -> bool { x < 9 }
spec fn all_small(s: Seq<u8>) -> bool { forall|k: int| 0 <= k < s.len() ==> is_small(#[trigger] s[k]) }
fn build_ones(count: usize) -> (ones: Vec<u8>)
    ensures all_small(ones@),
{
    let mut ones = Vec::new();
    while ones.len() < count {
        ones.push(1);
    }
    ones
}
"""
SORTED_LIST = """
enum List { Nil, Cons(u8, Box<List>) }
spec fn members(list: List) -> Set<u8> decreases list {
    match list { List::Nil => Set::empty(), List::Cons(x, rest) => members(*rest).insert(x) }
}
spec fn is_sorted(list: List) -> bool decreases list {
    match list {
        List::Nil => true,
        List::Cons(x, rest) => is_sorted(*rest) && forall|y: u8| #[trigger] members(*rest).contains(y) ==> x < y,
    }
}
fn is_below_head(list: &List, key: u8) -> (is_below: bool)
    requires is_sorted(*list),
    ensures is_below ==> !members(*list).contains(key),
{
    match list { List::Nil => true, List::Cons(head, tail) => key < *head }
}
"""


def generate_texts(runner, text, rule_id):
    crate = build_crate(text)
    problem = Problem("", crate, crate.functions[-1], SymbolTable(crate, runner.vstd), None, None, None)
    pool = InvariantSearch(RuleContext(problem)).build_first_pool()
    return [annotation.text for annotation in pool if annotation.origin == rule_id]


@pytest.mark.parametrize(
    ("program", "rule_id", "expected"),
    [
        (DIGITS, "enumerated", "text@ + digits(rest as nat) =~= old(text)@ + digits(number as nat)"),
        (DISCARD, "enumerated", "stack@ =~= old(stack)@.take(stack.len() as int)"),
        (PORTS, "enumerated", "open@.union(ports@.skip(i as int).to_set()) == ports@.to_set()"),
        (UNSUBSCRIBE, "pushes", "assert(index < ids.len() ==> ids[index as int] == ids_before_swap_remove.last());"),
        (UNSUBSCRIBE, "pushes", "id: u32"),
        (EXCHANGE, "collections", "broadcast use vstd::seq_lib::to_multiset_update;"),
        (VERBS, "string literals", 'reveal_strlit("PUT");'),
        (OPAQUE, "reveal", "reveal(is_small);"),
        (SORTED_LIST, "constructors", "assert(members(**tail).contains(key) ==> *head < key);"),
    ],
    ids=lambda value: value.strip().partition("(")[0][:30],
)
def test_each_rule_proposes_its_annotation(runner, program, rule_id, expected):
    assert expected in generate_texts(runner, program, rule_id)


def test_no_collection_step_is_proposed_unless_the_specification_observes_membership(runner):
    program = EXCHANGE.replace(".to_multiset()", ".len()")
    assert generate_texts(runner, program, "collections") == generate_texts(runner, program, "pushes") == []


@pytest.mark.verus
@pytest.mark.anyio
@pytest.mark.parametrize("program", [DIGITS, UNSUBSCRIBE, SORTED_LIST], ids=["conserved", "tail", "constructor"])
async def test_the_program_is_proved(runner, program):
    crate = build_crate(program)
    report = await prove_modularly(crate, crate.functions[-1:], (), Session(runner))
    assert [outcome.status for outcome in report.outcomes] == ["proved"]
