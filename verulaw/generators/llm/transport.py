"""HTTP through the `openai` library. Its import takes as long as a Verus run, so it waits for the first request."""

from dataclasses import dataclass
from typing import Any

import openai

from verulaw.generators.llm.settings import Endpoint, is_loopback_url
from verulaw.limits import LIMITS

_ALLOWED_HEADERS = frozenset(
    {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent", "x-stainless-raw-response"}
)


@dataclass(frozen=True)
class Response:
    status: int  # 0 if the server could not be reached
    text: str  # the body, or the reason for an error; with keys redacted


class Transport:
    def __init__(self, endpoint: Endpoint, retries: int = LIMITS.request_retry_count) -> None:
        self.endpoint = endpoint
        http = openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=not is_loopback_url(endpoint.url),  # never by a proxy
            event_hooks={"request": [] if endpoint.trusted else [self._remove_credentials]},
        )
        self._api = openai.AsyncOpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",
            timeout=openai.Timeout(None, connect=LIMITS.model_connect_seconds),
            max_retries=retries,
            http_client=http,
        )
        self._completions = self._api.chat.completions.with_raw_response

    async def _remove_credentials(self, request: Any) -> None:
        """The library adds headers from several OPENAI_* variables; the private server must see none of them."""
        for name in set(request.headers) - _ALLOWED_HEADERS:
            del request.headers[name]
        if self.endpoint.key:
            request.headers["authorization"] = f"Bearer {self.endpoint.key}"

    async def send_chat(self, body: dict[str, Any]) -> Response:
        return await self._await_response(self._completions.create(**body))

    async def list_models(self) -> Response:
        return await self._await_response(self._api.models.with_raw_response.list())

    async def _await_response(self, request: Any) -> Response:
        try:
            return Response(200, self.endpoint.redact_secrets((await request).text))
        except openai.APIStatusError as error:
            body = error.body
            if isinstance(body, dict) and "message" in body:
                body = f"{body['message']} {body.get('param') or ''}"
            return Response(error.status_code, self.endpoint.redact_secrets(str(body or "")))
        except openai.APIConnectionError:
            return Response(0, "")

    async def aclose(self) -> None:
        await self._api.close()
