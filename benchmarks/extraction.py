"""What survives extraction: a rewritten file's annotations are put onto the original, and Verus checks the result.

Usage: python benchmarks/extraction.py SUITE.jsonl [--no-verus] [--lines START:STOP:STEP]  (the reference proofs)
       python benchmarks/extraction.py SUITE.jsonl --samples SAMPLES.jsonl  (a model's raw samples, unchecked)
"""

import argparse
import json
from pathlib import Path

import anyio

from verulaw.project.load import build_memory_crate
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.guard import find_violation
from verulaw.proof.render import render_annotations
from verus_runner import Verdict, open_runner

FILE = "lib.rs"


def read_rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def measure_samples(tasks, path):
    crates = {row["id"]: build_memory_crate({FILE: row["task"].encode()}, FILE) for row in tasks}
    extracted = [
        (row["id"], extract_annotations(crates[row["id"]], FILE, text))
        for row in read_rows(path)
        for text in row["samples"]
    ]
    usable = sum(
        bool(result.annotations) and not find_violation(crates[task], result.annotations) for task, result in extracted
    )
    edited = sum(bool(result.differences) for _, result in extracted)
    print(f"annotations from {usable}/{len(extracted)} samples; {edited} samples also hold something that never lands")


async def measure_references(numbered, run_verus):
    passed = exact = 0
    async with open_runner() as runner:
        for number, row in numbered:
            crate = build_memory_crate({FILE: row["task"].encode()}, FILE)
            extracted = extract_annotations(crate, FILE, row["reference"])
            outcome = "refused" if find_violation(crate, extracted.annotations) else Verdict.VERIFIED
            if run_verus and outcome == Verdict.VERIFIED:
                outcome = (
                    await runner.verify(
                        crate.build_job(render_annotations(crate, extracted.annotations).files, timeout=180)
                    )
                ).verdict
            passed += outcome == Verdict.VERIFIED
            exact += not extracted.differences
            if outcome != Verdict.VERIFIED:
                print(f"line {number}: {outcome}, with {len(extracted.differences)} differences", flush=True)
    print(f"{passed}/{len(numbered)} {'verify' if run_verus else 'pass the guard'}; {exact} only add proof text")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("suite")
    parser.add_argument("--samples")
    parser.add_argument("--no-verus", action="store_true")
    parser.add_argument("--lines", default="::", help="a slice of the suite's lines, from 0")
    arguments = parser.parse_args()
    if arguments.samples:
        measure_samples(read_rows(arguments.suite), arguments.samples)
    else:
        chosen = slice(*(int(part) if part else None for part in arguments.lines.split(":")))
        anyio.run(measure_references, list(enumerate(read_rows(arguments.suite), 1))[chosen], not arguments.no_verus)
