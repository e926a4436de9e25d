"""Render the reward curves and the held-out metrics of a run as terminal lines."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from statistics import fmean

from verulaw.store.metrics import Mean, Metrics
from verulaw.store.tallies import Method
from verulaw.training.judging_set import ALWAYS_NO_ACCURACY, JudgingSet
from verulaw.training.steps import StepMetrics

BARS = "▁▂▃▄▅▆▇█"
WIDTH = 60


def render_curves(steps: Sequence[StepMetrics]) -> Iterator[str]:
    """Yield a sparkline for each reward. A bar is the mean of some steps, scaled to the maximum possible reward."""
    steps_per_bar = ceil(len(steps) / WIDTH) or 1
    for label, maximum, rewards in (
        ("proving reward", 1, [step.proving_reward for step in steps]),
        ("verification reward", 2, [step.verification_reward for step in steps]),
    ):
        buckets = (
            [reward for reward in rewards[start : start + steps_per_bar] if reward is not None]
            for start in range(0, len(rewards), steps_per_bar)
        )
        bars = "".join(BARS[round(fmean(bucket) / maximum * (len(BARS) - 1))] if bucket else " " for bucket in buckets)
        if bars:
            yield f"{label:<24}{bars}"


def render_evaluations(evaluations: Mapping[str, Metrics], judging_set: JudgingSet | None) -> Iterator[str]:
    """Yield a table of `evaluations`. Each percentage comes with its number of functions, answers or pools."""
    columns = [
        {"held out": label} | _format_column(label, metrics, judging_set) for label, metrics in evaluations.items()
    ]
    for row in columns[0] if columns else ():
        yield (f"{row:<24}" + "".join(f"{column[row]:<16}" for column in columns)).rstrip()


def _format_column(label: str, metrics: Metrics, judging_set: JudgingSet | None) -> dict[str, str]:
    pass_at_1 = next(iter(metrics.pass_at_k), None)
    case_count, accuracy = (len(judging_set.cases), judging_set.accuracies.get(label)) if judging_set else (0, None)
    methods = (Method.RANDOM, Method.MAJORITY, Method.BEST_OF_N, Method.WEIGHTED)
    means = {
        "Pass@1": pass_at_1 and Mean(pass_at_1.raw, pass_at_1.targets),
        "judge accuracy": None if accuracy is None else Mean(accuracy, case_count),
        "always No": None if accuracy is None else Mean(ALWAYS_NO_ACCURACY, case_count),
        **{f"selection, {method}": metrics.selection.get(method) for method in methods},
    }
    return {row: f"{mean.value:.0%} of {mean.count}" if mean else "-" for row, mean in means.items()}
