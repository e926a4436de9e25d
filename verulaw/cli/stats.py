"""`verulaw stats`: print the metrics of the recorded runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from verulaw.cli.results import database_option

if TYPE_CHECKING:
    from verulaw.store.metrics import Mean, Metrics

Rows = Sequence[tuple[str, ...]]  # a table's heading, then its rows

DISPLAYED_K_VALUES = (1, 2, 3, 5, 10, 20, 50)  # the usual ones, shown with the largest; --json has every k


@click.command()
@click.option("--run", type=int, help="Only this run. Default: all.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@database_option
def stats(run: int | None, as_json: bool, db: Path) -> None:
    """Show Pass@k, selection accuracy, spend, and time and yield by rule."""
    import json
    from dataclasses import asdict

    from verulaw.store.metrics import compute_metrics
    from verulaw.store.reader import find_run, open_read_session

    with open_read_session(db) as session:
        metrics = compute_metrics(session, None if run is None else find_run(session, run).id)
    if as_json:
        click.echo(json.dumps(asdict(metrics), indent=2))
    else:
        _print_metrics(metrics)


def _print_metrics(metrics: Metrics) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, highlight=False, emoji=False)
    for (title, *headings), *rows in _build_tables(metrics):
        if rows:
            columns = (Column(heading, justify="right") for heading in headings)
            table = Table(Column(title, overflow="fold"), *columns, box=box.SIMPLE_HEAD, show_edge=False)
            for row in rows:
                table.add_row(*row)
            console.print(table, "")
    if metrics.unchecked_samples:
        console.print(
            f"{metrics.unchecked_samples:,} of {metrics.samples:,} samples were never checked and count as wrong; "
            "`verulaw bench --exhaustive` checks them all."
        )


def _build_tables(metrics: Metrics) -> Iterator[Rows]:
    yield [
        ("Targets", f"{sum(metrics.targets.values()):,}"),
        *((status, f"{count:,}") for status, count in metrics.targets.items()),
    ]
    yield _build_cost_rows(metrics)
    yield [("Pass@k", "raw samples", "after repair", "targets")] + [
        (f"k = {row.k}", f"{row.raw:.1%}", f"{row.repaired:.1%}", f"{row.targets:,}")
        for row in metrics.pass_at_k
        if row.k in DISPLAYED_K_VALUES or row is metrics.pass_at_k[-1]
    ]
    yield [("Solved by", "share", "targets"), *_build_mean_rows(metrics.solved)]
    yield [("Selection", "accuracy", "pools"), *_build_mean_rows(metrics.selection)]
    if judge := metrics.judge:
        yield [
            ("Judge", f"{judge.answers:,} answers"),
            ("accuracy", f"{judge.accuracy:.1%}"),
            ("F1", "undefined" if judge.f1 is None else f"{judge.f1:.3f}"),
            ("Brier score", f"{judge.brier:.3f}"),
            ("calibration error", f"{judge.calibration_error:.3f}"),
        ]
        yield [("Probability of Yes", "correct", "answers")] + [
            (f"{row.belief:.2f}", f"{row.correct:.1%}", f"{row.count:,}") for row in judge.calibration
        ]
    yield [("Rule", "targets served", "annotations", "tried", "time")] + [
        (row.rule, f"{row.targets:,}", f"{row.annotations:,}", f"{row.tried:,}", f"{row.seconds:,.2f} s")
        for row in metrics.rules
    ]


def _build_cost_rows(metrics: Metrics) -> Rows:
    rows = [("Cost", ""), ("search time", f"{metrics.seconds:,.1f} s")]
    if timing := metrics.timing:
        rows += [("median proof", f"{timing.median:.1f} s"), ("p90 proof", f"{timing.p90:.1f} s")]
    return [
        *rows,
        ("Verus runs", f"{metrics.verus_runs:,}"),
        ("model calls", f"{metrics.spend.calls:,}"),
        ("prompt tokens", f"{metrics.spend.prompt_tokens:,}"),
        ("reply tokens", f"{metrics.spend.reply_tokens:,}"),
    ]


def _build_mean_rows(means: dict[str, Mean]) -> Rows:
    return [(name, f"{mean.value:.1%}", f"{mean.count:,}") for name, mean in means.items()]
