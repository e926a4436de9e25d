"""`verulaw ci`."""

import json
import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import click

from verulaw.cli.exit_codes import get_exit_code, record_termination
from verulaw.cli.options import VerusFlagsCommand, cargo_options, search_options
from verulaw.commands.ci import RepairAction
from verulaw.commands.prove import process_targets
from verulaw.errors import BadInput
from verulaw.project.history import ChangesSinceCommit, find_repository
from verulaw.report import github, terminal
from verulaw.report.diagnostics import format_conclusion
from verulaw.report.findings import Findings
from verulaw.report.patch import format_git_patch
from verulaw.report.progress import ProgressDisplay
from verulaw.settings import MAX_SECONDS, load_settings
from verus_runner import Unavailable


def _check_output_path(_context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Reject an unusable `path` before the budget is spent."""
    if path and path.suffix == ".rs":
        raise BadInput(f"--{option.name} would overwrite the source file {path}")
    if path and not (path.exists() or os.access(path.parent, os.W_OK)):
        raise BadInput(f"cannot write {path}: its directory is missing or read-only")
    return path


_OUTPUT_PATH = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)
_output_option = partial(click.option, metavar="FILE", type=_OUTPUT_PATH, callback=_check_output_path)


@click.command(cls=VerusFlagsCommand)
@click.argument("path", default=".")
@click.option("--since", metavar="REF", help="Repair only what the changes since this commit can have broken.")
@click.option("--budget", type=float, default=600, metavar="SECONDS", help="Time for all repairs. Default: 600.")
@_output_option("--patch", help="Write the proofs as a patch for `git apply`.")
@_output_option("--sarif", help="Write the results as SARIF 2.1.0.")
@_output_option(
    "--summary", envvar="GITHUB_STEP_SUMMARY", help="Append a Markdown summary. Default: GitHub's job summary."
)
@click.option(
    "--github/--no-github", "annotate", envvar="GITHUB_ACTIONS", help="Print annotations. Default: on GitHub Actions."
)
@click.option("--write", is_flag=True, help="Write the proofs to the files.")
@search_options
@cargo_options
def ci(
    path: str,
    since: str | None,
    budget: float,
    patch: Path | None,
    sarif: Path | None,
    summary: Path | None,
    annotate: bool,
    write: bool,
    **option_values: Any,
) -> None:
    """Verify everything under PATH, and repair what fails.

    Exits with 0 if the tree verifies as it is left on disk, and otherwise with 1, saying whether the patch closes
    everything. Code that does not compile gives 2, and something missing on this machine 3.
    """
    if not 0 <= budget <= MAX_SECONDS:
        raise BadInput(f"the budget must be from 0 to {MAX_SECONDS} seconds, not {budget}")
    findings, target_path = Findings(), Path(path.partition("::")[0]).resolve()
    directory = target_path if target_path.is_dir() else target_path.parent
    base = find_repository(target_path) or (Path.cwd() if target_path.is_relative_to(Path.cwd()) else directory)
    with record_termination(findings), ProgressDisplay() as display:
        settings = load_settings(path, **option_values)
        action = RepairAction(budget, ChangesSinceCommit(target_path, since) if since else None)
        keywords: dict[str, Any] = {"command": "ci", "listen": display, "download": display.update_download}
        anyio.run(partial(process_targets, [path], settings, findings, action=action, **keywords))
    if write:
        with record_termination(findings):
            findings.write_files()
    for file, mode, format_output in (
        (patch, "w", format_git_patch),
        (sarif, "w", _format_sarif),
        (summary, "a", github.format_summary),
    ):
        if file:
            with record_termination(findings):
                _write_output(file, mode, format_output(findings, base))
    with github.disable_workflow_commands() if annotate else nullcontext():
        terminal.print_findings(findings)
        terminal.print_errors(findings)
        terminal.print_line(format_conclusion(findings))
    for line in github.format_annotations(findings, base) if annotate else ():
        click.echo(line)
    is_written = findings.get_changes().keys() <= set(findings.written_paths)
    raise click.exceptions.Exit(get_exit_code(findings, findings.is_complete and is_written))


def _write_output(file: Path, mode: str, text: str) -> None:
    try:
        with file.open(mode, encoding="utf-8", errors="surrogateescape", newline="") as output:
            output.write(text)
    except OSError as error:
        raise Unavailable(f"cannot write {file}: {error.strerror}") from error


def _format_sarif(findings: Findings, base: Path) -> str:
    from verulaw.report.sarif import build_sarif

    return json.dumps(build_sarif(findings, base), indent=2) + "\n"
