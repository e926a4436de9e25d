"""The settings of a training run. The field names are the keys of `--config`."""

from dataclasses import dataclass, field
from math import isfinite
from typing import Any, ClassVar

from verulaw.errors import BadInput


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    model: str = ""  # a Hugging Face name or a directory
    held_out: float = 0.1  # the fraction of the functions that is never trained on
    warm_epochs: int = 2
    warm_batch: int = 8
    warm_learning_rate: float | None = None
    steps: int = 200
    proving: int = 8  # groups in a step
    verifying: int = 8
    group: int = 8  # G
    buffer_steps: int = 60  # T_b
    learning_rate: float | None = None
    temperature: float = 1.0
    prompt_tokens: int = 6144
    reply_tokens: int = 2048
    save_every: int = 10  # steps
    seed: int = 0
    vllm: bool | None = None  # by default, if there is a GPU and vLLM is installed
    lora: dict[str, Any] | None = None  # arguments of peft's LoraConfig; without it every weight is trained
    grpo: dict[str, Any] = field(default_factory=dict)  # further arguments of TRL's GRPOConfig

    def __post_init__(self) -> None:
        minimums = {"warm_epochs": 0, "steps": 0, "verifying": 0, "seed": 0, "group": 2}
        for name, value in vars(self).items():
            if type(value) is int and name != "held_out" and value < minimums.get(name, 1):
                raise BadInput(f"{name} must be at least {minimums.get(name, 1)}, not {value}")
            if type(value) is float and name != "held_out" and not (isfinite(value) and value > 0):
                raise BadInput(f"{name} must be above 0, not {value}")
        if not 0 <= self.held_out < 1:
            raise BadInput(f"held_out must be at least 0 and below 1, not {self.held_out}")

    def get_learning_rate(self, is_warm_start: bool) -> float:
        """Return the configured rate, or else the default, which is ten times as high for LoRA."""
        configured, default = (self.warm_learning_rate, 2e-5) if is_warm_start else (self.learning_rate, 1e-6)
        return configured or default * (1 if self.lora is None else 10)
