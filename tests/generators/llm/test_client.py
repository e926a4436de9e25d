import random
import socket
import threading
from functools import partial

import anyio
import pytest

from benchmarks.loopback import build_completion
from tests.generators.llm.problems import make_error_response, make_problem
from verulaw.events import Spend
from verulaw.generators.llm.budget import Budget, ModelError, ModelExhausted
from verulaw.generators.llm.client import Client, ContextOverflow, Request, gather_results
from verulaw.generators.llm.health import check_model_health
from verulaw.generators.llm.settings import Endpoint, ModelSettings
from verulaw.generators.llm.tools import TOOLS
from verulaw.generators.llm.transport import Transport
from verulaw.limits import LIMITS

pytestmark = pytest.mark.anyio
HELLO = [{"role": "user", "content": "hello"}]
REQUEST = Request("test", HELLO, 1000)
KEY = "sk-not-a-real-key-123"


def get_texts(replies):
    return [reply.choice.message.content for reply in replies]


async def test_call_is_recorded_with_reported_usage(start_server):
    fixture = await start_server(
        lambda body: build_completion("a", "b", usage={"prompt_tokens": 7, "completion_tokens": 3})
    )
    replies = await fixture.client.request_replies(fixture.problem, Request("test", HELLO, 1000, count=2))
    [call] = fixture.events
    assert get_texts(replies) == ["a", "b"] and {reply.call_id for reply in replies} == {call.id}
    assert call.spend == Spend(1, 7, 3) and "hello" in call.prompt


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("temperature", 400, "Unsupported value: 'temperature' does not support 0 with this model"),
        ("max_tokens", 400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
        ("n", 400, "n must be 1"),
        ("logprobs", 403, "You are not allowed to request logprobs from this model"),
        ("tools", 400, '"auto" tool choice requires --enable-auto-tool-choice'),
    ],
)
async def test_rejected_parameter_is_not_sent_again(start_server, name, status, message):
    fixture = await start_server(
        lambda body: make_error_response(message, status) if name in body else build_completion(*"x" * body.get("n", 1))
    )
    for _ in range(2):
        assert (
            len(await fixture.client.request_replies(fixture.problem, Request("test", HELLO, 1000, 0, 2, True, TOOLS)))
            == 2
        )
    assert [name in body for body in fixture.server.requests].count(True) == 1
    assert fixture.client.rejected_parameters == {name} and len(fixture.events) == len(fixture.server.requests) - 1


@pytest.mark.parametrize(("counted", "noted"), [(2048, True), (5000, False)])
async def test_silent_prompt_truncation_is_noted(start_server, counted, noted):
    fixture = await start_server(
        lambda body: build_completion("x", usage={"prompt_tokens": counted, "completion_tokens": 1})
    )
    await fixture.client.request_replies(
        fixture.problem, Request("test", [{"role": "user", "content": "word " * 4000}], 1000)
    )
    assert any("raise its context size" in note for note in fixture.problem.notes) == noted


async def test_missing_samples_are_requested_if_n_is_ignored(start_server):
    fixture = await start_server(lambda body: build_completion("x"))
    assert len(await fixture.client.request_replies(fixture.problem, Request("test", HELLO, 1000, count=3))) == 3


@pytest.mark.parametrize(
    "reason",
    [
        "max_tokens is too large: this model supports at most 300 completion tokens",
        "max_tokens=1000 cannot be greater than max_model_len=300.",
    ],
)
async def test_reply_limit_is_halved_until_accepted(start_server, reason):
    too_large = make_error_response(reason)
    fixture = await start_server(lambda body: too_large if body["max_tokens"] > 300 else build_completion("x"))
    await fixture.client.request_replies(fixture.problem, REQUEST)
    assert [body["max_tokens"] for body in fixture.server.requests] == [1000, 500, 250]


async def test_rate_limit_is_retried(start_server):
    answers = iter([make_error_response("slow down", 429), make_error_response("busy", 503), build_completion("x")])
    fixture = await start_server(lambda body: next(answers))
    assert get_texts(await fixture.client.request_replies(fixture.problem, REQUEST)) == ["x"]


async def test_context_overflow_is_recognised(start_server):
    fixture = await start_server(lambda body: make_error_response("This model's maximum context length is 2048 tokens"))
    with pytest.raises(ContextOverflow):
        await fixture.client.request_replies(fixture.problem, REQUEST)


@pytest.mark.parametrize("body", ["<html>", "{}", "null", '{"choices": []}', '{"choices": [{"message": 3}]}'])
async def test_invalid_responses_disable_server(start_server, body):
    fixture = await start_server(lambda _: (200, body, {}))
    errors = [
        (await gather_results([partial(fixture.client.request_replies, fixture.problem, REQUEST)]))[0]
        for _ in range(LIMITS.consecutive_failure_count + 2)
    ]
    assert "not a chat completion" in str(errors[0]) and isinstance(errors[-1], ModelExhausted)
    assert len(fixture.server.requests) == LIMITS.consecutive_failure_count


async def test_null_and_listed_content_is_text(start_server):
    parts = [{"type": "thinking"}, {"type": "text", "text": "x"}]
    fixture = await start_server(
        lambda body: build_completion({"message": {"content": None}}, {"message": {"content": parts}})
    )
    assert get_texts(await fixture.client.request_replies(fixture.problem, Request("test", HELLO, 1000, count=2))) == [
        "",
        "x",
    ]


async def test_timed_out_request_is_counted(start_server):
    release = threading.Event()
    fixture = await start_server(lambda body: release.wait(10) and build_completion("x"), request_timeout=0.2)
    with pytest.raises(ModelError, match="gave no reply in"):
        await fixture.client.request_replies(fixture.problem, REQUEST)
    release.set()
    assert [event.spend.calls for event in fixture.events] == [1]


async def test_unreachable_server_is_fatal():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = Endpoint(f"http://user:a-long-password@127.0.0.1:{closed.getsockname()[1]}/v1")
        client = Client(ModelSettings(name="m"), endpoint)
        client._transport = Transport(endpoint, retries=0)
        with pytest.raises(ModelExhausted, match=r"at http://127.0.0.1:\d+/v1 cannot be reached"):
            await client.request_replies(make_problem(), REQUEST)
        await client.aclose()


async def test_an_echoed_key_reaches_no_message_or_record(start_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    answers = iter([build_completion(f"you sent {KEY}"), make_error_response(f"Incorrect API key: {KEY}", 401)])
    fixture = await start_server(lambda body: next(answers))
    replies = await fixture.client.request_replies(fixture.problem, REQUEST)
    with pytest.raises(ModelExhausted, match="401") as caught:
        await fixture.client.request_replies(fixture.problem, REQUEST)
    assert fixture.server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert KEY not in repr((replies, fixture.events, caught.value, fixture.client.endpoint))


async def test_untrusted_endpoint_receives_no_credential(start_server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"x-api-key: {KEY}")
    fixture = await start_server(lambda body: build_completion("x"))
    fixture.client.endpoint = Endpoint(fixture.server.url)
    assert get_texts(await fixture.client.request_replies(fixture.problem, REQUEST)) == ["x"]
    assert KEY not in repr(fixture.server.headers)


async def test_host_is_named_once_before_first_request(start_server, capsys):
    notices = []
    fixture = await start_server(lambda body: notices.append(capsys.readouterr().err) or build_completion("x"))
    for _ in range(2):
        await fixture.client.request_replies(fixture.problem, REQUEST)
    assert f"sending source to m at {fixture.server.url}\n" in notices[0] and "sending" not in notices[1]


async def test_redirects_are_not_followed(start_server):
    other = await start_server(lambda body: build_completion("x"))
    fixture = await start_server(lambda body: (307, "", {"location": f"{other.server.url}/chat/completions"}))
    with pytest.raises(ModelExhausted, match="307"):
        await fixture.client.request_replies(fixture.problem, REQUEST)
    assert not other.server.requests


async def test_call_limit_holds_for_concurrent_requests(start_server):
    fixture = await start_server(lambda body: build_completion("x"), max_calls=3)
    results = await gather_results([partial(fixture.client.request_replies, fixture.problem, REQUEST)] * 8)
    assert len(fixture.server.requests) == 3 and sum(isinstance(result, ModelExhausted) for result in results) == 5


@pytest.mark.parametrize("seed", range(20))
async def test_token_limit_holds_for_any_request_order(seed):
    generator, spent = random.Random(seed), []
    limit = generator.randrange(2_000, 20_000)
    budget = Budget(None, limit)

    async def send_request():
        prompt, replies = generator.randrange(1, 1000), generator.randrange(1, 4)
        async with budget.reserve_tokens(prompt, 2000, replies) as reservation:
            for _ in range(generator.randrange(5)):
                await anyio.lowlevel.checkpoint()
            reservation.tokens = generator.randint(1, prompt + replies * reservation.reply_tokens)
            spent.append(reservation.tokens)

    await gather_results([send_request] * 60)
    assert limit - 1800 < sum(spent) <= limit


@pytest.mark.parametrize(("chat_status", "problem_count"), [(400, 0), (401, 1)])
async def test_doctor_confirms_refused_key_at_chat_endpoint(start_server, chat_status, problem_count):
    fixture = await start_server(lambda body: make_error_response("no", chat_status if body else 401))
    _, problems = await check_model_health(fixture.client.settings)
    assert len(problems) == problem_count and fixture.server.requests[-1]["messages"] == []
