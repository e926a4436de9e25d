"""`verulaw train` on a model so small that it memorises its few proofs in seconds."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.drills import generate_tasks
from verulaw.generators.llm.templates import find_data_directory
from verulaw.training.environment import read_tasks

CONFIG = """
held_out = 0.75
warm_epochs = 120
warm_batch = 1
warm_learning_rate = 6e-3
steps = 4
proving = 1
verifying = 1
group = 8
prompt_tokens = 700
reply_tokens = 80
save_every = 2
"""
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}"
TEMPLATE += "{% if add_generation_prompt %}assistant:{% endif %}"


def save_tiny_model(directory, texts):
    from tokenizers import ByteLevelBPETokenizer
    from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast, set_seed

    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator(texts, vocab_size=1500, min_frequency=1, special_tokens=["<end>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe._tokenizer, eos_token="<end>", chat_template=TEMPLATE)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2}
    set_seed(0)
    config = LlamaConfig(vocab_size=len(tokenizer), bos_token_id=None, eos_token_id=0, **sizes)
    AutoModelForCausalLM.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)


def build_command(*arguments):
    return [sys.executable, "-m", "verulaw", "train", "--runner=local", *map(str, arguments)]


@pytest.mark.verus
def test_a_run_resumes_after_a_kill_with_its_buffer(tmp_path, monkeypatch):
    pytest.importorskip("trl", reason="the `train` extra is not installed")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # with tensors this small, more threads only contend
    rows = [row for row in generate_tasks(2, seed=0) if row["id"].startswith("up")]
    (tmp_path / "suite.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "config.toml").write_text(CONFIG)
    save_tiny_model(
        tmp_path / "base",
        [*(row["task"] for row in rows), *map(Path.read_text, find_data_directory("prompts").iterdir())],
    )
    command = build_command("suite.jsonl", "--model=base", "--out=out", "--config=config.toml")
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as first:
        output_lines = []
        while not (output_lines and output_lines[-1].startswith(("step 3/", "\0"))):
            output_lines.append(first.stdout.readline() or "\0")
        first.kill()
    assert "examples: 1 to train on, 1 held out, 0 too long\n" in output_lines
    [saved] = (tmp_path / "out/training/joint").glob("checkpoint-2/verulaw.json")
    cases = json.loads(saved.read_text())["buffer"]["cases"]
    (tmp_path / "out/training/joint/checkpoint-9").mkdir()  # an incomplete checkpoint

    second = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert second.returncode == 0, second.stderr
    assert cases and f"resuming from step 2, with {len(cases)} candidates in the buffer" in second.stdout
    assert "warm start 1/" not in second.stdout and "the rules prove" not in second.stdout
    assert "Pass@1" in second.stdout and "always No" in second.stdout
    points = list(csv.DictReader((tmp_path / "out/training/curves.csv").read_text().splitlines()))
    assert [point["step"] for point in points] == ["1", "2", "3", "4"]
    for column in ("proving_reward", "verification_reward"):
        assert any(float(point[column] or 0) > 0 for point in points)
    assert {"config.json", "model.safetensors", "tokenizer.json"} <= {
        path.name for path in (tmp_path / "out").iterdir()
    }

    changed = subprocess.run([*command, "--held-out=0"], cwd=tmp_path, capture_output=True, text=True)
    assert (changed.returncode, "began with held_out = 0.75" in changed.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["suite.jsonl", "--out=new"], "name the model"),
        (["suite.jsonl", "--model=m", "--out=new", "--group=1"], "group must be at least 2"),
        (["suite.jsonl", "--model=m", "--out=new", "--config=suite.jsonl"], "suite.jsonl"),
        (["--model=m", "--out=new"], "there are no tasks"),
        (["--model=m", "--out=new", "--from-db=suite.jsonl"], "not a verulaw results database"),
        (["suite.jsonl", "--model=m", "--out=."], "is not empty"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, arguments, cause):
    pytest.importorskip("trl", reason="the `train` extra is not installed")
    (tmp_path / "suite.jsonl").write_text(json.dumps(next(generate_tasks(1, 0))))
    process = subprocess.run(build_command(*arguments), cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, cause in process.stderr) == (2, True), process.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["suite.jsonl"]


@pytest.mark.verus
def test_a_database_returns_its_targets_as_they_were_before_the_proof(tmp_path):
    from tests.cli.conftest import Project
    from verulaw.store.prune import prune_before

    project, db = Project(tmp_path / "project"), tmp_path / "results.db"
    assert project.run("prove", "src/lib.rs", "--write", f"--db={db}").returncode == 0
    [task] = read_tasks([], [], [db], ())
    assert (task.files, [function.name for function in task.load_selection(()).named]) == (
        {"src/lib.rs": project.count.encode()},
        ["count"],
    )
    prune_before(db, float("inf"))
    assert project.count.encode() not in db.read_bytes()
