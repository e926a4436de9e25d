"""The results of a run so far. They are collected from events, so an interrupted run has them too."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from verulaw.events import CLOSED_STATUSES, Event, Obligation, Outcome, RunStarted, Status, TargetStarted
from verulaw.project.crate import Crate
from verulaw.project.write import Change, write_changes
from verulaw.proof.annotation import Annotation
from verulaw.proof.annotation_traits import find_contract_owner
from verulaw.proof.diff import format_unified_diff
from verulaw.proof.render import render_annotations


@dataclass
class CrateFindings:
    crate: Crate
    outcomes: list[Outcome] = field(default_factory=list)
    initial_failures: list[tuple[str, Obligation]] = field(
        default_factory=list
    )  # (target name, obligation) before any proof, if recorded
    verified_files: Mapping[str, bytes] | None = (
        None  # the changed files, once Verus has accepted all their proofs together
    )
    error: str | None = None  # the error that stopped the work on this crate
    active_targets: dict[str, str] = field(default_factory=dict)  # the name of each target that has no outcome yet

    def __call__(self, event: Event) -> None:
        if isinstance(event, TargetStarted):
            self.active_targets[event.target_id] = event.name
        elif isinstance(event, Outcome):
            self.active_targets.pop(event.target_id, None)
            self.outcomes.append(event)

    @property
    def is_complete(self) -> bool:
        return (
            self.verified_files is not None
            and not self.error
            and all(outcome.status in CLOSED_STATUSES for outcome in self.outcomes)
        )

    def get_changed_files(self) -> Mapping[str, bytes]:
        return self.render_proofs(self.outcomes) if self.verified_files is None else self.verified_files

    def render_proofs(self, outcomes: Iterable[Outcome]) -> Mapping[str, bytes]:
        annotations = [a for outcome in outcomes if outcome.status is Status.PROVED for a in outcome.annotations]
        return render_annotations(self.crate, annotations).files

    def get_changes(self) -> dict[Path, Change]:
        """Return the changed files by real path."""
        changed = {file: Change(self.crate.files[file], text) for file, text in self.get_changed_files().items()}
        return {
            self.get_path(file).resolve(): change for file, change in changed.items() if change.before != change.after
        }

    def get_path(self, file: str) -> Path:
        return self.crate.directory / file

    def format_path(self, name: str) -> str:
        """Return the file or target `name` with its path relative to the current directory."""
        file, separator, rest = name.partition("::")
        return os.path.relpath(self.get_path(file)) + separator + rest if file in self.crate.files else name

    def changes_contract(self, annotation: Annotation) -> bool:
        return bool(find_contract_owner(self.crate, annotation))

    def list_contract_changes(self, outcome: Outcome) -> list[tuple[str, Annotation]]:
        """Return the contract clauses that `outcome` adds, with descriptions. Verus cannot check their intent."""
        clauses = list(filter(self.changes_contract, outcome.annotations))
        functions = [self.crate.find_function_at(clause.file, clause.start) for clause in clauses]
        return [(f"{f.name} gains `{a.kind} {a.text}`", a) for f, a in zip(functions, clauses, strict=True) if f]


@dataclass
class Findings:
    crates: list[CrateFindings] = field(default_factory=list)
    verus_version: str = ""
    termination: tuple[int, str] | None = None  # the exit code and message of the error that ended the run early
    written_paths: list[Path] = field(default_factory=list)

    def __call__(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self.verus_version = event.verus_version

    @property
    def is_complete(self) -> bool:
        """Whether every target verifies with the patch."""
        return bool(self.crates) and all(crate_findings.is_complete for crate_findings in self.crates)

    def iterate_outcomes(self) -> Iterator[tuple[CrateFindings, Outcome]]:
        return ((crate_findings, outcome) for crate_findings in self.crates for outcome in crate_findings.outcomes)

    def list_unfinished_targets(self) -> list[str]:
        """Return the targets that were in progress when the run was stopped."""
        return [
            crate_findings.format_path(name)
            for crate_findings in self.crates
            if not crate_findings.error
            for name in crate_findings.active_targets.values()
        ]

    def list_crate_errors(self) -> list[str]:
        return [crate_findings.error for crate_findings in self.crates if crate_findings.error]

    def get_changes(self) -> dict[Path, Change]:
        return {
            path: change
            for crate_findings in reversed(self.crates)
            for path, change in crate_findings.get_changes().items()
        }

    def format_file_patches(self, base: Path | None = None) -> Iterator[str]:
        """Yield a unified diff of each file, with paths relative to `base` or else the current directory."""
        for path, change in sorted(self.get_changes().items()):
            name = os.path.relpath(path, base)
            yield format_unified_diff({name: change.before}, {name: change.after})

    def format_patch(self, base: Path | None = None) -> str:
        return "".join(self.format_file_patches(base))

    def list_errors(self) -> list[str]:
        """Return the crates' errors, and the error that ended the run early."""
        return self.list_crate_errors() + ([self.termination[1].removeprefix("error: ")] if self.termination else [])

    def write_files(self) -> None:
        """Write each crate's files atomically, because they were verified together."""
        for crate_findings in self.crates:
            write_changes(changes := crate_findings.get_changes())
            self.written_paths += [path for path in changes if path not in self.written_paths]
