"""The checks that precede compilation: the guard, soundness bugs, untrusted calls and header conflicts."""

from verulaw.generators.protocol import Problem
from verulaw.proof.annotation import Annotation
from verulaw.proof.annotation_traits import get_identifiers
from verulaw.proof.guard import filter_annotations
from verulaw.search.context import CrateContext
from verulaw.search.header_conflicts import find_header_conflicts
from verulaw.search.soundness import screen_annotations
from verus_runner.releases import parse_release


def screen_pool(
    context: CrateContext, problem: Problem, annotations: tuple[Annotation, ...], suspects_untrusted_calls: bool
) -> tuple[tuple[Annotation, ...], dict[Annotation, str]]:
    """Return those of `annotations` that are allowed, and the reason for each that is refused.

    The analysis of untrusted calls parses the annotated crate, so it runs only if an annotation names an excluded
    lemma or `suspects_untrusted_calls` is set.
    """
    allowed, refused = filter_annotations(problem.crate, annotations, contracts=False)
    names = {lemma.name for lemma in problem.excluded_lemmas}
    excluded: dict[Annotation, str] = {}
    if suspects_untrusted_calls or any(not names.isdisjoint(get_identifiers(annotation)) for annotation in allowed):
        excluded |= context.find_untrusted_annotations(problem.function, allowed)
    excluded |= screen_annotations(
        problem.symbol_table, problem.function, allowed, parse_release(problem.runner.version)
    )
    for annotation, reason in find_header_conflicts(problem.function, allowed).items():
        excluded[annotation] = reason
        problem.add_note(reason)
    remaining = (annotation for annotation in allowed if excluded.keys().isdisjoint(annotation.iterate_ancestry()))
    return tuple(remaining), refused | excluded
