"""Which earlier answers carry over to another check, and which branches of a query a check can skip."""

import pytest

from verulaw.smt.history import CheckHistory
from verulaw.smt.query_log import Query
from verulaw.smt.session import Answer


@pytest.mark.parametrize(
    ("earlier", "premises", "rlimit", "is_implied"),
    [
        (Answer.HOLDS, "abc", 1, True),
        (Answer.HOLDS, "a", 100, False),
        (Answer.FAILS, "a", 1000, True),
        (Answer.FAILS, "abc", 100, False),
        (Answer.UNKNOWN, "ab", 100, True),
        (Answer.UNKNOWN, "ab", 101, False),
        (Answer.UNKNOWN, "a", 100, False),
    ],
)
def test_an_answer_carries_over_only_where_it_is_implied(earlier, premises, rlimit, is_implied):
    history = CheckHistory()
    history.record_answer("claim", frozenset("ab"), 100, earlier)
    assert history.find_answer("claim", frozenset(premises), rlimit) is (earlier if is_implied else None)
    assert history.find_answer("other claim", frozenset(premises), rlimit) is None


def test_a_join_has_the_labels_of_its_branches_unless_one_breaks():
    breaking = "(or (and (=> c %%break_label%%loop%1) (=> (not c) %%switch_label%%0)) (and (not %%switch_label%%0) p))"
    branches = "(and (=> c (and (=> %%location_label%%0 p) %%switch_label%%1)) (=> (not c) %%switch_label%%1))"
    text = f"(or {branches} (and (not %%switch_label%%1) (and (=> %%location_label%%1 q) {breaking})))"
    assert Query(0, "", text, (), {}).branch_exits == {"%%switch_label%%1": {"%%location_label%%0"}}
