"""Proofs for the functions that a `macro_rules!` declares, where one text serves every expansion.

One expansion is proved in the expanded crate, and its proof is written into the macro's definition. That definition is
then expanded again: each expansion must pass the guard and acceptance, and Verus must verify its own expansions too.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import starmap

import anyio

from verulaw.errors import BadInput
from verulaw.events import Obligation, Outcome, Status
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate, apply_changes
from verulaw.project.edits import Edit, EditedFiles
from verulaw.proof.annotation import Annotation, AnnotationKind, flatten_proofs
from verulaw.proof.render import build_edits, format_annotation_diff, render_annotations
from verulaw.search.baseline import make_decreases_stubs, measure_baseline
from verulaw.search.check import CandidateChecker
from verulaw.search.context import CrateContext
from verulaw.search.macro_expansion import get_macro_expansion
from verulaw.search.session import Report, Session
from verulaw.search.solver_tally import check_solver_tally
from verulaw.search.target_prover import prove_target
from verulaw.syntax import Function


class MacroProver:
    def __init__(self, original: Crate, report: Report, session: Session) -> None:
        """The search starts from `original` with the proofs of `report`."""
        self._original = original
        self._proved = render_annotations(original, flatten_proofs(report.proofs))
        crate = apply_changes(original, self._proved.files)
        self.changed_files: Mapping[str, bytes] = {}
        self.is_complete = False  # whether nothing outside the crate's own functions fails any more
        self._crate, self._session = crate, replace(session, listen=lambda event: None)
        self._expansion = get_macro_expansion(crate)
        self._context = CrateContext(self._expansion.crate, self._session)
        self._edits: dict[str, list[Edit]] = {}  # by the file of the invocation whose failure they repair
        self._notes: dict[str, list[str]] = {}

    async def prove_files(self, outcomes: Sequence[Outcome]) -> Sequence[Outcome]:
        """Return `outcomes`, each of which is named after a file and has its errors outside functions, updated."""
        start_time, groups = anyio.current_time(), self._expansion.group_functions()
        try:
            failing = (await self._context.get_baseline()).failing if groups else {}
            for (file, offset), functions in groups.items():
                failed = [f for f in functions if f in failing and any(f.file == o.name for o in outcomes)]
                if failed and not await self._prove_expansions(failed, functions):
                    names = ", ".join(f"`{name}`" for name in dict.fromkeys("::".join(f.path) for f in failed))
                    note = f"no single proof was found for the macro's function, which fails as {names}"
                    location = self._crate.format_location(file, offset)
                    self._notes.setdefault(failed[0].file, []).append(f"{location}: {note}")
            remaining = await self._verify_definitions() if self._edits else None
        except BadInput:  # the text of an expansion does not compile, for example because it relies on hygiene
            return outcomes
        seconds = (anyio.current_time() - start_time) / len(outcomes)
        return [replace(self._update_outcome(outcome, remaining), seconds=seconds) for outcome in outcomes]

    async def _prove_expansions(self, failed: Sequence[Function], functions: Sequence[Function]) -> bool:
        context, accepted = self._context, self._context.acceptance.proofs
        for function in failed[: LIMITS.searched_expansion_count]:
            outcome = await prove_target(context, function, False, context.start_target(function))
            context.acceptance.proofs = accepted
            if outcome.status is not Status.PROVED:
                return False
            edits = build_edits(context.crate, outcome.annotations)
            variants = [self._expansion.trace_edits(edits, uses_metavariables) for uses_metavariables in (True, False)]
            for traced in filter(None, variants[: 1 if variants[0] == variants[1] else 2]):
                if await self._submit_edits(traced, functions):
                    self._edits.setdefault(function.file, []).extend(traced)
                    return True
                context.acceptance.proofs = accepted
        return False

    async def _submit_edits(self, edits: Iterable[Edit], functions: Sequence[Function]) -> bool:
        """Return whether `edits` add only proof text, only to `functions`, and each of those proofs is accepted."""
        crate, acceptance = self._context.crate, self._context.acceptance
        candidate = get_macro_expansion(apply_changes(self._crate, EditedFiles(self._crate.files, edits).files)).crate
        proofs: dict[Function | None, list[Annotation]] = {function: [] for function in functions}
        for file in (file for file in crate.files if candidate.files[file] != crate.files[file]):
            checker = CandidateChecker(crate, file, candidate.files[file])
            if checker.complaints:
                return False
            for annotation in checker.annotations:
                proofs.setdefault(crate.find_function_at(file, annotation.start), []).append(annotation)
        if len(proofs) > len(functions):
            return False
        refusals: list[str | None] = []

        async def submit_proof(function: Function) -> None:
            refusals.append((await acceptance.submit_proof(function, tuple(proofs[function]), False)).refusal)

        acceptance.active_search_count = len(functions)  # so that they share one run
        async with anyio.create_task_group() as task_group:
            for function in functions:
                task_group.start_soon(submit_proof, function)
        acceptance.active_search_count = 0
        return not any(refusals)

    async def _verify_definitions(self) -> list[Obligation] | None:
        """Run Verus on the edited macros. Return what still fails outside functions, or None if a proof fails."""
        context, proofs = self._context, self._context.acceptance.proofs
        changed = EditedFiles(self._crate.files, (edit for edits in self._edits.values() for edit in edits)).files
        crate = apply_changes(self._crate, changed)
        baseline = await measure_baseline(crate, self._session, make_decreases_stubs(crate))
        failures = context.get_failures()
        if check_solver_tally(context.symbol_table, baseline.run.result, proofs, failures.functions):
            return None
        chains = context.dependencies.find_failing_chains(list(proofs), failures, proofs)
        for function in filter(chains.__contains__, proofs):
            self._notes.setdefault(function.file, []).append(f"it depends on unproved code: {chains[function]}")
        self.changed_files, self.is_complete = changed, not self._notes and None not in baseline.failing
        return baseline.get_obligations(None)

    def _update_outcome(self, outcome: Outcome, remaining: list[Obligation] | None) -> Outcome:
        """`remaining` has the line numbers of the patched text, so its members are matched by their message."""
        notes = tuple(dict.fromkeys(self._notes.get(outcome.name, ())))
        if remaining is None:
            return replace(outcome, notes=notes or outcome.notes)
        counts = Counter((failed.message, failed.text) for failed in remaining if failed.file == outcome.name)
        still_open = tuple(failed for failed in outcome.open if counts[failed.message, failed.text])
        annotations = tuple(starmap(self._build_annotation, enumerate(self._edits.get(outcome.name, ()))))
        return replace(
            outcome,
            status=Status.OPEN if counts or notes else Status.PROVED,
            open=still_open,
            notes=notes or (outcome.notes if counts else ()),
            annotations=annotations,
            diff=format_annotation_diff(self._original, annotations),
        )

    def _build_annotation(self, order: int, edit: Edit) -> Annotation:
        start, _ = self._proved.trace_offset(edit.file, edit.start)
        end = start + edit.end - edit.start
        return Annotation(AnnotationKind.MACRO_EDIT, edit.file, start, end, edit.text, order=order, origin="macro")
