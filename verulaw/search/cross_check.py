"""Cross-check a Verus run by testing functions against their contracts, in case Verus has a soundness bug."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import anyio

from verulaw.errors import get_first_error
from verulaw.events import Counterexample
from verulaw.limits import LIMITS
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function
from verus_runner.model import Runner

T = TypeVar("T")


async def run_with_cross_check(
    verify: Callable[[], Awaitable[T]],
    symbol_table: SymbolTable,
    functions: Sequence[Function],
    runner: Runner,
    is_rejected: Callable[[T], bool] = lambda result: False,
) -> tuple[T, dict[Function, Counterexample]]:
    """Return the result of `verify`, and the confirmed counterexamples to `functions`, which are searched concurrently.

    The search is cancelled if `is_rejected` holds for the result.
    """
    counterexamples: dict[Function, Counterexample] = {}

    async def collect_counterexamples() -> None:
        await anyio.sleep(LIMITS.process_head_start_seconds)
        from verulaw.generators.refuter import find_counterexample  # the import overlaps with the Verus run too

        for function in functions:
            if counterexample := await find_counterexample(symbol_table, function, runner):
                counterexamples[function] = counterexample

    try:
        async with anyio.create_task_group() as group:
            group.start_soon(collect_counterexamples)
            if is_rejected(result := await verify()):
                group.cancel_scope.cancel()
    except ExceptionGroup as errors:
        raise get_first_error(errors) from None
    return result, counterexamples


def mark_overruling(counterexample: Counterexample) -> Counterexample:
    """Return `counterexample` with the statement that Verus accepted a proof of the same function."""
    notice = "this overrules Verus, which accepted a proof through a soundness bug or a false trusted item"
    return replace(counterexample, confirmed_by=f"{counterexample.confirmed_by} ({notice})")
