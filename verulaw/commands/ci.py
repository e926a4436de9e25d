"""The action of `verulaw ci` on a crate: list the failures, then repair as many as the time budget allows."""

from dataclasses import replace

import anyio

from verulaw.commands.obligations import record_failures
from verulaw.commands.prove import prove_selection
from verulaw.events import Obligation, Outcome, Status, TargetStarted, generate_id
from verulaw.limits import LIMITS
from verulaw.project.history import ChangesSinceCommit
from verulaw.project.targets import Selection, format_target_name
from verulaw.report.findings import CrateFindings
from verulaw.search.session import Session


class RepairAction:
    """A `CrateAction`. `budget_seconds` starts when the first failure is known, and is shared by all crates."""

    def __init__(self, budget_seconds: float, since: ChangesSinceCommit | None = None) -> None:
        self._budget_seconds, self._since = budget_seconds, since
        self._deadline: float | None = None

    async def __call__(self, selection: Selection, session: Session, crate_findings: CrateFindings) -> None:
        crate, session = selection.crate, replace(session, limits_queries=False)  # a slow proof is still a proof
        failing, baseline = await record_failures(selection, session, crate_findings)
        if not crate_findings.initial_failures:
            crate_findings.verified_files = {}
            return
        self._deadline = self._deadline or anyio.current_time() + self._budget_seconds
        affected = self._since.find_affected_functions(crate, failing) if self._since else failing
        if len(affected) < len(failing):
            selection = Selection(crate, tuple(affected), ())
        remaining_seconds = self._deadline - anyio.current_time()
        if affected and remaining_seconds > 0:
            timeout = min(
                session.timeout,
                LIMITS.ci_timeout_share_factor * remaining_seconds * session.concurrency / len(affected),
            )
            with anyio.CancelScope(deadline=self._deadline):
                await prove_selection(selection, replace(session, timeout=timeout), crate_findings, baseline)
        notes = {
            format_target_name(crate, f): "not tried, because none of its dependencies has changed" for f in failing
        }
        notes |= {format_target_name(crate, f): "the budget ran out; a larger --budget may help" for f in affected}
        _emit_open_outcomes(crate_findings, session, notes)


def _emit_open_outcomes(crate_findings: CrateFindings, session: Session, notes: dict[str, str]) -> None:
    """Emit an `open` outcome, with its entry of `notes`, for each failing target that has no outcome."""
    finished_names = {outcome.name for outcome in crate_findings.outcomes}
    open_obligations: dict[str, list[Obligation]] = {}
    for name, obligation in crate_findings.initial_failures:
        if name not in finished_names:
            open_obligations.setdefault(name, []).append(obligation)
    target_ids = {name: target_id for target_id, name in crate_findings.active_targets.items()}
    for name, obligations in open_obligations.items():
        if name not in target_ids:
            target_ids[name] = generate_id()
            session.listen(TargetStarted(target_ids[name], name, obligations[0].file, "", ""))
        note = notes.get(name, "the failure is outside any function that can be annotated")
        session.listen(Outcome(target_ids[name], name, Status.OPEN, open=tuple(obligations), notes=(note,)))
