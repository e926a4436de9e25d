"""A live Z3 behind two named pipes, which cross a container's boundary without overhead."""

import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import anyio

from verus_runner.installation import SINGLE_HEAP_TUNABLES
from verus_runner.model import SolverStopped
from verus_runner.shell import START_TIMEOUT_SECONDS, Command, Shell, Task

# Z3 usually needs under 100 MB, and a matching loop would take all memory.
MEMORY_MEGABYTES = 4096

END_MARKER = b"<<verus_runner: end of answer>>"
# Z3 parses a named file twice as fast as its standard input, but reads it in whole blocks, which the spaces fill.
_END_COMMAND = b'\n(echo "' + END_MARKER + b'")\n' + b" " * 8192


class LiveZ3:
    def __init__(self, shell: Shell, z3: Path) -> None:
        self._is_stopped = False
        self._lock = anyio.Lock(fast_acquire=True)
        with ExitStack() as stack:
            task = stack.enter_context(shell.create_task())
            # Until Z3 opens the pipes, these descriptors keep a write from failing and a read from returning EOF.
            self._placeholders = stack.enter_context(ExitStack())
            self._input = self._create_pipe(task, "input", os.O_WRONLY, stack)
            self._output = self._create_pipe(task, "output", os.O_RDONLY, stack)
            arguments = [str(z3), "-smt2", f"-memory:{MEMORY_MEGABYTES}", "input"]
            environment = {"GLIBC_TUNABLES": SINGLE_HEAP_TUNABLES}
            shell.start_command(task, Command(arguments, environment, task.outputs, redirections="<input >output 2>&1"))
            self._resources = stack.pop_all()

    def _create_pipe(self, task: Task, name: str, mode: int, stack: ExitStack) -> int:
        path = task.outputs / name
        os.mkfifo(path)
        path.chmod(0o666)
        self._placeholders.callback(os.close, os.open(path, os.O_RDWR))
        descriptor = os.open(path, mode | os.O_NONBLOCK)
        stack.callback(os.close, descriptor)
        return descriptor

    def close(self) -> None:
        self._is_stopped = True
        self._resources.close()

    async def ask(self, commands: str, timeout: float) -> str:
        async with self._lock:
            if self._is_stopped:
                raise SolverStopped("Z3 has been stopped")
            try:
                with anyio.move_on_after(timeout):
                    return await self._send_request(commands.encode() + _END_COMMAND)
                raise SolverStopped(f"Z3 gave no answer in {timeout:g} seconds")
            except BaseException:
                self.close()
                raise

    async def _send_request(self, request: bytes) -> str:
        remainder = self._write_available(memoryview(request))
        if not remainder:
            response = await self._read_response()
        else:
            async with anyio.create_task_group() as group:  # Z3 stops reading when its output pipe is full
                group.start_soon(self._write_all, remainder)
                response = await self._read_response()
                group.cancel_scope.cancel()
        text, marker, _ = response.rpartition(END_MARKER)
        if not marker:
            raise SolverStopped(f"Z3 ended: {response[-500:].decode(errors='replace').strip()}")
        return text.decode(errors="replace")

    def _write_available(self, data: memoryview) -> memoryview:
        """Write as much of `data` as the pipe takes, and return the remainder."""
        try:
            return data[os.write(self._input, data) :]
        except BlockingIOError:
            return data
        except BrokenPipeError:  # `_read_response` gets Z3's last output
            return data[:0]

    async def _write_all(self, data: memoryview) -> None:
        while data:
            await anyio.wait_writable(self._input)
            data = self._write_available(data)

    async def _read_response(self) -> bytearray:
        response = bytearray()
        while not response.endswith(END_MARKER + b"\n"):
            await anyio.wait_readable(self._output)
            data = os.read(self._output, 1 << 16)
            if not data:
                break
            self._placeholders.close()
            response += data
        return response


@asynccontextmanager
async def start_z3(shell: Shell, z3: Path) -> AsyncIterator[LiveZ3]:
    solver = LiveZ3(shell, z3)
    try:
        await solver.ask("", START_TIMEOUT_SECONDS)  # after its first response, Z3's exit is noticed at once
        yield solver
    finally:
        solver.close()
