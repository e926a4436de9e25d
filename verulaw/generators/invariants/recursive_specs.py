"""Calls of recursive spec functions, and the steps that let the solver unfold one and recognise the result."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache

from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import simplify_sums
from verulaw.logic.sequences import Slice, find_slice_identities
from verulaw.semantics.premise_selection import select_lemmas
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.semantics.type_inference import Scope
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import Function, Node, format_node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import build_term, get_free_names, make_name
from verulaw.syntax.views import Call

Elaborate = Callable[[Node], Node | None]


def find_recursive_applications(context: RuleContext, formulas: Iterable[Node], scope: Scope) -> list[Node]:
    """Return the calls of recursive spec functions in `formulas` and in the non-recursive functions that they call."""
    applications: dict[Node, None] = {}
    level = list(formulas)
    for _ in range(LIMITS.goal_unfolding_depth):
        calls = dict.fromkeys(call for term in level for call in term.find("call", "method") if call.text != "len")
        level = []
        for call in calls:
            function = context.elaborator.resolve_callee(call, scope)
            if function and function.mode == "spec" and function.get_clauses("decreases"):
                applications[call] = None
            elif function and not function.in_vstd and (body := context.elaborator.unfold_erased(call, scope)):
                level.append(body)
    return list(applications)


@lru_cache(maxsize=256)
def find_static_parameters(function: Function) -> frozenset[int]:
    """Return the indices of the parameters that every recursive call of `function` passes unchanged."""
    calls = [
        call for call in map(Call, function.body.find("call")) if get_last_segment(call.callee.text) == function.name
    ]
    return frozenset(
        index
        for index, parameter in enumerate(get_parameter_names(function) if calls else ())
        if all(call.arguments[index : index + 1] == (make_name(parameter),) for call in calls)
    )


def ranges_over_static_arguments(context: RuleContext, call: Node, variables: Collection[str], scope: Scope) -> bool:
    """Return whether `call` is recursive and has some of `variables`, only in arguments that its recursion keeps."""
    function, arguments = context.elaborator.find_recursive_definition(call, scope), enumerate(Call(call).arguments)
    indices = {index for index, argument in arguments if not get_free_names(argument).isdisjoint(variables)}
    return bool(function and indices and indices <= find_static_parameters(function))


def has_redundant_slice(context: RuleContext, formula: Node, scope: Scope) -> bool:
    """Return whether `formula` passes a slice for a static parameter, as `sum(s.take(i), i)` does for `sum(s, i)`."""
    if context.contract_has_slices or not any(map(Slice.from_term, formula.find("method"))):
        return False
    return any(
        Slice.from_term(Call(call).arguments[index])
        for call in find_recursive_applications(context, [formula], scope)
        if call.kind == "call" and (function := context.elaborator.resolve_callee(call, scope))
        for index in find_static_parameters(function)
    )


def find_unary_lemmas(context: RuleContext, call: Node, scope: Scope) -> Iterator[Function]:
    """If `call` applies a unary function of vstd, such as the opaque `pow2`, yield the lemmas about it alone."""
    function = context.elaborator.resolve_callee(call, scope)
    if function and function.in_vstd and not function.owner and len(function.parameters) == 1:
        for lemma in select_lemmas(context.symbol_table, {function.name}, context.function):
            symbols = frozenset().union(*map(collect_symbols, lemma.get_clauses("ensures")))
            if lemma.in_vstd and not lemma.owner and symbols <= {function.name, "*"} and len(lemma.parameters) <= 1:
                yield lemma


def format_unfolding_steps(
    context: RuleContext, calls: Iterable[Node], scope: Scope, elaborate: Elaborate
) -> Iterator[str]:
    for call in dict.fromkeys(calls):
        function, body = context.elaborator.resolve_callee(call, scope), context.elaborator.unfold_erased(call, scope)
        if function and body:
            if function.has_attribute("opaque"):
                yield f"reveal({context.get_reveal_path(function)});"
            yield from format_sequence_identities([simplify_sums(body)], elaborate)


def format_sequence_identities(terms: Iterable[Node], elaborate: Elaborate) -> Iterator[str]:
    """Yield assertions that equate the sequence expressions in `terms` with their simplified forms."""
    return format_assertions(
        (build_term("$0 == $1", *pair) for term in terms for pair in find_slice_identities(term)), elaborate
    )


def format_assertions(claims: Iterable[Node], elaborate: Elaborate) -> Iterator[str]:
    return (f"assert({format_node(claim)});" for claim in map(elaborate, dict.fromkeys(claims)) if claim)
