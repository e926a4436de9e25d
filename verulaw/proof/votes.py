"""Weighted voting: samples with one review form are one answer, and each adds 1 + alpha * its belief."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

Answer = TypeVar("Answer", bound=Hashable)

DEFAULT_ALPHA = (
    1.0  # a sample that the judge accepts with certainty has twice the weight of a rejected one; 0 is majority voting
)


def compute_answer_scores(
    samples: Iterable[tuple[Answer, float | None]], alpha: float = DEFAULT_ALPHA
) -> dict[Answer, float]:
    """Return each answer's score. Each of `samples` has an answer and the judge's probability of Yes, or None."""
    scores: dict[Answer, float] = {}
    for answer, belief in samples:
        scores[answer] = scores.get(answer, 0) + 1 + alpha * (belief or 0)
    return scores
