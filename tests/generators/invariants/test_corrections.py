"""Repair of the user's lemma calls and assertions after a change to the code."""

import pytest

from verulaw.events import Status
from verulaw.generators.invariants.stale_annotations import propose_corrections
from verulaw.generators.protocol import Problem, State
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.rule_generator import RuleGenerator
from verulaw.project.load import build_memory_crate
from verulaw.search.pipeline import prove_crate
from verulaw.search.session import Session
from verulaw.semantics.symbol_table import SymbolTable

SOURCE = b"""use vstd::prelude::*;
verus! {
pub uninterp spec fn fits(size: int, limit: int) -> bool;
pub uninterp spec fn is_stored(size: int) -> bool;
#[verifier::external_body]
proof fn lemma_stored(size: int, limit: int) requires fits(size, limit + 1), ensures is_stored(size + 1) {}

fn store(size: u8)
    requires fits(size as int, 65),
    ensures is_stored(size + 1),
{
    proof {
        lemma_stored(size as int, 32);
    }
    let spare: u8 = 64;
}

fn widen(size: u8)
    requires size <= 200,
{
    assert(size <= 100);
}
}
"""


@pytest.mark.verus
async def test_lemma_argument_is_corrected_in_place_and_an_assertion_is_not(runner):
    crate = build_memory_crate({"lib.rs": SOURCE}, "lib.rs")
    report = await prove_crate(crate, (), ["lib.rs"], Session(runner, generators=[RuleGenerator]))
    store, widen = report.outcomes
    assert report.changed_files["lib.rs"] == SOURCE.replace(b"int, 32", b"int, 64")
    assert (store.status, widen.status) == (Status.PROVED, Status.OPEN)
    assert any("`assert(size <= 200);` holds" in note for note in widen.notes)


def test_lemma_with_the_same_parameters_and_a_similar_name_is_a_correction():
    source = b"""verus! {
proof fn lemma_width16(at: int) ensures at + 16 > at {}
proof fn lemma_width8(at: int) ensures at + 8 > at {}
proof fn lemma_width4(at: nat) ensures at + 4 > at {}
proof fn unrelated(at: int) ensures at == at {}
proof fn target(at: int) { lemma_width16(at); }
}"""
    crate = build_memory_crate({"lib.rs": source}, "lib.rs")
    context = RuleContext(Problem("", crate, crate.functions[-1], SymbolTable(crate, None), None, None, None))
    texts = [step.text for step in propose_corrections(context, State((), ()))]
    assert texts == ["lemma_width8(at);", "lemma_width16(at + 1);", "lemma_width16(at - 1);"]
