"""Chat requests to an OpenAI-compatible server, adapted to the parameters that the server accepts."""

import json
import re
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
from pydantic import ValidationError

from verulaw.events import ModelCall, Spend, generate_id
from verulaw.generators.llm.budget import Budget, ModelError, ModelExhausted, TokenReservation
from verulaw.generators.llm.response_schema import Choice, Completion
from verulaw.generators.llm.settings import Endpoint, ModelSettings, format_request_notice
from verulaw.generators.protocol import Problem
from verulaw.limits import LIMITS

if TYPE_CHECKING:
    from verulaw.generators.llm.transport import Transport

Message = Mapping[str, Any]
Result = TypeVar("Result")

BYTES_PER_TOKEN = 2  # code takes 3 to 4, so an estimate made with this is an upper bound
_CONTEXT_OVERFLOW = re.compile(r"context[ _](length|size|window)|too long|too many tokens", re.IGNORECASE)
_REPLY_LIMIT_TOO_LOW = re.compile(r"higher max_\w*tokens|output limit was reached|max_\w*tokens.*below minimum")
_PARAMETER_REGEXES = {
    "tools": r"\btool|function.call",
    "logprobs": r"log_?probs",
    "temperature": r"temperature",
    "n": r"(?<![\w\\])n(?!\w)|n_cmpl|completion choice|candidate",
    "max_tokens": r"max_completion_tokens",
}


class ContextOverflow(ModelError):
    """The prompt and the reply do not fit in the model's context."""


class _ParameterRejected(Exception):
    """The server rejected a parameter, so the request is retried without it."""


class _ReplyLimitTooLow(Exception):
    """The model's reasoning used up the reply limit. The request is charged, and retried with a higher limit."""


@dataclass(frozen=True)
class Request:
    purpose: str
    messages: Sequence[Message]
    reply_tokens: int
    temperature: float = 0
    count: int = 1
    logprobs: bool = False
    tools: Sequence[Message] = ()


@dataclass(frozen=True)
class Reply:
    choice: Choice
    call_id: str


async def gather_results(jobs: Iterable[Callable[[], Awaitable[Result]]]) -> list[Result | ModelError]:
    """Run `jobs` concurrently, and return the result or the ModelError of each, in order."""
    results: dict[int, Result | ModelError] = {}

    async def run_job(index: int, job: Callable[[], Awaitable[Result]]) -> None:
        try:
            results[index] = await job()
        except ModelError as error:
            results[index] = error

    async with anyio.create_task_group() as task_group:
        for index, job in enumerate(jobs):
            task_group.start_soon(run_job, index, job)
    return [results[index] for index in sorted(results)]


def format_transcript(messages: Iterable[Message]) -> str:
    parts = ((message["role"], message.get("content"), message.get("tool_calls")) for message in messages)
    return "\n\n".join(f"[{role}]\n{text or ''}{json.dumps(calls) if calls else ''}" for role, text, calls in parts)


class Client:
    """Shared by a whole command, so that the budget and the server's rejected parameters apply to every target."""

    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        self.settings = settings
        self.endpoint = endpoint
        self.rejected_parameters: set[str] = set() if settings.tools else {"tools"}
        self._budget = Budget(settings.max_calls, settings.token_limit)
        self._semaphore = anyio.Semaphore(LIMITS.concurrent_request_count)
        self._min_reply_tokens, self._max_reply_tokens = 1, 1 << 30
        self._failure_count = 0
        self._fatal_error = ""
        self._transport: Transport | None = None
        self._transport_lock = anyio.Lock()

    async def aclose(self) -> None:
        if self._transport:
            await self._transport.aclose()

    async def request_replies(self, problem: Problem, request: Request) -> list[Reply]:
        """Return between 1 and `request.count` replies. Raises ModelError."""
        async with self._transport_lock:
            if not self._transport:
                print(format_request_notice(self.settings, self.endpoint), file=sys.stderr)
                self._transport = await anyio.to_thread.run_sync(
                    _create_transport, self.endpoint, abandon_on_cancel=True
                )
        replies = await self._request_with_retries(problem, request)
        if request.tools and self.settings.tools and "tools" in self.rejected_parameters:
            problem.add_note("the model server refuses tool calls, so the tools were offered as text commands")
        if missing_count := request.count - len(replies):
            self.rejected_parameters.add("n")  # some servers ignore it without an error
            results = await gather_results(
                [partial(self._request_with_retries, problem, replace(request, count=1))] * missing_count
            )
            replies += [result[0] for result in results if not isinstance(result, ModelError)]
        return replies

    async def _request_with_retries(self, problem: Problem, request: Request) -> list[Reply]:
        prompt = format_transcript(request.messages)
        estimate = len((prompt + json.dumps(request.tools)).encode()) // BYTES_PER_TOKEN
        while True:
            count = 1 if "n" in self.rejected_parameters else request.count
            reply_tokens = min(max(request.reply_tokens, self._min_reply_tokens), self._max_reply_tokens)
            async with self._semaphore, self._budget.reserve_tokens(estimate, reply_tokens, count) as reservation:
                try:
                    return await self._send_and_record(
                        problem, replace(request, count=count), reservation, prompt, estimate
                    )
                except _ParameterRejected:
                    continue
                except _ReplyLimitTooLow:
                    sent = reservation.reply_tokens
                    if sent < reply_tokens or sent >= min(LIMITS.max_reply_tokens, self._max_reply_tokens):
                        raise self._record_failure(f"did not finish a reply within {sent} tokens") from None
                    self._min_reply_tokens = max(self._min_reply_tokens, 2 * sent, self.settings.reply_tokens)

    async def _send_and_record(
        self, problem: Problem, request: Request, reservation: TokenReservation, prompt: str, estimate: int
    ) -> list[Reply]:
        """Send one request. It is recorded even if it is cancelled, because the server will charge for it."""
        call_id, start_time = generate_id(), time.monotonic()
        text, spend = "(no reply: cancelled or timed out)", Spend(1, estimate // 2, 0)
        try:
            with anyio.move_on_after(self.settings.request_timeout):
                completion = await self._send_body(self._build_body(request, reservation.reply_tokens))
                choices = completion.choices[: request.count]
                text = "\n\n".join(format_transcript([choice.message.to_message()]) for choice in choices)
                spend = _compute_spend(problem, completion, estimate // 2, len(text) // 4)
                reservation.tokens, self._failure_count = spend.prompt_tokens + spend.reply_tokens, 0
                return [Reply(choice, call_id) for choice in choices]
        except (ModelError, _ParameterRejected):
            reservation.calls = reservation.tokens = 0
            raise
        finally:
            if reservation.calls:
                seconds = time.monotonic() - start_time
                problem.listen(ModelCall(problem.target_id, request.purpose, prompt, text, spend, seconds, call_id))
        raise self._record_failure(f"gave no reply in {self.settings.request_timeout:g} s")

    def _build_body(self, request: Request, reply_tokens: int) -> dict[str, Any]:
        parameters = {
            "n": request.count if request.count > 1 else None,
            "temperature": request.temperature,
            "logprobs": request.logprobs or None,
            "tools": request.tools or None,
        }
        body: dict[str, Any] = {
            name: value
            for name, value in parameters.items()
            if value is not None and name not in self.rejected_parameters
        }
        if "logprobs" in body:
            body["top_logprobs"] = 5  # supported by every server that has logprobs
        body["max_completion_tokens" if "max_tokens" in self.rejected_parameters else "max_tokens"] = reply_tokens
        return {"model": self.settings.name, "messages": request.messages, **body}

    async def _send_body(self, body: dict[str, Any]) -> Completion:
        if self._fatal_error:
            raise ModelExhausted(self._fatal_error)
        assert self._transport
        response = await self._transport.send_chat(body)
        if not response.status:
            raise self._record_failure("cannot be reached", is_fatal=True)
        if response.status != 200:
            raise self._classify_error(response.status, response.text, body)
        try:
            return Completion.model_validate_json(response.text)
        except ValidationError:
            raise self._record_failure("sent something that is not a chat completion") from None

    def _classify_error(self, status: int, reason: str, body: Mapping[str, Any]) -> Exception:
        if (
            status == 413
            or (status in (400, 422, 500) and _CONTEXT_OVERFLOW.search(reason))
            or "Request too large" in reason
        ):
            return ContextOverflow(f"the prompt does not fit in the context of {self.settings.name}")
        if status in (400, 403, 422, 500, 501):
            reply_tokens = body.get("max_tokens") or body["max_completion_tokens"]
            if _REPLY_LIMIT_TOO_LOW.search(reason):
                return _ReplyLimitTooLow()
            if re.search(r"max_\w*tokens.*(too large|at most|(less|greater) than|>)", reason) and reply_tokens > 1:
                self._max_reply_tokens = min(self._max_reply_tokens, reply_tokens // 2)
                return _ParameterRejected()
            if name := next(
                (k for k, regex in _PARAMETER_REGEXES.items() if k in body and re.search(regex, reason, re.I)), None
            ):
                self.rejected_parameters.add(name)
                return _ParameterRejected()
        hint = "" if self.endpoint.key or status != 401 else "; set OPENAI_API_KEY"
        is_fatal = status < 400 or status in (401, 402, 403, 404, 405)
        return self._record_failure(f"answered {status}: {' '.join(reason.split())[:300]}{hint}", is_fatal=is_fatal)

    def _record_failure(self, description: str, is_fatal: bool = False) -> ModelError:
        message = f"the model server at {self.endpoint} {description}"
        self._failure_count += 1
        if is_fatal or self._failure_count >= LIMITS.consecutive_failure_count:
            self._fatal_error = self._fatal_error or message
        return ModelExhausted(self._fatal_error) if self._fatal_error else ModelError(message)


def _create_transport(endpoint: Endpoint) -> "Transport":
    from verulaw.generators.llm.transport import Transport

    return Transport(endpoint)


def _compute_spend(problem: Problem, completion: Completion, prompt_estimate: int, reply_estimate: int) -> Spend:
    usage = completion.usage
    if not usage or not usage.prompt_tokens:
        return Spend(1, prompt_estimate, reply_estimate)
    if 1000 < usage.prompt_tokens < prompt_estimate * 2 // 3:
        problem.add_note("the model server seems to truncate prompts; raise its context size")
    return Spend(1, usage.prompt_tokens, usage.completion_tokens)
