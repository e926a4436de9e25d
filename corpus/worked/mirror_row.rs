//! Two pointers that meet: relate them, and describe both finished ends and the untouched middle.
use vstd::prelude::*;

verus! {

fn mirror_row(pixels: &mut Vec<u32>)
    ensures
        final(pixels)@ == old(pixels)@.reverse(),
{
    let mut low = 0;
    let mut high = pixels.len();
    while high - low > 1
        invariant
            pixels.len() == old(pixels).len(),
            low <= high,
            low + high == pixels.len(),
            forall|k: int| low <= k < high ==> #[trigger] pixels[k] == old(pixels)[k],
            forall|k: int| 0 <= k < low || high <= k < pixels.len() ==> #[trigger] pixels[k] == old(pixels)[pixels.len() - 1 - k],
        decreases high - low,
    {
        high -= 1;
        let (left, right) = (pixels[low], pixels[high]);
        pixels.set(low, right);
        pixels.set(high, left);
        low += 1;
    }
    assert(pixels@ =~= old(pixels)@.reverse());
}

} // verus!
