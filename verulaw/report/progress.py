"""Live progress on stderr. A thread imports rich and draws once Verus is running, so the import delays nothing."""

import sys
import threading
import time
from collections import Counter
from typing import TYPE_CHECKING, Self

from verulaw.events import Event, Outcome, Progress, TargetStarted
from verulaw.report.terminal import sanitise_text

if TYPE_CHECKING:
    from rich.console import RenderableType

START_DELAY_SECONDS = 0.3  # by then the first Verus run is under way, and this process is idle
FRAME_SECONDS = 0.125  # a frame takes a few milliseconds from the search


class ProgressDisplay:
    """A listener, used as a context manager. If stderr is not a terminal, it only announces downloads."""

    def __init__(self) -> None:
        self._start_time = time.monotonic()
        self._active_targets: dict[str, tuple[str, str, float]] = {}  # (name, last message, start time) by target id
        self._status_counts: Counter[str] = Counter()
        self._download: tuple[str, int, int | None] | None = None
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._draw_frames, daemon=True) if sys.stderr.isatty() else None

    def __enter__(self) -> Self:
        if self._thread:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        if self._thread:
            self._thread.join()

    def __call__(self, event: Event) -> None:
        self._download = None
        match event:
            case TargetStarted():
                self._active_targets[event.target_id] = event.name, "", time.monotonic()
            case Progress() if event.target_id in self._active_targets:
                name, _, start_time = self._active_targets[event.target_id]
                self._active_targets[event.target_id] = name, event.text, start_time
            case Outcome():
                self._active_targets.pop(event.target_id, None)
                self._status_counts[event.status] += 1

    def update_download(self, label: str, received_bytes: int, total_bytes: int | None) -> None:
        if not self._thread and (not self._download or self._download[0] != label):
            print(f"downloading {label}", file=sys.stderr)
        self._download = label, received_bytes, total_bytes

    def _draw_frames(self) -> None:
        if self._stop_event.wait(START_DELAY_SECONDS):
            return
        from rich.console import Console
        from rich.live import Live

        with Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
            while True:
                live.update(self._render_frame(), refresh=True)
                if self._stop_event.wait(FRAME_SECONDS):
                    return

    def _render_frame(self) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.spinner import Spinner
        from rich.table import Column, Table
        from rich.text import Text

        now = time.monotonic()
        spinner = Spinner("dots", style="cyan")
        spinner.start_time = 0
        grid = Table.grid(*(Column(no_wrap=True) for _ in range(4)), padding=(0, 1))
        if download := self._download:
            label, received_bytes, total_bytes = download
            grid.add_row(
                spinner,
                Text(f"downloading {label}"),
                ProgressBar(total_bytes, received_bytes, 30),
                f"{received_bytes >> 20} MiB",
            )
            return grid
        rows = list(self._active_targets.values()) or [("", "running Verus", self._start_time)]
        for name, message, start_time in rows:
            message_text = Text(sanitise_text(message).replace("\n", " "))
            grid.add_row(
                spinner, Text(sanitise_text(name), "bold"), Text(f"{now - start_time:.0f} s", "dim"), message_text
            )
        if status_counts := dict(self._status_counts):
            grid.add_row(
                "", Text(", ".join(f"{target_count} {status}" for status, target_count in status_counts.items()), "dim")
            )
        return grid
