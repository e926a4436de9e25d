//! A quantified fact about bits: fix the variable with `assert forall`, then use `bit_vector`.
use vstd::prelude::*;

verus! {

spec fn allowed(rights: u32, bit: u32) -> bool {
    (rights >> bit) & 1 == 1
}

proof fn grant_keeps_others(rights: u32, granted: u32)
    requires
        granted < 32,
    ensures
        forall|bit: u32| bit < 32 && bit != granted ==> #[trigger] allowed(rights | (1u32 << granted), bit) == allowed(rights, bit),
{
    assert forall|bit: u32| bit < 32 && bit != granted implies #[trigger] allowed(rights | (1u32 << granted), bit) == allowed(rights, bit) by {
        assert(((rights | (1u32 << granted)) >> bit) & 1 == (rights >> bit) & 1) by (bit_vector)
            requires
                bit < 32,
                granted < 32,
                bit != granted;
    }
}

} // verus!
