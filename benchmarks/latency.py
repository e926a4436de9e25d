"""Time the whole `verulaw prove` command on each task of a suite, beside a bare Verus run on a trivial file.

Usage: python benchmarks/latency.py SUITE.jsonl [OPTION...]     (the options go to `verulaw prove`)

Each proved file is then given to plain `verus`, outside the timing. Added lines are compared with the references'.
"""

import difflib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRIVIAL = "use vstd::prelude::*;\nverus! { fn nothing() {} }\n"


def time_command(*command):
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    return time.perf_counter() - start, process


def count_added_lines(task, proof):
    """Lines that are new, apart from blanks, comments, lone braces and `decreases`."""
    before, after = ([line.strip().rstrip("{").strip() for line in text.splitlines()] for text in (task, proof))
    changes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    new = [line for tag, _, _, low, high in changes if tag != "equal" for line in after[low:high]]
    return sum(line not in ("", "}") and not line.startswith(("//", "decreases")) for line in new)


def main(suite, options):
    seconds, bare, lines, proved, trigger_note_count = [], [], [0, 0], 0, 0
    with tempfile.TemporaryDirectory() as directory:
        file, trivial = Path(directory, "task.rs"), Path(directory, "trivial.rs")
        trivial.write_text(TRIVIAL)
        for number, row in enumerate(map(json.loads, Path(suite).read_text().splitlines())):
            if number % 5 == 0:  # throughout the run, since a machine's speed drifts
                bare.append(time_command("verus", "--crate-type=lib", trivial)[0])
            file.write_text(row["task"])
            database = Path(directory, f"{number}.db")
            elapsed, process = time_command(
                "verulaw", "prove", file, "--write", "--no-model", "--db", database, *options
            )
            seconds.append(elapsed)
            print(f"{row['id']}: exit {process.returncode} in {elapsed:.1f} s", flush=True)
            if process.returncode == 0:
                _, plain = time_command("verus", "--crate-type=lib", file)
                if plain.returncode:
                    sys.exit(f"plain Verus refuses the proof of {row['id']}:\n{plain.stderr}")
                proved = proved + 1
                trigger_note_count = trigger_note_count + ("automatically chose triggers" in plain.stderr)
                if row["reference"]:
                    lines[0] += count_added_lines(row["task"], file.read_text())
                    lines[1] += count_added_lines(row["task"], row["reference"])
    median, p90, unit = statistics.median(seconds), statistics.quantiles(seconds, n=10)[-1], statistics.median(bare)
    print(f"proved {proved}/{len(seconds)}; {trigger_note_count} draw a trigger note, which may be the task's own")
    print(f"bare Verus {unit:.2f} s; median {median:.2f} s ({median / unit:.1f}x), p90 {p90:.2f} s ({p90 / unit:.1f}x)")
    print(f"added lines {lines[0]}, against {lines[1]} in the references")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
