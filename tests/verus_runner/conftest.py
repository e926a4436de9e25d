"""Fixtures for both back ends, and for observing which processes are running."""

import time
from pathlib import Path

import pytest

from verus_runner import open_runner
from verus_runner.container import find_engines, has_local_docker_socket


@pytest.fixture(params=["local", "container"])
def choice(request):
    has_engine = any(engine.name == "podman" or has_local_docker_socket() for engine in find_engines())
    if request.param == "container" and not has_engine:
        pytest.skip("there is no container engine")
    return request.param


@pytest.fixture
async def backend_runner(choice, anyio_backend):
    async with open_runner(choice) as runner:
        yield runner


@pytest.fixture
def is_running():
    def is_running(text):
        """Whether any process has `text` in its command line."""
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                if text.encode() in path.read_bytes():
                    return True
            except OSError:
                continue
        return False

    if not Path("/proc/self").exists():
        pytest.skip("there is no /proc")
    return is_running


@pytest.fixture
def wait_until():
    def wait_until(condition):
        deadline = time.monotonic() + 30
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.02)
        return condition()

    return wait_until
