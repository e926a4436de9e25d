"""The interface through which the search checks subsets of one pool."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from verulaw.proof.annotation import Annotation
from verulaw.smt.pool import ActiveSet
from verulaw.smt.query_log import ObligationKey
from verus_runner.model import Failure


@dataclass(frozen=True)
class PruneResult:
    active: ActiveSet
    dropped: dict[Annotation, Failure]
    is_complete: bool  # whether the user's obligations hold too


@dataclass(frozen=True)
class CoreResult:
    """The conjectures that, assumed, close failing obligations, and those that their own obligations need in turn."""

    # For each, best first, the kinds of its own obligations that fail even with all conjectures assumed.
    conjectures: Mapping[Annotation, tuple[Failure, ...]] = field(default_factory=dict)
    closed_keys: frozenset[ObligationKey] = frozenset()
    conditional_steps: frozenset[Annotation] = frozenset()  # dropped steps that hold if conjectures are assumed
    active: ActiveSet = frozenset()  # the proved members, `conjectures` and the steps that these use


class SubsetChecker(Protocol):
    @property
    def is_costly(self) -> bool:
        """Whether failing checks are known to exhaust their rlimit, as they would in a Verus run."""

    @property
    def obligation_keys(self) -> Sequence[ObligationKey]:
        """All the user's obligations, or none if the checker cannot tell them apart."""

    async def list_failing_obligations(self, active: ActiveSet) -> list[ObligationKey]:
        """Return those of `obligation_keys` that fail with the pruned set `active`."""

    async def find_core(
        self, active: ActiveSet, pruned: PruneResult, conjectures: Sequence[Annotation], keys: Collection[ObligationKey]
    ) -> CoreResult:
        """Return the `conjectures`, earlier ones preferred, that `keys` need after `active` became `pruned`."""

    async def prune_candidates(self, active: ActiveSet, known_valid: ActiveSet = frozenset()) -> PruneResult:
        """Drop failing members of `active` until the rest verify (Houdini). `known_valid` is not checked again."""

    async def verify_subset(self, active: ActiveSet) -> bool:
        """Return whether every obligation holds with exactly the members in `active`."""

    async def compute_sufficient_subset(self, active: ActiveSet) -> ActiveSet:
        """Return a subset of the verifying set `active` that probably verifies too."""

    async def is_seed_stable(self, active: ActiveSet) -> bool:
        """Return False if `active` is known to fail with another solver seed."""
