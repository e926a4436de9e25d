"""Normal terms for the values of code, the contracts of calls and the facts at an insertion point."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.partial_evaluation import resolve_branches
from verulaw.analysis.program_facts import Assumption, Binding, LoopSummary, PatternMatch, collect_facts, is_stable
from verulaw.analysis.write_sets import find_modified_variables
from verulaw.generators.tactics.facts import Hypothesis
from verulaw.generators.tactics.insertion import InsertionPoint, get_scope
from verulaw.logic.formulas import TRUE, apply_polarity, split_clauses
from verulaw.logic.patterns import build_matched_value, translate_pattern
from verulaw.logic.terms import APPLICATIONS, Inexpressible, get_arguments, remove_old
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.ghost import find_node_path, get_mode, get_root_variable
from verulaw.semantics import types
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Loop, Node
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, make_binary, make_name, unwrap_block
from verulaw.syntax.views import Let

_UNKNOWN = make_name("unknown?")  # an argument with no spec term; the clauses that use it are dropped


def translate_code(context: FunctionContext, code: Node, scope: Scope, expected_type: Node = NONE) -> Node | None:
    """Return a normal term for the value of the expression `code` in the target's body."""
    terms = context.elaborator
    if code.start >= 0 and get_mode(find_node_path(context.function.node, code.start, code.end)) != "exec":
        return terms.normalise_term(code, scope)
    elaborated = terms.elaborate_term(terms.erase_coercions(code, scope), scope, expected_type)
    return elaborated and terms.normalise_term(elaborated, scope)


def instantiate_contract(context: FunctionContext, call: Node, scope: Scope, result: Node | None = None) -> list[Node]:
    """Return the preconditions of `call`, or its postconditions if `result` gives the pattern for its value."""
    signature = context.scopes.infer_signature(call, scope)
    if not signature or signature.function.mode == "spec":
        return []
    callee, contract = signature.function, context.symbol_table.get_contract(signature.function)
    bindings = (
        {contract.result.text: build_matched_value(result, lambda _: _UNKNOWN)}
        if result and contract.result.kind == "bind"
        else {}
    )
    arguments = []
    for variable, type_, code in zip(
        get_parameter_names(callee), signature.parameters, get_arguments(call), strict=True
    ):
        arguments.append(argument := _translate_argument(context, code, type_, scope))
        if types.is_mutable(type_):
            bindings[f"old({variable})"] = argument if result is None else _get_entry_value(context, argument, scope)
    unbound_names = set(get_bound_names(contract.result)) - bindings.keys()
    instances = (
        context.elaborator.instantiate_clause(callee, clause, arguments, scope, bindings)
        for clause in split_clauses(contract.requires if result is None else contract.ensures)
        if get_free_names(clause).isdisjoint(unbound_names)
    )
    if result and result.kind == "variant":
        instances = (instance and resolve_branches(instance) for instance in instances)
    return [part for part in split_clauses(instances) if part != TRUE and _UNKNOWN.text not in get_free_names(part)]


def _translate_argument(context: FunctionContext, code: Node, type_: Node, scope: Scope) -> Node:
    match code:
        case Node("unary", "&" | "&mut", (operand,)):
            return _translate_argument(context, operand, type_, scope)
        case Node("call", _, (Node("name", "Ghost" | "Tracked"), value)):
            term = context.elaborator.normalise_term(value, scope) or _UNKNOWN
            return build_term("Ghost($0)", term) if types.get_type_name(type_) in ("Ghost", "Tracked") else term
    return translate_code(context, code, scope, type_ if types.is_integer(type_) else NONE) or _UNKNOWN


def _get_entry_value(context: FunctionContext, place: Node, scope: Scope) -> Node:
    """Approximate the value of the `&mut` argument `place` before a call by its value at the target's entry."""
    root = get_root_variable(place)
    if not types.is_mutable(context.scopes.parameters.get(root, NONE)):
        return _UNKNOWN
    return context.elaborator.normalise_term(place, scope, {root: build_term("old($0)", root)}) or _UNKNOWN


def remove_redundant_old(context: FunctionContext, formula: Node, point: InsertionPoint) -> Node:
    """Replace `old(x)` by `x` if no code before `point` modifies `x`, so that contracts match the code."""
    if "old" not in get_free_names(formula):
        return formula
    modified = find_modified_variables(context, 0, point.offset)
    return formula.rewrite(lambda node: node if get_free_names(node) & modified else remove_old(node))


def collect_hypotheses(
    context: FunctionContext, point: InsertionPoint, invariants: Sequence[Annotation]
) -> list[Hypothesis]:
    """Return the formulas that held on the way to `point`. One is certain only if its variables are unmodified."""
    scope = get_scope(context, point)
    declared = {variable for let in context.function.body.find("let") for variable in get_bound_names(Let(let).pattern)}
    out_of_scope = declared - scope.keys()
    return [
        (
            remove_redundant_old(context, formula, point),
            () if is_stable(context, formula, offset, point.offset) else None,
        )
        for formula, offset in _translate_facts(context, point, scope, invariants)
        if formula and get_free_names(formula).isdisjoint(out_of_scope)
    ]


def _translate_facts(
    context: FunctionContext, point: InsertionPoint, scope: Scope, invariants: Sequence[Annotation]
) -> Iterator[tuple[Node | None, int]]:
    """Yield each formula with the offset at which it held."""
    yield from ((context.elaborator.normalise_term(clause, scope), 0) for clause in context.contract.requires)
    for fact in collect_facts(context, point.start, point.end, point.offset):
        match fact:
            case Assumption(expression, is_true, offset):
                formula = translate_code(context, expression, scope, types.BOOL)
                yield formula and apply_polarity(formula, is_true), offset
            case LoopSummary(loop, _, offset):
                clauses = _get_invariants(loop, scope, invariants)
                yield from ((context.elaborator.normalise_term(clause, scope), offset) for clause in clauses)
            case Binding(target, value, offset):
                if point.kind is AnnotationKind.TAIL and (value.start, value.end) == (point.start, point.end):
                    target = context.contract.result
                yield from ((formula, offset) for formula in _translate_binding(context, target, value, scope))
            case PatternMatch(pattern, value, offset):
                yield from ((formula, offset) for formula in _translate_match(context, pattern, value, scope))


def _translate_match(context: FunctionContext, pattern: Node, value: Node, scope: Scope) -> list[Node]:
    if not get_free_names(value).isdisjoint(get_bound_names(pattern)):  # the pattern shadows a variable of `value`
        return []
    if not (term := translate_code(context, value, scope)):
        if pattern.kind == value.kind == "tuple" and len(pattern.children) == len(value.children):
            pairs = zip(pattern.children, value.children, strict=True)
            return [formula for pair in pairs for formula in _translate_match(context, *pair, scope)]
        return instantiate_contract(context, value, scope, pattern) if value.kind in APPLICATIONS else []
    with suppress(Inexpressible):
        test, bindings = translate_pattern(context.elaborator, pattern, term, scope)
        equations = [make_binary("==", make_name(variable), part) for variable, part in bindings.items()]
        return split_clauses([test, *equations])
    return []


def _get_invariants(loop: Loop, scope: Scope, annotations: Sequence[Annotation]) -> list[Node]:
    added = (a.get_term() for a in annotations if a.kind is AnnotationKind.INVARIANT and a.start == loop.node.start)
    out_of_scope = {*get_bound_names(loop.pattern), *get_bound_names(loop.iterator)} - scope.keys()
    return [
        clause for clause in (*loop.get_clauses("invariant"), *added) if out_of_scope.isdisjoint(get_free_names(clause))
    ]


def _translate_binding(context: FunctionContext, target: Node, value: Node, scope: Scope) -> list[Node]:
    is_definition = target.kind == "bind" and target.text not in get_free_names(value)
    if is_definition and (term := translate_code(context, unwrap_block(value), scope)):
        return [make_binary("==", make_name(target.text), term)]
    return instantiate_contract(context, value, scope, target) if value.kind in APPLICATIONS else []
