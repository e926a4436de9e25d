"""Lost workers and the fixed judging set, with no model."""

from contextlib import contextmanager
from types import SimpleNamespace

from anyio.from_thread import start_blocking_portal

from verulaw.bench.tasks import Task
from verulaw.errors import WorkerLost
from verulaw.events import Stage
from verulaw.settings import Settings
from verulaw.training.buffer import ReplayBuffer
from verulaw.training.config import TrainingConfig
from verulaw.training.environment import TrainingEnvironment
from verulaw.training.examples import PromptVariant, TrainingExample, hash_task
from verulaw.training.judging_set import measure_judge, read_judging_set
from verulaw.training.output_directory import lock_output_directory
from verulaw.training.reward import GradedReply
from verulaw.training.steps import JointSteps, TrainerState

TASK = Task("t", {"lib.rs": b""}, "lib.rs")
EXAMPLE = TrainingExample(hash_task(TASK), "lib.rs::f", "0" * 64, (PromptVariant("", []),), right="GOOD", wrong="BAD")


@contextmanager
def open_mock_environment(*results):
    """Each task gets the next of `results`; None loses its worker."""
    remaining = iter(results)

    async def run_task(*_):
        if (result := next(remaining)) is None:
            raise WorkerLost("killed")
        return result

    with start_blocking_portal() as portal:
        pool = SimpleNamespace(settings=Settings(), run_task=run_task, get_worker_info=lambda: None)
        yield TrainingEnvironment([TASK], pool, portal)


def test_task_of_lost_worker_is_tried_again(tmp_path):
    with lock_output_directory(tmp_path / "out") as output, open_mock_environment(None, [EXAMPLE]) as environment:
        assert [environment.load_examples(output, print) for _ in range(2)] == [[], [EXAMPLE]]


def test_group_of_lost_worker_gets_no_reward():
    state = TrainerState(ReplayBuffer(1))
    with open_mock_environment(None, [GradedReply(Stage.ACCEPTED)] * 2) as environment:
        environment.training = [EXAMPLE]
        steps = JointSteps(environment, TrainingConfig(proving=2, verifying=0, group=2), state)
        steps.select_prompts(1)
        assert steps.compute_rewards(1, [""] * 4) == [None, None, 1, 1]
    assert state.curves[0].proving_reward == 1


def test_all_stages_are_judged_on_the_first_balanced_set(tmp_path):
    with lock_output_directory(tmp_path / "out") as output:
        measure_judge(lambda prompt: 0.1, [EXAMPLE], "no", output)
        measure_judge(lambda prompt: None, [EXAMPLE] * 2, "silent", output)
        measure_judge(lambda prompt: float("GOOD" in prompt[-1]["content"]), [], "exact", output)
        judging_set = read_judging_set(output)
    assert (len(judging_set.cases), judging_set.accuracies) == (2, {"no": 0.5, "silent": 0, "exact": 1})
