"""The elements of an existing proof that can be removed, and their rendering under activation literals."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from verulaw.project.crate import Crate
from verulaw.project.edits import Edit
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS, Annotation, AnnotationKind
from verulaw.proof.ghost import (
    ASSERTS,
    find_node_path,
    get_mode,
    is_claim,
    is_ghost_statement,
    is_value_used,
    unwrap_statement,
)
from verulaw.proof.guard.forms import MACROS, DisallowedForm, Form
from verulaw.proof.render import ACTIVATION_FUNCTION
from verulaw.syntax import Function, Loop, Node
from verulaw.syntax.function import get_clause_expressions
from verulaw.syntax.headers import get_header_keyword

_STATEMENT_KINDS = (*ASSERTS, "call", "method", "macro", "if", "match", "block")


@dataclass(frozen=True, eq=False)
class ProofElement:
    """A loop clause, or a ghost statement with no effect on any variable."""

    node: Node
    removal: Annotation
    parent: "ProofElement | None"  # the innermost element that contains it
    is_clause: bool = False
    is_in_code: bool = False  # an assertion outside any `proof` block

    def iterate_ancestors(self) -> Iterator["ProofElement"]:
        ancestor = self.parent
        while ancestor:
            yield ancestor
            ancestor = ancestor.parent

    def contains_element(self, other: "ProofElement") -> bool:
        return other is self or self in other.iterate_ancestors()

    @property
    def is_assertion(self) -> bool:
        return not self.is_clause and unwrap_statement(self.node).kind in ASSERTS


def find_proof_elements(crate: Crate, function: Function, mutators: Collection[str]) -> list[ProofElement]:
    """Return the removable elements of `function` in preorder. `mutators` names the lemmas that modify ghost state.

    In a function with no postcondition the assertions are the specification, so only their proofs are removable.
    """
    root, elements = function.verbatim.node, list[ProofElement]()
    keeps_claims = not _has_postcondition(crate, function)

    def add_element(node: Node, parent: ProofElement | None, is_clause: bool, is_in_code: bool) -> ProofElement:
        removal = Annotation(AnnotationKind.REMOVE, function.file, node.start, node.end, "", origin="simplify")
        elements.append(ProofElement(node, removal, parent, is_clause, is_in_code))
        return elements[-1]

    def visit_node(path: list[Node], parent: ProofElement | None) -> None:
        node = path[-1]
        if node.kind in ("fn", "macro", "clause", "quant") or (node.kind == "assert" and node.text):
            return  # an assertion with a prover has a query of its own, which no activation literal affects
        if node.kind == "loop":
            for clause in get_clause_expressions(Loop(node).clauses, *LOOP_CLAUSE_KINDS):
                add_element(clause, parent, True, False)
        if node.kind == "stmt" and _is_removable_statement(path, mutators):
            is_specification = keeps_claims and all(ancestor.kind not in ASSERTS for ancestor in path)
            if not (is_specification and any(map(is_claim, node.walk()))):
                parent = add_element(node, parent, False, get_mode(path[:-1]) == "exec")
        for child in node.children:
            visit_node([*path, child], parent)

    visit_node(find_node_path(root, function.body.start, function.body.end)[:2], None)
    return elements


def _has_postcondition(crate: Crate, function: Function) -> bool:
    declarations = (f for f in crate.functions if f.owner.kind == "trait" and f.name == function.name)
    return any(f.get_clauses("ensures", "returns") for f in (function, *(declarations if function.trait else ())))


def _is_removable_statement(path: list[Node], mutators: Collection[str]) -> bool:
    statement, mode = path[-1], get_mode(path[:-1])
    node = unwrap_statement(statement)
    if (
        node.kind not in _STATEMENT_KINDS
        or get_header_keyword(statement)
        or (node.kind, node.text) == ("block", "proof")
    ):
        return False
    is_ghost = mode == "proof" or (mode == "exec" and is_ghost_statement(statement))
    is_value = not statement.text and node.kind not in ASSERTS and is_value_used(path)
    return is_ghost and not is_value and has_no_effect(statement, mutators)


def has_no_effect(statement: Node, mutators: Collection[str]) -> bool:
    """Return whether the ghost `statement` assumes nothing, modifies no variable and does not return."""
    form = Form()
    try:
        form.analyse_node(statement)
    except DisallowedForm:
        return False
    return not form.has_effect and form.calls.isdisjoint(mutators) and form.macros <= MACROS


def guard_elements(
    elements: Collection[ProofElement], literals: Mapping[Annotation, int]
) -> tuple[list[Edit], list[Edit]]:
    """Return the opening and the closing edits that disable each element while its activation literal is true."""
    opening, closing = [], []
    for element in elements:
        removal, literal = element.removal, f"!{ACTIVATION_FUNCTION}({literals[element.removal]})"
        prefix, suffix = (f"{literal} ==> (", ")") if element.is_clause else (f"if {literal} {{ ", "; }")
        if element.is_in_code:
            prefix, suffix = "proof { " + prefix, suffix + " }"
        if element.node.text == ";":
            suffix = suffix.removeprefix(";")
        opening.append(Edit(removal.file, removal.start, removal.start, prefix, removal))
        closing.append(Edit(removal.file, removal.end, removal.end, suffix, removal))
    return opening, closing[::-1]
