"""Find vstd's sources, which the archives of newer releases lack, in the matching `vstd` crate."""

import logging
from pathlib import Path

from verus_runner import cache
from verus_runner.cache import get_vstd_directory
from verus_runner.model import Progress, Unavailable
from verus_runner.releases import TOOLCHAINS

_logger = logging.getLogger("verus_runner")


def find_vstd_sources(version: str, *bundled: Path) -> Path | None:
    """Return the first directory with vstd's sources: one of `bundled`, cargo's copy of `version`, or our own."""
    registry_copies = (cache.get_cargo_home() / "registry" / "src").glob(f"*/vstd-{version}")
    # Cargo writes `.cargo-ok` after it has unpacked the whole crate.
    complete_copies = sorted(path for path in registry_copies if (path / ".cargo-ok").exists())
    directories = [*bundled, *complete_copies, get_vstd_directory(version)]
    return next((directory for directory in directories if (directory / "vstd.rs").is_file()), None)


async def fetch_vstd_sources(version: str, progress: Progress | None) -> Path:
    """Download the `vstd` crate `version` into the cache. Raises Unavailable with the remedy.

    If the registry does not have `version`, the newest earlier crate is used, with a warning.
    """
    from verus_runner.fetch import fetch_vstd_crate  # urllib is slow to import

    earlier_versions = sorted({row.vstd for row in TOOLCHAINS if row.vstd < version}, reverse=True)
    try:
        for candidate in [version, *earlier_versions[:2]]:
            if directory := find_vstd_sources(candidate) or await fetch_vstd_crate(candidate, progress):
                if candidate != version:
                    _logger.warning(
                        "warning: vstd %s is not published, so lemmas are looked up in %s", version, candidate
                    )
                return directory
        cause = "the registry does not have it"
    except Unavailable as error:
        cause = str(error)
    raise Unavailable(
        f"This Verus has no vstd sources, which proof search needs, and vstd {version} cannot be downloaded: {cause}\n"
        f"Run `cargo info vstd@{version}` to put them into cargo's registry, "
        f"or unpack that crate as {get_vstd_directory(version)}."
    )
