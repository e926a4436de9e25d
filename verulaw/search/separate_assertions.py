"""The verdicts on generated `nonlinear_arith` and `bit_vector` assertions, which carry over from one pool to the next.

Verus starts a solver for each of them, and that takes most of a compile gate run that has many.
"""

from collections.abc import Collection, Hashable
from dataclasses import replace

from verulaw.proof.annotation import Annotation
from verulaw.proof.annotation_traits import get_declared_names
from verulaw.smt.pool import Pool
from verulaw.syntax import NONE, format_node
from verulaw.syntax.views import Assert


class SeparateAssertions:
    def __init__(self) -> None:
        self._verdicts: dict[Hashable, bool] = {}

    def find_failing_members(self, pool: Pool) -> list[Annotation]:
        return [member for member, key in _compute_keys(pool).items() if self._verdicts.get(key) is False]

    def build_replacements(self, pool: Pool) -> dict[Annotation, Annotation]:
        """Return a step with the same effect and no separate query for each member that has held or is a duplicate."""
        replacements, checked_keys = {}, set(self._verdicts)
        for member, key in _compute_keys(pool).items():
            if key in checked_keys:
                replacements[member] = _assume_conclusion(member)
            checked_keys.add(key)
        return replacements

    def record_verdicts(self, pool: Pool, failed: Collection[Annotation]) -> None:
        """Record that in a complete run on `pool`, only the members in `failed` did not hold."""
        for member, key in _compute_keys(pool).items():
            self._verdicts[key] = self._verdicts.get(key, True) and member not in failed


def _compute_keys(pool: Pool) -> dict[Annotation, Hashable]:
    """Key each assertion without a body by what its verdict depends on: its text, and the types of its variables."""
    keys: dict[Annotation, Hashable] = {}
    for member in pool.literals:
        term = member.get_term()
        if term.kind == "assert" and Assert(term).prover in ("nonlinear_arith", "bit_vector") and not Assert(term).body:
            scope = pool.compute_closure([member]) - {member}
            binders = (other.text for other in scope if get_declared_names(other) or other.get_term().find("bind"))
            keys[member] = member.start, member.text, frozenset(binders)
    return keys


def _assume_conclusion(member: Annotation) -> Annotation:
    assertion = Assert(member.get_term())
    premises = (premise for clause in assertion.clause_list.children for premise in clause.children)
    text = "".join(f"assert({format_node(premise)}); " for premise in premises)
    return replace(member, text=f"{text}assume({format_node(assertion.condition)});", term=NONE, layout="")
