"""Start the Verus run of a likely proof on an idle core, so that acceptance finds its result ready."""

from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
from anyio.abc import TaskGroup

from verulaw.search.verification_run import VerificationRun

Verify = Callable[[], Awaitable[VerificationRun]]


@dataclass
class _Prefetch:
    key: Hashable
    run: VerificationRun | None = None  # stays None if it is cancelled
    finished: anyio.Event = field(default_factory=anyio.Event)
    cancel_scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class RunPrefetcher:
    """Holds at most one run, under a key that determines its text and flags."""

    def __init__(self) -> None:
        self._task_group: TaskGroup | None = None
        self._latest: _Prefetch | None = None

    @asynccontextmanager
    async def allow_prefetching(self) -> AsyncIterator[None]:
        """Let `start_run` take effect during the block. Of overlapping blocks, the exit of the first ends the run."""
        if self._task_group:
            yield
            return
        try:
            async with anyio.create_task_group() as self._task_group:
                yield
                self._task_group.cancel_scope.cancel()
        finally:
            self._task_group = self._latest = None

    def start_run(self, key: Hashable, verify: Verify) -> None:
        """Start `verify`, and cancel an earlier run with another `key`."""
        if not self._task_group or (self._latest and self._latest.key == key):
            return
        if self._latest:
            self._latest.cancel_scope.cancel()
        self._latest = _Prefetch(key)
        self._task_group.start_soon(_execute_prefetch, self._latest, verify)

    async def get_run(self, key: Hashable, verify: Verify) -> VerificationRun:
        """Return the run that was started under `key`, or else the result of `verify`."""
        if (prefetch := self._latest) and prefetch.key == key:
            await prefetch.finished.wait()
            if prefetch.run:
                return prefetch.run
        return await verify()


async def _execute_prefetch(prefetch: _Prefetch, verify: Verify) -> None:
    try:
        with prefetch.cancel_scope:
            prefetch.run = await verify()
    finally:
        prefetch.finished.set()
