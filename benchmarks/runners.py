"""What each back end costs: ./run python benchmarks/runners.py [ROUNDS]

The back ends alternate, so that a change in the machine's load affects them equally. Figures are medians.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import anyio

from verus_runner import Choice, Job, Verdict, open_runner

SOURCE = b"""use vstd::prelude::*;
verus! {
fn count(n: u32) -> (r: u32) ensures r == n {
    let mut i = 0;
    while i < n invariant i <= n decreases n - i { i += 1; }
    i
}
}
"""
JOB = Job({"lib.rs": SOURCE}, "lib.rs", ("--crate-type=lib",))
CHOICES: list[Choice] = ["local", "container"]

times: dict[str, list[float]] = defaultdict(list)


@contextmanager
def record_time(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    times[name].append(time.perf_counter() - started)


async def time_verification(rounds: int) -> None:
    async with AsyncExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        Path(directory, "lib.rs").write_bytes(SOURCE)
        runners = [await stack.enter_async_context(open_runner(choice)) for choice in CHOICES]
        for _ in range(rounds):
            with record_time("check, plain verus"):
                subprocess.run(["verus", *JOB.flags, "lib.rs"], cwd=directory, check=True, capture_output=True)
            for runner in runners:
                with record_time(f"check, {runner.name}"):
                    assert (await runner.verify(JOB)).verdict is Verdict.VERIFIED


async def time_solver(rounds: int) -> None:
    for choice in CHOICES * rounds:
        async with AsyncExitStack() as stack:
            with record_time(f"open and start Z3, {choice}"):
                runner = await stack.enter_async_context(open_runner(choice))
                solver = await stack.enter_async_context(runner.solver())
            for _ in range(100):
                with record_time(f"Z3 round trip, {choice}"):
                    await solver.ask('(echo "")', 10)
            with record_time(f"close, {choice}"):
                await stack.aclose()
        await anyio.sleep(0.5)  # the engine's cleanup is not the next start's cost


if __name__ == "__main__":
    for measure in (time_verification, time_solver):
        anyio.run(measure, int(sys.argv[1]) if len(sys.argv) > 1 else 11)
    for name, seconds in sorted(times.items()):
        print(f"{name:<32}{statistics.median(seconds) * 1000:9.2f} ms")
