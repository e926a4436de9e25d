"""The metrics of one run or of all runs: Pass@k, selection accuracy, the judge's quality, spend, and yield by rule."""

from collections import defaultdict
from dataclasses import dataclass
from math import ceil
from typing import Any

from sqlalchemy import JSON, Integer, cast, distinct, func, select
from sqlmodel import Session, col

from verulaw.events import Spend, Status
from verulaw.store.tables import RuleUse, Tally, Target, TargetSummary
from verulaw.store.tallies import BIN_COUNT, Method, Metric, Step

CURVE_POINT_COUNT = 200  # of the curve of proved targets against time; above a plot's resolution


@dataclass(frozen=True)
class Mean:
    value: float
    count: int  # of the targets, pools or answers that are averaged


@dataclass(frozen=True)
class PassAtK:
    k: int
    raw: float
    repaired: float
    targets: int  # those with at least k samples


@dataclass(frozen=True)
class Bin:
    belief: float  # the mean probability of Yes
    correct: float
    count: int


@dataclass(frozen=True)
class Judge:
    answers: int
    accuracy: float
    f1: float | None  # None if no answer is correct and none is predicted to be
    brier: float
    calibration_error: float
    calibration: list[Bin]


@dataclass(frozen=True)
class RuleYield:
    rule: str
    targets: int  # the number of distinct targets
    annotations: int
    tried: int = 0  # the searches in which it ran
    seconds: float = 0  # its CPU time in them, without that of checking its candidates


@dataclass(frozen=True)
class Timing:
    """The search times of the proved targets."""

    median: float
    p90: float
    curve: list[tuple[float, int]]  # seconds, and how many took at most that long


@dataclass(frozen=True)
class Metrics:
    targets: dict[str, int]  # by status
    seconds: float
    verus_runs: int
    spend: Spend
    timing: Timing | None
    samples: int
    unchecked_samples: int  # they count as wrong
    pass_at_k: list[PassAtK]
    solved: dict[str, Mean]  # by `Step`
    selection: dict[str, Mean]  # by `Method`
    judge: Judge | None
    rules: list[RuleYield]


def compute_metrics(session: Session, run: int | None = None) -> Metrics:
    means = _get_means(session, run)
    status = col(TargetSummary.status)
    costs = (Target.seconds, Target.verus_runs, Target.calls, Target.prompt_tokens, Target.reply_tokens)
    seconds, *counts = _execute_for_run(session, select(*map(func.total, costs)), Target, run).one()
    verus_runs, *spend = map(int, counts)
    unchecked = means[Metric.UNCHECKED].get("", Mean(0, 0))
    return Metrics(
        targets=dict(
            _execute_for_run(session, select(status, func.count()).group_by(status), TargetSummary, run).all()
        ),
        seconds=seconds,
        verus_runs=verus_runs,
        spend=Spend(*spend),
        timing=compute_timing(session, run),
        samples=unchecked.count,
        unchecked_samples=round(unchecked.value * unchecked.count),
        pass_at_k=[
            PassAtK(int(k), raw.value, means[Metric.PASS_REPAIRED][k].value, raw.count)
            for k, raw in sorted(means[Metric.PASS].items(), key=lambda item: int(item[0]))
        ],
        solved={step: means[Metric.SOLVED][step] for step in Step if step in means[Metric.SOLVED]},
        selection={name: means[Metric.SELECTION][name] for name in Method if name in means[Metric.SELECTION]},
        judge=_compute_judge_metrics(means),
        rules=_get_rule_yields(session, run, means[Metric.RULE_SECONDS]),
    )


def compute_timing(session: Session, run: int | None) -> Timing | None:
    # One row of whole milliseconds is fetched several times faster than a row for each target.
    milliseconds = func.json_group_array(cast(col(Target.seconds) * 1000 + 0.5, Integer), type_=JSON)
    proved = select(milliseconds).where(col(Target.status) == Status.PROVED)
    times = [value / 1000 for value in sorted(_execute_for_run(session, proved, Target, run).scalar_one())]
    if not times:
        return None
    count = len(times)
    ranks = sorted({ceil(count * point / CURVE_POINT_COUNT) for point in range(1, CURVE_POINT_COUNT + 1)})
    median = (times[(count - 1) // 2] + times[count // 2]) / 2
    return Timing(median, p90=times[ceil(count * 9 / 10) - 1], curve=[(times[rank - 1], rank) for rank in ranks])


def _execute_for_run(session: Session, query: Any, table: Any, run: int | None) -> Any:
    return session.connection().execute(query if run is None else query.where(table.run_id == run))


def _get_means(session: Session, run: int | None) -> dict[str, dict[str, Mean]]:
    keys = col(Tally.metric), col(Tally.bucket)
    query = select(*keys, func.sum(Tally.total), func.sum(Tally.count)).group_by(*keys)
    means: dict[str, dict[str, Mean]] = defaultdict(dict)
    for metric, bucket, total, count in _execute_for_run(session, query, Tally, run):
        means[metric][bucket] = Mean(total / count, count)
    return means


def _compute_judge_metrics(means: dict[str, dict[str, Mean]]) -> Judge | None:
    bins = {
        int(bucket): Bin(belief.value, means[Metric.CORRECT][bucket].value, belief.count)
        for bucket, belief in means[Metric.BELIEF].items()
    }
    if not bins:
        return None
    positive_bins = [bin_ for index, bin_ in bins.items() if index >= BIN_COUNT / 2]
    answers = sum(bin_.count for bin_ in bins.values())
    correct = sum(bin_.correct * bin_.count for bin_ in bins.values())
    true_positives = sum(bin_.correct * bin_.count for bin_ in positive_bins)
    error_count = (sum(bin_.count for bin_ in positive_bins) - true_positives) + (correct - true_positives)
    return Judge(
        answers,
        accuracy=1 - error_count / answers,
        f1=2 * true_positives / (2 * true_positives + error_count) if true_positives or error_count else None,
        brier=means[Metric.BRIER][""].value,
        calibration_error=sum(abs(bin_.belief - bin_.correct) * bin_.count for bin_ in bins.values()) / answers,
        calibration=[bins[index] for index in sorted(bins)],
    )


def _get_rule_yields(session: Session, run: int | None, times: dict[str, Mean]) -> list[RuleYield]:
    """Return the rules that served the most targets first, then those that only took time."""
    targets = func.count(distinct(col(RuleUse.target)))
    query = select(col(RuleUse.rule), targets, func.sum(RuleUse.annotations)).group_by(col(RuleUse.rule))
    counts = {rule: served for rule, *served in _execute_for_run(session, query, RuleUse, run)}
    yields = []
    for rule in counts.keys() | times.keys():
        (target_count, annotation_count), time = counts.get(rule, (0, 0)), times.get(rule, Mean(0, 0))
        yields.append(RuleYield(rule, target_count, annotation_count, time.count, time.value * time.count))
    return sorted(yields, key=lambda row: (-row.targets, row.rule))
