//! Division and remainder by a variable: call vstd's arithmetic lemmas by their full paths.
use vstd::prelude::*;

verus! {

fn round_down(size: u64, block: u64) -> (rounded: u64)
    requires
        block > 0,
    ensures
        rounded % block == 0,
        rounded <= size < rounded + block,
{
    proof {
        vstd::arithmetic::div_mod::lemma_fundamental_div_mod(size as int, block as int);
        vstd::arithmetic::div_mod::lemma_mod_multiples_basic(size as int / block as int, block as int);
        vstd::arithmetic::mul::lemma_mul_is_commutative(block as int, size as int / block as int);
    }
    size / block * block
}

} // verus!
