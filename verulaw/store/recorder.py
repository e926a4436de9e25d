"""Write a search's events to the database from a thread, so that the search never waits for the disk."""

import sqlite3
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Self

from verulaw.events import Event
from verulaw.store.database import is_lock_error, open_database, write_transaction
from verulaw.store.rows import RowWriter, RunVerdict

HEARTBEAT_SECONDS = 2  # the view `run_state` reports a run as interrupted after 15 seconds without one


def _print_warning(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


class Recorder:
    """A listener, used as a context manager. The first event must be RunStarted, and target ids must be unique.

    Entering raises BadInput for a newer database or another program's. Any other failure, such as a full disk, is
    passed to `warn` once and ends the recording, but never the search.
    """

    def __init__(self, path: Path, warn: Callable[[str], None] = _print_warning) -> None:
        self._path = path
        self._warn = warn
        self._pending: deque[tuple[Event | RunVerdict, float]] = deque()
        self._wake_event = threading.Event()
        self._thread: threading.Thread | None = None
        self._ending: str | None = None
        self._has_failed = False

    def __enter__(self) -> Self:
        try:
            connection = open_database(self._path, create=True)
        except (sqlite3.Error, OSError) as error:
            self._stop_recording(error)
        else:
            self._thread = threading.Thread(target=self._write_events, args=(connection,), name="recorder", daemon=True)
            self._thread.start()
        return self

    def __call__(self, event: Event | RunVerdict) -> None:
        if not self._has_failed:
            self._pending.append((event, time.time()))
            self._wake_event.set()

    def __exit__(self, _error_type: object, error: BaseException | None, _traceback: object) -> None:
        self._ending = "finished" if error is None or isinstance(error, SystemExit) else "interrupted"
        self._wake_event.set()
        if self._thread:
            self._thread.join()

    def _write_events(self, connection: sqlite3.Connection) -> None:
        with closing(connection):
            writer = RowWriter(connection)
            ending = None
            while not ending:
                self._wake_event.wait(HEARTBEAT_SECONDS)
                self._wake_event.clear()
                ending = self._ending
                try:
                    with write_transaction(connection):
                        for _ in range(len(self._pending)):
                            writer.write_event(*self._pending.popleft())
                        writer.update_run(time.time(), ending)
                except Exception as error:
                    if self._ending or not is_lock_error(error):  # BEGIN failed and no event was consumed, so retry
                        self._stop_recording(error)
                        return

    def _stop_recording(self, error: Exception) -> None:
        self._has_failed = True
        self._pending.clear()
        self._warn(f"cannot record this run in {self._path}: {error}. Proofs are not affected; --db names another file")
