"""Simplify the proofs of one crate's targets: compile once, reduce each proof, and accept all of them together."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import anyio

from verulaw.events import Outcome, Status
from verulaw.generators.repairs.context import RewriteContext
from verulaw.generators.repairs.lemma_calls import propose_block_calls
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.project.edits import EditedFiles
from verulaw.proof.deletion import delete_spans, find_unused_lemmas, has_comments
from verulaw.proof.layout import Layout
from verulaw.proof.rewrite import Rewrite, build_removal
from verulaw.search.context import CrateContext
from verulaw.search.maintenance.acceptance import Changes, ProofChange, list_edits
from verulaw.search.maintenance.compilation import compile_proofs, get_own_scope, verify_edits
from verulaw.search.maintenance.crate_rewriter import CrateRewriter, Target, describe_rewrites
from verulaw.search.maintenance.proof_solver import open_proof_solver
from verulaw.search.maintenance.reduction import ProofReducer
from verulaw.search.maintenance.seed_measurement import measure_stability
from verulaw.search.session import Report, Session
from verulaw.search.verification_run import VerificationRun
from verulaw.syntax import Function


async def simplify_crate(crate: Crate, named: Sequence[Function], files: Collection[str], session: Session) -> Report:
    """Simplify the proofs of the `named` functions and of those in `files`. Raises BadInput."""
    return await _CrateSimplifier(CrateContext(crate, session), named, files).simplify_targets()


class _CrateSimplifier(CrateRewriter):
    def __init__(self, context: CrateContext, named: Sequence[Function], files: Collection[str]) -> None:
        super().__init__(context, named, files)
        self._deletes_lemmas = True
        self._unused_lemmas: list[Function] = []
        self._original_run: VerificationRun | None = None

    async def simplify_targets(self) -> Report:
        await self.check_stubs()
        for proof in map(self.read_proof, self.requested):
            if proof.elements or proof.function in self.named:
                self.start_target(proof)
        pending = [target for target in self.targets.values() if target.proof.elements]
        for target in pending:
            await self._propose_calls(target)
        self.run_count += await compile_proofs(self.context, [target.proof for target in pending])
        while True:
            async with anyio.create_task_group() as task_group:
                for target in pending:
                    task_group.start_soon(self._reduce_proof, target)
            changes = self._add_lemma_deletions(self.build_changes())
            rejected = await self.acceptance.find_rejected_functions(changes) or await self._check_seeds(changes)
            if not rejected:
                return self._build_report(changes)
            pending = self._revert_targets(rejected, changes)

    async def _propose_calls(self, target: Target) -> None:
        """Of two lemmas that state the same, only the later may call the earlier."""
        context, function = self.context, target.proof.function
        excluded = {*await context.find_excluded_lemmas(function)}
        if function.mode == "proof":
            excluded.update(self.crate.functions[self.crate.functions.index(function) :])
        rewrite_context = RewriteContext(context.symbol_table, function, target.proof.elements, excluded)
        target.proof.rewrites += propose_block_calls(rewrite_context)

    async def _reduce_proof(self, target: Target) -> None:
        proof, session = target.proof, self.session
        if not proof.queries:
            target.notes.append("it was not simplified, because its queries could not be read from Verus's log")
            return
        async with self.slots, open_proof_solver(session.runner, proof.queries) as solver:
            self.report_progress([target], "simplifying")
            reducer = ProofReducer(
                proof.elements, solver, (0, *LIMITS.stability_seeds) if target.is_conservative else (0,)
            )
            start_time = anyio.current_time()
            with anyio.move_on_after(session.timeout) as timeout_scope:
                if await reducer.measure_original(LIMITS.original_proof_rlimit):
                    await reducer.remove_elements(proof.queries)
                    calls = (rewrite for rewrite in proof.rewrites if isinstance(rewrite, Rewrite))
                    await reducer.replace_blocks(() if target.is_conservative else calls)
                else:
                    target.notes.append("it was not simplified, because its proof is too unstable to be replayed")
            if timeout_scope.cancelled_caught:
                target.notes.append(f"stopped after {session.timeout:g} s; a longer --timeout may remove more")
            replaced = {element for rewrite in reducer.replacements for element in rewrite.elements}
            outermost = (e for e in proof.elements if e in reducer.removed and e.parent not in reducer.removed)
            target.rewrites = [*reducer.replacements, *(build_removal(e) for e in outermost if e not in replaced)]
            target.seconds += anyio.current_time() - start_time
            self.report_progress([target], "checking the whole crate")

    def _add_lemma_deletions(self, changes: dict[Function, ProofChange]) -> Changes:
        crate = self.crate
        self._unused_lemmas = find_unused_lemmas(crate, list_edits(changes)) if self._deletes_lemmas else []
        for lemma in (lemma for lemma in self._unused_lemmas if not has_comments(crate, lemma)):
            edits = delete_spans(Layout(lemma.file, crate.files[lemma.file]), [(lemma.node.start, lemma.node.end)])
            changes[lemma] = ProofChange(edits, edits, deletes_function=True)
        return changes

    async def _check_seeds(self, changes: Changes) -> dict[Function, str]:
        """Reject the changes with which a function of their modules fails under a seed that it passed before."""
        modules = {function.module for function in changes}
        functions = [function for function in self.crate.functions if function.module in modules]
        assert self.acceptance.last_run
        failures = await self._find_seed_failures(self.acceptance.last_run, functions)
        if failures and not self._original_run:
            self.run_count += 1
            self._original_run = await verify_edits(self.context, (), get_own_scope(self.crate, self.targets))
        if failures and self._original_run:
            failures -= await self._find_seed_failures(self._original_run, [function for function, _ in failures])
        reasons = {function: f"the shorter proof fails with Z3 seed {seed}" for function, seed in failures}
        failing_changes = {function: reason for function, reason in reasons.items() if function in changes}
        return failing_changes or {f: reasons[other] for other in reasons for f in changes if f.module == other.module}

    async def _find_seed_failures(
        self, run: VerificationRun, functions: Collection[Function]
    ) -> set[tuple[Function, int]]:
        results = await measure_stability(run, functions, LIMITS.stability_seeds, self.session, is_full=True)
        return {(function, seed) for function, stability in results.items() for seed in stability.failing_seeds}

    def _revert_targets(self, rejected: dict[Function, str], changes: Changes) -> list[Target]:
        """Undo the `rejected` changes, and return the targets that get a second, stricter reduction."""
        if any(changes[function].deletes_function for function in rejected):
            self._deletes_lemmas = False
            return []
        retried = []
        for function, reason in rejected.items():
            target = self.targets[function]
            target.rewrites, target.notes = (), [f"it was not simplified: {reason}"] * target.is_conservative
            if not target.is_conservative:
                target.is_conservative = True
                retried.append(target)
        return retried

    def _build_report(self, changes: Changes) -> Report:
        failing = self.context.baseline.failing if self.context.baseline else {}
        reported = {*self.targets, *self._unused_lemmas, *(f for f in self.requested if f in failing)}
        outcomes = [self._build_outcome(function, changes) for function in self.crate.functions if function in reported]
        return self.build_report(outcomes, changes, self.context.baseline)

    def _build_outcome(self, function: Function, changes: Changes) -> Outcome:
        baseline, change, run = self.context.baseline, changes.get(function), self.acceptance.last_run
        assert run
        if baseline and function in baseline.failing and not change:
            obligations = tuple(dict.fromkeys(baseline.get_obligations(function)))
            notes = ("only a proof that verifies is simplified; run `verulaw prove` first",)
            return replace(self.build_open_outcome(function), open=obligations, notes=notes)
        outcome = self.build_outcome(function, changes, run, self.context.get_failures(), Status.SIMPLIFIED)
        files = EditedFiles(self.crate.files, change.edits if change else ()).files
        line_count = sum(_count_lines(self.crate.files[file]) - _count_lines(text) for file, text in files.items())
        summary = [f"{line_count} line{'s' * (line_count != 1)} removed"] if line_count else []
        if change and change.deletes_function:
            return replace(outcome, notes=(*summary, "the lemma is deleted, because nothing needs it any more"))
        summary.append(describe_rewrites(rewrite for rewrite in self.targets[function].rewrites if rewrite.replaced))
        if function in self._unused_lemmas:
            summary.append("nothing needs this lemma any more; it is kept because it has comments")
        return replace(outcome, notes=(*filter(None, summary), *outcome.notes))


def _count_lines(source: bytes) -> int:
    return sum(bool(line.strip()) for line in source.split(b"\n"))
