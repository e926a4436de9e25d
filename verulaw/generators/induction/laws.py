"""Quantified facts that are always true and need neither samples nor an induction. The solver finds their instances."""

from collections.abc import Iterable, Iterator
from functools import partial

from verulaw.generators.enumeration.operators import walk_with_scopes
from verulaw.generators.induction.recursion import RecursiveSpec
from verulaw.generators.induction.theory import TargetTheory
from verulaw.generators.invariants.recursive_specs import format_assertions
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.builtin.slice_laws import PUSH_LAW, WHOLE_SLICE_LAW, Law, build_law_template
from verulaw.limits import LIMITS
from verulaw.logic.algebra import simplify_sums
from verulaw.logic.sequences import ZERO, Slice, find_slice_identities, is_length
from verulaw.logic.terms import get_arguments, get_branches, is_binary, is_method_call
from verulaw.semantics import types
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.terms import build_term, make_fresh_name, make_name, replace_terms, substitute_names
from verulaw.syntax.views import If, MethodCall

Block = tuple[str, ...]
"""A step. If it opens a block, the statements of that block follow."""

_SIZE_OF_TO_SET_LEMMAS = {
    "{0}.no_duplicates() implies (#[trigger] {0}.to_set()).len() == {0}.len()": "unique_seq_to_set",
    "(#[trigger] {0}.to_set()).len() <= {0}.len()": "lemma_cardinality_of_set",
}
# In each, {T} is the type of the sets. No instance has a new `len` term, so none triggers another.
_SUBSET_SIZE_LAW = (
    "assert forall|{a}: {T}, {b}: {T}| {a}.subset_of({b}) implies #[trigger] {a}.len() < #[trigger] {b}.len() || {a} == {b} by {{",  # noqa: E501
    "vstd::set_lib::lemma_len_subset({a}, {b});",
    "if {a}.len() == {b}.len() {{ vstd::set_lib::lemma_subset_equality({a}, {b}); }}",
)
_DISJOINT_SIZE_LAW = (
    "assert forall|{a}: {T}, {b}: {T}, {c}: {T}| {a}.disjoint({b}) && {a}.subset_of({c}) && {b}.subset_of({c}) implies #[trigger] {a}.len() + #[trigger] {b}.len() <= #[trigger] {c}.len() by {{",  # noqa: E501
    "vstd::set_lib::lemma_set_disjoint_lens({a}, {b});",
    "vstd::set_lib::lemma_len_subset({a} + {b}, {c});",
)
_PARTITION_LAW = (
    "assert forall|{a}: {T}, {b}: {T}, {c}: {T}| {a}.disjoint({b}) && {a}.subset_of({c}) && {b}.subset_of({c}) && #[trigger] {a}.len() + #[trigger] {b}.len() == #[trigger] {c}.len() implies {c}.subset_of({a} + {b}) by {{",  # noqa: E501
    "vstd::set_lib::lemma_set_disjoint_lens({a}, {b});",
    "vstd::set_lib::lemma_subset_equality({a} + {b}, {c});",
)
_COVER_SIZE_LAW = (
    "assert forall|{a}: {T}, {b}: {T}, {c}: {T}| {c}.subset_of({a} + {b}) implies #[trigger] {c}.len() <= #[trigger] {a}.len() + #[trigger] {b}.len() by {{",  # noqa: E501
    "vstd::set_lib::lemma_len_union({a}, {b});",
    "vstd::set_lib::lemma_len_subset({c}, {a} + {b});",
)
_PREFIX_ELEMENT_LAW = (
    "{s}: {0}, {j}: int, {k}: int",
    "0 <= {k} < {j} <= {s}.len()",
    "(#[trigger] {s}.subrange(0, {j}))[{k}] == #[trigger] {s}[{k}]",
)
_VALUES_SIZE_LAW = (
    "assert forall|{a}: {T}| #[trigger] {a}.values().len() <= {a}.dom().len() by {{",
    "{a}.lemma_values_len();",
)


def state_size_laws(context: RuleContext, theory: TargetTheory) -> Iterator[list[Block]]:
    """Yield alternative groups of laws that compare the sizes of any two sets of one type, then of any three.

    Each group needs the target to count that many sets or maps. Together they exhaust the rlimit.
    """
    infer_type = context.elaborator.infer_type
    code = walk_with_scopes(context.scopes, context.function.body, context.scopes.parameters)
    counted: dict[Node, set[Node]] = {}
    map_types: dict[Node, None] = {}
    for term, scope in (*code, *theory.terms):
        if is_length(term):
            receiver = context.elaborator.erase_coercions(MethodCall(term).receiver, scope)
            type_ = _get_view_type(infer_type(receiver, scope))
            if types.get_type_name(type_) in ("Set", "Map") and types.is_known(type_):
                counted.setdefault(types.make_type("Set", *type_.children[:1]), set()).add(receiver)
            if receiver.text == "values" and receiver.kind == "method":
                map_types[_get_view_type(infer_type(MethodCall(receiver).receiver, scope))] = None
    names = {name: make_fresh_name(name, context.used_names) for name in "abc"}

    def format_laws(set_types: Iterable[Node], *laws: Block) -> list[Block]:
        return [tuple(text.format(T=format_node(t), **names) for text in law) for t in set_types for law in laws]

    pair_laws = format_laws((type_ for type_, sets in counted.items() if len(sets) >= 2), _SUBSET_SIZE_LAW)
    pair_laws += format_laws((t for t in map_types if t.text == "Map" and types.is_known(t)), _VALUES_SIZE_LAW)
    yield from filter(None, [pair_laws])
    triple_types = [type_ for type_, sets in counted.items() if 3 <= len(sets) <= LIMITS.size_law_set_count]
    if triple_types and not context.function.body.find("loop"):  # a loop counts the versions of one set
        yield pair_laws + format_laws(triple_types, _DISJOINT_SIZE_LAW, _COVER_SIZE_LAW)
        yield format_laws(triple_types, _DISJOINT_SIZE_LAW, _PARTITION_LAW)


def _get_view_type(type_: Node) -> Node:
    return types.get_standard_view_type(type_) or types.strip_references(type_)


def state_to_set_laws(context: RuleContext, theory: TargetTheory) -> Iterator[Block]:
    """State vstd's lemmas on the size of `to_set()`, which are not `broadcast`, if the target has both symbols."""
    calls = {f.path[-2:]: calls[0] for f, calls in theory.calls.items() if f.in_vstd}
    if ("Seq", "to_set") in calls and not calls.keys().isdisjoint([("Set", "len"), ("Map", "len")]):
        call, scope = calls["Seq", "to_set"]
        type_ = types.get_standard_view_type(context.elaborator.infer_type(MethodCall(call).receiver, scope))
        items = context.reserve_fresh_name("items")
        for claim, lemma in _SIZE_OF_TO_SET_LEMMAS.items():
            yield f"assert forall|{items}: {format_node(type_)}| {claim.format(items)} by {{", f"{items}.{lemma}();"


def state_push_laws(spec: RecursiveSpec) -> Iterator[Block]:
    """Evaluate `spec` on a `push`, so that the solver unfolds it through any number of pushes, without fuel.

    Unlike the calls that the solver's own unfolding produces, those of this law match the triggers of hypotheses.
    """
    context, elaborator = spec.context, spec.context.elaborator
    renaming = {v: make_name(make_fresh_name(v, context.used_names)) for v in spec.parameters}
    for variable in spec.parameters:
        if not (prefixes := spec.find_slices(variable, is_prefix=True)):
            continue
        type_, element = spec.parameters[variable], make_fresh_name("last", {*context.used_names, *spec.parameters})
        scope = {renaming[v].text: t for v, t in spec.parameters.items()} | {element: types.get_element_type(type_)}
        pushed = build_term("$0.push($1)", renaming[variable], element)
        call = substitute_names(spec.call, renaming | {variable: pushed})
        body = elaborator.unfold_erased(call, scope) or NONE
        identities = [pair for pair in find_slice_identities(body) if get_arguments(pair[0])[0] == pushed]
        body = replace_terms(body, {**dict(identities), build_term("$0.last()", pushed): make_name(element)})
        body = _skip_base_case(simplify_sums(body), pushed)
        left, right = (elaborator.elaborate_term(term, scope, spec.result_type) for term in (call, body))
        if not left or not right:
            continue
        binders = ", ".join(f"{name}: {format_node(bound_type)}" for name, bound_type in scope.items())
        equations = (build_term("$0 == $1", *pair) for pair in identities)
        yield (
            f"assert forall|{binders}| #[trigger] {format_node(left)} == ({format_node(right)}) by {{",
            *format_assertions(equations, partial(elaborator.elaborate_term, scope=scope)),
        )
        if any(prefix.text != "drop_last" for prefix in prefixes):
            yield from (_format_law(context, law, type_) for law in (WHOLE_SLICE_LAW, PUSH_LAW))


def _skip_base_case(body: Node, pushed: Node) -> Node:
    is_base_case = body.kind == "if" and If(body).condition == build_term("$0.len() == 0", pushed)
    return get_branches(body)[2] if is_base_case else body


def state_literal_laws(spec: RecursiveSpec, theory: TargetTheory) -> Iterator[Block]:
    """Rewrite a concatenation with a sequence that is as long as a `seq![..]` of the target to pushes."""
    literals = (term.last_child for term, _ in theory.terms if term.kind == "macro" and term.text == "seq")
    lengths = sorted({len(literal.children) for literal in literals if literal.kind == "array"})
    for variable in (v for v in spec.parameters if spec.find_slices(v, is_prefix=True)):
        for length in (length for length in lengths if length <= LIMITS.pushed_literal_length):
            pushes = "".join(f".push({{t}}[{index}])" for index in range(length))
            law = "{s}: {0}, {t}: {0}", f"{{t}}.len() == {length}", f"#[trigger] ({{s}} + {{t}}) == {{s}}{pushes}"
            yield _format_law(spec.context, law, spec.parameters[variable])


def state_prefix_laws(context: RuleContext, theory: TargetTheory) -> Iterator[Block]:
    """If a contract equates a prefix with a sequence, lead from each element of the whole to that of the prefix."""
    for term, scope in theory.terms:
        slices = filter(None, map(Slice.from_term, term.children if is_binary(term, "==") else ()))
        wholes = [part.base for part in slices if part.start == ZERO]
        for whole in [term.last_child] if is_method_call(term, "is_prefix_of") else wholes:
            type_ = _get_view_type(context.elaborator.infer_type(whole, scope))
            if types.get_type_name(type_) == "Seq" and types.is_known(type_):
                yield _format_law(context, _PREFIX_ELEMENT_LAW, type_)


def _format_law(context: RuleContext, law: Law, type_: Node) -> Block:
    return (build_law_template(law, context.used_names).format(*map(format_node, (type_, *type_.children))),)
