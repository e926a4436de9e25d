"""A greedy cover of perturbed states by enumerated clauses."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from verulaw.generators.enumeration.clause_formulas import build_clause_formula
from verulaw.generators.enumeration.clauses import EnumeratedClause, find_clauses
from verulaw.generators.enumeration.domains import Domain, build_domains
from verulaw.generators.enumeration.instance_table import Mask, build_mask
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.interpreter import State
from verulaw.limits import LIMITS
from verulaw.logic.terms import is_binary, is_method_call
from verulaw.syntax import Node
from verulaw.syntax.views import MethodCall


class _Choice(NamedTuple):
    refuted_states: Mask
    cost: int
    has_witness: bool
    domain: Domain
    clause: EnumeratedClause


class ClauseSelector:
    def __init__(
        self, loop: LoopContext, unsafe: Sequence[State], others: Sequence[State], validation: StateSamples
    ) -> None:
        """Enumerate the clauses that refute some of the perturbed states `unsafe` and `others`."""
        unsafe, others = unsafe[: LIMITS.max_perturbed_states], others[: LIMITS.max_perturbed_states]
        self._loop, self._perturbed, self._validation = loop, [*unsafe, *others], validation
        self._unsafe_states: Mask = (1 << len(unsafe)) - 1
        self._unrefuted_states: Mask = (1 << len(self._perturbed)) - 1
        self._witnessed_states: Mask = 0  # those that only clauses with a witness refute
        self._choices = [
            _Choice(refuted, _compute_cost(domain, clause), _has_witness(domain, clause), domain, clause)
            for domain in build_domains(loop, self._perturbed)
            for refuted, clause in _find_cheapest_clauses(domain)
        ]

    def select_needed_clauses(self) -> list[Node]:
        """Return clauses that refute the unsafe states."""
        return list(islice(self._cover_states(self._unsafe_states, 1), LIMITS.max_needed_clauses))

    def select_extra_clauses(self) -> list[Node]:
        """Return a few clauses for the remaining states, since a short run seldom shows that a state is unsafe."""
        clauses = self._cover_states(self._unrefuted_states, LIMITS.min_refuted_states)
        return list(islice(clauses, LIMITS.max_extra_clauses))

    def _get_remaining_states(self, has_witness: bool) -> Mask:
        """Return the states that a clause can newly refute. One with a witness does not replace one without."""
        return self._unrefuted_states if has_witness else self._unrefuted_states | self._witnessed_states

    def _cover_states(self, states: Mask, min_count: int) -> Iterator[Node]:
        """Yield valid clauses, each the one that refutes the most remaining `states` for its cost.

        Other states count less. They tell a strong clause from one that happens to refute the same `states`.
        A clause must refute `min_count` of `states`, and as many more for each premise.
        """

        def compute_score(choice: _Choice) -> float:
            remaining = choice.refuted_states & self._get_remaining_states(choice.has_witness)
            count = (remaining & states).bit_count()
            is_supported = count >= min_count * (1 + len(choice.clause.premises))
            return (count + remaining.bit_count() / 2) / choice.cost if is_supported else 0

        queue = sorted((-compute_score(choice), index) for index, choice in enumerate(self._choices))
        tested_count = 0
        while queue and tested_count < LIMITS.max_validated_clauses:
            previous_score, index = heapq.heappop(queue)
            score = -compute_score(choice := self._choices[index])
            if score and score != previous_score:
                heapq.heappush(queue, (score, index))
            elif score:
                formula, tested_count = build_clause_formula(choice.domain, choice.clause), tested_count + 1
                if self._is_valid(formula) and self._exclude_states(formula, choice.has_witness) & states:
                    yield formula

    def _is_valid(self, formula: Node) -> bool:
        loop = self._loop
        is_refuted = any(samples.refutes_formula(formula) for samples in (self._validation, loop.head_states))
        return not is_refuted and loop.is_modified(formula) and bool(loop.elaborate_term(formula))

    def _exclude_states(self, formula: Node, has_witness: bool) -> Mask:
        """Record the states that `formula` refutes, and return the new ones."""
        values = self._loop.context.interpreter.evaluate_column(formula, self._perturbed)
        refuted = build_mask(value is not True for value in values) & self._get_remaining_states(has_witness)
        self._unrefuted_states &= ~refuted
        self._witnessed_states = self._witnessed_states | refuted if has_witness else self._witnessed_states & ~refuted
        return refuted


def _find_cheapest_clauses(domain: Domain) -> Iterator[tuple[Mask, EnumeratedClause]]:
    """Yield the few cheapest clauses for each set of refuted instances, with the perturbed states of those."""
    by_rows = defaultdict[Mask, list[EnumeratedClause]](list)
    for clause in find_clauses(domain.table, domain.ranges, domain.premises, domain.conclusions):
        by_rows[clause.refuted_rows].append(clause)
    for rows, clauses in by_rows.items():
        refuted = domain.table.find_perturbed_states(rows)
        for clause in heapq.nsmallest(LIMITS.equivalent_clause_count, clauses, partial(_compute_cost, domain)):
            yield refuted, clause


def _has_witness(domain: Domain, clause: EnumeratedClause) -> bool:
    """Return whether `clause` says that a sequence contains a value, for which the solver must find the index."""
    formulas = (literal.formula for literal in (clause.conclusion, *clause.premises))
    calls = (call for formula in formulas for call in (formula, *formula.children) if is_method_call(call, "contains"))
    return any(MethodCall(call).receiver in domain.loop.sequence_terms for call in calls)


def _compute_cost(domain: Domain, clause: EnumeratedClause) -> int:
    """Besides its size, count what makes a clause less likely to be inductive, or harder for the solver."""
    conclusion = clause.conclusion.formula
    size = sum(literal.formula.size for literal in (clause.conclusion, *clause.premises))
    weakness = len(clause.premises) + _has_witness(domain, clause) + is_binary(conclusion, "!=")
    weakness += len(domain.variables) ** 2 // 2
    is_inequality = is_binary(conclusion, "<", "<=", ">", ">=")
    return 12 + size + clause.index_range.formula.size // 3 + 8 * weakness + 4 * is_inequality
