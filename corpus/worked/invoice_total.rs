//! Only the whole sum is known to fit, so a lemma shows that each prefix sum is at most the whole.
use vstd::prelude::*;

verus! {

spec fn total(prices: Seq<u64>, count: int) -> int
    decreases count,
{
    if count <= 0 { 0 } else { total(prices, count - 1) + prices[count - 1] }
}

proof fn lemma_total_grows(prices: Seq<u64>, few: int, many: int)
    requires
        0 <= few <= many,
    ensures
        total(prices, few) <= total(prices, many),
    decreases many,
{
    if few < many {
        lemma_total_grows(prices, few, many - 1);
    }
}

fn invoice_total(prices: &Vec<u64>) -> (sum: u64)
    requires
        total(prices@, prices.len() as int) <= u64::MAX,
    ensures
        sum == total(prices@, prices.len() as int),
{
    let mut sum: u64 = 0;
    for i in 0..prices.len()
        invariant
            total(prices@, prices.len() as int) <= u64::MAX,
            sum == total(prices@, i as int),
    {
        proof {
            lemma_total_grows(prices@, i + 1, prices.len() as int);
        }
        sum += prices[i];
    }
    sum
}

} // verus!
