//! An array and an accumulator: a bound that grows with the counter rules out overflow.
use vstd::prelude::*;

verus! {

fn weekly_hours(days: &[u8; 7]) -> (hours: u8)
    requires
        forall|d: int| 0 <= d < 7 ==> days[d] <= 24,
    ensures
        hours <= 168,
{
    let mut hours: u8 = 0;
    for day in 0..7
        invariant
            forall|d: int| 0 <= d < 7 ==> days[d] <= 24,
            hours <= 24 * day,
    {
        hours += days[day];
    }
    hours
}

} // verus!
