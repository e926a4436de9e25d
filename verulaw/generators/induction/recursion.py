"""A recursive spec function seen over its own parameters: its induction scheme, its domain and its fold step."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from verulaw.generators.induction.schemes import InductionScheme, find_recursive_calls, merge_duplicate_calls
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums
from verulaw.logic.collection_axioms import get_family
from verulaw.logic.formulas import (
    build_conjunction,
    build_implication,
    fold_constants,
    get_conjuncts,
    orient_inequality,
    split_clauses,
)
from verulaw.logic.sequences import ZERO, Slice, are_equal_sums, build_length
from verulaw.logic.terms import (
    APPLICATIONS,
    get_arguments,
    get_branches,
    is_binary,
    is_empty_collection,
    is_method_call,
    replace_arguments,
)
from verulaw.semantics import types
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    get_function_name,
    make_name,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import Binary, Index

INDEX_HOLE = "index?"  # stands for an integer argument that no parameter of a recursive function supplies
_CURSOR = make_name("cursor?")  # the index, member or key that one step of the recursion consumes


def sample_states(context: RuleContext, parameters: Scope, conditions: Sequence[Node]) -> StateSamples:
    interpreter = context.interpreter
    return StateSamples(
        interpreter, interpreter.sample_states(list(parameters.items()), conditions, LIMITS.lemma_sample_count)
    )


@dataclass(frozen=True, eq=False)
class RecursiveSpec:
    """All terms are erased, and their free variables are `parameters`."""

    context: RuleContext
    function: Function
    parameters: Scope
    call: Node
    body: Node

    @staticmethod
    def from_call(context: RuleContext, call: Node, scope: Scope) -> "RecursiveSpec | None":
        """Return the function that `call` applies, unless it is vstd's, hidden or has a parameter of unknown type."""
        signature = context.elaborator.infer_signature(call, scope)
        if not signature or signature.function.in_vstd or not all(map(types.is_known, signature.parameters)):
            return None
        parameters = {
            "this" if variable == "self" else variable: (
                type_ if types.is_sequence(type_) else types.strip_references(type_)
            )
            for variable, type_ in zip(get_parameter_names(signature.function), signature.parameters, strict=True)
        }
        generic_call = replace_arguments(call, map(make_name, parameters))
        body = context.elaborator.unfold_erased(generic_call, parameters)
        if body and signature.function.name == "view":  # `x@` is then a recursive call
            body = body.rewrite(lambda node: Node("method", "view", node.children) if node.kind == "view" else node)
        return RecursiveSpec(context, signature.function, parameters, generic_call, body) if body else None

    @cached_property
    def is_sum(self) -> bool:
        """Whether a step adds to the recursive result and none reduces it, so that no positive constant bounds it."""
        name, operations = get_function_name(self.call), self.body.find("binary")
        recursive = (o for o in operations if any(get_function_name(call) == name for call in o.find(*APPLICATIONS)))
        operators = {operation.text for operation in recursive}
        return "+" in operators and operators <= {"+", "*"}

    def apply_to(self, **arguments: Node) -> Node:
        """Return the call with `arguments` in place of those parameters."""
        return substitute_names(self.call, arguments)

    @cached_property
    def result_type(self) -> Node:
        return self.context.elaborator.infer_type(self.call, self.parameters)

    @cached_property
    def _recursive_calls(self) -> list[tuple[tuple[Node, ...], Node]]:
        resolve_callee = self.context.elaborator.resolve_callee
        calls = find_recursive_calls(self.body, self.function.name)
        return [pair for pair in calls if resolve_callee(pair[1], self.parameters) is self.function]

    @cached_property
    def scheme(self) -> InductionScheme:
        calls = [
            (
                conditions,
                tuple((v, a) for v, a in zip(self.parameters, get_arguments(call), strict=True) if a != make_name(v)),
            )
            for conditions, call in self._recursive_calls
        ]
        return InductionScheme(tuple(self._instantiate_clauses("decreases")), merge_duplicate_calls(calls))

    def _instantiate_clauses(self, keyword: str) -> Iterator[Node]:
        for clause in self.function.get_clauses(keyword):
            yield self.context.elaborator.instantiate_erased(self.function, clause, get_arguments(self.call))

    def find_parameters(self, family: str) -> list[str]:
        """Return the parameters whose type is the collection `family`, such as `Seq`."""
        return [variable for variable, type_ in self.parameters.items() if get_family(type_) == family]

    def find_slices(self, variable: str, is_prefix: bool) -> list[Node]:
        """Return the values of `variable` in the recursive calls if all are prefixes, or else suffixes, of it."""

        def is_slice(term: Node) -> bool:
            if not (part := Slice.from_term(term)):
                return term == make_name(variable)
            ends = (part.start, ZERO) if is_prefix else (part.end, build_length(part.base))
            return are_equal_sums(*ends) and is_slice(part.base)

        values = [value for _, substitution in self.scheme.calls for v, value in substitution if v == variable]
        return values if all(map(is_slice, values)) else []

    @cached_property
    def tree(self) -> str:
        """The parameter whose components the function recurses on; empty if it recurses on a number or a collection."""
        changes = (change for _, substitution in self.scheme.calls for change in substitution)
        measured = frozenset().union(*map(get_free_names, self.scheme.measure))
        return next((v for v, value in changes if v in measured and value.kind in ("arrow", "field")), "")

    @cached_property
    def span(self) -> Binary | None:
        """The test `low < high` or `low <= high` on two parameters under which the function recurses, if any."""
        tests = (orient_inequality(test) for conditions, _ in self.scheme.calls for test in split_clauses(conditions))
        for test in (Binary(test) for test in tests if is_binary(test, "<", "<=")):
            if (ends := {test.left.text, test.right.text}) <= self.parameters.keys():
                return test if len(ends & self.scheme.changed) == 1 else None
        return None

    @cached_property
    def counters(self) -> list[str]:
        """The integer parameters that the measure or `span` depends on."""
        terms = (*self.scheme.measure, self.span.node) if self.span else self.scheme.measure
        measured = frozenset().union(*map(get_free_names, terms))
        return [v for v, type_ in self.parameters.items() if v in measured and types.is_integer(type_)]

    @cached_property
    def domain(self) -> tuple[Node, ...]:
        """The `recommends` clauses, and the ranges in which the counters index the sequence parameters."""
        facts = [part for clause in self._instantiate_clauses("recommends") for part in get_conjuncts(clause)]
        signed = [v for v in self.counters if self.parameters[v].text[0] not in "un"]
        facts += [build_term("0 <= $0", v) for v in signed if not self.span or v != self.span.right.text]
        facts += [build_term("$1 <= $0", *term.children) for term in self.scheme.measure if is_binary(term, "-")]
        if span := self.span:
            facts.append(build_term("$0 <= $1", span.left, add_constant(span.right, int(span.operator == "<="))))
        indexed = list(dict.fromkeys(self._find_indexed_sequences()))
        for template in ("$0 <= $1.len()", "$0 < $1.len()"):
            domain = tuple(dict.fromkeys([*facts, *(build_term(template, *pair) for pair in indexed)]))
            if not indexed or sample_states(self.context, self.parameters, domain).evaluate_term(self.call):
                return domain
        reads = {(Index(read).index, Index(read).operand) for read in self.body.find("index")}
        is_table = any(sequence.kind == "index" for _, sequence in indexed)  # its rows differ in length in the samples
        templates = ("$0 < $1.len()" if is_table and pair in reads else "$0 <= $1.len()" for pair in indexed)
        return tuple(
            dict.fromkeys([*facts, *(build_term(t, *pair) for t, pair in zip(templates, indexed, strict=True))])
        )

    def _find_indexed_sequences(self) -> Iterator[tuple[Node, Node]]:
        """Yield each counter with the parameters, or their rows, that it or the other end of `span` indexes."""
        for read in map(Index, self.body.find("index")):
            names = get_free_names(read.index)
            is_row = read.operand.kind == "index" and Index(read.operand).index.text in self.counters
            if (read.operand.text in self.parameters or is_row) and not names.isdisjoint(self.counters):
                yield from ((make_name(v), read.operand) for v in self.counters if v in names or self.span)

    def abstract_hypotheses(self, calls: Iterable[Node], facts: Sequence[Node], scope: Scope) -> list[Node]:
        """Return the `facts` about the arguments of `calls` alone, over the parameters, if the recursion keeps them."""
        hypotheses: dict[Node, None] = {}
        for call in calls:
            pairs = list(zip(get_arguments(call), self.parameters, strict=True))
            masks = {part.base: f"{v}?" for argument, v in pairs if (part := Slice.from_term(argument))}
            masks |= {argument: f"{v}?" for argument, v in pairs if argument.kind != "lit"}
            for fact in facts:
                masked = replace_terms(fact, {argument: make_name(mask) for argument, mask in masks.items()})
                if masked != fact and get_free_names(masked).isdisjoint(scope):
                    hypotheses[substitute_names(masked, {mask: make_name(mask[:-1]) for mask in masks.values()})] = None
        independent = [
            fact
            for fact in hypotheses
            if fact not in self.domain and not any(find_recursive_calls(fact, self.function.name))
        ]
        if not independent:
            return []
        samples = sample_states(self.context, self.parameters, (*self.domain, *independent))
        return [fact for fact in independent if samples.is_consistent_with(self._state_preservation(fact))]

    def _state_preservation(self, fact: Node) -> Node:
        return build_conjunction(
            build_implication(conditions, substitute_names(fact, dict(substitution)))
            for conditions, substitution in self.scheme.calls
        )

    @cached_property
    def _fold(self) -> tuple[Node, Node]:
        """The value of the base case, and the recursive case with `_CURSOR` for the position that it reads."""
        base, step = NONE, self.body.rewrite(self._abstract_read)
        while step.kind == "if" and _CURSOR not in (branches := get_branches(step))[0].walk():
            plain = [value for value in branches[1:] if not any(find_recursive_calls(value, self.function.name))]
            if len(plain) != 1:
                break
            base, step = base or plain[0], next(value for value in branches[1:] if value is not plain[0])
        return base, step

    @property
    def base_value(self) -> Node:
        """The value of the first base case, or NONE."""
        base, _ = self._fold
        return base

    def _abstract_read(self, term: Node) -> Node:
        if is_method_call(term, "choose"):
            return _CURSOR
        if term.kind == "index" or is_method_call(term, "first", "last"):
            sequence, *index = term.children
            is_nested = any(part.find("index") for part in index)
            if sequence.kind == "name" and sequence.text in self.find_parameters("Seq") and not is_nested:
                return build_term("$0[$1]", sequence, _CURSOR)
        return term

    def build_step(self, cursor: Node, accumulator: Node | None = None) -> Node | None:
        """Return the recursive case at `cursor`, with `accumulator` as the result of the recursive call.

        The default is the base case's value, which gives the contribution of one element.
        """
        base, step = self._fold
        calls = {call for _, call in find_recursive_calls(step, self.function.name)}
        if len(calls) != 1 or not (accumulator := accumulator or base) or _CURSOR in accumulator.walk():
            return None
        value = replace_terms(step, {calls.pop(): accumulator, _CURSOR: cursor})
        return simplify_sums(value.rewrite(fold_constants).rewrite(_remove_empty_operand))


def _remove_empty_operand(term: Node) -> Node:
    """Rewrite `Seq::empty() + s` and `s + Seq::empty()` to `s`."""
    operands = [child for child in term.children if not is_empty_collection(child)]
    return operands[0] if is_binary(term, "+") and len(operands) == 1 else term
