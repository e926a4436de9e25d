//! A loop with two phases: the invariant has one case for each.
use vstd::prelude::*;

verus! {

fn charge_battery(minutes: u32) -> (level: u32)
    requires
        40 <= minutes <= 60,
    ensures
        level == minutes + 40,
{
    let mut level: u32 = 0;
    for minute in 0..minutes
        invariant
            minutes <= 60,
            minute <= 40 ==> level == 2 * minute,
            minute > 40 ==> level == minute + 40,
    {
        if level < 80 {
            level += 2;
        } else {
            level += 1;
        }
    }
    level
}

} // verus!
