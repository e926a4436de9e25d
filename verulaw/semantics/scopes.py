"""The variables in scope at an offset in a function, with their types."""

from verulaw.semantics import types
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.terms import get_bound_names, make_name
from verulaw.syntax.views import Let


class ScopeAnalysis(TypeInferrer):
    """Also infers the types of variables such as `let mut i = 0` and `let v = Vec::new()` from their later uses."""

    def __init__(self, symbol_table: SymbolTable, function: Function) -> None:
        super().__init__(symbol_table, function, function.mode == "exec")
        self._types_from_uses: dict[tuple[int, str], Node] = {}

    def get_scope_at(self, offset: int) -> Scope:
        """Return the scope of the innermost node that contains `offset`."""
        node, scope = self.function.body, self.parameters
        while inner := next(
            (pair for pair in self.get_scoped_children(node, scope) if pair[0].contains_offset(offset)), None
        ):
            node, scope = inner
        return scope

    def extend_scope_by_statement(self, statement: Node, scope: Scope) -> Scope:
        if statement.kind != "let":
            return super().extend_scope_by_statement(statement, scope)
        extended = dict(super().extend_scope_by_statement(statement, scope))
        for variable in get_bound_names(Let(statement).pattern):
            key, type_ = (statement.start, variable), extended[variable]
            if not types.is_known(type_) and key not in self._types_from_uses:
                self._types_from_uses[key] = type_  # ends the recursion through the scopes of its uses
                inferred = self._infer_from_uses(variable, statement.end)
                is_compatible = types.unify_types(type_, inferred, (), {}) or not self.symbol_table.find_type(
                    type_.text
                )
                self._types_from_uses[key] = inferred if inferred and is_compatible else type_
            extended[variable] = self._types_from_uses.get(key, type_)
        return extended

    def _infer_from_uses(self, variable_name: str, start: int) -> Node:
        variable, body = make_name(variable_name), self.function.body
        match body.children:
            case (*_, tail) if tail.children == (variable,) and self.function.result:
                return self.get_result_type()
        uses = (node for node in body.walk() if node.start >= start and variable in node.children)
        return next(filter(types.is_known, (self._infer_from_use(variable, use) for use in uses)), NONE)

    def _infer_from_use(self, variable: Node, use: Node) -> Node:
        match use:
            case Node("index", _, (_, index)) if index == variable:
                return types.USIZE
            case Node("jump", "return"):
                return self.get_result_type()
            case Node("method", "push" | "set" | "insert", (receiver, *_, element)) if receiver == variable:
                return types.make_type("Vec", self.infer_type(element, self.get_scope_at(use.start)))
            case Node("assign" | "binary", operator, (left, right)) if operator not in ("<<", ">>", "<<=", ">>="):
                return types.strip_references(
                    self.infer_type(right if left == variable else left, self.get_scope_at(use.start))
                )
        return NONE
