"""Locate the obligations that fail on the incremental solver, whose labels have no spans.

The location of a label comes from the baseline or from one plain Verus run, and serves all later rounds.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from verulaw.generators.protocol import FailedObligation
from verulaw.proof.annotation import Annotation
from verulaw.search.baseline import Baseline
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.smt.checker import SubsetChecker
from verulaw.smt.query_log import ObligationKey, ReportedLabel, parse_reported_labels
from verus_runner.model import Failure


class ObligationLocator:
    def __init__(self, verifier: SliceVerifier, get_baseline: Callable[[], Baseline | None]) -> None:
        """`get_baseline` returns None while the baseline is not measured."""
        self.locations: dict[ObligationKey, FailedObligation] = {}
        self._verifier, self._get_baseline = verifier, get_baseline
        self._has_listed = False
        self._by_keys: dict[frozenset[ObligationKey], tuple[FailedObligation, ...]] = {}
        self._by_candidate: dict[frozenset[Annotation], tuple[FailedObligation, ...]] = {}

    async def locate_failures(
        self, candidate: Sequence[Annotation], failing: Sequence[ObligationKey], checker: SubsetChecker
    ) -> tuple[FailedObligation, ...]:
        """Return the failed obligations of `candidate`, for which the incremental solver gave `failing`.

        Verus also runs if no key is a definite failure, since it allows a query more resources.
        """
        if any(key.failure is not Failure.RESOURCES for key in failing):
            self.locations = self._match_baseline(checker.obligation_keys) | self.locations
            if checker.is_costly and not self._has_listed and not self.locations.keys() >= set(failing):
                self.locations = await self._list_locations(checker.obligation_keys) | self.locations
            if all(key in self.locations for key in failing):
                return tuple(self.locations[key] for key in failing)
            if known := self._by_keys.get(frozenset(failing)):
                return known
        if known := self._by_candidate.get(frozenset(candidate)):
            return known
        run = await self._verifier.verify_annotations(candidate, log_smt=bool(failing))
        obligations = self._by_candidate[frozenset(candidate)] = self._verifier.get_failed_obligations(run)
        if run.has_verdict and not any(obligation.annotation for obligation in obligations):
            reported = parse_reported_labels(run.result.smt_logs.values(), run.edited, self._verifier.function)
            self.locations |= match_obligations(failing, reported, obligations)
            self._by_keys[frozenset(failing)] = obligations
        return obligations

    async def _list_locations(self, all_keys: Sequence[ObligationKey]) -> dict[ObligationKey, FailedObligation]:
        """Locate all keys with one run that solves nothing, where a plain run would exhaust its rlimit."""
        verifier, self._has_listed = self._verifier, True
        run = await verifier.list_obligations()
        obligations = verifier.get_failed_obligations(run)
        reported = parse_reported_labels(run.result.smt_logs.values(), run.edited, verifier.function)
        keys = {(key.query_start, key.failure, key.rank): key for key in all_keys}
        return {
            key: obligation
            for label, obligation in _pair_reported_labels(reported, obligations)
            if (key := keys.get((label.query_start, label.failure, label.rank)))
        }

    def _match_baseline(self, all_keys: Sequence[ObligationKey]) -> dict[ObligationKey, FailedObligation]:
        """Match the baseline's errors that can have only one label: that of their kind, or of their postcondition."""
        function, baseline, locations = self._verifier.function, self._get_baseline(), {}
        if not baseline:
            return {}
        clauses = function.get_clauses("ensures")
        isolated = [node for node in function.body.find("assert") if node.text]  # checked by a separate prover
        for obligation in map(baseline.run.build_failed_obligation, baseline.failing.get(function, ())):
            if any(node.contains_offset(obligation.start) for node in isolated):
                return {}  # it has no key, so only a Verus run lists it
            keys = [key for key in all_keys if key.failure is obligation.failure]
            if obligation.failure is Failure.POSTCONDITION and obligation.clause and len(keys) == len(clauses):
                _, offset = obligation.clause
                keys = [key for key, clause in zip(keys, clauses, strict=True) if clause.contains_offset(offset)]
            if len(keys) == 1 and not obligation.annotation:
                locations[keys[0]] = obligation
        return locations


def _pair_reported_labels(
    reported: Sequence[ReportedLabel], obligations: Sequence[FailedObligation]
) -> Iterator[tuple[ReportedLabel, FailedObligation]]:
    """Pair them in order, for each kind whose counts agree; none if one of `obligations` has no label.

    There are fewer `obligations` if errors are equal, as in a `for` loop, since Verus prints those only once.
    """
    label_counts = Counter(label.failure for label in reported)
    counts = Counter(obligation.failure for obligation in obligations if obligation.failure is not Failure.RESOURCES)
    for failure in counts if counts <= label_counts else ():
        if counts[failure] == label_counts[failure]:
            labels = (label for label in reported if label.failure is failure)
            yield from zip(labels, (other for other in obligations if other.failure is failure), strict=True)


def match_obligations(
    failing: Sequence[ObligationKey], reported: Sequence[ReportedLabel], obligations: Sequence[FailedObligation]
) -> dict[ObligationKey, FailedObligation]:
    """Pair the `failing` keys with the `obligations` of a Verus run, which are in the order of `reported`.

    The run numbers labels differently but orders them alike. Keys of one query and kind pair up if the counts agree.
    """
    groups: dict[tuple[int, Failure], tuple[list[ObligationKey], list[FailedObligation]]] = defaultdict(
        lambda: ([], [])
    )
    for key in sorted(failing, key=lambda key: key.index):
        groups[key.query_start, key.failure][0].append(key)
    for label, obligation in sorted(_pair_reported_labels(reported, obligations), key=lambda pair: pair[0].number):
        groups[label.query_start, label.failure][1].append(obligation)
    return {
        key: obligation
        for keys, matches in groups.values()
        if len(keys) == len(matches)
        for key, obligation in zip(keys, matches, strict=True)
    }
