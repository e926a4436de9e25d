//! Bisection: everything outside the window is decided, and the window shrinks.
use vstd::prelude::*;

verus! {

spec fn ascending(times: Seq<u64>) -> bool {
    forall|a: int, b: int| 0 <= a <= b < times.len() ==> times[a] <= times[b]
}

fn first_event_after(times: &[u64], now: u64) -> (at: usize)
    requires
        ascending(times@),
    ensures
        at <= times.len(),
        forall|k: int| 0 <= k < at ==> times[k] <= now,
        forall|k: int| at <= k < times.len() ==> times[k] > now,
{
    let mut low = 0;
    let mut high = times.len();
    while low < high
        invariant
            ascending(times@),
            low <= high <= times.len(),
            forall|k: int| 0 <= k < low ==> times[k] <= now,
            forall|k: int| high <= k < times.len() ==> times[k] > now,
        decreases high - low,
    {
        let middle = low + (high - low) / 2;
        if times[middle] <= now {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

} // verus!
