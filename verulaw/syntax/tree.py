"""The syntax tree: one immutable node class, compared by structure and carrying its byte span.

A node is `Node(kind, text, children)`, designed for `match` statements. `NONE` stands for an absent child.

    kind         text                      children
    -- expressions
    lit          the literal
    name         the path, with any turbofish
    unary        - ! * & &mut              operand
    binary       the operator              left, right
    chain        space-separated operators operands                        a <= b < c
    bullets      &&& or |||                operands
    assign       = += ...                  target, value
    cast                                   operand, type
    call                                   callee, arguments...
    method       name, with any turbofish  receiver, arguments...
    field/arrow  name                      operand                         a.b, a->b
    index                                  operand, index
    view/try/paren/trigger                 operand                         a@, a?, (a), #[trigger] a
    is           `is V` or `!is V`         operand
    matches                                operand, pattern
    iflet                                  pattern, operand
    quant        forall, exists, choose    list of param, list of triggers, body
    triggers     trigger or another word   terms                           #![trigger a, b], #![auto]
    closure      qualifiers                list of param, result, list of clause, body
    atomically                             call, closure
    range        .. or ..=                 start, end
    tuple/array                            elements
    repeat                                 element, length
    struct       the path                  init (text: field name or `..`; child: value)...
    macro        the path                  tuple, array, repeat or raw: what is between the brackets
    if                                     condition, block, else
    match                                  scrutinee, arm (pattern, guard, body)...
    block        proof, unsafe, a label    statements
    loop         while, for or loop        label, pattern, iterator name, head, list of clause, block
    jump         return, break, continue   label, value
    assert       the prover, if any        condition, list of clause, block
    assert_all                             quant, what it `implies`, block
    attributed                             attr..., the node
    -- statements
    let          ghost, tracked or empty   pattern, type, value, else
    stmt         `;` or empty              expression
    -- patterns: wild, lit, range, tuple, array, raw, and
    bind         the name
    modified     mut, ref, &, &mut, @      pattern...
    variant      the path                  patterns
    record       the path                  init...
    or                                     patterns
    -- types
    type         path, & &mut () [] [;] or spec_fn     arguments (for spec_fn, then the result); others are raw
    -- items
    fn           the name                  list of attr, list of word, generics, list of param, result, where,
                                           list of clause, block (raw if unread or unreadable)
    param        tracked, ghost or empty   pattern, type, as a fn's result too
    clause       the keyword               expressions
    impl/trait   the type's or trait's name    list of attr, header (raw), generics, trait, self type, list of items
    mod          the name                  list of attr, list of word, list of items
    verus        the macro's path          items
    datatype     the name                  header (raw), generics, case (text: name; children: init with a type)...
    const        the name                  header (raw), type, value or raw
    alias        the name                  header (raw), generics, type
    item         its keyword               raw: `use`, `broadcast`, a macro and all else
    raw/attr/word/generics                 the tokens, a space between those that the source keeps apart
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from operator import is_


class Node:
    __slots__ = ("_hash", "_size", "children", "end", "kind", "start", "text")
    __match_args__ = ("kind", "text", "children")

    def __init__(
        self, kind: str, text: str = "", children: tuple[Node, ...] = (), start: int = -1, end: int = -1
    ) -> None:
        self.kind = kind
        self.text = text
        self.children = children
        self.start = start
        self.end = end
        self._hash = self._size = 0

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Node)
            and self.kind == other.kind
            and self.text == other.text
            and self.children == other.children
        )

    def __hash__(self) -> int:
        if not self._hash:
            self._hash = hash((self.kind, self.text, self.children))
        return self._hash

    def __bool__(self) -> bool:
        return self.kind != "none"

    def __repr__(self) -> str:
        return f"({' '.join([self.kind, *([repr(self.text)] if self.text else []), *map(repr, self.children)])})"

    def __reduce__(self) -> tuple[type[Node], tuple[str, str, tuple[Node, ...], int, int]]:
        """Omit the cached hash, which is valid only in this process."""
        return Node, (self.kind, self.text, self.children, self.start, self.end)

    def walk(self) -> Iterator[Node]:
        """Yield this node and its descendants in preorder."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.children))

    def find(self, *kinds: str) -> list[Node]:
        return [node for node in self.walk() if node.kind in kinds]

    def with_children(self, children: Iterable[Node]) -> Node:
        """Return this node itself if `children` are its own, so that its hash is kept and comparisons end early."""
        children = tuple(children)
        if len(children) == len(self.children) and all(map(is_, children, self.children)):
            return self
        return Node(self.kind, self.text, children, self.start, self.end)

    def with_last_child(self, child: Node) -> Node:
        return self.with_children((*self.children[:-1], child))

    def rewrite(self, transform: Callable[[Node], Node]) -> Node:
        """Apply `transform` to every node, bottom-up."""
        return transform(
            self.with_children([child.rewrite(transform) for child in self.children]) if self.children else self
        )

    def contains_offset(self, offset: int) -> bool:
        return self.start <= offset < self.end

    @property
    def last_child(self) -> Node:
        """The body of a function, loop, closure, arm or assertion; the last statement, argument or operand; or NONE."""
        return self.children[-1] if self.children else NONE

    @property
    def size(self) -> int:
        if not self._size:
            self._size = 1 + sum([child.size for child in self.children])
        return self._size


NONE = Node("none")


class ParseError(Exception):
    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset
