"""The parts of a chat completion that are read. Servers omit unsupported fields, or set them to null."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_validator


class _PassthroughModel(BaseModel):
    """Keeps unknown fields: some servers need them echoed, to resume reasoning after a tool call."""

    model_config = ConfigDict(extra="allow")


class FunctionCall(_PassthroughModel):
    name: str
    arguments: str = "{}"


class ToolCall(_PassthroughModel):
    id: str = ""
    type: str = "function"
    function: FunctionCall


class AssistantMessage(BaseModel):
    content: str = ""
    tool_calls: list[ToolCall] | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _flatten_content(cls, content: object) -> object:
        if isinstance(content, list):
            return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
        return content or ""

    def to_message(self) -> dict[str, Any]:
        calls = {"tool_calls": [call.model_dump() for call in self.tool_calls]} if self.tool_calls else {}
        return {"role": "assistant", "content": self.content, **calls}


class Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: list["Token"] | None = None


class Logprobs(BaseModel):
    content: list[Token] | None = None


class Choice(BaseModel):
    message: AssistantMessage
    finish_reason: str | None = None
    logprobs: Logprobs | None = None

    @property
    def is_truncated(self) -> bool:
        return self.finish_reason == "length"


class Usage(BaseModel):
    prompt_tokens: NonNegativeInt = 0
    completion_tokens: NonNegativeInt = 0


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    usage: Usage | None = None
