"""The model check of `verulaw doctor`. No source is sent, no reply is generated, and nothing is started."""

from contextlib import aclosing

import anyio

from verulaw.errors import BadInput
from verulaw.generators.llm.settings import ModelSettings, resolve_endpoint
from verulaw.generators.llm.vllm_server import find_vllm_command
from verulaw.limits import LIMITS
from verus_runner.model import Unavailable


async def check_model_health(settings: ModelSettings) -> tuple[str | None, list[str]]:
    """Return a description of the model's endpoint, and the problems found in reaching it."""
    if not settings.name:
        return None, []
    try:
        endpoint = resolve_endpoint(settings)
        if not endpoint:
            return f"{settings.name}, served by {find_vllm_command()}", []
    except (BadInput, Unavailable) as error:
        return settings.name, [str(error)]
    from verulaw.generators.llm.transport import Transport

    status = 0
    async with aclosing(Transport(endpoint, retries=0)) as transport:
        with anyio.move_on_after(LIMITS.model_health_seconds):
            status = (await transport.list_models()).status
            if status == 401:  # Anthropic's model list needs another header than its chat endpoint
                status = (await transport.send_chat({"model": settings.name, "messages": []})).status
    problem = {0: "cannot be reached", 401: "refuses the key"}.get(status)
    return f"{settings.name} at {endpoint}", [f"the model server at {endpoint} {problem}"] if problem else []
