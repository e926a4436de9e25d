//! Nested loops: the inner loop repeats all that the outer one knows, and adds its own row.
use vstd::prelude::*;

verus! {

fn seats_clash(seats: &Vec<u16>) -> (clash: bool)
    ensures
        clash == exists|a: int, b: int| 0 <= a < b < seats.len() && seats[a] == seats[b],
{
    for second in 0..seats.len()
        invariant
            forall|a: int, b: int| 0 <= a < b < second ==> seats[a] != seats[b],
    {
        for first in 0..second
            invariant
                second < seats.len(),
                forall|a: int| 0 <= a < first ==> seats[a] != seats[second as int],
        {
            if seats[first] == seats[second] {
                return true;
            }
        }
    }
    false
}

} // verus!
