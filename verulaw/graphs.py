"""Graph traversal."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)


def find_reachable(sources: Iterable[Vertex], get_successors: Callable[[Vertex], Iterable[Vertex]]) -> list[Vertex]:
    """Return `sources` and their transitive successors, each once, in breadth-first order."""
    queue = list(dict.fromkeys(sources))
    visited = set(queue)
    for vertex in queue:
        for successor in get_successors(vertex):
            if successor not in visited:
                visited.add(successor)
                queue.append(successor)
    return queue
