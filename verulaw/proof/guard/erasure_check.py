"""The erasure check: with their proofs erased, two versions of a file must be equal.

It reads only the two syntax trees, never annotations, so it is independent of bugs in rendering and extraction.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from verulaw.proof.equivalence import get_signature_key, is_trigger_list, is_tuning, normalise_syntax, strip_parentheses
from verulaw.proof.ghost import (
    ASSERTS,
    WORD,
    find_tail_binding,
    get_assert_body,
    get_asserted_formula,
    get_declared_variables,
    get_mentioned_names,
    get_root_variable,
    get_variables,
    is_claim,
    is_ghost_statement,
    is_placeholder,
    is_unit,
    reads_child_value,
    strip_semicolon,
    unwrap_statement,
)
from verulaw.proof.guard.forms import TRUSTED, describe_unparsed_body
from verulaw.proof.outline import CONTAINERS, OutlineEntry, build_outline, pair_entries
from verulaw.syntax import NONE, Function, Loop, Node
from verulaw.syntax.attributes import get_attribute_texts
from verulaw.syntax.imports import flatten_imports, is_import
from verulaw.syntax.terms import get_bound_names, get_children_with_bindings, get_condition_bindings
from verulaw.syntax.views import Arm, AssertForall, Assignment, Attributed, Closure, Impl, Let, Parameter, Quantifier

Scope = dict[str, int]  # the value number of each ghost variable in scope
PathCondition = tuple[Hashable, ...]  # the branches and assumptions that enclose a statement
KeyedNodes = list[tuple[Hashable, Node]]
EMPTY_BLOCK = Node("block")  # the erasure of code that is entirely ghost
_BRANCHING_KINDS = ("if", "match", "loop", "closure")


class _Eraser:
    """Erases the proof of one function, and records each claim with its position and its variables' values."""

    def __init__(
        self, user_variables: frozenset[str] = frozenset(), value_numbers: dict[Hashable, int] | None = None
    ) -> None:
        self.user_variables = user_variables
        self.value_numbers = {} if value_numbers is None else value_numbers
        self.claims: KeyedNodes = []
        self.assumptions: KeyedNodes = []
        self.write_history = -1  # the value number of all ghost returns and ghost writes to user variables so far
        self._position = 0  # the count of executable nodes visited
        self._result_type = NONE

    def erase_function(self, function: Function) -> Node:
        self._result_type = function.result_type
        if function.mode != "proof":
            return self.erase_code(function.body, bool(function.result), {})
        self._record_proof(function.body, {}, ())
        return Node(function.body.kind, function.body.text)

    def erase_code(self, node: Node, is_used: bool, scope: Scope, condition: PathCondition = ()) -> Node:
        node = strip_parentheses(node)
        if node.kind == "block":
            return self._erase_block(node, is_used, dict(scope), condition)
        if node.kind == "attributed":
            attributes = _get_semantic_attributes(node)
            target = self.erase_code(Attributed(node).target, is_used, scope, condition)
            return node.with_children([*attributes, target]) if attributes else target
        if node.kind in ASSERTS:
            self._record_proof(node, scope, condition)
        if node.kind in ASSERTS or node == Node("tuple"):
            return EMPTY_BLOCK
        if not node:
            return node
        self._position += 1
        if node.children:
            return self._erase_children(node, is_used, scope, condition)
        ghost_values = [scope[word] for word in WORD.findall(node.text) if word in scope] if scope else []
        return Node(node.kind, f"{node.text}{ghost_values}") if ghost_values and node.kind in ("name", "raw") else node

    def _erase_children(self, node: Node, is_used: bool, scope: Scope, condition: PathCondition) -> Node:
        position, children = self._position, []
        for index, (child, bound_names) in enumerate(get_children_with_bindings(node)):
            child_scope = _remove_names(scope, bound_names)
            child_condition = (*condition, position, index) if node.kind in _BRANCHING_KINDS else condition
            if node.kind == "closure" and child is Closure(node).clause_list:
                for clause in child.children:
                    for part in clause.children:
                        self._record_claim(part, (clause.text, self._number_term(part, child_scope)), child_condition)
            elif not is_trigger_list(child) and not _is_ghost_header_part(node, child):
                is_read = reads_child_value(node, child)
                is_child_used = is_used if is_read is None else is_read
                children.append(self.erase_code(child, is_child_used, child_scope, child_condition))
        if node.kind == "if" and children[-1] == EMPTY_BLOCK:
            children[-1] = NONE
        return node.with_children(children)

    def _erase_block(self, block: Node, is_used: bool, scope: Scope, condition: PathCondition) -> Node:
        if block.text == "proof":
            self._record_proof(block, scope, condition)
            return EMPTY_BLOCK
        code, has_value = self._erase_statements(block.children, is_used, scope, condition)
        is_single = len(code) == 1 and not block.text and not get_declared_variables(code[0])
        if is_single and (has_value or not is_used or is_unit(code[0])):
            return code[0]
        return Node("block", block.text + ("value" if has_value else ""), tuple(code), block.start, block.end)

    def _erase_statements(
        self, statements: Sequence[Node], is_used: bool, scope: Scope, condition: PathCondition
    ) -> tuple[list[Node], bool]:
        """Return the executable statements, and whether the last one is the block's value."""
        named_tails = []  # `let r = value; r` erases to `value`
        while is_used and (index := find_tail_binding(statements, self._result_type)) is not None:
            binding = Let(statements[index])
            named_tails.append((binding.pattern.text, statements[index + 1 : -1]))
            statements = [*statements[:index], Node("stmt", "", (binding.value,))]
        code, has_value = [], False
        for statement in statements:
            if is_ghost_statement(statement):
                self._record_proof(statement, scope, condition)
                continue
            has_value = is_used and statement is statements[-1] and statement.kind == "stmt" and not statement.text
            erased = self.erase_code(strip_semicolon(statement), has_value, scope, condition)
            if erased != EMPTY_BLOCK:
                code.append(erased)
            has_value = has_value and not is_unit(strip_semicolon(statement)) and erased != EMPTY_BLOCK
            for name in get_declared_variables(statement):
                scope.pop(name, None)
        for name, ghost_statements in reversed(named_tails):
            scope[name] = self._number_value(("tail", self._position))
            self.user_variables |= {name}
            for statement in ghost_statements:
                self._record_proof(statement, scope, condition)
        return code, has_value

    def _record_proof(self, statement: Node, scope: Scope, condition: PathCondition) -> None:
        node = unwrap_statement(statement)
        if statement.kind == "stmt" and strip_semicolon(statement).kind == "attributed":
            condition = (*condition, *_get_semantic_attributes(strip_semicolon(statement)))
        match node:
            case Node("block", _, statements):
                block_scope = dict(scope)
                for child in statements:
                    self._record_proof(child, block_scope, condition)
            case Node("if", _, (test, then_branch, else_branch)):
                number = self._number_term(test, scope)
                self._record_proof(
                    then_branch, _remove_names(scope, get_condition_bindings(test)), (*condition, number, True)
                )
                self._record_proof(else_branch, scope, (*condition, number, False))
            case Node("match", _, (scrutinee, *arms)):
                condition = (*condition, self._number_term(scrutinee, scope))
                for arm in map(Arm, arms):
                    arm_scope = _remove_names(scope, get_bound_names(arm.pattern))
                    condition = (*condition, self._number_value((arm.pattern, self._number_term(arm.guard, arm_scope))))
                    self._record_proof(arm.body, arm_scope, condition)
            case Node("assert" | "assert_all"):
                self._record_assertion(node, scope, condition)
            case Node("none" | "fn" | "item"):
                pass
            case _:
                self._record_simple_statement(node, scope, condition)

    def _record_assertion(self, node: Node, scope: Scope, condition: PathCondition) -> None:
        is_forall = node.kind == "assert_all"
        bound_names = get_bound_names(Quantifier(AssertForall(node).quantifier).parameter_list) if is_forall else []
        has_premise = bool(bound_names and AssertForall(node).conclusion)
        number = self._number_term(get_asserted_formula(node), scope)
        self._record_claim(node, number, condition)
        body_condition = (*condition, number, node.kind, node.text, has_premise)
        self._record_proof(get_assert_body(node), _remove_names(scope, bound_names), body_condition)

    def _record_simple_statement(self, node: Node, scope: Scope, condition: PathCondition) -> None:
        number = self._number_term(node, scope)
        if is_placeholder(node):
            self.assumptions.append(((self._position, condition, number), node))
        elif is_claim(node):
            self._record_claim(node, number, condition)
        for effect in node.find("assign", "jump"):
            if effect.kind == "jump" or get_root_variable(Assignment(effect).target) in self.user_variables:
                self.write_history = self._number_value((self.write_history, self._position, condition, number))
        scope.update(dict.fromkeys((name.removeprefix("r#") for name in get_declared_variables(node)), number))

    def _record_claim(self, node: Node, formula_key: Hashable, condition: PathCondition) -> None:
        self.claims.append(((self._position, condition, self.write_history, formula_key), node))

    def _number_term(self, node: Node, scope: Scope) -> int:
        """Return a value number that is equal for equal terms over equal ghost variables."""
        variables = frozenset((name, scope[name]) for name in get_mentioned_names(node) if name in scope)
        return self._number_value((normalise_syntax(node), variables))

    def _number_value(self, value: Hashable) -> int:
        return self.value_numbers.setdefault(value, len(self.value_numbers))


def _is_ghost_header_part(parent: Node, child: Node) -> bool:
    """Return whether `child` is a loop's iterator name, clauses or absent part, or a closure's result."""
    if parent.kind == "loop":
        return not child or child is Loop(parent).iterator or child is Loop(parent).clauses
    return parent.kind == "closure" and child is Closure(parent).result


def _get_semantic_attributes(node: Node) -> list[Node]:
    return [attribute for attribute in Attributed(node).attributes if not is_tuning(attribute.text)]


def _remove_names(scope: Scope, names: Iterable[str]) -> Scope:
    shadowed = set(names) if scope else ()
    return {name: number for name, number in scope.items() if name not in shadowed} if shadowed else scope


def erase_statement(statement: Node) -> Node:
    """Return the executable `statement` without the proof in it."""
    return _Eraser().erase_code(strip_semicolon(statement), False, {})


def _find_first_missing(expected: KeyedNodes, actual: KeyedNodes) -> Node | None:
    """Return the first node at which the keys of `expected` stop being a subsequence of the keys of `actual`."""
    remaining_keys = (key for key, _ in actual)
    return next((node for key, node in expected if key not in remaining_keys), None)


def _get_contract(function: Function) -> KeyedNodes:
    return [
        ((clause.text, normalise_syntax(part)), part)
        for clause in function.clauses.children
        if clause.text not in ("decreases", "via")
        for part in clause.children or (clause,)
        if not is_trigger_list(part)
    ]


def _get_interface(function: Function, includes_result_name: bool) -> Hashable:
    attributes = tuple(attribute for attribute in function.attributes if not is_tuning(attribute))
    result = function.result if includes_result_name else (function.result.text, function.result_type)
    return attributes, get_signature_key(function), result


def _find_function_change(old: Function, new: Function, contracts: bool) -> tuple[int, str] | None:
    name, has_result_name = old.name, bool(old.result and Parameter(old.result).pattern)
    if _get_interface(old, has_result_name) != _get_interface(new, has_result_name):
        return old.node.start, f"the signature or attributes of `{name}` change"
    old_contract, new_contract = _get_contract(old), _get_contract(new)
    lost_clause = _find_first_missing(old_contract, new_contract)
    if lost_clause or (len(new_contract) > len(old_contract) and not contracts):
        return (lost_clause or old.node).start, f"the contract of `{name}` changes"
    if new.body.kind == "raw" and new.body != old.body:
        return old.body.start, describe_unparsed_body(new)
    before = _Eraser(get_variables(old.node))
    after = _Eraser(before.user_variables, before.value_numbers)
    if before.erase_function(old) != after.erase_function(new):
        return old.body.start, f"the {'definition' if old.mode == 'spec' else 'code'} of `{name}` changes"
    if lost_claim := _find_first_missing(before.claims, after.claims):
        return lost_claim.start, "this assertion is dropped, or its meaning changes"
    if _find_first_missing(after.assumptions, before.assumptions):
        return old.body.start, f"`{name}` has a new assumption"
    if old.mode != "proof" and before.write_history != after.write_history:
        return old.body.start, f"the writes of `{name}` to the user's ghost state change"
    return None


def _count_trusted_words(roots: Iterable[Node]) -> Counter[str]:
    nodes = (node for root in roots for node in root.find("name", "method", "raw", "attr"))
    words = (word for node in nodes if '"' not in node.text or node.kind == "attr" for word in WORD.findall(node.text))
    return Counter(word for word in words if word in TRUSTED or word.startswith("external"))


def _get_imports(entries: Iterable[OutlineEntry]) -> dict[Hashable, Node]:
    return {
        (entry.module, import_): entry.node
        for entry in entries
        if is_import(entry.node)
        for import_ in flatten_imports(entry.node)
        if import_.prefix != "broadcast"
    }


def _is_proof_item(entry: OutlineEntry) -> bool:
    """Return whether a new item is of a kind that proofs use, at a location where Verus verifies it."""
    node, owner = entry.node, entry.node if entry.node.kind == "impl" else entry.owner
    if is_import(node) or is_tuning(node.text):
        return True
    if node.kind == "attr":  # a `cfg` on one of the user's blocks would also change the key of each item in it
        return node.text.startswith("#[cfg(") and [ancestor.kind for ancestor in entry.ancestors[-1:]] == ["verus"]
    if any("external" in text for ancestor in entry.ancestors for text in get_attribute_texts(ancestor)):
        return False
    if owner and (owner.kind == "trait" or Impl(owner).trait):
        return False
    if node.kind == "fn":
        function = Function(node)
        return bool(function.body) and (function.mode != "exec" or (node.text == "main" and not function.body.children))
    return node.kind in ("verus", "mod", "const", "datatype", "alias", "impl") or node.text == "group"


def find_first_change(before: Node, after: Node, *, contracts: bool = False) -> tuple[int, str] | None:
    """Return an offset in `before` and a description of its change, or None if `after` differs only in proofs."""
    old_entries, new_entries = list(build_outline(before)), list(build_outline(after))
    pairs = pair_entries(old_entries, new_entries)
    paired = set(pairs.values())
    added = [entry for entry in new_entries if entry not in paired]
    items = [(old.node, pairs[old].node if old in pairs else NONE) for old in old_entries]
    changed = [(old, new) for old, new in items if old.kind not in CONTAINERS and old != new]
    for old, new in changed:
        if (
            is_import(old)
            or is_tuning(old.text)
            or (new and old.kind != "fn" and normalise_syntax(old) == normalise_syntax(new))
        ):
            continue
        if not new or old.kind != "fn":
            return old.start, f"`{old.text}` is {'changed' if new else 'dropped'}"
        if change := _find_function_change(Function(old), Function(new), contracts):
            return change
    new_imports = _get_imports(new_entries)
    for key, node in _get_imports(old_entries).items():
        if key not in new_imports:
            return node.start, "this import is dropped"
    for entry in added:
        if not _is_proof_item(entry):
            return 0, f"the new item `{entry.node.text}` is not a part of a proof"
    new_nodes = [*(entry.node for entry in added if entry.node.kind not in CONTAINERS), *(new for _, new in changed)]
    for word in _count_trusted_words(new_nodes) - _count_trusted_words(old for old, _ in changed):
        return 0, f"a new `{word}` adds an unproved assumption"
    return None
