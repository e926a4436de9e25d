"""The effects of calls that borrow mutably or may fail, on erased terms of the state before the call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from verulaw.analysis.call_contracts import instantiate_postconditions
from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.partial_evaluation import reduce_reads, resolve_branches
from verulaw.logic.formulas import FALSE, get_conjuncts, is_equation, split_implication
from verulaw.semantics import types
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.terms import build_term, make_name, replace_terms, substitute_names

_POP_LAST = ("$0.drop_last()", "if $0.len() > 0 { Some($0[$0.len() - 1]) } else { None }")
_MAP_ENTRY = "if $0.contains_key($1) { Some($0[$1]) } else { None }"
STD_EFFECTS: Mapping[tuple[str, str, int], tuple[str, str]] = {
    ("Seq", "push", 1): ("$0.push($1)", ""),
    ("Seq", "push_back", 1): ("$0.push($1)", ""),
    ("Seq", "push_front", 1): ("$0.insert(0, $1)", ""),
    ("Seq", "set", 2): ("$0.update($1, $2)", ""),
    ("Seq", "pop", 0): _POP_LAST,
    ("Seq", "pop_back", 0): _POP_LAST,
    ("Seq", "pop_front", 0): ("$0.drop_first()", "if $0.len() > 0 { Some($0[0]) } else { None }"),
    ("Seq", "swap", 2): ("$0.update($1, $0[$2]).update($2, $0[$1])", ""),
    ("Seq", "insert", 2): ("$0.insert($1, $2)", ""),
    ("Seq", "remove", 1): ("$0.remove($1)", "$0[$1]"),
    ("Seq", "swap_remove", 1): ("$0.update($1, $0[$0.len() - 1]).drop_last()", "$0[$1]"),
    ("Seq", "truncate", 1): ("$0.take($1)", ""),
    ("Seq", "append", 1): ("$0 + $1", ""),
    ("Seq", "extend_from_slice", 1): ("$0 + $1", ""),
    ("Set", "insert", 1): ("$0.insert($1)", "!$0.contains($1)"),
    ("Set", "remove", 1): ("$0.remove($1)", "$0.contains($1)"),
    ("Map", "insert", 2): ("$0.insert($1, $2)", _MAP_ENTRY),
    ("Map", "remove", 1): ("$0.remove($1)", _MAP_ENTRY),
    ("Option", "take", 0): ("None", "$0"),
}
"""Maps the receiver's view type, the method and its argument count to the new view of `$0` and to the result."""

_RESULT, _PAYLOAD = make_name("_returned"), make_name("_payload")
_RESULT_CASES = {"Option": ("Some($0)", "None"), "Result": ("Ok($0)", "Err($0)")}


@dataclass(frozen=True)
class CallOutcome:
    """One case of a callee's contract."""

    conditions: tuple[Node, ...]
    observations: Mapping[Node, Node]  # the new value of terms such as `queue@`, for the borrowed places
    result: Node


def get_result_cases(context: FunctionContext, function: Function) -> tuple[str, ...]:
    """Return templates for the variants of the result of `function` if it is an `Option` or a `Result`."""
    type_ = context.elaborator.get_result_type(function)
    return _RESULT_CASES.get(types.get_type_name(type_), ())


def summarise_call(
    context: FunctionContext, function: Function, arguments: Sequence[Node], borrowed: Sequence[Node], unknown: Node
) -> Iterator[CallOutcome]:
    """Yield an outcome for each variant of the result. `unknown` stands for a value that the contract leaves open."""
    postconditions = instantiate_postconditions(context, function, arguments, _RESULT)
    initial_values = {build_term("old($0)", place): place for place in borrowed}

    def reads_final_state(term: Node) -> bool:
        masked = replace_terms(term, dict.fromkeys(initial_values, NONE))
        return not {*borrowed, _PAYLOAD}.isdisjoint(masked.walk())

    for template in get_result_cases(context, function) or ("$0",):
        result = build_term(template, _PAYLOAD)
        instances = (substitute_names(clause, {_RESULT.text: result}) for clause in postconditions)
        facts = [fact for clause in instances for fact in _split_facts(resolve_branches(reduce_reads(clause)))]
        if FALSE in facts:
            continue
        definitions: dict[Node, Node] = {}
        for equation in filter(is_equation, facts):
            for term, value in permutations(equation.children):
                is_observer = term.kind in ("name", "view", "field", "method", "call") and reads_final_state(term)
                if is_observer and not reads_final_state(value):
                    definitions.setdefault(term, replace_terms(value, initial_values))
        payload = definitions.pop(_PAYLOAD, unknown)
        yield CallOutcome(
            tuple(replace_terms(fact, initial_values) for fact in facts if not reads_final_state(fact)),
            {term: value for term, value in definitions.items() if _PAYLOAD not in term.walk()},
            build_term(template, payload),
        )


def _split_facts(formula: Node) -> Iterator[Node]:
    """Yield the conjuncts of `formula`. An implication that defines the payload counts as the case that applies."""
    for conjunct in get_conjuncts(formula):
        premises, conclusion = split_implication(conjunct)
        parts = get_conjuncts(conclusion)
        if premises and any(is_equation(part) and _PAYLOAD in part.children for part in parts):
            yield from (*premises, *parts)
        else:
            yield conjunct
