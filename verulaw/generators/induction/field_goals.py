"""A goal about the fields of states, restated without the fields that its premises define.

An induction can change a variable but not one field of it, so each remaining field becomes a lemma's parameter.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations

from verulaw.limits import LIMITS
from verulaw.logic.coercion import coerce_term
from verulaw.logic.elaboration import Elaborator
from verulaw.logic.formulas import TRUE, complement_formula, is_equation, split_clauses
from verulaw.logic.terms import get_branches, strip_casts
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.terms import replace_terms


def substitute_definitions(
    elaborator: Elaborator, scope: Scope, premises: Sequence[Node], claim: Node, is_place: Callable[[Node], bool]
) -> tuple[list[Node], Node]:
    """Unfold `premises` to their conjuncts, and substitute the equations that define the places of `claim`."""
    known = split_clauses(premises)
    facts = [fact for premise in known for fact in _expand_premise(elaborator, scope, premise, known)]
    for _ in range(len(facts)):
        definitions = (
            (fact, place, value)
            for fact in filter(is_equation, facts)
            for side, value in permutations(fact.children)
            if is_place(place := strip_casts(side)) and place in claim.walk() and place not in value.walk()
        )
        if not (definition := next(definitions, None)):
            break
        equation, place, value = definition
        value = coerce_term(elaborator, value, elaborator.infer_type(place, scope), scope)
        formulas = (replace_terms(formula, {place: value}) for formula in (claim, *facts) if formula is not equation)
        claim, *facts = (elaborator.normalise_term(formula, scope) or formula for formula in formulas)
    return [fact for fact in facts if fact != TRUE], claim


def _expand_premise(
    elaborator: Elaborator, scope: Scope, premise: Node, known: Sequence[Node], depth: int = LIMITS.unfolding_depth
) -> Iterator[Node]:
    """Yield the conjuncts of `premise` inside non-recursive predicates, and inside the branches that `known` select."""
    body = None
    if premise.kind == "if":
        test, then_value, else_value = get_branches(premise)
        variants = (fact for fact in known if fact.kind == test.kind == "is" and fact.children == test.children)
        is_false = complement_formula(test) in known or any(fact.text.startswith("is ") for fact in variants)
        body = then_value if test in known else else_value if is_false else None
    elif depth and (function := elaborator.find_definition(premise, scope)):
        is_kept = function.in_vstd or function.get_clauses("decreases") or function.has_attribute("opaque")
        body = None if is_kept else elaborator.unfold_term(premise, scope)
    if not body:
        yield premise
    for part in split_clauses([body]):
        yield from _expand_premise(elaborator, scope, part, known, depth - (premise.kind != "if"))
