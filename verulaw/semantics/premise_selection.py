"""Relevance ranking of lemmas, by the Meng-Paulson filter and by nearest neighbours among existing proofs (MaSh)."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import cache, lru_cache
from heapq import nlargest
from math import log, log1p
from typing import TypeVar

from verulaw.limits import LIMITS
from verulaw.semantics import types
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.vstd import ProofSummary, VstdIndex, collect_symbols, load_index, summarise_proofs
from verulaw.syntax import Function, Node
from verulaw.syntax.attributes import read_attributes
from verulaw.syntax.paths import get_last_segment

Premise = TypeVar("Premise", bound=Hashable)
_CRATE_LEMMA_FACTOR = 4  # a lemma of the crate was written for goals like its own
_UNUSED_TYPE_FACTOR = 0.1
_VOTE_FACTOR = 1.0
_DISTANCE_FACTOR = 0.7
_UNSELECTIVE_SYMBOLS = frozenset({"old", "final", "index"})
_DEFAULT_GROUP = "group_vstd_default"
_OBSERVERS = ("len", "contains", "contains_key", "count", "dom", "empty")  # in any lemma about a collection
_AXIOM_MODULES = ("seq", "set", "map")
_COLLECTION_TYPES = frozenset({"Set", "ISet", "Map", "IMap", "Multiset"})


def score_premises(goal: Collection[str], premises: Mapping[Premise, frozenset[str]]) -> dict[Premise, float]:
    """Return the relevance of each premise that shares a symbol with `goal`.

    The score is the weight of the shared symbols, times their fraction of the weight of all the premise's symbols.
    If `goal` is a mapping, it gives a factor for the weight of each symbol.
    """
    counts = Counter(symbol for mentioned in premises.values() for symbol in mentioned)
    weights = {symbol: log(1 + len(premises) / count) for symbol, count in counts.items()}
    factors, scores = goal if isinstance(goal, Mapping) else {}, {}
    for premise, mentioned in premises.items():
        if shared := sorted(mentioned.intersection(goal)):  # sorted, as floating-point addition depends on the order
            shared_weight = sum(weights[symbol] * factors.get(symbol, 1) for symbol in shared)
            scores[premise] = shared_weight**2 / (shared_weight + len(mentioned) - len(shared))
    return scores


def collect_goal_symbols(symbol_table: SymbolTable, function: Function) -> dict[str, float]:
    """Return the symbols of `function`, and those that they reach through definitions and callees' contracts.

    The weight of a symbol falls with its distance, as in the iterations of the Meng-Paulson filter.
    """
    contract, weights, weight = symbol_table.get_contract(function), dict[str, float](), 1.0
    formulas = [*contract.requires, *contract.ensures, function.body]
    for _ in range(LIMITS.premise_symbol_distance):
        symbols = frozenset().union(*map(collect_symbols_and_views, formulas)) - weights.keys() - _UNSELECTIVE_SYMBOLS
        weights |= dict.fromkeys(sorted(symbols), weight)
        callees = (callee for symbol in symbols for callee in symbol_table.find_own_functions(symbol))
        formulas = [callee.body if callee.mode == "spec" else callee.clauses for callee in callees]
        weight *= _DISTANCE_FACTOR
    return weights


def rank_lemmas(
    symbol_table: SymbolTable, lemmas: Iterable[Function], goal: Collection[str], user: Function
) -> list[Function]:
    """Return those of `lemmas` that are related to the symbols `goal`, the most relevant first.

    A lemma is related if its contract shares a symbol with `goal`, or if the proof of a similar contract uses it.
    """
    shadowed = {
        symbol for symbol in goal if any(not function.owner for function in symbol_table.find_own_functions(symbol))
    }
    premises = {}
    for lemma in lemmas:
        contract = symbol_table.get_contract(lemma)
        clauses = contract.ensures if lemma.in_vstd else (*contract.requires, *contract.ensures)
        mentioned = frozenset().union(*map(collect_symbols, clauses))
        premises[lemma] = frozenset(f"vstd::{s}" if lemma.in_vstd and s in shadowed else s for s in mentioned)
    scores, votes = score_premises(goal, premises), _count_votes(symbol_table, goal)
    related = (user, *(function for symbol in goal for function in symbol_table.find_own_functions(symbol)))
    unused_types = _COLLECTION_TYPES.difference(*map(_get_type_names, related))
    for lemma in premises:
        score = scores.get(lemma, 0) + _VOTE_FACTOR * log1p(votes[lemma.name])
        if not lemma.in_vstd:
            scores[lemma] = _CRATE_LEMMA_FACTOR * score
        else:
            scores[lemma] = score * (1 if unused_types.isdisjoint(_get_type_names(lemma)) else _UNUSED_TYPE_FACTOR)
    return sorted(filter(scores.__getitem__, premises), key=lambda lemma: -scores[lemma])


def select_lemmas(
    symbol_table: SymbolTable, goal: Collection[str], user: Function, max_unknown_symbols: int | None = None
) -> list[Function]:
    """Return the lemmas of the crate and of vstd for the symbols `goal` that `user` can call, best first.

    A trait's declaration represents its implementations. The conclusion of a lemma of vstd may have at most
    `max_unknown_symbols` that are not in `goal`.
    """
    index = load_index(symbol_table.vstd_directory)
    own = (function for function in symbol_table.functions if function.mode == "proof" and not function.trait)
    standard = (
        lemma
        for name in _find_related_names(index, goal, max_unknown_symbols)
        for lemma in index.get_functions(name)
        if lemma.mode == "proof" and not _is_redundant(index, lemma)
    )
    lemmas = (lemma for lemma in (*own, *standard) if lemma is not user and symbol_table.can_call(lemma, user))
    return rank_lemmas(symbol_table, (lemma for lemma in lemmas if not _is_deprecated(lemma)), goal, user)


def select_groups(symbol_table: SymbolTable, goal: Collection[str], type_names: Collection[str]) -> list[str]:
    """Return the paths of vstd's optional broadcast groups about `type_names`, by their relevance to `goal`."""
    index = load_index(symbol_table.vstd_directory)
    optional = set(_find_related_names(index, {*goal, *_OBSERVERS}, 0)) - get_default_lemmas(index)
    scores = score_premises(goal, {name: index.lemmas[name] for name in optional})
    totals = defaultdict[str, float](float)
    for path, members in index.groups.items():
        for lemma in (lemma for name in sorted(members & scores.keys()) for lemma in index.get_functions(name)):
            lemma_types = _get_type_names(lemma) & {"Seq", *_COLLECTION_TYPES}
            is_member = path.rpartition("::")[0] == "::".join(lemma.module) and not _is_deprecated(lemma)
            if is_member and lemma_types and lemma_types.issubset(type_names):
                totals[path] += scores[lemma.name]
    nested = frozenset().union(*map(index.groups.__getitem__, totals))
    return sorted((path for path in totals if get_last_segment(path) not in nested), key=lambda path: -totals[path])


def _find_related_names(index: VstdIndex, goal: Collection[str], max_unknown_symbols: int | None) -> list[str]:
    return [
        name
        for name, symbols in index.lemmas.items()
        if not symbols.isdisjoint(goal)
        if max_unknown_symbols is None or len(symbols.difference(goal)) <= max_unknown_symbols
    ]


def _is_redundant(index: VstdIndex, lemma: Function) -> bool:
    """Return whether `lemma` is internal to vstd, or whether the solver finds its instances without a call.

    A library lemma with a precondition is kept even if it is broadcast, since a goal often lacks its trigger.
    """
    if "internals" in lemma.module or lemma.name.endswith("_recursive"):
        return True
    if lemma.name in get_default_lemmas(index):
        return not (lemma.module[-1].endswith("_lib") and lemma.get_clauses("requires"))
    return lemma.module[-1] in _AXIOM_MODULES and "broadcast" in lemma.qualifiers


@cache
def get_default_lemmas(index: VstdIndex) -> frozenset[str]:
    """Return the names of the lemmas and groups that vstd broadcasts in every crate."""
    groups = {get_last_segment(path): members for path, members in index.groups.items()}
    names = [_DEFAULT_GROUP]
    for name in names:
        names += sorted(groups.get(name, frozenset()).difference(names))
    return frozenset(names)


def _count_votes(symbol_table: SymbolTable, goal: Collection[str]) -> defaultdict[str, float]:
    """Return, for each lemma's name, the total similarity to `goal` of the nearest contracts whose proofs use it."""
    proofs = _get_own_proofs(symbol_table) + load_index(symbol_table.vstd_directory).proofs
    votes = defaultdict[str, float](float)
    similarity = score_premises(goal, {index: symbols for index, (symbols, _) in enumerate(proofs)})
    for index in nlargest(LIMITS.premise_neighbour_count, similarity, key=similarity.__getitem__):
        _, lemma_names = proofs[index]
        for lemma_name in lemma_names:
            votes[lemma_name] += similarity[index]
    return votes


def list_used_lemmas(symbol_table: SymbolTable) -> list[str]:
    """Return the names of the lemmas that the crate's proofs use, by the number of those proofs."""
    counts = Counter(name for _, lemma_names in _get_own_proofs(symbol_table) for name in sorted(lemma_names))
    return [name for name, _ in counts.most_common()]


@lru_cache(maxsize=4)
def _get_own_proofs(symbol_table: SymbolTable) -> list[ProofSummary]:
    own_names = {function.name for function in symbol_table.functions if function.mode == "proof"}
    return summarise_proofs(symbol_table.functions, own_names | load_index(symbol_table.vstd_directory).lemmas.keys())


def collect_symbols_and_views(formula: Node) -> frozenset[str]:
    return collect_symbols(formula) | {"view"} if formula.find("view") else collect_symbols(formula)


def _is_deprecated(lemma: Function) -> bool:
    return any(attribute.path == "deprecated" for attribute in read_attributes(lemma.node))


def _get_type_names(function: Function) -> set[str]:
    roots = (function.self_type, function.result, *function.parameters)
    written = [node for root in roots for node in root.find("type")]
    return {types.get_type_name(type_) for node in written for type_ in (node, types.get_standard_view_type(node))}
