"""The replay buffer of the policy's recent candidates, and the reward for judging them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from verulaw.generators.llm.client import Message
from verulaw.generators.llm.judge import YES_NO, parse_verdict


@dataclass(frozen=True)
class JudgingCase:
    """A candidate for the policy to judge. The field names are stored in checkpoints."""

    step: int
    prompt: list[Message]
    correct: bool
    stake: float  # the reward for the correct verdict

    def compute_reward(self, reply: str) -> float:
        return self.stake if parse_verdict(reply, YES_NO) is self.correct else 0


def compute_stake(correct: bool, outcomes: Sequence[bool]) -> float:
    """Return 2 G_i / G if `correct`, else 2 G_c / G: the rarer an outcome is in `outcomes`, the higher its reward."""
    return 2 * sum(outcome != correct for outcome in outcomes) / len(outcomes)


@dataclass
class ReplayBuffer:
    span: int  # the number of steps for which a case is kept
    cases: list[JudgingCase] = field(default_factory=list)

    def add_group(self, step: int, group: Sequence[tuple[list[Message] | None, bool]]) -> None:
        """Add each sample of `group`, given as its judging prompt and outcome, unless it has no prompt or no stake."""
        outcomes = [correct for _, correct in group]
        cases = [
            JudgingCase(step, prompt, correct, compute_stake(correct, outcomes)) for prompt, correct in group if prompt
        ]
        self.cases += [case for index, case in enumerate(cases) if case.stake and case not in cases[:index]]

    def sample_cases(self, step: int, count: int, random: Random) -> list[JudgingCase]:
        """Return up to `count` cases from the `span` steps before `step`, and discard the older ones."""
        self.cases = [case for case in self.cases if case.step >= step - self.span]
        return random.sample(self.cases, min(count, len(self.cases)))
