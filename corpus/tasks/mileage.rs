//! A sum against a recursive spec function. That it never overflows takes a new lemma.
use vstd::prelude::*;

verus! {

pub open spec fn distance(legs: Seq<u32>) -> int
    decreases legs.len(),
{
    if legs.len() == 0 { 0 } else { distance(legs.drop_last()) + legs.last() }
}

pub fn mileage(legs: &Vec<u32>) -> (miles: u32)
    requires
        distance(legs@) <= u32::MAX,
    ensures
        miles == distance(legs@),
{
    let mut miles: u32 = 0;
    for i in 0..legs.len() {
        miles += legs[i];
    }
    miles
}

} // verus!
