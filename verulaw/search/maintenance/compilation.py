"""One Verus run that logs the queries of all targets, with an activation literal on each element and rewrite."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from verulaw.generators.repairs.hiding import HIDE_ORIGIN
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.project.edits import Edit, EditedFiles
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.annotation_traits import get_hidden_path
from verulaw.proof.elements import ProofElement, guard_elements
from verulaw.proof.ghost import get_last_segment
from verulaw.proof.render import ACTIVATION_FUNCTION, build_edits
from verulaw.proof.rewrite import Rewrite, RewriteTemplate
from verulaw.search.baseline import add_stubbed_specs
from verulaw.search.context import CrateContext
from verulaw.search.false_assumptions import build_false_assumptions, declare_activation_function
from verulaw.search.macro_expansion import build_macro_stub_edits
from verulaw.search.module_scope import (
    UNKNOWN_MODULE_MESSAGE,
    WHOLE_CRATE,
    ModuleScope,
    build_filter_flags,
    build_scope,
    supports_module_filter,
)
from verulaw.search.slice_verifier import LOGGING_OPTIONS, QUIET_OPTIONS
from verulaw.search.verification_run import VerificationRun, get_default_flags
from verulaw.smt.pool import TRUE_LITERAL, Pool
from verulaw.smt.query_log import Query, UnrecognisedLog, parse_queries
from verulaw.syntax import Function
from verus_runner.model import Diagnostic, Failure

TRIVIAL_ASSUMPTION = f"assume({ACTIVATION_FUNCTION}({TRUE_LITERAL}));"
_HIDDEN_FUEL = re.compile(r"\( ?= id fuel%[^\s()]*[.!%]([^\s().!%]+)\. ?\)")


@dataclass(eq=False)
class CompiledProof:
    """The proof of one function, and the rewrites that are considered. Compilation sets `queries`."""

    function: Function
    elements: Sequence[ProofElement]
    rewrites: list[Rewrite | RewriteTemplate] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)

    def build_pool(self) -> Pool:
        members = [member for rewrite in self.rewrites for member in rewrite.members]
        forced = [member for member in members if member.text == TRIVIAL_ASSUMPTION or member.origin == HIDE_ORIGIN]
        return Pool(self.function, [*(element.removal for element in self.elements), *members], forced)


async def verify_edits(
    context: CrateContext, edits: Iterable[Edit], scope: ModuleScope, *flags: str, is_final: bool = False
) -> VerificationRun:
    """Run Verus on the modules of `scope`, with `edits` and the `decreases` stubs, and log its queries.

    `Crate.build_job` describes `is_final`.
    """
    crate, session = context.crate, context.session
    stub_edits = [*build_edits(crate, context.decreases_stubs), *build_macro_stub_edits(crate)]
    edited = EditedFiles(crate.files, [*stub_edits, *edits])
    timeout = session.timeout + LIMITS.crate_run_seconds_per_function * len(crate.functions)
    flags = (*get_default_flags(crate, *QUIET_OPTIONS), *flags)
    job = crate.build_job(edited.files, *flags, timeout=timeout, log_smt=True, is_final=is_final)
    if not (scope := add_stubbed_specs(crate, scope, context.decreases_stubs)).is_whole_crate:
        result = await session.runner.verify(
            replace(job, flags=(*job.flags, *build_filter_flags(crate, scope.modules)))
        )
        if not any(error.message.startswith(UNKNOWN_MODULE_MESSAGE) for error in result.errors):
            return VerificationRun(crate, edited, result)
    return VerificationRun(crate, edited, await session.runner.verify(job))


def get_own_scope(crate: Crate, functions: Iterable[Function]) -> ModuleScope:
    """Return the scope of the modules of `functions`, without their dependencies."""
    return build_scope(crate, {f.module for f in functions}, ()) if supports_module_filter(crate) else WHOLE_CRATE


def find_error_owner(run: VerificationRun, error: Diagnostic) -> Function | None:
    """Return the function of `error`. A new lemma counts as part of the function that it follows."""
    if annotation := run.find_annotation(error):
        return run.find_function(error) or run.crate.find_function_at(annotation.file, annotation.start)
    return run.find_function(error)


async def compile_proofs(context: CrateContext, proofs: Collection[CompiledProof]) -> int:
    """Set the queries of each of `proofs` that compiles, less the rewrites that do not. Raises BadInput.

    Returns the number of Verus runs.
    """
    error_counts, run_count = Counter[str](), 0
    while proofs and run_count < LIMITS.compile_gate_runs:
        stubs, pools = list(context.decreases_stubs), {proof: proof.build_pool() for proof in proofs}
        flags = get_default_flags(context.crate, *LOGGING_OPTIONS)
        scope = get_own_scope(context.crate, (proof.function for proof in proofs))
        run = await verify_edits(context, _build_logging_edits(context, pools), scope, *flags)
        run_count += 1
        if run.has_verdict:
            _read_queries(run, pools)
            break
        rejected = set(filter(None, map(run.find_annotation, run.result.errors)))
        if rejected := {member for member in rejected if member.origin and member.kind is not AnnotationKind.REMOVE}:
            error_counts.update({member.origin for member in rejected})
            for proof in proofs:  # some passes report one error per run, so repeated errors reject the whole rule
                remaining = (r if isinstance(r, Rewrite) else r.drop_options(rejected) for r in proof.rewrites)
                proof.rewrites = [r for r in remaining if not _is_rejected(r.members, rejected, error_counts)]
            continue
        excluded = {*(await context.get_baseline()).failing} if not any(p.rewrites for p in proofs) else set()
        if context.decreases_stubs == stubs:
            excluded.update(find_error_owner(run, error) for error in run.result.errors)
            failing_proofs = [proof for proof in proofs if proof.function in excluded] or proofs
            proofs = [proof for proof in proofs if proof not in failing_proofs or proof.rewrites]
            for proof in failing_proofs:
                proof.rewrites = []
    return run_count


def _is_rejected(members: Iterable[Annotation], rejected: Collection[Annotation], error_counts: Counter[str]) -> bool:
    return any(m in rejected or error_counts[m.origin] >= LIMITS.compile_errors_per_family for m in members)


def _build_logging_edits(context: CrateContext, pools: dict[CompiledProof, Pool]) -> list[Edit]:
    edits = []
    for proof, pool in pools.items():
        opening, closing = guard_elements(proof.elements, pool.literals)
        added = [member for member in pool.members if member.kind is not AnnotationKind.REMOVE]
        if not (body := proof.function.verbatim.body).children:
            added.append(
                Annotation(AnnotationKind.INSIDE, proof.function.file, body.start, body.end, TRIVIAL_ASSUMPTION)
            )
        inserted = build_edits(context.crate, [*build_false_assumptions(proof.function), *added], pool.literals)
        edits += [*closing, *inserted, *opening]
    one_per_module = {proof.function.module: proof.function for proof in pools}
    return [*edits, *(declare_activation_function(context.crate, function) for function in one_per_module.values())]


def _read_queries(run: VerificationRun, pools: dict[CompiledProof, Pool]) -> None:
    """Only a separate prover can refute something in `run`."""
    errors = (error for error in run.result.errors if error.failure is not Failure.RESOURCES)
    refuted = {run.find_function(error) for error in errors if not run.find_annotation(error)}
    for proof, pool in pools.items():
        if proof.function not in refuted:
            with suppress(UnrecognisedLog):
                queries = parse_queries(run.result.smt_logs.values(), run.edited, pool)
                proof.queries = [_guard_hides(query, pool) for query in queries]


def _guard_hides(query: Query, pool: Pool) -> Query:
    """A `hide` cannot be conditional in the source, so its activation literal is added to the query's fuel axiom.

    The axiom lists the functions in source order.
    """
    hides, literals = [member for member in pool.members if member.origin == HIDE_ORIGIN], dict(query.literals)

    def guard_fuel(match: re.Match[str]) -> str:
        hide = next((hide for hide in hides if get_last_segment(get_hidden_path(hide)) == match[1]), None)
        if not hide:
            return match[0]
        hides.remove(hide)
        literals[hide] = f"on%{pool.members.index(hide)}"
        return f"(and {literals[hide]} {match[0]})"

    return replace(query, text=_HIDDEN_FUEL.sub(guard_fuel, query.text), literals=literals) if hides else query
