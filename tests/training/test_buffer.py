from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verulaw.training.buffer import JudgingCase, ReplayBuffer, compute_stake


def make_group(*outcomes):
    return [([{"role": "user", "content": str(index)}], correct) for index, correct in enumerate(outcomes)]


def test_a_rare_outcome_has_the_highest_reward_and_a_wrong_verdict_none():
    buffer = ReplayBuffer(60)
    buffer.add_group(1, make_group(True, *[False] * 7))
    success, failure = buffer.cases[:2]
    assert [success.compute_reward(reply) for reply in ("Yes", "No", "", "Perhaps")] == [2 * 7 / 8, 0, 0, 0]
    assert [failure.compute_reward(reply) for reply in ("Yes", "**No.**", "<think>no")] == [0, 2 * 1 / 8, 0]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.booleans(), min_size=2, max_size=16))
def test_always_yes_earns_as_much_as_always_no(outcomes):
    cases = [JudgingCase(1, [], outcome, compute_stake(outcome, outcomes)) for outcome in outcomes]
    assert sum(case.compute_reward("Yes") for case in cases) == pytest.approx(
        sum(case.compute_reward("No") for case in cases)
    )


def test_only_the_last_steps_are_kept():
    buffer = ReplayBuffer(3)
    for step in range(1, 6):
        buffer.add_group(step, make_group(True, False))
    assert sorted(case.step for case in buffer.sample_cases(6, 100, Random(0))) == [3, 3, 4, 4, 5, 5]
    assert len(buffer.cases) == 6
    assert len(buffer.sample_cases(6, 2, Random(0))) == 2


def test_a_reply_with_nothing_to_judge_still_counts_as_incorrect():
    buffer = ReplayBuffer(3)
    buffer.add_group(1, [*make_group(True), (None, False), (None, False), (None, False)])
    buffer.add_group(1, make_group(False, False))
    assert [(case.correct, case.stake) for case in buffer.cases] == [(True, 1.5)]
