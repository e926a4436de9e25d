//! A loop that clears bits: `bit_vector` shows that the measure falls.
use vstd::prelude::*;

verus! {

fn count_flags(flags: u64) -> (count: u64)
    ensures
        count == 0 <==> flags == 0,
{
    let mut left = flags;
    let mut count: u64 = 0;
    while left != 0
        invariant
            count + left <= flags,
            count == 0 ==> left == flags,
        decreases left,
    {
        assert(left != 0 ==> left & sub(left, 1) < left) by (bit_vector);
        left = left & (left - 1);
        count += 1;
    }
    count
}

} // verus!
