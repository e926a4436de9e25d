//! Witnesses: `choose` takes them from the premises, and an assert offers one to the goal.
use vstd::prelude::*;

verus! {

spec fn blocks(count: int, size: int) -> int {
    count * size
}

spec fn aligned(address: int, size: int) -> bool {
    exists|count: int| address == blocks(count, size)
}

proof fn alignment_carries(address: int, page: int, word: int)
    requires
        aligned(address, page),
        aligned(page, word),
    ensures
        aligned(address, word),
{
    let pages = choose|count: int| address == blocks(count, page);
    let words = choose|count: int| page == blocks(count, word);
    assert(pages * (words * word) == (pages * words) * word) by (nonlinear_arith);
    assert(address == blocks(pages * words, word));
}

} // verus!
