"""Evaluation of the parts of a term that symbolic execution has made concrete."""

from collections.abc import Iterable, Iterator

from verulaw.logic.algebra import get_integer_value, simplify_sums
from verulaw.logic.elaboration import inline_lets
from verulaw.logic.formulas import FALSE, TRUE, fold_constants, negate_formula
from verulaw.logic.patterns import get_payloads
from verulaw.logic.sequences import are_equal_sums
from verulaw.logic.terms import get_branches, project_field
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, get_bound_names, substitute_names
from verulaw.syntax.views import Arm, Call


def reduce_reads(term: Node) -> Node:
    """Evaluate reads of updated sequences and of tuple, struct and array literals, and comparisons of constants."""
    return simplify_sums(term.rewrite(_reduce_read))


def _reduce_read(node: Node) -> Node:
    match node:
        case Node("index", _, (Node("method", "update", (sequence, written_index, value)), index)):
            if are_equal_sums(written_index, index):
                return value
            is_distinct = any(
                are_equal_sums(written_index, build_term("$0 + $1", index, offset)) for offset in (-2, -1, 1, 2)
            )
            return _reduce_read(build_term("$0[$1]", sequence, index)) if is_distinct else node
        case Node("method", "len", (Node("method", "update", (sequence, _, _)),)):
            return _reduce_read(node.with_children([sequence]))
        case Node("method", "len", (Node("method", "push", (sequence, _)),)):
            return build_term("$0 + 1", _reduce_read(node.with_children([sequence])))
        case Node("method", "len", (Node("method", "drop_last" | "drop_first", (sequence,)),)):
            return build_term("$0 - 1", _reduce_read(node.with_children([sequence])))
        case Node("binary", "==", (Node("method", "push", (left, last)), Node("method", "push", (right, other)))):
            return node.with_children((left, right)) if last == other else node
        case Node("field", _, (Node("tuple" | "struct"),)):
            return project_field(node)
        case Node("index", _, (sequence, index)) if items := _get_elements(sequence):
            return next((item for item_index, item in enumerate(items) if get_integer_value(index) == item_index), node)
    return fold_constants(node)


def _get_elements(sequence: Node) -> tuple[Node, ...] | None:
    """Return the elements of a sequence literal, or of an empty vector followed by pushes."""
    match sequence:
        case Node("macro", "vec", (Node("array", _, elements),)) | Node("array", _, elements):
            return elements
        case Node("call", _, (Node("name", "Vec::new" | "Vec::with_capacity"), *_)):
            return ()
        case Node("method", "push", (prefix, last)) if (prefix_elements := _get_elements(prefix)) is not None:
            return (*prefix_elements, last)
    return None


def resolve_branches(formula: Node) -> Node:
    """Simplify the conditionals and pattern tests whose operand is a Boolean literal or a constructor."""
    return formula.rewrite(_resolve_branch)


def _resolve_branch(node: Node) -> Node:
    match node:
        case Node("if", _, (Node("lit", "true" | "false") as condition, then_branch, else_branch)) if else_branch:
            return inline_lets(then_branch if condition == TRUE else else_branch)
        case Node("is" | "arrow" | "method", _, (Node("if", _, (_, _, else_branch)) as value,)) if else_branch:
            condition, *branches = get_branches(value)
            if all(map(_get_variant, branches)):
                then_value, else_value = (_resolve_branch(node.with_children([branch])) for branch in branches)
                if {then_value, else_value} == {TRUE, FALSE}:
                    return condition if then_value == TRUE else negate_formula(condition)
                if node.kind == "arrow" or node.text == "unwrap":
                    return then_value if branches[0].kind == "call" else else_value
        case Node("binary", "==", (left, right)) if _get_variant(left) and _get_variant(right):
            if _get_variant(left) != _get_variant(right):
                return FALSE
            if left.kind == "call" and len(left.children) == len(right.children) == 2:
                return build_term("$0 == $1", *Call(left).arguments, *Call(right).arguments)
            return TRUE if left == right else node
        case Node("is", test, (value,)) if variant := _get_variant(value):
            return TRUE if (test.split()[1] == variant) != test.startswith("!") else FALSE
        case Node("method", test, (value,)) if test.startswith("is_") and (variant := _get_variant(value)):
            return TRUE if test.removeprefix("is_").lower() == variant.lower() else FALSE
        case Node("arrow", field_name, (value,)) if _get_variant(value):
            return get_payloads(value).get(field_name.removeprefix(f"{_get_variant(value)}_"), node)
        case Node("method", "unwrap", (Node("call", _, (_, payload)) as value,)) if _get_variant(value):
            return payload
        case Node("binary", "==>" | "&&" as operator, (Node("matches", _, (value, pattern)), body)):
            if _get_variant(value):
                return next(_match_arms(value, [(pattern, body)]), TRUE if operator == "==>" else FALSE)
        case Node("match", _, (value, *arms)) if _get_variant(value) and value.kind != "struct":
            return next(_match_arms(value, ((arm.pattern, arm.body) for arm in map(Arm, arms))), node)
        case Node("if", _, (Node("iflet", _, (pattern, value)), then_branch, else_branch)):
            if _get_variant(value) and else_branch:
                return next(_match_arms(value, [(pattern, then_branch)]), inline_lets(else_branch))
    return _reduce_read(node) if node.kind == "field" else fold_constants(node)


def _get_variant(value: Node) -> str:
    """Return the name of the enum variant that `value` constructs, or the empty string."""
    path = Call(value).callee if value.kind == "call" else value
    segment = path.text.rpartition("::")[2] if path.kind in ("name", "struct") else ""
    return segment if segment[:1].isupper() and not segment.isupper() else ""


def _match_arms(value: Node, arms: Iterable[tuple[Node, Node]]) -> Iterator[Node]:
    """Yield the body of each (pattern, body) pair that matches the constructor `value`, with its variables bound."""
    for pattern, body in arms:
        if pattern.kind == "wild" or pattern.text.rpartition("::")[2] == _get_variant(value):
            variables, payload = get_bound_names(pattern), Call(value).arguments if value.kind == "call" else ()
            if len(payload) == 1 and len(variables) > 1:
                payload = tuple(reduce_reads(Node("field", str(index), payload)) for index in range(len(variables)))
            yield resolve_branches(substitute_names(inline_lets(body), dict(zip(variables, payload, strict=False))))
