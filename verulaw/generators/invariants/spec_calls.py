"""Enumerates the calls of spec functions that a loop invariant may contain."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations, islice, permutations, product

from verulaw.analysis.symbolic_execution import SymbolicState, is_known
from verulaw.generators.invariants.goals import (
    compute_goals,
    erase_clauses,
    expand_definitions,
    is_elementwise_predicate,
    rename_shadowing_variables,
)
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import (
    find_recursive_applications,
    find_static_parameters,
    has_redundant_slice,
)
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums
from verulaw.logic.sequences import Slice
from verulaw.logic.terms import get_arguments, replace_arguments
from verulaw.semantics import types
from verulaw.semantics.declared_types import Signature
from verulaw.semantics.symbol_table import get_parameter_names, is_method
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import build_term, get_free_names, make_name, make_number, replace_terms
from verulaw.syntax.views import Call, Index


@dataclass(frozen=True)
class Seed:
    """A call that occurs in the contract, or in a spec function that the contract uses."""

    call: Node
    signature: Signature
    is_secondary: bool  # it differs from earlier seeds only in literals, and gets a tenth of the variants

    @property
    def function(self) -> Function:
        return self.signature.function


@lru_cache(maxsize=64)
def find_seeds(loop: LoopContext) -> list[Seed]:
    """Return the seeds, those of recursive functions first."""
    context, seeds = loop.context, dict[Node, Seed]()
    clauses = erase_clauses(context, [*context.contract.ensures, *context.contract.requires])
    level = [*_find_outer_increments(loop), *compute_goals(loop), *expand_definitions(context, clauses, loop.scope)]
    level += [candidate for other in (*loop.outer_loops, *loop.earlier_loops) for candidate in other.candidates]
    level += find_unused_functions(context)
    for _ in range(LIMITS.goal_unfolding_depth):
        calls = [call for term in level for call in rename_shadowing_variables(loop, term).find("call", "method")]
        level = []
        for call in calls:
            signature = None if call in seeds else context.elaborator.infer_signature(call, loop.scope)
            if not signature or not _is_seed_function(function := signature.function):
                continue
            siblings = [seed.call for seed in seeds.values() if seed.function is function]
            is_secondary = len(siblings) >= LIMITS.max_seeds_per_function
            if not is_secondary or (
                len(siblings) < LIMITS.max_literal_seeds and _differ_in_literals(call, siblings[0])
            ):
                seeds[call] = Seed(call, signature, is_secondary)
                is_first = not function.in_vstd and not siblings
                if is_first and (body := context.elaborator.unfold_erased(call, loop.scope)):
                    level.append(simplify_sums(body))
    return sorted(seeds.values(), key=lambda seed: not seed.function.get_clauses("decreases"))[: LIMITS.max_call_seeds]


@lru_cache(maxsize=8)
def find_unused_functions(context: RuleContext) -> list[Node]:
    """Return calls of the nearest spec functions that nothing uses: they were probably written for the proof."""
    target = context.function
    functions = [function for function in context.problem.crate.functions if function.file == target.file]
    used_names = {
        get_last_segment(node.text)
        for function in functions
        for node in function.node.find("name", "method")
        if get_last_segment(node.text) != function.name
    }
    unused = [
        function
        for function in functions
        if function.mode == "spec" and function.name not in used_names and not (is_method(function) or function.trait)
    ]
    unused.sort(key=lambda function: abs(function.node.start - target.node.start))
    calls = []
    for function in unused[: LIMITS.max_unused_functions]:
        callee = make_name(context.symbol_table.get_call_path(function, target))
        calls.append(Node("call", "", (callee, *(make_name("unset") for _ in function.parameters))))
    return calls


def _find_outer_increments(loop: LoopContext) -> Iterator[Node]:
    """Yield the calls by which the outer loop's recursive functions change in one iteration; `loop` computes them."""
    terms = loop.context.elaborator
    for outer in loop.outer_loops[-1:]:
        calls = filter(outer.is_modified, find_recursive_applications(loop.context, outer.candidates, outer.scope))
        for call, counter in product(islice(calls, LIMITS.max_outer_increment_calls), outer.counters[:1]):
            function = terms.resolve_callee(call, loop.scope)
            next_state = SymbolicState({counter.term: add_constant(counter.term, counter.stride or 1)})
            for instance in (call, next_state.evaluate_term(call)):
                for inner_call in map(simplify_sums, (terms.unfold_erased(instance, loop.scope) or NONE).find("call")):
                    is_recursive = terms.resolve_callee(inner_call, loop.scope) is function
                    if not is_recursive and counter.term in inner_call.children:
                        yield inner_call


def _differ_in_literals(first: Node, second: Node) -> bool:
    pairs = zip(first.children, second.children, strict=False)
    return all(left == right or left.kind == right.kind == "lit" for left, right in pairs)


def _is_seed_function(function: Function) -> bool:
    is_vstd_accessor = function.in_vstd and function.owner and not function.get_clauses("decreases")
    return function.mode == "spec" and bool(function.parameters) and not is_vstd_accessor


def vary_arguments(loop: LoopContext, seed: Seed, extra_integers: tuple[Node, ...] = ()) -> Iterator[Node]:
    """Yield the seed's call with other arguments: those that start at its own, then by the number of changes."""
    arguments, parameter_types = get_arguments(seed.call), seed.signature.parameters
    choices = [
        _generate_arguments(loop, argument, type_, extra_integers)
        for argument, type_ in zip(arguments, parameter_types, strict=True)
    ]
    for index in _find_index_parameters(seed.function):
        choices[index] = [term for term in choices[index] if not _is_tally(loop, term)]
    for index, argument in enumerate(arguments):
        if not Slice.from_term(argument) and (first_slice := next(filter(Slice.from_term, choices[index]), None)):
            call = replace_arguments(seed.call, (*arguments[:index], first_slice, *arguments[index + 1 :]))
            if has_redundant_slice(loop.context, call, loop.scope) or is_elementwise_predicate(
                loop.context, call, loop.scope
            ):
                choices[index] = [term for term in choices[index] if not Slice.from_term(term)]
    indices = range(len(arguments))
    ill_typed = {index for index in indices if not loop.elaborate_term(arguments[index], parameter_types[index])}
    for index, parameter in enumerate(get_parameter_names(seed.function) if seed.function.body else ()):
        if index not in ill_typed and make_name(parameter) not in seed.function.body.walk():
            choices[index] = []  # only a `recommends` clause uses it
    for index in find_static_parameters(seed.function) - ill_typed if seed.call.kind == "call" else ():
        if types.is_integer(parameter_types[index]) and not loop.is_modified(arguments[index]):
            choices[index] = [  # such an argument configures the whole computation, so it is not varied freely
                term
                for term in choices[index]
                if term in extra_integers
                or any(
                    term in o.write_set and o.get_entry_value(term) == arguments[index]
                    for o in (loop, *loop.outer_loops)
                )
            ]

    def enumerate_calls() -> Iterator[Node]:
        for changed_count in range(len(arguments) + 1):
            width = max(3, int((LIMITS.max_calls_per_seed / 2) ** (1 / max(changed_count, 1))))
            for changed in filter(ill_typed.issubset, combinations(indices, changed_count)):
                options = [choices[index][:width] if index in changed else [arguments[index]] for index in indices]
                yield from (replace_arguments(seed.call, selection) for selection in product(*options))

    calls = islice(enumerate_calls(), LIMITS.max_calls_per_seed // (10 if seed.is_secondary else 1))
    is_total = seed.function.get_clauses("decreases") and not (
        extra_integers or ill_typed or loop.is_modified(seed.call)
    )
    return iter(dict.fromkeys([*(_continue_call(loop, seed.call, choices) if is_total else ()), *calls]))


def _continue_call(loop: LoopContext, call: Node, choices: list[list[Node]]) -> Iterator[Node]:
    """Yield the calls that equal `call` on entry, by modified `choices` that start at its arguments, the most first."""
    samples = StateSamples(loop.context.interpreter, loop.head_states.states[: LIMITS.min_state_count])

    def starts_at(argument: Node, term: Node) -> bool:
        start = loop.get_entry_value(term) if loop.is_modified(term) else None
        return bool(start and (values := samples.evaluate_term(start)) and values == samples.evaluate_term(argument))

    options = [
        [*islice(filter(partial(starts_at, argument), terms), LIMITS.max_varied_indices), argument]
        for argument, terms in zip(get_arguments(call), choices, strict=True)
    ]
    return (replace_arguments(call, selection) for selection in islice(product(*options), LIMITS.max_continued_calls))


def _find_index_parameters(function: Function) -> list[int]:
    """Return the indices of the parameters that a non-recursive `function` uses to index a sequence."""
    if function.get_clauses("decreases"):
        return []
    in_indices = {variable for read in function.body.find("index") for variable in get_free_names(Index(read).index)}
    return [index for index, parameter in enumerate(get_parameter_names(function)) if parameter in in_indices]


def _is_tally(loop: LoopContext, term: Node) -> bool:
    """Return whether `term` is a counter that is neither tested nor used as an index, or a snapshot of one."""
    owners = (owner for owner in (loop, *loop.outer_loops) if term.text in owner.snapshots)
    term = next((owner.snapshots[term.text] for owner in owners), term)
    return term not in loop.index_terms and any(counter.term == term for counter in loop.counters)


def _generate_arguments(loop: LoopContext, argument: Node, type_: Node, extra_integers: tuple[Node, ...]) -> list[Node]:
    """Return replacements for `argument`, whose parameter has `type_`, the most likely first."""
    type_ = types.strip_references(type_)
    terms = sorted(loop.terms, key=lambda term: not loop.is_modified(term))
    # In an argument such as `letter(j)` that comes from a quantifier, each index term may replace `j`.
    callees = {Call(call).callee for call in argument.find("call")}
    unbound = [
        variable
        for variable in (argument.find("name") if argument.children else ())
        if variable.text.islower() and variable not in callees and not loop.elaborate_term(variable, NONE)
    ]
    indices = (*extra_integers[:1], *loop.index_terms[: LIMITS.max_moving_indices])
    options = [replace_terms(argument, {variable: index}) for variable in unbound[:1] for index in indices]
    if types.is_integer(type_) or type_ == types.CHAR:
        scalars = [term for term in terms if types.is_integer(loop.infer_type(term)) or loop.infer_type(term) == type_]
        options += [*extra_integers, *_generate_integers(loop, scalars)]
    elif types.is_sequence(type_):
        sequences = [
            term
            for term in terms
            if term in loop.sequence_terms
            and types.unify_types(types.get_element_type(type_), types.get_element_type(loop.infer_type(term)), (), {})
        ]
        options += _generate_sequences(loop, argument, sequences)
    else:
        options += [
            term for term in terms if (actual := loop.infer_type(term)) and types.unify_types(type_, actual, (), {})
        ]
        options += [build_term("true"), build_term("false")] if type_ == types.BOOL else []
    return [option for option in dict.fromkeys(options) if option != argument]


def _generate_integers(loop: LoopContext, scalars: list[Node]) -> Iterator[Node]:
    indices, modified = loop.index_terms[: LIMITS.max_varied_indices], list(filter(loop.is_modified, scalars))
    yield from (*indices[:1], *modified, *indices)
    yield from (add_constant(index, offset) for index in indices[: LIMITS.max_moving_indices] for offset in (-1, 1))
    # A variable that takes the previous value of another, as in a rolling recurrence, lags by one more iteration.
    lag = sum(any(value in modified and value != term for value in loop.get_next_values(term)) for term in modified)
    yield from (
        add_constant(index, sign * (2 + extra)) for index in indices[:1] for extra in range(lag) for sign in (-1, 1)
    )
    accessed = (Index(read).index for term in loop.computed_terms for read in term.find("index"))
    yield from (index for index in accessed if index.kind == "binary" and loop.is_modified(index) and is_known(index))
    subtrahends = [term for term in modified[: LIMITS.max_varied_indices] if term not in indices]
    yield from (build_term("$0 - $1", index, term) for index in indices[:1] for term in subtrahends)
    starts = {term: loop.get_entry_value(term) for term in subtrahends}  # a variable may hold what is left of its start
    yield from (build_term("$0 - $1", start, term) for term, start in starts.items() if start in scalars)
    yield from (*scalars, make_number(0))
    for counter in loop.counters[:1]:
        if counter.start and counter.limits:
            yield simplify_sums(
                build_term("$0 - $1", counter.start if counter.direction < 0 else counter.limits[0], counter.term)
            )
    for outer in loop.outer_loops:
        for index, sequence in product(
            outer.index_terms[:1], loop.sequence_terms[: LIMITS.max_outer_element_arguments]
        ):
            yield build_term("$0[$1]", sequence, index)
    for sequence in loop.sequence_terms:
        length = build_term("$0.len()", sequence)
        if not loop.is_modified(length) or loop.is_modified(loop.aliases.get(length, length)):
            yield length


def _generate_sequences(loop: LoopContext, argument: Node, sequences: list[Node]) -> list[Node]:
    indices, stated = loop.index_terms[: LIMITS.max_varied_indices], Slice.from_term(argument)
    own_base = [stated.base] if stated else [argument] if get_free_names(argument) <= loop.scope.keys() else []
    bases = dict.fromkeys([*own_base, *sequences])
    prefix = "$0.subrange(0, $1)" if stated and stated.style == "subrange" else "$0.take($1)"
    slices = []
    if stated and indices:
        halves = ((stated.start, indices[0]), (indices[0], stated.end))
        slices += [build_term("$0.subrange($1, $2)", stated.base, *bounds) for bounds in halves]
    slices += [build_term(form, base, index) for base, index, form in product(bases, indices, (prefix, "$0.skip($1)"))]
    slices += [build_term(prefix, base, add_constant(index, 1)) for base in bases for index in indices[:1]]
    slices += [
        build_term("$0.subrange($1, $2)", base, low, add_constant(high, offset))
        for base, (low, high), offset in product(bases, permutations(indices, 2), (0, 1))
    ]
    return [*slices[:2], *sequences, *slices[2:]]
