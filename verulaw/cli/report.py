"""`verulaw report`: write one run as a self-contained page."""

from pathlib import Path

import click

from verulaw.cli.results import database_option, open_output_file


@click.command()
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The file to write.")
@click.option("--run", type=int, help="The run's number. Default: the latest.")
@database_option
def report(html: Path, run: int | None, db: Path) -> None:
    """Write a run as one HTML page, for a CI artifact."""
    from verulaw.store.reader import find_run, get_latest_run, open_read_session
    from verulaw.web.report import render_report

    with open_read_session(db) as session:
        run_record = get_latest_run(session) if run is None else find_run(session, run)
        with open_output_file(html, db) as file:
            file.writelines(render_report(session, run_record))
        click.echo(f"Wrote run {run_record.id} to {html}", err=True)
