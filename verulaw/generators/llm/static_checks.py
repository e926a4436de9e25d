"""Detect loop clauses that cannot compile, which saves a Verus run each, and those that say nothing."""

from verulaw.logic.formulas import TRUE
from verulaw.logic.triggers import select_trigger_groups
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation
from verulaw.semantics import types
from verulaw.semantics.scopes import ScopeAnalysis
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.type_inference import TypeInferrer
from verulaw.syntax import Function, Loop, Node, format_node
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Call, Parameter


def find_compile_error(symbol_table: SymbolTable, function: Function, annotation: Annotation) -> str:
    """Return the reason why Verus is certain to reject `annotation`, or an empty string."""
    if annotation.kind not in LOOP_CLAUSE_KINDS:
        return ""
    clause = annotation.get_term()
    local_names = {binding.text for root in (function.node, clause) for binding in root.find("bind")}
    for call in clause.find("call"):
        name = Call(call).callee.text
        callee = symbol_table.resolve_function(name, function, annotation.start) if name.isidentifier() else None
        if callee and callee.mode == "exec" and not callee.attributes and name not in local_names:
            return f"`{name}` is executable, so a specification cannot call it"
    if any(map(_lacks_trigger, clause.find("quant"))):
        return "its quantifier has no call or indexing that could be a trigger"
    return ""


def is_trivial_clause(symbol_table: SymbolTable, function: Function, annotation: Annotation) -> bool:
    """Return whether `annotation` is a loop clause that follows from reflexivity or from its operand's type."""
    if annotation.kind not in LOOP_CLAUSE_KINDS:
        return False
    match annotation.get_term():
        case Node("binary", "==" | "<=" | ">=" as operator, (left, right)):
            low, high = map(format_node, (right, left) if operator == ">=" else (left, right))
            if low == high or operator == "==":
                return low == high
            loop = next((Loop(n) for n in function.body.find("loop") if n.start == annotation.start), None)
            scope = ScopeAnalysis(symbol_table, function).get_scope_at(loop.body.start if loop else annotation.start)
            operand = right if (low == "0") == (operator == "<=") else left
            type_ = TypeInferrer(symbol_table, function).infer_type(operand, scope)
            if low == "0":
                return type_ == types.NAT or types.is_unsigned(type_)
            return operand.kind == "name" and high == f"{type_.text}::MAX"
    return annotation.get_term() == TRUE


def _lacks_trigger(quantifier: Node) -> bool:
    binders, trigger_list, body = quantifier.children
    binder_types = [Parameter(binder).type_ for binder in binders.children]
    is_scalar = all(types.is_integer(type_) or type_ == types.BOOL for type_ in binder_types)
    may_have_trigger = any(g.children for g in trigger_list.children) or body.find("trigger", "macro", "closure", "let")
    return is_scalar and not may_have_trigger and not select_trigger_groups(get_bound_names(binders), body)
