//! An invariant of a transition system: split on the new element, and reuse the old witness.
use vstd::prelude::*;

verus! {

struct Mailbox {
    requests: Seq<int>,
    replies: Set<int>,
}

spec fn answered(mailbox: Mailbox) -> bool {
    forall|id: int| mailbox.replies.contains(id) ==> #[trigger] mailbox.requests.contains(id)
}

spec fn serve(before: Mailbox, after: Mailbox, id: int) -> bool {
    after.requests == before.requests.push(id) && after.replies == before.replies.insert(id)
}

proof fn replies_stay_answered(before: Mailbox, after: Mailbox, served: int)
    requires
        answered(before),
        serve(before, after, served),
    ensures
        answered(after),
{
    assert forall|id: int| after.replies.contains(id) implies #[trigger] after.requests.contains(id) by {
        if id == served {
            assert(after.requests[before.requests.len() as int] == id);
        } else {
            assert(before.requests.contains(id));
            let at = choose|at: int| 0 <= at < before.requests.len() && before.requests[at] == id;
            assert(after.requests[at] == id);
        }
    }
}

} // verus!
