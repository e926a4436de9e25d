"""The tactics for datatypes and for the sizes of sets."""

import pytest

from verulaw.events import Status
from verulaw.generators.rule_generator import RuleGenerator
from verulaw.project.load import build_memory_crate
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session

SOURCE = b"""use vstd::prelude::*;
verus! {
enum Command { Book { seat: nat }, Cancel(nat), Wait }
spec fn executes(before: Set<nat>, after: Set<nat>, command: Command) -> bool {
    match command {
        Command::Book { seat } => after == before.insert(seat),
        Command::Cancel(seat) => before.contains(seat) && after == before.remove(seat),
        Command::Wait => after == before,
    }
}
proof fn booking_is_a_command(seats: Set<nat>, seat: nat)
    ensures exists|command: Command| executes(seats, seats.insert(seat), command),
{
}

struct Cart { items: Seq<int>, prices: Map<int, nat> }
spec fn add_item(cart: Cart, item: int) -> Cart {
    Cart { items: cart.items.push(item), prices: cart.prices.insert(item, 1) }
}
spec fn remove_last(cart: Cart) -> Cart {
    Cart { items: cart.items.drop_last(), prices: cart.prices.remove(cart.items.last()) }
}
proof fn removal_undoes_addition(cart: Cart, item: int)
    requires !cart.prices.contains_key(item),
    ensures Some(remove_last(add_item(cart, item))) == Some(cart),
{
}

proof fn counts_a_new_match(seats: Set<nat>, is_free: spec_fn(nat) -> bool, seat: nat)
    requires !seats.contains(seat), is_free(seat),
    ensures seats.insert(seat).filter(is_free).len() == seats.filter(is_free).len() + 1,
{
}
}
"""


@pytest.mark.verus
async def test_each_function_is_proved_by_its_tactic(runner):
    crate = build_memory_crate({"lib.rs": SOURCE}, "lib.rs")
    report = await prove_modularly(crate, (), ["lib.rs"], Session(runner, generators=[RuleGenerator]))
    expected = ["Command::Book { seat", ".prices =~= cart.prices", ".insert(seat)"]
    assert [outcome.status for outcome in report.outcomes] == [Status.PROVED] * len(expected)
    assert [text for text, outcome in zip(expected, report.outcomes, strict=True) if text not in outcome.diff] == []
