"""The locations in the user's text at which the guard allows annotations."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from verulaw.project.crate import Crate
from verulaw.project.support import find_macro_conflict
from verulaw.proof.annotation import AnnotationKind
from verulaw.proof.equivalence import strip_parentheses
from verulaw.proof.ghost import (
    ASSERTS,
    find_node_path,
    get_callee_identifier,
    get_mentioned_names,
    get_mode,
    get_variables,
    is_brace_optional,
    is_claim,
    is_ghost_statement,
    is_placeholder,
    unwrap_statement,
)
from verulaw.proof.guard.forms import DisallowedForm
from verulaw.proof.outline import CONTAINERS
from verulaw.syntax import NONE, Function, Loop, Node, format_node
from verulaw.syntax.attributes import get_attribute_texts
from verulaw.syntax.imports import flatten_imports, is_import
from verulaw.syntax.state_machines import get_inductive_transition, is_state_machine
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import If, Impl, Let

_IMPORT = re.compile(r"[^{(]*\buse\b")
# Methods of Option and Result that call their closure immediately; their vstd contracts require its precondition.
_COMBINATORS = frozenset({"map", "map_err", "map_or", "and_then", "unwrap_or_else", "ok_or_else", "or_else"})


class Location:
    """A span of the user's text. Each method raises DisallowedForm if the span is not what the method expects."""

    def __init__(self, crate: Crate, file: str, start: int, end: int) -> None:
        self.crate = crate
        self.file = file
        self.start = start
        self.end = end
        self.path = find_node_path(crate.get_tree(file), start, end)
        self._exact_depths = [
            depth for depth, node in enumerate(self.path) if depth and (node.start, node.end) == (start, end)
        ]
        self._path_kinds = {node.kind for node in self.path}
        self._later_reads: dict[AnnotationKind, frozenset[str]] = {}

    @cached_property
    def function(self) -> Function:
        node = next((node for node in reversed(self.path) if node.kind == "fn"), None)
        if not node or not ("verus" in self._path_kinds or Function(node).uses_attribute_syntax):
            raise DisallowedForm("proof text is only allowed in a function inside `verus! { }` or with `#[verus_spec]`")
        if Function(node).uses_attribute_syntax and (reason := find_macro_conflict(self.crate)):
            raise DisallowedForm(reason)
        if "macro" in self._path_kinds:
            raise DisallowedForm("proof text is not allowed in macro arguments")
        if Function(node).body.kind == "raw":
            raise DisallowedForm(f"the body of `{node.text}` does not parse")
        return Function(node)

    @cached_property
    def variables(self) -> frozenset[str]:
        return get_variables(self.function.node)

    @cached_property
    def is_unrestricted(self) -> bool:
        """Whether this is in a lemma after its last claim, where a step can only affect the proof of its contract."""
        body = self.function.body
        return (
            self.function.mode == "proof"
            and _find_last_claim_end(body, body.start, self.crate.files[self.file]) <= self.start
        )

    @cached_property
    def is_verified(self) -> bool:
        """Whether Verus proves the function's contract from its body, without an assumption."""
        function = self.function
        attributes = get_attribute_texts(function.node)
        is_trusted = "axiom" in function.qualifiers or any("external" in text for text in attributes)
        is_trusted |= bool(get_inductive_transition(function.node))  # the macro does not check a new precondition
        has_assumption = any(map(is_placeholder, function.body.walk()))
        return bool(function.body) and not (is_trusted or self._is_in_external_item or has_assumption)

    @cached_property
    def _is_in_external_item(self) -> bool:
        crate, module = self.crate, self.crate.modules[self.file]
        containers = [node for node in self.path[:-1] if node.kind in CONTAINERS]
        containers += [crate.get_tree(file) for file, path in crate.modules.items() if module[: len(path)] == path]
        containers += [item.node for _, item in crate.items if item.node.kind == "mod" and item.node.text in module]
        return any("external" in text for node in containers for text in get_attribute_texts(node))

    def get_clause_owner(self, *kinds: str) -> Node:
        """Return the function, loop or closure with this span; its kind must be one of `kinds`."""
        node = next((self.path[depth] for depth in self._exact_depths if self.path[depth].kind in kinds), None)
        if not node or not self.function:
            raise DisallowedForm(f"it is not anchored on a {' or '.join(kinds)}")
        if node.kind == "closure" and get_mode(self.path) != "exec":
            raise DisallowedForm("a closure in a specification has no contract")
        if node.kind == "closure" and self.function.uses_attribute_syntax:
            raise DisallowedForm("a closure's contract is only added inside `verus! { }`")
        return node

    def get_item_container(self, item_text: str) -> Node:
        """Return the file, module or impl that would contain `item_text` if it followed the item with this span."""
        ancestors = self.path[: self._exact_depths[0]] if self._exact_depths else []
        if (
            not ancestors
            or any(node.kind not in ("list", *CONTAINERS) for node in ancestors)
            or self.path[-1].kind == "attr"
            or self.path[len(ancestors)].kind in ("list", "raw")
            or (ancestors[-1].kind == "list" and len(ancestors) > 1 and ancestors[-2].last_child is not ancestors[-1])
        ):
            raise DisallowedForm("a new item must follow an item of a module or impl")
        container = next((node for node in reversed(ancestors) if node.kind in ("mod", "impl", "trait")), ancestors[0])
        if container.kind == "trait" or (container.kind == "impl" and Impl(container).trait):
            raise DisallowedForm("a new member of a trait or of a trait impl changes the trait's meaning")
        if not any(node.kind == "verus" for node in ancestors) and not item_text.startswith("use "):
            if not any(function.uses_attribute_syntax for function in self.crate.get_functions(self.file)):
                raise DisallowedForm("a new item must be inside `verus! { }`")
            if reason := find_macro_conflict(self.crate):
                raise DisallowedForm(reason)
        if any(map(is_state_machine, ancestors)) and _IMPORT.match(item_text):
            raise DisallowedForm("an import is not allowed in a state machine")
        if self._is_in_external_item:
            raise DisallowedForm("Verus does not verify the items of an external module or impl")
        return container

    def get_step_path(self, kind: AnnotationKind) -> Sequence[Node]:
        """Return the path to the node that a step of `kind` is inserted before, after or into."""
        body = self.function.body
        if not self._exact_depths or not body.start <= self.start < self.end <= body.end:
            raise DisallowedForm("a step must be anchored in a function body")
        path = self.path if kind is AnnotationKind.INSIDE else self.path[: self._exact_depths[0] + 1]
        node, parent = path[-1], path[-2]
        if kind is AnnotationKind.INSIDE:
            is_empty_block = node.kind == "block" and not node.children
            is_valid = node.kind in ASSERTS or is_empty_block or (node.kind == "if" and not If(node).else_branch)
        else:
            is_valid = parent.kind == "block" or is_brace_optional(parent, node)
        if not is_valid or (node.kind == "attr" and kind is AnnotationKind.BEFORE):
            raise DisallowedForm("a step must be anchored on a statement, an empty block or an assertion")
        ancestors = path if kind is AnnotationKind.INSIDE else path[:-1]
        is_spec_function = self.function.mode == "spec"
        if (get_mode(ancestors) == "spec" and not is_spec_function) or "clause" in self._path_kinds:
            raise DisallowedForm("a step is not allowed inside a specification")
        if not (self.is_unrestricted or is_spec_function) and any(
            ancestor.kind in ("let", "call") and get_mode(path[: depth + 1]) != "exec"
            for depth, ancestor in enumerate(ancestors)
        ):
            raise DisallowedForm("a step is not allowed inside a ghost value")
        return path

    def find_shadowed_reads(self, kind: AnnotationKind, names: Sequence[str]) -> frozenset[str]:
        """Return the `names` that the user's text reads in the scope of a variable declared here."""
        source, function_end = self.crate.files[self.file], self.function.node.end
        identifiers = [name.removeprefix("r#") for name in names]
        if all(source.find(identifier.encode(), self.start, function_end) < 0 for identifier in identifiers):
            return frozenset()
        if kind not in self._later_reads:
            path = self.get_step_path(kind)
            siblings = path[-2].children if path[-2].kind == "block" else (path[-1],)
            offset = self.start if kind is AnnotationKind.BEFORE else self.end
            following = (
                () if kind is AnnotationKind.INSIDE else tuple(node for node in siblings if node.start >= offset)
            )
            self._later_reads[kind] = get_mentioned_names(Node("block", "", following).rewrite(_remove_loop_clauses))
        return self._later_reads[kind].intersection(identifiers)

    def get_enclosing_clause(self) -> tuple[Node, Node]:
        """Return the clause of which this span is one expression, and its owner; NONE twice outside a clause."""
        if not self.function or not self._exact_depths:
            raise DisallowedForm("it does not span a clause or a statement")
        if "clause" not in self._path_kinds:
            return NONE, NONE
        depth = next((depth for depth in self._exact_depths if self.path[depth - 1].kind == "clause"), None)
        if depth is None:
            raise DisallowedForm("only a whole clause can be removed")
        return self.path[depth - 1], self.path[depth - 3]

    def get_removable_statement(self) -> Node:
        *ancestors, statement = self.get_step_path(AnnotationKind.BEFORE)
        if ancestors[-1].kind != "block" or not (get_mode(ancestors) == "proof" or is_ghost_statement(statement)):
            raise DisallowedForm("it removes a part of the program")
        if not is_removable(statement):
            raise DisallowedForm("it removes one of the user's assertions")
        return statement


@lru_cache(maxsize=64)
def _find_last_claim_end(body: Node, start: int, source: bytes) -> int:
    """Return the end of the last claim in `body`. Equality ignores spans, so `start` and `source` key the cache."""
    return max((node.end for node in body.walk() if is_claim(node)), default=0)


def _remove_loop_clauses(node: Node) -> Node:
    if node.kind != "loop":
        return node
    return node.with_children(NONE if child is Loop(node).clauses else child for child in node.children)


def is_removable(statement: Node) -> bool:
    """Return whether the ghost `statement` asserts nothing and binds no name, except by `let`."""
    node = unwrap_statement(statement)
    if is_import(node):
        return all(import_.prefix == "broadcast" for import_ in flatten_imports(node))
    return node.kind != "fn" and not any(is_claim(part) and not is_placeholder(part) for part in statement.walk())


def is_closure_precondition_checked(crate: Crate, path: Sequence[Node]) -> bool:
    """Return whether the closure at the end of `path` is used, and only where Verus checks its precondition."""
    function = Function(next(node for node in reversed(path) if node.kind == "fn"))
    parent = next(node for node in reversed(path[:-1]) if node.kind not in ("paren", "unary"))
    if parent.kind != "let" or Let(parent).pattern.kind not in ("bind", "modified"):
        return _checks_precondition(crate, function, parent, path[-1])
    name = next(iter(get_bound_names(Let(parent).pattern)), "")
    stack, checked_uses = [(function.body, NONE)], []
    while stack:
        node, consumer = stack.pop()
        if node.kind == "raw" and name in get_mentioned_names(node):
            return False
        if node.kind == "name" and node.text == name and node.start > parent.start:
            checked_uses.append(_checks_precondition(crate, function, consumer, node))
        elif node.kind != "clause" and not is_ghost_statement(node):
            stack += [(child, consumer if node.kind in ("paren", "unary") else node) for child in node.children]
    return bool(checked_uses) and all(checked_uses)


def _checks_precondition(crate: Crate, function: Function, consumer: Node, closure: Node) -> bool:
    if consumer.kind not in ("call", "method"):
        return False
    callee_or_receiver, *_ = consumer.children
    if callee_or_receiver.contains_offset(closure.start):
        return consumer.kind == "call" and strip_parentheses(callee_or_receiver) is closure
    if callees := [candidate for candidate in crate.functions if candidate.name == get_callee_identifier(consumer)]:
        return all(
            any("requires" in format_node(part) for part in candidate.get_clauses("requires")) for candidate in callees
        )
    return (
        consumer.kind == "method"
        and get_callee_identifier(consumer) in _COMBINATORS
        and "impl" not in format_node(function.result)
    )
