"""The tree that the annotations of one file form through their `parent`, and its normal form for a reader."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from verulaw.proof.annotation import ELSE, Annotation, AnnotationKind
from verulaw.proof.annotation_traits import is_conditional_block
from verulaw.proof.equivalence import strip_parentheses
from verulaw.syntax import NONE, Node
from verulaw.syntax.views import If

StepTree = defaultdict[Annotation | None, list[Annotation]]
"""The children of each annotation, in order. The roots are the children of None."""


def build_step_tree(annotations: Iterable[Annotation]) -> StepTree:
    tree: StepTree = defaultdict(list)
    for annotation in sorted(annotations, key=lambda annotation: annotation.order):
        tree[annotation.parent].append(annotation)
    return tree


def merge_branches(tree: StepTree, parent: Annotation | None = None) -> None:
    """Below `parent`, turn adjacent generated `if`s on one condition and on its negation into one `if`/`else`."""
    kept, last_steps = [], dict[tuple[int, int, AnnotationKind], Annotation]()
    for step in tree[parent]:
        previous = last_steps.get(anchor := (step.start, step.end, step.kind))
        is_mergeable = step.origin and all(child.text != ELSE for child in tree[step])
        if previous and is_mergeable and (condition := _get_condition(step)):
            if condition == _get_condition(previous):
                tree[previous] += tree[step]
                continue
            if _is_negation(condition, _get_condition(previous)):
                tree[previous].append(else_step := replace(step, text=ELSE, term=NONE, parent=previous))
                tree[else_step] = tree[step]
                continue
        kept.append(step)
        last_steps[anchor] = step
    tree[parent] = kept
    for step in kept:
        merge_branches(tree, step)


def _get_condition(step: Annotation) -> Node:
    """Return the condition of the step `if condition {`, and NONE for any other step."""
    if not is_conditional_block(step) or (branch := If(step.get_term())).else_branch:
        return NONE
    return strip_parentheses(branch.condition)


def _is_negation(condition: Node, other: Node) -> bool:
    match condition:
        case Node("unary", "!", (operand,)):
            return strip_parentheses(operand) == other
    return False
