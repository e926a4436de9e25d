"""The memory bounds of a run: the tokens in a sampling batch, and the number of loaded models."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace
from weakref import WeakSet

import pytest

from tests.training.test_command import save_tiny_model
from tests.training.test_measurement import EXAMPLE, TASK, open_mock_environment
from verulaw.events import Stage
from verulaw.settings import Settings
from verulaw.training.config import TrainingConfig
from verulaw.training.examples import PromptVariant
from verulaw.training.output_directory import lock_output_directory
from verulaw.training.reward import GradedReply


def test_run_holds_one_model_and_samples_in_bounded_batches(tmp_path, monkeypatch):
    pytest.importorskip("trl", reason="the `train` extra is not installed")
    from transformers import LlamaForCausalLM

    from verulaw.training import policy, run

    models, model_counts, batch_sizes = WeakSet(), [], []
    load_model, generate = policy.AutoModelForCausalLM.from_pretrained, LlamaForCausalLM.generate

    def record_load(*arguments, **options):
        models.add(model := load_model(*arguments, **options))
        model_counts.append(len(models))
        return model

    def record_batch(model, input_ids, **options):
        batch_sizes.append(len(input_ids))
        return generate(model, input_ids=input_ids, **options)

    save_tiny_model(tmp_path / "base", ["user: assistant: prove"])
    example = replace(EXAMPLE, wordings=(PromptVariant("", [{"role": "user", "content": "prove"}]),), answer="proof")
    config = TrainingConfig(
        model=str(tmp_path / "base"),
        held_out=0,
        warm_epochs=1,
        steps=1,
        proving=2,
        verifying=0,
        group=4,
        reply_tokens=4,
    )
    row_tokens = policy.Policy(config.model, config).count_tokens(example.wordings[0].proving) + config.reply_tokens
    monkeypatch.setattr(policy, "SAMPLING_BATCH_TOKENS", 3 * row_tokens)
    monkeypatch.setattr(policy, "AutoModelForCausalLM", SimpleNamespace(from_pretrained=record_load))
    monkeypatch.setattr(LlamaForCausalLM, "generate", record_batch)
    grades = [GradedReply(Stage.GUARD)] * config.group
    with (
        lock_output_directory(tmp_path / "out") as output,
        open_mock_environment([example], grades, grades) as environment,
    ):
        monkeypatch.setattr(run, "open_environment", lambda *_: nullcontext(environment))
        assert len(run.train_model([TASK], config, Settings(), output, print)) == 1
    assert (model_counts, batch_sizes) == ([1, 1], [3, 3, 2])
