//! A data structure with `wf()` and a view: first show how the view changed, by extensionality.
use vstd::prelude::*;

verus! {

struct Ring {
    slots: Vec<u8>,
    head: usize,
    used: usize,
}

impl Ring {
    spec fn wf(&self) -> bool {
        self.head < self.slots.len() && self.used <= self.slots.len() <= 4096
    }

    spec fn slot(&self, k: int) -> int {
        if self.head + k < self.slots.len() { self.head + k } else { self.head + k - self.slots.len() }
    }

    spec fn queued(&self) -> Seq<u8> {
        Seq::new(self.used as nat, |k: int| self.slots[self.slot(k)])
    }

    fn push(&mut self, byte: u8)
        requires
            old(self).wf(),
            old(self).used < old(self).slots.len(),
        ensures
            final(self).wf(),
            final(self).queued().to_set() == old(self).queued().to_set().insert(byte),
    {
        let mut at = self.head + self.used;
        if at >= self.slots.len() {
            at -= self.slots.len();
        }
        self.slots.set(at, byte);
        self.used += 1;
        proof {
            assert(self.queued() =~= old(self).queued().push(byte));
            old(self).queued().lemma_push_to_set_commute(byte);
        }
    }
}

} // verus!
