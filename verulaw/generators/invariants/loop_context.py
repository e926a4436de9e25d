"""A loop's sampled states, the terms and counters that templates relate, and its candidates. All terms are erased."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from verulaw.analysis.accessors import inline_accessors
from verulaw.analysis.symbolic_execution import SymbolicState, is_known
from verulaw.generators.invariants.loop_model import LoopModel, reads_current, split_atoms
from verulaw.generators.invariants.state_samples import StateSamples, Transition, split_transitions
from verulaw.generators.invariants.template import Template
from verulaw.generators.rule_context import RuleContext
from verulaw.interpreter.opaque_values import has_opaque_fields
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums, solve_linear, to_polynomial
from verulaw.logic.formulas import build_conjunction, negate_formula, orient_inequality
from verulaw.logic.terms import find_accessed_indices, is_binary
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import (
    build_term,
    make_name,
    make_number,
)
from verulaw.syntax.views import Binary, Datatype


@dataclass(frozen=True)
class Counter:
    """An integer term that changes monotonically."""

    term: Node
    direction: int  # 1 or -1
    stride: int | None  # the increment, if it is the same constant on every path
    start: Node | None
    limits: tuple[Node, ...]  # its possible values when the loop ends

    def measure_progress(self, end: Node) -> Node:
        """Return the distance from `start` to `end` in the counter's direction."""
        return build_term("$0 - $1", *(end, self.start or self.term)[:: self.direction])


@dataclass(frozen=True)
class Clause:
    term: Node  # elaborated; NONE if the user has already written the invariant
    template: Template


class LoopContext(LoopModel):
    def __init__(self, context: RuleContext, node: Node, preceding_loops: Mapping[int, Self]) -> None:
        super().__init__(context, node, preceding_loops)
        self.head_states = self.break_states = StateSamples(context.interpreter, [])  # set by `trace_collection`
        self.transitions: list[Transition] = []

        self.candidates: list[Node] = []  # invariants that no sampled state refutes, in the order of generation
        self.restated_candidates: list[Node] = []  # other candidates say the same, so these get low priority
        self.low_priority_candidates: list[Node] = []  # checked only if `candidates` do not suffice
        self.proved_candidates: list[Node] = []  # those that held in the previous round
        self.exit_candidates: list[Node] = []  # `ensures` clauses for a loop with a `break`
        self.clauses: dict[Node, Clause] = {}  # by candidate

    def list_unproved_candidates(self) -> list[Node]:
        return [candidate for candidate in self.candidates if candidate not in self.proved_candidates]

    def is_defined_by_equation(self, term: Node) -> bool:
        """Return whether a sampled candidate equates `term` with another term that the loop modifies."""
        equations = (Binary(candidate) for candidate in self.candidates if is_binary(candidate, "=="))
        values = (equation.right for equation in equations if equation.left == term and self.head_states)
        return any(self.is_modified(value) and not reads_current(value, term) for value in values)

    def get_exit_values(self, term: Node) -> list[Node]:
        """Return `term` with one counter replaced by one of its limits, for each such pair."""
        counters = (counter for counter in self.counters if counter.term in term.walk())
        states = (SymbolicState({counter.term: limit}) for counter in counters for limit in counter.limits)
        return [simplify_sums(state.evaluate_term(term)) for state in states]

    @cached_property
    def current_values(self) -> dict[Node, Node]:
        """Maps the initial value of each variable that the loop modifies, unless it is a literal, to that variable."""
        values = {copy: make_name(parameter) for parameter, copy in self.context.parameter_copies.items()}
        entries = self.entry_values.items()
        return values | {value: place for place, value in entries if place in self.write_set and value.kind != "lit"}

    @cached_property
    def continuing_states(self) -> StateSamples:
        """The head states from which the loop runs another iteration."""
        is_unguarded = self.syntax.keyword == "loop" or self.is_while_let
        return self.head_states.filter_states(
            build_conjunction(self.continue_conditions) if is_unguarded else self.guard
        )

    @cached_property
    def final_states(self) -> StateSamples:
        """The head states in which the guard is false."""
        return self.head_states.filter_states(negate_formula(self.guard))

    @cached_property
    def exit_states(self) -> StateSamples:
        """The states at a `break`, and the `final_states`."""
        return StateSamples(self.context.interpreter, [*self.break_states.states, *self.final_states.states])

    @cached_property
    def tests(self) -> list[Binary]:
        """The equations and inequalities in the body's conditions."""
        atoms = (
            orient_inequality(atom) for path in self.paths for test in path.conditions for atom in split_atoms(test)
        )
        return [Binary(atom) for atom in atoms if is_binary(atom, "<", "<=", "==", "!=") and is_known(atom)]

    @cached_property
    def comparisons(self) -> list[Binary]:
        """The body's tests on modified integers, one for each pair of operands."""
        by_operands = {
            frozenset(test.node.children): test
            for test in self.tests
            if types.is_integer(self.infer_type(test.left))
            and any(self.is_modified(side) and side in self.integer_terms for side in test.node.children)
        }
        return list(by_operands.values())

    @cached_property
    def terms(self) -> list[Node]:
        """The variables, their fields and views, and the fixed elements such as `sum[0]` that the loops update."""
        context = self.context
        used = {node.text for node in context.function.node.find("name")} | self.pseudo_variables.keys()
        mentioned = {node.text for node in context.function.node.find("field", "method")}
        variables = sorted(self.scope, key=lambda variable: variable not in used and variable in context.used_names)
        terms = list(map(make_name, variables))
        terms += [build_term("old($0)", variable) for variable, type_ in self.scope.items() if types.is_mutable(type_)]
        components = [component for term in terms for component in self._find_components(term)]
        nested = (part for field in components if field.kind == "field" for part in self._find_components(field))
        terms += [*components, *(part for part in nested if part.text in mentioned or part.kind == "view")]
        for node in (node for path in self.paths for value in path.store.values() for node in value.walk()):
            match node:
                case Node("method", "update", (sequence, index, *_)) if len(sequence.children) <= 1:
                    if is_known(index) and not self.is_modified(index):
                        terms.append(build_term("$0[$1]", sequence, index))
        terms += [term for earlier in self.earlier_loops for term in earlier.terms if term.kind == "index"]
        distinct = dict.fromkeys(inline_accessors(context, term, self.scope) for term in (*terms, *self.write_set))
        lengths = {build_term("$0.len()", term) for term in distinct if types.is_sequence(self.infer_type(term))}
        return [term for term in distinct if (term.kind != "name" or term.text in self.scope) and term not in lengths]

    def find_fields(self, term: Node, type_: Node = NONE) -> list[Node]:
        """Return the first fields of `term` if it is a struct or a tuple. A term with bound variables needs `type_`."""
        type_ = type_ or self.infer_type(term)
        definition = self.context.symbol_table.find_definition("datatype", type_.text)
        names = list(map(str, range(len(type_.children)))) if type_.text == "()" else []
        if definition and len(variants := Datatype(definition).variants) == 1 and not has_opaque_fields(definition):
            names = [field.text for variant in variants for field in variant.children]
        return [Node("field", name, (term,)) for name in names[: LIMITS.max_field_terms]]

    def _find_components(self, term: Node) -> Iterator[Node]:
        """Yield the fields and the view of a value that is neither an integer nor a sequence, and its observers."""
        type_ = self.infer_type(term)
        yield from self.find_fields(term)
        is_primitive = types.is_integer(type_) or types.is_sequence(type_)
        if not is_primitive and self.context.elaborator.infer_view_type(type_) not in (type_, NONE):
            yield Node("view", "", (term,))
        for name in self._observer_names if not is_primitive else ():
            observer = Node("method", name, (term,))
            function = self.context.elaborator.resolve_callee(observer, self.scope)
            result = (
                self.infer_type(observer) if function and function.mode == "spec" and not function.in_vstd else NONE
            )
            if types.is_integer(result) or types.is_collection(result):
                yield observer

    @cached_property
    def _observer_names(self) -> list[str]:
        """The methods without arguments that the contract calls."""
        clauses = (*self.context.contract.requires, *self.context.contract.ensures)
        calls = (call for clause in clauses for call in clause.find("method"))
        return list(dict.fromkeys(call.text for call in calls if len(call.children) == 1 and call.text != "view"))

    @cached_property
    def sequence_terms(self) -> list[Node]:
        return [term for term in self.terms if types.is_sequence(self.infer_type(term))]

    @cached_property
    def all_integer_terms(self) -> list[Node]:
        """The integer-valued `terms`, then the lengths of the sequences and of the modified sets and maps."""
        scalars = [term for term in self.terms if types.is_integer(self.infer_type(term))]
        sets = [term for term in self.terms if self.infer_type(term).text in ("Set", "Map") and self.is_modified(term)]
        return scalars + [build_term("$0.len()", collection) for collection in (*self.sequence_terms, *sets)]

    @cached_property
    def aliases(self) -> dict[Node, Node]:
        """Maps each integer term that equals a constant or another term in all head states to that representative."""
        tested = {node for test in self.continue_conditions for node in test.walk()}
        terms = self.all_integer_terms if self.head_states else []
        representatives: dict[tuple[int, ...], Node] = {}
        aliases, is_resized = {}, bool(self.context.interpreter.program.scale.replacements)
        for term in sorted(terms, key=lambda term: (self.is_modified(term), term not in tested)):
            if values := self.head_states.evaluate_integers(term):
                is_constant = len(set(values)) == 1 and term not in tested and not is_resized
                default = self._unscale_constant(values[0]) if is_constant else term
                if (representative := representatives.setdefault(tuple(values), default)) != term:
                    aliases[term] = representative
        return aliases

    def _unscale_constant(self, value: int) -> Node:
        """Return the literal of the source that the interpreter scales down to `value`."""
        scale = self.context.interpreter.program.scale
        original = round(value / scale.scaled_unit) * (scale.unit - scale.scaled_unit) + value
        return make_number(original if scale.scale_literal(original) == value else value)

    @cached_property
    def integer_terms(self) -> list[Node]:
        """`all_integer_terms` without the aliases, except those that the body assigns."""
        return [term for term in self.all_integer_terms if term not in self.aliases or term in self.write_set]

    @cached_property
    def modified_integers(self) -> list[Node]:
        return list(filter(self.is_modified, self.integer_terms))

    @cached_property
    def counters(self) -> list[Counter]:
        """The counters with limits come first, and those with a constant stride before the others."""
        counters = filter(None, map(self._infer_counter, self.modified_integers))
        return sorted(counters, key=lambda counter: (not counter.limits, counter.stride is None))

    @cached_property
    def bounded_counters(self) -> list[Counter]:
        return [counter for counter in self.counters if counter.limits]

    def _infer_counter(self, term: Node) -> Counter | None:
        deltas = [(to_polynomial(value) - to_polynomial(term)).constant for value in self.get_next_values(term)]
        increments = {delta for delta in deltas if delta is not None}
        if None in deltas or not deltas:
            increments |= self._sample_increments(term) or {-1, 1}
        if not any(increments) or min(increments) < 0 < max(increments):
            return None
        direction = 1 if max(increments) > 0 else -1
        stride = max(increments) if len(increments) == 1 and None not in deltas else None
        limits = tuple(dict.fromkeys(self._solve_limits(term, direction)))
        return Counter(term, direction, stride, self.get_entry_value(term), limits)

    def _sample_increments(self, term: Node) -> set[int]:
        samples = split_transitions(self.context.interpreter, self.transitions)
        before, after = (states.evaluate_integers(term) for states in samples)
        return {new - old for old, new in zip(before, after, strict=True)} if before and after else set()

    def _solve_limits(self, term: Node, direction: int) -> Iterator[Node]:
        for test in (Binary(test) for test in self.continue_conditions if is_binary(test, "<", "<=", "!=")):
            difference = to_polynomial(test.right) - to_polynomial(test.left)
            if sum(map(self.is_modified, difference.atoms)) > 2:  # the limit would be a sum of running values
                continue
            if (test.operator == "!=" or difference.get_coefficient(term) == -direction) and (
                limit := solve_linear(difference, term)
            ):
                yield add_constant(limit, direction if test.operator == "<=" else 0)

    @cached_property
    def index_terms(self) -> list[Node]:
        """The integer terms that may index a sequence: tested counters, terms in indices, and the outer loops' own."""
        terms = (term for path in self.paths for term in (*path.store.values(), *path.conditions, self.guard))
        in_indices = {
            atom for term in terms for index in find_accessed_indices(term) for atom in to_polynomial(index).atoms
        }
        tested = [
            counter.term
            for counter in self.counters
            if counter.limits or (counter.stride and counter.term in self.guard.walk())
        ]
        if in_indices and self.outer_loops:  # an inner loop may test a count that it adjusts, such as a window's sum
            regular = {counter.term for counter in self.counters if counter.stride}
            tested = [term for term in tested if term in regular or any(term in atom.walk() for atom in in_indices)]
        inherited = [term for outer in self.outer_loops for term in outer.index_terms if term in self.integer_terms]
        return list(dict.fromkeys([*tested, *(term for term in self.integer_terms if term in in_indices), *inherited]))
