"""Measure premise selection on the tasks whose reference proof calls an existing lemma. No solver runs.

A task is a hit if, for one of the functions that the reference changes, a lemma that it newly calls is among the first
`--top` that the selector returns. By default only the odd-numbered lines of each suite are read.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from verulaw.project.crate import Crate
from verulaw.project.load import ROOT_NAMES, build_memory_crate
from verulaw.semantics.premise_selection import collect_goal_symbols, select_lemmas
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.vstd import collect_symbols

HALVES = {"odd": slice(0, None, 2), "even": slice(1, None, 2)}


def load_crate(text: str | dict[str, str]) -> Crate:
    files = {"task.rs": text} if isinstance(text, str) else text
    root = min(files, key=lambda name: (Path(name).name not in ROOT_NAMES, name.count("/"), not name.endswith(".rs")))
    return build_memory_crate({name: source.encode() for name, source in files.items()}, root)


def find_ranks(task: Crate, reference: Crate, vstd: Path) -> Iterator[tuple[str, float]]:
    """Yield each existing lemma that `reference` adds a call of, with its rank for the caller; infinite if absent."""
    symbol_table = SymbolTable(task, vstd)
    proved = {function.path: function for function in reference.functions}
    for function in (function for function in task.functions if function.path in proved):
        added = collect_symbols(proved[function.path].body) - collect_symbols(function.body) - {function.name, "assert"}
        existing = [
            name
            for name in sorted(added)
            if {f.mode for f in symbol_table.find_own_functions(name) or symbol_table.find_vstd_functions(name)}
            == {"proof"}
        ]
        selected = (
            select_lemmas(symbol_table, collect_goal_symbols(symbol_table, function), function) if existing else []
        )
        names = [lemma.name for lemma in selected]
        yield from ((name, names.index(name) + 1 if name in names else float("inf")) for name in existing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, nargs="+", help="JSONL files of tasks with a `reference`")
    parser.add_argument("--vstd", type=Path, required=True, help="the directory that holds vstd.rs")
    parser.add_argument("--top", type=int, default=12)
    parser.add_argument("--half", choices=HALVES, default="odd")
    parser.add_argument("--verbose", action="store_true", help="print the ranks for each miss")
    arguments = parser.parse_args()
    totals = Counter[bool]()
    for suite in arguments.suites:
        counts = Counter[bool]()
        lines = suite.read_text().split("\n")[HALVES[arguments.half]]
        for row in (row for row in map(json.loads, filter(None, lines)) if row.get("reference")):
            task, reference = row.get("task") or row["files"], row["reference"]
            reference = reference if isinstance(task, str) else task | reference
            if ranks := dict(find_ranks(load_crate(task), load_crate(reference), arguments.vstd)):
                counts[is_hit := min(ranks.values()) <= arguments.top] += 1
                if arguments.verbose and not is_hit:
                    print(f"    {row['id']}: {ranks}")
        print(f"{suite.stem}: {counts[True]}/{counts.total()}")
        totals += counts
    print(f"total: {totals[True]}/{totals.total()}")


if __name__ == "__main__":
    main()
