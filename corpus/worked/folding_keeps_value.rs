//! Induction on a datatype: one case for each variant, one call for each part.
use vstd::prelude::*;

verus! {

enum Formula {
    Number(int),
    Sum(Box<Formula>, Box<Formula>),
}

spec fn value(formula: Formula) -> int
    decreases formula,
{
    match formula {
        Formula::Number(number) => number,
        Formula::Sum(left, right) => value(*left) + value(*right),
    }
}

spec fn folded(formula: Formula) -> Formula
    decreases formula,
{
    match formula {
        Formula::Number(_) => formula,
        Formula::Sum(left, right) => if *left == Formula::Number(0) {
            folded(*right)
        } else {
            Formula::Sum(Box::new(folded(*left)), Box::new(folded(*right)))
        },
    }
}

proof fn folding_keeps_value(formula: Formula)
    ensures
        value(folded(formula)) == value(formula),
    decreases formula,
{
    reveal_with_fuel(value, 2);
    match formula {
        Formula::Number(_) => {},
        Formula::Sum(left, right) => {
            folding_keeps_value(*left);
            folding_keeps_value(*right);
        },
    }
}

} // verus!
