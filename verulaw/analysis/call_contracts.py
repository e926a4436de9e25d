"""Summaries of calls, taken from the callees' contracts."""

from collections.abc import Sequence
from itertools import permutations

from verulaw.analysis.function_context import FunctionContext
from verulaw.logic.formulas import EQUALITIES, get_conjuncts, negate_formula, split_clauses, split_implication
from verulaw.logic.terms import get_arguments, get_callee_path, is_binary, strip_references
from verulaw.semantics import types
from verulaw.semantics.slice_splits import build_split_result
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Node
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, make_name, replace_terms, substitute_names
from verulaw.syntax.views import Binary, Call, Quantifier

_STD_PRECONDITIONS = {
    **{("Seq", method): "$1 < $0.len()" for method in ("set", "remove", "swap_remove", "get_char")},
    **{("Seq", method): "$1 <= $0.len()" for method in ("insert", "split_off")},
    ("Seq", "swap"): "$1 < $0.len() && $2 < $0.len()",
    ("Option", "unwrap"): "$0 is Some",
    ("Result", "unwrap"): "$0 is Ok",
}


_STD_METHODS = {
    ("saturating_sub", 2): "if $0 >= $1 { $0 - $1 } else { 0 }",
    ("min", 2): "if $0 <= $1 { $0 } else { $1 }",
    ("max", 2): "if $0 <= $1 { $1 } else { $0 }",
    ("ok_or", 2): "if $0 is Some { Ok($0->Some_0) } else { Err($1) }",
}
"""Maps a method of std and its operand count to its result."""


def resolve_exec_callee(context: FunctionContext, call: Node, scope: Scope) -> Function | None:
    """Return the crate's exec function that `call` invokes, or None for any other node."""
    function = context.scopes.resolve_callee(call, scope) if call.kind in ("call", "method") else None
    return function if function and not function.in_vstd and function.mode == "exec" else None


def split_result(result: Node, component_count: int) -> list[Node]:
    """Return the terms that a result pattern with `component_count` variables binds."""
    if component_count == 1:
        return [result]
    return [Node("field", str(index), (result,)) for index in range(component_count)]


def instantiate_postconditions(
    context: FunctionContext, function: Function, arguments: Sequence[Node], result: Node
) -> list[Node]:
    """Return the conjuncts of the postconditions of `function`, as erased terms. `&mut` arguments keep `old(..)`."""
    contract = context.symbol_table.get_contract(function)
    result_names = get_bound_names(contract.result)
    placeholders = [make_name(f"_argument{index}") for index in range(len(get_parameter_names(function)))]
    values = dict(zip(result_names, split_result(result, len(result_names)), strict=True))
    values |= {placeholder.text: argument for placeholder, argument in zip(placeholders, arguments, strict=False)}
    clauses = (context.elaborator.instantiate_erased(function, clause, placeholders) for clause in contract.ensures)
    return [conjunct for clause in clauses for conjunct in get_conjuncts(substitute_names(clause, values))]


def instantiate_preconditions(context: FunctionContext, call: Node, scope: Scope) -> list[Node]:
    """Return the conjuncts of the preconditions of `call`, if it invokes an exec function of the crate."""
    function = resolve_exec_callee(context, call, scope)
    clauses = context.symbol_table.get_contract(function).requires if function else ()
    if not function or not clauses:
        return []
    arguments = [erase_expression(context, argument, scope) for argument in get_arguments(call)]
    current_values = {build_term("old($0)", argument): argument for argument in arguments}
    erased = (context.elaborator.instantiate_erased(function, clause, arguments) for clause in clauses)
    return split_clauses(replace_terms(clause, current_values) for clause in erased)


def build_std_precondition(context: FunctionContext, call: Node, scope: Scope) -> Node | None:
    """Return, as code, the precondition of a method of std, whose specification the symbol table does not resolve."""
    receiver, *_ = call.children
    type_ = types.strip_references(context.scopes.infer_type(receiver, scope))
    template = _STD_PRECONDITIONS.get(("Seq" if types.is_sequence(type_) else types.get_type_name(type_), call.text))
    return build_term(template, *call.children) if template and not resolve_exec_callee(context, call, scope) else None


def erase_expression(context: FunctionContext, expression: Node, scope: Scope | None = None) -> Node:
    """Return the erased term for `expression`, with each exec call replaced by the value that its contract defines.

    `scope` defaults to the scope at `expression`, which must then be a node of the function's body.
    """
    variables = context.scopes.get_scope_at(expression.start) if scope is None else scope

    def inline_call(call: Node) -> Node:
        function = resolve_exec_callee(context, call, variables)
        if not function:
            return _inline_closure_call(context, call, variables) or _inline_std_method(context, call, variables)
        result = make_name("_returned")
        postconditions = instantiate_postconditions(context, function, get_arguments(call), result)
        return _find_definition(postconditions, result) or call

    return context.elaborator.erase_coercions(expression, variables).rewrite(inline_call)


def _find_definition(facts: Sequence[Node], result: Node) -> Node | None:
    """Return a term that `facts` equate with `result`, by an equation or by two implications."""
    for fact in facts:
        if is_binary(fact, *EQUALITIES):
            for side, other_side in permutations(fact.children):
                if side == result and result.text not in get_free_names(other_side):
                    return other_side
    implied = (Binary(fact).right for fact in facts if is_binary(fact, "==>") and Binary(fact).left == result)
    return next(
        (term for term in implied if build_term("$0 ==> $1", negate_formula(result), negate_formula(term)) in facts),
        None,
    )


def _inline_closure_call(context: FunctionContext, call: Node, scope: Scope) -> Node | None:
    """Return the result of a closure parameter if a precondition `f.ensures((x,), y) ==> y == value` defines it."""
    if get_callee_path(call) not in scope:
        return None
    for quantifier in (node for clause in context.contract.requires for node in clause.find("quant")):
        erased = context.elaborator.erase_coercions(quantifier, context.scopes.parameters)
        premises, conclusion = split_implication(Quantifier(erased).body)
        for premise in premises:
            match premise:
                case Node("method", "ensures", (closure, inputs, result)) | Node(
                    "call", _, (Node("name", "call_ensures"), closure, inputs, result)
                ) if closure == Call(call).callee:
                    if value := _find_definition(get_conjuncts(conclusion), result):
                        variables = (strip_references(variable).text for variable in inputs.children)
                        return substitute_names(value, dict(zip(variables, Call(call).arguments, strict=False)))
    return None


def _inline_std_method(context: FunctionContext, call: Node, scope: Scope) -> Node:
    match call:
        case Node("method", "contains" | "contains_key" | "get" | "len" | "is_empty" as method, (receiver, *arguments)):
            view_type = types.get_standard_view_type(context.elaborator.infer_type(receiver, scope))
            view_name, view = types.get_type_name(view_type), Node("view", "", (receiver,))
            if method == "get" and view_name == "Seq" and len(arguments) == 1:
                return build_term("if $1 < $0.len() { Some($0[$1]) } else { None }", receiver, *arguments)
            if method == "get" and view_name == "Map" and len(arguments) == 1:
                return build_term("if $0.contains_key($1) { Some($0[$1]) } else { None }", view, *arguments)
            if view_name in ("Set", "Map"):
                return call.with_children([view, *arguments])
        case Node("method", "checked_add" | "checked_sub" | "checked_mul" as method, (left, right)):
            type_ = types.strip_references(context.scopes.infer_type(left, scope))
            if types.is_unsigned(type_):
                value = Node("binary", {"add": "+", "sub": "-", "mul": "*"}[method[-3:]], (left, right))
                test = "$1 >= $2" if method == "checked_sub" else "$0 <= $3"
                return build_term(f"if {test} {{ Some($0) }} else {{ None }}", value, left, right, f"{type_.text}::MAX")
        case Node("method", method, operands) if template := _STD_METHODS.get((method, len(operands))):
            return build_term(template, *operands)
        case Node("method", method, operands):
            return build_split_result(method, operands) or call
    return call
