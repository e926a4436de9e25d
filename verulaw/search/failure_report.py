"""The report on an open target: what fails in the user's text and why, what was proved, and what is missing."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import anyio

from verulaw.errors import STRICT_RULES_VARIABLE
from verulaw.events import Obligation, Outcome, PartialProof, Status, generate_id
from verulaw.generators.failure_causes import Cause, CauseFinder, describe_failures
from verulaw.generators.protocol import FailedObligation, Problem, Proposal, State
from verulaw.limits import LIMITS
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation, AnnotationKind
from verulaw.search.baseline import describe_obligation
from verulaw.search.compile_gate import CompileGate
from verulaw.search.context import CrateContext
from verulaw.search.fact_listing import describe_subgoal, find_definitions, format_fact, select_relevant_clauses
from verulaw.search.missing_facts import MissingFacts, check_unfinished_round, select_reported_state
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.syntax import format_node
from verus_runner.model import Failure

_LIKELY_COUNTEREXAMPLE = "likely counterexample"  # in a note of the refuter
_RLIMIT_NOTE = (
    "the solver exhausts its rlimit here, so the claim may well be true; scope facts with `assert .. by`, hide "
    "definitions that it does not need, or narrow the triggers and `broadcast use`s"
)


class FailureReport:
    def __init__(self, context: CrateContext, problem: Problem, forced: Collection[Annotation]) -> None:
        """The `forced` annotations are in every candidate."""
        self._context, self._problem = context, problem
        self._verifier = SliceVerifier(problem.crate, problem.function, problem.runner, context.decreases_stubs)
        self._gate, self._finder = CompileGate(self._verifier, forced), CauseFinder(problem)
        self._causes: list[Cause] = []

    @property
    def run_count(self) -> int:
        return self._verifier.run_count

    @property
    def has_state(self) -> bool:
        return select_reported_state(self._problem) is not None

    @property
    def has_definite_cause(self) -> bool:
        """Whether the user must edit the code, so that a longer search cannot help."""
        is_wrong = any(_LIKELY_COUNTEREXAMPLE in note for note in self._problem.notes)
        return is_wrong or any(cause.is_definite for cause in self._causes)

    async def add_false_invariants(self, outcome: Outcome) -> Outcome:
        """Note the state that refutes each invariant which the proof in `outcome` removes."""
        if any(member.kind is AnnotationKind.REMOVE for member in outcome.annotations):
            await self._add_causes(lambda: self._finder.find_false_invariants(State(outcome.annotations, ())))
        return self._append_causes(outcome)

    async def describe_baseline(self, outcome: Outcome, last_proposal: Proposal | None) -> Outcome:
        """Complete `outcome`, which has the baseline's obligations, for a search that finished no round."""
        problem, baseline = self._problem, self._context.baseline
        if outcome.status is not Status.OPEN or not baseline:
            return outcome
        failed = self._list_original_failures()
        may_propose = not self._context.session.generators and problem.function.mode == "exec"
        if (last_proposal or may_propose) and problem.function.body.find("loop"):
            with self._limit_time():
                await check_unfinished_round(problem, last_proposal, self._gate, self._verifier)
        elif last_proposal:
            problem.results[Proposal((), "baseline")] = State((), failed, attempt_id=generate_id())
        if self.has_state:
            return await self.describe_state(outcome)
        with self._limit_time():
            await self._add_causes(lambda: self._finder.find_causes(State((), failed)))
        return self._append_causes(outcome)

    async def describe_state(self, outcome: Outcome) -> Outcome:
        """Add the obligations of the user's text that fail in the best state; if it is open, causes and facts too."""
        problem, state = self._problem, select_reported_state(self._problem)
        assert state
        outcome = replace(outcome, open=self._list_obligations(state))
        if outcome.status is not Status.OPEN:
            return outcome
        missing = MissingFacts.from_core(state)
        with self._limit_time():
            await self._add_causes(lambda: self._finder.find_causes(state))
            await self._add_causes(self._finder.find_unsupported_construct)
            if not self.has_definite_cause:  # else a part of a false obligation would be reported as true
                supported = self._finder.list_supported_invariants(state)
                await missing.close_obligations(problem, state, self._gate, supported, self._list_hidden(state))
        self._causes += self._finder.find_weak_invariants(missing.facts)
        if missing.facts:
            missing.record_attempt(problem, state)
        return self._append_causes(self._add_facts(outcome, state, missing))

    def _list_original_failures(self) -> tuple[FailedObligation, ...]:
        baseline, function = self._context.baseline, self._problem.function
        return tuple(map(baseline.run.build_failed_obligation, baseline.failing.get(function, ()))) if baseline else ()

    def _list_hidden(self, state: State) -> list[FailedObligation]:
        """Return the baseline's other obligations if `state` may list only the first that fail in a costly query."""
        listed = {(failed.start, failed.end, failed.clause) for failed in state.failed_obligations}
        others = self._list_original_failures() if len(listed) >= LIMITS.costly_errors_per_query else ()
        return [failed for failed in others if (failed.start, failed.end, failed.clause) not in listed]

    @cached_property
    def _deadline(self) -> float:
        now = anyio.current_time()
        remaining_seconds = anyio.current_effective_deadline() - now
        return now + min(self._context.session.diagnosis_seconds, LIMITS.report_deadline_fraction * remaining_seconds)

    def _limit_time(self) -> anyio.CancelScope:
        return anyio.CancelScope(deadline=self._deadline)

    def _list_obligations(self, state: State) -> tuple[Obligation, ...]:
        """An rlimit that only the added annotations exhaust is no failure of the user's text."""
        baseline = self._context.baseline
        original = baseline.get_obligations(self._problem.function) if baseline else []
        obligations = [describe_obligation(failed) for failed in state.failed_obligations if not failed.annotation]
        if original and all(obligation.kind != Failure.RESOURCES for obligation in original):
            obligations = [obligation for obligation in obligations if obligation.kind != Failure.RESOURCES] or original
        return tuple(dict.fromkeys(obligations))

    async def _add_causes(self, find_causes: Callable[[], Iterable[Cause]]) -> None:
        try:
            self._causes += await anyio.to_thread.run_sync(lambda: list(find_causes()), abandon_on_cancel=True)
        except Exception as error:  # a defect in the interpreter must not cost the proof
            if os.environ.get(STRICT_RULES_VARIABLE):
                raise
            name = self._problem.function.name
            self._problem.report_internal_error(f"internal error while sampling `{name}`: {error!r}")

    def _append_causes(self, outcome: Outcome) -> Outcome:
        crate, file = self._problem.crate, self._problem.function.file
        notes = [f"{crate.format_location(file, cause.offset)}: {cause.text}" for cause in self._causes]
        for obligation in (obligation for obligation in outcome.open if obligation.kind == Failure.RESOURCES):
            notes.append(f"{obligation.file}:{obligation.line}:{obligation.column}: {_RLIMIT_NOTE}")
        return replace(outcome, notes=(*outcome.notes, *notes))

    def _add_facts(self, outcome: Outcome, state: State, missing: MissingFacts) -> Outcome:
        problem, crate = self._problem, self._problem.crate
        goals = [*(obligation.text for obligation in outcome.open), *(fact.text for fact in missing.facts)]
        goals += map(format_node, problem.function.get_clauses("ensures", "returns"))
        clauses = select_relevant_clauses(state.annotations, goals)
        unproved = (a for a in missing.annotations if a not in state.annotations and a not in missing.facts)
        conditional = [
            a for a in unproved if missing.facts and a.kind in (*LOOP_CLAUSE_KINDS, AnnotationKind.DECREASES)
        ]
        proposed = [*missing.annotations, *(member for proposal in problem.results for member in proposal.annotations)]
        definitions = find_definitions([*clauses, *conditional], proposed)
        established = [format_fact(crate, member) for member in (*definitions, *clauses)]
        established += [format_fact(crate, member, "if the missing facts hold") for member in conditional]
        fact_definitions = (step for step in find_definitions(missing.facts, proposed) if step not in definitions)
        return replace(
            outcome,
            established=tuple(established),
            missing=(*(format_fact(crate, step) for step in fact_definitions), *self._format_missing(missing)),
            partial_proof=PartialProof(state.annotations, tuple(clauses)),
        )

    def _format_missing(self, missing: MissingFacts) -> Iterator[str]:
        for fact in sorted(missing.facts, key=lambda fact: fact.start):
            failed = missing.obligations.get(fact)
            comment = describe_subgoal(fact, failed) if failed else describe_failures(missing.facts[fact])
            yield format_fact(self._problem.crate, fact, comment)
