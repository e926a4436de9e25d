//! Sortedness and permutation: all is in order except at the moving element, and a swap keeps the multiset.
use vstd::prelude::*;

verus! {

spec fn in_order(scores: Seq<u32>) -> bool {
    forall|a: int, b: int| 0 <= a < b < scores.len() ==> scores[a] <= scores[b]
}

proof fn lemma_swap_permutes(scores: Seq<u32>, a: int, b: int)
    requires
        0 <= a < b < scores.len(),
    ensures
        scores.update(a, scores[b]).update(b, scores[a]).to_multiset() == scores.to_multiset(),
{
    broadcast use vstd::seq_lib::group_to_multiset_ensures;
    assert(scores.update(a, scores[b]).update(b, scores[a]).to_multiset() =~= scores.to_multiset());
}

fn sink_last(scores: &mut Vec<u32>)
    requires
        old(scores).len() > 0,
        in_order(old(scores)@.drop_last()),
    ensures
        in_order(final(scores)@),
        final(scores)@.to_multiset() == old(scores)@.to_multiset(),
{
    let mut at = scores.len() - 1;
    assert(forall|k: int| 0 <= k < at ==> #[trigger] scores[k] == scores@.drop_last()[k]);
    while at > 0 && scores[at - 1] > scores[at]
        invariant
            at < scores.len(),
            scores@.to_multiset() == old(scores)@.to_multiset(),
            forall|a: int, b: int| 0 <= a < b < scores.len() && b != at ==> scores[a] <= scores[b],
        decreases at,
    {
        proof {
            lemma_swap_permutes(scores@, at - 1, at as int);
        }
        let (high, low) = (scores[at - 1], scores[at]);
        scores.set(at - 1, low);
        scores.set(at, high);
        at -= 1;
    }
}

} // verus!
