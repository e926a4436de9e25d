"""Classification of syntax nodes as ghost code, executable code or the user's claims."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from verulaw.proof.equivalence import is_tuning, normalise_syntax
from verulaw.syntax import NONE, Function, Node, paths
from verulaw.syntax.imports import is_import
from verulaw.syntax.terms import get_bound_names, get_free_names, get_function_name, make_binary
from verulaw.syntax.views import (
    Arm,
    Assert,
    AssertForall,
    Attributed,
    Closure,
    If,
    Let,
    Macro,
    Match,
    Quantifier,
    Wrapper,
)

WORD = re.compile(r"[^\W\d]\w*")
PLACEHOLDERS = frozenset({"assume", "admit"})
DIRECTIVES = frozenset({"reveal", "reveal_with_fuel", "hide"})  # ghost even outside a `proof` block
ASSERTS = ("assert", "assert_all")
VALUE_MACROS = frozenset({"seq", "set", "iset", "map", "imap", "matches", "decreases_to"})


def find_node_path(root: Node, start: int, end: int) -> list[Node]:
    """Return the nodes that contain the span from `start` to `end`, outermost first."""
    path = [root]
    while True:
        children = path[-1].children
        if path[-1].kind in ("block", "list", "verus"):  # many children, all with spans in source order
            first_index = bisect_left(children, end, key=lambda child: child.end)
            children = children[first_index : first_index + 1]
        elif path[-1].kind == "fn":  # the clauses of a `#[verus_spec]` lie within the span of the attribute list
            children = (Function(path[-1]).clauses, *children)
        container = next((child for child in children if child.start <= start and end <= child.end), None)
        if container is None:
            return path
        path.append(container)


def find_innermost(path: Sequence[Node], *kinds: str) -> Node:
    """Return the last node of `path` that has one of `kinds`, or NONE."""
    return next((node for node in reversed(path) if node.kind in kinds), NONE)


def get_mode(path: Sequence[Node]) -> str:
    """Return the mode (`exec`, `proof` or `spec`) of statements inside the last node of `path`."""
    mode = "exec"
    for node, child in zip(path, [*path[1:], None], strict=True):
        if node.kind == "fn":
            mode = Function(node).mode
        elif node.kind in ASSERTS:
            mode = "proof" if child is None or child is get_assert_body(node) else "spec"
        elif node.kind in ("clause", "quant") or (node.kind == "closure" and mode != "exec"):
            mode = "spec"
        elif (node.kind, node.text) == ("block", "proof") or (mode == "exec" and has_ghost_value(node)):
            mode = "proof"
    return mode


def has_ghost_value(node: Node) -> bool:
    """Return whether `node` is a `let ghost`, a `let tracked`, `Ghost(..)` or `Tracked(..)`."""
    return bool(node.text) if node.kind == "let" else get_callee_identifier(node) in ("Ghost", "Tracked")


def get_assert_body(assertion: Node) -> Node:
    """Return the `by` block of an `assert` or `assert forall`, or NONE."""
    return Assert(assertion).body if assertion.kind == "assert" else AssertForall(assertion).body


def is_brace_optional(parent: Node, child: Node) -> bool:
    """Return whether `child` is an operand of `parent` that can be wrapped in braces to contain proof steps."""
    match parent.kind:
        case "arm":
            return child is Arm(parent).body
        case "closure":
            return child is Closure(parent).body
        case "let":
            return child is Let(parent).value
        case "if":
            return child is If(parent).else_branch
    return False


def strip_semicolon(statement: Node) -> Node:
    return Wrapper(statement).operand if statement.kind == "stmt" else statement


def unwrap_statement(statement: Node) -> Node:
    """Return `statement` without its `;` and its attributes."""
    while statement.kind in ("stmt", "attributed"):
        statement = Attributed(statement).target if statement.kind == "attributed" else Wrapper(statement).operand
    return statement


def get_callee_identifier(node: Node) -> str:
    """Return the name that `node` calls, without its path and `r#`; an empty string if `node` is no call."""
    return get_function_name(node).removeprefix("r#")


def get_last_segment(path: str) -> str:
    """Return the last segment of `path`, without `r#`."""
    return paths.get_last_segment(path).removeprefix("r#")


def is_placeholder(node: Node) -> bool:
    return node.kind == "call" and get_callee_identifier(node) in PLACEHOLDERS


def is_ghost_statement(statement: Node) -> bool:
    """Return whether `statement`, located in executable or spec code, belongs to the proof."""
    node = strip_semicolon(statement)
    match node:
        case Node("let", "", (Node("bind" | "modified"), _, Node("call", _, (Node(_, "Ghost"), *_)), _)):
            return True
        case Node("let", mode):
            return bool(mode)
        case Node("call", _, (Node(_, function_name), *_)):
            return function_name in DIRECTIVES or function_name == "assume"
        case Node("block", prefix):
            return prefix == "proof"
        case Node("fn"):
            return Function(node).mode != "exec"
        case Node("attr", text):
            return is_tuning(text)
    return node.kind in ASSERTS or is_import(node)


def is_claim(node: Node) -> bool:
    """Return whether `node` asserts or assumes a formula, so that an edit must preserve its meaning."""
    if node.kind == "macro":
        return get_last_segment(node.text) not in VALUE_MACROS
    return node.kind in ASSERTS or is_placeholder(node) or get_callee_identifier(node) in ("assert", "affirm")


def get_asserted_formula(assertion: Node) -> Node:
    """Return the normalised formula that an `assert` or `assert forall` establishes."""
    return normalise_syntax(
        Assert(assertion).condition if assertion.kind == "assert" else get_proved_formula(assertion)
    )


def is_value_used(path: Sequence[Node]) -> bool:
    """Return whether the value of the last node of `path` is read."""
    for depth in range(len(path) - 1, 0, -1):
        if (is_read := reads_child_value(path[depth - 1], path[depth])) is not None:
            return is_read
    return True


def reads_child_value(parent: Node, child: Node) -> bool | None:
    """Return whether `parent` reads the value of `child`, or None if that value becomes the value of `parent`."""
    is_last = child is parent.last_child
    match parent.kind:
        case "stmt":
            return False if parent.text else None
        case "block":
            return None if is_last else False
        case "if" if child is not If(parent).condition:
            return None if If(parent).else_branch else False
        case "match" if child is not Match(parent).scrutinee:
            return None
        case "arm" | "attributed" if is_last:
            return None
        case "loop" | "assert" | "assert_all" if is_last:
            return False
        case "fn":
            return bool(Function(parent).result)
    return True


def is_unit(node: Node) -> bool:
    """Return whether `node` has type `()` or diverges, so that appending `;` preserves its meaning."""
    if node.kind == "if":
        return not If(node).else_branch
    unit_forms = (("loop", "while"), ("loop", "for"), ("block", "proof"))
    return node.kind in ("assign", "jump", *ASSERTS) or (node.kind, node.text) in unit_forms


def find_tail_binding(statements: Sequence[Node], result_type: Node) -> int | None:
    """Return the index of the `let` if `statements` end with `let r = value;`, ghost statements and `r`.

    The `let` may have no type annotation other than `result_type`.
    """
    match statements:
        case [*preceding, Node("stmt", "", (Node("name", name),))]:
            for index in reversed(range(len(preceding))):
                match preceding[index]:
                    case statement if is_ghost_statement(statement) and name not in get_declared_variables(statement):
                        continue
                    case Node("let", "", (Node("bind", variable), type_, value, Node("none"))) as statement:
                        is_plain = value and not is_ghost_statement(statement) and (not type_ or type_ == result_type)
                        return index if variable == name and is_plain else None
                break
    return None


def get_root_variable(place: Node) -> str:
    """Return the variable at the root of a place expression such as `a.b[i]@`, or an empty string."""
    while place.kind in ("field", "index", "view", "paren", "unary", "method", "arrow"):
        place, *_ = place.children
    return place.text.removeprefix("r#") if place.kind == "name" else ""


def get_mentioned_names(node: Node) -> frozenset[str]:
    """Return the free names of `node`, including every word in the unparsed arguments of a macro."""
    macro_words = (word for raw in node.find("raw") for word in WORD.findall(raw.text))
    return frozenset([*(name.removeprefix("r#") for name in get_free_names(node)), *macro_words])


def get_variables(function: Node) -> frozenset[str]:
    """Return every name that the parameters and statements of `function` bind, or that its macros may bind."""
    return frozenset(name.removeprefix("r#") for name in _iterate_variables(function))


def _iterate_variables(function: Node) -> Iterator[str]:
    stack = [function]
    while stack:
        node = stack.pop()
        if node.kind == "bind":
            yield node.text
        elif node.kind == "macro" and Macro(node).contents.kind == "raw":
            yield from WORD.findall(Macro(node).contents.text)
        elif node.kind not in ("quant", "clause"):
            stack += node.children


def get_declared_variables(statement: Node) -> list[str]:
    """Return the names that `statement` binds if it is a `let`."""
    node = unwrap_statement(statement)
    return get_bound_names(Let(node).pattern) if node.kind == "let" else []


def get_proved_formula(assertion: Node) -> Node:
    """Return the formula that an `assert forall` establishes, with its triggers."""
    view = AssertForall(assertion)
    quantifier = Quantifier(view.quantifier)
    body = make_binary("==>", quantifier.body, view.conclusion) if view.conclusion else quantifier.body
    return view.quantifier.with_children((quantifier.parameter_list, quantifier.trigger_list, body))
