//! A state machine: its state equals a recursive function of the input read so far.
use vstd::prelude::*;

verus! {

spec fn quoted(text: Seq<u8>) -> bool
    decreases text.len(),
{
    text.len() > 0 && (quoted(text.drop_last()) != (text.last() == 34))
}

enum Mode {
    Plain,
    Quoted,
}

fn inside_quotes(text: &[u8]) -> (mode: Mode)
    ensures
        mode is Quoted <==> quoted(text@),
{
    let mut mode = Mode::Plain;
    for i in 0..text.len()
        invariant
            mode is Quoted <==> quoted(text@.take(i as int)),
    {
        assert(text@.take(i + 1).drop_last() =~= text@.take(i as int));
        if text[i] == 34 {
            mode = match mode {
                Mode::Plain => Mode::Quoted,
                Mode::Quoted => Mode::Plain,
            };
        }
    }
    assert(text@.take(text.len() as int) =~= text@);
    mode
}

} // verus!
