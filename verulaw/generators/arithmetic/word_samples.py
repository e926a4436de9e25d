"""Full-width samples for erased formulas about machine words, and the simulation of a loop on them.

The interpreter's inputs are small numbers, which satisfy many false claims about bits.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from random import Random

from verulaw.generators.arithmetic.bit_fragment import FragmentTranslator
from verulaw.generators.arithmetic.bit_samples import BitSamples, Column
from verulaw.generators.arithmetic.verification_conditions import Region, build_head_region
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.hypotheses import remove_redundant_old
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.limits import LIMITS
from verulaw.logic.bit_operations import cast_to_word
from verulaw.logic.formulas import build_conjunction, build_implication
from verulaw.logic.terms import Inexpressible, is_binary, is_first_order
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import get_free_names
from verulaw.syntax.views import Binary

Row = Mapping[Node, int]  # by translated variable


class WordSamples:
    """A variable that `rows` lack has random values."""

    def __init__(self, shared: TacticContext, region: Region) -> None:
        self._shared, self.region, self._scope = shared, region, dict(region.scope)
        self._evaluate_constant = cache(shared.context.evaluate_constant)
        self.rows: Sequence[Row] = []
        self._translations: dict[tuple[object, ...], Node | None] = {}

    def translate_term(self, term: Node, variables: Scope | None = None) -> Node | None:
        """Return the erased `term` in the fragment that `bit_vector` accepts. `variables` are bound around it."""
        if not is_first_order(term):
            return None
        self._scope |= variables or {}
        if (key := (term, *(variables or {}).items())) not in self._translations:
            self._translations[key] = self._compute_translation(term, variables or {})
        return self._translations[key]

    def _compute_translation(self, term: Node, variables: Scope) -> Node | None:
        if loop := self.region.loop:
            term = remove_redundant_old(loop.context, term, InsertionPoint.at_end(loop.syntax.body))
        elaborated = self.region.elaborate(term, NONE, variables)
        if normal := elaborated and self._shared.elaborator.normalise_term(elaborated, self._scope):
            with suppress(Inexpressible):
                return FragmentTranslator(self._shared, self._scope, [normal]).translate_term(normal)
        return None

    def evaluate_term(self, term: Node, variables: Scope | None = None) -> Column | None:
        if translated := self.translate_term(term, variables):
            with suppress(Inexpressible):
                return self._samples.evaluate_term(translated)
        return None

    def select_hypotheses(self, claim: Node, hypotheses: Iterable[Node], variables: Scope) -> list[Node] | None:
        """Return few `hypotheses` that imply `claim` in all rows, or None if a row shows that all of them do not."""
        failures = {
            h: _find_false_rows(self.evaluate_term(h, variables)) for h in sorted(hypotheses, key=lambda h: h.size)
        }
        remaining, selected = _find_false_rows(self.evaluate_term(claim, variables)), list[Node]()
        while remaining:
            best = max(failures, key=lambda hypothesis: len(failures[hypothesis] & remaining), default=None)
            if not best or remaining.isdisjoint(failures[best]):
                return None
            selected.append(best)
            remaining -= failures[best]
        return selected

    @cached_property
    def _samples(self) -> BitSamples:
        return self._build_samples(self.rows)

    def _build_samples(self, rows: Sequence[Row], premises: Iterable[Node] = ()) -> BitSamples:
        return BitSamples(self._get_type, self._get_constant, premises, rows)

    def _get_type(self, term: Node) -> Node:
        return self._shared.elaborator.infer_type(term, self._scope)

    def _get_constant(self, name: Node) -> int | None:
        return None if name.text in self._scope else self._evaluate_constant(name)


class LoopSamples(WordSamples):
    """The first `reachable_count` rows are states at the loop head. The others differ from one in one variable."""

    def __init__(self, loop: LoopContext) -> None:
        super().__init__(TacticContext(loop.context), build_head_region(loop, []))
        self._loop, self._random = loop, Random(0)
        terms = (
            term for term in loop.terms + loop.all_integer_terms if types.get_integer_bounds(loop.infer_type(term))
        )
        self._variables = {t: name for t in terms if (name := self.translate_term(t)) and name.kind == "name"}
        self.has_terminated = False
        reachable = self._simulate_runs()
        self.reachable_count = len(reachable)
        self.rows = [*reachable, *(self._mutate_row(row, reachable) for row in reachable * LIMITS.word_mutation_count)]

    def is_reachable_invariant(self, formula: Node, variables: Scope | None = None) -> bool:
        column = self.evaluate_term(formula, variables)
        return bool(column and all(column[: self.reachable_count]))

    def find_useless_conjectures(self) -> set[Node]:
        """Return the unproved candidates that a row refutes or shows not to be inductive, and redundant relations."""
        region = build_head_region(self._loop, [])
        failures = {c: _find_false_rows(self.evaluate_term(c)) for c in (*region.conjectures, *region.hypotheses)}
        kept = [c for c in region.conjectures if min(failures[c], default=self.reachable_count) >= self.reachable_count]
        violations = {conjecture: self._find_violations(conjecture) for conjecture in kept}

        def find_excluded_rows(conjectures: Iterable[Node]) -> set[int]:
            return set().union(*(failures[formula] for formula in (*conjectures, *region.hypotheses)))

        for relation in [c for c in reversed(kept) if not is_binary(c, "==") and len(get_free_names(c)) > 1]:
            if failures[relation] and failures[relation] <= find_excluded_rows(c for c in kept if c != relation):
                kept.remove(relation)
        while len(inductive := [c for c in kept if violations[c] <= find_excluded_rows(kept)]) < len(kept):
            kept = inductive
        return set(region.conjectures).difference(kept)

    def _find_violations(self, conjecture: Node) -> set[int]:
        return set().union(
            *(
                _find_false_rows(self.evaluate_term(build_implication(p.conditions, p.evaluate_term(conjecture))))
                for p in self._loop.iteration_paths
            )
        )

    def _simulate_runs(self) -> list[Row]:
        """Return head states of runs from random entry states: the last of each run, and a selection of the others."""
        loop, rows = self._loop, self._sample_entry_rows()
        if not rows:
            raise Inexpressible
        transitions = []
        for path in loop.iteration_paths:
            tests = filter(None, map(self.translate_term, (loop.guard, *path.conditions)))
            modified = ((name, path.evaluate_term(t)) for t, name in self._variables.items() if loop.is_modified(t))
            values = {name: self.translate_term(value) for name, value in modified}
            transitions.append((build_conjunction(tests), values))
        last_rows, other_rows = list[Row](), list[Row]()
        for _ in range(LIMITS.word_iteration_count):
            following: dict[int, Row] = {}
            samples = self._build_samples(rows)
            for test, values in transitions:
                updated = self._assign_columns(rows, samples, values)
                taken = (index for index, is_taken in enumerate(samples.evaluate_term(test)) if is_taken)
                following |= {index: updated[index] for index in taken if self._is_in_range(updated[index], values)}
            last_rows += [row for index, row in enumerate(rows) if index not in following]
            other_rows += [rows[index] for index in following]
            if not (rows := list(following.values())):
                self.has_terminated = True
                break
        first_rows = other_rows[: LIMITS.bit_sample_count // 4]
        return [
            *last_rows,
            *first_rows,
            *self._random.sample(other_rows, min(len(other_rows), LIMITS.bit_sample_count)),
        ]

    def _sample_entry_rows(self) -> list[Row]:
        loop = self._loop
        constant_facts = (fact for fact in self.region.hypotheses if not loop.is_modified(fact))
        premises = [self.translate_term(fact) for fact in constant_facts if self._is_evaluable(fact)]
        starts = {
            name: start and self.translate_term(cast_to_word(start, loop.infer_type(start), loop.infer_type(term)))
            for term, name in self._variables.items()
            if loop.is_modified(term)
            for start in [loop.get_entry_value(term)]
        }
        samples = self._build_samples([], filter(None, premises))
        sources = (*self._variables.values(), *filter(None, starts.values()))
        names = {name: name for source in sources for name in samples.find_variables(source)}
        rows = self._assign_columns([{}] * LIMITS.bit_sample_count, samples, names)
        equations = [p.children for p in premises if p and is_binary(p, "==") and Binary(p).left in names]
        assignments: list[Mapping[Node, Node | None]] = [{left: right} for left, right in equations]
        for values in (*assignments, starts):
            rows = self._assign_columns(rows, self._build_samples(rows), values)
        tests = [self.translate_term(fact) for fact in loop.entry.facts if self._is_evaluable(fact)]
        for test in filter(None, (*premises, *tests)):
            truths = self._build_samples(rows).evaluate_term(test)
            satisfying = [row for row, holds in zip(rows, truths, strict=False) if holds]
            is_required = test in premises or len(satisfying) >= len(rows) // 4  # an entry fact may be stale
            rows = satisfying if is_required else rows
        return [row for row in rows if self._is_in_range(row, row)]

    def _is_evaluable(self, formula: Node) -> bool:
        with suppress(Inexpressible):
            return bool((term := self.translate_term(formula)) and self._build_samples([]).evaluate_term(term))
        return False

    def _assign_columns(
        self, rows: Sequence[Row], samples: BitSamples, values: Mapping[Node, Node | None]
    ) -> list[Row]:
        """Return `rows` with `values` assigned. None stands for a random value."""
        columns = [samples.evaluate_term(v) if v else samples.sample_variable(name) for name, v in values.items()]
        return [{**row, **dict(zip(values, cells, strict=True))} for row, *cells in zip(rows, *columns, strict=False)]

    def _is_in_range(self, row: Row, names: Iterable[Node]) -> bool:
        bounds = ((types.get_integer_bounds(self._scope[name.text]) or (0, 1), row[name]) for name in names)
        return all(low <= value <= high for (low, high), value in bounds)

    def _mutate_row(self, row: Row, others: Sequence[Row]) -> Row:
        name = self._random.choice(list(row))
        _, high = types.get_integer_bounds(self._scope[name.text]) or (0, 1)
        flipped = row[name] ^ 1 << self._random.randrange(high.bit_length())
        mutated = {
            **row,
            name: self._random.choice((flipped, flipped, row[name] + 1, self._random.choice(others)[name])),
        }
        return mutated if self._is_in_range(mutated, [name]) else row


@lru_cache(maxsize=8)
def simulate_loop(loop: LoopContext) -> LoopSamples:
    """Raise Inexpressible if the samples cannot evaluate a term of a path, or none satisfies the facts on entry."""
    return LoopSamples(loop)


def _find_false_rows(column: Column | None) -> set[int]:
    return {index for index, value in enumerate(column or ()) if not value}
