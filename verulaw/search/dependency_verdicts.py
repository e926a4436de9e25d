"""Turn modular outcomes into final ones: a target is open while a function that it depends on fails."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from verulaw.events import CLOSED_STATUSES, Obligation, Outcome, Status
from verulaw.project.crate import Crate
from verulaw.project.targets import get_unchecked_reason
from verulaw.search.baseline import (
    Baseline,
    make_decreases_stubs,
    make_slow_function_stubs,
    measure_baseline,
    verify_crate,
)
from verulaw.search.context import CrateContext
from verulaw.search.dependencies import Chain, Failures, get_dependency_graph, get_failures
from verulaw.search.module_scope import WHOLE_CRATE
from verulaw.search.scope_analysis import compute_baseline_scope
from verulaw.search.session import Session
from verulaw.search.verification_run import ALL_ERRORS_OPTION, get_default_flags
from verulaw.syntax import Function


def has_failing_dependency(context: CrateContext, outcome: Outcome) -> bool:
    function, failures = context.targets[outcome.name], context.get_failures()
    return function in context.dependencies.find_failing_chains([function], failures, context.acceptance.proofs)


def apply_dependencies(context: CrateContext, outcome: Outcome, failures: Failures, is_named: bool) -> Outcome:
    """Reopen a closed `outcome` that depends on `failures`, keeping its patch, and note the assumptions that it uses.

    If `is_named`, an assumption in the function itself reopens it too.
    """
    function, graph, proofs = context.targets.get(outcome.name), context.dependencies, context.acceptance.proofs
    if not function or outcome.status not in CLOSED_STATUSES:
        return outcome
    if chain := graph.find_failing_chains([function], failures, proofs).get(function):
        return _reopen_outcome(context, outcome, chain)
    chain = graph.find_assumption_chains([function], proofs).get(function)
    if not chain:
        return outcome
    if chain.functions != (function,):
        return replace(outcome, notes=(*outcome.notes, f"it relies on an assumption: {chain}"))
    status = Status.OPEN if is_named else outcome.status
    return replace(outcome, status=status, notes=(*outcome.notes, "it relies on its own `assume` or `admit()`"))


def reopen_verified_functions(
    context: CrateContext, requested: Sequence[Function], failures: Failures
) -> Iterable[Outcome]:
    """Yield an open outcome for each `requested` function that has none but depends on a failure outside `requested`.

    A failure among `requested` is reported itself, so its verifying dependents are not listed.
    """
    unrequested = replace(failures, functions=failures.functions.difference(requested))
    if not unrequested:
        return
    crate, reported = context.crate, set(context.targets.values())
    unreported = [
        function for function in requested if function not in reported and not get_unchecked_reason(crate, function)
    ]
    chains = context.dependencies.find_failing_chains(unreported, unrequested, context.acceptance.proofs)
    for function in filter(chains.__contains__, unreported):
        started = context.start_target(function)
        yield _reopen_outcome(context, Outcome(started.target_id, started.name, Status.OPEN), chains[function])


def _reopen_outcome(context: CrateContext, outcome: Outcome, chain: Chain) -> Outcome:
    unproved = chain.functions[-1]
    note = f"it depends on unproved code: {chain} ({context.crate.format_location(unproved.file, unproved.node.start)})"
    return replace(outcome, status=Status.OPEN, notes=(*outcome.notes, note))


async def measure_full_baseline(
    crate: Crate, named: Collection[Function], files: Collection[str], session: Session
) -> Baseline:
    """Return a baseline of the `named` functions, of `files` and of their dependencies that lists every error."""
    flags, scope, stubs = get_default_flags(crate, ALL_ERRORS_OPTION), WHOLE_CRATE, []
    if set(files).issuperset(crate.modules):  # a crate that verifies as it is then costs no parsing
        run = await verify_crate(crate, session, (), (), *flags, has_macro_stubs=False)
        if run.has_verdict:
            return Baseline(run, ())
        stubs = make_slow_function_stubs(run)
    else:
        requested = crate.select_functions(named, files)
        scope = compute_baseline_scope(get_dependency_graph(crate, session.runner.vstd), requested, files)
    return await measure_baseline(crate, session, [*stubs, *make_decreases_stubs(crate)], *flags, scope=scope)


def list_failed_obligations(
    baseline: Baseline, named: Collection[Function], files: Collection[str], session: Session
) -> list[tuple[Function | None, Obligation]]:
    """Return the failed obligations of the `named` functions, of `files`, and of all that those depend on.

    An obligation outside any function is paired with None. Those in included files and in the macros of other crates
    are always listed.
    """
    if not baseline.failing:
        return []
    crate = baseline.run.crate
    graph = get_dependency_graph(crate, session.runner.vstd)
    requested = crate.select_functions(named, files)
    failures = get_failures(baseline, ())
    relevant = requested if failures.functions.issubset(requested) else graph.find_reachable(requested, {})
    uses_failing_item = bool(graph.find_failing_chains(requested, Failures(items=failures.items), {}))
    failing = failures.functions.intersection(relevant)
    return [
        (function, obligation)
        for function in baseline.failing
        for obligation in baseline.get_obligations(function)
        if function in failing
        or (not function and (uses_failing_item or obligation.file in files or obligation.file not in crate.modules))
    ]
