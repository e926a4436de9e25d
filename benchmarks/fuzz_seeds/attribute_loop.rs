#![feature(proc_macro_hygiene)]
use vstd::prelude::*;

verus! {

proof fn lemma_double(count: int)
    ensures
        (count + 1) * 2 == count * 2 + 2,
{
}

} // verus!

#[verus_spec(wheels =>
    requires
        bicycles < 1000,
    ensures
        wheels == bicycles * 2,
)]
pub fn count_wheels(bicycles: u32) -> u32 {
    let mut wheels = 0;
    let mut index = 0;
    #[verus_spec(
        invariant
            index <= bicycles < 1000,
            wheels == index * 2,
        decreases bicycles - index,
    )]
    while index < bicycles {
        proof_decl! {
            let ghost previous = index;
        }
        proof! {
            lemma_double(previous as int);
        }
        wheels += 2;
        index += 1;
    }
    wheels
}
