"""The beam: the best states of a search so far."""

from verulaw.generators.protocol import FailedObligation, Proposal, State
from verulaw.limits import LIMITS


class Beam:
    def __init__(self) -> None:
        self.states: tuple[State, ...] = ()  # by fewest failed obligations, then highest score, then most recent
        self._scores: dict[State, float] = {}

    def add_state(self, state: State, score: float) -> bool:
        """Return whether `state` is among the best."""
        self._scores[state] = score
        ranked = sorted([state, *self.states], key=lambda other: (len(other.failed_obligations), -self._scores[other]))
        self.states = tuple(ranked[: LIMITS.beam_width])
        return state in self.states

    def get_inherited_failures(self, proposal: Proposal) -> tuple[FailedObligation, ...]:
        """Return the failed obligations to report for a `proposal` that has no diagnosis of its own."""
        if proposal.parent:
            return proposal.parent.failed_obligations
        return self.states[-1].failed_obligations if self.states else ()
