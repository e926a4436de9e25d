"""The prompts of each joint step, and the rewards of the policy's replies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from statistics import fmean

from verulaw.generators.llm.client import Message
from verulaw.proof.review import format_review_form
from verulaw.training.buffer import JudgingCase, ReplayBuffer
from verulaw.training.config import TrainingConfig
from verulaw.training.environment import TrainingEnvironment
from verulaw.training.examples import TrainingExample


@dataclass(frozen=True)
class StepMetrics:
    """One row of curves.csv. The rewards are means over the step's samples."""

    step: int
    proving_reward: float | None  # None if no group could be graded
    verification_reward: float | None  # None while the buffer is empty
    buffer: int  # the number of cases in it


@dataclass
class TrainerState:
    """What a checkpoint stores, under these field names, beside the weights and the optimiser."""

    buffer: ReplayBuffer
    curves: list[StepMetrics] = field(default_factory=list)
    asked: int = 0  # the number of proving prompts so far


class JointSteps:
    def __init__(self, environment: TrainingEnvironment, config: TrainingConfig, state: TrainerState) -> None:
        self.environment, self.config, self.state = environment, config, state
        self._examples: list[TrainingExample] = []
        self._cases: list[JudgingCase] = []

    def select_prompts(self, step: int) -> list[list[Message]]:
        """Return one prompt for each group. If the buffer has too few cases, proving prompts replace them."""
        config, state = self.config, self.state
        self._cases = state.buffer.sample_cases(step, config.verifying, Random(f"{config.seed} cases {step}"))
        proving_count = config.proving + config.verifying - len(self._cases)
        self._examples = [self._get_example(state.asked + offset) for offset in range(proving_count)]
        state.asked += proving_count
        return [*(example.wordings[0].proving for example in self._examples), *(case.prompt for case in self._cases)]

    def _get_example(self, position: int) -> TrainingExample:
        """Each example occurs once in an epoch, in an order that a resumed run repeats."""
        examples = self.environment.training
        epoch, index = divmod(position, len(examples))
        return Random(f"{self.config.seed} epoch {epoch}").sample(examples, len(examples))[index]

    def compute_rewards(self, step: int, replies: Sequence[str]) -> list[float | None]:
        """Return the rewards of `replies`, which answer the last `select_prompts` group by group.

        A group whose worker was lost gets None, which TRL leaves out of the advantages.
        """
        size, buffer = self.config.group, self.state.buffer
        groups = [replies[start : start + size] for start in range(0, len(replies), size)]
        proofs, verdicts = groups[: len(self._examples)], groups[len(self._examples) :]
        graded_groups = self.environment.grade_groups(list(zip(self._examples, proofs, strict=True)))
        for example, grades in zip(self._examples, graded_groups, strict=True):
            samples = [
                (example.build_judging_prompt(format_review_form(grade.form)) if grade.form else None, grade.correct)
                for grade in grades or ()
            ]
            buffer.add_group(step, samples)
        proving = [float(grade.correct) for grades in graded_groups for grade in grades or ()]
        verifying = [
            case.compute_reward(reply) for case, group in zip(self._cases, verdicts, strict=True) for reply in group
        ]
        metrics = StepMetrics(
            step, fmean(proving) if proving else None, fmean(verifying) if verifying else None, len(buffer.cases)
        )
        self.state.curves.append(metrics)
        rewards: list[float | None] = []
        for grades in graded_groups:
            rewards += [float(grade.correct) for grade in grades] if grades else [None] * size
        return [*rewards, *verifying]
