"""The examples of a training run: their tasks, the held-out split, and the grading of replies by workers."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal

from verulaw.bench.strip import build_stripped_tasks
from verulaw.bench.tasks import Task, read_suite
from verulaw.errors import BadInput, WorkerLost, get_first_error
from verulaw.generators.llm.client import Message
from verulaw.limits import LIMITS
from verulaw.search.session import WorkerTask
from verulaw.settings import Settings
from verulaw.store.proof_cache import list_searched_targets
from verulaw.training.examples import TrainingExample, build_examples, hash_task
from verulaw.training.output_directory import OutputDirectory
from verulaw.training.reward import GradedReply, grade_target
from verulaw.workers import open_worker_pool
from verulaw.workers.worker_pool import WorkerPool

T = TypeVar("T")


def read_tasks(
    suites: Sequence[Path], stripped: Sequence[str], databases: Sequence[Path], flags: Sequence[str]
) -> list[Task]:
    tasks = [task for path in suites for task in read_suite(path) if task.expect == "proved"]
    tasks += [task for path in stripped for task in build_stripped_tasks(path, flags)]
    for path in databases:
        try:
            tasks += [
                Task(name, crate.files, crate.root, name, flags=crate.flags)
                for name, crate in list_searched_targets(path)
            ]
        except (sqlite3.Error, OSError) as error:
            raise BadInput(f"cannot read the results database {path}: {error}") from error
    if not tasks:
        raise BadInput("there are no tasks; name a SUITE, --strip PATH or --from-db PATH that has some")
    return tasks


class TrainingEnvironment:
    def __init__(self, tasks: Sequence[Task], pool: WorkerPool, portal: BlockingPortal) -> None:
        self.training: list[TrainingExample] = []
        self.held_out: list[TrainingExample] = []
        self.run_started = portal.call(pool.get_worker_info)
        self._tasks = {hash_task(task): task for task in tasks}
        self._pool, self._portal = pool, portal

    def load_examples(self, output: OutputDirectory, log: Callable[[str], None]) -> list[TrainingExample]:
        """Return the examples of all tasks, running the rules on each task that `output` has none stored for."""
        examples_by_task = output.read_examples()
        new_keys = [key for key in self._tasks if key not in examples_by_task]

        def store_examples(index: int, result: list[TrainingExample] | None) -> None:
            key = new_keys[index]
            if result is None:  # nothing is stored, so the next run tries the task again
                log(f"{self._tasks[key].id}: its worker was lost; it is left out until the run is resumed")
                return
            examples = examples_by_task[key] = result
            output.write_examples(key, examples)
            proved_count = sum(bool(example.answer) for example in examples)
            progress = f"task {len(examples_by_task)}/{len(self._tasks)}"
            log(f"{progress}  {self._tasks[key].id}: the rules prove {proved_count} of {len(examples)}")

        flags = self._pool.settings.verus_flags
        self._run_on_workers([partial(build_examples, self._tasks[key], flags) for key in new_keys], store_examples)
        return [example for key in self._tasks for example in examples_by_task.get(key, ())]

    def split_examples(
        self, examples: Sequence[TrainingExample], held_out: float, fits_context: Callable[[list[Message]], bool]
    ) -> None:
        """Assign each example to a split, with its longest prompt that fits. An example with none is dropped."""
        held_out_names = [example.name for example in examples if example.is_held_out(held_out)]
        for example in examples:
            variants = example.remove_leaked_proofs([example.name, *held_out_names]).wordings
            if variant := next((variant for variant in variants if fits_context(variant.proving)), None):
                split = self.held_out if example.is_held_out(held_out) else self.training
                split.append(replace(example, wordings=(variant,)))

    def grade_groups(self, groups: Sequence[tuple[TrainingExample, Sequence[str]]]) -> list[list[GradedReply] | None]:
        """Return the grades of each group, or None for one whose worker was lost."""
        flags = self._pool.settings.verus_flags
        worker_tasks = [
            partial(grade_target, self._tasks[example.task], flags, example.target, example.given, replies)
            for example, replies in groups
        ]
        results: dict[int, list[GradedReply] | None] = {}
        self._run_on_workers(worker_tasks, results.__setitem__)
        return [results[index] for index in range(len(groups))]

    def _run_on_workers(
        self, worker_tasks: Sequence[WorkerTask[T]], on_result: Callable[[int, T | None], None]
    ) -> None:
        """Call `on_result` with each task's index and result, or None if the task repeatedly killed its worker."""
        timeout = LIMITS.training_worker_timeout_factor * self._pool.settings.timeout

        async def run_task(index: int, worker_task: WorkerTask[T]) -> None:
            try:
                on_result(index, await self._pool.run_task(worker_task, lambda event: None, timeout))
            except WorkerLost:
                on_result(index, None)

        async def run_all_tasks() -> None:
            async with anyio.create_task_group() as group:
                for index, worker_task in enumerate(worker_tasks):
                    group.start_soon(run_task, index, worker_task)

        future = self._portal.start_task_soon(run_all_tasks)
        try:
            future.result()
        except ExceptionGroup as errors:
            raise get_first_error(errors) from None
        finally:
            future.cancel()


@contextmanager
def open_environment(tasks: Sequence[Task], settings: Settings) -> Iterator[TrainingEnvironment]:
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_worker_pool(replace(settings, no_model=True, contracts=False))) as pool,
    ):
        yield TrainingEnvironment(tasks, pool, portal)
