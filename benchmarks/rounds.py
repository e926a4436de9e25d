"""Time the search rounds that find no proof, on one core, for each task of a suite that has `files` and a `target`.

Usage: python benchmarks/rounds.py SUITE.jsonl [--only REGEX] [--timeout SECONDS]

A round lasts until the next one starts, so it includes the compile gate, pruning, diagnosis and the generation of the
next pool. Only the Python API is used, so PYTHONPATH can select another version of verulaw.
"""

import argparse
import json
import re
import statistics
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import anyio

from verulaw.api import prove_async
from verulaw.events import Progress


def measure_rounds(task, timeout):
    """Return the seconds of each round but the last."""
    start_times = []

    def record_event(event):
        if isinstance(event, Progress) and event.text.startswith("round "):
            start_times.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as directory:
        for name, text in task["files"].items():
            Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, name).write_text(text)
        settings = {"timeout": timeout, "jobs": 1, "runner": "local", "db": Path(directory, "results.db")}
        anyio.run(partial(prove_async, f"{directory}/{task['target']}", listen=record_event, no_model=True, **settings))
    return [end - start for start, end in pairwise(start_times)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--timeout", type=float, default=60)
    arguments, all_seconds = parser.parse_args(), []
    for task in map(json.loads, arguments.suite.read_text().splitlines()):
        if re.search(arguments.only, task["id"]):
            all_seconds += (seconds := measure_rounds(task, arguments.timeout))
            print(f"{task['id']}:", *(f"{value:.1f}" for value in seconds), flush=True)
    if all_seconds:
        median, mean = statistics.median(all_seconds), statistics.mean(all_seconds)
        print(f"{len(all_seconds)} rounds: median {median:.2f} s, mean {mean:.2f} s")


if __name__ == "__main__":
    main()
