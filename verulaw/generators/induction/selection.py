"""Selection of induction schemes for a lemma, from the recursion of its spec functions and its parameter types."""

from collections.abc import Iterator
from functools import partial

from verulaw.generators.induction.index_links import find_indices, select_index_schemes
from verulaw.generators.induction.schemes import (
    InductionScheme,
    LemmaStatement,
    RecursiveCall,
    find_recursive_calls,
    match_pattern,
    merge_duplicate_calls,
)
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.facts import Facts
from verulaw.generators.tactics.script import find_placeholders
from verulaw.limits import LIMITS
from verulaw.logic.formulas import complement_formula
from verulaw.logic.sequences import Slice, find_slice_identities
from verulaw.logic.terms import get_arguments, is_method_call, strip_casts, strip_references
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Node
from verulaw.syntax.terms import build_term, get_free_names, make_binary, make_name, substitute_names
from verulaw.syntax.views import MethodCall, Quantifier

_SMALLER_COLLECTIONS = {"Seq": ("$0.drop_last()", "$0.drop_first()"), "Set": ("$0.remove($0.choose())",)}


def collect_facts(shared: TacticContext, statement: LemmaStatement) -> Facts:
    """Return the facts that hold if `statement` is false."""
    facts = Facts(shared, statement.parameters)
    for clause in statement.ensures:
        facts.negate_goal(clause)
    for clause in statement.requires:
        facts.assume_formula(clause)
    return facts


def select_schemes(shared: TacticContext, statement: LemmaStatement) -> list[InductionScheme]:
    """Return schemes from the recursive functions of the conclusion, then of the premises, then from types alone."""
    facts = collect_facts(shared, statement)
    calls_by_measure: dict[tuple[Node, ...], list[RecursiveCall]] = {}
    for term in facts.iter_terms():
        function = shared.elaborator.find_recursive_definition(term, facts.scope)
        if function and (scheme := _follow_recursion(shared, statement.parameters, term, function)):
            calls_by_measure.setdefault(scheme.measure, []).extend(scheme.calls)
    schemes = [InductionScheme(measure, merge_duplicate_calls(calls)) for measure, calls in calls_by_measure.items()]
    covered = {substitution for scheme in schemes for _, substitution in scheme.calls}
    covered |= {tuple((variable, strip_casts(value)) for variable, value in substitution) for substitution in covered}
    reachable = shared.find_reachable_functions(
        [*statement.ensures, *statement.requires], LIMITS.related_function_depth
    )
    candidates = statement.parameters
    if not schemes and not any(function.get_clauses("decreases") for function in reachable):
        formulas = [u.formula for u in facts.universals]
        if shared.context.starts_with_tactics:  # a system has many quantifiers, but few relate neighbours
            formulas = [
                f
                for f in formulas
                if any(node.text in ("+", "-") and node.last_child.text == "1" for node in f.find("binary"))
            ]
        candidates = {
            variable: type_
            for variable, type_ in candidates.items()
            if (type_ in (types.INT, types.NAT) and formulas)
            or _is_aggregated(statement, variable, type_)
            or _ends_quantified_range(statement, variable)
        }
    for scheme in _iter_structural_schemes(statement, candidates):
        if scheme.measure not in calls_by_measure or any(change not in covered for _, change in scheme.calls):
            schemes.append(scheme)
    schemes = [_add_simultaneous_calls(statement.parameters, scheme) for scheme in schemes]
    indices = [index.text for clause in statement.ensures for index in find_indices(clause) if index.text in candidates]
    linked = (scheme for index in indices[:1] for scheme in select_index_schemes(facts, statement, index))
    return [*schemes, *(scheme for scheme in linked if all(scheme.measure != other.measure for other in schemes))]


def _is_aggregated(statement: LemmaStatement, variable: str, type_: Node) -> bool:
    """Return whether a postcondition depends on all members of the collection `variable` at once.

    It does if it counts a set that is computed from them, or if it claims one witness for all of them.
    """
    if types.get_type_name(type_) not in _SMALLER_COLLECTIONS:
        return False
    terms = [term for clause in statement.ensures for term in clause.walk() if variable in get_free_names(term)]
    sizes = (term for term in terms if is_method_call(term, "len") and MethodCall(term).receiver.kind == "method")
    witnessed = (term for term in terms if term.text == "exists" and Quantifier(term).body.find("quant"))
    return any(witnessed) or (not types.is_sequence(type_) and any(sizes))


def _ends_quantified_range(statement: LemmaStatement, variable: str) -> bool:
    """Return whether a precondition quantifies over the range from another parameter up to `variable`."""
    starts = {bound.left.text for bound in statement.bounds if bound.right == make_name(variable)}
    mentioned = (get_free_names(clause) for clause in statement.requires if clause.kind == "quant")
    return any(variable in names and starts & names & statement.parameters.keys() for names in mentioned)


def _follow_recursion(shared: TacticContext, scope: Scope, call: Node, function: Function) -> InductionScheme | None:
    """Return the scheme that changes the parameters in `scope` as `function` changes the arguments of `call`."""
    if find_placeholders(call):
        return None
    elaborator, arguments = shared.elaborator, get_arguments(call)
    body = elaborator.unfold_term(call, scope)
    for _ in range(LIMITS.related_function_depth):
        body = body and body.rewrite(partial(_unfold_mutual_call, shared, scope, function))
    instances = [
        elaborator.instantiate_clause(function, m, arguments, scope) for m in function.get_clauses("decreases")
    ]
    calls = []
    for conditions, recursive_call in find_recursive_calls(body, function.name, complement_formula) if body else ():
        pairs = zip(map(strip_casts, arguments), get_arguments(recursive_call), strict=False)
        changes = {name: value for pair in pairs for name, value in _solve_change(shared, scope, *pair).items()}
        if changes:
            calls.append((conditions, tuple(changes.items())))
    measure = tuple(_strip_widening(instance, scope) for instance in instances if instance)
    scheme = InductionScheme(measure, tuple(calls))
    return scheme if all(instances) and any(scheme.changed & get_free_names(term) for term in measure) else None


def _unfold_mutual_call(shared: TacticContext, scope: Scope, function: Function, term: Node) -> Node:
    """Unfold `term` if it calls another function that is mutually recursive with `function`."""
    callee = shared.elaborator.find_recursive_definition(term, scope)
    if (
        not callee
        or callee is function
        or function not in shared.find_reachable_functions([callee.body], LIMITS.related_function_depth)
    ):
        return term
    return shared.elaborator.unfold_term(term, scope) or term


def _solve_change(shared: TacticContext, scope: Scope, old: Node, new: Node) -> dict[str, Node]:
    """Return the values of the variables in `scope` that turn the argument `old`, a variable or a slice, into `new`."""
    if old.kind == "name":
        return {old.text: new} if old.text in scope and strip_casts(new) != old else {}
    elaborator = shared.elaborator
    old, new = (elaborator.erase_coercions(term, scope) for term in (old, new))
    values = Slice.from_term(old) and match_pattern(old, dict(find_slice_identities(new)).get(new, new), scope)
    changed = {name: value for name, value in (values or {}).items() if value != make_name(name)}
    typed = {name: elaborator.elaborate_term(value, scope, scope[name]) for name, value in changed.items()}
    return {name: value for name, value in typed.items() if value}


def _strip_widening(measure: Node, scope: Scope) -> Node:
    operand = strip_casts(measure)
    return operand if scope.get(operand.text, types.INT).text.startswith(("u", "n")) else strip_references(measure)


def _iter_structural_schemes(statement: LemmaStatement, candidates: Scope) -> Iterator[InductionScheme]:
    """Yield the schemes that the types of the `candidates` suggest, last parameter first."""
    used_names = frozenset().union(*map(get_free_names, statement.ensures))

    def build_scheme(measure: Node, condition: Node, variable: str, template: str) -> InductionScheme:
        return InductionScheme((measure,), (((condition,), ((variable, build_term(template, variable)),)),))

    for variable, type_ in reversed(list(candidates.items())):
        if variable not in used_names:
            continue
        if types.is_integer(type_):
            lower = next((bound.left for bound in statement.bounds if bound.right == make_name(variable)), None)
            if lower and lower.kind != "lit":
                distance = build_term("$0 - $1", variable, lower)
                yield build_scheme(distance, make_binary("<", lower, make_name(variable)), variable, "$0 - 1")
            elif lower or type_.text[0] in "nu":
                yield build_scheme(make_name(variable), build_term("$0 > 0", variable), variable, "$0 - 1")
        for template in _SMALLER_COLLECTIONS.get(types.get_type_name(type_), ()):
            yield build_scheme(
                build_term("$0.len()", variable), build_term("$0.len() > 0", variable), variable, template
            )


def _add_simultaneous_calls(parameters: Scope, scheme: InductionScheme) -> InductionScheme:
    """Add calls in which other parameters change too: sequences shrink alike, and indices into them decrease."""
    calls = dict.fromkeys(scheme.calls)
    for conditions, substitution in scheme.calls:
        variable, value = substitution[0]
        type_ = parameters[variable]
        others = {other: other_type for other, other_type in parameters.items() if other not in dict(substitution)}
        is_sequence = types.get_type_name(type_) == "Seq"
        if is_sequence and get_free_names(value) == {variable}:
            sequences = [other for other, other_type in others.items() if types.get_type_name(other_type) == "Seq"]
            indices = [other for other, other_type in others.items() if other_type in (types.INT, types.NAT)]
        else:
            sequences, indices = [], [other for other in others if others[other] == type_ and types.is_integer(type_)]
        indices = indices if len(indices) <= (2 if is_sequence else 1) else []
        shrunk = tuple((sequence, substitute_names(value, {variable: make_name(sequence)})) for sequence in sequences)
        decremented = tuple((index, build_term("$0 - 1", index)) for index in indices)
        variants = [shrunk, decremented, shrunk + decremented, *((change,) for change in decremented)]
        calls |= dict.fromkeys((conditions, substitution + variant) for variant in variants)
    return InductionScheme(scheme.measure, tuple(calls))
