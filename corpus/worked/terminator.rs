//! A loop left by `break`: what is known afterwards goes in the loop's `ensures`.
use vstd::prelude::*;

verus! {

fn terminator(buffer: &[u8]) -> (length: usize)
    ensures
        length <= buffer.len(),
        length < buffer.len() ==> buffer[length as int] == 0,
        forall|k: int| 0 <= k < length ==> buffer[k] != 0,
{
    let mut length = 0;
    loop
        invariant
            length <= buffer.len(),
            forall|k: int| 0 <= k < length ==> buffer[k] != 0,
        ensures
            length < buffer.len() ==> buffer[length as int] == 0,
        decreases buffer.len() - length,
    {
        if length == buffer.len() || buffer[length] == 0 {
            break;
        }
        length += 1;
    }
    length
}

} // verus!
