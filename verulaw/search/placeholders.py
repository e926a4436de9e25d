"""A function's own `assume` and `admit()` calls, which are placeholders for a proof."""

import re

from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import Function, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.views import Call, Wrapper

PLACEHOLDER_NAMES = ("assume", "assume_", "admit")
_PLACEHOLDER_TOKENS = re.compile(rf"\b(?:{'|'.join(PLACEHOLDER_NAMES)}) ?\(")
_ORIGIN = "placeholder"


def find_placeholders(function: Function) -> list[Node]:
    """Return the placeholder calls in the body of `function`, and the token trees that contain one."""
    calls = [
        call for call in function.body.find("call") if get_last_segment(Call(call).callee.text) in PLACEHOLDER_NAMES
    ]
    return calls + [tokens for tokens in function.body.find("raw") if _PLACEHOLDER_TOKENS.search(tokens.text)]


def build_placeholder_removals(function: Function) -> list[Annotation] | None:
    """Return a removal for each placeholder, or None if one is not a statement, as in a macro or a match arm."""
    calls = find_placeholders(function)
    removals = [
        Annotation(AnnotationKind.REMOVE, function.file, statement.start, statement.end, "", origin=_ORIGIN)
        for statement in function.body.find("stmt")
        if any(Wrapper(statement).operand is call for call in calls)
    ]
    return removals if len(removals) == len(calls) else None
