//! A loop with `?` and a call with a contract: the early exit needs nothing from the invariant.
use vstd::prelude::*;

verus! {

spec fn is_digit(byte: u8) -> bool {
    48 <= byte <= 57
}

fn digit(byte: u8) -> (value: Option<u8>)
    ensures
        value == if is_digit(byte) { Some((byte - 48) as u8) } else { None },
{
    if 48 <= byte && byte <= 57 { Some(byte - 48) } else { None }
}

fn decode_digits(text: &[u8]) -> (digits: Option<Vec<u8>>)
    ensures
        digits is None ==> exists|k: int| 0 <= k < text.len() && !is_digit(#[trigger] text[k]),
        digits matches Some(all) ==> all.len() == text.len()
            && forall|k: int| 0 <= k < text.len() ==> #[trigger] all[k] + 48 == text[k],
{
    let mut digits: Vec<u8> = Vec::new();
    for i in 0..text.len()
        invariant
            digits.len() == i,
            forall|k: int| 0 <= k < i ==> #[trigger] digits[k] + 48 == text[k],
    {
        digits.push(digit(text[i])?);
    }
    Some(digits)
}

} // verus!
