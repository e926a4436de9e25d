//! An update in place: say what the prefix has become, and that the suffix is as it was.
use vstd::prelude::*;

verus! {

spec fn clipped(sample: i16, limit: i16) -> i16 {
    if sample > limit { limit } else { sample }
}

fn clip_samples(samples: &mut Vec<i16>, limit: i16)
    ensures
        final(samples).len() == old(samples).len(),
        forall|k: int| 0 <= k < old(samples).len() ==> #[trigger] final(samples)[k] == clipped(old(samples)[k], limit),
{
    let mut i = 0;
    while i < samples.len()
        invariant
            samples.len() == old(samples).len(),
            forall|k: int| 0 <= k < i && k < samples.len() ==> #[trigger] samples[k] == clipped(old(samples)[k], limit),
            forall|k: int| i <= k < samples.len() ==> #[trigger] samples[k] == old(samples)[k],
        decreases samples.len() - i,
    {
        if samples[i] > limit {
            samples.set(i, limit);
        }
        i += 1;
    }
}

} // verus!
