"""Findings as diagnostics on source lines, shared by the SARIF output and GitHub annotations."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from verulaw.events import Obligation, Outcome, Status
from verulaw.report.findings import CrateFindings, Findings
from verulaw.report.terminal import format_count

CONTRACT_REVIEW_KIND = "contract to review"


@dataclass(frozen=True)
class SourceDiagnostic:
    level: Literal["error", "warning", "note"]
    obligation: Obligation  # its `file` is relative to the repository root
    target: str
    advice: str
    crate_findings: CrateFindings
    fix: Outcome | None = None


def get_relative_path(base: Path, crate_findings: CrateFindings, file: str) -> str:
    return Path(os.path.relpath(crate_findings.get_path(file).resolve(), base)).as_posix()


def collect_diagnostics(findings: Findings, base: Path) -> Iterator[SourceDiagnostic]:
    """Yield a diagnostic for each obligation that failed before the patch, and for each new contract clause."""
    for crate_findings in findings.crates:
        outcomes = {outcome.name: outcome for outcome in crate_findings.outcomes}
        is_written = not crate_findings.get_changes().keys() - set(findings.written_paths)
        failing = crate_findings.initial_failures or [
            (outcome.name, goal) for outcome in crate_findings.outcomes for goal in outcome.open
        ]
        for name, obligation in failing:
            outcome, target = outcomes.get(name), name.partition("::")[2] or name
            relocated = replace(obligation, file=get_relative_path(base, crate_findings, obligation.file))
            if not outcome or outcome.status is not Status.PROVED:
                yield SourceDiagnostic("error", relocated, target, _format_advice(outcome), crate_findings)
            elif is_written:
                yield SourceDiagnostic(
                    "note", relocated, target, "A proof was found, and written to the file.", crate_findings, outcome
                )
            else:
                yield SourceDiagnostic("error", relocated, target, "The patch closes this.", crate_findings, outcome)
        for outcome in crate_findings.outcomes:
            for text, clause in crate_findings.list_contract_changes(outcome):
                location = (
                    get_relative_path(base, crate_findings, clause.file),
                    *crate_findings.crate.get_position(clause.file, clause.start),
                )
                advice = "Verus cannot tell whether this is the contract that you mean."
                yield SourceDiagnostic(
                    "warning",
                    Obligation(CONTRACT_REVIEW_KIND, text, *location, ""),
                    outcome.name,
                    advice,
                    crate_findings,
                )


def _format_advice(outcome: Outcome | None) -> str:
    if outcome and outcome.counterexample:
        inputs = ", ".join(f"{name} = {value}" for name, value in outcome.counterexample.inputs.items())
        return f"The code is wrong for {inputs or 'its only input'}."
    return " ".join(["No proof was found.", *(f"Note: {note}." for note in (outcome.notes if outcome else ()))])


def format_conclusion(findings: Findings) -> str:
    """Return a sentence on whether the tree verifies and, if not, whether the patch proves everything."""
    outcomes = [outcome for _, outcome in findings.iterate_outcomes() if outcome.status is not Status.VERIFIED]
    proved_count = sum(outcome.status is Status.PROVED for outcome in outcomes)
    patch = "The patch, now applied," if findings.written_paths else "The patch"
    if findings.is_complete and not proved_count:
        return "Everything verifies."
    if findings.is_complete:
        state = "The tree now verifies." if findings.written_paths else "The tree does not verify as it is."
        return f"{state} {patch} closes everything: {format_count(proved_count, 'function')}."
    state = "The run did not finish." if findings.list_errors() else "The tree does not verify."
    if not proved_count:
        return f"{state} No proof was found." if outcomes else state
    failing_count = format_count(len(outcomes), "failing function")
    return f"{state} {patch} does not close everything: it proves {proved_count} of {failing_count}."
