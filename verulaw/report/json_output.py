"""Findings as JSON, for `--json` and the MCP server."""

import os
from dataclasses import asdict
from typing import Any

from verulaw.events import Obligation, Outcome
from verulaw.proof.annotation import Annotation
from verulaw.report.findings import CrateFindings, Findings

Json = dict[str, Any]


def serialise_findings(findings: Findings) -> Json:
    return {
        "ok": findings.is_complete and not findings.termination,
        "verus": findings.verus_version,
        "targets": [
            _serialise_outcome(crate_findings, outcome) for crate_findings, outcome in findings.iterate_outcomes()
        ],
        "unfinished": findings.list_unfinished_targets(),
        "patch": findings.format_patch(),
        "written": [os.path.relpath(path) for path in findings.written_paths],
        "errors": findings.list_errors(),
    }


def _serialise_obligation(crate_findings: CrateFindings, obligation: Obligation) -> Json:
    return asdict(obligation) | {"file": crate_findings.format_path(obligation.file)}


def _serialise_outcome(crate_findings: CrateFindings, outcome: Outcome) -> Json:
    counterexample = outcome.counterexample
    return {
        "name": crate_findings.format_path(outcome.name),
        "status": outcome.status,
        "seconds": round(outcome.seconds, 3),
        "search_seconds": round(outcome.seconds if outcome.search_seconds is None else outcome.search_seconds, 3),
        "baseline_seconds": round(outcome.baseline_seconds, 3),
        "acceptance_seconds": round(outcome.acceptance_seconds, 3),
        "verus_runs": outcome.verus_runs,
        "runner": outcome.runner or None,
        "annotations": [_serialise_annotation(crate_findings, annotation) for annotation in outcome.annotations],
        "review": [text for text, _ in crate_findings.list_contract_changes(outcome)],
        "open": [_serialise_obligation(crate_findings, obligation) for obligation in outcome.open],
        "established": outcome.established,
        "missing": outcome.missing,
        "notes": outcome.notes,
        "counterexample": counterexample
        and asdict(counterexample) | {"broken": _serialise_obligation(crate_findings, counterexample.broken)},
        "spend": asdict(outcome.spend),
    }


def _serialise_annotation(crate_findings: CrateFindings, annotation: Annotation) -> Json:
    return {
        "kind": annotation.kind,
        "text": annotation.text,
        "file": crate_findings.format_path(annotation.file),
        "line": crate_findings.crate.get_position(annotation.file, annotation.start)[0],
        "origin": annotation.origin,
        "changes_contract": crate_findings.changes_contract(annotation),
    }
