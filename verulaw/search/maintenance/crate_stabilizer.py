"""Stabilize one crate's targets: measure them under several Z3 seeds, repair the unstable ones, and measure again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse

import anyio

from verulaw.errors import BadInput
from verulaw.events import Obligation, Outcome, Status
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.proof.annotation import AnnotationKind
from verulaw.proof.rewrite import Rewrite
from verulaw.search.baseline import Baseline
from verulaw.search.context import CrateContext
from verulaw.search.dependencies import get_failures
from verulaw.search.maintenance.acceptance import Changes
from verulaw.search.maintenance.compilation import compile_proofs, find_error_owner, verify_edits
from verulaw.search.maintenance.cost_search import CostGoal, CostSearch
from verulaw.search.maintenance.crate_rewriter import CrateRewriter, Target, describe_rewrites
from verulaw.search.maintenance.proof_solver import open_proof_solver
from verulaw.search.maintenance.repair_proposals import RepairProposer
from verulaw.search.maintenance.seed_measurement import Stability, measure_stability
from verulaw.search.session import Report, Session
from verulaw.search.verification_run import VerificationRun
from verulaw.smt.replay import split_log
from verulaw.syntax import Function
from verus_runner.model import Failure


async def stabilize_crate(
    crate: Crate,
    named: Sequence[Function],
    files: Collection[str],
    session: Session,
    seed_count: int = LIMITS.measured_seed_count,
    repairs: bool = True,
) -> Report:
    """Measure the `named` functions and those in `files` with the seeds below `seed_count`. Raises BadInput.

    With `repairs`, the unstable ones are repaired where possible.
    """
    stabilizer = _CrateStabilizer(CrateContext(crate, session), named, files, range(seed_count))
    return await stabilizer.stabilize_targets(repairs)


@dataclass
class _Repair:
    proposer: RepairProposer
    candidates: list[list[Rewrite]] = field(default_factory=list)  # the results of the searches, the best last
    rejected: list[set[Rewrite]] = field(default_factory=list)
    allows_lemmas: bool = True
    failure_note: str = "no repair was found that makes it pass with every seed at a lower cost"

    def select_candidate(self, target: Target) -> None:
        """Give `target` the best candidate that was not rejected, or else no rewrite and the `failure_note`."""
        untried = [rewrites for rewrites in self.candidates if rewrites and {*rewrites} not in self.rejected]
        target.rewrites = untried[-1] if untried and len(self.rejected) < LIMITS.repair_attempt_count else ()
        target.notes += [] if target.rewrites else [self.failure_note]


class _CrateStabilizer(CrateRewriter):
    def __init__(
        self, context: CrateContext, named: Sequence[Function], files: Collection[str], seeds: Sequence[int]
    ) -> None:
        super().__init__(context, named, files)
        self._seeds = seeds
        self._before: dict[Function, Stability] = {}
        self._after: dict[Function, Stability] = {}  # of the changed functions
        self._repairs: dict[Function, _Repair] = {}

    async def stabilize_targets(self, repairs: bool) -> Report:
        if not self.requested:
            return self.build_report([], {}, None)
        self.report_progress([self.start_target(self.read_proof(function)) for function in self.named], "measuring")
        await self.check_stubs()
        run = await self._measure_original()
        unstable = [f for f in self.requested if f in self._before and self._before[f].unstable_offsets]
        targets = [self.start_target(self.read_proof(function)) for function in unstable]
        repairable = [
            target
            for target in targets
            if self.is_rewritable(target.proof.function) and not self._before[target.proof.function].is_refuted
        ]
        changes = await self._repair_targets(repairable) if repairs and repairable else {}
        self.run_count += sum(repair.proposer.run_count for repair in self._repairs.values())
        run = self.acceptance.last_run if changes and self.acceptance.last_run else run
        verdicts = Baseline(run, tuple(self.context.decreases_stubs))
        reported = [function for function in self.requested if function in self.targets or function in verdicts.failing]
        return self.build_report([self._build_outcome(f, changes, verdicts) for f in reported], changes, verdicts)

    async def _measure_original(self) -> VerificationRun:
        """The run covers the callees too, because a target is open if one of them fails."""
        for _ in range(2):  # the baseline reports a compile error, or adds the stubs that Verus needs
            self.run_count += 1
            if (run := await verify_edits(self.context, (), self.scope, is_final=True)).has_verdict:
                if not self.context.baseline:
                    self.context.baseline = Baseline(run, tuple(self.context.decreases_stubs), scope=self.scope)
                    self.run_count -= 1
                if run.result.checked and not any(any(split_log(log)) for log in run.result.smt_logs.values()):
                    raise BadInput("Verus logged no query for Z3, which is the only solver that `stabilize` measures")
                self._before = await measure_stability(run, self.requested, self._seeds, self.session)
                return run
            await self.context.get_baseline()
        raise BadInput(f"Verus gives no verdict on {self.crate.root}: {run.first_error_message}")

    async def _repair_targets(self, pending: list[Target]) -> Changes:
        for target in pending:
            proposer = RepairProposer(self.context, target.proof, self._before[target.proof.function].unstable_offsets)
            self._repairs[target.proof.function] = _Repair(proposer)
            await proposer.propose_repairs()
        self.run_count += await compile_proofs(self.context, [target.proof for target in pending])
        while True:
            async with anyio.create_task_group() as task_group:
                for target in pending:
                    task_group.start_soon(self._search_repairs, target)
            if not (changes := self.build_changes()):
                return changes
            self.report_progress(map(self.targets.__getitem__, changes), "checking the whole crate")
            rejected = await self.acceptance.find_rejected_functions(changes) or await self._check_seeds(changes)
            if not rejected:
                return changes
            pending = self._revert_targets(rejected)

    def _revert_targets(self, rejected: dict[Function, str]) -> list[Target]:
        """Return the targets that get a second search. It continues from repairs that were only too costly.

        The search underestimates the call of a lemma with quantified clauses, so the second does without rejected ones.
        """
        run, retried = self.acceptance.last_run, []
        errors = run.result.errors if run else ()
        exhausted = {find_error_owner(run, error) for error in errors if run and error.failure is Failure.RESOURCES}
        for function, reason in rejected.items():
            target, repair = self.targets[function], self._repairs[function]
            repair.rejected.append({*target.rewrites})
            repair.failure_note = f"a repair was found and refused: {reason}"
            if target.is_conservative or target.seconds >= self.session.timeout:
                repair.select_candidate(target)
            else:
                repair.allows_lemmas = not _has_new_lemma(target.rewrites)
                starts = repair.candidates if function in self._after or function in exhausted else []
                target.rewrites = next(filterfalse(_has_new_lemma, reversed(starts)), ())
                target.is_conservative = True
                retried.append(target)
        return retried

    async def _search_repairs(self, target: Target) -> None:
        """The second search of a target has a lower goal, and the seeds with which the first result did worst."""
        proof, session, before = target.proof, self.session, self._before[target.proof.function]
        if not proof.queries:
            target.notes.append("it was not repaired, because its queries could not be read from Verus's log")
            return
        latest, repair = self._after.get(proof.function, before), self._repairs[proof.function]
        seeds = list(dict.fromkeys([*latest.seeds, *self._seeds]))[: LIMITS.repair_seed_count]
        load = LIMITS.repaired_load / (2 if target.is_conservative else 1)
        goal = CostGoal(before.worst_sample.rlimit or LIMITS.original_proof_rlimit, load, seeds, repair.allows_lemmas)
        async with self.slots, open_proof_solver(session.runner, proof.queries) as solver:
            self.report_progress([target], "repairing")
            search, start_time = CostSearch(repair.proposer, solver, goal, target.rewrites), anyio.current_time()
            with anyio.move_on_after(session.timeout - target.seconds) as timeout_scope:
                await search.select_rewrites()
            if timeout_scope.cancelled_caught and not search.is_goal_reached:
                target.notes.append(f"stopped after {session.timeout:g} s; a longer --timeout may help")
            repair.candidates += [*search.history, search.rewrites]
            repair.select_candidate(target)
            target.seconds += anyio.current_time() - start_time

    async def _check_seeds(self, changes: Changes) -> dict[Function, str]:
        """Reject a change unless its function passes with every seed, and uses less than before."""
        assert self.acceptance.last_run
        self._after |= await measure_stability(self.acceptance.last_run, changes, self._seeds, self.session)
        return {
            function: f"it {after.describe_stability()}"
            for function, after in self._after.items()
            if function in changes and after.worst_sample.load >= min(1, self._before[function].worst_sample.load)
        }

    def _build_outcome(self, function: Function, changes: Changes, verdicts: Baseline) -> Outcome:
        before, run, failures = self._before.get(function), verdicts.run, get_failures(verdicts, ())
        if function in verdicts.failing and (not before or before.is_refuted or not before.unstable_offsets):
            obligations = tuple(dict.fromkeys(verdicts.get_obligations(function)))
            notes: tuple[str, ...] = ("it fails for a reason other than its rlimit; run `verulaw prove` first",)
            return replace(self.build_open_outcome(function), open=obligations, notes=notes)
        if before and before.unstable_offsets and function not in changes:
            outcome = self.build_open_outcome(function)
            return replace(outcome, open=(self._describe_instability(function, before),))
        outcome = self.build_outcome(function, changes, run, failures, Status.STABILIZED)
        if not before or function not in changes:
            return replace(outcome, notes=(*([f"it {before.describe_stability()}"] if before else []), *outcome.notes))
        after, repairs = self._after[function], describe_rewrites(self.targets[function].rewrites)
        notes = (
            f"before: {before.describe_stability()}",
            f"after: {after.describe_stability()}",
            f"repairs: {repairs}",
            *outcome.notes,
        )
        if after.unstable_offsets:
            return replace(
                outcome, status=Status.OPEN, open=(self._describe_instability(function, after),), notes=notes
            )
        return replace(outcome, notes=notes)

    def _describe_instability(self, function: Function, stability: Stability) -> Obligation:
        failure_count, offset = len(stability.failing_seeds), stability.worst_sample.offset
        label = "flaky: " if failure_count < len(stability.seeds) else ""
        message = f"{label if failure_count else 'nearly exhausted: '}{stability.describe_stability()}"
        line, column = self.crate.get_position(function.file, offset)
        text = self.crate.files[function.file][offset:].partition(b"\n")[0].decode(errors="replace").strip()
        return Obligation(Failure.RESOURCES, message, function.file, line, column, text)


def _has_new_lemma(rewrites: Sequence[Rewrite]) -> bool:
    return any(annotation.kind is AnnotationKind.ITEM for rewrite in rewrites for annotation in rewrite.annotations)
