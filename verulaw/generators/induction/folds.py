"""Functions that fold a sequence into a state that is also a parameter, such as interpreters and log replays."""

from dataclasses import dataclass

from verulaw.generators.induction.recursion import RecursiveSpec
from verulaw.generators.induction.schemes import find_recursive_calls
from verulaw.logic.formulas import TRUE, build_conjunction
from verulaw.logic.sequences import Slice
from verulaw.logic.terms import build_if, get_arguments, get_branches, get_callee_path
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_number, replace_terms, substitute_names
from verulaw.syntax.views import FieldInit


@dataclass(frozen=True)
class Fold:
    """`spec` is `if variable.len() == 0 { base } else { step }`, and `step` consumes one element.

    `base` is the state, possibly in a tuple, a struct, `Some` or `Ok`. Any other result of `step` is a failure.
    """

    spec: RecursiveSpec
    variable: str
    base: Node
    step: Node
    state_names: frozenset[str]

    @staticmethod
    def from_spec(spec: RecursiveSpec, variable: str) -> "Fold | None":
        if spec.body.kind != "if" or variable not in spec.scheme.changed:
            return None
        test, base, step = get_branches(spec.body)
        if test in (build_term("$0.len() > 0", variable), build_term("$0.len() != 0", variable)):
            base, step = step, base
        elif test != build_term("$0.len() == 0", variable):
            return None
        calls = {call for _, call in find_recursive_calls(step, spec.function.name)}
        names = frozenset(_match_state(base, spec.call, []).keys() & spec.parameters.keys()) - {variable}
        fold, changed = Fold(spec, variable, base, step, names), spec.scheme.changed - {variable}
        if not changed:  # the state is read only by the base case
            is_fold = names.isdisjoint(get_free_names(replace_terms(step, dict.fromkeys(calls, TRUE))))
            return fold if names and is_fold and spec.find_slices(variable, is_prefix=True) else None
        suffixes = [Slice.from_term(term) for term in spec.find_slices(variable, is_prefix=False)]
        is_fold = (
            changed <= names
            and calls <= {*_find_results(step)}
            and variable not in get_free_names(fold.build_step(TRUE))
        )
        return fold if is_fold and suffixes and all(s and s.start == make_number(1) for s in suffixes) else None

    @property
    def is_tail_recursive(self) -> bool:
        return len(self.spec.scheme.changed) > 1

    def build_step(self, element: Node) -> Node:
        """For a tail recursion, return the result for the sequence that has only `element`."""
        calls = (call for _, call in find_recursive_calls(self.step, self.spec.function.name))
        results = {
            call: substitute_names(self.base, dict(zip(self.spec.parameters, get_arguments(call), strict=True)))
            for call in calls
        }
        reads = (build_term(template, self.variable) for template in ("$0[0]", "$0.first()"))
        return replace_terms(replace_terms(self.step, results), dict.fromkeys(reads, element))

    def continue_from(self, result: Node, term: Node) -> Node:
        """Return `term` in the state that `result` holds, or `result` if that is a failure."""
        tests: list[Node] = []
        state = {v: part for v, part in _match_state(self.base, result, tests).items() if v in self.state_names}
        return build_if(build_conjunction(tests), substitute_names(term, state), result)


def _match_state(pattern: Node, value: Node, tests: list[Node]) -> dict[str, Node]:
    """Return the part of `value` for each name in the constructor term `pattern`. `tests` gains its variant tests."""
    if pattern.kind == "name":
        return {pattern.text: value}
    parts: list[tuple[Node, Node]] = []
    if (variant := get_callee_path(pattern)) in ("Some", "Ok"):
        tests.append(Node("is", f"is {variant}", (value,)))
        parts = [(pattern.last_child, Node("arrow", f"{variant}_0", (value,)))]
    elif pattern.kind == "tuple":
        parts = [(part, Node("field", str(index), (value,))) for index, part in enumerate(pattern.children)]
    elif pattern.kind == "struct":
        parts = [(field.value, Node("field", field.name, (value,))) for field in map(FieldInit, pattern.children)]
    return {name: part for pair in parts for name, part in _match_state(*pair, tests).items()}


def _find_results(term: Node) -> list[Node]:
    return (
        [result for branch in get_branches(term)[1:] for result in _find_results(branch)]
        if term.kind == "if"
        else [term]
    )
