"""What the specification's bit operations read from the words that the code computes.

The meaning of a bit of a word is derived from the word's operators, so it needs no search and no second conjecture.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice

from verulaw.generators.arithmetic.bit_laws import (
    conjecture_laws,
    derive_disjoint_sums,
    find_outermost_operations,
    find_shift_amounts,
)
from verulaw.generators.arithmetic.bit_samples import BitSamples
from verulaw.generators.arithmetic.bit_terms import BitTranslator
from verulaw.generators.arithmetic.bits import (
    RULE_ID,
    TargetFacts,
    collect_target_facts,
    computes_bit_operation,
    read_with_trigger,
)
from verulaw.generators.arithmetic.sites import Site, write_site_steps
from verulaw.generators.invariants.used_definitions import find_used_definitions
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.script import Step
from verulaw.limits import LIMITS
from verulaw.logic.formulas import (
    FALSE,
    TRUE,
    apply_polarity,
    build_conjunction,
    build_disjunction,
    build_implication,
    complement_formula,
)
from verulaw.logic.terms import Inexpressible, build_cast, is_binary
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.printer import format_isolated_assertion
from verulaw.syntax.terms import build_term, make_fresh_name, make_name, replace_terms
from verulaw.syntax.views import Binary


@dataclass(frozen=True)
class BitReader:
    """A pattern of the specification that depends on one bit of `word`, at `position`."""

    translator: BitTranslator
    test: Node  # a formula
    word: Node
    position: Node
    is_positive: bool  # `test` holds if the bit is set
    is_reversed: bool  # position 0 is the most significant bit

    @property
    def width(self) -> int:
        return self.translator.get_width(self.word)

    def build_claim(self, value: Node) -> Node | None:
        """Return what the bit of `value` is in terms of its operands, or None if `value` has no such structure."""
        meaning = self._derive_bit(value, self.position)
        if meaning == self._read_bit(value, self.position):
            return None
        test = apply_polarity(read_with_trigger(self.test, self.word, self.position, value), self.is_positive)
        if meaning in (TRUE, FALSE):
            return apply_polarity(test, meaning == TRUE)
        return build_term("$0 <==> $1", test, meaning)

    def _read_bit(self, value: Node, position: Node) -> Node:
        if position != self.position:
            position = build_cast(position, self.translator.get_type(self.position))
        return apply_polarity(replace_terms(self.test, {self.word: value, self.position: position}), self.is_positive)

    def _derive_bit(self, value: Node, position: Node) -> Node:
        """Return the condition that the bit of `value` at `position`, which is below the width, is set."""
        if (constant := self.translator.get_constant(value)) is not None:
            return self._derive_constant_bit(constant, position)
        match value:
            case Node("unary", "!", (operand,)):
                return complement_formula(self._derive_bit(operand, position))
            case Node("binary", "|" | "&" | "^" as operator, operands):
                bits = [self._derive_bit(operand, position) for operand in operands]
                if operator == "^":
                    return build_term("$0 != $1", *bits)
                return build_disjunction(bits) if operator == "|" else build_conjunction(bits)
            case Node("binary", "<<" | ">>" as operator, (operand, amount)):
                if (operator == "<<") == self.is_reversed:
                    source = build_term("$0 + $1", position, amount)
                    return build_conjunction(
                        [build_term("$0 < $1", source, self.width), self._derive_bit(operand, source)]
                    )
                if self.translator.get_constant(operand) == 1 << (self.width - 1 if self.is_reversed else 0):
                    return build_term("$0 == $1", position, amount)
                source = build_term("$0 - $1", position, amount)
                return build_conjunction([build_term("$0 <= $1", amount, position), self._derive_bit(operand, source)])
            case Node("cast", _, (Node("binary", "-", (Node("binary", "<<", (unit, amount)), decrement)), _)):
                if self.translator.get_constant(unit) == self.translator.get_constant(decrement) == 1:
                    return build_term("$2 <= $0 + $1" if self.is_reversed else "$0 < $1", position, amount, self.width)
        return self._read_bit(value, position)

    def _derive_constant_bit(self, constant: int, position: Node) -> Node:
        bits = [constant >> index & 1 for index in range(self.width)][:: -1 if self.is_reversed else 1]
        runs = [list(run) for is_set, run in groupby(range(self.width), bits.__getitem__) if is_set]
        forms = ("$0 == $1" if len(run) == 1 else "$1 <= $0 <= $2" for run in runs)
        ranges = (build_term(form, position, run[0], run[-1]) for form, run in zip(forms, runs, strict=True))
        return TRUE if all(bits) else build_disjunction(ranges)


def describe_bit_reads(context: RuleContext, sites: list[Site]) -> Iterator[Annotation]:
    """Yield each bit of the computed words, the unions that are sums, and what a recursive decoder's masks mean."""
    if context.function.mode != "exec" or not computes_bit_operation(context):
        return
    target = collect_target_facts(context)
    facts = _ReadFacts(target)
    steps_by_site = [(site, list(islice(facts.iter_steps(site), LIMITS.max_arithmetic_hints))) for site in sites]
    yield from islice(write_site_steps(context, target.writer, steps_by_site), LIMITS.bit_assertion_count)


class _ReadFacts:
    def __init__(self, target: TargetFacts) -> None:
        self._target, self._translator = target, target.translator
        self._samples = self._sample_terms([])
        self._has_recursion = any(f.get_clauses("decreases") for f in find_used_definitions(target.context))
        self._readers: list[BitReader] = []
        self._integer_patterns: list[tuple[Node, BitReader]] = []
        for pattern, word, _ in target.get_indexed_patterns():
            with suppress(Inexpressible):
                self._add_reader(pattern, word)

    def _sample_terms(self, premises: list[Node]) -> BitSamples:
        return BitSamples(self._translator.get_type, self._translator.get_constant, premises)

    def _add_reader(self, pattern: Node, word: Node) -> None:
        translator, position = self._translator, self._target.index
        width, is_test = translator.get_width(word), translator.get_type(pattern) == types.BOOL
        test = pattern if is_test else build_term("$0 != 0", pattern)
        samples = self._sample_terms([build_term("$0 < $1", position, width)])
        for is_reversed, amount in ((False, position), (True, build_term("$0 - $1", width - 1, position))):
            bits = samples.evaluate_term(build_term("($0 >> $1) % 2", word, amount))
            agreements = {bit == truth for bit, truth in zip(bits, samples.evaluate_term(test), strict=True)}
            if len(agreements) == 1 and types.is_unsigned(translator.get_type(word)):
                self._readers.append(BitReader(translator, test, word, position, agreements.pop(), is_reversed))
                self._integer_patterns += [] if is_test else [(pattern, self._readers[-1])]

    def iter_steps(self, site: Site) -> Iterator[Step]:
        translator = self._translator
        if site.is_query_start:
            yield from self._iter_reader_laws()
            yield from self._iter_pattern_meanings() if self._has_recursion else ()
        values = list(dict.fromkeys(self._target.iter_values(site)))
        needs_sums = self._has_recursion or not self._target.patterns  # otherwise the contract is about bits
        tests = [value for value in values if translator.get_type(value) == types.BOOL]
        for value in (value for value in values if not any(value in test.walk() for test in tests)):
            bounds = [build_term("$0 < $1", *pair) for pair in find_shift_amounts(translator, value).items()]
            for reader in self._readers:
                if translator.get_type(value) == translator.get_type(reader.word):
                    yield from self._build_read_step(reader, reader.build_claim(value), bounds)
            with suppress(Inexpressible):
                for law in derive_disjoint_sums(translator, self._samples, value) if needs_sums else ():
                    yield self._build_step(law)

    def _iter_reader_laws(self) -> Iterator[Step]:
        """Yield the bits of the constant words that the code may store, and the two values of an integer pattern."""
        translator, context = self._translator, self._target.context
        stored = (node.last_child for node in context.function.body.find("assign", "init", "stmt") if node.children)
        constants = [translator.get_constant(value) for value in stored if value.kind in ("lit", "name", "unary")]
        for reader in self._readers:
            type_, maximum = translator.get_type(reader.word), (1 << reader.width) - 1
            for constant in dict.fromkeys(c for c in (0, 1, *constants) if c is not None and 0 <= c <= maximum):
                yield from self._build_read_step(reader, reader.build_claim(Node("lit", f"{constant}{type_.text}")), [])
        for pattern, reader in self._integer_patterns:
            word = self._declare_variable("word", reader.word)
            read = replace_terms(pattern, {reader.word: word})
            masks = (node for node in pattern.walk() if node.kind == "binary" and reader.word not in node.walk())
            form = "$0 == 0 || $1 == $2" if (mask := next(masks, None)) is None else "$2 != 0 && ($0 == 0 || $1 == $2)"
            claim = build_term(form, Node("trigger", "", (read,)), read, mask or 1)
            yield from self._build_read_step(reader, claim, [], word)

    def _iter_pattern_meanings(self) -> Iterator[Step]:
        """A recursive function applies its patterns to elements that have no name, so their meanings are quantified."""
        translator = self._translator
        for root in (root for pattern in self._target.patterns for root in find_outermost_operations(pattern)):
            if find_shift_amounts(translator, root):
                continue
            variables = self._samples.find_variables(root)
            names = [self._declare_variable(f"bits{index or ''}", variable) for index, variable in enumerate(variables)]
            term = replace_terms(root, dict(zip(variables, names, strict=True)))
            with suppress(Inexpressible):
                law = next(conjecture_laws(translator, self._samples, term), None)
                if names and law and is_binary(law, "==") and Binary(law).left == term:
                    yield self._build_step(replace_terms(law, {term: Node("trigger", "", (term,))}), *names)

    def _declare_variable(self, preferred_name: str, model: Node) -> Node:
        """Return a variable for a quantifier, with the type of `model`."""
        variable_types, type_ = self._translator.variable_types, self._translator.get_type(model)
        other_names = (name for name, other_type in variable_types.items() if other_type != type_)
        name = make_fresh_name(preferred_name, {*self._target.context.used_names, *other_names})
        variable_types[name] = type_
        return make_name(name)

    def _build_read_step(
        self, reader: BitReader, claim: Node | None, bounds: list[Node], *words: Node
    ) -> Iterator[Step]:
        """Yield the assertion of `claim` at every position under the shifts' `bounds`, unless a sample refutes it."""
        premises = [*bounds, build_term("$0 < $1", reader.position, reader.width)]
        with suppress(Inexpressible):
            if claim and self._sample_terms(premises).is_valid(formula := build_implication(premises, claim)):
                yield self._build_step(formula, *words, reader.position)

    def _build_step(self, claim: Node, *variables: Node) -> Step:
        parameters = ", ".join(f"{name.text}: {self._translator.get_type(name).text}" for name in variables)
        template = format_isolated_assertion(f"forall|{parameters}| {{}}" if parameters else "{}", "bit_vector", [])
        return Step(self._target.writer.build_snippet(template, claim), RULE_ID, is_isolated=True)
