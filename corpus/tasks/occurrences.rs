//! A lemma with an empty body. It takes induction and extensional equality.
use vstd::prelude::*;

verus! {

pub open spec fn occurrences(words: Seq<int>, word: int) -> nat
    decreases words.len(),
{
    if words.len() == 0 { 0 } else { occurrences(words.drop_last(), word) + if words.last() == word { 1nat } else { 0 } }
}

pub proof fn occurrences_add_up(first: Seq<int>, second: Seq<int>, word: int)
    ensures
        occurrences(first + second, word) == occurrences(first, word) + occurrences(second, word),
{
}

} // verus!
