"""Workers on this machine. They are processes, not threads, because the search is CPU-bound Python."""

import multiprocessing
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import anyio

from verulaw.errors import WorkerLost, get_first_error
from verulaw.events import Listener, RunStarted
from verulaw.garbage_collection import reduce_collection_frequency
from verulaw.search.session import WorkerTask
from verulaw.session import open_session
from verulaw.settings import Settings
from verulaw.workers.worker_pool import FORWARDED_ERRORS, WorkerPool, WorkerSlot, execute_task
from verus_runner import Unavailable
from verus_runner.model import count_cpus


@dataclass(frozen=True)
class _ResultMessage:
    value: object


class _ProcessWorker:
    run_info: RunStarted

    def __init__(self, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")  # the recorder's thread makes a fork unsafe
        self._pipe, child_pipe = context.Pipe()
        self._process = context.Process(target=_run_worker, args=(child_pipe, settings), daemon=True)
        # `spawn` runs `python -c`, which would import modules such as `pickle.py` from a checkout's directory.
        os.environ["PYTHONSAFEPATH"] = "1"
        self._process.start()
        child_pipe.close()

    async def receive_message(self) -> Any:
        try:
            await anyio.wait_readable(self._pipe.fileno())
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            raise WorkerLost("the worker process died") from None

    async def run_task(self, task: WorkerTask[Any], listen: Listener) -> object:
        with suppress(ConnectionError):  # `receive_message` reports it
            self._pipe.send(task)
        while not isinstance(message := await self.receive_message(), _ResultMessage):
            listen(message)
        return message.value

    def kill(self) -> None:
        self._process.kill()  # its runner's supervisor then terminates the child processes
        self._process.join()
        self._pipe.close()


async def _start_worker(settings: Settings) -> _ProcessWorker:
    worker = _ProcessWorker(settings)
    try:
        if isinstance(first_message := await worker.receive_message(), Exception):
            raise first_message
    except BaseException as error:
        worker.kill()
        if isinstance(error, WorkerLost):
            raise Unavailable("a worker process could not start; its error is above") from None
        raise
    worker.run_info = first_message
    return worker


@asynccontextmanager
async def open_process_pool(settings: Settings) -> AsyncIterator[WorkerPool]:
    """Events are forwarded immediately, so the task of a lost worker is not retried: they would be recorded twice."""
    model = settings.model if settings.no_model else settings.model.divide_limits(settings.jobs)
    worker_settings = replace(settings, jobs=max(1, count_cpus() // settings.jobs), model=model)
    with closing(
        WorkerPool(
            [WorkerSlot(partial(_start_worker, worker_settings)) for _ in range(settings.jobs)],
            worker_settings,
            max_retries=0,
        )
    ) as pool:
        yield pool


def _run_worker(pipe: Connection, settings: Settings) -> None:
    """A worker's entry point. It sends RunStarted or a start-up error, then the events and the result of each task."""
    reduce_collection_frequency()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent kills this process
    with suppress(EOFError, ConnectionError):
        try:
            anyio.run(_run_tasks, pipe, settings)
        except* (EOFError, ConnectionError):
            pass  # the parent has exited
        except* FORWARDED_ERRORS as errors:
            pipe.send(get_first_error(errors))


async def _run_tasks(pipe: Connection, settings: Settings) -> None:
    async with open_session(settings, "", "", pipe.send) as session, anyio.create_task_group() as task_group:
        task_group.start_soon(_cancel_on_parent_exit, task_group.cancel_scope)
        while True:
            await anyio.wait_readable(pipe.fileno())
            pipe.send(_ResultMessage(await execute_task(pipe.recv(), session, pipe.send)))


async def _cancel_on_parent_exit(scope: anyio.CancelScope) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    await anyio.wait_readable(parent.sentinel)
    scope.cancel()
