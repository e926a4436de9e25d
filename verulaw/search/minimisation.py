"""Reduce a proof to the annotations that it needs.

One proof is simpler than another if it is a subset of it. If either of two members can be deleted, the longer one is.
"""

from collections.abc import Callable

import anyio

from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.smt.checker import SubsetChecker
from verulaw.smt.pool import ActiveSet, Pool


async def minimise_proof(
    pool: Pool, checker: SubsetChecker, active: ActiveSet, predict: Callable[[ActiveSet], None], timeout: float
) -> list[ActiveSet]:
    """Return verifying subsets of `active`, found within `timeout` seconds: a seed-stable one first, then by size.

    `predict` receives each subset that the remaining checks are likely to confirm as the first.
    """
    minimal = sufficient = active
    stable: list[ActiveSet] = []

    def record_progress(subset: ActiveSet) -> None:
        nonlocal minimal
        minimal = subset

    with anyio.move_on_after(timeout):
        estimate = await checker.compute_sufficient_subset(active)
        predict(estimate)
        if estimate != active and await checker.verify_subset(estimate):
            minimal = sufficient = estimate
        chunk_count = 2 if sufficient == active else 16  # nearly all of a sufficient subset is needed
        await _delete_members(pool, checker, sufficient, chunk_count, record_progress)
        predict(minimal)
        for subset in [subset for subset in dict.fromkeys([minimal, sufficient]) if subset != active]:
            if await checker.is_seed_stable(subset):
                stable = [subset]
                break
    return list(dict.fromkeys([*stable, minimal, sufficient, active]))


async def complete_subset(
    pool: Pool, checker: SubsetChecker, subset: ActiveSet, active: ActiveSet, timeout: float
) -> list[ActiveSet]:
    """Return verifying sets between `subset`, which fails, and `active`, which verifies; the smallest first.

    `subset` seldom lacks more than a few members, so most checks halve the others, even if `timeout` allows only few.
    """
    supersets = [active]
    with anyio.move_on_after(timeout):
        await _delete_members(pool, checker, active, 2, supersets.append, subset)
    return list(dict.fromkeys([supersets[-1], active]))


async def _delete_members(
    pool: Pool,
    checker: SubsetChecker,
    active: ActiveSet,
    chunk_count: int,
    record_progress: Callable[[ActiveSet], None],
    kept: ActiveSet = frozenset(),
) -> None:
    """Delete chunks of members, then single members, until none can be deleted. Those in `kept` stay."""
    required: set[Annotation] = set()
    chunk_size = len(active - kept) // chunk_count or 1
    while members := _get_deletable_members(pool, active, kept | required):
        previous = active
        for index in range(0, len(members), chunk_size):
            smaller = pool.remove_members(active, members[index : index + chunk_size])
            if smaller != active and await checker.verify_subset(smaller):
                record_progress(active := smaller)
            elif chunk_size == 1:
                required.add(members[index])
        if chunk_size == 1 and active != previous:
            required.clear()  # only the deleted members may have needed them
        chunk_size = chunk_size // 2 or 1


def _get_deletable_members(pool: Pool, active: ActiveSet, kept: ActiveSet) -> list[Annotation]:
    members = (member for member in pool.literals if member in active and member not in kept)
    corrected = {m.start for m in active if m.kind is AnnotationKind.BEFORE and m.origin == "repair"}
    kept_kinds = (AnnotationKind.REMOVE, AnnotationKind.DECREASES)  # but a corrected call replaces the user's
    deletable = (member for member in members if member.kind not in kept_kinds or member.start in corrected)
    return sorted(deletable, key=lambda member: -len(member.text))
