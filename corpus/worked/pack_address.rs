//! Shifts and masks: state the fact on the machine words and give it to `bit_vector`.
use vstd::prelude::*;

verus! {

fn pack_address(page: u32, offset: u32) -> (address: u32)
    requires
        page < 0x10_0000,
        offset < 0x1000,
    ensures
        address >> 12 == page,
        address & 0xfff == offset,
{
    assert((page << 12 | offset) >> 12 == page && (page << 12 | offset) & 0xfff == offset) by (bit_vector)
        requires
            page < 0x10_0000,
            offset < 0x1000;
    page << 12 | offset
}

} // verus!
