"""Prune the steps of a costly query, in which most failures exhaust the rlimit and even a valid step may.

A supporting step is checked only when a claim, which is any other step, fails without it.
"""

from functools import partial

from verulaw.limits import LIMITS
from verulaw.proof.annotation import STEP_KINDS, Annotation
from verulaw.smt.cores import run_quickxplain
from verulaw.smt.pool import ActiveSet
from verulaw.smt.query_log import Label, Query
from verulaw.smt.query_solver import QuerySolver
from verulaw.smt.session import Answer
from verus_runner.model import Failure


class LazyPruner:
    def __init__(self, solver: QuerySolver, query: Query, active: ActiveSet, known_valid: ActiveSet) -> None:
        self.dropped: dict[Annotation, Failure] = {}
        # The supporting steps that no claim needs so far, in the order of the query. Each stands for its block.
        self.deferred = [m for m in query.literals if m in active and m not in known_valid and _is_outermost_support(m)]
        self._solver, self._query, self._active = solver, query, active
        self._labels: dict[Annotation, list[Label]] = {}
        for label in query.labels:
            if (owner := label.owner) and owner.kind in STEP_KINDS and owner in active and owner not in known_valid:
                step = next(filter(_is_outermost_support, owner.iterate_ancestry()), owner)
                self._labels.setdefault(step, []).append(label)

    async def prune_steps(self) -> None:
        for claim, labels in self._labels.items():
            if not claim.is_supporting and claim in self._active:
                answer = await self._prove_claim(claim)
                if answer is not Answer.HOLDS:
                    self._drop_step(claim, labels[0].failure if answer is Answer.FAILS else Failure.RESOURCES)

    async def _prove_claim(self, claim: Annotation) -> Answer:
        """Check `claim` alone, then with the steps that are cheap to prove, then with the core of the others."""
        if any(step.parent == claim for step in self.dropped):  # a part of what this block proves has failed
            return await self._check_step(claim, [], LIMITS.cheap_step_rlimit_factor)
        if not (steps := self._find_steps_in_scope(claim)):
            return await self._check_step(claim, [], LIMITS.claim_rlimit_factor)
        recalled = self._solver.find_earlier_premises(
            self._query, self._activate_steps(steps), self._labels[claim], steps
        )
        if recalled is not None and await self._is_sufficient(claim, recalled):
            self._admit_steps(recalled)
            return Answer.HOLDS
        if await self._check_step(claim, [], 1) is Answer.HOLDS:
            return Answer.HOLDS
        valid, undecided = list[Annotation](), list[Annotation]()
        for step in steps:
            answer = await self._check_step(step, [*valid, step], LIMITS.cheap_step_rlimit_factor, is_exact=False)
            if answer is not Answer.FAILS:
                (valid if answer is Answer.HOLDS else undecided).append(step)
        answer = await self._check_step(claim, valid, LIMITS.claim_rlimit_factor)
        for _ in range(LIMITS.step_core_count if undecided else 0):
            if answer is Answer.HOLDS or not (core := await self._find_core([claim], valid, undecided)):
                break
            for step in core:
                undecided.remove(step)
                if await self._check_step(step, [*valid, step], 1) is not Answer.HOLDS:
                    break
                valid.append(step)
            else:
                answer = await self._check_step(claim, valid, LIMITS.claim_rlimit_factor)
        if answer is Answer.HOLDS:
            self._admit_steps(await self._reduce_steps(claim, [step for step in steps if step in valid]))
        return answer

    async def _reduce_steps(self, claim: Annotation, valid: list[Annotation]) -> list[Annotation]:
        """Return those of the `valid` steps that `claim` needs. The others would slow down every later check."""
        is_sufficient, needed = partial(self._is_sufficient, claim), list[Annotation]()
        while core := await self._find_core([claim, *needed], needed, [step for step in valid if step not in needed]):
            needed += core
        if await is_sufficient(needed):
            return needed
        if not await is_sufficient(valid):  # `claim` is too costly for the checks of QuickXplain
            return needed if await self._is_sufficient(claim, needed, LIMITS.claim_rlimit_factor) else valid
        others = [step for step in valid if step not in needed]  # a core omits those that only supply a trigger term
        reduced = needed + await run_quickxplain(is_sufficient, needed, others, False)
        return reduced if await is_sufficient(reduced) else valid

    async def _is_sufficient(
        self, claim: Annotation, steps: list[Annotation], rlimit_factor: float = LIMITS.support_reduction_rlimit_factor
    ) -> bool:
        for step in (claim, *steps):
            if await self._check_step(step, steps, rlimit_factor) is not Answer.HOLDS:
                return False
        return True

    def _admit_steps(self, steps: list[Annotation]) -> None:
        self.deferred = [step for step in self.deferred if step not in steps]

    def _find_steps_in_scope(self, claim: Annotation) -> list[Annotation]:
        """Return the deferred steps that precede `claim` in its own or an enclosing block. A block needs none."""
        members, blocks = list(self._query.literals), {None, *claim.iterate_ancestry()}
        if claim.opens_block or claim not in members:
            return []
        earlier = self._active.intersection(members[: members.index(claim)])
        return [s for s in self.deferred if s in earlier and s.parent in blocks and s.start == claim.start]

    async def _find_core(
        self, claims: list[Annotation], assumed: list[Annotation], choices: list[Annotation]
    ) -> list[Annotation]:
        """Return the `choices` from which `claims` follow, or none if they fail with all of `choices` assumed."""
        solver, query, active = self._solver, self._query, self._activate_steps([*assumed, *choices])
        labels = [label for claim in claims for label in self._labels.get(claim, ())]
        if not choices or await solver.check_labels(query, active, labels, 0, False, 1) is not Answer.HOLDS:
            return []
        literals = await solver.get_session(query).get_core_literals()
        return [step for step in choices if query.literals[step] in literals]

    async def _check_step(
        self, step: Annotation, admitted: list[Annotation], rlimit_factor: float, is_exact: bool = True
    ) -> Answer:
        labels = self._labels.get(step, [])
        return await self._solver.check_claim(
            self._query, self._activate_steps(admitted), labels, rlimit_factor, is_exact
        )

    def _activate_steps(self, admitted: list[Annotation]) -> ActiveSet:
        return self._solver.pool.remove_members(self._active, set(self.deferred).difference(admitted))

    def _drop_step(self, step: Annotation, failure: Failure) -> None:
        self.dropped[step] = failure
        self._active = self._solver.pool.remove_members(self._active, [step])


def _is_outermost_support(member: Annotation) -> bool:
    return member.is_supporting and not (member.parent and member.parent.is_supporting)
