//! Induction on a number: call the lemma on the predecessor, and expand the product.
use vstd::prelude::*;

verus! {

spec fn cans(layers: nat) -> nat
    decreases layers,
{
    if layers == 0 { 0 } else { cans((layers - 1) as nat) + 2 * layers }
}

proof fn stacked_cans(layers: nat)
    ensures
        cans(layers) == layers * (layers + 1),
    decreases layers,
{
    if layers > 0 {
        stacked_cans((layers - 1) as nat);
        assert(layers * (layers + 1) == (layers - 1) * layers + 2 * layers) by (nonlinear_arith);
    }
}

} // verus!
