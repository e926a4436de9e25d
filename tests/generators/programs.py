"""Crates, rule contexts and proof searches for the contents of one `verus!` block."""

from verulaw.generators.protocol import Problem
from verulaw.generators.rule_context import RuleContext
from verulaw.project.load import build_memory_crate
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session
from verulaw.semantics.symbol_table import SymbolTable


def build_crate(source):
    return build_memory_crate({"lib.rs": f"use vstd::prelude::*;\nverus! {{{source}}}\n".encode()}, "lib.rs")


def build_context(source, vstd=None, target_name=None):
    """Return the context of the function `target_name` in `source`, by default its last function."""
    crate = build_crate(source)
    *_, target = (function for function in crate.functions if target_name in (None, function.name))
    return RuleContext(Problem("", crate, target, SymbolTable(crate, vstd), lambda event: None, None, None))


async def prove_functions(runner, source):
    """Return the outcome of each function in `source` that does not verify as written."""
    report = await prove_modularly(build_crate(source), [], ["lib.rs"], Session(runner, lambda event: None, 60, 1))
    return report.outcomes


async def assert_functions_proved(runner, source, function_count):
    assert [outcome.status for outcome in await prove_functions(runner, source)] == ["proved"] * function_count


def build_later_pools(invariants, state):
    """Return the members of the two pools after the first. The refinements, if there are any, come first."""
    return [member for _ in range(2) for member in invariants.build_next_pool(state)]
