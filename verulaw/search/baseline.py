"""The baseline: which functions of the crate fail before any change."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from verulaw.errors import BadInput, InternalError
from verulaw.events import Obligation
from verulaw.generators.protocol import FailedObligation
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.project.edits import EditedFiles
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.render import render_annotations
from verulaw.search.decreases_stubs import (
    SLOW_FUNCTION_ORIGIN,
    get_needed_stubs,
    is_in_function,
    make_decreases_stub,
    make_external_body_stub,
    make_function_stubs,
)
from verulaw.search.macro_expansion import build_macro_stub_edits
from verulaw.search.module_scope import (
    UNKNOWN_MODULE_MESSAGE,
    WHOLE_CRATE,
    Module,
    ModuleScope,
    build_filter_flags,
    build_scope,
    list_modules,
    supports_module_filter,
)
from verulaw.search.session import Session
from verulaw.search.verdict_cache import VerdictCache, is_cache_trusted
from verulaw.search.verification_run import VerificationRun, get_default_flags
from verulaw.syntax import Function
from verus_runner.model import Diagnostic, Failure, Result, Unavailable, Verdict

_TERMINATION_MESSAGE = "could not prove termination"
_SLOW_MESSAGE = "Verus did not finish this function in time; a longer --timeout may help"


@dataclass(frozen=True)
class Baseline:
    run: VerificationRun
    decreases_stubs: tuple[Annotation, ...]  # the stubs without which Verus does not check the crate
    stub_errors: Mapping[Function, str] = field(default_factory=dict)  # compile errors that a stub caused
    scope: ModuleScope = WHOLE_CRATE  # nothing is known about other modules

    @cached_property
    def failing(self) -> dict[Function | None, list[Diagnostic]]:
        """The errors of each failing function; under None, those outside any function."""
        errors: dict[Function | None, list[Diagnostic]] = {}
        for stub in self.decreases_stubs:
            if stub.kind is AnnotationKind.ATTRIBUTE:
                errors[self.run.crate.find_function_at(stub.file, stub.start)] = []
        for error in self.run.result.errors:
            errors.setdefault(self.run.find_function(error), []).append(error)
        return errors

    def get_obligations(self, function: Function | None) -> list[Obligation]:
        """Return the failed obligations of `function`, or with None those outside any function."""
        errors = self.failing.get(function)
        if function and errors == []:
            line, column = self.run.crate.get_position(function.file, function.node.start)
            is_slow = any(
                s.origin == SLOW_FUNCTION_ORIGIN and is_in_function(s, function) for s in self.decreases_stubs
            )
            kind, message = (
                (Failure.RESOURCES, _SLOW_MESSAGE) if is_slow else (Failure.TERMINATION, _TERMINATION_MESSAGE)
            )
            return [Obligation(kind, message, function.file, line, column, function.name)]
        return [describe_obligation(self.run.build_failed_obligation(error)) for error in errors or ()]


def describe_obligation(failed: FailedObligation) -> Obligation:
    """Return the obligation to show. Verus's message about termination may refer to a stub, so it is replaced."""
    obligation = failed.obligation
    return replace(obligation, message=_TERMINATION_MESSAGE) if failed.failure is Failure.TERMINATION else obligation


def make_decreases_stubs(crate: Crate) -> list[Annotation]:
    """Return a stub for each missing `decreases` clause that the syntax shows."""
    return [stub for function in crate.functions for stub in make_function_stubs(crate, function)]


def add_stubbed_specs(crate: Crate, scope: ModuleScope, stubs: Collection[Annotation]) -> ModuleScope:
    """Return `scope` with the modules of the spec functions that have `stubs`, whose definitions are unsound."""
    functions = filter(None, (crate.find_function_at(stub.file, stub.start) for stub in stubs))
    modules = {function.module for function in functions if function.mode == "spec"}
    return scope.extend_scope(build_scope(crate, (), modules)) if modules and not scope.is_whole_crate else scope


def render_with_stubs(
    crate: Crate, annotations: Collection[Annotation], stubs: Collection[Annotation], has_macro_stubs: bool = True
) -> EditedFiles:
    """Return the text of a baseline or acceptance run."""
    macro_stubs = build_macro_stub_edits(crate) if has_macro_stubs else ()
    return render_annotations(crate, [*annotations, *get_needed_stubs(stubs, annotations)], macro_stubs)


def estimate_run_seconds(crate: Crate, files: Collection[str]) -> float:
    """Return ample time for Verus to verify `files`, without parsing them."""
    return LIMITS.crate_run_seconds_per_function * sum(crate.files[file].count(b"fn ") for file in files)


async def verify_crate(
    crate: Crate,
    session: Session,
    annotations: Collection[Annotation],
    stubs: Collection[Annotation],
    *flags: str,
    scope: ModuleScope = WHOLE_CRATE,
    has_macro_stubs: bool = True,
) -> VerificationRun:
    """Run Verus with all of the user's flags on the modules of `scope`, except dependencies with a cached verdict."""
    edited = render_with_stubs(crate, annotations, stubs, has_macro_stubs)
    query_timeout = max(session.timeout, LIMITS.min_query_timeout_seconds)
    timeout = 2 * query_timeout + estimate_run_seconds(crate, crate.modules)
    default_flags = get_default_flags(crate, ("--no-auto-recommends-check",))
    job = crate.build_job(edited.files, *default_flags, *flags, timeout=timeout, is_final=True)
    job = replace(
        job,
        flags=tuple(flag for flag in job.flags if flag != "--no-report-long-running"),
        query_timeout=query_timeout if session.limits_queries else timeout,
    )
    is_cached = session.caches_verdicts and supports_module_filter(crate) and is_cache_trusted(crate)
    verdicts = VerdictCache(crate, edited.files, replace(job, flags=crate.flags), session.runner) if is_cached else None
    run, modules = None, set[Module]()
    if not scope.is_whole_crate:
        cached_modules = verdicts.find_verified_modules(scope.dependencies - scope.required) if verdicts else set()
        modules = set(scope.modules - cached_modules)
        filtered_job = replace(job, flags=(*job.flags, *build_filter_flags(crate, modules)))
        run = VerificationRun(crate, edited, await session.runner.verify(filtered_job))
    if not run or any(error.message.startswith(UNKNOWN_MODULE_MESSAGE) for error in run.result.errors):
        run, modules = VerificationRun(crate, edited, await session.runner.verify(job)), set(list_modules(crate))
    if verdicts:
        verdicts.record_run(run, modules)
    return run


async def measure_baseline(
    crate: Crate, session: Session, stubs: list[Annotation], *flags: str, scope: ModuleScope = WHOLE_CRATE
) -> Baseline:
    """Verify the modules of `scope` with `stubs`. Raises BadInput if the user's own text does not compile.

    `stubs` is updated in place: it gains those that only Verus can tell are needed, as for mutual recursion or a
    slow function, and loses those that Verus rejects.
    """
    tried, stub_errors = set(stubs), dict[Function, str]()
    unmodified: Result | None = None
    restart_count = 0
    while True:
        scope = add_stubbed_specs(crate, scope, stubs)
        run = await verify_crate(crate, session, (), stubs, *flags, scope=scope)
        if run.has_verdict:
            baseline = Baseline(run, tuple(stubs), stub_errors, scope)
            if not (rejection := await _verify_without_passing_stubs(baseline, session)):
                return baseline
            unmeasured = _list_unmeasured_functions(rejection)
            if not (new_stubs := [stub for stub in map(make_external_body_stub, unmeasured) if stub not in tried]):
                raise _build_compile_error(crate, rejection.result)  # a macro's function can take no such stub
            stubs += new_stubs  # Verus reports one missing measure for each module
            tried.update(new_stubs)
            continue
        if run.result.verdict is Verdict.TIMEOUT:
            restart_count += 1
            new_stubs = [stub for stub in make_slow_function_stubs(run) if stub not in tried]
            if not new_stubs or restart_count > LIMITS.slow_function_restart_count:
                raise _build_timeout_error(run)
            stubs += new_stubs
            tried.update(new_stubs)
            continue
        if new_stubs := _find_further_stubs(run, tried):
            stubs += new_stubs
            tried.update(new_stubs)
            continue
        if not unmodified and (stubs or build_macro_stub_edits(crate)):
            unmodified = (await verify_crate(crate, session, (), (), scope=scope, has_macro_stubs=False)).result
        unmodified = unmodified or run.result
        if unmodified.verdict is Verdict.CRASHED or _has_compile_error(unmodified):
            raise _build_compile_error(crate, unmodified)
        errors = {function: error.message for error in run.result.errors if (function := run.find_function(error))}
        rejected = [stub for stub in stubs if any(is_in_function(stub, function) for function in errors)]
        if not rejected and (run.result.verdict is Verdict.CRASHED or _has_compile_error(run.result)):
            raise InternalError(f"Verus rejects the `decreases` stubs for {crate.root}: {run.first_error_message}")
        if not rejected:
            raise _build_compile_error(crate, run.result)
        stub_errors = (errors if _has_compile_error(run.result) else {}) | stub_errors
        stubs[:] = [stub for stub in stubs if stub not in rejected]


async def _verify_without_passing_stubs(baseline: Baseline, session: Session) -> VerificationRun | None:
    """Return a run without the stubs that pass in `baseline`, if it shows that a function lacks a measure.

    A `decreases` stub passes if its loop never repeats, or if its recursive call is unreachable.
    """
    crate, scope = baseline.run.crate, baseline.scope

    def is_passing(stub: Annotation) -> bool:
        function = crate.find_function_at(stub.file, stub.start)
        is_checked = function and (scope.is_whole_crate or function.module in scope.modules)
        return bool(is_checked) and function not in baseline.failing

    other_stubs = [stub for stub in baseline.decreases_stubs if not is_passing(stub)]
    has_passing_macro_stubs = bool(build_macro_stub_edits(crate)) and None not in baseline.failing
    if len(other_stubs) == len(baseline.decreases_stubs) and not has_passing_macro_stubs:
        return None
    run = await verify_crate(crate, session, (), other_stubs, scope=scope, has_macro_stubs=not has_passing_macro_stubs)
    return run if any(error.failure is Failure.NO_DECREASES for error in run.result.errors) else None


def _list_unmeasured_functions(run: VerificationRun) -> list[Function]:
    errors = (error for error in run.result.errors if error.failure is Failure.NO_DECREASES)
    return list(dict.fromkeys(filter(None, map(run.find_function, errors))))


def make_slow_function_stubs(run: VerificationRun) -> list[Annotation]:
    """Return a stub for each function of the user whose query made `run` time out."""
    functions = dict.fromkeys(filter(None, map(run.find_function, run.result.slow_queries)))
    return [make_external_body_stub(function, SLOW_FUNCTION_ORIGIN) for function in functions]


def _build_timeout_error(run: VerificationRun) -> Unavailable:
    sites = filter(None, map(run.find_site, run.result.slow_queries))
    locations = [run.crate.format_location(site.file, run.trace_span(site)[0]) for site in sites]
    cause = f"; it was still running the query at {', '.join(locations)}" if locations else ""
    return Unavailable(
        f"Verus did not finish checking {run.crate.root} in {run.result.seconds:.0f} s{cause}; raise --timeout"
    )


def _find_further_stubs(run: VerificationRun, tried: Collection[Annotation]) -> list[Annotation]:
    """Return the next untried stub for each function that Verus reports as lacking a measure."""
    stubs = []
    for function in _list_unmeasured_functions(run):
        measures = [] if function.get_clauses("decreases") else [make_decreases_stub(function.file, function.node)]
        stubs += [stub for stub in (*measures, make_external_body_stub(function)) if stub not in tried][:1]
    return stubs


def _has_compile_error(result: Result) -> bool:
    return any(error.failure is Failure.COMPILE for error in result.errors)


def _build_compile_error(crate: Crate, result: Result) -> BadInput:
    message = "".join(error.rendered for error in result.errors) or result.output
    cause = "makes Verus crash" if result.verdict is Verdict.CRASHED else "does not compile"
    return BadInput(f"{crate.root} {cause}:\n{message.rstrip()}")
