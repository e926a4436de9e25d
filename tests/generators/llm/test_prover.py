"""The whole search, with the real Verus and a server on loopback."""

import json
import threading
from itertools import count, pairwise

import pytest
from click.testing import CliRunner

from benchmarks.loopback import build_completion, prove_by_model, serve_completions, wrap_in_code_block
from tests.generators.llm.problems import BOUNDS, CONTENT, format_zeros, make_error_response, wrap_in_file
from verulaw.bench.tasks import Task
from verulaw.cli import main
from verulaw.events import Attempt, ModelCall, Status
from verulaw.search.session import Session
from verus_runner import Verdict

pytestmark = [pytest.mark.verus, pytest.mark.anyio]


async def run_search(runner, answer_request, **settings):
    events, selection = [], Task("", {"lib.rs": wrap_in_file(format_zeros()).encode()}, "lib.rs").load_selection(())
    with serve_completions(answer_request) as server:
        report = await prove_by_model(selection, Session(runner, events.append), server.url, **settings)
    [outcome] = report.outcomes
    return outcome, events, server.requests


async def test_two_wrong_samples_merge_into_proof_without_assumptions(runner):
    first = format_zeros(*BOUNDS, "i < 3").replace("push(0)", "push(7)")
    second = format_zeros(CONTENT).replace("i += 1;", "i += 1; assume(false);")
    outcome, events, _ = await run_search(
        runner, lambda body: build_completion(wrap_in_code_block(first), second), samples=2, alpha=0
    )
    assert outcome.status is Status.PROVED and outcome.spend.calls == 1
    assert not any(word in outcome.diff for word in ("assume", "push(7)", "i < 3"))
    assert [event.verdict for event in events if isinstance(event, Attempt) and event.call_id] == [Verdict.FAILED] * 2


def build_tool_calls(*calls):
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    return build_completion({"message": {"tool_calls": [{"id": f["name"], "function": f} for f in functions]}})


async def test_repair_continues_conversation_with_reply_as_written(runner):
    replies = iter(
        [
            build_completion("look_up: Seq::take"),
            build_completion(format_zeros(*BOUNDS, "made@.subrang(0, 0).len() == 0")),
            build_tool_calls(("try_proof", {"code": format_zeros(*BOUNDS, "i < 1")}), ("shell", {})),
            build_tool_calls(("try_proof", {"code": format_zeros(*BOUNDS, CONTENT)})),
        ]
    )
    outcome, events, requests = await run_search(runner, lambda body: next(replies), samples=1)
    assert outcome.status is Status.PROVED and all("tools" in body for body in requests)
    assert all(new["messages"][: len(old["messages"])] == old["messages"] for old, new in pairwise(requests))
    _, definition, first, second = (body["messages"][-1] for body in requests)
    assert "Seq::take" in definition["content"]
    assert "made@.subrang(0, 0).len() == 0," in first["content"] and "fn Seq::subrange(" in first["content"]
    assert second["tool_call_id"] == "try_proof" and "    i < 1," in second["content"]
    assert "invariant not satisfied" in second["content"]
    assert "`i < 1`: it is false after iteration 1, with i = 1" in second["content"]
    samples = [event for event in events if isinstance(event, Attempt) and event.call_id]
    assert [bool(sample.diagnostics) for sample in samples] == [True, True, False]


SHARED_LEMMA = """spec fn total(n: nat) -> nat decreases n { if n == 0 { 0 } else { total((n - 1) as nat) + 2 } }
proof fn first(n: nat) ensures total(n) >= n { BODY }
proof fn second(n: nat) ensures total(n) % 2 == 0 { BODY }
"""
LEMMA = """// The closed form.
proof fn lemma_total(n: nat)
    ensures total(n) == 2 * n,
    decreases n,
{
    if n > 0 {
        lemma_total((n - 1) as nat);
    }
}
"""
BODY = """
    let ghost half = n / 2;
    assert(half <= n);
    // Both goals follow from it.
    lemma_total(
        n,
    );
"""


async def test_shared_lemma_is_added_once_with_its_comments(runner):
    reply = wrap_in_code_block(LEMMA + SHARED_LEMMA.replace("BODY", BODY))
    selection = Task("", {"lib.rs": wrap_in_file(SHARED_LEMMA.replace("BODY", "")).encode()}, "lib.rs").load_selection(
        ()
    )
    with serve_completions(lambda body: build_completion(reply)) as server:
        report = await prove_by_model(selection, Session(runner, jobs=2), server.url, False, samples=1, rounds=1)
    assert [outcome.status for outcome in report.outcomes] == [Status.PROVED] * 2
    text = report.changed_files["lib.rs"].decode()
    assert text.count("// The closed form.\nproof fn lemma_total") == text.count("fn lemma_total") == 1
    assert text.count(BODY[BODY.index("    //") :]) == 2 and "half" not in text


async def test_first_verified_reply_cancels_slower_requests(runner):
    released, request_numbers = threading.Event(), count()

    def answer_request(body):
        if next(request_numbers):
            released.wait(100)
        return build_completion(*[format_zeros(*BOUNDS, CONTENT)] * 2)

    try:
        outcome, events, _ = await run_search(runner, answer_request, samples=4)
    finally:
        released.set()
    assert outcome.status is Status.PROVED
    assert sorted("cancelled" in event.reply for event in events if isinstance(event, ModelCall)) == [False, True]


async def test_overflowing_prompt_is_shortened(runner):
    def answer_request(body):
        return (
            make_error_response("exceeds the context size")
            if "An example" in str(body)
            else make_error_response("gone", 404)
        )

    outcome, events, requests = await run_search(runner, answer_request, samples=1)
    assert outcome.status is Status.OPEN and outcome.open and "answered 404: gone" in outcome.notes[0]
    assert len(str(requests[-1])) < len(str(requests[0])) and not any(isinstance(event, ModelCall) for event in events)


def test_the_command_keeps_the_key_out_of_its_output_and_database(tmp_path, monkeypatch, user_file):
    key = "sk-not-a-real-key-123"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    (tmp_path / "lib.rs").write_text(wrap_in_file("proof fn wrong(x: int) ensures x > 0 { }\n"))
    user_file.write_text('runner = "local"\n[model]\nname = "m"\nsamples = 1')
    with serve_completions(lambda body: build_completion(f"Your key is {key}")) as server:
        arguments = ["prove", str(tmp_path / "lib.rs"), "--base-url", server.url, "--db", str(tmp_path / "r.db")]
        result = CliRunner().invoke(main, [*arguments, "--max-calls", "1", "--json"])
    assert result.exit_code == 1, result.output
    assert len(server.requests) == 1 and "limit of 1 model calls" in result.output
    assert f"sending source to m at {server.url} (at most 1,000,000 tokens" in result.stderr
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("r.db*"))
    assert key not in result.output and key.encode() not in stored


async def test_rules_complete_a_failing_lemma_and_a_missing_invariant_of_a_reply(runner):
    spec = "spec fn total(n: nat) -> nat decreases n { if n == 0 { 0 } else { total((n - 1) as nat) + 2 } }\n"
    target = """fn double(n: u32) -> (sum: u32) requires n < 99 ensures sum == total(n as nat) {
    let (mut i, mut sum) = (0u32, 0u32);
    while i < n INVARIANT { i += 1; sum += 2; }
    CALL
    sum
}
"""
    lemma = "proof fn lemma_total(n: nat) ensures total(n) == 2 * n {}\n"
    task = spec + target.replace("INVARIANT", "").replace("CALL", "")
    reply = lemma + target.replace("INVARIANT", "invariant sum == 2 * i, n < 99, decreases n - i")
    reply = reply.replace("CALL", "proof { lemma_total(n as nat); }")
    selection = Task("", {"lib.rs": wrap_in_file(task).encode()}, "lib.rs").load_selection(())
    with serve_completions(lambda body: build_completion(wrap_in_code_block(reply))) as server:
        report = await prove_by_model(selection, Session(runner), server.url, False, True, samples=1, rounds=1)
    assert report.is_complete
    assert "lemma_total(" in report.outcomes[0].diff and "i <= n" in report.outcomes[0].diff
