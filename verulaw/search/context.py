"""The state that the searches on one crate share."""

import hashlib
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property

import anyio

from verulaw.events import Snapshot, TargetStarted, generate_id
from verulaw.project.crate import Crate
from verulaw.project.targets import format_target_name
from verulaw.proof.annotation import Annotation, flatten_proofs
from verulaw.search.acceptance import Acceptance
from verulaw.search.baseline import Baseline, make_decreases_stubs, measure_baseline
from verulaw.search.dependencies import Failures, get_dependency_graph, get_failures
from verulaw.search.module_scope import WHOLE_CRATE, ModuleScope
from verulaw.search.session import Session
from verulaw.search.untrusted_calls import find_untrusted_annotations
from verulaw.syntax import Function


class CrateContext:
    def __init__(self, crate: Crate, session: Session) -> None:
        self.crate, self.session = crate, session
        self.dependencies = get_dependency_graph(crate, session.runner.vstd)
        self.symbol_table = self.dependencies.symbol_table
        self.targets: dict[str, Function] = {}  # those that have been started, by target name
        self.decreases_stubs = make_decreases_stubs(crate)
        self.acceptance = Acceptance(crate, session, self.decreases_stubs, self.get_baseline)
        self.baseline: Baseline | None = None  # None until it is measured
        self.baseline_seconds = 0.0
        self.is_baseline_eager = True  # whether it is measured before an acceptance run needs it
        self.get_target_scope: Callable[[], ModuleScope] = lambda: WHOLE_CRATE
        self.has_proved_macros = False  # whether all that the baseline has outside functions is now proved
        self._baseline_lock = anyio.Lock()

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(repr((sorted(self.crate.files.items()), self.crate.flags)).encode()).digest()

    def start_target(self, function: Function) -> TargetStarted:
        """Emit and return the event that begins the target `function`."""
        crate, session = self.crate, self.session
        name, source = format_target_name(crate, function), crate.get_text(function.file, function.node)
        key = hashlib.sha256(self.digest + f"{session.runner.version} {name} {source}".encode()).hexdigest()
        snapshot = Snapshot(crate.root, crate.files, crate.flags)
        line, _ = crate.get_position(function.file, function.node.start)
        started = TargetStarted(generate_id(), name, function.file, source, key, session.task, snapshot, line)
        self.targets[name] = function
        session.listen(started)
        return started

    async def get_baseline(self, scope: ModuleScope | None = None) -> Baseline:
        """Return a baseline that covers the targets and `scope`. It is measured again if the last one does not."""
        async with self._baseline_lock:
            is_current = self.baseline and list(self.baseline.decreases_stubs) == self.decreases_stubs
            if not self.baseline or not is_current or (scope and not self.baseline.scope.covers_scope(scope)):
                known = self.baseline.scope if self.baseline else self.get_target_scope()
                scope = known.extend_scope(scope) if scope else known
                start_time = anyio.current_time()
                try:
                    self.baseline = await measure_baseline(self.crate, self.session, self.decreases_stubs, scope=scope)
                finally:
                    self.baseline_seconds += anyio.current_time() - start_time
                self.acceptance.last_run_seconds = self.baseline.run.result.seconds
            return self.baseline

    async def measure_eager_baseline(self, timeout: float) -> None:
        """Measure the baseline. If that exceeds `timeout` seconds, leave it until an acceptance run needs it."""
        with anyio.move_on_after(timeout):
            await self.get_baseline()
        self.is_baseline_eager = self.baseline is not None

    def adopt_baseline(self, baseline: Baseline) -> None:
        """Use `baseline`, which was measured on this crate and covers the targets."""
        self.baseline, self.decreases_stubs[:] = baseline, baseline.decreases_stubs
        self.baseline_seconds = self.acceptance.last_run_seconds = baseline.run.result.seconds

    def get_failures(self, also_proved: Collection[Function] = ()) -> Failures:
        """Return what is known to fail with the accepted proofs.

        That is nothing while there is no baseline, because an acceptance run with errors causes it to be measured.
        """
        failures = get_failures(self.baseline, {*self.acceptance.proofs, *also_proved}) if self.baseline else Failures()
        return replace(failures, items=frozenset()) if self.has_proved_macros else failures

    async def find_excluded_lemmas(self, target: Function) -> frozenset[Function]:
        """Return the lemmas that a proof of `target` must not call: the untrusted ones, and its own dependents."""
        lemmas = [function for function in self.crate.functions if function.mode == "proof" and function is not target]
        if not lemmas:
            return frozenset()
        async with self._baseline_lock if self.is_baseline_eager else nullcontext():
            pass  # the run in progress may be cancelled, which ends `is_baseline_eager`
        if self.is_baseline_eager:
            await self.get_baseline()
        failures = self._get_failures_with(target)
        if not failures and not self.dependencies.may_have_assumptions:
            return frozenset()
        chains = self.dependencies.find_untrusted_chains(lemmas, failures, target, self.acceptance.expected_proofs)
        return frozenset(chains.keys() & lemmas)

    def find_untrusted_annotations(self, target: Function, annotations: list[Annotation]) -> dict[Annotation, str]:
        """Return those `annotations` for `target` that depend on an untrusted function, each with the reason."""
        accepted = flatten_proofs({**self.acceptance.expected_proofs, target: ()})
        vstd, failures = self.session.runner.vstd, self._get_failures_with(target)
        return find_untrusted_annotations(self.crate, vstd, [*accepted, *annotations], failures)

    def _get_failures_with(self, target: Function) -> Failures:
        """Count a lemma `target` as failing, because a call to one of its dependents would be circular.

        The lemma of a trait impl is exempt: the call graph sends a generic call to every impl, and Verus finds a cycle.
        """
        failures = self.get_failures([target, *self.acceptance.expected_proofs])
        is_lemma = target.mode == "proof" and not target.trait
        return replace(failures, functions=failures.functions | {target}) if is_lemma else failures
