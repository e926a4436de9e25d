//! From neighbours to all pairs: a lemma for one pair by induction, then `assert forall`.
use vstd::prelude::*;

verus! {

spec fn step_ok(stamps: Seq<nat>, at: int) -> bool {
    stamps[at] < stamps[at + 1]
}

spec fn ticks(stamps: Seq<nat>) -> bool {
    forall|at: int| 0 <= at < stamps.len() - 1 ==> step_ok(stamps, at)
}

proof fn lemma_pair_is_ordered(stamps: Seq<nat>, early: int, late: int)
    requires
        ticks(stamps),
        0 <= early < late < stamps.len(),
    ensures
        stamps[early] < stamps[late],
    decreases late - early,
{
    assert(step_ok(stamps, late - 1));
    if early < late - 1 {
        lemma_pair_is_ordered(stamps, early, late - 1);
    }
}

proof fn log_is_ordered(stamps: Seq<nat>)
    requires
        ticks(stamps),
    ensures
        forall|early: int, late: int| 0 <= early < late < stamps.len() ==> stamps[early] < stamps[late],
{
    assert forall|early: int, late: int| 0 <= early < late < stamps.len() implies stamps[early] < stamps[late] by {
        lemma_pair_is_ordered(stamps, early, late);
    }
}

} // verus!
