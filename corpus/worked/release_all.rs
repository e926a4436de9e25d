//! A loop in a `&mut self` method: carry the fields that stay the same, and rebuild `wf()` at the end.
use vstd::prelude::*;

verus! {

struct Pool {
    busy: Vec<bool>,
    capacity: usize,
    generation: u64,
}

impl Pool {
    spec fn wf(&self) -> bool {
        self.busy.len() == self.capacity
    }

    spec fn is_free(&self, slot: int) -> bool {
        !self.busy[slot]
    }

    fn release_all(&mut self)
        requires
            old(self).wf(),
        ensures
            final(self).wf(),
            final(self).capacity == old(self).capacity,
            final(self).generation == old(self).generation,
            forall|slot: int| 0 <= slot < old(self).capacity ==> final(self).is_free(slot),
    {
        let mut slot = 0;
        while slot < self.capacity
            invariant
                self.wf(),
                self.capacity == old(self).capacity,
                self.generation == old(self).generation,
                slot <= self.capacity,
                forall|k: int| 0 <= k < slot ==> !self.busy[k],
            decreases self.capacity - slot,
        {
            self.busy.set(slot, false);
            slot += 1;
        }
    }
}

} // verus!
