//! Counting sets with vstd's lemmas, by contradiction.
use vstd::prelude::*;

verus! {

proof fn quorums_meet(nodes: Set<int>, readers: Set<int>, writers: Set<int>)
    requires
        readers.subset_of(nodes),
        writers.subset_of(nodes),
        readers.len() + writers.len() > nodes.len(),
    ensures
        exists|node: int| readers.contains(node) && writers.contains(node),
{
    if readers.disjoint(writers) {
        vstd::set_lib::lemma_set_disjoint_lens(readers, writers);
        vstd::set_lib::lemma_len_subset(readers + writers, nodes);
    }
}

} // verus!
