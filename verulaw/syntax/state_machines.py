"""The tree of a `state_machine!` or `tokenized_state_machine!`, in the shape of the module that it expands to.

    verus (the macro's path) > mod Name > use super::*;  struct State { fields }  impl State { the macro's items }

The import, the struct and each implied qualifier have an empty span. `fields { }` and the transitions are raw items of
the impl, so the tree still has every token of the source.
"""

from collections.abc import Sequence

from verulaw.syntax.attributes import read_attributes
from verulaw.syntax.tree import NONE, Node

_MACRO_NAMES = ("state_machine", "tokenized_state_machine")
_IMPLIED_QUALIFIERS = {"invariant": ("open", "spec"), "inductive": ("proof",)}


def is_state_machine_macro(path: str) -> bool:
    return path.rpartition("::")[2] in _MACRO_NAMES


def is_state_machine(node: Node) -> bool:
    return node.kind == "verus" and is_state_machine_macro(node.text)


def get_machine_name(machine: Node) -> str:
    return machine.children[-1].text


def get_machine_members(machine: Node) -> Node:
    """Return the list of the fields, transitions and functions of the state machine `machine`."""
    module = machine.children[-1]
    *_, impl = module.children[-1].children
    return impl.children[-1]


def get_inductive_transition(function: Node) -> str:
    """Return the transition that the `#[inductive(..)]` attribute of `function` names, or an empty string."""
    return next((attribute.arguments for attribute in read_attributes(function) if attribute.path == "inductive"), "")


def build_state_module(name: str, header: Node, generics: Node, fields: Sequence[Node], members: Node) -> Node:
    """Return the module of the state machine `name`. `header` is its tokens before the item list `members`."""
    start, end = header.start, members.end

    def make_implied(kind: str, text: str = "", *children: Node) -> Node:
        return Node(kind, text, children, start, start)

    field_tokens = next(
        item.children[0].text for item in members.children if (item.kind, item.text) == ("item", "fields")
    )
    struct_header = make_implied("raw", f"pub struct State{generics.text}{field_tokens.removeprefix('fields')}")
    struct = make_implied("datatype", "State", struct_header, generics, make_implied("case", "State", *fields))
    self_type = make_implied("type", "State", *(make_implied("type", word.text) for word in generics.children))
    members = members.with_children(map(_add_implied_qualifiers, members.children))
    impl = Node("impl", "State", (make_implied("list"), header, generics, NONE, self_type, members), start, end)
    items = Node(
        "list", "", (make_implied("item", "use", make_implied("raw", "use super::*;")), struct, impl), start, end
    )
    visibility = make_implied("list", "", make_implied("word", "pub"))
    return Node("mod", name, (make_implied("list"), visibility, items), start, end)


def _add_implied_qualifiers(member: Node) -> Node:
    if member.kind != "fn":
        return member
    attributes, qualifiers, *rest = member.children
    words = [
        Node("word", word, (), qualifiers.end, qualifiers.end)
        for attribute in read_attributes(member)
        for word in _IMPLIED_QUALIFIERS.get(attribute.path, ())
    ]
    return member.with_children((attributes, qualifiers.with_children([*qualifiers.children, *words]), *rest))
