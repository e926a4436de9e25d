//! A two-term recurrence: each variable is the function at an offset, and monotonicity bounds the sum.
use vstd::prelude::*;

verus! {

spec fn ways(width: nat) -> nat
    decreases width,
{
    if width < 2 { 1 } else { ways((width - 1) as nat) + 2 * ways((width - 2) as nat) }
}

proof fn lemma_ways_grow(narrow: nat, wide: nat)
    requires
        narrow <= wide,
    ensures
        ways(narrow) <= ways(wide),
    decreases wide,
{
    if narrow < wide {
        lemma_ways_grow(narrow, (wide - 1) as nat);
    }
}

fn tilings(width: u64) -> (count: u64)
    requires
        width >= 1,
        ways(width as nat) <= u64::MAX,
    ensures
        count == ways(width as nat),
{
    let mut before: u64 = 1;
    let mut count: u64 = 1;
    let mut done = 1;
    while done < width
        invariant
            1 <= done <= width,
            ways(width as nat) <= u64::MAX,
            before == ways((done - 1) as nat),
            count == ways(done as nat),
        decreases width - done,
    {
        proof {
            lemma_ways_grow((done + 1) as nat, width as nat);
        }
        let next = count + 2 * before;
        before = count;
        count = next;
        done += 1;
    }
    count
}

} // verus!
