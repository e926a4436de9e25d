"""How many functions with loops the interpreter can run, and whether known invariants hold in its runs.

python benchmarks/interpreter.py SUITE.jsonl [EVERY]

It runs the reference solutions where a suite has them, so that their invariants can be tried.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

from counterexamples import find_checked_functions

from verulaw.interpreter import Interpreter
from verulaw.project.load import build_memory_crate
from verulaw.syntax import Loop

MIN_COMPLETE_RUNS = 15  # complete runs


def load_reference(line):
    task = json.loads(line)
    files = {**task["files"], **(task.get("reference") or {})} if "files" in task else None
    files = files or {"src/lib.rs": task.get("reference") or task["task"]}
    return build_memory_crate({name: text.encode() for name, text in files.items()}, "src/lib.rs")


def main(suite, stride=1):
    counts, seconds = Counter(), []
    for crate in map(load_reference, Path(suite).read_text().splitlines()[:: int(stride)]):
        for function in (function for function in find_checked_functions(crate, "exec") if function.body.find("loop")):
            started, interpreter = time.process_time(), Interpreter(crate, function)
            runs = interpreter.sample_runs()
            seconds.append(time.process_time() - started)
            counts.update(
                ["functions", *["with enough runs"] * (sum(not run.abort_reason for run in runs) >= MIN_COMPLETE_RUNS)]
            )
            for loop in function.body.find("loop"):
                heads = [
                    v.state for run in runs for v in run.visits if (v.loop_offset, v.location) == (loop.start, "head")
                ]
                counts.update(
                    f"invariants {interpreter.check_condition(clause, heads)}"
                    for clause in Loop(loop).get_clauses("invariant")
                )
    print(dict(counts), f"median {1000 * median(seconds):.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
