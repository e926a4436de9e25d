"""List the failing obligations of targets, without a search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from verulaw.commands.prove import process_targets
from verulaw.errors import BadInput
from verulaw.events import Obligation
from verulaw.project.targets import Selection, format_target_name
from verulaw.report.findings import CrateFindings, Findings
from verulaw.search.session import Session
from verulaw.settings import Settings
from verulaw.syntax import Function

if TYPE_CHECKING:
    from verulaw.search.baseline import Baseline


async def list_obligations(targets: Sequence[str], settings: Settings) -> dict[str, list[Obligation]]:
    """Return the failing obligations by target name, with paths relative to the current directory."""
    findings, settings = Findings(), replace(settings, no_model=True, rules=True)
    await process_targets(targets, settings, findings, action=record_failures, command="obligations")
    if errors := findings.list_crate_errors():
        raise BadInput("\n".join(errors))
    obligations_by_target: dict[str, list[Obligation]] = {}
    for crate_findings in findings.crates:
        for name, obligation in crate_findings.initial_failures:
            relocated = replace(obligation, file=crate_findings.format_path(obligation.file))
            obligations_by_target.setdefault(crate_findings.format_path(name), []).append(relocated)
    return obligations_by_target


async def record_failures(
    selection: Selection, session: Session, crate_findings: CrateFindings
) -> tuple[list[Function], "Baseline"]:
    """Add the failing obligations of `selection` and its dependencies to `crate_findings`; return their functions."""
    from verulaw.search.dependency_verdicts import list_failed_obligations, measure_full_baseline

    crate = selection.crate
    baseline = await measure_full_baseline(crate, selection.named, selection.files, session)
    failed = list_failed_obligations(baseline, selection.named, selection.files, session)
    for function, obligation in failed:
        crate_findings.initial_failures.append(
            (format_target_name(crate, function) if function else obligation.file, obligation)
        )
    return list(dict.fromkeys(function for function, _ in failed if function)), baseline
