"""The tactics for code that has other proofs around it: reused steps, callees' contracts and conversions to sets."""

import pytest

from verulaw.events import Status
from verulaw.generators.protocol import Problem
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.rule_generator import RuleGenerator
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.existing_steps import collect_existing_steps, instantiate_step
from verulaw.generators.tactics.hypotheses import collect_hypotheses
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.project.load import build_memory_crate
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import format_node, parse_expression
from verulaw.syntax.printer import format_condition

SOURCE = b"""use vstd::prelude::*;
verus! {
spec fn to_offsets(ports: Seq<u16>) -> Set<int> { ports.map_values(|port: u16| port - 1024).to_set() }
fn list_default_ports(is_open: bool) -> (ports: Vec<u16>)
    ensures to_offsets(ports@) == (if is_open { set![0int] } else { Set::empty() }),
{
    let mut ports = Vec::new();
    if is_open { ports.push(1024); }
    ports
}

proof fn flattens_one_group<T>()
    ensures forall|group: Set<T>| #[trigger] set![group].flatten() == group,
{
}

uninterp spec fn checksum(version: nat) -> int;
spec fn is_recent(version: nat, newest: nat) -> bool { version <= newest <= version + 8 }
proof fn finds_snapshot(versions: Map<int, nat>, sums: Map<int, int>, newest: nat)
    requires
        sums.contains_key(3),
        forall|replica: int| #[trigger] sums.contains_key(replica)
            ==> sums[replica] == checksum(versions[replica]) && versions[replica] == newest,
    ensures exists|version: nat| #[trigger] is_recent(version, newest) && sums[3] == checksum(version),
{
}
}
"""
DECLARATIONS = """
enum Slot { Free, Held { owner: int } }
struct Table { slots: Seq<Slot>, epoch: int }
uninterp spec fn is_leased(owner: int, epoch: int) -> bool;
proof fn lemma_lease(owner: int, epoch: int) ensures is_leased(owner, epoch) {}
fn probe(key: u8) -> (found: (bool, u8)) ensures found.0 == (key > 4), found.1 <= key { (key > 4, 0) }
fn lookup(key: u8) -> (found: Option<u8>) ensures found is Some ==> found.unwrap() < key { None }
fn charge(amount: Ghost<int>) -> (paid: u8) ensures paid == amount@ { 0 }
"""


def create_context(source):
    crate = build_memory_crate({"lib.rs": f"verus! {{{DECLARATIONS}{source}}}".encode()}, "lib.rs")
    return RuleContext(Problem("t", crate, crate.functions[-1], SymbolTable(crate, None), None, None, None))


@pytest.mark.verus
async def test_each_function_is_proved_by_its_tactic(runner):
    crate = build_memory_crate({"lib.rs": SOURCE}, "lib.rs")
    report = await prove_modularly(crate, (), ["lib.rs"], Session(runner, generators=[RuleGenerator]))
    assert [outcome.status for outcome in report.outcomes] == [Status.PROVED] * 3


def test_steps_of_other_proofs_are_stated_with_the_targets_variables():
    context = create_context("""
        fn renew(table: &mut Table, index: usize) {
            let ghost before = *table;
            table.epoch = 0;
            proof {
                match table.slots[index as int] {
                    Slot::Held { owner } => lemma_lease(owner, before.epoch),
                    _ => { assert_seqs_equal!(table.slots == before.slots); },
                }
            }
        }
        fn target(leases: &mut Table, position: usize, is_forced: bool) {}
    """)
    shared, scope = TacticContext(context), context.scopes.parameters
    terms = [term for step in collect_existing_steps(shared) for term in instantiate_step(shared, step, scope)]
    assert list(map(format_node, terms)) == [
        "lemma_lease(leases.slots[position as int]->Held_owner, old(leases).epoch)",
        "leases.slots =~= old(leases).slots",
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("let (is_large, _) = probe(key); {}", ["is_large == (key > 4)"]),
        ("match lookup(key) { Some(value) => {}, None => return }", ["value < key"]),
        ("let paid = charge(Ghost(table.epoch)); {}", ["paid == table.epoch"]),
        ("if let Slot::Held { owner } = slot {}", ["slot is Held", "owner == slot->Held_owner"]),
    ],
)
def test_hypotheses_include_the_facts_of_calls_and_patterns(body, expected):
    context = create_context(
        f"fn target(table: &mut Table, slot: Slot, key: u8) requires old(table).epoch > 0 {{ {body} }}"
    )
    point = InsertionPoint.at_end(context.function.body.find("block")[1])
    hypotheses = [format_node(formula) for formula, _ in collect_hypotheses(context, point, ())]
    assert hypotheses == ["table.epoch > 0", *expected]


def test_a_negated_variant_test_does_not_absorb_the_block_after_it():
    assert format_condition(parse_expression("slot !is Free")) == "(slot !is Free)"


def test_a_type_without_its_arguments_is_not_written():
    shared = TacticContext(create_context("enum Reply<T> { Value(T) } fn target() {}"))
    terms = map(parse_expression, ("|reply: Reply<u8>| true", "|reply: Reply| true", "|slot: Slot| true"))
    assert list(map(shared.can_write_term, terms)) == [True, False, True]
