"""The text that a logging run adds, so that Verus writes a function's queries without spending time on them."""

from verulaw.project.crate import Crate
from verulaw.project.edits import Edit
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.render import ACTIVATION_FUNCTION, build_item_edit
from verulaw.search.header_conflicts import find_header_conflicts
from verulaw.smt.pool import TRUE_LITERAL
from verulaw.syntax import Function
from verulaw.syntax.headers import strip_header_statements


def declare_activation_function(crate: Crate, function: Function) -> Edit:
    """Return the edit that declares the activation function, which is false for Verus, in the module of `function`."""
    return build_item_edit(crate, function, f" pub open spec fn {ACTIVATION_FUNCTION}(n: int) -> bool {{ false }}")


def build_false_assumptions(function: Function) -> list[Annotation]:
    """Assume `false` in the body of `function` and in each of its loops."""
    condition = f"{ACTIVATION_FUNCTION}({TRUE_LITERAL})"
    first_statements = strip_header_statements(function.body).children[:1]
    anchored = [(AnnotationKind.BEFORE, statement, f"assume({condition});") for statement in first_statements]
    anchored += [] if function.body.children else [(AnnotationKind.INSIDE, function.body, f"assume({condition});")]
    anchored += [(AnnotationKind.INVARIANT, loop, condition) for loop in function.body.find("loop")]
    added = [Annotation(kind, function.file, node.start, node.end, text, order=-99) for kind, node, text in anchored]
    conflicts = find_header_conflicts(function, added)
    return [annotation for annotation in added if annotation not in conflicts]
