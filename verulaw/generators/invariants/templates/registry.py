"""The invariant templates, in the order in which they run."""

from collections.abc import Callable, Iterable

from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.template import Template
from verulaw.generators.invariants.templates import (
    accumulator_bounds,
    boundary_elements,
    bounds,
    call_polynomials,
    collection_membership,
    continuations,
    count_bounds,
    element_equations,
    enumerated_clauses,
    enumerated_equalities,
    equations,
    existing_invariants,
    flags_and_extrema,
    frame_conditions,
    nested_loops,
    output_totals,
    postcondition_weakening,
    power_products,
    pushed_elements,
    quantified_ranges,
    quotients,
    residues,
    spec_function_relations,
    word_relations,
)
from verulaw.syntax import Node

TEMPLATES: dict[Template, Callable[[LoopContext], Iterable[Node]]] = {
    module.TEMPLATE: module.generate_candidates
    for module in (
        frame_conditions,
        bounds,
        existing_invariants,
        nested_loops,  # before `postcondition_weakening`, which then skips conditional forms of pairwise goals
        postcondition_weakening,
        collection_membership,
        pushed_elements,
        quantified_ranges,
        flags_and_extrema,
        boundary_elements,
        equations,
        spec_function_relations,
        enumerated_equalities,
        call_polynomials,
        accumulator_bounds,
        quotients,
        power_products,
        element_equations,
        count_bounds,
        output_totals,
        continuations,
        enumerated_clauses,
        word_relations,
        residues,
    )
}
"""Each function yields erased terms, and sees the accepted terms of earlier templates in `loop.candidates`."""
