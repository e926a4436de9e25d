"""`verulaw train`."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from verulaw.cli.options import VerusFlagsCommand, execution_options
from verulaw.errors import BadInput

_PATH = click.Path(path_type=Path, readable=False)


@click.command(cls=VerusFlagsCommand)
@click.argument("suites", metavar="[SUITE]...", nargs=-1, type=_PATH)
@click.option("--strip", metavar="PATH", multiple=True, help="Also take tasks from verified code, without proofs.")
@click.option("--from-db", metavar="PATH", multiple=True, type=_PATH, help="Also take this database's targets.")
@click.option("--out", metavar="DIR", required=True, type=_PATH, help="Where the model and the checkpoints go.")
@click.option("--config", metavar="FILE", type=_PATH, help="The training settings, in TOML. Options win over it.")
@click.option("--model", metavar="NAME", help="The model to start from: a Hugging Face name or a directory.")
@click.option("--steps", type=int, metavar="N", help="Joint steps. Default: 200.")
@click.option("--group", type=int, metavar="G", help="Samples for each prompt. Default: 8.")
@click.option("--buffer-steps", type=int, metavar="T", help="For how many steps a candidate is kept. Default: 60.")
@click.option("--held-out", type=float, metavar="SHARE", help="Of the functions, for measuring. Default: 0.1.")
@click.option("--lora", is_flag=True, help="Train a LoRA adapter, which is merged at the end.")
@execution_options
def train(
    suites: tuple[Path, ...],
    strip: tuple[str, ...],
    from_db: tuple[Path, ...],
    out: Path,
    config: Path | None,
    lora: bool,
    **option_values: Any,
) -> None:
    """Train a model to write proofs and to judge its own, with Verus as the reward.

    The rules' proofs give it a warm start; then GRPO mixes proving with verification. The same command resumes a run
    that was stopped. Afterwards DIR works as --model.
    """
    from verulaw.report.terminal import print_line, sanitise_text
    from verulaw.settings import load_settings
    from verulaw.training.config import TrainingConfig
    from verulaw.validation import read_toml
    from verus_runner import Unavailable

    training_config = read_toml(config, TrainingConfig)[0] if config else TrainingConfig()
    overrides = {name: option_values.pop(name) for name in ("model", "steps", "group", "buffer_steps", "held_out")}
    training_config = replace(
        training_config, **{name: value for name, value in overrides.items() if value is not None}
    )
    training_config = replace(training_config, lora={}) if lora and training_config.lora is None else training_config
    if not training_config.model:
        raise BadInput("name the model to start from, with --model or in --config")
    if missing_modules := [name for name in ("trl", "peft") if not find_spec(name)]:
        raise Unavailable(f"training needs {missing_modules[0]}; install verulaw's `train` extra")
    settings = load_settings(*strip, no_model=True, **option_values)

    from verulaw.training.environment import read_tasks
    from verulaw.training.output_directory import lock_output_directory

    tasks = read_tasks(suites, strip, from_db, settings.verus_flags)
    with lock_output_directory(out) as output_directory:
        output_directory.record_config(training_config)
        from verulaw.training import evaluation, judging_set, run, summary  # torch imports slowly, so validate first

        steps = run.train_model(
            tasks, training_config, settings, output_directory, lambda line: print_line(sanitise_text(line))
        )
        evaluations = evaluation.read_evaluations(output_directory.results)
        table = summary.render_evaluations(evaluations, judging_set.read_judging_set(output_directory))
        print_line("\n".join(["", *summary.render_curves(steps), *table]))
    print_line(sanitise_text(f"\nThe model is in {out}; use it with --model {out}"))
