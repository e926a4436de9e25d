"""Select the back end of a worker pool: local processes or a Ray cluster."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from verulaw.settings import Settings
from verus_runner import Unavailable

if TYPE_CHECKING:
    from verulaw.workers.worker_pool import WorkerPool


def open_worker_pool(settings: Settings, manifest: Path | None = None) -> AbstractAsyncContextManager["WorkerPool"]:
    """Open a pool with one worker per CPU of the cluster at `settings.ray`, or else `settings.jobs` local workers."""
    if not settings.ray:
        from verulaw.workers.processes import open_process_pool

        return open_process_pool(settings)
    try:
        from verulaw.workers.cluster import open_cluster_pool
    except ModuleNotFoundError as error:
        raise Unavailable(f"--ray needs {error.name}; install verulaw's `ray` extra") from error
    return open_cluster_pool(settings, settings.ray, manifest)
