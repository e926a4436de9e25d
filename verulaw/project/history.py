"""Git queries: the repository root, and the functions affected by the changes since a commit."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from verulaw.errors import BadInput
from verulaw.project.crate import Crate
from verulaw.project.slicing import compute_dependency_spans
from verulaw.syntax import Function
from verus_runner.model import Unavailable

_HUNK_HEADER = re.compile(rb"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_BUILD_FILES = ("Cargo.toml", "Cargo.lock", "verulaw.toml", "rust-toolchain.toml")


def find_repository(path: Path) -> Path | None:
    start = path.resolve()
    return next((directory for directory in (start, *start.parents) if (directory / ".git").exists()), None)


class ChangesSinceCommit:
    """The differences between a commit and the files on disk."""

    def __init__(self, path: Path, reference: str) -> None:
        if not (repository := find_repository(path)):
            raise BadInput(f"--since needs a git repository, and {path} is in none")
        self.reference, self._repository = reference, repository
        self._commit = (
            self._run_git("rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}").strip().decode()
        )
        self._edited = self._list_paths("diff", "--name-only", "--no-renames", "-z", self._commit, "--")
        self._untracked = self._list_paths("ls-files", "--others", "--exclude-standard", "-z")

    def _run_git(self, *arguments: str) -> bytes:
        try:
            process = subprocess.run(
                ["git", "--literal-pathspecs", *arguments], cwd=self._repository, capture_output=True
            )
        except FileNotFoundError as error:
            raise Unavailable("--since needs git, which was not found. Install it.") from error
        if process.returncode:
            cause = process.stderr.decode(errors="replace").strip()
            raise BadInput(f"git cannot compare with {self.reference} (a shallow clone must fetch it first): {cause}")
        return process.stdout

    def _list_paths(self, *arguments: str) -> set[Path]:
        return {self._repository / os.fsdecode(name) for name in self._run_git(*arguments).split(b"\0") if name}

    def _find_changed_spans(self, path: Path, source: bytes) -> Iterator[tuple[int, int]]:
        """Yield the changed byte spans of the file `path`. A deletion gives an empty span."""
        if path in self._untracked:
            yield 0, len(source)
        elif path in self._edited:
            line_starts = [0, *(newline.end() for newline in re.finditer(b"\n", source)), len(source), len(source)]
            diff_options = ("--no-color", "--no-ext-diff", "--no-textconv", "--text", "-U0")
            for first_line, length in _HUNK_HEADER.findall(
                self._run_git("diff", *diff_options, self._commit, "--", str(path))
            ):
                line_count = int(length or 1)
                line = min(int(first_line) - (line_count > 0), len(line_starts) - 1)
                yield line_starts[line], line_starts[min(line + line_count, len(line_starts) - 1)]

    def find_affected_functions(self, crate: Crate, functions: list[Function]) -> list[Function]:
        """Return those `functions` whose text changed, or that of a definition or contract that they depend on."""
        paths = {file: (crate.directory / file).resolve() for file in crate.files}
        changed_outside = (self._edited | self._untracked) - set(paths.values())
        if any(path.name in _BUILD_FILES or (crate.cargo and path.suffix == ".rs") for path in changed_outside):
            return functions  # a dependency or a setting may be the cause
        changes = {file: list(self._find_changed_spans(path, crate.files[file])) for file, path in paths.items()}

        def is_affected(function: Function) -> bool:
            spans = compute_dependency_spans(crate, function)
            return any(
                start < change_end and change_start < end
                for file, start, end in spans
                for change_start, change_end in changes[file]
            )

        return list(filter(is_affected, functions))
