"""A conversation with a model: its lookups are answered at once, and it pauses at each proof attempt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from verulaw.generators.llm.client import Client, Message, Reply, Request
from verulaw.generators.llm.replies import strip_reasoning
from verulaw.generators.llm.tools import ToolDispatcher, get_proof_argument, parse_text_commands
from verulaw.generators.protocol import Problem
from verulaw.limits import LIMITS


@dataclass(frozen=True)
class Conversation:
    """A conversation that ends with the proof attempt `code`, and waits for the feedback on it."""

    request: Request  # its messages are the whole history
    reply: Reply
    code: str
    tool_call_id: str | None = None  # set if the attempt is a call of `try_proof`

    def build_next_request(self, feedback: str, count: int, reply_tokens: int) -> Request:
        role = {"role": "user"} if self.tool_call_id is None else {"role": "tool", "tool_call_id": self.tool_call_id}
        request = _append_messages(self.request, [{**role, "content": feedback}])
        return replace(request, purpose="repair", count=count, reply_tokens=reply_tokens)


async def run_until_attempt(client: Client, problem: Problem, request: Request, reply: Reply) -> Conversation:
    """Answer the lookups in `reply` and in the following replies, until one attempts a proof. Raises ModelError."""
    tools = ToolDispatcher(problem)
    for turns_left in reversed(range(LIMITS.model_tool_turn_count)):
        message = reply.choice.message
        calls, text = message.tool_calls or [], strip_reasoning(message.content)
        attempt = next((call for call in reversed(calls) if get_proof_argument(call.function) is not None), None)
        results: list[Message] = [
            {"role": "tool", "tool_call_id": call.id, "content": tools.run_tool(call.function)}
            for call in calls
            if call is not attempt
        ]
        if client.settings.tools and not calls and (commands := parse_text_commands(text)):
            results = [{"role": "user", "content": "\n\n".join(map(tools.run_tool, commands))}]
        content = text if text or calls else "(no answer)"  # some servers reject an empty message
        request = _append_messages(request, [{**message.to_message(), "content": content}, *results])
        if attempt:
            return Conversation(request, reply, get_proof_argument(attempt.function) or "", attempt.id)
        if not results or not turns_left:
            break
        [reply] = await client.request_replies(problem, replace(request, count=1))
    return Conversation(request, reply, reply.choice.message.content)


def _append_messages(request: Request, messages: Sequence[Message]) -> Request:
    return replace(request, messages=[*request.messages, *messages])
