"""Quantified laws with which the solver normalises slices, also those of values that have no name in the source.

Each law is guarded so that its right side is simpler than its left. Without that, a slice that equals its own base
would start a matching loop.
"""

from collections.abc import Collection, Iterator
from itertools import islice

from verulaw.generators.tactics.facts import Facts
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.collection_axioms import get_family
from verulaw.logic.sequences import Slice
from verulaw.logic.terms import get_callee_path, is_binary, is_method_call, remove_old, strip_references
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import get_free_names, make_fresh_name
from verulaw.syntax.views import MethodCall

Law = tuple[str, str, str]
"""The bound variables, the guard and the conclusion."""

_SLICE_METHODS = frozenset({"subrange", "take", "skip"})
_CONCATENATING_METHODS = frozenset({"append", "extend_from_slice"})
# In each law, {0} is the type of the sequences, and {1} that of their elements.
WHOLE_SLICE_LAW = (
    "{s}: {0}, {i}: int, {j}: int",
    "{i} == 0 && {j} == {s}.len()",
    "#[trigger] {s}.subrange({i}, {j}) == {s}",
)
_SLICE_LAWS = (
    WHOLE_SLICE_LAW,
    (
        "{s}: {0}, {i}: int, {j}: int, {k}: int, {m}: int",
        "0 <= {i} <= {j} <= {s}.len() && 0 <= {k} <= {m} <= {j} - {i} < {s}.len()",
        "#[trigger] {s}.subrange({i}, {j}).subrange({k}, {m}) == {s}.subrange({i} + {k}, {i} + {m})",
    ),
)
_CONCATENATION_LAWS = (
    (
        "{s}: {0}, {t}: {0}, {i}: int, {j}: int",
        "0 <= {i} <= {j} <= {s}.len() && {t}.len() > 0",
        "#[trigger] ({s} + {t}).subrange({i}, {j}) == {s}.subrange({i}, {j})",
    ),
    (
        "{s}: {0}, {t}: {0}, {i}: int, {j}: int",
        "0 < {s}.len() <= {i} <= {j} <= {s}.len() + {t}.len()",
        "#[trigger] ({s} + {t}).subrange({i}, {j}) == {t}.subrange({i} - {s}.len(), {j} - {s}.len())",
    ),
    (
        "{s}: {0}, {t}: {0}, {i}: int, {j}: int",
        "0 < {i} < {s}.len() && {j} == {s}.len() + {t}.len() && {t}.len() > 0",
        "#[trigger] ({s} + {t}).subrange({i}, {j}) == {s}.subrange({i}, {s}.len() as int) + {t}",
    ),
    (
        "{s}: {0}, {i}: int, {j}: int, {k}: int, {m}: int",
        "0 <= {i} <= {j} == {k} <= {m} <= {s}.len()",
        "#[trigger] ({s}.subrange({i}, {j}) + {s}.subrange({k}, {m})) == {s}.subrange({i}, {m})",
    ),
)
PUSH_LAW = (
    "{s}: {0}, {x}: {1}, {i}: int, {j}: int",
    "0 <= {i} <= {j} <= {s}.len()",
    "#[trigger] {s}.push({x}).subrange({i}, {j}) == {s}.subrange({i}, {j})",
)
_SHORT_SEQUENCE_LAWS = (
    ("{s}: {0}", "{s}.len() == 0", "#[trigger] {s}.to_set() == Set::empty()"),
    ("{s}: {0}", "{s}.len() == 1", "#[trigger] {s}.to_set() == Set::empty().insert({s}[0])"),
)
_FRAME_LAW = (
    "{i}: int, {j}: int",
    "0 <= {i} <= {j} <= {0}.len() && {j} <= {1}.len() && (forall|{k}: int| {i} <= {k} < {j} ==> #[trigger] {0}[{k}] == {1}[{k}])",  # noqa: E501
    "#[trigger] {0}.subrange({i}, {j}) == {1}.subrange({i}, {j})",
)


@register_tactic("slice law", Stage.SETUP, 15, reveals_definitions=True)
def state_laws_of_goals(state: TacticState) -> None:
    depth = LIMITS.reveal_depth[state.effort]
    formulas = [state.claim, *state.premises]
    formulas += [function.body for function in state.shared.find_reachable_functions(formulas, depth)]
    if any(call.text in _SLICE_METHODS for formula in formulas for call in formula.find("method")):
        sequences = _find_sequences(state.goal_facts)
        _emit_rewrite_laws(state, sequences)
        versions = (pair for pair in _find_versions(state, sequences) if not any(term.find("if") for term in pair))
        for pair in islice(versions, LIMITS.frame_law_count[state.effort]):
            _emit_law(state, _FRAME_LAW, *pair)


@register_tactic("slice law of a lemma", Stage.CLOSE, 8, runs_on_split_goal=True)
def state_laws_of_lemmas(state: TacticState) -> None:
    """State the laws about the slices and concatenations that lemmas have introduced."""
    _emit_rewrite_laws(state, _find_sequences(state.facts))


@register_tactic("short sequence law", Stage.SETUP, 16, reveals_definitions=True)
def state_laws_of_sets(state: TacticState) -> None:
    """State the set of a sequence with at most one element, also for the results of `map_values` and `filter`."""
    facts = state.goal_facts
    calls = (MethodCall(term) for term in facts.iter_terms(goal_only=True) if is_method_call(term, "to_set"))
    derived = (call.receiver for call in calls if is_method_call(call.receiver, "map", "map_values", "filter"))
    for type_ in islice(dict.fromkeys(map(facts.get_type, derived)), 1 + state.effort):
        for law in _SHORT_SEQUENCE_LAWS if get_family(type_) == "Seq" and types.is_known(type_) else ():
            _emit_law(state, law, type_)


def _find_sequences(facts: Facts) -> dict[Node, Node]:
    """Return the terms of `facts` that are sequences, with their types."""
    return {
        term: type_
        for term in map(strip_references, facts.iter_terms())
        if get_free_names(term).isdisjoint(facts.local_names)
        if get_family(type_ := types.strip_references(facts.get_type(term))) == "Seq" and types.is_known(type_)
    }


def _emit_rewrite_laws(state: TacticState, sequences: dict[Node, Node]) -> None:
    has_concatenation = any(is_binary(term, "+") or term.text == "add" for term in sequences) or any(
        call.text in _CONCATENATING_METHODS for call in state.shared.function.body.find("method")
    )
    sliced_types = dict.fromkeys(type_ for term, type_ in sequences.items() if term.text in _SLICE_METHODS)
    for type_ in islice(_find_sliced_pushes(state, sequences), 1 + state.effort):
        sliced_types[type_] = None
        _emit_law(state, PUSH_LAW, type_, *type_.children)
    for type_ in islice(sliced_types, 1 + state.effort):
        for law in (*_SLICE_LAWS, *(_CONCATENATION_LAWS if has_concatenation else ())):
            _emit_law(state, law, type_)


def _find_sliced_pushes(state: TacticState, sequences: dict[Node, Node]) -> dict[Node, None]:
    """Return the types of the sliced sequences that equal a `push`, as the result of a recursive function may."""
    facts, parts = state.facts, ((Slice.from_term(term), type_) for term, type_ in sequences.items())
    return {
        type_: None
        for part, type_ in parts
        if part and any(is_method_call(alias, "push") for alias in facts.aliases.get(facts.get_key(part.base), ()))
    }


def _find_versions(state: TacticState, sequences: dict[Node, Node]) -> Iterator[tuple[Node, Node]]:
    """Yield each sequence that a function computes from another, or that had another value on entry, with that one."""
    get_key = state.facts.get_key
    keys = {get_key(term): term for term in sequences}
    for term in sequences:
        current = keys.get(get_key(term.rewrite(remove_old)))
        if current and current != term:
            if not Slice.from_term(term):
                yield current, term
        elif get_callee_path(term) or term.text == "update":
            arguments = (argument for argument in term.children if not Slice.from_term(argument))
            sources = filter(None, (keys.get(get_key(argument)) for argument in arguments))
            yield from [(term, source) for source in sources if sequences[source] == sequences[term]][:1]


def _emit_law(state: TacticState, law: Law, *terms: Node) -> None:
    if (law, terms) not in state.facts.stated_laws:
        state.facts.stated_laws.add((law, terms))
        state.emit_step(build_law_template(law, state.scope), *terms)


def build_law_template(law: Law, used_names: Collection[str]) -> str:
    """Return the `str.format` template of the step that states `law`, whose variables avoid `used_names`."""
    names = {name: make_fresh_name(name, used_names) for name in "stijkmx"}
    return "assert forall|{}| {} implies {} by".format(*law).format("{0}", "{1}", **names) + " {{}}"
