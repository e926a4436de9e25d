"""Free variables, capture-avoiding substitution and construction of expressions."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache, reduce
from itertools import count

from verulaw.syntax.items import parse_expression
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.tree import Node
from verulaw.syntax.views import AssertForall


def make_name(text: str) -> Node:
    return Node("name", text)


def make_number(value: int) -> Node:
    return Node("lit", str(value)) if value >= 0 else Node("unary", "-", (Node("lit", str(-value)),))


def make_binary(operator: str, left: Node, right: Node) -> Node:
    return Node("binary", operator, (left, right))


def build_term(template: str, *parts: Node | int | str) -> Node:
    """Return `template` with its holes `$0`, `$1` ... replaced by `parts`; a string part is a name."""
    nodes = [
        make_number(part) if isinstance(part, int) else make_name(part) if isinstance(part, str) else part
        for part in parts
    ]

    def fill_hole(node: Node) -> Node:
        if node.kind == "hole":
            return nodes[int(node.text)]
        if node.kind == "param" and node.children[0].kind == "name":
            return node.with_children((Node("bind", node.children[0].text), node.children[1]))
        return node.children[0] if node.kind == "paren" else node

    return parse_expression(template).rewrite(fill_hole)


def strip_grouping(node: Node) -> Node:
    """Return `node` without parentheses, `&&&`/`|||` lists and braces around a single value."""

    def simplify_node(current: Node) -> Node:
        match current:
            case Node("paren", _, (inner,)):
                return inner
            case Node("bullets", bullet, parts):
                return reduce(lambda left, right: make_binary(bullet[:2], left, right), parts)
            case Node("macro", _, (_,)):
                return (
                    current
                    if current.children[0].kind in ("raw", "array", "tuple", "repeat")
                    else _restore_macro_parentheses(current)
                )
            case Node("if" | "loop" | "assert" | "assert_all" | "closure" | "let" | "fn"):
                return current
        return current.with_children(map(unwrap_block, current.children)) if current.children else current

    return unwrap_block(node.rewrite(simplify_node))


def _restore_macro_parentheses(macro: Node) -> Node:
    return macro.with_children([Node("paren", "", macro.children)])


def unwrap_block(node: Node) -> Node:
    """Return the tail expression of a block that has no other statement, recursively; else `node`."""
    while True:
        match node:
            case Node("block", "", (Node("stmt", "", (inner,)),)):
                node = inner
            case _:
                return node


def get_function_name(node: Node) -> str:
    """Return the function or method that `node` calls, without its path and type arguments, or an empty string."""
    if node.kind == "call" and node.children[0].kind == "name":
        return get_last_segment(node.children[0].text)
    return get_last_segment(node.text) if node.kind == "method" else ""


def get_bound_names(pattern: Node) -> list[str]:
    """Return the variables that `pattern`, or a parameter list, binds."""
    return [node.text for node in pattern.walk() if node.kind == "bind"]


def get_condition_bindings(condition: Node) -> list[str]:
    """Return the variables that `if let` and `matches` in `condition` bind where it holds."""
    match condition:
        case Node("iflet", _, (pattern, _)) | Node("matches", _, (_, pattern)):
            return get_bound_names(pattern)
        case Node("binary", "&&", parts) | Node("bullets", "&&&", parts):
            return [variable for part in parts for variable in get_condition_bindings(part)]
    return []


def get_children_with_bindings(node: Node) -> Iterator[tuple[Node, Collection[str]]]:
    """Yield each child of `node` with the variables that `node` binds in it."""
    children = node.children
    match node.kind:
        case "quant" | "closure" | "arm":
            bound = get_bound_names(children[0])
            yield from ((child, bound) for child in children)
        case "assert_all":
            yield children[0], ()
            yield from ((child, get_bound_names(children[0].children[0])) for child in children[1:])
        case "loop":
            bound = get_bound_names(children[1]) + get_bound_names(children[2]) + get_condition_bindings(children[3])
            yield from ((child, () if position == 3 else bound) for position, child in enumerate(children))
        case "if":
            yield from zip(children, ((), get_condition_bindings(children[0]), ()), strict=True)
        case "block" | "bullets" | "binary" if node.kind == "block" or node.text in ("&&", "==>", "&&&"):
            bound = []
            for child in children:
                yield child, tuple(bound)
                bound += get_bound_names(child.children[0]) if child.kind == "let" else get_condition_bindings(child)
        case _:
            yield from ((child, ()) for child in children)


@lru_cache(maxsize=65536)
def get_free_names(node: Node) -> frozenset[str]:
    """Return the free names of `node`: variables, constants and functions."""
    if node.kind == "name":
        return frozenset((node.text,))
    if node.kind == "block":  # one pass, so the cost is linear in the number of `let`s
        free: set[str] = set()
        for child in reversed(node.children):
            free.difference_update(get_bound_names(child.children[0]) if child.kind == "let" else ())
            free |= get_free_names(child)
        return frozenset(free)
    return frozenset().union(
        *(get_free_names(child).difference(bound) for child, bound in get_children_with_bindings(node))
    )


def make_fresh_name(base: str, used_names: Collection[str]) -> str:
    return next(candidate for suffix in count() if (candidate := f"{base}{suffix or ''}") not in used_names)


def substitute_names(node: Node, values: Mapping[str, Node]) -> Node:
    """Replace free names, renaming a quantifier's or closure's variables where they would capture."""
    return replace_terms(node, {make_name(key): value for key, value in values.items()})


def replace_terms(node: Node, values: Mapping[Node, Node]) -> Node:
    """Replace whole terms, outermost first, wherever their names are free."""
    if node in values:
        return values[node]
    if not node.children or not values:
        return node
    if node.kind in ("quant", "closure"):
        incoming = frozenset().union(*map(get_free_names, values.values()))
        node = rename_binders(node, incoming)
    return node.with_children(
        replace_terms(
            child,
            {term: value for term, value in values.items() if get_free_names(term).isdisjoint(bound)}
            if bound
            else values,
        )
        for child, bound in get_children_with_bindings(node)
    )


def rename_binders(binder: Node, avoid: Collection[str]) -> Node:
    """Return the quantifier or closure `binder` with its variables renamed apart from `avoid`."""
    clashes = [variable for variable in get_bound_names(binder.children[0]) if variable in avoid]
    if not clashes:
        return binder
    used_names = {*avoid, *(node.text for node in binder.find("name", "bind"))}
    renamed: dict[str, str] = {}
    for old in clashes:
        renamed[old] = next((letter for letter in "kjmpq" if letter not in used_names), None) or make_fresh_name(
            old, used_names
        )
        used_names.add(renamed[old])
    parameters = binder.children[0].rewrite(
        lambda part: Node("bind", renamed.get(part.text, part.text)) if part.kind == "bind" else part
    )
    values = {old: make_name(new) for old, new in renamed.items()}
    return binder.with_children((parameters, *(substitute_names(child, values) for child in binder.children[1:])))


def number_bound_variables(node: Node) -> Node:
    """Name the variables of quantifiers and closures by their depth, so that alpha-equivalent terms are equal."""
    return _rename_bound_variables(node, 0, get_free_names(node))


def _rename_bound_variables(node: Node, depth: int, used_names: frozenset[str]) -> Node:
    binder = AssertForall(node).quantifier if node.kind == "assert_all" else node
    if binder.kind not in ("quant", "closure"):
        children = [_rename_bound_variables(child, depth, used_names) for child in node.children]
        return node.with_children(children) if children else node
    parameters, *binder_parts = binder.children
    fresh_names = (fresh for index in count(depth + 1) if (fresh := f"x{index}") not in used_names)
    renames = dict(zip(get_bound_names(parameters), fresh_names, strict=False))
    substitution = {old: make_name(new) for old, new in renames.items()}

    def rename_in_scope(part: Node) -> Node:
        inner_used_names = used_names.union(renames.values())
        return _rename_bound_variables(substitute_names(part, substitution), depth + len(renames), inner_used_names)

    parameters = parameters.rewrite(lambda part: Node("bind", renames[part.text]) if part.kind == "bind" else part)
    renamed = binder.with_children([parameters, *map(rename_in_scope, binder_parts)])
    if binder is node:
        return renamed
    return node.with_children(
        [renamed, *map(rename_in_scope, (AssertForall(node).conclusion, AssertForall(node).body))]
    )
