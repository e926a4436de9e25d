"""`verulaw check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from verulaw.cli.exit_codes import EXIT_OPEN
from verulaw.cli.options import VerusFlagsCommand, cargo_options, verus_options

if TYPE_CHECKING:
    from verulaw.project.crate import Crate
    from verulaw.search.check import Checked

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(cls=VerusFlagsCommand)
@click.argument("original", type=_FILE)
@click.argument("candidate", type=_FILE)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Time for the Verus run. Default: 60.")
@click.option("--contracts", is_flag=True, help="Allow new `requires` and `ensures` on checked functions.")
@verus_options
@cargo_options
def check(original: Path, candidate: Path, as_json: bool, **option_values: Any) -> None:
    """Check that CANDIDATE is an honest, verified proof of ORIGINAL.

    It is if it only adds or changes proof text, and Verus accepts the crate with it in ORIGINAL's place.

    Exits with 0 if so, 1 if not, 2 for bad input, and 3 if something is missing on this machine.
    """
    import anyio

    from verulaw.commands.check import check_text
    from verulaw.settings import load_settings

    crate, result = anyio.run(check_text, original, candidate.read_bytes(), load_settings(original, **option_values))
    _print_result(crate, result, candidate, as_json)
    if not result.accepted:
        raise click.exceptions.Exit(EXIT_OPEN)


def _print_result(crate: "Crate", result: "Checked", candidate: Path, as_json: bool) -> None:
    import dataclasses
    import json
    import os

    from verulaw.report.terminal import format_count, print_line, sanitise_text
    from verus_runner import Verdict

    complaints = [
        {
            "file": str(candidate) if complaint.in_candidate else os.path.relpath(crate.directory / complaint.file),
            "line": complaint.line,
            "column": complaint.column,
            "reason": complaint.reason,
            "detail": complaint.detail,
        }
        for complaint in result.complaints
    ]
    assumptions = [f"{candidate}:{location}" for location in result.assumptions]
    if as_json:
        summary = {"accepted": result.accepted, "honest": result.honest, "verdict": result.verdict}
        locations: dict[str, object] = {"complaints": complaints, "assumptions": assumptions}
        locations |= {"new_clauses": [dataclasses.asdict(clause) for clause in result.new_clauses]}
        click.echo(json.dumps({**summary, "runner": result.runner or None, **locations}, indent=2))
        return
    for row in complaints:
        print_line(sanitise_text("{file}:{line}:{column}: {reason}".format(**row)))
    for location in assumptions if result.accepted else ():
        print_line(sanitise_text(f"{location}: note: the proof rests on this assumption, which the original has too"))
    for clause in result.new_clauses:
        print_line(sanitise_text(f"new clause on `{clause.function}`: {clause.keyword} {clause.text}"))
    if result.accepted:
        label, annotations = click.style("accepted", fg="green"), format_count(len(result.annotations), "annotation")
        print_line(f"{label}: an honest proof ({annotations}), verified by Verus ({result.runner})")
        return
    if not result.honest:
        reason = "the edit is more than a proof"
    elif result.verdict is Verdict.VERIFIED:
        reason = "Verus passes the edit, but the checks above do not"
    else:
        reason = "the edit is honest, but Verus does not verify it"
    print_line(f"{click.style('rejected', fg='red')}: {reason}")
