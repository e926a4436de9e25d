"""Download an official Verus release with its Rust toolchain, or the `vstd` crate, into the user's cache."""

import hashlib
import http.client
import json
import lzma
import os
import platform
import re
import shutil
import sys
import tarfile
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

import anyio

from verus_runner import cache
from verus_runner.cache import get_release_directory, get_vstd_directory
from verus_runner.model import Progress, Unavailable
from verus_runner.releases import ARM64_LINUX_SINCE, Release, find_preceding_toolchain, find_toolchain

RELEASES_URL = "https://github.com/verus-lang/verus/releases/download/release"
RUST_DIST_URL = "https://static.rust-lang.org"
CRATES_URL = "https://static.crates.io/crates"
RUST_COMPONENTS = ("rustc", "rust-std", "cargo")
# The platform's name in Verus's archives, and its Rust target triple.
PLATFORMS = {
    ("linux", "x86_64"): ("x86-linux", "x86_64-unknown-linux-gnu"),
    ("linux", "aarch64"): ("arm64-linux", "aarch64-unknown-linux-gnu"),
    ("darwin", "arm64"): ("arm64-macos", "aarch64-apple-darwin"),
    ("darwin", "x86_64"): ("x86-macos", "x86_64-apple-darwin"),
}
# A server that sends nothing for this long counts as unreachable.
READ_TIMEOUT_SECONDS = 20
_DOWNLOAD_ERRORS = (
    OSError, ValueError, EOFError, http.client.HTTPException, tarfile.TarError, zipfile.BadZipFile, zlib.error,
    lzma.LZMAError,
)  # fmt: skip


def get_archive_url(release: Release) -> str:
    """Return the URL of `release` for this machine. Raises Unavailable if there is no such archive."""
    name, _ = _get_platform()
    if name == "arm64-linux" and release < ARM64_LINUX_SINCE:
        raise Unavailable(
            f"Verus {release} is not installed, and arm64 Linux has archives from {ARM64_LINUX_SINCE} on only. "
            "Move the project to such a release, or build this one and put `verus` on PATH."
        )
    return f"{os.environ.get('VERULAW_RELEASES') or RELEASES_URL}/{release}/verus-{release}-{name}.zip"


def get_rust_urls(rust_version: str) -> list[str]:
    _, triple = _get_platform()
    server = os.environ.get("RUSTUP_DIST_SERVER") or RUST_DIST_URL
    return [f"{server}/dist/{component}-{rust_version}-{triple}.tar.xz" for component in RUST_COMPONENTS]


def get_crate_url(vstd_version: str) -> str:
    return f"{os.environ.get('VERULAW_CRATES') or CRATES_URL}/vstd/vstd-{vstd_version}.crate"


def format_install_instructions(release: Release) -> str:
    toolchain = find_toolchain(release)
    return (
        "To install Verus yourself:\n"
        f"  1. unzip {get_archive_url(release)}\n"
        f"  2. run `rustup toolchain install {toolchain.rust if toolchain else '<the toolchain in version.json>'}`\n"
        "  3. put the unzipped directory on PATH, or name it in VERULAW_VERUS"
    )


async def fetch_release(release: Release, progress: Progress | None) -> Path:
    """Download `release` and return the directory of its `verus`."""
    instructions, directory = format_install_instructions(release), get_release_directory(release)
    try:
        await _install_once(directory, partial(_download_release, release, progress))
    except Unavailable as error:
        raise Unavailable(
            f"Verus {release} is not installed, and cannot be fetched: {error}\n{instructions}"
        ) from error
    return directory / "verus"


async def fetch_vstd_crate(version: str, progress: Progress | None) -> Path | None:
    """Download the `vstd` crate `version` and return its directory, or None if the registry does not have it."""
    directory = get_vstd_directory(version)
    try:
        await _install_once(directory, partial(_download_vstd_crate, version, progress))
    except Unavailable as error:
        # An object store answers 403 for a missing file.
        if isinstance(error.__cause__, urllib.error.HTTPError) and error.__cause__.code in (403, 404):
            return None
        raise
    return directory


def _get_platform() -> tuple[str, str]:
    if names := PLATFORMS.get((sys.platform, platform.machine())):
        return names
    raise Unavailable(
        f"Verus is not installed, and it has no release for {sys.platform} on {platform.machine()}. "
        "Install it by its own instructions and put `verus` on PATH."
    )


async def _install_once(directory: Path, download: Callable[[Path, Path], None]) -> None:
    """Create `directory` atomically by `download(archive, destination)`. Concurrent callers download it once."""

    def install_release() -> None:
        staging = directory.with_name(directory.name + ".partial")
        shutil.rmtree(staging, ignore_errors=True)  # left by a run that was killed
        (staging / "content").mkdir(parents=True)
        try:
            download(staging / "archive", staging / "content")
            shutil.rmtree(directory, ignore_errors=True)
            (staging / "content").rename(directory)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    if os.environ.get("VERULAW_OFFLINE"):
        raise Unavailable("VERULAW_OFFLINE is set")
    try:
        async with cache.lock_path(directory):
            if not (directory / "verus").is_dir() and not (directory / "vstd.rs").is_file():
                await anyio.to_thread.run_sync(install_release, abandon_on_cancel=True)
    except _DOWNLOAD_ERRORS as error:
        raise Unavailable(str(error)) from error


def _download_release(release: Release, progress: Progress | None, archive: Path, destination: Path) -> None:
    _download_file(get_archive_url(release), archive, progress)
    _extract_zip(archive, destination / "verus")
    for url in get_rust_urls(_get_rust_version(release, destination / "verus")):
        with urllib.request.urlopen(url + ".sha256", timeout=READ_TIMEOUT_SECONDS) as response:
            expected_digest = response.read(64).decode()
        if _download_file(url, archive, progress) != expected_digest:
            raise ValueError(f"{url} does not match its published checksum")
        _extract_tar(archive, destination / "rust", strip_count=2)  # ARCHIVE/COMPONENT/


def _get_rust_version(release: Release, root: Path) -> str:
    """Return the Rust version of `release`: from the table, or for a newer release from its version.json."""
    if find_toolchain(release):
        return find_preceding_toolchain(release).rust
    report = json.loads((root / "version.json").read_bytes())
    if match := re.match(r"\d+\.\d+\.\d+", report.get("verus", {}).get("toolchain", "")):
        return match[0]
    raise ValueError("the archive's version.json names no Rust version")


def _download_vstd_crate(version: str, progress: Progress | None, archive: Path, destination: Path) -> None:
    _download_file(get_crate_url(version), archive, progress)
    _extract_tar(archive, destination, strip_count=1)
    if not (destination / "vstd.rs").is_file():
        raise ValueError("the crate holds no vstd.rs")


def _download_file(url: str, path: Path, progress: Progress | None) -> str:
    """Save `url` as `path` and return its SHA-256."""
    digest = hashlib.sha256()
    with urllib.request.urlopen(url, timeout=READ_TIMEOUT_SECONDS) as response, path.open("wb") as file:
        total_size = response.length
        while chunk := response.read(1 << 18):
            anyio.from_thread.check_cancelled()
            file.write(chunk)
            digest.update(chunk)
            if progress:
                anyio.from_thread.run_sync(progress, url.rpartition("/")[2], file.tell(), total_size)
        if total_size is not None and file.tell() != total_size:
            raise ValueError(f"{url} ended after {file.tell()} of {total_size} bytes")
    return digest.hexdigest()


def _extract_zip(archive: Path, destination: Path) -> None:
    """Unpack the contents of the archive's top directory. A symbolic link becomes a regular file."""
    with zipfile.ZipFile(archive) as zip_file:
        for member in zip_file.infolist():
            name = PurePosixPath(member.filename)
            if name.is_absolute() or ".." in name.parts:
                raise ValueError(f"the archive has a file outside its directory, {name}")
            if not member.is_dir() and len(name.parts) > 1:
                member.filename = "/".join(name.parts[1:])
                is_executable = member.external_attr >> 16 & 0o100
                Path(zip_file.extract(member, destination)).chmod(0o755 if is_executable else 0o644)
    if not (destination / "verus").is_file():
        raise ValueError("the archive holds no `verus`")


def _extract_tar(archive: Path, destination: Path, strip_count: int) -> None:
    """Unpack `archive` without the first `strip_count` components of each path."""

    def strip_components(member: tarfile.TarInfo, path: str) -> tarfile.TarInfo | None:
        parts = PurePosixPath(member.name).parts[strip_count:]
        return tarfile.data_filter(member.replace(name="/".join(parts), deep=False), path) if parts else None

    with tarfile.open(archive, "r|*") as tar:
        tar.extractall(destination, filter=strip_components)
