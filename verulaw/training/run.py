"""The stages of a training run. Each is skipped or resumed according to the state in the output directory."""

import csv
import gc
import io
import os
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, fields

import datasets
import transformers

from verulaw.bench.tasks import Task
from verulaw.errors import BadInput
from verulaw.settings import Settings
from verulaw.training.buffer import ReplayBuffer
from verulaw.training.config import TrainingConfig
from verulaw.training.environment import TrainingEnvironment, open_environment
from verulaw.training.evaluation import evaluate_policy, read_evaluations
from verulaw.training.examples import TrainingExample
from verulaw.training.judging_set import measure_judge
from verulaw.training.output_directory import OutputDirectory, read_state, write_atomically, write_state
from verulaw.training.policy import Policy, build_lora_config
from verulaw.training.steps import JointSteps, StepMetrics, TrainerState
from verulaw.training.trainers import SupervisedPair, build_grpo_config, run_joint_training, run_warm_start

Log = Callable[[str], None]


def train_model(
    tasks: Sequence[Task], config: TrainingConfig, settings: Settings, output: OutputDirectory, log: Log
) -> list[StepMetrics]:
    """Train the model, save it in `output`, and return the metrics of each joint step."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise BadInput("training runs in one process; start it without a distributed launcher")
    warnings.simplefilter("ignore", FutureWarning)  # they concern TRL's use of transformers, not the user
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    datasets.disable_progress_bars()
    # Invalid settings are reported now, not after the warm start.
    build_lora_config(config)
    build_grpo_config(config, output)
    is_warm = read_state(output.warm_model, bool)
    policy = Policy(output.warm_model if is_warm else config.model, config)
    with open_environment(tasks, settings) as environment:
        examples = environment.load_examples(output, log)
        environment.split_examples(examples, config.held_out, policy.fits_context)
        training_count, held_out_count = len(environment.training), len(environment.held_out)
        too_long_count = len(examples) - training_count - held_out_count
        log(f"examples: {training_count} to train on, {held_out_count} held out, {too_long_count} too long")
        if not environment.training:
            raise BadInput("nothing is left to train on; add tasks that fail, raise prompt_tokens or hold out fewer")
        if not is_warm:
            _evaluate_once(policy, environment, "before", output, log)
            if config.warm_epochs and (pairs := list(_generate_supervised_pairs(environment.training))):
                run_warm_start(policy, pairs, output, log)
                policy.save_model(output.warm_model)
                write_state(output.warm_model, is_warm := True)
                shutil.rmtree(output.state_directory / "warm")
                del policy
                gc.collect()  # the trainer's reference cycles keep the model and the optimiser allocated
                policy = Policy(output.warm_model, config)  # reloaded without the trainer's patches
        if is_warm:
            _evaluate_once(policy, environment, "warm start", output, log)
        curves = _run_joint_stage(policy, environment, output, log)
        gc.collect()  # frees the joint stage's optimiser before the last evaluation
        policy.save_model(output.path)
        if curves:
            _evaluate_once(policy, environment, f"step {len(curves)}", output, log)
    return curves


def _evaluate_once(
    policy: Policy, environment: TrainingEnvironment, label: str, output: OutputDirectory, log: Log
) -> None:
    if environment.held_out and label not in read_evaluations(output.results):
        transformers.set_seed(policy.config.seed)
        measure_judge(policy.compute_belief, environment.held_out, label, output)
        evaluate_policy(policy, environment, label, output.results, log)


def _generate_supervised_pairs(examples: Sequence[TrainingExample]) -> Iterator[SupervisedPair]:
    """Yield each proof by the rules, and a verdict: alternately Yes on the proof and No on its rejected ablation."""
    for index, example in enumerate(example for example in examples if example.answer):
        yield example.wordings[0].proving, example.answer
        form, verdict = (example.wrong, "No") if example.wrong and index % 2 else (example.right, "Yes")
        yield example.build_judging_prompt(form), verdict


def _run_joint_stage(
    policy: Policy, environment: TrainingEnvironment, output: OutputDirectory, log: Log
) -> list[StepMetrics]:
    config = policy.config
    state = read_state(output.find_checkpoint("joint"), TrainerState) or TrainerState(ReplayBuffer(config.buffer_steps))
    if len(state.curves) > config.steps:
        raise BadInput(f"the run in {output.path} has made {len(state.curves)} steps already")
    if state.curves:
        log(f"resuming from step {len(state.curves)}, with {len(state.buffer.cases)} candidates in the buffer")

    def report_step() -> None:
        table = io.StringIO()
        csv.writer(table).writerows([[column.name for column in fields(StepMetrics)], *map(astuple, state.curves)])
        write_atomically(output.curves, table.getvalue().encode())
        metrics = state.curves[-1]
        proving, verification = (
            "none" if reward is None else f"{reward:.2f}"
            for reward in (metrics.proving_reward, metrics.verification_reward)
        )
        rewards = f"proving reward {proving}  verification reward {verification}"
        log(f"step {metrics.step}/{config.steps}  {rewards}  buffer {metrics.buffer}")

    if config.steps:
        run_joint_training(policy, JointSteps(environment, config, state), output, report_step)
    return state.curves
