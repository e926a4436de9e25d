"""What `simplify` and `stabilize` share for one crate: the targets, their changes and their outcomes."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import anyio

from verulaw.errors import BadInput
from verulaw.events import Outcome, Progress, Status, TargetStarted
from verulaw.project.edits import EditedFiles
from verulaw.project.targets import get_unchecked_reason
from verulaw.proof.diff import format_unified_diff
from verulaw.proof.elements import find_proof_elements
from verulaw.proof.guard.name_capture import find_mutating_lemmas
from verulaw.proof.rewrite import Rewrite, build_rewrite_edits
from verulaw.search.baseline import Baseline
from verulaw.search.context import CrateContext
from verulaw.search.crate_prover import report_unattributed_errors
from verulaw.search.decreases_stubs import is_in_function
from verulaw.search.dependencies import Failures
from verulaw.search.dependency_verdicts import apply_dependencies
from verulaw.search.macro_expansion import build_macro_stub_edits
from verulaw.search.maintenance.acceptance import Changes, ProofChange, RewriteAcceptance, list_edits
from verulaw.search.maintenance.compilation import CompiledProof
from verulaw.search.placeholders import find_placeholders
from verulaw.search.scope_analysis import compute_baseline_scope
from verulaw.search.session import Report
from verulaw.search.solver_tally import check_solver_tally
from verulaw.search.verification_run import VerificationRun
from verulaw.syntax import Function


@dataclass(eq=False)
class Target:
    started: TargetStarted
    proof: CompiledProof
    rewrites: Sequence[Rewrite] = ()
    is_conservative: bool = False  # after one rejection: the search is stricter, and ghost variables stay
    seconds: float = 0
    notes: list[str] = field(default_factory=list)


class CrateRewriter:
    def __init__(self, context: CrateContext, named: Sequence[Function], files: Collection[str]) -> None:
        self.context, self.crate, self.session = context, context.crate, context.session
        context.is_baseline_eager = False
        self.named, self.files = named, files
        self.requested = [
            function
            for function in self.crate.functions
            if (function in named or function.file in files) and not get_unchecked_reason(self.crate, function)
        ]
        self.targets: dict[Function, Target] = {}
        self.scope = compute_baseline_scope(context.dependencies, self.requested, files)
        context.get_target_scope = lambda: self.scope
        self.acceptance = RewriteAcceptance(context)
        self.run_count = 0  # other than those of acceptance and the baseline
        self.slots = anyio.Semaphore(context.session.jobs)
        self._mutators = find_mutating_lemmas(self.crate)

    async def check_stubs(self) -> None:
        """A function that lacks a `decreases` clause may pass with its stub, which only the baseline detects."""
        if self.context.decreases_stubs or build_macro_stub_edits(self.crate):
            await self.context.get_baseline()

    def is_rewritable(self, function: Function) -> bool:
        has_stub = any(is_in_function(stub, function) for stub in self.context.decreases_stubs)
        has_proof = (function.in_verus or function.uses_attribute_syntax) and function.mode != "spec"
        return has_proof and function.body.kind == "block" and not has_stub and not find_placeholders(function)

    def read_proof(self, function: Function) -> CompiledProof:
        elements = find_proof_elements(self.crate, function, self._mutators) if self.is_rewritable(function) else []
        return CompiledProof(function, elements)

    def start_target(self, proof: CompiledProof) -> Target:
        """Return the target of the function of `proof`, which is started if it is new."""
        if proof.function not in self.targets:
            self.targets[proof.function] = Target(self.context.start_target(proof.function), proof)
        return self.targets[proof.function]

    def report_progress(self, targets: Iterable[Target], text: str) -> None:
        for target in targets:
            self.session.listen(Progress(target.started.target_id, text))

    def build_changes(self) -> dict[Function, ProofChange]:
        return {
            function: ProofChange(
                *build_rewrite_edits(
                    self.crate, function, target.rewrites, deletes_variables=not target.is_conservative
                ),
                [annotation for rewrite in target.rewrites for annotation in rewrite.annotations],
            )
            for function, target in self.targets.items()
            if target.rewrites
        }

    def build_outcome(
        self, function: Function, changes: Changes, run: VerificationRun, failures: Failures, changed_status: Status
    ) -> Outcome:
        """Return the outcome of a `function` that verifies in `run`; it has `changed_status` if it has a change."""
        context, outcome = self.context, self.build_open_outcome(function)
        change, notes = changes.get(function), outcome.notes
        if not change and (
            reason := check_solver_tally(context.symbol_table, run.result, [function], failures.functions)
        ):
            if function in self.named:
                raise BadInput(f"{reason}; do the Verus flags or a `cfg` leave it out?")
            notes += (reason,)
        rewrites = self.targets[function].rewrites
        removals = (element.removal for rewrite in rewrites for element in rewrite.elements)
        files = EditedFiles(self.crate.files, change.edits if change else ()).files
        outcome = replace(
            outcome,
            status=Status.VERIFIED,
            runner=run.result.runner,
            annotations=(*removals, *(change.annotations if change else ())),
            diff=format_unified_diff(self.crate.files, files),
            notes=notes,
        )
        outcome = apply_dependencies(context, outcome, failures, function in self.named)
        return replace(outcome, status=changed_status) if change and outcome.status is Status.VERIFIED else outcome

    def build_open_outcome(self, function: Function) -> Outcome:
        target = self.start_target(CompiledProof(function, ()))
        run_count = self.run_count + self.acceptance.run_count + bool(self.context.baseline)
        started, notes = target.started, tuple(target.notes)
        return Outcome(started.target_id, started.name, Status.OPEN, target.seconds, run_count, notes=notes)

    def build_report(self, outcomes: list[Outcome], changes: Changes, baseline: Baseline | None) -> Report:
        for outcome in outcomes:
            self.session.listen(outcome)
        if baseline:
            outcomes += report_unattributed_errors(baseline, self.files, self.session)
        return Report(tuple(outcomes), EditedFiles(self.crate.files, list_edits(changes)).files)


def describe_rewrites(rewrites: Iterable[Rewrite]) -> str:
    counts = Counter(rewrite.description for rewrite in rewrites)
    return ", ".join(text if count == 1 else f"{text} ({count})" for text, count in counts.items())
