"""The command line and the inputs that simplify.py and stabilize.py share."""

import argparse
import json
import random
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

import anyio
from premises import HALVES

from verulaw.project.load import CrateFinder, build_memory_crate
from verulaw.project.targets import parse_targets, preview_targets
from verulaw.search.session import Session
from verus_runner import open_runner


def load_inputs(options):
    """Yield the label, the crate, the file and the task text of each input; a crate has no task text."""
    if options.input.suffix == ".jsonl":
        tasks = [json.loads(line) for line in options.input.read_text().splitlines()[HALVES[options.half]]]
        random.Random(0).shuffle(tasks)
        for task in tasks[options.selection]:
            crate = build_memory_crate({"lib.rs": task["reference"].encode()}, "lib.rs")
            yield task["id"], crate, "lib.rs", task["task"].encode()
    else:
        [request] = parse_targets([str(options.input)], CrateFinder(options.verus_flags, cargo=False))
        selection = preview_targets(request, options.verus_flags)
        yield options.input, selection.crate, *selection.files, None


def run_benchmark(description, measure_inputs):
    """Parse the command line, await `measure_inputs(options, session)`, and print the totals that it returns."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("input", type=Path)
    parser.add_argument("verus_flags", nargs="*")
    parser.add_argument("--half", choices=HALVES, default="odd", help="the lines of a suite; even prints only totals")
    parser.add_argument("--start", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--timeout", type=float, default=60)
    options = parser.parse_args()
    options.selection = slice(options.start, options.start + options.count)

    async def run_session():
        async with open_runner("local", jobs=1) as runner:
            return await measure_inputs(options, Session(runner, timeout=options.timeout))

    with redirect_stdout(None) if options.half == "even" else nullcontext():
        totals = anyio.run(run_session)
    print(totals)
