//! Two loops in a row: a ghost snapshot lets the second say that it keeps the work of the first.
use vstd::prelude::*;

verus! {

fn pad_message(text: &[u8], width: usize) -> (padded: Vec<u8>)
    requires
        text.len() <= width,
    ensures
        padded.len() == width,
        padded@.take(text.len() as int) == text@,
        forall|k: int| text.len() <= k < width ==> padded[k] == 0,
{
    let mut padded: Vec<u8> = Vec::new();
    for i in 0..text.len()
        invariant
            padded@ =~= text@.take(i as int),
    {
        padded.push(text[i]);
    }
    let ghost copied = padded@;
    while padded.len() < width
        invariant
            copied.len() <= padded.len() <= width,
            padded@.take(copied.len() as int) =~= copied,
            forall|k: int| copied.len() <= k < padded.len() ==> padded[k] == 0,
        decreases width - padded.len(),
    {
        padded.push(0);
    }
    assert(copied =~= text@);
    padded
}

} // verus!
