"""The lemma that `x & (capacity - 1)` is `x % capacity` for a power of two, and its calls."""

from collections.abc import Iterator

from verulaw.analysis.call_contracts import erase_expression
from verulaw.generators.arithmetic.sites import Site
from verulaw.generators.rule_context import RuleContext
from verulaw.logic.algebra import add_constant
from verulaw.logic.terms import is_binary
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.syntax import format_node
from verulaw.syntax.printer import format_condition
from verulaw.syntax.terms import build_term, get_free_names
from verulaw.syntax.views import Binary, Wrapper

RULE_ID = "masks"
_HEADER = """proof fn {name}(value: {type}, capacity: {type})
    requires
        capacity > 0,
        capacity & ((capacity - 1) as {type}) == 0,
    ensures
        value & ((capacity - 1) as {type}) == value % capacity,
    decreases capacity,
{{"""
_BASE_CASE = "assert(value & 0 == 0) by (bit_vector);"
_INDUCTIVE_STEP = (
    "let half = capacity / 2;",
    """assert(capacity == 2 * half && half & ((half - 1) as {type}) == 0
    && value & ((capacity - 1) as {type}) == 2 * ((value / 2) & ((half - 1) as {type})) + value % 2) by (bit_vector)
    requires capacity > 1, capacity & ((capacity - 1) as {type}) == 0, half == capacity / 2;""",
    "{name}(value / 2, half);",
    "vstd::arithmetic::div_mod::lemma_mod_breakdown(value as int, 2, half as int);",
)


def relate_masks_to_remainders(context: RuleContext, sites: list[Site]) -> Iterator[Annotation]:
    """If a specification has a remainder by a variable, call the lemma for each variable mask of the code."""
    divisors = (Binary(spec.term).right for site in sites for spec in site.specs if is_binary(spec.term, "%"))
    if all(divisor.kind == "lit" for divisor in divisors):
        return
    lemma_names: dict[str, str] = {}
    for site, code in ((owner, node) for owner in sites for root in owner.code for node in root.find("binary")):
        type_ = context.scopes.infer_type(code, site.scope)
        if code.text != "&" or not types.is_unsigned(type_):
            continue
        value, mask = erase_expression(context, code, site.scope).children
        mask = Wrapper(mask).operand if mask.kind == "unary" else mask  # `x & !mask` is `x - (x & mask)`
        if get_free_names(mask).isdisjoint(site.scope):
            continue
        capacity = add_constant(mask, 1)
        *arguments, mask_term = (
            context.elaborator.elaborate_term(t, site.scope, type_) for t in (value, capacity, mask)
        )
        if not all(arguments) or not mask_term:
            continue
        value_term, capacity_term = filter(None, arguments)
        if type_.text not in lemma_names:
            lemma_names[type_.text] = context.reserve_fresh_name("lemma_mask_is_remainder")
            yield from _write_lemma(context, lemma_names[type_.text], type_.text)
        guard = build_term("$0 > 0 && $0 & $1 == 0", capacity_term, mask_term)
        call = f"{lemma_names[type_.text]}({format_node(value_term)}, {format_node(capacity_term)});"
        point, file = site.point, context.function.file
        branch = point.build_annotation(file, f"if {format_condition(guard)} {{", RULE_ID)
        yield from (branch, point.build_annotation(file, call, RULE_ID, branch))


def _write_lemma(context: RuleContext, lemma_name: str, type_name: str) -> Iterator[Annotation]:
    anchor = context.function.owner or context.function.node

    def build_step(template: str, parent: Annotation | None, order: int = 0) -> Annotation:
        kind = AnnotationKind.INSIDE if parent else AnnotationKind.ITEM
        return context.build_annotation(
            kind, anchor, template.format(name=lemma_name, type=type_name), RULE_ID, parent, order
        )

    yield (item := build_step(_HEADER, None))
    yield build_step(_BASE_CASE, item)
    yield (branch := build_step("if capacity > 1 {{", item, 1))
    yield from (build_step(template, branch, order) for order, template in enumerate(_INDUCTIVE_STEP))
