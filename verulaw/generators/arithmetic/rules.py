"""The arithmetic steps of each round of the search."""

from collections.abc import Iterator
from dataclasses import replace

from verulaw.generators.arithmetic.bit_reads import describe_bit_reads
from verulaw.generators.arithmetic.bits import computes_bit_operation, describe_bit_operations
from verulaw.generators.arithmetic.division import describe_divisions
from verulaw.generators.arithmetic.masks import relate_masks_to_remainders
from verulaw.generators.arithmetic.postconditions import describe_result_arithmetic
from verulaw.generators.arithmetic.powers import describe_result_powers, is_modular_exponentiation
from verulaw.generators.arithmetic.sites import collect_sites
from verulaw.generators.rule_context import RuleContext
from verulaw.proof.annotation import Annotation


def generate_first_round_steps(context: RuleContext) -> Iterator[Annotation]:
    """Code that computes bit operations rarely verifies without facts about them, so those are not deferred."""
    if computes_bit_operation(context):
        yield from describe_bit_operations(context, collect_sites(context))


def generate_second_round_steps(context: RuleContext) -> Iterator[Annotation]:
    sites = collect_sites(context)
    if not computes_bit_operation(context):
        yield from context.run_rule("bits", describe_bit_operations, context, sites)
    yield from context.run_rule("bits", describe_bit_reads, context, sites)
    yield from context.run_rule("powers", describe_result_powers, context)
    if not is_modular_exponentiation(context, sites):  # facts about its quotients would only exhaust the rlimit
        yield from describe_divisions(context, sites)
    yield from context.run_rule("masks", relate_masks_to_remainders, context, sites)
    yield from (
        replace(step, origin="nonlinear") for step in context.run_rule("nonlinear", describe_result_arithmetic, context)
    )
