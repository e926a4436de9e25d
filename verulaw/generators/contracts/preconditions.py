"""Select few and weak preconditions under which no run fails, and which the crate's own calls satisfy."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from verulaw.errors import BudgetExhausted
from verulaw.generators.contracts.body_analysis import analyse_body
from verulaw.generators.contracts.contract_target import ContractTarget
from verulaw.generators.contracts.templates import compute_round_bound, generate_preconditions
from verulaw.interpreter import FailureKind, State, StepLimitExceeded, Undefined, Unsupported
from verulaw.interpreter.counterexample_search import classify_run
from verulaw.interpreter.sampling import Sampler
from verulaw.limits import LIMITS
from verulaw.logic.terms import is_old_call
from verulaw.syntax import Node
from verulaw.syntax.terms import get_free_names, make_binary, make_number
from verulaw.syntax.views import Call


@dataclass
class _SampledRuns:
    passing: list[State] = field(default_factory=list)
    failing: list[State] = field(default_factory=list)
    panicking: list[State] = field(default_factory=list)  # those of `failing` that fail at an operation
    max_iteration_count: int = 0  # of any loop on a passing input


def _find_constant_calls(target: ContractTarget) -> Iterator[State]:
    """Yield the arguments of the calls that pass constants, including those in tests, which Verus does not check."""
    interpreter, symbol_table = target.interpreter, target.symbol_table
    for caller in symbol_table.crate.functions:
        for call in map(Call, caller.body.find("call")):
            if (
                call.callee.kind == "name"
                and symbol_table.resolve_function(call.callee.text, caller, call.node.start) is target.function
            ):
                arguments = (
                    symbol_table.translate_term(argument, caller, target.function) for argument in call.arguments
                )
                with suppress(Undefined, Unsupported):
                    yield interpreter.compiled_function.bind_arguments(
                        [interpreter.evaluate_expression(argument, {}) for argument in arguments]
                    )


class PreconditionInference:
    def __init__(self, target: ContractTarget) -> None:
        self.summary = analyse_body(target)
        self._target, self._interpreter = target, target.interpreter
        self._remaining_steps = LIMITS.precondition_steps
        self._constant_calls = list(_find_constant_calls(target))
        formulas = islice(generate_preconditions(target, self.summary), LIMITS.precondition_candidate_count)
        self._candidates = list(dict.fromkeys(filter(None, map(self._elaborate_candidate, dict.fromkeys(formulas)))))

    def _elaborate_candidate(self, formula: Node) -> Node | None:
        clause = self._target.elaborate_clause(formula)
        if not clause or get_free_names(clause).isdisjoint(self._target.scopes.parameters):
            return None
        return clause if self._interpreter.check_condition(clause, self._constant_calls) is not False else None

    def _sample_runs(self, clauses: Sequence[Node], seed: int) -> _SampledRuns:
        function, runs, input_count = self._interpreter.compiled_function, _SampledRuns(), LIMITS.contract_input_count
        sampler = Sampler(
            function.ghost, function.parameters, function.contract.requires, seed, partial_conditions=clauses
        )
        with suppress(Unsupported):
            while sampler.attempt_count < input_count and sampler.spent_steps < LIMITS.precondition_sample_steps:
                inputs = sampler.sample_state(boundary_probability=(0, 0, 0.8, 0.3)[sampler.attempt_count % 4])
                if inputs is None or not (run := self._interpreter.run_function(inputs, LIMITS.precondition_run_steps)):
                    continue
                failing, state = classify_run(self._interpreter, run), function.bind_arguments(list(inputs.values()))
                if failing and failing.failure.kind is not FailureKind.STEP_LIMIT:
                    runs.failing.append(state)
                    runs.panicking += [state] if run.abort_reason else []
                elif not run.abort_reason:
                    runs.passing.append(state)
                    runs.max_iteration_count = max([runs.max_iteration_count, *(v.iteration for v in run.visits)])
        return runs

    def _admits_state(self, clause: Node, state: State) -> bool:
        """An undefined clause admits the state, since excluding it is another clause's job. Raises BudgetExhausted."""
        if self._remaining_steps < 0:
            raise BudgetExhausted
        try:
            return self._interpreter.evaluate_expression(clause, state) is not False
        except StepLimitExceeded:  # the integers are large, and a clause that needs small ones bounds them
            return False
        except (Undefined, Unsupported):
            return True
        finally:
            self._remaining_steps -= 1 + LIMITS.expression_steps - self._interpreter.program.steps

    def _count_admitted(self, clause: Node, states: Sequence[State]) -> int:
        return sum(self._admits_state(clause, state) for state in states)

    def _select_best_clause(self, runs: _SampledRuns) -> Node | None:
        """Return the clause that excludes the most failing inputs for each passing input that it excludes."""
        passing, failing = runs.passing[: LIMITS.scored_passing_count], runs.failing[: LIMITS.scored_failing_count]
        scores = {}
        for clause in self._candidates:
            excluded_count = len(failing) - self._count_admitted(clause, failing)
            if excluded_count and self._is_justified(clause, runs):
                scores[clause] = excluded_count / (1 + 4 * (len(passing) - self._count_admitted(clause, passing)))
        return max(scores, key=scores.__getitem__, default=None)

    def _is_justified(self, clause: Node, runs: _SampledRuns) -> bool:
        """A false postcondition may be a bug to report, so it justifies only clauses on sizes and single integers."""
        is_simple = not clause.find("quant") and all(map(is_old_call, clause.find("call")))
        return is_simple or not all(self._admits_state(clause, state) for state in runs.panicking)

    def _weaken_clauses(self, clauses: list[Node]) -> list[Node]:
        """Drop each clause that the others make redundant, or replace it by a weaker one that also suffices."""
        for clause in clauses[::-1] + clauses:
            if clause not in clauses:
                continue
            others = [other for other in clauses if other != clause]
            runs = self._sample_runs(others, seed=len(clauses))
            for replacement in (
                [[weaker] for weaker in self._find_weaker_clauses(clause, runs)] if runs.failing else [[]]
            ):
                if not any(self._sample_runs(others + replacement, seed).failing for seed in (100, 101)):
                    clauses = others + replacement
                    break
        return sorted(clauses, key=lambda clause: (bool(clause.find("index")), self._candidates.index(clause)))

    def _find_weaker_clauses(self, clause: Node, runs: _SampledRuns) -> list[Node]:
        admitted_counts = {
            candidate: self._count_admitted(candidate, runs.passing)
            for candidate in self._candidates
            if not any(self._admits_state(candidate, state) for state in runs.failing)
            and self._is_justified(candidate, runs)
        }
        weakest = sorted(admitted_counts, key=lambda candidate: -admitted_counts[candidate])
        return [
            candidate
            for candidate in weakest[: LIMITS.weaker_precondition_count]
            if admitted_counts[candidate] > self._count_admitted(clause, runs.passing)
        ]

    def infer_clauses(self) -> list[Node] | None:
        """Return clauses that exclude every sampled failure and admit nontrivial inputs, or None if none are found."""
        clauses: list[Node] = []
        with suppress(BudgetExhausted):
            for seed in range(LIMITS.precondition_clause_count + 1):
                runs = self._sample_runs(clauses, seed)
                if not runs.failing and not clauses:
                    return []
                if not runs.failing:
                    if self._are_trivial(runs):
                        return None
                    equations = [
                        c
                        for c in self._candidates
                        if c.text == "==" and self._interpreter.check_condition(c, runs.passing)
                    ]
                    return self._weaken_clauses(list(dict.fromkeys(equations + clauses)))
                if not (best_clause := self._select_best_clause(runs)):
                    return None
                clauses.append(best_clause)
        return None

    def accepts_clauses(self, clauses: Sequence[Node]) -> bool:
        """Return whether sampled runs show that proposed `clauses` suffice, and admit the crate's calls and loops."""
        runs = self._sample_runs(clauses, seed=0)
        excludes_call = any(
            self._interpreter.check_condition(clause, self._constant_calls) is False for clause in clauses
        )
        return not excludes_call and not runs.failing and not (runs.passing and self._are_trivial(runs))

    def _are_trivial(self, runs: _SampledRuns) -> bool:
        return not runs.passing or (bool(self.summary.ranges) and runs.max_iteration_count < 2)

    def list_size_bounds(self) -> list[list[Node]]:
        """Return bounds on the iteration counts, weakest first, against overflows that small inputs cannot reach."""
        largest = min((compute_round_bound(type_name, 1) for type_name in self.summary.arithmetic_types), default=0)
        lengths = [term.length.node for term in self._target.inputs if term.is_sequence]
        sizes = dict.fromkeys([span.high for span in self.summary.ranges] or lengths)
        bounds = sorted({largest, 10 ** ((len(str(largest)) - 1) // 2), LIMITS.safe_input_size}, reverse=True)
        alternatives = (
            [
                clause
                for size in sizes
                if (clause := self._elaborate_candidate(make_binary("<=", size, make_number(bound))))
            ]
            for bound in bounds
            if 1 < bound <= largest
        )
        return list(filter(None, alternatives))
