"""The code that remains of a function at the head of one of its loops."""

from verulaw.interpreter.values import State
from verulaw.syntax import Node


def build_continuation(node: Node, loop: Node) -> Node:
    """Return what `node` executes from the head of `loop` on, which it contains.

    A `break` or `continue` in the rest of an enclosing loop's iteration has no target, and is unsupported.
    """
    if node is loop:
        return loop
    index, child = next((i, child) for i, child in enumerate(node.children) if child.contains_offset(loop.start))
    remainder = build_continuation(child, loop)
    if node.kind == "loop":
        return Node("block", "", (Node("stmt", ";", (remainder,)), Node("stmt", "", (node,))))
    if node.kind in ("if", "match", "arm"):
        return remainder
    preceding = () if node.kind == "block" else node.children[:index]
    return Node(node.kind, node.text, (*preceding, remainder, *node.children[index + 1 :]), node.start, node.end)


def mark_resumed_iterations(state: State, loop: Node) -> State:
    """Return `state` with the iteration at which `loop` and each enclosing one continue, if they are `for` loops."""
    indices = {key.removeprefix("index@"): value for key, value in state.items() if key.startswith("index@")}
    return state | {f"resume@{offset}": index + (offset != str(loop.start)) for offset, index in indices.items()}
