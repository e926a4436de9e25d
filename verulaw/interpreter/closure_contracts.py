"""Closures that satisfy a precondition of the form `forall|x, y| f.ensures((x,), y) ==> claim`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from random import Random

from verulaw.interpreter.constraint_local_search import LocalSearchSolver
from verulaw.interpreter.errors import Unsupported
from verulaw.interpreter.quantifier_bounds import split_conjuncts, strip_wrappers
from verulaw.interpreter.values import FunctionValue, State, Value, check_type
from verulaw.logic.formulas import build_implication, split_implication
from verulaw.logic.terms import get_arguments, get_bound_types, get_callee_name
from verulaw.syntax import Node
from verulaw.syntax.views import Quantifier


@dataclass(frozen=True)
class ClosureContract:
    closure_name: str
    parameter_names: list[str]
    result_name: str
    result_type: Node
    claim: Node

    def implement_closure(self, solver: LocalSearchSolver, state: State) -> FunctionValue:
        """Return the closure of `state`, with each result changed so that `claim` holds."""
        closure = check_type(state[self.closure_name], FunctionValue)

        @cache
        def compute_result(*arguments: Value) -> Value:
            instance = state | dict(zip(self.parameter_names, arguments, strict=False))
            instance[self.result_name] = closure(*arguments)
            parameters = replace(solver.parameters, random=Random(0))
            result_solver = LocalSearchSolver(solver.compiler, {self.result_name: self.result_type}, parameters)
            result_solver.satisfy_condition(self.claim, True, instance)
            if not result_solver.evaluate_term(self.claim, instance):
                raise Unsupported(f"no result of `{self.closure_name}` was found")
            return instance[self.result_name]

        return FunctionValue(compute_result)


def extract_closure_contracts(conditions: Sequence[Node]) -> tuple[list[Node], list[ClosureContract]]:
    """Return the conjuncts of `conditions` that are not about the results of closures, and the contracts."""
    contracts = {part: _parse_contract(part) for condition in conditions for part in split_conjuncts(condition)}
    if not any(contracts.values()):
        return list(conditions), []
    return [part for part, contract in contracts.items() if not contract], list(filter(None, contracts.values()))


def _parse_contract(condition: Node) -> ClosureContract | None:
    if (condition.kind, condition.text) != ("quant", "forall"):
        return None
    premises, conclusion = split_implication(strip_wrappers(Quantifier(condition).body))
    for premise in premises:
        call = strip_wrappers(premise)
        if call.kind in ("call", "method") and get_callee_name(call) in ("ensures", "call_ensures"):
            match list(map(strip_wrappers, get_arguments(call))), get_bound_types(condition):
                case [Node("name", closure), Node("tuple", _, inputs), Node("name", result)], types if result in types:
                    claim = build_implication((other for other in premises if other is not premise), conclusion)
                    names = [strip_wrappers(variable).text for variable in inputs]
                    return ClosureContract(closure, names, result, types[result], claim)
    return None
