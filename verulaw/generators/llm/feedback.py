"""What a prompt says about a proof: the text, Verus's errors on that text, and the facts that are missing."""

import re
from collections.abc import Sequence

import anyio

from verulaw.generators.failure_causes import CauseFinder, describe_failures
from verulaw.generators.llm.definitions import find_similar_functions
from verulaw.generators.llm.messages import clean_diagnostic, clean_expansion
from verulaw.generators.llm.prompt_builder import get_prompt_builder
from verulaw.generators.llm.samples import Sample
from verulaw.generators.llm.static_checks import is_trivial_clause
from verulaw.generators.protocol import FailedObligation, Problem, State
from verulaw.limits import LIMITS
from verulaw.project.slicing import compute_slice_edits
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation, AnnotationKind, include_ancestors
from verulaw.proof.annotation_traits import get_identifiers
from verulaw.proof.render import render_annotations
from verulaw.syntax import Loop
from verus_runner.model import Failure

_UNKNOWN_FUNCTION = re.compile(r"(?:cannot find function|no method named|associated \w+(?: or \w+)? named)[^`]*`(\w+)`")
_EXPANDABLE_FAILURES = (
    *(Failure.POSTCONDITION, Failure.PRECONDITION, Failure.ASSERTION),
    *(Failure.LOOP_ENTRY, Failure.LOOP_STEP),
)


async def build_prompt_context(problem: Problem, state: State | None) -> dict[str, object]:
    """Return the variables of `proof_state.md`: what is proved in `state`, what fails, and what is missing."""
    state = state or State((), ())
    informative = [a for a in state.annotations if not is_trivial_clause(problem.symbol_table, problem.function, a)]
    ranked = sorted(informative, key=lambda annotation: not annotation.origin.startswith("model"))
    selected = set(include_ancestors(ranked[: LIMITS.model_annotation_count]))
    displayed = [annotation for annotation in state.annotations if annotation in selected]
    target = get_prompt_builder(problem).render_target(displayed)
    failures = [failure for failure in state.failed_obligations if failure.annotation in (None, *displayed)]
    causes = await anyio.to_thread.run_sync(CauseFinder(problem).find_causes, state, abandon_on_cancel=True)
    return {
        "causes": [cause.text for cause in causes],
        "target": target,
        "established": bool(displayed),
        "errors": await _describe_failures(problem, state.annotations, failures, target),
        "missing": _describe_conjectures(problem, state),
    }


async def build_repair_context(problem: Problem, sample: Sample) -> dict[str, object]:
    """Return the variables of `repair.md`: the checked `sample` as written, and Verus's errors on that text."""
    run, state = problem.sample_runs.get(sample.proposal), problem.results[sample.proposal]
    if not run:
        return {"target": "", "errors": [], "remarks": sample.ignored or ["it adds no proof text"], "missing": []}
    target = get_prompt_builder(problem).render_target(run.annotations)
    dropped = [a for a in sample.written if state.dropped.get(a) in (Failure.LOOP_ENTRY, Failure.LOOP_STEP)]
    falsified = await anyio.to_thread.run_sync(_describe_false_invariants, problem, dropped, abandon_on_cancel=True)
    reasons = {**falsified, **{a: reason for a, reason in run.refused.items() if a.parent not in run.refused}}
    remarks = [*(f"`{annotation.text}`: {reason}" for annotation, reason in reasons.items()), *sample.ignored]
    return {
        "target": target,
        "errors": await _describe_failures(problem, run.annotations, run.failed_obligations, target),
        "remarks": remarks[: LIMITS.model_feedback_count],
        "missing": _describe_conjectures(problem, state),
    }


def _describe_false_invariants(problem: Problem, clauses: Sequence[Annotation]) -> dict[Annotation, str]:
    finder = CauseFinder(problem)
    invariants = [clause for clause in clauses if clause.kind is not AnnotationKind.ENSURES]
    states = {clause: finder.describe_falsifying_state(clause.start, clause.get_term()) for clause in invariants}
    return {clause: f"it is false {state}" for clause, state in states.items() if state}


def _describe_conjectures(problem: Problem, state: State) -> list[str]:
    loop_numbers = {loop.start: number for number, loop in enumerate(problem.function.body.find("loop"), 1)}
    descriptions = []
    for fact, failures in state.core.conjectures.items():
        text = " ".join(fact.text.removesuffix("{").split())
        is_clause = fact.kind in LOOP_CLAUSE_KINDS and fact.start in loop_numbers
        text = f"loop {loop_numbers[fact.start]}: `{fact.kind} {text}`" if is_clause else f"`{text}`"
        descriptions.append(f"{text} ({describe_failures(failures) if failures else 'follows from the others'})")
    return descriptions[: LIMITS.model_feedback_count]


async def _describe_failures(
    problem: Problem, annotations: Sequence[Annotation], failures: Sequence[FailedObligation], shown_text: str
) -> list[str]:
    """Return Verus's messages for `failures`, expanded to the failing conjunct where a definition hides it."""
    failures, messages = failures[: 2 * LIMITS.model_error_count], []
    needs_expansion = any(_hides_conjuncts(problem, failure) for failure in failures)
    expansions = await _expand_errors(problem, annotations) if needs_expansion else {}
    for failure in failures:
        diagnostic = failure.diagnostic
        parts = [clean_diagnostic(diagnostic.rendered, shown_text)]
        parts.append(expansions.get(clean_diagnostic(diagnostic.rendered, ""), ""))
        if _lacks_measure(problem, annotations, failure):
            parts = [f"error: `{failure.obligation.text.rstrip('{ ')}` needs a `decreases` clause"]
        elif (name := _UNKNOWN_FUNCTION.search(diagnostic.message)) and (
            similar := find_similar_functions(problem, name[1])
        ):
            parts += ["Functions with a similar name:", *similar]
        messages.append("\n".join(filter(None, parts))[: LIMITS.model_error_characters])
    return list(dict.fromkeys(messages))[: LIMITS.model_error_count]


def _lacks_measure(problem: Problem, annotations: Sequence[Annotation], failure: FailedObligation) -> bool:
    """Return whether `failure` is that of the stub which the search verifies in place of a missing `decreases`."""
    function = problem.function
    if failure.failure is not Failure.TERMINATION or failure.annotation in annotations:
        return False
    loops = [Loop(node) for node in function.body.find("loop") if node.contains_offset(failure.start)]
    owner = loops[-1] if loops and "decreases" in failure.diagnostic.message else function
    measured = {annotation.start for annotation in annotations if annotation.kind is AnnotationKind.DECREASES}
    return not owner.get_clauses("decreases") and owner.node.start not in measured


def _hides_conjuncts(problem: Problem, failure: FailedObligation) -> bool:
    called_names = re.findall(r"(\w+)\(", failure.obligation.text)
    return failure.failure in _EXPANDABLE_FAILURES and any(map(problem.symbol_table.find_own_functions, called_names))


async def _expand_errors(problem: Problem, annotations: Sequence[Annotation]) -> dict[str, str]:
    """Run Verus with `--expand-errors`, and return the expansion of each error, by its cleaned message."""
    crate = problem.crate
    mentioned = frozenset().union(*map(get_identifiers, annotations))
    edited = render_annotations(crate, annotations, compute_slice_edits(crate, problem.function, mentioned))
    flags = [flag for flag in ["--expand-errors"] if flag not in crate.flags]
    result = await problem.runner.verify(crate.build_job(edited.files, *flags, timeout=LIMITS.expand_errors_seconds))
    expansions, last_error = {}, ""
    for diagnostic in result.diagnostics:
        if diagnostic.failure:
            last_error = clean_diagnostic(diagnostic.rendered, "")
        elif "✘" in diagnostic.message:
            expansions[last_error] = clean_expansion(diagnostic.message)
    return expansions
