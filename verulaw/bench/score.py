"""Score tasks, and summarise a benchmark run."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from statistics import mean, median
from typing import Any

from verulaw.bench.task_runner import RECHECK_REJECTION_PREFIX, SKIPPED_NOTE
from verulaw.bench.tasks import Task
from verulaw.events import CLOSED_STATUSES, Outcome, Status

_STATUSES_WORST_FIRST = (Status.ERROR, Status.REFUTED, Status.OPEN, Status.PROVED, Status.VERIFIED)


@dataclass(frozen=True)
class Score:
    id: str
    status: Status  # VERIFIED if the task verifies unchanged
    expect: str
    seconds: float
    verus_runs: int
    added_lines: int
    added_decreases: int  # how many of those lines are a `decreases`
    model_calls: int
    wrong: bool  # proved, although the task is unprovable or the recheck rejects the proof
    skipped: bool
    internal_error: bool
    resumed: bool

    @property
    def is_counted(self) -> bool:
        return not self.skipped and self.status is not Status.VERIFIED


def score_task(task: Task, outcomes: Sequence[Outcome], resumed: bool = False) -> Score:
    status = min((outcome.status for outcome in outcomes), key=_STATUSES_WORST_FIRST.index)
    lines = [line for outcome in outcomes if status is Status.PROVED for line in outcome.diff.split("\n")]
    added_lines = [line[1:].strip() for line in lines if line.startswith("+") and not line.startswith("+++ ")]
    is_rejected = any(note.startswith(RECHECK_REJECTION_PREFIX) for outcome in outcomes for note in outcome.notes)
    return Score(
        task.id,
        status,
        task.expect,
        round(sum(outcome.seconds for outcome in outcomes), 3),
        sum(outcome.verus_runs for outcome in outcomes),
        sum(map(bool, added_lines)),
        sum(line.startswith("decreases") for line in added_lines),
        sum(outcome.spend.calls for outcome in outcomes),
        is_rejected or (task.expect == "unprovable" and status in CLOSED_STATUSES),
        outcomes[0].notes == (SKIPPED_NOTE,),
        any(outcome.is_internal_error for outcome in outcomes),
        resumed,
    )


def _compute_statistics(values: Sequence[float]) -> dict[str, float] | None:
    """Return the median, p90 (nearest rank) and mean of `values`."""
    if not values:
        return None
    p90 = sorted(values)[ceil(0.9 * len(values)) - 1]
    return {"median": round(median(values), 2), "p90": round(p90, 2), "mean": round(mean(values), 2)}


def summarise_scores(scores: Sequence[Score]) -> dict[str, Any]:
    skipped, scores = sum(score.skipped for score in scores), [score for score in scores if not score.skipped]
    provable = [score for score in scores if score.expect == "proved" and score.status is not Status.VERIFIED]
    proved = [score for score in provable if score.status is Status.PROVED]
    unprovable = [score for score in scores if score.expect == "unprovable"]
    return {
        "proved": len(proved),
        "provable": len(provable),
        "needed_nothing": len(scores) - len(provable) - len(unprovable),
        "skipped": skipped,
        "unprovable": len(unprovable),
        "refuted": sum(score.status is Status.REFUTED for score in scores),
        "errors": sum(score.status is Status.ERROR for score in scores),
        "wrong": [score.id for score in scores if score.wrong],
        "internal_errors": [score.id for score in scores if score.internal_error],
        "resumed": sum(score.resumed for score in scores),
        "seconds": _compute_statistics([score.seconds for score in provable]),
        "seconds_when_proved": _compute_statistics([score.seconds for score in proved]),
        "verus_runs": _compute_statistics([score.verus_runs for score in provable]),
        "added_lines": sum(score.added_lines for score in proved),
        "added_decreases": sum(score.added_decreases for score in proved),
        "model_calls": sum(score.model_calls for score in scores),
    }


def compare_scores(original: Sequence[Score], rewritten: Sequence[Score]) -> dict[str, Any]:
    """Count the tasks that are proved in `original`, and list those that are not proved in `rewritten`."""
    before, after = ({s.id for s in scores if s.status is Status.PROVED} for scores in (original, rewritten))
    return {"as_written": len(before), "rewritten": len(before & after), "lost": sorted(before - after)}


def format_summary(summary: dict[str, Any]) -> list[str]:
    lines = [f"proved {summary['proved']}/{summary['provable']}"]
    if comparison := summary.get("still_proved"):
        template = "still proved after rewriting: {rewritten} of the {as_written} proved as written"
        lines += [template.format(**comparison), *(f"no longer proved: {name}" for name in comparison["lost"])]
    statistic_labels = {
        "seconds": "seconds a task",
        "seconds_when_proved": "seconds a proof",
        "verus_runs": "Verus runs a task",
    }
    for name, label in statistic_labels.items():
        if summary[name]:
            lines.append(
                f"{label}: " + ", ".join(f"{statistic} {value:g}" for statistic, value in summary[name].items())
            )
    lines.append(f"added lines: {summary['added_lines']}, of which {summary['added_decreases']} are `decreases`")
    count_labels = {
        "model_calls": "model calls",
        "needed_nothing": "verified as they were, and not counted",
        "skipped": "skipped, as their source does not verify",
        "unprovable": "known to be unprovable, and not counted",
        "refuted": "refuted by a counterexample",
        "errors": "errors (--verbose says why)",
        "resumed": "taken from an earlier run (--fresh runs them again)",
    }
    lines += [f"{label}: {summary[name]}" for name, label in count_labels.items() if summary[name]]
    lines += [f"INTERNAL ERROR: {name}" for name in summary["internal_errors"]]
    return lines + [f"WRONGLY PROVED: {name}" for name in summary["wrong"]]
