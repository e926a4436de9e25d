"""Benchmark tasks, and the JSONL files that hold them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os.path import normpath
from pathlib import Path
from random import Random
from typing import Literal

from pydantic import BaseModel, ValidationError

from verulaw.errors import BadInput
from verulaw.project.crate import Crate
from verulaw.project.load import ROOT_NAMES, build_memory_crate
from verulaw.project.targets import Selection, find_function
from verus_runner.model import CargoTarget

Expectation = Literal["proved", "unprovable"]


@dataclass(frozen=True)
class Task:
    id: str
    files: Mapping[str, bytes]
    root: str
    target: str | None = None  # FILE or FILE::function; with None, the whole crate must verify
    expect: Expectation = "proved"
    source: Mapping[str, bytes] | None = (
        None  # the files before stripping; they must verify, and the prover never sees them
    )
    flags: tuple[str, ...] | None = None  # overrides the `verus_flags` setting
    cargo: CargoTarget | None = None  # set if `cargo verus` builds the crate; each runner must build its own

    def load_crate(self, files: Mapping[str, bytes], flags: tuple[str, ...]) -> Crate:
        """Return the task's crate with the contents `files`."""
        return build_memory_crate(files, self.root, flags if self.flags is None else self.flags, self.cargo)

    def load_selection(self, flags: tuple[str, ...]) -> Selection:
        crate = self.load_crate(self.files, flags)
        if self.target is None:
            return Selection(crate, (), tuple(crate.modules))
        file, _, name = self.target.partition("::")
        if file not in crate.modules:
            raise BadInput(f"{file} is no module of the task's crate")
        return Selection(crate, (find_function(crate, file, name),), ()) if name else Selection(crate, (), (file,))


class _SuiteRow(BaseModel, coerce_numbers_to_str=True):
    id: str
    task: str | None = None
    files: dict[str, str] = {}
    target: str | None = None
    expect: Expectation = "proved"


def read_suite(path: Path) -> list[Task]:
    """Fields other than those of `_SuiteRow`, such as a reference proof, are ignored."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {path}: {error}") from error
    tasks: dict[str, Task] = {}
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            task = _parse_task(line, f"{path}:{line_number}")
            if tasks.setdefault(task.id, task) is not task:
                raise BadInput(f"{path}:{line_number}: the id {task.id} is used twice")
    return list(tasks.values())


def _parse_task(line: str, location: str) -> Task:
    try:
        row = _SuiteRow.model_validate_json(line)
    except ValidationError as error:
        detail = error.errors()[0]
        raise BadInput(": ".join([location, *map(str, detail["loc"]), detail["msg"]])) from error
    files = row.files if row.task is None else {"task.rs": row.task}
    if not files:
        raise BadInput(f"{location}: a task needs `task`, the text of one file, or `files`")
    if outside := [name for name in files if Path(normpath(name)).parts[:1] in (("/",), ("//",), ("..",))]:
        raise BadInput(f"{location}: the file {outside[0]} is outside the task's directory")
    root = min(files, key=lambda name: (Path(name).name not in ROOT_NAMES, name.count("/"), not name.endswith(".rs")))
    return Task(row.id, {name: text.encode() for name, text in files.items()}, root, row.target, row.expect)


def shuffle_tasks(tasks: Sequence[Task], seed: int) -> list[Task]:
    """Return `tasks` in random order. The order of two tasks depends only on `seed` and their ids."""
    return sorted(tasks, key=lambda task: Random(f"{seed} {task.id}").random())


def sample_tasks(tasks: Sequence[Task], count: int, seed: int) -> list[Task]:
    """Return `count` of `tasks`, in their order. A larger `count` with the same `seed` extends the sample."""
    chosen_ids = {task.id for task in shuffle_tasks(tasks, seed)[:count]}
    return [task for task in tasks if task.id in chosen_ids]


def list_output_files(task: Task, changed: Mapping[str, bytes]) -> Iterator[tuple[Path, bytes]]:
    """Yield a proved task's files, with paths relative to the directory of `--keep`."""
    name = re.sub(r"[^\w-]+", "_", task.id)[-200:]
    for file, text in {**task.files, **changed}.items():
        yield Path(f"{name}.rs") if len(task.files) == 1 else Path(name, file), text
