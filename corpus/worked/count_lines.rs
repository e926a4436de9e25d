//! A string: its view is a `Seq<char>`; a count is at most the counter, so it cannot overflow.
use vstd::prelude::*;

verus! {

spec fn breaks(text: Seq<char>, end: int) -> nat
    decreases end,
{
    if end <= 0 { 0 } else { breaks(text, end - 1) + if text[end - 1] == '\n' { 1nat } else { 0 } }
}

fn count_lines(text: &str) -> (count: usize)
    ensures
        count == breaks(text@, text@.len() as int),
{
    let length = text.unicode_len();
    let mut count = 0;
    let mut i = 0;
    while i < length
        invariant
            length == text@.len(),
            count <= i <= length,
            count == breaks(text@, i as int),
        decreases length - i,
    {
        if text.get_char(i) == '\n' {
            count += 1;
        }
        i += 1;
    }
    count
}

} // verus!
