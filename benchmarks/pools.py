"""Record the candidate pools that the rules propose for suite tasks, or compare them with a record. No solver runs.

Each function gets ROUND_COUNT rounds. After each, the rules are told that no candidate held and that every
postcondition fails. Use it to show that a refactoring leaves the search as it was.
"""

import argparse
import json
import re
from pathlib import Path

import anyio

from verulaw.bench.tasks import read_suite
from verulaw.events import Obligation
from verulaw.generators.protocol import FailedObligation, Problem, State
from verulaw.generators.rule_generator import RuleGenerator
from verulaw.project.crate import Crate
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function
from verus_runner.model import Failure

ROUND_COUNT = 3
MAX_SHOWN = 4  # differences printed for a function, unless --verbose is given


def build_failing_state(function: Function) -> State:
    *_, last = function.body, *function.body.children
    obligation = Obligation(Failure.POSTCONDITION, "", function.file, 1, 1, "")
    failed_obligations = [
        FailedObligation(
            Failure.POSTCONDITION, obligation, last.start, last.end, (function.file, clause.start), None, None
        )
        for clause in function.get_clauses("ensures")
    ]
    return State((), tuple(failed_obligations))


async def collect_candidates(crate: Crate, function: Function, vstd: Path) -> list[str]:
    problem = Problem("", crate, function, SymbolTable(crate, vstd), lambda event: None, None, None)
    rules, candidates = RuleGenerator(), set()
    for _ in range(ROUND_COUNT):
        for proposal in await rules.propose_pools(problem, ()):
            candidates |= {f"{member.start} {member.kind} {member.text}" for member in proposal.annotations}
            problem.results[proposal] = build_failing_state(function)
    return sorted(candidates) + problem.notes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="a JSONL file of tasks")
    parser.add_argument("record", type=Path, help="written if it does not exist, and compared with otherwise")
    parser.add_argument("--vstd", type=Path, required=True, help="the directory that holds vstd.rs")
    parser.add_argument("--only", default="", help="a regular expression for task ids")
    parser.add_argument("--verbose", action="store_true", help="print every difference")
    arguments = parser.parse_args()
    expected = json.loads(arguments.record.read_text()) if arguments.record.exists() else None
    pools, changed_count = {}, 0
    for task in read_suite(arguments.suite):
        if not re.search(arguments.only, task.id):
            continue
        selection = task.load_selection(())
        candidates = [f for f in selection.crate.functions if f.mode != "spec" and f.name != "main" and f.body]
        unproved = [f for f in candidates if not f.has_attribute("external_body")]
        function = (selection.named or [f for f in unproved if f.body.find("loop")] or unproved)[-1]
        pool = pools[task.id] = anyio.run(collect_candidates, selection.crate, function, arguments.vstd)
        if expected is not None and pool != (before := expected[task.id]):
            changed_count += 1
            removed, added = sorted({*before} - {*pool}), sorted({*pool} - {*before})
            print(f"{task.id}: {len(before)} candidates, -{len(removed)} +{len(added)}")
            for sign, texts in (("-", removed), ("+", added)):
                for text in texts[: None if arguments.verbose else MAX_SHOWN]:
                    print(f"    {sign} {text}")
    if expected is None:
        arguments.record.write_text(json.dumps(pools, indent=1))
    print(f"{len(pools)} pools, {sum(map(len, pools.values()))} candidates, {changed_count} pools changed")


if __name__ == "__main__":
    main()
