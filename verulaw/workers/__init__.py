"""Worker processes, each with its own runner, on this machine or on a Ray cluster."""

from verulaw.workers.backends import open_worker_pool

__all__ = ["open_worker_pool"]
