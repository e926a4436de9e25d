"""The supported Verus releases and what differs between them, from Verus's history and toolchain manifests."""

import re
from dataclasses import dataclass, field

_VERSION = re.compile(r"0\.(\d{4})\.(\d\d)\.(\d\d)(?:\.([0-9a-f]{7,40}))?(?:\.dirty)?")


@dataclass(frozen=True, order=True)
class Release:
    """A Verus version. Comparisons use the date only, so a build between two releases sorts between them."""

    year: int
    month: int
    day: int
    commit: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"0.{self.year}.{self.month:02}.{self.day:02}" + (f".{self.commit}" if self.commit else "")


def parse_release(version: str) -> Release:
    """Parse `version`, such as `0.2026.10.04.426d8b0` or `0.2026.10.04`. Raises ValueError."""
    match = _VERSION.fullmatch(version)
    if not match:
        raise ValueError(f"`{version}` is not a Verus version such as 0.2026.10.04.426d8b0")
    return Release(int(match[1]), int(match[2]), int(match[3]), match[4] or "")


@dataclass(frozen=True)
class Toolchain:
    """An official release and the versions of its components."""

    release: Release
    rust: str
    z3: str
    vstd: str  # the version of the matching `vstd` crate


TOOLCHAINS = tuple(
    Toolchain(parse_release(version), rust, z3, f"0.0.0-{vstd}")
    for version, rust, z3, vstd in [
        ("0.2026.07.18.3a4d30b", "1.96.0", "4.12.5", "2026-07-12-0122"),
        ("0.2026.07.27.31579f0", "1.97.1", "4.12.5", "2026-07-27-0206"),
        ("0.2026.08.02.b677dd5", "1.97.1", "4.16.0", "2026-08-02-0125"),
        ("0.2026.08.09.92f466f", "1.97.1", "4.16.0", "2026-08-09-0044"),
        ("0.2026.08.15.7d4628a", "1.97.1", "4.16.0", "2026-08-09-0044"),
        ("0.2026.08.23.fbbbbcf", "1.97.1", "4.16.0", "2026-08-23-0033"),
        ("0.2026.08.30.b432e82", "1.97.1", "4.16.0", "2026-08-30-0159"),
        ("0.2026.09.06.8dea4a2", "1.98.0", "4.16.0", "2026-09-06-0133"),
        ("0.2026.09.13.671956e", "1.98.1", "4.16.0", "2026-09-06-0133"),
        ("0.2026.09.20.aef82ed", "1.98.1", "4.16.0", "2026-09-20-0158"),
        ("0.2026.09.27.3cf1832", "1.98.1", "4.16.0", "2026-09-20-0158"),
        ("0.2026.10.04.426d8b0", "1.98.1", "4.16.0", "2026-10-04-0306"),
        ("0.2026.10.18.7d82994", "1.99.1", "4.16.0", "2026-10-18-0147"),
        ("0.2026.10.26.d17fbd0", "1.99.1", "4.16.0", "2026-10-25-0158"),
        ("0.2026.11.02.8bf68ee", "1.99.1", "4.16.0", "2026-11-01-0251"),
        ("0.2026.11.22.1ce6a59", "1.100.0", "4.16.0", "2026-11-22-0344"),
        ("0.2026.11.29.f823b28", "1.100.0", "4.16.0", "2026-11-29-0413"),
        ("0.2026.12.06.d8ac11a", "1.100.1", "4.16.0", "2026-12-06-0432"),
        ("0.2026.12.13.c2ee748", "1.100.1", "4.16.0", "2026-12-13-1030"),
        ("0.2026.12.20.7c69201", "1.100.1", "4.16.0", "2026-12-20-0236"),
        ("0.2026.12.27.fb52791", "1.100.1", "4.16.0", "2026-12-27-0304"),
    ]
)
OLDEST_RELEASE = TOOLCHAINS[0].release
NEWEST_RELEASE = TOOLCHAINS[-1].release
# Fetched when neither the machine nor the project selects a release. docker/Dockerfile names the same one.
PINNED_RELEASE = parse_release("0.2026.10.04.426d8b0")

# The first release with each change.
PUBLISHED_VSTD_SINCE = Release(2026, 7, 27)  # a published `vstd` crate builds with the release
NO_VSTD_SOURCES_SINCE = Release(2026, 9, 6)  # the archive holds no vstd sources
NO_TRAIT_CONFLICTS_SINCE = Release(2026, 9, 13)  # there is a `--no-trait-conflicts` flag
RANGE_SYNTAX_SINCE = Release(2026, 9, 20)  # `s[a..b]` in specifications
ARM64_LINUX_SINCE = Release(2026, 10, 26)  # there is an `arm64-linux` archive


def find_toolchain(release: Release) -> Toolchain | None:
    """Return the row for `release`, or None if it is no official release in the table. The commit may be omitted."""
    return next(
        (row for row in TOOLCHAINS if row.release == release and release.commit[:7] in ("", row.release.commit)), None
    )


def find_preceding_toolchain(release: Release) -> Toolchain:
    """Return the newest row that is not newer than `release`, or the oldest row if there is none."""
    return next((row for row in reversed(TOOLCHAINS) if row.release <= release), TOOLCHAINS[0])


def resolve_release(version: str) -> Release:
    """Return the supported release that `version` names, with its commit. Raises ValueError.

    The commit may be omitted for a release in the table. A newer release is accepted if it is named in full.
    """
    release = parse_release(version)
    if toolchain := find_toolchain(release):
        return toolchain.release
    if release > NEWEST_RELEASE and release.commit:
        return release
    raise ValueError(
        f"`{version}` is not a supported Verus release. The nearest is {find_preceding_toolchain(release).release}; "
        f"one after {NEWEST_RELEASE} must be named with its commit"
    )
