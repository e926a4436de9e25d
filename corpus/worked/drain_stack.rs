//! A loop that empties its input: relate what is left and what has moved to the value at entry.
use vstd::prelude::*;

verus! {

fn drain_stack(stack: &mut Vec<u64>) -> (popped: Vec<u64>)
    ensures
        final(stack).len() == 0,
        popped@ == old(stack)@.reverse(),
{
    let mut popped: Vec<u64> = Vec::new();
    while stack.len() > 0
        invariant
            stack.len() + popped.len() == old(stack).len(),
            forall|k: int| 0 <= k < stack.len() ==> #[trigger] stack[k] == old(stack)[k],
            forall|k: int| 0 <= k < popped.len() ==> #[trigger] popped[k] == old(stack)[old(stack).len() - 1 - k],
        decreases stack.len(),
    {
        let top = stack.pop().unwrap();
        popped.push(top);
    }
    assert(popped@ =~= old(stack)@.reverse());
    popped
}

} // verus!
