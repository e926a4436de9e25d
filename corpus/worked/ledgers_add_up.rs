//! Induction on a sequence: recurse as the spec function does, and equate the pieces by extensionality.
use vstd::prelude::*;

verus! {

spec fn balance(entries: Seq<int>) -> int
    decreases entries.len(),
{
    if entries.len() == 0 { 0 } else { balance(entries.drop_last()) + entries.last() }
}

proof fn ledgers_add_up(earlier: Seq<int>, later: Seq<int>)
    ensures
        balance(earlier + later) == balance(earlier) + balance(later),
    decreases later.len(),
{
    if later.len() == 0 {
        assert(earlier + later =~= earlier);
    } else {
        assert((earlier + later).drop_last() =~= earlier + later.drop_last());
        ledgers_add_up(earlier, later.drop_last());
    }
}

} // verus!
