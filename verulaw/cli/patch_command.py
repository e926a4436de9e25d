"""The body of the commands whose result is a patch."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import click

from verulaw.cli.exit_codes import get_exit_code, record_termination
from verulaw.garbage_collection import skip_collection_at_exit

if TYPE_CHECKING:
    from verulaw.commands.prove import CrateAction


def run_patch_command(
    command: str,
    action: "CrateAction",
    targets: Sequence[str],
    option_values: Mapping[str, Any],
    *,
    write: bool,
    as_json: bool,
    empty_message: str,
) -> NoReturn:
    """Run `action` on `targets`, print the findings, and exit. `empty_message` is shown if there is no outcome."""
    import anyio

    from verulaw.commands.prove import process_targets
    from verulaw.report import terminal
    from verulaw.report.findings import Findings
    from verulaw.report.progress import ProgressDisplay
    from verulaw.settings import load_settings

    skip_collection_at_exit()
    findings = Findings()
    with record_termination(findings), ProgressDisplay() as display:
        process = partial(
            process_targets, action=action, command=command, listen=display, download=display.update_download
        )
        anyio.run(process, targets, load_settings(*targets, **option_values), findings)
    if write:
        with record_termination(findings):
            findings.write_files()
    if as_json:
        import json

        from verulaw.report.json_output import serialise_findings

        click.echo(json.dumps(serialise_findings(findings), indent=2))
    else:
        terminal.print_findings(findings)
        if findings.is_complete and not any(findings.iterate_outcomes()):
            terminal.print_line(empty_message)
    terminal.print_errors(findings)
    raise click.exceptions.Exit(get_exit_code(findings, findings.is_complete))
