"""The rounds of one target's search.

generate -> guard -> review form -> rank -> compile gate -> prune -> take the core -> beam -> generate ...
                                                              `-> minimise -> accept
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count

import anyio

from verulaw.events import Progress, Stage
from verulaw.generators.protocol import Generator, Problem, Proposal, Rank, State
from verulaw.proof.annotation import Annotation, include_ancestors
from verulaw.proof.review import build_review_form
from verulaw.search.attempt_recorder import AttemptRecorder, format_reasons
from verulaw.search.beam import Beam
from verulaw.search.compile_gate import CompileGate, PoolCompileError
from verulaw.search.context import CrateContext
from verulaw.search.diagnosis import ObligationLocator
from verulaw.search.pool_search import PoolSearch
from verulaw.search.sample_check import SampleChecker
from verulaw.search.screening import screen_pool
from verulaw.search.slice_verifier import SliceVerifier
from verulaw.search.submission import ProofSubmitter
from verulaw.smt.pool import group_alternatives, group_mergeable_candidates
from verus_runner.model import Verdict


@dataclass
class _Entry:
    """A proposal that passed the guard."""

    proposal: Proposal
    annotations: tuple[Annotation, ...]  # those that are allowed, including the inherited ones
    rank: Rank | None = None


class TargetSearch:
    def __init__(self, context: CrateContext, problem: Problem, forced: Collection[Annotation]) -> None:
        """The `forced` annotations are in every candidate."""
        self.problem = problem
        self.beam = Beam()
        self.compile_failure: PoolCompileError | None = None  # of the last pool that held no model sample
        self.last_proposal: Proposal | None = None  # the first of the latest round, which the timeout may end
        self._context, self._session = context, context.session
        self._verifier = SliceVerifier(problem.crate, problem.function, problem.runner, context.decreases_stubs)
        self._gate = CompileGate(self._verifier, forced)
        self._locator = ObligationLocator(self._verifier, lambda: context.baseline)
        self.submitter = ProofSubmitter(context, problem, self._verifier, forced)
        self._sample_checker = SampleChecker(context, problem, self._verifier, forced)
        self._sample_lock = anyio.Lock()  # held while a sample that verifies is minimised and submitted
        self._round_scopes: dict[Generator, anyio.CancelScope] = {}
        self._round_numbers = count(1)

    @property
    def run_count(self) -> int:
        return self._verifier.run_count + self.submitter.run_count

    async def run_generators(self, generators: Sequence[Generator]) -> None:
        """Run `generators` concurrently until a proof is accepted or all of them are exhausted."""
        with self.submitter.cancel_scope:
            async with self._gate.session_cache, anyio.create_task_group() as task_group:
                for generator in generators:
                    task_group.start_soon(self._run_generator, generator)

    async def check_proposals(self, proposals: Sequence[Proposal]) -> State:
        await self._run_round(proposals)
        return self.problem.results[proposals[0]]

    async def replay_proof(self, proof: tuple[Annotation, ...]) -> bool:
        """Return whether the stored `proof` is accepted."""
        recorder = AttemptRecorder(self.problem, 0)
        return await self.submitter.submit_candidate(Proposal(proof, "replay"), proof, recorder)

    async def _run_generator(self, generator: Generator) -> None:
        self.problem.running_generators.add(generator)
        while proposals := await generator.propose_pools(self.problem, self.beam.states):
            self.last_proposal = proposals[0]
            await self._run_cancellable_round(generator, proposals)
            if self.submitter.proof is not None:
                break
        self.problem.running_generators.discard(generator)

    async def _run_cancellable_round(self, generator: Generator, proposals: Sequence[Proposal]) -> None:
        """A sample that verifies cancels the round. It is repeated if that sample is then refused."""
        while self.submitter.proof is None:
            async with self._sample_lock:
                scope = self._round_scopes[generator] = anyio.CancelScope()
            with scope:
                await self._run_round(proposals)
                return

    async def _run_round(self, proposals: Sequence[Proposal]) -> None:
        recorder = AttemptRecorder(self.problem, next(self._round_numbers))
        refusal_count = self.submitter.untrusted_refusal_count
        origins = ", ".join(dict.fromkeys(proposal.origin for proposal in proposals))
        self.problem.listen(Progress(self.problem.target_id, f"round {recorder.round_number}: {origins}"))
        entries = [entry for proposal in proposals if (entry := self._screen_proposal(proposal, recorder))]
        await self._rank_entries(entries)
        entries = [entry for entry in entries if not await self._submit_as_written(entry, recorder)]
        group_entries = group_alternatives if proposals[0].is_alternative else group_mergeable_candidates
        await self._check_groups(group_entries(self.problem.function, entries, lambda e: e.annotations), recorder)
        if self.submitter.proof is None and refusal_count == 0 < self.submitter.untrusted_refusal_count:
            await self._run_round(proposals)  # they may hold a proof without the untrusted calls

    def _screen_proposal(self, proposal: Proposal, recorder: AttemptRecorder) -> _Entry | None:
        """Drop the annotations that are disallowed, unsound, excluded or in conflict. None if nothing is usable."""
        inherited = proposal.parent.annotations if proposal.parent and proposal.inherits else ()
        annotations = include_ancestors([*proposal.annotations, *inherited])
        allowed, refused = screen_pool(
            self._context, self.problem, annotations, self.submitter.untrusted_refusal_count > 0
        )
        if refused and not proposal.call_id:
            recorder.record_attempt(proposal, Stage.GUARD, reason=format_reasons(refused))
        if proposal.refusal or (proposal.call_id and not allowed):
            recorder.record_attempt(proposal, Stage.GUARD, reason=proposal.refusal or format_reasons(refused))
            self.problem.results[proposal] = State(inherited, self.beam.get_inherited_failures(proposal))
            return None
        return _Entry(proposal, allowed)

    async def _rank_entries(self, entries: list[_Entry]) -> None:
        """Rank the model's samples among `entries`, and sort the list by score."""
        problem, samples = self.problem, [entry for entry in entries if entry.proposal.call_id]
        if samples and self._session.ranker:
            forms = [build_review_form(problem.crate, problem.function, sample.annotations) for sample in samples]
            ranks = await self._session.ranker.rank_forms(problem, forms, self._verifier.last_run_seconds)
            for sample, rank in zip(samples, ranks, strict=True):
                sample.rank = rank
        entries.sort(key=lambda entry: -entry.rank.score if entry.rank else 0)

    async def _submit_as_written(self, entry: _Entry, recorder: AttemptRecorder) -> bool:
        """Verify a model's sample as written. If it passes, submit it, minimised or else unchanged, and return True."""
        proposal, has_refusal = entry.proposal, self.submitter.untrusted_refusal_count > 0
        run = await self._sample_checker.verify_sample(proposal, has_refusal) if proposal.is_reply else None
        if not run or not run.is_verified:
            return False
        async with self._sample_lock:
            for scope in self._round_scopes.values():
                scope.cancel()
            await self._check_groups([[replace(entry, annotations=run.annotations)]], recorder)
            if await self.submitter.submit_candidate(replace(proposal, call_id=None), run.annotations, recorder):
                self.problem.results[proposal] = State(run.annotations, ())
        return True

    async def _check_groups(self, groups: list[list[_Entry]], recorder: AttemptRecorder) -> None:
        """Compile `groups` concurrently, on the jobs that other targets leave free, and search them in order."""
        job_count = max(1, self._session.jobs // max(1, self._context.acceptance.active_search_count))
        finished = [anyio.Event() for _ in groups]
        async with anyio.create_task_group() as task_group:
            for index, group in enumerate(groups):
                if index >= job_count:
                    await finished[index - job_count].wait()
                task_group.start_soon(self._check_group, group, recorder, finished[:index], finished[index])

    async def _check_group(
        self, entries: list[_Entry], recorder: AttemptRecorder, predecessors: list[anyio.Event], finished: anyio.Event
    ) -> None:
        """Compile `entries` as one pool, and search it once `predecessors` are set."""
        start_time, members = anyio.current_time(), [member for entry in entries for member in entry.annotations]
        try:
            async with self._gate.open_pool(members, entries[0].proposal.rlimit_factor) as (pool, checker):
                for predecessor in predecessors:
                    await predecessor.wait()
                search = PoolSearch(pool, checker, self._gate, self._locator, self.submitter, recorder)
                for merged in [[entry] for entry in entries] if entries[0].proposal.is_alternative else [entries]:
                    await self._search_entries(merged, search, start_time)
                    start_time = anyio.current_time()
        except PoolCompileError as error:
            self._reject_entries(entries, error, recorder)
        finished.set()

    async def _search_entries(self, entries: list[_Entry], search: PoolSearch, start_time: float) -> None:
        """Search the merge of `entries`, or their best verifying sample, and store the resulting state."""
        pool, first = search.pool, entries[0].proposal
        merged = replace(first, call_id=None, reply=None, origin="merge" if first.call_id else first.origin)
        verified = [entry for entry in entries if entry.proposal.call_id and await self._check_sample(entry, search)]
        active = frozenset(pool.forced).union(*(entry.annotations for entry in entries)).intersection(pool.members)
        if verified:
            active = pool.activate_candidate(verified[0].annotations)
        state = await search.search_subset(merged, active, bool(verified))
        is_open = self.submitter.proof is None
        if is_open and not state.failed_obligations:
            state = replace(state, failed_obligations=self.beam.get_inherited_failures(merged))
        self.problem.results.update(dict.fromkeys((entry.proposal for entry in entries), state))
        if is_open:
            score = max((entry.rank.score for entry in entries if entry.rank), default=0)
            stage = Stage.VERUS if self.beam.add_state(state, score) else Stage.BEAM
            fields = {"id": state.attempt_id, "seconds": anyio.current_time() - start_time}
            failed = state.failed_obligations
            search.recorder.record_attempt(merged, stage, state.annotations, Verdict.FAILED, failed, None, **fields)

    def _reject_entries(self, entries: list[_Entry], error: PoolCompileError, recorder: AttemptRecorder) -> None:
        if not any(entry.proposal.call_id for entry in entries):
            self.compile_failure = error
        for entry in entries:
            run = self.problem.sample_runs.get(entry.proposal)
            failed = run.failed_obligations if run else None
            recorder.record_attempt(entry.proposal, Stage.GATE, failed=failed, rank=entry.rank, reason=str(error))
            self.problem.results[entry.proposal] = State((), self.beam.get_inherited_failures(entry.proposal))

    async def _check_sample(self, entry: _Entry, search: PoolSearch) -> bool:
        """Record and return whether a model's sample verifies without pruning."""
        all_errors = self._gate.compile_errors
        errors = {annotation: all_errors[annotation] for annotation in entry.annotations if annotation in all_errors}
        run = self.problem.sample_runs[entry.proposal]
        is_verified = run.is_verified or await self._gate.verify_candidate(
            entry.annotations, search.pool, search.checker
        )
        failed = () if is_verified else run.failed_obligations
        stage, verdict = (Stage.PASSED, Verdict.VERIFIED) if is_verified else (Stage.VERUS, Verdict.FAILED)
        if errors:
            stage, verdict = Stage.GATE, Verdict.REJECTED
        search.recorder.record_attempt(
            entry.proposal, stage, entry.annotations, verdict, failed, entry.rank, reason=format_reasons(errors)
        )
        return is_verified
