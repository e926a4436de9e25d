//! A search that returns early: the invariant says that nothing before the counter matched.
use vstd::prelude::*;

verus! {

fn first_overdrawn(balances: &[i64]) -> (found: Option<usize>)
    ensures
        match found {
            Some(at) => at < balances.len() && balances[at as int] < 0
                && forall|k: int| 0 <= k < at ==> balances[k] >= 0,
            None => forall|k: int| 0 <= k < balances.len() ==> balances[k] >= 0,
        },
{
    let mut at = 0;
    while at < balances.len()
        invariant
            forall|k: int| 0 <= k < at ==> balances[k] >= 0,
        decreases balances.len() - at,
    {
        if balances[at] < 0 {
            return Some(at);
        }
        at += 1;
    }
    None
}

} // verus!
