"""Clauses `guards ==> conclusion` that hold in all reachable rows of a table and fail in some perturbed ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from verulaw.generators.enumeration.instance_table import InstanceTable, Literal, Mask
from verulaw.limits import LIMITS


@dataclass(frozen=True, slots=True)
class EnumeratedClause:
    index_range: Literal
    premises: tuple[Literal, ...]
    conclusion: Literal
    refuted_rows: Mask


def find_clauses(
    table: InstanceTable, ranges: Sequence[Literal], premises: Sequence[Literal], conclusions: Sequence[Literal]
) -> Iterator[EnumeratedClause]:
    """Yield the clauses with one of `ranges` and minimal `premises`: two if the conclusion is one too, otherwise one.

    A clause need not hold where its conclusion is undefined.
    """
    reachable, perturbed, premise_set = table.reachable_rows, table.perturbed_rows, set(premises)
    for index_range in ranges:
        rows = index_range.true_rows
        for conclusion in conclusions:
            support, counterexamples = (rows & reachable & m for m in (conclusion.true_rows, conclusion.false_rows))
            is_total = rows & reachable == support | counterexamples
            refuted = rows & perturbed & (~conclusion.true_rows if is_total else conclusion.false_rows)
            if not refuted or support.bit_count() < LIMITS.min_clause_support:
                continue
            if not counterexamples:
                yield EnumeratedClause(index_range, (), conclusion, refuted)
                continue
            relevant = [premise for premise in premises if premise.true_rows & refuted]
            groups: list[tuple[Literal, ...]] = [(p,) for p in relevant if not p.true_rows & counterexamples]
            if conclusion in premise_set:
                pairs = combinations([premise for premise in relevant if premise.true_rows & counterexamples], 2)
                groups += [(a, b) for a, b in pairs if not a.true_rows & b.true_rows & counterexamples]
            for group in groups:
                selected = group[0].true_rows & group[-1].true_rows
                if selected & refuted and (selected & support).bit_count() >= LIMITS.min_clause_support:
                    yield EnumeratedClause(index_range, group, conclusion, selected & refuted)
