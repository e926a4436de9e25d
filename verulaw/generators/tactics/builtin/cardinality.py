"""Facts about the sizes of sets and multisets."""

from collections.abc import Iterable, Iterator
from itertools import combinations, permutations, product

from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.script import is_placeholder
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.collection_axioms import get_family
from verulaw.logic.terms import APPLICATIONS, is_method_call
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_free_names, make_name, substitute_names
from verulaw.syntax.views import MethodCall

_SIZE_CHANGES = (
    "$0 =~= $1.insert($2) && !$1.contains($2) ==> $0.len() == $1.len() + 1",
    "$0 =~= $1.remove($2) && $1.contains($2) ==> $0.len() == $1.len() - 1",
)
_MULTISET_GROWTH = "$0 =~= $1.insert($2) ==> $0.len() == $1.len() + 1"
_SECOND_MEMBER = "$0.contains($1) && $0.remove($1).contains($2) ==> $0.len() > 1"


@register_tactic("cardinality", Stage.CLOSE, 12)
def relate_cardinalities(state: TacticState) -> None:
    if not state.effort:
        return
    receivers = (MethodCall(t).receiver for t in state.facts.iter_terms() if is_method_call(t, "len", "is_empty"))
    type_of = {receiver: state.get_value_type(receiver) for receiver in receivers}
    collections = [t for t in type_of if get_family(type_of[t]) in ("Set", "Multiset")][: LIMITS.cardinality_set_count]
    sets = [collection for collection in collections if types.get_type_name(type_of[collection]) == "Set"]
    for subset, superset in permutations(sets, 2):
        if type_of[subset] == type_of[superset]:
            _emit_subset_bound(state, subset, superset)
    for a, b in combinations(sets, 2):
        if type_of[a] != type_of[b]:
            continue
        state.emit_vstd_call("set_lib", "lemma_set_intersect_union_lens", a, b)
        for superset in (other for other in sets if other not in (a, b) and type_of[other] == type_of[a]):
            _emit_subset_bound(state, build_term("$0 + $1", a, b), superset)
        _emit_chosen_member(state, build_term("$0.intersect($1)", a, b))
    variables = list(map(make_name, sorted(state.facts.local_names, key=is_placeholder)))
    for collection in collections:
        _emit_chosen_member(state, collection)
        removes_members = collection in collections[: LIMITS.member_removal_set_count]
        members = _select_members(state, collection, variables) if removes_members else []
        for member in members:
            state.emit_assert(build_term("$0.contains($1) ==> $0.remove($1).len() == $0.len() - 1", collection, member))
            _emit_chosen_member(state, build_term("$0.remove($1)", collection, member))
        for member, other in combinations(members, 2):
            state.emit_assert(build_term(_SECOND_MEMBER, collection, member, other))
        if state.facts.term_keys.get(state.facts.get_key(collection)):
            state.emit_assert(
                build_term("$0 =~= $1()", collection, f"{types.get_type_name(type_of[collection])}::empty")
            )


@register_tactic("cardinality step", Stage.CLOSE, 13)
def compare_updated_sets(state: TacticState) -> None:
    """Relate the size of a set that is computed from a state to its size in the state before a transition."""
    terms = list(state.facts.iter_terms())
    receivers = dict.fromkeys(MethodCall(term).receiver for term in terms if is_method_call(term, "len"))
    sets = [term for term in receivers if term.kind in APPLICATIONS and get_family(state.get_value_type(term)) == "Set"]
    updates = [MethodCall(term) for term in terms if is_method_call(term, "insert", "remove")]
    bound = [make_name(variable) for variable in state.scope if variable not in state.shared.context.scopes.parameters]

    def find_updated_members(collection: Node) -> list[Node]:
        keys = [key for update in updates if update.receiver in collection.walk() for key in update.arguments[:1]]
        if is_method_call(collection, "map"):
            keys = [build_term("$0($1)", collection.last_child, key) for key in keys]
        return _select_members(state, collection, keys)

    name_term = state.shared.writer.define_placeholder
    for collection in sets[: LIMITS.cardinality_set_count]:
        after = name_term(collection, "members")
        for member, other in product(find_updated_members(collection), _select_members(state, collection, bound)):
            state.emit_assert(build_term(_SECOND_MEMBER, after, member, other))
        for earlier in _iter_counterparts(state, collection):
            members = find_updated_members(earlier)
            if not members or not state.mark_visited(frozenset([collection, earlier])):
                continue
            before = name_term(earlier, "members_before")
            _emit_chosen_member(state, before)
            state.emit_assert(build_term("$0 =~= $1 ==> $0.len() == $1.len()", after, before))
            for member, template in product(members, _SIZE_CHANGES):
                state.emit_assert(build_term(template, after, before, member))


@register_tactic("multiset step", Stage.CLOSE, 14)
def compare_updated_multisets(state: TacticState) -> None:
    """Relate the sizes of a multiset in two states, if they differ by at most one element."""
    terms = state.facts.iter_terms(goal_only=True)
    receivers = dict.fromkeys(MethodCall(term).receiver for term in terms if is_method_call(term, "len"))
    for current in [term for term in receivers if get_family(state.get_value_type(term)) == "Multiset"][:1]:
        members = _select_members(state, current, [*map(make_name, state.scope), *state.facts.iter_terms()])
        for earlier in _iter_counterparts(state, current):
            state.emit_assert(build_term("$0 =~= $1 ==> $0.len() == $1.len()", current, earlier))
            for (larger, smaller), member in product(permutations((current, earlier)), members):
                state.emit_assert(build_term(_MULTISET_GROWTH, larger, smaller, member))


def _select_members(state: TacticState, collection: Node, terms: Iterable[Node]) -> list[Node]:
    member_types = state.get_value_type(collection).children[:1]
    members = [term for term in dict.fromkeys(terms) if state.get_value_type(term) in member_types]
    return members[: LIMITS.cardinality_member_count]


def _iter_counterparts(state: TacticState, term: Node) -> Iterator[Node]:
    """Yield `term` with a `&mut` variable replaced by its entry value, or a state by another of its type.

    Then yield the terms of the facts that differ from `term` only by insertions and removals.
    """
    for variable in sorted(get_free_names(term) & state.scope.keys()):
        type_ = state.scope[variable]
        others = [make_name(other) for other in state.scope if other != variable and state.scope[other] == type_]
        if types.is_mutable(type_) and "old" not in get_free_names(term):
            others = [build_term("old($0)", variable)]
        if not types.is_integer(type_):
            yield from (substitute_names(term, {variable: other}) for other in others)
    get_key = state.facts.get_key
    skeleton = get_key(term).rewrite(_strip_update)
    others = [
        other
        for other in state.facts.iter_terms()
        if other.text == skeleton.text == term.text and get_key(other) != get_key(term)
    ]
    yield from (other for other in others if get_key(other).rewrite(_strip_update) == skeleton)


def _strip_update(term: Node) -> Node:
    return MethodCall(term).receiver if is_method_call(term, "insert", "remove") else term


def _emit_subset_bound(state: TacticState, subset: Node, superset: Node) -> None:
    is_subset = build_term("$0.subset_of($1)", subset, superset)
    state.emit_vstd_call("set_lib", "lemma_len_subset", subset, superset, guard=is_subset)


def _emit_chosen_member(state: TacticState, collection: Node) -> None:
    """Assert that a nonempty `collection` has a member, as does the collection of which it is a part."""
    whole = collection
    while is_method_call(whole, "filter", "remove"):
        whole = MethodCall(whole).receiver
    for container in dict.fromkeys([collection, whole]):
        state.emit_assert(build_term("$0.len() > 0 ==> $1.contains($0.choose())", collection, container))
