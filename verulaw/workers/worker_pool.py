"""Dispatch tasks to workers. A worker starts when it is first needed, and is replaced if it is lost."""

import gc
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from math import inf
from typing import Any, Protocol, TypeVar, cast

import anyio

from verulaw.errors import BadInput, WorkerLost, get_first_error
from verulaw.events import Listener, RunStarted
from verulaw.search.session import Session, WorkerTask
from verulaw.settings import Settings
from verus_runner import CargoError, Unavailable

T = TypeVar("T")
FORWARDED_ERRORS = (BadInput, CargoError, Unavailable)  # re-raised in the parent; any other exception is a defect


class Worker(Protocol):
    run_info: RunStarted  # the worker's Verus version and model

    async def run_task(self, task: WorkerTask[Any], listen: Listener) -> object:
        """Return the result of `execute_task` in the worker. Raises WorkerLost."""

    def kill(self) -> None: ...


async def execute_task(task: WorkerTask[Any], session: Session, listen: Listener) -> object:
    """Run `task` in a worker, and return its result or the exception for the parent to raise."""
    try:
        result = await task(replace(session, listen=listen))
    except* FORWARDED_ERRORS as errors:
        result = get_first_error(errors)
    gc.collect()  # so that the next task's time does not include this one's garbage
    return result


@dataclass(eq=False)
class WorkerSlot:
    """Capacity for one worker. `start_worker` raises Unavailable if none can run in this slot."""

    start_worker: Callable[[], Awaitable[Worker]]
    worker: Worker | None = None

    def stop_worker(self) -> None:
        if self.worker:
            self.worker.kill()
        self.worker = None


class WorkerPool:
    """A pool of workers. `settings` are those of each worker, with its share of the model's limits."""

    def __init__(self, slots: Sequence[WorkerSlot], settings: Settings, max_retries: int) -> None:
        self.size = len(slots)
        self.settings = settings
        self._slots, self._free_slots = list(slots), list(slots)
        self._semaphore = anyio.Semaphore(len(slots))
        self._max_retries = max_retries
        self._start_errors: list[str] = []

    def close(self) -> None:
        for slot in self._slots:
            slot.stop_worker()

    async def get_worker_info(self) -> RunStarted:
        """Return the `run_info` of the first worker that starts."""
        while True:
            async with self._acquire_slot() as slot:
                if worker := await self._ensure_worker(slot):
                    return worker.run_info

    async def run_task(self, task: WorkerTask[T], listen: Listener, timeout: float = inf) -> T:
        """Raises WorkerLost after `timeout` seconds of work, or if `task` loses more workers than it may retry."""
        loss_count = 0
        while True:
            async with self._acquire_slot() as slot:
                last_loss = None
                while worker := await self._ensure_worker(slot):
                    if last_loss:  # a loss counts against the task only if the slot's machine is still up
                        loss_count += 1
                        if loss_count > self._max_retries:
                            raise last_loss
                    try:
                        return await _run_on_worker(worker, slot, task, listen, timeout)
                    except TimeoutError:
                        raise WorkerLost("the worker exceeded its timeout and was killed") from None
                    except WorkerLost as error:
                        last_loss = error

    @asynccontextmanager
    async def _acquire_slot(self) -> AsyncIterator[WorkerSlot]:
        await self._semaphore.acquire()
        if not self._slots:
            self._semaphore.release()  # wake the next waiter, so that it raises too
            raise Unavailable("\n".join(self._start_errors))
        slot = max(self._free_slots, key=lambda free_slot: free_slot.worker is not None)
        self._free_slots.remove(slot)
        try:
            yield slot
        finally:
            if slot in self._slots:
                self._free_slots.append(slot)
            if slot in self._slots or not self._slots:
                self._semaphore.release()

    async def _ensure_worker(self, slot: WorkerSlot) -> Worker | None:
        """Return the worker of `slot`, starting one if necessary. If none starts, remove `slot` and return None."""
        try:
            slot.worker = slot.worker or await slot.start_worker()
        except Unavailable as error:
            self._slots.remove(slot)
            if str(error) not in self._start_errors:
                self._start_errors.append(str(error))
                if self._slots:
                    print(f"warning: {error}", file=sys.stderr)
        return slot.worker


async def _run_on_worker(worker: Worker, slot: WorkerSlot, task: WorkerTask[T], listen: Listener, timeout: float) -> T:
    try:
        with anyio.fail_after(timeout):
            result = await worker.run_task(task, listen)
    except BaseException:
        slot.stop_worker()  # it may still be running `task`
        raise
    if isinstance(result, Exception):
        raise result
    return cast(T, result)
