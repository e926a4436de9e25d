"""A parallel traversal of two versions of one function that extracts what the second adds."""

from collections.abc import Collection, Hashable
from itertools import groupby, pairwise

from verulaw.proof.annotation import AnnotationKind
from verulaw.proof.equivalence import (
    get_prover_attribute,
    get_signature_key,
    is_trigger_list,
    is_tuning,
    normalise_ranges,
    normalise_syntax,
    strip_parentheses,
)
from verulaw.proof.extraction.alignment import (
    FlatStatement,
    IndexPairs,
    align_statements,
    find_common_subsequence,
    flatten_block,
)
from verulaw.proof.extraction.clauses import ClauseExtractor, quote_node
from verulaw.proof.extraction.collector import Anchor, AnnotationCollector
from verulaw.proof.ghost import (
    ASSERTS,
    find_tail_binding,
    get_assert_body,
    get_asserted_formula,
    get_callee_identifier,
    get_declared_variables,
    is_brace_optional,
    is_claim,
    is_unit,
    reads_child_value,
    strip_semicolon,
    unwrap_statement,
)
from verulaw.proof.guard.erasure_check import EMPTY_BLOCK, erase_statement
from verulaw.syntax import NONE, Function, Loop, Node, format_node
from verulaw.syntax.ranges import is_range_index
from verulaw.syntax.views import Assignment, Closure, If, Let, Parameter


class FunctionExtractor:
    """In each method, `old` is from the original and `new` is the corresponding part of the candidate."""

    def __init__(self, collector: AnnotationCollector, lemma_names: Collection[str], is_fragment: bool = False) -> None:
        self.collector = collector
        self.lemma_names = lemma_names  # the proof functions of either version
        self.is_fragment = is_fragment  # text that a fragment lacks is omitted, not removed
        self.clauses = ClauseExtractor(collector, is_fragment)
        self._subject = "the code"
        self._result_type = NONE
        self._added_variables: set[str] = set()  # the executable variables that only the candidate has
        self._paired_loop_ids: set[int] = set()

    def compare_functions(self, old: Function, new: Function) -> None:
        collector, clauses, node = self.collector, self.clauses, old.node
        self._subject = f"the definition of `{old.name}`" if old.mode == "spec" else "the code"
        self._result_type = old.result_type
        clauses.compare_attributes(node, old.attribute_list.children, new.attribute_list.children)
        inner = [child for child in new.body.children if child.kind == "attr" and child not in old.body.children]
        clauses.compare_attributes(node, (), [attribute for attribute in inner if is_tuning(attribute.text)])
        if (prover := get_prover_attribute(new)) and prover != get_prover_attribute(old):
            collector.add_annotation(Anchor(AnnotationKind.ATTRIBUTE, node), prover, new.bounds)
        if get_signature_key(old) != get_signature_key(new):
            collector.add_difference(node, new.node, f"the signature of `{old.name}` is changed")
            for old_parameter, new_parameter in zip(old.parameters, new.parameters, strict=False):
                clauses.record_renames(Parameter(old_parameter).pattern, Parameter(new_parameter).pattern)
        clauses.compare_results(node, old.result, new.result, new.node)
        clauses.compare_contracts(node, old.clauses, new.clauses, f"the contract of `{old.name}`")
        if old.body.kind == new.body.kind == "block":
            self._compare_blocks(old.body, new.body, old.mode, bool(old.result))
            self._compare_moved_loops(old.body, new.body)
        elif old.body != new.body:
            reason = f"the body of `{old.name}` is {'changed' if old.body else 'new'}"
            collector.add_difference(node, new.node, reason)

    def compare_fragment(self, old: Function, new: Node) -> None:
        """Loop clauses are anchored on every loop; statements in the block that shares the most code with them."""
        self._result_type = old.result_type
        if new.kind == "list":
            for loop in old.body.find("loop"):
                self.clauses.compare_loop_clauses(loop, new)
            return

        def get_code(block: Node) -> list[Node]:
            return [statement.code for statement in flatten_block(block, old.mode) if not statement.is_ghost]

        blocks = [old.body, *(block for block in old.body.find("block") if old.mode == "exec" and not block.text)]
        new_code = get_code(new)
        closest = max(blocks, key=lambda block: len(find_common_subsequence(get_code(block), new_code)))
        self._compare_blocks(closest, new, old.mode, closest is old.body and bool(old.result))
        self._compare_moved_loops(old.body, new)

    def _compare_moved_loops(self, old: Node, new: Node) -> None:
        """Extract the clauses of the loops that a change of the code has moved."""
        for key in (lambda loop: normalise_syntax(Loop(loop).head), lambda loop: loop.kind):
            old_loops, new_loops = (
                [loop for loop in body.find("loop") if id(loop) not in self._paired_loop_ids] for body in (old, new)
            )
            for i, j in find_common_subsequence(list(map(key, old_loops)), list(map(key, new_loops))):
                if self._paired_loop_ids.isdisjoint((id(old_loops[i]), id(new_loops[j]))):
                    self._compare_loops(Loop(old_loops[i]), Loop(new_loops[j]))

    def _compare_nodes(self, old: Node, new: Node, mode: str, is_used: bool) -> None:
        if old == new and not self.collector.renames:
            self._paired_loop_ids.update(id(loop) for side in (old, new) for loop in side.find("loop"))
            return
        old, new = self._strip_attributes(strip_parentheses(old), strip_parentheses(new))
        if mode != "exec" and (is_range_index(old) or is_range_index(new)):
            old, new = (strip_parentheses(normalise_ranges(side)) for side in (old, new))
        match old.kind if old.kind == new.kind else "":
            case "loop":
                self._compare_loops(Loop(old), Loop(new))
            case "block" if old.text == new.text:
                self._compare_blocks(old, new, "proof" if old.text == "proof" else mode, is_used)
            case "closure" if mode == "exec":
                self._compare_closures(Closure(old), Closure(new))
            case "fn":
                FunctionExtractor(self.collector, self.lemma_names).compare_functions(Function(old), Function(new))
            case "assert" | "assert_all":
                self._compare_assertions(old, new)
            case "bind" if old != new:
                self.clauses.record_renames(old, new)
                self._report_change(old, new, f"{quote_node(old)} becomes {quote_node(new)}")
            case _:
                self._compare_children(old, new, mode, is_used)

    def _compare_children(self, old: Node, new: Node, mode: str, is_used: bool) -> None:
        old_children, new_children = (
            [child for child in side.children if not is_trigger_list(child)] for side in (old, new)
        )
        has_same_shape = old.kind == new.kind and len(old_children) == len(new_children)
        is_ghost_let = old.kind == "let" and mode == "proof" and "tracked" not in (old.text, new.text)
        if not has_same_shape or (old.text != new.text and not is_ghost_let):
            self._report_change(old, new, f"{quote_node(old)} becomes {quote_node(new)}")
        for old_child, new_child in zip(old_children, new_children, strict=True) if has_same_shape else ():
            is_read = reads_child_value(old, old_child)
            is_child_used = is_used if is_read is None else is_read
            if old.kind == "if" and new_child and not old_child:
                self._add_statements(
                    Anchor(AnnotationKind.INSIDE, old), flatten_block(new_child, mode), set(), mode, NONE
                )
            elif old_child and is_brace_optional(old, old_child) and _may_gain_steps(old, old_child, new_child, mode):
                self._compare_blocks(old_child, new_child or EMPTY_BLOCK, mode, is_child_used)
            else:
                self._compare_nodes(old_child, new_child, mode, is_child_used)

    def _report_change(self, old: Node, new: Node, description: str) -> None:
        self.collector.add_difference(old, new, f"{self._subject} is changed: {description}")

    def _strip_attributes(self, old: Node, new: Node) -> tuple[Node, Node]:
        if "attributed" not in (old.kind, new.kind):
            return old, new
        (*old_attributes, old), (*new_attributes, new) = (
            side.children if side.kind == "attributed" else (side,) for side in (old, new)
        )
        self.clauses.compare_attributes(old, old_attributes, new_attributes)
        return strip_parentheses(old), strip_parentheses(new)

    def _compare_closures(self, old: Closure, new: Closure) -> None:
        if old.node.text != new.node.text:
            self._report_change(old.node, new.node, f"{quote_node(old.node)} becomes {quote_node(new.node)}")
        self._compare_nodes(old.parameter_list, new.parameter_list, "exec", True)
        self.clauses.compare_results(old.node, old.result, new.result, new.node)
        self.clauses.compare_contracts(old.node, old.clause_list, new.clause_list, "the closure's contract")
        compare = self._compare_blocks if _may_gain_steps(old.node, old.body, new.body, "exec") else self._compare_nodes
        compare(old.body, new.body, "exec", True)

    def _compare_loops(self, old: Loop, new: Loop) -> None:
        self._paired_loop_ids |= {id(old.node), id(new.node)}
        if old.keyword != new.keyword:
            self._report_change(old.node, new.node, f"a `{old.keyword}` loop becomes a `{new.keyword}` loop")
        else:
            for old_part, new_part in ((old.label, new.label), (old.pattern, new.pattern), (old.head, new.head)):
                self._compare_nodes(old_part, new_part, "exec", True)
        if new.iterator and old.keyword == "for" and not old.iterator:
            self.collector.add_annotation(Anchor(AnnotationKind.ITERATOR, old.node), new.iterator.text, new.iterator)
        elif old.iterator and new.iterator:
            self._compare_nodes(old.iterator, new.iterator, "exec", True)
        elif old.iterator:
            self.collector.add_difference(old.iterator, new.node, "the name of the loop's iterator is dropped")
        self.clauses.compare_loop_clauses(old.node, new.clauses)
        self._compare_blocks(old.body, new.body, "exec", False)

    def _compare_assertions(self, old: Node, new: Node) -> None:
        if get_assert_body(old):
            self._compare_blocks(get_assert_body(old), get_assert_body(new) or EMPTY_BLOCK, "proof", False)
        else:
            self.collector.add_steps(Anchor(AnnotationKind.INSIDE, old), get_assert_body(new).children)
        old_formula, new_formula = (normalise_ranges(get_asserted_formula(side)) for side in (old, new))
        if _get_prover_key(old) != _get_prover_key(new) or old_formula != new_formula:
            formula, *_ = old.children
            self.collector.add_difference(old, new, f"the user's assertion {quote_node(formula)} is changed")

    def _compare_blocks(self, old_block: Node, new_block: Node, mode: str, is_used: bool) -> None:
        old = flatten_block(old_block, mode)
        if old and mode == "exec" and is_used and new_block.kind == "block":
            new_block = self._extract_tail_binding(old_block, old[-1].node, new_block)
        new = flatten_block(new_block, mode)
        pairs = align_statements(old, new)
        paired_block_ids = {id(new[j].proof_block) for _, j in pairs}
        value = new[-1].node if new and is_used and mode == "proof" else NONE
        for (i, j), (next_i, next_j) in pairwise([(-1, -1), *pairs, (len(old), len(new))]):
            for statement in old[i + 1 : next_i]:
                self._remove_statement(statement)
            for _, group in groupby(new[j + 1 : next_j], key=lambda statement: id(statement.proof_block)):
                added = list(group)
                anchor = self._choose_anchor(old_block, old, new, [(i, j), (next_i, next_j)], added[0], is_used)
                self._add_statements(anchor, added, paired_block_ids, mode, value)
            if next_i < len(old):
                is_tail = is_used and next_i == len(old) - 1
                self._compare_statements(old[next_i], new[next_j], mode, is_tail, new[-1])

    def _extract_tail_binding(self, old_block: Node, old_tail: Node, new_block: Node) -> Node:
        """If `new_block` names the value of `old_tail`, extract that, and return the block without the binding."""
        statements = new_block.children
        index = find_tail_binding(statements, self._result_type)
        if index is None or statements[-1] == old_tail or old_tail.text == ";" or old_tail.kind == "let":
            return new_block
        binding = Let(statements[index])
        is_old_tail_named = find_tail_binding(old_block.children, self._result_type) is not None
        if unwrap_statement(old_tail) == unwrap_statement(statements[-1]) or (
            is_old_tail_named and binding.value != unwrap_statement(old_tail)
        ):
            return new_block  # the original has this binding too, possibly with another name
        text = f"{binding.pattern.text}: {format_node(binding.type_)}" if binding.type_ else binding.pattern.text
        annotation = self.collector.add_annotation(Anchor(AnnotationKind.TAIL, old_tail), text, binding.node)
        anchor = Anchor(AnnotationKind.INSIDE, old_tail, annotation)
        steps = flatten_block(Node("block", "", statements[index + 1 : -1]), "exec")
        for _, group in groupby(steps, key=lambda statement: id(statement.proof_block)):
            self._add_statements(anchor, list(group), set(), "exec", NONE)
        value = Node("stmt", "", (binding.value,), binding.value.start, binding.value.end)
        return new_block.with_children([*statements[:index], value])

    def _choose_anchor(
        self,
        old_block: Node,
        old: list[FlatStatement],
        new: list[FlatStatement],
        gap: IndexPairs,
        added: FlatStatement,
        is_used: bool,
    ) -> Anchor:
        """Return an anchor within `gap` at which `added` has the same variables in scope as in the candidate."""
        (i, j), (next_i, next_j) = gap
        if i >= 0 and added.proof_block and added.proof_block is new[j].proof_block:
            return Anchor(AnnotationKind.AFTER, old[i].node)
        if next_i < len(old):
            following = old[next_i]
            is_in_same_block = (added.proof_block and added.proof_block is new[next_j].proof_block) or (
                i >= 0 and old[i].proof_block is following.proof_block
            )
            return Anchor(
                AnnotationKind.BEFORE, following.node if is_in_same_block else following.proof_block or following.node
            )
        if old_block.kind == "block" and not old_block.children:
            return Anchor(AnnotationKind.INSIDE, old_block)
        last = old_block.last_child if old_block.kind == "block" else old_block
        last = old[i].proof_block or old[i].node if self.is_fragment and i >= 0 else last
        is_value = is_used and last.text != ";" and last.kind != "let" and not is_unit(unwrap_statement(last))
        return Anchor(
            AnnotationKind.BEFORE if is_value or unwrap_statement(last).kind == "jump" else AnnotationKind.AFTER, last
        )

    def _compare_statements(
        self, old: FlatStatement, new: FlatStatement, mode: str, is_used: bool, new_last: FlatStatement
    ) -> None:
        old_node, new_node = strip_semicolon(old.node), strip_semicolon(new.node)
        if (
            {old_node.kind, new_node.kind} <= {*ASSERTS}
            and _get_prover_key(old_node) != _get_prover_key(new_node)
            and not any(map(is_claim, get_assert_body(old_node).walk()))
        ):
            self.collector.add_step(
                Anchor(AnnotationKind.BEFORE, old.node), new_node
            )  # the user's assertion follows from it
            return
        is_value = is_used and not (old.node.kind == "stmt" and old.node.text)
        if is_used and not old.is_ghost and not is_unit(unwrap_statement(old_node)) and old_node.kind != "let":
            is_new_value = new is new_last and not (new.node.kind == "stmt" and new.node.text)
            if is_new_value != is_value and not self.is_fragment:
                self._report_change(old_node, new_node, f"the value of {quote_node(old_node)} is not kept")
        self._compare_nodes(old_node, new_node, "proof" if old.is_ghost else mode, is_value)

    def _remove_statement(self, statement: FlatStatement) -> None:
        if self.is_fragment or is_tuning(statement.node.text):
            return
        if statement.is_ghost:
            self.collector.add_annotation(Anchor(AnnotationKind.REMOVE, statement.node), "", NONE)
        else:
            self._report_change(statement.node, NONE, f"{quote_node(statement.node)} is dropped")

    def _add_statements(
        self, anchor: Anchor, statements: list[FlatStatement], paired_block_ids: set[int], mode: str, value: Node
    ) -> None:
        """Add new `statements` that are all in the same `proof` block, or all in none."""
        proof_block = statements[0].proof_block if statements else NONE
        binds_names = any(
            get_declared_variables(statement.node) or statement.node.kind == "item" for statement in statements
        )
        if proof_block and id(proof_block) not in paired_block_ids and binds_names:
            block = self.collector.add_annotation(anchor, "proof {", proof_block, is_ordered=True)
            anchor = Anchor(AnnotationKind.INSIDE, anchor.node, block)
        for statement in statements:
            if statement.is_ghost:
                self.collector.add_step(anchor, statement.node, is_value=statement.node is value)
            else:
                self._add_executable_statement(anchor, statement.node, mode)

    def _add_executable_statement(self, anchor: Anchor, statement: Node, mode: str) -> None:
        """New executable code is never applied, but a statement intended as proof is extracted as a ghost step."""
        collector, node = self.collector, unwrap_statement(statement)
        self._report_change(anchor.node, statement, f"{quote_node(statement)} is added")
        if mode != "exec":
            return
        if node.kind in ("let", "assign") and not node.find("loop", "closure") and self._writes_added_variable(node):
            collector.optional.update(filter(None, [collector.add_step(anchor, statement)]))
        elif self._is_lemma_call(node) or (node.kind == "if" and self._contains_only_proof(node)):
            collector.add_step(anchor, statement)

    def _writes_added_variable(self, node: Node) -> bool:
        """Return whether the `let` or assignment `node` writes a variable that only the candidate has."""
        self._added_variables.update(get_declared_variables(node))
        if node.kind == "let":
            return True
        target = Assignment(node).target
        return target.kind == "name" and target.text in self._added_variables

    def _is_lemma_call(self, node: Node) -> bool:
        return (
            get_callee_identifier(node) in self.lemma_names
            or get_callee_identifier(node).startswith(("lemma_", "axiom_"))
            or is_claim(node)
        )

    def _contains_only_proof(self, branch: Node) -> bool:
        if branch.kind == "if":
            return all(map(self._contains_only_proof, (If(branch).then_branch, If(branch).else_branch)))
        return all(
            self._is_lemma_call(unwrap_statement(statement))
            or erase_statement(Node("block", "", (statement,))) == EMPTY_BLOCK
            for statement in branch.children
        )


def _may_gain_steps(parent: Node, old: Node, new: Node, mode: str) -> bool:
    is_plain = all(side.text in ("", "proof") for side in (old, new) if side.kind == "block")
    return is_plain and (parent.kind in ("arm", "if") or ("block" in (old.kind, new.kind) and mode == "exec"))


def _get_prover_key(assertion: Node) -> Hashable:
    """Return how `assertion` is proved: its kind, its prover, and its premises or its `implies` conclusion."""
    _, premises, _ = assertion.children
    return assertion.kind, assertion.text, normalise_syntax(premises)
