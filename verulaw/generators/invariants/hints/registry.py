"""The hint rules of each round, each with the id that is stored as the `origin` of its annotations."""

from collections.abc import Callable, Iterable, Sequence

from verulaw.generators.arithmetic.rules import generate_first_round_steps
from verulaw.generators.invariants.hints import (
    arithmetic,
    constructors,
    continuations,
    definitions,
    exit_witnesses,
    mutations,
    polynomials,
    reveals,
    sequences,
    witnesses,
)
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.rule_context import RuleContext
from verulaw.proof.annotation import Annotation

HintRule = tuple[str, Callable[[LoopContext], Iterable[Annotation]]]

FUNCTION_HINTS: tuple[tuple[str, Callable[[RuleContext, Sequence[LoopContext]], Iterable[Annotation]]], ...] = (
    ("reveal", reveals.reveal_opaque_functions),
    ("string literals", reveals.reveal_string_literals),
    ("collections", mutations.enable_mutation_lemmas),
    ("collections", mutations.assert_element_membership),
    ("pushes", mutations.describe_mutations),
    ("unfolding", sequences.relate_deep_views),
    ("constructors", constructors.instantiate_matched_predicates),
    ("bits", lambda context, _: generate_first_round_steps(context)),
)
"""Rules of the first round for the whole body, with or without loops."""

FIRST_ROUND_HINTS: tuple[HintRule, ...] = (
    ("unfolding", definitions.unfold_recursive_calls),
    ("unfolding", definitions.equate_rebuilt_arguments),
    ("unfolding", sequences.relate_slice_elements),
    ("witnesses", witnesses.assert_exit_witnesses),
    ("witnesses", witnesses.assert_invariant_witnesses),
    ("witnesses", witnesses.assert_new_instances),
    ("witnesses", witnesses.instantiate_linked_elements),
    ("witnesses", witnesses.instantiate_preconditions),
    ("witnesses", witnesses.name_offset_reads),
    ("unfolding", sequences.assert_extensional_goals),
    ("nonlinear", arithmetic.substitute_constant_operands),
    ("modular", arithmetic.call_modular_lemmas),
)
"""Rules whose steps are cheap to check."""

REFINEMENT_HINTS: tuple[HintRule, ...] = (
    ("unfolding", definitions.unfold_quantified_calls),
    ("continued", continuations.regroup_continuations),
)
"""Rules that accompany the candidates of the templates that run after the first round."""

SECOND_ROUND_HINTS: tuple[HintRule, ...] = (
    ("fuel", definitions.increase_fuel),
    ("unfolding", definitions.unfold_quantified_calls),
    ("collections", sequences.describe_collections),
    ("collections", sequences.bound_filtered_prefixes),
    ("standard", definitions.call_vstd_lemmas),
    ("nonlinear", arithmetic.describe_products),
    ("nonlinear", arithmetic.order_quantified_products),
    ("nonlinear", arithmetic.pair_divisors),
    ("nonlinear", polynomials.preserve_polynomial_equations),
    ("division", polynomials.describe_tracked_divisions),
    ("powers", polynomials.describe_powers),
    ("pushes", mutations.relate_repeated_pushes),
    ("witnesses", exit_witnesses.name_loop_witnesses),
)
