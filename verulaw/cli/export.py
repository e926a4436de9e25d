"""`verulaw export`: write a table of the results database as JSON lines or CSV."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from verulaw.cli.results import database_option, open_output_file


@click.command()
@click.argument("table", type=click.Choice(["attempts", "targets", "runs", "calls"]), default="attempts")
@click.option(
    "--format", "output_format", type=click.Choice(["jsonl", "csv"]), help="Default: csv for a .csv file, else jsonl."
)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: standard output.")
@click.option("--run", type=int, help="Only this run.")
@database_option
def export(table: str, output_format: str | None, output: Path | None, run: int | None, db: Path) -> None:
    """Write recorded results as JSONL or CSV."""
    from verulaw.store.export import write_table
    from verulaw.store.reader import find_run, open_read_session

    as_csv = output_format == "csv" if output_format else output is not None and output.suffix.lower() == ".csv"
    with open_read_session(db) as session:
        if run is not None:
            find_run(session, run)
        with open_output_file(output, db) if output else nullcontext(sys.stdout) as file:
            write_table(session, table, run, file, as_csv=as_csv)
