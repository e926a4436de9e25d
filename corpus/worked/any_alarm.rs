//! A flag set just before `break`: what holds only while looping is an `invariant_except_break`.
use vstd::prelude::*;

verus! {

fn any_alarm(readings: &Vec<u32>, limit: u32) -> (alarm: bool)
    ensures
        alarm == exists|k: int| 0 <= k < readings.len() && readings[k] > limit,
{
    let mut alarm = false;
    let mut i = 0;
    while i < readings.len()
        invariant_except_break
            !alarm,
            forall|k: int| 0 <= k < i ==> readings[k] <= limit,
        ensures
            alarm == exists|k: int| 0 <= k < readings.len() && readings[k] > limit,
        decreases readings.len() - i,
    {
        if readings[i] > limit {
            alarm = true;
            break;
        }
        i += 1;
    }
    alarm
}

} // verus!
