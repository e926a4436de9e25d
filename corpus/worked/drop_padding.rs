//! A filter with `continue`: state the invariant on `take(i)`, and unfold `filter` by one element.
use vstd::prelude::*;

verus! {

spec fn payload(bytes: Seq<u8>) -> Seq<u8> {
    bytes.filter(|byte: u8| byte != 255)
}

fn drop_padding(frame: &Vec<u8>) -> (kept: Vec<u8>)
    ensures
        kept@ == payload(frame@),
{
    let mut kept: Vec<u8> = Vec::new();
    let mut i = 0;
    while i < frame.len()
        invariant
            i <= frame.len(),
            kept@ == payload(frame@.take(i as int)),
        decreases frame.len() - i,
    {
        let byte = frame[i];
        proof {
            reveal(Seq::filter);
            assert(frame@.take(i + 1).drop_last() =~= frame@.take(i as int));
        }
        i += 1;
        if byte == 255 {
            continue;
        }
        kept.push(byte);
    }
    assert(frame@.take(i as int) =~= frame@);
    kept
}

} // verus!
