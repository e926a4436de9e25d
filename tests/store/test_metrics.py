import random
from dataclasses import replace
from itertools import combinations
from statistics import mean

import pytest
from pytest import approx

from tests.store.history import (
    PROOF,
    RUN,
    make_attempt,
    make_model_search,
    make_proved_outcome,
    make_refuted_search,
    make_rule_search,
    make_started_event,
    record_events,
)
from verulaw.events import Outcome, Spend, Stage, Status
from verulaw.proof.votes import compute_answer_scores
from verulaw.store.metrics import Mean, RuleYield, compute_metrics
from verulaw.store.reader import open_read_session
from verulaw.store.tallies import estimate_pass_at_k


def record_and_measure(db, *events, run=None):
    record_events(db, RUN, *events)
    with open_read_session(db) as session:
        return compute_metrics(session, run)


def make_sample(clause, correct, target="a", **fields):
    return make_attempt(target, clause, correct, call_id="call", **fields)


def make_open_search(*attempts):
    target = attempts[0].target_id
    return [make_started_event(target), *attempts, Outcome(target, "f", Status.OPEN)]


def get_mean_values(means):
    return {name: metric.value for name, metric in means.items()}


@pytest.mark.parametrize("n", range(1, 8))
def test_pass_at_k_is_the_mean_over_all_draws(n):
    for correct in range(n + 1):
        for k in range(1, n + 1):
            draws = combinations([True] * correct + [False] * (n - correct), k)
            assert estimate_pass_at_k(n, correct, k) == approx(mean(map(any, draws)))


def test_answer_scores():
    samples = [("a", 0.25), ("b", 1.0), ("a", None)]
    assert compute_answer_scores(samples) == {"a": 2.25, "b": 2}
    assert compute_answer_scores(samples, alpha=0) == {"a": 2, "b": 1}
    assert compute_answer_scores(samples, alpha=4) == {"a": 3, "b": 5}


def test_each_method_picks_its_own_answer(db):
    popular = [make_sample("popular", False, belief=0.0, score=1) for _ in range(3)]
    trusted = [make_sample("trusted", True, belief=0.8, score=2) for _ in range(2)]
    all_incorrect = make_open_search(make_sample("wrong", False, "b", belief=0.5))
    metrics = record_and_measure(
        db, *make_open_search(*popular, *trusted, make_sample("lucky", False, belief=0.9, score=0)), *all_incorrect
    )
    assert get_mean_values(metrics.selection) == approx(
        {"random": 2 / 6, "majority": 0, "best-of-N": 0, "weighted": 1, "as ranked": 1}
    )
    assert {metric.count for metric in metrics.selection.values()} == {1}


def test_a_tie_is_not_broken_by_order_and_rounds_are_separate_pools(db):
    metrics = record_and_measure(
        db,
        *make_open_search(make_sample("right", True), make_sample("wrong", False), make_sample("later", True, round=1)),
    )
    assert metrics.selection == {"random": Mean(0.75, 2), "majority": Mean(0.75, 2)}
    assert [(row.k, row.raw) for row in metrics.pass_at_k] == [(1, 0.5), (2, 1)]
    assert metrics.judge is None


def test_repair_credits_its_ancestor_and_a_merge_credits_no_single_sample(db):
    repaired = make_open_search(
        make_sample("x", False, id="x"),
        make_sample("y", False),
        make_sample("x2", False, id="x2", parent_id="x", round=1),
        make_attempt("a", "x3", True, parent_id="x2"),
    )
    merged = make_open_search(
        make_sample("z", False, "b", id="z"), make_attempt("b", "all", True, origin="merge", parent_id="z")
    )
    metrics = record_and_measure(db, *repaired, *merged)
    assert [(row.k, row.raw, row.repaired, row.targets) for row in metrics.pass_at_k] == [(1, 0, 0.25, 2), (2, 0, 1, 1)]
    assert list(get_mean_values(metrics.solved).values()) == [0, 0.5, 1]


def test_a_duplicate_shares_its_verdict_and_unchecked_samples_are_counted(db):
    cheat = make_sample("same", True, stage=Stage.GUARD)
    metrics = record_and_measure(
        db, *make_open_search(make_sample("same", True), make_sample("same", None), make_sample("other", None), cheat)
    )
    assert (metrics.pass_at_k[0].raw, metrics.samples, metrics.unchecked_samples) == (0.5, 4, 1)


def test_the_judge_is_scored_as_by_direct_counting(db):
    rng = random.Random(0)
    judged = [(belief, rng.random() < belief) for belief in [0, 0.5, 1, *(rng.random() for _ in range(97))]]
    searches = [
        make_open_search(make_sample("x", correct, str(n), belief=belief)) for n, (belief, correct) in enumerate(judged)
    ]
    judge = record_and_measure(db, *(event for events in searches for event in events)).judge
    precision = mean(correct for belief, correct in judged if belief >= 0.5)
    recall = mean(belief >= 0.5 for belief, correct in judged if correct)
    assert judge.accuracy == approx(mean((belief >= 0.5) == correct for belief, correct in judged))
    assert judge.f1 == approx(2 * precision * recall / (precision + recall))
    assert judge.brier == approx(mean((belief - correct) ** 2 for belief, correct in judged))
    bins = [[pair for pair in judged if min(int(pair[0] * 10), 9) == index] for index in range(10)]
    assert [bin_.count for bin_ in judge.calibration] == list(map(len, bins))
    assert judge.calibration_error == approx(sum(abs(sum(b - c for b, c in pairs)) for pairs in bins) / 100)


def test_a_rule_serves_a_target_once_however_often_it_is_proved(db):
    record_events(db, RUN, *make_rule_search("a", "one"))
    metrics = record_and_measure(
        db, *make_rule_search("b", "one"), make_started_event("c", "two"), make_proved_outcome("c", PROOF[:1])
    )
    assert metrics.rules == [RuleYield("counter bounds", 2, 5), RuleYield("lemma", 1, 4)]


def test_rule_times_add_up_over_searches_and_include_rules_that_served_none(db):
    first = replace(make_proved_outcome("a", PROOF[:1]), rule_seconds={"counter bounds": 0.5, "unused": 2})
    second = Outcome("b", "two", Status.OPEN, rule_seconds={"counter bounds": 0.25})
    metrics = record_and_measure(db, make_started_event("a", "one"), first, make_started_event("b", "two"), second)
    assert metrics.rules == [RuleYield("counter bounds", 1, 1, 2, 0.75), RuleYield("unused", 0, 0, 1, 2)]


def test_totals_of_one_run(db):
    record_events(db, RUN, *make_model_search("z"))
    metrics = record_and_measure(
        db, *make_rule_search("a"), *make_model_search("b"), *make_refuted_search("c"), make_started_event("d"), run=2
    )
    assert metrics.targets == {"proved": 2, "refuted": 1, "interrupted": 1}
    assert (metrics.seconds, metrics.verus_runs, metrics.spend, metrics.samples) == (15, 11, Spend(2, 910, 65), 4)
    assert (metrics.timing.median, metrics.timing.p90, metrics.timing.curve) == (3, 4.5, [(1.5, 1), (4.5, 2)])
