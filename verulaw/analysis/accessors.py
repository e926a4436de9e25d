"""Views and getters that only return a field. Contracts use them where the code writes the field itself."""

from functools import partial

from verulaw.analysis.function_context import FunctionContext
from verulaw.logic.terms import is_old_call
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Node


def inline_accessors(context: FunctionContext, term: Node, scope: Scope) -> Node:
    """Return the erased `term` with each accessor whose body is visible replaced by its field, as in `self.items`."""

    def inline_accessor(entered: tuple[Function, ...], node: Node) -> Node:
        if node.kind not in ("view", "method") or len(node.children) != 1 or not _is_field_path(*node.children):
            return node
        call = Node("method", node.text or "view", node.children)
        if not context.symbol_table.find_own_functions(call.text):
            return node
        function = context.elaborator.find_definition(call, scope)
        if not function or function.in_vstd or function.has_attribute("opaque") or function.get_clauses("decreases"):
            return node
        if function in entered:  # it is recursive, and its `decreases` is still missing
            return node
        body = context.elaborator.instantiate_erased(function, function.body, node.children)
        body = body.rewrite(partial(inline_accessor, (*entered, function)))
        return body if body.find("field") and _is_field_path(body) else node

    return term.rewrite(partial(inline_accessor, ()))


def _is_field_path(term: Node) -> bool:
    match term:
        case Node("field" | "view", _, (operand,)) | Node("method", "len", (operand,)):
            return _is_field_path(operand)
    return term.kind == "name" or is_old_call(term)
