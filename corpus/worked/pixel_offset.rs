//! Overflow and bounds of a product: `nonlinear_arith` sees only the facts in its own `requires`.
use vstd::prelude::*;

verus! {

fn pixel_offset(row: usize, column: usize, width: usize, height: usize) -> (offset: usize)
    requires
        row < height,
        column < width,
        width * height <= usize::MAX,
    ensures
        offset < width * height,
{
    assert(0 <= row * width && row * width + column < width * height) by (nonlinear_arith)
        requires
            0 <= row < height,
            0 <= column < width;
    row * width + column
}

} // verus!
