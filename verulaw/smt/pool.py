"""A pool of annotations that is compiled once, with an activation literal on each so that any subset can be checked.

An *active set* selects members. A removal is inverted: while it is active, the user's clause is still present. In both
cases, dropping a member leaves Verus less to assume and less to prove.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import TypeVar

from verulaw.graphs import find_reachable
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, STEP_KINDS, Annotation, AnnotationKind, include_ancestors
from verulaw.proof.annotation_traits import (
    get_declared_names,
    get_function_mode,
    get_identifiers,
    get_used_names,
    is_choose_binding,
    is_conditional_block,
    is_let_statement,
    is_variable_measure,
    uses_separate_prover,
)
from verulaw.syntax import Function, Loop

ActiveSet = frozenset[Annotation]
T = TypeVar("T")
TRUE_LITERAL = 1_000_000  # the number of an activation literal that belongs to no member and is always true


class Pool:
    def __init__(self, function: Function, annotations: Iterable[Annotation], forced: Collection[Annotation]) -> None:
        """The `forced` annotations are in every subset."""
        self.function = function
        self.forced = forced
        self.members = include_ancestors([*forced, *annotations])
        self._measure_counts = Counter(
            member.start for member in self.members if member.kind is AnnotationKind.DECREASES
        )
        self._loops = {node.start: Loop(node) for node in function.body.find("loop")}
        assertions = function.body.find("assert")
        self._isolated_assertions = {(node.start, node.end) for node in assertions if node.text == "nonlinear_arith"}
        self.literals = {member: index for index, member in enumerate(self.members) if self._can_have_literal(member)}
        self._witnesses = list(filter(is_choose_binding, self.literals))
        self._dependencies: dict[Annotation, list[Annotation]] = {}
        self._dependents: dict[Annotation, list[Annotation]] = defaultdict(list)
        declarations: dict[str, list[Annotation]] = defaultdict(list)
        for member in self.members:
            for name in get_declared_names(member):
                declarations[name].append(member)
        for member in self.members:
            named = (declaration for name in get_used_names(member) for declaration in declarations.get(name, ()))
            used = [declaration for declaration in named if _is_in_scope(declaration, member)]
            self._dependencies[member] = [*used, member.parent] if member.parent else used
            for dependency in self._dependencies[member]:
                self._dependents[dependency].append(member)

    def _can_have_literal(self, member: Annotation) -> bool:
        if member in self.forced or member.file != self.function.file:
            return False
        if member.kind is AnnotationKind.DECREASES:
            may_be_structural = is_variable_measure(member)  # a literal would cast the measure to `int`
            return self._measure_counts[member.start] > 1 or (member.start in self._loops and not may_be_structural)
        enclosing_blocks = member.parent.iterate_ancestry() if member.parent else ()
        if any(uses_separate_prover(block) or get_function_mode(block) == "spec" for block in enclosing_blocks):
            return False
        if member.kind is AnnotationKind.INSIDE and (member.start, member.end) in self._isolated_assertions:
            return False
        if member.kind in LOOP_CLAUSE_KINDS:
            return member.start in self._loops
        if not self.function.node.contains_offset(member.start) and not member.parent:
            return False
        is_binding = is_let_statement(member) and not is_choose_binding(member)
        return member.kind is AnnotationKind.REMOVE or (member.kind in STEP_KINDS and not is_binding)

    def is_inverted(self, member: Annotation) -> bool:
        return member.kind is AnnotationKind.REMOVE and member in self.literals

    def is_applied(self, member: Annotation, active: ActiveSet) -> bool:
        """Return whether `member` is part of the candidate that `active` stands for."""
        return (member in active) != self.is_inverted(member)

    def remove_members(self, active: ActiveSet, members: Iterable[Annotation]) -> ActiveSet:
        """Return `active` without `members` and their transitive dependents. Forced annotations stay."""
        removed = find_reachable(
            members, lambda member: () if member in self.forced else self._dependents.get(member, ())
        )
        remaining = set(active.difference(member for member in removed if member not in self.forced))
        for witness in reversed(self._witnesses):  # an unused one is not in the candidate, so its terms must not help
            if remaining.isdisjoint(self._dependents.get(witness, ())):
                remaining.discard(witness)
        return frozenset(remaining)

    def compute_closure(self, members: Iterable[Annotation]) -> ActiveSet:
        """Return `members` with their transitive dependencies."""
        return frozenset(find_reachable(members, self._dependencies.__getitem__))

    def activate_candidate(self, candidate: Collection[Annotation]) -> ActiveSet:
        """Return the active set that stands for `candidate`."""
        return frozenset(
            member
            for member in self.members
            if member in self.forced or (member in candidate) != self.is_inverted(member)
        )

    def build_candidate(self, active: ActiveSet, trim: bool = True) -> tuple[Annotation, ...]:
        """Return the annotations that `active` stands for, without unused measures and lemmas.

        With `trim`, unused `let`s and empty `if`s are omitted too, although a term in one may match a trigger.
        """
        applied = self._select_measures([member for member in self.members if self.is_applied(member, active)])
        roots = [
            member for member in applied if not (_is_auxiliary(member) and (trim or member.kind not in STEP_KINDS))
        ]
        used = self.compute_closure(member for member in roots if not _get_enclosing_item(member))
        while added := [member for member in roots if member not in used and _get_enclosing_item(member) in used]:
            used |= self.compute_closure(added)
        candidate = [member for member in applied if member in used]
        function = self.function
        if not function.body.children and all(function.name not in get_identifiers(member) for member in candidate):
            own_measure = AnnotationKind.DECREASES, function.node.start  # the function is not recursive
            candidate = [member for member in candidate if (member.kind, member.start) != own_measure]
        return tuple(candidate)

    def _select_measures(self, members: list[Annotation]) -> list[Annotation]:
        """Keep only the first measure of each loop or function, and none if that restates the user's measure."""
        first_measures = {
            member.start: member for member in reversed(members) if member.kind is AnnotationKind.DECREASES
        }
        selected = {measure for measure in first_measures.values() if not self._restates_user_measure(measure)}
        return [member for member in members if member.kind is not AnnotationKind.DECREASES or member in selected]

    def _restates_user_measure(self, measure: Annotation) -> bool:
        owner = self.function if measure.start == self.function.node.start else self._loops.get(measure.start)
        return owner is not None and tuple(owner.get_clauses("decreases")) == measure.get_term().children


def _is_auxiliary(annotation: Annotation) -> bool:
    """Return whether `annotation` has no effect unless another annotation uses it."""
    if annotation.kind is AnnotationKind.TAIL:
        return True
    if annotation.kind is AnnotationKind.ITEM:
        return bool(get_declared_names(annotation))
    return bool(get_declared_names(annotation)) or is_conditional_block(annotation)


def _get_enclosing_item(annotation: Annotation) -> Annotation | None:
    return annotation.root if annotation.parent and annotation.root.kind is AnnotationKind.ITEM else None


def _is_in_scope(declaration: Annotation, use: Annotation) -> bool:
    if declaration == use:
        return False
    if declaration.parent:
        return declaration.parent in use.iterate_ancestry()
    return declaration.kind is AnnotationKind.ITEM or not _get_enclosing_item(use)


def group_mergeable_candidates(
    function: Function, candidates: Iterable[T], get_annotations: Callable[[T], Collection[Annotation]]
) -> list[list[T]]:
    """Group the `candidates` that can share a pool: no name has two declarations, and their fixed effects agree."""
    groups: list[tuple[frozenset[Hashable], dict[str, Annotation], list[T]]] = []
    for candidate in candidates:
        members = get_annotations(candidate)
        effects = frozenset(filter(None, (_get_fixed_effect(function, member) for member in members)))
        declarations = {name: member for member in members for name in get_declared_names(member)}
        for group_effects, group_declarations, group in groups:
            has_conflict = any(group_declarations.get(name, member) != member for name, member in declarations.items())
            if group_effects == effects and not has_conflict:
                group_declarations |= declarations
                group.append(candidate)
                break
        else:
            groups.append((effects, declarations, [candidate]))
    return [group for _, _, group in groups]


def group_alternatives(
    function: Function, candidates: Iterable[T], get_annotations: Callable[[T], Collection[Annotation]]
) -> list[list[T]]:
    """Group the `candidates` that can be compiled together and pruned apart, keeping their order.

    Their steps must not interleave. A candidate may then shadow another's `let`, or lack the function's measure.
    """
    groups: list[tuple[frozenset[Hashable], dict[Hashable, Annotation], list[T]]] = []
    for candidate in candidates:
        members = get_annotations(candidate)
        measures = {m for m in members if (m.kind, m.start) == (AnnotationKind.DECREASES, function.node.start)}
        effects = frozenset(filter(None, (_get_fixed_effect(function, m) for m in members if m not in measures)))
        unique: dict[Hashable, Annotation] = {measure.kind: measure for measure in measures}
        unique |= {name: m for m in members if m.kind is AnnotationKind.ITEM for name in get_declared_names(m)}
        for group_effects, group_unique, group in groups:
            if group_effects == effects and all(group_unique.get(key, m) == m for key, m in unique.items()):
                group_unique |= unique
                group.append(candidate)
                break
        else:
            groups.append((effects, unique, [candidate]))
    return [group for _, _, group in groups]


def _get_fixed_effect(function: Function, annotation: Annotation) -> Hashable:
    """Return a key for the effect that `annotation` has even while inactive, or None if it has none."""
    if annotation.kind is AnnotationKind.TAIL:  # a tail value can have only one name
        return annotation
    if (
        annotation.kind in (AnnotationKind.EXCEPT_BREAK, AnnotationKind.ENSURES)
        and annotation.start > function.body.start
    ):
        return "exit clauses", annotation.start
    is_in_body = (
        function.body.contains_offset(annotation.start) or annotation.kind is AnnotationKind.ITEM or annotation.parent
    )
    return (
        annotation
        if not is_in_body
        or annotation.kind in (AnnotationKind.ATTRIBUTE, AnnotationKind.ITERATOR, AnnotationKind.RESULT)
        else None
    )
