//! Induction on a set: remove the element that `choose` gives, as the spec function does.
use vstd::prelude::*;

verus! {

spec fn votes(voters: Set<int>, shares: spec_fn(int) -> nat) -> nat
    decreases voters.len(),
{
    if voters.len() == 0 { 0 } else { shares(voters.choose()) + votes(voters.remove(voters.choose()), shares) }
}

proof fn votes_are_bounded(voters: Set<int>, shares: spec_fn(int) -> nat)
    requires
        forall|voter: int| voters.contains(voter) ==> #[trigger] shares(voter) <= 10,
    ensures
        votes(voters, shares) <= 10 * voters.len(),
    decreases voters.len(),
{
    if voters.len() > 0 {
        votes_are_bounded(voters.remove(voters.choose()), shares);
    }
}

} // verus!
