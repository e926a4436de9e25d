"""Measure the Z3 resources that successful checks use, as a fraction of their rlimit in `verulaw/limits.py`.

Usage: python benchmarks/rlimits.py SUITE.jsonl [--stride N] [--scale FACTOR] [--timeout SECONDS]

Every Nth line is proved, starting with the first, with each rlimit multiplied by FACTOR so that checks above the limit
are seen too. A check counts if it holds and covers an obligation of the user or of an annotation in the accepted proof.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path
from statistics import quantiles
from unittest.mock import patch

import anyio

from verulaw.project.load import build_memory_crate
from verulaw.search.pipeline import prove_crate
from verulaw.search.session import Session
from verulaw.smt.session import Answer, SolverSession
from verus_runner import open_runner

FILE = "lib.rs"


async def measure_task(source, session, scale):
    """Return the kind, units used, rlimit and seconds of each check that counts; None if the task is not proved."""
    checks, check_labels = [], SolverSession.check_labels

    async def record_check(solver, query, labels, literals, rlimit, is_exact):
        start_time = time.monotonic()
        answer = await check_labels(solver, query, labels, literals, rlimit * scale, is_exact)
        if answer is Answer.HOLDS:
            checks.append((labels, solver.rlimit_used, rlimit, time.monotonic() - start_time))
        return answer

    with patch.object(SolverSession, "check_labels", record_check):
        report = await prove_crate(build_memory_crate({FILE: source.encode()}, FILE), (), [FILE], session)
    if not report.is_complete:
        return None
    proof = {annotation for outcome in report.outcomes for annotation in outcome.annotations}
    return [
        ("goal" if has_goal else "candidate", *measurements)
        for labels, *measurements in checks
        if (has_goal := any(not label.owner and not label.measures for label in labels))
        or any(label.owner in proof for label in labels)
    ]


async def main(options):
    lines = Path(options.suite).read_text().splitlines()[:: options.stride]
    checks_by_kind, proved_count = defaultdict(list), 0
    async with open_runner() as runner:
        for line in lines:
            checks = await measure_task(
                json.loads(line)["task"], Session(runner, timeout=options.timeout), options.scale
            )
            proved_count += checks is not None
            for kind, *measurements in checks or ():
                checks_by_kind[kind].append(measurements)
    print(f"{proved_count}/{len(lines)} tasks proved")
    for kind, checks in sorted(checks_by_kind.items()):
        fractions = [used / rlimit for used, rlimit, _ in checks]
        percentiles = quantiles(fractions, n=100, method="inclusive")
        rate = sum(seconds for _, _, seconds in checks) / sum(used for used, _, _ in checks)
        print(
            f"{kind}: {len(checks)} checks; median {percentiles[49]:.1%}, 99th percentile {percentiles[98]:.1%}, "
            f"maximum {max(fractions):.1%}; {sum(fraction > 1 for fraction in fractions)} above the limit; "
            f"{rate:.1e} s per unit"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite")
    parser.add_argument("--stride", type=int, default=10)
    parser.add_argument("--scale", type=int, default=4)
    parser.add_argument("--timeout", type=float, default=60)
    anyio.run(main, parser.parse_args())
