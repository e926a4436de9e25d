"""Stubs for missing `decreases` clauses.

One missing clause makes Verus skip a whole module. A constant measure turns that into an ordinary failed obligation of
the one function. Stubs are only verified, never shown or written.
"""

from collections.abc import Collection, Iterable

from verulaw.project.crate import Crate
from verulaw.project.support import find_unsupported_reason
from verulaw.project.targets import get_unchecked_reason
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import Function, Loop, Node

_WAIVER = "exec_allows_no_decreases_clause"
_ORIGIN = "decreases stub"
SLOW_FUNCTION_ORIGIN = "slow function stub"


def make_decreases_stub(file: str, owner: Node) -> Annotation:
    """Return a stub for the loop or function `owner`."""
    return Annotation(AnnotationKind.DECREASES, file, owner.start, owner.end, "0int", origin=_ORIGIN)


def make_function_stubs(crate: Crate, function: Function) -> list[Annotation]:
    """Return the stubs for the measures that `function` lacks, or the fallback if it can take no annotation."""
    owners = find_missing_decreases(crate, function)
    if owners and find_unsupported_reason(crate, function):
        return [make_external_body_stub(function)]
    return [make_decreases_stub(function.file, owner) for owner in owners]


def make_external_body_stub(function: Function, origin: str = _ORIGIN) -> Annotation:
    """Return the stub for a function that is slow, or in which no `decreases` stub works. It then counts as failing."""
    node = function.node
    return Annotation(
        AnnotationKind.ATTRIBUTE, function.file, node.start, node.end, "#[verifier::external_body]", origin=origin
    )


def find_missing_decreases(crate: Crate, function: Function) -> list[Node]:
    """Return the loops of `function` that need a measure and have none, and the function if the same holds for it."""
    if function.has_attribute("external", "external_body") or not (
        function.in_verus or (function.uses_attribute_syntax and not get_unchecked_reason(crate, function))
    ):
        return []
    loops = map(Loop, function.body.find("loop"))
    owners = [loop.node for loop in loops if loop.keyword != "for" and not loop.get_clauses("decreases")]
    if not function.get_clauses("decreases") and function.find_recursive_calls():
        owners.append(function.node)
    return owners if owners and not _is_waived(crate, function) else []


def get_needed_stubs(stubs: Iterable[Annotation], annotations: Collection[Annotation]) -> list[Annotation]:
    """Return those `stubs` whose loop or function gets no measure from `annotations`.

    An `external_body` stub is left out if its function has any of `annotations`, since it would hide them from Verus.
    """
    measured = {
        (annotation.file, annotation.start) for annotation in annotations if annotation.kind is AnnotationKind.DECREASES
    }
    return [
        stub
        for stub in stubs
        if (stub.file, stub.start) not in measured
        and not (stub.kind is AnnotationKind.ATTRIBUTE and any(_is_inside(other, stub) for other in annotations))
    ]


def _is_inside(annotation: Annotation, stub: Annotation) -> bool:
    root = annotation.root
    return root.kind is not AnnotationKind.ITEM and root.file == stub.file and stub.start <= root.start < stub.end


def is_in_function(stub: Annotation, function: Function) -> bool:
    return stub.file == function.file and function.node.contains_offset(stub.start)


def _is_waived(crate: Crate, function: Function) -> bool:
    has_loop_waiver = any(_WAIVER in attribute.text for attribute in function.body.find("attr"))
    return function.mode == "exec" and (has_loop_waiver or bool(crate.find_attribute(function, _WAIVER)))
