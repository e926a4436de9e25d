"""Find the members that a proof needs, by unsat cores and QuickXplain."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from verulaw.proof.annotation import STEP_KINDS, Annotation, AnnotationKind
from verulaw.proof.annotation_traits import is_choose_binding
from verulaw.smt.pool import ActiveSet
from verulaw.smt.query_log import Label, Query
from verulaw.smt.query_solver import QuerySolver, get_active_labels
from verulaw.smt.session import Answer

SufficiencyTest = Callable[[list[Annotation]], Awaitable[bool]]


async def find_needed_members(
    solver: QuerySolver, queries: Sequence[Query], active: ActiveSet, facts: Collection[Annotation] = ()
) -> ActiveSet:
    """Return the members of `active` that the user's obligations need, directly or through another such member.

    `facts` are needed, and their own obligations are not checked.
    """
    pool = solver.pool
    measures = (member for member in pool.build_candidate(active) if member.kind is AnnotationKind.DECREASES)
    unconditional = [m for m in active if m not in pool.literals and m.kind is not AnnotationKind.ITEM]
    calls = (m for m in unconditional if m.kind is AnnotationKind.INSIDE and not m.parent)  # in a `nonlinear_arith`
    needed = pool.compute_closure([*facts, *calls]).union(measures, unconditional, filter(pool.is_inverted, active))
    discharged = {(query, label) for query in queries for label in query.labels if label.owner in facts}

    def get_pending_labels(query: Query) -> list[Label]:
        return [label for label in get_active_labels(query, needed) if (query, label) not in discharged]

    while query := next(filter(get_pending_labels, queries), None):
        labels, unused = get_pending_labels(query), active - needed
        discharged.update((query, label) for label in labels)
        optional = [
            member
            for member in query.literals
            if member in unused and member.kind is not AnnotationKind.DECREASES and not is_choose_binding(member)
        ]
        needed |= pool.compute_closure(await _find_premises(solver, query, labels, needed, optional))
    return needed & active


async def _find_premises(
    solver: QuerySolver, query: Query, labels: list[Label], assumed: ActiveSet, optional: list[Annotation]
) -> list[Annotation]:
    """Return a minimal subset of `optional` that, together with `assumed`, makes `labels` hold."""

    async def check_members(members: list[Annotation], is_exact: bool = True) -> Answer:
        active = assumed | solver.pool.compute_closure(members)
        return await solver.check_labels(query, active, labels, is_exact=is_exact)

    async def is_sufficient(members: list[Annotation]) -> bool:
        return await check_members(members) is Answer.HOLDS

    is_costly = solver.is_costly(query)  # then checks that may fail are left to the caller, which can stop at any time
    if not optional or (not is_costly and await is_sufficient([])):
        return []
    optional = sorted(optional, key=lambda member: (member.kind in STEP_KINDS, len(member.text)))
    answer = await check_members(optional, is_exact=False)
    if is_proved := answer is Answer.HOLDS:
        core_literals = await solver.get_session(query).get_core_literals()
        core = [member for member in optional if query.literals[member] in core_literals]
        answer = await check_members(core)  # a core omits members that only supplied a trigger term
        if answer is Answer.HOLDS:
            return core if is_costly else await _delete_redundant_choices(is_sufficient, core)
    if (not is_proved or answer is Answer.UNKNOWN) and len(labels) > 1:  # together they exhaust the rlimit
        first = await _find_premises(solver, query, labels[: len(labels) // 2], assumed, optional)
        remaining, assumed = [m for m in optional if m not in first], assumed | solver.pool.compute_closure(first)
        return first + await _find_premises(solver, query, labels[len(labels) // 2 :], assumed, remaining)
    return await run_quickxplain(is_sufficient, [], optional, is_costly)


async def _delete_redundant_choices(is_sufficient: SufficiencyTest, choices: list[Annotation]) -> list[Annotation]:
    """As `run_quickxplain`, with half as many checks if nearly all `choices` are needed, as in a core."""
    for choice in reversed(choices):
        others = [other for other in choices if other is not choice]
        if others and await is_sufficient(others):
            choices = others
    return choices


async def run_quickxplain(
    is_sufficient: SufficiencyTest, base: list[Annotation], choices: list[Annotation], has_base_grown: bool
) -> list[Annotation]:
    """Return a minimal subset of `choices` that is sufficient together with `base`, preferring the earlier choices."""
    if has_base_grown and await is_sufficient(base):
        return []
    if len(choices) <= 1:
        return choices
    earlier, later = choices[: len(choices) // 2], choices[len(choices) // 2 :]
    from_later = await run_quickxplain(is_sufficient, base + earlier, later, True)
    return await run_quickxplain(is_sufficient, base + from_later, earlier, bool(from_later)) + from_later
