"""Make tasks from verified code, by removing the proof of one function at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from verulaw.bench.tasks import Task
from verulaw.errors import BadInput
from verulaw.project.edits import EditedFiles
from verulaw.project.load import CrateFinder
from verulaw.project.targets import (
    Request,
    Selection,
    format_target_name,
    get_unchecked_reason,
    parse_targets,
    preview_targets,
    select_targets,
)
from verulaw.proof.strip import build_proof_removal_edits
from verulaw.session import build_cargo_crate, find_manifest, open_configured_runner
from verulaw.settings import Settings
from verus_runner import CargoError


def build_stripped_tasks(path: str, flags: Sequence[str]) -> list[Task]:
    """`path` is any target of `verulaw prove`. The workers check that the original code verifies."""
    crate_requests = parse_targets([path], CrateFinder(flags))
    tasks: list[Task] = []
    for request in crate_requests:
        with _skip_unreadable_crate(crate_requests):
            tasks += _strip_functions(preview_targets(request, flags), path)
    return tasks


async def load_stripped_tasks(path: str, settings: Settings) -> tuple[list[Task], Settings]:
    """As `build_stripped_tasks`, but cargo builds each package. Also return `settings` with the Verus that it pins."""
    crate_requests = parse_targets([path], CrateFinder(settings.verus_flags, cargo=settings.cargo))
    if not (manifest := find_manifest(request.tree for request in crate_requests)):
        return build_stripped_tasks(path, settings.verus_flags), settings
    tasks: list[Task] = []
    async with open_configured_runner(settings, manifest) as runner:
        for request in crate_requests:
            with _skip_unreadable_crate(crate_requests):
                selection = preview_targets(request, settings.verus_flags)
                if request.tree.package:
                    selection = select_targets(request, await build_cargo_crate(request.tree, settings, runner))
                tasks += _strip_functions(selection, path)
        return tasks, replace(settings, verus_version=runner.version)


def _skip_unreadable_crate(crate_requests: Sequence[Request]) -> AbstractContextManager[None]:
    """Among several crates, one that does not parse or build is skipped."""
    return suppress(BadInput, CargoError) if len(crate_requests) > 1 else nullcontext()


def _strip_functions(selection: Selection, path: str) -> Iterator[Task]:
    crate, directory = selection.crate, Path(path) if Path(path).is_dir() else Path(path.partition("::")[0]).parent
    for function in crate.functions:
        is_selected = function in selection.named or function.file in selection.files
        if (
            is_selected
            and not get_unchecked_reason(crate, function)
            and (edits := build_proof_removal_edits(crate, function))
        ):
            name = format_target_name(crate, function)
            task_id = f"{os.path.relpath(crate.directory / function.file, directory)}::{name.partition('::')[2]}"
            files = {**crate.files, **EditedFiles(crate.files, edits).files}
            yield Task(task_id, files, crate.root, name, source=crate.files, cargo=crate.cargo)
