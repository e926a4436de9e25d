//! Division by subtraction: a conserved quantity, with distributivity for its step.
use vstd::prelude::*;

verus! {

fn fill_crates(bottles: u32, size: u32) -> (result: (u32, u32))
    requires
        size > 0,
    ensures
        result.0 * size + result.1 == bottles,
        result.1 < size,
{
    let mut crates: u32 = 0;
    let mut loose = bottles;
    while loose >= size
        invariant
            size > 0,
            crates + loose <= bottles,
            crates * size + loose == bottles,
        decreases loose,
    {
        assert((crates + 1) * size == crates * size + size) by (nonlinear_arith);
        loose -= size;
        crates += 1;
    }
    (crates, loose)
}

} // verus!
