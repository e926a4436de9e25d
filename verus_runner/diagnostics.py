"""Parse the output of a Verus run into a verdict and typed diagnostics."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from verus_runner.messages import classify_message, is_modelless_failure
from verus_runner.model import Diagnostic, Failure, Result, Span, Verdict

Json = dict[str, Any]

ERROR_STATUSES = (1, 255)
USAGE_STATUS = 2  # from 0.2026.11.22, for a malformed flag
SUMMARY = re.compile(r"aborting due to |\d+ warnings? emitted|(For more information about|Some errors have detailed)")
PANIC = re.compile(r"^thread '.*panicked at|^error: internal compiler error", re.MULTILINE)


def parse_result(status: int | None, stdout: str, stderr: str, seconds: float) -> Result:
    """Return the result of a run that exited with `status`, or timed out if `status` is None."""
    report, leading_output = _parse_report(stdout)
    counts = report.get("verification-results", {})
    records, other_lines = _parse_records(stderr)
    diagnostics = tuple(_parse_diagnostic(record, counts) for record in records if not _is_summary(record))
    output = "\n".join(filter(None, [leading_output, *other_lines]))
    if status == USAGE_STATUS and not records and output.startswith("error: "):
        status = 1
    if status in ERROR_STATUSES and not records and output:  # a bad flag, refused before JSON output is enabled
        message = output.partition("\n")[0].removeprefix("error: ")
        diagnostics = (Diagnostic("error", message, (), output, Failure.COMPILE),)
    has_crashed = PANIC.search(output) or any("internal compiler error" in record["level"] for record in records)
    failures = {diagnostic.failure for diagnostic in diagnostics if diagnostic.failure}
    verdict = Verdict.CRASHED if has_crashed and status is not None else _decide_verdict(status, counts, failures)
    functions = _parse_function_results(report)
    checked = frozenset(functions)
    if any(map(_is_unattributed, diagnostics)):
        functions = {name: False for name, passed in functions.items() if not passed}
    return Result(verdict, diagnostics, seconds, output, functions, checked=checked)


def find_reported_status(stdout: str) -> int | None:
    """Return the exit status that follows if `stdout` ends with Verus's report of success or of failed obligations."""
    report = _parse_report(stdout)[0] if stdout.endswith("\n}\n") else {}
    counts = report.get("verification-results", {})
    if counts.get("encountered-error") is False:
        return 0
    return 1 if counts.get("errors") else None


def parse_notes(stderr: str) -> list[Diagnostic]:
    """Return the notes in `stderr`, which may be the output of an unfinished run."""
    records, _ = _parse_records(stderr)
    return [_parse_diagnostic(record, {}) for record in records if record["level"] == "note"]


def find_unrecognised_errors(result: Result) -> list[Diagnostic]:
    """Return the errors that Verus counts as failed obligations, but whose message and labels match no known text."""
    return [
        error
        for error in result.errors
        if error.failure is Failure.OTHER_OBLIGATION and not _classify_obligation(error.message, error.spans)
    ]


def _decide_verdict(status: int | None, counts: Json, failures: set[Failure]) -> Verdict:
    if status is None:
        return Verdict.TIMEOUT
    if status == 0 and not failures and counts.get("errors") == 0 and counts.get("encountered-error") is False:
        return Verdict.VERIFIED
    if status not in ERROR_STATUSES or not failures:
        return Verdict.CRASHED
    if counts.get("errors") and not failures & {Failure.COMPILE, Failure.NO_DECREASES}:
        return Verdict.FAILED
    return Verdict.REJECTED


def _parse_report(stdout: str) -> tuple[Json, str]:
    """Return Verus's JSON report, which it prints last, and the text before it."""
    start = stdout.rfind("\n{\n") + 1
    try:
        report = json.loads(stdout[start:])
    except ValueError:
        report = None
    return (report, stdout[:start].strip()) if isinstance(report, dict) else ({}, stdout.strip())


def _parse_records(stderr: str) -> tuple[list[Json], list[str]]:
    """Split `stderr` into JSON diagnostics and all other lines."""
    records, other_lines = [], []
    for line in stderr.split("\n"):
        try:
            record = json.loads(line) if line.startswith('{"$message_type":"diagnostic"') else None
        except ValueError:
            record = None
        if record:
            records.append(record)
        else:
            other_lines.append(line)
    return records, other_lines


def _is_summary(record: Json) -> bool:
    return not record["spans"] and bool(SUMMARY.match(record["message"]))


def _parse_diagnostic(record: Json, counts: Json) -> Diagnostic:
    level = "error" if record["level"].startswith("error") else record["level"]
    spans = tuple(sorted(map(_parse_span, record["spans"]), key=lambda span: not span.primary))
    code = (record.get("code") or {}).get("code")
    failure = _classify_error(record["message"], spans, code, counts) if level == "error" else None
    return Diagnostic(level, record["message"], spans, record.get("rendered") or record["message"], failure, code)


def _classify_error(message: str, spans: tuple[Span, ...], code: str | None, counts: Json) -> Failure:
    """Verus's count of failed queries decides whether an error can be an obligation; the text decides which one."""
    if not counts.get("errors") and classify_message(message) is Failure.NO_DECREASES:
        return Failure.NO_DECREASES
    if code or not spans or counts.get("errors") == 0:
        return Failure.COMPILE
    default = Failure.OTHER_OBLIGATION if counts.get("errors") else Failure.COMPILE
    return _classify_obligation(message, spans) or default


def _classify_obligation(message: str, spans: tuple[Span, ...]) -> Failure | None:
    """Classify `message` or else a label, since the labels remain when `custom_err` replaces the message."""
    failures = map(classify_message, [message, *(span.label for span in spans if span.label)])
    return next((failure for failure in failures if failure and failure is not Failure.NO_DECREASES), None)


def _parse_span(span: Json) -> Span:
    *_, outermost = _iterate_expansions(span)
    return Span(
        posixpath.normpath(outermost["file_name"]),
        outermost["byte_start"],
        outermost["byte_end"],
        outermost["line_start"],
        outermost["column_start"],
        span["is_primary"],
        span.get("label"),
    )


def _iterate_expansions(span: Json) -> Iterator[Json]:
    """Yield `span` and each macro call that produced it, except calls that contain it textually, as `verus!` does."""
    yield span
    while expansion := span.get("expansion"):
        call = expansion["span"]
        if call["file_name"] == span["file_name"] and call["byte_start"] <= span["byte_start"] < call["byte_end"]:
            span = {**span, "expansion": call.get("expansion")}
        else:
            span = call
            yield span


def _parse_function_results(report: Json) -> dict[str, bool]:
    """Return whether each function passed, without those that a filter skipped, which Verus also reports as passed."""
    functions: dict[str, bool] = {}
    for module in report.get("times-ms", {}).get("smt", {}).get("smt-run-module-times", []):
        for entry in module.get("function-breakdown", []):
            name, passed = entry["function"], entry.get("success", False)  # methods of two impls can share a name
            if not passed or entry.get("rlimit") or entry.get("time-micros"):
                functions[name] = functions.get(name, True) and passed
    return functions


def _is_unattributed(diagnostic: Diagnostic) -> bool:
    """Whether the solver may have failed without a model, in which case Verus's report names no failed function."""
    if diagnostic.failure is Failure.OTHER_OBLIGATION and len(diagnostic.spans) == 1 and not diagnostic.spans[0].label:
        return True
    return bool(diagnostic.failure) and is_modelless_failure(diagnostic.message)
