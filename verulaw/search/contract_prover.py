"""Prove functions under new contract clauses, and accept the clauses and proofs together on the user's own text."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import anyio

from verulaw.errors import BadInput
from verulaw.events import CLOSED_STATUSES, Attempt, Event, ModelCall, Outcome, Progress, Stage
from verulaw.generators.protocol import Problem, Proposal, State
from verulaw.interpreter import FailureKind, Interpreter
from verulaw.project.crate import Crate, apply_changes
from verulaw.project.edits import EditedFiles
from verulaw.project.targets import get_unchecked_reason
from verulaw.proof.annotation import Annotation, AnnotationKind, flatten_proofs
from verulaw.proof.guard import find_violation
from verulaw.proof.render import format_annotation_diff, render_annotations
from verulaw.proof.review import build_review_form, hash_review_form
from verulaw.search import crate_prover
from verulaw.search.acceptance import Acceptance
from verulaw.search.baseline import Baseline, make_decreases_stubs, measure_baseline
from verulaw.search.dependencies import get_dependency_graph
from verulaw.search.session import Session
from verulaw.semantics.call_graph import CallGraph
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function
from verus_runner.model import Verdict

Proofs = dict[Function, tuple[Annotation, ...]]


def select_contract_annotations(function: Function, annotations: Iterable[Annotation]) -> tuple[Annotation, ...]:
    kinds = AnnotationKind.REQUIRES, AnnotationKind.ENSURES, AnnotationKind.RESULT
    location = function.file, function.node.start
    return tuple(a for a in annotations if a.kind in kinds and (a.file, a.start) == location)


def _map_to_original(edited: EditedFiles, annotation: Annotation) -> Annotation:
    start, end = (edited.trace_offset(annotation.file, offset)[0] for offset in (annotation.start, annotation.end - 1))
    parent = annotation.parent and _map_to_original(edited, annotation.parent)
    return replace(annotation, start=start, end=end + 1, parent=parent)


class ContractProver:
    """`accepted` holds every proof and clause that the last acceptance run verified."""

    def __init__(self, symbol_table: SymbolTable, session: Session) -> None:
        self.accepted: Proofs = {}
        self.model_calls: list[ModelCall] = []
        self.call_graph = get_dependency_graph(symbol_table.crate, session.runner.vstd).call_graph
        self._symbol_table, self._crate, self._session = symbol_table, symbol_table.crate, session
        self._baseline: Baseline | None = None

    async def get_baseline(self) -> Baseline:
        if self._baseline is None:
            self._baseline = await measure_baseline(self._crate, self._session, make_decreases_stubs(self._crate))
        return self._baseline

    def render_accepted(self) -> Mapping[str, bytes]:
        return render_annotations(self._crate, flatten_proofs(self.accepted)).files

    def _forward_event(self, outcome: Outcome, event: Event) -> None:
        """Of a search on a copy of the crate, listeners receive only the progress and the model calls."""
        if isinstance(event, ModelCall):
            self.model_calls.append(event)
        if isinstance(event, Progress | ModelCall):
            self._session.listen(replace(event, target_id=outcome.target_id))

    def build_problem(self, function: Function, outcome: Outcome) -> Problem:
        """Return a problem for prompts about `function`, billed to the target of `outcome`. It checks no proofs."""

        async def skip_check(*proposals: Proposal) -> State:
            return State((), ())

        listen = partial(self._forward_event, outcome)
        return Problem(
            outcome.target_id, self._crate, function, self._symbol_table, listen, skip_check, self._session.runner, True
        )

    def _find_callers(self, callee: Function) -> list[Function]:
        functions = (
            function for function in self._crate.functions if function is not callee and function.mode == "exec"
        )
        return [
            f
            for f in functions
            if callee in self.call_graph.get_callees(f) and not get_unchecked_reason(self._crate, f)
        ]

    async def prove_contracts(
        self, target: Function, outcome: Outcome, clauses: Proofs, timeout: float
    ) -> Proofs | None:
        """Return all proofs, old and new, if `target`, the functions that gain `clauses` and their callers verify."""
        refusal, proofs = await self._search_proofs(target, outcome, clauses, timeout)
        if not refusal:
            stubs = list((await self.get_baseline()).decreases_stubs)
            acceptance = Acceptance(self._crate, self._session, stubs, lambda scope: self.get_baseline())
            acceptance.proofs = {function: proof for function, proof in proofs.items() if function is not target}
            refusal = (await acceptance.submit_proof(target, proofs[target], True)).refusal or ""
            proofs = {**proofs, **acceptance.proofs}  # acceptance may have shared or renamed a lemma
        annotations = tuple(a for function in dict.fromkeys([target, *clauses]) for a in proofs.get(function, ()))
        form = build_review_form(self._crate, target, proofs.get(target, ()))
        stage, verdict = (Stage.VERUS, Verdict.FAILED) if refusal else (Stage.PASSED, Verdict.VERIFIED)
        details = (
            annotations,
            format_annotation_diff(self._crate, annotations),
            form,
            hash_review_form(form),
            verdict,
            refusal,
        )
        self._session.listen(Attempt(outcome.target_id, "contract", stage, *details))
        return None if refusal else proofs

    async def _search_proofs(
        self, target: Function, outcome: Outcome, clauses: Proofs, timeout: float
    ) -> tuple[str, Proofs]:
        """Return the reason for failure, which is empty on success, and the annotations."""
        failing = (await self.get_baseline()).failing
        callers = (
            self._find_callers(target)
            if any(a.kind is AnnotationKind.REQUIRES for a in clauses.get(target, ()))
            else []
        )
        functions = [
            *dict.fromkeys([*clauses, target, *(f for f in callers if f not in failing or f in self.accepted)])
        ]
        contracts = {
            f: select_contract_annotations(f, self.accepted.get(f, ())) + clauses.get(f, ()) for f in functions
        }
        proofs = self.accepted | contracts
        if violation := find_violation(self._crate, flatten_proofs(contracts), contracts=True):
            return violation.reason, {}
        edited = render_annotations(self._crate, flatten_proofs(proofs))
        annotated = apply_changes(self._crate, edited.files)
        by_end = {(f.file, edited.trace_offset(f.file, f.node.end - 1)): f for f in annotated.functions}
        copies = {f: by_end[f.file, (f.node.end - 1, None)] for f in (*functions, *callers)}
        call_graph = CallGraph(SymbolTable(annotated, self._session.runner.vstd))
        if caller := next((f for f in callers if _violates_precondition(call_graph, copies[f], copies[target])), None):
            return f"it excludes an input that `{caller.name}` passes", proofs
        try:
            new_proofs = await self._prove_copies(annotated, {f: copies[f] for f in functions}, outcome, timeout)
        except BadInput as error:
            return str(error), proofs
        if unproved := [function for function in functions if function not in new_proofs]:
            return f"no proof of `{unproved[0].name}` was found under it", proofs
        return "", proofs | {
            f: contracts[f] + tuple(_map_to_original(edited, a) for a in new_proofs[f]) for f in functions
        }

    async def _prove_copies(
        self, crate: Crate, copies: Mapping[Function, Function], outcome: Outcome, timeout: float
    ) -> Proofs:
        def handle_event(event: Event) -> None:
            self._forward_event(outcome, event)
            if isinstance(event, Outcome) and event.status not in CLOSED_STATUSES:
                scope.cancel()

        session = replace(
            self._session, listen=handle_event, get_cached_proof=lambda key: None, contracts=False, timeout=timeout
        )
        with anyio.move_on_after(timeout) as scope:
            report = await crate_prover.prove_modularly(crate, list(copies.values()), (), session)
            if report.is_complete:
                return {original: report.proofs.get(copy, ()) for original, copy in copies.items()}
        return {}


def _violates_precondition(call_graph: CallGraph, caller: Function, callee: Function) -> bool:
    """Return whether a sampled run of `caller` stops at a call of `callee` whose precondition is false."""
    offsets = {reference.offset for reference in call_graph.get_references(caller) if reference.function is callee}
    stops = (
        run.abort_reason
        for run in Interpreter(call_graph.symbol_table.crate, caller, call_graph.symbol_table).sample_runs()
        if run.abort_reason
    )
    return any(s.kind is FailureKind.PRECONDITION and s.function is caller and s.node.start in offsets for s in stops)
