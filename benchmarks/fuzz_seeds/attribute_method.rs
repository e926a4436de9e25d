#![cfg_attr(verus_keep_ghost, feature(proc_macro_hygiene))]
#[cfg(verus_keep_ghost)]
use vstd::prelude::*;

#[cfg_attr(verus_keep_ghost, verus_verify)]
pub struct Tank {
    pub litres: u32,
}

impl Tank {
    #[cfg_attr(verus_keep_ghost, verus_spec(
        requires
            old(self).litres >= buckets,
        ensures
            final(self).litres == old(self).litres - buckets,
    ))]
    pub fn drain(&mut self, buckets: u32) {
        #[cfg_attr(verus_keep_ghost, verus_spec(
            invariant
                self.litres == old(self).litres - bucket,
                old(self).litres >= buckets,
        ))]
        for bucket in 0..buckets {
            #[cfg(verus_keep_ghost)]
            proof! {
                assert(self.litres > 0);
            }
            self.litres -= 1;
        }
    }
}
