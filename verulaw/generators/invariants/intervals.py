"""Interval analysis: constant bounds on terms, from their types and from given facts."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import inf, isqrt

from verulaw.generators.invariants.goals import expand_definitions
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value, to_polynomial
from verulaw.logic.formulas import GuardedQuantifier, get_conjuncts, get_disjuncts, is_bound_on, orient_inequality
from verulaw.logic.terms import COMPARISONS, get_arguments, get_callee_name, is_binary, is_old_call, replace_arguments
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Node
from verulaw.syntax.terms import build_term, make_name, make_number, replace_terms, unwrap_block
from verulaw.syntax.views import Binary

Interval = tuple[float, float]  # each bound is an integer or infinite
_UNBOUNDED: Interval = (-inf, inf)


class Intervals:
    def __init__(self, context: RuleContext, scope: Scope, facts: Iterable[Node]) -> None:
        self._context, self._scope = context, scope
        self._intervals: dict[Node, Interval] = {}
        self._unfolded_names: list[str] = []
        facts = list(facts)
        predicates = (fact for fact in facts if fact.find("call") and not is_binary(fact, "==", *COMPARISONS))
        facts += expand_definitions(context, predicates, scope)
        inequalities = [inequality for fact in facts for inequality in _extract_inequalities(fact)]
        for _ in range(LIMITS.interval_pass_count):
            for smaller, gap, larger in inequalities:
                self.narrow_interval(smaller, (-inf, self.get_upper_bound(larger) - gap))
                self.narrow_interval(larger, (self.get_interval(smaller)[0] + gap, inf))

    def narrow_interval(self, term: Node, interval: Interval) -> None:
        if term.kind != "lit":
            key = _erase_indices(term)
            self._intervals[key] = _intersect_intervals(self._intervals.get(key, _UNBOUNDED), interval)

    def get_interval(self, term: Node) -> Interval:
        keys = (_erase_indices(term, keeps_literals) for keeps_literals in (True, False))
        stated = _intersect_intervals(*(self._intervals.get(key, _UNBOUNDED) for key in keys))
        return _intersect_intervals(stated, self._evaluate_interval(unwrap_block(term)))

    def get_upper_bound(self, term: Node) -> float:
        return self.get_interval(term)[1]

    def _evaluate_interval(self, term: Node) -> Interval:
        if (value := self._evaluate_constant(term)) is not None:
            return value, value
        match term:
            case Node("binary", "+" | "-" | "*" | "/" | "%" | "&" | ">>" as operator, (left, right)):
                low, high = _apply_operator(operator, self.get_interval(left), self.get_interval(right))
                return max(0, low) if operator == "*" and left == right else low, high
            case Node("unary", "-", (operand,)):
                return _apply_operator("-", (0, 0), self.get_interval(operand))
            case Node("if", _, (_, then_branch, else_branch)) if else_branch:
                return join_intervals([self.get_interval(then_branch), self.get_interval(else_branch)])
        type_ = types.strip_references(self._context.elaborator.infer_type(term, self._scope))
        of_type = types.get_integer_bounds(type_) or ((0, inf) if type_ == types.NAT else _UNBOUNDED)
        is_call = term.kind == "call" and types.is_integer(type_)
        return _intersect_intervals(of_type, self._evaluate_call(term)) if is_call else of_type

    def _evaluate_call(self, call: Node) -> Interval:
        """Bound a spec function by its definition; if it is recursive, by its increment and its measure."""
        elaborator = self._context.elaborator
        if not (function := self._find_definition(call)):
            return _UNBOUNDED
        for clause in function.get_clauses("decreases")[:1]:
            measure = elaborator.instantiate_erased(function, clause, get_arguments(call))
            return _apply_operator("*", self.bound_increment(call), (0, max(0, self.get_upper_bound(measure)) + 1))
        is_closed = not elaborator.find_definition(call, self._scope)  # then a lemma bounds it, seldom tightly
        return _apply_operator("*", self.bound_increment(call), (0, 2) if is_closed else (1, 1))

    def bound_increment(self, call: Node) -> Interval:
        """Return what one unfolding of `call` adds to a recursive result. One that multiplies it has no bounds."""
        name, function = get_callee_name(call), self._find_definition(call)
        body = function and self._context.elaborator.instantiate_erased(function, function.body, get_arguments(call))
        if not body or name in self._unfolded_names or len(self._unfolded_names) > LIMITS.goal_unfolding_depth:
            return _UNBOUNDED
        recursive_calls = {inner: make_number(0) for inner in body.find("call") if get_callee_name(inner) == name}
        for operation in body.find("binary"):
            recursive_count = sum(not recursive_calls.keys().isdisjoint(side.walk()) for side in operation.children)
            if (operation.text, recursive_count) in (("*", 1), ("*", 2), ("+", 2), ("-", 2)):
                return _UNBOUNDED
        self._unfolded_names.append(name)
        interval = self.get_interval(replace_terms(body, recursive_calls))
        self._unfolded_names.pop()
        return interval

    def _find_definition(self, call: Node) -> Function | None:
        """Also return a closed function of the crate, since its module may have a lemma with the same bounds."""
        elaborator = self._context.elaborator
        callee = elaborator.resolve_callee(call, self._scope) if call.kind == "call" else None
        is_closed = callee and callee.mode == "spec" and not callee.in_vstd and callee.body.kind == "block"
        return elaborator.find_definition(call, self._scope) or (callee if is_closed else None)

    def _evaluate_constant(self, term: Node) -> int | None:
        if term.kind == "lit" or (term.kind == "name" and term.text not in self._scope):
            return self._context.evaluate_constant(term)
        return to_polynomial(term).constant


def join_intervals(intervals: list[Interval], default: Interval = _UNBOUNDED) -> Interval:
    """Return the smallest interval that contains all `intervals`, or `default` if there is none."""
    return (min(low for low, _ in intervals), max(high for _, high in intervals)) if intervals else default


def _intersect_intervals(first: Interval, second: Interval) -> Interval:
    return max(first[0], second[0]), min(first[1], second[1])


def erase_arguments(term: Node) -> Node:
    """If `term` is a call, return the term whose interval all calls of that function share."""
    return replace_arguments(term, (make_name("_") for _ in get_arguments(term))) if term.kind == "call" else term


@lru_cache(maxsize=1 << 14)
def _erase_indices(term: Node, keeps_literals: bool = True) -> Node:
    """All elements of a sequence share one interval. One at a literal index has its own in addition."""
    match term:
        case Node("index", _, (sequence, index)) if index.kind != "lit" or not keeps_literals:
            return term.with_children((_erase_indices(sequence, keeps_literals), make_name("_")))
        case Node("call") if not keeps_literals and not is_old_call(term):
            return erase_arguments(term)
    return (
        term.with_children(_erase_indices(child, keeps_literals) for child in term.children) if term.children else term
    )


def _extract_inequalities(fact: Node) -> Iterator[tuple[Node, int, Node]]:
    """Yield each `(smaller, gap, larger)` for which `fact` implies `smaller + gap <= larger`."""
    for conjunct in map(orient_inequality, get_conjuncts(fact)):
        if is_binary(conjunct, "<", "<=", "=="):
            left, right = conjunct.children
            yield left, int(conjunct.text == "<"), right
            if conjunct.text == "==":
                yield right, 0, left
        elif is_binary(conjunct, "||"):  # as in `bit == 0 || bit == 1`
            cases = get_disjuncts(conjunct)
            values = [get_integer_value(case.last_child) if is_binary(case, "==") else None for case in cases]
            numbers = [value for value in values if value is not None]
            if len(numbers) == len(cases) and len(subjects := {Binary(case).left for case in cases}) == 1:
                yield from _extract_inequalities(build_term("$1 <= $0 <= $2", *subjects, min(numbers), max(numbers)))
        elif forall := GuardedQuantifier.from_forall(conjunct):
            is_unconditional = all(is_bound_on(guard, forall.variables) for guard in forall.guards)
            yield from _extract_inequalities(forall.claim) if is_unconditional else ()


def _apply_operator(operator: str, left: Interval, right: Interval) -> Interval:
    (left_low, left_high), (right_low, right_high) = left, right
    match operator:
        case "+":
            return left_low + right_low, left_high + right_high
        case "-":
            return left_low - right_high, left_high - right_low
        case "*":
            products = [first * second if first and second else 0 for first in left for second in right]
            return min(products), max(products)
        case "%" | "&":
            return (0, right_high - int(operator == "%")) if right_low >= 0 else _UNBOUNDED
        case "/" if right_low > 0:
            low = left_low if left_low == -inf else min(0, left_low // right_low)
            return low, left_high if left_high == inf else max(0, left_high // right_low)
    return (0, left_high) if left_low >= 0 and right_low >= 0 else _UNBOUNDED


def find_bounded_squares(loop: LoopContext, intervals: Intervals) -> Iterator[tuple[Node, Node, int]]:
    """Yield each square in the guard that has a constant upper bound, with its root and that bound."""
    for term in dict.fromkeys(loop.guard.find("binary")):
        left, right = term.children
        if term.text == "*" and left == right and (maximum := intervals.get_upper_bound(term)) < inf:
            yield term, left, max(0, int(maximum))


def compute_root_bound(loop: LoopContext, square_bound: int) -> int:
    """Return an upper bound on the root of a square that the guard bounds, one iteration after the guard last held."""
    return isqrt(square_bound) + max((counter.stride or 1 for counter in loop.counters), default=1)
