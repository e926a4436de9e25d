//! A counter that runs down: the invariant speaks of the suffix already seen.
use vstd::prelude::*;

verus! {

fn trimmed_length(line: &Vec<u8>) -> (end: usize)
    ensures
        end <= line.len(),
        forall|k: int| end <= k < line.len() ==> line[k] == 32,
        end > 0 ==> line[end - 1] != 32,
{
    let mut end = line.len();
    while end > 0 && line[end - 1] == 32
        invariant
            end <= line.len(),
            forall|k: int| end <= k < line.len() ==> line[k] == 32,
        decreases end,
    {
        end -= 1;
    }
    end
}

} // verus!
