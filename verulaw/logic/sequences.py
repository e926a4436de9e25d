"""Equalities between sequence terms that the solver proves only by extensionality."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from verulaw.logic.algebra import simplify_sums, to_polynomial
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_number
from verulaw.syntax.views import MethodCall

ZERO = make_number(0)


@dataclass(frozen=True)
class Slice:
    base: Node
    start: Node
    end: Node
    style: str  # the method that the source uses

    @staticmethod
    def from_term(term: Node) -> "Slice | None":
        match term:
            case Node("method", "subrange", (base, start, end)):
                return Slice(base, start, end, "subrange")
            case Node("method", "take", (base, end)):
                return Slice(base, ZERO, end, "take")
            case Node("method", "skip", (base, start)):
                return Slice(base, start, build_length(base), "skip")
            case Node("method", "drop_last", (base,)):
                return Slice(base, ZERO, simplify_sums(build_term("$0 - 1", build_length(base))), "take")
            case Node("method", "drop_first", (base,)):
                return Slice(base, make_number(1), build_length(base), "skip")
        return None

    def to_term(self) -> Node:
        is_prefix, is_suffix = are_equal_sums(self.start, ZERO), are_equal_sums(self.end, build_length(self.base))
        if is_prefix and is_suffix:
            return self.base
        if self.style == "take" and is_prefix:
            return build_term("$0.take($1)", self.base, self.end)
        if self.style == "skip" and is_suffix:
            return build_term("$0.skip($1)", self.base, self.start)
        return _build_subrange(self.base, self.start, self.end)


def is_length(term: Node) -> bool:
    return term.kind == "method" and term.text == "len"


def build_length(term: Node) -> Node:
    match term:
        case Node("method", "push", (base, _)):
            return simplify_sums(build_term("$0 + 1", build_length(base)))
        case Node("method", "update", (base, _, _)):
            return build_length(base)
    part = Slice.from_term(term)
    return simplify_sums(build_term("$0 - $1", part.end, part.start)) if part else build_term("$0.len()", term)


def read_element(sequence: Node, index: Node) -> Node:
    """Return the element of `sequence` at `index`; for a slice, as an element of its base."""
    if part := Slice.from_term(sequence):
        return build_term("$0[$1]", part.base, simplify_sums(build_term("$0 + $1", part.start, index)))
    return build_term("$0[$1]", sequence, index)


@lru_cache(maxsize=16384)
def are_equal_sums(a: Node, b: Node) -> bool:
    """Return whether the integer terms `a` and `b` are equal as polynomials."""
    return (to_polynomial(expand_lengths(a)) - to_polynomial(expand_lengths(b))).constant == 0


@lru_cache(maxsize=16384)
def expand_lengths(term: Node) -> Node:
    """Return `term` with the lengths of slices, pushes and updates expanded."""
    lengths = term.rewrite(lambda node: build_length(MethodCall(node).receiver) if is_length(node) else node)
    return simplify_sums(lengths)


def list_equal_forms(term: Node, known_slices: Iterable[Slice], is_concatenation: bool) -> list[Node]:
    """Write the sequence `term` as a concatenation, or else as a `subrange`, in terms of the bounds of `known_slices`.

    Only those that start or end where `term` does are used. The equalities hold if the bounds are in order.
    """
    whole = Slice.from_term(term) or Slice(term, ZERO, build_length(term), "subrange")
    forms = [] if is_concatenation else [_build_subrange(whole.base, whole.start, whole.end)]
    for other in known_slices:
        if other.base != whole.base:
            continue
        has_same_start, has_same_end = are_equal_sums(other.start, whole.start), are_equal_sums(other.end, whole.end)
        if has_same_start == has_same_end:
            continue
        if is_concatenation:
            middle = other.end if has_same_start else other.start
            parts = _build_subrange(whole.base, whole.start, middle), _build_subrange(whole.base, middle, whole.end)
            forms.append(build_term("$0 + $1", *parts))
        elif Slice.from_term(term):
            outer = _build_subrange(other.base, other.start, other.end)
            start, end = (simplify_sums(build_term("$0 - $1", b, other.start)) for b in (whole.start, whole.end))
            forms.append(_build_subrange(outer, start, build_term("$0.len()", outer) if has_same_end else end))
    return list(dict.fromkeys(forms))


@lru_cache(maxsize=16384)
def _build_subrange(base: Node, start: Node, end: Node) -> Node:
    return build_term("$0.subrange($1, $2)", base, start, end)


def find_slice_identities(term: Node) -> list[tuple[Node, Node]]:
    """Pair each sequence in the erased `term` with its simpler form, if it has one; innermost first.

    Some of the equalities hold only within bounds, or when a sequence is not empty.
    """
    rewrites: dict[Node, Node] = {}

    def reduce_sequence(node: Node) -> Node:
        simpler = _simplify_slice(node)
        if simpler and simpler != node:
            rewrites[node] = simpler
            return reduce_sequence(simpler)
        return node

    term.rewrite(reduce_sequence)
    return list(rewrites.items())


def _simplify_slice(term: Node) -> Node | None:
    outer = Slice.from_term(term)
    if not outer:
        return None
    base, start, end = outer.base, expand_lengths(outer.start), expand_lengths(outer.end)
    if inner := Slice.from_term(base):
        start, end = (simplify_sums(build_term("$0 + $1", inner.start, bound)) for bound in (start, end))
        return Slice(inner.base, start, end, inner.style).to_term()
    match base:
        case Node("method", "push", (shorter, _)) if are_equal_sums(end, build_length(shorter)):
            return Slice(shorter, start, build_length(shorter), outer.style).to_term()
        case Node("method", "push", (shorter, last)) if are_equal_sums(end, build_length(base)) and not are_equal_sums(
            start, ZERO
        ):
            return build_term("$0.push($1)", _slice_alike(term, shorter), last)
        case Node("method", "update", (before, index, _)) if are_equal_sums(end, index) or are_equal_sums(
            start, build_term("$0 + 1", index)
        ):
            return Slice(before, start, end, outer.style).to_term()
        case Node("binary", "+", (left, right)) if term.text in ("drop_last", "drop_first"):
            parts = (left, _slice_alike(term, right)) if term.text == "drop_last" else (_slice_alike(term, left), right)
            return build_term("$0 + $1", *parts)
    return base if are_equal_sums(start, ZERO) and are_equal_sums(end, build_length(base)) else None


def _slice_alike(sliced: Node, base: Node) -> Node:
    """Return the slice of `base` that corresponds to `sliced`, which extends to the end of another sequence."""
    arguments = MethodCall(sliced).arguments
    if sliced.text == "subrange":
        return build_term("$0.subrange($1, $0.len())", base, arguments[0])
    return sliced.with_children((base, *arguments))
