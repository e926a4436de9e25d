"""A question about a recursive function: how one term relates to others. Samples give the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations

from verulaw.generators.induction.recursion import RecursiveSpec
from verulaw.generators.induction.schemes import InductionScheme, Substitution
from verulaw.logic.algebra import add_constant
from verulaw.logic.terms import is_method_call
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.terms import (
    make_fresh_name,
    make_name,
)


@dataclass(frozen=True)
class Experiment:
    """A search for an equation or a bound between `subject` and combinations of `related`. All terms are erased.

    With no `related` terms, `subject` is a formula to test.
    """

    name: str
    subject: Node
    related: Sequence[Node | None]
    scheme: InductionScheme
    triggers: Sequence[Sequence[Node]]  # none if each instance would produce a term that matches again
    variables: Scope = field(default_factory=dict)  # beside the function's parameters
    conditions: Sequence[Node] = ()
    seeks_bounds: bool = False  # whether an inequality is of use when there is no equation
    pattern: Node | None = None  # the lemma is called for each match of it in an invariant or a goal
    instances: Sequence[Substitution] = ()  # the calls of the lemma `remove` that prove it
    hints: Sequence[Node] = ()  # asserted at the start of the proof
    is_derived: bool = False  # `subject` follows from the form of the definition, and needs no samples


def make_variables(spec: RecursiveSpec, *suggested_names: str) -> list[Node]:
    return [make_name(make_fresh_name(suggested, spec.parameters)) for suggested in suggested_names]


def shift_indices(scheme: InductionScheme, *indices: Node, is_forced: bool = False) -> InductionScheme:
    """Add the calls in which some of `indices` decrease too, as they must when a sequence loses its first element."""
    subsets = chain.from_iterable(combinations(indices, size) for size in range(len(indices) + 1))
    shifts: list[Substitution] = [tuple((i.text, add_constant(i, -1)) for i in subset) for subset in subsets]
    drops_first = any(
        not is_method_call(value, "drop_last") and value.kind == "method"
        for _, changes in scheme.calls
        for _, value in changes
    )
    shifts = shifts if is_forced or drops_first or len(indices) > 1 else shifts[:1]
    calls = ((conditions, changes + shift) for conditions, changes in scheme.calls for shift in shifts)
    return InductionScheme(scheme.measure, tuple(calls))
