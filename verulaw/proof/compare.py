"""Compare two review forms obligation by obligation."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class ReviewLine:
    """One obligation of a review form, and the clauses intended to prove it."""

    obligation: str
    clauses: tuple[str, ...]
    holds: bool | None = None  # None until it is checked


@dataclass(frozen=True)
class ObligationComparison:
    """How two candidates prove one obligation. A side is None where that candidate has no such obligation."""

    obligation: str
    first: ReviewLine | None
    second: ReviewLine | None
    shared: tuple[str, ...]
    only_first: tuple[str, ...]
    only_second: tuple[str, ...]

    @property
    def same(self) -> bool:
        """Whether both sides have the obligation with the same clauses, regardless of the verdicts."""
        return bool(self.first and self.second) and not (self.only_first or self.only_second)

    @property
    def same_verdict(self) -> bool:
        return (self.first and self.first.holds) == (self.second and self.second.holds)


def compare_review_forms(first: Iterable[ReviewLine], second: Iterable[ReviewLine]) -> list[ObligationComparison]:
    """Return every obligation of either form, in the order of `first` and then of `second`."""
    left, right = _index_lines(first), _index_lines(second)
    return [_compare_lines(key[0], left.get(key), right.get(key)) for key in left | right]


def _index_lines(review: Iterable[ReviewLine]) -> dict[tuple[str, int], ReviewLine]:
    """Key each line by its obligation and occurrence number, so that equal obligations are paired in order."""
    occurrences: Counter[str] = Counter()
    lines = {}
    for line in review:
        occurrences[line.obligation] += 1
        lines[line.obligation, occurrences[line.obligation]] = line
    return lines


def _compare_lines(obligation: str, first: ReviewLine | None, second: ReviewLine | None) -> ObligationComparison:
    left, right = (dict.fromkeys(line.clauses if line else ()) for line in (first, second))
    return ObligationComparison(
        obligation,
        first,
        second,
        shared=tuple(clause for clause in left if clause in right),
        only_first=tuple(clause for clause in left if clause not in right),
        only_second=tuple(clause for clause in right if clause not in left),
    )
