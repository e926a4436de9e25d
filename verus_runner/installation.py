"""Find an installed Verus, its Z3, its Rust toolchain and its vstd sources."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from verus_runner import cache
from verus_runner.cache import get_release_directory
from verus_runner.model import Unavailable
from verus_runner.releases import PINNED_RELEASE, Release, find_preceding_toolchain, find_toolchain, parse_release
from verus_runner.vstd import find_vstd_sources

# `verus --version` takes a fraction of a second unless the disk cache is cold.
PROBE_TIMEOUT_SECONDS = 60

LIBRARY_PATH_VARIABLE = "DYLD_FALLBACK_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"

# Verus spends a quarter of a small run on page faults, which a single heap that grows in huge pages avoids.
# Large thread caches replace the fast bins, whose consolidation takes another tenth.
SINGLE_HEAP_TUNABLES = ":".join(
    f"glibc.malloc.{setting}"
    for setting in [
        "arena_max=1",
        "hugetlb=1",
        "top_pad=0x4000000",
        "mmap_threshold=0x2000000",
        "trim_threshold=0x40000000",
        "tcache_count=1000",
        "mxfast=0",
    ]
)


@dataclass(frozen=True)
class Installation:
    root: Path  # the directory of `verus` and `rust_verify`
    sysroot: Path
    z3: Path
    version: str
    vstd: Path | None  # the directory of vstd's sources, if they are on this machine
    vstd_version: str = ""  # the version of the `vstd` crate that has those sources

    @property
    def environment(self) -> dict[str, str]:
        """The variables that Verus's launcher and rustup would set. No others are passed: a crate can read them."""
        return {
            "PATH": os.pathsep.join([str(self.sysroot / "bin"), os.environ.get("PATH") or os.defpath, os.defpath]),
            LIBRARY_PATH_VARIABLE: str(self.sysroot / "lib"),
            "VERUS_USE_RUSTUP": "0",
            "VERUS_Z3_PATH": str(self.z3),
            **{name: os.environ[name] for name in ("VERUS_CVC5_PATH", "VERUS_SINGULAR_PATH") if name in os.environ},
        }


def find_installed_verus() -> Path | None:
    """Return the directory of the Verus that VERULAW_VERUS names, else of the one on PATH."""
    if configured := os.environ.get("VERULAW_VERUS"):
        path = Path(configured).expanduser().resolve()
        launcher = path / "verus" if path.is_dir() else path
        if not launcher.is_file():
            raise Unavailable(
                f"VERULAW_VERUS is {configured}, but there is no Verus there. Point it at the `verus` program."
            )
        return launcher.parent
    program = shutil.which("verus")
    return Path(program).resolve().parent if program else None


def find_fetched_verus(release: Release) -> Path | None:
    root = get_release_directory(release) / "verus"
    return root if root.is_dir() else None


def locate_verus() -> Path | None:
    """Return the directory of the Verus that is used when no project selects a release."""
    return find_installed_verus() or find_fetched_verus(PINNED_RELEASE)


def inspect_installation(root: Path) -> Installation:
    """Describe the Verus in `root`. Raises Unavailable if it cannot run."""
    if not (root / "rust_verify").is_file():
        raise Unavailable(
            f"{root / 'verus'} has no rust_verify beside it. "
            "Set VERULAW_VERUS to the directory that Verus's release was unpacked to."
        )
    name = "verus-" + cache.compute_key(cache.get_fingerprint(root / "rust_verify"), os.environ.get("RUSTUP_HOME"))
    record = cache.read_record(name)
    if not record or not Path(record["sysroot"], "lib").is_dir():
        record = _probe_installation(root)
        cache.write_record(name, record)
    bundled = [root / "vstd", root.parent.parent / "vstd"]  # in an archive, and in a source tree
    vstd = find_vstd_sources(record["vstd"], *bundled)
    return Installation(root, Path(record["sysroot"]), _find_z3(root), record["version"], vstd, record["vstd"])


def parse_version_report(output: str) -> dict[str, str]:
    """Return the fields in the `output` of `verus --version --output-json`."""
    try:
        fields = dict(json.loads(output)["verus"])
        parse_release(fields["version"])
    except (ValueError, KeyError, TypeError) as error:
        raise Unavailable(
            f"This Verus does not report a usable version ({error}), so its known soundness bugs cannot be looked up. "
            f"Install Verus {PINNED_RELEASE}, or build it from a git checkout."
        ) from error
    return fields


def _find_z3(root: Path) -> Path:
    configured = os.environ.get("VERUS_Z3_PATH")
    program = shutil.which(configured) if configured else shutil.which(root / "z3") or shutil.which("z3")
    if not program:
        raise Unavailable(
            f"Z3 was not found at {configured or root / 'z3'}. Set VERUS_Z3_PATH to the Z3 of Verus's release."
        )
    return Path(program).resolve()


def _probe_installation(root: Path) -> dict[str, str]:
    command = [str(root / "verus"), "--version", "--output-json"]
    if root.parent.parent == cache.get_directory() / "releases":
        sysroot = root.parent / "rust"
    else:
        # The name may be followed by "(overridden by ...)".
        toolchain = parse_version_report(_run_probe(command))["toolchain"].split()[0]
        sysroot = Path(_run_probe(["rustup", "run", toolchain, "rustc", "--print", "sysroot"]).strip()).resolve()
    environment = {"VERUS_USE_RUSTUP": "0", LIBRARY_PATH_VARIABLE: str(sysroot / "lib")}
    version = parse_version_report(_run_probe(command, **environment))["version"]
    return {"sysroot": str(sysroot), "version": version, "vstd": _get_vstd_version(root, version)}


def _get_vstd_version(root: Path, version: str) -> str:
    """Return the version of the matching `vstd` crate. A release that is not in the table is asked for it."""
    release = parse_release(version)
    if not find_toolchain(release):
        with suppress(Unavailable):
            listing = _run_probe([str(root / "cargo-verus"), "toolchain", "list"])
            if match := re.search(rf'"{re.escape(version)}"\s+vstd = "=?(0\.0\.0-[\d-]+)"', listing):
                return match[1]
    return find_preceding_toolchain(release).vstd


def _run_probe(command: list[str], **variables: str) -> str:
    environment = {**os.environ, "RUSTUP_AUTO_INSTALL": "0", **variables}
    try:
        # In the root directory, no project's rust-toolchain.toml applies.
        process = subprocess.run(
            command,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PROBE_TIMEOUT_SECONDS,
            cwd="/",
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"{command[0]} does not run: {error}. Reinstall it.") from error
    if process.returncode:
        stderr = re.sub(r"\x1b\[[0-9;]*m", "", process.stderr).strip()
        raise Unavailable(f"{command[0]} does not run:\n{stderr}")
    return process.stdout
