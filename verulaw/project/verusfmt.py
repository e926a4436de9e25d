"""Formatting of changed files by the user's own verusfmt, if there is one on PATH."""

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from verulaw.limits import LIMITS
from verulaw.syntax import ParseError, parse_file


def keep_formatted(original: Mapping[str, bytes], changed: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return `changed`, with each file formatted whose `original` text verusfmt leaves unchanged.

    The result is not verified again, so output that differs in more than whitespace and trailing commas is discarded.
    """
    files, executable = dict(changed), shutil.which("verusfmt")
    for file, text in changed.items():
        if executable and _run_verusfmt(executable, original[file]) == original[file]:
            formatted = _run_verusfmt(executable, text)
            files[file] = formatted if formatted and _is_same_program(text, formatted) else text
    return files


def _run_verusfmt(executable: str, text: bytes) -> bytes | None:
    """Return `text` formatted inside `verus!`, or None if verusfmt fails. Older releases do not read standard input."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "input.rs")
        path.write_bytes(text)
        try:
            command = [executable, "--verus-only", str(path)]
            subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=LIMITS.verusfmt_seconds, check=True
            )
            return path.read_bytes()
        except (OSError, subprocess.SubprocessError):
            return None


def _is_same_program(text: bytes, formatted: bytes) -> bool:
    layout = b" \t\r\n,"
    try:
        return text.translate(None, layout) == formatted.translate(None, layout) and parse_file(text) == parse_file(
            formatted
        )
    except ParseError:
        return False
