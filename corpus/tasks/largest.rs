//! A loop with no invariant yet.
use vstd::prelude::*;

verus! {

pub fn largest(values: &Vec<u64>) -> (best: u64)
    requires
        values.len() > 0,
    ensures
        forall|k: int| 0 <= k < values.len() ==> values[k] <= best,
        exists|k: int| 0 <= k < values.len() && values[k] == best,
{
    let mut best = values[0];
    let mut i = 1;
    while i < values.len() {
        if values[i] > best {
            best = values[i];
        }
        i += 1;
    }
    best
}

} // verus!
