//! Euclid's loop: the spec function has the same value on the current pair as on the first.
use vstd::prelude::*;

verus! {

spec fn divisor(a: nat, b: nat) -> nat
    decreases b,
{
    if b == 0 { a } else { divisor(b, a % b) }
}

fn common_tick(first_period: u32, second_period: u32) -> (tick: u32)
    ensures
        tick == divisor(first_period as nat, second_period as nat),
{
    let mut tick = first_period;
    let mut rest = second_period;
    while rest != 0
        invariant
            divisor(tick as nat, rest as nat) == divisor(first_period as nat, second_period as nat),
        decreases rest,
    {
        let next = tick % rest;
        tick = rest;
        rest = next;
    }
    tick
}

} // verus!
