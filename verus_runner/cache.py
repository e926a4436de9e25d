"""The user's cache directory, with small JSON records that save repeating a slow probe."""

import fcntl
import hashlib
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio

from verus_runner.releases import Release


def get_directory() -> Path:
    if configured := os.environ.get("VERULAW_CACHE"):
        return Path(configured).resolve()
    import platformdirs

    return platformdirs.user_cache_path("verulaw").resolve()


def get_cargo_home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").absolute()


def compute_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def get_fingerprint(path: Path) -> tuple[str, int, int]:
    """Return a value that changes when the file at `path` is replaced."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def read_record(name: str) -> Any:
    try:
        return json.loads((get_directory() / "records" / name).read_bytes())
    except (OSError, ValueError):
        return None


def write_record(name: str, value: object) -> None:
    """Store `value` if the cache is writable. A partial write reads as a missing record."""
    with suppress(OSError):
        (get_directory() / "records").mkdir(parents=True, exist_ok=True)
        (get_directory() / "records" / name).write_text(json.dumps(value))


def delete_records(prefix: str) -> None:
    with suppress(OSError):
        for path in (get_directory() / "records").glob(prefix + "*"):
            path.unlink()


@asynccontextmanager
async def lock_path(path: Path) -> AsyncIterator[None]:
    """Lock `path` against other tasks and processes. The lock is released if its process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(path.name + ".lock").open("w") as file:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await anyio.sleep(0.05)
        yield


def get_vstd_directory(version: str) -> Path:
    return get_directory() / "vstd" / version


def get_release_directory(release: Release) -> Path:
    """Return the cache directory that holds `verus/` and `rust/` once `release` has been fetched."""
    return get_directory() / "releases" / str(release)
