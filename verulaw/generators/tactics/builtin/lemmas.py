"""Calls of the crate's lemmas and vstd's, with arguments found by matching."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from math import inf

from verulaw.generators.tactics.context import TacticContext, is_pure_lemma
from verulaw.generators.tactics.instantiation import Pattern, Schema, declare_variables, extract_patterns
from verulaw.generators.tactics.lemma_calls import apply_lemma, get_uninferable_generics, is_callable
from verulaw.generators.tactics.matching import get_head, get_variables
from verulaw.generators.tactics.premises import is_nonlinear
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value, simplify_sums
from verulaw.logic.formulas import fold_constants, get_conjuncts, split_clauses
from verulaw.logic.terms import (
    APPLICATIONS,
    MULTIPLICATIVE,
    build_if,
    get_arguments,
    get_branches,
    get_callee_path,
    is_binary,
    strip_casts,
)
from verulaw.semantics import types
from verulaw.semantics.premise_selection import get_default_lemmas, select_lemmas
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.semantics.vstd import collect_symbols, load_index
from verulaw.syntax import Function, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import make_name, strip_grouping, substitute_names

DEFINING_LEMMA_BONUS = 9
CLOSED_CALL_BONUS = 6.0
REWRITE_BONUS = 1.5
MET_BOUNDS_SCORE = 1.5
UNKNOWN_FUNCTION_PENALTY = 3.0  # for a comparison among the preconditions about a function that no fact has
DEGENERATE_BOUND_PENALTY = 3.0  # for arguments that meet a bound only if its two sides are equal
_DEFINING_SUFFIX = "_ensures"  # vstd specifies the result of `f` in the lemma `f_ensures`
_COMMON_SYMBOLS = frozenset({"len", "contains", "contains_key", "dom"})


@register_tactic("lemma call", Stage.CHAIN, 10, runs_on_split_goal=True)
def call_crate_lemmas(state: TacticState) -> None:
    if state.generation > 1 + state.effort:
        return
    lemmas = [lemma for lemma in state.shared.lemmas if lemma.parameters]
    is_small_crate = len(lemmas) <= LIMITS.small_crate_lemma_count
    if not is_small_crate and state.effort < 2:
        lemmas = [lemma for lemma in lemmas if _has_known_conclusion(state, lemma)]
    min_score = (LIMITS.min_small_crate_lemma_score if is_small_crate else LIMITS.min_lemma_score)[state.effort]
    call_count = state.scale_limit(LIMITS.crate_lemma_call_count)
    _emit_best_calls(state, lemmas, is_small_crate, min_score, call_count, LIMITS.calls_per_lemma[state.effort])


def _has_known_conclusion(state: TacticState, lemma: Function) -> bool:
    """Return False if each conclusion of `lemma` is about the value of a function that no fact has."""
    return any(heads <= state.facts.keys_by_head.keys() for heads in _list_conclusion_heads(state.shared, lemma))


@lru_cache(maxsize=1024)
def _list_conclusion_heads(shared: TacticContext, lemma: Function) -> list[set[tuple[str, str]]]:
    """Return, for each conclusion, the crate's functions that it applies. A predicate may unfold to known ones."""
    ensures = split_clauses(_instantiate_clauses(shared, lemma, shared.symbol_table.get_contract(lemma).ensures))
    calls = ([*shared.canonicaliser.get_key(clause).find(*APPLICATIONS)] for clause in ensures)
    return [
        {get_head(key) for key in keys if any(f.result_type != types.BOOL for f in _find_own_callees(shared, key))}
        for keys in calls
    ]


@register_tactic("rewrite", Stage.CHAIN, 8, runs_on_split_goal=True)
def rewrite_constant_calls(state: TacticState) -> None:
    """Evaluate calls on constants, with the crate's lemmas of the form `f(x, y) == value` as rewrite rules."""
    calls = [] if state.generation else list(filter(_is_constant_call, state.facts.iter_terms(goal_only=True)))
    for call in islice(calls, LIMITS.rewrite_step_count):
        for lemma, value in _find_rewrite_rules(state, call):
            terms = tuple(map(strip_casts, get_arguments(call)))
            if state.mark_visited((lemma, terms)):
                state.run_inference(partial(apply_lemma, lemma=lemma, terms=terms))
                instance = state.elaborator.instantiate_erased(lemma, value, terms).rewrite(_fold_root)
                calls += [inner for inner in instance.find("call") if _is_constant_call(inner) and inner not in calls]


def _is_constant_call(term: Node) -> bool:
    arguments = get_arguments(term) if get_callee_path(term) else ()
    return bool(arguments) and all(get_integer_value(strip_casts(argument)) is not None for argument in arguments)


def _find_rewrite_rules(state: TacticState, call: Node) -> Iterator[tuple[Function, Node]]:
    """Yield each lemma that equates the function of `call`, applied to the lemma's parameters, with a value."""
    function, symbol_table = state.elaborator.resolve_callee(call, state.scope), state.shared.symbol_table
    for lemma in state.shared.lemmas if function else ():
        parameters = tuple(map(make_name, get_parameter_names(lemma)))
        for clause in map(strip_grouping, lemma.get_clauses("ensures")):
            match clause.rewrite(lambda node: node.last_child if node.kind in ("trigger", "attributed") else node):
                case Node("binary", "==", (Node("call", _, (callee, *arguments)), value)) if (
                    tuple(arguments) == parameters and symbol_table.resolve_function(callee.text, lemma) is function
                ):
                    yield lemma, value


def _fold_root(term: Node) -> Node:
    if term.kind == "if":
        return build_if(*get_branches(term))
    return simplify_sums(term) if is_binary(term, "+", "-", "*") else fold_constants(term)


@register_tactic("vstd lemma", Stage.CHAIN, 30, runs_on_split_goal=True)
def call_vstd_lemmas(state: TacticState) -> None:
    if state.generation > min(state.effort, 1) or state.is_abstract:
        return
    facts = state.facts
    heads = {get_last_segment(text) or text for kind, text in facts.keys_by_head if kind in (*APPLICATIONS, "binary")}
    goal_terms = facts.iter_terms(goal_only=True)
    if not any(is_nonlinear(state, term) or (state.effort and term.text in ("%", "/")) for term in goal_terms):
        heads.difference_update(MULTIPLICATIVE)
    lemmas = _select_vstd_lemmas(state.shared, frozenset(heads), state.effort)
    for lemma in lemmas:
        is_nullary = not lemma.parameters and not lemma.generics.children and not lemma.owner
        is_safe = "auto" not in lemma.name or lemma.module[1] == "bytes"  # `_auto` lemmas add costly quantifiers
        if (
            is_nullary
            and is_safe
            and collect_symbols(lemma.clauses) & heads - _COMMON_SYMBOLS
            and state.mark_visited(lemma)
        ):
            state.run_inference(partial(apply_lemma, lemma=lemma, terms=()))
    call_count = state.scale_limit(LIMITS.vstd_lemma_call_count)
    _emit_best_calls(
        state, [lemma for lemma in lemmas if lemma.parameters], False, LIMITS.min_vstd_lemma_score, call_count, 2
    )


@lru_cache(maxsize=256)
def _select_vstd_lemmas(shared: TacticContext, heads: frozenset[str], effort: int) -> list[Function]:
    """Return the lemmas with at most `effort` symbols beyond `heads`, and those that define a function of `heads`."""
    symbol_table = shared.symbol_table
    defining_names = {head + _DEFINING_SUFFIX for head in heads}
    near = select_lemmas(symbol_table, heads, shared.function, effort)
    defining = (lemma for name in sorted(defining_names) for lemma in symbol_table.find_vstd_functions(name))
    shadowed = {head for head in heads if any(not function.owner for function in symbol_table.find_own_functions(head))}
    defaults = get_default_lemmas(load_index(symbol_table.vstd_directory))
    return [
        lemma
        for lemma in dict.fromkeys([*near, *(lemma for lemma in defining if lemma.name not in defaults)])
        if lemma.in_vstd and is_pure_lemma(lemma) and shadowed.isdisjoint(collect_symbols(lemma.clauses))
    ]


def _emit_best_calls(
    state: TacticState, lemmas: list[Function], by_type: bool, min_score: float, call_count: int, calls_per_lemma: int
) -> None:
    ranked: list[tuple[float, Function, tuple[Node, ...]]] = []
    for lemma in lemmas:
        schema = _build_schema(state.shared, lemma, lemma.in_vstd and state.effort < 2)
        rescored = (
            (score + _score_bounds(state, lemma, terms), terms)
            for score, terms in state.instantiator.find_arguments(schema, by_type=by_type)[: LIMITS.rescored_call_count]
            if score + MET_BOUNDS_SCORE >= min_score and not state.is_visited((lemma, terms))
            if not state.starts_matching_loop(lemma, terms)
            if not _is_linear_instance(lemma, terms) and is_callable(state, lemma, terms)
        )
        options = sorted((option for option in rescored if option[0] >= min_score), key=lambda option: -option[0])
        bonus = DEFINING_LEMMA_BONUS if lemma.name.endswith(_DEFINING_SUFFIX) else 0
        ranked += [
            (score - rank + bonus, lemma, terms) for rank, (score, terms) in enumerate(options[:calls_per_lemma])
        ]
    for _, lemma, terms in sorted(ranked, key=lambda entry: -entry[0])[:call_count]:
        state.mark_visited((lemma, terms))
        generics = {variable: types.make_type(variable) for variable in get_uninferable_generics(lemma)}
        state.run_inference(partial(apply_lemma, lemma=lemma, terms=terms, generics=generics))


def _score_bounds(state: TacticState, lemma: Function, terms: Sequence[Node]) -> float:
    """Return a score for how certain it is that `terms` meet the comparisons among the preconditions of `lemma`."""
    values = {f"?{index}": state.facts.get_key(term) for index, term in enumerate(terms)}
    comparisons = _list_comparisons(state.shared, lemma)
    calls = (term for key in comparisons for term in key.find(*APPLICATIONS) if _find_own_callees(state.shared, term))
    if any(get_head(call) not in state.facts.keys_by_head for call in calls):
        return -UNKNOWN_FUNCTION_PENALTY
    bounds = [substitute_names(key, values) for key in comparisons if key.text != "=="]
    unmet = [bound for bound in bounds if not state.inequalities.is_implied(bound)]
    if any(map(state.inequalities.is_contradicted, unmet)):
        return -inf
    if any(state.inequalities.is_contradicted(bound, is_strictly=False) for bound in unmet):
        return -DEGENERATE_BOUND_PENALTY
    return MET_BOUNDS_SCORE if len(bounds) > 1 and not unmet and not lemma.in_vstd else 0


@lru_cache(maxsize=1024)
def _list_comparisons(shared: TacticContext, lemma: Function) -> list[Node]:
    requires = _instantiate_clauses(shared, lemma, shared.symbol_table.get_contract(lemma).requires)
    keys = (shared.canonicaliser.get_key(part) for clause in filter(None, requires) for part in get_conjuncts(clause))
    return [key for key in keys if is_binary(key, "<", "<=", "==")]


def _declare_parameters(shared: TacticContext, lemma: Function) -> dict[str, Node]:
    return declare_variables(shared.elaborator.get_parameter_type(parameter, lemma) for parameter in lemma.parameters)


def _instantiate_clauses(shared: TacticContext, lemma: Function, clauses: Iterable[Node]) -> list[Node | None]:
    variables = _declare_parameters(shared, lemma)
    return [shared.elaborator.instantiate_clause(lemma, c, [*map(make_name, variables)], variables) for c in clauses]


@lru_cache(maxsize=1024)
def _build_schema(shared: TacticContext, lemma: Function, is_strict: bool) -> Schema:
    """With `is_strict`, only a whole side of the conclusion is a pattern, since vstd has too many lemmas otherwise."""
    contract, variables = shared.symbol_table.get_contract(lemma), _declare_parameters(shared, lemma)

    def get_patterns(clauses: Iterable[Node], is_positive: bool) -> list[Pattern]:
        instances = _instantiate_clauses(shared, lemma, clauses)
        patterns = extract_patterns(shared, instances, is_positive, variables, 0 if lemma.in_vstd else 1)
        return [pattern for pattern in patterns if not lemma.in_vstd or _is_selective(pattern.key)]

    patterns = get_patterns(contract.ensures, True)
    if not lemma.in_vstd:
        sides = {side for p in patterns if p.polarity and is_binary(p.key, "==") for side in p.key.children}
        patterns = [replace(p, bonus=_get_bonus(shared, p.key, sides)) if p.polarity is None else p for p in patterns]
    if not is_strict or not variables.keys() <= frozenset().union(*(get_variables(p.key) for p in patterns)):
        requires = (c for c in contract.requires if not lemma.in_vstd or c.kind not in ("binary", "chain"))
        patterns += get_patterns(requires, False)
    if is_strict:
        nested = {node for p in patterns if p.polarity is None for child in p.key.children for node in child.walk()}
        patterns = [pattern for pattern in patterns if pattern.key not in nested]
    return Schema(tuple(variables.values()), tuple(dict.fromkeys(patterns)), tuple(lemma.generic_names), not is_strict)


def _get_bonus(shared: TacticContext, key: Node, equation_sides: Container[Node]) -> float:
    """Favour a call that the target cannot unfold, which only lemmas describe, and a term that the lemma rewrites."""
    functions = _find_own_callees(shared, key)
    if functions and not any(shared.symbol_table.can_unfold(function, shared.function) for function in functions):
        return CLOSED_CALL_BONUS
    return REWRITE_BONUS if key in equation_sides and any(child.children for child in key.children) else 0


def _find_own_callees(shared: TacticContext, key: Node) -> Sequence[Function]:
    return shared.symbol_table.find_own_functions(get_head(key)[1]) if key.kind in APPLICATIONS else []


def _is_selective(pattern: Node) -> bool:
    """Return whether `pattern` has more than lengths, elements and membership, which most collection lemmas mention."""
    return not collect_symbols(pattern) <= _COMMON_SYMBOLS or any(node.text == "+" for node in pattern.walk())


def _is_linear_instance(lemma: Function, terms: tuple[Node, ...]) -> bool:
    """Return whether `lemma` is one of vstd's arithmetic lemmas and the solver does not need it for `terms`."""
    if not lemma.in_vstd or lemma.module[1] != "arithmetic":
        return False
    return len(set(terms)) < len(terms) - 1 or (lemma.module[-1] == "mul" and any(term.kind == "lit" for term in terms))
