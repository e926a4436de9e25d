"""Workers on a Ray cluster: one actor per CPU, pinned to its node."""

import logging
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import anyio
import ray
import ray._private.worker
from anyio.from_thread import start_blocking_portal
from ray.exceptions import RayError, RayTaskError
from ray.job_config import JobConfig
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from verulaw.errors import BadInput, WorkerLost
from verulaw.events import Event, Listener, RunStarted
from verulaw.generators.llm.settings import format_request_notice, resolve_endpoint
from verulaw.limits import LIMITS
from verulaw.search.session import WorkerTask
from verulaw.session import open_configured_runner, open_session
from verulaw.settings import Settings
from verulaw.workers.worker_pool import WorkerPool, WorkerSlot, execute_task
from verus_runner import Unavailable


class _Actor:
    """Runs on a node, with the event loop of its session in a thread."""

    def start_session(self, settings: Settings) -> tuple[str, Event]:
        events: list[Event] = []
        self._stack = ExitStack()  # never closed: the runner terminates its children when this process is killed
        self._portal = self._stack.enter_context(start_blocking_portal())
        session_context = self._portal.wrap_async_context_manager(open_session(settings, "", "", events.append))
        self._session = self._stack.enter_context(session_context)
        return version("verulaw"), events[0]

    def run_task(self, task: WorkerTask[Any]) -> tuple[list[Event], object]:
        """Return the events with the result, so that a task that is interrupted and retried is recorded once."""
        events: list[Event] = []
        return events, self._portal.call(execute_task, task, self._session, events.append)


class _RayWorker:
    run_info: RunStarted

    def __init__(self, node: str) -> None:
        strategy = NodeAffinitySchedulingStrategy(node, soft=False)
        self.actor: Any = ray.remote(_Actor).options(num_cpus=1, scheduling_strategy=strategy).remote()

    async def run_task(self, task: WorkerTask[Any], listen: Listener) -> object:
        try:
            events, result = await self.actor.run_task.remote(task)
        except RayTaskError:
            raise
        except RayError as error:
            raise WorkerLost("the Ray worker was lost") from error
        for event in events:
            listen(event)
        return result

    def kill(self) -> None:
        ray.kill(self.actor)


async def _start_worker(node: dict[str, Any], settings: Settings, verus: str) -> _RayWorker:
    worker, name = _RayWorker(node["NodeID"]), f"Ray node {node['NodeManagerAddress']} ({node['NodeID'][:8]})"
    try:
        with anyio.fail_after(LIMITS.worker_start_seconds):
            verulaw_version, worker.run_info = await worker.actor.start_session.remote(settings)
        for program, actual, expected in [
            ("verulaw", verulaw_version, version("verulaw")),
            ("Verus", worker.run_info.verus_version, verus),
        ]:
            if actual != expected:
                raise Unavailable(f"{name} is refused: it has {program} {actual}, and this machine has {expected}")
    except BaseException as error:
        worker.kill()
        if isinstance(error, TimeoutError):
            raise Unavailable(
                f"{name} is not used: no worker started there in {LIMITS.worker_start_seconds} s"
            ) from None
        if isinstance(error, RayError):
            cause = str(error.cause) if isinstance(error, RayTaskError) else str(error).strip().rpartition("\n")[2]
            raise Unavailable(f"{name} is not used: {cause}") from None
        raise
    return worker


class _JobConfig(JobConfig):
    def _runtime_env_has_working_dir(self) -> bool:
        """Keep the current directory, which may be a checkout, out of the workers' import path."""
        return True


def _connect_to_cluster(address: str) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Ray reports a lost node on stdout, which would break `--json`, and has no setting to prevent that.
    vars(ray._private.worker)["print_to_stdstream"] = lambda *_, **__: None
    try:
        if address != "auto":
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError(address)
            socket.create_connection((parts.hostname, parts.port), LIMITS.cluster_connect_seconds).close()
        ray.init(address, job_config=_JobConfig(), log_to_driver=False, logging_level=logging.ERROR)
    except ValueError as error:
        raise BadInput(f"--ray takes HOST:PORT, ray://HOST:PORT or auto, not {address}") from error
    except (OSError, RuntimeError) as error:
        raise Unavailable(f"cannot join a Ray cluster at {address}: {error}") from error


@asynccontextmanager
async def open_cluster_pool(settings: Settings, address: str, manifest: Path | None) -> AsyncIterator[WorkerPool]:
    async with open_configured_runner(settings, manifest) as runner:
        verus = runner.version
    await anyio.to_thread.run_sync(_connect_to_cluster, address, abandon_on_cancel=True)
    try:
        nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        layers = ([node for node in nodes if node["Resources"].get("CPU", 0) >= cpu] for cpu in count(1))
        slot_nodes = [node for layer in takewhile(bool, layers) for node in layer]  # round-robin
        if not slot_nodes:
            raise Unavailable(f"the Ray cluster at {address} has no CPUs")
        model = settings.model if settings.no_model else settings.model.divide_limits(len(slot_nodes) + 1)
        if model.name and not settings.no_model and (endpoint := resolve_endpoint(model)):
            print(format_request_notice(settings.model, endpoint), file=sys.stderr)  # the workers' stderr is not shown
        worker_settings = replace(settings, ray=None, model=model, verus_version=verus)
        slots = [
            WorkerSlot(partial(_start_worker, node, replace(worker_settings, jobs=1), verus)) for node in slot_nodes
        ]
        with closing(WorkerPool(slots, worker_settings, LIMITS.worker_retry_count)) as pool:
            yield pool
    finally:
        ray.shutdown()
