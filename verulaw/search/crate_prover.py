"""Schedule the searches for the targets of one crate.

Outcomes here are modular: they assume the contracts of callees. `dependency_verdicts` applies the callees' results.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import anyio
from anyio.abc import TaskGroup

from verulaw.errors import BadInput, get_first_error
from verulaw.events import Outcome, Status, TargetStarted, generate_id
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.project.targets import get_unchecked_reason
from verulaw.proof.annotation import flatten_proofs
from verulaw.proof.render import render_annotations
from verulaw.search.baseline import Baseline
from verulaw.search.context import CrateContext
from verulaw.search.distributed import prove_target_in_worker
from verulaw.search.placeholders import find_placeholders
from verulaw.search.scheduling import SearchSlot
from verulaw.search.scope_analysis import compute_baseline_scope
from verulaw.search.session import Report, Session
from verulaw.search.solver_tally import check_solver_tally
from verulaw.syntax import Function
from verus_runner.model import Failure


async def prove_modularly(crate: Crate, named: Sequence[Function], files: Collection[str], session: Session) -> Report:
    """Return the modular outcomes of the `named` functions and of all that fail in `files`."""
    return await CrateProver(CrateContext(crate, session), named, files).prove_targets()


class CrateProver:
    """Proves the `named` functions and those that fail in `files`; with `proves_dependencies`, their callees too."""

    def __init__(
        self,
        context: CrateContext,
        named: Sequence[Function],
        files: Collection[str],
        proves_dependencies: bool = False,
    ) -> None:
        self.requested = context.crate.select_functions(named, files)
        self._context, self._crate, self._session = context, context.crate, context.session
        self._named, self._files, self._proves_dependencies = named, files, proves_dependencies
        context.get_target_scope = partial(compute_baseline_scope, context.dependencies, self.requested, files)
        self._start_target = cache(context.start_target)
        self._scheduled: set[Function] = set()
        self._outcomes: dict[Function, Outcome] = {}
        self._slots = anyio.Semaphore(context.session.concurrency)

    async def prove_targets(self) -> Report:
        """Raises BadInput."""
        for function in self._named:
            if reason := get_unchecked_reason(self._crate, function):
                location = self._crate.format_location(function.file, function.node.start)
                raise BadInput(f"{location}: Verus does not check `{function.name}`: {reason}")
        try:
            await self._run_searches()
        except BaseExceptionGroup as errors:
            raise get_first_error(errors) from None
        for function in self._named:
            if function not in self._outcomes:
                self._report_verified(function, await self._context.get_baseline())
        outcomes = [self._outcomes[function] for function in self._crate.functions if function in self._outcomes]
        if self._files:
            outcomes += report_unattributed_errors(await self._context.get_baseline(), self._files, self._session)
        proofs = self._context.acceptance.proofs
        return Report(tuple(outcomes), render_annotations(self._crate, flatten_proofs(proofs)).files, proofs)

    async def _run_searches(self) -> None:
        context, crate = self._context, self._crate
        stubbed = set(filter(None, (crate.find_function_at(stub.file, stub.start) for stub in context.decreases_stubs)))
        has_stubbed_spec = any(function.mode == "spec" for function in stubbed)
        has_named_spec = any(function.mode == "spec" for function in self._named)
        needs_baseline = bool(self._files or context.baseline) or has_named_spec or has_stubbed_spec
        context.is_baseline_eager = needs_baseline or len(crate.functions) <= LIMITS.eager_baseline_function_count
        async with anyio.create_task_group() as task_group:
            if context.is_baseline_eager and not needs_baseline and self._can_speculate:
                await self._speculate_during_baseline(task_group)
            elif context.is_baseline_eager:
                if not has_stubbed_spec and not context.baseline:
                    # A function with a stub is certain to fail, so it need not wait for the baseline.
                    early = [f for f in self.requested if f in stubbed and f.mode == "exec"]
                    early = [function for function in early if not get_unchecked_reason(crate, function)]
                    task_group.start_soon(self._search_concurrently, early, LIMITS.process_head_start_seconds)
                await context.measure_eager_baseline(math.inf if needs_baseline else LIMITS.eager_baseline_seconds)
            if context.is_baseline_eager:
                await self._search_failing_targets()
            else:
                await self._search_concurrently(self.requested)
        if context.baseline and not context.is_baseline_eager:
            await self._search_failing_targets()

    @property
    def _can_speculate(self) -> bool:
        """Whether one named target has a job to spare, and a search that costs nothing to discard."""
        session = self._session
        return len(self._named) == 1 and session.jobs > 1 and session.generators is None and not session.workers

    async def _speculate_during_baseline(self, task_group: TaskGroup) -> None:
        """Search for the named target while the baseline runs. Cancel that if the baseline would change the search."""
        context, [function], scope = self._context, self._named, anyio.CancelScope()
        stubs = list(context.decreases_stubs)

        async def search_target() -> None:
            with scope:
                await self._search_concurrently([function], LIMITS.process_head_start_seconds)

        context.is_baseline_eager = False
        task_group.start_soon(search_target)
        await context.measure_eager_baseline(LIMITS.eager_baseline_seconds)
        if context.baseline and function not in (*self._outcomes, *context.acceptance.proofs):
            failing = context.baseline.failing
            needs_proof = any(error.failure is not Failure.RESOURCES for error in failing.get(function, ()))
            excludes_lemmas = any(not other or other.mode != "exec" for other in failing.keys() - {function})
            if not needs_proof or excludes_lemmas or stubs != context.decreases_stubs:
                scope.cancel()
                self._scheduled.discard(function)

    async def _search_failing_targets(self) -> None:
        """Spec functions go first, one at a time, since new proof text may not use one that fails."""
        context = self._context
        failing = (await context.get_baseline()).failing
        candidates = self.requested
        if self._proves_dependencies and not set(candidates).issuperset(filter(None, failing)):
            candidates = context.dependencies.find_reachable(candidates, context.acceptance.proofs)
        targets = [f for f in candidates if f in failing or (f in self._named and find_placeholders(f))]
        for function in self._sort_callees_first(function for function in targets if function.mode == "spec"):
            await self._search_concurrently([function])
        await self._search_concurrently(targets)

    async def _search_concurrently(self, functions: Sequence[Function], delay_seconds: float = 0) -> None:
        functions = [function for function in functions if function not in self._scheduled]
        self._scheduled.update(functions)
        await anyio.sleep(delay_seconds)
        async with anyio.create_task_group() as task_group:
            for function in self._sort_callees_first(functions):
                task_group.start_soon(self._search_target, function)

    async def _search_target(self, function: Function) -> None:
        context, session = self._context, self._session
        slot = SearchSlot(self._slots, context.acceptance)
        await slot.acquire()
        try:
            # A refused proof restarts a deferred search, which must not repeat model calls.
            is_repeatable = session.generators is None and not session.exhaustive
            defers = is_repeatable and len(self._scheduled) >= LIMITS.deferred_acceptance_target_count
            started, is_named = self._start_target(function), function in self._named
            outcome = await prove_target_in_worker(context, function, is_named, started, slot if defers else None)
        finally:
            slot.release()
        self._finish_target(function, outcome)

    def _sort_callees_first(self, functions: Iterable[Function]) -> list[Function]:
        """Return `functions` in depth-first post-order, with lemmas first since a proved lemma may be called."""
        roots = sorted(functions, key=lambda function: function.mode == "exec")
        if len(roots) < 2:
            return roots
        unvisited, ordered = set(roots), list[Function]()
        stack = [(function, False) for function in reversed(roots)]
        while stack:
            function, is_expanded = stack.pop()
            if is_expanded:
                ordered.append(function)
            elif function in unvisited:
                unvisited.remove(function)
                callees = self._context.dependencies.get_callees(function, {})
                stack += [(function, True), *((callee, False) for callee in reversed(callees))]
        return ordered

    def _finish_target(self, function: Function, outcome: Outcome) -> None:
        self._outcomes[function] = outcome
        self._session.listen(outcome)

    def _report_verified(self, function: Function, baseline: Baseline) -> None:
        result, failing = baseline.run.result, list(filter(None, baseline.failing))
        if reason := check_solver_tally(self._context.symbol_table, result, [function], failing):
            raise BadInput(f"{reason}; do the Verus flags or a `cfg` leave it out?")
        started = self._start_target(function)
        outcome = Outcome(started.target_id, started.name, Status.VERIFIED, result.seconds, 1, result.runner)
        outcome = replace(outcome, search_seconds=0, baseline_seconds=self._context.baseline_seconds)
        self._finish_target(function, outcome)


def report_unattributed_errors(baseline: Baseline, files: Collection[str], session: Session) -> list[Outcome]:
    """Return an outcome for each of `files` with errors in constants or in code that macros generate."""
    obligations, outcomes = baseline.get_obligations(None), []
    for file in dict.fromkeys(obligation.file for obligation in obligations if obligation.file in files):
        started = TargetStarted(generate_id(), file, file, "", "", session.task)
        in_file = tuple(obligation for obligation in obligations if obligation.file == file)
        note = "unsupported: these are in a constant or in code that a macro generates, which takes no proof text"
        outcomes.append(Outcome(started.target_id, file, Status.OPEN, open=in_file, notes=(note,)))
        session.listen(started)
        session.listen(outcomes[-1])
    return outcomes
