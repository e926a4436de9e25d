"""Equalities between collections or functions, which the solver proves only when extensionality is requested."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice

from verulaw.generators.tactics.builtin.windows import make_window_finder
from verulaw.generators.tactics.matching import get_head
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.collection_axioms import EXTENSIONAL_FAMILIES, get_family
from verulaw.logic.formulas import FALSE, TRUE, build_conjunction, complement_formula, is_equation
from verulaw.logic.patterns import list_components
from verulaw.logic.sequences import Slice, find_slice_identities
from verulaw.logic.suffix_functions import build_composition_equations
from verulaw.logic.terms import APPLICATIONS, get_arguments
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_binary
from verulaw.syntax.views import If

# Methods whose axioms already determine their results from the contents of a collection
_AXIOMATISED_METHODS = frozenset(
    """len contains contains_key dom count push insert remove update last first subrange take skip drop_last drop_first
    add""".split()
)


@register_tactic("shift law", Stage.LINK, 10)
def compose_suffixes(state: TacticState) -> None:
    """For a suffix function `f`, assert that `x.f(a).f(b)` equals `x.f(a + b)` and that `x.f(0)` equals `x`."""
    for term in filter(state.mark_visited, list(state.facts.suffix_applications)):
        for equation in build_composition_equations(state.elaborator, term, state.get_value_type(term)):
            state.emit_assert(equation)


@register_tactic("sequence identity", Stage.CHAIN, 5)
def simplify_slices(state: TacticState) -> None:
    if state.generation > 1:
        return
    elaborator, facts = state.elaborator, state.facts
    sequences = [t for t in facts.iter_terms() if t.kind == "method" and get_family(facts.get_type(t)) == "Seq"]
    erased = (elaborator.erase_coercions(term, state.scope) for term in sequences[: LIMITS.simplified_slice_count])
    pairs = dict.fromkeys(pair for term in erased for pair in find_slice_identities(term))
    for pair in list(pairs)[: state.scale_limit(LIMITS.sequence_identity_count)]:
        equation = elaborator.elaborate_term(make_binary("==", *pair), state.scope)
        if equation and state.mark_visited(equation):
            state.emit_assert(equation)
            facts.assume_formula(state.normalise_term(equation) or equation, None)


@register_tactic("extensional equality", Stage.CLOSE, 10)
def equate_arguments(state: TacticState) -> None:
    """Assert the equalities of collections that would prove a case of the goal or make two applications congruent."""
    sufficient = [c.children for c in state.facts.sufficient_comparisons if is_equation(c) and c != state.claim]
    needed = [part for a, b in sufficient for part in _pair_collections(state, a, b)]
    congruent = (part for a, b in _find_differing_arguments(state) for part in _pair_collections(state, a, b))
    pairs = list(dict.fromkeys([*needed, *congruent]))[: state.scale_limit(LIMITS.extensional_equality_count)]
    for left, right in pairs:
        state.emit_assert(make_binary("=~=", left, right))
    conditional = (pair for pair in pairs if pair in needed or types.is_sequence(state.get_value_type(pair[0])))
    for left, right in islice(conditional, state.scale_limit(LIMITS.conditional_equality_count)):
        state.emit_assert(build_term("$0 == $1 <==> $0 =~= $1", left, right))  # they may be equal only in some cases


@register_tactic("differing element", Stage.SETUP, 45)
def expose_differences(state: TacticState) -> None:
    """Two collections that are assumed to differ do so at some element, once `=~=` is applied to them."""
    certain = (equation for equation, conditions in state.facts.disequalities.items() if not conditions)
    for equation in islice(certain, state.scale_limit(LIMITS.extensional_equality_count)):
        if _are_comparable(state, *equation.children):
            state.emit_assert(build_term("!($0 =~= $1)", *equation.children))


@register_tactic("contradicted difference", Stage.CLOSE, 11)
def refute_disequalities(state: TacticState) -> None:
    """To prove `false`, equate collections that are assumed to differ, and the first elements of equal sequences."""
    if state.claim != FALSE:
        return
    facts = state.facts
    for equation in filter(is_equation, state.premises):
        if all(get_family(facts.get_type(side)) == "Seq" for side in equation.children):
            state.emit_assert(build_term("$0[0] == $1[0]", *equation.children))
    else_cases = [complement_formula(If(value).condition) for value in facts.unfoldings.values() if value.kind == "if"]
    disequalities = list(facts.disequalities.items())
    for equation, conditions in disequalities[: state.scale_limit(LIMITS.extensional_equality_count)]:
        if _are_comparable(state, *equation.children):
            for guard in dict.fromkeys([build_conjunction(conditions), build_conjunction([*else_cases, *conditions])]):
                state.emit_assert(make_binary("=~=", *equation.children), guard=None if guard == TRUE else guard)


def _pair_collections(
    state: TacticState, left: Node, right: Node, depth: int = LIMITS.goal_field_depth
) -> Iterator[tuple[Node, Node]]:
    """Yield `left` and `right` if they are collections, or else the collections in their fields that may differ."""
    if _are_comparable(state, left, right):
        yield left, right
    elif depth and (type_ := state.get_value_type(left)) == state.get_value_type(right):
        values = [state.facts.unfoldings.get(side, side) for side in (left, right)]
        if any(value.kind in ("struct", "tuple", "call") for value in values):  # a hypothesis defines any other
            for a, b in zip(*(list_components(state.elaborator, type_, side) for side in (left, right)), strict=True):
                yield from _pair_collections(state, a.term, b.term, depth - 1)


def _are_comparable(state: TacticState, left: Node, right: Node) -> bool:
    a, b = state.get_value_type(left), state.get_value_type(right)
    if left.kind == right.kind == "closure":
        return state.effort > 0 and not left.find("quant") and a == b
    return get_family(a) in EXTENSIONAL_FAMILIES and get_family(a) == get_family(b) and types.unify_types(a, b, (), {})


def _find_differing_arguments(state: TacticState) -> Iterator[tuple[Node, ...]]:
    """Yield the arguments in which two applications of a function differ, the most similar first."""
    in_goal, groups = state.facts.term_keys, defaultdict[object, list[Node]](list)
    for key in (key for key in in_goal if key.kind in APPLICATIONS and key.text not in _AXIOMATISED_METHODS):
        groups[get_head(key)].append(key)
    get_window = make_window_finder(state)
    compared = (sorted(group, key=in_goal.__getitem__, reverse=True) for group in groups.values())
    given = set(islice(in_goal, state.given_term_count))
    ranked: list[tuple[tuple[int, ...], Node, Node]] = []
    for a, b in (pair for group in compared for pair in combinations(group[: LIMITS.compared_call_count], 2)):
        differing = [(x, y) for x, y in zip(get_arguments(a), get_arguments(b), strict=False) if x != y]
        for x, y in differing if (in_goal[a] or in_goal[b]) and len(differing) <= 2 else ():
            left, right = get_window(x), get_window(y)
            shift, growth = (left.start - right.start).constant, (left.length - right.length).constant
            if growth or (shift and left.base == right.base):
                continue
            if all(map(Slice.from_term, (x, y))):  # the same window of two sequences is the likeliest pair
                is_dissimilar = growth is None or shift != 0
            else:  # so are two orders of the same operations
                has_same_length = growth is not None and any(map(Slice.from_term, (x, y)))
                is_dissimilar = not has_same_length and {n.text for n in x.walk()} != {n.text for n in y.walk()}
            rank = len(differing), is_dissimilar, not {a, b} <= given, not (in_goal[a] and in_goal[b]), growth is None
            ranked.append(((*rank, len(get_free_names(x) ^ get_free_names(y)), x.size + y.size), x, y))
    get_term = state.shared.canonicaliser.get_term
    return ((get_term(x), get_term(y)) for _, x, y in sorted(ranked, key=lambda entry: entry[0]))
