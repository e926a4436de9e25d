"""Whether a candidate text is an honest, verified proof of a file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from verulaw.events import Counterexample, format_inputs
from verulaw.project.crate import Crate, apply_changes
from verulaw.proof.annotation import Annotation
from verulaw.proof.annotation_traits import find_contract_owner
from verulaw.proof.equivalence import normalise_ranges
from verulaw.proof.extraction.collector import Difference
from verulaw.proof.extraction.file_extraction import LocalGlob, extract_annotations, is_empty_main
from verulaw.proof.ghost import is_placeholder
from verulaw.proof.guard import find_violation
from verulaw.proof.guard.erasure_check import find_first_change
from verulaw.proof.guard.name_capture import get_leading_names
from verulaw.proof.outline import find_changed_items
from verulaw.search.baseline import estimate_run_seconds
from verulaw.search.cross_check import mark_overruling, run_with_cross_check
from verulaw.search.solver_tally import is_verus_name
from verulaw.search.soundness import find_unsound_uses
from verulaw.search.untrusted_calls import find_untrusted_annotations
from verulaw.search.vacuity import find_vacuity_reason
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function, Item, list_items, parse_file
from verulaw.syntax.attribute_syntax import get_cfg_predicate
from verulaw.syntax.attributes import parse_attribute
from verulaw.syntax.imports import flatten_imports, is_import
from verus_runner.model import Diagnostic, Result, Runner, Unavailable, Verdict

_RANGE_METHOD_DEFINITION = re.compile(rb"\bfn\s+(?:subrange|take|skip|spec_index_range\w*)\b")


@dataclass(frozen=True)
class Complaint:
    reason: str
    file: str  # of the crate; for a location in the candidate, the file that the candidate replaces
    in_candidate: bool
    line: int
    column: int
    detail: str = ""  # Verus's full message


@dataclass(frozen=True)
class NewClause:
    """A `requires` or `ensures` clause that the candidate adds to one of the user's functions."""

    function: str
    keyword: str
    text: str


@dataclass(frozen=True)
class Checked:
    honest: bool
    verdict: Verdict | None  # None if Verus was not run
    complaints: tuple[Complaint, ...]
    annotations: tuple[Annotation, ...]
    assumptions: tuple[str, ...] = ()  # the locations of the user's `assume`s and `admit`s that the candidate keeps
    runner: str = ""
    new_clauses: tuple[NewClause, ...] = ()

    @property
    def accepted(self) -> bool:
        return self.honest and self.verdict is Verdict.VERIFIED and not self.complaints


class CandidateChecker:
    """A candidate for one file of a crate. The constructor checks its structure; `verify` runs Verus."""

    def __init__(self, crate: Crate, file: str, candidate: bytes, *, contracts: bool = False) -> None:
        """Raises UnicodeDecodeError if `candidate` is not UTF-8."""
        self.crate = crate
        self.file = file
        self.candidate = candidate
        self._after = apply_changes(crate, {file: candidate})
        self._extracted = extract_annotations(crate, file, candidate.decode(), contracts=contracts)
        self.annotations = self._extracted.annotations
        differences = self._extracted.differences or self._find_structural_changes(contracts)
        self.complaints = tuple(map(self._describe_difference, differences))

    def _find_structural_changes(self, contracts: bool) -> Iterator[Difference]:
        """Run the erasure check on the candidate's own text, and the guard on the extracted annotations."""
        trees = self.crate.get_tree(self.file), self._after.get_tree(self.file)
        change = find_first_change(*trees, contracts=contracts)
        if change and not any(map(_RANGE_METHOD_DEFINITION.search, self._after.files.values())):
            before, after = (normalise_ranges(tree, is_ghost=False) for tree in trees)
            change = find_first_change(before, after, contracts=contracts)
        if change:
            yield Difference(self.file, change[0], -1, change[1])
        elif violation := find_violation(self.crate, self._extracted.annotations, contracts=contracts):
            yield Difference(violation.file, violation.offset, -1, violation.reason)

    def _describe_difference(self, difference: Difference) -> Complaint:
        if difference.candidate_offset >= 0:
            return self._make_complaint(difference.candidate_offset, difference.reason)
        position = self.crate.get_position(difference.file, difference.offset)
        return Complaint(difference.reason, difference.file, False, *position)

    def _make_complaint(self, candidate_offset: int, reason: str) -> Complaint:
        return Complaint(reason, self.file, True, *self._after.get_position(self.file, candidate_offset))

    def get_rejection(self) -> Checked | None:
        """Return the result if the guard has rejected the candidate."""
        return Checked(False, None, self.complaints, self._extracted.annotations) if self.complaints else None

    async def verify_candidate(self, runner: Runner, timeout: float) -> Checked:
        """Run Verus on the candidate's own text, unless the guard rejects it. `timeout` excludes the other files."""
        annotations = self._extracted.annotations
        if not self.complaints:
            self.complaints = tuple(map(self._describe_difference, self._find_unsafe_references(runner.vstd)))
        if refusal := self.get_rejection():
            return refusal
        symbol_table = SymbolTable(self._after, runner.vstd)
        run_timeout = timeout + estimate_run_seconds(self.crate, self.crate.modules.keys() - {self.file})
        job = self._after.build_job({}, timeout=run_timeout, is_final=True)
        functions = [function for function in symbol_table.functions if function.file == self.file]
        result, counterexamples = await run_with_cross_check(
            partial(runner.verify, job),
            symbol_table,
            functions,
            runner,
            lambda run: run.verdict is not Verdict.VERIFIED,
        )
        compiles = result.verdict is not Verdict.REJECTED  # otherwise the compile error is the more useful report
        if compiles and (uses := await find_unsound_uses(self.crate, self._after, runner, timeout)):
            return Checked(
                False, None, tuple(self._make_complaint(use.offset, use.reason) for use in uses), annotations
            )
        if result.verdict is Verdict.CRASHED:
            raise Unavailable(f"Verus crashed on the candidate:\n{result.output.strip()}")
        placeholders = filter(is_placeholder, self._after.get_tree(self.file).walk())
        assumptions = tuple("{}:{}".format(*self._after.get_position(self.file, node.start)) for node in placeholders)
        checked = Checked(True, result.verdict, (), annotations, assumptions, result.runner, self._get_new_clauses())
        if result.verdict is not Verdict.VERIFIED:
            return replace(checked, complaints=self._describe_failure(result, run_timeout))
        if counterexamples:
            complaints = (self._describe_counterexample(mark_overruling(c)) for c in counterexamples.values())
            return replace(checked, verdict=Verdict.FAILED, complaints=tuple(complaints))
        if unverified := tuple(self._find_unverified_functions(result, symbol_table)):
            return replace(checked, complaints=unverified)
        vacuous = [
            self._make_complaint(function.node.start, reason)
            for old, function in self._pair_changed_functions()
            if old and len(function.get_clauses("requires")) > len(old.get_clauses("requires"))
            if (reason := await find_vacuity_reason(self._after, function, runner, timeout))
        ]
        return replace(checked, honest=not vacuous, complaints=tuple(vacuous))

    def _describe_failure(self, result: Result, timeout: float) -> tuple[Complaint, ...]:
        is_timeout = result.verdict is Verdict.TIMEOUT
        reason = f"Verus gave no verdict in {timeout:g} seconds" if is_timeout else "Verus does not accept it"
        return tuple(map(self._describe_error, result.errors)) or (
            Complaint(reason, self.file, True, 1, 1, result.output),
        )

    def _describe_counterexample(self, counterexample: Counterexample) -> Complaint:
        broken, inputs = counterexample.broken, format_inputs(counterexample.inputs)
        reason = f"{broken.message} with {inputs}; confirmed by {counterexample.confirmed_by}"
        return Complaint(reason, broken.file, broken.file == self.file, broken.line, broken.column, counterexample.test)

    def _describe_error(self, error: Diagnostic) -> Complaint:
        span = next((span for span in error.spans if span.file in self.crate.files), None)
        file, line, column = (span.file, span.line, span.column) if span else (self.file, 1, 1)
        return Complaint(error.message, file, file == self.file, line, column, error.rendered)

    def _get_new_clauses(self) -> tuple[NewClause, ...]:
        return tuple(
            NewClause("::".join(function.path), annotation.kind.value, annotation.text)
            for annotation in self._extracted.annotations
            if (function := find_contract_owner(self.crate, annotation))
        )

    def _pair_changed_functions(self) -> Iterator[tuple[Function | None, Function]]:
        for old, new in find_changed_items(self.crate.get_tree(self.file), self._after.get_tree(self.file)):
            if function := self._after.find_function_at(self.file, new.node.start):
                yield Function(old.node) if old else None, function

    def _find_unverified_functions(self, result: Result, symbol_table: SymbolTable) -> Iterator[Complaint]:
        """Report each changed function that `result` omits; with no change, all functions if it omits all."""
        changed = [function for old, function in self._pair_changed_functions() if old]
        reasons = {
            function: self._explain_exclusion(function, symbol_table, result)
            or (function.has_attribute("external", "external_body") and "it is external")
            for function in changed
        }
        if not changed:
            names = {function.name for function in self.crate.get_functions(self.file) if function.mode != "spec"}
            reasons = {
                function: self._explain_exclusion(function, symbol_table, result)
                for function in self._after.get_functions(self.file)
                if function.name in names and function.body and not is_empty_main(function)
            }
        for function, reason in reasons.items() if changed or all(reasons.values()) else ():
            if reason:
                yield self._make_complaint(function.node.start, f"Verus did not verify `{function.name}`: {reason}")

    def _explain_exclusion(self, function: Function, symbol_table: SymbolTable, result: Result) -> str:
        """Return how a `cfg` keeps `function` out of `result`, or an empty string if none does."""
        texts = self._after.get_attribute_texts(function)
        if predicate := get_cfg_predicate(function.clauses):  # the parser ignores this `cfg` on proof text
            texts = [*texts, f"#[cfg({predicate})]"]
        if excluding := self._after.configuration.find_exclusion(texts):
            return f"`{excluding}` excludes it"
        undecided = [text for text in texts if not self._is_certainly_enabled(text)]
        if undecided and not any(is_verus_name(symbol_table, function, name) for name in result.checked):
            return f"`{undecided[-1]}` may exclude it" if function.mode != "spec" else ""
        return ""

    def _is_certainly_enabled(self, text: str) -> bool:
        negations = (f"#[cfg(not({part.arguments}))]" for part in parse_attribute(text) if part.path == "cfg")
        return all(self._after.configuration.find_exclusion([negation]) for negation in negations)

    def _find_unsafe_references(self, vstd: Path | None) -> Iterator[Difference]:
        for glob in self._extracted.globs:
            yield from self._find_shadowed_name(glob, vstd)
        for annotation, reason in find_untrusted_annotations(self.crate, vstd, self._extracted.annotations).items():
            yield Difference(self.file, annotation.start, self._extracted.candidate_offsets[annotation], reason)

    def _find_shadowed_name(self, local: LocalGlob, vstd: Path | None) -> Iterator[Difference]:
        """A glob import inside a function shadows every outer name, even in the function's contract."""
        exports = self._list_exports(local.glob.path.split("::")[:-1], vstd)
        for name in sorted(get_leading_names(local.function) & exports)[:1] if exports is not None else ["any name"]:
            reason = f"`{local.glob}` inside `{local.function.text}` could change what `{name}` means there"
            yield Difference(self.file, local.function.start, local.candidate_offset, reason)

    def _list_exports(self, path: Sequence[str], vstd: Path | None) -> set[str] | None:
        """Return the names that the module `path` may export, or None if they cannot all be listed."""
        items: list[Item] = []
        is_vstd = "vstd" in path[:1]
        if is_vstd and vstd:
            files = filter(Path.is_file, (vstd / ("/".join(path[1:]) + suffix) for suffix in (".rs", "/mod.rs")))
            trees = (parse_file(file.read_bytes(), bodies=False) for file in files)
            items = [item for tree in trees for item in list_items(tree) if not item.module]
        elif not is_vstd:
            items = [item for _, item in self._after.items if item.module[-1:] == tuple(path[-1:])]
        nodes = [item.node for item in items if not item.owner and item.node.kind != "impl"]
        reexports = {
            import_.name
            for node in filter(is_import, nodes)
            for import_ in flatten_imports(node)
            if "pub" in import_.prefix or (not is_vstd and import_.name != "*")
        }
        return None if not items or "*" in reexports else reexports | {node.text for node in nodes}
