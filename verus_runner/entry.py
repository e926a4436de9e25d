"""The entry point of the package, kept apart so that importing `verus_runner` stays cheap."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from verus_runner.model import Choice, Progress, Runner


def open_runner(
    choice: Choice = "auto",
    *,
    jobs: int | None = None,
    progress: Progress | None = None,
    verus_version: str | None = None,
    project: Path | None = None,
) -> AbstractAsyncContextManager[Runner]:
    """Open a runner that makes at most `jobs` Verus runs at once (default: one for each CPU). Raises Unavailable.

    `verus_version` requires that release, and fetches it if necessary. Without it, and if no Verus is installed, the
    release that matches the `vstd` in the Cargo.lock at or above `project` is fetched, or else the pinned one.
    """
    from verus_runner.runner import start_runner  # anyio is imported only when something is run

    return start_runner(choice, jobs, progress, verus_version, project)
