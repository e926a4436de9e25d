"""The input that all analyses of one function share."""

from verulaw.logic.elaboration import Elaborator
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics.scopes import ScopeAnalysis
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function, Node
from verulaw.syntax.views import Constant


class FunctionContext:
    """A function with its contract, its scopes, and the elaborator for terms written inside it."""

    def __init__(self, symbol_table: SymbolTable, function: Function) -> None:
        self.symbol_table = symbol_table
        self.function = function
        self.contract = symbol_table.get_contract(function)
        self.elaborator = Elaborator(symbol_table, function)
        self.scopes = ScopeAnalysis(symbol_table, function)

    def find_constant(self, term: Node) -> Constant | None:
        """Return the crate's `const` item that `term` names."""
        node = self.symbol_table.find_definition("const", term.text, self.function) if term.kind == "name" else None
        return Constant(node) if node else None

    def get_reveal_path(self, function: Function) -> str:
        """Return the path that names `function` in a `reveal` or a `hide`, which do not accept `Self`."""
        if function.owner and (function.in_vstd or function.owner is self.function.owner):
            return "::".join(function.path[-2:])
        return self.symbol_table.get_call_path(function, self.function)

    def build_annotation(
        self,
        kind: AnnotationKind,
        anchor: Node,
        text: str,
        origin: str = "",
        parent: Annotation | None = None,
        order: int = 0,
    ) -> Annotation:
        return Annotation(kind, self.function.file, anchor.start, anchor.end, text, parent, order, origin)
