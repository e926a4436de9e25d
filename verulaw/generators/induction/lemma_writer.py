"""Turns a conjecture into an `InductiveLemma`, with the guards and the equalities that its samples suggest."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from verulaw.generators.induction.proofs import InductiveLemma, build_text_snippet
from verulaw.generators.induction.recursion import sample_states
from verulaw.generators.induction.schemes import (
    InductionScheme,
    LemmaStatement,
    RecursiveCall,
    match_pattern,
)
from verulaw.generators.invariants.recursive_specs import (
    find_recursive_applications,
    find_unary_lemmas,
    format_assertions,
    format_sequence_identities,
)
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.goals import Dropped
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.generators.tactics.script import Step
from verulaw.graphs import find_reachable
from verulaw.logic.algebra import simplify_sums
from verulaw.logic.collection_axioms import EXTENSIONAL_FAMILIES, get_family
from verulaw.logic.formulas import TRUE, build_conjunction, negate_formula, split_clauses
from verulaw.logic.products import derive_monotonicity, find_nonlinear_terms
from verulaw.logic.sequences import Slice, expand_lengths
from verulaw.logic.terms import Inexpressible, get_arguments, is_binary, is_method_call
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.printer import format_condition
from verulaw.syntax.terms import build_term, make_binary, make_fresh_name, make_name, substitute_names
from verulaw.syntax.views import Binary, Parameter

RULE_ID = "lemmas"
Arguments = Mapping[str, Node]  # erased terms by parameter; an omitted parameter gets the variable of its own name


@dataclass(frozen=True)
class Conjecture:
    """All terms are erased."""

    name_suffix: str
    statement: LemmaStatement
    scheme: InductionScheme
    samples: StateSamples | None = None  # states that satisfy its preconditions
    hints: tuple[Node, ...] = ()  # asserted at the start of the proof
    steps: tuple[str, ...] = ()  # statements that follow those


def bind_scope(context: RuleContext, scope: Scope) -> Callable[[Node, Node], Node | None]:
    """Return a function that elaborates a term for an expected type in `scope`."""
    return lambda term, expected_type: context.elaborator.elaborate_term(term, scope, expected_type)


def format_vstd_calls(context: RuleContext, claim: Node, scope: Scope) -> Iterator[str]:
    """Call the unquantified lemmas about each unary function of vstd in `claim`."""
    for call in dict.fromkeys(claim.find("call")):
        for lemma in find_unary_lemmas(context, call, scope):
            values = [
                context.elaborator.elaborate_term(call.last_child, scope, Parameter(p).type_) for p in lemma.parameters
            ]
            if all(values) and not lemma.clauses.find("quant"):
                yield f"{'::'.join(lemma.path)}({''.join(map(format_node, filter(None, values)))});"


@lru_cache(maxsize=4)
def create_tactic_context(context: RuleContext) -> TacticContext:
    """Return the tactic context that the conjectured lemmas of one target share."""
    return TacticContext(context)


class LemmaWriter:
    def __init__(self, context: RuleContext, conjecture: Conjecture) -> None:
        self._context, self.conjecture, self._parameters = context, conjecture, conjecture.statement.parameters
        self.extension_count = 0
        self._lemma: InductiveLemma  # set by `build_annotations`
        self.name = context.reserve_fresh_name(f"lemma_{conjecture.name_suffix}")

    def format_call(self, arguments: Arguments, elaborate: Callable[[Node, Node], Node | None]) -> str | None:
        """Return a call statement. `elaborate` takes a term and its expected type, in the scope of the call."""
        values = [
            elaborate(arguments.get(variable, make_name(variable)), type_)
            for variable, type_ in self._parameters.items()
        ]
        return f"{self.name}({', '.join(map(format_node, filter(None, values)))});" if all(values) else None

    def build_annotations(
        self, broadcasts: Sequence["LemmaWriter"] = (), calls: Iterable[tuple["LemmaWriter", Arguments]] = ()
    ) -> list[Annotation]:
        """Return the lemma and the steps of its proof; empty if its statement cannot be elaborated.

        The proof may use the lemmas `broadcasts`, and makes the `calls` of other lemmas.
        """
        context = self._context
        try:
            statement, scheme = self._elaborate_statement(), self._elaborate_scheme()
            self._lemma = InductiveLemma(create_tactic_context(context), self.name, statement, scheme)
        except Inexpressible:
            return []
        functions = dict.fromkeys(
            context.elaborator.resolve_callee(call, self._parameters) for call in self._applications
        )
        setup = [f"reveal_with_fuel({context.get_reveal_path(function)}, 2);" for function in functions if function]
        setup += [f"broadcast use {lemma.name};" for lemma in broadcasts]
        instances = [
            (lemma.format_call(arguments, self._elaborate_term), lemma.instantiate_claim(arguments))
            for lemma, arguments in calls
        ]
        setup += [text for text, _ in instances if text]
        setup += format_assertions(self.conjecture.hints, self._elaborate_term)
        setup += self.conjecture.steps
        if instances:
            setup += self._format_equalities(TRUE, [claim for _, claim in instances])
        self._lemma.preamble = [*map(_build_step, setup), *self._build_cases(broadcasts)]
        return self._write_lemma()

    def extend_proof(self, dropped: Dropped) -> list[Annotation]:
        """Apply the tactics, with more effort each time, to the cases of the last proof that are `dropped`."""
        self._lemma.record_results(dropped)
        self._lemma.apply_tactics(self.extension_count)
        self.extension_count += 1
        return self._write_lemma()

    def _write_lemma(self) -> list[Annotation]:
        context = self._context
        point = InsertionPoint.at_node(AnnotationKind.ITEM, context.function.owner or context.function.node)
        writer = create_tactic_context(context).writer
        return writer.write_lemma(self._lemma.build_step(RULE_ID), point, set(context.used_names), 0)

    def _elaborate_statement(self) -> LemmaStatement:
        statement = self.conjecture.statement
        ensures = tuple(map(self._normalise_term, statement.ensures))
        if not all(map(types.is_known, self._parameters.values())) or "self" in self._parameters:
            raise Inexpressible
        requires = tuple(
            map(self._normalise_term, filter(self._elaborate_term, _merge_comparisons(statement.requires)))
        )
        groups = (tuple(self._elaborate_term(term, NONE) or NONE for term in group) for group in statement.triggers)
        return LemmaStatement(self._parameters, requires, ensures, tuple(filter(all, groups)))

    def _elaborate_scheme(self) -> InductionScheme:
        scheme, calls = self.conjecture.scheme, list[RecursiveCall]()
        for conditions, substitution in scheme.calls:
            with suppress(Inexpressible):
                guards = split_clauses([self._build_guard(conditions, dict(substitution))])
                values = tuple((v, self._normalise_term(value, self._parameters[v])) for v, value in substitution)
                calls.append((tuple(map(self._normalise_term, guards)), values))
        measure = tuple(self._elaborate_term(term, NONE) or term for term in scheme.measure)
        return InductionScheme(measure, tuple(calls))

    def _elaborate_term(self, term: Node, expected_type: Node = types.BOOL) -> Node | None:
        return self._context.elaborator.elaborate_term(term, self._parameters, expected_type)

    def _normalise_term(self, term: Node, expected_type: Node = types.BOOL) -> Node:
        """Return the erased `term` elaborated and in normal form. Raises Inexpressible."""
        if not (elaborated := self._elaborate_term(term, expected_type)):
            raise Inexpressible
        return self._context.elaborator.normalise_term(elaborated, self._parameters) or elaborated

    def instantiate_claim(self, arguments: Arguments) -> Node:
        return simplify_sums(substitute_names(build_conjunction(self.conjecture.statement.ensures), arguments))

    @cached_property
    def _applications(self) -> list[Node]:
        """The calls of recursive functions in the conclusion."""
        return find_recursive_applications(self._context, self.conjecture.statement.ensures, self._parameters)

    @cached_property
    def _unfoldings(self) -> list[Node]:
        bodies = (self._context.elaborator.unfold_erased(call, self._parameters) for call in self._applications)
        return [simplify_sums(body) for body in bodies if body]

    def _build_cases(self, lemmas: Sequence["LemmaWriter"]) -> Iterator[Step]:
        """Yield a branch that prepares each induction hypothesis, and one for the other states.

        `lemmas` are called for the recursive calls in the definitions, which match no trigger.
        """
        products = (term for body in self._unfoldings for term in find_nonlinear_terms(body))
        facts = (fact.format_assertion(self._elaborate_term) for term in products for fact in derive_monotonicity(term))
        arithmetic_steps = list(dict.fromkeys(filter(None, facts)))
        vstd_calls = list(format_vstd_calls(self._context, self.instantiate_claim({}), self._parameters))
        inner_calls = find_recursive_applications(self._context, self._unfoldings, self._parameters)
        matches = ((lemma, lemma._match_trigger(call)) for lemma in lemmas for call in inner_calls)
        lemma_calls = list(
            filter(None, (lemma.format_call(match, self._elaborate_term) for lemma, match in matches if match))
        )
        cases, hypotheses = defaultdict[Node, list[str]](list), dict[Node, Node]()
        for conditions, substitution in self.conjecture.scheme.calls:
            arguments = dict(substitution)
            if not self.format_call(arguments, self._elaborate_term):
                continue
            guard = self._build_guard(conditions, arguments)
            hypotheses[self.instantiate_claim(arguments)] = guard
            samples = self._samples.filter_states(guard)
            known = [claim for claim, other in hypotheses.items() if other == guard or samples.satisfies_formula(other)]
            cases[guard] += [*self._format_equalities(guard, known), *arithmetic_steps, *vstd_calls]
            cases[build_conjunction(conditions)] += [*lemma_calls, *self._format_element_identities(arguments)]
            cases[negate_formula(guard)] += self._format_equalities(negate_formula(guard), []) + vstd_calls
        for guard, texts in cases.items():
            steps = list(map(_build_step, dict.fromkeys(texts)))
            if guard == TRUE:
                yield from steps
            elif steps and (condition := self._elaborate_term(guard)):
                yield Step(build_text_snippet(f"if {format_condition(condition)} {{"), RULE_ID, steps)

    def _match_trigger(self, call: Node) -> Arguments | None:
        patterns = (group[0] for group in self.conjecture.statement.triggers[:1])
        return next((match_pattern(pattern, call, self._parameters) for pattern in patterns), None)

    def _format_element_identities(self, arguments: Arguments) -> Iterator[str]:
        """Carry the witness of an existential statement about a sequence over to the slice that `arguments` pass."""
        statement, elaborator = self.conjecture.statement, self._context.elaborator
        calls = (call for clause in (*statement.requires, *statement.ensures) for call in clause.find("call", "method"))
        bodies = (elaborator.unfold_erased(call, self._parameters) or NONE for call in calls)
        if any(quantifier.text == "exists" for body in bodies for quantifier in body.find("quant")):
            position = make_fresh_name("i", self._parameters)
            for value, part in ((value, Slice.from_term(value)) for value in arguments.values()):
                if part:
                    template = "forall|$0: int| $1 <= $0 < $2 ==> #[trigger] $3[$0] == $4[$5]"
                    offset = simplify_sums(build_term("$0 - $1", position, part.start))
                    identity = build_term(template, position, part.start, part.end, part.base, value, offset)
                    yield from format_assertions([identity], self._elaborate_term)

    def _build_guard(self, conditions: Sequence[Node], arguments: Arguments) -> Node:
        """Return `conditions` and the preconditions for `arguments`, without those that the samples show to follow."""
        preconditions = (part for part in split_clauses(self.conjecture.statement.requires) if not part.find("quant"))
        required = [expand_lengths(substitute_names(part, arguments)) for part in preconditions]
        samples = self._samples.filter_states(build_conjunction(conditions))
        required = [part for part in required if not samples or not samples.satisfies_formula(part)]
        path_condition = build_conjunction(conditions)
        is_implied = self._samples.filter_states(build_conjunction(required)).satisfies_formula
        if required and not path_condition.find("is") and is_implied(path_condition):  # the samples' fields are partial
            return build_conjunction(dict.fromkeys(required))
        return build_conjunction(dict.fromkeys([*conditions, *required]))

    @cached_property
    def _samples(self) -> StateSamples:
        return self.conjecture.samples or sample_states(
            self._context, self._parameters, self.conjecture.statement.requires
        )

    def _format_equalities(self, guard: Node, hypotheses: Sequence[Node]) -> list[str]:
        """Assert the equalities, under `guard`, between the collections that recursive functions are applied to.

        The solver proves them only on request. The samples say which hold; without samples, slices are simplified.
        """
        context, scope, samples = self._context, self._parameters, self._samples.filter_states(guard)
        if not samples.states:
            return list(format_sequence_identities(self._unfoldings, self._elaborate_term)) if hypotheses else []
        calls = [*self._applications, *find_recursive_applications(context, [*hypotheses, *self._unfoldings], scope)]
        classes: dict[object, list[Node]] = defaultdict(list)
        for argument in dict.fromkeys(argument for call in calls for argument in get_arguments(call)):
            type_ = context.elaborator.infer_type(argument, scope)
            # The interpreter's choice from a modified collection agrees with its other choices only by accident.
            choices = (node for node in argument.walk() if is_method_call(node, "choose"))
            is_arbitrary = any(is_method_call(node, "remove", "insert") for choice in choices for node in choice.walk())
            if (
                get_family(type_) in EXTENSIONAL_FAMILIES
                and not is_arbitrary
                and (values := samples.evaluate_term(argument))
            ):
                classes[type_, values].append(argument)
        ordered = (sorted(terms, key=lambda term: term.size) for terms in classes.values())
        equations = (make_binary("=~=", other, first) for first, *others in ordered for other in others)
        return list(format_assertions(equations, self._elaborate_term))


def _build_step(text: str) -> Step:
    return Step(build_text_snippet(text), RULE_ID)


def _merge_comparisons(clauses: Sequence[Node]) -> list[Node]:
    """Return `clauses` with their orders as chains, and without the orders that two others imply."""
    parts = list(dict.fromkeys(split_clauses(clauses)))
    orders = {
        part.children: part for part in sorted(parts, key=lambda part: part.text == "<") if is_binary(part, "<", "<=")
    }
    for (low, high), order in list(orders.items()):
        if order.text == "<=" and any(
            (middle, high) in orders for start, middle in orders if start == low and middle != high
        ):
            del orders[low, high]
    chains: list[list[Node]] = []
    for order in sorted(orders.values(), key=lambda order: _count_predecessors(Binary(order).left, orders)):
        chain = next((chain for chain in chains if Binary(chain[-1]).right == Binary(order).left), None)
        chain.append(order) if chain else chains.append([order])
    return [*(part for part in parts if not is_binary(part, "<", "<=")), *map(build_conjunction, chains)]


def _count_predecessors(term: Node, orders: Collection[tuple[Node, ...]]) -> int:
    return len(find_reachable([term], lambda upper: (low for low, high in orders if high == upper)))
