"""Find added clauses that conflict with a call-style header, since Verus allows only one header of each kind."""

from collections.abc import Iterable

from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import Function, Loop
from verulaw.syntax.headers import get_header_keyword, get_header_statements


def find_header_conflicts(function: Function, annotations: Iterable[Annotation]) -> dict[Annotation, str]:
    """Return the reason for each of `annotations` that would add to, or remove from, a header call of `function`."""
    if not function.source_node:
        return {}
    verbatim = function.verbatim
    owners: list[Function | Loop] = [verbatim, *map(Loop, verbatim.body.find("loop"))]
    headers = [
        (owner.node.start, header, keyword)
        for owner in owners
        for header in get_header_statements(owner.body)
        if (keyword := get_header_keyword(header)) != "hide"
    ]
    return {
        annotation: f"`{keyword}(..);` cannot be changed in call form; write it as a `{keyword}` clause"
        for annotation in annotations
        for owner_start, header, keyword in headers
        if (annotation.start, annotation.kind) == (owner_start, keyword)
        or (annotation.kind is AnnotationKind.REMOVE and header.contains_offset(annotation.start))
    }
