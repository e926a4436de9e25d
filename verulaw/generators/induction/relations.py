"""The equation or the bounds that samples support between one term and combinations of others."""

from collections.abc import Iterator, Sequence

from verulaw.generators.enumeration.operators import get_sort
from verulaw.generators.enumeration.term_bank import Operator, TermBank, get_hole_name
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.limits import LIMITS
from verulaw.logic.elaboration import Elaborator
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_binary, make_name, make_number

# The operations that combine results of a type, by its name
_COMBINATIONS = {
    "int": (
        "$0 + $1",
        "$0 - $1",
        "$0 * $1",
        "$0 - $1 + $2",
        "if $0 >= $1 { $0 } else { $1 }",
        "if $0 <= $1 { $0 } else { $1 }",
    ),
    "bool": ("$0 && $1", "$0 || $1"),
    "Seq": ("$0 + $1",),
    "Set": ("$0.union($1)",),
    "Multiset": ("$0.add($1)", "$0.sub($1).add($2)"),
    "Map": ("$0.union_prefer_right($1)",),
}
_COMBINATION_ARITY = 3  # the holes `$0` to `$2`


def find_relations(
    elaborator: Elaborator,
    scope: Scope,
    samples: StateSamples,
    subject: Node,
    related: Sequence[Node],
    seeks_bounds: bool,
) -> list[Node]:
    """Return one equation for `subject` or else, with `seeks_bounds`, its tightest bounds.

    With no `related` terms, return the formula `subject` itself if it holds.
    """
    if not related:
        return [subject] if samples.satisfies_formula(subject) else []
    sort = get_sort(elaborator.infer_type(subject, scope))
    values = samples.evaluate_term(subject)
    if not values or len(set(values)) == 1:  # a constant column says more about the samples than about the function
        return []
    operands = [term for term in dict.fromkeys(related) if get_sort(elaborator.infer_type(term, scope)) == sort]
    # The many operands of a search for bounds would combine into coincidences.
    if value := _find_equal_term(samples, subject, operands, sort, len(operands) <= LIMITS.combined_operand_count):
        return [make_binary("==", subject, value)]
    if not seeks_bounds or sort not in (types.INT, types.BOOL):
        return []
    is_unsigned = elaborator.infer_type(subject, scope).text[0] in "un"
    bounds = list(operands)
    if len(operands) == 2 and sort == types.INT:
        bounds.append(make_binary("+", *operands))
    order = "<=" if sort == types.INT else "==>"
    lowers, uppers = (_find_tightest(samples, subject, bounds, sign) for sign in (-1, 1))
    lowers = (bound for bound in lowers if not is_unsigned or (bound != make_number(0) and not bound.find("unary")))
    pairs = [*((bound, subject) for bound in lowers), *((subject, bound) for bound in uppers)]
    is_strict = (subject.kind == "name" and samples.satisfies_formula(make_binary("<", *pair)) for pair in pairs)
    return [make_binary("<" if strict else order, *pair) for strict, pair in zip(is_strict, pairs, strict=True)]


def _find_equal_term(
    samples: StateSamples, subject: Node, operands: Sequence[Node], sort: Node, may_combine: bool
) -> Node | None:
    bank = TermBank(samples.interpreter, samples.states)
    bank.add_atom(subject, sort, cost=LIMITS.max_enumerated_cost + 1)  # too costly to be an operand
    for operand in reversed(operands):  # the bank varies the first argument fastest
        if (equal := bank.add_atom(operand, sort)) and equal.term == subject:
            return operand
    holes = [make_name(get_hole_name(index)) for index in range(_COMBINATION_ARITY)]
    templates = (build_term(template, *holes) for template in _COMBINATIONS.get(sort.text, ()) if may_combine)
    operators = [Operator(template, (sort,) * len(get_free_names(template)), sort, 0, 1) for template in templates]
    return next((term for term, equal in bank.find_equalities(operators) if equal == subject), None)


def _find_tightest(samples: StateSamples, subject: Node, bounds: Sequence[Node], sign: int) -> Iterator[Node]:
    """Yield the upper bounds (`sign` is 1) or lower bounds (-1) of `subject` that no other is at least as tight as.

    A constant upper bound supersedes only constants, since small samples stay below most of them.
    """

    def is_within(term: Node, bound: Node) -> bool:
        columns = samples.evaluate_integers(term), samples.evaluate_integers(bound)
        return all(columns) and all(
            sign * a <= sign * b for a, b in zip(columns[0] or (), columns[1] or (), strict=True)
        )

    tightest: list[Node] = []
    for bound in (bound for bound in bounds if is_within(subject, bound)):
        if not any(
            is_within(other, bound) and (other.kind != "lit" or bound.kind == "lit" or sign < 0) for other in tightest
        ):
            tightest = [other for other in tightest if bound.kind == "lit" != other.kind or not is_within(bound, other)]
            tightest.append(bound)
    yield from tightest[: LIMITS.lemma_bound_count]
