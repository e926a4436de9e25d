"""Count the SV-COMP tasks that are false as stated, by running each on a large input that its precondition allows.

Usage: python benchmarks/overflows.py svcomp-nonlinear.jsonl [BOUNDED.jsonl]

With a second path, also write the suite with `N <= 500` added to each precondition, which rules the overflows out.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

N = 100_000


def add_main_function(task):
    """The task with a `main` that calls it on vectors of the lengths that it requires."""
    name, parameters = re.search(r"pub fn (\w+)\((.*?)\)\s*(?:->|requires)", task, re.DOTALL).groups()
    arguments = []
    for parameter in re.findall(r"(\w+)\s*:", parameters):
        length = re.search(rf"old\({parameter}\)\.len\(\) == (\w+)", task)
        arguments.append(f"&mut vec![0; {length[1].replace('N', str(N))}]" if length else str(N))
    return task.replace("fn main() {}", f"fn main() {{ {name}({', '.join(arguments)}); }}")


def does_overflow(task, directory):
    source = Path(directory, "task.rs")
    source.write_text(add_main_function(task))
    build = ["verus", "--no-verify", "--compile", "-C", "overflow-checks=on", source.name]
    subprocess.run(build, cwd=directory, check=True, capture_output=True)
    return (
        "with overflow" in subprocess.run([source.with_suffix("")], capture_output=True, text=True, check=False).stderr
    )


def main(suite, bounded=None):
    rows = [json.loads(line) for line in Path(suite).read_text().splitlines()]
    with tempfile.TemporaryDirectory() as directory:
        print(f"{sum(does_overflow(row['task'], directory) for row in rows)} of {len(rows)} overflow at N = {N}")
    if bounded:
        changed = ({**row, "task": row["task"].replace("requires", "requires N <= 500,", 1)} for row in rows)
        Path(bounded).write_text("".join(json.dumps(row) + "\n" for row in changed))


if __name__ == "__main__":
    main(*sys.argv[1:])
