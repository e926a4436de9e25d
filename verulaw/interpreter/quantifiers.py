"""Evaluate a quantifier by enumerating the values that its guard admits."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.definitions import unfold_call
from verulaw.interpreter.errors import StepLimitExceeded, Undefined, Unsupported
from verulaw.interpreter.integers import MACHINE_BOUNDS
from verulaw.interpreter.opaque_values import TYPE_PARAMETER
from verulaw.interpreter.quantifier_bounds import (
    BoundFinder,
    find_container,
    find_guards,
    find_inequalities,
    is_guarded,
    split_conjuncts,
)
from verulaw.interpreter.value_generation import strip_type
from verulaw.interpreter.values import Code, State, Value, find_data_values, find_integers, list_elements, make_tuple
from verulaw.limits import LIMITS
from verulaw.logic.terms import extract_block_value, get_callee_name
from verulaw.syntax import Node
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Cast, Parameter, Quantifier

Domain = Callable[[State], Iterable[Value]]


@dataclass
class InstanceEnumerator:
    compiler: Compiler
    domains: list[tuple[str, Domain]]
    is_incomplete: bool = False  # an instance that decides the quantifier may have been omitted
    is_truncated: bool = False  # a domain was cut off at LIMITS.quantifier_magnitude

    def bind_instances(self, state: State, depth: int = 0) -> Iterator[State]:
        """Yield `state` itself, once for each binding of the variables."""
        (variable, domain), program = self.domains[depth], self.compiler.program
        is_innermost = depth + 1 == len(self.domains)
        for value in domain(state):
            state[variable] = value
            program.steps -= 1
            if program.steps < 0:
                raise StepLimitExceeded
            if is_innermost:
                yield state
            else:
                yield from self.bind_instances(state, depth + 1)

    def compile_container_domain(self, container: Node) -> Domain:
        code = self.compiler.compile_node(container)
        return lambda state: items if type(items := code(state)) is range else list_elements(items)

    def compile_integer_domain(self, lower_bounds: list[Node], upper_bounds: list[Node], type_name: str) -> Domain:
        minimum, maximum = self.compiler.get_bounds(type_name) or (0 if type_name == "nat" else -(2**128), 2**128)
        lower_codes = [self.compiler.compile_integer(bound) for bound in lower_bounds]
        upper_codes = [self.compiler.compile_integer(bound) for bound in upper_bounds]

        def enumerate_integers(state: State) -> Iterable[int]:
            low, high = minimum, maximum
            try:
                for bound in lower_codes:
                    low = max(low, bound(state))
                for bound in upper_codes:
                    high = min(high, bound(state))
            except StepLimitExceeded:
                raise
            except Undefined:  # an earlier conjunct of the guard is false, or the body raises this again
                pass
            if low > minimum - (low == 0) and high < maximum:
                if self.compiler.program.has_model and high - low > LIMITS.max_enumerated_range:
                    self.is_incomplete = self.is_truncated = True
                    return [*range(low, low + LIMITS.range_end_width), *range(high, high - LIMITS.range_end_width, -1)]
                return range(low, high + 1)
            self.is_incomplete |= type_name not in MACHINE_BOUNDS  # `minimum` and `maximum` are arbitrary
            return range(low, high + 1) if high - low < 256 else self._sample_integers(state, low, high)

        return enumerate_integers

    def _sample_integers(self, state: State, low: int, high: int) -> Iterable[int]:
        values = tuple(state.values())
        integers = {*find_integers(values), *(len(value) for value in values if type(value) is tuple)}
        magnitude = max(map(abs, integers), default=0) + 2
        self.is_incomplete = True
        self.is_truncated |= magnitude > LIMITS.quantifier_magnitude
        magnitude = min(magnitude, LIMITS.quantifier_magnitude)
        return sorted(value for value in {*range(-magnitude, magnitude + 1), *integers} if low <= value <= high)


def _get_type_path(compiler: Compiler, type_: Node) -> str:
    """Return the `type_path` of the values of a datatype or a bounded type parameter, or the empty string."""
    if type_.text in compiler.function.generic_names:
        return TYPE_PARAMETER if compiler.names.find_bound_functions(type_) else ""
    datatype = compiler.names.resolve_datatype(type_.text)
    return datatype.type_path if datatype else ""


def _find_values(type_path: str, state: State) -> Iterable[Value]:
    """Return the values of one datatype that occur in `state`, in place of all its values."""
    return dict.fromkeys(data for data in find_data_values(tuple(state.values())) if data.type_path == type_path)


def compile_instances(compiler: Compiler, node: Node) -> InstanceEnumerator:
    quantifier, program = Quantifier(node), compiler.program
    parameters = [Parameter(parameter) for parameter in quantifier.parameter_list.children]
    if not parameters or any(len(get_bound_names(parameter.pattern)) != 1 for parameter in parameters):
        raise Unsupported("a quantifier over a pattern")
    types = {
        get_bound_names(parameter.pattern)[0]: compiler.inferrer.resolve_type(parameter.type_)
        for parameter in parameters
    }
    guards = find_guards(quantifier.body, quantifier.keyword == "forall")
    if any(Cast(cast).type_.text != "int" for guard in guards for cast in guard.find("cast")):
        program.reject_if_exact("a bound on a cast, which may truncate")
    if any(
        get_callee_name(call) in ("ensures", "call_ensures")
        for guard in guards
        for call in guard.find("call", "method")
    ):
        raise Unsupported("a quantifier over the results of a closure")
    if program.has_model:  # a predicate such as `is_window(s, start, length)` often holds the bounds
        bodies = (extract_block_value(body) or body for body in map(partial(unfold_call, compiler), guards))
        guards = [*guards, *(part for body in bodies if body for part in split_conjuncts(body))]
    inequalities, enumerator = list(find_inequalities(guards)), InstanceEnumerator(compiler, [])
    while types:
        unbound = frozenset(types)
        finders = [BoundFinder(inequalities, unbound, is_upper) for is_upper in (False, True)]
        bounds = {name: [finder.find_bounds(name) for finder in finders] for name in types}
        variable = next((name for name in types if all(bounds[name])), next(iter(types)))
        type_, (lower_bounds, upper_bounds) = types.pop(variable), bounds[variable]
        if not upper_bounds:
            upper_bounds = BoundFinder(inequalities, unbound, True, assumes_positive=True).find_bounds(variable)
            enumerator.is_incomplete |= bool(upper_bounds)
        if container := find_container(variable, guards, unbound):
            domain = enumerator.compile_container_domain(container)
        elif type_.text == "bool":
            domain = enumerator.compile_container_domain(Node("array", "", (Node("lit", "false"), Node("lit", "true"))))
        elif program.has_model and (type_path := _get_type_path(compiler, strip_type(type_))):
            domain = partial(_find_values, type_path)
        elif strip_type(type_).children or compiler.names.resolve_datatype(strip_type(type_).text):
            raise Unsupported("a quantifier over compound values")
        else:
            if type_.text not in ("int", "nat", *MACHINE_BOUNDS) or type_.text == "char":
                program.reject_if_exact("a quantifier over a type that is not an integer type")
            domain = enumerator.compile_integer_domain(lower_bounds, upper_bounds, type_.text)
        enumerator.domains.append((variable, domain))
    return enumerator


def compile_quantifier(compiler: Compiler, node: Node) -> Code:
    quantifier, enumerator, program = Quantifier(node), compile_instances(compiler, node), compiler.program
    body, variables = compiler.compile_node(quantifier.body), get_bound_names(quantifier.parameter_list)
    is_universal = quantifier.keyword == "forall"

    def evaluate_if_defined(state: State) -> Value:
        try:
            return body(state)
        except StepLimitExceeded:
            raise
        except Undefined:
            enumerator.is_incomplete = True
            return is_universal

    test = body if is_universal and is_guarded(node) else evaluate_if_defined

    def evaluate_forall(state: State) -> bool:
        if not all(map(test, enumerator.bind_instances(state.copy()))):
            return False
        program.is_approximate |= enumerator.is_incomplete
        return True

    def find_witness(state: State) -> State | None:
        enumerator.is_truncated = False
        if (witness := next(filter(test, enumerator.bind_instances(state.copy())), None)) is not None:
            return witness
        program.is_approximate |= enumerator.is_incomplete
        if enumerator.is_truncated:
            raise StepLimitExceeded
        return None

    def evaluate_choose(state: State) -> Value:
        program.reject_if_exact("`choose`, which may pick any witness")
        if (witness := find_witness(state)) is None:
            raise Undefined
        return witness[variables[0]] if len(variables) == 1 else make_tuple(*(witness[name] for name in variables))

    if quantifier.keyword == "exists":
        return lambda state: find_witness(state) is not None
    return evaluate_forall if is_universal else evaluate_choose
