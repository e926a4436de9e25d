"""One target's contribution to the metrics. Every metric is a mean, so a run keeps only totals and counts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from math import comb, isclose
from typing import NamedTuple

from verulaw.events import Attempt, Stage
from verulaw.proof.votes import compute_answer_scores
from verus_runner.model import Verdict

BIN_COUNT = 10  # of the calibration curve; an even number, so that the Yes/No threshold is a bin boundary
MAX_K = 100  # the largest k that papers report


class Metric(StrEnum):
    PASS = "pass@k"  # the bucket is k
    PASS_REPAIRED = "pass@k repaired"
    SOLVED = "solved"  # the bucket is a `Step`
    SELECTION = "selection"  # the bucket is a `Method`
    UNCHECKED = "unchecked"
    BELIEF = "judge belief"  # the bucket is a bin
    CORRECT = "judge correct"
    BRIER = "judge brier"
    RULE_SECONDS = "rule seconds"  # the bucket is a rule id


class Step(StrEnum):
    SAMPLED = "some raw sample"
    REPAIRED = "after repair"
    MERGED = "after merging and repair"


class Method(StrEnum):
    RANDOM = "random"
    MAJORITY = "majority"
    BEST_OF_N = "best-of-N"
    WEIGHTED = "weighted"
    SEARCH = "as ranked"  # by the score that the search recorded


class Sample(NamedTuple):
    """The fields of an attempt that the metrics use."""

    id: str
    answer: str
    correct: bool | None  # None if it was never checked
    pool: int | None  # None unless it is a model's raw sample
    parent: str | None = None  # the attempt that it repairs; None for a merge, which has many
    belief: float | None = None
    score: float | None = None

    @classmethod
    def from_attempt(cls, attempt: Attempt) -> Sample:
        refused = attempt.stage in (Stage.GUARD, Stage.GATE)
        return cls(
            attempt.id,
            answer=attempt.id if attempt.stage is Stage.GUARD else attempt.review_hash or attempt.id,
            correct=False if refused else None if attempt.verdict is None else attempt.verdict is Verdict.VERIFIED,
            pool=attempt.round if attempt.call_id else None,
            parent=None if attempt.origin == "merge" else attempt.parent_id,
            belief=attempt.belief,
            score=attempt.score,
        )


Tally = tuple[Metric, str, float]


def estimate_pass_at_k(n: int, correct: int, k: int) -> float:
    """Return the unbiased probability that `k` of `n` samples, drawn without replacement, include a correct one."""
    return 1 - comb(n - correct, k) / comb(n, k)


def compute_tallies(attempts: Sequence[Sample]) -> Iterator[Tally]:
    """Yield one value for each mean that this target contributes to."""
    verdicts = {sample.answer: sample.correct for sample in attempts if sample.correct is not None}
    attempts = [
        sample._replace(correct=verdicts.get(sample.answer)) if sample.correct is None else sample
        for sample in attempts
    ]
    pools: defaultdict[int, list[Sample]] = defaultdict(list)
    for sample in attempts:
        if sample.pool is not None:
            pools[sample.pool].append(sample)
            yield Metric.UNCHECKED, "", sample.correct is None
    if pools:
        yield from _tally_pass_rates(pools[min(pools)], attempts)
    for pool in pools.values():
        if any(sample.correct for sample in pool):
            yield from _tally_selections(pool)
    yield from _tally_judgements(attempts)


def _tally_pass_rates(pool: Sequence[Sample], attempts: Sequence[Sample]) -> Iterator[Tally]:
    """Only the first pool is drawn independently: later ones have seen its failures."""
    parents = {sample.id: sample.parent for sample in attempts}
    repaired_ids = set()
    for sample in attempts:
        ancestor = sample.id if sample.correct else None
        while ancestor and ancestor not in repaired_ids:
            repaired_ids.add(ancestor)
            ancestor = parents.get(ancestor)
    answers = {sample.answer for sample in attempts if sample.id in repaired_ids}
    raw, repaired = sum(bool(sample.correct) for sample in pool), sum(sample.answer in answers for sample in pool)
    for k in range(1, min(len(pool), MAX_K) + 1):
        yield Metric.PASS, str(k), estimate_pass_at_k(len(pool), raw, k)
        yield Metric.PASS_REPAIRED, str(k), estimate_pass_at_k(len(pool), repaired, k)
    yield Metric.SOLVED, Step.SAMPLED, raw > 0
    yield Metric.SOLVED, Step.REPAIRED, repaired > 0
    yield Metric.SOLVED, Step.MERGED, bool(repaired_ids)


def _tally_selections(pool: Sequence[Sample]) -> Iterator[Tally]:
    votes = [(sample.answer, sample.belief) for sample in pool]
    majority, weighted = compute_answer_scores(votes, alpha=0), compute_answer_scores(votes)
    rankings: dict[Method, list[float | None]] = {
        Method.RANDOM: [0] * len(pool),
        Method.MAJORITY: [majority[sample.answer] for sample in pool],
        Method.SEARCH: [sample.score for sample in pool],
    }
    if any(sample.belief is not None for sample in pool):
        rankings[Method.BEST_OF_N] = [sample.belief for sample in pool]
        rankings[Method.WEIGHTED] = [weighted[sample.answer] for sample in pool]
    for method, scores in rankings.items():
        ranked = [(score, sample) for score, sample in zip(scores, pool, strict=True) if score is not None]
        best = max((score for score, _ in ranked), default=0)
        if top := [bool(sample.correct) for score, sample in ranked if isclose(score, best)]:
            yield Metric.SELECTION, method, sum(top) / len(top)  # the expectation of a uniform tie-break


def _tally_judgements(attempts: Sequence[Sample]) -> Iterator[Tally]:
    """An answer is judged once, however many samples gave it."""
    judged = {
        sample.answer: (sample.belief, sample.correct)
        for sample in attempts
        if sample.belief is not None and sample.correct is not None
    }
    for belief, correct in judged.values():
        bucket = str(min(int(belief * BIN_COUNT), BIN_COUNT - 1))
        yield Metric.BELIEF, bucket, belief
        yield Metric.CORRECT, bucket, correct
        yield Metric.BRIER, "", (belief - correct) ** 2
