"""Self-verification: the model estimates which of its samples are correct. This ranks them, and accepts none."""

import re
import time
from collections.abc import Sequence
from functools import partial
from math import exp, inf

import anyio

from verulaw.events import ReviewLine
from verulaw.generators.llm.budget import ModelError
from verulaw.generators.llm.client import Client, Reply, Request, gather_results
from verulaw.generators.llm.prompt_builder import get_prompt_builder
from verulaw.generators.llm.replies import strip_reasoning
from verulaw.generators.llm.response_schema import Choice
from verulaw.generators.protocol import Problem, Rank
from verulaw.limits import LIMITS
from verulaw.proof.compare import compare_review_forms
from verulaw.proof.review import format_review_form, hash_review_form
from verulaw.proof.votes import compute_answer_scores

ReviewForm = Sequence[ReviewLine]
WordPair = tuple[str, str]

YES_NO = "yes", "no"
TIE_MARGIN = 0.1  # a smaller difference between beliefs is within the judge's noise


def compute_probability(choice: Choice, words: WordPair) -> float | None:
    """Return the probability of `words[0]` against `words[1]`, from the logprobs of the first token that is either."""
    tokens = (choice.logprobs.content if choice.logprobs else None) or []
    start = max((index + 1 for index, entry in enumerate(tokens) if "</think>" in entry.token), default=0)
    answers = [entry for entry in tokens[start:] if _normalise_token(entry.token) in words]
    for token in answers[:1] or tokens[start : start + 1]:
        options = {entry.token: entry.logprob for entry in (token, *(token.top_logprobs or ()))}
        first, second = (
            sum(
                exp(min(value, 0))
                for text, value in options.items()
                if _normalise_token(text) == word and value is not None
            )
            for word in words
        )
        if first + second > 0:
            return first / (first + second)
    return None


def parse_verdict(reply: str, words: WordPair) -> bool | None:
    """Return whether `reply` answers with `words[0]`, or None if it contains neither word."""
    answers = [_normalise_token(word) for word in strip_reasoning(reply).split()]
    return next((word == words[0] for word in (*answers[:1], *answers[::-1]) if word in words), None)


def _normalise_token(token: str) -> str:
    return re.sub(r"[\W_Ġ]", "", token).lower()


class Judge:
    def __init__(self, client: Client, exhaustive: bool = False) -> None:
        self.client = client
        self.exhaustive = exhaustive
        self.alpha = client.settings.alpha
        self._judging_seconds = LIMITS.initial_judging_seconds
        self._reply_tokens = LIMITS.verdict_tokens

    async def rank_forms(self, problem: Problem, forms: Sequence[ReviewForm], check_seconds: float) -> list[Rank]:
        keys = [hash_review_form(form) for form in forms]
        answers = {key: form for key, form in zip(keys, forms, strict=True) if form}
        beliefs: dict[str, float] = {}
        winner = None
        if self.exhaustive or (self.alpha and len(answers) > 1 and self._judging_seconds < check_seconds):
            start_time = time.monotonic()
            with anyio.move_on_after(inf if self.exhaustive else check_seconds) as scope:
                await gather_results(
                    [partial(self._judge_form, problem, key, form, beliefs) for key, form in answers.items()]
                )
                winner = await self._break_tie(problem, answers, self._compute_scores(keys, beliefs), beliefs)
            self._judging_seconds = (time.monotonic() - start_time) * (2 if scope.cancelled_caught else 1)
        scores = self._compute_scores(keys, beliefs)
        if winner:
            scores[winner] = max(scores[key] for key in answers) + TIE_MARGIN / 100
        return [Rank(scores[key] if key in answers else 0, beliefs.get(key)) for key in keys]

    def _compute_scores(self, keys: Sequence[str], beliefs: dict[str, float]) -> dict[str, float]:
        return compute_answer_scores(((key, beliefs.get(key)) for key in keys), self.alpha)

    async def _judge_form(self, problem: Problem, key: str, form: ReviewForm, beliefs: dict[str, float]) -> None:
        belief = await self._ask_probability(problem, "judge", YES_NO, form=format_review_form(form))
        if belief is not None:
            beliefs[key] = belief

    async def _break_tie(
        self, problem: Problem, answers: dict[str, ReviewForm], scores: dict[str, float], beliefs: dict[str, float]
    ) -> str | None:
        """If the two best scores are close, compare their answers in both orders to cancel position bias."""
        best_pair = sorted(answers, key=lambda key: -scores[key])[:2]
        if len(beliefs) < 2 or abs(scores[best_pair[0]] - scores[best_pair[1]]) >= TIE_MARGIN * self.alpha:
            return None
        orders = [
            compare_review_forms(answers[first], answers[second]) for first, second in (best_pair, best_pair[::-1])
        ]
        ask = partial(self._ask_probability, problem, "compare", ("first", "second"))
        forward, backward = await gather_results(partial(ask, differences=differences) for differences in orders)
        if not isinstance(forward, float) or not isinstance(backward, float) or forward == backward:
            return None
        return best_pair[forward < backward]

    async def _ask_probability(self, problem: Problem, purpose: str, words: WordPair, **values: object) -> float | None:
        """Return the probability that the model answers with `words[0]`."""
        messages = get_prompt_builder(problem).build_messages(purpose, **values)
        replies: list[Reply] = []
        while len(replies) < LIMITS.verdict_sample_count:
            logprobs, limit = "logprobs" not in self.client.rejected_parameters and not replies, self._reply_tokens
            request = Request(
                purpose, messages, limit, 1, 1 if logprobs else LIMITS.verdict_sample_count - len(replies), logprobs
            )
            try:
                new_replies = await self.client.request_replies(problem, request)
            except ModelError as error:
                problem.add_note(f"samples were not judged: {error}")
                break
            choice = new_replies[0].choice
            if choice.is_truncated and limit == LIMITS.verdict_tokens and not strip_reasoning(choice.message.content):
                self._reply_tokens = max(self.client.settings.reply_tokens, limit + 1)  # a reasoning model
                continue
            if (exact := compute_probability(choice, words)) is not None:
                return exact
            if not (choice.logprobs and choice.logprobs.content):
                self.client.rejected_parameters.add("logprobs")
            replies += new_replies
        votes = [vote for reply in replies if (vote := parse_verdict(reply.choice.message.content, words)) is not None]
        return sum(votes) / len(votes) if votes else None
