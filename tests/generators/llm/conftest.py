import os
from contextlib import AsyncExitStack, aclosing
from types import SimpleNamespace

import pytest

from benchmarks.loopback import serve_completions
from tests.generators.llm.problems import make_problem
from verulaw.generators.llm.client import Client
from verulaw.generators.llm.settings import ModelSettings, resolve_endpoint


@pytest.fixture(autouse=True)
def _clear_model_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "VERULAW_MODEL"))]:
        monkeypatch.delenv(name)


@pytest.fixture
async def start_server(anyio_backend):
    """A function that starts a server with the handler `answer`, and returns it with a client and a problem."""
    async with AsyncExitStack() as stack:

        async def start_with_handler(answer, **values):
            server, events = stack.enter_context(serve_completions(answer)), []
            settings = ModelSettings(name="m", base_url=server.url, **values)
            client = await stack.enter_async_context(aclosing(Client(settings, resolve_endpoint(settings))))
            return SimpleNamespace(
                server=server, client=client, events=events, problem=make_problem(listen=events.append)
            )

        yield start_with_handler
