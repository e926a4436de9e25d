"""Facts about the shifts, masks and casts of the target, each as a `bit_vector` assertion or a call of a vstd lemma.

Every outermost bit operation in a specification is a *pattern*. The values that the code computes are substituted for
its variables, and an instance that equals a simpler term on all samples gives an equation: a decoder applied to the
encoded bytes is the original value, and a getter applied to an updated word is the new or the old field.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain, islice, product

from verulaw.generators.arithmetic.bit_laws import conjecture_laws, derive_field_bounds, find_shift_amounts
from verulaw.generators.arithmetic.bit_samples import BitSamples, Column
from verulaw.generators.arithmetic.bit_terms import BitTranslator
from verulaw.generators.arithmetic.sites import (
    Site,
    SpecTerm,
    build_lemma_step,
    collect_definitions,
    collect_sites,
    iter_operations,
    write_site_steps,
)
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.facts import Facts
from verulaw.generators.tactics.hypotheses import collect_hypotheses
from verulaw.generators.tactics.script import ScriptWriter, Snippet, Step
from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value
from verulaw.logic.bit_operations import SHIFTS
from verulaw.logic.formulas import FALSE, TRUE, apply_polarity, build_implication, split_implication
from verulaw.logic.terms import BITWISE, Inexpressible, build_cast, get_callee_path, has_bit_operation, is_binary
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.syntax import NONE, Node
from verulaw.syntax.printer import format_isolated_assertion
from verulaw.syntax.terms import build_term, get_free_names, make_fresh_name, make_name, replace_terms, strip_grouping
from verulaw.syntax.views import Cast, Let

RULE_ID = "bits"
_POW2_LEMMA_TYPES = ("u8", "u16", "u32", "u64", "usize")  # a macro declares these lemmas, so the index lacks them
_XOR_LAWS = (("$0 ^ 0", "$0"), ("0 ^ $0", "$0"), ("$0 ^ $0", "0"), ("$0 ^ $1 ^ $1", "$0"), ("$0 ^ $1", "$1 ^ $0"))


def computes_bit_operation(context: RuleContext) -> bool:
    return context.function.mode == "exec" and any(map(has_bit_operation, iter_operations(context.function.body)))


def describe_bit_operations(context: RuleContext, sites: list[Site]) -> Iterator[Annotation]:
    specs = [spec for site in sites for spec in site.specs]
    has_bit_spec = any(is_binary(spec.term, *BITWISE) for spec in specs)
    has_truncation = any(is_binary(spec.term, "%") for spec in specs) and any(
        Cast(cast).type_.text in ("u8", "u16", "u32") for cast in context.function.body.find("cast")
    )
    if computes_bit_operation(context) or has_bit_spec or has_truncation:
        facts = collect_target_facts(context)
        for annotation in write_site_steps(context, facts.writer, [(site, facts.build_steps(site)) for site in sites]):
            yield replace(annotation, is_low_priority=facts.writer.sources[annotation] in facts.low_priority_snippets)


@lru_cache(maxsize=4)
def collect_target_facts(context: RuleContext) -> "TargetFacts":
    """The steps of all rounds share one translation of the specification."""
    return TargetFacts(context, collect_sites(context))


class TargetFacts:
    def __init__(self, context: RuleContext, sites: list[Site]) -> None:
        self.context, self.writer = context, ScriptWriter(context.function.file)
        self.translator = BitTranslator(context, self.writer)
        self.patterns: dict[Node, None] = {}
        self.low_priority_snippets: set[Snippet] = set()
        self._earlier_values: dict[Node, None] = {}
        self._assertion_count = 0
        self.index = make_name(make_fresh_name("position", context.used_names))  # the variable of quantified facts
        specs = [spec for site in sites for spec in site.specs]
        self._uses_pow2 = any(map(self._is_pow2_call, specs))
        covered = set[Node]()
        for spec in (spec for site in sites if site.is_query_start for spec in site.specs):
            if spec.term not in covered and spec.term.kind in ("binary", "cast") and has_bit_operation(spec.term):
                translator = BitTranslator(context, self.writer)  # its variables may be bound in the specification
                term = translator.translate_spec(spec.term, spec.scope)
                if term and next(translator.find_roots(term), None) == term:
                    covered.update(spec.term.walk())
                    self.patterns[self._rename_variables(term, translator)] = None

    def _is_pow2_call(self, spec: SpecTerm) -> bool:
        is_named = get_callee_path(spec.term).endswith("pow2")
        function = self.context.elaborator.resolve_callee(spec.term, spec.scope) if is_named else None
        return is_named and (not function or function.in_vstd)

    def _rename_variables(self, pattern: Node, translator: BitTranslator) -> Node:
        """Name the variables of `pattern` by position and type, so that equal patterns are equal terms."""
        renamed: dict[Node, Node] = {}
        for variable in dict.fromkeys(pattern.find("name")):
            if type_ := translator.variable_types.get(variable.text):
                renamed[variable] = make_name(f"?{len(renamed)}{type_.text}")
                self.translator.variable_types[renamed[variable].text] = type_
        return replace_terms(pattern, renamed)

    def build_steps(self, site: Site) -> list[Step]:
        values = list(dict.fromkeys(self.iter_values(site)))
        earlier = [value for value in self._earlier_values if value not in values and self._is_in_scope(value, site)]
        self._earlier_values |= dict.fromkeys(values)
        facts = _SiteFacts(self, site, values, earlier)
        remaining_count = min(LIMITS.max_arithmetic_hints, LIMITS.bit_assertion_count - self._assertion_count)
        assertions = list(islice(facts.iter_assertions(), remaining_count))
        self._assertion_count += len(assertions)
        return [*assertions, *(self._relate_to_pow2(site, values) if self._uses_pow2 else ())]

    def iter_values(self, site: Site) -> Iterator[Node]:
        """Yield the outermost bit operations at `site`: those of the code, or in a proof those of its claims."""
        context, translator, body = self.context, self.translator, self.context.function.body
        definitions = collect_definitions(context, site.point) if site.code else {}
        inlined = {name: strip_grouping(value) for name, value in definitions.items() if has_bit_operation(value)}
        for code in site.code:
            declared = (Let(let).type_ for let in body.find("let") if Let(let).value is code)
            type_ = context.elaborator.resolve_type(next(declared, NONE)) or context.scopes.get_result_type()
            type_ = type_ if types.is_unsigned(type_) else NONE
            for term in translator.translate_code(code, site.scope, inlined, type_):
                if term.size <= LIMITS.isolated_premise_size:
                    yield from translator.find_roots(term)
            for operation in _iter_abstracted_operations(code):
                for term in translator.translate_code(operation, site.scope, {}):
                    yield from translator.find_roots(term)
        covered = set[Node]()
        for spec in site.specs if context.function.mode != "exec" or not site.is_query_start else ():
            is_operation = is_binary(spec.term, *BITWISE) or (spec.term.kind == "cast" and has_bit_operation(spec.term))
            if is_operation and spec.is_ground and spec.term not in covered and not computes_bit_operation(context):
                covered.update(spec.term.walk())
                yield from translator.find_roots(translator.translate_spec(spec.term, spec.scope) or NONE)

    def get_indexed_patterns(self) -> Iterator[tuple[Node, Node, int]]:
        """Yield each pattern that reads a word at a variable position, with the word's variable and its width."""
        samples = BitSamples(self.translator.get_type, self.translator.get_constant)
        for pattern in self.patterns:
            amounts = find_shift_amounts(self.translator, pattern)
            words = [variable for variable in samples.find_variables(pattern) if variable not in amounts]
            if len(amounts) == len(words) == 1:
                [(amount, width)] = amounts.items()
                self.translator.variable_types.setdefault(self.index.text, self.translator.get_type(amount))
                yield replace_terms(pattern, {amount: self.index}), words[0], width

    def _is_in_scope(self, value: Node, site: Site) -> bool:
        variables = (name for name in value.find("name") if name.text in self.translator.variable_types)
        used = {name for v in variables for name in get_free_names(self.writer.definitions.get(v.text, v))}
        declared = {node.text for node in self.context.function.node.find("bind")}
        return used & declared <= site.scope.keys()

    def _relate_to_pow2(self, site: Site, values: list[Node]) -> Iterator[Step]:
        call_lemma = partial(build_lemma_step, RULE_ID, "vstd")
        for shift in dict.fromkeys(node for value in values for node in value.walk() if is_binary(node, *SHIFTS)):
            (left, amount), type_ = shift.children, self.translator.get_type(shift)
            if type_.text in _POW2_LEMMA_TYPES:
                lemma = "shl_is_mul" if shift.text == "<<" else "shr_is_div"
                yield call_lemma(f"bits::lemma_{type_.text}_pow2_no_overflow", build_cast(amount, types.NAT))
                argument = amount if self.translator.get_type(amount) == type_ else build_cast(amount, type_)
                yield call_lemma(f"bits::lemma_{type_.text}_{lemma}", left, argument)
        result_type = self.context.scopes.get_result_type().text
        for spec in site.specs if site.is_query_start else ():
            if spec.is_ground and self._is_pow2_call(spec):
                _, exponent = spec.term.children
                type_name = result_type if result_type in _POW2_LEMMA_TYPES else "u64"
                yield call_lemma(f"bits::lemma_{type_name}_pow2_no_overflow", exponent)
                yield call_lemma("arithmetic::power2::lemma2_to64")
                guard = Snippet("if {} {{", (build_term("$0 > 0", exponent),))
                yield Step(guard, RULE_ID, [call_lemma("arithmetic::power2::lemma_pow2_unfold", exponent)])

    def find_computed_constants(self, terms: Iterable[Node]) -> Iterator[Node]:
        """Yield the constants in `terms` whose definitions have a bit operation, which the default solver ignores."""
        for name in dict.fromkeys(name for term in terms for name in term.find("name") if name.text[-1].isupper()):
            constant = self.context.find_constant(name)
            if constant and constant.value.kind != "lit" and self.translator.get_constant(name):
                yield name


class _SiteFacts:
    def __init__(self, target: TargetFacts, site: Site, values: list[Node], earlier_values: list[Node]) -> None:
        self._target, self._translator, self._site = target, target.translator, site
        self._values, self._all_values = values, [*earlier_values, *values]
        translator = target.translator
        self._index = target.index
        self._widths = {a: w for v in self._all_values for a, w in find_shift_amounts(translator, v).items()}
        self._shift_bounds = [build_term("$0 < $1", amount, width) for amount, width in self._widths.items()]
        self._field_bounds = list(dict.fromkeys(b for value in values for b in derive_field_bounds(translator, value)))
        self._free_samples = BitSamples(translator.get_type, translator.get_constant, self._shift_bounds)

    @cached_property
    def _premises(self) -> list[Node]:
        """The hypotheses at the site that constrain one variable each."""
        context, premises = self._target.context, []
        facts = Facts(TacticContext(context), self._site.scope)
        for formula, conditions in collect_hypotheses(context, self._site.point, ()):
            facts.assume_formula(formula, conditions)
        for formula in facts.premises:
            premise = self._translator.translate_spec(formula, self._site.scope)
            if premise and premise.children and len(self._free_samples.find_variables(premise)) == 1:
                with suppress(Inexpressible):
                    premises += [] if self._free_samples.is_valid(premise) else [premise]
        return premises

    @cached_property
    def _samples(self) -> BitSamples:
        premises = [*self._shift_bounds, *self._field_bounds, *self._premises]
        return BitSamples(self._translator.get_type, self._translator.get_constant, premises)

    def iter_assertions(self) -> Iterator[Step]:
        site, translator = self._site, self._translator
        terms = [*site.code, *(spec.term for spec in site.specs if spec.term.kind == "name")]
        for constant in self._target.find_computed_constants(terms):
            yield self._build_step(build_term("$0 == $1", constant, translator.get_constant(constant) or 0))
        if site.is_query_start:
            yield from self._iter_pattern_laws()
        if not self._values:
            return
        with suppress(Inexpressible):
            yield from self._iter_frame_conditions()
            yield from map(self._build_step, dict.fromkeys(self._iter_equations()))
            laws = (law for value in self._values for law in conjecture_laws(translator, self._samples, value))
            for step in map(self._build_step, filter(self._samples.is_valid, dict.fromkeys(laws))):
                if self._target.patterns:  # the contract is about bits, and `/` and `%` would only slow its proof
                    self._target.low_priority_snippets.add(step.snippet)
                yield step

    def _build_step(self, claim: Node, variables: Iterable[Node] = ()) -> Step:
        """Return the assertion of `claim`, for all `variables`, under the premises that the samples show it to need."""
        used = set(self._free_samples.find_variables(claim))

        def select_relevant(premises: list[Node]) -> list[Node]:
            return [premise for premise in premises if used.issuperset(self._free_samples.find_variables(premise))]

        conditions, premises = select_relevant(self._shift_bounds), []
        if not self._free_samples.is_valid(claim):
            premises = select_relevant(self._premises)
            samples = BitSamples(self._translator.get_type, self._translator.get_constant, conditions + premises)
            conditions += [] if samples.is_valid(claim) else select_relevant(self._field_bounds)
        parameters = ", ".join(f"{name.text}: {self._translator.get_type(name).text}" for name in variables)
        template = format_isolated_assertion(
            f"forall|{parameters}| {{}}" if parameters else "{}", "bit_vector", ["{}"] * len(premises)
        )
        guards, conclusion = split_implication(claim)
        terms = [build_implication([*conditions, *guards], conclusion), *premises]
        return Step(self._target.writer.build_snippet(template, *terms), RULE_ID, is_isolated=True)

    def _iter_instances(self, pattern: Node) -> Iterator[Node]:
        """Yield `pattern` with the site's terms for its variables. Three or more take consecutive values."""
        translator, find_variables = self._translator, self._free_samples.find_variables
        amounts = list(find_shift_amounts(translator, pattern))
        operands = [variable for variable in find_variables(pattern) if variable not in amounts]
        leaves = [leaf for value in self._values for leaf in find_variables(value) if leaf not in self._widths]

        def select_values(terms: Iterable[Node], variable: Node) -> list[Node]:
            return [term for term in dict.fromkeys(terms) if translator.get_type(term) == translator.get_type(variable)]

        choices: Iterable[tuple[Node, ...]] = product(*(select_values(leaves + self._values, v) for v in operands))
        if len(operands) > 1 and len(set(map(translator.get_type, operands))) == 1:
            for terms in (self._all_values, leaves):
                window = tuple(select_values(terms, operands[0])[-len(operands) :])
                choices = chain([window, window[::-1]] if len(window) == len(operands) else [], choices)
        for choice in islice(
            (choice for choice in choices if len({*choice}) == len(choice)), LIMITS.bit_instance_count
        ):
            for shifts in product(self._widths, repeat=len(amounts)):
                yield replace_terms(pattern, dict(zip((*operands, *amounts), (*choice, *shifts), strict=True)))

    def _iter_equations(self) -> Iterator[Node]:
        """Equate each instance of a pattern with the smallest term that has the same value in all samples."""
        instances = [instance for pattern in self._target.patterns for instance in self._iter_instances(pattern)]
        subterms = (node for value in self._values for node in value.walk() if node.kind not in ("type", "lit"))
        known = dict.fromkeys([TRUE, FALSE, build_term("0"), build_term("1"), *sorted(subterms, key=lambda t: t.size)])
        representatives: dict[tuple[bool, Column], Node] = {}
        for term in [*known, *sorted(dict.fromkeys(instances), key=lambda instance: instance.size)]:
            key = self._translator.get_type(term) == types.BOOL, self._samples.evaluate_term(term)
            has_value = term not in known and any(value in term.walk() for value in self._all_values)
            simpler = representatives.get(key)
            if not simpler and not has_value:
                representatives[key] = term
            elif simpler and term not in known and (has_value or simpler in self._values):
                yield _build_equation(term, simpler)

    def _iter_frame_conditions(self) -> Iterator[Step]:
        """Yield what a pattern reads from a computed word at every position: the bits of the operands."""
        translator, index = self._translator, self._index
        for (pattern, word, width), value in product(list(self._target.get_indexed_patterns()), self._values):
            if translator.get_type(value) != translator.get_type(word):
                continue
            amounts = find_shift_amounts(translator, value)
            operands = [v for v in self._free_samples.find_variables(value) if v not in amounts]
            reads = [
                replace_terms(pattern, {word: v})
                for v in operands
                if translator.get_type(v) == translator.get_type(word)
            ]
            in_range, read = build_term("$0 < $1", index, width), read_with_trigger(pattern, word, index, value)
            samples = BitSamples(
                translator.get_type, translator.get_constant, [in_range, *self._shift_bounds, *self._premises]
            )
            is_test = translator.get_type(pattern) == types.BOOL
            field_width = max(samples.evaluate_term(pattern)).bit_length()
            is_single_bit = is_test or field_width == 1 or any(is_binary(node, "<<") for node in pattern.walk())
            outside = "$0 != $1" if is_single_bit else "$0 + $2 <= $1 || $1 + $2 <= $0"
            conditions = [in_range, *(build_term(outside, index, amount, field_width) for amount in amounts)]
            results = reads
            if is_test and len(reads) == 2 and not amounts:
                results = [build_term(form, *reads) for form in ("$0 || $1", "$0 && $1", "$0 != $1", "$0 && !$1")]
            claims = (build_implication(conditions, _build_equation(read, result)) for result in results)
            if claim := next(filter(samples.is_valid, claims), None):
                yield self._build_step(claim, [index])

    def _iter_pattern_laws(self) -> Iterator[Step]:
        """Yield that a zero word has no bit set, and the laws of `^` if a specification folds with it."""
        translator, index = self._translator, self._index
        literals = self._target.context.function.body.find("lit")
        for pattern, word, width in self._target.get_indexed_patterns() if any(map(_is_zero, literals)) else ():
            read = read_with_trigger(pattern, word, index, Node("lit", f"0{translator.get_type(word).text}"))
            claim = _build_equation(read, FALSE if translator.get_type(pattern) == types.BOOL else build_term("0"))
            if self._free_samples.is_valid(claim):
                yield self._build_step(build_implication([build_term("$0 < $1", index, width)], claim), [index])
        folds = (pattern for pattern in self._target.patterns if is_binary(pattern, "^") and pattern.size == 3)
        for type_ in dict.fromkeys(map(translator.get_type, folds)):
            names = [make_fresh_name(name, {*self._site.scope, *translator.variable_types}) for name in "xy"]
            translator.variable_types |= dict.fromkeys(names, type_)
            for left, right in _XOR_LAWS:
                trigger = Node("trigger", "", (build_term(left, *names),))
                variables = [make_name(name) for name in names if name in get_free_names(trigger)]
                yield self._build_step(_build_equation(trigger, build_term(right, *names)), variables)


def _iter_abstracted_operations(code: Node) -> Iterator[Node]:
    """Yield the operations in the shift amounts, indices and arguments of `code`, which its translation hides."""
    for node in code.walk():
        if is_binary(node, *SHIFTS) or node.kind in ("index", "call", "method"):
            _, *operands = node.children
            for operand in operands:
                yield from iter_operations(operand)


def _is_zero(literal: Node) -> bool:
    return get_integer_value(literal) == 0


def _build_equation(left: Node, right: Node) -> Node:
    return apply_polarity(left, right == TRUE) if right in (TRUE, FALSE) else build_term("$0 == $1", left, right)


def read_with_trigger(pattern: Node, word: Node, index: Node, value: Node) -> Node:
    """Return `pattern` for the word `value`, with a trigger on the innermost operation on both `word` and `index`."""
    operations = (node for node in pattern.walk() if node.kind == "binary" and {word, index} <= {*node.walk()})
    trigger = min(operations, key=lambda node: node.size)
    return replace_terms(pattern, {trigger: Node("trigger", "", (replace_terms(trigger, {word: value}),))})
