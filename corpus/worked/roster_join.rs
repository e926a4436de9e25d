//! A vector viewed as a set: a vstd lemma carries `push` over to `insert`.
use vstd::prelude::*;

verus! {

struct Roster {
    members: Vec<u32>,
}

impl Roster {
    spec fn view(&self) -> Set<u32> {
        self.members@.to_set()
    }

    fn join(&mut self, member: u32)
        requires
            old(self).members@.no_duplicates(),
        ensures
            final(self).members@.no_duplicates(),
            final(self)@ == old(self)@.insert(member),
    {
        for i in 0..self.members.len()
            invariant
                *self == *old(self),
                self.members@.no_duplicates(),
                forall|k: int| 0 <= k < i ==> self.members[k] != member,
        {
            if self.members[i] == member {
                assert(self.members@.contains(member));
                assert(self@.insert(member) =~= self@);
                return;
            }
        }
        proof {
            self.members@.lemma_push_to_set_commute(member);
        }
        self.members.push(member);
    }
}

} // verus!
