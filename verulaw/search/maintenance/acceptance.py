"""Acceptance of rewritten proofs: the guard, and a plain Verus run on every module that they can affect."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from verulaw.generators.repairs.lemma_calls import LEMMA_CALL_ORIGIN
from verulaw.project.crate import apply_changes
from verulaw.project.edits import Edit, EditedFiles
from verulaw.proof.annotation import Annotation
from verulaw.proof.guard import filter_annotations
from verulaw.proof.guard.erasure_check import find_first_change
from verulaw.search.acceptance import find_new_error
from verulaw.search.annotated_crate import build_annotated_crate
from verulaw.search.context import CrateContext
from verulaw.search.maintenance.compilation import find_error_owner, get_own_scope, verify_edits
from verulaw.search.module_scope import ModuleScope
from verulaw.search.scope_analysis import compute_acceptance_scope
from verulaw.search.solver_tally import check_solver_tally
from verulaw.search.soundness import find_unsound_uses
from verulaw.search.verification_run import VerificationRun
from verulaw.syntax import Function, ParseError, parse_file
from verus_runner.model import Verdict


@dataclass(frozen=True)
class ProofChange:
    edits: Sequence[Edit]
    deletions: Sequence[Edit]  # they delete what `edits` delete or replace
    annotations: Sequence[Annotation] = ()  # the new text in `edits`
    deletes_function: bool = False

    @property
    def lemma_calls(self) -> list[Annotation]:
        """The annotations that may depend on a function on which the original proof did not."""
        return [annotation for annotation in self.annotations if annotation.origin == LEMMA_CALL_ORIGIN]


Changes = Mapping[Function, ProofChange]


def list_edits(changes: Changes) -> list[Edit]:
    return [edit for change in changes.values() for edit in change.edits]


class RewriteAcceptance:
    def __init__(self, context: CrateContext) -> None:
        self.last_run: VerificationRun | None = None
        self.run_count = 0
        self._context = context

    async def find_rejected_functions(self, changes: Changes) -> dict[Function, str]:
        """Return the functions whose `changes` are rejected, each with the reason.

        If the cause cannot be attributed to some of them, all are rejected.
        """
        if rejected := await self._check_guard(changes):
            return {function: f"the guard rejects the new proof: {reason}" for function, reason in rejected.items()}
        self.run_count += 1
        scope = self._compute_scope(changes)
        self.last_run = await verify_edits(self._context, list_edits(changes), scope, is_final=True)
        return await self._check_run(changes, self.last_run, scope)

    def _compute_scope(self, changes: Changes) -> ModuleScope:
        """Return the scope of the targets, of the changed functions, and of the lemmas that they newly call."""
        context, calls = self._context, {function: change.lemma_calls for function, change in changes.items()}
        scope = context.get_target_scope().extend_scope(get_own_scope(context.crate, changes))
        if scope.is_whole_crate or not any(calls.values()):
            return scope
        annotations = tuple(call for function_calls in calls.values() for call in function_calls)
        annotated = build_annotated_crate(context.crate, context.session.runner.vstd, annotations)
        return scope.extend_scope(compute_acceptance_scope(annotated, calls))

    async def _check_guard(self, changes: Changes) -> dict[Function, str]:
        """New text must be on the allow-list, and both versions must be the common part plus proof text."""
        crate, session = self._context.crate, self._context.session
        for function, change in changes.items():
            for reason in filter_annotations(crate, change.annotations)[1].values():
                return {function: reason}
        edited = EditedFiles(crate.files, list_edits(changes))
        common = EditedFiles(crate.files, (edit for change in changes.values() for edit in change.deletions))

        def reject_at(files: EditedFiles, file: str, offset: int, reason: str) -> dict[Function, str]:
            failing_function = crate.find_function_at(file, files.trace_offset(file, offset)[0])
            return dict.fromkeys([function for function in changes if function is failing_function] or changes, reason)

        for file, source in edited.files.items():
            common_source, parsed = common.files.get(file, crate.files[file]), common
            try:
                common_tree, parsed = parse_file(common_source), edited
                trees = [crate.get_tree(file), *([] if source == common_source else [parse_file(source)])]
            except ParseError as error:
                return reject_at(parsed, file, error.offset, str(error))
            for difference in filter(None, (find_first_change(common_tree, tree) for tree in trees)):
                return reject_at(common, file, *difference)
        for use in await find_unsound_uses(crate, apply_changes(crate, edited.files), session.runner, session.timeout):
            return reject_at(edited, use.file, use.offset, use.reason)
        return {}

    async def _check_run(self, changes: Changes, run: VerificationRun, scope: ModuleScope) -> dict[Function, str]:
        context, failing = self._context, list[Function]()
        if run.result.verdict is not Verdict.VERIFIED:
            located = {find_error_owner(run, error) for error in run.result.errors}
            if failing_functions := [function for function in changes if function in located]:
                return dict.fromkeys(
                    failing_functions, f"Verus rejects the new proof: {_get_message(run, failing_functions)}"
                )
            baseline = await context.get_baseline(scope)
            failing = [function for function in baseline.failing if function and function not in changes]
            if reason := find_new_error(run, baseline, failing):
                modules = {function.module for function in located if function and function not in failing}
                same_module = [function for function in changes if function.module in modules]
                return dict.fromkeys(same_module or changes, f"Verus rejects the new proof: {reason}")
        reasons = {}
        for function, change in changes.items():
            calls = change.lemma_calls
            untrusted = context.find_untrusted_annotations(function, calls) if calls else {}
            remaining = [] if change.deletes_function else [function]
            tally_reason = check_solver_tally(context.symbol_table, run.result, remaining, failing)
            reasons[function] = next(iter(untrusted.values()), tally_reason)
        return {function: reason for function, reason in reasons.items() if reason}


def _get_message(run: VerificationRun, functions: Collection[Function]) -> str:
    return next(error.message for error in run.result.errors if find_error_owner(run, error) in functions)
