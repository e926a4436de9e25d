"""Findings as text: the diff, then each target's outcome. Redirected to a file, it is a patch for `git apply`."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import TYPE_CHECKING

import click

from verulaw.events import CLOSED_STATUSES, Obligation, Outcome, Status, format_inputs
from verulaw.report.findings import CrateFindings, Findings

if TYPE_CHECKING:
    from verulaw.semantics.lemma_search import Lemma

STATUS_COLOURS = {
    Status.VERIFIED: "green",
    Status.PROVED: "green",
    Status.SIMPLIFIED: "green",
    Status.STABILIZED: "green",
    Status.OPEN: "yellow",
    Status.REFUTED: "red",
    Status.ERROR: "red",
}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def sanitise_text(text: str) -> str:
    """Return `text` with its terminal control characters replaced."""
    return _CONTROL_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r", ""))


def format_count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def print_line(text: str, *, err: bool = False) -> None:
    click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)


def print_findings(findings: Findings) -> None:
    if patch := findings.format_patch():
        reviews = [
            pair
            for crate_findings, outcome in findings.iterate_outcomes()
            for pair in crate_findings.list_contract_changes(outcome)
        ]
        _print_patch(patch, [clause.text for _, clause in reviews])
    for crate_findings, outcome in findings.iterate_outcomes():
        print_line("\n".join(_format_outcome(crate_findings, outcome)))
    for name in findings.list_unfinished_targets():
        print_line(f"{click.style('stopped ', fg='yellow', bold=True)} {sanitise_text(name)}")
    for line in _format_footer(findings, bool(patch)):
        print_line(sanitise_text(line))


def print_errors(findings: Findings) -> None:
    for error in findings.list_crate_errors():
        print_line(f"error: {sanitise_text(error)}", err=True)
    if findings.termination:
        print_line(sanitise_text(findings.termination[1]), err=True)


def print_lemmas(lemmas: Sequence["Lemma"]) -> None:
    for lemma in lemmas:
        signature = click.style(sanitise_text(lemma.path), bold=True) + sanitise_text(
            f"({', '.join(lemma.parameters)})"
        )
        print_line(signature + ("  [broadcast]" if lemma.broadcast else ""))
        for keyword, clauses in (("requires", lemma.requires), ("ensures", lemma.ensures)):
            for clause in clauses:
                print_line(indent(sanitise_text(f"{keyword} {clause}"), "    "))
    if not lemmas:
        print_line("No lemma matches.")


def _print_patch(patch: str, review_clauses: list[str]) -> None:
    if not sys.stdout.isatty():
        click.echo(os.fsencode(patch))
        return
    for line in sanitise_text(patch).removesuffix("\n").split("\n"):
        is_heading = line.startswith(("--- ", "+++ ", "diff "))
        needs_review = line.startswith("+") and any(clause.partition("\n")[0] in line for clause in review_clauses)
        styled = click.style(line, fg=None if is_heading else _DIFF_COLOURS.get(line[:1]), bold=is_heading or None)
        print_line(styled + click.style("  <- review", fg="yellow", bold=True) if needs_review else styled)
    print_line("")


def format_cost(outcome: Outcome) -> str:
    """Return the cost of `outcome`, and the runner that accepted it."""
    phases = {
        "baseline": outcome.baseline_seconds,
        "search": outcome.search_seconds,
        "acceptance": outcome.acceptance_seconds,
    }
    parts = [f"{seconds:.1f} s {phase}" for phase, seconds in phases.items() if seconds] or [f"{outcome.seconds:.1f} s"]
    parts.append(format_count(outcome.verus_runs, "Verus run"))
    if call_count := outcome.spend.calls:
        token_count = outcome.spend.prompt_tokens + outcome.spend.reply_tokens
        parts.append(f"{format_count(call_count, 'model call')}, {token_count} tokens")
    if outcome.runner and outcome.status in CLOSED_STATUSES:
        parts.append("accepted by " + ("local Verus" if outcome.runner == "local" else f"Verus in {outcome.runner}"))
    return ", ".join(parts)


def _format_outcome(crate_findings: CrateFindings, outcome: Outcome) -> Iterator[str]:
    label = click.style(f"{outcome.status:<8}", fg=STATUS_COLOURS[outcome.status], bold=True)
    cost = click.style(f"({format_cost(outcome)})", dim=True)
    yield f"{label} {sanitise_text(crate_findings.format_path(outcome.name))}  {cost}"
    for text, _ in crate_findings.list_contract_changes(outcome):
        yield f"  {click.style('review:', fg='yellow', bold=True)} {sanitise_text(text)}"
    yield from (indent(sanitise_text(line), "  ") for line in format_details(crate_findings, outcome))


def format_details(crate_findings: CrateFindings, outcome: Outcome) -> Iterator[str]:
    for obligation in outcome.open:
        yield _format_obligation(crate_findings, obligation)
    if example := outcome.counterexample:
        inputs = format_inputs(example.inputs)
        yield f"counterexample, confirmed by {example.confirmed_by}: {inputs}"
        if example.broken not in outcome.open or len(outcome.open) > 1:
            yield indent(f"breaks {_format_obligation(crate_findings, example.broken)}", "    ")
        if example.test:
            yield indent(example.test.rstrip(), "    ")
    if outcome.missing:
        yield "missing (needed, but not proved):"
        yield from (indent(fact, "    ") for fact in outcome.missing)
    if outcome.established:
        yield "established:"
        yield from (indent(clause, "    ") for clause in outcome.established)
    yield from (f"note: {note}" for note in outcome.notes)


def _format_obligation(crate_findings: CrateFindings, obligation: Obligation) -> str:
    location = f"{crate_findings.format_path(obligation.file)}:{obligation.line}:{obligation.column}"
    return f"{location}: {obligation.message}\n{indent(format_excerpt(obligation.text), '    ')}".rstrip()


def format_excerpt(text: str) -> str:
    """Return `text` on one line, truncated to 200 characters."""
    line = " ".join(text.split())
    return line if len(line) <= 200 else line[:197] + "..."


def _format_status_counts(findings: Findings) -> str:
    statuses = Counter(outcome.status for _, outcome in findings.iterate_outcomes())
    return ", ".join(f"{statuses[status]} {status}" for status in Status if statuses[status])


def _format_footer(findings: Findings, has_changes: bool) -> Iterator[str]:
    outcome_count = sum(len(crate_findings.outcomes) for crate_findings in findings.crates)
    if outcome_count > 1:
        yield f"{_format_status_counts(findings)}."
    if any(
        crate_findings.verified_files is None
        and sum(bool(outcome.annotations) for outcome in crate_findings.outcomes) > 1
        for crate_findings in findings.crates
    ):
        yield "Each proof was accepted, but the run ended before they were checked together."
    if findings.written_paths:
        yield f"Wrote {', '.join(map(os.path.relpath, findings.written_paths))}."
    elif has_changes:
        yield "No file was changed" + ("." if findings.termination else "; --write applies the patch.")
