"""Check the labels of a pool's queries, choosing the Z3 session and the rlimit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence

from verulaw.limits import LIMITS
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, STEP_KINDS, Annotation, AnnotationKind
from verulaw.proof.annotation_traits import equates_call, is_let_statement, is_quantified, quantifies_call
from verulaw.smt.history import CheckHistory, Premises
from verulaw.smt.pool import ActiveSet, Pool
from verulaw.smt.query_log import Label, Query
from verulaw.smt.session import Answer, SessionCache, SolverSession, limit_instantiation_depth


class QuerySolver:
    def __init__(self, pool: Pool, session_cache: SessionCache, history: CheckHistory, rlimit_factor: int) -> None:
        self.pool = pool
        self.proof_rlimits: dict[Query, int] = {}  # the resources that each query used in the first complete proof
        self._session_cache, self.history, self._rlimit_factor = session_cache, history, rlimit_factor
        self._unconditional = [m for m in pool.members if not (m in pool.literals or m.parent or is_let_statement(m))]
        self._failure_costs: Counter[Query] = Counter()
        self._sessions: dict[tuple[str, int], SolverSession] = {}
        self._last_sessions: dict[Query, SolverSession] = {}
        self._retried_labels: dict[Query, set[Label]] = defaultdict(set)
        self._exhausted_retries: dict[Query, set[Label]] = defaultdict(set)  # those that exhausted the raised rlimit

    def get_session(self, query: Query) -> SolverSession:
        """Return the session of the last check of `query` with the default seed."""
        return self._last_sessions.get(query) or self._acquire_session(query.context, 0)

    def _acquire_session(self, context: str, seed: int) -> SolverSession:
        if (context, seed) not in self._sessions:
            self._sessions[context, seed] = self._session_cache.acquire_session(context, seed)
        return self._sessions[context, seed]

    def release_sessions(self) -> None:
        self._session_cache.release_sessions(self._sessions.values())
        self._sessions.clear()
        self._last_sessions.clear()

    async def check_labels(
        self,
        query: Query,
        active: ActiveSet,
        labels: Collection[Label],
        seed: int = 0,
        is_exact: bool = True,
        rlimit_factor: float | None = None,
    ) -> Answer:
        """Check `labels` with the members in `active` assumed. `SolverSession.check_labels` describes `is_exact`.

        `rlimit_factor` gives the rlimit as a multiple of a candidate's; by default it depends on the labels.
        """
        if not labels:
            return Answer.HOLDS
        literals = {name: self.pool.is_applied(member, active) for member, name in query.literals.items()}
        rlimit = (
            int(rlimit_factor * self._get_base_rlimit(query)) if rlimit_factor else self._choose_rlimit(query, labels)
        )
        is_shallow = self._is_shallow(query, labels, is_exact)
        context = limit_instantiation_depth(query.context) if is_shallow else query.context
        session = self._acquire_session(context, seed)
        if not seed:
            self._last_sessions[query] = session
        answer = await session.check_labels(query, labels, literals, min(rlimit, LIMITS.max_rlimit), is_exact)
        if answer is Answer.UNKNOWN:
            self.history.exhausted_offsets.add(query.start)
        if answer is Answer.UNKNOWN and len(labels) == 1:
            self._exhausted_retries[query] |= self._retried_labels[query].intersection(labels)
        return answer

    def _is_shallow(self, query: Query, labels: Collection[Label], is_exact: bool) -> bool:
        """Return whether to cut off the matching loops that `query` may have, until the rlimits are raised.

        The user's clauses keep Verus's own depth, as does an exact check of other obligations of the user.
        """
        if any(label.owner.kind is AnnotationKind.REMOVE if label.owner else is_exact for label in labels):
            return False
        return (self.is_costly(query) or self.has_exhausted_rlimit(query)) and self._rlimit_factor == 1

    def has_exhausted_rlimit(self, query: Query) -> bool:
        return query.start in self.history.exhausted_offsets

    async def check_claim(
        self, query: Query, active: ActiveSet, labels: Sequence[Label], rlimit_factor: float, is_exact: bool = True
    ) -> Answer:
        """Check the `labels` of one step, or some of the user's, unless an earlier check implies the answer."""
        if not labels:
            return Answer.HOLDS
        claim, premises = self._describe_check(query, active, labels)
        entry = claim if is_exact else (claim, "inexact"), premises, int(rlimit_factor * self._get_base_rlimit(query))
        if not (answer := self.history.find_answer(*entry)):
            answer = await self.check_labels(query, active, labels, is_exact=is_exact, rlimit_factor=rlimit_factor)
            self.history.record_answer(*entry, answer)
            if answer is Answer.HOLDS and not has_loop_clauses(query):
                self.history.claim_costs |= Counter({query.start: self.get_session(query).rlimit_used})
        return answer

    def record_proved_claims(self, query: Query, active: ActiveSet) -> None:
        """Record that the steps in `active` held, so that they need no check if `query` becomes costly."""
        for label in query.labels:
            if (step := label.owner) and step in active and step.kind in STEP_KINDS and not step.is_supporting:
                labels = [other for other in query.labels if other.owner == step]
                self.history.record_answer(*self._describe_check(query, active, labels), 0, Answer.HOLDS)

    def find_earlier_premises(
        self, query: Query, active: ActiveSet, labels: Sequence[Label], choices: Sequence[Annotation]
    ) -> list[Annotation] | None:
        """Return those of `choices` with which an earlier `check_claim` proved `labels`, or None if none did."""
        premises = self.history.find_proof(*self._describe_check(query, active, labels))
        return None if premises is None else [member for member in choices if _describe_member(member) in premises]

    def _describe_check(self, query: Query, active: ActiveSet, labels: Sequence[Label]) -> tuple[Hashable, Premises]:
        """Return the claim of a check and the members that it assumes, by their text rather than their literals."""
        owners = [label.owner for label in labels if label.owner]
        measures = [measure for label in labels for measure in label.measures if measure in active]
        keys = tuple(query.obligation_keys.get(label) for label in labels)
        claim = query.start, keys, frozenset(map(_describe_member, self.pool.compute_closure([*owners, *measures])))
        premises, is_later = set(self._unconditional), False
        for member in query.literals:
            is_inner = bool(owners) and owners[-1] in member.iterate_ancestry()
            if member in active and (is_inner or not is_later or member.kind not in STEP_KINDS):
                premises.add(member)
            is_later |= is_inner
        return claim, frozenset(map(_describe_member, self.pool.compute_closure(premises)))

    def record_failure(self, query: Query) -> None:
        """Count the resources of the last check, which did not hold, towards `is_costly`."""
        self._failure_costs[query] += self.get_session(query).rlimit_used
        if self._failure_costs[query] >= self._get_base_rlimit(query):
            self.mark_costly(query)

    def mark_costly(self, query: Query) -> None:
        self.history.costly_offsets.add(query.start)

    def is_costly(self, query: Query) -> bool:
        """Return whether failed checks of `query` have used a candidate's rlimit, in this pool or an earlier one."""
        return query.start in self.history.costly_offsets

    def raise_rlimit(self, query: Query, label: Label) -> bool:
        """Raise the rlimit of `label`, which has exhausted it alone, if it is eligible. Return whether it was."""
        retried, owner = self._retried_labels[query], label.owner
        if label in retried:
            return False
        if _is_about_call(label):
            is_eligible = sum(map(_is_about_call, retried)) < LIMITS.retries_per_query
        else:
            is_plain = owner and _is_likely_invariant(owner) and not is_quantified(owner)
            is_eligible = bool(is_plain) and len(self._exhausted_retries[query]) < LIMITS.exhausted_retries_per_query
        if is_eligible:
            retried.add(label)
        return is_eligible

    def _get_base_rlimit(self, query: Query) -> int:
        rlimit = LIMITS.candidate_rlimit + LIMITS.rlimit_per_context_byte * len(query.context)
        observed = min(LIMITS.claim_cost_factor * self.history.claim_costs[query.start], LIMITS.max_observed_rlimit)
        return max(self._rlimit_factor * rlimit, observed)

    def _choose_rlimit(self, query: Query, labels: Collection[Label]) -> int:
        base_rlimit = self._get_base_rlimit(query)
        if any(label.owner is None and not label.measures for label in labels):
            goal_rlimit = base_rlimit * LIMITS.goal_rlimit_factor
            proof_rlimit = self.proof_rlimits.get(query, goal_rlimit)
            return min(goal_rlimit, base_rlimit + LIMITS.minimisation_rlimit_factor * proof_rlimit)
        is_retry = not (self._retried_labels[query] - self._exhausted_retries[query]).isdisjoint(labels)
        return base_rlimit * (LIMITS.retry_rlimit_factor if is_retry else 1)


def _is_likely_invariant(member: Annotation) -> bool:
    return member.kind in LOOP_CLAUSE_KINDS and not member.is_low_priority


def _is_about_call(label: Label) -> bool:
    """Return whether `label` checks a measure, or an invariant that equates or quantifies a call."""
    owner = label.owner
    return bool(
        label.measures or (owner and _is_likely_invariant(owner) and (equates_call(owner) or quantifies_call(owner)))
    )


def _describe_member(member: Annotation) -> Hashable:
    return member.kind, member.start, tuple(ancestor.text for ancestor in member.iterate_ancestry())


def has_loop_clauses(query: Query) -> bool:
    return any(member.kind in LOOP_CLAUSE_KINDS for member in query.literals)


def get_active_labels(query: Query, active: ActiveSet) -> list[Label]:
    """Return the user's obligations in `query` and those of the members in `active`."""
    return [label for label in query.labels if label.owner is None or label.owner in active]
