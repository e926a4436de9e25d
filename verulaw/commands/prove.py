"""Run the search concurrently on the crates that contain the requested targets."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from verulaw.commands.recording import record_command, relocate_event
from verulaw.errors import BadInput, get_first_error
from verulaw.events import Event, Listener, Status
from verulaw.project.load import CrateFinder
from verulaw.project.targets import Request, Selection, parse_targets, preview_targets, select_targets
from verulaw.project.write import Change
from verulaw.report.findings import CrateFindings, Findings
from verulaw.search.session import Session
from verulaw.session import build_cargo_crate, combine_listeners, find_manifest, open_session
from verulaw.settings import Settings
from verulaw.workers.backends import open_worker_pool
from verus_runner import CargoError, Progress

if TYPE_CHECKING:
    from verulaw.search.baseline import Baseline

CrateAction = Callable[[Selection, Session, CrateFindings], Awaitable[object]]


async def prove_selection(
    selection: Selection, session: Session, crate_findings: CrateFindings, baseline: "Baseline | None" = None
) -> None:
    from verulaw.search.pipeline import prove_crate  # imported while the runner starts

    report = await prove_crate(selection.crate, selection.named, selection.files, session, baseline)
    crate_findings.outcomes, crate_findings.verified_files = list(report.outcomes), report.changed_files


async def prove_selection_partially(selection: Selection, session: Session, crate_findings: CrateFindings) -> None:
    """Like `prove_selection`, but the patch also holds what was proved for the targets that stay open."""
    from verulaw.search.partial_proofs import add_partial_proofs
    from verulaw.search.pipeline import prove_crate

    if session.contracts:
        raise BadInput("--partial cannot be combined with --contracts")
    report = await prove_crate(selection.crate, selection.named, selection.files, session)
    crate_findings.outcomes, crate_findings.verified_files = list(report.outcomes), report.changed_files
    report = await add_partial_proofs(selection.crate, report, session)
    crate_findings.outcomes, crate_findings.verified_files = list(report.outcomes), report.changed_files


async def process_targets(
    targets: Sequence[str],
    settings: Settings,
    findings: Findings,
    *,
    action: CrateAction = prove_selection,
    command: str = "prove",
    listen: Listener = lambda event: None,
    download: Progress | None = None,
    buffers: Mapping[Path, bytes] | None = None,
) -> None:
    """Run `action` on each crate that contains one of `targets`. `findings` stays valid if this is cancelled.

    `buffers` holds the unsaved text of files, by absolute path.
    """
    label = " ".join(targets)

    async def process_crate(request: Request, selection: Selection, crate_findings: CrateFindings) -> None:
        def record_event(event: Event) -> None:
            recorder(relocate_event(event, crate_findings))

        crate_session = replace(
            session,
            listen=combine_listeners(record_event, findings, listen, crate_findings),
            jobs=ceil(session.jobs / len(crate_requests)),
        )
        try:
            async with semaphore:
                if request.tree.package:
                    selection = select_targets(request, await build_cargo_crate(request.tree, settings, session.runner))
                    crate_findings.crate = selection.crate
                await action(selection, crate_session, crate_findings)
        except* (BadInput, CargoError) as error:
            prefix = f"in {crate_findings.format_path(crate_findings.crate.root)}: " if len(crate_requests) > 1 else ""
            crate_findings.error = prefix + str(get_first_error(error))

    with record_command(settings.db, command, label, findings) as recorder:
        finder = CrateFinder(settings.verus_flags, cargo=settings.cargo, buffers=buffers)
        crate_requests = parse_targets(targets, finder)
        if not crate_requests:
            raise BadInput("name at least one target")
        # Unknown names are rejected before anything is started or fetched.
        selections = [preview_targets(request, settings.verus_flags) for request in crate_requests]
        findings.crates = [CrateFindings(selection.crate) for selection in selections]
        manifest = find_manifest(request.tree for request in crate_requests)
        async with AsyncExitStack() as stack:
            pool = await stack.enter_async_context(open_worker_pool(settings, manifest)) if settings.ray else None
            local_settings = pool.settings if pool else settings
            run_listener = combine_listeners(recorder, findings, listen)
            session_context = open_session(local_settings, command, label, run_listener, download, manifest)
            session = replace(await stack.enter_async_context(session_context), workers=pool)
            semaphore = anyio.Semaphore(pool.size if pool else settings.jobs)
            task_group = await stack.enter_async_context(anyio.create_task_group())
            for arguments in zip(crate_requests, selections, findings.crates, strict=True):
                task_group.start_soon(process_crate, *arguments)
        _discard_conflicting_proofs(findings)


def _discard_conflicting_proofs(findings: Findings) -> None:
    """If two crates change a shared file differently, keep only the proofs of the first crate."""
    kept_changes: dict[Path, Change] = {}
    for crate_findings in findings.crates:
        changes = crate_findings.get_changes()
        if all(kept_changes.get(path, change) == change for path, change in changes.items()):
            kept_changes.update(changes)
            continue
        notes = ("a proof was found, but another crate changes the same file; apply the patch and run again",)
        crate_findings.verified_files = {}
        crate_findings.outcomes = [
            replace(outcome, status=Status.OPEN, annotations=(), diff="", notes=notes)
            if outcome.annotations
            else outcome
            for outcome in crate_findings.outcomes
        ]
