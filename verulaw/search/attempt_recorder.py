"""Emit an Attempt event for each candidate of a search."""

from dataclasses import dataclass
from typing import Any

from verulaw.events import Attempt, Stage
from verulaw.generators.protocol import FailedObligation, Problem, Proposal, Rank
from verulaw.limits import LIMITS
from verulaw.proof.annotation import Annotation
from verulaw.proof.render import format_annotation_diff
from verulaw.proof.review import build_review_form, hash_review_form, mark_verdicts
from verus_runner.model import Verdict


@dataclass(frozen=True)
class AttemptRecorder:
    """Records the attempts of one round."""

    problem: Problem
    round_number: int

    def record_attempt(
        self,
        proposal: Proposal,
        stage: Stage,
        annotations: tuple[Annotation, ...] = (),
        verdict: Verdict | None = None,
        failed: tuple[FailedObligation, ...] | None = None,
        rank: Rank | None = None,
        **attempt_fields: Any,
    ) -> None:
        """`failed` is None if the verdicts of the single obligations are not known."""
        crate, function = self.problem.crate, self.problem.function
        form = review = build_review_form(crate, function, annotations)
        if failed is not None:
            review = mark_verdicts(form, function, ((obligation.failure, obligation.start) for obligation in failed))
        attempt = Attempt(
            target_id=self.problem.target_id,
            origin=proposal.origin,
            stage=stage,
            annotations=annotations,
            diff=format_annotation_diff(crate, annotations),
            review=review,
            review_hash=hash_review_form(form),
            verdict=verdict,
            diagnostics=tuple(obligation.diagnostic for obligation in failed or ()),
            round=self.round_number,
            parent_id=proposal.parent.attempt_id if proposal.parent else None,
            call_id=proposal.call_id,
            reply=proposal.reply,
            belief=rank.belief if rank else None,
            score=rank.score if rank else None,
            **attempt_fields,
        )
        self.problem.listen(attempt)


def format_reasons(reasons: dict[Annotation, str]) -> str:
    listed = list(reasons.items())[: LIMITS.listed_reason_count]
    return "; ".join(f"`{annotation.text}`: {reason}" for annotation, reason in listed)
