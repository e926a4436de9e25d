"""Selection of claims and premises for `bit_vector` and `nonlinear_arith`, which see no other hypotheses."""

from collections.abc import Iterable, Iterator
from itertools import product

from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic import products
from verulaw.logic.algebra import add_constant, get_integer_value, to_polynomial
from verulaw.logic.formulas import get_conjuncts, orient_inequality
from verulaw.logic.terms import (
    ARITHMETIC,
    BITWISE,
    COMPARISONS,
    get_arguments,
    get_callee_path,
    is_binary,
    is_first_order,
    strip_casts,
)
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.attributes import find_attribute, read_attributes
from verulaw.syntax.terms import get_free_names, make_name, make_number
from verulaw.syntax.views import Binary, Constant

_RELATIONS = ("==", "!=", "===", *COMPARISONS)
_INTERPRETED_OPERATORS = ("&&", "||", "==>", "<==>", *_RELATIONS, *ARITHMETIC, *BITWISE)
_INTERPRETED_KINDS = ("chain", "cast", "if", "block", "stmt", "unary", "macro", "tuple", "paren")


def find_numeric_claims(state: TacticState) -> list[Node]:
    """Return the claim, if it compares integers, and the integer comparisons that would prove a case of it."""
    if state.claim.kind == "chain":
        return [state.claim]
    claims = dict.fromkeys([state.claim, *state.facts.sufficient_comparisons])
    return [claim for claim in claims if is_first_order(claim) and is_numeric_formula(state, claim)]


def is_numeric_formula(state: TacticState, formula: Node) -> bool:
    if formula.kind == "chain" or is_binary(formula, *_RELATIONS):
        return any(types.is_integer(state.get_value_type(operand)) for operand in formula.children)
    is_connective = formula.kind in ("binary", "unary") and formula.text in ("&&", "||", "==>", "!")
    return is_connective and all(is_numeric_formula(state, operand) for operand in formula.children)


def collect_atoms(term: Node) -> frozenset[Node]:
    """Return the maximal uninterpreted subterms of `term`."""
    if term.kind in ("lit", "type", "none") or get_integer_value(term) is not None:
        return frozenset()
    if term.kind in _INTERPRETED_KINDS or is_binary(term, *_INTERPRETED_OPERATORS):
        return frozenset().union(*map(collect_atoms, term.children))
    if get_callee_path(term) in ("add", "sub", "mul"):
        return frozenset().union(*map(collect_atoms, get_arguments(term)))
    is_integer_bound = term.kind == "name" and "::" in term.text and term.text[0] in "ui"
    return frozenset() if is_integer_bound else frozenset([term])


def select_premise_sets(
    claim: Node, premises: Iterable[Node], limit: int = LIMITS.isolated_premise_count
) -> list[tuple[Node, ...]]:
    """Return the premises over the atoms of `claim` alone and, if they differ, those linked to it by shared atoms."""
    claim_atoms = reached = collect_atoms(claim)
    usable = (premise for premise in premises if premise.size <= LIMITS.isolated_premise_size and premise != claim)
    atoms = {premise: collect_atoms(premise) for premise in usable}
    direct = [premise for premise in atoms if atoms[premise] and atoms[premise] <= claim_atoms][:limit]
    linked = list(direct)
    for _ in range(LIMITS.isolated_premise_distance):
        linked += [premise for premise in atoms if premise not in linked and not atoms[premise].isdisjoint(reached)]
        reached = reached.union(*(atoms[premise] for premise in linked[:limit]))
    return list(dict.fromkeys([tuple(direct), tuple(linked[:limit])]))


def find_small_ranges(
    state: TacticState, variables: Scope, formulas: Iterable[Node], max_size: int
) -> Iterator[tuple[str, list[Node]]]:
    """Yield the possible values of each of `variables` whose bounds in `formulas` are less than `max_size` apart."""
    comparisons = (orient_inequality(conjunct) for formula in formulas for conjunct in get_conjuncts(formula))
    bounds = [Binary(inline_constants(state, term)) for term in comparisons if is_binary(term, "<", "<=")]
    for variable, type_ in variables.items():
        name, lows, highs = make_name(variable), [make_number(0)] if type_.text[:1] in ("u", "n") else [], []
        for bound in bounds if types.is_integer(type_) else ():
            if strip_casts(bound.right) == name and variable not in get_free_names(bound.left):
                lows.append(add_constant(strip_casts(bound.left), int(bound.operator == "<")))
            if strip_casts(bound.left) == name and variable not in get_free_names(bound.right):
                highs.append(add_constant(strip_casts(bound.right), -int(bound.operator == "<")))
        widths = {
            (low, high): (to_polynomial(high) - to_polynomial(low)).constant for low, high in product(lows, highs)
        }
        ranges = [(low, width) for (low, _), width in widths.items() if width is not None and 0 <= width < max_size]
        for low, width in sorted(ranges, key=lambda entry: entry[1])[:1]:
            yield variable, [add_constant(low, offset) for offset in range(width + 1)]


def inline_constants(state: TacticState, term: Node) -> Node:
    """Return `term` with the value of each `const` that is defined by literals, operators and such constants."""

    def inline_constant(node: Node) -> Node:
        constant = state.shared.context.find_constant(node) if node.text not in state.scope else None
        if not constant or not all(part.kind in ("lit", "name", "binary") for part in constant.value.walk()):
            return node
        return constant.value.rewrite(inline_constant)

    return term.rewrite(inline_constant)


def is_external(constant: Constant) -> bool:
    return find_attribute(read_attributes(constant.node), "external", "external_body") is not None


def is_nonlinear(state: TacticState, term: Node) -> bool:
    """Return whether `term` multiplies or divides integers, other than by a constant that the solver can evaluate."""
    if not products.is_nonlinear(term) or not types.is_integer(state.facts.get_type(term)):
        return False
    is_left_constant, is_right_constant = (_is_transparent_constant(state, side) for side in term.children)
    return not is_right_constant and not (term.text == "*" and is_left_constant)


def _is_transparent_constant(state: TacticState, term: Node) -> bool:
    constants = (state.shared.context.find_constant(atom) for atom in collect_atoms(term))
    return all(constant and not is_external(constant) and constant.value.kind != "raw" for constant in constants)
