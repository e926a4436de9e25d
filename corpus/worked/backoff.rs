//! Powers: vstd's `pow` is opaque, so its lemmas give the first value, the step and the bound.
use vstd::arithmetic::power::*;
use vstd::prelude::*;

verus! {

fn backoff(retries: u32) -> (delay: u64)
    requires
        pow(3, retries as nat) <= u64::MAX,
    ensures
        delay == pow(3, retries as nat),
{
    let mut delay: u64 = 1;
    proof {
        lemma_pow0(3);
    }
    for done in 0..retries
        invariant
            pow(3, retries as nat) <= u64::MAX,
            delay == pow(3, done as nat),
    {
        proof {
            lemma_pow1(3);
            lemma_pow_adds(3, done as nat, 1);
            lemma_pow_increases(3, (done + 1) as nat, retries as nat);
        }
        delay *= 3;
    }
    delay
}

} // verus!
