//! A `for` over an iterator: name it, say what it runs over, and use `it.index()` as the counter.
use vstd::prelude::*;

verus! {

fn heaviest_parcel(weights: &Vec<u32>) -> (most: u32)
    ensures
        forall|k: int| 0 <= k < weights.len() ==> weights[k] <= most,
        most == 0 || weights@.contains(most),
{
    let mut most: u32 = 0;
    for weight in it: weights.iter()
        invariant
            it.seq() == weights@.as_ref(),
            forall|k: int| 0 <= k < it.index() ==> weights[k] <= most,
            most == 0 || weights@.contains(most),
    {
        if *weight > most {
            most = *weight;
        }
    }
    most
}

} // verus!
