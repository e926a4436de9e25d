"""The two stages on TRL: a supervised warm start, and joint GRPO."""

from collections.abc import Callable
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from verulaw.errors import BadInput
from verulaw.generators.llm.client import Message
from verulaw.training.config import TrainingConfig
from verulaw.training.output_directory import OutputDirectory, write_state
from verulaw.training.policy import ON_GPU, Policy, build_lora_config, compute_sampling_batch_size
from verulaw.training.steps import JointSteps

WARM_BATCH_TOKENS = 16_384 if ON_GPU else 2_048  # in one forward pass, with padding; their logits dominate memory

SupervisedPair = tuple[list[Message], str]


class _StateCallback(TrainerCallback):  # type: ignore[misc]
    def __init__(self, state: object, on_step: Callable[[int, int, dict[str, float]], None]) -> None:
        self._state, self._on_step = state, on_step

    def on_log(self, _args: Any, state: Any, _control: Any, logs: dict[str, float], **_: Any) -> None:
        if "loss" in logs:
            self._on_step(state.global_step, state.max_steps, logs)

    def on_save(self, args: Any, state: Any, _control: Any, **_: Any) -> None:
        write_state(Path(args.output_dir, f"checkpoint-{state.global_step}"), self._state)


class _JointTrainer(GRPOTrainer):  # type: ignore[misc]
    """The data set only sets the batch size: a data loader prefetches, and would sample from a stale buffer."""

    steps: JointSteps

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> Any:
        prompts = self.steps.select_prompts(self.state.global_step + 1)
        rows = [{"prompt": prompt} for prompt in prompts for _ in range(self.num_generations)]
        return super()._generate_and_score_completions(rows)

    def _generate_single_turn(self, prompt_ids: list[list[int]], *arguments: Any, **options: Any) -> Any:
        """Limit each batch to `SAMPLING_BATCH_TOKENS`. Without vLLM, TRL samples a whole step in one batch."""
        generate = super()._generate_single_turn
        if self.use_vllm:
            return generate(prompt_ids, *arguments, **options)
        size = compute_sampling_batch_size(max(map(len, prompt_ids)) + self.max_completion_length)
        batches = [
            generate(prompt_ids[start : start + size], *arguments, **options)
            for start in range(0, len(prompt_ids), size)
        ]
        return [reply for replies, *_ in batches for reply in replies], *batches[0][1:]  # the rest is None without vLLM

    def compute_loss(self, model: Any, inputs: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        if not self.beta and not inputs["advantages"].any():  # most groups have equal rewards, so no gradient
            return torch.zeros((), device=inputs["advantages"].device, requires_grad=True)
        return super().compute_loss(model, inputs, *arguments, **options)


def _build_arguments(config: TrainingConfig, checkpoint_directory: Path, is_warm_start: bool) -> dict[str, Any]:
    return {
        "output_dir": str(checkpoint_directory),
        "learning_rate": config.get_learning_rate(is_warm_start),
        "per_device_train_batch_size": 1,
        "use_cpu": not ON_GPU,
        "bf16": ON_GPU,
        "gradient_checkpointing": ON_GPU,
        "seed": config.seed,
        "logging_steps": 1,
        "save_steps": config.save_every,
        "save_total_limit": 2,
        "report_to": "none",
        "disable_tqdm": True,
    }


def _run_trainer(trainer: Any, callback: _StateCallback, checkpoint: Path | None, policy: Policy) -> None:
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(callback)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    policy.replace_model(trainer.model)


def run_warm_start(
    policy: Policy, pairs: list[SupervisedPair], output: OutputDirectory, log: Callable[[str], None]
) -> None:
    config = policy.config
    rows: list[dict[str, list[Message]]] = [
        {"prompt": prompt, "completion": [{"role": "assistant", "content": reply}]} for prompt, reply in pairs
    ]
    longest = max(policy.count_tokens([*row["prompt"], *row["completion"]]) for row in rows)
    largest_size = min(config.warm_batch, max(1, WARM_BATCH_TOKENS // longest))
    batch_size = next(size for size in range(largest_size, 0, -1) if config.warm_batch % size == 0)
    arguments = _build_arguments(config, output.state_directory / "warm", is_warm_start=True)
    sft_config = SFTConfig(
        **arguments | {"per_device_train_batch_size": batch_size},
        max_steps=config.warm_epochs * ceil(len(rows) / config.warm_batch),
        gradient_accumulation_steps=config.warm_batch // batch_size,
        max_length=None,
    )
    trainer = SFTTrainer(
        policy.model,
        sft_config,
        train_dataset=Dataset.from_list(rows),
        processing_class=policy.tokenizer,
        peft_config=build_lora_config(config),
    )
    callback = _StateCallback(
        True, lambda step, steps, logs: log(f"warm start {step}/{steps}  loss {float(logs['loss']):.3f}")
    )
    _run_trainer(trainer, callback, output.find_checkpoint("warm"), policy)


def build_grpo_config(config: TrainingConfig, output: OutputDirectory) -> Any:
    batch_size = config.grpo.get("per_device_train_batch_size", 1)
    sample_count = (config.proving + config.verifying) * config.group
    if not isinstance(batch_size, int) or batch_size < 1 or sample_count % batch_size:
        raise BadInput(f"[grpo]: per_device_train_batch_size must divide the {sample_count} samples of a step")
    derived = {
        "max_steps": config.steps,
        "num_generations": config.group,
        "gradient_accumulation_steps": sample_count // batch_size,
        "steps_per_generation": sample_count // batch_size,
        "num_iterations": 1,
        "max_completion_length": config.reply_tokens,
        "temperature": config.temperature,
        "use_vllm": ON_GPU and bool(find_spec("vllm")) if config.vllm is None else config.vllm,
    }
    if conflicts := sorted(config.grpo.keys() & {*derived, "output_dir"}):
        raise BadInput(f"[grpo]: `{conflicts[0]}` follows from the other settings")
    defaults = {
        **_build_arguments(config, output.state_directory / "joint", is_warm_start=False),
        "scale_rewards": "none",  # dividing by a group's deviation would cancel the stakes of verification
        "lr_scheduler_type": "constant",  # so that a finished run can be given more steps
        "vllm_mode": "colocate",
        "vllm_max_model_length": 2 * config.prompt_tokens + config.reply_tokens,  # a review form lengthens a prompt
    }
    try:
        return GRPOConfig(**defaults | config.grpo | derived)
    except (TypeError, ValueError) as error:
        raise BadInput(f"[grpo]: {error}") from error


def run_joint_training(policy: Policy, steps: JointSteps, output: OutputDirectory, on_step: Callable[[], None]) -> None:
    grpo_config = build_grpo_config(policy.config, output)

    def compute_rewards(completions: list[list[Message]], trainer_state: Any, **_: Any) -> list[float | None]:
        return steps.compute_rewards(
            trainer_state.global_step + 1, [messages[-1].get("content") or "" for messages in completions]
        )

    group_count = policy.config.proving + policy.config.verifying
    trainer = _JointTrainer(
        policy.model,
        compute_rewards,
        grpo_config,
        Dataset.from_dict({"prompt": [""] * group_count}),
        processing_class=policy.tokenizer,
        peft_config=build_lora_config(policy.config),
    )
    trainer.steps = steps
    _run_trainer(trainer, _StateCallback(steps.state, lambda *_: on_step()), output.find_checkpoint("joint"), policy)
