"""The output directory: the model at its top level, and under `training/` the state for resuming a run."""

import fcntl
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from verulaw.errors import BadInput
from verulaw.training.config import TrainingConfig
from verulaw.training.examples import TrainingExample

T = TypeVar("T")
STATE_FILE_NAME = "verulaw.json"  # written last, so a checkpoint without it is incomplete
_CHANGEABLE_KEYS = ("steps", "save_every", "vllm")
_EXAMPLES_ADAPTER = TypeAdapter(tuple[str, list[TrainingExample]])


class OutputDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.state_directory = path / "training"
        self.results = self.state_directory / "results.db"
        self.curves = self.state_directory / "curves.csv"
        self.judging_set = self.state_directory / "judging.json"
        self.warm_model = self.state_directory / "warm-model"

    def record_config(self, config: TrainingConfig) -> None:
        """Store `config`. A started run refuses most changes: another `held_out` would evaluate on training data."""
        file, values = self.state_directory / "recipe.json", asdict(config)
        has_started = any(self.state_directory.glob(f"**/{STATE_FILE_NAME}")) or self.results.exists()
        stored = json.loads(file.read_bytes()) if has_started else values
        if key := next((key for key in values if key not in _CHANGEABLE_KEYS and stored.get(key) != values[key]), None):
            raise BadInput(
                f"the run in {self.path} began with {key} = {stored.get(key)}; keep that, or name another --out"
            )
        write_atomically(file, json.dumps(values, indent=2).encode())

    def read_examples(self) -> dict[str, list[TrainingExample]]:
        """Return the stored examples, by the hash of their task."""
        files = self.state_directory.glob("exercises/*.json")
        return dict(_EXAMPLES_ADAPTER.validate_json(file.read_bytes()) for file in files)

    def write_examples(self, task_hash: str, examples: Sequence[TrainingExample]) -> None:
        file = self.state_directory / "exercises" / f"{task_hash}.json"
        text = _EXAMPLES_ADAPTER.dump_json((task_hash, list(examples)), exclude_defaults=True, by_alias=True)
        write_atomically(file, text)

    def find_checkpoint(self, stage: str) -> Path | None:
        """Return the newest complete checkpoint of `stage`, and delete the incomplete ones."""
        for checkpoint in list(self.state_directory.glob(f"{stage}/checkpoint-*")):
            if not (checkpoint / STATE_FILE_NAME).exists():
                shutil.rmtree(checkpoint)
        checkpoints = self.state_directory.glob(f"{stage}/checkpoint-*")
        return max(checkpoints, key=lambda checkpoint: int(checkpoint.name.partition("-")[2]), default=None)


def write_state(checkpoint: Path, state: object) -> None:
    write_atomically(checkpoint / STATE_FILE_NAME, TypeAdapter(type(state)).dump_json(state))


def read_state(checkpoint: Path | None, state_type: type[T]) -> T | None:
    if checkpoint is None or not (checkpoint / STATE_FILE_NAME).exists():
        return None
    return TypeAdapter(state_type).validate_json((checkpoint / STATE_FILE_NAME).read_bytes())


def write_atomically(file: Path, data: bytes) -> None:
    file.parent.mkdir(exist_ok=True)
    (temporary := file.with_suffix(".draft")).write_bytes(data)
    temporary.replace(file)


@contextmanager
def lock_output_directory(path: Path) -> Iterator[OutputDirectory]:
    output = OutputDirectory(path)
    lock_path = output.state_directory / "lock"
    if path.exists() and not lock_path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise BadInput(f"{path} is not empty, and holds no training run; name another --out")
    output.state_directory.mkdir(parents=True, exist_ok=True)
    with lock_path.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"another run is training in {path}") from None
        yield output
