"""The lines of a report that list clauses and facts: which are worth listing, and their text."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from verulaw.generators.protocol import FailedObligation
from verulaw.graphs import find_reachable
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation, AnnotationKind
from verulaw.proof.annotation_traits import (
    format_for_exec_code,
    get_declared_names,
    get_identifiers,
    is_type_ascription,
)
from verulaw.proof.ghost import WORD
from verulaw.syntax import Node

_FRAME_ORIGIN = "carried"  # the template that repeats preconditions and earlier statements
_KEYWORDS = frozenset({"forall", "exists", "int", "nat", "as", "trigger", "len", "old", "final", "if", "else"})


def select_relevant_clauses(annotations: Sequence[Annotation], goals: Iterable[str]) -> list[Annotation]:
    """Return the measures, and the non-trivial loop clauses that share the most names with the texts `goals`."""
    goal_names = {name for goal in goals for name in WORD.findall(goal)} - _KEYWORDS
    scores = {
        clause: len(get_identifiers(clause) & goal_names)
        for clause in annotations
        if clause.kind in LOOP_CLAUSE_KINDS and clause.origin != _FRAME_ORIGIN and not _is_type_bound(clause.get_term())
    }
    best = sorted(filter(scores.get, scores), key=lambda clause: (-scores[clause], len(clause.text)))[
        : LIMITS.listed_clause_count
    ]
    return [clause for clause in annotations if clause in best or clause.kind is AnnotationKind.DECREASES]


def _is_type_bound(clause: Node) -> bool:
    match clause:
        case Node("binary", "<=", (low, high)):
            is_lower_bound = high.kind == "name" and (low.text == "0" or low.text.endswith("::MIN"))
            return is_lower_bound or (high.text.endswith("::MAX") and not low.find("binary", "call", "index", "cast"))
    return False


def find_definitions(facts: Collection[Annotation], annotations: Iterable[Annotation]) -> list[Annotation]:
    """Return those `annotations` that declare a ghost variable or iterator that `facts` read, directly or not."""
    parents = {None, *(fact.parent for fact in facts)}
    declarations: dict[str, Annotation] = {}
    for annotation in annotations:
        is_variable = annotation.kind is not AnnotationKind.ITEM and not is_type_ascription(annotation)
        for name in get_declared_names(annotation) if is_variable and annotation.parent in parents else ():
            declarations.setdefault(name, annotation)

    def get_definitions(reader: Annotation) -> list[Annotation]:
        return [declarations[name] for name in get_identifiers(reader) & declarations.keys()]

    readers = (fact for fact in facts if fact.kind is not AnnotationKind.ITEM)
    definitions = find_reachable(chain.from_iterable(map(get_definitions, readers)), get_definitions)
    return sorted(definitions, key=lambda definition: (definition.start, definition.order, definition.text))


def format_fact(crate: Crate, fact: Annotation, comment: str = "") -> str:
    """Return `fact` as `file:line:column: text`."""
    if fact.kind is AnnotationKind.ITERATOR:
        text = f"for .. in {fact.text}: .."
    elif fact.kind in (*LOOP_CLAUSE_KINDS, AnnotationKind.DECREASES):
        text = f"{fact.kind} {fact.text}"
    else:
        text = format_for_exec_code(fact, " ".join(fact.text.rstrip("{").split()))
    return f"{crate.format_location(fact.file, fact.start)}: {text}" + (f"  // {comment}" if comment else "")


def describe_subgoal(assertion: Annotation, failed: FailedObligation) -> str:
    """Return where `assertion` belongs, relative to its location, and the obligation that it is part of."""
    position = {AnnotationKind.BEFORE: "before this", AnnotationKind.AFTER: "after this"}.get(assertion.kind)
    position = position or ("after this" if assertion.parent else "in this block")
    return f"{position}, for the {failed.failure} obligation on line {failed.obligation.line}"
