"""What all tests share: the real Verus, and distance from the user's own database and from the network."""

import signal

import pytest

from verus_runner import open_runner
from verus_runner.installation import locate_verus

NO_VERUS = "Verus is not installed; the first `verulaw prove` fetches it"


def pytest_configure(config):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would our children
    config.addinivalue_line("markers", "verus: runs the real Verus, and is skipped where there is none")


def pytest_runtest_setup(item):
    if item.get_closest_marker("verus") and locate_verus() is None:
        pytest.skip(NO_VERUS)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def _isolate_environment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("session")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VERULAW_OFFLINE", "1")
        patch.setenv("VERULAW_STRICT_RULES", "1")
        patch.setenv("VERULAW_DB", str(directory / "results.db"))
        patch.setenv("VERULAW_SETTINGS", str(directory / "settings.toml"))
        for name in ("VERULAW_RUNNER", "VERULAW_MODEL", "OPENAI_BASE_URL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def user_file(tmp_path_factory, monkeypatch):
    """The path of the per-user settings file, which does not exist yet."""
    path = tmp_path_factory.mktemp("user") / "settings.toml"
    monkeypatch.setenv("VERULAW_SETTINGS", str(path))
    return path


@pytest.fixture(autouse=True)
def _isolate_database(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("VERULAW_DB", str(tmp_path_factory.mktemp("db") / "results.db"))


@pytest.fixture
async def runner(anyio_backend):
    if locate_verus() is None:
        pytest.skip(NO_VERUS)
    async with open_runner("local") as opened:
        yield opened
