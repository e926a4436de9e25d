import re
from pathlib import Path

import pytest

from verulaw.events import Obligation, Outcome, Status, TargetStarted
from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.report import github, terminal
from verulaw.report.diagnostics import format_conclusion
from verulaw.report.findings import CrateFindings, Findings
from verulaw.report.json_output import serialise_findings
from verulaw.report.sarif import build_sarif

SOURCE = "verus! {\n// é\nfn f(x: u8) -> u8 {\n    x + 1\n}\nfn g() { assert(false); } }"
HOSTILE = "100%\n::warning::x {0} [a](b) ``` </code> | \x1b[2J"
FILE = "a, b:c.rs"


def build_findings(source):
    crate_findings = CrateFindings(crate := build_memory_crate({FILE: source.encode()}, FILE))
    span = crate.functions[0].node
    overflow = Obligation("arithmetic", "overflow", FILE, 4, 5, "x + 1")
    false = Obligation("assertion", HOSTILE, FILE, 6, 10, HOSTILE)
    crate_findings.initial_failures = [(f"{FILE}::f", overflow), (f"{FILE}::g", false)]
    clause = Annotation(AnnotationKind.REQUIRES, FILE, span.start, span.end, "x < 255")
    crate_findings(Outcome("1", f"{FILE}::f", Status.PROVED, annotations=(clause,), runner="podman"))
    crate_findings(Outcome("2", f"{FILE}::g", Status.OPEN, open=(false,)))
    return Findings([crate_findings])


@pytest.fixture
def findings():
    return build_findings(SOURCE)


@pytest.mark.parametrize(
    "source",
    [SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n"), "\ufeff" + SOURCE.replace("\n// é\n", " ").replace("\n", " ")],
)
def test_a_sarif_fix_makes_the_same_text_as_the_patch(source):
    findings = build_findings(source)
    fixed, unfixed, review = build_sarif(findings, Path("/crate"))["runs"][0]["results"]
    [change] = fixed["fixes"][0]["artifactChanges"]
    [replacement] = change["replacements"]
    text, region = source.removeprefix("\ufeff"), replacement["deletedRegion"]
    lines = [0, *(crate_findings.end() for crate_findings in re.finditer("\n", text))]
    start, end = (lines[region[f"{side}Line"] - 1] + region[f"{side}Column"] - 1 for side in ("start", "end"))
    patched = text[:start] + replacement["insertedContent"]["text"] + text[end:]
    assert patched == findings.crates[0].get_changed_files()[FILE].decode("utf-8-sig")
    assert change["artifactLocation"]["uri"] == "a%2C%20b%3Ac.rs"
    assert "fixes" not in unfixed
    assert r"{{0}} \[a\]" in unfixed["message"]["text"]
    assert review["level"] == "warning"


def test_user_text_is_escaped_in_annotations(findings):
    lines = list(github.format_annotations(findings, Path("/crate")))
    assert [line.partition(" ")[0] for line in "\n".join(lines).splitlines()] == ["::error", "::error", "::warning"]
    assert lines[1].startswith("::error file=a%2C b%3Ac.rs,line=6,col=10,title=g%3A assertion::100%25%0A")


def test_user_text_is_escaped_in_summary(findings):
    text = github.format_summary(findings, Path("/crate"))
    prose = re.sub(r"(?ms)^(`{3,})\w+$.*?^\1$", "", text)
    assert "::warning" in text
    assert "::warning" not in prose
    assert "Contracts to review" in prose


def test_new_contract_clauses_are_marked(findings, capsys):
    terminal.print_findings(findings)
    shown = capsys.readouterr().out
    assert "review: f gains `requires x < 255`" in shown
    assert "accepted by Verus in podman" in shown
    assert "\x1b" not in shown
    assert serialise_findings(findings)["targets"][0]["annotations"][0]["changes_contract"]


def test_a_run_is_complete_only_once_its_proofs_were_checked_together(findings):
    [crate_findings] = findings.crates
    assert "does not close everything: it proves 1 of 2" in format_conclusion(findings)
    del crate_findings.outcomes[1]
    crate_findings(TargetStarted("3", f"{FILE}::h", FILE, "", ""))
    data = serialise_findings(findings)
    assert not data["ok"]
    assert "x < 255" in data["patch"]
    assert data["unfinished"][0].endswith("::h")
