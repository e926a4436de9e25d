"""Induction on an index, for goals with a hypothesis that links each element to another, such as its parent."""

from collections.abc import Iterator
from dataclasses import dataclass

from verulaw.generators.induction.schemes import InductionScheme, LemmaStatement, RecursiveCall
from verulaw.generators.tactics.facts import Facts
from verulaw.logic.algebra import add_constant, to_polynomial
from verulaw.logic.terms import APPLICATIONS, build_cast, get_arguments, get_bound_types, is_binary, strip_casts
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_name, substitute_names
from verulaw.syntax.views import Call, Index, Quantifier


@dataclass(frozen=True)
class Link:
    """The `forall` `formula` relates the element at `variable` to that at `target`, such as `variable + 1`."""

    formula: Node
    variable: str
    target: Node
    target_variable: str = ""  # a second bound variable, which a guard equates with `target`

    def get_target(self, index: Node) -> Node:
        return substitute_names(self.target, {self.variable: index})

    @property
    def offset(self) -> int | None:
        return (to_polynomial(self.target) - to_polynomial(make_name(self.variable))).constant


def find_indices(formula: Node) -> list[Node]:
    """Return the indices at which `formula` reads a sequence, and the variables that it passes to a function."""
    reads = [strip_casts(Index(read).index) for read in formula.find("index")]
    arguments = (strip_casts(argument) for call in formula.find("call") for argument in get_arguments(call))
    return list(dict.fromkeys([*reads, *(argument for argument in arguments if argument.kind == "name")]))


def find_links(facts: Facts) -> list[Link]:
    formulas = (u.formula for u in facts.universals if u.is_positive and not u.from_goal)
    return list(dict.fromkeys(link for formula in formulas for link in _iter_links(facts, formula)))


def _iter_links(facts: Facts, formula: Node) -> Iterator[Link]:
    bound_types = get_bound_types(formula)
    if not all(map(types.is_integer, bound_types.values())):
        return
    match list(map(make_name, bound_types)):
        case [variable]:
            scope, elaborator = {**facts.scope, **bound_types}, facts.shared.elaborator
            calls = (call for call in formula.find(*APPLICATIONS) if variable in call.children)
            predicates = (call for call in calls if not elaborator.find_recursive_definition(call, scope))
            bodies = filter(None, (formula, *(elaborator.unfold_term(call, scope) for call in predicates)))
            positions = [(Index(read).operand, Index(read).index) for body in bodies for read in body.find("index")]
            positions += [(Call(c).callee, argument) for c in formula.find("call") for argument in get_arguments(c)]
            heads = {head for head, position in positions if strip_casts(position) == variable}
            for target in (strip_casts(position) for head, position in positions if head in heads):
                if target != variable and variable.text in get_free_names(target):
                    yield Link(formula, variable.text, target)
        case [_, _] as variables:
            equations = [{*map(strip_casts, term.children)} for term in formula.walk() if is_binary(term, "==")]
            for variable, other in (variables, variables[::-1]):
                if {other, successor := add_constant(variable, 1)} in equations:
                    yield Link(formula, variable.text, successor, other.text)


def select_index_schemes(facts: Facts, statement: LemmaStatement, variable: str) -> list[InductionScheme]:
    """Return the inductions on the index `variable` from below and from above, or none if `facts` have no link.

    An induction hypothesis is guarded by the preconditions, so the base case is wherever those start to hold.
    """
    index, links = make_name(variable), find_links(facts)
    if not links or not types.is_integer(statement.parameters[variable]):
        return []
    position = index if statement.parameters[variable] == types.INT else build_cast(index, types.INT)
    jumps = list(dict.fromkeys(link.get_target(position) for link in links if link.offset is None))

    def build_call(condition: str, value: Node, *bound: Node) -> RecursiveCall:
        return (build_term(condition, index, value, *bound),), ((variable, value),)

    calls = build_call("$0 > 0", add_constant(index, -1)), *(build_call("0 <= $1 < $0", jump) for jump in jumps)
    schemes = [InductionScheme((index,), calls)]
    uppers = [b.right for b in statement.bounds if strip_casts(b.left) == index and index not in b.right.walk()]
    for upper in uppers[:1]:
        step = build_call("$0 < $2", add_constant(index, 1), upper)
        calls = step, *(build_call("$0 < $1 <= $2", jump, upper) for jump in jumps)
        schemes.append(InductionScheme((build_term("$0 - $1", upper, index),), calls))
    return schemes


def instantiate_links(facts: Facts, index: Node) -> Iterator[Node]:
    """Yield the instances of the links that start or end at `index`. Their triggers may match no term of the goal."""
    for link in find_links(facts):
        for start in (index, add_constant(index, -link.offset)) if link.offset else (index,):
            values = {link.variable: start} | (
                {link.target_variable: add_constant(start, 1)} if link.target_variable else {}
            )
            if {*get_bound_types(link.formula).values()} == {types.INT} and facts.get_type(index) == types.INT:
                yield from filter(
                    None, [facts.shared.elaborator.normalise_term(Quantifier(link.formula).body, facts.scope, values)]
                )
