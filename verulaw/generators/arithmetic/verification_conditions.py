"""The verification conditions of an exec function, by the loop-free region whose initial state they are about.

A region starts at the function's entry, at a loop head or after a loop. All terms are erased.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from verulaw.analysis.call_contracts import instantiate_preconditions
from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState, is_known
from verulaw.analysis.weakest_preconditions import compute_continuations, propagate_postcondition
from verulaw.generators.invariants.goals import erase_clauses, unfold_definitions
from verulaw.generators.invariants.hints.placement import find_loop_statement
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.hypotheses import remove_redundant_old
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.generators.tactics.obligations import ObligationExtractor
from verulaw.logic.bit_operations import SHIFTS, cast_to_word
from verulaw.logic.formulas import TRUE, get_conjuncts, negate_formula, split_clauses, split_implication
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import build_cast, is_binary, remove_old
from verulaw.proof.annotation import AnnotationKind
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, make_name
from verulaw.syntax.views import Binary

_LOOP_JUMP = "loop"  # ends a path at the next loop


@dataclass(frozen=True)
class Condition:
    premises: tuple[Node, ...]
    claim: Node
    clause: Node = NONE  # the invariant whose entry or preservation it is part of

    def rewrite_terms(self, rewrite: Callable[[Node], Node]) -> "Condition":
        return Condition(tuple(map(rewrite, self.premises)), rewrite(self.claim), self.clause)


@dataclass
class Region:
    point: InsertionPoint
    scope: Scope
    elaborate: Callable[[Node, Node, Scope], Node | None]  # a term, its expected type and additional variables
    hypotheses: list[Node]  # the preconditions, or the proved candidates and the value of the guard
    conditions: list[Condition]
    conjectures: list[Node] = field(default_factory=list)  # the unproved candidates
    loop: LoopContext | None = None  # that it is in or follows


def collect_regions(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Region]:
    yield _build_entry_region(context, loops)
    for loop in loops:
        yield from (build_head_region(loop, loops), build_exit_region(loop, loops))


def _build_entry_region(context: RuleContext, loops: Sequence[LoopContext]) -> Region:
    body, scope, executor = context.function.body, context.scopes.parameters, _ConditionCollector(context, loops)
    for state in executor.execute_block(body.children, [SymbolicState()]):
        executor.require_postconditions(state)

    def rewrite_at_entry(term: Node) -> Node:
        return context.replace_parameter_copies(term).rewrite(remove_old)

    def elaborate_term(term: Node, type_: Node, variables: Scope) -> Node | None:
        return context.elaborator.elaborate_term(term, {**scope, **variables}, type_)

    requires = _unfold_formulas(
        context, map(rewrite_at_entry, erase_clauses(context, context.contract.requires)), scope
    )
    conditions = [condition.rewrite_terms(rewrite_at_entry) for condition in executor.conditions]
    return Region(InsertionPoint.at_start(body), scope, elaborate_term, requires, conditions)


def build_head_region(loop: LoopContext, loops: Sequence[LoopContext]) -> Region:
    """Return the region of one iteration, which includes the evaluation of the guard for the next."""
    executor = _ConditionCollector(loop.context, loops)
    for state in loop.execute_body(executor):
        executor.require_iteration_end(loop, state)
    bounds = [build_term("$0 <= $1", loop.get_entry_value(loop.index) or 0, loop.index)] if loop.iterator_name else []
    point = InsertionPoint.at_start(loop.syntax.body)
    return _build_loop_region(loop, point, [loop.guard, *bounds], list(executor.conditions))


def build_exit_region(loop: LoopContext, loops: Sequence[LoopContext]) -> Region:
    executor = _ConditionCollector(loop.context, loops)
    continuations = compute_continuations(loop.context, loop.node, executor)
    for outer in loop.outer_loops[-1:]:
        for state in continuations.to_loop_head:
            executor.require_iteration_end(outer, outer.advance_index(state))
    for state in continuations.to_function_exit:
        if state.jump or not loop.outer_loops:
            executor.require_postconditions(state)
    point = InsertionPoint.at_node(AnnotationKind.AFTER, find_loop_statement(loop))
    exits = loop.exit_candidates if loop.has_break else [] if loop.iterator_name else [negate_formula(loop.guard)]
    region = _build_loop_region(loop, point, exits, list(executor.conditions))
    if loop.iterator_name and not loop.has_break:
        at_limit = SymbolicState({loop.index: Binary(loop.guard).right}).evaluate_term
        region.hypotheses, region.conjectures = (
            list(map(at_limit, f)) for f in (region.hypotheses, region.conjectures)
        )
    simplify = partial(remove_redundant_old, loop.context, point=point)
    region.conditions = [condition.rewrite_terms(simplify) for condition in region.conditions]
    region.hypotheses, region.conjectures = (list(map(simplify, f)) for f in (region.hypotheses, region.conjectures))
    hidden = {loop.index, loop.items} if loop.iterator_name else set()
    region.elaborate = lambda term, *rest: loop.elaborate_term(term, *rest) if hidden.isdisjoint(term.walk()) else None
    return region


def _build_loop_region(
    loop: LoopContext, point: InsertionPoint, facts: list[Node], conditions: list[Condition]
) -> Region:
    unfold = partial(_unfold_formulas, loop.context, scope=loop.scope)
    stated = erase_clauses(loop.context, loop.syntax.get_clauses("invariant"))
    hypotheses = unfold([*loop.proved_candidates, *stated, *facts])
    conjectures = unfold(loop.list_unproved_candidates())
    return Region(point, loop.scope, loop.elaborate_term, hypotheses, conditions, conjectures, loop)


def _unfold_formulas(context: RuleContext, formulas: Iterable[Node], scope: Scope) -> list[Node]:
    return list(dict.fromkeys(split_clauses(unfold_definitions(context, formula, scope) for formula in formulas)))


class _ConditionCollector(SymbolicExecutor):
    """Records what each path requires, and ends it at the next loop. A value keeps its outermost cast."""

    def __init__(self, context: RuleContext, loops: Sequence[LoopContext]) -> None:
        super().__init__(context)
        self._rule_context, self._loops = context, {loop.node.start: loop for loop in loops}
        self.conditions: dict[Condition, None] = {}

    def require_postconditions(self, state: SymbolicState) -> None:
        context, scopes = self._rule_context, self._context.scopes
        scope = {**scopes.parameters, **scopes.bind_pattern(context.contract.result, scopes.get_result_type())}
        postconditions = erase_clauses(context, context.contract.ensures) if state.jump in ("", "return") else ()
        for postcondition in _unfold_formulas(context, postconditions, scope):
            self._add_claim(state, propagate_postcondition(context, postcondition, state))

    def require_iteration_end(self, loop: LoopContext, state: SymbolicState) -> None:
        if state.jump == "return":
            self.require_postconditions(state)
        elif state.continues_loop:
            self._require_invariants(loop, state)

    def _require_invariants(self, loop: LoopContext, state: SymbolicState) -> None:
        stated = erase_clauses(loop.context, loop.syntax.get_clauses("invariant"))
        for clause in _unfold_formulas(loop.context, [*loop.list_unproved_candidates(), *stated], loop.scope):
            self._add_claim(state, state.evaluate_term(clause), clause)
        if loop.syntax.keyword == "while":
            self._require_safety(loop.syntax.head, state, loop.scope)

    def _add_claim(
        self, state: SymbolicState, formula: Node, clause: Node = NONE, premises: Sequence[Node] = ()
    ) -> None:
        for conjunct in get_conjuncts(formula, chains=False):
            guards, claim = split_implication(conjunct)
            if guards:
                self._add_claim(state, claim, clause, (*premises, *guards))
            elif claim != TRUE and is_known(claim):
                self.conditions[Condition((*state.known_conditions, *filter(is_known, premises)), claim, clause)] = None

    def _require_safety(self, expression: Node, state: SymbolicState, scope: Scope) -> None:
        """Require that no operation in `expression` overflows, truncates or violates a precondition."""
        if is_binary(expression, "&&", "||"):
            left, right = expression.children
            self._require_safety(left, state, scope)
            test = super()._evaluate_pure(left, state, scope)
            state = state.add_condition(test if expression.text == "&&" else negate_formula(test))
            self._require_safety(right, state, scope)
        elif expression.kind not in ("closure", "block", "arm"):
            for operand in expression.children:
                self._require_safety(operand, state, scope)
            for check in self._list_checks(expression, scope):
                self._add_claim(state, super()._evaluate_pure(check, state, scope))

    def _list_checks(self, operation: Node, scope: Scope) -> list[Node]:
        context = self._rule_context
        if operation.kind == "index" or is_binary(operation, "+", "-", "*", "/", "%"):
            return ObligationExtractor(context).extract_preconditions(operation, scope)
        if operation.kind == "cast" or is_binary(operation, *SHIFTS):
            operand, amount = operation.children
            source, target = (
                types.get_integer_bounds(context.scopes.infer_type(t, scope)) for t in (operand, operation)
            )
            if target and operation.kind != "cast":
                return [build_term("$0 < $1", amount, (target[1] - target[0]).bit_length())]
            if source and target and (source[0] < target[0] or target[1] < source[1]):
                return [build_term("$0 <= $1 <= $2", target[0], operand, target[1])]
        return _unfold_formulas(context, instantiate_preconditions(context, operation, scope), scope)

    def _evaluate_pure(self, expression: Node, state: SymbolicState, scope: Scope) -> Node:
        self._require_safety(expression, state, scope)
        value = super()._evaluate_pure(expression, state, scope)
        type_ = self._context.scopes.infer_type(expression, scope) if expression.kind == "cast" else None
        return build_cast(value, type_) if type_ and types.get_integer_bounds(type_) else value

    def _execute_expression(self, expression: Node, state: SymbolicState, scope: Scope) -> list[SymbolicState]:
        match expression:
            case Node("loop") if loop := self._loops.get(expression.start):
                starts = {variable: state.evaluate_term(value) for variable, value in loop.entry_values.items()}
                ghosts = {v: starts[v] for v in starts if v in (loop.index, loop.step_count) or is_length(v)}
                ghosts |= {make_name(name): state.evaluate_term(place) for name, place in loop.snapshots.items()}
                store = {**state.store, **ghosts}
                literals = {place: loop.infer_type(place) for place, value in store.items() if value.kind == "lit"}
                store |= {
                    p: cast_to_word(store[p], t, t)
                    for p, t in literals.items()
                    if types.is_unsigned(t) and t != types.NAT
                }
                self._require_invariants(loop, replace(state, store=store))
                return [replace(state, jump=_LOOP_JUMP)]
            case Node("assign", _, (target, _)):
                self._require_safety(target, state, scope)
            case Node("call" | "method"):
                self._require_safety(expression, state, scope)
        return super()._execute_expression(expression, state, scope)
