"""Findings for GitHub Actions: annotations on the source, and the job's summary in Markdown."""

import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

import click

from verulaw.events import CLOSED_STATUSES
from verulaw.report.diagnostics import collect_diagnostics, format_conclusion, get_relative_path
from verulaw.report.findings import Findings
from verulaw.report.terminal import format_cost, format_details, format_excerpt

# Characters. GitHub drops a summary above 1 MiB, and a character takes up to four bytes.
MAX_SUMMARY_LENGTH = 250_000


def _escape_data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _format_command(name: str, text: str, **properties: object) -> str:
    values = {
        key: _escape_data(str(value)).replace(":", "%3A").replace(",", "%2C") for key, value in properties.items()
    }
    return f"::{name} {','.join(f'{key}={value}' for key, value in values.items())}::{_escape_data(text)}"


def format_annotations(findings: Findings, base: Path) -> Iterator[str]:
    for diagnostic in collect_diagnostics(findings, base):
        obligation, level = diagnostic.obligation, diagnostic.level.replace("note", "notice")
        text = "\n".join(filter(None, [obligation.message, format_excerpt(obligation.text), diagnostic.advice]))
        title = f"{diagnostic.target}: {obligation.kind}"
        yield _format_command(
            level, text, file=obligation.file, line=obligation.line, col=obligation.column, title=title
        )
    for error in findings.list_errors():
        yield _format_command("error", error, title="verulaw")


@contextmanager
def disable_workflow_commands() -> Iterator[None]:
    """Disable workflow commands in the block, because the user's source may look like one."""
    token = secrets.token_hex(16)
    click.echo(f"::stop-commands::{token}")
    try:
        with redirect_stderr(sys.stdout):  # the runner reads the two streams in no fixed order
            yield
    finally:
        click.echo(f"::{token}::")


def _make_fence(text: str, min_length: int) -> str:
    """Return a run of at least `min_length` backticks that is longer than any run in `text`."""
    return "`" * max(min_length, 1 + max(map(len, re.findall("`+", text)), default=0))


def _format_code_span(text: str) -> str:
    """Return `text` as a code span that is safe in a table cell."""
    return "{0} {1} {0}".format(_make_fence(text, 1), " ".join(text.split()).replace("|", "\\|"))


def _format_code_block(text: str, language: str = "text") -> str:
    fence = _make_fence(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}\n"


def _format_sections(findings: Findings, base: Path) -> Iterator[str]:
    yield f"## verulaw\n\n{format_conclusion(findings)}\n"
    yield from map(_format_code_block, findings.list_errors())
    labelled_outcomes = []
    for crate_findings, outcome in findings.iterate_outcomes():
        file, separator, item_path = outcome.name.partition("::")
        labelled_outcomes.append(
            (
                _format_code_span(get_relative_path(base, crate_findings, file) + separator + item_path),
                crate_findings,
                outcome,
            )
        )
    if labelled_outcomes:
        rows = [f"| {name} | {outcome.status} | {format_cost(outcome)} |" for name, _, outcome in labelled_outcomes]
        yield "\n".join(["| Function | Result | Cost |", "|---|---|---|", *rows, ""])
    if review := [
        text
        for _, crate_findings, outcome in labelled_outcomes
        for text, _ in crate_findings.list_contract_changes(outcome)
    ]:
        yield "### Contracts to review\n\nThe patch changes the preconditions or postconditions of these functions.\n"
        yield _format_code_block("\n".join(review))
    for name, crate_findings, outcome in labelled_outcomes:
        if outcome.status not in CLOSED_STATUSES:
            yield f"### {name}\n\n" + _format_code_block("\n".join(format_details(crate_findings, outcome)))
    if patch := findings.format_patch(base):
        yield "### Patch\n\n" + _format_code_block(patch.replace("\r\n", "\n"), "diff")


def format_summary(findings: Findings, base: Path) -> str:
    sections, remaining_length = [], MAX_SUMMARY_LENGTH
    for section in _format_sections(findings, base):
        if (remaining_length := remaining_length - len(section)) < 0:
            sections.append("The rest is too long to show here; see the job's log.\n")
            break
        sections.append(section)
    return "\n".join(sections)
