//! A spec that recurses from the front: the accumulator and the function of the rest make up the whole.
use vstd::prelude::*;

verus! {

spec fn mixed(seed: u32, bytes: Seq<u8>) -> u32
    decreases bytes.len(),
{
    if bytes.len() == 0 { seed } else { mixed(((seed * 31 + bytes[0]) % 65521) as u32, bytes.drop_first()) }
}

fn checksum(bytes: &[u8]) -> (sum: u32)
    ensures
        sum == mixed(1, bytes@),
{
    let mut sum: u32 = 1;
    let mut i = 0;
    assert(bytes@.skip(0) =~= bytes@);
    while i < bytes.len()
        invariant
            i <= bytes.len(),
            sum < 65521,
            mixed(sum, bytes@.skip(i as int)) == mixed(1, bytes@),
        decreases bytes.len() - i,
    {
        assert(bytes@.skip(i as int).drop_first() =~= bytes@.skip(i + 1));
        sum = (sum * 31 + bytes[i] as u32) % 65521;
        i += 1;
    }
    sum
}

} // verus!
