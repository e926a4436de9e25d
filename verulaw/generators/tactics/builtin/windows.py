"""Parts of equal sequences are equal. The solver sees that only once each part is written as a slice of the whole."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from verulaw.generators.tactics.premises import inline_constants
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.algebra import Polynomial, simplify_sums, to_polynomial
from verulaw.logic.collection_axioms import get_family
from verulaw.logic.formulas import is_equation
from verulaw.logic.sequences import ZERO, Slice, build_length, expand_lengths
from verulaw.logic.terms import is_binary
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, substitute_names
from verulaw.syntax.views import Index


class Window(NamedTuple):
    """The position of a slice in the key `base`, through nested slices."""

    base: Node
    start: Polynomial
    length: Polynomial


def make_window_finder(state: TacticState) -> Callable[[Node], Window]:
    """Return a function from a key to its window, with constants and the known values of variables substituted."""
    equations = (state.facts.get_key(premise).children for premise in state.facts.premises if is_equation(premise))
    values = {
        left.text: right
        for left, right in equations
        if left.kind == "name" and types.is_integer(state.get_value_type(left))
    }

    def evaluate_bound(bound: Node) -> Polynomial:
        return to_polynomial(inline_constants(state, substitute_names(expand_lengths(bound), values)))

    @cache
    def find_window(key: Node) -> Window:
        base, start = key, to_polynomial(ZERO)
        while part := Slice.from_term(base):
            base, start = part.base, start + evaluate_bound(part.start)
        return Window(base, start, evaluate_bound(build_length(key)))

    return find_window


@register_tactic("window", Stage.CLOSE, 9)
def restate_parts(state: TacticState) -> None:
    facts = state.facts
    equations = [premise for premise, is_derived in facts.premises.items() if is_equation(premise) and not is_derived]
    sides = [side for equation in equations for side in equation.children if get_family(facts.get_type(side)) == "Seq"]
    if sides:
        identities = dict.fromkeys([*_split_concatenations(state, sides), *_nest_slices(state, sides)])
        for identity in islice(identities, state.scale_limit(LIMITS.window_step_count)):
            state.emit_assert(identity)


@register_tactic("slice element", Stage.CLOSE, 9)
def restate_elements(state: TacticState) -> None:
    """Write each element that an equation of two elements claims as one of the hypotheses' slices of its sequence."""
    facts = state.facts
    sides = state.claim.children if is_equation(state.claim) and state.effort else ()
    elements = [Index(side) for side in sides if side.kind == "index"]
    given = (key for key in islice(facts.term_keys, state.given_term_count) if key.text == "subrange")
    slices = list(map(state.shared.canonicaliser.get_term, given)) if len(elements) == 2 else []
    identities = (
        build_term("$2 <= $3 < $4 ==> $0 == $1[$3 - $2]", element.node, term, part.start, element.index, part.end)
        for term in slices
        for element in elements
        if (part := Slice.from_term(term)) and facts.get_key(part.base) == facts.get_key(element.operand)
    )
    for identity in islice(identities, state.scale_limit(LIMITS.window_step_count)):
        state.emit_assert(identity)


def _split_concatenations(state: TacticState, sides: list[Node]) -> Iterator[Node]:
    for side in sides:
        if is_binary(value := state.facts.unfoldings.get(side, side), "+"):
            left, right = value.children
            yield build_term("$0.subrange(0, $1.len() as int) =~= $1", side, left)
            yield build_term("$0.subrange($1.len() as int, $0.len() as int) =~= $2", side, left, right)


def _may_contain(outer: Window, inner: Window) -> bool:
    outer_end, inner_end = outer.start + outer.length, inner.start + inner.length
    margins = (inner.start - outer.start, outer_end - inner_end)
    is_adjacent = 0 in ((outer_end - inner.start).constant, (inner_end - outer.start).constant)
    return not is_adjacent and all((margin.constant or 0) >= 0 for margin in margins)


def _nest_slices(state: TacticState, sides: list[Node]) -> Iterator[Node]:
    """Yield each given slice as a slice of those of `sides` that have the same base and may contain it."""
    facts, find_window = state.facts, make_window_finder(state)
    wholes = {side: whole for side in sides if (whole := Slice.from_term(facts.get_key(side)))}
    given = sorted(islice(facts.term_keys, state.given_term_count), key=facts.term_keys.__getitem__, reverse=True)
    for key in given if wholes else ():
        part = Slice.from_term(key)
        for side, whole in wholes.items():
            if not part or part.base != whole.base or part == whole:
                continue
            inner, outer = find_window(key), find_window(facts.get_key(side))
            if not _may_contain(outer, inner):
                continue
            offsets = (simplify_sums(build_term("$0 - $1", bound, whole.start)) for bound in (part.start, part.end))
            start, end = (state.coerce_term(state.shared.canonicaliser.get_term(o), types.INT) for o in offsets)
            yield build_term("$0 =~= $1.subrange($2, $3)", state.shared.canonicaliser.get_term(key), side, start, end)
