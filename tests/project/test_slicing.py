import pytest

from verulaw.project.edits import EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.project.slicing import compute_slice_edits
from verulaw.project.targets import find_function
from verus_runner import Failure, Verdict

LIB = b"""use vstd::prelude::*;
mod parts;
use parts::{Colour::{self, *}, Gone, Meter as Gauge, gone, LIMIT, Sized2, facts, odd_steps, evens};
verus! {
broadcast use facts;

/// Documents something that goes.
fn unrelated(x: u8) -> u8 { let mut i = 0; while i < 3 { i += 1; } gone(); x + 1 }

fn target(g: &Gauge) -> (r: u8)
    ensures r < 100,
{
    let c = Red;
    let digits = evens();
    proof { use_type_invariant(g); parts::squares(2); }
    assert(parts::hidden(3) > 0);
    assert(g@ == g[g@]);
    if g.size() < LIMIT { g.read() } else { 0 }
}

pub proof fn even_steps(n: nat) decreases n { if n > 0 { odd_steps(n); } }
/** Last in its block. */
struct Tail;
/// Documents an import that goes.
use parts::gone as vanished;
}
"""
PARTS = b"""use vstd::prelude::*;
verus! {
pub enum Colour { Red, Green }
pub struct Gone;
impl Gone { pub fn read(&self) -> u8 { 255 + 1 } }
impl View for Gone { type V = int; open spec fn view(&self) -> int { 0 } }
pub struct Meter { level: u8 }
impl Meter {
    pub closed spec fn view(&self) -> int { self.level as int }
    pub open spec fn spec_index(&self, at: int) -> int { at }
    #[verifier::type_invariant]
    pub closed spec fn sound(self) -> bool { self.level < 100 }
    pub fn read(&self) -> (r: u8) ensures r < 100 { only_in_a_body(); self.level }
    pub fn spare(&self) {}
}
pub trait Sized2 { fn size(&self) -> u8 { assert(false); 1 } }
impl Sized2 for Meter {}
pub fn gone() {}
fn only_in_a_body() {}
pub const fn limit() -> u8 { 7 }
#[verifier::external_body]
pub exec const LIMIT: u8 ensures true { limit() }
pub fn evens() -> impl Copy { 2u8 }
pub uninterp spec fn hidden(n: int) -> int;
pub broadcast proof fn positive(n: int) ensures #[trigger] hidden(n) > 0 {}
pub broadcast group facts { positive }
pub proof fn squares(n: int) by (nonlinear_arith) ensures n * n > 0 {}
pub proof fn asked_for(n: nat) decreases n { asked_for(n); }
pub proof fn odd_steps(n: nat) decreases n { if n > 0 { crate::even_steps((n - 1) as nat); } }
}
"""
CRATE = build_memory_crate({"lib.rs": LIB, "parts.rs": PARTS}, "lib.rs")


def slice_crate(name, *mentioned):
    function = find_function(CRATE, "lib.rs", name)
    edits = compute_slice_edits(CRATE, function, mentioned)
    span = function.node
    assert not [edit for edit in edits if edit.file == "lib.rs" and edit.start < span.end and span.start < edit.end]
    return EditedFiles(CRATE.files, edits).files


def test_unreachable_items_are_deleted():
    text = b"".join(slice_crate("target").values())
    for name in (b"unrelated", b"Documents", b"Last", b"Gone", b"gone", b"spare", b"only_in_a_body", b"asked_for"):
        assert name not in text
    assert b"asked_for" in slice_crate("target", "asked_for")["parts.rs"]


@pytest.mark.verus
async def test_the_failures_of_other_functions_are_gone(runner):
    result = await runner.verify(CRATE.build_job(slice_crate("target", "asked_for"), timeout=60))
    assert result.verdict is Verdict.VERIFIED, [error.rendered for error in result.errors]


@pytest.mark.verus
async def test_mutual_recursion_keeps_its_termination_obligation(runner):
    result = await runner.verify(CRATE.build_job(slice_crate("even_steps"), timeout=60))
    assert [error.failure for error in result.errors] == [Failure.TERMINATION]


def test_stub_keeps_call_style_headers():
    source = b"verus! { fn callee(x: u8) { requires(positive(x)); helper(); } fn target() { callee(1); }\n"
    crate = build_memory_crate(
        {"lib.rs": source + b"spec fn positive(x: u8) -> bool { x > 0 } fn helper() {} }"}, "lib.rs"
    )
    text = EditedFiles(crate.files, compute_slice_edits(crate, find_function(crate, "lib.rs", "target"), ())).files[
        "lib.rs"
    ]
    assert b"{ requires(positive(x)); unimplemented!() }" in text
    assert (b"fn positive" in text, b"helper" in text) == (True, False)


GENERATED = b"""use vstd::prelude::*;
mod machines {
    use vstd::prelude::*;
    verus_state_machines_macros::state_machine! { Door {
        fields { pub is_open: bool }
        #[invariant] pub fn is_consistent(&self) -> bool { true }
        transition! { open() { update is_open = true; } }
        #[inductive(open)] fn open_inductive(pre: Self, post: Self) { assert(false); }
        transition! { slam() { update is_open = false; } }
        #[inductive(slam)] fn slam_inductive(pre: Self, post: Self) {}
    } }
    verus_state_machines_macros::state_machine! { Lamp { fields { pub is_lit: bool } } }
    verus_state_machines_macros::state_machine! { Pump { fields { pub rate: nat } } }
}
use machines::{Door, Lamp::State as Light, Pump};
macro_rules! record {
    (struct $name:ident) => { verus! {
        struct $name;
        impl $name {
            spec fn size(self) -> int { 1 }
            proof fn lemma_size(self) ensures self.size() == 1 { assert(false); }
        }
    } };
}
record!(struct Kept);
record!(struct Unused);
verus! {
proof fn target(door: Door::State, light: Light, kept: Kept)
    ensures kept.size() == 1, Door::State::open(door, door) ==> door.is_open {}
}
"""


@pytest.mark.verus
async def test_state_machines_and_macro_invocations_are_sliced(runner):
    crate = build_memory_crate({"lib.rs": GENERATED}, "lib.rs")
    files = EditedFiles(crate.files, compute_slice_edits(crate, find_function(crate, "lib.rs", "target"), ())).files
    assert [name for name in (b"Pump", b"Unused", b"slam") if name in files["lib.rs"]] == []
    result = await runner.verify(crate.build_job(files, timeout=60))
    assert result.verdict is Verdict.VERIFIED, [error.rendered for error in result.errors]
