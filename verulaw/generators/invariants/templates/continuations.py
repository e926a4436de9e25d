"""A loop appends to an output that a recursive function reads, so a claim must survive what is appended later.

If the function reads from the front, `decode(out) == done` is not inductive, but
`forall|rest| decode(out + rest) == done + decode(rest)` is. If it reads from the end, the last elements of `out` must
not combine with the next one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, permutations, product

from verulaw.generators.induction.recursion import RecursiveSpec
from verulaw.generators.invariants.goals import compute_goals
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.algebra import simplify_sums
from verulaw.logic.formulas import build_implication, get_conjuncts, negate_formula
from verulaw.logic.terms import (
    build_quantifier,
    get_arguments,
    get_callee_path,
    is_binary,
    is_method_call,
    replace_arguments,
)
from verulaw.logic.triggers import mark_terms
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_fresh_name, make_name, replace_terms
from verulaw.syntax.views import If, MethodCall

TEMPLATE = Template("continued", needs_tactics=True, weakens_goal=True, is_refinement=True)


_NEXT_ELEMENT = make_name("next?")


@dataclass(frozen=True)
class Reader:
    """`call` applies `spec` to `argument` for the parameter `variable`: `output`, possibly after more pushes."""

    call: Node
    spec: RecursiveSpec
    variable: str
    argument: Node
    output: Node

    def apply_to(self, sequence: Node) -> Node:
        pairs = zip(self.spec.parameters, get_arguments(self.call), strict=True)
        return replace_arguments(self.call, (sequence if v == self.variable else argument for v, argument in pairs))


def find_readers(loop: LoopContext, formula: Node, is_prefix: bool) -> Iterator[Reader]:
    """Yield the calls in `formula` that recurse on prefixes, or else suffixes, of a sequence that `loop` modifies."""
    for call in find_recursive_applications(loop.context, [formula], loop.scope) if not formula.find("quant") else ():
        if call in formula.walk() and (spec := RecursiveSpec.from_call(loop.context, call, loop.scope)):
            for variable, argument in zip(spec.parameters, get_arguments(call), strict=True):
                output = argument
                while is_method_call(output, "push"):
                    output = MethodCall(output).receiver
                if output in loop.sequence_terms and loop.is_modified(output) and spec.find_slices(variable, is_prefix):
                    yield Reader(call, spec, variable, argument, output)


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    rest = make_name(make_fresh_name("rest", loop.context.used_names))
    unproved = [c for c in loop.list_unproved_candidates() if loop.clauses[c].template.weakens_goal]
    for candidate in unproved:
        for reader in find_readers(loop, candidate, is_prefix=True):
            yield from _negate_lookbehind_tests(reader)
    sources = [*((c, _continue_candidate) for c in unproved), *((g, _continue_goal) for g in compute_goals(loop))]
    for formula, continue_formula in sources:
        for reader in find_readers(loop, formula, is_prefix=False):
            whole = reader.apply_to(build_term("$0 + $1", reader.output, rest))
            for claim in continue_formula(loop, formula, reader, whole, rest):
                if loop.head_states.is_consistent_with(replace_terms(claim, {rest: reader.output})):
                    marked = mark_terms(claim, (whole,))
                    yield build_quantifier("forall", {rest.text: reader.spec.parameters[reader.variable]}, marked)


def _negate_lookbehind_tests(reader: Reader) -> Iterator[Node]:
    """Yield that each test of the reader on the elements before the last fails, once another element is pushed."""
    sequence, output = make_name(reader.variable), reader.output
    values = dict(zip(map(make_name, reader.spec.parameters), get_arguments(reader.call), strict=True))
    values |= {build_term(template, sequence): _NEXT_ELEMENT for template in ("$0.last()", "$0[$0.len() - 1]")}
    values[build_term("$0.len()", sequence)] = build_term("$0.len() + 1", output)
    for branch in reader.spec.body.find("if"):
        parts = (simplify_sums(replace_terms(part, values)) for part in get_conjuncts(If(branch).condition))
        match [part for part in parts if _NEXT_ELEMENT not in part.walk() and not part.find("call")]:
            case [*guards, test] if test.find("index"):
                yield build_implication(guards, negate_formula(test))


def _continue_candidate(loop: LoopContext, claim: Node, reader: Reader, whole: Node, rest: Node) -> Iterator[Node]:
    """Yield `claim` for the call `whole`: a test follows from that of `rest`, and a value adds to that of `rest`."""
    for remainder in _vary_state(loop, reader, reader.apply_to(rest)):
        if reader.call in (claim, *claim.children) and not is_binary(claim, "=="):
            yield build_term("$0 ==> $1", *(replace_terms(claim, {reader.call: call}) for call in (remainder, whole)))
        for side, value in permutations(claim.children) if is_binary(claim, "==") else ():
            guards: list[Node] = []
            if side == reader.call and (variant := get_callee_path(value)) in ("Some", "Ok"):
                side, value = Node("arrow", f"{variant}_0", (side,)), value.last_child
                yield build_term(f"$0 is {variant} ==> $1 is {variant}", remainder, whole)
            if side.kind == "arrow":
                guards.append(Node("is", f"is {side.text.rpartition('_')[0]}", (remainder,)))
            type_ = loop.infer_type(side)
            if reader.call in (side, *side.children) and (types.is_sequence(type_) or types.is_integer(type_)):
                left, right = (replace_terms(side, {reader.call: call}) for call in (whole, remainder))
                yield build_implication(guards, build_term("$0 == $1 + $2", left, value, right))


def _vary_state(loop: LoopContext, reader: Reader, call: Node) -> Iterator[Node]:
    """Yield `call` with the loop's variables for the other arguments that the recursion changes."""
    spec = reader.spec
    options = [
        [argument, *loop.modified_integers]
        if variable in spec.scheme.changed and types.is_integer(spec.parameters[variable])
        else [argument]
        for variable, argument in zip(spec.parameters, get_arguments(call), strict=True)
    ]
    return (replace_arguments(call, values) for values in islice(product(*options), LIMITS.continuation_state_count))


def _continue_goal(loop: LoopContext, goal: Node, reader: Reader, whole: Node, rest: Node) -> Iterator[Node]:
    """If the loop consumes the value that `goal` is about, a `rest` that is right for what remains completes it."""
    remaining = replace_terms(goal, {**loop.current_values, reader.call: reader.apply_to(rest)})
    if is_binary(goal, "==") and loop.is_modified(remaining):
        yield build_term("$0 ==> $1", remaining, replace_terms(goal, {reader.call: whole}))
