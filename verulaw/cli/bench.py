"""`verulaw bench`."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from textwrap import indent
from typing import Any

import anyio
import click

from verulaw.bench.score import Score, compare_scores, format_summary, score_task, summarise_scores
from verulaw.bench.suite import run_suite
from verulaw.bench.task_runner import TaskResult
from verulaw.bench.tasks import Task, list_output_files, read_suite, sample_tasks, shuffle_tasks
from verulaw.cli.exit_codes import EXIT_INTERNAL_ERROR, EXIT_OPEN
from verulaw.cli.options import VerusFlagsCommand, cargo_options, search_options
from verulaw.errors import BadInput
from verulaw.events import Outcome, Status
from verulaw.report.terminal import STATUS_COLOURS, format_excerpt, print_line, sanitise_text
from verulaw.settings import Settings, load_settings
from verulaw.store import get_finished_tasks


@click.command(cls=VerusFlagsCommand)
@click.argument("suite", required=False, type=click.Path(path_type=Path))
@click.option("--strip", metavar="PATH", help="Make the tasks from verified code, by removing each function's proof.")
@click.option("--rewrite", is_flag=True, help="Reword each task's code first, keeping its meaning.")
@click.option("--ranges", is_flag=True, help="Reword every `subrange`, `take` and `skip` to range syntax first.")
@click.option("--sample", metavar="N", type=click.IntRange(min=1), help="Only N tasks, chosen at random.")
@click.option("--seed", default=0, help="Which rewording and which sample. Default: 0.")
@click.option("--only", metavar="REGEX", default="", help="Only the tasks whose id matches.")
@click.option("--half", type=click.Choice(["odd", "even"]), help="Only every other task, counting from 1.")
@click.option("--fresh", is_flag=True, help="Also run the tasks that the database has results for.")
@click.option("--recheck", is_flag=True, help="Verify each proved task again, outside the timing.")
@click.option("--keep", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help="Write the proved files.")
@click.option("--verbose", "-v", is_flag=True, help="Show each proof, and what stays open.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object; the lines for tasks go to stderr.")
@search_options
@cargo_options
def bench(
    suite: Path | None,
    strip: str | None,
    rewrite: bool,
    ranges: bool,
    sample: int | None,
    seed: int,
    only: str,
    half: str | None,
    fresh: bool,
    recheck: bool,
    keep: Path | None,
    verbose: bool,
    as_json: bool,
    **option_values: Any,
) -> None:
    """Prove each task of SUITE, a JSONL file, and count the results.

    The timeout is for a whole task of a suite, and for the search with --strip. --jobs (default 1) is the number of
    tasks at a time. Stored proofs are never replayed. An interrupted run is resumed. Exits with 1 if a task was wrongly
    proved, and with 70 if a rule or the search raised an exception.
    """
    if (suite is None) == (strip is None):
        raise click.UsageError("give either SUITE or --strip PATH")
    settings = load_settings(
        strip or ".", **option_values | {"jobs": 1 if option_values["jobs"] is None else option_values["jobs"]}
    )
    tasks, settings = (read_suite(suite), settings) if suite else _strip_proofs(strip or "", settings)
    base_label = _compute_label(suite or Path(strip or ""), tasks, settings)
    tasks = _filter_tasks(tasks[half == "even" :: 2 if half else 1], only)
    if sample:  # a stripped function may need no proof, and is then replaced by the next one
        tasks = shuffle_tasks(tasks, seed) if strip else sample_tasks(tasks, sample, seed)
    task_count = min(sample or len(tasks), len(tasks))
    if rewrite:
        from verulaw.bench.rewrite import rewrite_task

        tasks = [rewrite_task(task, seed) for task in tasks]
    if ranges:
        from verulaw.bench.range_syntax import rewrite_to_range_syntax

        tasks = list(map(rewrite_to_range_syntax, tasks))
    label = base_label + (f" rewritten {seed}" if rewrite else "") + (" ranges" if ranges else "")
    scores: list[Score] = []

    def report_result(task: Task, task_result: TaskResult, resumed: bool) -> None:
        scores.append(score := score_task(task, task_result.outcomes, resumed))
        if keep and score.status is Status.PROVED and not resumed:
            for path, text in list_output_files(task, task_result.changed_files):
                (keep / path).parent.mkdir(parents=True, exist_ok=True)
                (keep / path).write_bytes(text)
        total = min(task_count + sum(not score.is_counted for score in scores), len(tasks))
        print_line(_format_score(score, len(scores), total), err=as_json)
        for line in _format_details(task_result.outcomes) if verbose else ():
            print_line(indent(sanitise_text(line).rstrip(), "    "), err=as_json)

    if keep:
        keep.mkdir(parents=True, exist_ok=True)
    run_info = anyio.run(run_suite, tasks, label, settings, report_result, fresh, recheck, task_count)
    summary = summarise_scores(scores)
    if label != base_label:
        stored_outcomes = get_finished_tasks(settings.db, base_label, run_info.verus_version, run_info.model)
        if original_scores := [score_task(t, stored_outcomes[t.id]) for t in tasks if t.id in stored_outcomes]:
            summary["still_proved"] = compare_scores(original_scores, scores)
    if as_json:
        click.echo(json.dumps(summary | {"tasks": [asdict(score) for score in scores]}, indent=2))
    else:
        print_line(sanitise_text("\n".join(["", *format_summary(summary)])))
    if summary["wrong"]:
        raise click.exceptions.Exit(EXIT_OPEN)
    if summary["internal_errors"]:
        raise click.exceptions.Exit(EXIT_INTERNAL_ERROR)


def _strip_proofs(path: str, settings: Settings) -> tuple[list[Task], Settings]:
    from verulaw.bench.strip import load_stripped_tasks

    return anyio.run(load_stripped_tasks, path, settings)


def _filter_tasks(tasks: list[Task], only: str) -> list[Task]:
    try:
        pattern = re.compile(only)
    except re.error as error:
        raise BadInput(f"--only {only} is not a regular expression: {error}") from error
    if not (matching_tasks := [task for task in tasks if pattern.search(task.id)]):
        raise BadInput(f"no task's id matches {only}" if tasks else "there are no tasks")
    return matching_tasks


def _compute_label(source: Path, tasks: Sequence[Task], settings: Settings) -> str:
    """Results are resumed only under the same label, so it hashes the tasks and the settings."""
    digest = hashlib.sha256(repr(replace(settings, jobs=1, db=Path(), runner="auto", ray=None)).encode())
    for text in dict.fromkeys(
        text for task in tasks for text in (f"{task.id} {task.target}".encode(), *task.files.values())
    ):
        digest.update(text)
    return f"{source.resolve().name} [{digest.hexdigest()[:8]}]"


def _format_score(score: Score, number: int, total: int) -> str:
    status = click.style(f"{'skipped' if score.skipped else score.status:<8}", fg=STATUS_COLOURS[score.status])
    suffix = (" (unprovable)" if score.expect == "unprovable" else "") + (" (resumed)" if score.resumed else "")
    cost = f"{score.seconds:6.1f} s {score.verus_runs:3} runs {score.added_lines:+4} lines"
    return f"{number:{len(str(total))}}/{total} {status} {cost}  {sanitise_text(score.id)}{suffix}"


def _format_details(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """The `--verbose` output. No other output includes a task's text, so a held-out suite stays unread."""
    for outcome in outcomes:
        yield f"{outcome.name}: {outcome.status}"
        yield from (f"{goal.file}:{goal.line}: {goal.message}: {format_excerpt(goal.text)}" for goal in outcome.open)
        yield from filter(None, (*outcome.notes, outcome.diff))
