"""One fixed, balanced set of held-out candidates, on which the judge of every stage is measured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from verulaw.generators.llm.client import Message
from verulaw.training.examples import TrainingExample
from verulaw.training.output_directory import OutputDirectory, write_atomically

ALWAYS_NO_ACCURACY = 0.5  # half of the set is incorrect


@dataclass
class JudgingSet:
    """The field names are stored in the output directory."""

    cases: list[tuple[list[Message], bool]]  # each judging prompt, and whether its candidate is correct
    accuracies: dict[str, float] = field(default_factory=dict)  # by the label of the evaluation


_ADAPTER = TypeAdapter(JudgingSet)


def read_judging_set(output: OutputDirectory) -> JudgingSet | None:
    return _ADAPTER.validate_json(output.judging_set.read_bytes()) if output.judging_set.exists() else None


def measure_judge(
    compute_belief: Callable[[list[Message]], float | None],
    held_out: Sequence[TrainingExample],
    label: str,
    output: OutputDirectory,
) -> None:
    """Store the accuracy under `label`. A reply that is neither Yes nor No counts as wrong.

    The first call builds the set, from each proof by the rules and its rejected ablation. Later tasks do not join it.
    """
    judging_set = read_judging_set(output) or JudgingSet(
        [
            (example.build_judging_prompt(form), is_correct)
            for example in held_out
            if example.right and example.wrong
            for form, is_correct in ((example.right, True), (example.wrong, False))
        ]
    )
    if judging_set.cases:
        beliefs = [(compute_belief(prompt), is_correct) for prompt, is_correct in judging_set.cases]
        hit_count = sum(belief is not None and (belief > 0.5) == is_correct for belief, is_correct in beliefs)
        judging_set.accuracies[label] = hit_count / len(beliefs)
        write_atomically(output.judging_set, _ADAPTER.dump_json(judging_set))
