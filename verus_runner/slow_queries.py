"""Follow the notes that Verus prints when a query has run for two seconds, and when that query ends."""

import time
from collections.abc import Awaitable, Callable

import anyio

from verus_runner.diagnostics import parse_notes
from verus_runner.model import Diagnostic, Span

_START_TEXT, _END_TEXT = " has been running for ", " finished in "
_NOTE_DELAY_SECONDS = 2
_POLL_SECONDS = 1


class SlowQueryMonitor:
    def __init__(self, read_stderr: Callable[[], str]) -> None:
        self._read_stderr = read_stderr
        self._offset = 0
        self._running: dict[tuple[Span, ...], tuple[Diagnostic, float]] = {}  # each with its start time

    async def run_with_timeout(self, run_verus: Callable[[], Awaitable[int]], query_timeout: float) -> int | None:
        """Return the exit status of `run_verus`, or cancel it and return None once a query takes `query_timeout`."""

        async def cancel_on_timeout() -> None:
            await anyio.sleep(_NOTE_DELAY_SECONDS)
            while max(self._measure_running_queries().values(), default=0) < query_timeout:
                await anyio.sleep(_POLL_SECONDS)
            task_group.cancel_scope.cancel()

        status = None
        try:
            async with anyio.create_task_group() as task_group:
                task_group.start_soon(cancel_on_timeout)
                status = await run_verus()
                task_group.cancel_scope.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return status

    def find_slowest_queries(self) -> tuple[Diagnostic, ...]:
        """Return the notes of the unfinished queries that have run at least half as long as the slowest."""
        durations = self._measure_running_queries()
        return tuple(note for note, seconds in durations.items() if 2 * seconds >= max(durations.values()))

    def _measure_running_queries(self) -> dict[Diagnostic, float]:
        text, now = self._read_stderr(), time.monotonic()
        start, self._offset = self._offset, text.rfind("\n") + 1
        for note in parse_notes(text[start : self._offset]):
            if _START_TEXT in note.message:
                self._running[note.spans] = note, now - _NOTE_DELAY_SECONDS
            elif _END_TEXT in note.message:
                self._running.pop(note.spans, None)
        return {note: now - start_time for note, start_time in self._running.values()}
