use vstd::prelude::*;

verus! {

fn copy_payload(frame: &Vec<u8>, start: usize) -> (payload: Vec<u8>)
    requires
        start <= frame.len(),
    ensures
        payload@ == frame@[start..],
{
    let mut payload = Vec::new();
    let mut index = start;
    while index < frame.len()
        invariant
            start <= index <= frame.len(),
            payload@ =~= frame@[start..index],
        decreases frame.len() - index,
    {
        payload.push(frame[index]);
        index += 1;
    }
    proof {
        assert(frame@[..start] + frame@[start..] =~= frame@);
    }
    payload
}

} // verus!
