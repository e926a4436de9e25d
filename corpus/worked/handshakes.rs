//! A polynomial invariant: multiply out the division, and give each product step to `nonlinear_arith`.
use vstd::prelude::*;

verus! {

fn handshakes(guests: u64) -> (count: u64)
    requires
        guests <= 100_000,
    ensures
        2 * count == guests * (guests - 1),
{
    let mut count: u64 = 0;
    let mut arrived: u64 = 0;
    while arrived < guests
        invariant
            arrived <= guests <= 100_000,
            count <= 100_000 * arrived,
            2 * count == arrived * (arrived - 1),
        decreases guests - arrived,
    {
        assert((arrived + 1) * arrived == arrived * (arrived - 1) + 2 * arrived) by (nonlinear_arith);
        count += arrived;
        arrived += 1;
    }
    count
}

} // verus!
