"""Match a cargo project's `vstd` dependency with Verus releases."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from verus_runner.model import Unavailable
from verus_runner.releases import (
    NEWEST_RELEASE,
    OLDEST_RELEASE,
    PINNED_RELEASE,
    PUBLISHED_VSTD_SINCE,
    TOOLCHAINS,
    Release,
    Toolchain,
    find_preceding_toolchain,
    find_toolchain,
    parse_release,
)

_VSTD_VERSION = re.compile(r"0\.0\.0-\d{4}-\d\d-\d\d-\d{4}")


@dataclass(frozen=True)
class VstdDependency:
    version: str
    source: str  # as in Cargo.lock: `registry+...`, `sparse+...` or `git+...#COMMIT`; empty for a path dependency

    @property
    def is_published(self) -> bool:
        return self.source.startswith(("registry+", "sparse+"))

    @property
    def date(self) -> Release:
        year, month, day = map(int, self.version.split("-")[1:4])
        return Release(year, month, day)

    def is_compatible_with(self, toolchain: Toolchain) -> bool:
        if self.is_published:
            return self.version == toolchain.vstd and toolchain.release >= PUBLISHED_VSTD_SINCE
        # The first usable crate got its version just after its release, whose source tree has the previous one.
        is_first = toolchain.release == PUBLISHED_VSTD_SINCE and self.version == TOOLCHAINS[0].vstd
        return self.version == toolchain.vstd or is_first

    def find_release(self) -> Release | None:
        """Return the release at this git commit, else the first one that is compatible with this version."""
        commit = self.source.partition("#")[2]
        rows = [row for row in TOOLCHAINS if commit.startswith(row.release.commit)]
        rows += [row for row in TOOLCHAINS if self.is_compatible_with(row)]
        return rows[0].release if rows else None


def select_vstd_packages(packages: Iterable[Mapping[str, Any]]) -> list[VstdDependency]:
    """Return the `vstd` entries among the `packages` of a Cargo.lock or of `cargo metadata`, newest first."""
    dependencies = [
        VstdDependency(package["version"], str(package.get("source") or ""))
        for package in packages
        if package.get("name") == "vstd" and _VSTD_VERSION.fullmatch(str(package.get("version")))
    ]
    return sorted(dependencies, key=lambda dependency: dependency.version, reverse=True)


def read_vstd_dependencies(project: Path) -> list[VstdDependency]:
    """Return the `vstd` versions in the Cargo.lock at or above `project`, else the one that a Cargo.toml pins."""
    project = project.resolve()
    pinned: list[VstdDependency] = []
    for directory in (project, *project.parents):
        if (directory / "Cargo.lock").is_file():
            packages = _get_entry(_read_toml(directory / "Cargo.lock"), "package")
            tables = (
                [package for package in packages if isinstance(package, dict)] if isinstance(packages, list) else []
            )
            return select_vstd_packages(tables) or pinned
        manifest = _read_toml(directory / "Cargo.toml")
        for table in (manifest, _get_entry(manifest, "workspace")):
            entry = _get_entry(table, "dependencies", "vstd")
            version = str(_get_entry(entry, "version") or entry).lstrip("= ")
            is_published = not (_get_entry(entry, "git") or _get_entry(entry, "path"))
            package = {"name": "vstd", "version": version, "source": "registry+" if is_published else ""}
            pinned = pinned or select_vstd_packages([package])
        if "workspace" in manifest or (directory / ".git").exists():
            break
    return pinned


def find_project_release(project: Path) -> Release | None:
    """Return the release for the `vstd` of `project`, or None if it has none. Raises Unavailable if none matches."""
    dependencies = read_vstd_dependencies(project)
    release = next(filter(None, (dependency.find_release() for dependency in dependencies)), None)
    if dependencies and not release:
        pinned = find_preceding_toolchain(PINNED_RELEASE)
        raise Unavailable(
            f"Verus is not installed, and no release from {OLDEST_RELEASE} to {NEWEST_RELEASE} matches the project's "
            f"vstd {dependencies[0].version}. Name its release in the `verus_version` setting, or use "
            f'`vstd = "={pinned.vstd}"` in Cargo.toml for Verus {PINNED_RELEASE}.'
        )
    return release


def check_vstd_compatibility(dependencies: Sequence[VstdDependency], verus_version: str) -> None:
    """Raise Unavailable if there are `dependencies` and none of them can be built by Verus `verus_version`.

    For a build that is not in the table, only a `vstd` from after that build is known to be incompatible.
    """
    release = parse_release(verus_version)
    toolchain = find_toolchain(release)
    if dependencies and not any(
        dependency.is_compatible_with(toolchain) if toolchain else dependency.date <= release
        for dependency in dependencies
    ):
        raise Unavailable(format_vstd_mismatch(dependencies[0], verus_version))


def format_vstd_mismatch(dependency: VstdDependency, verus_version: str) -> str:
    toolchain = find_toolchain(parse_release(verus_version))
    if toolchain and toolchain.release >= PUBLISHED_VSTD_SINCE:
        remedies = [f'put `vstd = "={toolchain.vstd}"` in Cargo.toml and run `cargo update vstd`']
    else:
        remedies = ["take `vstd` by `git` or `path` from the sources of this Verus"]
    if release := dependency.find_release():
        remedies.append(f'set `verus_version = "{release}"` in verulaw.toml, which fetches the matching Verus')
    return (
        f"The project's vstd {dependency.version} does not match Verus {verus_version}. "
        f"To fix this, {', or '.join(remedies)}."
    )


def _get_entry(table: object, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _read_toml(path: Path) -> dict[str, Any]:
    """Return the table in `path`, or an empty one if it is missing or malformed, which cargo reports later."""
    import tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
