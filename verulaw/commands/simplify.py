"""The action of `verulaw simplify` on a crate."""

from verulaw.project.targets import Selection
from verulaw.report.findings import CrateFindings
from verulaw.search.session import Session

SETTING_OVERRIDES = {"no_model": True, "rules": True}  # no generator runs, so no model is started


async def simplify_selection(selection: Selection, session: Session, crate_findings: CrateFindings) -> None:
    from verulaw.search.maintenance.crate_simplifier import simplify_crate  # imported while the runner starts

    report = await simplify_crate(selection.crate, selection.named, selection.files, session)
    crate_findings.outcomes, crate_findings.verified_files = list(report.outcomes), report.changed_files
