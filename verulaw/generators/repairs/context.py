"""The input that the rules for rewrites share."""

from collections.abc import Collection, Sequence

from verulaw.analysis.function_context import FunctionContext
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.deletion import find_comments
from verulaw.proof.elements import ProofElement
from verulaw.proof.ghost import find_innermost, find_node_path, get_variables, unwrap_statement
from verulaw.proof.layout import Layout
from verulaw.proof.rewrite import read_dedented_text
from verulaw.semantics import types
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function, Loop, Node
from verulaw.syntax.terms import make_fresh_name


class RewriteContext(FunctionContext):
    def __init__(
        self,
        symbol_table: SymbolTable,
        function: Function,
        elements: Sequence[ProofElement],
        excluded_lemmas: Collection[Function] = (),
    ) -> None:
        """New text may not call the `excluded_lemmas`."""
        super().__init__(symbol_table, function)
        self.elements, self.excluded_lemmas = elements, excluded_lemmas
        self.layout = Layout(function.file, symbol_table.crate.files[function.file])
        self._statements = {element.node.start: element for element in elements if not element.is_clause}
        self._reserved_names: set[str] = set()
        self._snapshot_names: dict[tuple[str, int], str] = {}  # by variable and offset

    def get_element(self, statement: Node) -> ProofElement | None:
        return self._statements.get(statement.start)

    def list_assertions(self) -> list[ProofElement]:
        """Return the elements that are assertions for the ordinary solver."""
        return [e for e in self.elements if e.is_assertion and not unwrap_statement(e.node).text]

    def find_loop(self, clause: Node) -> Loop:
        return Loop(find_innermost(find_node_path(self.function.verbatim.body, clause.start, clause.end), "loop"))

    def read_statement(self, statement: Node) -> str:
        """Return the text of `statement` as a step, with a `;` if it needs one."""
        text = read_dedented_text(self.layout, statement)
        return text if text.endswith((";", "}")) else f"{text};"

    def has_comments(self, node: Node) -> bool:
        return bool(find_comments(self.layout.source[node.start : node.end]))

    def reserve_item_name(self, preferred_name: str) -> str:
        item_names = {item.node.text for _, item in self.symbol_table.crate.items}
        self._reserved_names.add(name := make_fresh_name(preferred_name, item_names | self._reserved_names))
        return name

    def declare_snapshot(self, variable: str, statement: Node) -> tuple[str, Annotation, Node]:
        """Return the name, the `let` and the type of a ghost copy of `variable` as it is before `statement`."""
        if (key := (variable, statement.start)) not in self._snapshot_names:
            used_names = {*get_variables(self.function.node), *self._snapshot_names.values()}
            self._snapshot_names[key] = make_fresh_name(f"previous_{variable.removeprefix('r#')}", used_names)
        name, type_ = self._snapshot_names[key], self.scopes.get_scope_at(statement.start)[variable]
        text = f"let {name} = {'&*' * types.is_mutable(type_)}{variable};"
        return name, self.build_annotation(AnnotationKind.BEFORE, statement, text, "snapshot"), make_shared_type(type_)


def make_shared_type(type_: Node) -> Node:
    """Return `type_` with `&` for `&mut`."""
    return types.make_type("&", *type_.children) if types.is_mutable(type_) else type_
