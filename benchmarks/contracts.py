"""How often `--contracts` brings back a contract that was taken away.

python benchmarks/contracts.py ensures SUITE.jsonl [EVERY] [TIMEOUT]     the `ensures` of helpers
python benchmarks/contracts.py requires SUITE.jsonl [EVERY] [TIMEOUT]    the `requires` of functions that nothing calls

Only every EVERY-th case is run. A function that is proved without the removed clauses did not need them, and is left
out of the count. A new `requires` is no stronger than the original if Verus shows that the original implies it.
"""

import sys
import time
from collections import Counter

import anyio
from counterexamples import find_checked_functions, read_tasks

from verulaw.events import Status
from verulaw.generators.contracts.contract_target import ContractTarget
from verulaw.generators.contracts.implication_check import Implication, check_implications
from verulaw.project.load import build_memory_crate
from verulaw.search.baseline import make_decreases_stubs
from verulaw.search.contract_prover import select_contract_annotations
from verulaw.search.pipeline import prove_crate
from verulaw.search.session import Session
from verulaw.semantics.call_graph import CallGraph
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import parse_expression
from verus_runner import open_runner


def remove_clauses(crate, functions, keyword):
    text = crate.files[crate.root]
    for clause in reversed([clause for f in functions for clause in f.clauses.children if clause.text == keyword]):
        text = text[: clause.start] + text[clause.end :]
    return build_memory_crate({crate.root: text}, crate.root)


def generate_cases(suite, keyword):
    """Yield the task's id, the stripped crate, the target in it, and the target as it was."""
    for task, crate in read_tasks(suite):
        functions = [function for function in find_checked_functions(crate, "exec") if function.name != "main"]
        call_graph = CallGraph(SymbolTable(crate, None))
        helpers = [h for h in functions if any(f is not h and h in call_graph.get_callees(f) for f in functions)]
        for target in (function for function in functions if function not in helpers):
            stripped = [
                function
                for function in (helpers if keyword == "ensures" else [target])
                if function.get_clauses(keyword)
            ]
            if stripped:
                changed = remove_clauses(crate, stripped, keyword)
                yield task["id"], changed, changed.functions[crate.functions.index(target)], target


async def main(keyword, suite, stride=1, timeout=60):
    counts = Counter()
    async with open_runner("local") as runner:
        session = Session(runner, timeout=float(timeout), contracts=True)
        for name, crate, target, original in list(generate_cases(suite, keyword))[:: int(stride)]:
            started, report = time.monotonic(), await prove_crate(crate, [target], (), session)
            outcome = next(candidate for candidate in report.outcomes if candidate.name.endswith(f"::{target.name}"))
            added = [
                a
                for result in report.outcomes
                for f in crate.functions
                for a in select_contract_annotations(f, result.annotations)
            ]
            clauses = [clause.text for clause in added if clause.kind == keyword]
            proved = outcome.status in (Status.PROVED, Status.VERIFIED)
            verdicts = ["not proved" if not proved else "proved again" if clauses else "not needed"]
            if proved and clauses and keyword == "requires":
                implication = Implication(
                    original.get_clauses("requires"), [parse_expression(clause) for clause in clauses]
                )
                contract_target = ContractTarget(SymbolTable(crate, runner.vstd), target)
                verdicts += ["no stronger"] * bool(
                    (await check_implications(contract_target, runner, [implication], make_decreases_stubs(crate)))[0]
                )
            counts.update(verdicts)
            print(name, verdicts, f"{time.monotonic() - started:.0f} s", clauses, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    anyio.run(main, *sys.argv[1:])
