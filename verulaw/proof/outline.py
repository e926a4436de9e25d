"""A file's items as a flat list, each with the enclosing items that affect its meaning."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from verulaw.proof.equivalence import is_tuning
from verulaw.syntax import Node
from verulaw.syntax.attributes import get_attribute_texts
from verulaw.syntax.function import get_members
from verulaw.syntax.views import RawItem

CONTAINERS = ("verus", "mod", "impl", "trait")


@dataclass(frozen=True, eq=False)
class OutlineEntry:
    node: Node
    ancestors: tuple[Node, ...]  # the enclosing `verus!` blocks, modules, impls and traits, outermost first
    context: tuple[Hashable, ...]  # the header key of each ancestor

    @property
    def key(self) -> Hashable:
        """A value that is equal for two versions of one item."""
        node = self.node
        if node.kind in CONTAINERS:
            return self.context, node.kind, get_header_key(node)
        return self.context, node.kind, RawItem(node).tokens.text if node.kind == "item" else node.text

    @property
    def in_verus(self) -> bool:
        return any(ancestor.kind == "verus" for ancestor in self.ancestors)

    @property
    def owner(self) -> Node | None:
        return next((ancestor for ancestor in self.ancestors if ancestor.kind in ("impl", "trait")), None)

    @property
    def module(self) -> tuple[str, ...]:
        return tuple(ancestor.text for ancestor in self.ancestors if ancestor.kind == "mod")


def get_header_key(container: Node) -> Hashable:
    """Return a value that is equal for containers whose headers differ only in tuning attributes."""
    attributes = tuple(text for text in get_attribute_texts(container) if not is_tuning(text))
    if container.kind == "verus":
        return container.kind, container.text, attributes
    attribute_list, header, *_, item_list = container.children
    text = header.text
    for attribute in attribute_list.children:
        text = text.replace(attribute.text, "", 1)
    return container.kind, container.text, attributes, text, header.children, bool(item_list)


def build_outline(
    items: Node, ancestors: tuple[Node, ...] = (), context: tuple[Hashable, ...] = ()
) -> Iterator[OutlineEntry]:
    for node in get_members(items):
        yield OutlineEntry(node, ancestors, context)
        if node.kind in CONTAINERS:
            yield from build_outline(node, (*ancestors, node), (*context, get_header_key(node)))


def pair_entries(
    old_entries: Iterable[OutlineEntry],
    new_entries: Iterable[OutlineEntry],
    key: Callable[[OutlineEntry], Hashable] = lambda entry: entry.key,
) -> dict[OutlineEntry, OutlineEntry]:
    """Map each old entry to a new entry with the same `key`. Entries that share a key are paired in order."""
    unpaired: dict[Hashable, deque[OutlineEntry]] = defaultdict(deque)
    for new in new_entries:
        unpaired[key(new)].append(new)
    return {old: queue.popleft() for old in old_entries if (queue := unpaired.get(key(old)))}


def find_changed_items(before: Node, after: Node) -> Iterator[tuple[OutlineEntry | None, OutlineEntry]]:
    """Yield each item of `after`, containers aside, that differs from `before`, preceded by its old version if any."""
    new_entries = list(build_outline(after))
    old_versions = pair_entries(new_entries, build_outline(before))
    for new in new_entries:
        old = old_versions.get(new)
        if new.node.kind not in CONTAINERS and (old is None or old.node != new.node):
            yield old, new
