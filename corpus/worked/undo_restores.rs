//! Maps and sets inside a struct: equate each field by extensionality.
use vstd::prelude::*;

verus! {

struct Locks {
    owners: Map<int, int>,
    waiting: Set<int>,
}

spec fn acquire(locks: Locks, key: int, client: int) -> Locks {
    Locks { owners: locks.owners.insert(key, client), waiting: locks.waiting.remove(client) }
}

spec fn undo(locks: Locks, key: int, client: int) -> Locks {
    Locks { owners: locks.owners.remove(key), waiting: locks.waiting.insert(client) }
}

proof fn undo_restores(locks: Locks, key: int, client: int)
    requires
        !locks.owners.contains_key(key),
        locks.waiting.contains(client),
    ensures
        undo(acquire(locks, key, client), key, client) == locks,
{
    let after = undo(acquire(locks, key, client), key, client);
    assert(after.owners =~= locks.owners);
    assert(after.waiting =~= locks.waiting);
}

} // verus!
