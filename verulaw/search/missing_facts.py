"""The missing facts of an open target: the core of its best state, extended until it closes every obligation."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import anyio

from verulaw.events import Stage, generate_id
from verulaw.generators.protocol import FailedObligation, Problem, Proposal, State
from verulaw.limits import LIMITS
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation, AnnotationKind
from verulaw.proof.annotation_traits import is_quantified
from verulaw.search.attempt_recorder import AttemptRecorder
from verulaw.search.compile_gate import CompileGate, PoolCompileError
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.smt.incremental import IncrementalSmtChecker
from verulaw.smt.pool import Pool
from verus_runner.model import Failure, Verdict

DIAGNOSIS_ORIGIN = "diagnosis"  # of the stored attempt that holds the facts and all that they need
FACT_ORIGIN = "missing"  # of the facts in that attempt
_CHEAP_KINDS = (*LOOP_CLAUSE_KINDS, AnnotationKind.DECREASES, AnnotationKind.REMOVE)
Failures = Sequence[FailedObligation]


@dataclass
class MissingFacts:
    """`annotations` verify if the `facts` among them are assumed."""

    annotations: tuple[Annotation, ...]
    facts: Mapping[Annotation, tuple[Failure, ...]]  # for each, the kinds of its own obligations that fail
    obligations: Mapping[Annotation, FailedObligation] = field(default_factory=dict)  # what an assertion is part of

    @staticmethod
    def from_core(state: State) -> "MissingFacts":
        annotations = state.core.candidate or state.annotations
        facts = {
            fact: failures for fact, failures in state.core.conjectures.items() if failures and fact in annotations
        }
        return MissingFacts(annotations, facts)

    async def close_obligations(
        self, problem: Problem, state: State, gate: CompileGate, preferred: Sequence[Annotation], others: Failures
    ) -> None:
        """Add facts for what the core of `state` leaves open: first the claims themselves, then better ones.

        If cancelled, keep those found so far. The loop clauses `preferred` are tried before the other conjectures.
        `others` are obligations that may fail although `state` does not list them.
        """
        unclosed = [failed for failed in state.failed_obligations if failed not in state.core.closed_obligations]
        if not unclosed and not others and len(self.facts) <= LIMITS.listed_fact_count:
            return
        if len(self.facts) + bool(unclosed) > LIMITS.listed_fact_count:  # the core's direct members may be fewer
            preferred, unclosed = [*preferred, *state.core.conjectures], list(state.failed_obligations)
            self.annotations, self.facts = state.annotations, {}
        from verulaw.generators.subgoals import build_subgoal_forest  # a crate that verifies needs no tactics

        forest = await anyio.to_thread.run_sync(
            build_subgoal_forest, problem, [*unclosed, *others], self.annotations, abandon_on_cancel=True
        )
        conjectures, dependencies = self._select_conjectures(problem, state, preferred)
        members = [*self.annotations, *dependencies, *conjectures, *forest.annotations]
        claims = {root: (Failure.ASSERTION,) for root in forest.roots if forest.obligations[root] in unclosed}
        self.annotations += tuple(_include_declarations(problem, forest.annotations, list(claims)))
        self.facts, self.obligations = {**self.facts, **claims}, forest.obligations
        try:
            with suppress(PoolCompileError):
                async with gate.open_pool(members) as (pool, checker):
                    if not isinstance(checker, IncrementalSmtChecker):
                        return
                    search = checker.start_fact_search(pool.activate_candidate(self.annotations), self.facts)
                    try:
                        await search.refine_facts(
                            conjectures, forest.roots, forest.children, frozenset(state.annotations)
                        )
                        await search.drop_unused_members()
                    finally:
                        assumed, self.facts = search.best
                        self.annotations = pool.build_candidate(assumed)
        finally:
            restating = [
                root for root in forest.roots if root in self.facts and _is_restated(problem, forest.obligations[root])
            ]
            self.annotations = tuple(member for member in self.annotations if member not in restating)
            self.facts = {fact: failures for fact, failures in self.facts.items() if fact in self.annotations}

    def _select_conjectures(
        self, problem: Problem, state: State, preferred: Sequence[Annotation]
    ) -> tuple[list[Annotation], Collection[Annotation]]:
        """Return the unproved loop clauses and measures that hold on samples, and the declarations that they read."""
        proposal = next(proposal for proposal, result in problem.results.items() if result is state)
        clauses = [member for member in proposal.conjectures if member.kind in LOOP_CLAUSE_KINDS]
        measured = {member.start for member in self.annotations if member.kind is AnnotationKind.DECREASES}
        unmeasured = {clause.start for clause in clauses} - measured
        unproved = dict.fromkeys(clause for clause in (*preferred, *clauses) if clause not in self.annotations)
        selected = [clause for clause in unproved if clause.kind in LOOP_CLAUSE_KINDS][: LIMITS.conjecture_count]
        selected += [m for m in proposal.annotations if m.kind is AnnotationKind.DECREASES and m.start in unmeasured]
        return selected, [
            a for a in _include_declarations(problem, proposal.annotations, selected) if a not in selected
        ]

    def record_attempt(self, problem: Problem, state: State) -> None:
        annotations = tuple(replace(a, origin=FACT_ORIGIN) if a in self.facts else a for a in self.annotations)
        proposal, reason = Proposal((), DIAGNOSIS_ORIGIN, state), "it has the missing facts, which are not proved"
        AttemptRecorder(problem, 0).record_attempt(proposal, Stage.VERUS, annotations, Verdict.FAILED, reason=reason)


async def check_unfinished_round(
    problem: Problem, proposal: Proposal | None, gate: CompileGate, verifier: SliceVerifier
) -> None:
    """Add to `problem.results` a state for `proposal`, whose round the timeout ended, from its cheap members only.

    Quantifiers and steps are what makes a round slow. The quantified clauses stay conjectures. If the timeout came
    before any proposal, the first of the rules is used.
    """
    from verulaw.generators.rule_generator import RuleGenerator  # a crate that verifies needs no rules

    proposal = proposal or (await RuleGenerator().propose_pools(problem, ()))[0]
    cheap = [
        m for m in proposal.annotations if m.kind in _CHEAP_KINDS and not m.is_low_priority and not is_quantified(m)
    ]
    members = _include_declarations(problem, proposal.annotations, cheap)
    with suppress(PoolCompileError):
        async with gate.open_pool(members) as (pool, checker):
            candidate = pool.build_candidate((await checker.prune_candidates(frozenset(pool.members))).active)
        failed = verifier.get_failed_obligations(await verifier.verify_annotations(candidate))
        problem.results[proposal] = State(candidate, failed, attempt_id=generate_id())


def _is_restated(problem: Problem, failed: FailedObligation) -> bool:
    """Return whether the whole claim of `failed` is text of the user's that the report already quotes at that point."""
    is_about_state = failed.failure in (Failure.POSTCONDITION, Failure.RESOURCES) and problem.function.mode == "exec"
    return not is_about_state and failed.failure not in (Failure.ARITHMETIC, Failure.PRECONDITION)


def _include_declarations(
    problem: Problem, proposed: Sequence[Annotation], members: Sequence[Annotation]
) -> list[Annotation]:
    """Return `members` and those of `proposed` that declare the names which they read."""
    pool = Pool(problem.function, [*proposed, *members], ())
    return list(filter(pool.compute_closure(members).__contains__, pool.members))


def select_reported_state(problem: Problem) -> State | None:
    """Return the checked state that leaves the user the least to do, the latest of equals."""

    def count_tasks(state: State) -> tuple[bool, int, int]:
        failed = state.failed_obligations
        is_exhausted = any(obligation.failure is Failure.RESOURCES for obligation in failed)  # it hides other errors
        fact_count = sum(map(bool, state.core.conjectures.values()))
        return is_exhausted, 2 * len(set(failed) - state.core.closed_obligations) + fact_count, len(failed)

    states = (state for state in reversed(problem.results.values()) if state.attempt_id)
    open_states = (state for state in states if any(not failed.annotation for failed in state.failed_obligations))
    return min(open_states, key=count_tasks, default=None)
