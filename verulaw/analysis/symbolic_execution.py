"""Symbolic execution: the paths through a block, each with its path condition and its store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, pairwise, takewhile

from verulaw.analysis.accessors import inline_accessors
from verulaw.analysis.call_contracts import erase_expression, instantiate_preconditions, resolve_exec_callee
from verulaw.analysis.call_effects import STD_EFFECTS, get_result_cases, summarise_call
from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.partial_evaluation import reduce_reads, resolve_branches
from verulaw.analysis.write_sets import compute_loop_write_set, find_borrowed_places, get_written_place
from verulaw.limits import LIMITS
from verulaw.logic.formulas import FALSE, TRUE, build_conjunction, get_conjuncts, negate_formula
from verulaw.logic.terms import build_if, get_arguments, inline_mutable_borrows, is_old_call
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Function, Loop, Node
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, make_name
from verulaw.syntax.terms import replace_terms as replace_terms
from verulaw.syntax.views import Arm, FieldInit, IfLet


@dataclass(frozen=True)
class SymbolicState:
    """The end of one path. Terms are erased and refer to the path's initial state; a name such as `?3` is unknown."""

    store: Mapping[Node, Node] = field(default_factory=dict)
    conditions: tuple[Node, ...] = ()
    jump: str = ""  # `break`, `continue` or `return`; empty if the path falls through
    value: Node = NONE  # of the last expression, or the returned value
    obligations: tuple[Node, ...] = ()  # the preconditions of the crate's functions that the path calls

    @property
    def continues_loop(self) -> bool:
        """Whether a path through a loop body reaches the loop head again."""
        return self.jump in ("", "continue")

    @property
    def known_conditions(self) -> list[Node]:
        return list(filter(is_known, self.conditions))

    def evaluate_term(self, term: Node) -> Node:
        """Return the value of `term` in this state. For a formula, that is its weakest precondition along the path."""
        if not self.store:
            return term
        old_calls = {node: node for node in term.walk() if is_old_call(node)}
        return reduce_reads(replace_terms(term, {**self.store, **old_calls}))

    def add_condition(self, condition: Node) -> "SymbolicState":
        return replace(self, conditions=self.conditions + tuple(get_conjuncts(condition)))


def is_known(term: Node) -> bool:
    """Return whether `term` contains no unknown value."""
    return not any(variable.startswith("?") for variable in get_free_names(term))


class SymbolicExecutor:
    def __init__(self, context: FunctionContext, skip_loops: bool = False) -> None:
        """A loop havocs its write set; with `skip_loops` it has no effect."""
        self._context = context
        self._skip_loops = skip_loops
        self._unknown_ids = count()

    def execute_block(self, statements: Sequence[Node], initial_states: Iterable[SymbolicState]) -> list[SymbolicState]:
        """Return the final states. Paths beyond `LIMITS.max_paths` are merged with their nearest neighbours."""
        states = [state if state.jump else replace(state, value=NONE) for state in initial_states]
        for statement in inline_mutable_borrows(statements):
            scope = self._context.scopes.get_scope_at(statement.start)
            states = [end for state in states for end in self._execute_statement(statement, state, scope)]
            while len(states) > LIMITS.max_paths:
                states = self._merge_nearest_states(states)
        return states

    def execute_while_let(self, loop: Loop) -> list[SymbolicState]:
        """Return the paths through one iteration of a `while let` loop, which breaks if its pattern does not match."""
        scope, exit_branch = self._context.scopes.get_scope_at(loop.node.start), Node("jump", "break", (NONE, NONE))
        return self._execute_if(loop.head, loop.body, exit_branch, SymbolicState(), scope)

    def _merge_nearest_states(self, states: list[SymbolicState]) -> list[SymbolicState]:
        """Replace the two states with the same jump that branched last by one whose values are conditionals."""
        groups = [
            [state for state in states if state.jump == jump] for jump in dict.fromkeys(state.jump for state in states)
        ]
        pairs = [pair for group in groups for pair in pairwise(group)]
        first, second = max(reversed(pairs), key=lambda pair: len(_get_common_conditions(*pair)))
        common = _get_common_conditions(first, second)
        test = build_conjunction(first.conditions[len(common) :])

        def merge_values(left: Node, right: Node) -> Node:
            value = left if left == right else build_if(test, left, right)
            is_tracked = left == right or (left and right and value.size <= LIMITS.max_symbolic_value_size)
            return value if is_tracked else self._make_unknown()

        store = {
            place: merge_values(first.store.get(place, place), second.store.get(place, place))
            for place in (*first.store, *second.store)
        }
        merged = SymbolicState(store, common, first.jump, merge_values(first.value, second.value), first.obligations)
        return [merged if state is first else state for state in states if state is not second]

    def bind_pattern(self, pattern: Node, value: Node, state: SymbolicState) -> SymbolicState:
        match pattern:
            case Node("bind", variable):
                return self._assign_value(make_name(variable), value, state)
            case Node("modified" | "paren", _, (inner,)):
                return self.bind_pattern(inner, value, state)
            case Node("tuple", _, elements):
                for index, element in enumerate(elements):
                    state = self.bind_pattern(element, reduce_reads(Node("field", str(index), (value,))), state)
                return state
            case Node("variant" | "record", path, parts):
                variant = path.rpartition("::")[2]
                is_struct = bool(self._context.symbol_table.find_definition("datatype", path))
                for index, part in enumerate(parts):
                    is_named = part.kind == "init"
                    name, inner = (part.text, FieldInit(part).value) if is_named else (str(index), part)
                    component = (
                        Node("field", name, (value,)) if is_struct else Node("arrow", f"{variant}_{name}", (value,))
                    )
                    state = self.bind_pattern(inner, resolve_branches(component), state)
                return state
        return self._havoc_places(map(make_name, get_bound_names(pattern)), state)

    def _make_unknown(self) -> Node:
        return make_name(f"?{next(self._unknown_ids)}")

    def _execute_statement(self, statement: Node, state: SymbolicState, scope: Scope) -> list[SymbolicState]:
        if state.jump:
            return [state]
        match statement:
            case Node("attributed", _, (*_, inner)):
                return self._execute_statement(inner, state, scope)
            case Node("let", _, (pattern, _, value, else_branch)) if else_branch:
                return self._execute_if(Node("iflet", "", (pattern, value)), Node("block"), else_branch, state, scope)
            case Node("let", _, (pattern, _, value, _)):
                ends = (
                    self._execute_expression(value, state, scope)
                    if value
                    else [replace(state, value=self._make_unknown())]
                )
                return [
                    end if end.jump else replace(self.bind_pattern(pattern, end.value, end), value=NONE) for end in ends
                ]
            case Node("stmt", semicolon, (expression,)):
                ends = self._execute_expression(expression, state, scope)
                return [replace(end, value=NONE) if semicolon and not end.jump else end for end in ends]
        return [state]

    def _assign_value(self, target: Node, value: Node, state: SymbolicState) -> SymbolicState:
        match target:
            case Node("index", _, (sequence, index)):
                updated = build_term(
                    "$0.update($1, $2)", state.evaluate_term(sequence), state.evaluate_term(index), value
                )
                return self._assign_value(sequence, updated, state)
            case Node("tuple", _, elements):
                for position, element in enumerate(elements):
                    state = self._assign_value(element, reduce_reads(Node("field", str(position), (value,))), state)
                return state
        place = get_written_place(target)
        is_tracked = value and place == target and value.size <= LIMITS.max_symbolic_value_size
        unaffected = {other: stored for other, stored in state.store.items() if place not in other.walk()}
        return replace(state, store={**unaffected, place: value if is_tracked else self._make_unknown()})

    def _havoc_places(self, places: Iterable[Node], state: SymbolicState) -> SymbolicState:
        for place in places:
            state = self._assign_value(place, self._make_unknown(), state)
        return state

    def _evaluate_pure(self, expression: Node, state: SymbolicState, scope: Scope) -> Node:
        term = inline_accessors(self._context, erase_expression(self._context, expression, scope), scope)
        return resolve_branches(state.evaluate_term(term))

    def _execute_expression(self, expression: Node, state: SymbolicState, scope: Scope) -> list[SymbolicState]:
        """Return the states after `expression`, each with the expression's value."""
        context = self._context
        match expression:
            case Node("paren" | "attributed", _, (*_, inner)):
                return self._execute_expression(inner, state, scope)
            case Node("block", _, statements):
                return self.execute_block(statements, [state])
            case Node("if", _, (condition, then_branch, else_branch)):
                return self._execute_if(condition, then_branch, else_branch, state, scope)
            case Node("match", _, (scrutinee, *arms)):
                starts = self._execute_expression(scrutinee, state, scope)
                return [end for start in starts for end in self._execute_match(map(Arm, arms), start)]
            case Node("loop"):
                written = () if self._skip_loops else compute_loop_write_set(context, Loop(expression))
                return [self._havoc_places(written, state)]
            case Node("jump", keyword, (_, value)):
                ends = self._execute_expression(value, state, scope) if value else [replace(state, value=NONE)]
                return [replace(end, jump=end.jump or keyword) for end in ends]
            case Node("assign", operator, (target, value)):
                place = context.elaborator.erase_coercions(target, scope)
                assigned = value if operator == "=" else Node("binary", operator[:-1], (target, value))
                ends = self._execute_expression(assigned, state, scope)
                return [end if end.jump else self._assign_value(place, end.value, end) for end in ends]
            case Node("try", _, (inner,)):
                return [
                    end for start in self._execute_expression(inner, state, scope) for end in self._execute_try(start)
                ]
            case Node("assert" | "assert_all"):
                return [state]
            case Node("unary", "!", (inner,)) | Node("method", "unwrap" | "is_some" | "is_none", (inner,)):
                ends = self._execute_expression(inner, state, scope)
                return [
                    end if end.jump else replace(end, value=resolve_branches(expression.with_children([end.value])))
                    for end in ends
                ]
            case Node("call" | "method"):
                state = self._add_obligations(expression, state, scope)
                if ends := self._execute_call(expression, state, scope):
                    return ends
        calls = expression.find("call", "method")
        borrowed = [place for call in calls for place in find_borrowed_places(context, call, scope)]
        value = self._make_unknown() if borrowed else self._evaluate_pure(expression, state, scope)
        return [replace(self._havoc_places(borrowed, state), value=value)]

    def _add_obligations(self, call: Node, state: SymbolicState, scope: Scope) -> SymbolicState:
        preconditions = instantiate_preconditions(self._context, call, scope)
        return replace(state, obligations=(*state.obligations, *map(state.evaluate_term, preconditions)))

    def _execute_call(self, call: Node, state: SymbolicState, scope: Scope) -> list[SymbolicState]:
        """Return the states after a call that borrows mutably or may fail; none if it has no model."""
        context = self._context
        borrowed = find_borrowed_places(context, call, scope)
        if function := resolve_exec_callee(context, call, scope):
            is_defined = not borrowed and erase_expression(context, call, scope).kind != call.kind
            if borrowed or (get_result_cases(context, function) and not is_defined):
                return self._apply_contract(function, call, borrowed, state, scope)
        elif borrowed and call.kind == "method":
            return self._update_collection(call, state, scope)
        return []

    def _apply_contract(
        self, function: Function, call: Node, borrowed: list[Node], state: SymbolicState, scope: Scope
    ) -> list[SymbolicState]:
        arguments = [erase_expression(self._context, argument, scope) for argument in get_arguments(call)]
        havocked, ends = self._havoc_places(borrowed, state), []
        inline = partial(inline_accessors, self._context, scope=scope)
        for outcome in summarise_call(self._context, function, arguments, borrowed, self._make_unknown()):
            observed = {inline(term): state.evaluate_term(inline(new)) for term, new in outcome.observations.items()}
            end = replace(
                havocked, store=dict(havocked.store) | observed, value=state.evaluate_term(inline(outcome.result))
            )
            ends.append(end.add_condition(state.evaluate_term(inline(build_conjunction(outcome.conditions)))))
        return ends

    def _update_collection(self, call: Node, state: SymbolicState, scope: Scope) -> list[SymbolicState]:
        terms, (receiver, *arguments) = self._context.elaborator, call.children
        view_type = types.get_type_name(types.get_standard_view_type(terms.infer_type(receiver, scope)))
        if not (effect := STD_EFFECTS.get((view_type, call.text, len(arguments)))):
            return []
        place = terms.erase_coercions(receiver, scope)
        view = Node("view", "", (place,)) if view_type in ("Set", "Map") else place
        leading_values = [self._evaluate_pure(argument, state, scope) for argument in arguments[:-1]]

        def store_update(end: SymbolicState) -> SymbolicState:
            operands = (end.evaluate_term(view), *leading_values, end.value)
            updated, result = (build_term(form, *operands) if form else self._make_unknown() for form in effect)
            if view == place:
                return replace(self._assign_value(place, updated, end), value=result)
            havocked = self._havoc_places([get_written_place(place)], end)
            return replace(havocked, store={**havocked.store, view: updated}, value=result)

        ends = self._execute_expression(arguments[-1], state, scope) if arguments else [state]
        return [end if end.jump else store_update(end) for end in ends]

    def _execute_try(self, state: SymbolicState) -> list[SymbolicState]:
        """Apply `?` to the value of `state`."""
        if state.jump:
            return [state]
        is_option = "None" in get_result_cases(self._context, self._context.function)
        variant, error = ("Some", "None") if is_option else ("Ok", "Err($0->Err_0)")
        test = resolve_branches(Node("is", f"is {variant}", (state.value,)))
        payload = resolve_branches(Node("arrow", f"{variant}_0", (state.value,)))
        success = replace(state.add_condition(test), value=payload)
        returned = resolve_branches(build_term(error, state.value))
        failure = replace(state.add_condition(negate_formula(test)), jump="return", value=returned)
        return [end for end in (success, failure) if FALSE not in end.conditions]

    def _execute_if(
        self, condition: Node, then_branch: Node, else_branch: Node, state: SymbolicState, scope: Scope
    ) -> list[SymbolicState]:
        pattern = IfLet(condition).pattern if condition.kind == "iflet" else NONE
        ends: list[SymbolicState] = []
        for start in self._execute_expression(IfLet(condition).operand if pattern else condition, state, scope):
            if start.jump:
                ends.append(start)
                continue
            test = build_pattern_test(pattern, start.value) if pattern else start.value or self._make_unknown()
            if test != FALSE and negate_formula(test) not in start.conditions:
                then_state = self.bind_pattern(pattern, start.value, start) if pattern else start
                ends += self._execute_expression(then_branch, then_state.add_condition(test), scope)
            if test != TRUE and test not in start.conditions:
                else_state = replace(start.add_condition(negate_formula(test)), value=NONE)
                ends += self._execute_expression(else_branch, else_state, scope) if else_branch else [else_state]
        return ends

    def _execute_match(self, arms: Iterable[Arm], state: SymbolicState) -> list[SymbolicState]:
        """Match the value of `state` against `arms`."""
        if state.jump:
            return [state]
        value, ends = state.value, list[SymbolicState]()
        for arm in arms:
            test, scope = build_pattern_test(arm.pattern, value), self._context.scopes.get_scope_at(arm.body.start)
            is_new = test not in state.conditions
            arm_state = self.bind_pattern(arm.pattern, value, state.add_condition(test) if is_new else state)
            if arm.guard:
                arm_state = arm_state.add_condition(self._evaluate_pure(arm.guard, arm_state, scope))
            else:
                state = state.add_condition(negate_formula(test))
            if FALSE not in arm_state.conditions:
                ends += self._execute_expression(arm.body, arm_state, scope)
        return ends


def _get_common_conditions(first: SymbolicState, second: SymbolicState) -> tuple[Node, ...]:
    pairs = zip(first.conditions, second.conditions, strict=False)
    return tuple(condition for condition, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def build_pattern_test(pattern: Node, value: Node) -> Node:
    if pattern.kind == "lit":
        return build_term("$0 == $1", value, pattern)
    if pattern.kind in ("variant", "record"):
        test = resolve_branches(Node("is", f"is {pattern.text.rpartition('::')[2]}", (value,)))
        is_refutable = any(part.find("variant", "record", "lit") for part in pattern.children)
        return Node("matches", "", (value, pattern)) if is_refutable and test != FALSE else test
    return TRUE if pattern.kind in ("wild", "bind") else Node("matches", "", (value, pattern))
