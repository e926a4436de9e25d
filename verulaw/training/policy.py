"""A language model in this process: loading, sampling and saving."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from verulaw.errors import BadInput
from verulaw.generators.llm.client import Message
from verulaw.generators.llm.judge import YES_NO, compute_probability
from verulaw.generators.llm.response_schema import AssistantMessage, Choice, Logprobs, Token
from verulaw.training.config import TrainingConfig

ON_GPU: bool = torch.cuda.is_available()
SAMPLING_BATCH_TOKENS = 262_144 if ON_GPU else 16_384  # in the cache of one batch; 7B takes 57 to 115 kB for each
TOP_LOGPROBS = 20  # the most that servers return


def build_lora_config(config: TrainingConfig) -> Any:
    if config.lora is None:
        return None
    try:
        defaults = {"r": 16, "lora_alpha": 32, "target_modules": "all-linear", "task_type": "CAUSAL_LM"}
        return LoraConfig(**defaults | config.lora)
    except (TypeError, ValueError) as error:
        raise BadInput(f"[lora]: {error}") from error


def compute_sampling_batch_size(row_tokens: int) -> int:
    """Return how many rows of `row_tokens` tokens, counting prompt and reply, are sampled in one batch."""
    return max(1, SAMPLING_BATCH_TOKENS // row_tokens)


def _enter_autocast() -> Any:
    return torch.autocast("cuda" if ON_GPU else "cpu", torch.bfloat16, enabled=ON_GPU)


class Policy:
    def __init__(self, source: str | Path, config: TrainingConfig) -> None:
        """Weights are float32, also under LoRA: bfloat16 rounds small updates to zero, and a merged adapter too."""
        self.config = config
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(source, padding_side="left")
            self.model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).to(
                "cuda" if ON_GPU else "cpu"
            )
        except (OSError, ValueError) as error:
            raise BadInput(f"cannot load the model {source}: {str(error).splitlines()[0]}") from error
        if not self.tokenizer.chat_template:
            raise BadInput(f"{source} has no chat template; name an instruction-tuned model")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token

    def count_tokens(self, messages: Sequence[Message]) -> int:
        return int(self._encode_prompts([messages])["input_ids"].shape[1])

    def fits_context(self, messages: Sequence[Message]) -> bool:
        return self.count_tokens(messages) <= self.config.prompt_tokens

    def sample_replies(self, prompts: Sequence[Sequence[Message]], count: int) -> list[list[str]]:
        """Return `count` replies to each of `prompts`. Prompts of similar length are sampled in one batch."""
        lengths = list(map(self.count_tokens, prompts))
        pending = sorted(range(len(prompts)), key=lambda index: -lengths[index])
        groups: dict[int, list[str]] = {}
        while pending:
            size = compute_sampling_batch_size(count * (lengths[pending[0]] + self.config.reply_tokens))
            batch, pending = pending[:size], pending[size:]
            replies = self._sample_batch([prompts[index] for index in batch], count)
            groups |= {index: replies[row * count : (row + 1) * count] for row, index in enumerate(batch)}
        return [groups[index] for index in range(len(prompts))]

    def _sample_batch(self, prompts: Sequence[Sequence[Message]], count: int) -> list[str]:
        encoded = self._encode_prompts(prompts)
        tokens, mask = encoded["input_ids"], encoded["attention_mask"]
        positions = (mask.cumsum(-1) - 1).clamp(min=0)
        with torch.inference_mode(), _enter_autocast():
            prefix = {"attention_mask": mask[:, :-1], "position_ids": positions[:, :-1]}
            cache = self.model.eval()(tokens[:, :-1], **prefix, use_cache=True, logits_to_keep=1).past_key_values
            cache.batch_repeat_interleave(count)  # so that each prompt is processed once
            rows = self.model.generate(
                tokens.repeat_interleave(count, 0),
                attention_mask=mask.repeat_interleave(count, 0),
                pad_token_id=self.tokenizer.pad_token_id,
                past_key_values=cache,
                use_cache=True,
                do_sample=True,
                temperature=self.config.temperature,
                top_k=0,
                top_p=1.0,
                max_new_tokens=self.config.reply_tokens,
            )
        return list(self.tokenizer.batch_decode(rows[:, tokens.shape[1] :], skip_special_tokens=True))

    def compute_belief(self, messages: Sequence[Message]) -> float | None:
        """Return the probability of Yes, computed as the search does from a server's logprobs."""
        with torch.inference_mode(), _enter_autocast():
            logits = self.model.eval()(**self._encode_prompts([messages]), logits_to_keep=1).logits[0, -1]
        logprobs, token_ids = logits.float().log_softmax(-1).topk(TOP_LOGPROBS)
        top_tokens = [
            Token(token=self.tokenizer.decode(token_id), logprob=logprob)
            for token_id, logprob in zip(token_ids, logprobs.tolist(), strict=True)
        ]
        first_token = top_tokens[0].model_copy(update={"top_logprobs": top_tokens})
        return compute_probability(Choice(message=AssistantMessage(), logprobs=Logprobs(content=[first_token])), YES_NO)

    def replace_model(self, trained: Any) -> None:
        """Use the model `trained`, with its adapter merged in if it has one."""
        self.model = trained.merge_and_unload() if isinstance(trained, PeftModel) else trained

    def save_model(self, directory: Path) -> None:
        self.model.config.use_cache = True
        self.model.save_pretrained(directory)
        self.tokenizer.save_pretrained(directory)

    def _encode_prompts(self, prompts: Sequence[Sequence[Message]]) -> Any:
        """Return the `input_ids` and `attention_mask` of `prompts`, padded on the left."""
        encoded = self.tokenizer.apply_chat_template(
            list(map(list, prompts)), add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
        )
        return {name: encoded[name].to(self.model.device) for name in ("input_ids", "attention_mask")}
