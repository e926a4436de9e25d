"""Run each command of a suite through the `verulaw` executable, and print those with the wrong exit code.

Usage: python benchmarks/verdicts.py SUITE.jsonl [ID...]    (lines with `id`, `files`, `arguments`, `exit` and `why`)
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from textwrap import indent


def run_case(case):
    """Run the case in a new directory with a new database."""
    with tempfile.TemporaryDirectory() as directory:
        for name, text in case["files"].items():
            path = Path(directory, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        command = [Path(sys.executable).with_name("verulaw"), *case["arguments"]]
        environment = os.environ | {"VERULAW_DB": str(Path(directory, "results.db"))}
        return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


def main(suite_path, *selected_ids):
    cases = [json.loads(line) for line in Path(suite_path).read_text().splitlines()]
    cases = [case for case in cases if not selected_ids or case["id"] in selected_ids]
    wrong_count = 0
    for case in cases:
        process = run_case(case)
        if process.returncode != case["exit"]:
            wrong_count += 1
            print(f"{case['id']}: exit {process.returncode}, expected {case['exit']}. {case['why']}")
            print(indent(process.stdout + process.stderr, "    "), flush=True)
    print(f"{len(cases) - wrong_count}/{len(cases)} right")
    return wrong_count


if __name__ == "__main__":
    sys.exit(bool(main(*sys.argv[1:])))
