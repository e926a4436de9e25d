"""The model as a generator: it samples proofs, then repairs the best one in a continuing conversation."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from math import inf

import anyio
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectSendStream

from verulaw.events import Progress
from verulaw.generators.llm.budget import ModelError, ModelExhausted
from verulaw.generators.llm.client import Client, ContextOverflow, Reply, Request
from verulaw.generators.llm.conversation import Conversation, run_until_attempt
from verulaw.generators.llm.feedback import build_prompt_context, build_repair_context
from verulaw.generators.llm.prompt_builder import get_prompt_builder
from verulaw.generators.llm.samples import Sample, parse_code, parse_reply
from verulaw.generators.llm.templates import render_prompt
from verulaw.generators.llm.tools import TOOLS
from verulaw.generators.protocol import Problem, Proposal, State
from verulaw.limits import LIMITS
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation, AnnotationKind, include_ancestors
from verus_runner.model import Failure

TEMPERATURES = (0.3, 0.8, 0.6, 1.0)  # 1 is the highest that every server accepts

RequestJob = Callable[[], Awaitable[tuple[Request, list[Reply]]]]
Completer = Callable[[Problem, Sequence[Annotation]], Awaitable[str | None]]  # returns the text of a whole proof
ReplyStream = MemoryObjectSendStream[Conversation | ModelError]


class ModelProver:
    """The generator for one target.

    With `exhaustive`, the samples of a round are checked together, as one pool. `complete` lets the rules
    complete the best sample of each round.
    """

    def __init__(
        self,
        client: Client,
        head_start: float = LIMITS.model_head_start_fraction,
        exhaustive: bool = False,
        complete: Completer | None = None,
    ) -> None:
        self.client = client
        self._head_start, self._exhaustive, self._complete = head_start, exhaustive, complete
        self._opening_count = 0  # the conversations so far, which varies the strategy, temperature and examples
        self._reply_tokens = client.settings.reply_tokens
        self._round_samples: dict[Sample, Conversation] = {}
        self._repaired_proofs: set[frozenset[Annotation]] = set()
        self._completed_proofs: set[frozenset[Annotation]] = set()
        self._rules_scope = anyio.CancelScope()

    async def propose_pools(self, problem: Problem, beam: Sequence[State]) -> Sequence[Proposal]:
        """Run all rounds. Nothing is returned, since proposals go through `problem.check` as they arrive."""
        problem.running_generators.discard(self)
        with anyio.move_on_after(self._get_head_start_seconds()):
            while not (beam or problem.results):
                await anyio.sleep(0.05)
        async with anyio.create_task_group() as task_group:
            for _ in range(self.client.settings.rounds):
                if _is_proved(problem):
                    break
                parent = select_best_state(problem, beam)
                errors = await self._run_round(problem, await self._plan_requests(problem, parent), parent)
                for error in errors:
                    problem.add_note(str(error))
                await self._complete_best_sample(problem, task_group)
                fatal_types = ModelExhausted if self._round_samples else (ModelExhausted, ContextOverflow)
                if any(isinstance(error, fatal_types) for error in errors):
                    break
        return []

    def _get_head_start_seconds(self) -> float:
        remaining_seconds = anyio.current_effective_deadline() - anyio.current_time()
        return self._head_start and min(self._head_start * remaining_seconds, LIMITS.model_head_start_seconds)

    async def _complete_best_sample(self, problem: Problem, task_group: TaskGroup) -> None:
        """Merge the round's best sample with the other candidates, then give the rules a head start on it."""
        samples = (sample for sample in self._round_samples if sample.written)
        sample = min(samples, key=partial(_rank_sample, problem), default=None)
        if _is_proved(problem) or not sample or frozenset(sample.written) in self._completed_proofs:
            return
        self._completed_proofs.add(frozenset(sample.written))
        if merged := self._merge_candidates(problem, problem.results[sample.proposal]):
            await problem.check(merged)
        if self._complete and sample.proposal in problem.sample_runs and not _is_proved(problem):
            self._rules_scope.cancel()
            self._rules_scope, finished = anyio.CancelScope(), anyio.Event()
            task_group.start_soon(_run_rules, problem, sample, self._complete, self._rules_scope, finished)
            with anyio.move_on_after(self._get_head_start_seconds()):
                await finished.wait()

    async def _plan_requests(self, problem: Problem, parent: State | None) -> list[RequestJob]:
        """Continue with the best new sample of the last round; if it had none, start new conversations."""
        settings = self.client.settings
        unrepaired = [s for s in self._round_samples if frozenset(s.written) not in self._repaired_proofs]
        sample = min(unrepaired, key=partial(_rank_sample, problem), default=None)
        problem.listen(Progress(problem.target_id, f"asking {settings.name} to {'repair' if sample else 'sample'}"))
        if sample:
            self._repaired_proofs.add(frozenset(sample.written))
            context, count = (
                await build_repair_context(problem, sample),
                min(settings.samples, LIMITS.samples_per_request),
            )
            return [partial(self._continue_conversation, problem, self._round_samples[sample], context, count)]
        context = await build_prompt_context(problem, parent)
        offsets = range(0, settings.samples, LIMITS.samples_per_request)
        counts = (min(LIMITS.samples_per_request, settings.samples - offset) for offset in offsets)
        return [partial(self._open_conversation, problem, None, context, count) for count in counts]

    async def _run_round(self, problem: Problem, jobs: Sequence[RequestJob], parent: State | None) -> list[ModelError]:
        """Send the requests, and check the attempts as they arrive. Those that arrive during a check share the next."""
        self._round_samples, errors = {}, []
        sender, receiver = anyio.create_memory_object_stream[Conversation | ModelError](inf)
        with receiver:
            async with anyio.create_task_group() as task_group:
                with sender:
                    for job in jobs:
                        task_group.start_soon(self._run_request, problem, job, sender.clone(), task_group)
                async for first in receiver:
                    results = [first, *[result async for result in receiver]] if self._exhaustive else [first]
                    with suppress(anyio.WouldBlock, anyio.EndOfStream):
                        while True:
                            results.append(receiver.receive_nowait())
                    errors += [result for result in results if isinstance(result, ModelError)]
                    samples = {_parse_sample(problem, a, parent): a for a in results if isinstance(a, Conversation)}
                    self._round_samples |= samples
                    if samples:
                        await problem.check(*(sample.proposal for sample in samples))
                    if _is_proved(problem):
                        task_group.cancel_scope.cancel()
        return errors

    async def _run_request(
        self, problem: Problem, job: RequestJob, reply_stream: ReplyStream, task_group: TaskGroup
    ) -> None:
        with reply_stream:
            try:
                request, replies = await job()
            except ModelError as error:
                reply_stream.send_nowait(error)
                return
            for reply in replies:
                task_group.start_soon(self._follow_reply, problem, request, reply, reply_stream.clone())

    async def _follow_reply(self, problem: Problem, request: Request, reply: Reply, reply_stream: ReplyStream) -> None:
        with reply_stream:
            try:
                conversation = await run_until_attempt(self.client, problem, request, reply)
            except ContextOverflow:
                reply_stream.send_nowait(ModelError("a conversation exceeded the model's context"))
            except ModelError as error:
                reply_stream.send_nowait(error)
            else:
                if conversation.reply.choice.is_truncated:
                    self._reply_tokens = max(self._reply_tokens, min(2 * request.reply_tokens, LIMITS.max_reply_tokens))
                reply_stream.send_nowait(conversation)

    async def _continue_conversation(
        self, problem: Problem, conversation: Conversation, context: dict[str, object], count: int
    ) -> tuple[Request, list[Reply]]:
        """Send the feedback `context`. If the history no longer fits, send it in a new conversation."""
        feedback = render_prompt("repair", name=problem.function.name, **context)
        reply_tokens = get_prompt_builder(problem).limit_reply_tokens(self._reply_tokens)
        request = conversation.build_next_request(feedback, count, reply_tokens)
        try:
            return request, await self.client.request_replies(problem, request)
        except ContextOverflow:
            return await self._open_conversation(problem, "repair", context, count)

    async def _open_conversation(
        self, problem: Problem, strategy: str | None, context: dict[str, object], count: int
    ) -> tuple[Request, list[Reply]]:
        """Send a first request, shrinking it until it fits. Without `strategy`, take the next that fits the target."""
        builder, turn, strategies = get_prompt_builder(problem), self._opening_count, select_strategies(problem)
        self._opening_count += 1
        strategy, has_tools = strategy or strategies[turn % len(strategies)], self.client.settings.tools
        while True:
            context_limit = builder.context_limit
            messages = builder.build_messages(
                strategy, examples=builder.select_examples(turn), tools=has_tools, **context
            )
            reply_tokens = builder.limit_reply_tokens(self._reply_tokens)
            temperature = TEMPERATURES[turn % len(TEMPERATURES)]
            request = Request(strategy, messages, reply_tokens, temperature, count, tools=TOOLS if has_tools else ())
            try:
                return request, await self.client.request_replies(problem, request)
            except ContextOverflow:
                if not builder.shrink_context(context_limit):
                    raise

    def _merge_candidates(self, problem: Problem, best: State) -> Proposal | None:
        """Merge `best` with the other samples and the rules' candidates: one that failed alone may hold with it."""
        samples, key = list(self._round_samples), frozenset(best.annotations)
        rule_states = [state for p, state in problem.results.items() if not p.call_id and p.origin != "merge"]
        other_samples = [sample for sample in samples if problem.results[sample.proposal] is not best]
        candidates = [
            *(annotation for sample in other_samples for annotation in sample.written),
            *(annotation for state in rule_states[::-1] for annotation in state.annotations),
            *(annotation for state in rule_states for annotation in state.dropped),
        ]
        unused = [a for a in dict.fromkeys(candidates) if a not in key and not a.parent and not a.opens_block]
        retried = [a for sample in samples for a in sample.written if a in best.dropped]
        merged = include_ancestors([*retried, *unused[: LIMITS.model_merge_candidate_count]])
        return Proposal(merged, "merge", best) if unused and key else None


async def _run_rules(
    problem: Problem, sample: Sample, complete: Completer, scope: anyio.CancelScope, finished: anyio.Event
) -> None:
    """Complete `sample` as written, then without its failing steps, since the rules never remove an assertion."""
    run, state = problem.sample_runs[sample.proposal], problem.results[sample.proposal]
    drafts = [run.annotations] if run.has_verdict else []
    if not drafts or any(failed.failure is Failure.ASSERTION for failed in run.failed_obligations):
        clauses = (
            a for a in sample.written if a.kind in LOOP_CLAUSE_KINDS and state.dropped.get(a) is not Failure.COMPILE
        )
        drafts.append(include_ancestors([*state.annotations, *clauses]))
    with scope:
        for draft in drafts:
            if not _is_proved(problem) and (text := await complete(problem, draft)):
                proof = parse_code(problem.symbol_table, problem.function, text, sample.proposal.origin).verbatim
                await problem.check(Proposal(proof, "completion", state, inherits=False, verbatim=proof))
    finished.set()


def _parse_sample(problem: Problem, conversation: Conversation, parent: State | None) -> Sample:
    origin, reply = f"model:{conversation.request.purpose}", conversation.reply
    verbatim, fixed, ignored = parse_reply(problem.symbol_table, problem.function, conversation.code, origin)
    if reply.choice.is_truncated:
        ignored.insert(0, "the reply was cut off")
    written = fixed or verbatim
    refusal = "" if written else "; ".join(ignored[:3]) or "the reply adds no proof text"
    annotations = (*written, *_find_missing_measures(problem, written, parent)) if written else ()
    proposal = Proposal(annotations, origin, parent, reply.call_id, refusal, verbatim=verbatim, reply=conversation.code)
    return Sample(proposal, written, tuple(ignored))


def _rank_sample(problem: Problem, sample: Sample) -> tuple[float, ...]:
    """Order by the obligations left after pruning, then by the errors of the sample as written."""
    run = problem.sample_runs.get(sample.proposal)
    if not run:
        return (inf,)
    return len(problem.results[sample.proposal].failed_obligations), not run.has_verdict, len(run.failed_obligations)


def _is_proved(problem: Problem) -> bool:
    return any(state.annotations and not state.failed_obligations for state in problem.results.values())


def select_best_state(problem: Problem, beam: Sequence[State] = ()) -> State | None:
    states = [*beam, *reversed(problem.results.values())]
    return min(
        (state for state in states if state.failed_obligations),
        key=lambda state: len(state.failed_obligations),
        default=None,
    )


def select_strategies(problem: Problem) -> list[str]:
    has_recursion = any(
        f.mode == "spec" and f.get_clauses("decreases") for f in get_prompt_builder(problem).reachable_functions
    )
    first = "invariants" if problem.function.body.find("loop") else "steps"
    return [first, "induction", "lemmas"] if has_recursion else [first, "lemmas"]


def _find_missing_measures(problem: Problem, written: Sequence[Annotation], parent: State | None) -> list[Annotation]:
    """Return a measure for each loop without one, from `parent` or the rules. Models trained on older Verus omit it."""
    measured = {annotation.start for annotation in written if annotation.kind is AnnotationKind.DECREASES}
    rule_annotations = [a for proposal in problem.results if not proposal.call_id for a in proposal.annotations]
    first = {
        annotation.start: annotation
        for annotation in reversed([*(parent.annotations if parent else ()), *rule_annotations])
        if annotation.kind is AnnotationKind.DECREASES
    }
    return [annotation for start, annotation in first.items() if start not in measured]
