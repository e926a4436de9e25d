//! An opaque definition needs `reveal`; a recursive one on constants needs `compute`.
use vstd::prelude::*;

verus! {

spec fn doubled(times: nat) -> nat
    decreases times,
{
    if times == 0 { 1 } else { 2 * doubled((times - 1) as nat) }
}

#[verifier::opaque]
spec fn fee(amount: nat) -> nat {
    if amount < doubled(10) { amount } else { doubled(10) }
}

proof fn fee_is_capped(amount: nat)
    ensures
        fee(amount) <= 1024,
{
    reveal(fee);
    assert(doubled(10) == 1024) by (compute_only);
}

} // verus!
