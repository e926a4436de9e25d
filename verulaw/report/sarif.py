"""Findings as SARIF 2.1.0, with each proof as a fix."""

import os
import re
from importlib.metadata import version
from itertools import takewhile
from operator import eq
from pathlib import Path
from urllib.parse import quote

from verulaw.events import Outcome
from verulaw.report.diagnostics import CONTRACT_REVIEW_KIND, SourceDiagnostic, collect_diagnostics, get_relative_path
from verulaw.report.findings import CrateFindings, Findings
from verulaw.report.json_output import Json

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def build_sarif(findings: Findings, base: Path) -> Json:
    diagnostics = list(collect_diagnostics(findings, base))
    kinds = sorted({diagnostic.obligation.kind for diagnostic in diagnostics})
    errors = findings.list_errors()
    run = {
        "tool": {"driver": {"name": "verulaw", "version": version("verulaw"), "rules": list(map(_build_rule, kinds))}},
        "invocations": [
            {
                "executionSuccessful": not errors,
                "toolExecutionNotifications": [{"level": "error", "message": _build_message(text)} for text in errors],
            }
        ],
        "columnKind": "unicodeCodePoints",
        "results": [_build_result(diagnostic, base) for diagnostic in diagnostics],
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _make_rule_id(kind: str) -> str:
    return kind.replace(" ", "-")


def _build_rule(kind: str) -> Json:
    text = (
        "A proof adds to a function's contract"
        if kind == CONTRACT_REVIEW_KIND
        else f"Verus cannot discharge an obligation: {kind}"
    )
    return {"id": _make_rule_id(kind), "shortDescription": {"text": text}}


def _build_message(text: str) -> Json:
    """Escape braces, which SARIF reads as placeholders, and square brackets, which it reads as links."""
    return {"text": re.sub(r"[][\\]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")}


def _build_location(file: str) -> Json:
    return {"uri": quote(os.fsencode(file)), "uriBaseId": "%SRCROOT%"}


def _build_result(diagnostic: SourceDiagnostic, base: Path) -> Json:
    obligation = diagnostic.obligation
    region = {"startLine": max(1, obligation.line), "startColumn": max(1, obligation.column)}
    result = {
        "ruleId": _make_rule_id(obligation.kind),
        "level": diagnostic.level,
        "message": _build_message(f"{diagnostic.target}: {obligation.message}. {diagnostic.advice}"),
        "locations": [{"physicalLocation": {"artifactLocation": _build_location(obligation.file), "region": region}}],
    }
    return result | ({"fixes": [_build_fix(diagnostic.crate_findings, diagnostic.fix, base)]} if diagnostic.fix else {})


def _build_fix(crate_findings: CrateFindings, outcome: Outcome, base: Path) -> Json:
    changes = [
        {
            "artifactLocation": _build_location(get_relative_path(base, crate_findings, file)),
            "replacements": [_build_replacement(crate_findings, file, text)],
        }
        for file, text in crate_findings.render_proofs([outcome]).items()
    ]
    return {"description": _build_message(f"Add the proof of {outcome.name}"), "artifactChanges": changes}


def _count_common_lines(old: list[bytes], new: list[bytes]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def _build_replacement(crate_findings: CrateFindings, file: str, changed: bytes) -> Json:
    """Return a replacement of whole lines, from the first changed line to the last."""
    old, new = (re.findall(rb"[^\n]*\n|[^\n]+", text) for text in (crate_findings.crate.files[file], changed))
    prefix_length = _count_common_lines(old, new)
    suffix_length = _count_common_lines(old[prefix_length:][::-1], new[prefix_length:][::-1])
    start, end = (
        crate_findings.crate.get_position(file, sum(map(len, old[:line])))
        for line in (prefix_length, len(old) - suffix_length)
    )
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), (*start, *end), strict=True))
    inserted = b"".join(new[prefix_length : len(new) - suffix_length]).decode("utf-8-sig")
    return {"deletedRegion": region, "insertedContent": {"text": inserted}}
