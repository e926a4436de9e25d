"""Run one benchmark task: the function that a worker executes, and its dispatch."""

import os
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import anyio

from verulaw.bench.prechecks import verify_source, verify_without_proof
from verulaw.bench.tasks import Task
from verulaw.errors import STRICT_RULES_VARIABLE, BadInput, WorkerLost, get_first_error
from verulaw.events import INTERNAL_ERROR_PREFIX, Event, Listener, Outcome, Status, TargetStarted, generate_id
from verulaw.limits import LIMITS
from verulaw.search.pipeline import prove_crate
from verulaw.search.session import Report, Session
from verulaw.workers.worker_pool import WorkerPool
from verus_runner import Job, Result, Runner, Unavailable, Verdict

# These notes are stored in the database, and scoring recognises them by their text.
RECHECK_REJECTION_PREFIX = "the recheck rejects this proof"
SKIPPED_NOTE = "the code did not verify before its proof was removed"


@dataclass(frozen=True)
class TaskResult:
    """A task's outcomes. They are recorded only when it ends, so that a partial task is never resumed as complete."""

    outcomes: list[Outcome]
    changed_files: Mapping[str, bytes] = field(default_factory=dict)


class _CountingRunner:
    """A proxy for a runner that counts its Verus runs."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.run_count = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runner, name)

    async def verify(self, job: Job) -> Result:
        self.run_count += 1
        return await self._runner.verify(job)


async def dispatch_task(task: Task, pool: WorkerPool, listen: Listener, recheck: bool) -> TaskResult:
    """Run `task` on a worker of `pool`. `listen` receives all its events, the outcomes last."""
    started_targets: list[tuple[TargetStarted, float]] = []

    def forward_event(event: Event) -> None:
        if isinstance(event, TargetStarted):
            started_targets.append((event, time.monotonic()))
        listen(event)

    timeout = (2 + LIMITS.diagnosis_timeout_share) * pool.settings.timeout + LIMITS.task_grace_seconds
    timeout += (recheck + 2 * bool(task.source)) * LIMITS.precheck_run_seconds
    try:
        worker_task = partial(_run_in_worker, task, pool.settings.verus_flags, recheck)
        result = await pool.run_task(worker_task, forward_event, timeout)
    except WorkerLost as error:
        notes, seconds = (str(error),), time.monotonic() - started_targets[0][1] if started_targets else 0
        outcomes = [Outcome(target.target_id, target.name, Status.ERROR, notes=notes) for target, _ in started_targets]
        outcomes = outcomes or [_make_task_outcome(task, listen, Status.ERROR, notes)]
        result = TaskResult(_distribute_costs(outcomes, seconds, 0))
    for outcome in result.outcomes:
        listen(outcome)
    return result


async def _run_in_worker(task: Task, flags: tuple[str, ...], recheck: bool, session: Session) -> TaskResult:
    os.environ[STRICT_RULES_VARIABLE] = "1"  # set here, so that it also holds on Ray nodes
    if task.cargo:
        task = replace(task, cargo=await session.runner.cargo(task.cargo.request))
    if task.source and not await verify_source(task.load_crate(task.source, flags), session):
        return TaskResult([_make_task_outcome(task, session.listen, Status.ERROR, (SKIPPED_NOTE,))])
    if task.source and await verify_without_proof(task.load_selection(flags), session):
        return TaskResult([_make_task_outcome(task, session.listen, Status.VERIFIED, ())])
    return await run_task_search(task, session, flags, recheck)


async def run_task_search(task: Task, session: Session, flags: tuple[str, ...], recheck: bool = False) -> TaskResult:
    """Search for a proof of `task` in this process. Outcomes are returned, not sent to `session.listen`."""
    outcomes: list[Outcome] = []
    unfinished_targets: dict[str, str] = {}  # names by target id

    def intercept_event(event: Event) -> None:
        if isinstance(event, Outcome):
            outcomes.append(event)
            unfinished_targets.pop(event.target_id, None)
            return
        if isinstance(event, TargetStarted):
            unfinished_targets[event.target_id] = event.name
        session.listen(event)

    runner, start_time = _CountingRunner(session.runner), time.monotonic()
    task_session = replace(
        session,
        runner=cast(Runner, runner),
        listen=intercept_event,
        jobs=1,
        get_cached_proof=lambda key: None,
        task=task.id,
        deadline=anyio.current_time() + session.timeout,
    )
    report, status, note = None, Status.OPEN, "the task's timeout expired"
    try:
        with anyio.move_on_after(
            LIMITS.precheck_run_seconds * bool(task.source) + session.timeout + session.diagnosis_seconds
        ):
            selection = task.load_selection(flags)
            report = await prove_crate(selection.crate, selection.named, selection.files, task_session)
    except Exception as error:
        if isinstance(error, Unavailable) or (isinstance(error, ExceptionGroup) and error.subgroup(Unavailable)):
            raise
        cause, status = get_first_error(error), Status.ERROR
        note = str(cause) if isinstance(cause, BadInput) else f"{INTERNAL_ERROR_PREFIX}: {traceback.format_exc()}"
    seconds = time.monotonic() - start_time
    if report:
        outcomes = list(report.outcomes) or [_make_task_outcome(task, session.listen, Status.VERIFIED, ())]
    elif unfinished_targets:
        outcomes += [Outcome(target_id, name, status, notes=(note,)) for target_id, name in unfinished_targets.items()]
    else:
        outcomes.append(_make_task_outcome(task, session.listen, status, (note,)))
    if (
        recheck
        and report
        and report.is_complete
        and (reason := await _recheck_proof(task, report, session.runner, flags))
    ):
        notes = (f"{RECHECK_REJECTION_PREFIX}: {reason}",)
        outcomes = [replace(outcome, status=Status.ERROR, notes=notes) for outcome in outcomes]
    return TaskResult(_distribute_costs(outcomes, seconds, runner.run_count), report.changed_files if report else {})


def _make_task_outcome(task: Task, listen: Listener, status: Status, notes: tuple[str, ...]) -> Outcome:
    """Return an outcome for `task` as a whole, for a result that belongs to none of its functions."""
    target = TargetStarted(generate_id(), task.target or task.root, task.root, "", "", task.id)
    listen(target)
    return Outcome(target.target_id, target.name, status, notes=notes)


def _distribute_costs(outcomes: list[Outcome], seconds: float, run_count: int) -> list[Outcome]:
    """Adjust `outcomes` so that their times sum to `seconds` and their Verus runs to `run_count`."""
    total = sum(outcome.seconds for outcome in outcomes)
    *others, last = [
        replace(outcome, seconds=seconds * (outcome.seconds / total if total else 1 / len(outcomes)))
        for outcome in outcomes
    ]
    return [*others, replace(last, verus_runs=run_count - sum(outcome.verus_runs for outcome in others))]


async def _recheck_proof(task: Task, report: Report, runner: Runner, flags: tuple[str, ...]) -> str | None:
    """Run plain Verus on the final text. Return the first error in the task's target, or None."""
    original = task.load_selection(flags)
    proved = replace(task, files={**task.files, **report.changed_files}).load_selection(flags)
    result = await runner.verify(
        original.crate.build_job(report.changed_files, timeout=LIMITS.precheck_run_seconds, is_final=True)
    )
    if result.verdict is Verdict.VERIFIED:
        return None
    for error in result.errors:
        functions = [proved.crate.find_function_at(span.file, span.start) for span in error.spans]
        if result.verdict is not Verdict.FAILED or not proved.named or proved.named[0] in functions:
            return error.message
    return None if result.verdict is Verdict.FAILED else str(result.verdict)
