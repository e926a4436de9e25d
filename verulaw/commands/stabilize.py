"""The action of `verulaw stabilize` on a crate."""

from verulaw.limits import LIMITS
from verulaw.project.targets import Selection
from verulaw.report.findings import CrateFindings
from verulaw.search.session import Session


async def stabilize_selection(
    selection: Selection,
    session: Session,
    crate_findings: CrateFindings,
    seed_count: int = LIMITS.measured_seed_count,
    repairs: bool = True,
) -> None:
    from verulaw.search.maintenance.crate_stabilizer import stabilize_crate  # imported while the runner starts

    report = await stabilize_crate(selection.crate, selection.named, selection.files, session, seed_count, repairs)
    crate_findings.outcomes, crate_findings.verified_files = list(report.outcomes), report.changed_files
