"""Record a command in the results database, with paths as the user sees them and the verdict of the whole run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from verulaw.errors import get_first_error
from verulaw.events import Event, Obligation, Outcome, RunStarted, Status, TargetStarted
from verulaw.proof.diff import format_unified_diff
from verulaw.proof.render import render_annotations
from verulaw.report.findings import CrateFindings, Findings
from verulaw.store import Recorder
from verulaw.store.rows import RunVerdict


@contextmanager
def record_command(database: Path, command: str, label: str, findings: Findings) -> Iterator[Recorder]:
    """Yield the recorder, and store the verdict of `findings` when the block ends, also by an error."""
    with Recorder(database) as recorder:
        try:
            yield recorder
        except Exception as error:
            if not findings.verus_version:  # the runner did not start, so there is no row yet
                recorder(RunStarted(command, label, "", ""))
            recorder(RunVerdict(Status.ERROR, (*findings.list_errors(), str(get_first_error(error)))))
            raise
        recorder(RunVerdict(_get_verdict(findings), tuple(findings.list_errors())))


def _get_verdict(findings: Findings) -> Status:
    statuses = {outcome.status for _, outcome in findings.iterate_outcomes()}
    if findings.list_errors() or Status.ERROR in statuses:
        return Status.ERROR
    if not findings.is_complete:
        return Status.REFUTED if Status.REFUTED in statuses else Status.OPEN
    return Status.PROVED if Status.PROVED in statuses else Status.VERIFIED


def relocate_event(event: Event, crate_findings: CrateFindings) -> Event:
    """Return `event` with its name, patch and obligations relative to the current directory instead of the crate."""
    format_path, crate = crate_findings.format_path, crate_findings.crate

    def relocate_obligation(obligation: Obligation) -> Obligation:
        return replace(obligation, file=format_path(obligation.file))

    if isinstance(event, TargetStarted):
        return replace(event, name=format_path(event.name))
    if not isinstance(event, Outcome):
        return event
    changed_files = render_annotations(crate, event.annotations).files if event.diff else {}
    # `git apply` does not follow symbolic links, so the patch names the real files.
    paths = {file: os.path.relpath(crate_findings.get_path(file).resolve()) for file in changed_files}
    example = event.counterexample
    return replace(
        event,
        name=format_path(event.name),
        diff=format_unified_diff(
            {path: crate.files[file] for file, path in paths.items()},
            {path: changed_files[file] for file, path in paths.items()},
        ),
        open=tuple(map(relocate_obligation, event.open)),
        counterexample=example and replace(example, broken=relocate_obligation(example.broken)),
    )
