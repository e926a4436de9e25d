//! A stride of two: tie the counter to the length of the output, and carry the precondition in.
use vstd::prelude::*;

verus! {

fn left_channel(stereo: &Vec<i16>) -> (left: Vec<i16>)
    requires
        stereo.len() % 2 == 0,
    ensures
        left.len() * 2 == stereo.len(),
        forall|k: int| 0 <= k < left.len() ==> #[trigger] left[k] == stereo[2 * k],
{
    let mut left: Vec<i16> = Vec::new();
    let mut i = 0;
    while i < stereo.len()
        invariant
            stereo.len() % 2 == 0,
            i <= stereo.len(),
            i == 2 * left.len(),
            forall|k: int| 0 <= k < left.len() ==> #[trigger] left[k] == stereo[2 * k],
        decreases stereo.len() - i,
    {
        left.push(stereo[i]);
        i += 2;
    }
    left
}

} // verus!
