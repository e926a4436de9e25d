"""Findings as LSP edits and diagnostics."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from verulaw.events import Outcome, format_inputs
from verulaw.project.write import Change
from verulaw.proof.diff import find_changes
from verulaw.report.findings import Findings
from verulaw.report.terminal import format_excerpt

_LOCATED_FACT = re.compile(r"(.+?):(\d+):(\d+): (.*)", re.DOTALL)
_Severity = types.DiagnosticSeverity


def build_text_edits(change: Change) -> list[types.TextEdit]:
    """Return an edit for each run of changed lines, so that the editor keeps its marks on the other lines."""
    old, new = (text.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True) for text in change)
    return [
        types.TextEdit(
            types.Range(types.Position(start, 0), types.Position(end, 0)), b"".join(new[new_start:new_end]).decode()
        )
        for start, end, new_start, new_end in find_changes(old, new)
    ]


def build_diagnostics(findings: Findings, codec: PositionCodec) -> dict[Path, list[types.Diagnostic]]:
    """Return the diagnostics of the targets that stay open, by real path. Each extends to the end of its line."""
    diagnostics = defaultdict(list)
    for crate_findings, outcome in findings.iterate_outcomes():
        for file, line, column, severity, message in _iterate_messages(outcome):
            if source := crate_findings.crate.files.get(file):
                text = source.split(b"\n")[line - 1].decode("utf-8-sig", "replace").rstrip()
                start, end = (types.Position(line - 1, codec.client_num_units(t)) for t in (text[: column - 1], text))
                diagnostic = types.Diagnostic(types.Range(start, end), message, severity, source="verulaw")
                diagnostics[crate_findings.get_path(file).resolve()].append(diagnostic)
    return diagnostics


def _iterate_messages(outcome: Outcome) -> Iterator[tuple[str, int, int, types.DiagnosticSeverity, str]]:
    """Yield the file, 1-based line and column, severity and text of each message about `outcome`."""
    obligations = outcome.open
    if example := outcome.counterexample:
        inputs = format_inputs(example.inputs)
        broken = example.broken
        yield broken.file, broken.line, broken.column, _Severity.Error, f"{broken.message}; counterexample: {inputs}"
        obligations = tuple(other for other in obligations if (other.kind, other.line) != (broken.kind, broken.line))
    for obligation in obligations:
        message = ": ".join(filter(None, (obligation.message, format_excerpt(obligation.text))))
        yield obligation.file, obligation.line, obligation.column, _Severity.Error, message
    for match in filter(None, map(_LOCATED_FACT.fullmatch, outcome.missing)):
        yield match[1], int(match[2]), int(match[3]), _Severity.Information, f"missing fact: {match[4]}"
    for match in filter(None, map(_LOCATED_FACT.fullmatch, outcome.notes if outcome.open else ())):
        yield match[1], int(match[2]), int(match[3]), _Severity.Warning, match[4]
