"""Candidates in a crate with several modules name only what their target can see."""

import pytest

from verulaw.generators.invariants.search import InvariantSearch
from verulaw.generators.protocol import Problem
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.search import TacticSearch
from verulaw.project.load import build_memory_crate
from verulaw.project.targets import find_function
from verulaw.search.pipeline import prove_crate
from verulaw.search.session import Session
from verulaw.semantics.symbol_table import SymbolTable

SOURCE = b"""verus! {
mod device {
    pub struct Port { sent: u64, pub name: u8 }
    pub struct Packet { pub size: u64 }
    impl Port {
        pub closed spec fn is_open(&self) -> bool { self.sent < 9 }
        pub fn send(&mut self) requires old(self).is_open(), ensures final(self).is_open(), {}
    }
    pub uninterp spec fn wraps(packet: Packet, byte: u8) -> bool;
    #[verifier::external_body]
    pub fn wrap(byte: u8) -> (packet: Packet) ensures wraps(packet, byte), { unimplemented!() }
    pub trait Hidden { proof fn is_lawful() ensures true; }
    impl Hidden for Port { proof fn is_lawful() {} }
    pub trait Ordered {}
    pub proof fn is_total<T: Ordered>() ensures forall|x: T| #[trigger] is_ranked(x), {}
    pub uninterp spec fn is_ranked<T>(x: T) -> bool;
}
use device::{is_ranked, wrap, Packet, Port};
fn send_all(port: &mut Port, bytes: &Vec<u8>) -> (packets: Vec<Packet>)
    requires old(port).is_open(),
{
    let mut packets: Vec<Packet> = Vec::new();
    let mut i = 0;
    while i < bytes.len() {
        port.send();
        packets.push(wrap(bytes[i]));
        i += 1;
    }
    packets
}
proof fn rank_port(port: Port) ensures is_ranked(port), {}
}"""
MACHINE = b"""use vstd::prelude::*;
verus_state_machines_macros::state_machine! { Latch {
    fields { pub bits: u8 }
    #[invariant]
    pub fn is_even(&self) -> bool { self.bits & 1 == 0 }
    init! { reset() { init bits = 0; } }
    #[inductive(reset)]
    fn reset_inductive(post: Self) { assert(0u8 & 1 == 0) by (bit_vector); }
    transition! { shift() { update bits = pre.bits << 1; } }
    #[inductive(shift)]
    fn shift_inductive(pre: Self, post: Self) {}
} }
"""


def create_context(function_name):
    crate = build_memory_crate({"lib.rs": SOURCE}, "lib.rs")
    function = find_function(crate, "lib.rs", function_name)
    return RuleContext(Problem("", crate, function, SymbolTable(crate, None), None, None, None))


@pytest.fixture(scope="module")
def clauses():
    return [clause.text for clause in InvariantSearch(create_context("send_all")).build_first_pool()]


def test_no_clause_reads_a_struct_with_a_private_field(clauses):
    assert "port.is_open()" in clauses
    assert not any(".sent" in clause or ".name" in clause for clause in clauses)


def test_pushed_elements_keep_the_contract_of_their_call(clauses):
    assert any("k < packets.len() ==>" in clause and "wraps(packets[k], bytes[k])" in clause for clause in clauses)


def test_no_step_needs_a_trait_that_is_not_imported_or_not_implemented():
    steps = [step.text for step in TacticSearch(create_context("rank_port")).propose_initial_steps()]
    assert steps == ["assert(is_ranked(port));"]


@pytest.mark.verus
@pytest.mark.anyio
async def test_proves_a_state_machine_that_is_alone_in_its_module(runner):
    files = {"lib.rs": b"use vstd::prelude::*;\nmod latch;\nverus! { fn main() {} }\n", "latch.rs": MACHINE}
    crate = build_memory_crate(files, "lib.rs")
    report = await prove_crate(crate, [], ["latch.rs"], Session(runner))
    assert report.is_complete
    assert "bit_vector" in report.outcomes[0].diff
