import os
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from verus_runner import Unavailable
from verus_runner.backend import Backend
from verus_runner.installation import Installation
from verus_runner.shell import Command

pytestmark = pytest.mark.anyio


@pytest.fixture
async def backend(choice):
    backend = Backend(choice)
    await backend.open()
    yield backend
    backend.close()


async def run_bash(shell, script, *arguments):
    with shell.create_task() as task:
        command = Command(["/bin/bash", "-c", script, "bash", *arguments], {"PATH": os.defpath}, task.inputs)
        return await shell.run_command(task, command), task.read_output("stdout")


async def test_concurrent_commands_get_their_own_arguments_and_results(backend):
    shell = await backend.get_shell()
    arguments = ["a b", "$(false)", "'\"", "\n", "é", "*", "-n", "`x`;", "\\"] * 4
    results = {}

    async def run_echo(index):
        results[index] = await run_bash(shell, f'printf %s "$1"; exit {index}', arguments[index])

    async with anyio.create_task_group() as group:
        for index in range(len(arguments)):
            group.start_soon(run_echo, index)
    assert results == {index: (index, argument) for index, argument in enumerate(arguments)}
    assert not list((shell.scratch / "out").iterdir())


async def test_cancellation_kills_the_process_tree(backend, is_running, wait_until):
    shell, marker = await backend.get_shell(), f"100.{secrets.randbelow(10**9)}"
    async with anyio.create_task_group() as group:
        group.start_soon(run_bash, shell, "sleep $1 & sleep $1", marker)
        await anyio.wait_all_tasks_blocked()
        assert wait_until(lambda: is_running(f"sleep\0{marker}"))
        group.cancel_scope.cancel()
    assert wait_until(lambda: not is_running(marker))
    assert await run_bash(shell, "echo on") == (0, "on\n")


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_no_process_outlives_its_parent(choice, signal_number, is_running, wait_until):
    marker = f"100.{secrets.randbelow(10**9)}"
    program = """
import anyio, os
from verus_runner.backend import Backend
from verus_runner.shell import Command
async def main():
    backend = Backend(os.environ["CHOICE"])
    await backend.open()
    shell = await backend.get_shell()
    print(shell.scratch, flush=True)
    with shell.create_task() as task:
        await shell.run_command(task, Command(["/bin/sleep", os.environ["MARKER"]], {}, task.inputs))
anyio.run(main)
"""
    environment = {**os.environ, "CHOICE": choice, "MARKER": marker}
    with subprocess.Popen(
        [sys.executable, "-c", program], env=environment, stdout=subprocess.PIPE, text=True
    ) as parent:
        scratch = Path(parent.stdout.readline().strip())
        assert wait_until(lambda: is_running(marker))
        parent.send_signal(signal_number)
    assert wait_until(lambda: not scratch.exists() and not is_running(marker) and not is_running(scratch.name))


@pytest.mark.parametrize("choice", ["container"], indirect=True)
async def test_container_is_confined(backend, tmp_path):
    shell = await backend.get_shell()
    assert (await run_bash(shell, "id -u"))[1].strip() not in ("", "0")
    assert (await run_bash(shell, "grep -o '[a-z0-9]*:' /proc/net/dev"))[1] == "lo:\n"
    assert (await run_bash(shell, "grep CapEff /proc/self/status"))[1].split()[1] == "0" * 16
    assert (await run_bash(shell, "grep -F -e ' /usr ' -e '/in ' /proc/mounts | grep -c ' ro,'"))[1] == "2\n"
    assert (await run_bash(shell, 'test -e "$1"', str(tmp_path)))[0] == 1


@pytest.mark.parametrize("choice", ["container"], indirect=True)
async def test_a_verus_that_cannot_run_in_a_container_is_reported(choice, tmp_path, monkeypatch):
    monkeypatch.setenv("VERULAW_CACHE", str(tmp_path))
    backend = Backend(choice, Installation(tmp_path, tmp_path, tmp_path, "", None))
    with pytest.raises(Unavailable, match="verus does not run in a container"):
        await backend.open()
    backend.close()


@pytest.fixture
def broken_engine(tmp_path, monkeypatch):
    """A podman that fails, and no Docker. Returns the file that counts its calls."""
    program = tmp_path / "podman"
    program.write_text(f"#!/bin/sh\necho >>{tmp_path}/calls; echo no runtime here >&2; exit 125\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    monkeypatch.setenv("VERULAW_CACHE", str(tmp_path / "cache"))
    return tmp_path / "calls"


@pytest.mark.skipif(sys.platform != "linux", reason="containers are used on Linux only")
async def test_auto_warns_on_every_fallback_and_does_not_retry_a_broken_engine(broken_engine, caplog):
    calls = []
    for _ in range(2):
        backend = Backend("auto")
        await backend.open()
        assert await run_bash(await backend.get_shell(), "echo on") == (0, "on\n")
        assert backend.name == "local"
        backend.close()
        calls.append(broken_engine.read_text())
    assert calls[0] == calls[1] != ""
    assert ["unconfined" in text and "podman: no runtime here" in text for text in caplog.messages] == [True, True]
    with pytest.raises(Unavailable, match="podman: no runtime here"):
        await Backend("container").open()
