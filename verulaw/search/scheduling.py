"""The timer of one target's search, and its share of `--jobs`."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

import anyio

from verulaw.limits import LIMITS
from verulaw.search.acceptance import Acceptance


class SearchTimer:
    """A timeout that can be paused. A caller's deadline applies regardless."""

    def __init__(self) -> None:
        self.elapsed_seconds = self.paused_seconds = self.limit_seconds = 0.0
        self.has_expired = self.is_limited_by_caller = False
        self._scope = anyio.CancelScope()
        self._timeout_deadline = self._hard_deadline = self._pause_time = 0.0
        self._pause_count = 0

    @contextmanager
    def start_timeout(self, timeout: float, deadline: float = inf) -> Iterator[None]:
        """Cancel the block after `timeout` seconds outside pauses, or at `deadline` on anyio's clock."""
        start_time = anyio.current_time()
        caller_seconds = LIMITS.search_deadline_fraction * (anyio.current_effective_deadline() - start_time)
        self.is_limited_by_caller = caller_seconds < timeout
        self._timeout_deadline, self._hard_deadline = start_time + timeout, min(deadline, start_time + caller_seconds)
        self.limit_seconds = max(0, min(timeout, self._hard_deadline - start_time))
        self._update_deadline()
        try:
            with self._scope:
                yield
        finally:
            self.has_expired = self._scope.cancelled_caught
            self.elapsed_seconds = anyio.current_time() - start_time - self.paused_seconds

    @contextmanager
    def pause_timeout(self) -> Iterator[None]:
        if not self._pause_count:
            self._pause_time = anyio.current_time()
        self._pause_count += 1
        self._update_deadline()
        try:
            yield
        finally:
            self._pause_count -= 1
            if not self._pause_count:
                self.paused_seconds += anyio.current_time() - self._pause_time
            self._update_deadline()

    def _update_deadline(self) -> None:
        timeout_deadline = inf if self._pause_count else self._timeout_deadline + self.paused_seconds
        self._scope.deadline = min(timeout_deadline, self._hard_deadline)


class SearchSlot:
    """One target's claim on `semaphore`. It keeps the counts by which `acceptance` forms batches."""

    def __init__(self, semaphore: anyio.Semaphore, acceptance: Acceptance) -> None:
        self._semaphore, self._acceptance = semaphore, acceptance
        self._is_held = False

    async def acquire(self) -> None:
        self._acceptance.queued_search_count += 1
        try:
            await self._semaphore.acquire()
        finally:
            self._acceptance.queued_search_count -= 1
        self._is_held = True
        self._acceptance.active_search_count += 1

    def release(self) -> None:
        if self._is_held:
            self._is_held = False
            self._semaphore.release()
            self._acceptance.finish_search()
