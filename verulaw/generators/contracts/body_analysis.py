"""The branch conditions, writes, results and obligations of a body, over its parameters and loop indexes.

The analysis is unsound. A wrong term only yields a candidate that execution then falsifies.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from verulaw.analysis.call_contracts import (
    build_std_precondition,
    erase_expression,
    instantiate_preconditions,
    resolve_exec_callee,
)
from verulaw.analysis.partial_evaluation import resolve_branches
from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState, is_known
from verulaw.analysis.write_sets import compute_loop_write_set
from verulaw.generators.contracts.contract_target import ContractTarget
from verulaw.interpreter.mutants import walk_exec_nodes
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums
from verulaw.logic.formulas import (
    apply_polarity,
    build_conjunction,
    build_implication,
    get_conjuncts,
    orient_inequality,
)
from verulaw.logic.terms import (
    ARITHMETIC,
    build_quantifier,
    inline_mutable_borrows,
    is_binary,
    is_method_call,
)
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Loop, Node
from verulaw.syntax.terms import (
    build_term,
    get_bound_names,
    get_free_names,
    make_binary,
    make_name,
    make_number,
    replace_terms,
    strip_grouping,
)
from verulaw.syntax.views import Assignment, Binary, If, Index, MethodCall

_CONTROL_KINDS = ("block", "if", "match", "loop", "jump")


@dataclass(frozen=True)
class IndexRange:
    variable: str
    low: Node
    high: Node  # exclusive

    @property
    def bounds(self) -> Node:
        return build_term("$0 <= $1 < $2", self.low, self.variable, self.high)


_Counter = tuple[str, Node, IndexRange]  # a loop's variable, its value in terms of an index, and that index's range


@dataclass(frozen=True)
class PathCondition:
    """The conditions under which a node is reached. Guards that cannot be stated are omitted."""

    ranges: tuple[IndexRange, ...] = ()
    guards: tuple[Node, ...] = ()

    def add_guard(self, condition: Node) -> "PathCondition":
        return replace(self, guards=(*self.guards, condition))

    def _build_quantifier(self, keyword: str, body: Node) -> Node:
        variables = {span.variable: types.INT for span in self.ranges}
        return build_quantifier(keyword, variables, body) if variables else body

    def build_forall(self, claim: Node) -> Node:
        return self._build_quantifier(
            "forall", build_implication([*(span.bounds for span in self.ranges), *self.guards], claim)
        )

    def build_exists(self, claim: Node) -> Node:
        return self._build_quantifier(
            "exists", build_conjunction([*(span.bounds for span in self.ranges), *self.guards, claim])
        )


@dataclass
class BodySummary:
    branch_conditions: list[tuple[PathCondition, Node]] = field(default_factory=list)
    writes: list[tuple[PathCondition, Node, Node]] = field(default_factory=list)  # a place expression and its value
    pushes: list[tuple[PathCondition, Node]] = field(default_factory=list)
    results: list[tuple[PathCondition, Node]] = field(default_factory=list)  # those outside loops
    obligations: list[tuple[PathCondition, Node]] = field(default_factory=list)  # for operations not to fail
    exit_invariants: list[Node] = field(default_factory=list)  # the user's invariants at the end of their loops
    ranges: list[IndexRange] = field(default_factory=list)
    arithmetic_types: set[str] = field(default_factory=set)  # the types in which it adds or multiplies
    has_accumulator: bool = False  # whether a loop adds to or multiplies a value from its earlier iterations


def has_literal_index(place: Node) -> bool:
    return place.kind == "index" and Index(place).index.kind == "lit"


class _BodyExecutor(SymbolicExecutor):
    """Executes one iteration of each loop at a symbolic index, and records every operation in `summary`."""

    def __init__(self, target: ContractTarget) -> None:
        super().__init__(target)
        self._target, self.summary = target, BodySummary()
        self._ranges: list[IndexRange] = []  # of the enclosing loops
        self._recorded_spans: set[tuple[int, int]] = set()
        targets = (Assignment(assignment).target for assignment in target.function.body.find("assign"))
        self._assigned_variables = {variable for variable in targets if variable.kind == "name"}

    def execute_block(self, statements: Sequence[Node], initial_states: Iterable[SymbolicState]) -> list[SymbolicState]:
        """The paths are merged before each statement, so that an operation is recorded once."""
        states = super().execute_block((), initial_states)
        for statement in filter(_is_executable, inline_mutable_borrows(statements)):
            running = [state for state in states if not state.jump]
            while len(running) > 1:
                running = self._merge_nearest_states(running)
            ends = super().execute_block([statement], running)
            if self._ranges and any(end.jump in ("break", "return") for end in ends):  # an exit selects no iterations
                ends = [replace(end, conditions=running[0].conditions) for end in ends]
            states = [state for state in states if state.jump] + ends
        return states

    def build_path(self, state: SymbolicState) -> PathCondition:
        scope = {**self._target.scopes.parameters} | {span.variable: types.INT for span in self._ranges}
        guards = map(self._target.wrap_old, state.known_conditions)
        stated = (guard for guard in guards if self._target.elaborator.elaborate_term(guard, scope))
        return PathCondition(tuple(self._ranges), tuple(stated))

    def _havoc_places(self, places: Iterable[Node], state: SymbolicState) -> SymbolicState:
        """A collection or a field is assumed to have its value on entry, or that of the parameter that it copies."""
        for place in places:
            if place in self._assigned_variables:
                state = super()._havoc_places([place], state)
            elif state.store.get(place, NONE).text not in self._target.scopes.parameters:
                state = replace(state, store={key: v for key, v in state.store.items() if place not in key.walk()})
        return state

    def _evaluate_pure(self, expression: Node, state: SymbolicState, scope: Scope) -> Node:
        """Accessors are not inlined, since a contract may be unable to name their fields."""
        term = resolve_branches(state.evaluate_term(erase_expression(self._target, expression, scope)))
        return term if term.size <= LIMITS.contract_term_size else self._make_unknown()

    def _evaluate_code(self, expression: Node, state: SymbolicState, scope: Scope) -> Node:
        return self._target.wrap_old(self._evaluate_pure(expression, state, scope))

    def _execute_expression(self, expression: Node, state: SymbolicState, scope: Scope) -> list[SymbolicState]:
        if not _is_executable(expression):
            return [state]
        if expression.kind == "loop":
            return [self._execute_loop(Loop(expression), state, scope)]
        if expression.kind == "if":
            self._record_branch(If(expression).condition, state, scope)
        elif expression.kind not in _CONTROL_KINDS:
            self._record_operations(expression, state, scope)
        return super()._execute_expression(expression, state, scope)

    def _execute_loop(self, loop: Loop, entry: SymbolicState, scope: Scope) -> SymbolicState:
        target, depth = self._target, len(self._ranges)
        written = compute_loop_write_set(target, loop)
        state = after = replace(self._havoc_places(written, entry), value=NONE)
        index = target.index_names[min(depth, len(target.index_names) - 1)]
        find_counter = self._find_for_counter if loop.keyword == "for" else self._find_while_counter
        if counter := find_counter(loop, index, entry, scope):
            variable, value, span = counter
            state = self._assign_value(make_name(variable), value, state)
            self._ranges.append(span)
            self.summary.ranges.append(span)
            constants = {p: target.wrap_old(v) for p, v in entry.store.items() if p not in written and v.kind != "call"}
            exit_values = constants | {make_name(variable): span.high}
            self.summary.exit_invariants += [
                replace_terms(target.elaborator.erase_coercions(c, target.scopes.get_scope_at(c.start)), exit_values)
                for c in loop.get_clauses("invariant")
            ]
        self._record_operations(loop.head, state, scope)
        for condition in get_conjuncts(strip_grouping(loop.head))[1:]:
            self._record_branch(condition, state, scope)
        self._execute_expression(loop.body, state, scope)
        del self._ranges[depth:]
        return after

    def _find_for_counter(self, loop: Loop, index: str, entry: SymbolicState, scope: Scope) -> _Counter | None:
        iterable, variables = strip_grouping(loop.head), get_bound_names(loop.pattern)
        while is_method_call(iterable, "iter", "rev", "into_iter", "chars"):
            iterable = MethodCall(iterable).receiver
        if len(variables) != 1 or not all(iterable.children):
            return None
        if iterable.kind == "range":
            low, high = (self._evaluate_code(bound, entry, scope) for bound in iterable.children)
            return variables[0], make_name(index), IndexRange(index, low, add_constant(high, iterable.text == "..="))
        items = self._evaluate_code(iterable, entry, scope)
        span = IndexRange(index, make_number(0), build_term("$0.len()", items))
        return variables[0], build_term("$0[$1]", items, index), span

    def _find_while_counter(self, loop: Loop, index: str, entry: SymbolicState, scope: Scope) -> _Counter | None:
        modified = {place.text for place in self._assigned_variables & {*compute_loop_write_set(self._target, loop)}}
        guard = self._target.elaborator.erase_coercions(loop.head, scope) if loop.head else NONE
        for condition in map(orient_inequality, get_conjuncts(guard)):
            if not is_binary(condition, "<", "<=", "!="):
                continue
            left, right, is_inclusive = Binary(condition).left, Binary(condition).right, condition.text == "<="
            if is_binary(left, "+"):
                left, right = Binary(left).left, simplify_sums(make_binary("-", right, Binary(left).right))
            for counter, bound in ((left, right), (right, left)):
                if counter.kind == "name" and counter.text in modified and get_free_names(bound).isdisjoint(modified):
                    start, end = (self._target.wrap_old(entry.evaluate_term(term)) for term in (counter, bound))
                    if counter is left:
                        return counter.text, make_name(index), IndexRange(index, start, add_constant(end, is_inclusive))
                    span = IndexRange(index, end, add_constant(start, is_inclusive))
                    return counter.text, add_constant(make_name(index), 1 - is_inclusive), span
        return None

    def _record_branch(self, condition: Node, state: SymbolicState, scope: Scope) -> None:
        if condition.kind != "iflet":
            value = self._evaluate_code(condition, state, scope)
            self.summary.branch_conditions.append((self.build_path(state), value))

    def _record_operations(self, node: Node, state: SymbolicState, scope: Scope) -> None:
        """Record `node` and its operands, unless they were recorded as operands of an enclosing expression."""
        if node.kind in _CONTROL_KINDS:
            self._execute_expression(node, state, scope)
        elif node.start >= 0 and (node.start, node.end) not in self._recorded_spans and _is_executable(node):
            self._recorded_spans.add((node.start, node.end))
            operand_state = state
            for operand in node.children:
                self._record_operations(operand, operand_state, scope)
                if is_binary(node, "&&", "||"):
                    value = self._evaluate_pure(operand, state, scope)
                    operand_state = state.add_condition(apply_polarity(value, node.text == "&&"))
            for obligation in self._iter_obligations(node, state, scope):
                self.summary.obligations.append((self.build_path(state), obligation))
            self._record_effects(node, state, scope)

    def _iter_obligations(self, node: Node, state: SymbolicState, scope: Scope) -> Iterator[Node]:
        target, evaluate = self._target, partial(self._evaluate_code, state=state, scope=scope)
        match node:
            case Node("binary" | "assign", text, (left, right)) if text.removesuffix("=") in ARITHMETIC:
                type_ = types.strip_references(target.scopes.infer_type(make_binary(text[0], left, right), scope))
                yield from self._list_arithmetic_obligations(text[0], evaluate(left), evaluate(right), type_)
            case Node("index", _, (items, index)):
                yield build_term("$0 < $1", evaluate(index), evaluate(Node("method", "len", (items,))))
            case Node("method") if precondition := build_std_precondition(target, node, scope):
                yield from get_conjuncts(evaluate(precondition))
        if resolve_exec_callee(target, node, scope) is not target.function:
            yield from (target.wrap_old(state.evaluate_term(c)) for c in instantiate_preconditions(target, node, scope))

    def _list_arithmetic_obligations(self, symbol: str, left: Node, right: Node, type_: Node) -> list[Node]:
        if symbol in "/%":
            return [build_term("$0 != 0", right)]
        if not types.get_integer_bounds(type_):
            return []
        is_signed = type_.text.startswith("i")
        if symbol == "-" and not is_signed:
            return [make_binary("<=", right, left)]
        self.summary.arithmetic_types.add(type_.text)
        is_loop_carried = bool(self._ranges) and (not (left.children or is_known(left)) or has_literal_index(left))
        self.summary.has_accumulator |= is_loop_carried and (right.kind != "lit" or type_ != types.USIZE)
        value = make_binary(symbol, left, right)
        lower_bounds = [make_binary("<=", make_name(f"{type_.text}::MIN"), value)] if is_signed else []
        bounds = [*lower_bounds, make_binary("<=", value, make_name(f"{type_.text}::MAX"))]
        return [*bounds, build_conjunction(bounds)]

    def _record_effects(self, node: Node, state: SymbolicState, scope: Scope) -> None:
        evaluate = partial(self._evaluate_code, state=state, scope=scope)

        def evaluate_place(place: Node) -> Node:
            if place.kind == "index":
                return build_term("$0[$1]", evaluate_place(Index(place).operand), evaluate(Index(place).index))
            return self._target.elaborator.erase_coercions(place, scope)

        match node:
            case Node("assign", text, (place, operand)):
                value = evaluate(operand) if text == "=" else evaluate(make_binary(text[:-1], place, operand))
                self.summary.writes.append((self.build_path(state), evaluate_place(place), value))
            case Node("method", "set", (items, index, operand)):
                place = evaluate_place(Node("index", "", (items, index)))
                self.summary.writes.append((self.build_path(state), place, evaluate(operand)))
            case Node("method", "push", (_, operand)):
                self.summary.pushes.append((self.build_path(state), evaluate(operand)))


def _is_executable(node: Node) -> bool:
    return any(walk_exec_nodes(node))


def analyse_body(target: ContractTarget) -> BodySummary:
    executor = _BodyExecutor(target)
    for end in executor.execute_block(target.function.body.children, [SymbolicState()]):
        if target.result_type and end.value:
            executor.summary.results.append((executor.build_path(end), target.wrap_old(end.value)))
    return executor.summary
