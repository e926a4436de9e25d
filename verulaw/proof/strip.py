"""Removal of the proof from a verified function, which turns it into a proof task."""

import re
from collections import defaultdict
from collections.abc import Iterator

from verulaw.project.crate import Crate
from verulaw.project.edits import Edit
from verulaw.proof.extraction.alignment import FlatStatement, flatten_block
from verulaw.proof.ghost import (
    ASSERTS,
    find_node_path,
    get_declared_variables,
    get_mentioned_names,
    is_ghost_statement,
    is_placeholder,
    unwrap_statement,
)
from verulaw.proof.guard.forms import DisallowedForm, Form, takes_mutable_reference
from verulaw.proof.guard.name_capture import find_mutating_lemmas
from verulaw.proof.layout import Layout
from verulaw.syntax import NONE, Function, Loop, Node
from verulaw.syntax.attribute_syntax import has_spec_attribute
from verulaw.syntax.imports import flatten_imports, is_import

_ATTRIBUTE_END = re.compile(rb"[\s,)]*\]")


def build_proof_removal_edits(crate: Crate, function: Function) -> list[Edit]:
    """Return edits that remove the loop clauses, the `decreases` clause and the ghost statements of `function`.

    These are kept: `assume`s, imports, tracked values, writes to the user's ghost state, the ghost variables that
    code or a closure's contract reads, and the statements that compute a lemma's result.
    """
    if function.body.kind != "block":
        return []
    layout, finder = Layout(function.file, crate.files[function.file]), _ProofFinder(crate, function)
    clauses = {clause.text: clause for clause in function.clauses.children}
    measure = [clauses["decreases"]] if "decreases" in clauses and not clauses.keys() & {"when", "via"} else []
    removed = (*measure, *finder.loop_clauses, *finder.find_removable_statements())
    edits = [layout.remove_span(node.start, node.end) for node in removed]
    return edits + [Edit(function.file, node.start, node.end, "{}") for node in finder.ghost_arm_bodies]


class _ProofFinder:
    def __init__(self, crate: Crate, function: Function) -> None:
        self.loop_clauses: list[Node] = []
        self.ghost_arm_bodies: list[Node] = []
        self._source = crate.files[function.file]
        self._mutators = find_mutating_lemmas(crate)
        self._ghost_statements: list[FlatStatement] = []
        self._read_offsets: dict[str, list[int]] = defaultdict(list)  # of code and required statements, by name
        self._body = function.body
        self._result_statement = NONE
        self._is_unit_lemma = function.mode == "proof" and not function.result and not takes_mutable_reference(function)
        if function.mode != "proof":
            self._visit_code(function.body)
            return
        self._ghost_statements = flatten_block(function.body, "proof")
        if function.result and self._ghost_statements:
            self._result_statement = self._ghost_statements[-1].node

    def _visit_code(self, node: Node) -> None:
        if node.kind == "block":
            for statement in flatten_block(node, "exec"):
                if statement.is_ghost:
                    self._ghost_statements.append(statement)
                else:
                    self._visit_code(statement.node)
            return
        if node.kind in ("name", "raw"):
            self._add_reads(node)
        for child in node.children:
            if node.kind == "loop" and child is Loop(node).clauses:
                closing = has_spec_attribute(node) and _ATTRIBUTE_END.match(self._source, child.end)
                if closing and child.children and not Loop(node).iterator:
                    self.loop_clauses.append(Node("attr", "", (), node.start, closing.end()))
                else:
                    self.loop_clauses += child.children
            elif node.kind == "arm" and child.kind in (*ASSERTS, "block") and is_ghost_statement(child):
                self.ghost_arm_bodies.append(child)
            else:
                self._visit_code(child)

    def find_removable_statements(self) -> Iterator[Node]:
        """Yield each removable ghost statement, or its `proof` block if all the statements in that are removable."""
        required = self._find_required_statements()
        required_block_ids = {id(statement.proof_block) for statement in required}
        nodes = (
            block if (block := statement.proof_block) and id(block) not in required_block_ids else statement.node
            for statement in self._ghost_statements
            if statement not in required
        )
        yield from {node.start: node for node in nodes}.values()

    def _find_required_statements(self) -> set[FlatStatement]:
        statements = self._ghost_statements
        nodes = [unwrap_statement(statement.node) for statement in statements]
        proof_variables = {name for node in nodes if node.text != "tracked" for name in get_declared_variables(node)}
        writes = {statement: self._get_write_set(statement.node) for statement in statements}
        added = [flat for flat in statements if self._is_required(flat.node, writes[flat] - proof_variables)]
        required: set[FlatStatement] = set()
        while added := added or [
            flat for flat in statements if flat not in required and self._is_read(flat, writes[flat])
        ]:
            required.update(added)
            for statement in added:
                self._add_reads(statement.node)
            added = []
        return required

    def _add_reads(self, node: Node) -> None:
        for name in get_mentioned_names(node):
            self._read_offsets[name].append(node.start)

    def _is_read(self, statement: FlatStatement, written: set[str]) -> bool:
        """A variable that `statement` declares can only be read in the rest of its block."""
        node = statement.proof_block or statement.node
        blocks = (block for block in find_node_path(self._body, node.start, node.end) if block.kind == "block")
        scope_end = min((block.end for block in blocks if block.start < node.start), default=self._body.end)
        declared = get_declared_variables(statement.node)
        return any(
            name not in declared or statement.node.start < offset < scope_end
            for name in written
            for offset in self._read_offsets.get(name, ())
        )

    def _is_required(self, statement: Node, written_user_variables: set[str]) -> bool:
        if any(map(is_placeholder, statement.walk())) or statement is self._result_statement:
            return True
        if self._is_unit_lemma:
            return False
        if is_import(statement):
            return any(import_.prefix != "broadcast" for import_ in flatten_imports(statement))
        return bool(written_user_variables) or statement.kind in ("fn", "attr")

    def _get_write_set(self, statement: Node) -> set[str]:
        """Return the variables that `statement` declares or modifies; the empty name represents any other effect."""
        form = Form()
        try:
            form.analyse_node(statement)
        except DisallowedForm:
            return {*get_declared_variables(statement), ""}
        opens_invariant = any("_invariant" in macro for macro in form.macros)
        other_effects = {""} if form.calls & self._mutators or form.has_return or opens_invariant else set()
        return {*get_declared_variables(statement), *form.assigned, *form.mutated, *other_effects}
