"""Named views of function and loop nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from verulaw.syntax.attributes import Attribute, find_attribute, read_attributes
from verulaw.syntax.headers import get_header_expressions, get_header_result_pattern
from verulaw.syntax.tree import NONE, Node


def get_clause_expressions(clauses: Node, *keywords: str) -> list[Node]:
    """Return the expressions of those `clauses` whose keyword is one of `keywords`."""
    return [
        part
        for clause in clauses.children
        if clause.text in keywords
        for part in clause.children
        if part.kind != "triggers"
    ]


@dataclass(frozen=True, eq=False)
class Function:
    node: Node
    file: str = ""
    module: tuple[str, ...] = ()  # the path from the crate root
    owner: Node = NONE  # the enclosing impl or trait
    in_verus: bool = True  # inside `verus! { }`
    source_node: Node = NONE  # the tree as written, if `node` has its range syntax or header calls desugared

    @property
    def verbatim(self) -> "Function":
        """The function as written, for code that compares or prints the user's text."""
        return replace(self, node=self.source_node, source_node=NONE) if self.source_node else self

    @property
    def name(self) -> str:
        return self.node.text

    @property
    def uses_attribute_syntax(self) -> bool:
        """Whether it is outside `verus!` and has a `#[verus_spec]`, or it or its impl has a `#[verus_verify]`."""
        return bool(self.clauses.text)

    @property
    def in_vstd(self) -> bool:
        """A function of vstd or of another dependency has no `file`, and its module path begins with its crate."""
        return not self.file and self.module[:1] == ("vstd",)

    @property
    def attributes(self) -> list[str]:
        return [attribute.text for attribute in self.node.children[0].children]

    @property
    def qualifier_list(self) -> Node:
        return self.node.children[1]

    @property
    def qualifiers(self) -> list[str]:
        return [word.text.partition("(")[0] for word in self.qualifier_list.children]

    @property
    def bounds(self) -> Node:
        """The tokens between the result and the clauses: a `where` clause, a prover, or NONE."""
        return self.node.children[5]

    @property
    def mode(self) -> str:
        """`spec`, `proof` or `exec`."""
        words = self.qualifiers
        return "spec" if "spec" in words else "proof" if "proof" in words or "axiom" in words else "exec"

    @property
    def generics(self) -> Node:
        return self.node.children[2]

    @property
    def generic_names(self) -> list[str]:
        """The generic parameters of the owner and of the function; inside a trait they include `Self`."""
        generic_lists = (self.owner.children[2] if self.owner else NONE, self.generics)
        names = [word.text for generics in generic_lists for word in generics.children]
        return [*names, "Self"] if self.owner.kind == "trait" else names

    @property
    def parameters(self) -> tuple[Node, ...]:
        return self.node.children[3].children

    @property
    def result(self) -> Node:
        """A `param` node, whose pattern is NONE when the result has no name; NONE with no result at all."""
        result = self.node.children[4]
        pattern = get_header_result_pattern(self.body)
        return result.with_children((pattern, result.children[1])) if result and pattern else result

    @property
    def attribute_list(self) -> Node:
        return self.node.children[0]

    @property
    def parameter_list(self) -> Node:
        return self.node.children[3]

    @property
    def result_type(self) -> Node:
        return self.result.children[1] if self.result else NONE

    @property
    def clauses(self) -> Node:
        return self.node.children[6]

    @property
    def body(self) -> Node:
        return self.node.children[7]

    @property
    def trait(self) -> Node:
        """The trait that its impl implements."""
        return self.owner.children[3] if self.owner else NONE

    @property
    def self_type(self) -> Node:
        return self.owner.children[4] if self.owner else NONE

    @property
    def path(self) -> tuple[str, ...]:
        return (*self.module, *([self.owner.text] if self.owner else []), self.name)

    def get_clauses(self, *keywords: str) -> list[Node]:
        return get_clause_expressions(self.clauses, *keywords) + get_header_expressions(self.body, *keywords)

    def find_recursive_calls(self) -> list[Node]:
        """Return the direct recursive calls that need no name resolution; the call graph finds the others."""
        qualifiers = ("Self::", f"{self.owner.text}::") if self.owner else ("", "self::")
        paths = ("::".join(("crate", *self.path)), *(qualifier + self.name for qualifier in qualifiers))
        calls = [node for node in self.body.find("call") if node.children[0].text.partition("::<")[0] in paths]
        methods = [node for node in self.body.find("method") if node.text == self.name and self.owner]
        return calls + [node for node in methods if node.children[0].text == "self"]

    def find_attribute(self, *names: str) -> Attribute | None:
        """Return the function's own `verifier::NAME` attribute for one of `names`, in any spelling.

        `cfg_attr` predicates are not evaluated. `Crate.find_attribute` evaluates them and adds inherited attributes.
        """
        return find_attribute(read_attributes(self.node), *names)

    def has_attribute(self, *names: str) -> bool:
        return self.find_attribute(*names) is not None


@dataclass(frozen=True, eq=False)
class Loop:
    node: Node

    @property
    def keyword(self) -> str:
        return self.node.text

    @property
    def label(self) -> Node:
        return self.node.children[0]

    @property
    def pattern(self) -> Node:
        return self.node.children[1]

    @property
    def iterator(self) -> Node:
        return self.node.children[2]

    @property
    def head(self) -> Node:
        """The condition of a `while`, or the iterated expression of a `for`."""
        return self.node.children[3]

    @property
    def clauses(self) -> Node:
        return self.node.children[4]

    @property
    def body(self) -> Node:
        return self.node.children[5]

    def get_clauses(self, *keywords: str) -> list[Node]:
        return get_clause_expressions(self.clauses, *keywords) + get_header_expressions(self.body, *keywords)


@dataclass(frozen=True, eq=False)
class Item:
    """An item with its enclosing module and impl or trait."""

    node: Node
    module: tuple[str, ...]
    owner: Node
    in_verus: bool


def get_members(container: Node) -> tuple[Node, ...]:
    """Return the items directly inside a file, a `verus!` block, a module, an impl or a trait."""
    return container.children if container.kind in ("list", "verus") else container.children[-1].children


def list_items(items: Node, module: tuple[str, ...] = (), owner: Node = NONE, in_verus: bool = False) -> Iterator[Item]:
    """Yield every item in `items`, descending into inline modules, `verus!` blocks, impls and traits."""
    for node in items.children:
        yield Item(node, module, owner, in_verus)
        if node.kind == "verus":
            yield from list_items(node, module, owner, True)
        elif node.kind == "mod":
            yield from list_items(node.children[2], (*module, node.text), NONE, in_verus)
        elif node.kind in ("impl", "trait"):
            yield from list_items(node.children[5], module, node, in_verus)


def list_functions(items: Node, file: str = "", module: tuple[str, ...] = ()) -> list[Function]:
    all_items = list_items(items, module)
    return [
        Function(item.node, file, item.module, item.owner, item.in_verus)
        for item in all_items
        if item.node.kind == "fn"
    ]
