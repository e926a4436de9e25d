"""A private vLLM server: it listens on loopback, requires a random key, and exits with verulaw."""

import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import Process

from verulaw.generators.llm.settings import Endpoint
from verulaw.limits import LIMITS
from verus_runner.model import Unavailable

# A wrong parser drops tool calls in silence. Without one vLLM refuses them, and the tools are offered as text commands.
_TOOL_PARSERS = {
    "qwen3_coder": r"qwen3-coder|qwen3[._][5-9]",
    "hermes": r"^(?!.*qwen2.*coder).*(?:hermes|qwq|qwen2|qwen3(?![.\d]|_\d))",  # Qwen2.5-Coder ignores this format
    "llama3_json": r"llama-?3\.[123]",
    "mistral": r"mistral",
}
# When stdin closes, even because this process was killed, the subshell terminates the server's process group.
_WATCHDOG_SCRIPT = 'exec 3<&0; (read -r _ <&3; kill -TERM 0) & exec "$@" </dev/null'


def select_tool_parser(model: str) -> str | None:
    """Return vLLM's parser for the family of `model`: by its name or, for a directory, by its `model_type`."""
    description = Path(model).name
    if Path(model).is_absolute():
        with suppress(OSError, ValueError, KeyError, TypeError):
            description += f" {json.loads(Path(model, 'config.json').read_bytes())['model_type']}"
    return next((name for name, regex in _TOOL_PARSERS.items() if re.search(regex, description, re.IGNORECASE)), None)


def find_vllm_command() -> str:
    path = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    if executable := shutil.which("vllm", path=path):
        return str(Path(executable).absolute())
    raise Unavailable("vLLM is not installed; install verulaw's `vllm` extra, or name a server with --base-url")


@asynccontextmanager
async def open_vllm_server(model: str) -> AsyncIterator[Endpoint]:
    port, key = _find_free_port(), secrets.token_urlsafe(24)
    endpoint = Endpoint(f"http://127.0.0.1:{port}/v1", key)
    command = [find_vllm_command(), "serve", model, "--host", "127.0.0.1", "--port", str(port)]
    if parser := select_tool_parser(model):
        command += ["--enable-auto-tool-choice", "--tool-call-parser", parser]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    # An empty working directory, because vLLM would prefer a checkout's directory named `model` to the hub's model.
    with tempfile.TemporaryFile() as log, tempfile.TemporaryDirectory() as working_directory:
        process = await anyio.open_process(
            ["sh", "-c", _WATCHDOG_SCRIPT, "sh", *command],
            stdout=log,
            stderr=subprocess.STDOUT,
            env={**environment, "VLLM_API_KEY": key, "VLLM_NO_USAGE_STATS": "1"},
            cwd=working_directory,
            start_new_session=True,
        )
        try:
            if not await _wait_until_healthy(process, port):
                log.seek(0)
                log_tail = b"".join(log.readlines()[-15:]).decode(errors="replace")
                raise Unavailable(f"vLLM could not serve {model}:\n{endpoint.redact_secrets(log_tail)}")
            yield endpoint
        finally:
            with anyio.CancelScope(shield=True):
                await _stop_server(process)


def _find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def _wait_until_healthy(process: Process, port: int) -> bool:
    with anyio.move_on_after(LIMITS.vllm_start_seconds):
        while process.returncode is None:
            with suppress(OSError, anyio.EndOfStream, anyio.BrokenResourceError), anyio.move_on_after(2):
                async with await anyio.connect_tcp("127.0.0.1", port) as stream:
                    await stream.send(b"GET /health HTTP/1.0\r\n\r\n")
                    if (await stream.receive()).split()[1:2] == [b"200"]:
                        return True
            await anyio.sleep(0.2)
    return False


async def _stop_server(process: Process) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with anyio.move_on_after(LIMITS.vllm_stop_seconds):
            await process.wait()
        os.killpg(process.pid, signal.SIGKILL)
    await process.aclose()
