"""The static model of one loop: its scope, write set, guard, entry values and paths. All terms are erased."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Self

from verulaw.analysis.call_contracts import erase_expression
from verulaw.analysis.forward_analysis import compute_entry_facts
from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState, is_known
from verulaw.analysis.write_sets import compute_loop_write_set, get_root_name, get_written_place
from verulaw.generators.invariants.iterators import find_iterated_collection, has_iterator_model, model_iterator
from verulaw.generators.rule_context import RuleContext
from verulaw.logic.algebra import add_constant
from verulaw.logic.formulas import TRUE, get_conjuncts, negate_formula, orient_inequality
from verulaw.logic.sequences import is_length
from verulaw.logic.terms import get_branches, inline_mutable_item, is_binary, is_old_call
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Loop, Node
from verulaw.syntax.terms import (
    build_term,
    get_bound_names,
    get_children_with_bindings,
    get_free_names,
    make_name,
    make_number,
    replace_terms,
    substitute_names,
    unwrap_block,
)
from verulaw.syntax.views import Binary, Jump, Let


class LoopModel:
    def __init__(self, context: RuleContext, node: Node, preceding_loops: Mapping[int, Self]) -> None:
        """`preceding_loops` holds the loops that start before `node`, by offset."""
        self.context, self.node, self.syntax = context, node, Loop(node)
        self.entry = entry = compute_entry_facts(context, node)
        self.outer_loops: list[Self] = [preceding_loops[loop.start] for loop in entry.enclosing_loops]
        self.earlier_loops: list[Self] = [
            preceding_loops[loop.start] for loop in entry.completed_loops if loop.start in preceding_loops
        ]
        self.inner_loops: list[Self] = []
        self.last_loop = self  # of the function's outermost loops that follow this one
        self.scope = dict(context.scopes.get_scope_at(node.start))
        written = compute_loop_write_set(context, self.syntax)
        self.write_set = [place for place in written if get_root_name(place) in self.scope]
        self._modified_terms: dict[tuple[Node, int], bool] = {}  # by the length of `write_set`, which only grows
        self.entry_values = dict(entry.values)
        self.snapshots: dict[str, Node] = {}  # ghost variables to declare before the loop, with the place each copies
        self.pseudo_variables: dict[str, Node] = {}  # names that are printed as another term, such as `it.index()`

        self.step_count = make_name(context.reserve_fresh_name("step_count"))  # see `declare_step_count`
        self.guard, self._body_entry_state = TRUE, SymbolicState()
        self.index, self.iterator_name, self.iterable = make_name(""), "", NONE  # set for a `for` loop
        self.collection = NONE  # for a loop over a set or a map: its view
        self.items = NONE  # for that, or for an iterator without a model: the name of `it.seq()`
        self.borrowed, self._body = NONE, self.syntax.body  # for a loop over `iter_mut()`: its receiver
        for other in (*self.outer_loops, *self.earlier_loops):
            if other.entry.enclosing_loops == entry.enclosing_loops[: len(other.outer_loops)]:
                self.scope |= {snapshot: other.scope[snapshot] for snapshot in other.snapshots}
        for outer in self.outer_loops:
            self.scope |= {variable: outer.scope[variable] for variable in outer.pseudo_variables}
            self.pseudo_variables |= outer.pseudo_variables
        if self.syntax.keyword == "while" and not self.is_while_let:
            self.guard = erase_expression(context, self.syntax.head)
        elif self.syntax.keyword == "for":
            self._desugar_for_loop()
        for parameter, copy in context.parameter_copies.items():
            type_ = context.scopes.parameters[parameter]
            self.scope[copy.text] = (
                types.get_standard_view_type(type_) if types.is_sequence(type_) else types.strip_references(type_)
            )
        self._reserve_snapshots()

    @property
    def is_while_let(self) -> bool:
        """Verus treats such a loop as one without a guard, which breaks if the pattern does not match."""
        return self.syntax.head.kind == "iflet"

    def _desugar_for_loop(self) -> None:
        """Model a `for` loop as a `while` loop over its variable, or over its iteration count."""
        pattern, context = self.syntax.pattern, self.context
        self.iterable = erase_expression(context, self.syntax.head)
        self.iterator_name = self.syntax.iterator.text or context.reserve_fresh_name("it")
        if self.iterable.kind == "range" and pattern.kind == "bind":
            self.index, (start, end) = make_name(pattern.text), self.iterable.children
            self.scope[pattern.text] = context.scopes.get_scope_at(self.syntax.body.start)[pattern.text]
            end = add_constant(end, 1) if self.iterable.text == "..=" else end
        else:
            self.index, start = make_name(f"{self.iterator_name}_index"), make_number(0)
            self.scope[self.index.text] = types.INT
            self.pseudo_variables[self.index.text] = build_term("$0.index()", self.iterator_name)
            self.collection = find_iterated_collection(context.elaborator, self.iterable, self.scope)
            self.borrowed, self._body = inline_mutable_item(self.syntax, self.index)
            if self.borrowed:
                self.iterable = self.borrowed
                self.write_set.append(self.borrowed)
            elif self.collection or not has_iterator_model(self.iterable):
                self.items = make_name(f"{self.iterator_name}_items")
                item_type = context.scopes.infer_item_type(self.syntax.head, self.scope)
                self.scope[self.items.text] = types.make_type("Seq", item_type)
                self.pseudo_variables[self.items.text] = build_term("$0.seq()", self.iterator_name)
            end, item = model_iterator(self.items or self.iterable, self.index)
            self._body_entry_state = SymbolicExecutor(context).bind_pattern(pattern, item, SymbolicState())
        self.guard = build_term("$0 < $1", self.index, end)
        self.entry_values[self.index] = start
        self.write_set.append(self.index)

    def _reserve_snapshots(self) -> None:
        """Give each written variable a term for its value on entry, with a new ghost variable if there is none."""
        values = {place: value for place, value in self.entry_values.items() if not self.is_modified(value)}
        self.entry_values = values
        for root in dict.fromkeys(map(get_root_name, self.write_set)):
            if (variable := make_name(root)) in values:
                continue
            if types.is_mutable(self.scope[root]) and root not in self.entry.modified_variables:
                values[variable] = build_term("old($0)", variable)
            elif values.get(build_term("$0.len()", variable)) != make_number(0) and (
                type_ := self.infer_type(variable)
            ):
                is_first = not any(other.is_modified(variable) for other in (*self.outer_loops, *self.earlier_loops))
                suffix = "inner_loop" if self.outer_loops else "loop"
                snapshot = self.context.reserve_fresh_name(f"initial_{root}" if is_first else f"{root}_before_{suffix}")
                self.snapshots[snapshot], values[variable] = variable, make_name(snapshot)
                self.scope[snapshot] = get_spec_type(type_)

    def declare_step_count(self) -> None:
        """Bring into scope the ghost variable that counts the completed iterations. The samples always hold it."""
        self.scope[self.step_count.text] = types.INT
        self.entry_values[self.step_count] = make_number(0)
        self.write_set.append(self.step_count)

    def infer_type(self, term: Node) -> Node:
        return types.strip_references(self.context.elaborator.infer_type(term, self.scope))

    def is_unsigned(self, term: Node) -> bool:
        return types.is_unsigned(self.infer_type(term))

    def is_modified(self, term: Node) -> bool:
        """Return whether the loop may change the value of `term`."""
        if (key := (term, len(self.write_set))) not in self._modified_terms:
            self._modified_terms[key] = self._reads_write_set(term)
        return self._modified_terms[key]

    def _reads_write_set(self, term: Node) -> bool:
        if is_old_call(term) or get_free_names(term).isdisjoint(map(get_root_name, self.write_set)):
            return False
        is_field = term.kind == "field" and get_written_place(term) == term and "old" not in get_free_names(term)
        if term.kind == "name" or is_field:
            return any(term in place.walk() or place in term.walk() for place in self.write_set)
        children = (
            substitute_names(child, dict.fromkeys(bound, NONE)) for child, bound in get_children_with_bindings(term)
        )
        return any(map(self.is_modified, children))

    def get_entry_value(self, term: Node) -> Node | None:
        """Return the value of `term` on entry, as a term that the loop does not modify."""
        value = SymbolicState(self.entry_values).evaluate_term(term)
        return None if self.is_modified(value) else value

    def substitute_cursors(self, term: Node) -> Node:
        """Return `term` with each entry value replaced by the modified variable that starts at it."""
        cursors = {
            start: variable
            for variable, start in self.entry_values.items()
            if start.kind != "lit" and self.is_modified(variable) and not is_length(variable)
        }
        return replace_terms(term, cursors)

    def get_next_values(self, term: Node) -> list[Node]:
        """Return the value of `term` after one iteration, for each of the `iteration_paths`."""
        return [path.evaluate_term(term) for path in self.iteration_paths]

    def elaborate_term(self, term: Node, expected_type: Node = types.BOOL, scope: Scope | None = None) -> Node | None:
        """Return `term` as it must be written at the loop head, or None. `scope` holds additional variables."""
        calls = term.find("method") if self.items else ()  # only element reads dereference the items of `it.seq()`
        if not is_known(term) or any(self.items in call.children and call.text != "len" for call in calls):
            return None
        variables = {**self.scope, **self._untyped_variables, **(scope or {})}
        elaborated = self.context.elaborator.elaborate_term(term, variables, expected_type)
        if elaborated and self.borrowed:
            elaborated = self._read_after_borrow(elaborated)
        return elaborated and substitute_names(elaborated, self.pseudo_variables)

    def _read_after_borrow(self, term: Node) -> Node | None:
        """Only `after_borrow` can read `borrowed`. Its value agrees with the current one on the visited elements."""
        place, root = self.borrowed, make_name(get_root_name(self.borrowed))
        if any(root in n.children and n.kind != "field" and not is_old_call(n) for n in term.walk() if place != root):
            return None
        is_reference = types.is_reference(self.context.elaborator.infer_type(place, self.scope))
        final_value = build_term("after_borrow(*$0)" if is_reference else "after_borrow($0)", place)
        old_call = build_term("old($0)", root)
        return replace_terms(term, {place: final_value, build_term("*$0", place): final_value, old_call: old_call})

    def elaborate_after_loop(self, term: Node, expected_type: Node = types.BOOL) -> Node | None:
        """Like `elaborate_term`, for a statement after the loop, where a `for` variable is out of scope."""
        if self.iterator_name:
            term = SymbolicState({self.index: Binary(self.guard).right}).evaluate_term(term)
        return None if self.items and self.items in term.walk() else self.elaborate_term(term, expected_type)

    def choose_bound_variable(self, *terms: Node) -> str:
        """Return a name for a quantified variable that is not in scope and occurs in none of `terms`."""
        used = {*self.scope, *(node.text for term in terms for node in term.find("name", "bind"))}
        choices = (*"kjmpqxyz", *(f"k{suffix}" for suffix in range(len(used))))
        return next(choice for choice in choices if choice not in used)

    @cached_property
    def _untyped_variables(self) -> dict[str, Node]:
        """Variables initialised with a bare literal and unused since: rustc has no type for them at the invariants."""
        body, variables = self.context.function.body, set[str]()
        for declaration in (Let(node) for node in body.find("let") if node.end <= self.node.start):
            value = declaration.value
            if not declaration.type_ and value.kind == "lit" and value.text.isdigit():
                used = {node.text for node in body.find("name") if value.end <= node.start < self.syntax.clauses.start}
                variables |= {*get_bound_names(declaration.pattern)} & self.scope.keys() - used
        return dict.fromkeys(variables, types.SOME_INTEGER)

    @cached_property
    def paths(self) -> list[SymbolicState]:
        """The paths through the body. Their conditions do not include the guard."""
        return self.execute_body(SymbolicExecutor(self.context))

    def execute_body(self, executor: SymbolicExecutor) -> list[SymbolicState]:
        if self.is_while_let:
            return executor.execute_while_let(self.syntax)
        ends = executor.execute_block(self._body.children, [self._body_entry_state])
        return [self.advance_index(end) if end.continues_loop else end for end in ends]

    def advance_index(self, state: SymbolicState) -> SymbolicState:
        """Return `state` after the implicit increment of a `for` loop."""
        if not self.iterator_name:
            return state
        return replace(state, store={**state.store, self.index: add_constant(self.index, 1)})

    @cached_property
    def iteration_paths(self) -> list[SymbolicState]:
        """The paths that return to the loop head."""
        return [path for path in self.paths if path.continues_loop]

    @cached_property
    def computed_terms(self) -> list[Node]:
        """Every value that the body stores, tests or returns."""
        return [term for path in self.paths for term in (*path.store.values(), *path.conditions, path.value)]

    @cached_property
    def divisors(self) -> list[Node]:
        """The right operands of `%` in `computed_terms`."""
        operations = (node for term in self.computed_terms for node in term.find("binary"))
        return list(dict.fromkeys(Binary(node).right for node in operations if node.text == "%"))

    @cached_property
    def has_break(self) -> bool:
        nested_loops = self.syntax.body.find("loop")
        return self.is_while_let or any(
            Jump(jump).label == self.syntax.label
            if Jump(jump).label
            else not any(loop.contains_offset(jump.start) for loop in nested_loops)
            for jump in self.syntax.body.find("jump")
            if jump.text == "break"
        )

    @cached_property
    def continue_conditions(self) -> list[Node]:
        """The atoms of the guard, of the conditions common to all iterations, and of the negated exit conditions."""
        paths = self.iteration_paths
        common = [
            test for first in paths[:1] for test in first.conditions if all(test in path.conditions for path in paths)
        ]
        not_exiting = [
            negate_formula(test) for path in self.paths if not path.continues_loop for test in path.conditions[-1:]
        ]
        atoms = (atom for test in (self.guard, *common, *not_exiting) for atom in split_atoms(test))
        return list(filter(is_known, dict.fromkeys(map(orient_inequality, atoms))))

    @cached_property
    def head_statements(self) -> list[Node]:
        """The body's first statement; for a `loop`, which has no guard, also the one after its first exit test."""
        statements = self.syntax.body.children
        pairs = pairwise(statements) if self.syntax.keyword == "loop" else ()
        return [*statements[:1], *[following for statement, following in pairs if _is_exit_test(statement)][:1]]


def get_spec_type(type_: Node) -> Node:
    """Return the type of a ghost copy of a value: `Seq` for a sequence and `int` for an integer."""
    type_ = types.strip_references(type_)
    if types.is_sequence(type_):
        return types.get_standard_view_type(type_)
    return types.INT if types.is_integer(type_) else type_


def _is_exit_test(statement: Node) -> bool:
    match statement:
        case Node("stmt", _, (Node("if", _, (_, then_branch, _)),)):
            return bool(then_branch.find("jump"))
    return False


def split_atoms(test: Node) -> list[Node]:
    if is_binary(test, "&&", "||"):
        return [atom for operand in test.children for atom in split_atoms(operand)]
    return get_conjuncts(test)


def split_values(value: Node) -> list[Node]:
    """Return the values of the branches of a conditional."""
    if (value := unwrap_block(value)).kind != "if":
        return [value]
    return [case for branch in get_branches(value)[1:] for case in split_values(branch)]


def reads_current(value: Node, term: Node) -> bool:
    """Return whether `term` occurs in `value` outside `old(..)`."""
    return value == term or (not is_old_call(value) and any(reads_current(child, term) for child in value.children))
