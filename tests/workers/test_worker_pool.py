import os
import time
from functools import partial

import anyio
import pytest

from verulaw.errors import BadInput, WorkerLost
from verulaw.settings import Settings
from verulaw.workers import open_worker_pool
from verulaw.workers.worker_pool import WorkerPool, WorkerSlot
from verus_runner import Unavailable

pytestmark = pytest.mark.anyio


class MockMachine:
    """A mock machine whose worker is lost `loss_count` times. With `stays_up` false, no second worker starts."""

    def __init__(self, loss_count=0, stays_up=True):
        self.loss_count, self.stays_up, self.start_count = loss_count, stays_up, 0

    async def start_worker(self):
        if self.start_count and not self.stays_up:
            raise Unavailable("gone")
        self.start_count += 1
        return self

    async def run_task(self, task, listen):
        await anyio.sleep(0)
        if self.loss_count:
            self.loss_count -= 1
            raise WorkerLost("lost")
        return task

    def kill(self):
        pass


def make_pool(*machines):
    return WorkerPool([WorkerSlot(machine.start_worker) for machine in machines], Settings(), max_retries=2)


async def test_lost_machines_do_not_count_as_retries():
    pool = make_pool(*(MockMachine(1, stays_up=False) for _ in range(5)), MockMachine())
    assert await pool.run_task("done", print) == "done"


async def test_task_that_kills_its_workers_is_abandoned():
    assert await make_pool(MockMachine(2)).run_task("done", print) == "done"
    with pytest.raises(WorkerLost):
        await make_pool(MockMachine(3)).run_task("done", print)


async def test_all_waiters_fail_when_no_slot_is_left():
    pool, failures = make_pool(MockMachine(1, stays_up=False), MockMachine(1, stays_up=False)), []

    async def submit_task():
        with pytest.raises(Unavailable, match="gone"):
            await pool.run_task("done", print)
        failures.append(True)

    with anyio.fail_after(5):
        async with anyio.create_task_group() as group:
            for _ in range(6):
                group.start_soon(submit_task)
    assert len(failures) == 6


async def fail_task(failure_mode, session):
    if failure_mode == "raise":
        raise BadInput("no good")
    os._exit(1) if failure_mode == "die" else time.sleep(60)


@pytest.mark.verus
async def test_process_that_dies_or_hangs_is_replaced(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit('a worker imported from the current directory')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    async with open_worker_pool(Settings(jobs=1, runner="local")) as pool:
        with pytest.raises(WorkerLost, match="died"):
            await pool.run_task(partial(fail_task, "die"), print)
        with pytest.raises(WorkerLost, match="exceeded its timeout"):
            await pool.run_task(partial(fail_task, "hang"), print, timeout=0.5)
        with pytest.raises(BadInput, match="no good"):
            await pool.run_task(partial(fail_task, "raise"), print)
