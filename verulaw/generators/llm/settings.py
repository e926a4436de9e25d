"""The `[model]` settings, and the endpoint that they select."""

import os
from dataclasses import dataclass, field, replace
from math import isfinite
from pathlib import Path
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

from verulaw.errors import BadInput
from verulaw.limits import LIMITS
from verulaw.proof.votes import DEFAULT_ALPHA

OPENAI_URL = "https://api.openai.com/v1"


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The `[model]` table."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    name: str | None = None
    base_url: str | None = None
    max_tokens: int | None = None  # for the whole command, prompts and replies together; see `token_limit`
    max_calls: int | None = None
    samples: int = 4  # per round: two strategies with two samples each are the fewest that give a vote
    rounds: int = 8  # per target: two cycles of the schedule, so that a run without limits terminates
    reply_tokens: int = 4096  # enough for a function of 200 lines; doubled when replies are truncated
    request_timeout: float = 240  # reasoning models take minutes
    alpha: float = DEFAULT_ALPHA
    tools: bool = True

    def __post_init__(self) -> None:
        for name in ("max_tokens", "max_calls", "alpha"):
            if (value := getattr(self, name)) is not None and not (isfinite(value) and value >= 0):
                raise BadInput(f"{name} must be 0 or more, not {value}")
        for name in ("samples", "rounds", "reply_tokens", "request_timeout"):
            if not getattr(self, name) > 0:
                raise BadInput(f"{name} must be above 0, not {getattr(self, name)}")
        if self.samples > LIMITS.max_round_samples:
            raise BadInput(f"samples must be at most {LIMITS.max_round_samples}, not {self.samples}")
        if self.name is not None and (not self.name.strip() or self.name.startswith("-")):
            raise BadInput(f"{self.name!r} is not the name of a model")

    @property
    def uses_private_server(self) -> bool:
        """Whether `name` is a Hugging Face name or a directory, with no server given."""
        return not self.base_url and "/" in (self.name or "")

    @property
    def token_limit(self) -> int | None:
        """`max_tokens`; by default, unlimited only for a private server or a loopback server that is sent no key."""
        if self.max_tokens is not None or self.uses_private_server:
            return self.max_tokens
        is_free = is_loopback_url(self.base_url or OPENAI_URL) and not os.environ.get("OPENAI_API_KEY")
        return None if is_free else LIMITS.hosted_token_count

    def resolve_directory(self, is_option: bool) -> Self:
        """Make `name` absolute if it names a model directory.

        A name from the environment or the user's file must be spelled as a path: it is used in every checkout, and a
        directory there must not shadow it.
        """
        if self.base_url or not self.name or not (is_option or self.name.startswith((".", "~"))):
            return self
        directory = Path(os.path.expanduser(self.name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
        return replace(self, name=str(directory.absolute())) if (directory / "config.json").is_file() else self

    def divide_limits(self, process_count: int) -> Self:
        """Return the settings for one of `process_count` processes, which do not share a budget."""
        if process_count > 1 and self.uses_private_server:
            raise BadInput("a private vLLM server serves one process; use --jobs 1, or start it and pass --base-url")
        calls, tokens = (limit and limit // process_count for limit in (self.max_calls, self.token_limit))
        return replace(self, max_calls=calls, max_tokens=tokens)


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    key: str = field(default="", repr=False)
    trusted: bool = False  # whether the user's OPENAI_* variables are meant for this server

    def __str__(self) -> str:
        """The URL without its user information and query, which can hold a secret."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def redact_secrets(self, text: str) -> str:
        """Remove the secrets that the server may have echoed in `text`. Keys as short as `EMPTY` are placeholders."""
        parts = urlsplit(self.url)
        for secret in (self.key, parts.password, *(pair.partition("=")[2] for pair in parts.query.split("&"))):
            if secret and len(secret) >= 8:
                text = text.replace(secret, "[key]")
        return text


def resolve_endpoint(settings: ModelSettings) -> Endpoint | None:
    """Return the server of the named model, or None if a private server must be started."""
    assert settings.name
    if settings.uses_private_server:
        return None
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise BadInput("OPENAI_API_KEY contains characters that are not printable ASCII")
    if not (key or settings.base_url):
        raise BadInput(f"set OPENAI_API_KEY to use {settings.name} at {OPENAI_URL}, or name a server with --base-url")
    if not _get_hostname(url := settings.base_url or OPENAI_URL):
        raise BadInput("the base URL must look like http://localhost:8000/v1")
    return Endpoint(url, key, trusted=True)


def format_request_notice(settings: ModelSettings, endpoint: Endpoint) -> str:
    """Return the line for stderr that names the host before the first request."""
    limit = "" if settings.token_limit is None else f" (at most {settings.token_limit:,} tokens; see --max-tokens)"
    return f"sending source to {settings.name} at {endpoint}{limit}"


def is_loopback_url(url: str) -> bool:
    return _get_hostname(url) in ("localhost", "127.0.0.1", "::1")


def _get_hostname(url: str) -> str | None:
    """Return None unless `url` is a valid HTTP or HTTPS URL."""
    try:
        parts = urlsplit(url)
        return parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 and url.isprintable() else None
    except ValueError:
        return None
