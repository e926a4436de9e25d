"""Measure `stabilize` on functions that are made rlimit-bound by lowering their limit.

    python benchmarks/stabilize.py SUITE.jsonl [--half odd|even] [--start N] [--count N] [--timeout SECONDS]
    python benchmarks/stabilize.py CRATE/src/lib.rs [--start N] [--count N] [--timeout SECONDS] [-- VERUS_FLAGS]

The selection does not depend on any outcome. A function qualifies if it verifies, has no rlimit attribute, and has a
query that uses at least 100,000 units with seed 0. Of one half of a suite, the references are shuffled with seed 0
and each gives its costliest such function; of a crate, the costliest are taken together. `--start` and `--count` select
a range of the references or of the crate's functions. Each gets a `#[verifier::rlimit]` of 90% of what its costliest
query uses, as the median over the seeds 0 to 2.

A function counts as repaired if it then passes with all of the seeds 0 to 9, which `stabilize` measures, and with all
of 10 to 14, which it never sees. Those five are replayed from the log of a separate Verus run on the result.
A repaired function is also stable if its status is `stabilized`, which needs every query under 80% of the rlimit.
"""

import statistics
import time
from collections import Counter

from maintenance_inputs import load_inputs, run_benchmark

from verulaw.events import Status
from verulaw.project.crate import apply_changes
from verulaw.project.edits import Edit, EditedFiles
from verulaw.project.targets import format_target_name
from verulaw.search.context import CrateContext
from verulaw.search.maintenance.compilation import get_own_scope, verify_edits
from verulaw.search.maintenance.crate_rewriter import CrateRewriter
from verulaw.search.maintenance.crate_stabilizer import stabilize_crate
from verulaw.search.maintenance.seed_measurement import measure_stability
from verulaw.search.module_scope import WHOLE_CRATE

MINIMUM_COST, LIMIT_FRACTION, UNITS_PER_RLIMIT = 100_000, 0.9, 3_000_000


def get_peak_cost(stability, seed):
    return max(sample.rlimit_used for sample in stability.samples if sample.seed == seed)


async def select_limits(crate, session, selection):
    """Return the lowered limit, in Z3's units, of the functions in the slice `selection` of those that qualify."""
    context = CrateContext(crate, session)
    run, rewriter = await verify_edits(context, (), WHOLE_CRATE), CrateRewriter(context, (), crate.modules)
    functions = [f for f in rewriter.requested if rewriter.is_rewritable(f) and not f.has_attribute("rlimit")]
    first = {} if run.result.errors else await measure_stability(run, functions, [0], session)
    costs = {function: get_peak_cost(first[function], 0) for function in first}
    selected = sorted((f for f in costs if costs[f] >= MINIMUM_COST), key=lambda f: -costs[f])[selection]
    others = await measure_stability(run, selected, [1, 2], session, is_full=True)
    medians = {f: statistics.median([costs[f], *(get_peak_cost(others[f], s) for s in (1, 2))]) for f in selected}
    return {function: LIMIT_FRACTION * median for function, median in medians.items()}


async def measure_crate(label, crate, session, selection):
    """Print the result for each selected function, and return the counts of selected, repaired and stable ones."""
    if not (limits := await select_limits(crate, session, selection)):
        return Counter()
    names = {format_target_name(crate, function) for function in limits}

    def find_targets(changed):
        return {name: f for f in changed.functions if (name := format_target_name(changed, f)) in names}

    attributes = {f: f"#[verifier::rlimit({limit / UNITS_PER_RLIMIT:.5f})] " for f, limit in limits.items()}
    edits = [Edit(f.file, f.node.start, f.node.start, text) for f, text in attributes.items()]
    lowered, start_time = apply_changes(crate, EditedFiles(crate.files, edits).files), time.monotonic()
    report = await stabilize_crate(lowered, list(find_targets(lowered).values()), (), session)
    seconds, result = time.monotonic() - start_time, apply_changes(lowered, report.changed_files)
    changed = {o.name: find_targets(result)[o.name] for o in report.outcomes if o.diff}
    stabilities = {}
    if changed:
        run = await verify_edits(CrateContext(result, session), (), get_own_scope(result, changed.values()))
        new_lemmas = {f for f in result.functions if f.name not in {old.name for old in crate.functions}}
        stabilities = await measure_stability(run, {*changed.values(), *new_lemmas}, range(10, 15), session, True)
    counts = Counter()
    for outcome in (outcome for outcome in report.outcomes if outcome.name in names):
        parts = [s for f, s in stabilities.items() if f is changed.get(outcome.name) or f"fn {f.name}" in outcome.diff]
        worst = max(parts, key=lambda stability: stability.worst_sample.load, default=None)
        is_repaired = bool(outcome.diff) and not worst.failing_seeds
        is_stable = is_repaired and outcome.status is Status.STABILIZED
        counts.update(selected=1, repaired=int(is_repaired), stable=int(is_stable))
        details = [*(obligation.message for obligation in outcome.open[: not outcome.diff]), *outcome.notes]
        unseen = f"unseen seeds: {worst.describe_stability()}" if worst else "no patch"
        print(label, outcome.name, outcome.status, f"{seconds:.0f} s", *details, unseen, sep="; ", flush=True)
    return counts


async def measure_inputs(options, session):
    counts = Counter()
    for label, crate, _, task in load_inputs(options):
        counts += await measure_crate(label, crate, session, slice(1) if task else options.selection)
    return f"{counts['repaired']}/{counts['selected']} functions repaired, {counts['stable']} of them stable"


if __name__ == "__main__":
    run_benchmark(__doc__, measure_inputs)
