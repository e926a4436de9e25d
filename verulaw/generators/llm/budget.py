"""The call and token limits of one command. A request's worst-case cost is reserved before it is sent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from math import inf

import anyio

from verulaw.limits import LIMITS


class ModelError(Exception):
    """A request failed. The message is shown to the user, and contains no key."""


class ModelExhausted(ModelError):
    """Further requests would fail too: a limit is reached or the server is unusable."""


@dataclass
class TokenReservation:
    reply_tokens: int  # the limit for each reply
    tokens: int  # the request's cost: the worst case, until the server reports its usage
    calls: int = 1


class Budget:
    def __init__(self, calls: int | None, tokens: int | None) -> None:
        self._max_calls, self._max_tokens = calls, tokens
        self._calls_left = inf if calls is None else calls
        self._tokens_left = inf if tokens is None else tokens
        self._in_flight = 0
        self._released = anyio.Event()

    @asynccontextmanager
    async def reserve_tokens(
        self, prompt_tokens: int, reply_tokens: int, reply_count: int
    ) -> AsyncIterator[TokenReservation]:
        """Wait while requests in flight may still release enough tokens for this one. Raises ModelExhausted."""
        while self._in_flight and (
            self._calls_left < 1 or self._tokens_left < prompt_tokens + reply_tokens * reply_count
        ):
            await self._released.wait()
        if self._calls_left < 1:
            raise ModelExhausted(f"the limit of {self._max_calls} model calls is reached")
        allowed_tokens = int(min(reply_tokens, (self._tokens_left - prompt_tokens) / reply_count))
        if allowed_tokens < min(reply_tokens, LIMITS.min_reply_tokens):
            raise ModelExhausted(
                f"another request would exceed the limit of {self._max_tokens} model tokens (--max-tokens)"
            )
        reservation = TokenReservation(allowed_tokens, reserved := prompt_tokens + allowed_tokens * reply_count)
        self._calls_left = self._calls_left - 1
        self._tokens_left = self._tokens_left - reserved
        self._in_flight = self._in_flight + 1
        try:
            yield reservation
        finally:
            self._calls_left += 1 - reservation.calls
            self._tokens_left += reserved - reservation.tokens
            self._in_flight -= 1
            self._released.set()
            self._released = anyio.Event()
