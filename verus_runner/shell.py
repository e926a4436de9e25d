"""A long-lived shell that runs commands on the host or in a container, and never outlives this process.

Commands and their output pass through a scratch directory, so a command costs one fork on either back end.
"""

import itertools
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from verus_runner.model import Unavailable

# The most that is read of one output file: a thousand times the output of a run with 200 failures.
MAX_OUTPUT_BYTES = 256 << 20
# For the shell's first reply. An engine on a loaded machine takes a few seconds.
START_TIMEOUT_SECONDS = 60

CommandPrefix = Callable[[Path], list[str]]
"""Given the scratch directory, returns the arguments that run the rest of a command line in a container."""


@dataclass(frozen=True)
class Task:
    """The directories of one command. In a container, the command can write only to `outputs`."""

    id: int
    inputs: Path
    outputs: Path

    def read_output(self, name: str) -> str:
        """Return the output file `name`, or "". A symbolic link is ignored: it could point outside the container."""
        path = self.outputs / name
        if path.resolve() != path or not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(min(path.stat().st_size, MAX_OUTPUT_BYTES)).decode(errors="replace")


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    environment: Mapping[str, str]
    working_directory: Path
    limits: Sequence[str] = ()  # arguments of `ulimit`
    redirections: str = ">stdout 2>stderr"  # relative to the task's outputs

    def render_script(self, task: Task) -> str:
        assignments = [f"{name}={value}" for name, value in self.environment.items()]
        return "\n".join(
            [
                f"cd {shlex.quote(str(task.outputs))} && exec {self.redirections} || exit 126",
                f"cd {shlex.quote(str(self.working_directory))} || exit 126",
                *(f"ulimit {limit}" for limit in self.limits),
                "exec " + shlex.join(["/usr/bin/env", "-i", *assignments, *self.arguments]),
            ]
        )


class Shell:
    """The client of supervisor.sh. The constructor does not block. One waiting task reads the replies for all."""

    def __init__(self, prefix: CommandPrefix | None = None) -> None:
        bash = shutil.which("bash", path=os.defpath) or shutil.which("bash")
        if not bash:
            raise Unavailable("bash was not found. Install it; on Windows, work inside WSL.")
        self.scratch = Path(tempfile.mkdtemp(prefix="verus-runner-")).resolve()
        make_directory(self.scratch / "in", 0o755)
        make_directory(self.scratch / "out", 0o755)
        script = Path(__file__).with_name("supervisor.sh").read_text()
        supervisor = [*(prefix(self.scratch) if prefix else []), bash, "-c", script, "supervisor", str(self.scratch)]
        # The outer shell removes the scratch directory when our pipe closes, even if the supervisor never starts.
        cleanup = '"$@"; exec >&-; while read -r _; do :; done; command -p rm -rf "$0"'
        with (self.scratch / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [bash, "-c", cleanup, self.scratch, *supervisor],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                cwd="/",
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        self._request_pipe, self._reply_pipe = self._process.stdin, self._process.stdout
        self._task_ids = itertools.count()
        self._partial_line = b""
        self._replies: dict[str, str] = {}
        self._is_reading = False
        self._read_finished = anyio.Event()

    def close(self) -> None:
        """Close the pipes, upon which the shell kills its commands and removes the scratch directory."""
        self._request_pipe.close()
        self._reply_pipe.close()
        threading.Thread(target=self._process.wait, daemon=True).start()

    async def wait_until_ready(self) -> None:
        with anyio.move_on_after(START_TIMEOUT_SECONDS):
            await self._wait_for_reply("ready")
            return
        raise Unavailable(f"the shell did not start in {START_TIMEOUT_SECONDS} seconds")

    @contextmanager
    def create_task(self) -> Iterator[Task]:
        """Create the directories for a command. On exit they are removed, and its process tree is killed."""
        task_id = next(self._task_ids)
        task = Task(task_id, self.scratch / "in" / str(task_id), self.scratch / "out" / str(task_id))
        try:
            make_directory(task.inputs, 0o755)
            make_directory(task.outputs, 0o777)
            yield task
        finally:
            if self._replies.pop(str(task_id), None) is None and (task.inputs / "command").exists():
                self._send_request(f"kill {task_id}")
            shutil.rmtree(task.inputs, ignore_errors=True)
            shutil.rmtree(task.outputs, ignore_errors=True)

    def start_command(self, task: Task, command: Command) -> None:
        write_file(task.inputs / "command", os.fsencode(command.render_script(task)))
        self._send_request(f"run {task.id}")

    async def run_command(self, task: Task, command: Command) -> int:
        """Run `command` and return its exit status."""
        self.start_command(task, command)
        return await self.wait_for_status(task)

    async def wait_for_status(self, task: Task) -> int:
        return int(await self._wait_for_reply(str(task.id)))

    def _send_request(self, line: str) -> None:
        with suppress(BrokenPipeError, ValueError):  # a dead shell is reported when its reply is awaited
            self._request_pipe.write(f"{line}\n".encode())

    async def _wait_for_reply(self, key: str) -> str:
        while key not in self._replies:
            if self._is_reading:
                await self._read_finished.wait()
                continue
            self._is_reading = True
            try:
                await self._read_replies()
            finally:
                self._is_reading = False
                self._read_finished.set()
                self._read_finished = anyio.Event()
        return self._replies[key]

    async def _read_replies(self) -> None:
        await anyio.wait_readable(self._reply_pipe.fileno())
        data = self._reply_pipe.read(1 << 16)
        if not data:
            log = (self.scratch / "log").read_text(errors="replace").strip()
            raise Unavailable(log or "the process that runs Verus was killed; run the command again")
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        for line in lines:
            key, _, value = line.decode(errors="replace").partition(" ")
            self._replies[key] = value


def make_directory(path: Path, mode: int) -> None:
    """Create `path` and its parents with `mode` regardless of the umask, so that a container's user can use them."""
    if not path.parent.is_dir():
        make_directory(path.parent, mode)
    path.mkdir(exist_ok=True)
    path.chmod(mode)


def write_file(path: Path, data: bytes, mode: int = 0o644) -> None:
    make_directory(path.parent, 0o755)
    path.write_bytes(data)
    path.chmod(mode)
