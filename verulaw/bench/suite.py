"""Run a suite's tasks on workers, and record them as one run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import anyio

from verulaw.bench.score import score_task
from verulaw.bench.task_runner import TaskResult, dispatch_task
from verulaw.bench.tasks import Task
from verulaw.events import RunStarted
from verulaw.settings import Settings
from verulaw.store import Recorder, get_finished_tasks
from verulaw.workers import open_worker_pool


async def run_suite(
    tasks: Sequence[Task],
    label: str,
    settings: Settings,
    on_result: Callable[[Task, TaskResult, bool], None],
    fresh: bool,
    recheck: bool,
    task_count: int,
) -> RunStarted:
    """Call `on_result(task, result, is_resumed)` as each task ends. Return the run's Verus version and model.

    The first `task_count` of `tasks` are run, and one more for each that the score does not count.
    """
    remaining, is_recorded = iter(tasks), False

    async def run_until_counted() -> None:
        nonlocal is_recorded
        for task in remaining:
            is_resumed = task.id in stored_outcomes
            if not (is_resumed or is_recorded):
                recorder(run_info)
                is_recorded = True
            if is_resumed:
                result = TaskResult(stored_outcomes[task.id])
            else:
                result = await dispatch_task(task, pool, recorder, recheck)
            on_result(task, result, is_resumed)
            if score_task(task, result.outcomes).is_counted:
                return

    with Recorder(settings.db) as recorder:
        async with open_worker_pool(settings) as pool, anyio.create_task_group() as task_group:
            run_info = replace(await pool.get_worker_info(), command="bench", label=label)
            stored_outcomes = (
                {} if fresh else get_finished_tasks(settings.db, label, run_info.verus_version, run_info.model)
            )
            for _ in range(task_count):
                task_group.start_soon(run_until_counted)
    return run_info
