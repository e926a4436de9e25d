//! A modular invariant: a counter that wraps equals the unwrapped count modulo the period.
use vstd::prelude::*;

verus! {

fn next_weekday(today: u8, days: u32) -> (weekday: u8)
    requires
        today < 7,
    ensures
        weekday == (today + days) % 7,
{
    let mut weekday = today;
    let mut left = days;
    while left > 0
        invariant
            left <= days,
            weekday == (today + days - left) % 7,
        decreases left,
    {
        weekday = if weekday == 6 { 0 } else { weekday + 1 };
        left -= 1;
    }
    weekday
}

} // verus!
