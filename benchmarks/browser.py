"""Time every page of the results browser on a large, generated database, and what recording costs a search.

Usage: python benchmarks/browser.py [--attempts N] [--per-target N] [--db PATH]
"""

import http.client
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import click

from verulaw.events import (
    Attempt,
    Event,
    ModelCall,
    Outcome,
    ReviewLine,
    RunStarted,
    Spend,
    Stage,
    Status,
    TargetStarted,
)
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.store import Recorder, get_cached_proof
from verulaw.web.app import create_server, open_loopback_socket
from verus_runner.model import Diagnostic, Failure, Verdict

REPEATS = 7
CLAUSES = [f"forall|k: int| 0 <= k < i ==> v[k] <= total + {index}" for index in range(12)]
SOURCE = "fn sum(v: &Vec<u64>) -> u64 {\n" + "    total = total + v[i];\n" * 30 + "}\n"
DIFF = "--- a/lib.rs\n+++ b/lib.rs\n@@ -1,0 +1,12 @@\n" + "".join(f"+        {clause},\n" for clause in CLAUSES)
ERROR = Diagnostic("error", "invariant not satisfied", (), "error: invariant not satisfied\n" * 8, Failure.LOOP_STEP)
REVIEW = tuple(
    ReviewLine(f"obligation {index}", tuple(CLAUSES[index : index + 4]), index % 2 == 0) for index in range(6)
)


def generate_events(target: str, task: str, attempts: int, rng: random.Random) -> Iterator[Event]:
    """Every attempt is a judged sample, which is the most work for the metrics."""
    proof = tuple(
        Annotation(AnnotationKind.INVARIANT, "lib.rs", 0, 9, text, origin=f"rule {rng.randrange(40)}")
        for text in CLAUSES[:6]
    )
    yield TargetStarted(target, f"src/{task}.rs::sum", "lib.rs", SOURCE, target, task)
    yield ModelCall(target, "invariants", SOURCE * 4, SOURCE, Spend(1, 900, 300), 2, f"{target}-call")
    for index in range(attempts):
        belief = rng.random()
        correct = rng.random() < belief**2
        yield Attempt(
            target,
            "model:invariants",
            Stage.PASSED if correct else Stage.VERUS,
            proof,
            DIFF,
            REVIEW,
            str(index),
            Verdict.VERIFIED if correct else Verdict.FAILED,
            diagnostics=() if correct else (ERROR,),
            seconds=0.7,
            round=index // 8,
            parent_id=f"{target}-{rng.randrange(index)}" if index >= 8 else None,
            call_id=f"{target}-call",
            belief=belief,
            score=1 + belief,
            id=f"{target}-{index}",
        )
    status = Status.PROVED if rng.random() < 0.9 else Status.OPEN
    yield Outcome(
        target,
        f"src/{task}.rs::sum",
        status,
        rng.lognormvariate(1, 0.5),
        4,
        "local",
        proof,
        DIFF,
        spend=Spend(1, 900, 300),
    )


def fill_database(path: Path, targets: int, attempts_per_target: int) -> None:
    """Two benchmark runs of up to 2,500 targets each, and runs of five targets for the rest."""
    rng = random.Random(0)
    large = min(max(targets // 4, 1), 2500)
    with Recorder(path) as recorder:
        for run, size in enumerate([large, large] + [5] * ((targets - 2 * large) // 5), start=1):
            recorder(RunStarted("bench", f"suite {run}", "0.2026.07.18", "local", "model"))
            for task in range(size):
                for event in generate_events(f"r{run}t{task}", f"task{task}", attempts_per_target, rng):
                    recorder(event)


def time_pages(path: Path) -> None:
    pages = (
        "/ /?sort=-tokens /?q=suite+7&status=finished /targets /targets?sort=task&page=100 /runs/1 "
        "/targets?q=task12&status=open /runs/1?sort=-seconds /targets/r1t0 /targets/r1t0/patch /attempts/r1t0-0 "
        "/calls/r1t0-call "
        "/diff?attempt=r1t0-0&attempt=r2t0-0 /metrics /metrics?run=1 /compare?run=1&run=2"
    )
    server, listener = create_server(path), open_loopback_socket(0)
    address = listener.getsockname()
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        for page in pages.split():
            times = [time_request(address, page) for _ in range(REPEATS)]
            print(f"{page:45} median {statistics.median(times):5.0f} ms   slowest {max(times):5.0f} ms")
    finally:
        server.should_exit = True
        thread.join()


def time_request(address: tuple[str, int], page: str) -> float:
    start = time.perf_counter()
    connection = http.client.HTTPConnection(*address)
    connection.request("GET", page)
    response = connection.getresponse()
    response.read()
    connection.close()
    assert response.status == 200, page
    return (time.perf_counter() - start) * 1000


def time_recording(name: str, paths: list[Path]) -> None:
    times = []
    for path in paths:
        target = f"extra{time.time_ns()}"
        events = list(generate_events(target, "extra", 10, random.Random(0)))
        start = time.perf_counter()
        with Recorder(path) as recorder:
            get_cached_proof(path, target)
            for event in [RunStarted("prove", "extra", "0.2026.07.18", "local"), *events]:
                recorder(event)
        times.append((time.perf_counter() - start) * 1000)
    print(f"{'record 10 attempts in ' + name:45} median {statistics.median(times):5.0f} ms")


@click.command()
@click.option("--attempts", default=100_000)
@click.option("--per-target", "attempts_per_target", default=10, help="Attempts of each target.")
@click.option("--db", type=click.Path(path_type=Path), help="Keep the generated database here, and reuse it.")
def main(attempts: int, attempts_per_target: int, db: Path | None) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = db or Path(directory, "large.db")
        if not path.exists():
            fill_database(path, attempts // attempts_per_target, attempts_per_target)
        print(f"{attempts:,} attempts, {attempts_per_target:,} a target, {path.stat().st_size / 1e6:.0f} MB")
        time_pages(path)
        time_recording("this database", [path] * REPEATS)
        time_recording("a new database", [Path(directory, f"{index}.db") for index in range(REPEATS)])


if __name__ == "__main__":
    main()
