"""Evaluate the policy on the held-out examples. Each evaluation is a run in a results database."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sqlmodel import col, select

from verulaw.events import Attempt, Listener, ModelCall, Outcome, Spend, Stage, Status, TargetStarted, generate_id
from verulaw.proof.review import format_review_form, hash_review_form
from verulaw.store import Recorder
from verulaw.store.metrics import Metrics, compute_metrics
from verulaw.store.reader import open_read_session
from verulaw.store.tables import RunSummary
from verulaw.training.environment import TrainingEnvironment
from verulaw.training.examples import TrainingExample
from verulaw.training.reward import GradedReply
from verus_runner import Verdict

if TYPE_CHECKING:
    from verulaw.training.policy import Policy


def read_evaluations(database: Path) -> dict[str, Metrics]:
    """Return the metrics of each finished evaluation in `database`, by label."""
    if not database.exists():
        return {}
    with open_read_session(database) as session:
        runs = session.exec(select(RunSummary).where(RunSummary.state == "finished").order_by(col(RunSummary.id)))
        return {run.label: compute_metrics(session, run.id) for run in runs.all()}


def evaluate_policy(
    policy: "Policy", environment: TrainingEnvironment, label: str, database: Path, log: Callable[[str], None]
) -> None:
    with Recorder(database) as record:
        record(replace(environment.run_started, command="train", label=label, model=policy.config.model))
        start_time, examples = time.monotonic(), environment.held_out
        groups = policy.sample_replies([example.wordings[0].proving for example in examples], policy.config.group)
        graded_groups = environment.grade_groups(list(zip(examples, groups, strict=True)))
        mean_seconds = (time.monotonic() - start_time) / len(examples)
        for position, (example, replies, grades) in enumerate(zip(examples, groups, graded_groups, strict=True), 1):
            progress = f"held out, {label} {position}/{len(examples)}"
            if grades is None:
                log(f"{progress}  {example.name}: its worker was lost, so it is not counted")
                continue
            forms = {grade.form for grade in grades if grade.form}
            beliefs = {
                form: policy.compute_belief(example.build_judging_prompt(format_review_form(form))) for form in forms
            }
            samples = [(reply, grade, beliefs.get(grade.form)) for reply, grade in zip(replies, grades, strict=True)]
            _record_samples(record, example, samples, mean_seconds)
            log(f"{progress}  {example.name}: {sum(grade.correct for grade in grades)} of {len(grades)} verify")


def _record_samples(
    record: Listener, example: TrainingExample, samples: Sequence[tuple[str, GradedReply, float | None]], seconds: float
) -> None:
    target = TargetStarted(generate_id(), example.target, example.target.partition("::")[0], "", "", example.task[:8])
    record(target)
    for reply, grade, belief in samples:
        call = ModelCall(target.target_id, "held out", example.wordings[0].proving[-1]["content"], reply, Spend(1), 0)
        verdict = None if grade.stage is Stage.GUARD else Verdict.VERIFIED if grade.correct else Verdict.FAILED
        details = grade.stage, grade.annotations, "", grade.form, hash_review_form(grade.form), verdict
        record(call)
        record(Attempt(target.target_id, "model:training", *details, round=1, call_id=call.id, belief=belief))
    status = Status.PROVED if any(grade.correct for _, grade, _ in samples) else Status.OPEN
    record(Outcome(target.target_id, target.name, status, seconds, spend=Spend(len(samples))))
