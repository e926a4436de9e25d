"""Select postconditions that no run falsifies, ranked by the number of mutants of the body that they kill."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from random import Random

from verulaw.generators.contracts.body_analysis import analyse_body
from verulaw.generators.contracts.contract_target import ContractTarget
from verulaw.generators.contracts.templates import fit_polynomials, generate_postconditions
from verulaw.interpreter import Interpreter, Run, State, Undefined, Unsupported, Value
from verulaw.interpreter.mutants import list_mutants
from verulaw.limits import LIMITS
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import Node


@dataclass(frozen=True)
class PostconditionCandidate:
    clauses: tuple[Node, ...]
    killed_mutant_count: int  # together with the existing postconditions
    mutant_count: int
    votes: float  # of a model


def _get_exit_state(target: ContractTarget, run: Run | None) -> State | None:
    return run.exit_state | {target.result.text: run.result} if run and run.exit_state is not None else None


def _perturb_value(value: Value) -> list[Value]:
    if type(value) is tuple:
        return [value[:-1], value + value[:1], value[::-1]]
    return [not value] if type(value) is bool else [value + 1, value + 100] if type(value) is int else []


def _generate_wrong_states(target: ContractTarget, runs: Sequence[Run]) -> Iterator[tuple[int | None, State]]:
    """Yield each mutant's index with the exit states in which it differs, then None with perturbed exit states."""
    mutants = list_mutants(target.function)
    for index, mutant in enumerate(Random(0).sample(mutants, min(LIMITS.contract_mutant_count, len(mutants)))):
        interpreter = Interpreter(target.symbol_table.crate, mutant.function, target.symbol_table)
        wrong_count = aborted_count = 0
        for run in runs:
            state = _get_exit_state(target, interpreter.run_function(run.inputs, LIMITS.mutant_run_steps))
            aborted_count += state is None
            if state is not None and state != _get_exit_state(target, run):
                wrong_count += 1
                yield index, state
            if wrong_count == LIMITS.wrong_states_per_mutant or aborted_count == 3 * LIMITS.wrong_states_per_mutant:
                break
    states = [state for run in runs if (state := _get_exit_state(target, run))]
    for index, state in enumerate(states):
        for output in (target.result.text, *target.mutable_parameters):
            values = (states[index - 1][output], *_perturb_value(state[output]))
            yield from ((None, state | {output: value}) for value in values if value != state[output])


class _ClauseScorer:
    """Holds correct and wrong exit states of a function, and finds which of the wrong ones a clause rejects."""

    def __init__(self, target: ContractTarget, requires: Sequence[Node], preferred_symbols: Collection[str]) -> None:
        self._interpreter = interpreter = target.interpreter
        self._preferred_symbols = preferred_symbols
        conditions = [*target.contract.requires, *requires]
        inputs = interpreter.sample_states(
            interpreter.compiled_function.parameters, conditions, LIMITS.contract_input_count
        )
        runs = [run for run in map(interpreter.run_function, inputs) if run and not run.abort_reason]
        self.correct_states = [state for run in runs if (state := _get_exit_state(target, run))]
        self.wrong_states = (
            list(_generate_wrong_states(target, runs[: LIMITS.contract_input_count // 2])) if target.outputs else []
        )
        self._get_rejected = cache(self._find_rejected)
        self.already_rejected = frozenset[int]().union(*map(self._get_rejected, target.contract.ensures))

    def _find_rejected(self, clause: Node) -> frozenset[int]:
        indexes = set()
        for index, (_, state) in enumerate(self.wrong_states):
            with suppress(Undefined, Unsupported):
                if self._interpreter.evaluate_expression(clause, state) is False:
                    indexes.add(index)
        return frozenset(indexes)

    def _count_mutants(self, state_indexes: Collection[int]) -> int:
        return len({self.wrong_states[index][0] for index in state_indexes} - {None})

    def rank_clauses(self, clauses: Sequence[Node], rejected: frozenset[int]) -> list[Node]:
        """Return the `clauses` that reject a state outside `rejected`, best first."""

        def score_clause(clause: Node) -> tuple[int, ...]:
            combined = rejected | self._get_rejected(clause)
            preferred = collect_symbols(clause).intersection(self._preferred_symbols)
            return self._count_mutants(combined), len(combined), len(preferred), -clause.size

        return sorted(
            (clause for clause in clauses if self._get_rejected(clause) - rejected), key=score_clause, reverse=True
        )

    def select_cover(self, first_clause: Node, clauses: Sequence[Node]) -> tuple[Node, ...]:
        """Greedy set cover of the wrong states."""
        selected, rejected = [first_clause], self.already_rejected | self._get_rejected(first_clause)
        while len(selected) < LIMITS.postcondition_clause_count and (ranked := self.rank_clauses(clauses, rejected)):
            selected.append(ranked[0])
            rejected |= self._get_rejected(ranked[0])
        return tuple(sorted(selected, key=lambda clause: bool(clause.find("quant", "index"))))

    def build_candidate(self, clauses: tuple[Node, ...], votes: float = 0) -> PostconditionCandidate:
        killed_count = self._count_mutants(self.already_rejected.union(*map(self._get_rejected, clauses)))
        return PostconditionCandidate(clauses, killed_count, self._count_mutants(range(len(self.wrong_states))), votes)


def _select_from_templates(target: ContractTarget, scorer: _ClauseScorer) -> list[PostconditionCandidate]:
    if len(scorer.already_rejected) == len(scorer.wrong_states):
        return []
    summary, states, interpreter = analyse_body(target), scorer.correct_states, target.interpreter
    formulas = islice(generate_postconditions(target, summary), LIMITS.postcondition_candidate_count)
    distinct = dict.fromkeys([*formulas, *fit_polynomials(target, summary, states)])
    typed = dict.fromkeys(
        target.elaborate_clause(formula) for formula in distinct if interpreter.check_condition(formula, states)
    )
    clauses = [clause for clause in typed if clause and interpreter.check_condition(clause, states)]
    first_clauses = scorer.rank_clauses(clauses, scorer.already_rejected)[: 2 * LIMITS.alternative_contract_count]
    covers = {frozenset(cover): cover for cover in (scorer.select_cover(first, clauses) for first in first_clauses)}
    return [
        scorer.build_candidate(cover)
        for members, cover in covers.items()
        if not any(other < members for other in covers)
    ]


def infer_postconditions(
    target: ContractTarget,
    requires: Sequence[Node] = (),
    preferred_symbols: Collection[str] = (),
    proposals: Sequence[tuple[Sequence[Node], float]] = (),
) -> list[PostconditionCandidate]:
    """Return the best sets of clauses from the templates and from `proposals`, each of which has its votes.

    They are ordered by mutants killed, then by votes, then by their use of `preferred_symbols`.
    """
    scorer = _ClauseScorer(target, requires, preferred_symbols)
    proposed: dict[tuple[Node, ...], PostconditionCandidate] = {}
    for clauses, votes in proposals:
        if kept := tuple(
            c for c in clauses if target.interpreter.check_condition(c, scorer.correct_states) is not False
        ):
            proposed[kept] = scorer.build_candidate(kept, votes + (proposed[kept].votes if kept in proposed else 0))
    candidates = [*proposed.values(), *(c for c in _select_from_templates(target, scorer) if c.clauses not in proposed)]
    candidates.sort(key=lambda candidate: (-candidate.killed_mutant_count, -candidate.votes))
    return candidates[: LIMITS.alternative_contract_count]
