from itertools import cycle
from math import log

import pytest

from benchmarks.loopback import build_completion
from tests.generators.llm.problems import make_error_response
from verulaw.events import ReviewLine
from verulaw.generators.llm.judge import Judge
from verulaw.limits import LIMITS

pytestmark = pytest.mark.anyio
GOOD, BAD = ([ReviewLine("loop 1 entry", (clause,))] for clause in ("good_clause", "bad_clause"))
SLOW_CHECK = 60


def get_prompt(body):
    return body["messages"][1]["content"]


def make_logprob_completion(**probabilities):
    options = [{"token": f" {word}", "logprob": log(probability)} for word, probability in probabilities.items()]
    tokens = [{"token": "**", "logprob": 0}, {**options[0], "top_logprobs": options}]
    return build_completion({"message": {"content": f"**{next(iter(probabilities))}"}, "logprobs": {"content": tokens}})


def judge_by_clause(body):
    return (
        make_logprob_completion(Yes=0.6, yes=0.12, No=0.08)
        if "good_clause" in get_prompt(body)
        else make_logprob_completion(No=0.9, Yes=0.1)
    )


async def test_each_answer_is_judged_once_and_its_samples_add_up(start_server):
    fixture = await start_server(judge_by_clause)
    ranks = await Judge(fixture.client).rank_forms(fixture.problem, [BAD, GOOD, BAD, []], SLOW_CHECK)
    assert [rank.belief for rank in ranks[:3]] == pytest.approx([0.1, 0.9, 0.1])
    assert [rank.score for rank in ranks] == pytest.approx([2.2, 1.9, 2.2, 0])
    assert [event.purpose for event in fixture.events] == ["judge", "judge"]


async def test_a_large_alpha_lets_the_judge_overrule_the_majority(start_server):
    fixture = await start_server(judge_by_clause, alpha=4)
    bad, good, _ = await Judge(fixture.client).rank_forms(fixture.problem, [BAD, GOOD, BAD], SLOW_CHECK)
    assert good.score > bad.score


@pytest.mark.parametrize(("alpha", "seconds"), [(0, SLOW_CHECK), (1, 0.01)])
async def test_votes_rank_if_judging_is_disabled_or_slower_than_checking(start_server, alpha, seconds):
    fixture = await start_server(judge_by_clause, alpha=alpha)
    ranks = await Judge(fixture.client).rank_forms(fixture.problem, [BAD, GOOD, BAD], seconds)
    assert [rank.score for rank in ranks] == [2, 1, 2] and not fixture.server.requests
    assert (await Judge(fixture.client, exhaustive=True).rank_forms(fixture.problem, [GOOD], seconds))[
        0
    ].belief == pytest.approx(0.9)


async def test_without_logprobs_verdicts_are_sampled(start_server):
    words = cycle(["Yes.", "no, it is not", "I checked it all. Yes"])
    fixture = await start_server(lambda body: build_completion(*(next(words) for _ in range(body.get("n", 1)))))
    [rank] = await Judge(fixture.client, exhaustive=True).rank_forms(fixture.problem, [GOOD], 0)
    assert rank.belief == pytest.approx(2 / 3) and "logprobs" in fixture.client.rejected_parameters


async def test_reasoning_model_gets_larger_reply_limit(start_server):
    def answer_request(body):
        cut = {"message": {"content": "<think>Yes, hm"}, "finish_reason": "length"}
        return build_completion(cut if body["max_tokens"] == LIMITS.verdict_tokens else "<think>Yes, hm</think> No")

    fixture = await start_server(answer_request)
    assert (await Judge(fixture.client, exhaustive=True).rank_forms(fixture.problem, [GOOD], 0))[0].belief == 0


async def test_reply_limit_is_raised_after_http_400(start_server):
    too_low = make_error_response(
        "max_tokens or model output limit was reached. Please try again with higher max_tokens."
    )
    fixture = await start_server(lambda body: too_low if body["max_tokens"] < 5000 else make_logprob_completion(Yes=1))
    assert (await Judge(fixture.client, exhaustive=True).rank_forms(fixture.problem, [GOOD], 0))[0].belief == 1
    assert [body["max_tokens"] for body in fixture.server.requests] == [LIMITS.verdict_tokens, 4096, 8192]
    fixture = await start_server(lambda body: too_low)
    assert (await Judge(fixture.client, exhaustive=True).rank_forms(fixture.problem, [GOOD], 0))[0].belief is None
    assert "did not finish a reply within 32768 tokens" in fixture.problem.notes[0]


@pytest.mark.parametrize("forms", [[GOOD, BAD], [BAD, GOOD]])
async def test_tie_is_broken_in_both_orders(start_server, forms):
    def answer_request(body):
        if "First or Second" not in get_prompt(body):
            return make_logprob_completion(Yes=0.5, No=0.5)
        good_first = "first only:  good_clause" in get_prompt(body)  # this judge also has a position bias
        return (
            make_logprob_completion(First=0.9, Second=0.1)
            if good_first
            else make_logprob_completion(First=0.6, Second=0.4)
        )

    fixture = await start_server(answer_request)
    ranks = await Judge(fixture.client).rank_forms(fixture.problem, forms, SLOW_CHECK)
    assert ranks[forms.index(GOOD)].score > ranks[forms.index(BAD)].score
    assert [event.purpose for event in fixture.events].count("compare") == 2


async def test_failed_judge_falls_back_to_votes(start_server):
    fixture = await start_server(lambda body: make_error_response("no such model", 404))
    ranks = await Judge(fixture.client).rank_forms(fixture.problem, [BAD, GOOD, GOOD], SLOW_CHECK)
    assert [(rank.score, rank.belief) for rank in ranks] == [(1, None), (2, None), (2, None)]
