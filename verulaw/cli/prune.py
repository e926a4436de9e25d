"""`verulaw prune`: delete old attempts from the results database."""

import time
from pathlib import Path

import click

from verulaw.cli.results import database_option


@click.command()
@click.option("--older-than", "days", type=click.FloatRange(min=0), required=True, metavar="DAYS", help="0 is all.")
@click.option("--runs", is_flag=True, help="Also delete the runs, with their stored proofs and metrics.")
@click.option("--dry-run", is_flag=True, help="Only count.")
@database_option
def prune(days: float, runs: bool, dry_run: bool, db: Path) -> None:
    """Delete old attempts and model calls.

    Targets, accepted proofs and metrics stay, and a run in progress is left alone.
    """
    from verulaw.store.prune import prune_before

    pruned = prune_before(db, time.time() - days * 86400, whole_runs=runs, dry_run=dry_run)
    counts = f"attempts: {pruned.attempts:,}, model calls: {pruned.calls:,}, runs: {pruned.runs:,}"
    click.echo(f"{'Would delete' if dry_run else 'Deleted'} {counts}")
