"""Report what a run would use on this machine, by verifying a trivial proof. Nothing is downloaded."""

from dataclasses import dataclass, field
from pathlib import Path

from verus_runner import cache
from verus_runner.container import ENGINE_RECORD_PREFIX, get_configured_image
from verus_runner.fetch import format_install_instructions
from verus_runner.model import Choice, Job, Unavailable, Verdict
from verus_runner.releases import NEWEST_RELEASE, OLDEST_RELEASE, Release, parse_release
from verus_runner.runner import start_runner
from verus_runner.selection import select_verus

TRIVIAL_JOB = Job(
    {"trivial.rs": b"use vstd::prelude::*; verus! { proof fn trivial(x: int) ensures x + 1 > x {} }"},
    "trivial.rs",
    ("--crate-type=lib",),
    timeout=120,
)


@dataclass
class Health:
    """The field names are the keys of `verulaw doctor --json`."""

    verus: str | None = None  # the release
    folder: str | None = None
    toolchain: str | None = None
    z3: str | None = None
    vstd: str | None = None
    runner: str | None = None
    problems: list[str] = field(default_factory=list)  # each of them stops a run
    notes: list[str] = field(default_factory=list)


async def check_health(
    choice: Choice = "auto", verus_version: str | None = None, project: Path | None = None
) -> Health:
    report = Health()
    try:
        await _fill_report(report, choice, verus_version, project)
    except Unavailable as error:
        report.problems.append(str(error))
    return report


async def _fill_report(report: Health, choice: Choice, verus_version: str | None, project: Path | None) -> None:
    if choice == "local" or not get_configured_image():
        selected = select_verus(verus_version, project)
        if isinstance(selected, Release):
            instructions = format_install_instructions(selected)
            raise Unavailable(f"Verus {selected} is not installed. The first run fetches it.\n{instructions}")
    cache.delete_records(ENGINE_RECORD_PREFIX)
    async with start_runner(choice, 1, None, verus_version, project, download_vstd=False) as runner:
        installation = runner.installation
        report.verus, report.folder = runner.version, str(installation.root)
        report.toolchain, report.z3 = str(installation.sysroot), str(installation.z3)
        report.vstd = str(installation.vstd) if installation.vstd else None
        result = await runner.verify(TRIVIAL_JOB)
        report.runner = runner.name
        report.notes += runner.backend.problems
    if result.verdict is not Verdict.VERIFIED:
        output = "\n".join([*(error.rendered for error in result.errors), result.output]).strip()
        report.problems.append(f"Verus does not verify a trivial proof ({result.verdict}):\n{output}")
    if choice == "auto" and report.runner == "local":
        report.notes.append("No container engine works, so Verus runs unconfined. On Linux, install Podman or Docker.")
    if not report.vstd:
        report.notes.append(
            f"This Verus has no vstd sources. The first run downloads vstd {installation.vstd_version}."
        )
    if not OLDEST_RELEASE <= parse_release(runner.version) <= NEWEST_RELEASE:
        report.notes.append(f"The supported releases are {OLDEST_RELEASE} to {NEWEST_RELEASE}.")
