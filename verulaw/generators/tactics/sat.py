"""A small SAT search over the facts, whose unsat core selects the inferences that a proof needs."""

from collections import defaultdict
from collections.abc import Sequence

from verulaw.limits import LIMITS
from verulaw.syntax import Node

Literal = tuple[Node, bool]
Clause = tuple[tuple[Literal, ...], int | None]
"""Literals, and the index of the inference that added them. A clause is split only once its first literal is false."""
Reasons = frozenset[int]  # inference indices, and negated decision levels
Assignment = dict[int, Reasons]  # the true literals


def find_unsat_core(clauses: Sequence[Clause]) -> list[int] | None:
    """Return the inference indices of a contradiction among `clauses`, or None if none is found within the limits."""
    solver = _Solver(clauses)
    core = solver.refute_branch({}, solver.get_units(), 1)
    return None if core is None else sorted(core)


def propagate_units(clauses: Sequence[Clause]) -> set[Literal]:
    """Return the literals that follow from `clauses` by unit propagation."""
    solver, assignment = _Solver(clauses), Assignment()
    solver.propagate_literals(assignment, solver.get_units())
    atoms = list(solver.variables)
    return {(atoms[abs(literal) - 1], literal > 0) for literal in assignment}


class _Solver:
    def __init__(self, clauses: Sequence[Clause]) -> None:
        self.variables = variables = dict[Node, int]()
        self._clauses = [
            (
                tuple(variables.setdefault(atom, len(variables) + 1) * (1 if sign else -1) for atom, sign in literals),
                frozenset(() if inference_index is None else (inference_index,)),
            )
            for literals, inference_index in clauses
        ]
        self._occurrences: dict[int, list[tuple[tuple[int, ...], Reasons]]] = defaultdict(list)
        for literals, reasons in self._clauses:
            for literal in literals:
                self._occurrences[literal].append((literals, reasons))
        self._long_clauses = [literals for literals, _ in self._clauses if len(literals) > 2]
        self._decision_count = 0

    def get_units(self) -> list[tuple[int, Reasons]]:
        return [(literals[0], reasons) for literals, reasons in self._clauses if len(literals) == 1]

    def refute_branch(self, assignment: Assignment, queue: list[tuple[int, Reasons]], level: int) -> Reasons | None:
        """Return the reasons for a conflict in this branch, or None if it is open or a limit is reached."""
        assignment = dict(assignment)
        while (conflict := self.propagate_literals(assignment, queue)) is None:
            active = (c for c in self._long_clauses if -c[0] in assignment and assignment.keys().isdisjoint(c))
            clause = next(active, None)
            self._decision_count += 1
            if not clause or self._decision_count > LIMITS.sat_decision_count or level > LIMITS.sat_depth:
                return None
            decision = next(literal for literal in clause if -literal not in assignment)
            reasons = self.refute_branch(assignment, [(decision, frozenset([-level]))], level + 1)
            if reasons is None or -level not in reasons:
                return reasons
            queue = [(-decision, reasons - {-level})]
        return conflict

    def propagate_literals(self, assignment: Assignment, queue: list[tuple[int, Reasons]]) -> Reasons | None:
        """Extend `assignment` with `queue` and its consequences. Return the reasons for a conflict, if one occurs."""
        for literal, reasons in queue:
            if -literal in assignment:
                return reasons | assignment[-literal]
            if literal in assignment:
                continue
            assignment[literal] = reasons
            for clause, clause_reasons in self._occurrences[-literal]:
                remaining = {other for other in clause if -other not in assignment}
                if len(remaining) <= 1 and assignment.keys().isdisjoint(remaining):
                    implied_by = clause_reasons.union(
                        *(assignment[-other] for other in clause if other not in remaining)
                    )
                    if not remaining:
                        return implied_by
                    queue.append((remaining.pop(), implied_by))
        return None
