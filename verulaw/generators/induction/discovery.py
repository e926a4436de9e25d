"""Conjectures that a call of a recursive spec function is monotonic in a loop's counter or in a parameter.

An accumulator often stays in range because its final value does. The call may have any shape, and the lemma is called
for the value after the next step, which no trigger would match.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise, permutations
from typing import NamedTuple

from verulaw.generators.induction.lemma_writer import RULE_ID as RULE_ID
from verulaw.generators.induction.lemma_writer import Arguments, Conjecture, LemmaWriter, create_tactic_context
from verulaw.generators.induction.recursion import sample_states
from verulaw.generators.induction.schemes import (
    InductionScheme,
    LemmaStatement,
)
from verulaw.generators.induction.theory import find_loop_calls
from verulaw.generators.invariants.goals import erase_clauses
from verulaw.generators.invariants.hints.placement import insert_after_loop, insert_at_head, insert_before_jumps
from verulaw.generators.invariants.intervals import Intervals
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.loop_model import get_spec_type
from verulaw.generators.invariants.recursive_specs import (
    find_recursive_applications,
)
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.rule_context import RuleContext
from verulaw.interpreter import Undefined, Unsupported
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums
from verulaw.logic.formulas import build_conjunction
from verulaw.logic.terms import get_arguments, is_old_call
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.printer import format_condition
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    get_function_name,
    make_fresh_name,
    make_name,
    make_number,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import Datatype

# By result type; `$1` has the larger argument. A failure, or a first match, persists.
_MONOTONICITY_FORMS = {
    "int": ("$0 <= $1", "$1 <= $0"),
    "bool": ("$0 ==> $1", "$1 ==> $0"),
    "Option": ("$0 is None ==> $1 is None", "$0 is Some ==> $1 == $0"),
    "Result": ("$0 is Err ==> $1 == $0",),
}


class _Proposal(NamedTuple):
    conjecture: Conjecture
    calls_at_head: list[Arguments]
    calls_after_loop: list[Arguments]
    guard: Node = NONE  # a precondition that need not hold where the lemma is called


def has_existing_lemma(context: RuleContext, function_name: str) -> bool:
    return any(function_name in collect_symbols(lemma.clauses) for lemma in create_tactic_context(context).lemmas)


def discover_loop_lemmas(loop: LoopContext, is_final_attempt: bool = False) -> Iterator[Annotation]:
    """Yield lemmas about the recursive functions in the loop's candidates, with calls of them.

    `is_final_attempt` selects the functions that the crate has a lemma about, instead of the others.
    """
    context, stated = loop.context, set[tuple[Node, ...]]()
    calls = filter(loop.is_modified, find_loop_calls(loop) if loop.head_states else [])
    calls = filter(lambda call: has_existing_lemma(context, get_function_name(call)) == is_final_attempt, calls)
    for call in islice((call for call in calls if loop.elaborate_term(call, NONE)), LIMITS.max_lemma_subjects):
        for proposal in _propose_monotonicity(loop, call):
            if (conclusion := (*proposal.conjecture.statement.ensures, proposal.guard)) in stated:
                continue
            writer = LemmaWriter(context, proposal.conjecture)
            if not (annotations := writer.build_annotations()):
                continue
            stated.add(conclusion)
            yield from annotations
            if proposal.guard:
                yield from _call_under_guard(loop, writer, proposal)
                continue
            for arguments in proposal.calls_at_head:
                if text := writer.format_call(arguments, loop.elaborate_term):
                    yield from insert_at_head(loop, text)
            for arguments in proposal.calls_after_loop:
                if text := writer.format_call(arguments, loop.elaborate_after_loop):
                    yield insert_after_loop(loop, text)
            computed = _bound_by_largest_value(loop, call, writer, proposal.calls_at_head[0])
            yield from (replace(step, is_low_priority=True) for step in computed)  # its fuel can exhaust the rlimit


def _call_under_guard(loop: LoopContext, lemma: LemmaWriter, proposal: _Proposal) -> Iterator[Annotation]:
    """Call `lemma` before each `return` of `loop`, where the current element has passed the loop's own tests."""
    guard = loop.elaborate_term(proposal.guard)
    texts = [
        text for arguments in proposal.calls_at_head[:2] if (text := lemma.format_call(arguments, loop.elaborate_term))
    ]
    if guard and texts:
        for branch in insert_before_jumps(loop, f"if {format_condition(guard)} {{", "return"):
            yield from (branch, *(replace(branch, text=text, parent=branch) for text in texts))


def _find_input_conditions(loop: LoopContext) -> list[Node]:
    """Return the predicates on the unmodified input that the postconditions distinguish, such as its validity."""
    calls = (
        call for clause in erase_clauses(loop.context, loop.context.contract.ensures) for call in clause.find("call")
    )
    constant = (call for call in dict.fromkeys(calls) if not loop.is_modified(call) and call not in loop.candidates)
    return [call for call in constant if loop.infer_type(call) == types.BOOL and loop.elaborate_term(call)]


def get_constant_facts(loop: LoopContext) -> list[Node]:
    constant = (candidate for candidate in loop.candidates if not loop.is_modified(candidate))
    return [fact for fact in constant if get_free_names(fact).isdisjoint(("old", "usize::MAX"))]


def select_premises(scope: Scope, terms: Sequence[Node], facts: Sequence[Node]) -> tuple[dict[str, Node], list[Node]]:
    """Return the variables of `scope` in `terms`, with their spec types, and the `facts` about only those."""
    names = frozenset().union(*map(get_free_names, terms)) & scope.keys()
    relevant = [fact for fact in facts if frozenset() < get_free_names(fact) & scope.keys() <= names]
    return {name: get_spec_type(scope[name]) for name in sorted(names)}, relevant


def _bound_by_largest_value(loop: LoopContext, call: Node, lemma: LemmaWriter, span: Arguments) -> Iterator[Annotation]:
    """If a small constant bounds the only variable of `call`, compute the value there and apply the monotonicity."""
    context, (*_, counter, upper) = loop.context, lemma.conjecture.statement.parameters
    maximum = Intervals(loop.context, loop.scope, loop.proved_candidates).get_upper_bound(span[upper])
    function = context.elaborator.resolve_callee(call, loop.scope)
    if not function or maximum > LIMITS.computed_bound_fuel or get_free_names(call) & loop.scope.keys() != {counter}:
        return
    constant = make_number(int(maximum))
    largest_call = simplify_sums(substitute_names(call, {counter: constant}))
    with suppress(Undefined, Unsupported):
        value = context.exact_interpreter.evaluate_expression(largest_call, {})
        if type(value) is not int or value.bit_length() > LIMITS.lemma_bound_bit_count:
            return
        claim = build_term("$0 == $1", largest_call, value)
        reveal = f"reveal_with_fuel({context.get_reveal_path(function)}, {int(maximum) + 3});"
        arguments = {**dict.fromkeys(lemma.conjecture.statement.parameters, constant), counter: span[counter]}
        if (equation := loop.elaborate_term(claim)) and (text := lemma.format_call(arguments, loop.elaborate_term)):
            yield from insert_at_head(loop, text)
            for block in insert_at_head(loop, f"assert({format_node(equation)}) by {{"):
                yield from (block, replace(block, text=reveal, parent=block))


def discover_contract_lemmas(context: RuleContext) -> Iterator[Annotation]:
    """For a contract that applies one recursive function to two integers, yield a monotonicity lemma and calls."""
    scope = context.scopes.parameters

    def elaborate_term(term: Node, expected_type: Node = types.BOOL) -> Node | None:
        return context.elaborator.elaborate_term(term, scope, expected_type)

    clauses = erase_clauses(context, [*context.contract.requires, *context.contract.ensures])
    calls = list(map(context.replace_parameter_copies, find_recursive_applications(context, clauses, scope)))
    for first, second in permutations(calls[: LIMITS.max_lemma_subjects], 2):
        differences = [pair for pair in zip(first.children, second.children, strict=False) if pair[0] != pair[1]]
        if len(differences) != 1 or first.kind != "call":
            continue
        [(low, high)] = differences
        for conjecture in (
            _state_monotonicity(context, scope, first, low, [], [make_number(0)]) if low.text in scope else ()
        ):
            statement = conjecture.statement
            if not sample_states(context, statement.parameters, statement.requires).satisfies_formula(
                *statement.ensures
            ):
                continue
            writer, (*_, upper_parameter) = LemmaWriter(context, conjecture), statement.parameters
            yield from writer.build_annotations()
            for lower in (low, add_constant(low, 1)):
                text = writer.format_call({low.text: lower, upper_parameter: high}, elaborate_term)
                if text and (guard := elaborate_term(build_term("$0 <= $1", lower, high))):
                    for anchor in context.function.body.children[:1]:
                        branch = context.build_annotation(
                            AnnotationKind.BEFORE, anchor, f"if {format_node(guard)} {{", RULE_ID
                        )
                        yield context.build_annotation(AnnotationKind.BEFORE, anchor, text, RULE_ID, branch)


def _state_monotonicity(
    context: RuleContext, scope: Scope, call: Node, variable: Node, facts: Sequence[Node], bounds: Sequence[Node]
) -> Iterator[Conjecture]:
    """Conjecture that `call` never decreases, or never increases, as `variable` rises between `bounds`.

    `bounds` is the lower bound, then an optional upper bound. The lemma's last parameter is the larger value.
    """
    result_type = context.elaborator.infer_type(call, scope)
    forms = _MONOTONICITY_FORMS.get("int" if types.is_integer(result_type) else result_type.text)
    if not forms and (datatype := context.symbol_table.find_definition("datatype", result_type.text)):
        variants = Datatype(datatype).variants
        forms = tuple(f"$0 is {variant.text} ==> $1 is {variant.text}" for variant in variants if len(variants) > 1)
    if not forms or "old" in get_free_names(call):
        return
    upper = make_name(make_fresh_name("j", scope.keys() | get_free_names(call)))
    constants = {name: type_ for name, type_ in scope.items() if name != variable.text}
    parameters, relevant = select_premises(constants, (call, *bounds), facts)
    parameters |= {variable.text: types.INT, upper.text: types.INT}
    in_order = build_conjunction(
        build_term("$0 <= $1", *pair) for pair in pairwise([bounds[0], variable, upper, *bounds[1:]])
    )
    scheme = InductionScheme(
        (build_term("$0 - $1", upper, variable),), (((), ((upper.text, add_constant(upper, -1)),)),)
    )
    at_upper = substitute_names(call, {variable.text: upper})
    for form in forms:
        statement = LemmaStatement(parameters, (*relevant, in_order), (build_term(form, call, at_upper),))
        yield Conjecture(f"{get_function_name(call)}_monotonic", statement, scheme)


def _name_places(loop: LoopContext, terms: Sequence[Node]) -> dict[Node, Node]:
    """Return a parameter for each place in `terms` that a lemma cannot name, such as a field or `old(..)`."""

    def find_places(term: Node) -> Iterator[Node]:
        is_path = all(node.kind in ("name", "field") or is_old_call(node) for node in term.walk())
        if is_path and (term.children or term.text in ("self", *loop.pseudo_variables)):
            yield term
        else:
            yield from (place for child in term.children for place in find_places(child))

    variables: dict[Node, Node] = {}
    wholes = {child for term in terms for call in term.find("call") for child in get_arguments(call)}
    for place in dict.fromkeys(place for term in terms for place in find_places(term)):
        if place.kind == "field" and not wholes.isdisjoint(place.children):
            continue  # as a parameter it would be unrelated to its owner, which a function reads
        stem = next(
            node.text for node in place.find("field", "name") if node.text.isidentifier() and node.text != "old"
        )
        stem = "index" if place == loop.index else "this" if stem == "self" else stem
        variables[place] = make_name(make_fresh_name(stem, {*loop.scope, *(v.text for v in variables.values())}))
    return variables


def _propose_monotonicity(loop: LoopContext, call: Node) -> Iterator[_Proposal]:
    """Propose that `call` is monotonic in the loop's counter, if the sampled transitions agree."""
    counters = (counter for counter in loop.bounded_counters if counter.term.kind == "name")
    counter = next((counter for counter in counters if counter.term in call.walk()), None)
    if not counter or sum(counter.term in argument.walk() for argument in get_arguments(call)) > 1:
        return
    index, start, limit, direction = counter.term, counter.start or make_number(0), counter.limits[0], counter.direction
    if loop.is_modified(substitute_names(call, {index.text: make_number(0)})) or loop.is_modified(limit):
        return
    places = _name_places(loop, [call, start, limit])
    scope = {**loop.scope, **{variable.text: loop.infer_type(place) for place, variable in places.items()}}
    facts = [replace_terms(fact, places) for fact in get_constant_facts(loop)]
    general_call, variable, *bounds = (replace_terms(term, places) for term in (call, index, start, limit))
    values = {variable.text: place for place, variable in places.items()}
    next_index = add_constant(index, counter.stride or direction)
    spans = [(next_index, limit), (index, limit), (start, index), (start, next_index)]
    state_lemmas = partial(_state_monotonicity, loop.context, scope, general_call, variable, bounds=bounds[::direction])
    is_natural = loop.infer_type(call) == types.INT and loop.head_states.satisfies_formula(build_term("0 <= $0", call))
    signs = [build_term("0 <= $0", general_call)] if is_natural else []  # a step may multiply the earlier value
    conjectures = [(conjecture, NONE) for conjecture in state_lemmas(facts=facts)]
    for guard in _find_input_conditions(loop)[:1] if loop.node.find("jump") else ():
        for conjecture in state_lemmas(facts=[*facts, replace_terms(guard, places)]):
            statement = replace(conjecture.statement, requires=(*conjecture.statement.requires, *signs))
            conjectures.append((replace(conjecture, statement=statement), guard))
    for conjecture, guard in conjectures:
        *_, upper = conjecture.statement.parameters
        transitions = (transition[::direction] for transition in loop.transitions)
        samples = StateSamples(
            loop.context.interpreter, [{**low, upper: high[index.text]} for low, high in transitions]
        )
        if samples.satisfies_formula(substitute_names(build_conjunction(conjecture.statement.ensures), values)):
            calls: list[Arguments] = [
                values | dict(zip((variable.text, upper), span[::direction], strict=True)) for span in spans
            ]
            yield _Proposal(conjecture, calls, calls[1:2], guard)
