"""Build the generator and the ranker for the configured model."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial

from verulaw.generators.llm.client import Client
from verulaw.generators.llm.judge import Judge
from verulaw.generators.llm.prover import ModelProver
from verulaw.generators.llm.settings import ModelSettings, resolve_endpoint
from verulaw.generators.llm.vllm_server import open_vllm_server
from verulaw.generators.protocol import Generator, Ranker


@asynccontextmanager
async def open_model(
    settings: ModelSettings, exhaustive: bool = False
) -> AsyncIterator[tuple[Callable[..., Generator], Ranker]]:
    async with AsyncExitStack() as stack:
        endpoint = resolve_endpoint(settings) or await stack.enter_async_context(open_vllm_server(str(settings.name)))
        client = await stack.enter_async_context(aclosing(Client(settings, endpoint)))
        yield partial(ModelProver, client, exhaustive=exhaustive), Judge(client, exhaustive)
