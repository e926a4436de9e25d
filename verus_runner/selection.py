"""Select the Verus for a run: the installed one, else the release that the project names, else the pinned one."""

import os
import platform
import sys
from pathlib import Path

from verus_runner.installation import Installation, find_fetched_verus, find_installed_verus, inspect_installation
from verus_runner.model import Progress, Unavailable
from verus_runner.releases import ARM64_LINUX_SINCE, PINNED_RELEASE, Release, parse_release, resolve_release


def get_default_release() -> Release:
    """Return the pinned release or, on a platform that it has no archive for, the first release that has one."""
    if (sys.platform, platform.machine()) == ("linux", "aarch64") and PINNED_RELEASE < ARM64_LINUX_SINCE:
        return resolve_release(str(ARM64_LINUX_SINCE))
    return PINNED_RELEASE


def is_requested_version(version: str, verus_version: str | None) -> bool:
    """Whether a Verus that reports `version` satisfies `verus_version`, in which the commit is optional."""
    return verus_version in (None, version) or str(parse_release(version)).rpartition(".")[0] == verus_version


def select_verus(verus_version: str | None, project: Path | None) -> Installation | Release:
    """Return the Verus to use if it is on this machine, else the release to fetch. Raises Unavailable."""
    if root := find_installed_verus():
        installation = inspect_installation(root)
        if is_requested_version(installation.version, verus_version):
            return installation
        if os.environ.get("VERULAW_VERUS"):
            raise Unavailable(
                f"`verus_version` is {verus_version}, but VERULAW_VERUS names Verus {installation.version}. "
                "Unset VERULAW_VERUS, or change `verus_version`."
            )
    release = _select_release(verus_version, project)
    root = find_fetched_verus(release)
    return inspect_installation(root) if root else release


async def provide_verus(verus_version: str | None, project: Path | None, progress: Progress | None) -> Installation:
    selected = select_verus(verus_version, project)
    if isinstance(selected, Installation):
        return selected
    from verus_runner.fetch import fetch_release  # urllib is slow to import

    return inspect_installation(await fetch_release(selected, progress))


def _select_release(verus_version: str | None, project: Path | None) -> Release:
    if verus_version is not None:
        try:
            return resolve_release(verus_version)
        except ValueError as error:
            raise Unavailable(f"`verus_version`: {error}") from error
    from verus_runner.compatibility import find_project_release

    return (find_project_release(project) if project else None) or get_default_release()
