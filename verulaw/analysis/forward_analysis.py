"""The facts at a program point as erased terms, with the values that symbolic execution finds for the variables.

`EntryFacts.facts` keeps a fact even if a later write invalidates it. Sampled states and then Verus filter them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from verulaw.analysis.call_contracts import erase_expression, instantiate_postconditions, resolve_exec_callee
from verulaw.analysis.call_effects import get_result_cases
from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.partial_evaluation import resolve_branches
from verulaw.analysis.program_facts import Assumption, Binding, Execution, LoopSummary, PatternMatch, collect_facts
from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState, build_pattern_test, is_known
from verulaw.analysis.write_sets import compute_loop_write_set, compute_write_set, find_borrowed_places, get_root_name
from verulaw.limits import LIMITS
from verulaw.logic.formulas import build_implication, get_conjuncts, negate_formula
from verulaw.logic.patterns import build_matched_value
from verulaw.logic.terms import get_arguments, is_method_call
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, make_name
from verulaw.syntax.views import Index, Let


@dataclass
class EntryFacts:
    facts: list[Node] = field(default_factory=list)
    values: dict[Node, Node] = field(default_factory=dict)  # the current value of each place, length or element
    modified_variables: set[str] = field(default_factory=set)  # declared or written so far
    completed_loops: list[Node] = field(default_factory=list)
    enclosing_loops: list[Node] = field(default_factory=list)  # outermost first

    def invalidate_values(self, places: list[Node]) -> None:
        roots = set(map(get_root_name, places))
        self.modified_variables |= roots
        self.values = {
            term: value
            for term, value in self.values.items()
            if roots.isdisjoint(get_free_names(value))
            and not any(term in place.walk() or place in term.walk() for place in places)
        }


def compute_entry_facts(context: FunctionContext, node: Node) -> EntryFacts:
    """Return what holds when control reaches `node`, the preconditions aside."""
    entry = EntryFacts()
    for fact in collect_facts(context, node.start, node.end):
        match fact:
            case Execution(statement):
                _apply_statement(context, statement, entry)
            case Assumption(expression, is_true):
                condition = erase_expression(context, expression)
                entry.facts += get_conjuncts(condition if is_true else negate_formula(condition))
            case Binding(target, value):
                entry.facts += _instantiate_call(context, target, value)
            case PatternMatch(pattern, value):
                entry.facts += _describe_match(context, pattern, value) + _instantiate_call(context, pattern, value)
            case LoopSummary(loop, is_inside=True):
                entry.enclosing_loops.append(loop.node)
                entry.invalidate_values(compute_loop_write_set(context, loop))
    return entry


def _apply_statement(context: FunctionContext, statement: Node, entry: EntryFacts) -> None:
    entry.completed_loops += statement.find("loop")
    states = SymbolicExecutor(context).execute_block([statement], [SymbolicState()])
    states = [state for state in states if not state.jump]
    is_branching = len(states) > 1
    declared = list(map(make_name, get_bound_names(Let(statement).pattern))) if statement.kind == "let" else []
    written = compute_write_set(context, statement.start, statement.end) + declared
    previous_values = entry.values
    entry.invalidate_values(written)
    scope = context.scopes.extend_scope_by_statement(statement, context.scopes.get_scope_at(statement.start))
    for state in states:
        premises = state.known_conditions if is_branching else []
        entry.facts += [] if is_branching else state.known_conditions
        for place, value in state.store.items():
            if place in written and get_root_name(place) in scope:
                for term, term_value in derive_values(place, value, previous_values):
                    entry.facts.append(build_implication(premises, build_term("$0 == $1", term, term_value)))
                    if not is_branching:
                        entry.values[term] = term_value
                entry.facts += _describe_repeated_element(place, value)
    if is_branching and declared:
        entry.facts.append(build_term("$0 == $1", declared[-1], erase_expression(context, Let(statement).value)))


def derive_values(place: Node, value: Node, previous: Mapping[Node, Node]) -> Iterator[tuple[Node, Node]]:
    """Yield the terms whose value is known after `place = value`, given the `previous` values, with that value."""
    length = build_term("$0.len()", place)
    match value:
        case Node("method", "update", (_, index, element)) if is_known(element):
            yield from ((term, stored) for term, stored in previous.items() if place in term.children)
            yield build_term("$0[$1]", place, index), element
        case Node("method", "push", (_, element)) if length in previous:
            reads = (term for term in previous if term.kind == "index" and Index(term).operand == place)
            yield from ((read, previous[read]) for read in reads)
            yield length, SymbolicState({length: previous[length]}).evaluate_term(build_term("$0 + 1", length))
            if is_known(element):
                yield build_term("$0[$1]", place, previous[length]), element
        case Node("repeat", _, (_, size)) | Node("macro", "vec", (Node("repeat", _, (_, size)),)):
            yield length, size
        case Node("macro", "vec", (Node("array", _, elements),)) | Node("array", _, elements):
            yield length, build_term("$0", len(elements))
            for offset, element in enumerate(elements[: LIMITS.max_known_elements]):
                yield build_term("$0[$1]", place, offset), element
        case Node("call", _, (Node("name", path), *_)) if path.endswith(("::new", "::with_capacity")):
            yield length, build_term("0")
        case _ if is_known(value) and place not in value.walk():
            yield place, value
        case _ if is_known(value) and place in previous:
            yield place, SymbolicState({place: previous[place]}).evaluate_term(value)


def _describe_repeated_element(place: Node, value: Node) -> Iterator[Node]:
    match value:
        case Node("repeat", _, (element, _)) | Node("macro", _, (Node("repeat", _, (element, _)),)):
            variable = next(letter for letter in "kjmpq" if letter not in get_free_names(value) | get_free_names(place))
            yield build_term("forall|$0: int| 0 <= $0 < $1.len() ==> $1[$0] == $2", variable, place, element)


def _describe_match(context: FunctionContext, pattern: Node, value: Node) -> list[Node]:
    """Return that `value` has the variant of `pattern`, and which of its components each variable is."""
    term = erase_expression(context, value)
    if not get_free_names(term).isdisjoint(get_bound_names(pattern)):
        return []
    bindings = SymbolicExecutor(context).bind_pattern(pattern, term, SymbolicState()).store
    equations = (build_term("$0 == $1", *binding) for binding in bindings.items())
    return list(filter(is_known, (*get_conjuncts(build_pattern_test(pattern, term)), *equations)))


def _erase_place(context: FunctionContext, target: Node) -> Node:
    """Return the term of `target` if it is an assigned place, and otherwise an unknown value."""
    if target.kind not in ("name", "field", "index", "unary"):
        return make_name("?")
    return context.elaborator.erase_coercions(target, context.scopes.get_scope_at(target.start))


def _instantiate_call(context: FunctionContext, target: Node, call: Node) -> list[Node]:
    """Return the postconditions of `call`, whose result is bound to `target`, that the caller can express."""
    scope = context.scopes.get_scope_at(call.start)
    is_unwrapped = call.kind == "try" or is_method_call(call, "unwrap", "expect")
    if is_unwrapped:
        call, *_ = call.children
    function = resolve_exec_callee(context, call, scope)
    if not function:
        return []
    result = build_matched_value(target, partial(_erase_place, context))
    if is_unwrapped and (cases := get_result_cases(context, function)):
        result = build_term(cases[0], result)
    arguments = [erase_expression(context, argument) for argument in get_arguments(call)]
    state = SymbolicState({result: result})  # a store that is not empty reduces the projections of a tuple
    clauses = map(state.evaluate_term, instantiate_postconditions(context, function, arguments, result))
    postconditions = (conjunct for clause in clauses for conjunct in get_conjuncts(resolve_branches(clause)))
    old_locals = {
        build_term("old($0)", place)
        for place in find_borrowed_places(context, call, scope)
        if not types.is_mutable(scope.get(get_root_name(place), place))
    }
    return [postcondition for postcondition in postconditions if old_locals.isdisjoint(postcondition.walk())]
