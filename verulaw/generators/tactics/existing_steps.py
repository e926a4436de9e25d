"""The lemma calls and assertions in the other proofs of the target's file, as templates for the target's steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product

from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.write_sets import find_modified_variables
from verulaw.generators.tactics.context import TacticContext
from verulaw.limits import LIMITS
from verulaw.logic.coercion import coerce_term, needs_view
from verulaw.logic.terms import APPLICATIONS, is_binary
from verulaw.proof.ghost import get_callee_identifier, get_mode, get_proved_formula, has_ghost_value
from verulaw.semantics import types
from verulaw.semantics.premise_selection import score_premises
from verulaw.semantics.type_inference import Scope
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, make_binary, make_name, substitute_names
from verulaw.syntax.views import Let, Match


@dataclass(frozen=True, eq=False)
class ExistingStep:
    function: Function
    term: Node  # the call or the asserted formula
    is_call: bool
    definitions: tuple[Node, ...]  # the `let` statements of the ghost variables that `term` depends on
    symbols: frozenset[str]  # of those, of `term` and of the assertions that the step helps to prove
    similarity: float  # of `function` to the target, at most 1


@lru_cache(maxsize=4)
def collect_existing_steps(shared: TacticContext) -> list[ExistingStep]:
    """Return the steps of the functions in the target's file, those of the most similar function first."""
    target, functions = shared.function, shared.symbol_table.functions
    others = [f for f in functions if f.file == target.file and f.mode != "spec" and f is not target]
    scores = score_premises(_describe_function(shared, target), {f: _describe_function(shared, f) for f in others})
    lemma_names = {function.name for function in functions if function.mode == "proof"}
    steps = []
    for function in sorted(others, key=lambda function: -scores.get(function, 0)):
        similarity = max(scores.get(function, 0) / max(scores.values(), default=1), LIMITS.min_function_similarity)
        for term, is_call, definitions, claims in _iter_steps((function.node, function.body), (), ()):
            name = get_callee_identifier(term)
            if not is_call or (name != function.name and (name in lemma_names or name.startswith(("lemma", "axiom")))):
                needed = _select_definitions(term, definitions)
                symbols = frozenset().union(*map(collect_symbols, (term, *needed, *claims)))
                steps.append(ExistingStep(function, term, is_call, needed, symbols, similarity))
    return steps


def _describe_function(shared: TacticContext, function: Function) -> frozenset[str]:
    contract = shared.symbol_table.get_contract(function)
    formulas = (*contract.requires, *contract.ensures, function.body if function.mode == "exec" else NONE)
    fields = (node.text for formula in formulas for node in formula.find("field"))
    return frozenset([function.name, *fields]).union(*map(collect_symbols, formulas))


def _iter_steps(
    path: tuple[Node, ...], definitions: tuple[Node, ...], claims: tuple[Node, ...]
) -> Iterator[tuple[Node, bool, tuple[Node, ...], tuple[Node, ...]]]:
    """Yield each step in the last node of `path`: its term, whether it is a call, its `let`s and claims."""
    match node := path[-1]:
        case Node("block", _, statements):
            for statement in statements:
                if statement.kind == "let" and (has_ghost_value(statement) or get_mode(path) != "exec"):
                    definitions += (statement,) if Let(statement).mode != "tracked" and Let(statement).value else ()
                else:
                    yield from _iter_steps((*path, statement), definitions, claims)
        case Node("assert", "", (claim, _, body)):
            yield from _iter_steps((*path, body), definitions, (*claims, claim))
            yield claim, False, definitions, claims
        case Node("assert_all"):
            yield from _iter_steps((*path, node.last_child), definitions, (*claims, get_proved_formula(node)))
        case Node("macro", name, (Node("tuple" | "paren", _, (left, *others)),)) if _is_equality_macro(name):
            if sides := left.children if is_binary(left, "==") else (left, *others[:1]) if others else ():
                yield make_binary("=~=", *sides), False, definitions, claims
        case Node("match") if get_mode(path) != "exec":
            for arm in Match(node).arms:
                pattern, _, body = arm.children
                binding = Node("let", "", (pattern, NONE, Match(node).scrutinee, NONE))
                yield from _iter_steps((*path, arm, body), (*definitions, binding), claims)
        case Node(kind) if kind in APPLICATIONS and get_mode(path) == "proof":
            yield node, True, definitions, claims
        case Node("stmt" | "if" | "match" | "arm" | "loop" | "let" | "attributed", _, children):
            for child in children:
                yield from _iter_steps((*path, child), definitions, claims)


def _is_equality_macro(path: str) -> bool:
    return get_last_segment(path).startswith("assert_") and path.endswith("s_equal")


def _select_definitions(term: Node, definitions: Sequence[Node]) -> tuple[Node, ...]:
    names, needed = set(get_free_names(term)), list[Node]()
    for definition in map(Let, reversed(definitions)):
        if not names.isdisjoint(bound := get_bound_names(definition.pattern)):
            names = names.difference(bound) | get_free_names(definition.value)
            needed.insert(0, definition.node)
    return tuple(needed)


@lru_cache(maxsize=64)
def _get_context(shared: TacticContext, function: Function) -> FunctionContext:
    return FunctionContext(shared.symbol_table, function)


def instantiate_step(shared: TacticContext, step: ExistingStep, scope: Scope) -> Iterator[Node]:
    """Yield the normal term of `step` for each choice of variables in `scope`: by name if possible, else by type."""
    block, origin_scope = _import_step(shared, step)
    variables = sorted(get_free_names(block) & origin_scope.keys())
    choices = [_find_counterparts(variable, origin_scope[variable], scope) for variable in variables]
    entry_names = {call.last_child.text for call in block.find("call") if get_callee_identifier(call) == "old"}
    for names in islice((n for n in product(*choices) if len(set(n)) == len(n)), LIMITS.step_renaming_count):
        renaming = dict(zip(variables, names, strict=True))
        if all(types.is_mutable(scope[renaming[v]]) for v in entry_names & renaming.keys()):
            values = {v: _convert_variable(shared, name, origin_scope[v], scope) for v, name in renaming.items()}
            if term := shared.elaborator.normalise_term(block, scope, values):
                yield term


@lru_cache(maxsize=1024)
def _import_step(shared: TacticContext, step: ExistingStep) -> tuple[Node, Scope]:
    """Return the term of `step` in a block with its definitions, and the types of its variables."""
    origin = _get_context(shared, step.function)
    statements = (*(_mark_entry_values(origin, let) for let in step.definitions), Node("stmt", "", (step.term,)))
    scope = origin.scopes.get_scope_at(max(node.start for node in step.term.walk()))
    return shared.elaborator.import_term(step.function, Node("block", "", statements)), scope


def _mark_entry_values(origin: FunctionContext, definition: Node) -> Node:
    """Replace each `&mut` parameter in `definition` by its entry value, unless earlier code may have modified it."""
    modified = find_modified_variables(origin, 0, definition.start)
    borrowed = (v for v, type_ in origin.scopes.parameters.items() if types.is_mutable(type_) and v not in modified)
    if definition.start < 0 or "old" in get_free_names(definition):
        return definition
    return substitute_names(definition, {variable: build_term("old($0)", variable) for variable in borrowed})


def _find_counterparts(variable: str, type_: Node, scope: Scope) -> list[str]:
    def is_compatible(other: Node) -> bool:
        if needs_view(type_) and needs_view(other):
            return types.get_standard_view_type(type_) == types.get_standard_view_type(other)
        return types.unify_types(type_, other, (), {})

    if variable in scope and is_compatible(scope[variable]):
        return [variable]
    matches = [name for name in reversed(list(scope)) if type_ and scope[name] and is_compatible(scope[name])]
    return sorted(matches, key=lambda name: variable not in name and name not in variable)[: LIMITS.step_renaming_count]


def _convert_variable(shared: TacticContext, variable: str, type_: Node, scope: Scope) -> Node:
    """Return `variable` with the references of `type_`. A `&mut` stays a name, which `old` requires."""
    is_unchanged = types.is_mutable(type_) or types.is_mutable(scope[variable]) or needs_view(type_)
    return make_name(variable) if is_unchanged else coerce_term(shared.elaborator, make_name(variable), type_, scope)
