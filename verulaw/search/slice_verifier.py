"""The Verus runs of one target's search, on a slice of the crate, with or without activation literals."""

from collections.abc import Collection, Mapping

import anyio

from verulaw.generators.protocol import FailedObligation
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.project.edits import Edit, EditedFiles
from verulaw.project.slicing import compute_slice_edits
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.annotation_traits import get_identifiers
from verulaw.proof.render import build_edits
from verulaw.search.decreases_stubs import get_needed_stubs, is_in_function
from verulaw.search.false_assumptions import build_false_assumptions, declare_activation_function
from verulaw.search.module_scope import build_filter_flags, supports_module_filter
from verulaw.search.verification_run import ALL_ERRORS_OPTION, VerificationRun, get_default_flags
from verulaw.syntax import Function
from verulaw.syntax.state_machines import is_state_machine
from verus_runner.model import Diagnostic, Runner, Verdict
from verus_runner.releases import NO_TRAIT_CONFLICTS_SINCE, parse_release

LOGGING_OPTIONS = (("--rlimit", str(LIMITS.logging_run_rlimit)), ("--multiple-errors", "0"))
_DIAGNOSIS_OPTIONS = (("--rlimit", str(LIMITS.diagnosis_run_rlimit)), ALL_ERRORS_OPTION)
# Without quantifier instances, nearly every obligation fails at once, and so is reported with its span.
_LISTING_OPTIONS = (("--multiple-errors", str(LIMITS.listed_obligation_count)),)
_NO_INSTANCE_FLAGS = [flag for name in ("eager", "lazy") for flag in ("--smt-option", f"smt.qi.{name}_threshold=0.0")]
QUIET_OPTIONS = (("--no-auto-recommends-check",), ("--triggers-mode", "silent"))

Literals = Mapping[Annotation, int]


def get_search_flags(crate: Crate, runner: Runner) -> list[str]:
    """Return flags that skip a quarter of a small run: checks that acceptance makes and no annotation affects."""
    flags = [] if "--compile" in crate.flags else ["--no-erasure-check"]
    return [*flags, "--no-trait-conflicts"] if parse_release(runner.version) >= NO_TRAIT_CONFLICTS_SINCE else flags


def get_module_flags(crate: Crate, function: Function, has_new_items: bool = False) -> list[str]:
    """Return a filter for the modules of `function` and its new lemmas; a slice has obligations in others too.

    Those lemmas follow a state machine. Verus rejects a filter for its parent module if that has no items.
    """
    is_in_machine = any(map(is_state_machine, crate.get_enclosing_nodes(function)))
    modules = [function.module, function.module[:-1]] if is_in_machine and has_new_items else [function.module]
    return build_filter_flags(crate, modules) if supports_module_filter(crate) else []


class SliceVerifier:
    def __init__(
        self, crate: Crate, function: Function, runner: Runner, decreases_stubs: Collection[Annotation]
    ) -> None:
        """`decreases_stubs` are those of the whole crate."""
        self.crate = crate
        self.function = function
        self.runner = runner
        self.run_count = 0
        self.last_run_seconds = 1.0
        self._decreases_stubs = decreases_stubs
        self._uses_slice = True

    async def verify_annotations(
        self, annotations: Collection[Annotation], literals: Literals | None = None, log_smt: bool = False
    ) -> VerificationRun:
        """Run Verus on the target with `annotations`. With activation `literals`, the run always logs its queries."""
        log_smt = log_smt or literals is not None
        flags = get_default_flags(self.crate, *(_DIAGNOSIS_OPTIONS if literals is None else LOGGING_OPTIONS))
        run = await self._run_verus(annotations, literals, log_smt, flags)
        is_rejected = run.result.verdict is Verdict.REJECTED
        if self._uses_slice and is_rejected and not any(map(run.find_annotation, run.result.errors)):
            self._uses_slice = False  # the slice may be the cause
            run = await self._run_verus(annotations, literals, log_smt, flags)
            self._uses_slice = run.result.verdict is Verdict.REJECTED
        return run

    async def list_obligations(self) -> VerificationRun:
        """Return a logged run on the unannotated target in which every obligation that needs a quantifier fails."""
        return await self._run_verus(
            (), None, True, get_default_flags(self.crate, *_LISTING_OPTIONS) + _NO_INSTANCE_FLAGS
        )

    def get_failed_obligations(self, run: VerificationRun) -> tuple[FailedObligation, ...]:
        """Return the errors of `run` that lie in the target or in added text."""
        errors = (error for error in run.result.errors if self._is_target_error(run, error))
        return tuple(map(run.build_failed_obligation, errors))

    def _is_target_error(self, run: VerificationRun, error: Diagnostic) -> bool:
        if function := run.find_function(error):
            return function is self.function
        return bool(run.find_annotation(error)) or run.result.verdict is not Verdict.FAILED

    async def _run_verus(
        self, annotations: Collection[Annotation], literals: Literals | None, log_smt: bool, flags: list[str]
    ) -> VerificationRun:
        always_edited = Edit(self.function.file, 0, 0, "")  # queries are located in the edited text
        edited = EditedFiles(self.crate.files, [*self._build_edits(annotations, literals), always_edited])
        flags = [*flags, *get_default_flags(self.crate, *QUIET_OPTIONS), *get_search_flags(self.crate, self.runner)]
        flags += get_module_flags(self.crate, self.function, any(a.kind is AnnotationKind.ITEM for a in annotations))
        timeout = min(anyio.current_effective_deadline() - anyio.current_time(), LIMITS.max_run_seconds)
        self.run_count += 1
        job = self.crate.build_job(edited.files, *flags, timeout=timeout, log_smt=log_smt)
        result = await self.runner.verify(job)
        self.last_run_seconds = result.seconds
        return VerificationRun(self.crate, edited, result)

    def _build_edits(self, annotations: Collection[Annotation], literals: Literals | None) -> list[Edit]:
        crate, function = self.crate, self.function
        rendered = [*annotations, *get_needed_stubs(filter(self._is_stub_used, self._decreases_stubs), annotations)]
        if literals is None:
            edits = build_edits(crate, rendered, None)
        else:
            declaration = declare_activation_function(crate, function)
            edits = [*build_edits(crate, [*rendered, *build_false_assumptions(function)], literals), declaration]
        if self._uses_slice:
            edits += compute_slice_edits(crate, function, frozenset().union(*map(get_identifiers, annotations)))
        return edits

    def _is_stub_used(self, stub: Annotation) -> bool:
        return stub.kind is AnnotationKind.DECREASES if is_in_function(stub, self.function) else not self._uses_slice
