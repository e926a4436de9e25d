//! `contains` across `push`: give the index at which each element is now found.
use vstd::prelude::*;

verus! {

proof fn lemma_push_keeps(ports: Seq<u16>, added: u16)
    ensures
        ports.push(added).contains(added),
        forall|port: u16| ports.contains(port) ==> #[trigger] ports.push(added).contains(port),
{
    assert(ports.push(added)[ports.len() as int] == added);
    assert forall|port: u16| ports.contains(port) implies #[trigger] ports.push(added).contains(port) by {
        let at = choose|at: int| 0 <= at < ports.len() && ports[at] == port;
        assert(ports.push(added)[at] == port);
    }
}

fn even_ports(ports: &Vec<u16>) -> (even: Vec<u16>)
    ensures
        forall|k: int| 0 <= k < ports.len() && ports[k] % 2 == 0 ==> even@.contains(#[trigger] ports[k]),
{
    let mut even: Vec<u16> = Vec::new();
    for i in 0..ports.len()
        invariant
            forall|k: int| 0 <= k < i && ports[k] % 2 == 0 ==> even@.contains(#[trigger] ports[k]),
    {
        if ports[i] % 2 == 0 {
            proof {
                lemma_push_keeps(even@, ports[i as int]);
            }
            even.push(ports[i]);
        }
    }
    even
}

} // verus!
