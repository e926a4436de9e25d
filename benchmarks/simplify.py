"""Measure `simplify`: the proof lines that it removes, and its time against one plain Verus run.

    python benchmarks/simplify.py SUITE.jsonl [--half odd|even] [--start N] [--count N] [--timeout SECONDS]
    python benchmarks/simplify.py CRATE/src/FILE.rs [-- VERUS_FLAGS]

The references of one half of a suite are shuffled with seed 0, and `--start` and `--count` select a range; those that
do not verify are skipped. A reference's proof lines are its non-blank lines beyond those of its task. In a file of a
crate they are the non-blank lines of the loop clauses and ghost statements that `simplify` may remove, and the plain
run is that of the file's module. Each result is verified by plain Verus runs with the Z3 seeds 0, 1 and 2.
"""

import statistics
import time

from maintenance_inputs import load_inputs, run_benchmark

from verulaw.search.context import CrateContext
from verulaw.search.maintenance.crate_rewriter import CrateRewriter
from verulaw.search.maintenance.crate_simplifier import simplify_crate
from verulaw.search.module_scope import build_filter_flags


def count_lines(source):
    return sum(bool(line.strip()) for line in source.split(b"\n"))


def count_element_lines(crate, file, session):
    rewriter, source = CrateRewriter(CrateContext(crate, session), (), [file]), crate.files[file]
    nodes = (e.node for function in rewriter.requested for e in rewriter.read_proof(function).elements if not e.parent)
    return sum(count_lines(source[node.start : node.end]) for node in nodes)


async def measure_file(label, crate, file, proof_line_count, session):
    """Return the lines removed, `proof_line_count`, the time in plain runs, and the number of seeds that pass."""
    flags = build_filter_flags(crate, [crate.modules[file]]) if len(crate.modules) > 1 else []

    async def verify_seed(changed, seed):
        seed_flags = ("--smt-option", f"smt.random_seed={seed}")
        return await session.runner.verify(crate.build_job(changed, *flags, *seed_flags, timeout=600))

    if (before := await verify_seed({}, 0)).errors:
        return None
    start_time = time.monotonic()
    report = await simplify_crate(crate, (), [file], session)
    ratio = (time.monotonic() - start_time) / before.seconds
    passed_count = sum([not (await verify_seed(report.changed_files, seed)).errors for seed in range(3)])
    removed = count_lines(crate.files[file]) - count_lines(report.changed_files.get(file, crate.files[file]))
    run_count = max((outcome.verus_runs for outcome in report.outcomes), default=0)
    notes = {note for outcome in report.outcomes for note in outcome.notes if not note.endswith(" removed")}
    cost = f"{ratio:.1f} x {before.seconds:.1f} s, {run_count} Verus runs"
    summary = f"{removed}/{proof_line_count} lines", cost, f"{passed_count}/3 seeds"
    print(label, *summary, *sorted(notes), sep="; ", flush=True)
    return removed, proof_line_count, ratio, passed_count


async def measure_inputs(options, session):
    results = []
    for label, crate, file, task in load_inputs(options):
        line_count = (
            count_lines(crate.files[file]) - count_lines(task) if task else count_element_lines(crate, file, session)
        )
        results.append(await measure_file(label, crate, file, line_count, session))
    removed, line_counts, ratios, passed_counts = zip(*filter(None, results), strict=True)
    return (
        f"{sum(removed)}/{sum(line_counts)} proof lines removed; "
        f"median {statistics.median(ratios):.1f} plain runs, maximum {max(ratios):.1f}; "
        f"{passed_counts.count(3)}/{len(passed_counts)} results pass with three seeds"
    )


if __name__ == "__main__":
    run_benchmark(__doc__, measure_inputs)
