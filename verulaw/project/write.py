"""Atomic writes to the user's files, which never overwrite a modification made after the file was read."""

import fcntl
import os
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from verulaw.errors import BadInput
from verus_runner.model import Unavailable

_TEMPORARY_PREFIX, _TEMPORARY_SUFFIX = ".verulaw-", ".tmp"


class Change(NamedTuple):
    before: bytes
    after: bytes


def write_changes(changes: Mapping[Path, Change]) -> None:
    """Write all `changes` to temporary files before replacing any file. Symlinks are followed and preserved."""
    resolved_changes = {path.resolve(): change for path, change in changes.items()}
    try:
        with ExitStack() as stack:
            for directory in sorted({path.parent for path in resolved_changes}):
                stack.enter_context(_lock_directory(directory))
            _check_unmodified(resolved_changes)
            temporary_files = {
                path: stack.enter_context(_write_temporary_file(path, change.after))
                for path, change in resolved_changes.items()
            }
            _check_unmodified(resolved_changes)  # again, because editors take no lock and fsync is slow
            for path, temporary_file in temporary_files.items():
                temporary_file.replace(path)
    except OSError as error:
        names = ", ".join(map(os.path.relpath, changes))
        raise Unavailable(f"cannot write {names}: {error.strerror}. Fix the cause and run the command again") from error


def _check_unmodified(changes: Mapping[Path, Change]) -> None:
    for path, change in changes.items():
        if not path.is_file() or path.read_bytes() not in change:
            raise BadInput(f"{os.path.relpath(path)} was edited meanwhile, so the proof was not written; run again")
        if not os.access(path, os.W_OK):
            raise BadInput(f"{os.path.relpath(path)} is read-only, so the proof was not written")


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other verulaw processes that write to `directory`. The lock is released if its holder exits."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            for stale_file in directory.glob(f"{_TEMPORARY_PREFIX}????????{_TEMPORARY_SUFFIX}"):
                stale_file.unlink()  # its writer was killed, since a live one holds the lock
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _write_temporary_file(path: Path, text: bytes) -> Iterator[Path]:
    status = path.stat()
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=_TEMPORARY_PREFIX, suffix=_TEMPORARY_SUFFIX)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text)
            file.flush()
            with suppress(PermissionError):
                os.fchown(descriptor, status.st_uid, status.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
