//! A goal too weak for its own induction: prove a lemma for every accumulator.
use vstd::prelude::*;

verus! {

spec fn failures(results: Seq<bool>) -> nat
    decreases results.len(),
{
    if results.len() == 0 { 0 } else { failures(results.drop_first()) + if results[0] { 0nat } else { 1 } }
}

spec fn running(results: Seq<bool>, so_far: nat) -> nat
    decreases results.len(),
{
    if results.len() == 0 { so_far } else { running(results.drop_first(), if results[0] { so_far } else { so_far + 1 }) }
}

proof fn lemma_running_adds(results: Seq<bool>, so_far: nat)
    ensures
        running(results, so_far) == so_far + failures(results),
    decreases results.len(),
{
    if results.len() > 0 {
        lemma_running_adds(results.drop_first(), if results[0] { so_far } else { so_far + 1 });
    }
}

proof fn running_count_agrees(results: Seq<bool>)
    ensures
        running(results, 0) == failures(results),
{
    lemma_running_adds(results, 0);
}

} // verus!
