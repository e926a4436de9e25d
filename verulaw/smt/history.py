"""What the checks of one target have shown, in a form that carries over from one pool to the next."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from verulaw.smt.session import Answer

Premises = frozenset[Hashable]


class CheckHistory:
    def __init__(self) -> None:
        self.costly_offsets: set[int] = set()  # of the queries whose failed checks have used a candidate's rlimit
        self.exhausted_offsets: set[int] = set()  # of the queries in which a check has exhausted its rlimit
        self.claim_costs: Counter[int] = Counter()  # by query offset: the most resources with which a claim held
        self.has_refused_proof = False  # then a later proof keeps the steps that the incremental solver does not need
        self._answers: dict[Hashable, list[tuple[Premises, int, Answer]]] = defaultdict(list)

    def record_answer(self, claim: Hashable, premises: Premises, rlimit: int, answer: Answer) -> None:
        self._answers[claim].append((premises, rlimit, answer))

    def find_proof(self, claim: Hashable, premises: Premises) -> Premises | None:
        """Return the smallest subset of `premises` with which `claim` has held."""
        entries = self._answers.get(claim, ())
        proofs = (earlier for earlier, _, answer in entries if answer is Answer.HOLDS and earlier <= premises)
        return min(proofs, key=len, default=None)

    def find_answer(self, claim: Hashable, premises: Premises, rlimit: int) -> Answer | None:
        """Return the answer that earlier checks of `claim` imply for `premises` and `rlimit`, if any."""
        if self.find_proof(claim, premises) is not None:
            return Answer.HOLDS
        for earlier, earlier_rlimit, answer in self._answers.get(claim, ()):
            if premises <= earlier if answer is Answer.FAILS else premises == earlier and rlimit <= earlier_rlimit:
                return answer
        return None
