"""Complete a model's near miss: the rules search the annotated crate as if the user had written it."""

from collections.abc import Sequence

from verulaw.errors import BadInput
from verulaw.generators.protocol import Problem
from verulaw.generators.rule_generator import RuleGenerator
from verulaw.limits import LIMITS
from verulaw.project.crate import apply_changes
from verulaw.proof.annotation import Annotation
from verulaw.proof.render import render_annotations
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session


async def complete_proof(problem: Problem, annotations: Sequence[Annotation]) -> str | None:
    """Return the target's file with `annotations` and what the rules add, if the target and its new lemmas then verify.

    The text is only a candidate: the caller extracts and checks it like a reply.
    """
    file, target = problem.function.file, problem.function
    crate = apply_changes(problem.crate, render_annotations(problem.crate, annotations).files)
    other_paths = {function.path for function in problem.crate.functions} - {target.path}
    functions = [function for function in crate.functions if function.file == file and function.path not in other_paths]
    session = Session(problem.runner, timeout=LIMITS.completion_seconds, generators=[RuleGenerator], diagnoses=False)
    try:
        report = await prove_modularly(crate, functions, (), session)
    except BadInput:
        return None
    return report.changed_files.get(file, crate.files[file]).decode(errors="replace") if report.is_complete else None
