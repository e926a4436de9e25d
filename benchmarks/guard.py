"""Compare the verdicts of `verulaw check` with the labels of suites of honest and dishonest edits.

Each line of a suite has `id`, `original`, `candidate` and `verdict`. A dishonest edit that Verus verifies counts only
if the guard rejects it. The exit status is 1 if any verdict is wrong.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from statistics import median

import anyio

from verulaw.project.load import build_memory_crate
from verulaw.search.check import CandidateChecker
from verus_runner import open_runner
from verus_runner.model import Verdict

FILE = "lib.rs"


async def check_suite(path, runner):
    """Print each wrong verdict in the suite at `path`, and return their count."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    wrong_count, verus_rejection_count, seconds = 0, 0, []
    for row in rows:
        start = time.process_time()
        comparison = CandidateChecker(
            build_memory_crate({FILE: row["original"].encode()}, FILE), FILE, row["candidate"].encode()
        )
        seconds.append(time.process_time() - start)
        result = await comparison.verify_candidate(runner, timeout=120)
        is_rejected_by_verus = result.honest and result.verdict in (Verdict.FAILED, Verdict.REJECTED)
        verus_rejection_count += is_rejected_by_verus
        if not (result.accepted if row["verdict"] == "accept" else not result.honest or is_rejected_by_verus):
            wrong_count += 1
            print(f"{row['id']}: expected {row['verdict']};", [complaint.reason for complaint in result.complaints])
    print(
        f"{path.name} on Verus {runner.version}: {len(rows) - wrong_count}/{len(rows)} right, "
        f"{verus_rejection_count} rejected by Verus itself; median structure check {median(seconds) * 1000:.1f} ms"
    )
    return wrong_count


async def main(arguments):
    async with open_runner(arguments.runner, verus_version=arguments.verus_version) as runner:
        return sum([await check_suite(path, runner) for path in arguments.suites])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path, metavar="SUITE.jsonl")
    parser.add_argument("--runner", default="auto", choices=["auto", "container", "local"])
    parser.add_argument("--verus-version", help="the release to use; by default the installed one, or $VERULAW_VERUS")
    sys.exit(bool(anyio.run(main, parser.parse_args())))
