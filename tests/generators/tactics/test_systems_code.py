"""The tactics for byte layouts, trait axioms and refinement, checked by Verus on one crate."""

import pytest

from verulaw.events import Status
from verulaw.generators.rule_generator import RuleGenerator
from verulaw.project.load import build_memory_crate
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session

SOURCE = b"""use vstd::prelude::*;
verus_state_machines_macros::state_machine! { Journal {
    fields { pub entries: Seq<int> }
    transition! { record(entry: int) { update entries = pre.entries.push(entry); } }
} }
verus! {
proof fn is_step(pre: Journal::State, post: Journal::State, older: Seq<int>)
    requires pre.entries == older, post.entries == older + seq![7],
    ensures Journal::State::next(pre, post),
{
}

spec fn join(nibbles: Seq<u8>, at: int) -> u16 { (nibbles[at] as u16) << 8 | nibbles[at + 1] as u16 }
proof fn has_clear_high_bits(nibbles: Seq<u8>, at: int)
    requires forall|k: int| at <= k < at + 2 ==> nibbles[k] < 16,
    ensures join(nibbles, at) & 0xF0F0 == 0,
{
}

const TAG_END: usize = 6;
uninterp spec fn checksum(bytes: Seq<u8>) -> int;
proof fn keeps_tag(old_frame: Seq<u8>, frame: Seq<u8>)
    requires old_frame.len() == frame.len() >= 16, old_frame.subrange(2, 16) == frame.subrange(2, 16),
    ensures checksum(old_frame.subrange(4, TAG_END as int)) == checksum(frame.subrange(4, TAG_END as int)),
{
}

trait Ranked: Sized {
    spec fn precedes(self, other: Self) -> bool;
    proof fn lemma_irreflexive() ensures forall|item: Self| !#[trigger] item.precedes(item);
}
proof fn differs<R: Ranked>(first: R, second: R)
    requires first.precedes(second),
    ensures first != second,
{
}
}
"""


@pytest.mark.verus
async def test_each_function_is_proved_by_its_tactic(runner):
    crate = build_memory_crate({"lib.rs": SOURCE}, "lib.rs")
    report = await prove_modularly(crate, (), ["lib.rs"], Session(runner, generators=[RuleGenerator]))
    expected = ["Journal::show::record(", "by (bit_vector)", ".subrange(2, 16).subrange(", "R::lemma_irreflexive();"]
    assert [outcome.status for outcome in report.outcomes] == [Status.PROVED] * len(expected)
    assert [text for text, outcome in zip(expected, report.outcomes, strict=True) if text not in outcome.diff] == []
