"""Build training examples: each failing function of a task, with the search's prompt and any proof by the rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, ClassVar

from verulaw.bench.task_runner import run_task_search
from verulaw.bench.tasks import Task
from verulaw.events import Outcome, Status
from verulaw.generators.defaults import get_default_generators
from verulaw.generators.llm.client import Message
from verulaw.generators.llm.feedback import build_prompt_context
from verulaw.generators.llm.prompt_builder import build_conversation, get_prompt_builder
from verulaw.generators.llm.prover import select_best_state, select_strategies
from verulaw.generators.protocol import Problem, Proposal, State
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.proof.review import format_review_form
from verulaw.search.placeholders import find_placeholders
from verulaw.search.session import Session
from verulaw.syntax import NONE, format_node
from verulaw.training.reward import grade_replies


@dataclass(frozen=True)
class PromptVariant:
    """An example's prompts at one length."""

    opening: str  # the context that the judging prompt starts with
    proving: list[Message]


@dataclass(frozen=True)
class TrainingExample:
    """A function to prove. The field names are stored in the output directory."""

    __pydantic_config__: ClassVar[Any] = {"arbitrary_types_allowed": True}  # for `Annotation.term`, which is not stored

    task: str  # the task's hash
    target: str  # FILE::function
    subject: str  # a hash of the function's name and contract, which its other versions share
    wordings: tuple[PromptVariant, ...]  # longest first
    given: tuple[Annotation, ...] = ()  # what the rules proved; the prompt shows it, and replies extend it
    answer: str = ""  # a reply that earns the reward, from the rules' proof
    right: str = ""  # the review form of that proof
    wrong: str = ""  # the review form of that proof without one annotation, which Verus rejects

    @property
    def name(self) -> str:
        return self.target.rpartition("::")[2].partition("@")[0]

    def is_held_out(self, fraction: float) -> bool:
        """The result depends only on `subject`, so no later task or run can move an example to the other split."""
        return int(self.subject[:8], 16) < fraction * 16**8

    def build_judging_prompt(self, form: str) -> list[Message]:
        return build_conversation(self.wordings[0].opening, "judge", name=self.name, form=form)

    def remove_leaked_proofs(self, names: Sequence[str]) -> "TrainingExample":
        """Drop the variants whose worked examples prove a function in `names`, as those from corpus/ can."""
        definition = re.compile(rf"\bfn (?:{'|'.join(map(re.escape, names))})\b")

        def count_definitions(variant: PromptVariant) -> int:
            return len(definition.findall(variant.proving[-1]["content"]))

        limit = count_definitions(self.wordings[-1])
        return replace(
            self, wordings=tuple(variant for variant in self.wordings if count_definitions(variant) <= limit)
        )


def hash_task(task: Task) -> str:
    return sha256(repr((sorted(task.files.items()), task.root, task.target, task.flags)).encode()).hexdigest()


async def build_examples(task: Task, flags: tuple[str, ...], session: Session) -> list[TrainingExample]:
    """Run on a worker. Return an example for each searched function that is not refuted and holds no `assume`."""
    problems: dict[str, Problem] = {}

    class ProblemRecorder:
        async def propose_pools(self, problem: Problem, beam: Sequence[State]) -> Sequence[Proposal]:
            problems[problem.target_id] = problem
            return []

    result = await run_task_search(
        task, replace(session, generators=[ProblemRecorder, *get_default_generators()]), flags
    )
    return [
        await _build_example(task, problem, outcome, session)
        for outcome in result.outcomes
        if (problem := problems.get(outcome.target_id))
        and outcome.status in (Status.PROVED, Status.OPEN)
        and not find_placeholders(problem.function)
    ]


async def _build_example(task: Task, problem: Problem, outcome: Outcome, session: Session) -> TrainingExample:
    """If the rules prove the function, the prompt shows none of their work; otherwise it shows their best state."""
    function, prompt_builder = problem.function, get_prompt_builder(problem)
    state = None if outcome.annotations else select_best_state(problem)
    variants = tuple(_generate_prompt_variants(problem, await build_prompt_context(problem, state)))
    subject = sha256(
        f"{function.name} {' '.join(map(format_node, function.get_clauses('requires', 'ensures')))}".encode()
    )
    given = tuple(map(_remove_term, state.annotations)) if state else ()
    example = TrainingExample(hash_task(task), outcome.name, subject.hexdigest(), variants, given)
    if not (proof := outcome.annotations):
        return example
    ablations = [
        [annotation for annotation in proof if removed not in annotation.iterate_ancestry()] for removed in proof
    ]
    ablations.sort(key=lambda ablation: sha256(repr(ablation).encode()).digest())
    candidates = proof, *ablations[: LIMITS.training_ablation_count]
    replies = [f"```rust\n{prompt_builder.render_target(candidate)}\n```" for candidate in candidates]
    proof_grade, *ablation_grades = await grade_replies(problem.crate, function, (), replies, session)
    if not proof_grade.correct:
        return example
    rejected_form = next(
        (format_review_form(grade.form) for grade in ablation_grades if grade.form and not grade.correct), ""
    )
    return replace(example, answer=replies[0], right=format_review_form(proof_grade.form), wrong=rejected_form)


def _remove_term(annotation: Annotation) -> Annotation:
    """Return `annotation` with its text only, in which form it can be stored as JSON."""
    return replace(annotation, term=NONE, parent=annotation.parent and _remove_term(annotation.parent))


def _generate_prompt_variants(problem: Problem, context: dict[str, object]) -> Iterator[PromptVariant]:
    """Yield the successively shorter prompts that the search sends to a server whose context is too small."""
    prompt_builder, strategy, previous = get_prompt_builder(problem), select_strategies(problem)[0], None
    while True:
        opening = prompt_builder.build_prefix()
        variant = PromptVariant(
            opening, prompt_builder.build_messages(strategy, examples=prompt_builder.select_examples(0), **context)
        )
        if variant != previous:
            yield (previous := variant)
        if not prompt_builder.shrink_context(prompt_builder.context_limit):
            return
