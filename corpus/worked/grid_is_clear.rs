//! One loop over two coordinates: a lexicographic measure, and an invariant for whole rows and the current one.
use vstd::prelude::*;

verus! {

fn grid_is_clear(grid: &Vec<Vec<bool>>) -> (clear: bool)
    ensures
        clear == forall|r: int, c: int| 0 <= r < grid.len() && 0 <= c < grid[r].len() ==> !grid[r][c],
{
    let mut row = 0;
    let mut column = 0;
    while row < grid.len()
        invariant
            row <= grid.len(),
            forall|r: int, c: int| 0 <= r < row && 0 <= c < grid[r].len() ==> !grid[r][c],
            row < grid.len() ==> column <= grid[row as int].len(),
            row < grid.len() ==> forall|c: int| 0 <= c < column ==> !grid[row as int][c],
        decreases grid.len() - row, usize::MAX - column,
    {
        if column == grid[row].len() {
            row += 1;
            column = 0;
        } else if grid[row][column] {
            return false;
        } else {
            column += 1;
        }
    }
    true
}

} // verus!
